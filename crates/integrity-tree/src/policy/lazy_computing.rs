//! The SCUE paper's lazy computing.

use mee_core::Mac;

use crate::{Change, Design, Durability, Error, Nodes, Policy, Trusted};

/// Every write advances each counter up to the root, but a node is tagged only when it is stored.
#[derive(Clone, Copy, Debug)]
pub struct LazyComputing {
    stop_loss: u64,
}

impl LazyComputing {
    /// A leaf goes to memory whenever a minor reaches a multiple of `stop_loss`, or overflows.
    pub const fn new(stop_loss: u64) -> Self {
        Self { stop_loss }
    }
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
        Durability {
            stop_loss: Some(self.stop_loss),
            updates_root_first: true,
            is_summed: true,
            ..Durability::default()
        }
    }

    fn check(&self, design: &Design, _: Mac) -> Result<(), String> {
        super::needs_counters(design, "lazy computing").and(super::needs_minors(design))
    }
}
