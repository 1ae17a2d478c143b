//! One scheme's memory in a replay, and the check of what it returns.

use std::mem;

use sealmem_engine::{Backend, Config, Keys, Layout, PoweredOff, SecureMemory, SparseStore};
use sealmem_timing::{Phase, Tap, TappedTimer, Timer};

use crate::counts::Counts;
use crate::report::Baseline;
use crate::request_batch::{RequestBatch, moment};
use crate::{Error, Run, TimingModel};

/// The engine is compiled once for each, so that a replay pays for no timing and no tap that it lacks.
#[derive(Debug)]
enum Memory {
    Counted(Box<SecureMemory<SparseStore, Counts>>),
    Timed(Box<SecureMemory<SparseStore, (Counts, Timer)>>),
    Tapped(Box<SecureMemory<SparseStore, (Counts, TappedTimer)>>),
}

/// Evaluates `$body` on any kind of memory.
macro_rules! with {
    ($memory:ident = $either:expr => $body:expr) => {
        match $either {
            Memory::Counted($memory) => $body,
            Memory::Timed($memory) => $body,
            Memory::Tapped($memory) => $body,
        }
    };
}

impl Memory {
    fn observers_mut(&mut self) -> (&mut Counts, Option<&mut Timer>) {
        match self {
            Self::Counted(memory) => (memory.observer_mut(), None),
            Self::Timed(memory) => {
                let (counts, timer) = memory.observer_mut();
                (counts, Some(timer))
            }
            Self::Tapped(memory) => {
                let (counts, TappedTimer { timer, .. }) = memory.observer_mut();
                (counts, Some(timer))
            }
        }
    }
}

#[derive(Debug)]
pub(crate) struct SchemeRunner {
    memory: Memory,
    /// The observer's stand-in for the requests that do not count.
    uncounted: Counts,
    /// A second memory that serves the same requests, so that its power can be cut at the end.
    twin: Option<Box<SecureMemory<SparseStore, Counts>>>,
    output: Vec<u8>,
    violations: u64,
    mismatches: u64,
    /// The first thing that the scheme got wrong or caught, in words.
    failure: Option<String>,
    /// A failure that is not the scheme's, and when it came.
    pub(crate) error: Option<(String, sealmem_engine::Error)>,
}

impl SchemeRunner {
    pub(crate) fn new(
        config: Config,
        keys: Keys,
        timer: Option<Timer>,
        is_tapped: bool,
        times_recovery: bool,
    ) -> Result<Self, Error> {
        let mut twin = None;
        let keeps_counters =
            |layout: Layout| layout.recovery().is_some_and(|recovery| recovery.keeps_counters);
        if times_recovery && config.layout().is_ok_and(keeps_counters) {
            let builder = SecureMemory::builder(config.clone()).keys(keys.clone());
            twin = Some(builder.observer(Counts::default()).build()?.into());
        }
        let builder = SecureMemory::builder(config).keys(keys);
        let counts = Counts::default();
        let memory = match timer {
            Some(timer) if is_tapped => {
                Memory::Tapped(builder.observer((counts, TappedTimer::new(timer))).build()?.into())
            }
            Some(timer) => Memory::Timed(builder.observer((counts, timer)).build()?.into()),
            None => Memory::Counted(builder.observer(counts).build()?.into()),
        };
        Ok(Self {
            memory,
            uncounted: Counts::default(),
            twin,
            output: Vec::new(),
            violations: 0,
            mismatches: 0,
            failure: None,
            error: None,
        })
    }

    /// Serves `batch` and compares its reads. A locked memory has stopped for good.
    pub(crate) fn play(&mut self, batch: &RequestBatch) {
        if with!(memory = &self.memory => memory.is_locked()) {
            return;
        }
        // A fault of the scheme's is reported from the memory proper, which has it too.
        if let Some(twin) = &mut self.twin
            && twin.execute(&batch.requests, &mut self.output).is_err()
        {
            self.twin = None;
        }

        self.swap_counts_unless_measured(batch.phase);
        if let Some(timer) = self.timer_mut() {
            timer.begin(&batch.arrivals, batch.phase);
        }
        let served =
            with!(memory = &mut self.memory => memory.execute(&batch.requests, &mut self.output));
        if let Some(timer) = self.timer_mut() {
            timer.end(batch.end);
        }
        self.swap_counts_unless_measured(batch.phase);

        if self.output != batch.expected {
            self.find_mismatches(batch);
        }
        if let Err(failure) = served {
            self.stop(batch.moment_of_request(failure.index), failure.error);
        }
    }

