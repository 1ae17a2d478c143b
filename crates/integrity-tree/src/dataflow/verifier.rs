//! A node's way out of its stage: from the buffer into the cache, and from there through the write-back engine.

use super::cache::Node;
use super::stage::{Carry, Trust, WriteBack};
use super::{Controller, Effect, Updates};
use crate::codec::node;
use crate::{Bus, Error, Event, Observer, Store};

impl Controller {
    /// Caches the oldest verified node of `level`. Those that had matched it are then verified too.
    pub(super) fn promote(
        &mut self,
        bus: &mut Bus<impl Store, impl Observer>,
        level: u8,
    ) -> Option<Effect> {
        let place = self.stage(level).next_to_promote()?;
        let position = self.stage(level).buffer[place].node.position;
        bus.emit(Event::Verified { level });
        if let Some(below) = level.checked_sub(1) {
            let children = self.design().geometry.descendants(position, below);
            for entry in &mut self.stage_mut(below).buffer {
                if entry.trust == Trust::Matched && children.contains(&entry.node.position.index) {
                    entry.trust = Trust::Verified;
                }
            }
        } else {
            self.note_leaf_trusted(position.index);
            self.write_through(position);
        }

        let stage = &mut self.stages[usize::from(level)];
        let node = stage.buffer.remove(place).node;
        let victim = stage.cache.insert(&self.codec.design.geometry, node);
        if let Some(victim) = victim {
            self.evict(bus, victim);
        }
        Some(Effect::Promoted(position, victim.map(|victim| victim.position)))
    }

    /// Hands `node`, which has left its cache, to the write-back engine if it is dirty.
    pub(super) fn evict(&mut self, bus: &mut Bus<impl Store, impl Observer>, node: Node) {
        let level = node.position.level;
        let dirty = node.is_dirty || self.codec.layer(level).all_dirty;
        bus.emit(Event::Eviction { level, dirty });
        if dirty {
            self.stage_mut(level).write_backs.push_back(WriteBack { node, updates: Vec::new() });
        }
    }

    pub(super) fn write_back(
        &mut self,
        bus: &mut Bus<impl Store, impl Observer>,
        level: u8,
    ) -> Result<Option<Effect>, Error> {
        let Some(WriteBack { node, updates }) = self.stage_mut(level).write_backs.pop_front()
        else {
            return Ok(None);
        };
        let Node { position: child, content, known, .. } = node;
        node::write(bus, &self.codec, child, &content, 0, [known])?;
        // Under eager updates its parent has heard of each change, or is about to.
        if self.algorithm.updates != Updates::Eager {
            let carry =
                Carry { child, unverified: None, content, updates, arrived: known, ready: known };
            self.stage_mut(level + 1).carries.push_back(carry);
        }
        Ok(Some(Effect::Stored(child)))
    }
}
