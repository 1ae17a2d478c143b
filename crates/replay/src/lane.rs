//! One scheme's memory in a replay, and the check of what it returns.

use rand::SeedableRng;
use rand::rngs::ChaCha20Rng;
use sealmem_engine::{Config, Keys, SecureMemory, SparseStore};

use crate::counts::Counts;
use crate::round::{Round, moment};
use crate::{Error, Run};

#[derive(Debug)]
pub(crate) struct Lane {
    pub(crate) memory: SecureMemory<SparseStore, Counts>,
    output: Vec<u8>,
    violations: u64,
    mismatches: u64,
    /// The first thing that the scheme got wrong or caught, in words.
    failure: Option<String>,
    /// A failure that is not the scheme's, and when it came.
    pub(crate) error: Option<(String, sealmem_engine::Error)>,
}

impl Lane {
    pub(crate) fn new(config: Config, seed: u64) -> Result<Self, Error> {
        let Ok(keys) = Keys::generate(&mut ChaCha20Rng::seed_from_u64(seed));
        let memory =
            SecureMemory::builder(config).keys(keys).observer(Counts::default()).build()?;
        let output = Vec::new();
        Ok(Self { memory, output, violations: 0, mismatches: 0, failure: None, error: None })
    }

    /// Serves `round` and compares its reads. A locked memory has stopped for good.
    pub(crate) fn play(&mut self, round: &Round) {
        if self.memory.is_locked() {
            return;
        }
        let served = self.memory.execute(&round.batch, &mut self.output);
        if self.output != round.expected {
            self.find_mismatches(round);
        }
        if let Err(failure) = served {
            self.stop(round.moment_of_request(failure.index), failure.error);
        }
        if round.is_warm_up {
            *self.memory.observer_mut() = Counts::default();
        }
    }

    pub(crate) fn flush(&mut self) {
        if !self.memory.is_locked()
            && let Err(error) = self.memory.flush()
        {
            self.stop(moment(None), error);
        }
    }

    /// The figures so far.
    pub(crate) fn measure(&self) -> Run {
        Run::new(&self.memory)
    }

    /// Adds all that the checks have found to `run`.
    pub(crate) fn judge(&self, run: &mut Run) {
        (run.violations, run.mismatches) = (self.violations, self.mismatches);
        run.failure.clone_from(&self.failure);
    }

    #[cold]
    fn find_mismatches(&mut self, round: &Round) {
        for (index, (address, bytes)) in round.batch.reads().enumerate() {
            let expected = &round.expected[bytes.clone()];
            // The reads after an error have no output.
            if let Some(actual) = self.output.get(bytes).filter(|actual| *actual != expected) {
                self.mismatches += 1;
                self.failure.get_or_insert_with(|| {
                    let (actual, expected) = (hex::encode(actual), hex::encode(expected));
                    let moment = round.moment_of_read(index);
                    format!("{moment}, a read at {address:#x} gave {actual} and not {expected}")
                });
            }
        }
    }

    #[cold]
    fn stop(&mut self, moment: String, error: sealmem_engine::Error) {
        use sealmem_engine::Error::{Exhausted, Integrity, Tree};
        if matches!(error, Integrity(_) | Exhausted { .. } | Tree(_)) {
            self.violations += 1;
            self.failure.get_or_insert_with(|| format!("{moment}, {error}"));
        } else {
            self.error = Some((moment, error));
        }
    }
}
