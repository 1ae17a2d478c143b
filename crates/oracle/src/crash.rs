//! Cutting the power at every point of a run.
//!
//! The requests are played once, and each change to the persistent state is kept. A point is the state
//! after some number of those changes. There the write queue drains, the scheme's recovery runs, what
//! was written is read back, and more is written to see whether a nonce repeats. A point redoes only what has changed
//! since the last, and a sample of points is also done the long way, which must agree.
//!
//! ```
//! use sealmem_engine::{Batch, Config, Scheme};
//! use sealmem_oracle::crash::{CrashOutcome, Options, Sweep};
//!
//! let mut requests = Batch::new();
//! for byte in 0..10 {
//!     requests.write(0x1000, &[byte; 64]);
//! }
//! let sweep = |name| {
//!     let config = Config::new(Scheme::named(name).unwrap(), 1 << 20);
//!     Sweep::new(config, &requests, Options::default())?.run()
//! };
//!
//! assert!(sweep("scue")?.passed());
//! // Each write changes the root and then its leaf, and the power can fail between the two.
//! assert_eq!(sweep("bmt-eager")?.outcomes[CrashOutcome::FalseAlarm], 10);
//! # Ok::<(), sealmem_oracle::Error>(())
//! ```

mod cursor;
mod explain;
mod fault;
mod journal;
mod judge;
mod observer;
mod plan;
mod point;
mod run;
mod scratch;
mod tamper;
mod unread;
mod worker;
mod writes;

use std::io;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering};

use rayon::ThreadPoolBuilder;
use sealmem_engine::{Batch, Config, PoweredOff};

use self::journal::Journal;
use self::plan::Plan;
pub use self::plan::{Options, Points};
pub use self::point::{Phase, Point};
pub use self::run::{CrashOutcome, Failure, Halt, Outcomes, Run, Tampering};
pub use self::tamper::Attack;
use self::worker::Worker;
use crate::Error;

/// The long way costs about as much for so many written lines as the short way does in all.
const LINES_PER_SHORT_WAY: u64 = 8;
/// In a small run, one point in this many is also done the long way.
const FEWEST_POINTS_PER_SAMPLE: u64 = 8;
/// In a large run, at least about this many points are also done the long way.
const FEWEST_SAMPLES: u64 = 16;

/// One scheme's run of some requests, ready to have its power cut anywhere.
#[derive(Debug)]
pub struct Sweep {
    journal: Journal,
    plan: Plan,
    options: Options,
}

/// How far a sweep has come.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Progress {
    /// The points that have been tried.
    pub done: u64,
    /// All that it will try.
    pub points: u64,
}

impl Sweep {
    /// Plays `requests` once on a memory of `config`, with their fences, and then flushes it.
    ///
    /// # Errors
    /// If the memory cannot be made, a request is outside it, the budget is spent, or
    /// [one point](Points::One) is wanted that the run does not have.
    pub fn new(config: Config, requests: &Batch, options: Options) -> Result<Self, Error> {
        // Each thread has a memory, whose caches take up to half their size while they are still empty.
        let layout = config.layout().map_err(sealmem_engine::Error::from)?;
        let node_bytes = layout.design().map_or(0, |design| design.caches.bytes());
        let mac_bytes = if layout.has_mac_lines() { config.mac_cache_bytes } else { 0 };
        let empty_bytes = node_bytes.saturating_add(mac_bytes) / 2;
        let max_memory_bytes = options.max_memory_bytes;
        if empty_bytes.saturating_mul(options.threads() as u64) > max_memory_bytes {
            return Err(Error::Budget { max_memory_bytes, requests: 0 });
        }
        let journal = Journal::record(config, requests, &options)?;
        Ok(Self { plan: Plan::new(&journal, &options)?, journal, options })
    }

    /// Lets `edit` alter each persistent change of the run, to make those that faulty hardware would.
    #[cfg(feature = "internals")]
    pub fn edit_changes(&mut self, edit: impl FnMut(&mut sealmem_engine::Persist)) {
        self.journal.steps.iter_mut().map(|step| &mut step.change).for_each(edit);
    }

    /// How many points it will visit.
    pub fn points(&self) -> u64 {
        self.plan.len() as u64
    }

    /// Cuts the power at each point that the options choose. The result does not depend on the threads.
    ///
    /// # Errors
    /// If the host fails, or the one point that was wanted is inside a recovery that has no such point.
    pub fn run(&self) -> Result<Run, Error> {
        self.run_while(|_| true)
    }

    /// As [`run`](Self::run), but tells `goes_on` how many points are done before each
    /// recovery, and ends early if it says no.
    ///
    /// # Errors
    /// As for [`run`](Self::run).
    pub fn run_while(&self, goes_on: impl Fn(Progress) -> bool + Sync) -> Result<Run, Error> {
        let next = AtomicUsize::new(0);
        let done = AtomicU64::new(0);
        let is_over = AtomicBool::new(false);
        let may_go_on = || {
            let progress = Progress { done: done.load(Ordering::Relaxed), points: self.points() };
            is_over.fetch_or(!goes_on(progress), Ordering::Relaxed);
            !is_over.load(Ordering::Relaxed)
        };
        let stretches = self.plan.stretches(self.options.threads());
        let work = || {
            let mut run = Run::new(&self.journal, &self.options);
            while let Some(points) = stretches.get(next.fetch_add(1, Ordering::Relaxed)) {
                let mut worker = Worker::new(self);
                for changes in points.iter().take_while(|_| may_go_on()) {
                    let is_done = worker
                        .visit(*changes, may_go_on)
                        .inspect_err(|_| is_over.store(true, Ordering::Relaxed))?;
                    done.fetch_add(is_done.into(), Ordering::Relaxed);
                }
                run.merge(worker.run);
            }
            Ok(run)
        };
        let pool = ThreadPoolBuilder::new().num_threads(self.options.threads()).build();
        let pool = pool.map_err(|error| Error::Host(io::Error::other(error)))?;
        let mut run = Run::new(&self.journal, &self.options);
        for part in pool.broadcast(|_| -> Result<_, Error> { work() }) {
            run.merge(part?);
        }
        run.complete = done.into_inner() == self.points();
        Ok(run)
    }

    /// Whether the point after `changes` changes is also done the long way. The more has been written, the fewer are, so
    /// that they take a fixed share of the time.
    fn is_sampled(&self, changes: usize) -> bool {
        let by_cost = self.journal.moment(changes).lines as u64 / LINES_PER_SHORT_WAY;
        let one_in = by_cost.min(self.points() / FEWEST_SAMPLES).max(FEWEST_POINTS_PER_SAMPLE);
        self.points() == 1 || self.options.rng(changes, 1).below(one_in) == 0
    }

    /// The machine as the power cut at `point` leaves it.
    ///
    /// # Errors
    /// If the run has no such point.
    pub fn machine_at(&self, point: Point) -> Result<PoweredOff, Error> {
        Worker::new(self).into_machine(self.journal.index_of(point)?, point)
    }
}
