//! What a run made the memory do: counts for the report, and a map of behaviour that guides the search.

use std::collections::BTreeMap;
use std::fmt;
use std::hash::{BuildHasher, Hash};

use rustc_hash::FxBuildHasher;
use sealmem_engine::{Direction, Event, Role};
use serde::Serialize;

/// The size of the edge map. It is small, since each run clears and scans it.
const EDGES: usize = 4096;

/// How often some runs reached each mechanism of a scheme. Only a scheme on our engine shows them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Reached {
    /// The overflows of a counter on each level, leaves first, up to the highest that had one.
    pub overflows: Vec<u64>,
    /// The nodes that had to leave the metadata cache.
    pub evictions: u64,
    /// Those among them that were dirty.
    pub write_backs: u64,
    /// How often a node changed to [another encoding](sealmem_engine::integrity_tree::CounterFormat::encoding).
    pub format_changes: u64,
    /// Each of the scheme's own statistics.
    pub stats: BTreeMap<&'static str, u64>,
}

impl Reached {
    /// Adds the counts of `other`.
    pub fn add(&mut self, other: &Self) {
        for (level, count) in other.overflows.iter().enumerate() {
            *grown(&mut self.overflows, level) += count;
        }
        self.evictions += other.evictions;
        self.write_backs += other.write_backs;
        self.format_changes += other.format_changes;
        for (name, count) in &other.stats {
            *self.stats.entry(name).or_default() += count;
        }
    }
}

impl fmt::Display for Reached {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { overflows, evictions, write_backs, format_changes, stats } = self;
        write!(f, "{evictions} evictions ({write_backs} dirty), {format_changes} format changes")?;
        for (level, count) in overflows.iter().enumerate() {
            write!(f, ", {count} overflows on level {level}")?;
        }
        stats.iter().try_for_each(|(name, count)| write!(f, ", {count} {name}"))
    }
}

/// Something that happened and is no event of the engine's.
#[derive(Clone, Copy, Debug, Hash)]
pub(crate) enum CoverageEvent {
    /// A call of this kind begins.
    Call(u8),
    /// The memory fetches a line that the adversary has altered.
    AlteredFetch,
    /// A call ends, after about two to the power of so many fetches and stores.
    End { fetches: u32, stores: u32, is_alarm: bool },
}

/// The behaviour of one run. As in a fuzzer, that is how often each kind of step followed each other kind.
#[derive(Debug)]
pub(crate) struct Coverage {
    reached: Reached,
    stats: Vec<u64>,
    edges: Vec<u8>,
    previous: usize,
}

impl Default for Coverage {
    fn default() -> Self {
        Self { reached: Reached::default(), stats: Vec::new(), edges: vec![0; EDGES], previous: 0 }
    }
}

impl Coverage {
    /// Whether [`observe`](Self::observe) would do anything.
    #[inline(always)]
    pub(crate) fn observes(event: Event) -> bool {
        use Event::{Background, Eviction, FormatChange, Overflow, Stat, TagStall, Transfer};
        match event {
            Transfer { role, .. } => matches!(role, Role::Region(_)),
            _ => matches!(
                event,
                Eviction { .. }
                    | Overflow { .. }
                    | FormatChange { .. }
                    | Stat(_)
                    | Background
                    | TagStall
            ),
        }
    }

    pub(crate) fn observe(&mut self, event: Event) {
        match event {
            Event::Eviction { level, dirty } => {
                self.reached.evictions += 1;
                self.reached.write_backs += u64::from(dirty);
                // Higher levels are alike, and would make every tall tree look new.
                self.follow((0, level.min(2), dirty));
            }
            Event::Overflow { level } => {
                *grown(&mut self.reached.overflows, level.into()) += 1;
                self.follow((1, level));
            }
            Event::FormatChange { level } => {
                self.reached.format_changes += 1;
                self.follow((2, level));
            }
            Event::Stat(stat) => {
                *grown(&mut self.stats, stat.0.into()) += 1;
                self.follow((3, stat.0));
            }
            Event::Transfer { direction, role, .. } => {
                self.follow((4, role, direction == Direction::Write))
            }
            _ => self.follow(std::mem::discriminant(&event)),
        }
    }

    pub(crate) fn note(&mut self, incident: CoverageEvent) {
        self.follow((5, incident));
    }

    fn follow(&mut self, step: impl Hash) {
        let step = FxBuildHasher.hash_one(step) as usize;
        let count = &mut self.edges[(step ^ self.previous) % EDGES];
        *count = count.saturating_add(1);
        self.previous = step >> 1;
    }

    /// Its counts, for a scheme whose statistics have these `names`.
    pub(crate) fn reached(&self, names: &[&'static str]) -> Reached {
        let counts = self.stats.iter().copied().chain(std::iter::repeat(0));
        Reached { stats: names.iter().copied().zip(counts).collect(), ..self.reached.clone() }
    }
}

/// The behaviour of all runs so far: for each edge, a bit for each order of magnitude of its count.
#[derive(Debug)]
pub(crate) struct TotalCoverage(Vec<u8>);

impl Default for TotalCoverage {
    fn default() -> Self {
        Self(vec![0; EDGES])
    }
}

impl TotalCoverage {
    /// Says whether `run` did anything new.
    pub(crate) fn add(&mut self, run: &Coverage) -> bool {
        let mut is_new = false;
        for (seen, count) in self.0.iter_mut().zip(&run.edges) {
            let magnitude =
                u8::from(*count >= 1) | u8::from(*count >= 4) << 1 | u8::from(*count >= 64) << 2;
            is_new |= magnitude & !*seen != 0;
            *seen |= magnitude;
        }
        is_new
    }
}

fn grown(counts: &mut Vec<u64>, index: usize) -> &mut u64 {
    if counts.len() <= index {
        counts.resize(index + 1, 0);
    }
    &mut counts[index]
}
