//! How many nodes each level has, and where they lie.

use std::ops::Range;

use mee_core::{LINE_BYTES, LineAddr};
use sealmem_bus::Store;

use crate::DesignError;

/// One for each line of 16 TiB. All the nodes above them still have numbers of 40 bits, which the cache needs.
const MAX_LEAVES: u64 = 1 << 38;

/// Where the nodes of one level lie in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Placement {
    first: LineAddr,
    stride_lines: u64,
}

impl Placement {
    /// Nodes side by side, from `first`.
    pub const fn contiguous(first: LineAddr) -> Self {
        Self { first, stride_lines: 1 }
    }

    /// Nodes on every other line, from `first`.
    pub const fn alternating(first: LineAddr) -> Self {
        Self { first, stride_lines: 2 }
    }

    /// Where node `index` is.
    #[inline]
    pub const fn line(&self, index: u64) -> LineAddr {
        self.first.plus(index.wrapping_mul(self.stride_lines))
    }

    /// The index that a node at `line` would have, if one can be there.
    pub fn index_of(&self, line: LineAddr) -> Option<u64> {
        let offset = line.number().checked_sub(self.first.number())?;
        offset.is_multiple_of(self.stride_lines).then(|| offset / self.stride_lines)
    }

    /// Takes the nodes of `indices` in runs of `run`, and gives the number of each run of which `store`
    /// [may hold a line](Store::first_written), lowest first.
    pub fn written(
        self,
        store: &impl Store,
        indices: Range<u64>,
        run: u64,
    ) -> impl Iterator<Item = u64> {
        let Range { start: mut next, end: nodes } = indices;
        let run = run.max(1);
        std::iter::from_fn(move || {
            let lines = (next < nodes).then(|| self.line(next)..=self.line(nodes - 1))?;
            let found = store.first_written(lines)?.number().saturating_sub(self.first.number());
            // The store is not trusted to keep to the range.
            let number = found.div_ceil(self.stride_lines).clamp(next, nodes - 1) / run;
            next = (number + 1).saturating_mul(run);
            Some(number)
        })
    }
}

/// A divisor that is a shift wherever it can be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Arity {
    value: u64,
    shift: Option<u8>,
}

impl Arity {
    #[inline(always)]
    pub(crate) fn new(value: u64) -> Self {
        Self { value, shift: value.is_power_of_two().then(|| value.ilog2() as u8) }
    }

    #[inline(always)]
    pub(crate) fn value(self) -> u64 {
        self.value
    }

    /// Which node holds child `index`, and in which slot.
    #[inline(always)]
    pub(crate) fn split(self, index: u64) -> (u64, usize) {
        match self.shift {
            Some(shift) => (index >> shift, (index & (self.value - 1)) as usize),
            None => {
                std::hint::cold_path();
                (index / self.value, (index % self.value) as usize)
            }
        }
    }
}

/// One level of a [`Geometry`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(align(64))]
pub struct Level {
    nodes: u64,
    /// How many of them share a parent.
    siblings: Arity,
    placement: Placement,
    /// Nodes are numbered through all levels from the first leaf. The cache indexes by this
    /// number, because addresses with a stride would leave half its sets empty.
    first_number: u64,
}

impl Level {
    /// How many nodes it has.
    pub fn nodes(&self) -> u64 {
        self.nodes
    }

    /// How many of its nodes share a parent: the arity of the level above.
    pub fn siblings(&self) -> u64 {
        self.siblings.value
    }

    /// The bytes that its nodes take.
    pub fn bytes(&self) -> u64 {
        self.nodes * LINE_BYTES as u64
    }

    /// Where they lie. The root's addresses are nominal: it never crosses the bus.
    pub fn placement(&self) -> Placement {
        self.placement
    }

    fn extent(&self) -> Range<u64> {
        let first = self.placement.first.number();
        first..first + (self.nodes - 1) * self.placement.stride_lines + 1
    }
}

/// A node's place in the tree.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Position {
    /// Its level: 0 for a leaf.
    pub level: u8,
    /// Its place on that level, from 0.
    pub index: u64,
}

/// The shape of a tree, from the leaves to the on-chip root, with an arity for each level.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Geometry {
    levels: Vec<Level>,
    /// How many leaves a slot of the root has room for.
    leaves_per_root_slot: Arity,
}

impl Geometry {
    /// The most levels that a tree may have, with the leaves and the root.
    pub const MAX_LEVELS: usize = 40;
    /// The most nodes that a root may have: 4 MiB on chip.
    pub const MAX_ROOT_NODES: u64 = 1 << 16;

