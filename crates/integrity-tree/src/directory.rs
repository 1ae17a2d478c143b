//! The directory of the metadata caches: which nodes are resident, and which must go next.

use crate::Caches;
use crate::sets::{Sets, Way};

/// Maps node numbers to the slots that hold their contents.
///
/// A set may be overfull. A node pushed past its last way stays visible until the tree has
/// written it back and calls [`remove_victim`](Self::remove_victim); dropping it sooner would let
/// a walk refetch its stale copy.
#[derive(Debug)]
pub(crate) struct Directory {
    /// The unified cache, or that of the leaves.
    first: Sets,
    /// Those of the levels above, if each has its own.
    above: Vec<Sets>,
    /// The way that was used last, which a search would therefore find and leave as it is.
    latest: Way,
    /// The nodes that no longer fit, in the order that they were pushed out.
    overfill: Vec<Way>,
    /// How many of those have gone.
    gone: usize,
}

impl Directory {
    pub(crate) fn new(caches: &Caches) -> Self {
        let mut sets = caches.all().iter().map(Sets::new);
        let (first, above) = (sets.next().unwrap_or(Sets::None), sets.collect());
        Self { first, above, latest: Way::EMPTY, overfill: Vec::new(), gone: 0 }
    }

    /// The way of node `number`, which counts as a use of it.
    #[inline(always)]
    pub(crate) fn touch(&mut self, level: u8, number: u64) -> Option<Way> {
        if self.latest.holds(number) {
            return Some(self.latest);
        }
        match self.sets(level).promote(number) {
            Some(way) => {
                self.latest = way;
                Some(way)
            }
            None if self.overfill.iter().any(|way| way.holds(number)) => self.rescue(level, number),
            None => None,
        }
    }

    /// The way of node `number`, which does not count as a use.
    pub(crate) fn peek(&mut self, level: u8, number: u64) -> Option<Way> {
        let waiting = self.overfill[self.gone..].iter().copied().find(|way| way.holds(number));
        waiting.or(self.sets(level).find(number))
    }

    /// Moves node `number` from the overfill back into its set, unless it has gone.
    #[cold]
    fn rescue(&mut self, level: u8, number: u64) -> Option<Way> {
        let place = self.overfill[self.gone..].iter().position(|way| way.holds(number))?;
        let way = self.overfill.remove(self.gone + place);
        self.insert(level, number, way);
        Some(way)
    }

    /// Adds node `number`, which must be absent.
    #[inline(always)]
    pub(crate) fn insert(&mut self, level: u8, number: u64, way: Way) {
        let pushed_out = self.sets(level).insert(number, way);
        self.latest = if pushed_out == way { Way::EMPTY } else { way };
        if pushed_out != Way::EMPTY {
            self.overfill.push(pushed_out);
        }
    }

    /// Whether the nodes of `level` are ever kept.
    #[inline(always)]
    pub(crate) fn keeps(&mut self, level: u8) -> bool {
        !matches!(self.sets(level), Sets::None)
    }

    /// The node that must leave next, if any set is overfull.
    #[inline(always)]
    pub(crate) fn victim(&self) -> Option<Way> {
        self.overfill.get(self.gone).copied()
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

    #[inline(always)]
    fn sets(&mut self, level: u8) -> &mut Sets {
        self.above.get_mut(usize::from(level).wrapping_sub(1)).unwrap_or(&mut self.first)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::CacheConfig;

    #[test]
    fn a_victim_stays_visible_and_a_touch_saves_it() {
        let mut cache = Directory::new(&Caches::Unified(CacheConfig::new(128, 2).unwrap()));
        let way = |number| Some(Way::new(number, number as u32 + 10));
        (0..3).for_each(|number| cache.insert(0, number, way(number).unwrap()));
        assert_eq!((cache.peek(0, 0), cache.victim()), (way(0), way(0)));
        assert_eq!((cache.touch(0, 0), cache.victim()), (way(0), way(1)));
        cache.remove_victim();
        assert_eq!((cache.victim(), cache.touch(0, 1), cache.touch(0, 2)), (None, None, way(2)));
    }
}
