//! When one process made its operations, by the wall clock, which is the one that processes share.

use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use crate::App;

pub(super) const INTERVAL: Duration = Duration::from_millis(10);

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Timeline {
    pub(super) first_end: Duration,
    /// Its end would flatter the downtime, since the pause may take this thread's core before it reads the clock.
    pub(super) last_start: Duration,
    /// In each interval, from that of the first.
    operations: Vec<u32>,
}

impl Timeline {
    pub(super) fn step(&mut self, app: &App) -> Result<(), enclave_migration::Error> {
        let start = now();
        app.step()?;
        let end = now();
        if self.operations.is_empty() {
            self.first_end = end;
        }
        self.last_start = start;
        let at = interval(end).saturating_sub(interval(self.first_end));
        self.operations.resize(self.operations.len().max(at + 1), 0);
        self.operations[at] += 1;
        Ok(())
    }

    /// Of the first interval that [`followed_by`](Self::followed_by) keeps.
    pub(super) fn start(&self) -> Duration {
        Duration::from_millis((interval(self.first_end) as u64 + 1) * INTERVAL.as_millis() as u64)
    }

    /// The operations of both, but for the first and the last interval, which are not whole.
    pub(super) fn followed_by(self, next: &Self) -> Vec<u32> {
        let (gap, mut all) =
            (interval(next.first_end).saturating_sub(interval(self.first_end)), self.operations);
        all.resize(all.len().max(gap + next.operations.len()), 0);
        all[gap..].iter_mut().zip(&next.operations).for_each(|(all, more)| *all += more);
        all.pop();
        all.into_iter().skip(1).collect()
    }
}

pub(super) fn now() -> Duration {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
}

fn interval(time: Duration) -> usize {
    (time.as_millis() / INTERVAL.as_millis()) as usize
}
