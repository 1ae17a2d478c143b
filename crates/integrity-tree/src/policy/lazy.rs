//! The lazy policy.

use crate::{Error, Nodes, Policy, Trusted};

/// A write changes only the cached leaf, and a parent learns of a change when its child is written
/// back. It is the MEE's policy, and works on any tree.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Lazy;

impl Lazy {
    /// It has no settings.
    pub const fn new() -> Self {
        Self
    }
}

impl Policy for Lazy {
    fn write_back(&mut self, tree: &mut dyn Nodes, node: Trusted) -> Result<(), Error> {
        tree.commit(node).map(drop)
    }

    fn is_passive(&self) -> bool {
        true
    }
}
