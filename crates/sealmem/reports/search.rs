//! How hard `sealmem check` searches.

use std::time::Duration;

use super::Checked;
use crate::oracle::schedule::Scheduler;
use crate::oracle::{Error, Oracle, Subject, proof};

/// The effort to spend on some subjects.
#[derive(Clone, Copy, Debug)]
pub struct Search {
    /// Random runs for each property. Without it, they are the usual number, or as many as `time` allows.
    pub cases: Option<u64>,
    /// The length up to which every sequence of steps is tried.
    pub depth: u8,
    /// Fixes the keys and the runs.
    pub seed: u64,
    /// The time for all subjects together. They should then be checked in turn, so that each has all the threads.
    pub time: Option<Duration>,
    /// Whether to explore every state of a tiny machine too. That takes half of any `time`.
    pub prove: bool,
}

impl Search {
    /// How many random runs it makes, unless only the time decides that.
    pub fn case_count(&self) -> Option<u64> {
        self.cases.or(self.time.is_none().then_some(Oracle::CASES))
    }

    /// What to tell the user before `subject` is checked, if anything.
    pub fn note_on(subject: &Subject) -> Option<String> {
        let obstacle = Scheduler::obstacle(subject)?;
        Some(format!("no schedule of {} is tried: {obstacle}", subject.name()))
    }

    /// Checks one of so many `subjects`, for as long as it `goes_on`.
    ///
    /// # Errors
    /// As for [`Oracle::check_while`].
    pub fn check(
        &self,
        subject: &Subject,
        subjects: usize,
        goes_on: &(dyn Fn() -> bool + Sync),
    ) -> Result<Checked, Error> {
        let shares = subjects.max(1) as u32 * (1 + u32::from(self.prove));
        let time = self.time.map(|time| time / shares);
        let mut oracle = Oracle::new()
            .cases(self.case_count().unwrap_or(u64::MAX))
            .depth(self.depth)
            .seed(self.seed);
        if let Some(time) = time {
            oracle = oracle.time(time);
        }
        let report = oracle.check_while(subject, goes_on)?;
        let proof =
            if self.prove { Some(proof::prove_while(subject, time, goes_on)?) } else { None };
        Ok(Checked::new(report, proof))
    }
}