    pub(crate) fn flush(&mut self) {
        let flushed =
            with!(memory = &mut self.memory => (!memory.is_locked()).then(|| memory.flush()));
        if let Some(Err(error)) = flushed {
            self.stop(moment(None), error);
        }
    }

    /// The figures so far, beside `baseline`. They include time if there is a `model`.
    pub(crate) fn measure(&mut self, baseline: &Baseline, model: Option<&TimingModel>) -> Run {
        let recovery = self.twin.take().map(|twin| twin.crash().recover());
        if let Some(timer) = self.timer_mut() {
            timer.finish();
        }
        let wear = self.timer_mut().map(Timer::take_wear).unwrap_or_default();
        let (counts, timer) = self.observers();
        let instructions = baseline.measured().instructions;
        let mut run = with!(memory = &self.memory => Run::new(memory, counts, instructions));
        // The time of part of a trace must not pass for that of the whole.
        let timer = timer.filter(|_| !with!(memory = &self.memory => memory.is_locked()));
        let Some((timer, model)) = timer.zip(model) else { return run };
        let layout = with!(memory = &self.memory => memory.layout());
        run.add_time(timer, &wear, model, baseline, layout);
        match recovery {
            Some(Ok((_, cost))) => {
                run.recovery_seconds = Some(model.recovery_seconds(&run.config, &cost))
            }
            Some(Err(failure)) => run.recovery_failure = Some(failure.to_string()),
            None => {}
        }
        run
    }

    fn swap_counts_unless_measured(&mut self, phase: Phase) {
        if phase != Phase::Measured {
            mem::swap(self.memory.observers_mut().0, &mut self.uncounted);
        }
    }

    pub(crate) fn timer_mut(&mut self) -> Option<&mut Timer> {
        self.memory.observers_mut().1
    }

    /// The host memory of its stores, and of its counts of wear.
    pub(crate) fn host_bytes(&self) -> u64 {
        with!(memory = &self.memory => memory.store().host_bytes())
            + self.twin.as_ref().map_or(0, |twin| twin.store().host_bytes())
            + self.observers().1.map_or(0, Timer::host_bytes)
    }

    fn observers(&self) -> (&Counts, Option<&Timer>) {
        match &self.memory {
            Memory::Counted(memory) => (memory.observer(), None),
            Memory::Timed(memory) => (&memory.observer().0, Some(&memory.observer().1)),
            Memory::Tapped(memory) => (&memory.observer().0, Some(&memory.observer().1.timer)),
        }
    }

    pub(crate) fn tap_mut(&mut self) -> Option<&mut Tap> {
        match &mut self.memory {
            Memory::Tapped(memory) => Some(memory.observer_mut().1.timer.tap_mut()),
            _ => None,
        }
    }

    pub(crate) fn backend(&self) -> Backend {
        with!(memory = &self.memory => memory.backend())
    }

    pub(crate) fn store_mut(&mut self) -> &mut SparseStore {
        with!(memory = &mut self.memory => memory.store_mut())
    }

    pub(crate) fn shut_down(self) -> PoweredOff {
        with!(memory = self.memory => memory.shut_down())
    }

    /// Adds all that the checks have found to `run`.
    pub(crate) fn judge(&self, run: &mut Run) {
        run.violations = self.violations;
        run.mismatches = self.mismatches;
        run.failure.clone_from(&self.failure);
    }

    #[cold]
    fn find_mismatches(&mut self, batch: &RequestBatch) {
        for (index, (address, bytes)) in batch.requests.reads().enumerate() {
            let expected = &batch.expected[bytes.clone()];
            // The reads after an error have no output.
            if let Some(actual) = self.output.get(bytes).filter(|actual| *actual != expected) {
                self.mismatches += 1;
                self.failure.get_or_insert_with(|| {
                    let actual = hex::encode(actual);
                    let expected = hex::encode(expected);
                    let moment = batch.moment_of_read(index);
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
            let remedy =
                if matches!(error, Exhausted { .. }) { ", or give it wider counters" } else { "" };
            self.failure.get_or_insert_with(|| format!("{moment}, {error}{remedy}"));
        } else {
            self.error = Some((moment, error));
        }
    }
}
