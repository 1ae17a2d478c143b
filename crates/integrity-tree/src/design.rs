//! What a tree is made of.

use mee_core::{LineAddr, TreeHash};

use crate::{CacheConfig, Caches, Counters, Geometry, Monolithic};

/// How each node is bound to its parent.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Family {
    /// It is not: leaves are cached and nothing verifies them. This is for baselines.
    None,
    /// A parent holds a counter for each child, and the child carries a tag under that counter.
    /// There is a format for each level above the leaves, and the last serves all higher ones.
    Counters(Vec<Counters>),
    /// A parent holds a hash of each child.
    Hashes(TreeHash),
}

impl Family {
    /// The counters in the nodes of `level`, from 1, if it has any.
    pub fn counters(&self, level: usize) -> Option<&Counters> {
        let Self::Counters(formats) = self else { return None };
        formats.get(level.checked_sub(1)?).or(formats.last())
    }
}

/// A word that travels with each line at no cost, as ECC bits do.
///
/// The store keeps the words in lines of their own, eight to a line, so that any store can have one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SideBand {
    first_covered: LineAddr,
    first_holder: LineAddr,
}

impl SideBand {
    /// The words of the lines from `first_covered` on, kept in the lines from `first_holder` on.
    pub const fn new(first_covered: LineAddr, first_holder: LineAddr) -> Self {
        Self { first_covered, first_holder }
    }

    /// The line of the store that holds the word of `line`, and which word.
    #[inline]
    pub const fn locate(&self, line: LineAddr) -> (LineAddr, usize) {
        let offset = line.number().wrapping_sub(self.first_covered.number());
        (self.first_holder.plus(offset / 8), offset as usize % 8)
    }

    /// The line whose word is the first in `holder`, unless `holder` comes before the side band.
    #[doc(hidden)]
    pub fn first_covered_by(&self, holder: LineAddr) -> Option<LineAddr> {
        let offset = holder.number().checked_sub(self.first_holder.number())?;
        Some(self.first_covered.plus(offset * 8))
    }
}

/// All that a [`Tree`](crate::Tree) is made of, but for its keys and its [`Policy`](crate::Policy).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Design {
    /// Its shape.
    pub geometry: Geometry,
    /// The counters in its leaves.
    pub counters: Counters,
    /// How nodes are bound to their parents.
    pub family: Family,
    /// Its caches. The default is the MEE's.
    pub caches: Caches,
    /// Whether a leaf goes to memory with every change. The default is when it is evicted.
    pub write_through: bool,
    /// Where the tags of nodes go that [fill their line](Counters::fills_line).
    pub side_band: Option<SideBand>,
}

impl Design {
    /// A design with the defaults for all else.
    pub fn new(geometry: Geometry, counters: Counters, family: Family) -> Self {
        let caches = Caches::Unified(CacheConfig::MEE);
        Self { geometry, counters, family, caches, write_through: false, side_band: None }
    }

    /// The counters in the nodes of `level`, from 0, if it has any.
    pub fn counters_at(&self, level: usize) -> Option<&Counters> {
        if level == 0 { Some(&self.counters) } else { self.family.counters(level) }
    }

    /// How many nodes carry their tag in a side band.
    #[doc(hidden)]
    pub fn side_band_nodes(&self) -> u64 {
        let needs_one = |level| {
            matches!(self.family, Family::Counters(_))
                && self.counters_at(level).is_some_and(Counters::fills_line)
        };
        let stored = self.geometry.stored_levels().iter().enumerate();
        stored.filter(|(level, _)| needs_one(*level)).map(|(_, level)| level.nodes()).sum()
    }

    /// Whether each counter above the leaves can be the sum of its child's.
    pub(crate) fn can_sum(&self) -> bool {
        let leaves = self.counters.format();
        let mut above = (1..=self.geometry.stored_levels().len()).map(|it| self.counters_at(it));
        leaves.sum(&leaves.blank()).is_some()
            && above.all(|counters| matches!(counters, Some(Counters::Monolithic(_))))
    }

    /// The format of the root's nodes and their arity, if a write can be counted straight in them.
    pub(crate) fn root_counters(&self) -> Option<(Monolithic, usize)> {
        let stored = self.geometry.stored_levels();
        match self.counters_at(stored.len())? {
            Counters::Monolithic(format) => Some((*format, stored.last()?.siblings() as usize)),
            _ => None,
        }
    }
}
