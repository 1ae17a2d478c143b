//! One scheme's figures.

use sealmem_engine::{Config, Layout, SecureMemory};
use serde::Serialize;

use super::ratio;
use crate::counts::Counts;

/// What one scheme did after the warm-up. Failures count whenever they came.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Run {
    /// Its name.
    pub scheme: &'static str,
    /// Its memory.
    pub config: Config,
    /// Lines that the engine was asked to read.
    pub reads: u64,
    /// Lines that it was asked to write.
    pub writes: u64,
    /// Reads of protected lines that were never written. They count the same traffic, pads and tags
    /// as any other, and the host skips their cryptography.
    pub blank_reads: u64,
    /// Alarms. The first locks the memory and ends the run.
    pub violations: u64,
    /// Reads that returned something other than what was last written.
    pub mismatches: u64,
    /// The first violation or mismatch, in words.
    pub failure: Option<String>,
    /// The lines that crossed the bus.
    pub traffic: Traffic,
    /// Lines on the bus for each line asked for.
    pub amplification: Option<f64>,
    /// Lines that were encrypted or decrypted.
    pub pads: u64,
    /// Tags that were computed, of data and of the tree.
    pub tags: u64,
    /// The metadata cache, over all levels.
    pub metadata_cache: CacheUse,
    /// The dirty nodes that were flushed at the end, outside the figures.
    pub dirty_metadata_at_end: u64,
    /// Each level of the tree that is stored in memory, from the leaves up.
    pub levels: Vec<LevelUse>,
    /// What its metadata takes.
    pub storage: Storage,
    /// Always `null`: no time is modelled.
    timing: Option<()>,
}

/// Transfers of 64-byte lines, by what they hold. Counters count as tree.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Traffic {
    /// Data lines read, with those that a partial write has to merge.
    pub data_reads: u64,
    /// Data lines written.
    pub data_writes: u64,
    /// Lines of tags read, with those that a write has to merge.
    pub mac_reads: u64,
    /// Lines of tags written.
    pub mac_writes: u64,
    /// Nodes read.
    pub tree_reads: u64,
    /// Nodes written.
    pub tree_writes: u64,
}

impl Traffic {
    /// All of them.
    pub fn total(&self) -> u64 {
        self.by_kind().iter().sum()
    }

    pub(super) fn by_kind(&self) -> [u64; 6] {
        let Self { data_reads, data_writes, mac_reads, mac_writes, tree_reads, tree_writes } =
            *self;
        [data_reads, data_writes, mac_reads, mac_writes, tree_reads, tree_writes]
    }
}

/// Lookups in the metadata cache. A walk looks up one level after another until it hits.
#[derive(Clone, Copy, Debug, Serialize)]
#[non_exhaustive]
pub struct CacheUse {
    /// Lookups that found the node.
    pub hits: u64,
    /// Lookups that did not.
    pub misses: u64,
    /// Hits over both, if there were any.
    pub hit_rate: Option<f64>,
    /// Nodes that left to make room, clean or dirty.
    pub evictions: u64,
}

impl CacheUse {
    fn new(hits: u64, misses: u64, evictions: u64) -> Self {
        Self { hits, misses, hit_rate: ratio(hits, hits + misses), evictions }
    }
}

/// One level of the tree.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct LevelUse {
    /// What the scheme's paper calls it.
    pub name: String,
    /// What it takes in memory.
    pub bytes: u64,
    /// Its nodes read.
    pub reads: u64,
    /// Its nodes written.
    pub writes: u64,
    /// Its share of the metadata cache's work.
    pub cache: CacheUse,
}

/// The bytes that a scheme takes.
#[derive(Clone, Copy, Debug, Serialize)]
#[non_exhaustive]
pub struct Storage {
    /// The protected data.
    pub data_bytes: u64,
    /// Its tags.
    pub mac_bytes: u64,
    /// The levels of the tree that are in memory.
    pub tree_bytes: u64,
    /// The root, on chip.
    pub root_bytes: u64,
    /// The whole region, with the gaps that align its parts.
    pub region_bytes: u64,
    /// Tags and tree over data.
    pub overhead: f64,
}

impl Storage {
    /// What `layout` takes.
    pub fn of(layout: &Layout) -> Self {
        let (mac_bytes, tree_bytes) = (layout.mac_bytes(), layout.tree_bytes());
        Self {
            data_bytes: layout.data_bytes(),
            mac_bytes,
            tree_bytes,
            root_bytes: layout.root_bytes(),
            region_bytes: layout.region_bytes(),
            overhead: (mac_bytes + tree_bytes) as f64 / layout.data_bytes() as f64,
        }
    }
}

impl Run {
    /// The figures of `memory` so far, with no failures.
    pub(crate) fn new<S>(memory: &SecureMemory<S, Counts>) -> Self {
        let (counts, layout) = (memory.observer(), memory.layout());
        let stored = layout.geometry().map_or(&[][..], |tree| tree.stored_levels());
        let levels: Vec<_> = (stored.iter().zip(&counts.levels).zip(0..))
            .map(|((level, counts), number)| LevelUse {
                name: layout.level_name(number),
                bytes: level.bytes(),
                reads: counts.transfers.reads,
                writes: counts.transfers.writes,
                cache: CacheUse::new(counts.hits, counts.misses, counts.evictions),
            })
            .collect();
        let sum = |figure: fn(&LevelUse) -> u64| levels.iter().map(figure).sum();
        let traffic = Traffic {
            data_reads: counts.data.reads,
            data_writes: counts.data.writes,
            mac_reads: counts.macs.reads,
            mac_writes: counts.macs.writes,
            tree_reads: sum(|level| level.reads),
            tree_writes: sum(|level| level.writes),
        };
        Self {
            scheme: memory.config().scheme.name(),
            config: memory.config().clone(),
            reads: counts.requests.reads,
            writes: counts.requests.writes,
            blank_reads: counts.blank_reads,
            violations: 0,
            mismatches: 0,
            failure: None,
            traffic,
            amplification: ratio(traffic.total(), counts.requests.reads + counts.requests.writes),
            pads: counts.pads,
            tags: counts.tags,
            metadata_cache: CacheUse::new(
                sum(|level| level.cache.hits),
                sum(|level| level.cache.misses),
                sum(|level| level.cache.evictions),
            ),
            dirty_metadata_at_end: memory.dirty_metadata_lines() as u64,
            levels,
            storage: Storage::of(layout),
            timing: None,
        }
    }

    /// Whether it raised no alarm and returned no wrong data.
    pub fn passed(&self) -> bool {
        self.violations == 0 && self.mismatches == 0
    }
}
