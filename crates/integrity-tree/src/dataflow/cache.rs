//! The cache of one stage, which holds only trusted nodes.

use std::collections::{BTreeMap, VecDeque};
use std::hash::{Hash, Hasher};

use mee_core::{LINE_BYTES, Line};

use crate::{CacheConfig, Geometry, Position, Replacement, Stamp};

/// A node on chip.
#[derive(Clone, Copy, Debug, Hash)]
pub(super) struct Node {
    pub(super) position: Position,
    pub(super) content: Line,
    pub(super) is_dirty: bool,
    /// The step after which it has arrived, and every change to it has been computed.
    pub(super) known: Stamp,
}

#[derive(Clone, Debug)]
pub(super) struct Cache {
    config: CacheConfig,
    /// The sets that hold anything, each with its next victim first.
    sets: BTreeMap<u64, VecDeque<Node>>,
}

impl Cache {
    pub(super) fn new(config: CacheConfig) -> Self {
        Self { config, sets: BTreeMap::new() }
    }

    /// The node at `position`, which this does not count as a use of.
    pub(super) fn peek(&self, geometry: &Geometry, position: Position) -> Option<&Node> {
        let set = self.sets.get(&self.set_of(geometry, position)?)?;
        set.iter().find(|node| node.position == position)
    }

    /// The node at `position`, which this counts as a use of.
    pub(super) fn look_up(&mut self, geometry: &Geometry, position: Position) -> Option<&mut Node> {
        let set = self.sets.get_mut(&self.set_of(geometry, position)?)?;
        let way = set.iter().position(|node| node.position == position)?;
        if self.config.replacement() != Replacement::Lru {
            return set.get_mut(way);
        }
        let node = set.remove(way)?;
        set.push_back(node);
        set.back_mut()
    }

    /// Adds `node`, and gives the one that must leave. With no room at all, that is `node` itself.
    pub(super) fn insert(&mut self, geometry: &Geometry, node: Node) -> Option<Node> {
        let Some(set) = self.set_of(geometry, node.position) else { return Some(node) };
        let set = self.sets.entry(set).or_default();
        set.push_back(node);
        if set.len() > self.config.ways() as usize { set.pop_front() } else { None }
    }

    pub(super) fn take_all(&mut self) -> Vec<Node> {
        std::mem::take(&mut self.sets).into_values().flatten().collect()
    }

    fn set_of(&self, geometry: &Geometry, position: Position) -> Option<u64> {
        let sets = self.config.bytes() / LINE_BYTES as u64 / u64::from(self.config.ways());
        geometry.number_of(position).checked_rem(sets)
    }
}

impl Hash for Cache {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.sets.hash(hasher);
    }
}
