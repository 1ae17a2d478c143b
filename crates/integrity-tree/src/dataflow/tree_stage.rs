//! The stages above the leaves, and that of the root, which check and update their children's hashes.

use mee_core::Line;

use super::stage::{Carry, Task, Trust, Walk};
use super::{Controller, Effect, Found, Race, Updates};
use crate::codec::node;
use crate::{Ancestors, Bus, Direction, Error, Event, Observer, Position, Role, Stamp, Store};

impl Controller {
    pub(super) fn can_take_message(&self, level: u8) -> bool {
        let next_walk = self.stage(level).walks.front();
        self.carry_is_next(level)
            || next_walk.is_some_and(|walk| self.can_bring(self.parent_of(walk.child)))
    }

    pub(super) fn take_message(
        &mut self,
        bus: &mut Bus<impl Store, impl Observer>,
        level: u8,
    ) -> Result<Option<Effect>, Error> {
        if self.carry_is_next(level) {
            let carry = self.stage_mut(level).carries.pop_front();
            carry.map(|carry| self.carry(bus, carry)).transpose()
        } else {
            let walk = self.stage_mut(level).walks.pop_front();
            walk.map(|walk| self.walk(bus, walk)).transpose()
        }
    }

    fn carry_is_next(&self, level: u8) -> bool {
        let stage = self.stage(level);
        let is_overtaken = self.has(Race::CheckOvertakesCarry) && !stage.walks.is_empty();
        !stage.carries.is_empty() && !is_overtaken
    }

    fn walk(
        &mut self,
        bus: &mut Bus<impl Store, impl Observer>,
        Walk { child, task, ready }: Walk,
    ) -> Result<Effect, Error> {
        let parent = self.parent_of(child);
        let found = self.bring(bus, parent)?;
        let (mut content, known) = self.content(parent);
        match task {
            Task::Check(fetched) => {
                let hashed = self.check(bus, child, &fetched, ready, &content)?;
                let is_trusted = matches!(found, Found::Root | Found::Cache)
                    || self.has(Race::TrustsSpeculativeParent);
                if let Some(entry) = self.stage_mut(child.level).buffered(child) {
                    entry.trust = if is_trusted { Trust::Verified } else { Trust::Matched };
                    entry.checked = bus.join(hashed, known);
                }
                Ok(Effect::Checked(child, found))
            }
            Task::Gather(ticket) => {
                // The checks of all that it fetched went before it, and have passed.
                let buffered = self.stage_mut(child.level).buffered(child);
                let checked = bus.join(ready, buffered.map_or(Stamp::START, |entry| entry.checked));
                match found {
                    Found::Root => self.note_climbed(&[ticket], checked),
                    _ => self.send_up(parent, task, checked),
                }
                Ok(Effect::Gathered(child, found))
            }
            Task::Link(changed) => {
                let hashed =
                    node::hash_into(bus, &self.codec, child, &changed, &mut content, [ready]);
                let linked = bus.join(hashed, known);
                self.change(parent, content, linked);
                if found != Found::Root {
                    self.send_up(parent, Task::Link(content), linked);
                }
                Ok(Effect::Linked(child, found))
            }
        }
    }

    /// Changes the parent where it is. If that is memory, the stage above gets both its old content and its new.
    fn carry(
        &mut self,
        bus: &mut Bus<impl Store, impl Observer>,
        Carry { child, unverified, content, updates, arrived, ready }: Carry,
    ) -> Result<Effect, Error> {
        let parent = self.parent_of(child);
        let found = match self.find(parent) {
            Some(Found::Buffer) if self.has(Race::UpdateMissesBuffer) => Found::Memory,
            found => found.unwrap_or(Found::Memory),
        };
        let (old, known) =
            if found == Found::Memory { self.read(bus, parent)? } else { self.content(parent) };
        let mut linked = known;
        if let Some(unverified) = unverified
            && self.algorithm.updates == Updates::Carried(Ancestors::Checked)
        {
            let checked = self.check(bus, child, &unverified, arrived, &old)?;
            linked = bus.join(linked, checked);
        }
        let mut new = old;
        let hashed = node::hash_into(bus, &self.codec, child, &content, &mut new, [ready]);
        linked = bus.join(linked, hashed);
        if found == Found::Memory {
            node::write(bus, &self.codec, parent, &new, 0, [linked])?;
            self.stage_mut(parent.level + 1).carries.push_back(Carry {
                child: parent,
                unverified: Some(old),
                content: new,
                updates,
                arrived: known,
                ready: linked,
            });
        } else {
            self.change(parent, new, linked);
            self.note_climbed(&updates, linked);
        }
        Ok(Effect::Linked(child, found))
    }

    /// Requires that `content`, which `arrived` by that step, is what `parent` says of its child at `position`. It gives
    /// the step of the hash.
    fn check(
        &self,
        bus: &mut Bus<impl Store, impl Observer>,
        position: Position,
        content: &Line,
        arrived: Stamp,
        parent: &Line,
    ) -> Result<Stamp, Error> {
        let hash = Event::Hash { direction: Direction::Read, level: position.level };
        let hashed = bus.step(hash, [arrived]);
        let matches = if self.codec.is_written(position, parent) {
            let mut linked = *parent;
            self.codec.link(position, content, &mut linked)?;
            linked == *parent
        } else {
            *content == Line::ZERO
        };
        let line = self.design().geometry.line_of(position);
        if matches {
            Ok(hashed)
        } else {
            Err(Error::Mismatch { role: Role::Tree(position.level), line })
        }
    }
}
