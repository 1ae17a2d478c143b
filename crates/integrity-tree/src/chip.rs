//! The tree's trusted state: the root and the contents of the metadata cache.

use mee_core::{Lfsr56, Line};

use crate::cache::Cache;
use crate::geometry::{MAX_LEVELS, Position};
use crate::node::{Counters, Fetched};
use crate::{CacheConfig, Error, Geometry};

/// A node that is on chip: the root, or one that was verified and is still cached.
///
/// It is good until the [`Policy`](crate::Policy) call that received it returns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Trusted(u32);

#[derive(Clone, Copy, Debug)]
struct Resident {
    position: Position,
    dirty: bool,
}

/// Nodes sit in slots that do not move while they are cached. The root's come first.
#[derive(Debug)]
pub(crate) struct Chip {
    pub(crate) geometry: Geometry,
    cache: Cache,
    counters: Vec<Counters>,
    residents: Vec<Resident>,
    free_slots: Vec<u32>,
    /// The nodes of the walk in progress, by level, until they are verified.
    pub(crate) fetched: Box<[Fetched; MAX_LEVELS]>,
}

impl Chip {
    pub(crate) fn new(geometry: Geometry, cache: CacheConfig) -> Self {
        let level = geometry.root_level();
        let residents: Vec<_> = (0..geometry.root().nodes())
            .map(|index| Resident { position: Position { level, index }, dirty: false })
            .collect();
        let counters = vec![Counters::unwritten(); residents.len()];
        Self {
            geometry,
            cache: Cache::new(cache),
            counters,
            residents,
            free_slots: Vec::new(),
            fetched: Box::default(),
        }
    }

    #[inline(always)]
    pub(crate) fn root(&self, position: Position) -> Option<Trusted> {
        (position.level == self.geometry.root_level()).then_some(Trusted(position.index as u32))
    }

    pub(crate) fn root_lines(&self) -> impl Iterator<Item = &Line> {
        self.counters[..self.root_slots()].iter().map(Counters::as_line)
    }

    #[inline(always)]
    pub(crate) fn cached(&mut self, position: Position) -> Option<Trusted> {
        self.cache.touch(self.geometry.number_of(position)).map(Trusted)
    }

    #[inline(always)]
    pub(crate) fn install(&mut self, position: Position, counters: Counters) -> Trusted {
        let resident = Resident { position, dirty: false };
        let slot = if let Some(slot) = self.free_slots.pop() {
            self.counters[slot as usize] = counters;
            self.residents[slot as usize] = resident;
            slot
        } else {
            self.counters.push(counters);
            self.residents.push(resident);
            self.residents.len() as u32 - 1
        };
        self.cache.insert(self.geometry.number_of(position), slot);
        Trusted(slot)
    }

    /// Refuses a handle that a policy kept from some other call, where it could do harm.
    #[inline(always)]
    pub(crate) fn checked_position(&self, node: Trusted) -> Result<Position, Error> {
        match self.residents.get(node.0 as usize) {
            Some(resident) => Ok(resident.position),
            None => Err(Error::Policy("used a node that is no longer on chip")),
        }
    }

    #[inline(always)]
    pub(crate) fn position(&self, node: Trusted) -> Position {
        self.residents[node.0 as usize].position
    }

    #[inline(always)]
    pub(crate) fn counters(&self, node: Trusted) -> &Counters {
        &self.counters[node.0 as usize]
    }

    /// Increments one of `node`'s counters, which makes it dirty.
    #[inline(always)]
    pub(crate) fn advance(&mut self, node: Trusted, field: usize) -> Result<Lfsr56, Error> {
        let resident = &mut self.residents[node.0 as usize];
        resident.dirty = true;
        let position = resident.position;
        self.counters[node.0 as usize].advance(field).ok_or_else(|| Error::Exhausted {
            level: position.level,
            line: self.geometry.line_of(position),
        })
    }

    #[inline(always)]
    pub(crate) fn is_dirty(&self, node: Trusted) -> bool {
        self.residents[node.0 as usize].dirty
    }

    #[inline(always)]
    pub(crate) fn mark_clean(&mut self, node: Trusted) {
        self.residents[node.0 as usize].dirty = false;
    }

    /// The cached nodes that memory does not have yet.
    pub(crate) fn dirty_nodes(&self) -> impl Iterator<Item = Trusted> {
        let slots = self.root_slots() as u32..self.residents.len() as u32;
        slots.map(Trusted).filter(|node| self.is_dirty(*node))
    }

    #[inline(always)]
    pub(crate) fn is_overfull(&self) -> bool {
        self.cache.is_overfull()
    }

    #[inline(always)]
    pub(crate) fn victim(&self) -> Option<Trusted> {
        self.cache.victim().map(Trusted)
    }

    /// Frees the slot of `victim`, which must be clean and still the next to go.
    #[inline(always)]
    pub(crate) fn drop_victim(&mut self, victim: Trusted) {
        self.cache.remove_victim();
        self.free_slots.push(victim.0);
    }

    /// Forgets everything but the root.
    pub(crate) fn empty_cache(&mut self) {
        let root_slots = self.root_slots();
        self.cache.clear();
        self.counters.truncate(root_slots);
        self.residents.truncate(root_slots);
        self.free_slots.clear();
    }

    fn root_slots(&self) -> usize {
        self.geometry.root().nodes() as usize
    }
}
