//! The tree's public face, and drop-and-lock.

mod visit;

use std::hash::{Hash, Hasher};
use std::ops::Range;

use mee_core::{Line, Suite};
use sealmem_bus::{Bus, Observer, Register, Registers, Store};

pub use self::visit::{Entry, Leaf, Moved, Visit};
use crate::cache::NodeCache;
use crate::codec::{Binding, RootPersists, hash_slot};
use crate::walk::Walk;
use crate::{Change, Codec, Design, DesignError, Error, Policy, Position, Reencryption, Trusted};

/// An integrity tree with its metadata caches.
///
/// It starts with nothing written and needs nothing in memory first. After a mismatch, an exhausted
/// counter or a failure of the store, every call fails.
#[derive(Debug)]
pub struct Tree {
    cache: NodeCache,
    /// Boxed, so that moving a tree leaves no copy of its keys behind.
    codec: Box<Codec>,
    policy: Box<dyn Policy>,
    /// Whether a change to a leaf needs nothing done.
    is_passive: bool,
    /// The changes of this request that the policy has yet to hear acknowledged.
    changes: Vec<Change>,
    /// The leaf of the last counter that was asked for, while a lookup would hit it and change nothing.
    recent: RecentLeaf,
    /// Whether this request has recorded an overflow, which lasts until all that it moved is encrypted again.
    is_reencrypting: bool,
    max_deferred: usize,
    locked: bool,
}

/// A cached leaf and the counters that it holds, or no counters at all.
#[derive(Clone, Copy, Debug)]
struct RecentLeaf {
    leaf: Trusted,
    first: u64,
    count: u64,
}

impl Tree {
    /// An empty tree. `suite`'s keys must never have tagged these addresses before.
    ///
    /// # Errors
    /// If `design` fails its [check](Design::check).
    pub fn new(design: Design, suite: Suite, policy: Box<dyn Policy>) -> Result<Self, DesignError> {
        design.check(suite.mac(), &*policy)?;
        let is_passive = policy.is_passive() && !policy.watches_cache() && !design.write_through;
        let codec = Box::new(Codec::new(design, suite, &*policy));
        Ok(Self {
            cache: NodeCache::new(&codec, policy.watches_cache()),
            codec,
            is_passive,
            changes: Vec::new(),
            recent: RecentLeaf { leaf: Trusted::NONE, first: 0, count: 0 },
            is_reencrypting: false,
            max_deferred: policy.max_deferred(),
            policy,
            locked: false,
        })
    }

    /// Makes a new tree go on from the root and the anchors in the registers of `bus`. It reads nothing: each
    /// node is verified when it is first fetched.
    ///
    /// # Errors
    /// If the registers are not those of such a tree.
    pub fn resume(&mut self, bus: &mut Bus<impl Store, impl Observer>) -> Result<(), Error> {
        self.resume_with(bus, &[])
    }

    /// The same, with these nodes in the cache as `dirty` ones. **They are trusted as they are.**
    ///
    /// # Errors
    /// As for [`resume`](Self::resume), and if memory has no such node or one is given twice.
    pub fn resume_with(
        &mut self,
        bus: &mut Bus<impl Store, impl Observer>,
        dirty: &[(Position, Line)],
    ) -> Result<(), Error> {
        let root = bus.registers().lines(Register::ROOT);
        if root.len() as u64 != self.design().geometry.root().nodes() {
            return Err(Error::Misuse("was resumed from the root of another tree"));
        }
        self.cache.set_root(root);
        self.walk(bus, |walk, policy| {
            walk.restore_anchors(true)?;
            for (position, content) in dirty {
                walk.restore_dirty(*position, content)?;
            }
            policy.resumed(walk)?;
            walk.end_policy_call(policy)
        })
    }

    /// Cuts the power, so that the tree is gone but for what is in the registers of `bus`.
    /// [Drain](Bus::drain) that first, as ADR would.
    pub fn crash<S, O>(self, bus: &mut Bus<S, O>) {
        let registers = bus.registers_mut();
        for (index, node) in self.root().enumerate() {
            let persistent = match self.codec.root_persists {
                RootPersists::ByPolicy => registers.get(Register::ROOT, index),
                RootPersists::AtOnce | RootPersists::WithGroup => *node,
            };
            registers.set(Register::ROOT, index, persistent);
        }
    }

