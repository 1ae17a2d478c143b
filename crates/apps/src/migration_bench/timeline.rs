//! When one process made its operations, by the wall clock, which is the one that processes share.

use std::ops::Range;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use crate::App;

pub(super) const INTERVAL: Duration = Duration::from_millis(10);

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Timeline {
    pub(super) first_end: Duration,
    /// When the last operation began. Its end would flatter the downtime, since the pause may preempt the thread before
    /// it reads the clock.
    pub(super) last_start: Duration,
    last_end: Duration,
    /// The longest time from the end of one operation to the end of the next.
    pub(super) longest_gap: Duration,
    /// The number of operations in each interval, from that of the first operation.
    operations: Vec<u32>,
}

impl Timeline {
    pub(super) fn step(&mut self, app: &App) -> Result<(), enclave_migration::Error> {
        let start = now();
        app.step()?;
        self.add(start, now());
        Ok(())
    }

    fn add(&mut self, start: Duration, end: Duration) {
        if self.operations.is_empty() {
            self.first_end = end;
            self.last_end = end;
        }
        self.longest_gap = self.longest_gap.max(end.saturating_sub(self.last_end));
        self.last_start = start;
        self.last_end = end;
        let at = interval(end).saturating_sub(interval(self.first_end));
        self.operations.resize(self.operations.len().max(at + 1), 0);
        self.operations[at] += 1;
    }

    fn operations_in(&self, intervals: Range<usize>) -> f64 {
        let counts = (interval(self.first_end)..).zip(&self.operations);
        counts.filter(|(at, _)| intervals.contains(at)).map(|(_, count)| f64::from(*count)).sum()
    }

    /// How many intervals its operations `during` some would have taken, at the speed that it had in the `steady` ones.
    fn useful_intervals(&self, during: Range<usize>, steady: Range<usize>) -> f64 {
        self.operations_in(during) * steady.len() as f64 / self.operations_in(steady).max(1.0)
    }

    /// The start of the first interval that [`followed_by`](Self::followed_by) keeps.
    pub(super) fn start(&self) -> Duration {
        Duration::from_millis((interval(self.first_end) as u64 + 1) * INTERVAL.as_millis() as u64)
    }

    /// The operations of both, but for the first and the last interval, which are not whole.
    pub(super) fn followed_by(self, next: &Self) -> Vec<u32> {
        let gap = interval(next.first_end).saturating_sub(interval(self.first_end));
        let mut all = self.operations;
        all.resize(all.len().max(gap + next.operations.len()), 0);
        for (all, more) in all[gap..].iter_mut().zip(&next.operations) {
            *all += more;
        }
        all.pop();
        all.into_iter().skip(1).collect()
    }
}

/// The time of the `migration` that the workload did not use. The first and the last interval of a process are not whole, and
/// so say nothing of its speed.
pub(super) fn lost_work(
    source: &Timeline,
    destination: &Timeline,
    migration: Range<Duration>,
) -> Duration {
    let during = interval(migration.start)..interval(migration.end) + 1;
    let useful = source
        .useful_intervals(during.clone(), interval(source.first_end) + 1..during.start)
        + destination.useful_intervals(during.clone(), during.end..interval(destination.last_end));
    INTERVAL.mul_f64((during.len() as f64 - useful).max(0.0))
}

pub(super) fn now() -> Duration {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
}

fn interval(time: Duration) -> usize {
    (time.as_millis() / INTERVAL.as_millis()) as usize
}

#[test]
fn a_pause_and_a_time_at_half_speed_are_lost_work() {
    let timeline = |ends: &mut dyn Iterator<Item = u64>| {
        let mut timeline = Timeline::default();
        for end in ends.map(Duration::from_millis) {
            timeline.add(end, end);
        }
        timeline
    };
    // The source takes 1 ms for an operation, and the destination 5 ms. It pauses for 50 ms, and is at half speed for 200.
    let source = timeline(&mut (0..150));
    let destination = timeline(&mut (200..400).step_by(10).chain((400..500).step_by(5)));
    let lost =
        lost_work(&source, &destination, Duration::from_millis(100)..Duration::from_millis(399));
    assert_eq!(
        (lost, destination.longest_gap),
        (Duration::from_millis(150), Duration::from_millis(10))
    );
}
