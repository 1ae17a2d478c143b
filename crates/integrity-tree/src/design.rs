//! What a tree is made of.

mod check;
pub(crate) mod geometry;

use std::sync::Arc;

use mee_core::{Line, TreeHash};
use sealmem_bus::{Field, Register, SideBand};

use crate::{Anchor, CacheConfig, Caches, Counters, FastPaths, Geometry, NodeCode, Position};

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
    /// Where the words go that [travel beside nodes](Self::has_side_word).
    pub side_band: Option<SideBand>,
    /// What repairs a damaged node of a counter tree. The default is nothing.
    pub node_code: Option<Arc<dyn NodeCode>>,
    /// The registers in which its policy may anchor a node.
    pub anchors: Vec<Anchor>,
    /// Whether an overflow of a leaf leaves a [record](crate::Reencryption) for recovery. The default is not.
    pub records_overflows: bool,
    /// The host's fast paths.
    pub fast_paths: FastPaths,
}

impl Design {
    /// A design with the defaults for all else.
    pub fn new(geometry: Geometry, counters: Counters, family: Family) -> Self {
        Self {
            geometry,
            counters,
            family,
            caches: Caches::Unified(CacheConfig::MEE),
            write_through: false,
            side_band: None,
            node_code: None,
            anchors: Vec::new(),
            records_overflows: false,
            fast_paths: FastPaths::default(),
        }
    }

    /// The counters in the nodes of `level`, from 0, if it has any.
    pub fn counters_at(&self, level: usize) -> Option<&Counters> {
        if level == 0 { Some(&self.counters) } else { self.family.counters(level) }
    }

    /// Whether a word travels beside each node of `level`: its tag if it [fills its line](Counters::fills_line), or
    /// that of the [code](Self::node_code).
    pub fn has_side_word(&self, level: usize) -> bool {
        let fills_line = self.counters_at(level).is_some_and(Counters::fills_line);
        matches!(self.family, Family::Counters(_)) && (fills_line || self.node_code.is_some())
    }

    /// How many nodes in memory have such a word.
    pub fn side_band_nodes(&self) -> u64 {
        let stored = self.geometry.stored_levels().iter().enumerate();
        stored.filter(|(level, _)| self.has_side_word(*level)).map(|(_, level)| level.nodes()).sum()
    }

    /// The sum of the counters of `node`, which is on `level`, if they have one.
    pub fn sum(&self, level: u8, node: &Line) -> Option<u64> {
        self.counters_at(level.into())?.format().sum(node)
    }

    /// Whether each counter above the leaves can be the sum of its child's.
    pub fn can_sum(&self) -> bool {
        let leaves = self.counters.format();
        let mut above =
            (1..=self.geometry.stored_levels().len()).map(|level| self.counters_at(level));
        leaves.sum(&leaves.blank()).is_some()
            && above.all(|counters| matches!(counters, Some(Counters::Monolithic(_))))
    }

    /// The counter of the persistent root above `node`, and the most that it can hold, if it is an integer.
    #[inline]
    pub(crate) fn root_counter(&self, node: Position) -> Option<(Field, u64)> {
        let stored = self.geometry.stored_levels();
        let Counters::Monolithic(format) = self.counters_at(stored.len())? else { return None };
        let field = Field {
            register: Register::ROOT,
            index: self.geometry.root_slot(node) as u32,
            per_line: stored.last()?.siblings() as u16,
            width: format.width() as u8,
        };
        Some((field, format.largest()))
    }
}
