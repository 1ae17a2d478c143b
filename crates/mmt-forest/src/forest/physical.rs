//! Physical addresses: what is at each, and who may touch it.

use std::ops::Range;

use sealmem_engine::{LINE_BYTES, Line, LineAddr, Store};

use super::{Forest, pieces};
use crate::{Error, MemoryKind};

impl Forest {
    /// What is at `address`, by the type bitmap. The meta-zone follows the memory.
    pub fn kind_at(&self, address: u64) -> Option<MemoryKind> {
        let (index, offset) = self.locate(address)?;
        Some(if offset >= self.shape.data_bytes {
            MemoryKind::MetaZone
        } else if self.table.lock().is_secure(index) {
            MemoryKind::Secure
        } else {
            MemoryKind::Normal
        })
    }

    /// The part of the meta-zone that belongs to the tree at `address`: its MACs, then its nodes.
    pub fn metadata_of(&self, address: u64) -> Option<Range<u64>> {
        let (index, offset) = self.locate(address)?;
        let part = self.part_at(index, offset).0;
        let bytes = self.slot(index, part).1.metadata_bytes() as u64;
        let start = self.memory_bytes()
            + index as u64 * self.metadata_bytes()
            + part.unwrap_or(0) as u64 * bytes;
        Some(start..start + bytes)
    }

    /// Reads normal memory, as the host's software would.
    ///
    /// # Errors
    /// If any of the range is another kind of memory, or none.
    pub fn read(&self, address: u64, buffer: &mut [u8]) -> Result<(), Error> {
        self.check_normal(address, buffer.len())?;
        pieces(address, buffer.len(), self.shape.data_bytes).try_for_each(
            |(index, offset, part)| {
                let mut slot = self.slots[index].lock();
                buffer[part.clone()].copy_from_slice(
                    &slot.frame(self.shape.frame_bytes)?.bytes()[offset..][..part.len()],
                );
                Ok(())
            },
        )
    }

    /// Writes normal memory, as the host's software would.
    ///
    /// # Errors
    /// As for [`read`](Self::read). Nothing was written.
    pub fn write(&self, address: u64, data: &[u8]) -> Result<(), Error> {
        self.check_normal(address, data.len())?;
        pieces(address, data.len(), self.shape.data_bytes).try_for_each(|(index, offset, part)| {
            let mut slot = self.slots[index].lock();
            slot.frame(self.shape.frame_bytes)?.bytes_mut()?[offset..][..part.len()]
                .copy_from_slice(&data[part]);
            Ok(())
        })
    }

    /// Hands `probe` the line that holds `address`, of any kind, as an adversary on the memory bus has it.
    ///
    /// # Errors
    /// If there is no such address.
    pub fn probe<T>(&self, address: u64, probe: impl FnOnce(&mut Line) -> T) -> Result<T, Error> {
        let size = self.memory_bytes() + self.slots.len() as u64 * self.metadata_bytes();
        let (index, offset) = self.locate(address).ok_or(Error::OutOfRange {
            offset: address,
            length: LINE_BYTES,
            size,
        })?;
        let (part, offset) = self.part_at(index, offset);
        let (slot, shape) = self.slot(index, part);
        let at = LineAddr::containing(offset as u64);
        let mut line = Line::ZERO;
        slot.lock().frame(shape.frame_bytes)?.read(at, &mut line)?;
        let before = line;
        let found = probe(&mut line);
        if line != before {
            slot.lock().frame(shape.frame_bytes)?.write(at, &line)?;
        }
        Ok(found)
    }

    fn check_normal(&self, address: u64, length: usize) -> Result<(), Error> {
        let beyond = || Error::OutOfRange { offset: address, length, size: self.memory_bytes() };
        address.checked_add(length as u64).ok_or_else(beyond)?;
        pieces(address, length, self.shape.data_bytes).try_for_each(|(.., part)| {
            let address = address + part.start as u64;
            match self.kind_at(address).ok_or_else(beyond)? {
                MemoryKind::Normal => Ok(()),
                kind => Err(Error::Denied { address, kind }),
            }
        })
    }

    /// The granule, and the place in its frame.
    fn locate(&self, address: u64) -> Option<(usize, usize)> {
        let (index, offset) = match address.checked_sub(self.memory_bytes()) {
            None => (address / self.tree_bytes(), address % self.tree_bytes()),
            Some(past) => {
                (past / self.metadata_bytes(), self.tree_bytes() + past % self.metadata_bytes())
            }
        };
        (index < self.slots.len() as u64).then_some((index as usize, offset as usize))
    }

    /// The small tree at `offset` in a granule's frame and the place in that tree's frame, or else no tree and `offset`.
    fn part_at(&self, index: usize, offset: usize) -> (Option<usize>, usize) {
        let small = &self.small_shape;
        let (part, within) = match offset.checked_sub(self.shape.data_bytes) {
            None => (offset / small.data_bytes, offset % small.data_bytes),
            Some(past) => {
                (past / small.metadata_bytes(), small.data_bytes + past % small.metadata_bytes())
            }
        };
        let is_part = self.table.lock().is_divided(index) && part < self.shape.room_for(small);
        if is_part { (Some(part), within) } else { (None, offset) }
    }

    fn memory_bytes(&self) -> u64 {
        self.slots.len() as u64 * self.tree_bytes()
    }

    fn metadata_bytes(&self) -> u64 {
        self.shape.metadata_bytes() as u64
    }
}
