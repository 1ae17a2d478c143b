//! All of sealmem's commands, with one more scheme:
//! `cargo run --release --example own_commands -- replay workload:btree --scheme strict,bmt-lazy`.

use std::process::ExitCode;

use sealmem::integrity_tree::{Change, Error, Nodes, Policy, Trusted};
use sealmem::{Scheme, Update};

/// It stores a leaf and all of its ancestors with every write.
#[derive(Clone, Debug)]
struct Strict;

impl Policy for Strict {
    fn leaf_changed(&mut self, tree: &mut dyn Nodes, change: Change) -> Result<(), Error> {
        let mut node = change.leaf;
        while !tree.is_root(node)? {
            node = tree.commit(node)?;
        }
        Ok(())
    }

    fn write_back(&mut self, tree: &mut dyn Nodes, node: Trusted) -> Result<(), Error> {
        tree.commit(node).map(drop)
    }
}

pub(crate) fn main() -> ExitCode {
    let strict = Scheme::named("bmt-lazy").map(|nearest| {
        nearest.variant("strict", |parts| parts.update = Update::new("strict", Strict))
    });
    sealmem::cli::run(strict)
}
