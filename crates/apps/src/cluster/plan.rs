//! Which worker does what, and when.

use std::ops::Range;

use mmt_forest::Channel;
use serde::{Deserialize, Serialize};

/// The mappers take the even steps, and are the first workers. The reducers take the odd ones, and are the last. A worker
/// may be both.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Plan {
    pub(super) workers: usize,
    pub(super) mappers: usize,
    pub(super) reducers: usize,
    #[serde(with = "crate::listed")]
    pub(super) channel: Channel,
    pub(super) steps: u64,
}

impl Plan {
    /// The workers that take `step`.
    pub(super) fn workers_at(self, step: u64) -> Range<usize> {
        if step.is_multiple_of(2) {
            0..self.mappers
        } else {
            self.workers - self.reducers..self.workers
        }
    }

    /// The others that exchange messages with `worker`.
    pub(super) fn partners(self, worker: usize) -> impl Iterator<Item = usize> {
        let sends =
            move |from, to| self.workers_at(0).contains(&from) && self.workers_at(1).contains(&to);
        (0..self.workers)
            .filter(move |&other| other != worker && (sends(worker, other) || sends(other, worker)))
    }
}