    /// Clears these [slots](crate::Geometry::root_slot) of a hash tree's root in `registers`, with the record of any
    /// overflow beneath them. All that they covered then counts as never written.
    pub fn wipe(&self, registers: &mut Registers, root_slots: &Range<u64>) {
        let geometry = &self.design().geometry;
        let level = geometry.root_level() - 1;
        let Binding::Hash { slot_bytes, .. } = self.codec.layer(level).binding else { return };
        let slots = self.codec.levels().level(level).nodes();
        for index in root_slots.start..root_slots.end.min(slots) {
            let (parent, slot) = self.codec.levels().parent::<false>(Position { level, index });
            let mut node = registers.get(Register::ROOT, parent.index as usize);
            node.as_bytes_mut()[hash_slot(slot, slot_bytes)].fill(0);
            registers.set(Register::ROOT, parent.index as usize, node);
        }
        if let Some(Reencryption { leaf: index, .. }) = Reencryption::in_registers(registers)
            && root_slots.contains(&geometry.root_slot(Position { level: 0, index }))
        {
            registers.set(Register::REENCRYPTION, Reencryption::HEADER, Line::ZERO);
        }
    }

    /// Runs every deferred step, writes back every dirty node, and empties the caches and the write
    /// queue, so that memory and the root alone hold the tree.
    ///
    /// # Errors
    /// If a write-back fails or the tree is locked.
    pub fn flush(&mut self, bus: &mut Bus<impl Store, impl Observer>) -> Result<(), Error> {
        self.finish_request(bus)?;
        self.recent.count = 0;
        self.walk(bus, |walk, policy| walk.flush(policy))
    }

    /// Tells the policy of a [fence](Policy::fence).
    ///
    /// # Errors
    /// If the policy fails or the tree is locked.
    pub fn fence(&mut self, bus: &mut Bus<impl Store, impl Observer>) -> Result<(), Error> {
        self.finish_request(bus)?;
        self.walk(bus, |walk, policy| {
            policy.fence(walk)?;
            walk.end_policy_call(policy)
        })?;
        self.finish_request_now(bus)
    }

    /// Lets it go on after an error that came before the request had changed anything. **It is for test benches**, since an
    /// adversary could then guess at a tag for ever.
    pub fn unlock(&mut self) {
        self.locked = false;
    }

    /// What it is made of.
    #[inline(always)]
    pub fn design(&self) -> &Design {
        &self.codec.design
    }

    /// How its nodes are read, checked and written.
    pub fn codec(&self) -> &Codec {
        &self.codec
    }

    /// The leaf that holds counter `index`, and the slot in it.
    #[inline(always)]
    pub fn locate(&self, index: u64) -> (u64, usize) {
        self.codec.leaf_arity.split(index)
    }

    /// The on-chip root, whose nodes have no tags.
    pub fn root(&self) -> impl Iterator<Item = &Line> {
        self.cache.root_lines()
    }

    /// Feeds `hasher` all on chip that decides what it does next. The policy's state is known by its `Debug` text.
    /// Which [slot](crate::Nodes::cache_slot) each node is in counts only `with_slots`.
    pub fn hash_state(&self, with_slots: bool, hasher: &mut impl Hasher) {
        format!("{:?}", self.policy).hash(hasher);
        self.cache.hash_state(with_slots, hasher);
        self.locked.hash(hasher);
    }

    /// How many cached nodes are newer than memory's copy.
    pub fn dirty_nodes(&self) -> usize {
        self.cache.dirty_nodes().count()
    }

    #[inline(always)]
    fn finish_request(&mut self, bus: &mut Bus<impl Store, impl Observer>) -> Result<(), Error> {
        if self.cache.has_work_left { self.finish_request_now(bus) } else { Ok(()) }
    }

    #[inline(never)]
    fn finish_request_now(
        &mut self,
        bus: &mut Bus<impl Store, impl Observer>,
    ) -> Result<(), Error> {
        self.recent.count = 0;
        if !self.changes.is_empty() || self.is_reencrypting {
            self.acknowledge(bus)?;
        }
        let keep = self.max_deferred;
        self.walk(
            bus,
            #[inline(always)]
            |walk, policy| walk.process_evictions(policy, keep),
        )?;
        self.cache.has_work_left = false;
        Ok(())
    }

    #[inline(never)]
    fn acknowledge(&mut self, bus: &mut Bus<impl Store, impl Observer>) -> Result<(), Error> {
        for index in 0..self.changes.len() {
            let change = self.changes[index];
            self.walk(bus, |walk, policy| {
                policy.acknowledged(walk, change)?;
                walk.end_policy_call(policy)
            })?;
        }
        self.changes.clear();
        if !self.locked && self.is_reencrypting {
            self.is_reencrypting = false;
            bus.set_at_once(Register::REENCRYPTION, Reencryption::HEADER, Line::ZERO);
        }
        Ok(())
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
        let mut walk = Walk { cache: &mut self.cache, codec: &self.codec, bus };
        operation(&mut walk, &mut *self.policy).inspect_err(|_| {
            self.locked = true;
            self.cache.has_work_left = true;
            self.recent.count = 0;
        })
    }
}
