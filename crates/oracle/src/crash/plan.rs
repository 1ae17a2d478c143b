//! Which points a sweep visits.

use std::collections::BTreeMap;
use std::num::NonZero;

use super::journal::Journal;
use super::{Phase, Point};
use crate::Error;
use crate::rng::SeededRng;

/// A sweep goes through the run once for each of these, at up to so many points of each phase, and last at all the rest.
const POINTS_PER_PHASE: [usize; 2] = [32, 2048];

/// How a [`Sweep`](super::Sweep) is run. The default is every point, on all cores.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// Fixes the keys and every choice. The default is 0.
    pub seed: u64,
    /// The points.
    pub points: Points,
    /// The most cuts inside the recovery from each point, chosen by the seed. The default is one, at
    /// each point that is [also done the long way](super::Run::long_way). Any number but 0 makes every point take
    /// that way, and a recovery makes a few changes for each written page, so `u64::MAX` suits only a small run.
    pub recovery_cuts: Option<u64>,
    /// Whether every point takes only the long way, at a cost of all that was written.
    pub long_way: bool,
    /// Whether each [`Attack`](super::Attack) is also made, at each point that recovers.
    pub tamper: bool,
    /// How many requests, from the first, have no point.
    pub warmup_requests: usize,
    /// Threads to use.
    pub jobs: Option<NonZero<usize>>,
    /// The most host memory that it may take. The default is any.
    pub max_memory_bytes: u64,
}

/// Which points to cut at.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Points {
    /// Every one.
    All,
    /// Up to so many, chosen by the seed.
    Sample(u64),
    /// Just this one.
    One(Point),
}

impl Default for Options {
    fn default() -> Self {
        Self {
            seed: 0,
            points: Points::All,
            recovery_cuts: None,
            long_way: false,
            tamper: false,
            warmup_requests: 0,
            jobs: None,
            max_memory_bytes: u64::MAX,
        }
    }
}

impl Options {
    pub(super) fn threads(&self) -> usize {
        self.jobs.or_else(|| std::thread::available_parallelism().ok()).map_or(1, NonZero::get)
    }

    /// A separate generator for each point and `purpose`, so that no choice depends on the threads
    /// or on which other points are visited.
    pub(super) fn rng(&self, changes: usize, purpose: u8) -> SeededRng {
        SeededRng::new(self.seed, (changes as u64) << 8 | u64::from(purpose))
    }

    /// Where to cut the recovery from the point after `changes` changes, if it makes `count` of its own.
    pub(super) fn cuts(&self, changes: usize, count: usize, is_sampled: bool) -> Vec<Point> {
        let most = match self.recovery_cuts {
            _ if matches!(self.points, Points::One(_)) => 0,
            Some(most) => most.min(count as u64) as usize,
            None => count.min(is_sampled.into()),
        };
        let chosen = self.rng(changes, 0).sample(count, most);
        chosen
            .into_iter()
            .map(|cut| Point::after(changes as u64).then_after(cut as u64 + 1))
            .collect()
    }
}

/// The points to visit, each by the number of changes before it. Each pass is in the order of the run and is finer than
/// the one before, so a sweep that is stopped early has still been through every phase of the whole run.
#[derive(Debug)]
pub(super) struct Plan {
    passes: [Vec<usize>; POINTS_PER_PHASE.len() + 1],
}

impl Plan {
    pub(super) fn new(journal: &Journal, options: &Options) -> Result<Self, Error> {
        let all = journal.points();
        let points: Vec<_> = match options.points {
            Points::One(point) => vec![journal.index_of(point)?],
            Points::Sample(count) if count < all.len() as u64 => {
                let sample = options.rng(0, u8::MAX).sample(all.len(), count as usize);
                sample.into_iter().map(|index| all.start + index).collect()
            }
            Points::All | Points::Sample(_) => all.collect(),
        };
        let mut phases = BTreeMap::<Phase, Vec<usize>>::new();
        for point in points {
            phases.entry(journal.last_change(point).0).or_default().push(point);
        }

        let mut plan = Self { passes: Default::default() };
        for points in phases.into_values() {
            let strides = POINTS_PER_PHASE.map(|most| points.len().div_ceil(most));
            for (index, point) in points.into_iter().enumerate() {
                let pass = strides.iter().position(|stride| index.is_multiple_of(*stride));
                plan.passes[pass.unwrap_or(strides.len())].push(point);
            }
        }
        for pass in &mut plan.passes {
            pass.sort_unstable();
        }
        Ok(plan)
    }

    pub(super) fn len(&self) -> usize {
        self.passes.iter().map(Vec::len).sum()
    }

    /// Splits each pass into one run of consecutive points for each of `threads`, since a point is
    /// cheapest just after its neighbour.
    pub(super) fn stretches(&self, threads: usize) -> Vec<&[usize]> {
        self.passes
            .iter()
            .flat_map(|pass| pass.chunks(pass.len().div_ceil(threads).max(1)))
            .collect()
    }
}
