//! The keys that all schemes share: each one's name, what it means, and how it is read.

use sealmem_engine::parse::{boolean, count, list, one_of, positive, size};
use sealmem_engine::{CacheConfig, Dimensions, Parameter, QueueConfig, Replacement};

use crate::parts::{self, ReadChange};

/// The values of the keys that change no part of a scheme.
#[derive(Clone, Debug)]
pub(crate) struct Shared {
    pub(crate) size_bytes: u64,
    pub(crate) base: u64,
    pub(crate) pass_through: bool,
    pub(crate) mac_cache_bytes: u64,
    pub(crate) levels: Option<u8>,
    pub(crate) verify_old_data: bool,
    pub(crate) cache_bytes: u64,
    pub(crate) cache_ways: u32,
    pub(crate) replacement: Replacement,
    pub(crate) cache_split: Option<Vec<u64>>,
    pub(crate) all_dirty: bool,
    pub(crate) queue: QueueConfig,
}

impl Default for Shared {
    fn default() -> Self {
        Self {
            size_bytes: Dimensions::default().size_bytes,
            base: 0,
            pass_through: false,
            mac_cache_bytes: 0,
            levels: None,
            verify_old_data: false,
            cache_bytes: CacheConfig::MEE.bytes(),
            cache_ways: CacheConfig::MEE.ways(),
            replacement: Replacement::Lru,
            cache_split: None,
            all_dirty: false,
            queue: QueueConfig::default(),
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Apply {
    /// The value is the same for every scheme.
    Shared(fn(&mut Shared, &str) -> Result<(), String>),
    /// It changes each scheme that has the part.
    Part(ReadChange),
}

/// One of the [`MemorySettings`](crate::MemorySettings) that is not a scheme's own.
#[derive(Clone, Copy, Debug)]
pub struct MemoryKey {
    name: &'static str,
    default: &'static str,
    meaning: &'static str,
    pub(crate) apply: Apply,
}

/// A row of the table: `name [default] meaning:` and then `field = reader`, or the reader of a part's change.
macro_rules! key {
    ($name:literal [$default:literal] $meaning:literal: $($field:ident).+ = $read:expr) => {
        MemoryKey {
            name: $name,
            default: $default,
            meaning: $meaning,
            apply: Apply::Shared(|shared, value| {
                shared.$($field).+ = $read(value)?.into();
                Ok(())
            }),
        }
    };
    ($name:literal [$default:literal] $meaning:literal: $read:expr) => {
        MemoryKey { name: $name, default: $default, meaning: $meaning, apply: Apply::Part($read) }
    };
}

impl MemoryKey {
    /// Every such key. They apply in this order, so that a kind of tree comes before its details.
    pub const ALL: &[Self] = &[
        key!("memory.size" ["machine's"] "Bytes of protected data, up to 16TiB": size_bytes = size),
        key!("memory.base" ["0"] "The address of the region": base = size),
        key!("memory.pass_through" ["false"]
            "With map=identity, serve addresses outside the region unprotected": pass_through = boolean),
        key!("counters.format" ["scheme's"]
            "Of data lines: lfsr, lfsr:8x56, or like mono:8x56, split:64x7, summed:64x7, sparse:64x6": parts::counters),
        key!("counters.minor_bits" ["scheme's"]
            "The width of their minors, if they are split": parts::minor_bits),
        key!("mac.function" ["scheme's"]
            "For a scheme with MACs: carter-wegman, hmac-sha256 or polyval": parts::mac),
        key!("mac.placement" ["scheme's"]
            "Where data MACs go: lines, side-band, or tree as in merkle": parts::placement),
        key!("mac.cache" ["0"]
            "For MACs in lines of their own: bytes of cache for those lines": mac_cache_bytes = size_or_off),
        key!("tree.kind" ["scheme's"] "For a scheme with a tree: hash or counter": parts::kind),
        key!("tree.hash" ["hmac-sha256"]
            "For a hash tree: hmac-sha256, polyval, or sha1, which is weak": parts::hash),
        key!("tree.counters" ["scheme's"]
            "For a counter tree: a format for each level above the leaves; the last repeats":
            parts::tree_counters),
        key!("tree.minor_bits" ["scheme's"]
            "The width of their minors, if they are split": parts::tree_minor_bits),
        key!("tree.arity" ["scheme's"]
            "A node's children on each level above the leaves; the last repeats": parts::arity),
        key!("tree.levels" ["by size"]
            "Levels above the leaves, counting the on-chip root": levels = positive::<u8>),
        key!("tree.policy" ["scheme's"]
            "For a tree: any scheme's update policy, such as lazy, eager, persist, hmt or shortcut":
            parts::policy),
        key!("tree.stop_loss" ["4"]
            "For osiris, lazy-computing and shortcut: a line's writes between stores of its leaf, to 4096":
            parts::stop_loss),
        key!("tree.deferred" ["8"]
            "For shortcut: the writes that may wait for their ancestors": parts::deferred),
        key!("tree.persist_levels" ["scheme's"]
            "For persist and triad: the levels stored with each write, counting the leaves": parts::persist_levels),
        key!("tree.verify_old_data" ["false"]
            "Verify the old data before a write of a whole line too": verify_old_data = boolean),
        key!("aes.byte_order" ["little"]
            "For counter mode: how an integer enters and leaves AES, little or big": parts::byte_order),
        key!("mac.nonce" ["packed"]
            "For carter-wegman: a tag's nonce is packed, or the line's first counter-block": parts::tag_nonce),
        key!("mac.packing" ["the paper's"]
            "For the MEE's layout: eight tags as falling-words, rising-words or a row": parts::tag_packing),
        key!("mac.region" ["interleaved"]
            "For the MEE's layout: lines of tags are interleaved with versions, or separate": parts::tag_region),
        key!("metadata_cache.size" ["machine's"] "Bytes for all of a scheme's caches; 0 for none": cache_bytes = size),
        key!("metadata_cache.ways" ["machine's"] "Their associativity": cache_ways = positive::<u32>),
        key!("metadata_cache.replacement" ["lru"] "lru, fifo or random": replacement = replacement),
        key!("metadata_cache.per_level" ["scheme's"]
            "Whether each level of a tree has its own cache": parts::per_level),
        key!("metadata_cache.split" ["machine's"]
            "For a cache per level: their sizes, leaves first, or auto": cache_split = split),
        key!("metadata_cache.write_through" ["scheme's"]
            "Whether a leaf is stored with every write": parts::write_through),
        key!("metadata_cache.all_dirty" ["false"]
            "For a hash tree: write back every node that is evicted": all_dirty = boolean),
        key!("write_queue.entries" ["machine's"]
            "Its entries for data, each with its MAC": queue.data_entries = positive::<u16>),
        key!("write_queue.node_entries" ["machine's"]
            "Its entries for the tree's nodes; with 0 they take those of data": queue.node_entries = count::<u16>),
    ];

    /// The key of that name, if there is one.
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|key| key.name == name)
    }

    /// Its name, such as `metadata_cache.size`.
    pub const fn name(&self) -> &'static str {
        self.name
    }

