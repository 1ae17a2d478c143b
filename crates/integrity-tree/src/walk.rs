//! Moving nodes between memory and the chip.

use mee_core::Cipher;

use crate::chip::Chip;
use crate::geometry::Position;
use crate::node::Fetched;
use crate::policy::sealed::Sealed;
use crate::{Bus, Error, Event, Nodes, Observer, Policy, Store, Trusted};

/// A tree's state and a bus, for the length of one operation.
pub(crate) struct Walk<'a, S, O> {
    pub(crate) chip: &'a mut Chip,
    pub(crate) cipher: &'a Cipher,
    pub(crate) bus: &'a mut Bus<S, O>,
}

impl<S: Store, O: Observer> Walk<'_, S, O> {
    /// Brings the node at `position` on chip. Nothing is evicted: the cache overfills until
    /// [`trim`](Self::trim).
    #[inline(always)]
    pub(crate) fn load(&mut self, position: Position) -> Result<Trusted, Error> {
        if let Some(root) = self.chip.root(position) {
            return Ok(root);
        }
        // The cache comes first, because a dirty node's parent may still say "never written".
        let cached = self.chip.cached(position);
        self.bus.emit(Event::Lookup { level: position.level, hit: cached.is_some() });
        match cached {
            Some(node) => Ok(node),
            None => self.fetch(position),
        }
    }

    /// Reads nodes on the way up to a trusted ancestor, and verifies them on the way down.
    #[inline(never)]
    fn fetch(&mut self, position: Position) -> Result<Trusted, Error> {
        let line = self.chip.geometry.line_of(position);
        let fetched = Fetched::read(self.bus, position.level, line)?;
        let (above, field) = position.parent();
        let parent = self.load(above)?;
        let counter = self.chip.counters(parent).get(field);
        let counters = fetched.verify(self.bus, self.cipher, (position.level, line), counter)?;
        Ok(self.chip.install(position, counters))
    }

    /// Evicts until no set is overfull. It ends because a write-back dirties only higher levels.
    #[inline(never)]
    pub(crate) fn trim(&mut self, policy: &mut dyn Policy) -> Result<(), Error> {
        while let Some(victim) = self.chip.victim() {
            let dirty = self.chip.is_dirty(victim);
            if dirty {
                self.write_back(policy, victim)?;
            }
            self.bus.emit(Event::Eviction { level: self.chip.position(victim).level, dirty });
            if self.chip.victim() != Some(victim) {
                return Err(Error::Policy("reloaded the node that it was evicting"));
            }
            self.chip.drop_victim(victim);
        }
        Ok(())
    }

    /// Writes back every dirty node, from the leaves up, and empties the cache.
    pub(crate) fn flush(&mut self, policy: &mut dyn Policy) -> Result<(), Error> {
        self.trim(policy)?;
        for level in 0..self.chip.geometry.root_level() {
            let dirty = self.chip.dirty_nodes().map(|node| (self.chip.position(node), node));
            let mut dirty: Vec<_> = dirty.filter(|(at, _)| at.level == level).collect();
            dirty.sort_unstable_by_key(|(position, _)| position.index);
            for (position, node) in dirty {
                // Loading an earlier node's parent may have evicted this one already.
                if self.chip.position(node) == position && self.chip.is_dirty(node) {
                    self.write_back(policy, node)?;
                    self.trim(policy)?;
                }
            }
        }
        self.chip.empty_cache();
        Ok(())
    }

    #[inline(always)]
    fn write_back(&mut self, policy: &mut dyn Policy, node: Trusted) -> Result<(), Error> {
        policy.write_back(self, node)?;
        if self.chip.is_dirty(node) {
            return Err(Error::Policy("did not store a node that it was asked to write back"));
        }
        Ok(())
    }

    /// `child`'s position and its field in `parent`, if they really are child and parent.
    #[inline(always)]
    fn edge(&self, child: Trusted, parent: Trusted) -> Result<(Position, usize), Error> {
        let position = self.chip.checked_position(child)?;
        let (above, field) = position.parent();
        if above != self.chip.checked_position(parent)? {
            return Err(Error::Policy("paired a node with one that is not its parent"));
        }
        Ok((position, field))
    }
}

impl<S, O> Sealed for Walk<'_, S, O> {}

impl<S: Store, O: Observer> Nodes for Walk<'_, S, O> {
    fn parent(&mut self, child: Trusted) -> Result<Trusted, Error> {
        let position = self.chip.checked_position(child)?;
        if self.chip.root(position).is_some() {
            return Err(Error::Policy("asked for the parent of the root"));
        }
        self.load(position.parent().0)
    }

    fn link(&mut self, child: Trusted, parent: Trusted) -> Result<(), Error> {
        let (_, field) = self.edge(child, parent)?;
        self.chip.advance(parent, field).map(drop)
    }

    fn store(&mut self, child: Trusted, parent: Trusted) -> Result<(), Error> {
        let (position, field) = self.edge(child, parent)?;
        let place = (position.level, self.chip.geometry.line_of(position));
        let counter = self.chip.counters(parent).get(field);
        self.chip.counters(child).write(self.bus, self.cipher, place, counter)?;
        self.chip.mark_clean(child);
        Ok(())
    }
}
