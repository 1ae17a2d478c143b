//! A scheme's memory in a replay, with the observers that count and log its steps.

use std::mem;

use sealmem_engine::{
    Checker, Config, Keys, Layout, PoweredOff, RecoveryCost, SecureMemory, SparseStore, Unrecovered,
};
use sealmem_timing::{Phase, StepLog, StepRecorder, TappedTimer, Timer};

use super::verdict::Served;
use crate::counts::Counts;
use crate::request_batch::RequestBatch;
use crate::{Error, Run};

/// What a memory does for the timing model.
#[derive(Debug)]
pub(super) enum Timing {
    Off,
    /// It logs its steps for a timer of the caller's.
    Logged,
    /// It runs this timer itself, since the timer's tap needs the content of each line.
    Tapped(Box<Timer>),
}

/// The engine is compiled once for each, so that a replay pays for no timing and no tap that it lacks.
#[derive(Debug)]
enum Observed {
    Counted(Box<SecureMemory<SparseStore, Counts>>),
    Logged(Box<SecureMemory<SparseStore, (Counts, StepRecorder)>>),
    Tapped(Box<SecureMemory<SparseStore, (Counts, TappedTimer)>>),
}

/// Evaluates `$body` on any kind of memory.
macro_rules! with {
    ($memory:ident = $observed:expr => $body:expr) => {
        match $observed {
            Observed::Counted($memory) => $body,
            Observed::Logged($memory) => $body,
            Observed::Tapped($memory) => $body,
        }
    };
}

#[derive(Debug)]
pub(super) struct Memory {
    observed: Observed,
    /// The observer's stand-in for the requests that do not count.
    uncounted: Counts,
    /// A second memory that serves the same requests, so that its power can be cut at the end.
    twin: Option<Box<SecureMemory<SparseStore, Counts>>>,
    output: Vec<u8>,
}

impl Memory {
    pub(super) fn new(
        config: Config,
        keys: Keys,
        timing: Timing,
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
        let observed = match timing {
            Timing::Off => Observed::Counted(builder.observer(counts).build()?.into()),
            Timing::Logged => Observed::Logged(
                builder.observer((counts, StepRecorder::default())).build()?.into(),
            ),
            Timing::Tapped(timer) => Observed::Tapped(
                builder.observer((counts, TappedTimer::new(*timer))).build()?.into(),
            ),
        };
        Ok(Self { observed, uncounted: Counts::default(), twin, output: Vec::new() })
    }

    /// Serves `batch`, and says whether it did: a locked memory has stopped for good. It replaces `log` with the steps
    /// and `served` with what came of them. If it `defers`, HMACs are left there to be checked.
    pub(super) fn serve(
        &mut self,
        batch: &RequestBatch,
        defers: bool,
        log: &mut StepLog,
        served: &mut Served,
    ) -> bool {
        served.clear();
        if self.is_locked() {
            return false;
        }
        // A fault of the scheme's is reported from the memory proper, which has it too.
        if let Some(twin) = &mut self.twin
            && twin.execute(&batch.requests, &mut self.output).is_err()
        {
            self.twin = None;
        }

        self.swap_counts_unless_measured(batch.phase);
        if let Some(timer) = self.tapped_timer_mut() {
            timer.begin(&batch.arrivals, batch.phase);
        }
        let result = with!(memory = &mut self.observed => if defers {
            memory.execute_deferring(&batch.requests, &mut self.output, &mut served.checks)
        } else {
            memory.execute(&batch.requests, &mut self.output)
        });
        match &mut self.observed {
            Observed::Counted(_) => {}
            Observed::Logged(memory) => memory.observer_mut().1.hand_over(log),
            Observed::Tapped(memory) => memory.observer_mut().1.timer.end(batch.end),
        }
        self.swap_counts_unless_measured(batch.phase);

        served.error = result.err();
        if self.output != batch.expected {
            served.find_wrong_reads(batch, &self.output);
        }
        if defers {
            served.counts = Some(self.counts().clone());
        }
        true
    }

    pub(super) fn flush(&mut self) -> Result<(), sealmem_engine::Error> {
        if self.is_locked() {
            return Ok(());
        }
        with!(memory = &mut self.observed => memory.flush())
    }

    /// Stops it for good, with the `counts` that it had when it failed. It may have served some batches since.
    pub(super) fn stop(&mut self, counts: Counts) {
        with!(memory = &mut self.observed => memory.lock_now());
        *self.counts_mut() = counts;
    }

    /// Its figures so far, without those of time.
    pub(super) fn figures(&self, instructions: u64) -> Run {
        with!(memory = &self.observed => Run::new(memory, self.counts(), instructions))
    }

    /// Cuts the twin's power, if there is one, and recovers it.
    pub(super) fn recover_twin(&mut self) -> Option<Result<RecoveryCost, Unrecovered>> {
        Some(self.twin.take()?.crash().recover().map(|(_, cost)| cost))
    }

    fn swap_counts_unless_measured(&mut self, phase: Phase) {
        if phase != Phase::Measured {
            let counts = match &mut self.observed {
                Observed::Counted(memory) => memory.observer_mut(),
                Observed::Logged(memory) => &mut memory.observer_mut().0,
                Observed::Tapped(memory) => &mut memory.observer_mut().0,
            };
            mem::swap(counts, &mut self.uncounted);
        }
    }

    fn counts(&self) -> &Counts {
        match &self.observed {
            Observed::Counted(memory) => memory.observer(),
            Observed::Logged(memory) => &memory.observer().0,
            Observed::Tapped(memory) => &memory.observer().0,
        }
    }

    fn counts_mut(&mut self) -> &mut Counts {
        match &mut self.observed {
            Observed::Counted(memory) => memory.observer_mut(),
            Observed::Logged(memory) => &mut memory.observer_mut().0,
            Observed::Tapped(memory) => &mut memory.observer_mut().0,
        }
    }

    pub(super) fn tapped_timer(&self) -> Option<&Timer> {
        let Observed::Tapped(memory) = &self.observed else { return None };
        Some(&memory.observer().1.timer)
    }

    pub(super) fn tapped_timer_mut(&mut self) -> Option<&mut Timer> {
        let Observed::Tapped(memory) = &mut self.observed else { return None };
        Some(&mut memory.observer_mut().1.timer)
    }

    pub(super) fn is_locked(&self) -> bool {
        with!(memory = &self.observed => memory.is_locked())
    }

    pub(super) fn checker(&self) -> Checker {
        with!(memory = &self.observed => memory.checker())
    }

    pub(super) fn layout(&self) -> &Layout {
        with!(memory = &self.observed => memory.layout())
    }

    /// The host memory of its stores.
    pub(super) fn host_bytes(&self) -> u64 {
        with!(memory = &self.observed => memory.store().host_bytes())
            + self.twin.as_ref().map_or(0, |twin| twin.store().host_bytes())
    }

    pub(super) fn store_mut(&mut self) -> &mut SparseStore {
        with!(memory = &mut self.observed => memory.store_mut())
    }

    pub(super) fn shut_down(self) -> PoweredOff {
        with!(memory = self.observed => memory.shut_down())
    }
}
