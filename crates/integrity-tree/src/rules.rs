//! A design, worked out level by level and given its keys.

use std::ops::Range;

use mee_core::{Digest, LINE_BYTES, Line, Mac, Suite, TreeHash};

use crate::geometry::{Arity, Ladder};
use crate::{Counters, Design, Family, Monolithic, Policy, Rebuild, Recovery, SideBand};

/// How the nodes of one level are bound to their parents.
#[derive(Clone, Debug)]
pub(crate) enum Binding {
    None,
    Tag { parent: Counters, place: TagPlace },
    Hash { function: TreeHash, slot_bytes: usize },
}

impl Binding {
    /// Whether `parent` says that its child in `slot` was ever written.
    pub(crate) fn is_written(&self, parent: &Line, slot: usize) -> bool {
        match self {
            Self::None => true,
            Self::Tag { parent: counters, .. } => counters.counter(parent, slot).is_some(),
            Self::Hash { slot_bytes, .. } => {
                parent.as_bytes()[hash_slot(slot, *slot_bytes)].iter().any(|byte| *byte != 0)
            }
        }
    }
}

/// When a change to the root that serves verification is safe from a power cut.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum RootPersists {
    AtOnce,
    AtCommit,
    /// A recovery root persists in its place.
    Never,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum TagPlace {
    /// Seven bits above each of eight counters, as in the MEE.
    Packed,
    LastWord,
    SideBand(SideBand),
}

#[derive(Debug)]
pub(crate) struct Layer {
    pub(crate) binding: Binding,
    pub(crate) blank: Line,
    pub(crate) all_dirty: bool,
}

#[derive(Debug)]
pub(crate) struct Rules {
    pub(crate) design: Design,
    pub(crate) suite: Suite,
    /// Whether every level has the MEE's counters, tags and arity, for which there are fused kernels.
    pub(crate) is_mee: bool,
    pub(crate) leaf_arity: Arity,
    /// How many counters the leaves hold.
    pub(crate) counters: u64,
    pub(crate) root_persists: RootPersists,
    pub(crate) root_counters: Option<(Monolithic, usize)>,
    /// Whether it has a recovery, for which an overflow must be recorded.
    pub(crate) records_overflows: bool,
    ladder: Ladder,
    layers: Vec<Layer>,
}

impl Rules {
    /// `design` must have passed its check.
    pub(crate) fn new(design: Design, suite: Suite, policy: &dyn Policy) -> Self {
        let levels = 0..=design.geometry.stored_levels().len();
        let is_lfsr = |level| matches!(design.counters_at(level), Some(Counters::Lfsr));
        let is_mee = suite.mac() == Mac::CarterWegman
            && levels.clone().all(is_lfsr)
            && design.geometry.stored_levels().iter().all(|level| level.siblings() == 8);
        let layers = levels.map(|level| layer(&design, level)).collect();
        let arity = design.counters.format().arity() as u64;
        let counters = design.geometry.leaves().saturating_mul(arity);
        let durability = policy.durability();
        Self {
            root_persists: match (policy.needs_queue(), durability.commits_root) {
                (true, _) => RootPersists::Never,
                (_, true) => RootPersists::AtCommit,
                _ => RootPersists::AtOnce,
            },
            root_counters: design.root_counters(),
            records_overflows: Recovery::after_crash(&design, durability).is_some(),
            ladder: Ladder::new(&design.geometry),
            design,
            suite,
            is_mee,
            leaf_arity: Arity::new(arity),
            counters,
            layers,
        }
    }

    #[inline(always)]
    pub(crate) fn ladder(&self) -> &Ladder {
        &self.ladder
    }

    #[inline(always)]
    pub(crate) fn layer(&self, level: u8) -> &Layer {
        &self.layers[usize::from(level)]
    }

    /// The sum of the counters of `node`, which is on `level`, if they have one.
    pub(crate) fn sum(&self, level: u8, node: &Line) -> Option<u64> {
        self.design.counters_at(level.into())?.format().sum(node)
    }

    /// Whether `recovery` means something on this design, and leaves nothing unchecked.
    pub(crate) fn fits(&self, recovery: Recovery) -> bool {
        let is_stored = recovery.level < self.ladder.root_level();
        match (recovery.rebuild, &self.design.family) {
            (Rebuild::Nothing, Family::None) => true,
            (Rebuild::Verify, Family::Hashes(_) | Family::Counters(_)) => true,
            (Rebuild::Hashes, Family::Hashes(_)) => is_stored,
            (Rebuild::Sums, _) => recovery.level == 0 && self.design.can_sum(),
            _ => false,
        }
    }
}

fn layer(design: &Design, level: usize) -> Layer {
    let own = design.counters_at(level);
    let stored = design.geometry.stored_levels().get(level);
    let binding = match (stored, &design.family, design.family.counters(level + 1), own) {
        (Some(stored), Family::Hashes(function), ..) => {
            let slot_bytes = (LINE_BYTES / stored.siblings() as usize).min(Digest::BYTES);
            Binding::Hash { function: *function, slot_bytes }
        }
        (Some(_), _, Some(parent), Some(own)) => {
            let place = match (own, design.side_band.filter(|_| own.fills_line())) {
                (Counters::Lfsr, _) => TagPlace::Packed,
                (_, Some(side_band)) => TagPlace::SideBand(side_band),
                (_, None) => TagPlace::LastWord,
            };
            Binding::Tag { parent: parent.clone(), place }
        }
        _ => Binding::None,
    };
    let cache = design.caches.all().get(level).or(design.caches.all().last());
    Layer {
        binding,
        blank: own.map_or(Line::ZERO, |counters| counters.format().blank()),
        all_dirty: cache.is_some_and(|cache| cache.is_all_dirty() && cache.bytes() > 0),
    }
}

/// Where the hash in `slot` is in its node.
#[inline]
pub(crate) fn hash_slot(slot: usize, slot_bytes: usize) -> Range<usize> {
    slot * slot_bytes..(slot + 1) * slot_bytes
}