    /// `leaves` leaves under one level for each of `arities`, of which the last is the root. The
    /// levels follow each other in memory from `first`.
    ///
    /// # Errors
    /// If there are no leaves or more than 2^38, too few or too many levels, an arity of 0, a root
    /// above 4 MiB, or levels that pass the top of the address space.
    pub fn new(leaves: u64, arities: &[u64], first: LineAddr) -> Result<Self, DesignError> {
        let most = Self::MAX_LEVELS - 1;
        if !(1..=MAX_LEAVES).contains(&leaves) {
            return Err(DesignError(format!("a tree has 1 to {MAX_LEAVES} leaves, not {leaves}")));
        } else if !(1..=most).contains(&arities.len()) {
            let levels = arities.len();
            return Err(DesignError(format!(
                "a tree has 1 to {most} levels above its leaves, not {levels}"
            )));
        } else if arities.contains(&0) {
            return Err(DesignError("a node has at least 1 child".to_owned()));
        }
        let mut levels = Vec::new();
        let mut nodes = leaves;
        let mut first_number = 0;
        for &siblings in arities.iter().chain(&[1]) {
            let placement = Placement::contiguous(first.plus(first_number));
            levels.push(Level { nodes, siblings: Arity::new(siblings), placement, first_number });
            first_number += nodes;
            nodes = nodes.div_ceil(siblings);
        }
        let span = arities[..arities.len() - 1]
            .iter()
            .fold(1, |span: u64, arity| span.saturating_mul(*arity));
        Self { levels, leaves_per_root_slot: Arity::new(span) }.checked()
    }

    /// The same tree with its levels elsewhere: one placement for each, from the leaves to the root.
    ///
    /// # Errors
    /// If there is not one for each, or levels in memory overlap or pass the top of the address space.
    pub fn placed(mut self, placements: &[Placement]) -> Result<Self, DesignError> {
        if placements.len() != self.levels.len() {
            let levels = self.levels.len();
            let given = placements.len();
            return Err(DesignError(format!(
                "{levels} levels need as many placements, not {given}"
            )));
        }
        self.levels.iter_mut().zip(placements).for_each(|(level, at)| level.placement = *at);
        self.checked()
    }

    /// How many leaves it has.
    #[inline(always)]
    pub fn leaves(&self) -> u64 {
        self.levels[0].nodes
    }

    /// The levels that live in memory, leaves first.
    pub fn stored_levels(&self) -> &[Level] {
        &self.levels[..self.levels.len() - 1]
    }

    /// The level that stays on chip.
    pub fn root(&self) -> &Level {
        &self.levels[self.levels.len() - 1]
    }

    /// The level of the root, which is how many levels are in memory.
    #[inline(always)]
    pub fn root_level(&self) -> u8 {
        (self.levels.len() - 1) as u8
    }

    /// Whether it has a node at `position`, in memory or in the root.
    pub fn has(&self, position: Position) -> bool {
        self.levels
            .get(usize::from(position.level))
            .is_some_and(|level| position.index < level.nodes)
    }

    /// Where the node at `position` is. A level above the root is taken for the root's.
    pub fn line_of(&self, position: Position) -> LineAddr {
        let level = self.levels.get(usize::from(position.level)).unwrap_or(self.root());
        level.placement.line(position.index)
    }

    /// The number of the node at `position`, counting level by level from the first leaf. A level above the root is
    /// taken for the root's.
    pub fn number_of(&self, position: Position) -> u64 {
        let level = self.levels.get(usize::from(position.level)).unwrap_or(self.root());
        level.first_number.saturating_add(position.index)
    }

    /// The node in memory that has this [number](Self::number_of), if any.
    pub fn node_numbered(&self, number: u64) -> Option<Position> {
        (0..).zip(self.stored_levels()).find_map(|(level, shape)| {
            let index =
                number.checked_sub(shape.first_number).filter(|index| *index < shape.nodes)?;
            Some(Position { level, index })
        })
    }

    /// The node that memory holds at `line`, if any.
    pub fn node_at(&self, line: LineAddr) -> Option<Position> {
        (0..).zip(self.stored_levels()).find_map(|(level, shape)| {
            let index = shape.placement.index_of(line).filter(|index| *index < shape.nodes)?;
            Some(Position { level, index })
        })
    }

    /// The node on `level` above `node`. That is `node` itself unless `level` is higher, and never above the root.
    #[inline]
    pub fn ancestor(&self, mut node: Position, level: u8) -> Position {
        while node.level < level.min(self.root_level()) {
            let index = self.levels[usize::from(node.level)].siblings.split(node.index).0;
            node = Position { level: node.level + 1, index };
        }
        node
    }

    /// The indices of the nodes on `level` beneath `node`.
    pub fn descendants(&self, node: Position, level: u8) -> Range<u64> {
        let mut indices = node.index..node.index.saturating_add(1);
        for below in self.levels.iter().take(node.level.into()).skip(level.into()).rev() {
            let first_child = |index: u64| index.saturating_mul(below.siblings()).min(below.nodes);
            indices = first_child(indices.start)..first_child(indices.end);
        }
        indices
    }

