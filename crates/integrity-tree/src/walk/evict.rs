//! What follows a request: deferred steps and evictions.

use mee_core::Line;
use sealmem_bus::{Event, Observer, Probe, Store};

use super::Walk;
use crate::cache::Notice;
use crate::{Error, Policy, Position, Trusted};

impl<S: Store, O: Observer> Walk<'_, S, O> {
    /// Runs the oldest deferred steps until `keep` are left, and evicts until no set is overfull. It
    /// ends because a step or a write-back dirties only higher levels.
    #[inline(always)]
    pub(crate) fn process_evictions(
        &mut self,
        policy: &mut dyn Policy,
        keep: usize,
    ) -> Result<(), Error> {
        if self.cache.is_watched {
            self.lend().end_policy_call(policy)?;
        }
        while self.cache.deferred.len() > keep {
            self.lend().run_deferred(policy, 0)?;
        }
        while let Some(victim) = self.cache.victim() {
            if self.cache.spare_if_pinned(victim) {
                continue;
            }
            // The parent must count all of a node's changes before the node can be fetched again.
            if self.cache.resident(victim).deferred > 0 {
                let step = self.cache.deferred.iter().position(|node| *node == victim);
                self.lend().run_deferred(policy, step.unwrap_or(0))?;
                continue;
            }
            let resident = self.cache.resident(victim);
            let level = resident.position().level;
            let dirty = resident.dirty;
            if self.cache.directory.keeps(level) {
                self.bus.emit(Event::Eviction { level, dirty });
                let line = || self.codec.levels().line_of(resident.position());
                self.bus.probe(|| Probe::Eviction { level, line: line(), dirty });
            }
            if dirty || self.cache.is_watched {
                self.evict_through(policy, victim)?;
            }
            self.cache.drop_victim(victim);
        }
        Ok(())
    }

    /// The policy's part in an eviction, which is one group.
    #[inline(always)]
    fn evict_through(&mut self, policy: &mut dyn Policy, victim: Trusted) -> Result<(), Error> {
        if self.cache.resident(victim).dirty {
            self.write_back(policy, victim)?;
        }
        if self.cache.is_watched {
            self.lend().announce_eviction(policy, victim)?;
        }
        self.bus.commit()?;
        if self.cache.victim() != Some(victim) || self.cache.anchor_of(victim).is_some() {
            return Err(Error::Misuse("reloaded the node that it was evicting"));
        }
        Ok(())
    }

    #[inline(never)]
    fn announce_eviction(&mut self, policy: &mut dyn Policy, victim: Trusted) -> Result<(), Error> {
        self.deliver_notices(policy)?;
        policy.node_evicted(self, victim)?;
        self.deliver_notices(policy)?;
        if self.cache.resident(victim).dirty {
            return Err(Error::Misuse("changed the node that it was evicting"));
        }
        Ok(())
    }

    /// Writes back every dirty node, from the leaves up, and empties the caches and the queue.
    pub(crate) fn flush(&mut self, policy: &mut dyn Policy) -> Result<(), Error> {
        policy.before_flush(self)?;
        self.end_policy_call(policy)?;
        self.process_evictions_apart(policy)?;
        for level in 0..self.codec.levels().root_level() {
            for (position, node) in self.cache.sorted_dirty_nodes() {
                // Loading an earlier node's parent may have evicted this one already.
                let is_here = position.level == level && self.cache.checked(node).is_ok();
                if is_here && self.cache.resident(node).dirty {
                    self.write_back(policy, node)?;
                    self.end_policy_call(policy)?;
                    self.process_evictions_apart(policy)?;
                }
            }
        }
        if self.cache.is_watched {
            for node in self.cache.cached_nodes() {
                self.announce_eviction(policy, node)?;
                self.bus.commit()?;
            }
        }
        if self.cache.dirty_nodes().next().is_some() {
            return Err(Error::Misuse("changed a node that a flush had already stored"));
        }
        self.cache.empty_caches(&self.codec.design);
        self.restore_anchors(false)?;
        self.bus.commit()?;
        Ok(self.bus.drain()?)
    }

    #[inline(never)]
    fn process_evictions_apart(&mut self, policy: &mut dyn Policy) -> Result<(), Error> {
        self.process_evictions(policy, 0)
    }

    /// Pins the node that each anchor's register holds. It is `dirty` if memory may be behind it.
    pub(crate) fn restore_anchors(&mut self, dirty: bool) -> Result<(), Error> {
        for &anchor in &self.codec.design.anchors {
            if let Some((position, content)) = anchor.node_in(self.bus.registers()) {
                self.codec.check_stored(position)?;
                let number = self.codec.levels().number_of(position);
                let node = self.cache.restore_pinned(anchor, position, number, &content);
                self.cache.resident_mut(node).dirty = dirty;
            }
        }
        Ok(())
    }

    /// Puts a node in the cache that memory is behind on.
    pub(crate) fn restore_dirty(
        &mut self,
        position: Position,
        content: &Line,
    ) -> Result<(), Error> {
        self.codec.check_stored(position)?;
        let number = self.codec.levels().number_of(position);
        if self.cache.peek(position.level, number).is_some() {
            return Err(Error::Misuse("restored a node that is on chip already"));
        }
        let node = self.cache.install(position, number, content);
        self.cache.change(node);
        Ok(())
    }

    #[inline(always)]
    pub(crate) fn write_back(
        &mut self,
        policy: &mut dyn Policy,
        node: Trusted,
    ) -> Result<(), Error> {
        policy.write_back(&mut self.lend(), node)?;
        if self.cache.resident(node).dirty {
            return Err(Error::Misuse("did not store a node that it was asked to write back"));
        }
        Ok(())
    }

    /// Tells the policy what its call did to the cache, and commits all that it wrote.
    #[inline(never)]
    pub(crate) fn end_policy_call(&mut self, policy: &mut dyn Policy) -> Result<(), Error> {
        self.deliver_notices(policy)?;
        Ok(self.bus.commit()?)
    }

    /// Tells a policy that watches the cache of each node that has come or become dirty.
    #[inline(always)]
    pub(crate) fn deliver_notices(&mut self, policy: &mut dyn Policy) -> Result<(), Error> {
        while let Some(notice) = self.cache.notices.pop_front() {
            match notice {
                Notice::Filled(node) => policy.node_filled(&mut self.lend(), node)?,
                Notice::Dirtied(node) => policy.node_dirtied(&mut self.lend(), node)?,
            }
        }
        Ok(())
    }

    #[inline(never)]
    fn run_deferred(&mut self, policy: &mut dyn Policy, step: usize) -> Result<(), Error> {
        let gone = || Error::Misuse("deferred a step for a node that it was evicting");
        let deferred = &mut self.cache.deferred;
        let node = if step == 0 { deferred.pop_front() } else { deferred.remove(step) };
        let node = node.ok_or_else(gone)?;
        let level = self.cache.checked(node).map_err(|_| gone())?.level;
        self.cache.resident_mut(node).deferred -= 1;
        self.bus.emit(Event::Background);
        let waiting = self.cache.deferred.len();
        policy.background(self, node)?;
        let mut added = self.cache.deferred.range(waiting..);
        if added.any(|node| self.cache.resident(*node).position().level <= level) {
            return Err(Error::Misuse("deferred steps that might never end"));
        }
        self.end_policy_call(policy)
    }
}
