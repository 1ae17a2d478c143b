//! Which data a node protects.

use std::ops::RangeInclusive;

use super::{LINE, Layout};
use crate::{LineAddr, Role, TagSite};

impl Layout {
    /// The addresses of the data that the line at `line` holds or protects, if they are one range.
    pub(crate) fn data_under(&self, role: Role, line: LineAddr) -> Option<RangeInclusive<u64>> {
        let Role::Tree(level) = role else {
            return (role == Role::Data).then(|| line.address()..=line.address() + (LINE - 1));
        };
        let placement = self.geometry()?.stored_levels().get(usize::from(level))?.placement();
        let [first, second] = [0, 1].map(|index| placement.line(index).number());
        self.data_under_node(
            level.into(),
            line.number().checked_sub(first)?.checked_div(second.checked_sub(first)?)?,
        )
    }

    /// The same for slot `slot` of the root, counting through all its nodes.
    pub(crate) fn data_under_root(&self, slot: u64) -> Option<RangeInclusive<u64>> {
        self.data_under_node(self.geometry()?.stored_levels().len() - 1, slot)
    }

    fn data_under_node(&self, level: usize, index: u64) -> Option<RangeInclusive<u64>> {
        // Leaves of tags cover the same data a second time.
        self.tags().filter(|tags| tags.site != TagSite::Tree)?;
        let design = self.design()?;
        let below = design.geometry.stored_levels().get(..level)?;
        let leaf_bytes = design.counters.format().arity() as u64 * LINE;
        let bytes = below.iter().fold(leaf_bytes, |bytes, it| bytes.saturating_mul(it.siblings()));
        let start = index.checked_mul(bytes).filter(|start| *start < self.data_bytes)?;
        Some(self.base + start..=self.base + (start.saturating_add(bytes).min(self.data_bytes) - 1))
    }
}
