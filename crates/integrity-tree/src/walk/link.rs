//! Binding a node on chip to its parent, and sending it to memory.

use mee_core::{Line, Nonce, Tag};

use super::Walk;
use crate::codec::Binding;
use crate::codec::node::{self, Fetched, NodeStamps, Verified};
use crate::counters::{Incremented, Lfsr};
use crate::{
    Advance, CounterFormat, Counters, Direction, Error, Event, FastPath, Observer, Position, Probe,
    Role, Stamp, Store, Trusted,
};

/// A counter that an overflow changed, beside the one that caused it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Shifted {
    pub(crate) slot: usize,
    pub(crate) old: Option<u64>,
    pub(crate) new: u64,
}

impl<S: Store, O: Observer> Walk<'_, S, O> {
    /// Advances the MEE's counter in `slot` of `node`.
    #[inline(always)]
    pub(crate) fn advance_lfsr(&mut self, node: Trusted, slot: usize) -> Result<u64, Error> {
        let old = if O::PROBES { Lfsr.counter(self.cache.content(node), slot) } else { None };
        let new = Lfsr::step(self.cache.change(node), slot).ok_or_else(|| self.exhausted(node))?;
        self.probe_counter(node, slot, || old, new, false);
        Ok(new)
    }

    /// The usual case of [`advance`](Self::advance), where a built-in counter rises by one and is sure to be fresh.
    /// It gives `None` in any other case.
    #[inline(always)]
    pub(crate) fn increment(
        &mut self,
        node: Trusted,
        counters: &Counters,
        slot: usize,
    ) -> Option<Incremented> {
        if O::PROBES || !self.codec.design.fast_paths.has(FastPath::InlineIntegers) {
            return None;
        }
        counters.increment(self.cache.change(node), slot)
    }

    /// Advances the counter in `slot` of `node`. Gives its new value and, after an overflow, every
    /// other that changed.
    #[inline(never)]
    pub(crate) fn advance(
        &mut self,
        node: Trusted,
        format: &dyn CounterFormat,
        slot: usize,
    ) -> Result<(u64, Option<Vec<Shifted>>), Error> {
        let old = *self.cache.content(node);
        let advance = format.advance(self.cache.change(node), slot);
        let level = self.cache.resident(node).position().level;
        let layer = self.codec.layer(level);
        if layer.is_custom && format.encoding(&old) != format.encoding(self.cache.content(node)) {
            self.bus.emit(Event::FormatChange { level });
        }
        let is_fresh =
            |new: Option<u64>, old| if layer.is_ordered { new > old } else { new != old };
        let fresh = |slot| match format.counter(self.cache.content(node), slot) {
            Some(counter) if counter > Nonce::MAX_COUNTER => Err(self.exhausted(node)),
            Some(counter) if is_fresh(Some(counter), format.counter(&old, slot)) => Ok(counter),
            _ => Err(Error::StaleCounter),
        };
        match advance {
            Advance::Exhausted => Err(self.exhausted(node)),
            Advance::Stepped => {
                let counter = fresh(slot)?;
                if layer.is_custom
                    && let Some(stat) = format.stat(&old, self.cache.content(node))
                {
                    self.bus.emit(Event::Stat(stat));
                }
                self.probe_counter(node, slot, || format.counter(&old, slot), counter, false);
                Ok((counter, None))
            }
            Advance::Overflowed => {
                let mut shifted = Vec::new();
                for other in (0..format.arity()).filter(|other| *other != slot) {
                    let old = format.counter(&old, other);
                    if old != format.counter(self.cache.content(node), other) {
                        shifted.push(Shifted { slot: other, old, new: fresh(other)? });
                    }
                }
                let counter = fresh(slot)?;
                self.bus.emit(Event::Overflow { level });
                self.probe_counter(node, slot, || format.counter(&old, slot), counter, true);
                Ok((counter, Some(shifted)))
            }
        }
    }

    /// Records in `parent` that `child`, its child in `slot`, has changed. It starts after the step `ready`,
    /// and gives its own last step.
    pub(super) fn link_slot(
        &mut self,
        child: Trusted,
        parent: Trusted,
        slot: usize,
        mut ready: Stamp,
    ) -> Result<Stamp, Error> {
        let position = self.cache.resident(child).position();
        match &self.codec.layer(position.level).binding {
            Binding::None => return Ok(ready),
            Binding::Hash { .. } => {
                let content = *self.cache.content(child);
                let above = self.cache.change(parent);
                ready = node::hash_into(self.bus, self.codec, position, &content, above, [ready]);
            }
            Binding::Tag { parent: counters, .. } => {
                self.cache.resident_mut(child).is_sealed = false;
                if self.increment(parent, counters, slot).is_none() {
                    self.advance_parent(position, parent, counters.format(), slot)?;
                }
            }
        }
        self.note_change(parent, ready);
        Ok(ready)
    }

    /// Advances the counter of the node at `position`, which is in `slot` of `parent`. If that overflows, the siblings
    /// whose counters change are tagged again.
    #[inline(never)]
    fn advance_parent(
        &mut self,
        position: Position,
        parent: Trusted,
        format: &dyn CounterFormat,
        slot: usize,
    ) -> Result<(), Error> {
        let old = *self.cache.content(parent);
        let (_, shifted) = self.advance(parent, format, slot)?;
        for sibling in shifted.unwrap_or_default() {
            let index = position.index - slot as u64 + sibling.slot as u64;
            self.retag(Position { index, ..position }, &old, parent, sibling.new)?;
        }
        Ok(())
    }

    /// Verifies the node at `position` against what its parent `was`, and stores it under `counter`.
    /// It is not brought into the cache.
    #[cold]
    pub(super) fn retag(
        &mut self,
        position: Position,
        was: &Line,
        parent: Trusted,
        counter: u64,
    ) -> Result<(), Error> {
        let levels = self.codec.levels();
        let level = levels.level(position.level);
        let is_child = levels.parent::<false>(position).0 == self.cache.resident(parent).position();
        if !is_child || position.index >= level.nodes() {
            return Ok(());
        }
        if let Some(cached) = self.cache.peek(position.level, levels.number_of(position)) {
            self.tag_node(cached, counter, NodeStamps::default());
            return self.send(cached);
        }
        let mut fetched = Fetched::default();
        let above = self.stamps(parent);
        fetched.read::<false>(self.bus, self.codec, position)?;
        let mut verified = Verified::default();
        fetched.verify::<false>(self.bus, self.codec, was, above, &mut verified)?;
        let Verified { content, stamps } = verified;
        let (tag, tagged) =
            node::tag(self.bus, self.codec, position, &content, counter, [stamps.trusted]);
        node::write(self.bus, self.codec, position, &content, tag, [tagged])
    }

    /// Tags `child` under its counter in `slot` of `parent`, if its level has tags.
    pub(super) fn seal_slot(&mut self, child: Trusted, parent: Trusted, slot: usize) {
        let level = self.cache.resident(child).position().level;
        if let Binding::Tag { parent: counters, .. } = &self.codec.layer(level).binding {
            let counter = counters.counter(self.cache.content(parent), slot).unwrap_or(0);
            self.tag_node(child, counter, self.stamps(parent));
        }
    }

    /// Tags `node` under `counter`, which came from a node with the stamps `above`.
    pub(super) fn tag_node(&mut self, node: Trusted, counter: u64, above: NodeStamps) {
        let position = self.cache.resident(node).position();
        let after = [self.stamps(node).known, above.known, above.trusted];
        let (tag, sealed) =
            node::tag(self.bus, self.codec, position, self.cache.content(node), counter, after);
        let resident = self.cache.resident_mut(node);
        resident.tag = tag;
        resident.is_sealed = true;
        self.stamp(node, |stamps| stamps.sealed = sealed);
    }

    /// Writes `node` to memory, which makes it clean.
    pub(super) fn send(&mut self, node: Trusted) -> Result<(), Error> {
        let resident = *self.cache.resident(node);
        let stamps = self.stamps(node);
        let position = resident.position();
        let binding = &self.codec.layer(position.level).binding;
        if position.level == self.codec.levels().root_level() {
            return Err(Error::Misuse("tried to store the root, which never leaves the chip"));
        } else if matches!(binding, Binding::Tag { .. }) && !resident.is_sealed {
            return Err(Error::Misuse("stored a node that it had not sealed since it changed"));
        }
        let after = [stamps.known, stamps.trusted, stamps.sealed];
        node::write(self.bus, self.codec, position, self.cache.content(node), resident.tag, after)?;
        self.cache.resident_mut(node).dirty = false;
        Ok(())
    }

    /// Links, seals and sends a node of the MEE, in one fused kernel.
    #[inline(always)]
    pub(super) fn commit_mee(&mut self, child: Trusted) -> Result<Trusted, Error> {
        let position = self.checked_child(child)?;
        let levels = self.codec.levels();
        let (above, slot) = levels.parent::<true>(position);
        let parent = match self.find(above) {
            Some(parent) => parent,
            None => self.fetch_path::<true>(above)?,
        };
        let role = Role::Tree(position.level);
        let line = levels.line_of(position);
        let nonce = Nonce::new(line, self.advance_lfsr(parent, slot)?);
        let own = self.stamps(child);
        self.note_change(parent, own.known);
        let above = self.stamps(parent);
        let tag = Event::Tag { direction: Direction::Write, role, nonce };
        let sealed = self.bus.step(tag, [above.known, above.trusted]);
        let packed = self.codec.suite.cipher().seal_counters(nonce, self.cache.content(child));
        self.bus.probe(|| {
            let (content, tag) = Tag::unpack(&packed);
            node::tagged_probe(position.level, nonce, &content, tag.value())
        });
        self.bus.write(role, line, &packed, [sealed, own.trusted])?;
        let resident = self.cache.resident_mut(child);
        resident.dirty = false;
        resident.is_sealed = false;
        Ok(parent)
    }

    #[inline(always)]
    pub(super) fn probe_counter(
        &mut self,
        node: Trusted,
        slot: usize,
        old: impl FnOnce() -> Option<u64>,
        new: u64,
        overflowed: bool,
    ) {
        self.bus.probe(|| {
            let position = self.cache.resident(node).position();
            let level = position.level;
            let line = self.codec.levels().line_of(position);
            Probe::Counter { level, line, slot, old: old(), new, overflowed }
        });
    }

    #[cold]
    pub(super) fn exhausted(&self, node: Trusted) -> Error {
        let position = self.cache.resident(node).position();
        Error::Exhausted { level: position.level, line: self.codec.levels().line_of(position) }
    }
}
