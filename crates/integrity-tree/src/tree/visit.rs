//! One request's use of a tree.

use std::marker::PhantomData;

use mee_core::{Line, Nonce};
use sealmem_bus::{Bus, Event, Observer, Probe, Register, Role, Stamp, Store};

use super::{RecentLeaf, Tree};
use crate::codec::node::{NodeStamps, Verified};
use crate::counters::Incremented;
use crate::{Change, Counters, Error, Family, FastPath, Position, Reencryption, Trusted};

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
        self.finish_request(bus)?;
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
            self.bus.step(Event::Lookup { level: 0, hit: true }, [self.trusted(leaf)]);
            self.bus.probe(|| {
                let position = self.tree.cache.resident(recent.leaf).position();
                let line = self.tree.codec.levels().line_of(position);
                Probe::Lookup { level: 0, line, hit: true }
            });
            return Ok(Entry { leaf, slot: (index - recent.first) as usize, index });
        }
        let count = self.tree.codec.counters;
        if index >= count {
            return Err(Error::Uncovered { index, count });
        }
        let (leaf, slot) = self.tree.locate(index);
        let leaf = self.load(leaf)?;
        let count = self.tree.codec.leaf_arity.value();
        if self.tree.design().fast_paths.has(FastPath::RecentLeaf) {
            self.tree.recent = RecentLeaf { leaf: leaf.0, first: index - slot as u64, count };
        }
        Ok(Entry { leaf, slot, index })
    }

    /// The counter's value, or `None` if it never advanced.
    #[inline(always)]
    pub fn counter(&self, entry: Entry<'a>) -> Option<u64> {
        self.tree.codec.design.counters.counter(self.content(entry.leaf), entry.slot)
    }

    /// Advances the counter, and returns a value that it has never had. If it overflows, the other
    /// counters that changed are added to `moved`, lowest first.
    ///
    /// # Errors
    /// If the counter is exhausted or the policy fails.
    #[inline(always)]
    pub fn advance(&mut self, entry: Entry<'a>, moved: &mut Vec<Moved>) -> Result<u64, Error> {
        if self.tree.is_passive
            && matches!(self.tree.codec.design.counters, Counters::Lfsr)
            && self.tree.design().fast_paths.has(FastPath::InlineLfsr)
        {
            return self.tree.walk(
                self.bus,
                #[inline(always)]
                |walk, _| walk.advance_lfsr(entry.leaf.0, entry.slot),
            );
        }
        Visit::new(self.tree, self.bus).advance_any(entry.leaf.0, entry.index, entry.slot, moved)
    }

    /// Advances all of a leaf's 64 counters [at once](crate::CounterFormat::step_page), and returns them. It does nothing if
    /// their format cannot, one would overflow, or the policy must hear of each change.
    #[inline(always)]
    pub fn advance_page(&mut self, leaf: Leaf<'a>) -> Option<[u64; 64]> {
        let format = self.tree.design().counters.format();
        let stepped = format.step_page(self.content(leaf)).filter(|_| self.tree.is_passive)?;
        let counters = format.page(&stepped)?;
        if counters.iter().fold(0, |bits, counter| bits | counter) > Nonce::MAX_COUNTER {
            return None;
        }
        let layer = self.tree.codec.layer(0);
        if layer.is_custom && layer.is_ordered {
            let rises =
                |slot: usize| Some(counters[slot]) > format.counter(self.content(leaf), slot);
            if !(0..counters.len()).all(rises) {
                return None;
            }
        }
        self.tree
            .walk(self.bus, |walk, _| {
                *walk.cache.change(leaf.0) = stepped;
                Ok(())
            })
            .ok()?;
        Some(counters)
    }

    #[inline(never)]
    fn advance_any(
        mut self,
        leaf: Trusted,
        index: u64,
        slot: usize,
        moved: &mut Vec<Moved>,
    ) -> Result<u64, Error> {
        if !self.tree.is_passive && *self.tree.cache.content(leaf) == self.tree.codec.layer(0).blank
        {
            self.start_leaf(leaf)?;
        }
        let incremented = self.tree.walk(self.bus, |walk, _| {
            Ok(walk.increment(leaf, &walk.codec.design.counters, slot))
        })?;
        let Some(Incremented { counter, minor }) = incremented else {
            return self.advance_through_trait(leaf, index, slot, moved);
        };
        self.notify_policy(Change { leaf, slot: Some(slot), minor, overflowed: false })?;
        Ok(counter)
    }

    /// Advances a counter of any format, which may overflow.
    #[inline(never)]
    fn advance_through_trait(
        &mut self,
        leaf: Trusted,
        index: u64,
        slot: usize,
        moved: &mut Vec<Moved>,
    ) -> Result<u64, Error> {
        let old = *self.tree.cache.content(leaf);
        let (counter, change) = self.tree.walk(self.bus, |walk, _| {
            let format = walk.codec.design.counters.format();
            let (counter, shifted) = walk.advance(leaf, format, slot)?;
            let minor = format.minor(walk.cache.content(leaf), slot).unwrap_or(0);
            let change = Change { leaf, slot: Some(slot), minor, overflowed: shifted.is_some() };
            moved.extend(shifted.into_iter().flatten().map(|other| Moved {
                index: index - slot as u64 + other.slot as u64,
                old: other.old,
                new: other.new,
            }));
            Ok((counter, change))
        })?;
        if change.overflowed && self.tree.design().records_overflows {
            let record = Reencryption::new(self.tree.locate(index).0, slot, old);
            for (index, line) in record.to_lines().into_iter().enumerate() {
                self.bus.set_with_group(Register::REENCRYPTION, index, line);
            }
            self.begin_reencryption();
        }
        self.notify_policy(change).map(|()| counter)
    }

    /// Gives a blank leaf the counters that the policy wants it to start from.
    fn start_leaf(&mut self, leaf: Trusted) -> Result<(), Error> {
        self.tree.walk(self.bus, |walk, policy| {
            let Some(start) = policy.starting_counters(walk, leaf)? else { return Ok(()) };
            let format = walk.codec.design.counters.format();
            if (0..format.arity()).any(|slot| format.counter(&start, slot).is_some()) {
                return Err(Error::Misuse(
                    "started a leaf with counters that say they were written",
                ));
            }
            *walk.cache.change(leaf) = start;
            Ok(())
        })
    }

    /// Takes up a re-encryption that a power cut interrupted. It adds the counters that the overflow
    /// changed to `moved`, and gives the one that caused it. Finishing the visit clears the record.
    ///
    /// # Errors
    /// As for [`entry`](Self::entry), and if the leaf is not the one that the overflow made.
    pub fn resume(
        &mut self,
        record: &Reencryption,
        moved: &mut Vec<Moved>,
    ) -> Result<Moved, Error> {
        let leaf = self.leaf(record.leaf)?;
        let cause = self.tree.walk(self.bus, |walk, _| {
            let design = &walk.codec.design;
            let format = design.counters.format();
            let new = walk.cache.content(leaf.0);
            let line = design.geometry.line_of(Position { level: 0, index: record.leaf });
            let mismatch = Error::Mismatch { role: Role::Tree(0), line };
            if record.new_leaf(design).as_ref() != Some(new) {
                return Err(mismatch);
            }
            let others = (0..format.arity()).filter(|slot| *slot != record.slot);
            moved.extend(others.filter_map(|slot| record.moved(format, new, slot)));
            record.moved(format, new, record.slot).ok_or(mismatch)
        })?;
        self.begin_reencryption();
        Ok(cause)
    }

    fn begin_reencryption(&mut self) {
        self.tree.is_reencrypting = true;
        self.tree.cache.has_work_left = true;
    }

    /// Sets the counter on `level` above counter `index` to `value`, in a tree that was just flushed. Its ancestors advance.
    /// On level 0 the counters that changed are added to `moved`.
    ///
    /// It says whether it could: the level must have counters whose [format](crate::CounterFormat::preset) holds the value,
    /// and integers may not go back. **It is for test benches.** A shift register that is set back repeats its nonces.
    ///
    /// # Errors
    /// As for [`advance`](Self::advance).
    pub fn preset(
        &mut self,
        index: u64,
        level: u8,
        value: u64,
        moved: &mut Vec<Moved>,
    ) -> Result<bool, Error> {
        let (leaf, mut slot) = self.tree.locate(index);
        self.check_leaf(leaf)?;
        let first = index - slot as u64;
        let mut position = Position { level: 0, index: leaf };
        if level > self.tree.design().geometry.root_level() {
            return Ok(false);
        }
        while position.level < level {
            (position, slot) = self.tree.codec.levels().parent::<false>(position);
        }
        self.tree.recent.count = 0;
        let changed = self.tree.walk(self.bus, |walk, _| walk.preset(position, slot, value))?;
        for other in changed.iter().flatten().filter(|_| level == 0) {
            moved.push(Moved { index: first + other.slot as u64, old: other.old, new: other.new });
        }
        Ok(changed.is_some())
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
        self.tree.cache.content(leaf.0)
    }

    /// Replaces a leaf of a hash tree, which may hold any bytes that are ready at `after`.
    ///
    /// # Errors
    /// If it is a counter tree, whose leaves only advance, or the policy fails.
    pub fn rewrite(&mut self, leaf: Leaf<'a>, content: &Line, after: Stamp) -> Result<(), Error> {
        self.check_rewritable()?;
        self.tree.walk(self.bus, |walk, _| {
            *walk.cache.change(leaf.0) = *content;
            walk.add_to_known(leaf.0, after);
            Ok(())
        })?;
        self.notify_policy(Change { leaf: leaf.0, slot: None, minor: 0, overflowed: false })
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
            let given = Verified { content: *content, stamps: NodeStamps::default() };
            Ok(walk.find(position).unwrap_or_else(|| walk.install(position, &given)))
        })?;
        self.rewrite(Leaf(leaf, PhantomData), content, Stamp::START)
    }

    /// The step after which the leaf's content is on chip, though perhaps not yet verified.
    #[inline(always)]
    pub fn known(&self, leaf: Leaf<'a>) -> Stamp {
        if O::SCHEDULES { self.tree.cache.stamps(leaf.0).known } else { Stamp::START }
    }

    /// The step after which the leaf and all above it have been verified.
    #[inline(always)]
    pub fn trusted(&self, leaf: Leaf<'a>) -> Stamp {
        if O::SCHEDULES { self.tree.cache.stamps(leaf.0).trusted } else { Stamp::START }
    }

    /// The bus, for the lines that the counters cover.
    #[inline(always)]
    pub fn bus(&mut self) -> &mut Bus<S, O> {
        self.bus
    }

    /// Ends the request: tells the policy, runs the deferred steps that are due, and evicts what no
    /// longer fits. The next visit would do it anyway; this keeps each eviction with its cause.
    ///
    /// # Errors
    /// If a step or a write-back fails, or the tree is locked.
    #[inline(always)]
    pub fn finish(self) -> Result<(), Error> {
        self.tree.finish_request(self.bus)
    }

    #[inline(always)]
    fn load(&mut self, index: u64) -> Result<Leaf<'a>, Error> {
        self.tree.walk(
            self.bus,
            #[inline(always)]
            |walk, _| walk.bring(Position { level: 0, index }).map(|node| Leaf(node, PhantomData)),
        )
    }

    fn notify_policy(&mut self, change: Change) -> Result<(), Error> {
        if self.tree.is_passive {
            return Ok(());
        }
        self.tree.recent.count = 0;
        self.tree.changes.push(change);
        self.tree.cache.has_work_left = true;
        self.tree.walk(self.bus, |walk, policy| {
            policy.leaf_changed(walk, change)?;
            let is_due = walk.codec.design.write_through && walk.cache.resident(change.leaf).dirty;
            if is_due {
                walk.write_back(policy, change.leaf)?;
            }
            walk.deliver_notices(policy)
        })
    }

    fn check_leaf(&self, index: u64) -> Result<(), Error> {
        let count = self.tree.design().geometry.leaves();
        if index < count { Ok(()) } else { Err(Error::Uncovered { index, count }) }
    }

    fn check_rewritable(&self) -> Result<(), Error> {
        match self.tree.codec.design.family {
            Family::Counters(_) => Err(Error::NotRewritable),
            _ => Ok(()),
        }
    }
}
