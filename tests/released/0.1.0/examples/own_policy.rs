//! A new update policy, compared with the built-in ones: `cargo run --release --example own_policy`.
//!
//! A lazy tree's root can be any number of writes behind, and an eager one pays for a whole path on
//! every write. This policy lies between. It lets changed leaves gather for an epoch, and then brings
//! the root up to date in one sweep that visits each shared ancestor only once.

#![allow(clippy::print_stdout, reason = "an example is not a library")]

use sealmem::integrity_tree::{Change, Error, Nodes, Policy, Trusted};
use sealmem::replay::{Replay, Report, Settings};
use sealmem::trace::Pattern;
use sealmem::{Scheme, Update};

#[derive(Clone, Debug)]
struct Epochs {
    length: usize,
    writes: usize,
    /// The leaves that changed in this epoch and are still cached.
    changed: Vec<Trusted>,
}

impl Policy for Epochs {
    /// This is called after the write has been answered, so the sweep is off its critical path.
    fn acknowledged(&mut self, tree: &mut dyn Nodes, change: Change) -> Result<(), Error> {
        if !self.changed.contains(&change.leaf) {
            self.changed.push(change.leaf);
        }
        self.writes += 1;
        if !self.writes.is_multiple_of(self.length) {
            return Ok(());
        }
        // Nothing is evicted during a call, so every handle stays good for the whole sweep.
        let mut level = std::mem::take(&mut self.changed);
        while !level.is_empty() {
            let mut parents = Vec::new();
            for node in level {
                // Tell the parent, and store the node.
                let parent = tree.commit(node)?;
                if !tree.is_root(parent)? && !parents.contains(&parent) {
                    parents.push(parent);
                }
            }
            level = parents;
        }
        Ok(())
    }

    /// A node that must leave in the middle of an epoch goes as it would from a lazy tree.
    fn write_back(&mut self, tree: &mut dyn Nodes, node: Trusted) -> Result<(), Error> {
        self.changed.retain(|leaf| *leaf != node);
        tree.commit(node).map(drop)
    }
}

fn compare(settings: &mut Settings) -> Result<Report, Box<dyn std::error::Error>> {
    let base = Scheme::named("bmt-lazy").ok_or("no such scheme")?;
    for length in [8, 64] {
        settings.add_scheme(base.variant(&format!("epoch-{length}"), |parts| {
            parts.update = Update::new("epochs", Epochs { length, writes: 0, changed: Vec::new() });
            parts.write_through = false;
        }));
    }
    settings.set("scheme", "bmt-eager,bmt-lazy,epoch-8,epoch-64")?;
    Ok(Replay::new(settings.workload(Pattern::Btree)?, settings)?.run()?)
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    print!("{}", compare(&mut Settings::new())?);
    Ok(())
}

#[test]
fn longer_epochs_hash_less_and_lose_nothing_to_evictions() {
    let mut settings = Settings::new();
    settings.read_toml("small", "limit = '200k'\nmetadata_cache.size = '1KiB'").unwrap();
    let report = compare(&mut settings).unwrap();
    assert!(report.passed() && report.runs[3].metadata_cache.dirty_evictions > 0);
    let [eager, _, short, long] = [0, 1, 2, 3].map(|run| report.runs[run].tree_hashes);
    assert!(eager > short && short > long, "{eager} {short} {long}");
}
