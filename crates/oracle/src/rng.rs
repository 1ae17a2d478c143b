//! Seeded choices, mostly on a log scale, so that small and huge values both come up.

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

#[derive(Clone, Debug)]
pub(crate) struct SeededRng(Xoshiro256PlusPlus);

impl SeededRng {
    /// A generator for `seed`. Each `purpose` gives a different sequence.
    pub(crate) fn new(seed: u64, purpose: u64) -> Self {
        let own: u64 = Xoshiro256PlusPlus::seed_from_u64(seed).random();
        Self(Xoshiro256PlusPlus::seed_from_u64(own ^ purpose))
    }

    pub(crate) fn any(&mut self) -> u64 {
        self.0.random()
    }

    /// From 0 to one less than `end`, or 0 if there is no such number.
    pub(crate) fn below(&mut self, end: u64) -> u64 {
        self.0.random_range(0..end.max(1))
    }

    pub(crate) fn chance(&mut self, percent: u32) -> bool {
        self.0.random_ratio(percent, 100)
    }

    /// From 1 to `most`, with each power of two as likely as the next.
    pub(crate) fn log_uniform(&mut self, most: u64) -> u64 {
        let power = self.power_of_two(most);
        (power + self.below(power)).min(most.max(1))
    }

    /// A power of two from 1 to `most`.
    pub(crate) fn power_of_two(&mut self, most: u64) -> u64 {
        1 << self.below(u64::from(most.max(1).ilog2()) + 1)
    }

    /// One of `items`, which must not be empty.
    pub(crate) fn pick<T: Clone>(&mut self, items: &[T]) -> T {
        items[self.below(items.len() as u64) as usize].clone()
    }

    /// One of `choices`, which must not be empty, in proportion to its weight.
    pub(crate) fn weighted<T: Clone>(&mut self, choices: &[(u64, T)]) -> T {
        let mut left = self.below(choices.iter().map(|(weight, _)| weight).sum());
        for (weight, choice) in choices {
            match left.checked_sub(*weight) {
                Some(rest) => left = rest,
                None => return choice.clone(),
            }
        }
        choices[0].1.clone()
    }

    /// `count` different numbers below `end`, lowest first.
    pub(crate) fn sample(&mut self, end: usize, count: usize) -> Vec<usize> {
        let mut chosen = rand::seq::index::sample(&mut self.0, end, count.min(end)).into_vec();
        chosen.sort_unstable();
        chosen
    }
}

/// How long run `number` of a search is, in units: 1, 2, 1, 4, 1, 2, 1, 8 and so on. So each power of two gets the
/// same share of the work, and under every seed some runs are very long.
pub(crate) fn length_of_run(number: u64) -> u64 {
    1 << (number + 1).trailing_zeros()
}
