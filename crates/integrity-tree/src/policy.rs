//! Update policies: when a change climbs towards the root.

use std::fmt;

use crate::{Error, Trusted};

mod lazy;

pub use lazy::Lazy;

/// Decides when a change to a node reaches its parent and memory.
///
/// The tree does the rest: it verifies whatever it fetches, chooses victims and keeps them
/// visible. Reads that evict nothing dirty never call the policy.
pub trait Policy: fmt::Debug + Send {
    /// A counter in `leaf` has just advanced, so the leaf is dirty.
    ///
    /// # Errors
    /// Those of `tree`. Any error locks the tree.
    fn leaf_changed(&mut self, tree: &mut dyn Nodes, leaf: Trusted) -> Result<(), Error> {
        let _ = (tree, leaf);
        Ok(())
    }

    /// `node` is dirty and about to leave the cache. The policy must [`store`](Nodes::store) it.
    ///
    /// # Errors
    /// Those of `tree`. Any error locks the tree.
    fn write_back(&mut self, tree: &mut dyn Nodes, node: Trusted) -> Result<(), Error>;
}

/// What a [`Policy`] can do to the tree.
pub trait Nodes: sealed::Sealed {
    /// The parent of `child`, fetched and verified if it is not on chip.
    ///
    /// # Errors
    /// If verification or the store fails, or `child` is part of the root.
    fn parent(&mut self, child: Trusted) -> Result<Trusted, Error>;

    /// Records in `parent` that `child` has changed, which makes the copy of `child` in memory
    /// stale and `parent` dirty.
    ///
    /// # Errors
    /// If the parent's counter is exhausted, or the two are not child and parent.
    fn link(&mut self, child: Trusted, parent: Trusted) -> Result<(), Error>;

    /// Tags `child` under its counter in `parent` and writes it to memory, which makes it clean.
    /// Storing different contents twice with no [`link`](Self::link) between repeats a nonce.
    ///
    /// # Errors
    /// If the store fails, or the two are not child and parent.
    fn store(&mut self, child: Trusted, parent: Trusted) -> Result<(), Error>;

    /// [`parent`](Self::parent), [`link`](Self::link) and [`store`](Self::store) in one call, which
    /// is faster. It gives the parent.
    ///
    /// # Errors
    /// Those of the three.
    fn commit(&mut self, child: Trusted) -> Result<Trusted, Error>;
}

pub(crate) mod sealed {
    /// Keeps other crates from implementing [`Nodes`](super::Nodes), so that it can grow.
    pub trait Sealed {}
}
