//! The result of a replay. It serialises as the command line's JSON and displays as its table.

pub(crate) mod csv;
mod differences;
mod run;
mod series;
pub(crate) mod table;
mod timing;
mod wear;

use std::collections::BTreeMap;

use sealmem_engine::Controller;
use sealmem_timing::ControllerKind;
use sealmem_trace::{Access, Cache, Kind, Level, Trace};
use serde::Serialize;

pub use self::differences::Differences;
pub use self::run::{CacheUse, LevelUse, RegionUse, Run, Storage, Traffic};
pub use self::series::Interval;
pub(crate) use self::table::grouped;
pub(crate) use self::timing::{Baseline, BaselineCore};
pub use self::timing::{CoreTiming, Tail, Timing};
pub use self::wear::{Wear, WornLine};
use crate::{Changes, Length, Settings, TimingModel};

/// What a replay found. Only [`host`](Self::host) differs between two replays with one seed.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// The version of its JSON.
    pub schema: u32,
    /// Whether it reached the end of the trace or the limit, and was not stopped before.
    pub complete: bool,
    /// What was read from the trace, warm-up included.
    pub trace: TraceUse,
    /// The settings that all runs share.
    pub setup: Setup,
    /// The parts and own settings in which the schemes differ.
    pub differences: Differences,
    /// The accesses after the warm-up, which the figures cover.
    pub measured_accesses: u64,
    /// The instructions after the warm-up, if the trace counts them.
    pub measured_instructions: Option<u64>,
    /// The CPU's last-level cache, if there was one.
    pub llc: Option<LlcUse>,
    /// The cores' own caches, if they had any.
    pub private_caches: Option<PrivateCacheUse>,
    /// The page map.
    pub pages: PageUse,
    /// The reads and writes of a line outside the memory, which passed through unprotected.
    pub unprotected_lines: u64,
    /// The lines that were read back at the end: all that were ever written.
    pub lines_read_back: u64,
    /// Each choice that was made for the user, in a sentence.
    pub notes: Vec<String>,
    /// Reasons why the figures may mislead.
    pub warnings: Vec<String>,
    /// The computer that ran it.
    pub host: Host,
    /// One for each scheme.
    pub runs: Vec<Run>,
}

impl Report {
    /// The version of the JSON that reports serialise as.
    pub const SCHEMA: u32 = 1;

    /// Whether no scheme raised an alarm or returned wrong data.
    pub fn passed(&self) -> bool {
        self.runs.iter().all(Run::passed)
    }

    /// Notes how each run differs from the scheme of its name, and from the other runs.
    pub(crate) fn compare_runs(&mut self) {
        for run in &mut self.runs {
            run.changes =
                self.setup.changes_by_scheme.get(&run.scheme).cloned().unwrap_or_default();
        }
        let configs: Vec<_> = self.runs.iter().map(|run| serde_json::json!(run.config)).collect();
        self.differences = Differences::among(&configs);
    }

    /// What walked the trees, in a few words, if that had a part in the figures.
    pub fn describe_controller(&self) -> Option<String> {
        let controller = &self.setup.timing.as_ref()?.controller;
        let trees: Vec<_> = self.runs.iter().filter(|run| run.storage.root_bytes > 0).collect();
        if trees.is_empty() {
            return None;
        }
        if let ControllerKind::Same(kind) = controller.kind
            && trees.iter().all(|run| run.config.controller == kind)
        {
            return Some(format!("the {} controller for every scheme", kind.name()));
        }
        let mut pairings = Vec::new();
        for kind in Controller::ALL {
            let paired = trees.iter().filter(|run| run.config.controller == *kind);
            let names: Vec<_> = paired.map(|run| run.config.scheme.label()).collect();
            if !names.is_empty() {
                pairings.push(format!("{} for {}", kind.name(), names.join(", ")));
            }
        }
        let rule = match controller.kind {
            ControllerKind::Paper => "each paper's own controller",
            ControllerKind::Same(_) => "the dataflow controller where it can run the scheme",
        };
        Some(format!("{rule}: {}", pairings.join("; ")))
    }

    /// The keys that were set, each with any schemes whose parts or own settings it changed, if there are any.
    pub fn describe_changes(&self) -> Option<String> {
        let mut described = Vec::new();
        for (key, value) in &self.setup.changes {
            let changed = self.runs.iter().filter(|run| run.changes.contains_key(key));
            let names: Vec<_> = changed.map(|run| run.scheme.as_str()).collect();
            if names.is_empty() {
                described.push(format!("{key}={value}"));
            } else {
                described.push(format!("{key}={value} in {}", names.join(", ")));
            }
        }
        (!described.is_empty()).then(|| described.join("; "))
    }
}

