//! How many nodes each level has, and where they lie.

use std::ops::Range;

use mee_core::{LINE_BYTES, LineAddr};

use crate::ShapeError;

/// The counters in a node.
pub(crate) const ARITY: u64 = 8;
/// 512 GiB of data.
const MAX_LINES: u64 = 1 << 33;
pub(crate) const MAX_LEVELS: usize = 16;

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
}

/// One level of a [`Geometry`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Level {
    nodes: u64,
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
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Position {
    pub(crate) level: u8,
    pub(crate) index: u64,
}

impl Position {
    /// The leaf that holds the counter of covered line `index`, and the field in it.
    #[inline]
    pub(crate) fn of_counter(index: u64) -> (Self, usize) {
        (Self { level: 0, index: index / ARITY }, (index % ARITY) as usize)
    }

    /// The node above, and this node's field in it.
    #[inline]
    pub(crate) fn parent(self) -> (Self, usize) {
        (Self { level: self.level + 1, index: self.index / ARITY }, (self.index % ARITY) as usize)
    }
}

/// The shape of an 8-ary tree, from the leaves to the on-chip root.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Geometry {
    lines: u64,
    levels: Vec<Level>,
}

impl Geometry {
    /// The most nodes that a root may have: 64 KiB on chip.
    pub const MAX_ROOT_NODES: u64 = 1024;

    /// A tree over `lines` lines with one level for each placement. The last is the root.
    ///
    /// # Errors
    /// If there are no lines or more than 2^33, fewer than 2 levels or more than 16, a root above
    /// 64 KiB, or levels in memory that overlap or pass the top of the address space.
    pub fn new(lines: u64, placements: &[Placement]) -> Result<Self, ShapeError> {
        if !(1..=MAX_LINES).contains(&lines) {
            return Err(ShapeError(format!("a tree covers 1 to {MAX_LINES} lines, not {lines}")));
        }
        if !(2..=MAX_LEVELS).contains(&placements.len()) {
            let levels = placements.len();
            return Err(ShapeError(format!("a tree has 2 to {MAX_LEVELS} levels, not {levels}")));
        }
        let mut first_number = 0;
        let levels =
            placements.iter().zip(Self::nodes_by_level(lines)).map(|(&placement, nodes)| {
                first_number += nodes;
                Level { nodes, placement, first_number: first_number - nodes }
            });
        let geometry = Self { lines, levels: levels.collect() };
        geometry.check_root()?;
        geometry.check_extents()?;
        Ok(geometry)
    }

    /// A tree over `lines` lines whose levels follow each other from `first`, up to a root of one
    /// node.
    ///
    /// # Errors
    /// As for [`new`](Self::new).
    pub fn packed(lines: u64, first: LineAddr) -> Result<Self, ShapeError> {
        let mut placements = Vec::new();
        let mut next = first;
        for nodes in Self::nodes_by_level(lines) {
            placements.push(Placement::contiguous(next));
            next = next.plus(nodes);
            if nodes <= 1 && placements.len() >= 2 {
                break;
            }
        }
        Self::new(lines, &placements)
    }

    /// How many nodes each level of a tree over `lines` lines has, from the leaves up, without end.
    pub fn nodes_by_level(lines: u64) -> impl Iterator<Item = u64> {
        std::iter::successors(Some(lines), |below| Some(below.div_ceil(ARITY))).skip(1)
    }

    /// How many lines the tree covers.
    pub fn lines(&self) -> u64 {
        self.lines
    }

    /// The levels that live in memory, leaves first.
    pub fn stored_levels(&self) -> &[Level] {
        &self.levels[..self.levels.len() - 1]
    }

    /// The level that stays on chip.
    pub fn root(&self) -> &Level {
        &self.levels[self.levels.len() - 1]
    }

    /// For covered line `index`, each node on the way to the root, leaf first, with the field in
    /// it that leads to the line.
    #[inline]
    pub fn path(&self, index: u64) -> impl Iterator<Item = (LineAddr, usize)> {
        let steps = std::iter::successors(Some(Position::of_counter(index)), |(node, _)| {
            Some(node.parent())
        });
        self.levels
            .iter()
            .zip(steps)
            .map(|(level, (node, field))| (level.placement.line(node.index), field))
    }

    #[inline]
    pub(crate) fn root_level(&self) -> u8 {
        (self.levels.len() - 1) as u8
    }

    #[inline(always)]
    pub(crate) fn line_of(&self, node: Position) -> LineAddr {
        self.levels[usize::from(node.level)].placement.line(node.index)
    }

    #[inline]
    pub(crate) fn number_of(&self, node: Position) -> u64 {
        match node.level {
            0 => node.index,
            level => self.levels[usize::from(level)].first_number + node.index,
        }
    }

    fn check_root(&self) -> Result<(), ShapeError> {
        let nodes = self.root().nodes;
        if nodes <= Self::MAX_ROOT_NODES {
            return Ok(());
        }
        Err(ShapeError(format!(
            "the root would have {nodes} nodes and at most {} fit on chip; add levels",
            Self::MAX_ROOT_NODES
        )))
    }

    fn check_extents(&self) -> Result<(), ShapeError> {
        let stored = self.stored_levels();
        for (number, level) in stored.iter().enumerate() {
            let extent = level.extent();
            if extent.end - 1 > LineAddr::containing(u64::MAX).number() {
                return Err(ShapeError(format!(
                    "level {number} passes the top of the address space"
                )));
            }
            let overlaps = |below: &Level| {
                below.extent().start < extent.end && extent.start < below.extent().end
            };
            if let Some(below) = stored[..number].iter().position(overlaps) {
                return Err(ShapeError(format!("levels {below} and {number} overlap; move one")));
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(number: u64) -> Placement {
        Placement::contiguous(LineAddr::from_number(number))
    }

    #[test]
    fn a_partly_filled_node_counts_as_a_whole_one() {
        let geometry = Geometry::packed(65, LineAddr::from_number(100)).unwrap();
        let path: Vec<_> = geometry.path(64).map(|(line, field)| (line.number(), field)).collect();
        assert_eq!(path, [(108, 0), (110, 0), (111, 1)]);
    }

    #[test]
    fn impossible_shapes_are_refused_with_the_reason() {
        let top = LineAddr::containing(u64::MAX).number();
        for (lines, placements, reason) in [
            (0, vec![at(0), at(8)], "covers 1 to"),
            (64, vec![at(0)], "2 to 16 levels"),
            (1 << 20, vec![at(0), at(1 << 20)], "add levels"),
            (512, vec![at(0), at(63), at(100)], "overlap"),
            (64, vec![at(top - 6), at(0)], "top of the address space"),
        ] {
            let error = Geometry::new(lines, &placements).unwrap_err().to_string();
            assert!(error.contains(reason), "{error}");
        }
    }
}
