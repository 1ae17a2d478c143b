//! One tree's worth of the pool, on lease.

use std::sync::Arc;

use parking_lot::MutexGuard;
use zeroize::Zeroizing;

use super::shape::PAGE;
use super::tree::Tree;
use super::{Forest, Frame, GlobalAddress, Root, Shape};
use crate::{Error, MemoryKind};

/// What is at one granule of physical memory.
pub(super) enum Slot {
    /// Memory with no tree: it is normal memory, or it waits for a closure.
    Bare(Frame),
    Tree(Box<Tree>),
}

/// A leased granule. Dropping it erases any key, and makes it normal memory again.
pub(crate) struct Granule {
    pub(super) forest: Arc<Forest>,
    pub(super) index: usize,
    /// Which of that granule's small trees it is, if it is one.
    pub(super) part: Option<usize>,
    pub(super) kind: MemoryKind,
}

impl Default for Slot {
    fn default() -> Self {
        Self::Bare(Frame::default())
    }
}

impl Slot {
    pub(super) fn frame(&mut self, bytes: usize) -> Result<&mut Frame, Error> {
        Ok(match self {
            Self::Bare(frame) => frame.map(bytes)?,
            Self::Tree(tree) => tree.memory.store_mut(),
        })
    }

    fn take_frame(&mut self) -> Frame {
        match std::mem::take(self) {
            Self::Bare(frame) => frame,
            Self::Tree(tree) => tree.memory.into_parts().0,
        }
    }
}

impl Granule {
    pub(crate) fn physical_address(&self) -> u64 {
        let within = self.part.unwrap_or(0) * self.shape().data_bytes;
        self.index as u64 * self.forest.tree_bytes() + within as u64
    }

    pub(crate) fn global_address(&self) -> Option<GlobalAddress> {
        if let Slot::Tree(tree) = &*self.slot() { Some(tree.root.address) } else { None }
    }

    /// Makes it read as zeros: secure memory by a new tree, with a new address and a new key.
    pub(crate) fn clear(&self, bytes: usize) -> Result<(), Error> {
        let shape = self.shape();
        // The upper nodes all travel, so those that stay unwritten must not keep an earlier tenant's counters.
        let stale = if self.kind == MemoryKind::Normal { 0..bytes } else { shape.upper_nodes() };
        self.slot().frame(shape.frame_bytes)?.bytes_mut()?[stale].fill(0);
        match self.kind {
            MemoryKind::Normal => Ok(()),
            _ => self.attach_tree(Root::generate(self.forest.next_address(), shape)?),
        }
    }

    /// Takes the root of the closure that is in its frame, and verifies all under it.
    pub(crate) fn install(&self, root: Root) -> Result<(), Error> {
        self.attach_tree(root)?;
        match &mut *self.slot() {
            Slot::Tree(tree) => Ok(tree.memory.verify()?),
            Slot::Bare(_) => Err(Error::Revoked),
        }
    }

    /// Gives away its frame to be written directly, as by a network card.
    pub(crate) fn take_frame(&self) -> Result<Frame, Error> {
        let mut slot = self.slot();
        slot.frame(self.shape().frame_bytes)?;
        Ok(slot.take_frame())
    }

    pub(crate) fn put_frame(&self, frame: Frame) {
        *self.slot() = Slot::Bare(frame);
    }

    /// Its frame as it is now, and its root if it has one.
    pub(crate) fn seal(&self) -> Result<(Frame, Option<Root>), Error> {
        let slot = &mut *self.slot();
        let root = if let Slot::Tree(tree) = slot { Some(tree.seal()?) } else { None };
        Ok((slot.frame(self.shape().frame_bytes)?.lend(), root))
    }

    pub(crate) fn read(&self, offset: usize, buffer: &mut [u8]) -> Result<(), Error> {
        match (&mut *self.slot(), self.kind) {
            (Slot::Tree(tree), _) => tree.memory.read(offset as u64, buffer)?,
            (bare, MemoryKind::Normal) => buffer.copy_from_slice(
                &bare.frame(self.shape().frame_bytes)?.bytes()[offset..][..buffer.len()],
            ),
            _ => return Err(Error::Revoked),
        }
        Ok(())
    }

    pub(crate) fn write(&self, offset: usize, data: &[u8]) -> Result<(), Error> {
        match (&mut *self.slot(), self.kind) {
            (Slot::Tree(tree), _) => tree.write(self.shape(), offset, data)?,
            (bare, MemoryKind::Normal) => bare.frame(self.shape().frame_bytes)?.bytes_mut()?
                [offset..][..data.len()]
                .copy_from_slice(data),
            _ => return Err(Error::Revoked),
        }
        Ok(())
    }

    /// Encrypts all that was written again, into a new tree in another granule.
    pub(crate) fn rekey(&mut self) -> Result<(), Error> {
        let pages = match &*self.slot() {
            Slot::Tree(tree) => tree.root.pages.clone(),
            Slot::Bare(_) => return Ok(()),
        };
        let mut page = Zeroizing::new([0; PAGE]);
        for fresh in self.forest.lease(self.shape().data_bytes as u64, self.kind)? {
            fresh.clear(0)?;
            for offset in pages.iter().map(|number| number * PAGE) {
                self.read(offset, &mut *page).and_then(|()| fresh.write(offset, &*page))?;
            }
            *self = fresh;
        }
        Ok(())
    }

    fn attach_tree(&self, root: Root) -> Result<(), Error> {
        let shape = self.shape();
        let watcher = &self.forest.watcher;
        let mut slot = self.slot();
        slot.frame(shape.frame_bytes)?;
        *slot = Slot::Tree(Tree::new(shape, root, slot.take_frame(), watcher.clone())?.into());
        Ok(())
    }

    fn slot(&self) -> MutexGuard<'_, Slot> {
        self.forest.slot(self.index, self.part).0.lock()
    }

    fn shape(&self) -> &Shape {
        self.forest.slot(self.index, self.part).1
    }
}

impl Drop for Granule {
    fn drop(&mut self) {
        let mut slot = self.slot();
        *slot = Slot::Bare(slot.take_frame());
        drop(slot);
        self.forest.give_back(self.index, self.part);
    }
}
