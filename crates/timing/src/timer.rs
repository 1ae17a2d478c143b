//! The observer that turns a memory's events into cycles.

mod in_flight;
mod log;
mod steps;

use std::mem;

use sealmem_engine::{Backend, Batch, Config, Controller, Direction, LINE_BYTES, LineAddr, Stamp};

use self::in_flight::InFlight;
use self::steps::Request;
use crate::breakdown::Milestones;
use crate::controller::Walker;
use crate::core::{Core, FIRST_CYCLE};
use crate::device::Device;
use crate::model::Unit;
use crate::resource::Units;
use crate::series::Series;
use crate::{
    ArrivalCycle, Breakdown, DeviceCounts, Latencies, Sample, Tap, TapClock, TimingModel,
    TransferStep, WriteCounts,
};

/// Whether the requests of a batch count.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Phase {
    /// They do not, and the cycles start once they are all answered.
    WarmUp,
    /// They do.
    #[default]
    Measured,
    /// They do not: their core has done its share. It may go on to load the memory for others.
    Overtime,
}

/// What a [`Timer`] has measured of the requests that count.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Measured {
    /// How many there were.
    pub requests: u64,
    /// From a read's issue until its data is released.
    pub reads: Latencies,
    /// From a write's issue until it is in the write queue.
    pub writes: Latencies,
    /// What writes waited for tags of the write queue that were not prepared.
    pub tag_stall_cycles: u64,
}

/// Times one memory, as its observer. Its stamps are cycles of the core, from a start of its own. Under the dataflow
/// controller they are only names, since answers come late.
#[derive(Debug)]
pub struct Timer {
    /// The core whose requests come next. Its place in `cores` holds a stand-in, so read them through
    /// `all_cores`.
    core: Box<Core>,
    core_number: usize,
    #[expect(clippy::vec_box, reason = "changing cores swaps two pointers")]
    cores: Vec<Box<Core>>,
    /// For each core that is in overtime, its time until then.
    finished: Vec<Option<Breakdown>>,
    is_speculative: bool,
    /// When each request of the batch arrives, and which is next.
    arrivals: Vec<ArrivalCycle>,
    next_arrival: usize,
    phase: Phase,
    measured_from: u64,
    request: Request,
    device: Device,
    /// The device's counts before a batch that does not count.
    counts_before: DeviceCounts,
    /// For pads, and for a scheme's own block cipher.
    aes: Units,
    /// For the built-in MACs of data lines.
    tags: Units,
    /// For a scheme's own MACs of data lines.
    own_macs: Units,
    walker: Walker,
    /// Only under the dataflow controller.
    in_flight: Option<Box<InFlight>>,
    /// When all work that overflows have caused is done.
    overflows_end: u64,
    /// The write queue's entries for data, in all channels.
    queue_entries: u64,
    tag_fill_cycles: u64,
    /// When the write queue can next be given a tag.
    tag_filler_free: u64,
    measured: Measured,
    /// `None` once it is taken.
    wear: Option<WriteCounts>,
    series: Series,
    tap: Tap,
    /// What the loop over a log is compiled for.
    backend: Backend,
    /// Once it has played a log.
    recent_stamps: Option<Box<log::RecentStamps>>,
}

impl Timer {
    /// A timer for a memory of `config` that serves one core. Given a `tap`, it also records the bus transfers.
    pub fn new(model: &TimingModel, config: &Config, tap: Option<TapClock>) -> Self {
        let units = |unit| Units::new(model.latency(unit), model.units(unit));
        let core = Box::new(Core::new(model));
        let is_dataflow =
            config.controller == Controller::Dataflow && tap != Some(TapClock::Unstalled);
        let in_flight = if is_dataflow { InFlight::new(model, config).map(Box::new) } else { None };
        Self {
            cores: vec![core.clone()],
            core,
            core_number: 0,
            finished: vec![None],
            is_speculative: model.core.speculative,
            arrivals: Vec::new(),
            next_arrival: 0,
            phase: Phase::Measured,
            measured_from: FIRST_CYCLE,
            request: Request::before_first(),
            device: Device::new(model, config.queue),
            counts_before: DeviceCounts::default(),
            aes: units(Unit::Aes),
            tags: units(Unit::of_data_tags(config)),
            own_macs: units(Unit::Hash),
            walker: Walker::new(model, config, in_flight.is_some()),
            in_flight,
            overflows_end: 0,
            queue_entries: u64::from(config.queue.data_entries) * model.device.channels.max(1),
            tag_fill_cycles: model.write_queue.tag_cycles,
            tag_filler_free: 0,
            measured: Measured::default(),
            wear: Some(WriteCounts::default()),
            series: Series::new(0),
            tap: Tap::new(tap),
            backend: Backend::chosen().unwrap_or(Backend::Portable),
            recent_stamps: None,
        }
    }

