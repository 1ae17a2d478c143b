//! SCUE's policy.

use mee_core::Mac;

use crate::{Change, Design, Durability, Error, Nodes, Policy, Trusted};

/// A write is counted straight in a persistent recovery root, and its ancestors follow in the
/// background. A node is tagged only when it is stored, under the sum of its own counters.
///
/// The tree's own root is the running root, which serves verification and advances with the
/// ancestors. With one root for both, an honest fetch would fail while a step was waiting.
#[derive(Clone, Copy, Debug)]
pub struct Shortcut {
    stop_loss: u64,
    max_deferred: usize,
}

impl Shortcut {
    /// A leaf goes to memory whenever a minor reaches a multiple of `stop_loss`, or overflows. Up to
    /// `max_deferred` writes wait for their ancestors to be updated.
    pub const fn new(stop_loss: u64, max_deferred: usize) -> Self {
        Self { stop_loss, max_deferred }
    }
}

impl Policy for Shortcut {
    fn leaf_changed(&mut self, tree: &mut dyn Nodes, change: Change) -> Result<(), Error> {
        tree.count_in_recovery_root(change.leaf)?;
        tree.defer(change.leaf)?;
        if change.is_stop_loss(self.stop_loss) {
            self.write_back(tree, change.leaf)
        } else {
            Ok(())
        }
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
        Durability {
            stop_loss: Some(self.stop_loss),
            commits_root: true,
            updates_root_first: true,
            is_summed: true,
            ..Durability::default()
        }
    }

    fn check(&self, design: &Design, mac: Mac) -> Result<(), String> {
        super::needs_counters(design, "the shortcut update")?;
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
            return super::needs_minors(design);
        })
    }

    fn max_deferred(&self) -> usize {
        self.max_deferred
    }

    fn needs_queue(&self) -> bool {
        true
    }
}
