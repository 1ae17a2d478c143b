//! Moving nodes between memory and the chip.

mod carry;
mod evict;
mod link;
mod nodes;
mod preset;

use sealmem_bus::{Bus, Event, Observer, Probe, Register, Stamp, Store};

use crate::cache::NodeCache;
use crate::codec::RootPersists;
use crate::codec::node::{NodeStamps, Verified};
use crate::design::geometry::LevelTable;
use crate::{Codec, Error, Position, Trusted};

/// A tree's state and a bus, for the length of one operation.
pub(crate) struct Walk<'a, S, O> {
    pub(crate) cache: &'a mut NodeCache,
    pub(crate) codec: &'a Codec,
    pub(crate) bus: &'a mut Bus<S, O>,
}

impl<S: Store, O: Observer> Walk<'_, S, O> {
    /// Brings the node at `position` on chip. Nothing is evicted: the cache overfills until
    /// [the request is over](Self::process_evictions).
    #[inline(always)]
    pub(crate) fn bring(&mut self, position: Position) -> Result<Trusted, Error> {
        match self.find(position) {
            Some(node) => Ok(node),
            None if self.codec.is_mee => self.fetch::<true>(position),
            None => self.fetch::<false>(position),
        }
    }

    /// The cache comes before memory, because a dirty node's parent may still say "never written".
    #[inline(always)]
    pub(crate) fn find(&mut self, position: Position) -> Option<Trusted> {
        let levels = self.codec.levels();
        let level = position.level;
        if level != 0 && level == levels.root_level() {
            return Some(NodeCache::root(position));
        }
        let number = if level == 0 { position.index } else { levels.number_of(position) };
        if level != 0
            && let Some(anchored) = self.cache.find_pinned(number)
        {
            return Some(anchored);
        }
        let cached = self.cache.touch(level, number);
        let stamps = cached.map(|node| self.stamps(node)).unwrap_or_default();
        // A node may be updated while it waits to be verified, but no counter of a leaf is used.
        let after = if level == 0 { stamps.trusted } else { stamps.arrived };
        let hit = cached.is_some();
        self.bus.step(Event::Lookup { level, hit }, [after]);
        self.bus.probe(|| Probe::Lookup { level, line: levels.line_of(position), hit });
        cached
    }

    /// Verifies the path from the top down, and installs it in that order. With `MEE` it is compiled for
    /// a tree that [has the MEE's parts](Codec::is_mee).
    #[inline(always)]
    fn fetch<const MEE: bool>(&mut self, wanted: Position) -> Result<Trusted, Error> {
        // They are moved in one by one, so that they stay in registers.
        let cache = &mut *self.cache;
        let codec = self.codec;
        let bus = &mut *self.bus;
        codec.suite.cipher().backend().run(
            #[inline(always)]
            move || Walk { cache, codec, bus }.fetch_path::<MEE>(wanted),
        )
    }

    #[inline(always)]
    fn fetch_path<const MEE: bool>(&mut self, wanted: Position) -> Result<Trusted, Error> {
        let (mut node, top) = self.read_path::<MEE>(wanted)?;
        for level in (wanted.level..top).rev() {
            let above = self.stamps(node);
            let fetched = &self.cache.fetched[usize::from(level) % LevelTable::LEVELS];
            let parent = self.cache.content(node);
            let mut verified = Verified::default();
            fetched.verify::<MEE>(self.bus, self.codec, parent, above, &mut verified)?;
            node = self.install(Position { level, ..fetched.position }, &verified);
            if !MEE && self.codec.layer(level).all_dirty {
                self.cache.change(node);
            }
        }
        Ok(node)
    }

    /// Reads the node at `position` and those above it, up to one that is on chip. Gives that one and
    /// its level.
    #[inline(always)]
    fn read_path<const MEE: bool>(
        &mut self,
        mut position: Position,
    ) -> Result<(Trusted, u8), Error> {
        loop {
            let fetched = &mut self.cache.fetched[usize::from(position.level) % LevelTable::LEVELS];
            position = fetched.read::<MEE>(self.bus, self.codec, position)?;
            if let Some(ancestor) = self.find(position) {
                return Ok((ancestor, position.level));
            }
        }
    }

    #[inline(always)]
    pub(crate) fn install(&mut self, position: Position, verified: &Verified) -> Trusted {
        let number = self.codec.levels().number_of(position);
        let node = self.cache.install(position, number, &verified.content);
        self.stamp(node, |stamps| *stamps = verified.stamps);
        node
    }

    /// `node` has changed, by the step `changed`. If it is anchored or part of the root, so does its register.
    #[inline(always)]
    fn note_change(&mut self, node: Trusted, changed: Stamp) {
        self.add_to_known(node, changed);
        if let Some(anchor) = self.cache.anchor_of(node) {
            std::hint::cold_path();
            anchor.set_content(self.bus, *self.cache.content(node));
        }
        // Unless someone follows each change, the root is copied only when the power goes.
        if !O::JOURNALS {
            return;
        }
        let position = self.cache.resident(node).position();
        if position.level != self.codec.levels().root_level() {
            return;
        }
        let index = position.index as usize;
        let content = *self.cache.content(node);
        match self.codec.root_persists {
            RootPersists::AtOnce => self.bus.set_at_once(Register::ROOT, index, content),
            RootPersists::WithGroup => self.bus.set_with_group(Register::ROOT, index, content),
            RootPersists::ByPolicy => {}
        }
    }

    /// What `node` holds now also depends on the step `changed`.
    #[inline(always)]
    pub(crate) fn add_to_known(&mut self, node: Trusted, changed: Stamp) {
        let known = self.bus.join(self.stamps(node).known, changed);
        self.stamp(node, |stamps| stamps.known = known);
    }

    /// Another walk over the same state. Code that is not inlined gets this one, so that the caller's
    /// can stay in registers.
    #[inline(always)]
    fn lend(&mut self) -> Walk<'_, S, O> {
        Walk { cache: self.cache, codec: self.codec, bus: self.bus }
    }

    #[inline(always)]
    pub(crate) fn stamps(&self, node: Trusted) -> NodeStamps {
        if O::SCHEDULES { self.cache.stamps(node) } else { NodeStamps::default() }
    }

    #[inline(always)]
    pub(crate) fn stamp(&mut self, node: Trusted, change: impl FnOnce(&mut NodeStamps)) {
        if O::SCHEDULES {
            change(self.cache.stamps_mut(node));
        }
    }
}
