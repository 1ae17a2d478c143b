//! The changes since the last commit. They wait in memory while they are few, and go to the tree's spare
//! slots when they are many, so a transaction of any size takes the same memory.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use crate::Error;
use crate::layout::{BLOCK, BLOCK_BYTES, Block, TREE_AT, tree_bytes};
use crate::status::{Regions, Status};
use crate::tree::{Link, LinkPair, Tree};

/// The most data blocks that wait in memory. More would save few writes of nodes, and cost misses in
/// the processor's cache.
pub(crate) const MAX_DIRTY_BLOCKS: usize = 1024;

pub(crate) struct Transaction {
    tree: Tree,
    /// The committed root, and what the file's status block should say.
    status: Status,
    /// The root of the version that has every change but the dirty blocks.
    root: Link,
    dirty: BTreeMap<u64, Box<Block>>,
    max_dirty_blocks: usize,
}

impl Transaction {
    /// An empty transaction on top of the commit that `status` names.
    pub(crate) fn new(tree: Tree, status: Status, max_dirty_blocks: usize) -> Self {
        Self { tree, status, root: status.root, dirty: BTreeMap::new(), max_dirty_blocks }
    }

    pub(crate) fn tree(&self) -> &Tree {
        &self.tree
    }

    pub(crate) fn committed_root(&self) -> Link {
        self.status.root
    }

    /// Reads the data as it would be committed.
    pub(crate) fn read(&self, offset: u64, buffer: &mut [u8]) -> Result<(), Error> {
        let end = offset + buffer.len() as u64;
        let mut done = 0;
        for (number, block) in self.dirty.range(offset / BLOCK..end.div_ceil(BLOCK)) {
            let start = (number * BLOCK).saturating_sub(offset) as usize;
            self.tree.read(self.root, offset + done as u64, &mut buffer[done..start])?;
            let within = ((offset + start as u64) % BLOCK) as usize;
            done = buffer.len().min(start + BLOCK_BYTES - within);
            buffer[start..done].copy_from_slice(&block[within..][..done - start]);
        }
        self.tree.read(self.root, offset + done as u64, &mut buffer[done..])
    }

    /// Writes `data` at `offset` in a store that has `size` bytes so far.
    pub(crate) fn write(
        &mut self,
        mut offset: u64,
        mut data: &[u8],
        size: u64,
    ) -> Result<(), Error> {
        while !data.is_empty() {
            let within = (offset % BLOCK) as usize;
            let (piece, rest) = data.split_at(data.len().min(BLOCK_BYTES - within));
            let end = offset + piece.len() as u64;
            let block = match self.dirty.entry(offset / BLOCK) {
                Entry::Occupied(entry) => entry.into_mut(),
                Entry::Vacant(entry) => {
                    let mut block: Box<Block> = bytemuck::zeroed_box();
                    // A block that is replaced whole is not read, so a damaged one can be written over.
                    let is_replaced = within == 0 && (piece.len() == BLOCK_BYTES || end >= size);
                    if !is_replaced {
                        self.tree.read(self.root, entry.key() * BLOCK, &mut *block)?;
                    }
                    entry.insert(block)
                }
            };
            block[within..][..piece.len()].copy_from_slice(piece);
            if self.dirty.len() >= self.max_dirty_blocks {
                self.flush()?;
            }
            offset = end;
            data = rest;
        }
        Ok(())
    }

    /// Drops the bytes from `new_size` up to `size`, so that they are zeros if the store grows again.
    pub(crate) fn truncate(&mut self, new_size: u64, size: u64) -> Result<(), Error> {
        let end = new_size.div_ceil(BLOCK);
        let tail_bytes = (end * BLOCK - new_size) as usize;
        self.write(new_size, &[0; BLOCK_BYTES][..tail_bytes], size)?;
        self.dirty.retain(|number, _| *number < end);
        let mut reclaimable = self.status.reclaimable;
        reclaimable.add(new_size / BLOCK..size.div_ceil(BLOCK));
        self.mark_reclaimable(reclaimable)?;
        self.root = self.tree.truncate(self.roots(), end)?;
        Ok(())
    }

    /// Writes the dirty blocks to the disk, unsynced, and gives the root that covers every change.
    pub(crate) fn flush(&mut self) -> Result<Link, Error> {
        let dirty = std::mem::take(&mut self.dirty);
        let mut reclaimable = self.status.reclaimable;
        let mut changes = Vec::with_capacity(dirty.len());
        for (&number, block) in &dirty {
            reclaimable.add(number..number + 1);
            changes.push((number, &**block));
        }
        self.mark_reclaimable(reclaimable)?;
        self.root = self.tree.write(self.roots(), &changes)?;
        Ok(self.root)
    }

    /// Starts the next transaction, once the anchor has taken the flushed root as commit number `commits`.
    pub(crate) fn begin_after(&mut self, commits: u64) -> Result<(), Error> {
        let reclaimable = self.status.reclaimable;
        self.status = Status::new(commits, self.root);
        self.status.reclaimable = reclaimable;
        self.status.save(self.tree.device())
    }

    /// Gives back the space that the commit of `size` bytes does not use. Uncommitted changes are lost.
    pub(crate) fn reclaim(&mut self, size: u64) -> Result<(), Error> {
        self.dirty.clear();
        self.root = self.status.root;
        self.tree.device().truncate(TREE_AT + tree_bytes(size))?;
        if self.status.reclaimable != Regions::NONE {
            self.tree.discard_unused(self.root, &self.status.reclaimable)?;
        }
        self.mark_reclaimable(Regions::NONE)
    }

    /// Saves the set of reclaimable regions. They are marked before they are written, so that the next writer can
    /// reclaim space after a kill.
    fn mark_reclaimable(&mut self, reclaimable: Regions) -> Result<(), Error> {
        if reclaimable == self.status.reclaimable {
            return Ok(());
        }
        self.status.reclaimable = reclaimable;
        self.status.save(self.tree.device())
    }

    fn roots(&self) -> LinkPair {
        LinkPair { working: self.root, committed: self.status.root }
    }
}
