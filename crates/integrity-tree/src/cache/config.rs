//! The sizes and shapes of metadata caches.

use mee_core::LINE_BYTES;

use crate::{DesignError, Geometry};

const LINE: u64 = LINE_BYTES as u64;
const MAX_BYTES: u64 = 256 << 20;

/// Which node of a full set leaves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Replacement {
    /// The least recently used.
    Lru,
    /// The one that came first.
    Fifo,
    /// Any, by a generator that starts the same in every cache.
    Random,
}

impl Replacement {
    /// Every rule.
    pub const ALL: &[Self] = &[Self::Lru, Self::Fifo, Self::Random];

    /// Its name in settings.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Lru => "lru",
            Self::Fifo => "fifo",
            Self::Random => "random",
        }
    }
}

/// The size, associativity and replacement of one cache.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CacheConfig {
    pub(crate) sets: u32,
    ways: u32,
    replacement: Replacement,
    all_dirty: bool,
}

impl CacheConfig {
    /// The MEE's cache: 64 KiB in 8 ways.
    pub const MEE: Self =
        Self { sets: 128, ways: 8, replacement: Replacement::Lru, all_dirty: false };

    /// No cache: a node stays on chip only for the request that needs it.
    pub const NONE: Self = Self { sets: 0, ..Self::MEE };

    /// An LRU cache of `bytes` in sets of `ways` lines. With 0 bytes there is [no cache](Self::NONE).
    ///
    /// # Errors
    /// Unless `bytes` is a whole number of sets, up to 256 MiB.
    pub fn new(bytes: u64, ways: u32) -> Result<Self, DesignError> {
        let set_bytes = u64::from(ways) * LINE;
        let problem = if ways == 0 {
            "a cache needs at least 1 way".to_owned()
        } else if bytes > MAX_BYTES {
            format!("a metadata cache holds at most 256MiB, not {bytes} bytes")
        } else if !bytes.is_multiple_of(set_bytes) {
            let nearest = bytes.next_multiple_of(set_bytes);
            let fits = |ways: &u64| bytes.is_multiple_of(ways * LINE);
            let fewer = (1..u64::from(ways).min(bytes / LINE + 1)).rev().find(fits);
            format!(
                "{bytes} bytes is not a whole number of {ways}-way sets of 64-byte lines; \
                 try {nearest} bytes{}",
                fewer.map(|ways| format!(", or {ways} for the ways")).unwrap_or_default()
            )
        } else {
            return Ok(Self { sets: (bytes / set_bytes) as u32, ways, ..Self::MEE });
        };
        Err(DesignError(problem))
    }

    /// The same, with another rule of replacement.
    #[must_use]
    pub const fn with_replacement(self, replacement: Replacement) -> Self {
        Self { replacement, ..self }
    }

    /// The same, writing back every node that it evicts as if it were dirty. That is the worst case
    /// of a hash tree, which the HMT paper measures.
    #[must_use]
    pub const fn with_all_dirty(self, all_dirty: bool) -> Self {
        Self { all_dirty, ..self }
    }

    /// Its capacity.
    pub fn bytes(&self) -> u64 {
        u64::from(self.sets) * u64::from(self.ways) * LINE
    }

    /// The lines in each set.
    pub fn ways(&self) -> u32 {
        self.ways
    }

    /// Its rule of replacement.
    pub fn replacement(&self) -> Replacement {
        self.replacement
    }

    /// Whether it is [all dirty](Self::with_all_dirty).
    pub fn is_all_dirty(&self) -> bool {
        self.all_dirty
    }

    /// A cache like this one of at most `lines`. With fewer than two sets it is fully associative.
    fn of_lines(self, lines: u64) -> Self {
        match lines / u64::from(self.ways) {
            _ if lines == 0 => Self::NONE,
            0 | 1 => Self { sets: 1, ways: lines as u32, ..self },
            sets => Self { sets: sets as u32, ..self },
        }
    }
}

/// The caches of one tree.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Caches {
    /// One for all levels.
    Unified(CacheConfig),
    /// One for each level that is stored in memory. The first is the counter cache.
    PerLevel(Vec<CacheConfig>),
}