/// The part of a trace that was played.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct TraceUse {
    /// Its file, or the name of the workload.
    pub source: String,
    /// Its format, `generated`, or `mixed` for cores of several.
    pub format: String,
    /// `cpu` or `memory`.
    pub level: &'static str,
    /// How many traces it interleaves.
    pub cores: usize,
    /// Entries of the file.
    pub records: u64,
    /// Reads, writes and fetches together.
    pub accesses: u64,
    /// Loads of data.
    pub reads: u64,
    /// Stores.
    pub writes: u64,
    /// Fetches of instructions, which replay as reads.
    pub ifetches: u64,
    /// Flushes, and entries that move no data.
    pub other: u64,
}

impl TraceUse {
    pub(crate) fn of(trace: &Trace) -> Self {
        Self {
            source: trace.name().to_owned(),
            format: trace.format_name().to_owned(),
            cores: trace.core_count(),
            level: if trace.level() == Level::Cpu { "cpu" } else { "memory" },
            ..Self::default()
        }
    }

    #[inline(always)]
    pub(crate) fn count(&mut self, accesses: &[Access]) {
        // Sums, where a `match` would take a branch that no predictor can learn.
        let mut records = 0;
        let mut reads = 0;
        let mut writes = 0;
        let mut ifetches = 0;
        for access in accesses {
            records += u64::from(access.starts_record());
            reads += u64::from(access.kind() == Kind::Read);
            writes += u64::from(access.kind() == Kind::Write);
            ifetches += u64::from(access.kind() == Kind::Fetch);
        }
        self.records += records;
        self.accesses += reads + writes + ifetches;
        self.reads += reads;
        self.writes += writes;
        self.ifetches += ifetches;
        self.other += accesses.len() as u64 - (reads + writes + ifetches);
    }
}

/// The settings that are not in a run's own configuration.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Setup {
    /// The preset.
    pub machine: String,
    /// The seed.
    pub seed: u64,
    /// The page mapping.
    pub map: String,
    /// What was asked for as warm-up.
    pub warmup: Length,
    /// The most to play after it.
    pub limit: Option<Length>,
    /// The timing model, unless it was off.
    pub timing: Option<TimingModel>,
    /// The keys that a file, a flag or `--set` gave a value.
    pub changes: Changes,
    /// Whether the warm-up and the limit are each core's.
    pub per_core: bool,
    /// Whether recovery was timed.
    pub recovery: bool,
    #[serde(skip)]
    changes_by_scheme: BTreeMap<String, Changes>,
}

impl Setup {
    pub(crate) fn of(settings: &Settings, model: &TimingModel) -> Self {
        let Settings { machine, seed, mapping, warmup, limit, is_timed, .. } = *settings;
        let timing = is_timed.then(|| model.clone());
        Self {
            machine: machine.name().to_owned(),
            seed,
            map: mapping.name().to_owned(),
            warmup,
            limit,
            timing,
            changes: settings.changes(),
            per_core: settings.is_per_core,
            recovery: settings.times_recovery,
            changes_by_scheme: settings.changes_by_scheme(),
        }
    }
}

/// The CPU's last-level cache, after the warm-up.
#[derive(Clone, Copy, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct LlcUse {
    /// Its bytes.
    pub size: u64,
    /// The lines in each set.
    pub ways: u64,
    /// Accesses to a line that it held. An access counts once for each line that it touches.
    pub hits: u64,
    /// Accesses that had to fill a line.
    pub misses: u64,
    /// Hits over both, if there were any.
    pub hit_rate: Option<f64>,
    /// The lines that were flushed from it and from any private caches at the end, outside the figures.
    pub dirty_at_end: u64,
}

impl LlcUse {
    pub(crate) fn new(cache: &Cache, hits: u64, misses: u64) -> Self {
        let hit_rate = ratio(hits, hits + misses);
        Self { size: cache.bytes(), ways: cache.ways(), hits, misses, hit_rate, dirty_at_end: 0 }
    }

    pub(crate) fn ending(self, dirty_at_end: u64) -> Self {
        Self { dirty_at_end, ..self }
    }
}

/// The caches that each core has to itself, all together, after the warm-up.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct PrivateCacheUse {
    /// The bytes of each level, from the nearest.
    pub sizes: Vec<u64>,
    /// Accesses to a line that one of the levels held.
    pub hits: u64,
    /// Accesses that went on to the last-level cache, or to memory.
    pub misses: u64,
    /// Hits over both, if there were any.
    pub hit_rate: Option<f64>,
}

impl PrivateCacheUse {
    pub(crate) fn new(sizes: Vec<u64>, hits: u64, misses: u64) -> Self {
        Self { sizes, hits, misses, hit_rate: ratio(hits, hits + misses) }
    }
}

/// The 4 KiB pages that were given a frame.
#[derive(Clone, Copy, Debug, Serialize)]
#[non_exhaustive]
pub struct PageUse {
    /// All of them.
    pub used: u64,
    /// Those that did not keep their address.
    pub moved: u64,
}

/// What depends on the computer.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Host {
    /// The back end that did the cryptography.
    pub backend: &'static str,
    /// The time on the wall, with reading the trace and the final check.
    pub seconds: f64,
}

fn ratio(part: u64, whole: u64) -> Option<f64> {
    (whole > 0).then(|| part as f64 / whole as f64)
}
