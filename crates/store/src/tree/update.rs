//! Making a new version of the tree without touching the committed one.

use std::sync::Arc;

use super::link::{Links, Node};
use super::{Link, Tree};
use crate::Error;
use crate::layout::{ARITY, BLOCK_BYTES, Block, Position};

/// The links to one block in two versions of the tree.
#[derive(Clone, Copy)]
pub(crate) struct LinkPair {
    /// The link in the version that is being changed.
    pub(crate) working: Link,
    /// The link in the latest commit, whose blocks must stay as they are.
    pub(crate) committed: Link,
}

/// A data block's number and its new content.
type Change<'a> = (u64, &'a Block);

impl Tree {
    /// Writes `changes`, which are in order, and the nodes above them. It gives the new working root.
    pub(crate) fn write(&self, roots: LinkPair, changes: &[Change<'_>]) -> Result<Link, Error> {
        if changes.is_empty() {
            return Ok(roots.working);
        }
        self.write_beneath(Position::TOP, roots, changes, &mut Vec::new())
    }

    /// Makes every data block from `end` on blank, and gives the new working root.
    pub(crate) fn truncate(&self, roots: LinkPair, end: u64) -> Result<Link, Error> {
        self.truncate_beneath(Position::TOP, roots, end)
    }

    fn write_beneath(
        &self,
        position: Position,
        node: LinkPair,
        changes: &[Change<'_>],
        ciphertext: &mut Vec<Block>,
    ) -> Result<Link, Error> {
        let mut links = *self.node(position, node.working)?.links();
        let committed = self.committed_node(position, node)?;
        let committed = committed.links();
        let child_of = |change: &Change<'_>| position.child_toward(change.0);

        if position.is_leaf() {
            let slot_of = |change: &Change<'_>| committed[child_of(change)].spare_slot();
            for run in changes.chunk_by(|a, b| a.0 + 1 == b.0 && slot_of(a) == slot_of(b)) {
                let slot = slot_of(&run[0]);
                ciphertext.resize(ciphertext.len().max(run.len()), [0; BLOCK_BYTES]);
                for (change, out) in run.iter().zip(&mut *ciphertext) {
                    links[child_of(change)] =
                        self.seal(Position::data(change.0), slot, change.1, out)?;
                }
                let offset = self.offset(Position::data(run[0].0), slot);
                self.device.write(offset, ciphertext[..run.len()].as_flattened())?;
            }
        } else {
            for group in changes.chunk_by(|a, b| child_of(a) == child_of(b)) {
                let which = child_of(&group[0]);
                let child = LinkPair { working: links[which], committed: committed[which] };
                links[which] =
                    self.write_beneath(position.child(which), child, group, ciphertext)?;
            }
        }
        self.write_node(position, node, &links)
    }

    fn truncate_beneath(
        &self,
        position: Position,
        node: LinkPair,
        end: u64,
    ) -> Result<Link, Error> {
        let blocks = position.data_blocks();
        if end <= blocks.start {
            return Ok(Link::BLANK);
        }
        if end >= blocks.end || node.working.is_blank() {
            return Ok(node.working);
        }
        let mut links = *self.node(position, node.working)?.links();
        let committed = self.committed_node(position, node)?;
        for (which, link) in links.iter_mut().enumerate() {
            let child = LinkPair { working: *link, committed: committed.links()[which] };
            *link = self.truncate_beneath(position.child(which), child, end)?;
        }
        if links == [Link::BLANK; ARITY] {
            return Ok(Link::BLANK);
        }
        self.write_node(position, node, &links)
    }

    /// The committed version of a node, which says what slots are in use beneath it. If it is damaged and has
    /// been cut off, nothing there can be read anyway, and any slot will do.
    fn committed_node(&self, position: Position, node: LinkPair) -> Result<Node, Error> {
        match self.node(position, node.committed) {
            Err(Error::Altered { .. }) if node.working != node.committed => Ok(Node::BLANK),
            loaded => loaded,
        }
    }

    fn write_node(&self, position: Position, old: LinkPair, links: &Links) -> Result<Link, Error> {
        let content: &Block = bytemuck::cast_ref(links);
        let slot = old.committed.spare_slot();
        let mut block = [0; BLOCK_BYTES];
        let link = self.seal(position, slot, content, &mut block)?;
        self.device.write(self.offset(position, slot), &block)?;
        if old.working != old.committed {
            // It has just been written over.
            self.cache.remove(&old.working);
        }
        self.cache.insert(link, Arc::new(*content));
        Ok(link)
    }
}
