//! The tree's public face, and drop-and-lock.

use mee_core::{Cipher, Lfsr56, Line};

use crate::chip::Chip;
use crate::geometry::Position;
use crate::walk::Walk;
use crate::{Bus, CacheConfig, Error, Geometry, Observer, Policy, Store, Trusted};

/// A counter tree with a write-back metadata cache.
///
/// It starts with every counter at [`Lfsr56::INIT`] and needs nothing written to memory first.
/// After a mismatch, an exhausted counter or a failure of the store, every call fails.
#[derive(Debug)]
pub struct Tree {
    chip: Chip,
    cipher: Cipher,
    policy: Box<dyn Policy>,
    locked: bool,
}

impl Tree {
    /// An empty tree. `cipher`'s keys must never have tagged these addresses before.
    pub fn new(
        geometry: Geometry,
        cache: CacheConfig,
        cipher: Cipher,
        policy: Box<dyn Policy>,
    ) -> Self {
        Self { chip: Chip::new(geometry, cache), cipher, policy, locked: false }
    }

    /// The counter of covered line `index`, verified up to a trusted ancestor.
    ///
    /// # Errors
    /// If a node does not match its tag, the store fails, the tree is locked, or it does not cover
    /// `index`.
    #[inline(always)]
    pub fn entry(
        &mut self,
        bus: &mut Bus<impl Store, impl Observer>,
        index: u64,
    ) -> Result<Entry<'_>, Error> {
        let lines = self.chip.geometry.lines();
        if index >= lines {
            return Err(Error::Uncovered { index, lines });
        }
        self.trim(bus)?;
        let (position, field) = Position::of_counter(index);
        let leaf = self.walk(
            bus,
            #[inline(always)]
            |walk, _| walk.load(position),
        )?;
        Ok(Entry { tree: self, leaf, field })
    }

    /// Evicts what the last [`entry`](Self::entry) pushed out of the cache. The next one would do
    /// it anyway; calling it at the end of a request keeps each eviction with its cause.
    ///
    /// # Errors
    /// If a write-back fails or the tree is locked.
    #[inline(always)]
    pub fn trim(&mut self, bus: &mut Bus<impl Store, impl Observer>) -> Result<(), Error> {
        if !self.chip.is_overfull() && !self.locked {
            return Ok(());
        }
        self.walk(bus, |walk, policy| walk.trim(policy))
    }

    /// Writes back every dirty node and empties the cache, so that memory and the root alone hold
    /// the tree.
    ///
    /// # Errors
    /// If a write-back fails or the tree is locked.
    pub fn flush(&mut self, bus: &mut Bus<impl Store, impl Observer>) -> Result<(), Error> {
        self.walk(bus, |walk, policy| walk.flush(policy))
    }

    /// The tree's shape.
    pub fn geometry(&self) -> &Geometry {
        &self.chip.geometry
    }

    /// The on-chip root. Each line holds eight counters and no tag.
    pub fn root(&self) -> impl Iterator<Item = &Line> {
        self.chip.root_lines()
    }

    /// How many cached nodes are newer than memory's copy.
    pub fn dirty_nodes(&self) -> usize {
        self.chip.dirty_nodes().count()
    }

    /// Runs `operation` unless the tree is locked, and locks it on any error.
    #[inline(always)]
    fn walk<S, O, T>(
        &mut self,
        bus: &mut Bus<S, O>,
        operation: impl FnOnce(&mut Walk<'_, S, O>, &mut dyn Policy) -> Result<T, Error>,
    ) -> Result<T, Error> {
        if self.locked {
            return Err(Error::Locked);
        }
        let mut walk = Walk { chip: &mut self.chip, cipher: &self.cipher, bus };
        operation(&mut walk, &mut *self.policy).inspect_err(|_| self.locked = true)
    }
}

/// One verified counter. It is the only way to advance one, so a write cannot skip verification.
#[derive(Debug)]
pub struct Entry<'a> {
    tree: &'a mut Tree,
    leaf: Trusted,
    field: usize,
}

impl Entry<'_> {
    /// The counter's value: [`Lfsr56::INIT`] if its line was never written.
    #[inline(always)]
    pub fn counter(&self) -> Lfsr56 {
        self.tree.chip.counters(self.leaf).get(self.field)
    }

    /// Increments the counter and returns a value that it has never had.
    ///
    /// # Errors
    /// If the counter is exhausted or the policy fails.
    #[inline(always)]
    pub fn advance(self, bus: &mut Bus<impl Store, impl Observer>) -> Result<Lfsr56, Error> {
        self.tree.walk(
            bus,
            #[inline(always)]
            |walk, policy| {
                let counter = walk.chip.advance(self.leaf, self.field)?;
                policy.leaf_changed(walk, self.leaf)?;
                Ok(counter)
            },
        )
    }
}