    /// The same for `count` cores, each with a clock of its own.
    #[must_use]
    pub fn with_cores(mut self, count: usize) -> Self {
        self.cores = vec![self.core.clone(); count.max(1)];
        self.finished = vec![None; count.max(1)];
        self
    }

    /// The same, but it keeps up to so many [samples](Self::samples).
    #[must_use]
    pub fn with_samples(mut self, most: usize) -> Self {
        self.series = Series::new(most);
        self
    }

    /// Makes `core` the one that the next batches come from. There is no effect if there is no such core.
    #[inline]
    pub fn select(&mut self, core: usize) {
        if core != self.core_number && core < self.cores.len() {
            self.release();
            mem::swap(&mut self.core, &mut self.cores[self.core_number]);
            mem::swap(&mut self.core, &mut self.cores[core]);
            self.core_number = core;
        }
    }

    /// Runs the core on to `arrival`, and says when it could issue a request that arrives then. Of several
    /// cores, the one for which that is earliest should go next.
    #[inline]
    pub fn earliest_issue(&mut self, arrival: ArrivalCycle) -> u64 {
        while self.awaits_answer(arrival) && self.run_controller(u64::MAX) {}
        self.release();
        self.core.run_until(arrival);
        self.core.earliest_issue()
    }

    /// Whether the [earliest issue](Self::earliest_issue) depends on an answer that the dataflow controller has yet to
    /// give. Asking for it would then run the controller past the requests of any core that can go sooner.
    #[inline]
    pub fn awaits_answer(&self, arrival: ArrivalCycle) -> bool {
        self.in_flight.as_ref().is_some_and(|in_flight| in_flight.holds_up_issue(self, arrival))
    }

    /// Runs the dataflow controller to the next cycle in which it moves, unless that is after `limit`. Says whether it did.
    pub fn run_controller(&mut self, limit: u64) -> bool {
        let counts = self.device.counts;
        let has_moved = self.with_in_flight(|in_flight, timer| in_flight.tick(timer, limit));
        if self.phase != Phase::Measured {
            self.device.counts = counts;
        }
        has_moved
    }

    /// Starts a batch whose first requests arrive at `arrivals`. Any others arrive at once.
    #[inline]
    pub fn begin(&mut self, arrivals: &[ArrivalCycle], phase: Phase) {
        if self.phase == Phase::WarmUp && phase != Phase::WarmUp {
            self.start_measuring();
        }

        self.phase = phase;
        self.counts_before = self.device.counts;
        self.next_arrival = 0;
        arrivals.clone_into(&mut self.arrivals);
        self.tap.begin(phase == Phase::Measured);
    }

    /// Ends the batch. The core runs on until the trace's clock is at `reached`.
    #[inline]
    pub fn end(&mut self, reached: ArrivalCycle) {
        self.with_in_flight(|in_flight, timer| {
            in_flight.issue_recorded(timer);
            while in_flight.holds_up_core(timer, reached) && in_flight.tick(timer, u64::MAX) {}
        });
        self.core.run_until(reached);
        if self.phase != Phase::Measured {
            self.device.counts = self.counts_before;
        }
    }

    /// Ends the run. Under the dataflow controller, the figures lack the requests in flight until this is called.
    pub fn finish(&mut self) {
        self.with_in_flight(InFlight::issue_recorded);
        while self.run_controller(u64::MAX) {}
        self.in_flight = None;
    }

    /// Times `batch` on a memory that protects nothing, with no need to move its data. It stands in for
    /// executing the batch, between [`begin`](Self::begin) and [`end`](Self::end), and keeps no latencies,
    /// wear or breakdown.
    #[inline(always)]
    pub fn play_unprotected(&mut self, batch: &Batch) {
        self.core.stop_explaining();
        for (direction, address, length) in batch.requests() {
            let line = LineAddr::containing(address);
            let issued = self.issue(direction, line);
            let slot = self.core.take_slot(direction);
            let mut done = issued;
            if direction == Direction::Read || length < LINE_BYTES {
                done = self.device.read(line, issued, done);
            }
            if direction == Direction::Write {
                done = self.device.write(false, line, issued, done);
            }
            self.core.answer(
                slot,
                direction,
                Milestones { answered: done, ..Milestones::default() },
                done,
            );
        }
    }

    /// For each core, its cycles from the end of the warm-up until it has finished and has every answer.
    pub fn cores(&self) -> Vec<Breakdown> {
        if self.phase == Phase::WarmUp {
            return vec![Breakdown::default(); self.cores.len()];
        }
        let cores = self.all_cores().zip(&self.finished);
        cores.map(|(core, finished)| finished.unwrap_or_else(|| core.breakdown())).collect()
    }

    /// The cycles of the core that finishes last.
    pub fn cycles(&self) -> u64 {
        self.cores().iter().map(Breakdown::cycles).max().unwrap_or(0)
    }

