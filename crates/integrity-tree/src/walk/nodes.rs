//! What a policy may do, with each of its handles checked first.

use super::Walk;
use crate::geometry::Position;
use crate::policy::sealed::Sealed;
use crate::{Ancestors, Error, Nodes, Observer, Stamp, Step, Store, Trusted};

impl<S, O> Sealed for Walk<'_, S, O> {}

impl<S: Store, O: Observer> Nodes for Walk<'_, S, O> {
    fn level(&self, node: Trusted) -> Result<u8, Error> {
        self.chip.checked(node).map(|position| position.level)
    }

    fn is_root(&self, node: Trusted) -> Result<bool, Error> {
        Ok(self.level(node)? == self.rules.ladder().root_level())
    }

    fn is_dirty(&self, node: Trusted) -> Result<bool, Error> {
        self.chip.checked(node).map(|_| self.chip.resident(node).dirty)
    }

    #[inline(always)]
    fn parent(&mut self, child: Trusted) -> Result<Trusted, Error> {
        let position = self.checked_child(child)?;
        self.load(self.rules.ladder().parent::<false>(position).0)
    }

    fn link(&mut self, child: Trusted, parent: Trusted) -> Result<(), Error> {
        self.slot_of(child, parent).and_then(|slot| self.link_slot(child, parent, slot))
    }

    fn seal(&mut self, child: Trusted, parent: Trusted) -> Result<(), Error> {
        self.slot_of(child, parent).map(|slot| self.seal_slot(child, parent, slot))
    }

    fn seal_by_sum(&mut self, node: Trusted) -> Result<(), Error> {
        let sum = self.rules.sum(self.level(node)?, self.chip.content(node));
        let sum = sum.ok_or(Error::Policy("summed counters that have no sum"))?;
        self.seal_under(node, sum, Stamp::START);
        Ok(())
    }

    fn store(&mut self, node: Trusted) -> Result<(), Error> {
        self.chip.checked(node).and_then(|_| self.send(node))
    }

    fn commit(&mut self, child: Trusted) -> Result<Trusted, Error> {
        if self.rules.is_mee {
            let (chip, rules, bus) = (&mut *self.chip, self.rules, &mut *self.bus);
            return rules.suite.cipher().backend().run(
                #[inline(always)]
                move || Walk { chip, rules, bus }.commit_mee(child),
            );
        }
        self.commit_stepwise(child)
    }

    fn carry(&mut self, child: Trusted, ancestors: Ancestors) -> Result<(), Error> {
        self.carry_up(child, ancestors)
    }

    fn count_in_recovery_root(&mut self, leaf: Trusted) -> Result<(), Error> {
        let ladder = self.rules.ladder();
        let slot = ladder.root_slot(self.chip.checked(leaf)?);
        let (count, counters) = (self.bus.tag(slot as usize)?, self.rules.root_counters);
        let (format, arity) = counters.ok_or(Error::Policy("needs a root of mono counters"))?;
        if count <= format.largest() {
            return Ok(());
        }
        let root = Position { level: ladder.root_level(), index: slot / arity as u64 };
        Err(Error::Exhausted { level: root.level, line: ladder.line_of(root) })
    }

    fn defer(&mut self, node: Trusted) -> Result<(), Error> {
        self.chip.checked(node)?;
        self.chip.resident_mut(node).deferred += 1;
        self.chip.deferred.push_back(node);
        Ok(())
    }

    fn climb(&mut self, mut node: Trusted, step: &mut Step<'_>) -> Result<(), Error> {
        while !self.is_root(node)? {
            let parent = self.parent(node)?;
            step(self, node, parent)?;
            node = parent;
        }
        Ok(())
    }
}

impl<S: Store, O: Observer> Walk<'_, S, O> {
    #[inline(always)]
    pub(super) fn checked_child(&self, child: Trusted) -> Result<Position, Error> {
        let position = self.chip.checked(child)?;
        if position.level == self.rules.ladder().root_level() {
            return Err(Error::Policy("asked for the parent of the root"));
        }
        Ok(position)
    }

    #[inline(never)]
    fn commit_stepwise(&mut self, child: Trusted) -> Result<Trusted, Error> {
        let parent = self.parent(child)?;
        let slot = self.slot_of(child, parent)?;
        self.link_slot(child, parent, slot)?;
        self.seal_slot(child, parent, slot);
        self.send(child).map(|()| parent)
    }

    /// The slot of `child` in `parent`, if they really are child and parent.
    fn slot_of(&self, child: Trusted, parent: Trusted) -> Result<usize, Error> {
        let (above, slot) = self.rules.ladder().parent::<false>(self.chip.checked(child)?);
        if above != self.chip.checked(parent)? {
            return Err(Error::Policy("paired a node with one that is not its parent"));
        }
        Ok(slot)
    }
}
