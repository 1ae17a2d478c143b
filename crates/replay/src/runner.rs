//! One scheme in a replay. Its memory serves each batch, and then its timer times the steps while the checks are made.

mod memory;
mod verdict;

use std::sync::Mutex;

use sealmem_engine::{Config, Keys, PoweredOff, SparseStore};
use sealmem_timing::{StepLog, Tap, Timer};

use self::memory::{Memory, Timing};
use self::verdict::{Served, Verdict};
use crate::pipeline::{Pipeline, StageId, lock};
use crate::report::Baseline;
use crate::request_batch::{BatchRing, RequestBatch, moment};
use crate::{Error, Run, TimingModel};

#[derive(Debug)]
pub(crate) struct SchemeRunner {
    memory: Memory,
    /// The timer that reads the memory's logs. A timer with a tap is the memory's own.
    timer: Option<Box<Timer>>,
    verdict: Verdict,
    /// What the memory hands on, for each batch that it may be ahead. A log is `None` if the memory had stopped.
    logs: Vec<Mutex<Option<StepLog>>>,
    served: Vec<Mutex<Served>>,
    /// Whether HMACs may be checked after their batch. They may not once an adversary has had the store, or if the
    /// traffic is tapped, since nothing may follow a violation then.
    defers: bool,
}

impl SchemeRunner {
    /// A runner whose memory may be so many `batches_ahead` of its timer and its checks.
    pub(crate) fn new(
        config: Config,
        keys: Keys,
        timer: Option<Timer>,
        is_tapped: bool,
        times_recovery: bool,
        batches_ahead: usize,
    ) -> Result<Self, Error> {
        let (timing, timer) = match timer.map(Box::new) {
            Some(timer) if is_tapped => (Timing::Tapped(timer), None),
            Some(timer) => (Timing::Logged, Some(timer)),
            None => (Timing::Off, None),
        };
        let memory = Memory::new(config, keys, timing, times_recovery)?;
        Ok(Self {
            verdict: Verdict::new(memory.checker()),
            memory,
            timer,
            logs: (0..batches_ahead).map(|_| Mutex::default()).collect(),
            served: (0..batches_ahead).map(|_| Mutex::default()).collect(),
            defers: !is_tapped,
        })
    }

    /// Serves, times and checks one batch, before anything else happens.
    pub(crate) fn play(&mut self, batch: &RequestBatch) {
        let mut log = lock(&self.logs[0]);
        let log = log.get_or_insert_default();
        let served = &mut *lock(&self.served[0]);
        if self.memory.serve(batch, false, log, served) {
            if let Some(timer) = &mut self.timer {
                batch.time(timer, log);
            }
            self.verdict.judge(batch, served);
        }
    }

    /// Adds the stages that do the same for each of the `batches` that the stage `source` fills. After the pipeline has
    /// run, call [`stop_if_failed`](Self::stop_if_failed).
    pub(crate) fn add_stages<'a>(
        &'a mut self,
        pipeline: &mut Pipeline<'a>,
        source: StageId,
        batches: &'a BatchRing,
    ) {
        let Self { memory, timer, verdict, logs, served, defers } = self;
        let logs = &*logs;
        let served = &*served;
        let defers = *defers;
        let ahead = logs.len();
        let serve = pipeline.stage(&[source], move |number| {
            let mut slot = lock(&logs[number % ahead]);
            let mut log = slot.take().unwrap_or_default();
            if memory.serve(
                &batches.get(number),
                defers,
                &mut log,
                &mut lock(&served[number % ahead]),
            ) {
                *slot = Some(log);
            }
        });
        let mut readers = vec![pipeline.stage(&[serve], move |number| {
            verdict.judge(&batches.get(number), &mut lock(&served[number % ahead]));
        })];
        if let Some(timer) = timer {
            readers.push(pipeline.stage(&[serve], move |number| {
                if let Some(log) = &*lock(&logs[number % ahead]) {
                    batches.get(number).time(timer, log);
                }
            }));
        }
        for reader in readers {
            pipeline.share_buffers(serve, reader, ahead);
            pipeline.share_buffers(source, reader, batches.len());
        }
    }

    /// Stops the memory if one of its deferred checks has failed.
    pub(crate) fn stop_if_failed(&mut self) {
        if let Some(counts) = self.verdict.take_counts_at_failure() {
            self.memory.stop(counts);
        }
    }

    pub(crate) fn flush(&mut self) {
        if let Err(error) = self.memory.flush() {
            self.verdict.add_error(moment(None), error);
        }
    }

    /// The figures, beside `baseline`. They include time if there is a `model`. Nothing is timed after this.
    pub(crate) fn measure(&mut self, baseline: &Baseline, model: Option<&TimingModel>) -> Run {
        let recovery = self.memory.recover_twin();
        let wear = self.timer_mut().map(|timer| {
            timer.finish();
            timer.take_wear()
        });
        let own_timer = self.timer.take();
        let timer = own_timer.as_deref().or(self.memory.tapped_timer());
        let mut run = self.memory.figures(baseline.measured().instructions);
        // The time of part of a trace must not pass for that of the whole.
        let (Some(timer), Some(model), false) = (timer, model, self.memory.is_locked()) else {
            return run;
        };
        run.add_time(timer, &wear.unwrap_or_default(), model, baseline, self.memory.layout());
        match recovery {
            Some(Ok(cost)) => {
                run.recovery_seconds = Some(model.recovery_seconds(&run.config, &cost))
            }
            Some(Err(failure)) => run.recovery_failure = Some(failure.to_string()),
            None => {}
        }
        run
    }

    /// Adds all that the checks have found to `run`.
    pub(crate) fn report_checks(&self, run: &mut Run) {
        self.verdict.report(run);
    }

    /// A failure that is not the scheme's, and when it came.
    pub(crate) fn take_error(&mut self) -> Option<(String, sealmem_engine::Error)> {
        self.verdict.error.take()
    }

    pub(crate) fn timer_mut(&mut self) -> Option<&mut Timer> {
        self.timer.as_deref_mut().or(self.memory.tapped_timer_mut())
    }

    pub(crate) fn tap_mut(&mut self) -> Option<&mut Tap> {
        self.memory.tapped_timer_mut().map(Timer::tap_mut)
    }

    /// The host memory of its stores, and of its counts of wear.
    pub(crate) fn host_bytes(&self) -> u64 {
        let timer = self.timer.as_deref().or(self.memory.tapped_timer());
        self.memory.host_bytes() + timer.map_or(0, Timer::host_bytes)
    }

    /// The store, for an adversary.
    pub(crate) fn store_mut(&mut self) -> &mut SparseStore {
        self.defers = false;
        self.memory.store_mut()
    }

    pub(crate) fn shut_down(self) -> PoweredOff {
        self.memory.shut_down()
    }
}
