//! SGX-style integrity trees: counters over split counters, as the SCUE paper's baselines have them.

use integrity_tree::{
    Change, Counters, Design, Durability, Error, Family, Monolithic, Nodes, Overflow, Policy,
    Trusted,
};
use mee_core::Mac;
use sealmem_parts::{Parts, Shape, Update};

use super::{SCUE_PAPER, TAG_LINES, page_counters, secure};
use crate::Scheme;

pub(super) const LEAF_TAG: &str = "A leaf fills its line, so its tag is in a side band.";
pub(super) const SUMMED: &str = "An overflow adds the minors plus one to the major. With the paper's plus one, sums repeat and a page can be rolled back.";

/// Such a tree under `update`, whose leaves are written back.
pub(super) fn sit(update: Update) -> Parts {
    let family = Family::Counters(vec![Counters::Monolithic(Monolithic::EIGHT_OF_56)]);
    let mut parts = Parts::new(page_counters(Overflow::Summed), Some(Mac::HmacSha256), family);
    parts.update = update;
    parts.shape = Shape::FullRoot;
    parts
}

pub(crate) fn sit_eager() -> Scheme {
    written_through("sit-eager", Update::eager())
        .with_summary("A counter tree over split counters, tagged up to the root by each write")
}

pub(crate) fn sit_lazy() -> Scheme {
    written_through("sit-lazy", Update::lazy())
        .with_summary("A counter tree whose nodes learn of a change when a child is stored")
}

fn written_through(name: &str, update: Update) -> Scheme {
    let mut parts = sit(update);
    parts.write_through = true;
    secure(name, parts).with_source(SCUE_PAPER).with_departures(&[LEAF_TAG, SUMMED, TAG_LINES])
}

pub(crate) fn sit_lc() -> Scheme {
    let update =
        Update::from_parts("lazy-computing", |parts| LazyComputing { stop_loss: parts.stop_loss });
    secure("sit-lc", sit(update.reading(&["tree.stop_loss"])))
        .with_summary("A counter tree with lazy computing: counted at once, tagged when stored")
        .with_source(SCUE_PAPER)
        .with_departures(&[
            "It has SCUE's stop-loss and recovery, so that the two differ only by the shortcut and the dummy counters.",
            LEAF_TAG,
            SUMMED,
            TAG_LINES,
        ])
}

/// Every write advances each counter up to the root, but a node is tagged only when it is stored.
#[derive(Clone, Copy, Debug)]
struct LazyComputing {
    /// A leaf goes to memory whenever a minor reaches a multiple of this, or overflows.
    stop_loss: u64,
}

impl Policy for LazyComputing {
    fn leaf_changed(&mut self, tree: &mut dyn Nodes, change: Change) -> Result<(), Error> {
        tree.climb(change.leaf, &mut |tree, child, parent| {
            tree.link(child, parent)?;
            if child == change.leaf && change.is_stop_loss(self.stop_loss) {
                tree.seal(child, parent)?;
                tree.store(child)?;
            }
            Ok(())
        })
    }

    fn acknowledged(&mut self, tree: &mut dyn Nodes, change: Change) -> Result<(), Error> {
        let is_due = change.overflowed && tree.is_dirty(change.leaf)?;
        if is_due { self.write_back(tree, change.leaf) } else { Ok(()) }
    }

    fn write_back(&mut self, tree: &mut dyn Nodes, node: Trusted) -> Result<(), Error> {
        let parent = tree.parent(node)?;
        tree.seal(node, parent)?;
        tree.store(node)
    }

    fn durability(&self) -> Durability {
        let mut durability = Durability::default();
        durability.stop_loss = Some(self.stop_loss);
        durability.updates_root_first = true;
        durability.is_summed = true;
        durability
    }

    fn check(&self, design: &Design, _: Mac) -> Result<(), String> {
        needs_counters(design, "lazy computing")?;
        needs_minors(design)
    }
}

pub(super) fn needs_counters(design: &Design, policy: &str) -> Result<(), String> {
    match design.family {
        Family::Counters(_) => Ok(()),
        _ => Err(format!("{policy} puts off the tags of nodes, so it needs a counter tree")),
    }
}

pub(super) fn needs_minors(design: &Design) -> Result<(), String> {
    let leaves = design.counters.format();
    if leaves.minor(&leaves.blank(), 0).is_some() {
        return Ok(());
    }
    Err(format!(
        "a stop-loss needs counters that rise by one, which {leaves} do not; try summed:64x7"
    ))
}
