//! Playing the same requests on every scheme: those of one core, or of several in the trace's own order.

use sealmem_engine::Config;
use sealmem_timing::Timer;
use sealmem_trace::Trace;

use crate::access_filter::AccessFilter;
use crate::final_check::{Ending, FinalCheck};
use crate::front_end::FrontEnd;
use crate::order::Order;
use crate::report::{Baseline, BaselineCore};
use crate::runners::Runners;
use crate::timers::Timers;
use crate::trace_reader::TraceReader;
use crate::{Error, Settings};

/// A round also ends after this many accesses, so that one which mostly hits the CPU's caches does not take long.
const MOST_ACCESSES_PER_ROUND: u64 = 1 << 19;

#[derive(Debug)]
pub(crate) struct Lockstep {
    front_end: FrontEnd,
    /// If time is modelled, the same requests on a memory with no protection.
    baseline: Option<Timer>,
}

impl Lockstep {
    pub(crate) fn new(
        trace: Trace,
        settings: &Settings,
        configs: &[Config],
        timers: Option<&Timers>,
    ) -> Result<Self, Error> {
        let mut front_end = FrontEnd::new(trace, settings, configs)?;
        front_end.is_timed = timers.is_some();
        Ok(Self { front_end, baseline: timers.map(|timers| timers.unprotected(configs, 1)) })
    }
}

impl Order for Lockstep {
    fn step(&mut self, runners: &mut Runners) -> Result<bool, Error> {
        let backend = runners.backend;
        let mut has_more = Ok(true);
        let mut accesses = 0;
        runners.play_round(0..runners.all.len(), self.baseline.as_mut(), |batch, requests| {
            let before = self.front_end.reader.used.accesses;
            has_more = backend.run(
                #[inline(always)]
                || self.front_end.fill(batch, requests),
            );
            accesses += self.front_end.reader.used.accesses - before;
            matches!(has_more, Ok(true)) && accesses < MOST_ACCESSES_PER_ROUND
        });
        runners.check_runners(&self.front_end.reader)?;
        runners.check_budget(&self.front_end.reader, self.front_end.filter.host_bytes())?;
        has_more
    }

    fn catch_up(&mut self, runners: &mut Runners) -> Result<Vec<Baseline>, Error> {
        let reader = &self.front_end.reader;
        let played = reader.position();
        let measured = played.since(reader.measured_from.unwrap_or(played));
        let cycles = self.baseline.as_ref().map_or(0, Timer::cycles);
        let baseline = Baseline {
            cycles,
            cores: vec![BaselineCore { measured, cycles_alone: cycles }],
            samples: self.baseline.as_ref().map(Timer::samples).unwrap_or_default(),
        };
        Ok(vec![baseline; runners.all.len()])
    }

    fn check(&mut self, runners: &mut Runners, is_complete: bool) -> Result<Ending, Error> {
        let schemes = 0..runners.all.len();
        let reader = &self.front_end.reader;
        FinalCheck { runners, schemes, reader, other_bytes: 0, is_complete }
            .run(&mut self.front_end.filter)
    }

    fn reader(&self) -> &TraceReader {
        &self.front_end.reader
    }

    fn filter(&self) -> &AccessFilter {
        &self.front_end.filter
    }
}
