//! What a policy keeps through a power cut, and the recovery that follows from it.

use std::fmt;

use crate::{Design, Family};

/// What a [`Policy`](crate::Policy) promises to have made persistent when a write commits. The default
/// promises nothing. Recovery relies on it, and the crash sweep shows whether it is true.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Durability {
    /// How many levels, counting the leaves, it stores with every write.
    pub persisted_levels: u8,
    /// If it does not store every leaf: each counter in memory is fewer than this many steps behind,
    /// and a leaf that overflows is stored when the write is acknowledged.
    pub stop_loss: Option<u64>,
    /// Whether a change to the root commits with the lines around it, as a tag does. If not,
    /// it persists at once.
    pub commits_root: bool,
    /// Whether each write has reached the persistent root by the time it commits. Only then can
    /// recovery rule out that a counter was lost, and a memory be written again after a crash.
    pub updates_root_first: bool,
    /// Whether a counter tree is to be rebuilt by summing. Each counter above the leaves must then
    /// count every write beneath it.
    pub is_summed: bool,
}

/// How a tree is recovered after a power cut.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Recovery {
    /// What is done with the nodes.
    pub rebuild: Rebuild,
    /// The level that a rebuild starts from. Those below it are verified when they are used.
    pub level: u8,
    /// How many values of each counter are tried against its line's MAC, as in Osiris. With 1 the
    /// stored leaves are current, and no data is read.
    pub stop_loss: u64,
    /// Whether the root and all else that it relies on commit with each write. If not, it may refuse an
    /// honest memory, or accept one that has lost writes.
    pub is_consistent: bool,
    /// Whether a memory that passes it still has every counter that was ever used. If not, a write
    /// under the same keys could repeat a pad.
    pub keeps_counters: bool,
}

/// What a [`Recovery`] does with the nodes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Rebuild {
    /// Nothing, since there is no tree.
    Nothing,
    /// Nothing is rebuilt: each stored node is verified against its parent, from the root down.
    Verify,
    /// Nodes are hashed upwards, and the result must be the root.
    Hashes,
    /// Each leaf is verified under its own sum. The sums are added upwards, and must be the root.
    Sums,
}

impl Rebuild {
    /// Its name in reports.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Nothing => "nothing",
            Self::Verify => "verify",
            Self::Hashes => "hashes",
            Self::Sums => "sums",
        }
    }
}

impl Recovery {
    /// The recovery of a memory with no tree.
    pub const NOTHING: Self = Self {
        rebuild: Rebuild::Nothing,
        level: 0,
        stop_loss: 1,
        is_consistent: true,
        keeps_counters: true,
    };

    /// The recovery of `design` under a policy of `durability`. There is none if a power cut can lose
    /// any number of a counter's steps.
    pub fn after_crash(design: &Design, durability: Durability) -> Option<Self> {
        let levels = durability.persisted_levels.max(design.write_through.into());
        let stop_loss = if levels > 0 { 1 } else { durability.stop_loss?.max(1) };
        let top = design.geometry.stored_levels().len() as u8 - 1;
        let (rebuild, level) = match design.family {
            Family::Hashes(_) => (Rebuild::Hashes, levels.saturating_sub(1).min(top)),
            Family::Counters(_) if durability.is_summed && design.can_sum() => (Rebuild::Sums, 0),
            _ if stop_loss > 1 => return None,
            _ => (Self::after_flush(design).rebuild, 0),
        };
        let is_consistent = match rebuild {
            Rebuild::Nothing => true,
            Rebuild::Verify => durability.commits_root && levels > top,
            Rebuild::Hashes | Rebuild::Sums => durability.commits_root,
        };
        // With no tree, every leaf is stored with its write, and no root can be behind it.
        let keeps_counters = rebuild == Rebuild::Nothing || durability.updates_root_first;
        Some(Self { rebuild, level, stop_loss, is_consistent, keeps_counters })
    }

    /// Whether it checks tags under counters that no trusted parent gave: a leaf's own sum, or one
    /// guess after another.
    pub fn trusts_tags_for_counters(&self) -> bool {
        self.rebuild == Rebuild::Sums || self.stop_loss > 1
    }

    /// The recovery of any tree of `design` that was flushed before the power went.
    pub fn after_flush(design: &Design) -> Self {
        match design.family {
            Family::None => Self::NOTHING,
            _ => Self { rebuild: Rebuild::Verify, ..Self::NOTHING },
        }
    }
}

/// What it does, in a few words.
impl fmt::Display for Recovery {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.stop_loss > 1 {
            write!(f, "try {} counters for each line, then ", self.stop_loss)?;
        }
        match (self.rebuild, self.level) {
            (Rebuild::Nothing, _) => f.write_str("nothing to rebuild"),
            (Rebuild::Verify, _) => f.write_str("verify the stored nodes"),
            (Rebuild::Hashes, 0) => f.write_str("hash up from the leaves"),
            (Rebuild::Hashes, level) => write!(f, "hash up from tree level {level}"),
            (Rebuild::Sums, _) => f.write_str("sum the leaves"),
        }
    }
}
