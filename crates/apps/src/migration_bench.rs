//! Timing the migration of a running workload, between two workers.

pub(crate) mod ends;
mod timeline;

use std::net::SocketAddr;
use std::time::Duration;

use enclave_migration::{Method, Tracker};

use self::ends::{Arrived, Departed, End, EndReport};
use crate::shaper::Shaper;
use crate::worker_pool::{WorkerPool, WorkerRole};
use crate::{App, Error, Measured, Recipe, Workers};

const MAX_DELAY: Duration = Duration::from_secs(1);
const MIN_BITS_PER_SECOND: u64 = 1_000_000;

/// A benchmark that migrates a running workload with each method in turn, over loopback.
///
/// Each migration has two new processes and a newly filled heap. Its result is compared with that of as many
/// operations in one process. Downtime is by this host's wall clock, from the start of the source's last
/// operation to the end of the destination's first.
#[derive(Clone, Debug)]
#[must_use]
pub struct MigrationBench {
    workers: Workers,
    recipe: Recipe,
    ways: Vec<(Method, Tracker)>,
    rounds: usize,
    bits_per_second: Option<u64>,
    delay: Duration,
    least_operations: u64,
}

/// One method, in the round that had its median downtime.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct MigrationRow {
    /// The method.
    pub method: Method,
    /// The destination's tracker.
    pub tracker: Tracker,
    /// How many migrations were timed.
    pub rounds: usize,
    /// The median downtime.
    pub downtime: Duration,
    /// The shortest and the longest downtime of any round.
    pub downtime_range: [Duration; 2],
    /// The median of the time by which the move set the workload back: the whole migration, less the time that its operations
    /// in that would have taken at full speed. Full speed is the source's before, and the destination's afterwards.
    pub lost_work: Duration,
    /// The median of the longest time between two operations.
    pub longest_gap: Duration,
    /// From the source's first call to the destination until the source was wiped. It is the median of all rounds.
    pub total_time: Duration,
    /// The bytes that the source sent.
    pub sent_bytes: u64,
    /// The destination's requests for missing pages.
    pub network_faults: u64,
    /// How long it waited for them.
    pub stalled: Duration,
    /// The rounds of pre-copy.
    pub copy_rounds: u32,
    /// The operations in each [interval](Self::INTERVAL), from a little before the migration until a little after.
    pub operations: Vec<u32>,
    /// When the migration began, from the start of those intervals.
    pub began: Duration,
    /// Whether every round had the result of the unmigrated run.
    pub result_matches: bool,
}

/// One migration, and how its workload ended.
struct Sample {
    way: usize,
    operations: u64,
    result: u64,
    row: MigrationRow,
}

impl MigrationRow {
    /// The length of each interval of [`operations`](Self::operations).
    pub const INTERVAL: Duration = timeline::INTERVAL;
}

impl MigrationBench {
    /// Every method with the access tracker, three times.
    pub fn new(workers: Workers, recipe: Recipe) -> Self {
        let ways = Method::ALL.iter().map(|method| (*method, Tracker::Access)).collect();
        Self {
            workers,
            recipe: recipe.operations(u64::MAX),
            ways,
            rounds: 3,
            bits_per_second: None,
            delay: Duration::ZERO,
            least_operations: 0,
        }
    }

    /// Sets the methods to measure, each with a tracker that applies to it.
    pub fn methods(self, ways: Vec<(Method, Tracker)>) -> Self {
        Self { ways, ..self }
    }

    /// Sets the number of migrations for each method.
    pub fn rounds(self, rounds: usize) -> Self {
        Self { rounds: rounds.max(1), ..self }
    }

    /// A cap on the link each way, of at least a million. A relay in this process applies it.
    pub fn bits_per_second(self, bits: u64) -> Self {
        Self { bits_per_second: Some(bits), ..self }
    }

    /// Sets the link's delay each way, up to a second. The same relay applies it.
    pub fn delay(self, delay: Duration) -> Self {
        Self { delay, ..self }
    }

    /// The destination goes on until the workload has made so many operations in all.
    pub fn least_operations(self, least_operations: u64) -> Self {
        Self { least_operations, ..self }
    }

    /// Gives a row for each method, of the rounds that it finished, unless a setting is impossible or a migration fails.
    /// Before each migration it tells `may_go_on` how many are done.
    pub fn run(&self, may_go_on: impl FnMut(usize) -> bool) -> Measured<MigrationRow> {
        let mut samples = Vec::new();
        let ended = self.measure(&mut samples, may_go_on);
        match self.compare(&mut samples) {
            Ok(()) => {
                let rows_of = |way| {
                    samples.iter().filter(move |sample| sample.way == way).map(|sample| &sample.row)
                };
                let rows = (0..self.ways.len()).filter_map(|way| median(rows_of(way).collect()));
                Measured { rows: rows.collect(), ended }
            }
            failed => Measured { rows: Vec::new(), ended: ended.and(failed) },
        }
    }

