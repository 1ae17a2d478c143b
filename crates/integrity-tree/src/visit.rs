//! One request's use of a tree.

use std::marker::PhantomData;

use mee_core::{Line, Nonce, Suite};

use crate::geometry::Position;
use crate::node::{Stamps, Verified};
use crate::tree::Recent;
use crate::{
    Bus, Change, Counters, Error, Event, Family, Observer, Probe, Reencryption, Role, Stamp, Store,
    Tree, Trusted,
};

/// A tree and a bus, for the length of one request. Nothing is evicted until it is finished.
#[derive(Debug)]
pub struct Visit<'a, S, O> {
    tree: &'a mut Tree,
    bus: &'a mut Bus<S, O>,
}

/// A verified leaf. Only a [`Visit`] gives one, and it cannot outlive that visit.
#[derive(Clone, Copy, Debug)]
pub struct Leaf<'a>(Trusted, PhantomData<&'a Tree>);

/// One verified counter. It is the only way to advance one, so a write cannot skip verification.
#[derive(Clone, Copy, Debug)]
pub struct Entry<'a> {
    leaf: Leaf<'a>,
    slot: usize,
    index: u64,
}

impl<'a> Entry<'a> {
    /// The leaf that holds it.
    #[inline(always)]
    pub fn leaf(&self) -> Leaf<'a> {
        self.leaf
    }
}

/// A counter that changed because another overflowed. What it covers must be verified under the old
/// value and sealed again under the new one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Moved {
    /// Which counter.
    pub index: u64,
    /// Its old value, unless it was never written.
    pub old: Option<u64>,
    /// Its new value.
    pub new: u64,
}

impl Tree {
    /// Starts a request. If the one before was not [finished](Visit::finish), that comes first.
    ///
    /// # Errors
    /// If the tree is locked, or finishing fails.
    #[inline(always)]
    pub fn visit<'a, S: Store, O: Observer>(
        &'a mut self,
        bus: &'a mut Bus<S, O>,
    ) -> Result<Visit<'a, S, O>, Error> {
        self.settle(bus)?;
        Ok(Visit::new(self, bus))
    }
}

impl<'a, S: Store, O: Observer> Visit<'a, S, O> {
    #[inline(always)]
    fn new(tree: &'a mut Tree, bus: &'a mut Bus<S, O>) -> Self {
        Self { tree, bus }
    }

