//! The cores of a mix on one memory. The core that could issue a request first goes next.

use std::io;
use std::ops::Range;

use sealmem_timing::{ArrivalCycle, Phase, Timer};
use sealmem_trace::Access;

use super::core::{Core, Quota, Upcoming};
use super::splitter::CoreTrace;
use crate::Error;
use crate::access_filter::{AccessFilter, Refusal};
use crate::request_batch::RequestBatch;
use crate::runner::SchemeRunner;
use crate::trace_clock::TraceClock;
use crate::trace_reader::{Position, TraceReader};

/// A call of `play` also ends after this many accesses for each request, or hits could hold it up for ever.
const ACCESSES_PER_REQUEST: usize = 32;

/// A memory with a timer.
pub(super) trait Memory {
    fn timer(&mut self) -> Option<&mut Timer>;

    fn serve(&mut self, batch: &RequestBatch);
}

impl Memory for SchemeRunner {
    fn timer(&mut self) -> Option<&mut Timer> {
        self.timer_mut()
    }

    fn serve(&mut self, batch: &RequestBatch) {
        self.play(batch);
    }
}

/// A timer alone stands for a memory with no protection.
impl Memory for Timer {
    fn timer(&mut self) -> Option<&mut Timer> {
        Some(self)
    }

    fn serve(&mut self, batch: &RequestBatch) {
        batch.play_unprotected(self);
    }
}

/// Why an interleaving last stopped playing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Stop {
    /// It had played as much as it was asked to.
    Paused,
    /// It needs more of the trace of the core of this number.
    Unread(usize),
    Done,
}

/// Why it cannot go on.
#[derive(Debug)]
pub(super) enum Failure {
    Refused(Refusal, Access),
    Spool(io::Error),
}

impl Failure {
    pub(super) fn explain(self, reader: &TraceReader) -> Error {
        match self {
            Self::Refused(refusal, access) => reader.explain(refusal, Some(&access)),
            Self::Spool(error) => Error::Spool(error),
        }
    }
}

/// A core, with its next access.
#[derive(Debug)]
struct Scheduled {
    core: Core,
    /// `None` while it waits for the end of the warm-up, and once it has finished.
    next: Option<NextAccess>,
    /// How often its trace had started again when it last did, and the cycle of that.
    laps: u64,
    lap_started: u64,
}

#[derive(Clone, Copy, Debug)]
struct NextAccess {
    access: Access,
    /// When it comes on its trace's clock.
    time: u64,
    /// When the core could issue a request for it.
    cycle: u64,
}

/// Whether a core's next access is known, or that it has none for now.
#[derive(Clone, Copy, Debug)]
enum Lookahead {
    Known(Option<NextAccess>),
    /// More of its trace must be read first.
    Unread,
    /// When it can issue depends on an answer of the dataflow controller.
    Unanswered,
}

#[derive(Debug)]
pub(super) struct Interleaving {
    pub(super) filter: AccessFilter,
    pub(super) stop: Stop,
    failure: Option<Failure>,
    cores: Vec<Scheduled>,
    /// The cores whose next accesses are yet to be found.
    undecided: Vec<usize>,
    /// Those that wait for the dataflow controller.
    unanswered: Vec<usize>,
    is_warm_up: bool,
    /// How many cores have yet to play all that counts.
    unfinished: usize,
    clock: TraceClock,
    records: u64,
    batch: RequestBatch,
}

impl Interleaving {
    /// The cores of those `numbers`, whose times `clock` can read.
    pub(super) fn new(
        numbers: Range<usize>,
        filter: AccessFilter,
        clock: &TraceClock,
        quota: Option<Quota>,
    ) -> Self {
        let count = numbers.len();
        let core = |number| Scheduled {
            core: Core::new(number, quota, clock.counts_instructions()),
            next: None,
            laps: 0,
            lap_started: 0,
        };
        Self {
            filter,
            stop: Stop::Paused,
            failure: None,
            cores: numbers.map(core).collect(),
            undecided: (0..count).collect(),
            unanswered: Vec::new(),
            is_warm_up: true,
            unfinished: count,
            clock: clock.clone(),
            records: 0,
            batch: RequestBatch::default(),
        }
    }

    /// Plays about so many `requests` on `memory`, or until it has to [stop](Stop).
    pub(super) fn play(&mut self, memory: &mut impl Memory, traces: &[CoreTrace], requests: usize) {
        if self.stop != Stop::Done {
            self.stop = self.try_play(memory, traces, requests).unwrap_or_else(|failure| {
                self.failure = Some(failure);
                Stop::Done
            });
        }
    }

