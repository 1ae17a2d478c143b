//! HMT's policy.

use mee_core::Mac;

use crate::{Ancestors, Design, Error, Nodes, Policy, Trusted};

/// Lazy, but a write-back brings nothing into the cache, so one eviction never causes another.
#[derive(Clone, Copy, Debug)]
pub struct Hmt(Ancestors);

impl Hmt {
    /// It checks each ancestor that it updates in memory.
    pub const SOUND: Self = Self(Ancestors::Checked);

    /// As the paper has it, with no check. **It does not stop replay**: restore an old leaf and its
    /// old parent, and a write to a neighbour makes both valid again.
    pub const AS_PUBLISHED: Self = Self(Ancestors::Unchecked);
}

impl Policy for Hmt {
    fn write_back(&mut self, tree: &mut dyn Nodes, node: Trusted) -> Result<(), Error> {
        tree.carry(node, self.0)?;
        tree.store(node)
    }

    fn check(&self, design: &Design, _: Mac) -> Result<(), String> {
        super::needs_hashes(design, "HMT")
    }

    fn is_passive(&self) -> bool {
        true
    }
}