    fn measure(
        &self,
        samples: &mut Vec<Sample>,
        mut may_go_on: impl FnMut(usize) -> bool,
    ) -> Result<(), Error> {
        self.recipe.check()?;
        if self.delay > MAX_DELAY
            || self.bits_per_second.is_some_and(|bits| bits < MIN_BITS_PER_SECOND)
        {
            return Err(Error::Setting(
                "a delay is at most 1s, and a bandwidth at least 1Mbit".to_owned(),
            ));
        }
        for (way, &(method, tracker)) in (0..self.rounds).flat_map(|_| self.ways.iter().enumerate())
        {
            if !may_go_on(samples.len()) {
                return Err(Error::Interrupted);
            }
            let (departed, arrived) = self.migrate(method, tracker)?;
            let operations = arrived.operations;
            let result = arrived.result;
            samples.push(Sample {
                way,
                operations,
                result,
                row: row(method, tracker, departed, arrived),
            });
        }
        Ok(())
    }

    /// Compares each result with that of one unmigrated run, as it passes the same operation.
    fn compare(&self, samples: &mut [Sample]) -> Result<(), Error> {
        if samples.is_empty() {
            return Ok(());
        }
        samples.sort_unstable_by_key(|sample| sample.operations);
        let unmigrated = App::launch(self.recipe)?;
        let mut done = 0;
        for Sample { operations, result, row, .. } in samples {
            for _ in done..*operations {
                unmigrated.step()?;
            }
            done = *operations;
            row.result_matches = unmigrated.result()? == *result;
        }
        Ok(())
    }

    fn migrate(&self, method: Method, tracker: Tracker) -> Result<(Departed, Arrived), Error> {
        let mut pool = WorkerPool::start(&self.workers, WorkerRole::Migration, 2, 3)?;
        let site = pool.site.clone();
        let ends = [
            End::Source(site.clone(), self.recipe, method),
            End::Destination(site, tracker, self.least_operations),
        ];
        let listening: Vec<Option<SocketAddr>> = pool.ask_each(ends.into_iter())?;
        let address = listening[1].ok_or(Error::Unexpected("no address"))?;
        let is_shaped = self.bits_per_second.is_some() || !self.delay.is_zero();
        let shaper = if is_shaped {
            Some(Shaper::start(address, self.bits_per_second, self.delay)?)
        } else {
            None
        };
        match <[EndReport; 2]>::try_from(
            pool.ask_all(&shaper.as_ref().map_or(address, Shaper::address))?,
        ) {
            Ok([EndReport::Departed(departed), EndReport::Arrived(arrived)]) => {
                Ok((departed, arrived))
            }
            _ => Err(Error::Unexpected("another end's report")),
        }
    }
}

fn row(method: Method, tracker: Tracker, departed: Departed, arrived: Arrived) -> MigrationRow {
    let downtime = arrived.timeline.first_end.saturating_sub(departed.timeline.last_start);
    MigrationRow {
        method,
        tracker,
        rounds: 1,
        downtime,
        downtime_range: [downtime; 2],
        lost_work: timeline::lost_work(
            &departed.timeline,
            &arrived.timeline,
            departed.began..arrived.whole,
        ),
        longest_gap: downtime.max(departed.timeline.longest_gap).max(arrived.timeline.longest_gap),
        total_time: departed.total_time,
        sent_bytes: departed.sent_bytes,
        network_faults: arrived.network_faults,
        stalled: arrived.stalled,
        copy_rounds: departed.copy_rounds,
        began: departed.began.saturating_sub(departed.timeline.start()),
        operations: departed.timeline.followed_by(&arrived.timeline),
        result_matches: false,
    }
}

fn median(mut rows: Vec<&MigrationRow>) -> Option<MigrationRow> {
    let mut median_of = |figure: fn(&MigrationRow) -> Duration| {
        rows.sort_unstable_by_key(|row| figure(row));
        rows.get(rows.len() / 2).map(|row| figure(row))
    };
    let total_time = median_of(|row| row.total_time)?;
    let lost_work = median_of(|row| row.lost_work)?;
    let longest_gap = median_of(|row| row.longest_gap)?;
    rows.sort_unstable_by_key(|row| row.downtime);
    Some(MigrationRow {
        rounds: rows.len(),
        total_time,
        lost_work,
        longest_gap,
        downtime_range: [rows[0].downtime, rows[rows.len() - 1].downtime],
        result_matches: rows.iter().all(|row| row.result_matches),
        ..rows[rows.len() / 2].clone()
    })
}