    /// The latencies and stalls of the requests that count.
    pub fn measured(&self) -> &Measured {
        &self.measured
    }

    /// How often each line was written since the warm-up, after which it counts no more. That includes overtime,
    /// since wear is judged against the time of the last core.
    pub fn take_wear(&mut self) -> WriteCounts {
        let mut wear = self.wear.take().unwrap_or_default();
        wear.count_pending();
        wear
    }

    /// What the memory has done for those requests.
    pub fn device_counts(&self) -> DeviceCounts {
        self.device.counts
    }

    /// The totals at equal numbers of requests and at the end, if it [keeps samples](Self::with_samples).
    pub fn samples(&self) -> Vec<Sample> {
        self.series.ending_with(self.sample(self.cycles()))
    }

    /// The host memory that grows as it runs.
    pub fn host_bytes(&self) -> u64 {
        self.wear.as_ref().map_or(0, WriteCounts::host_bytes)
            + self.in_flight.as_deref().map_or(0, InFlight::host_bytes)
    }

    /// The record of bus transfers, which is empty unless the timer was made with a tap.
    #[inline(always)]
    pub fn tap_mut(&mut self) -> &mut Tap {
        &mut self.tap
    }

    /// Whether an unprotected memory that took `baseline_cycles` for the same requests did no more than
    /// put them in its write queue, one in each cycle. It then has no time to compare with.
    pub fn was_only_queued(&self, baseline_cycles: u64) -> bool {
        let writes = self.measured.writes.count();
        self.measured.reads.count() == 0
            && writes <= self.queue_entries
            && baseline_cycles <= writes
    }

    /// Tells the tap more of the latest transfer.
    pub(crate) fn describe_transfer(&mut self, step: TransferStep) {
        match &mut self.in_flight {
            Some(in_flight) => in_flight.describe_transfer(step),
            None => self.tap.describe(step),
        }
    }

    /// Whether the step that it gave `stamp` had ended when the latest request was issued.
    pub(crate) fn has_ended(&self, stamp: Stamp) -> bool {
        match &self.in_flight {
            Some(in_flight) => in_flight.has_ended(stamp),
            None => stamp.0 <= self.request.issued,
        }
    }

    /// Does `work` if there is a dataflow controller.
    #[inline]
    fn with_in_flight<T: Default>(
        &mut self,
        work: impl FnOnce(&mut InFlight, &mut Self) -> T,
    ) -> T {
        let Some(mut in_flight) = self.in_flight.take() else { return T::default() };
        let result = work(&mut in_flight, self);
        self.in_flight = Some(in_flight);
        result
    }

    /// Issues the batch's next request, and says when.
    #[inline(always)]
    fn issue(&mut self, direction: Direction, line: LineAddr) -> u64 {
        if let Some(arrival) = self.arrivals.get(self.next_arrival) {
            self.core.run_until(*arrival);
        }
        self.next_arrival += 1;
        let issued = self.core.issue(|ready| self.device.room_at(direction, line, ready));
        if self.phase == Phase::Measured {
            if self.measured.requests == self.series.next_at {
                self.take_sample(issued);
            }
            self.measured.requests += 1;
        }
        issued
    }

    #[cold]
    fn take_sample(&mut self, cycle: u64) {
        self.series.add(self.sample(cycle - self.measured_from));
    }

    fn sample(&self, cycles: u64) -> Sample {
        let reads = &self.measured.reads;
        Sample {
            requests: self.measured.requests,
            cycles,
            device: self.device.counts,
            reads: reads.count(),
            read_cycles: reads.total(),
        }
    }

    /// Ends the selected core's time, though it may go on in [overtime](Phase::Overtime).
    pub fn finish_core(&mut self) {
        while self.in_flight.as_ref().is_some_and(|in_flight| in_flight.has_requests_of_core(self))
            && self.run_controller(u64::MAX)
        {}
        self.finished[self.core_number] = Some(self.core.breakdown());
    }

    /// Ends the warm-up, as the first batch after it does too. All cores wait until it has nothing in flight, and
    /// start together.
    #[cold]
    pub fn start_measuring(&mut self) {
        while self.in_flight.as_ref().is_some_and(|in_flight| in_flight.has_requests())
            && self.run_controller(u64::MAX)
        {}
        self.phase = Phase::Measured;
        self.measured_from = self.all_cores().map(Core::end).max().unwrap_or(0);
        self.core.start_measuring(self.measured_from);
        for core in &mut self.cores {
            core.start_measuring(self.measured_from);
        }
    }

    fn all_cores(&self) -> impl Iterator<Item = &Core> {
        let cores = self.cores.iter().enumerate();
        cores.map(|(number, core)| if number == self.core_number { &*self.core } else { core })
    }
}