    /// Which of the root's slots, counted through all its nodes, is above `node`.
    #[inline]
    pub fn root_slot(&self, node: Position) -> u64 {
        if node.level == 0 {
            return self.leaves_per_root_slot.split(node.index).0;
        }
        self.ancestor(node, self.root_level() - 1).index
    }

    /// Each node from leaf `index` to the root, with the slot that it takes in the next.
    #[inline(always)]
    pub fn path(&self, mut index: u64) -> impl Iterator<Item = (LineAddr, usize)> {
        self.levels.iter().map(move |level| {
            let line = level.placement.line(index);
            let slot = level.siblings.split(index).1;
            index = level.siblings.split(index).0;
            (line, slot)
        })
    }

    fn checked(self) -> Result<Self, DesignError> {
        let nodes = self.root().nodes;
        let most = Self::MAX_ROOT_NODES;
        if nodes > most {
            return Err(DesignError(format!(
                "the root would have {nodes} nodes and at most {most} fit on chip; add levels"
            )));
        }
        let stored = self.stored_levels();
        for (number, level) in stored.iter().enumerate() {
            let extent = level.extent();
            if extent.end - 1 > LineAddr::containing(u64::MAX).number() {
                return Err(DesignError(format!(
                    "level {number} passes the top of the address space"
                )));
            }
            let overlaps = |below: &Level| {
                below.extent().start < extent.end && extent.start < below.extent().end
            };
            if let Some(below) = stored[..number].iter().position(overlaps) {
                return Err(DesignError(format!("levels {below} and {number} overlap; move one")));
            }
        }
        Ok(self)
    }
}

/// A [`Geometry`] as a walk uses it: in a table that any level can index with no check.
#[derive(Debug)]
pub(crate) struct LevelTable {
    levels: [Level; Self::LEVELS],
    root_level: u8,
}

impl LevelTable {
    pub(crate) const LEVELS: usize = Geometry::MAX_LEVELS.next_power_of_two();

    pub(crate) fn new(geometry: &Geometry) -> Self {
        let levels =
            std::array::from_fn(|level| *geometry.levels.get(level).unwrap_or(geometry.root()));
        Self { levels, root_level: geometry.stored_levels().len() as u8 }
    }

    #[inline(always)]
    pub(crate) fn level(&self, level: u8) -> &Level {
        &self.levels[usize::from(level) % Self::LEVELS]
    }

    #[inline(always)]
    pub(crate) fn root_level(&self) -> u8 {
        self.root_level
    }

    /// The node above `node`, and its slot there. With `MEE`, every arity is known to be eight.
    #[inline(always)]
    pub(crate) fn parent<const MEE: bool>(&self, node: Position) -> (Position, usize) {
        let siblings = if MEE { Arity::new(8) } else { self.level(node.level).siblings };
        let (index, slot) = siblings.split(node.index);
        (Position { level: node.level + 1, index }, slot)
    }

    #[inline(always)]
    pub(crate) fn line_of(&self, node: Position) -> LineAddr {
        self.level(node.level).placement.line(node.index)
    }

    #[inline(always)]
    pub(crate) fn number_of(&self, node: Position) -> u64 {
        self.level(node.level).first_number + node.index
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(number: u64) -> LineAddr {
        LineAddr::from_number(number)
    }

    #[test]
    fn a_partly_filled_node_counts_as_a_whole_one() {
        // 17 leaves, then 3 nodes of eight, then 1 of three.
        let geometry = Geometry::new(17, &[8, 3], at(100)).unwrap();
        let path: Vec<_> = geometry.path(16).map(|(line, slot)| (line.number(), slot)).collect();
        assert_eq!(path, [(116, 0), (119, 2), (120, 0)]);
    }

    #[test]
    fn impossible_shapes_are_refused_with_the_reason() {
        let top = LineAddr::containing(u64::MAX).number();
        let overlapping = [0, 63, 100].map(|line| Placement::contiguous(at(line)));
        for (geometry, reason) in [
            (Geometry::new(0, &[8], at(0)), "1 to 274877906944 leaves"),
            (Geometry::new(64, &[], at(0)), "1 to 39 levels"),
            (Geometry::new(64, &[0], at(0)), "at least 1 child"),
            (Geometry::new(1 << 20, &[8], at(0)), "add levels"),
            (Geometry::new(64, &[8, 8], at(0)).unwrap().placed(&overlapping), "overlap"),
            (Geometry::new(8, &[8], at(top - 6)), "top of the address space"),
        ] {
            let error = geometry.unwrap_err().to_string();
            assert!(error.contains(reason), "{error}");
        }
    }
}
