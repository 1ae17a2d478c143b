//! The time that one end spends in each phase.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use mmt_forest::{Phase, PhaseObserver};

/// For each of [`Phase::ALL`], its time so far, and when it began if it is under way.
#[derive(Default)]
pub(super) struct Stopwatch(Mutex<[(Duration, Option<Instant>); Phase::ALL.len()]>);

impl Stopwatch {
    /// The time of each phase since this was last called.
    pub(super) fn take(&self) -> Vec<Duration> {
        let now = Instant::now();
        let lap = |(total, began): &mut (Duration, Option<Instant>)| {
            let running = began
                .as_mut()
                .map(|began| now.saturating_duration_since(std::mem::replace(began, now)));
            std::mem::take(total) + running.unwrap_or_default()
        };
        self.phases().iter_mut().map(lap).collect()
    }

    fn phases(&self) -> MutexGuard<'_, [(Duration, Option<Instant>); Phase::ALL.len()]> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl PhaseObserver for Stopwatch {
    fn begin(&self, phase: Phase) {
        self.phases()[phase as usize].1 = Some(Instant::now());
    }

    fn end(&self, phase: Phase) {
        let (total, began) = &mut self.phases()[phase as usize];
        *total += began.take().map(|began| began.elapsed()).unwrap_or_default();
    }
}