    /// Counter `index`, counting through all the leaves, verified up to a trusted ancestor.
    ///
    /// # Errors
    /// If a node does not verify, the store fails, the tree is locked, or it has no such counter.
    #[inline(always)]
    pub fn entry(&mut self, index: u64) -> Result<Entry<'a>, Error> {
        let recent = self.tree.recent;
        if index.wrapping_sub(recent.first) < recent.count {
            let leaf = Leaf(recent.leaf, PhantomData);
            self.bus.emit_after(Event::Lookup { level: 0, hit: true }, self.trusted(leaf));
            self.bus.probe(|| {
                let position = self.tree.chip.resident(recent.leaf).position();
                let line = self.tree.rules.ladder().line_of(position);
                Probe::Lookup { level: 0, line, hit: true }
            });
            return Ok(Entry { leaf, slot: (index - recent.first) as usize, index });
        }
        let count = self.tree.rules.counters;
        if index >= count {
            return Err(Error::Uncovered { index, count });
        }
        let (leaf, slot) = self.tree.locate(index);
        let (leaf, count) = (self.load(leaf)?, self.tree.rules.leaf_arity.value());
        self.tree.recent = Recent { leaf: leaf.0, first: index - slot as u64, count };
        Ok(Entry { leaf, slot, index })
    }

    /// The counter's value, or `None` if it never advanced.
    #[inline(always)]
    pub fn counter(&self, entry: Entry<'a>) -> Option<u64> {
        self.tree.rules.design.counters.counter(self.content(entry.leaf), entry.slot)
    }

    /// Advances the counter, and returns a value that it has never had. If it overflows, the other
    /// counters that changed are added to `moved`, lowest first.
    ///
    /// # Errors
    /// If the counter is exhausted or the policy fails.
    #[inline(always)]
    pub fn advance(&mut self, entry: Entry<'a>, moved: &mut Vec<Moved>) -> Result<u64, Error> {
        if self.tree.is_passive && matches!(self.tree.rules.design.counters, Counters::Lfsr) {
            return self.tree.walk(
                self.bus,
                #[inline(always)]
                |walk, _| walk.advance_lfsr(entry.leaf.0, entry.slot),
            );
        }
        Visit::new(self.tree, self.bus).advance_any(entry.leaf.0, (entry.index, entry.slot), moved)
    }

    /// Advances all of a leaf's 64 [split](crate::Split::page) counters, and returns them. It does nothing if
    /// the leaf has other counters, one would overflow, or the policy must hear of each change.
    #[inline(always)]
    #[doc(hidden)]
    pub fn advance_page(&mut self, leaf: Leaf<'a>) -> Option<[u64; 64]> {
        let Counters::Split(split) = self.tree.rules.design.counters else { return None };
        let stepped = split.step_page(self.content(leaf)).filter(|_| self.tree.is_passive)?;
        let counters = split.page(&stepped).filter(|it| it[0] <= Nonce::MAX_COUNTER)?;
        self.tree
            .walk(self.bus, |walk, _| {
                *walk.chip.change(leaf.0) = stepped;
                Ok(())
            })
            .ok()?;
        Some(counters)
    }

    #[inline(never)]
    fn advance_any(
        mut self,
        leaf: Trusted,
        (index, slot): (u64, usize),
        moved: &mut Vec<Moved>,
    ) -> Result<u64, Error> {
        let old = *self.tree.chip.content(leaf);
        let (counter, change) = self.tree.walk(self.bus, |walk, _| {
            let format = walk.rules.design.counters.format();
            let (counter, shifted) = walk.advance(leaf, format, slot)?;
            let minor = format.minor(walk.chip.content(leaf), slot).unwrap_or(0);
            let change = Change { leaf, minor, overflowed: shifted.is_some() };
            moved.extend(shifted.into_iter().flatten().map(|other| Moved {
                index: index - slot as u64 + other.slot as u64,
                old: other.old,
                new: other.new,
            }));
            Ok((counter, change))
        })?;
        if change.overflowed && self.tree.rules.records_overflows {
            let record = Reencryption::new(self.tree.locate(index).0, slot, old);
            self.bus.gather(|group| group.reencryption = Some(record));
            (self.tree.record, self.tree.chip.is_unsettled) = (Some(record), true);
        }
        self.tell(change).map(|()| counter)
    }

    /// Takes up a re-encryption that a power cut interrupted. It adds the counters that the overflow
    /// changed to `moved`, and gives the one that caused it. Finishing the visit clears the record.
    ///
    /// # Errors
    /// As for [`entry`](Self::entry), and if the leaf is not the one that the overflow made.
    #[doc(hidden)]
    pub fn resume(
        &mut self,
        record: &Reencryption,
        moved: &mut Vec<Moved>,
    ) -> Result<Moved, Error> {
        let leaf = self.leaf(record.leaf)?;
        let cause = self.tree.walk(self.bus, |walk, _| {
            let (format, new) = (walk.rules.design.counters.format(), walk.chip.content(leaf.0));
            let line = walk.rules.ladder().line_of(Position { level: 0, index: record.leaf });
            let mismatch = Error::Mismatch { role: Role::Tree(0), line };
            if record.new_leaf(format).as_ref() != Some(new) {
                return Err(mismatch);
            }
            let change = |slot| {
                let index = record.leaf * format.arity() as u64 + slot as u64;
                let (old, new) = (format.counter(&record.old, slot), format.counter(new, slot)?);
                (old != Some(new)).then_some(Moved { index, old, new })
            };
            moved.extend((0..format.arity()).filter(|it| *it != record.slot).filter_map(change));
            change(record.slot).ok_or(mismatch)
        })?;
        (self.tree.record, self.tree.chip.is_unsettled) = (Some(*record), true);
        Ok(cause)
    }

    /// Leaf `index`, verified up to a trusted ancestor.
    ///
    /// # Errors
    /// As for [`entry`](Self::entry).
    pub fn leaf(&mut self, index: u64) -> Result<Leaf<'a>, Error> {
        self.tree.recent.count = 0;
        self.check_leaf(index).and_then(|()| self.load(index))
    }

    /// What the leaf holds, without any tag.
    #[inline(always)]
    pub fn content(&self, leaf: Leaf<'a>) -> &Line {
        self.tree.chip.content(leaf.0)
    }

    /// Replaces a leaf of a hash tree, which may hold any bytes that are ready at `after`.
    ///
    /// # Errors
    /// If it is a counter tree, whose leaves only advance, or the policy fails.
    pub fn rewrite(&mut self, leaf: Leaf<'a>, content: &Line, after: Stamp) -> Result<(), Error> {
        self.check_rewritable()?;
        self.tree.walk(self.bus, |walk, _| {
            *walk.chip.change(leaf.0) = *content;
            walk.stamp(leaf.0, |stamps| stamps.known = stamps.known.max(after));
            Ok(())
        })?;
        self.tell(Change { leaf: leaf.0, minor: 0, overflowed: false })
    }

    /// As [`rewrite`](Self::rewrite), for leaf `index`, whose old content is not even fetched. This is
    /// the update that a counter cache outside the tree sends it.
    ///
    /// # Errors
    /// As for [`rewrite`](Self::rewrite), and if there is no such leaf.
    pub fn update(&mut self, index: u64, content: &Line) -> Result<(), Error> {
        self.check_leaf(index).and_then(|()| self.check_rewritable())?;
        let position = Position { level: 0, index };
        self.tree.recent.count = 0;
        let leaf = self.tree.walk(self.bus, |walk, _| {
            let given = Verified { content: *content, stamps: Stamps::default() };
            Ok(walk.find(position).unwrap_or_else(|| walk.install(position, &given)))
        })?;
        self.rewrite(Leaf(leaf, PhantomData), content, Stamp::START)
    }

    /// When the leaf's content was on chip, though perhaps not yet verified.
    #[inline(always)]
    #[doc(hidden)]
    pub fn known(&self, leaf: Leaf<'a>) -> Stamp {
        if O::SCHEDULES { self.tree.chip.stamps(leaf.0).known } else { Stamp::START }
    }

    /// When the leaf and all above it had been verified.
    #[inline(always)]
    #[doc(hidden)]
    pub fn trusted(&self, leaf: Leaf<'a>) -> Stamp {
        if O::SCHEDULES { self.tree.chip.stamps(leaf.0).trusted } else { Stamp::START }
    }

    /// The bus and the keys, for the lines that the counters cover.
    #[inline(always)]
    #[doc(hidden)]
    pub fn bus_and_suite(&mut self) -> (&mut Bus<S, O>, &Suite) {
        (self.bus, &self.tree.rules.suite)
    }

    /// Ends the request: tells the policy, runs the deferred steps that are due, and evicts what no
    /// longer fits. The next visit would do it anyway; this keeps each eviction with its cause.
    ///
    /// # Errors
    /// If a step or a write-back fails, or the tree is locked.
    #[inline(always)]
    pub fn finish(self) -> Result<(), Error> {
        self.tree.settle(self.bus)
    }

    #[inline(always)]
    fn load(&mut self, index: u64) -> Result<Leaf<'a>, Error> {
        self.tree.walk(
            self.bus,
            #[inline(always)]
            |walk, _| walk.load(Position { level: 0, index }).map(|node| Leaf(node, PhantomData)),
        )
    }

    fn tell(&mut self, change: Change) -> Result<(), Error> {
        if self.tree.is_passive {
            return Ok(());
        }
        self.tree.recent.count = 0;
        self.tree.changes.push(change);
        self.tree.chip.is_unsettled = true;
        self.tree.walk(self.bus, |walk, policy| {
            policy.leaf_changed(walk, change)?;
            let is_due = walk.rules.design.write_through && walk.chip.resident(change.leaf).dirty;
            if is_due { walk.write_back(policy, change.leaf) } else { Ok(()) }
        })
    }

    fn check_leaf(&self, index: u64) -> Result<(), Error> {
        let count = self.tree.design().geometry.leaves();
        if index < count { Ok(()) } else { Err(Error::Uncovered { index, count }) }
    }

    fn check_rewritable(&self) -> Result<(), Error> {
        match self.tree.rules.design.family {
            Family::Counters(_) => Err(Error::NotRewritable),
            _ => Ok(()),
        }
    }
}
