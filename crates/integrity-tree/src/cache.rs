//! The directory of the metadata cache: which nodes are resident, and which must go next.

use mee_core::LINE_BYTES;

use crate::ShapeError;
use crate::sets::{Sets, Way};

const MAX_BYTES: u64 = 256 << 20;

/// The size and associativity of a metadata cache, which replaces its least recently used node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CacheConfig {
    sets: u32,
    ways: u32,
}

impl CacheConfig {
    /// The MEE's cache: 64 KiB in 8 ways.
    pub const MEE: Self = Self { sets: 128, ways: 8 };

    /// A cache of `bytes` in sets of `ways` lines.
    ///
    /// # Errors
    /// Unless `bytes` is a whole number of sets, from one set to 256 MiB.
    pub fn new(bytes: u64, ways: u32) -> Result<Self, ShapeError> {
        let set_bytes = u64::from(ways) * LINE_BYTES as u64;
        let problem = if ways == 0 {
            "a cache needs at least 1 way".to_owned()
        } else if bytes > MAX_BYTES {
            format!("a metadata cache holds at most 256MiB, not {bytes} bytes")
        } else if bytes == 0 || !bytes.is_multiple_of(set_bytes) {
            let nearest = bytes.next_multiple_of(set_bytes).max(set_bytes);
            format!(
                "{bytes} bytes is not a whole number of {ways}-way sets of 64-byte lines; \
                 try {nearest} bytes, or other ways"
            )
        } else {
            return Ok(Self { sets: (bytes / set_bytes) as u32, ways });
        };
        Err(ShapeError(problem))
    }

    /// Its capacity.
    pub fn bytes(&self) -> u64 {
        u64::from(self.sets) * u64::from(self.ways) * LINE_BYTES as u64
    }

    /// The lines in each set.
    pub fn ways(&self) -> u32 {
        self.ways
    }
}

/// Maps node numbers to the slots that hold their contents.
///
/// A set may be overfull. A node pushed past its last way stays visible until the tree has
/// written it back and calls [`remove_victim`](Self::remove_victim); dropping it sooner would let
/// a walk refetch its stale copy.
#[derive(Debug)]
pub(crate) struct Cache {
    config: CacheConfig,
    sets: Sets,
    /// The way that was used last, which is therefore first in its set.
    latest: Way,
    /// The nodes that no longer fit, in the order that they were pushed out.
    overfill: Vec<Way>,
    /// How many of those have gone.
    gone: usize,
}

impl Cache {
    pub(crate) fn new(config: CacheConfig) -> Self {
        let sets = Sets::new(config.sets, config.ways);
        Self { config, sets, latest: Way::EMPTY, overfill: Vec::new(), gone: 0 }
    }

    /// The slot of node `number`, which becomes the most recently used of its set.
    #[inline(always)]
    pub(crate) fn touch(&mut self, number: u64) -> Option<u32> {
        if !self.latest.holds(number) {
            match self.sets.promote(number) {
                Some(way) => self.latest = way,
                None if self.overfill.iter().any(|way| way.holds(number)) => self.rescue(number)?,
                None => return None,
            }
        }
        Some(self.latest.slot())
    }

    /// Moves node `number` from the overfill back into its set, unless it has gone.
    #[cold]
    fn rescue(&mut self, number: u64) -> Option<()> {
        let place = self.overfill[self.gone..].iter().position(|way| way.holds(number))?;
        let slot = self.overfill.remove(self.gone + place).slot();
        self.insert(number, slot);
        Some(())
    }

    /// Adds node `number`, which must be absent.
    #[inline(always)]
    pub(crate) fn insert(&mut self, number: u64, slot: u32) {
        self.latest = Way::new(number, slot);
        let pushed_out = self.sets.insert(number, self.latest);
        if pushed_out != Way::EMPTY {
            self.overfill.push(pushed_out);
        }
    }

    #[inline(always)]
    pub(crate) fn is_overfull(&self) -> bool {
        !self.overfill.is_empty()
    }

    /// The slot of the node that must leave next, if any set is overfull.
    #[inline(always)]
    pub(crate) fn victim(&self) -> Option<u32> {
        self.overfill.get(self.gone).copied().map(Way::slot)
    }

    /// Forgets the node that [`victim`](Self::victim) names.
    #[inline(always)]
    pub(crate) fn remove_victim(&mut self) {
        self.gone += 1;
        if self.gone >= self.overfill.len() {
            self.overfill.clear();
            self.gone = 0;
        }
    }

    pub(crate) fn clear(&mut self) {
        *self = Self::new(self.config);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_victim_stays_visible_and_a_touch_saves_it() {
        let mut cache = Cache::new(CacheConfig::new(128, 2).unwrap());
        (0..3).for_each(|number| cache.insert(number, number as u32 + 10));
        assert_eq!(cache.victim(), Some(10));
        assert_eq!(cache.touch(0), Some(10));
        assert_eq!(cache.victim(), Some(11));
        cache.remove_victim();
        assert_eq!((cache.victim(), cache.touch(1), cache.touch(2)), (None, None, Some(12)));
    }

    #[test]
    fn a_size_that_is_not_whole_sets_is_refused_with_one_that_is() {
        assert!(CacheConfig::new(1000, 8).unwrap_err().to_string().contains("try 1024 bytes"));
        assert!(CacheConfig::new(0, 8).unwrap_err().to_string().contains("try 512 bytes"));
        assert!(CacheConfig::new(512, 0).is_err());
        assert!(CacheConfig::new(u64::MAX, 8).is_err());
        assert_eq!(CacheConfig::new(64 << 10, 8), Ok(CacheConfig::MEE));
    }
}
