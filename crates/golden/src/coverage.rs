//! What a run has yet to make the model do.

use std::fmt;

use integrity_tree::{Caches, Level};
use sealmem_engine::{Counters, LINE_BYTES, Layout};

use crate::{Fields, Record, StepOutcome};

/// Something that a thorough test makes a design do. A level is from 0 for the counter blocks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Goal {
    /// A write of less than a line.
    PartialWrite,
    /// A lookup that finds a node of this level in the cache.
    Hit(u8),
    /// One that does not.
    Miss(u8),
    /// A node of this level leaves the cache.
    Eviction(u8),
    /// A node of this level is written to memory.
    Store(u8),
    /// A counter on this level overflows.
    Overflow(u8),
    /// A counter has no fresh value left.
    Exhaustion,
    /// Memory fails a check.
    Violation,
}

impl Goal {
    /// The goals for a design with this `layout`. `has_data` is false for a tree alone.
    pub(crate) fn all_of(layout: &Layout, has_data: bool) -> Vec<Self> {
        let mut goals = Vec::new();
        if has_data {
            goals.push(Self::PartialWrite);
        }
        if let Some(design) = layout.design() {
            let levels = design.geometry.stored_levels();
            for level in 0..design.geometry.root_level() {
                let cache_bytes = design.caches.of_level(level).bytes();
                let rival_bytes = match design.caches {
                    Caches::PerLevel(_) => levels[usize::from(level)].bytes(),
                    _ => levels.iter().map(Level::bytes).sum(),
                };
                if cache_bytes > 0 {
                    goals.push(Self::Hit(level));
                }
                goals.push(Self::Miss(level));
                if (1..rival_bytes).contains(&cache_bytes) {
                    goals.push(Self::Eviction(level));
                }
                goals.push(Self::Store(level));
            }
            for level in 0..=design.geometry.root_level() {
                if let Some(Counters::Split(_) | Counters::Custom(_)) =
                    design.counters_at(level.into())
                {
                    goals.push(Self::Overflow(level));
                }
            }
            goals.push(Self::Exhaustion);
        }
        if layout.macs().is_some() {
            goals.push(Self::Violation);
        }
        goals
    }

    /// Whether `record` reaches this goal. A preset reaches none, since its stores are not the
    /// design's work.
    pub(crate) fn is_in(self, record: &Record) -> bool {
        if is_named(record.fields(), "request", "preset") {
            return false;
        }
        let has = |kind: &str, level: u8, also: &dyn Fn(&Fields) -> bool| {
            record.operations().iter().any(|operation| {
                is_named(operation, "op", kind)
                    && is(operation, "level", level.into())
                    && also(operation)
            })
        };
        match self {
            Self::PartialWrite => {
                is_named(record.fields(), "request", "write")
                    && !is(record.fields(), "length", LINE_BYTES as u64)
            }
            Self::Hit(level) => has("lookup", level, &|lookup| is(lookup, "hit", 1)),
            Self::Miss(level) => has("lookup", level, &|lookup| is(lookup, "hit", 0)),
            Self::Eviction(level) => has("eviction", level, &|_| true),
            Self::Store(level) => {
                has("transfer", level, &|transfer| is_named(transfer, "direction", "write"))
            }
            Self::Overflow(level) => has("counter", level, &|counter| is(counter, "overflow", 1)),
            Self::Exhaustion => record.outcome() == StepOutcome::Exhausted,
            Self::Violation => record.outcome() == StepOutcome::Violation,
        }
    }
}

fn is(fields: &Fields, field: &str, number: u64) -> bool {
    fields.number(field).is_ok_and(|found| found == Some(number))
}

fn is_named(fields: &Fields, field: &str, name: &str) -> bool {
    fields.name(field).is_ok_and(|found| found == Some(name))
}

impl fmt::Display for Goal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::PartialWrite => f.write_str("a write of part of a line"),
            Self::Hit(level) => write!(f, "a hit on level {level}"),
            Self::Miss(level) => write!(f, "a miss on level {level}"),
            Self::Eviction(level) => write!(f, "an eviction on level {level}"),
            Self::Store(level) => write!(f, "a store of a node on level {level}"),
            Self::Overflow(level) => write!(f, "an overflow on level {level}"),
            Self::Exhaustion => f.write_str("an exhausted counter"),
            Self::Violation => f.write_str("a violation"),
        }
    }
}
