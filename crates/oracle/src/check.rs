//! Trying to break each property of a subject, and handing back the smallest counterexample.

mod counters;
mod cuts;
mod directed;
mod exhaustive;
mod macs;
mod mechanisms;
mod report;
mod search;
mod shrink;

use std::time::{Duration, Instant};

use rayon::prelude::*;

use self::mechanisms::Mechanism;
pub use self::report::{Counterexample, Effort, Finding, Report, Verdict};
use self::search::Search;
pub(crate) use self::shrink::counterexample;
use crate::generate::Machines;
use crate::{Error, Property, Subject};

/// Under a time limit, the searches take turns, and each makes this many runs in its turn.
const RUNS_PER_TURN: u64 = 128;

/// How hard to search. Unless it has a [time](Self::time), the result depends only on these settings, and not on the
/// threads.
#[derive(Clone, Debug)]
pub struct Oracle {
    cases: u64,
    depth: u8,
    seed: u64,
    time: Option<Duration>,
}

impl Default for Oracle {
    fn default() -> Self {
        Self { cases: Self::CASES, depth: Self::DEPTH, seed: 0, time: None }
    }
}

impl Oracle {
    /// The usual number of [random runs](Self::cases).
    pub const CASES: u64 = 3_000;
    /// The usual [depth](Self::depth).
    pub const DEPTH: u8 = 3;

    /// The usual search, which takes a few seconds.
    pub fn new() -> Self {
        Self::default()
    }

    /// Makes this many random runs for each property. With fewer than usual, the searches of single parts are shorter too.
    #[must_use]
    pub fn cases(self, cases: u64) -> Self {
        Self { cases, ..self }
    }

    /// Tries all sequences up to this length, on the smallest machine. Each step more takes about ten times
    /// as long.
    #[must_use]
    pub fn depth(self, depth: u8) -> Self {
        Self { depth, ..self }
    }

    /// Fixes the keys and the runs. The default is 0.
    #[must_use]
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Ends the search of one subject after `time`, even if it has [runs](Self::cases) left. With `cases(u64::MAX)` it
    /// takes all of that time. The searches before the random runs always finish, in about a second.
    #[must_use]
    pub fn time(self, time: Duration) -> Self {
        Self { time: Some(time), ..self }
    }

    /// Tries to break every property of `subject`, claimed or not, on rayon's threads.
    ///
    /// # Errors
    /// If no memory can be made of it.
    pub fn check(&self, subject: &Subject) -> Result<Report, Error> {
        self.check_while(subject, &|| true)
    }

    /// As [`check`](Self::check), but asks `goes_on` before each run.
    ///
    /// # Errors
    /// As for [`check`](Self::check), or [`Error::Stopped`] soon after `goes_on` has said no.
    pub fn check_while(
        &self,
        subject: &Subject,
        goes_on: &(dyn Fn() -> bool + Sync),
    ) -> Result<Report, Error> {
        let deadline = self.deadline();
        let machines = Machines::new(subject, self.seed)?;
        let mechanisms = Mechanism::all_of(&machines);
        let new = |property: &Property| {
            Search::new(self, &machines, &mechanisms, *property, deadline, goes_on)
        };
        let mut searches: Vec<_> = Property::ALL.iter().map(new).collect();
        sealmem_engine::ensure_threads();
        let runs = if deadline.is_some() { RUNS_PER_TURN } else { self.cases };
        while !searches.iter().all(Search::has_ended) {
            searches.par_iter_mut().with_max_len(1).try_for_each(|search| search.run_more(runs))?;
        }
        if !goes_on() {
            return Err(Error::Stopped);
        }
        let findings = searches.par_iter().map(|search| search.finding(&searches));
        Ok(Report::new(&machines.plain.harness, findings.collect::<Result<_, Error>>()?))
    }

    /// Tries to break just `property`, on this thread.
    ///
    /// # Errors
    /// As for [`check`](Self::check).
    pub fn check_only(&self, subject: &Subject, property: Property) -> Result<Finding, Error> {
        let deadline = self.deadline();
        let machines = Machines::new(subject, self.seed)?;
        let mechanisms = Mechanism::all_of(&machines);
        let mut search = Search::new(self, &machines, &mechanisms, property, deadline, &|| true);
        search.run_more(self.cases)?;
        search.finding(&[])
    }

    fn deadline(&self) -> Option<Instant> {
        Instant::now().checked_add(self.time?)
    }
}
