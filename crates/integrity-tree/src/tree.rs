//! The tree's public face, and drop-and-lock.

use mee_core::{Line, Suite};

use crate::chip::Chip;
use crate::geometry::Position;
use crate::rules::Rules;
use crate::walk::Walk;
use crate::{
    Bus, Change, Design, DesignError, Error, Observer, Persist, Policy, Reencryption, Store,
    Trusted,
};

/// An integrity tree with its metadata caches.
///
/// It starts with nothing written and needs nothing in memory first. After a mismatch, an exhausted
/// counter or a failure of the store, every call fails.
#[derive(Debug)]
pub struct Tree {
    pub(crate) chip: Chip,
    /// Boxed, so that moving a tree leaves no copy of its keys behind.
    pub(crate) rules: Box<Rules>,
    pub(crate) policy: Box<dyn Policy>,
    /// Whether a change to a leaf needs nothing done.
    pub(crate) is_passive: bool,
    /// The changes of this request that the policy has yet to hear acknowledged.
    pub(crate) changes: Vec<Change>,
    /// The leaf of the last counter that was asked for, while a lookup would hit it and change nothing.
    pub(crate) recent: Recent,
    /// The overflow of this request, until all that it moved is sealed again and its leaf is stored.
    pub(crate) record: Option<Reencryption>,
    max_deferred: usize,
    locked: bool,
}

/// A cached leaf and the counters that it holds, or no counters at all.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Recent {
    pub(crate) leaf: Trusted,
    pub(crate) first: u64,
    pub(crate) count: u64,
}

impl Tree {
    /// An empty tree. `suite`'s keys must never have tagged these addresses before.
    ///
    /// # Errors
    /// If `design` fails its [check](Design::check).
    pub fn new(design: Design, suite: Suite, policy: Box<dyn Policy>) -> Result<Self, DesignError> {
        design.check(suite.mac(), &*policy)?;
        let is_passive = policy.is_passive() && !design.write_through;
        let rules = Box::new(Rules::new(design, suite, &*policy));
        let (chip, max_deferred) = (Chip::new(&rules), policy.max_deferred());
        let (changes, recent) = (Vec::new(), Recent { leaf: Trusted::NONE, first: 0, count: 0 });
        let (record, locked) = (None, false);
        Ok(Self { chip, rules, policy, is_passive, changes, recent, record, max_deferred, locked })
    }

    /// Runs every deferred step, writes back every dirty node, and empties the caches and the write
    /// queue, so that memory and the root alone hold the tree.
    ///
    /// # Errors
    /// If a write-back fails or the tree is locked.
    pub fn flush(&mut self, bus: &mut Bus<impl Store, impl Observer>) -> Result<(), Error> {
        self.settle(bus)?;
        self.recent.count = 0;
        self.walk(bus, |walk, policy| walk.flush(policy))
    }

    /// What it is made of.
    #[inline(always)]
    pub fn design(&self) -> &Design {
        &self.rules.design
    }

    /// The leaf that holds counter `index`, and the slot in it.
    #[inline(always)]
    pub fn locate(&self, index: u64) -> (u64, usize) {
        self.rules.leaf_arity.split(index)
    }

    /// What leaf `index` seems to hold, in the cache or else in `store`. **Nothing has verified it.** No cache or
    /// observer knows that it was asked.
    #[doc(hidden)]
    #[inline]
    pub fn guess_leaf(&mut self, store: &impl Store, index: u64) -> Option<Line> {
        if let Some(cached) = self.chip.peek(0, index) {
            return Some(*self.chip.content(cached));
        }
        let stored =
            *store.view(self.rules.ladder().line_of(Position { level: 0, index })).first()?;
        Some(if stored == Line::ZERO { self.rules.layer(0).blank } else { stored })
    }

    /// Its keys.
    #[doc(hidden)]
    #[inline(always)]
    pub fn suite(&self) -> &Suite {
        &self.rules.suite
    }

    /// The on-chip root, whose nodes have no tags.
    pub fn root(&self) -> impl Iterator<Item = &Line> {
        self.chip.root_lines()
    }

    /// How many cached nodes are newer than memory's copy.
    pub fn dirty_nodes(&self) -> usize {
        self.chip.dirty_nodes().count()
    }

    #[inline(always)]
    pub(crate) fn settle(&mut self, bus: &mut Bus<impl Store, impl Observer>) -> Result<(), Error> {
        if self.chip.is_unsettled { self.settle_now(bus) } else { Ok(()) }
    }

    #[inline(never)]
    fn settle_now(&mut self, bus: &mut Bus<impl Store, impl Observer>) -> Result<(), Error> {
        self.recent.count = 0;
        if !self.changes.is_empty() || self.record.is_some() {
            self.acknowledge(bus)?;
        }
        let keep = self.max_deferred;
        self.walk(
            bus,
            #[inline(always)]
            |walk, policy| walk.settle(policy, keep),
        )?;
        self.chip.is_unsettled = false;
        Ok(())
    }

    #[inline(never)]
    fn acknowledge(&mut self, bus: &mut Bus<impl Store, impl Observer>) -> Result<(), Error> {
        for index in 0..self.changes.len() {
            let change = self.changes[index];
            self.walk(bus, |walk, policy| {
                policy.acknowledged(walk, change).and_then(|()| walk.bus.commit())
            })?;
        }
        self.changes.clear();
        if !self.locked && self.record.take().is_some() {
            bus.persist(|| Persist::Reencrypted);
        }
        Ok(())
    }

    /// Runs `operation` unless the tree is locked, and locks it on any error.
    #[inline(always)]
    pub(crate) fn walk<S, O, T>(
        &mut self,
        bus: &mut Bus<S, O>,
        operation: impl FnOnce(&mut Walk<'_, S, O>, &mut dyn Policy) -> Result<T, Error>,
    ) -> Result<T, Error> {
        if self.locked {
            return Err(Error::Locked);
        }
        let mut walk = Walk { chip: &mut self.chip, rules: &self.rules, bus };
        operation(&mut walk, &mut *self.policy).inspect_err(|_| {
            (self.locked, self.chip.is_unsettled, self.recent.count) = (true, true, 0)
        })
    }
}
