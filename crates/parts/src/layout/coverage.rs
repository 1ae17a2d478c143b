//! What a line of the store holds, and which data it protects.

use std::ops::{Range, RangeInclusive};

use integrity_tree::Position;
use mee_core::LineAddr;
use sealmem_bus::Role;

use super::{LINE, Layout, WORD_BYTES};
use crate::TagSite;

impl Layout {
    /// The indices of the data lines whose ciphertext or MAC is in `line` of the store.
    pub fn data_in(&self, line: LineAddr) -> Range<u64> {
        if self.is_data(line.address()) {
            let index = (line.address() - self.base) / LINE;
            return index..index + 1;
        }
        let count = self.data_bytes / LINE;
        let covered = self.macs().and_then(|macs| macs.covered_by(line)).unwrap_or(0..0);
        covered.start.min(count)..covered.end.min(count)
    }

    /// The node that is in `line` of the store, or those whose tags the side band keeps there.
    pub fn nodes_in(&self, line: LineAddr) -> impl Iterator<Item = Position> {
        let side_band = self.side_band().filter(|_| self.holds_side_band(line));
        let (first, count) = match side_band.and_then(|band| band.first_covered_by(line)) {
            Some(first) => (first, LINE / WORD_BYTES),
            None => (line, 1),
        };
        (0..count).filter_map(move |offset| self.geometry()?.node_at(first.plus(offset)))
    }

    /// The addresses of the data that [a crash wipes](crate::Setup::volatile), if there is any.
    pub fn volatile_data(&self) -> Option<RangeInclusive<u64>> {
        let design = self.design()?;
        let slots = &self.manifest.volatile_slots;
        let level = design.geometry.root_level() - 1;
        let leaves_under = |index| design.geometry.descendants(Position { level, index }, 0);
        let leaves = leaves_under(slots.clone().next()?).start..leaves_under(slots.end - 1).end;
        let leaf_bytes = design.counters.format().arity() as u64 * LINE;
        let bytes = leaves.start * leaf_bytes..(leaves.end * leaf_bytes).min(self.data_bytes);
        (!bytes.is_empty()).then(|| self.base + bytes.start..=self.base + (bytes.end - 1))
    }

    /// Whether `line` is among that data.
    pub fn is_volatile(&self, line: LineAddr) -> bool {
        let Some(design) = self.design().filter(|_| self.is_data(line.address())) else {
            return false;
        };
        let index = (line.address() - self.base) / LINE / design.counters.format().arity() as u64;
        let slot = design.geometry.root_slot(Position { level: 0, index });
        self.manifest.volatile_slots.contains(&slot)
    }

    /// The addresses of the data that the line at `line` holds or protects, if they are one range.
    pub fn data_under(&self, role: Role, line: LineAddr) -> Option<RangeInclusive<u64>> {
        match role {
            Role::Data => Some(line.address()..=line.address() + (LINE - 1)),
            Role::Tree(_) => self.data_under_node(self.geometry()?.node_at(line)?),
            _ => None,
        }
    }

    /// The same for the node at `position`.
    pub fn data_under_node(&self, position: Position) -> Option<RangeInclusive<u64>> {
        // Leaves of MACs cover the same data a second time.
        self.macs().filter(|macs| macs.site() != TagSite::Tree)?;
        let design = self.design().filter(|design| design.geometry.has(position))?;
        let leaves = design.geometry.descendants(position, 0);
        let leaf_bytes = design.counters.format().arity() as u64 * LINE;
        let end = (leaves.end * leaf_bytes).min(self.data_bytes);
        Some(self.base + leaves.start * leaf_bytes..=self.base + (end - 1))
    }
}