impl Caches {
    /// Shares `budget` among the levels. The leaves get half, and each level half as much as the one
    /// below, but at least a line and at most all its nodes. The leaves also get what is left over.
    ///
    /// # Errors
    /// If the budget has less than a line for each level, unless it is 0, for no caches.
    pub fn split(budget: CacheConfig, geometry: &Geometry) -> Result<Self, DesignError> {
        let levels = geometry.stored_levels();
        let lines = budget.bytes() / LINE;
        if lines == 0 {
            return Ok(Self::PerLevel(vec![CacheConfig::NONE; levels.len()]));
        } else if lines < levels.len() as u64 {
            let count = levels.len();
            let least = levels.len() as u64 * LINE;
            return Err(DesignError(format!("{count} caches need at least {least} bytes in all")));
        }
        let mut caches = vec![CacheConfig::NONE; levels.len()];
        let mut left = lines;
        for (number, level) in levels.iter().enumerate().rev() {
            let share = if number == 0 { left } else { lines >> (number + 1) };
            // Each level below keeps its line.
            let share = share.min(left - number as u64).min(level.nodes()).max(1);
            caches[number] = budget.of_lines(share);
            left -= caches[number].bytes() / LINE;
        }
        Ok(Self::PerLevel(caches))
    }

    /// A cache of each of `sizes` in bytes, leaves first, with the ways and replacement of `like`.
    /// A size of 0 is no cache.
    ///
    /// # Errors
    /// If a size is neither a whole number of sets nor a few whole lines.
    pub fn sized(like: CacheConfig, sizes: &[u64]) -> Result<Self, DesignError> {
        let cache = |&bytes: &u64| match like.of_lines(bytes.min(MAX_BYTES) / LINE) {
            cache if cache.bytes() == bytes => Ok(cache),
            _ => CacheConfig::new(bytes, like.ways),
        };
        sizes.iter().map(cache).collect::<Result<_, _>>().map(Self::PerLevel)
    }

    /// Each cache.
    pub fn all(&self) -> &[CacheConfig] {
        match self {
            Self::Unified(cache) => std::slice::from_ref(cache),
            Self::PerLevel(caches) => caches,
        }
    }

    /// The cache that holds the nodes of `level`.
    pub fn of_level(&self, level: u8) -> &CacheConfig {
        let all = self.all();
        all.get(usize::from(level)).or(all.last()).unwrap_or(&CacheConfig::NONE)
    }

    /// Their capacity together.
    pub fn bytes(&self) -> u64 {
        self.all().iter().map(CacheConfig::bytes).sum()
    }

    pub(crate) fn check(&self, levels: usize, is_hash_tree: bool) -> Result<(), DesignError> {
        let count = self.all().len();
        Err(DesignError(if matches!(self, Self::PerLevel(_)) && count != levels {
            format!(
                "the tree has {levels} levels in memory, so it needs as many caches, not {count}"
            )
        } else if self.bytes() > MAX_BYTES {
            format!("metadata caches hold at most 256MiB in all, not {} bytes", self.bytes())
        } else if !is_hash_tree && self.all().iter().any(CacheConfig::is_all_dirty) {
            "only a hash tree can write back nodes that did not change".to_owned()
        } else {
            return Ok(());
        }))
    }
}

#[cfg(test)]
mod tests {
    use mee_core::LineAddr;

    use super::*;

    #[test]
    fn a_size_that_is_not_whole_sets_is_refused_with_one_that_is() {
        let advice = |bytes, ways| CacheConfig::new(bytes, ways).unwrap_err().to_string();
        assert!(advice(1000, 8).ends_with("try 1024 bytes"));
        assert_eq!(CacheConfig::new(0, 8), Ok(CacheConfig::NONE));
        assert!(advice(1024, 3).ends_with("or 2 for the ways"));
        assert!(CacheConfig::new(512, 0).is_err());
        assert!(CacheConfig::new(u64::MAX, 8).is_err());
        assert_eq!(CacheConfig::new(64 << 10, 8), Ok(CacheConfig::MEE));
    }

    #[test]
    fn a_budget_is_halved_from_level_to_level_and_never_overspent() {
        // 32768, 4096, 512, 64 and 8 nodes.
        let geometry = Geometry::new(1 << 15, &[8; 5], LineAddr::default()).unwrap();
        let lines = |budget: u64, ways| -> Vec<_> {
            let caches = Caches::split(CacheConfig::new(budget * 64, ways).unwrap(), &geometry);
            caches.unwrap().all().iter().map(|cache| cache.bytes() / 64).collect()
        };
        assert_eq!(lines(1024, 8), [568, 256, 128, 64, 8]);
        assert_eq!(lines(5, 1), [1; 5]);
        assert!((5..100).all(|budget| lines(budget, 1).iter().sum::<u64>() == budget));
        assert!(Caches::split(CacheConfig::new(256, 1).unwrap(), &geometry).is_err());
    }
}
