//! SCUE: the shortcut update, the tags of its write queue, and its recovery by sums.

use integrity_tree::{Change, Design, Durability, Error, Nodes, Policy, Trusted};
use mee_core::Mac;
use sealmem_parts::{Property, Recovering, RecoveryFailure, Stat, Update};

use super::sit::{LEAF_TAG, SUMMED, needs_counters, needs_minors, sit};
use super::{SCUE_PAPER, TAG_LINES, secure};
use crate::Scheme;

pub(crate) fn scue() -> Scheme {
    secure("scue", sit(shortcut()))
        .with_summary("SCUE: a write goes straight to the root, and its ancestors follow later")
        .with_source(SCUE_PAPER)
        .with_departures(&[
            "There are two roots. A persistent one advances as a write commits, and a running one with the ancestors. With one, honest runs raise alarms.",
            "A leaf that misses the cache is verified before the write, so that write does read nodes.",
            "A leaf is not evicted before its ancestors have counted all its writes.",
            "Recovery tries each counter against the line's MAC and not its ECC, which junk passes often enough to hide a replay.",
            "An overflow is recorded on chip until its page is sealed again. The paper has no crash inside one.",
            "A tag in the write queue carries the index of its root counter, and draining keeps the greater value.",
            LEAF_TAG,
            SUMMED,
            TAG_LINES,
        ])
}

fn shortcut() -> Update {
    let update = Update::declaring("shortcut", |setup, parts, _| {
        let meaning = "For shortcut: prepare each tag of the write queue before its write comes";
        let tags = TagFiller {
            pre_update: setup.flag("write_queue.pre_update", true, meaning)?,
            prepared_for: 0,
            mispredictions: setup.stat("mispredicted_tags"),
        };
        setup.recovery("sums", "sum the leaves", recover);
        setup.claim(Property::PERSISTENT);
        Ok(Shortcut {
            tags: Some(tags),
            ..Shortcut::new(parts.stop_loss, parts.max_deferred.into())
        })
    });
    update.reading(&["tree.stop_loss", "tree.deferred"])
}

/// No counter that the search finds can be too high, since only a write that was counted has a MAC. So if the
/// leaves add up to the recovery root, none is too low.
fn recover(memory: &mut dyn Recovering) -> Result<(), RecoveryFailure> {
    let mut leaves = memory.leaves_under_own_sums()?;
    memory.search_counters(&mut leaves)?;
    memory.rebuild_to_root(leaves)
}

/// The unit that gives each entry of the write queue its tag: the next value of its root counter.
#[derive(Clone, Copy, Debug)]
struct TagFiller {
    /// Whether it prepares the next tag, on the guess that a write is under the same counter as the one before.
    pre_update: bool,
    prepared_for: u64,
    mispredictions: Stat,
}

impl TagFiller {
    /// Stalls the write to `leaf` unless its tag was prepared.
    fn fill(&mut self, tree: &mut dyn Nodes, leaf: Trusted) -> Result<(), Error> {
        let counter = tree.design().geometry.root_slot(tree.position(leaf)?);
        if !self.pre_update {
            tree.hardware().stall_for_tag();
        } else if counter != self.prepared_for {
            tree.hardware().stall_for_tag();
            tree.hardware().count(self.mispredictions);
        }
        self.prepared_for = counter;
        Ok(())
    }
}

/// SCUE's policy. A write is counted straight in a persistent recovery root, and its ancestors follow in the
/// background. A node is tagged only when it is stored, under the sum of its own counters.
///
/// The tree's own root is the running root, which serves verification and advances with the
/// ancestors. With one root for both, an honest fetch would fail while a step was waiting.
#[derive(Clone, Copy, Debug)]
pub struct Shortcut {
    stop_loss: u64,
    max_deferred: usize,
    tags: Option<TagFiller>,
}

impl Shortcut {
    /// A leaf goes to memory whenever a minor reaches a multiple of `stop_loss`, or overflows. Up to
    /// `max_deferred` writes wait for their ancestors to be updated. No write waits for its tag.
    pub const fn new(stop_loss: u64, max_deferred: usize) -> Self {
        Self { stop_loss, max_deferred, tags: None }
    }
}

impl Policy for Shortcut {
    fn leaf_changed(&mut self, tree: &mut dyn Nodes, change: Change) -> Result<(), Error> {
        tree.count_in_recovery_root(change.leaf)?;
        if let Some(tags) = &mut self.tags {
            tags.fill(tree, change.leaf)?;
        }
        tree.defer(change.leaf)?;
        if change.is_stop_loss(self.stop_loss) {
            self.write_back(tree, change.leaf)?;
        }
        Ok(())
    }

    fn acknowledged(&mut self, tree: &mut dyn Nodes, change: Change) -> Result<(), Error> {
        let is_due = change.overflowed && tree.is_dirty(change.leaf)?;
        if is_due { self.write_back(tree, change.leaf) } else { Ok(()) }
    }

    fn background(&mut self, tree: &mut dyn Nodes, leaf: Trusted) -> Result<(), Error> {
        tree.climb(leaf, &mut |tree, child, parent| tree.link(child, parent))
    }

    fn write_back(&mut self, tree: &mut dyn Nodes, node: Trusted) -> Result<(), Error> {
        tree.seal_by_sum(node)?;
        tree.store(node)
    }

    fn durability(&self) -> Durability {
        let mut durability = Durability::default();
        durability.stop_loss = Some(self.stop_loss);
        durability.commits_root = true;
        durability.updates_root_first = true;
        durability.is_summed = true;
        durability
    }

    fn check(&self, design: &Design, mac: Mac) -> Result<(), String> {
        needs_counters(design, "the shortcut update")?;
        let leaves = design.counters.format();
        Err(if leaves.sum(&leaves.blank()).is_none() {
            format!(
                "the shortcut update needs leaves whose sum rises by one with each write, or a page \
                 could be rolled back unnoticed; {leaves} has no such sum, but summed:64x7 has"
            )
        } else if !design.can_sum() {
            "the shortcut update needs each counter above the leaves to be the sum of its child; use \
             mono:8x56 there"
                .to_owned()
        } else if !mac.survives_repeated_nonces() {
            format!(
                "the shortcut update tags a node under a sum that an adversary can influence, and one \
                 repeated nonce breaks {}; use hmac-sha256 or polyval",
                mac.name()
            )
        } else {
            return needs_minors(design);
        })
    }

    fn max_deferred(&self) -> usize {
        self.max_deferred
    }

    fn needs_queue(&self) -> bool {
        true
    }
}
