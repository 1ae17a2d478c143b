//! The sets of one metadata cache.

use std::mem;

use crate::{CacheConfig, FastPath, FastPaths, Replacement};

/// Enough for the largest cache, the root and any overfill.
const SLOT_BITS: u32 = 24;
const GOLDEN: u64 = 0x9e37_79b9_7f4a_7c15;
const EACH_BYTE: u64 = 0x0101_0101_0101_0101;

/// A node's number plus one, above the slot that holds its contents.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Way(u64);

impl Way {
    pub(crate) const EMPTY: Self = Self(0);

    #[inline(always)]
    pub(crate) fn new(number: u64, slot: u32) -> Self {
        Self((number + 1) << SLOT_BITS | u64::from(slot))
    }

    /// A slot that no node's number names.
    #[inline(always)]
    pub(crate) fn outside_the_cache(slot: u32) -> Self {
        Self(u64::MAX << SLOT_BITS | u64::from(slot))
    }

    #[inline(always)]
    pub(crate) fn holds(self, number: u64) -> bool {
        self.0 >> SLOT_BITS == number + 1
    }

    #[inline(always)]
    pub(crate) fn slot(self) -> u32 {
        (self.0 & ((1 << SLOT_BITS) - 1)) as u32
    }
}

#[derive(Debug)]
pub(crate) enum Sets {
    /// The usual shape: a power of two of LRU sets, with eight ways each.
    OfEight(Vec<SetOfEight>),
    Plain(Box<Plain>),
    /// No cache: whatever comes is pushed straight out.
    None,
}

impl Sets {
    pub(crate) fn new(config: &CacheConfig, fast_paths: FastPaths) -> Self {
        match (config.sets, config.ways(), config.replacement()) {
            (0, ..) => Self::None,
            (sets, 8, Replacement::Lru)
                if sets.is_power_of_two() && fast_paths.has(FastPath::EightWaySets) =>
            {
                Self::OfEight(vec![SetOfEight::EMPTY; sets as usize])
            }
            _ => Self::Plain(Plain::new(config)),
        }
    }

    /// The way of node `number`, which counts as a use of it.
    #[inline(always)]
    pub(crate) fn promote(&mut self, number: u64) -> Option<Way> {
        match self {
            Self::OfEight(sets) => set_of(sets, number)?.promote(number),
            Self::Plain(sets) => sets.promote(number),
            Self::None => None,
        }
    }

    /// The way of node `number`, which does not count as a use.
    pub(crate) fn find(&mut self, number: u64) -> Option<Way> {
        match self {
            Self::OfEight(sets) => set_of(sets, number)?.find(number),
            Self::Plain(sets) => sets.set(number).iter().copied().find(|way| way.holds(number)),
            Self::None => None,
        }
    }

    /// Every way of every set, the next victim last, with the state of any random choice.
    pub(crate) fn in_order(&self) -> (Vec<Way>, u64) {
        match self {
            Self::OfEight(sets) => {
                let ways = |set: &SetOfEight| {
                    set.places.to_le_bytes().map(|place| set.ways[usize::from(place) % 8])
                };
                (sets.iter().flat_map(ways).collect(), 0)
            }
            Self::Plain(sets) => (sets.all.clone(), sets.random),
            Self::None => (Vec::new(), 0),
        }
    }

    /// Adds node `number`. Gives the way that this pushed out.
    #[inline(always)]
    pub(crate) fn insert(&mut self, number: u64, way: Way) -> Way {
        match self {
            Self::OfEight(sets) => set_of(sets, number).map_or(way, |set| set.insert(number, way)),
            Self::Plain(sets) => sets.insert(number, way),
            Self::None => way,
        }
    }
}

/// Each set's ways in a row, with the next victim last unless that is left to chance.
#[derive(Debug)]
pub(crate) struct Plain {
    all: Vec<Way>,
    sets: u64,
    ways: usize,
    replacement: Replacement,
    /// The state of a xorshift generator.
    random: u64,
}

impl Plain {
    fn new(config: &CacheConfig) -> Box<Self> {
        let sets = u64::from(config.sets);
        let ways = config.ways() as usize;
        let all = vec![Way::EMPTY; sets as usize * ways];
        Box::new(Self { all, sets, ways, replacement: config.replacement(), random: GOLDEN })
    }

    #[inline(always)]
    fn set(&mut self, number: u64) -> &mut [Way] {
        &mut self.all[(number % self.sets) as usize * self.ways..][..self.ways]
    }

    #[inline(never)]
    fn promote(&mut self, number: u64) -> Option<Way> {
        let is_lru = self.replacement == Replacement::Lru;
        let set = self.set(number);
        let place = set.iter().position(|way| way.holds(number))?;
        let way = set[place];
        if is_lru {
            push_front(&mut set[..=place], way);
        }
        Some(way)
    }