    fn try_play(
        &mut self,
        memory: &mut impl Memory,
        traces: &[CoreTrace],
        requests: usize,
    ) -> Result<Stop, Failure> {
        let mut work = 0;
        while work < requests * ACCESSES_PER_REQUEST {
            let Some(timer) = memory.timer() else { return Ok(Stop::Done) };
            while let Some(&index) = self.undecided.last() {
                match self.look_ahead(index, timer, traces).map_err(Failure::Spool)? {
                    Lookahead::Known(next) => self.cores[index].next = next,
                    Lookahead::Unread => return Ok(Stop::Unread(self.cores[index].core.number)),
                    Lookahead::Unanswered => {
                        self.cores[index].next = None;
                        self.unanswered.push(index);
                    }
                }
                self.undecided.pop();
            }
            if self.unfinished == 0 {
                return Ok(Stop::Done);
            }
            let first = self.first_to_issue();
            if !self.unanswered.is_empty() {
                // An answer may let one of those go sooner.
                self.undecided.append(&mut self.unanswered);
                if timer.run_controller(first.map_or(u64::MAX, |(_, next)| next.cycle)) {
                    continue;
                }
            }
            match first {
                Some((index, next)) => {
                    timer.select(index);
                    self.play_access(index, &next.access, next.time, memory)?;
                    work += 1 + self.batch.len() * ACCESSES_PER_REQUEST;
                }
                None if self.is_warm_up => self.start_measuring(timer),
                None => return Ok(Stop::Done),
            }
        }
        Ok(Stop::Paused)
    }

    /// Of two cores that could issue at once, that which has played less goes first.
    #[inline]
    fn first_to_issue(&self) -> Option<(usize, NextAccess)> {
        let order = |(index, scheduled): (usize, &Scheduled)| {
            Some((scheduled.next.as_ref()?.cycle, scheduled.core.entries, index))
        };
        let (_, _, index) = self.cores.iter().enumerate().filter_map(order).min()?;
        Some((index, self.cores[index].next?))
    }

    /// Runs the core at `index` on to its next access.
    #[inline]
    fn look_ahead(
        &mut self,
        index: usize,
        timer: &mut Timer,
        traces: &[CoreTrace],
    ) -> io::Result<Lookahead> {
        let Scheduled { core, laps, lap_started, .. } = &mut self.cores[index];
        timer.select(index);
        let next = loop {
            match core.upcoming(&traces[core.number])? {
                Upcoming::Unread => return Ok(Lookahead::Unread),
                Upcoming::Access(access, time) => {
                    // A fence holds up the next request, and not the hits before that.
                    let is_fenced = core.is_fenced && !self.filter.would_hit(&access);
                    let arrival = ArrivalCycle::new(self.clock.cycle_of_core(time), is_fenced);
                    if timer.awaits_answer(arrival) {
                        return Ok(Lookahead::Unanswered);
                    }
                    let cycle = timer.earliest_issue(arrival);
                    if core.laps != *laps {
                        // A trace that takes no time would be the first to issue for ever.
                        if core.phase == Phase::Overtime && cycle == *lap_started {
                            break None;
                        }
                        *laps = core.laps;
                        *lap_started = cycle;
                    }
                    break Some(NextAccess { access, time, cycle });
                }
                Upcoming::EndOfPhase(time) => {
                    core.reach(time);
                    timer.earliest_issue(ArrivalCycle::new(self.clock.cycle_of_core(time), false));
                    if core.phase == Phase::WarmUp {
                        // It waits for the others, so that all start to count together.
                        break None;
                    }
                    core.start_overtime();
                    timer.finish_core();
                    self.unfinished -= 1;
                    if self.unfinished == 0 {
                        break None;
                    }
                }
                Upcoming::End => {
                    self.unfinished -= usize::from(core.phase == Phase::Measured);
                    break None;
                }
            }
        };
        Ok(Lookahead::Known(next))
    }

    #[inline]
    fn play_access(
        &mut self,
        index: usize,
        access: &Access,
        time: u64,
        memory: &mut impl Memory,
    ) -> Result<(), Failure> {
        let core = &mut self.cores[index].core;
        let batch = &mut self.batch;
        let counts_before = self.filter.counts;
        self.records += u64::from(access.starts_record());
        batch.clear();
        let played = self.filter.play(access, &core.chunk, self.records, batch);
        if core.phase != Phase::Measured {
            self.filter.counts = counts_before;
        }
        if batch.len() > 0 || !batch.requests.fences().is_empty() {
            let cycle = self.clock.cycle_of_core(time);
            batch.phase = core.phase;
            batch.end = ArrivalCycle::new(cycle, false);
            while batch.arrivals.len() < batch.len() {
                batch.arrivals.push(ArrivalCycle::new(cycle, core.is_fenced));
                core.is_fenced = false;
            }
            memory.serve(batch);
        }
        core.pass(access, time);
        self.undecided.push(index);
        played.map_err(|refusal| Failure::Refused(refusal, *access))
    }

    fn start_measuring(&mut self, timer: &mut Timer) {
        self.is_warm_up = false;
        timer.start_measuring();
        for scheduled in &mut self.cores {
            scheduled.core.start_measuring();
        }
        self.undecided.extend(0..self.cores.len());
    }

    pub(super) fn take_failure(&mut self) -> Option<Failure> {
        self.failure.take()
    }

    /// The core whose trace it waits for, if it does.
    pub(super) fn waits_for(&self) -> Option<usize> {
        match self.stop {
            Stop::Unread(core) => Some(core),
            _ => None,
        }
    }

    /// The first chunk of that core's spool that it still needs, if it needs any.
    pub(super) fn next_chunk_of(&self, number: usize) -> Option<u64> {
        let core = &self.cores.iter().find(|scheduled| scheduled.core.number == number)?.core;
        (self.stop != Stop::Done).then_some(core.next_chunk)
    }

    /// For each core, how much of its trace counts.
    pub(super) fn measured(&self) -> impl Iterator<Item = Position> {
        self.cores.iter().map(|scheduled| scheduled.core.measured())
    }
}
