//! What a policy may do, with each of its handles checked first.

use mee_core::{Line, Nonce};
use sealmem_bus::{Hardware, Observer, Stamp, Store, Value};

use super::Walk;
use crate::codec::{Binding, hash_slot};
use crate::policy::Sealed;
use crate::{Ancestors, Anchor, CacheSlot, Design, Error, Nodes, Position, Step, Trusted};

impl<S, O> Sealed for Walk<'_, S, O> {}

impl<S: Store, O: Observer> Nodes for Walk<'_, S, O> {
    fn design(&self) -> &Design {
        &self.codec.design
    }

    fn hardware(&mut self) -> &mut dyn Hardware {
        self.bus
    }

    fn keyed_hash(&mut self, label: u64, content: Value<Line>) -> Value<u64> {
        let suite = &self.codec.suite;
        self.hardware().hash(content, |content| suite.keyed_hash(label, &content))
    }

    fn position(&self, node: Trusted) -> Result<Position, Error> {
        self.cache.checked(node)
    }

    fn content(&self, node: Trusted) -> Result<Line, Error> {
        self.cache.checked(node)?;
        Ok(*self.cache.content(node))
    }

    fn cache_slot(&self, node: Trusted) -> Result<Option<CacheSlot>, Error> {
        let position = self.cache.checked(node)?;
        let sets = self.codec.design.caches.of_level(position.level).sets;
        let set = self.codec.levels().number_of(position).checked_rem(sets.into()).unwrap_or(0);
        Ok(self.cache.slot_in_cache(node).map(|slot| CacheSlot { set, slot }))
    }

    fn is_dirty(&self, node: Trusted) -> Result<bool, Error> {
        self.cache.checked(node)?;
        Ok(self.cache.resident(node).dirty)
    }

    fn dirty_nodes(&self) -> Vec<Trusted> {
        self.cache.sorted_dirty_nodes().into_iter().map(|(_, node)| node).collect()
    }

    fn load(&mut self, position: Position) -> Result<Trusted, Error> {
        if !self.codec.design.geometry.has(position) {
            return Err(Error::Misuse("named a node that the tree does not have"));
        }
        self.bring(position)
    }

    #[inline(always)]
    fn parent(&mut self, child: Trusted) -> Result<Trusted, Error> {
        let position = self.checked_child(child)?;
        self.bring(self.codec.levels().parent::<false>(position).0)
    }

    fn link(&mut self, child: Trusted, parent: Trusted) -> Result<(), Error> {
        let slot = self.slot_of(child, parent)?;
        self.link_slot(child, parent, slot, self.stamps(child).known).map(drop)
    }

    fn link_after(
        &mut self,
        child: Trusted,
        parent: Trusted,
        earlier: Value<()>,
    ) -> Result<Value<()>, Error> {
        let slot = self.slot_of(child, parent)?;
        let ready = self.bus.join(self.stamps(child).known, earlier.stamp());
        Ok(Value::from_step((), self.link_slot(child, parent, slot, ready)?))
    }

    fn unlink(&mut self, child: Trusted, parent: Trusted) -> Result<(), Error> {
        let slot = self.slot_of(child, parent)?;
        let level = self.cache.checked(child)?.level;
        let Binding::Hash { slot_bytes, .. } = self.codec.layer(level).binding else {
            return Err(Error::Misuse("unlinked a node that has no hash"));
        };
        self.cache.change(parent).as_bytes_mut()[hash_slot(slot, slot_bytes)].fill(0);
        self.note_change(parent, Stamp::START);
        Ok(())
    }

    fn seal(&mut self, child: Trusted, parent: Trusted) -> Result<(), Error> {
        let slot = self.slot_of(child, parent)?;
        self.seal_slot(child, parent, slot);
        Ok(())
    }

    fn seal_under(&mut self, node: Trusted, counter: u64) -> Result<(), Error> {
        self.cache.checked(node)?;
        if counter > Nonce::MAX_COUNTER {
            return Err(self.exhausted(node));
        }
        self.tag_node(node, counter, Default::default());
        Ok(())
    }

    fn store(&mut self, node: Trusted) -> Result<(), Error> {
        self.cache.checked(node)?;
        self.send(node)
    }

    fn commit(&mut self, child: Trusted) -> Result<Trusted, Error> {
        if self.codec.is_mee {
            let cache = &mut *self.cache;
            let codec = self.codec;
            let bus = &mut *self.bus;
            return codec.suite.cipher().backend().run(
                #[inline(always)]
                move || Walk { cache, codec, bus }.commit_mee(child),
            );
        }
        self.commit_stepwise(child)
    }

    fn carry(&mut self, child: Trusted, ancestors: Ancestors) -> Result<(), Error> {
        self.carry_up(child, ancestors)
    }

    fn defer(&mut self, node: Trusted) -> Result<(), Error> {
        self.cache.checked(node)?;
        self.cache.resident_mut(node).deferred += 1;
        self.cache.deferred.push_back(node);
        Ok(())
    }

    fn climb(&mut self, mut node: Trusted, step: &mut Step<'_>) -> Result<(), Error> {
        while self.cache.checked(node)?.level != self.codec.levels().root_level() {
            let parent = self.parent(node)?;
            step(self, node, parent)?;
            node = parent;
        }
        Ok(())
    }

    fn anchor(&mut self, node: Trusted, anchor: Anchor) -> Result<(), Error> {
        let position = self.cache.checked(node)?;
        if !self.codec.design.anchors.contains(&anchor) {
            return Err(Error::Misuse("used an anchor that it did not declare"));
        }
        if !(1..self.codec.levels().root_level()).contains(&position.level) {
            return Err(Error::Misuse("tried to anchor a leaf or the root"));
        }
        if self.cache.node_in(anchor).is_some() || self.cache.anchor_of(node).is_some() {
            return Err(Error::Misuse("anchored a node without a release of what was there"));
        }
        self.cache.pin(anchor, node, self.codec.levels().number_of(position));
        anchor.set_content(self.bus, *self.cache.content(node));
        anchor.set_position(self.bus, Some(position));
        Ok(())
    }

    fn anchored(&self, anchor: Anchor) -> Option<Trusted> {
        self.cache.node_in(anchor)
    }

    fn anchor_of(&self, node: Trusted) -> Option<Anchor> {
        self.cache.anchor_of(node)
    }

    fn release(&mut self, anchor: Anchor) -> Result<(), Error> {
        if self.cache.node_in(anchor).is_some() {
            self.cache.unpin(anchor);
            anchor.set_position(self.bus, None);
        }
        Ok(())
    }
}

impl<S: Store, O: Observer> Walk<'_, S, O> {
    #[inline(always)]
    pub(super) fn checked_child(&self, child: Trusted) -> Result<Position, Error> {
        let position = self.cache.checked(child)?;
        if position.level == self.codec.levels().root_level() {
            return Err(Error::Misuse("asked for the parent of the root"));
        }
        Ok(position)
    }

    #[inline(never)]
    fn commit_stepwise(&mut self, child: Trusted) -> Result<Trusted, Error> {
        let parent = self.parent(child)?;
        let slot = self.slot_of(child, parent)?;
        self.link_slot(child, parent, slot, self.stamps(child).known)?;
        self.seal_slot(child, parent, slot);
        self.send(child)?;
        Ok(parent)
    }

    /// The slot of `child` in `parent`, if they really are child and parent.
    fn slot_of(&self, child: Trusted, parent: Trusted) -> Result<usize, Error> {
        let (above, slot) = self.codec.levels().parent::<false>(self.cache.checked(child)?);
        if above != self.cache.checked(parent)? {
            return Err(Error::Misuse("paired a node with one that is not its parent"));
        }
        Ok(slot)
    }
}