    #[inline(never)]
    fn insert(&mut self, number: u64, way: Way) -> Way {
        if self.replacement != Replacement::Random || self.set(number).ends_with(&[Way::EMPTY]) {
            return push_front(self.set(number), way);
        }
        self.random ^= self.random << 13;
        self.random ^= self.random >> 7;
        self.random ^= self.random << 17;
        let place = (self.random >> 32) as usize % self.ways;
        mem::replace(&mut self.set(number)[place], way)
    }
}

/// Shifts `ways` back by one to put `way` first, and returns what falls off the end.
#[inline]
fn push_front(ways: &mut [Way], way: Way) -> Way {
    ways.iter_mut().fold(way, |carried, place| mem::replace(place, carried))
}

/// The set of node `number` among a power of two of them, unless there are none.
#[inline(always)]
fn set_of(sets: &mut [SetOfEight], number: u64) -> Option<&mut SetOfEight> {
    sets.get_mut(number as usize & sets.len().wrapping_sub(1))
}

/// Ways that stay in place, and two words with a byte for each, most recently used lowest. A search
/// compares all eight at once, and takes no branch on the order, which no predictor could learn.
#[derive(Clone, Copy, Debug)]
// With the two words apart, they are not loaded as one vector, which would stall after a store to one.
#[repr(C)]
pub(crate) struct SetOfEight {
    /// A hash of each node's number.
    partial_tags: u64,
    ways: [Way; 8],
    /// Where each is in `ways`.
    places: u64,
}

impl SetOfEight {
    const EMPTY: Self =
        Self { partial_tags: 0, places: 0x0706_0504_0302_0100, ways: [Way::EMPTY; 8] };

    pub(crate) fn find(&self, number: u64) -> Option<Way> {
        self.ways.into_iter().find(|way| way.holds(number))
    }

    #[inline(always)]
    pub(crate) fn promote(&mut self, number: u64) -> Option<Way> {
        // This marks every byte that matches, and a few that do not.
        let differences = self.partial_tags ^ (partial_tag(number) * EACH_BYTE);
        let mut marks = differences.wrapping_sub(EACH_BYTE) & !differences & (EACH_BYTE << 7);
        while marks != 0 {
            let shift = marks.trailing_zeros() - 7;
            let way = self.ways[(self.places >> shift) as usize % 8];
            if way.holds(number) {
                let moved = u64::MAX >> (56 - shift);
                let to_front = |word: u64| word & !moved | word << 8 & moved | word >> shift & 0xff;
                self.partial_tags = to_front(self.partial_tags);
                self.places = to_front(self.places);
                return Some(way);
            }
            marks &= marks - 1;
        }
        None
    }

    #[inline(always)]
    pub(crate) fn insert(&mut self, number: u64, way: Way) -> Way {
        self.partial_tags = self.partial_tags << 8 | partial_tag(number);
        self.places = self.places.rotate_left(8);
        mem::replace(&mut self.ways[self.places as usize % 8], way)
    }
}

#[inline(always)]
fn partial_tag(number: u64) -> u64 {
    number.wrapping_mul(GOLDEN) >> 56
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_rule_of_replacement_has_its_own_victims() {
        // Four nodes fill a set, and the first is used again before each of twenty more comes.
        let evictions_of_the_first = |replacement| {
            let mut sets = Sets::new(
                &CacheConfig::new(256, 4).unwrap().with_replacement(replacement),
                FastPaths::default(),
            );
            let mut victims = Vec::new();
            for number in (1..24).flat_map(|number| [0, number]) {
                if sets.promote(number).is_none() {
                    victims.push(sets.insert(number, Way::new(number, 0)));
                }
            }
            assert_eq!(victims[..4], [Way::EMPTY; 4]);
            (0..victims.len()).filter(|at| victims[*at].holds(0)).collect::<Vec<_>>()
        };
        assert_eq!(evictions_of_the_first(Replacement::Lru), []);
        assert_eq!(evictions_of_the_first(Replacement::Fifo), [4, 9, 14, 19, 24]);
        let by_chance = evictions_of_the_first(Replacement::Random);
        assert!(!by_chance.is_empty());
        assert!(by_chance != [4, 9, 14, 19, 24]);
    }

    #[test]
    fn sets_of_eight_behave_as_plain_ones() {
        let config = CacheConfig::new(1024, 8).unwrap();
        let mut fast = Sets::new(&config, FastPaths::default());
        let mut plain = Plain::new(&config);
        assert!(matches!(fast, Sets::OfEight(_)));
        // Half of the nodes share a partial tag, so that false matches are common.
        let numbers: Vec<u64> =
            (0..16).chain((16..).filter(|number| partial_tag(*number) == 0).take(16)).collect();
        let mut hits = 0;
        for step in 0..20_000u64 {
            let number = numbers[partial_tag(step * step) as usize % numbers.len()];
            let found = plain.promote(number);
            assert_eq!(fast.promote(number), found);
            hits += u64::from(found.is_some());
            if found.is_none() {
                let way = Way::new(number, step as u32);
                assert_eq!(fast.insert(number, way), plain.insert(number, way));
            }
        }
        assert!((5_000..15_000).contains(&hits));
    }
}
