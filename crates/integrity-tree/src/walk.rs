//! Moving nodes between memory and the chip.

use mee_core::{Cipher, Lfsr56};

use crate::chip::Chip;
use crate::geometry::Position;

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
        match self.find(position) {
            Some(node) => Ok(node),
            None => self.cipher.backend().run(
                #[inline(always)]
                move || self.fetch(position),
            ),
        }
    }

    /// The cache comes before memory, because a dirty node's parent may still say "never written".
    #[inline(always)]
    fn find(&mut self, position: Position) -> Option<Trusted> {
        if let Some(root) = self.chip.root(position) {
            return Some(root);
        }
        let cached = self.chip.cached(position);
        self.bus.emit(Event::Lookup { level: position.level, hit: cached.is_some() });
        cached
    }

    /// Reads nodes on the way up to a trusted ancestor, and verifies them on the way down.
    #[inline(always)]
    fn fetch(&mut self, wanted: Position) -> Result<Trusted, Error> {
        let mut position = wanted;
        let mut node = loop {
            let line = self.chip.geometry.line_of(position);
            self.chip.fetched[usize::from(position.level)].read(self.bus, position, line)?;
            position = position.parent().0;
            if let Some(ancestor) = self.find(position) {
                break ancestor;
            }
        };
        for level in (wanted.level..position.level).rev() {
            let fetched = &self.chip.fetched[usize::from(level)];
            let counter = self.chip.counters(node).get(fetched.position.parent().1);
            let counters = fetched.verify(self.bus, self.cipher, counter)?;
            node = self.chip.install(fetched.position, counters);
        }
        Ok(node)
    }

    /// Evicts until no set is overfull. It ends because a write-back dirties only higher levels.
    #[inline(never)]
    pub(crate) fn trim(&mut self, policy: &mut dyn Policy) -> Result<(), Error> {
        while let Some(victim) = self.chip.victim() {
            let (level, dirty) = (self.chip.position(victim).level, self.chip.is_dirty(victim));
            if dirty {
                self.write_back(policy, victim)?;
                if self.chip.victim() != Some(victim) {
                    return Err(Error::Policy("reloaded the node that it was evicting"));
                }
            }
            self.bus.emit(Event::Eviction { level, dirty });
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

    #[inline(always)]
    fn store_under(&mut self, node: Trusted, counter: Lfsr56) -> Result<(), Error> {
        let position = self.chip.position(node);
        let place = (position.level, self.chip.geometry.line_of(position));
        self.chip.counters(node).write(self.bus, self.cipher, place, counter)?;
        self.chip.mark_clean(node);
        Ok(())
    }

    /// The field of `child` in `parent`, if they really are child and parent.
    fn field_of(&self, child: Trusted, parent: Trusted) -> Result<usize, Error> {
        let (above, field) = self.chip.checked_position(child)?.parent();
        if above != self.chip.checked_position(parent)? {
            return Err(Error::Policy("paired a node with one that is not its parent"));
        }
        Ok(field)
    }
}

impl<S, O> Sealed for Walk<'_, S, O> {}

impl<S: Store, O: Observer> Nodes for Walk<'_, S, O> {
    #[inline(always)]
    fn parent(&mut self, child: Trusted) -> Result<Trusted, Error> {
        let position = self.chip.checked_position(child)?;
        if self.chip.root(position).is_some() {
            return Err(Error::Policy("asked for the parent of the root"));
        }
        self.load(position.parent().0)
    }

    fn link(&mut self, child: Trusted, parent: Trusted) -> Result<(), Error> {
        let field = self.field_of(child, parent)?;
        self.chip.advance(parent, field).map(drop)
    }

    fn store(&mut self, child: Trusted, parent: Trusted) -> Result<(), Error> {
        let counter =
            self.field_of(child, parent).map(|field| self.chip.counters(parent).get(field));
        self.store_under(child, counter?)
    }

    fn commit(&mut self, child: Trusted) -> Result<Trusted, Error> {
        self.cipher.backend().run(
            #[inline(always)]
            move || {
                let parent = self.parent(child)?;
                let counter = self.chip.advance(parent, self.chip.position(child).parent().1)?;
                self.store_under(child, counter).map(|()| parent)
            },
        )
    }
}
