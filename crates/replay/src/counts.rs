//! Counting an engine's events.

use sealmem_engine::{Direction, Event, Observer, Role};

/// A count for each direction.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Pair {
    pub(crate) reads: u64,
    pub(crate) writes: u64,
}

impl Pair {
    #[inline(always)]
    fn count(&mut self, direction: Direction) {
        match direction {
            Direction::Read => self.reads += 1,
            Direction::Write => self.writes += 1,
        }
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct LevelCounts {
    pub(crate) transfers: Pair,
    pub(crate) hits: u64,
    pub(crate) misses: u64,
    pub(crate) evictions: u64,
}

#[derive(Clone, Debug)]
pub(crate) struct Counts {
    pub(crate) requests: Pair,
    pub(crate) data: Pair,
    pub(crate) macs: Pair,
    pub(crate) pads: u64,
    pub(crate) tags: u64,
    pub(crate) blank_reads: u64,
    /// One for every level that an event can name, so that none needs a bounds check.
    pub(crate) levels: [LevelCounts; 256],
}

impl Default for Counts {
    fn default() -> Self {
        let (zero, levels) = (Pair::default(), [LevelCounts::default(); 256]);
        Self { requests: zero, data: zero, macs: zero, pads: 0, tags: 0, blank_reads: 0, levels }
    }
}

impl Counts {
    #[inline(always)]
    fn level(&mut self, level: u8) -> &mut LevelCounts {
        &mut self.levels[usize::from(level)]
    }
}

impl Observer for Counts {
    #[inline(always)]
    fn observe(&mut self, event: Event) {
        match event {
            Event::Request { direction, .. } => self.requests.count(direction),
            Event::Transfer { direction, role, .. } => match role {
                Role::Tree(level) => self.level(level).transfers.count(direction),
                Role::Mac => self.macs.count(direction),
                _ => self.data.count(direction),
            },
            Event::Pad { .. } => self.pads += 1,
            Event::Tag { .. } => self.tags += 1,
            Event::Blank => self.blank_reads += 1,
            Event::Lookup { level, hit: true } => self.level(level).hits += 1,
            Event::Lookup { level, hit: false } => self.level(level).misses += 1,
            Event::Eviction { level, .. } => self.level(level).evictions += 1,
            _ => {}
        }
    }
}
