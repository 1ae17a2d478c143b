//! Making a tree whole again from memory and its persistent root.
//!
//! The store is read on one thread, a batch at a time, and each batch is checked on all. Only nodes
//! that are not blank are visited, so the time follows what was written.

mod ascend;
mod descend;

use std::collections::BTreeMap;

use mee_core::{Line, LineAddr, Suite};

pub use self::descend::Descent;
use crate::geometry::Position;
use crate::node::Fetched;
use crate::rules::Rules;
use crate::{Bus, Error, Observer, Persistent, Rebuild, Recovery, Store, Tree, ensure_threads};

/// Fewer nodes than this are not worth handing to another thread.
const NODES_PER_TASK: usize = 512;
/// How many are read before they are checked.
const NODES_PER_BATCH: usize = 32 << 10;

/// The nodes of one level that are not blank, each with its index, lowest first.
#[doc(hidden)]
pub type Written = Vec<(u64, Line)>;

/// A store and a bus, with the rules to check what they give.
struct Rebuilder<'a, S, O> {
    rules: &'a Rules,
    bus: &'a mut Bus<S, O>,
}

impl Tree {
    /// Cuts the power, so that the tree is gone but for what is persistent. [Drain](Bus::drain) `bus`
    /// first, as ADR would.
    #[doc(hidden)]
    pub fn crash<S, O>(self, bus: &Bus<S, O>) -> Persistent {
        let design = self.design();
        if !self.policy.needs_queue() {
            return Persistent::unchecked(design, self.root().copied().collect(), self.record);
        }
        let blank = self.rules.layer(self.rules.ladder().root_level()).blank;
        let mut state =
            Persistent::unchecked(design, self.root().map(|_| blank).collect(), self.record);
        let counts = bus.recovery_root().unwrap_or_default().iter().enumerate();
        counts.for_each(|(index, count)| state.count(index, |_| *count));
        state
    }

    /// Turns a new tree into the one that left `state` and the store of `bus`, by `recovery`. Nothing
    /// is written until all that was read has matched the root, and the root is never changed. It can
    /// be cut off at any commit and run again.
    ///
    /// With a stop-loss, `catch_up` is given the stored leaves and must give them as they were on chip,
    /// with any that were never stored. The root checks its answer. A
    /// [re-encryption](Persistent::reencryption) is left for [`Visit::resume`](crate::Visit::resume).
    ///
    /// The observer hears the transfers and the tags that are stored, but not the checks.
    ///
    /// # Errors
    /// If a check or the store fails, or `state` and `recovery` are not those of this design.
    #[doc(hidden)]
    pub fn recover<S: Store, O: Observer>(
        self,
        bus: &mut Bus<S, O>,
        state: &Persistent,
        recovery: Recovery,
        catch_up: impl FnOnce(&mut Bus<S, O>, &Suite, Written) -> Result<Written, Error>,
    ) -> Result<Self, Error> {
        if state.check(self.design()).is_err() || !state.is_drained() || !self.rules.fits(recovery)
        {
            return Err(Error::Foreign);
        }
        if recovery.rebuild != Rebuild::Nothing {
            ensure_threads();
        }
        let mut rebuilder = Rebuilder { rules: &self.rules, bus };
        match recovery.rebuild {
            Rebuild::Nothing => {}
            Rebuild::Verify => {
                let level = self.rules.ladder().root_level();
                let mut descent = Descent::from_root(level, state.root().iter());
                while rebuilder.descend(&mut descent)?.is_some() {}
            }
            Rebuild::Hashes | Rebuild::Sums => {
                let record = state.reencryption().filter(|_| recovery.level == 0);
                let mut base = rebuilder.read_base(recovery, record)?;
                if recovery.stop_loss > 1 {
                    base = catch_up(rebuilder.bus, &self.rules.suite, base)?;
                }
                let is_stored = recovery.stop_loss == 1 && record.is_none();
                rebuilder.ascend(recovery.level, base, is_stored, state.root())?;
            }
        }
        self.resume(bus, state)
    }

    /// Turns a new tree into the one that was flushed and left `state`. It reads nothing: each node is
    /// verified when it is first fetched.
    ///
    /// # Errors
    /// If `state` is not that of this design.
    #[doc(hidden)]
    pub fn resume<S: Store, O: Observer>(
        mut self,
        bus: &mut Bus<S, O>,
        state: &Persistent,
    ) -> Result<Self, Error> {
        state.check(self.design()).map_err(|_| Error::Foreign)?;
        self.chip.set_root(state.root());
        bus.resume_counts(state.counts());
        Ok(self)
    }

    /// Flushes the tree, and starts to verify every stored node. [`next_leaves`](Self::next_leaves)
    /// goes on with it, in bounded memory. With no tree, the leaves are those that the store says are
    /// not blank, as it holds them, and they come in one batch.
    ///
    /// # Errors
    /// As for [`flush`](Self::flush).
    #[doc(hidden)]
    pub fn scan(&mut self, bus: &mut Bus<impl Store, impl Observer>) -> Result<Descent, Error> {
        self.flush(bus)?;
        if Recovery::after_flush(self.design()).rebuild != Rebuild::Nothing {
            return Ok(Descent::from_root(self.rules.ladder().root_level(), self.root()));
        }
        self.walk(bus, |walk, _| {
            let (rules, mut leaves) = (walk.rules, Vec::new());
            for index in (Rebuilder { rules, bus: &mut *walk.bus }).stored(0) {
                let mut leaf = Fetched::default();
                leaf.read::<false>(walk.bus, rules, Position { level: 0, index })?;
                leaves.push((index, leaf.unverified(rules)));
            }
            Ok(Descent::from_nodes(0, leaves))
        })
    }

    /// The next batch of a [scan](Self::scan)'s leaves that are not blank, lowest first. The tree
    /// must not have been written since the scan began.
    ///
    /// # Errors
    /// If a node does not verify, the store fails, the tree is locked, or the scan is another tree's.
    #[doc(hidden)]
    pub fn next_leaves(
        &mut self,
        bus: &mut Bus<impl Store, impl Observer>,
        descent: &mut Descent,
    ) -> Result<Option<Written>, Error> {
        ensure_threads();
        self.walk(bus, |walk, _| Rebuilder { rules: walk.rules, bus: walk.bus }.descend(descent))
    }
}

impl<S: Store, O: Observer> Rebuilder<'_, S, O> {
    /// The nodes of `level` that the store may hold. One that it hides is blank, as if erased.
    fn stored(&self, level: u8) -> Vec<u64> {
        let level = self.rules.ladder().level(level);
        level.placement().written(self.bus.store(), level.nodes(), 1).collect()
    }

    fn line_of(&self, level: u8, index: u64) -> LineAddr {
        self.rules.ladder().line_of(Position { level, index })
    }
}

/// A bus for checks on other threads, which nobody hears and which moves nothing.
fn quiet_bus() -> Bus<BTreeMap<LineAddr, Line>> {
    Bus::new(BTreeMap::new(), ())
}
