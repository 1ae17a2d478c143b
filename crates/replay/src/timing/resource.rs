//! Two ways to share something among events.

/// The slots that a [`Calendar`] remembers are this many times 64.
const CALENDAR_WORDS: usize = 256;

/// Something that can start one job in each interval, in any order: a bus, or pipelined units.
///
/// Events are not booked in the order of their times, so a job that is far ahead must not hold up one
/// that is booked later and can start sooner.
#[derive(Debug)]
pub(super) struct Calendar {
    interval: u64,
    /// 2^63 over the interval, rounded up.
    reciprocal: u64,
    /// Which 64 slots each word is for, and a bit for each that is taken.
    words: Box<[(u64, u64); CALENDAR_WORDS]>,
}

impl Calendar {
    pub(super) fn new(interval: u64) -> Self {
        let interval = interval.max(1);
        let words = Box::new([(0, 0); CALENDAR_WORDS]);
        Self { interval, reciprocal: (1u64 << 63).div_ceil(interval), words }
    }

    /// Takes the first free interval from the one that holds `ready`, and gives when the job starts.
    #[inline(always)]
    pub(super) fn book(&mut self, ready: u64) -> u64 {
        let slot = ((u128::from(ready) * u128::from(self.reciprocal)) >> 63) as u64;
        let (mut number, mut wanted) = (slot / 64, u64::MAX << (slot % 64));
        loop {
            let word = &mut self.words[number as usize % CALENDAR_WORDS];
            if word.0 != number {
                if word.0 > number {
                    // It is too long ago to be remembered.
                    return ready.max(number * 64 * self.interval);
                }
                *word = (number, 0);
            }
            let free = !word.1 & wanted;
            if free != 0 {
                word.1 |= free & free.wrapping_neg();
                return ready.max((number * 64 + u64::from(free.trailing_zeros())) * self.interval);
            }
            (number, wanted) = (number + 1, u64::MAX);
        }
    }
}

/// Entries or units that are taken in turn, as those of a first-in, first-out table are.
#[derive(Clone, Debug)]
pub(super) struct Turns {
    free_at: Box<[u64]>,
    next: usize,
}

impl Turns {
    pub(super) fn new(count: u64) -> Self {
        Self { free_at: vec![0; count.max(1) as usize].into(), next: 0 }
    }

    /// When the next one is free.
    #[inline(always)]
    pub(super) fn free_at(&self) -> u64 {
        self.free_at[self.next]
    }

    /// Takes the next one until `end`.
    #[inline(always)]
    pub(super) fn hold_until(&mut self, end: u64) {
        self.free_at[self.next] = end;
        self.next = if self.next + 1 == self.free_at.len() { 0 } else { self.next + 1 };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_calendar_fills_the_gaps_before_a_late_job() {
        let mut bus = Calendar::new(10);
        assert_eq!([1000, 5, 7, 995, 990].map(|ready| bus.book(ready)), [1000, 5, 10, 995, 1010]);
        assert!((0..200).map(|_| bus.book(2000)).eq((200..400).map(|slot| slot * 10)));
    }
}