    /// Its default, for people.
    pub const fn default_value(&self) -> &'static str {
        self.default
    }

    /// What it sets, in a line.
    pub const fn meaning(&self) -> &'static str {
        self.meaning
    }
}

/// A row in a list of settings. It may be of a key that a scheme owns.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct KeyInfo {
    /// The key, such as `amnt.level`.
    pub name: &'static str,
    /// Its default, for people.
    pub default: String,
    /// What it sets, in a line.
    pub meaning: &'static str,
}

impl KeyInfo {
    /// The row of the key `name`.
    pub fn new(name: &'static str, default: &str, meaning: &'static str) -> Self {
        Self { name, default: default.to_owned(), meaning }
    }
}

impl From<&MemoryKey> for KeyInfo {
    fn from(key: &MemoryKey) -> Self {
        Self::new(key.name, key.default, key.meaning)
    }
}

impl From<&Parameter> for KeyInfo {
    fn from(parameter: &Parameter) -> Self {
        Self::new(parameter.key, &parameter.default.to_string(), parameter.meaning)
    }
}

fn size_or_off(text: &str) -> Result<u64, String> {
    if text.eq_ignore_ascii_case("off") { Ok(0) } else { size(text) }
}

fn replacement(name: &str) -> Result<Replacement, String> {
    one_of(name, Replacement::ALL, |rule| rule.name())
}

fn split(sizes: &str) -> Result<Option<Vec<u64>>, String> {
    if sizes == "auto" { Ok(None) } else { list(sizes, size).map(Some) }
}
