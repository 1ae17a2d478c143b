//! HERMES's policy.

use mee_core::Mac;

use crate::{Change, Design, Error, Nodes, Policy, Trusted};

/// Eager, but a write is acknowledged once its whole path is on chip, and the hashes follow.
#[derive(Clone, Debug, Default)]
pub struct Hermes {
    /// Each child and parent that are still to be linked.
    path: Vec<(Trusted, Trusted)>,
}

impl Hermes {
    /// It has no settings.
    pub const fn new() -> Self {
        Self { path: Vec::new() }
    }
}

impl Policy for Hermes {
    fn leaf_changed(&mut self, tree: &mut dyn Nodes, change: Change) -> Result<(), Error> {
        tree.climb(change.leaf, &mut |_, child, parent| {
            self.path.push((child, parent));
            Ok(())
        })
    }

    fn acknowledged(&mut self, tree: &mut dyn Nodes, _: Change) -> Result<(), Error> {
        self.path.drain(..).try_for_each(|(child, parent)| tree.link(child, parent))
    }

    fn write_back(&mut self, tree: &mut dyn Nodes, node: Trusted) -> Result<(), Error> {
        tree.store(node)
    }

    fn check(&self, design: &Design, _: Mac) -> Result<(), String> {
        super::needs_hashes(design, "HERMES")
    }
}
