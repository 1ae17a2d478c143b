//! Setting a counter at once, as a test bench does to reach what billions of writes would.

use mee_core::Nonce;
use sealmem_bus::{Observer, Stamp, Store};

use super::Walk;
use super::link::Shifted;
use crate::{Error, Position};

impl<S: Store, O: Observer> Walk<'_, S, O> {
    /// Makes `counter` that of `slot` in the node at `position`, and stores that node, its ancestors, and the nodes under
    /// each counter that changed. It gives those counters, or `None` if it changed nothing because the value cannot be.
    pub(crate) fn preset(
        &mut self,
        position: Position,
        slot: usize,
        counter: u64,
    ) -> Result<Option<Vec<Shifted>>, Error> {
        let design = &self.codec.design;
        let Some(counters) = design.counters_at(position.level.into()) else { return Ok(None) };
        let format = counters.format();
        let node = self.bring(position)?;
        let before = *self.cache.content(node);
        let mut after = before;
        let fits = counter <= Nonce::MAX_COUNTER && format.preset(&mut after, slot, counter);
        if !fits || format.counter(&after, slot) != Some(counter) {
            return Ok(None);
        }
        let mut changed = Vec::new();
        for slot in 0..format.arity() {
            let old = format.counter(&before, slot);
            match format.counter(&after, slot) {
                new if new == old => {}
                Some(new) if Some(new) > old || !format.is_ordered() => {
                    changed.push(Shifted { slot, old, new });
                }
                _ => return Ok(None),
            }
        }

        *self.cache.change(node) = after;
        self.note_change(node, Stamp::START);
        self.probe_counter(node, slot, || format.counter(&before, slot), counter, false);
        if let Some(level) = position.level.checked_sub(1) {
            let first_child = design.geometry.descendants(position, level).start;
            for Shifted { slot, new, .. } in &changed {
                let child = Position { level, index: first_child + *slot as u64 };
                self.retag(child, &before, node, *new)?;
            }
        }

        let mut child = node;
        for level in position.level..design.geometry.root_level() {
            let below = design.geometry.ancestor(position, level);
            let (above, slot) = self.codec.levels().parent::<false>(below);
            let parent = self.bring(above)?;
            self.link_slot(child, parent, slot, Stamp::START)?;
            self.seal_slot(child, parent, slot);
            self.send(child)?;
            child = parent;
        }
        Ok(Some(changed))
    }
}
