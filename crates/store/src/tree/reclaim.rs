//! Giving back the space of slots that the latest commit does not use.

use std::ops::Range;

use super::{Link, Tree};
use crate::Error;
use crate::layout::{BLOCK, Position, Slot};
use crate::status::{REGION_LEVEL, Regions};

impl Tree {
    /// Discards every slot in `regions` that the version beneath `root` does not use.
    pub(crate) fn discard_unused(&self, root: Link, regions: &Regions) -> Result<(), Error> {
        let file_bytes = self.device.size()?;
        let mut discarder = Discarder { tree: self, regions, file_bytes, pending: 0..0 };
        discarder.node(Position::TOP, root)?;
        discarder.flush()
    }
}

/// A walk in the order of the file, so that neighbouring slots are discarded in one call.
struct Discarder<'a> {
    tree: &'a Tree,
    regions: &'a Regions,
    file_bytes: u64,
    /// Unused bytes that are yet to be discarded, from the start of the tree.
    pending: Range<u64>,
}

impl Discarder<'_> {
    fn node(&mut self, position: Position, link: Link) -> Result<(), Error> {
        if link.is_blank() {
            return self.discard(position.subtree());
        }
        if position.level == REGION_LEVEL && !self.regions.contains(position) {
            return Ok(());
        }
        let node = match self.tree.node(position, link) {
            // There is no telling which slots are in use beneath it.
            Err(Error::Altered { .. }) => return Ok(()),
            node => node?,
        };
        self.discard_slot(position, link.spare_slot())?;
        let children = node.links().iter().enumerate();
        if position.is_leaf() {
            for slot in Slot::BOTH {
                for (which, _) in children.clone().filter(|(_, link)| link.slot() != Some(slot)) {
                    self.discard_slot(position.child(which), slot)?;
                }
            }
        } else {
            for (which, link) in children {
                self.node(position.child(which), *link)?;
            }
        }
        Ok(())
    }

    fn discard_slot(&mut self, position: Position, slot: Slot) -> Result<(), Error> {
        let offset = position.offset(slot);
        self.discard(offset..offset + BLOCK)
    }

    fn discard(&mut self, range: Range<u64>) -> Result<(), Error> {
        if range.start != self.pending.end {
            self.flush()?;
            self.pending.start = range.start;
        }
        self.pending.end = range.end;
        Ok(())
    }

    fn flush(&self) -> Result<(), Error> {
        let start = self.tree.start + self.pending.start;
        let end = self.tree.start + self.pending.end;
        self.tree.device.discard(start..end.min(self.file_bytes))
    }
}
