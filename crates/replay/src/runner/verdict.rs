//! Judging what a memory did: its deferred checks, its errors, and the data that its reads gave.

use sealmem_engine::{BatchError, Checker, DeferredChecks};

use crate::Run;
use crate::counts::Counts;
use crate::request_batch::RequestBatch;

/// What came of one batch, before its deferred checks.
#[derive(Debug, Default)]
pub(super) struct Served {
    pub(super) checks: DeferredChecks,
    pub(super) error: Option<BatchError>,
    /// The place in the batch of each read that gave wrong data, and the first of them in words.
    wrong_reads: Vec<usize>,
    first_wrong_read: Option<String>,
    /// If checks were deferred, the memory's counts after the batch.
    pub(super) counts: Option<Counts>,
}

impl Served {
    pub(super) fn clear(&mut self) {
        self.checks.clear();
        self.error = None;
        self.wrong_reads.clear();
        self.first_wrong_read = None;
        self.counts = None;
    }

    #[cold]
    pub(super) fn find_wrong_reads(&mut self, batch: &RequestBatch, output: &[u8]) {
        for (request, (address, bytes)) in batch.places_of_reads().zip(batch.requests.reads()) {
            let expected = &batch.expected[bytes.clone()];
            // The reads after an error have no output.
            if let Some(actual) = output.get(bytes).filter(|actual| *actual != expected) {
                self.wrong_reads.push(request);
                self.first_wrong_read.get_or_insert_with(|| {
                    let moment = batch.moment_of_request(request);
                    format!(
                        "{moment}, a read at {address:#x} gave {} and not {}",
                        hex::encode(actual),
                        hex::encode(expected)
                    )
                });
            }
        }
    }
}

/// All that the checks have found of one memory.
#[derive(Debug)]
pub(super) struct Verdict {
    checker: Checker,
    violations: u64,
    mismatches: u64,
    /// The first thing that the scheme got wrong or caught, in words.
    failure: Option<String>,
    /// A failure that is not the scheme's, and when it came.
    pub(super) error: Option<(String, sealmem_engine::Error)>,
    /// Whether a deferred check has failed, so that all which the memory did afterwards is void.
    is_void: bool,
    /// The memory's counts after that batch, until it has been given them back.
    last_counts: Option<Counts>,
}

impl Verdict {
    pub(super) fn new(checker: Checker) -> Self {
        Self {
            checker,
            violations: 0,
            mismatches: 0,
            failure: None,
            error: None,
            is_void: false,
            last_counts: None,
        }
    }

    /// Makes the checks that serving `batch` has left, and takes in all that came before the first failure.
    pub(super) fn judge(&mut self, batch: &RequestBatch, served: &mut Served) {
        if self.is_void {
            return;
        }
        let mut error = served.error.take();
        if let Err(violation) = self.checker.check(&batch.requests, &served.checks) {
            self.is_void = true;
            self.last_counts = served.counts.take();
            error = Some(violation);
        }
        let end = error.as_ref().map_or(usize::MAX, |error| error.index);
        let wrong_reads = served.wrong_reads.partition_point(|request| *request < end);
        if wrong_reads > 0 {
            self.mismatches += wrong_reads as u64;
            self.failure = self.failure.take().or(served.first_wrong_read.take());
        }
        if let Some(BatchError { index, error, .. }) = error {
            self.add_error(batch.moment_of_request(index), error);
        }
    }

    /// If a deferred check has failed since the last call, the counts that the memory had after that batch.
    pub(super) fn take_counts_at_failure(&mut self) -> Option<Counts> {
        self.last_counts.take()
    }

    #[cold]
    pub(super) fn add_error(&mut self, moment: String, error: sealmem_engine::Error) {
        use sealmem_engine::Error::{Exhausted, Integrity, Tree};
        if matches!(error, Integrity(_) | Exhausted { .. } | Tree(_)) {
            self.violations += 1;
            let remedy =
                if matches!(error, Exhausted { .. }) { ", or give it wider counters" } else { "" };
            self.failure.get_or_insert_with(|| format!("{moment}, {error}{remedy}"));
        } else {
            self.error.get_or_insert((moment, error));
        }
    }

    /// Adds it to `run`.
    pub(super) fn report(&self, run: &mut Run) {
        run.violations = self.violations;
        run.mismatches = self.mismatches;
        run.failure.clone_from(&self.failure);
    }
}
