//! Timing requests whose answers come from the dataflow controller, late and out of order.
//!
//! The engine serves one request at a time. Its steps are recorded, and each is timed once its inputs are. Those on the
//! tree are left out, since the controller does that work on a tree of its own.

use std::collections::VecDeque;
use std::mem;

use sealmem_engine::integrity_tree::dataflow::{self, Effect};
use sealmem_engine::{Config, Direction, Event, Line, LineAddr, Role, Stamp};

use super::steps::Request;
use super::{Phase, Timer};
use crate::controller::ClockedController;
use crate::{ArrivalCycle, TimingModel, TransferStep};

/// The controller, and the requests that have yet to be timed to their ends.
#[derive(Debug)]
pub(super) struct InFlight {
    controller: ClockedController,
    first_data_line: u64,
    lines_per_leaf: u64,
    /// The steps of the request that the engine is serving.
    recording: VecDeque<RecordedStep>,
    /// Oldest first.
    requests: Vec<Pending>,
    ends: StepEnds,
}

#[derive(Debug)]
struct RecordedStep {
    number: u64,
    event: Event,
    after: Vec<Stamp>,
    /// For a transfer that a tap wants.
    transfer: Option<Box<TransferStep>>,
}

/// When recent steps end, by their numbers. Those that it has dropped ended in the past.
#[derive(Debug)]
struct StepEnds {
    first: u64,
    ends: VecDeque<Option<u64>>,
}

/// A request that has been issued.
#[derive(Debug)]
struct Pending {
    /// The number of its first step.
    id: u64,
    core: usize,
    phase: Phase,
    is_tapped: bool,
    leaf: u64,
    request: Request,
    /// Those that have no time yet.
    steps: VecDeque<RecordedStep>,
    /// When its counter block is on chip, when that is trusted, and when the tree has its change.
    fetched: Option<u64>,
    verified: Option<u64>,
    finished: Option<u64>,
    /// Whether a speculative core has its data already.
    is_used_early: bool,
}

impl StepEnds {
    fn add(&mut self) -> u64 {
        self.ends.push_back(None);
        self.first + self.ends.len() as u64 - 1
    }

    fn set(&mut self, number: u64, end: u64) {
        self.ends[(number - self.first) as usize] = Some(end);
    }

    /// When the last of `steps` ends, if all have a time.
    fn latest(&self, steps: &[Stamp]) -> Option<u64> {
        let mut recent = steps.iter().filter_map(|step| step.0.checked_sub(self.first));
        recent.try_fold(0, |latest, place| Some(self.ends[place as usize]?.max(latest)))
    }

    fn drop_until(&mut self, cycle: u64) {
        while self.ends.pop_front_if(|end| end.is_some_and(|end| end <= cycle)).is_some() {
            self.first += 1;
        }
    }
}

impl Pending {
    /// When the controller has given what `event` needs, if it has.
    fn counter_ready(&self, event: Event) -> Option<u64> {
        match event {
            Event::Pad { direction, .. } | Event::Tag { direction, .. } => match direction {
                Direction::Read => self.fetched,
                Direction::Write => self.verified,
            },
            Event::Done => self.finished,
            _ => Some(0),
        }
    }

    /// Any block will do that is not blank.
    fn update(&self) -> dataflow::Request {
        dataflow::Request::Update { leaf: self.leaf, block: Line::from_words([self.id; 8]) }
    }
}

impl InFlight {
    pub(super) fn new(model: &TimingModel, config: &Config) -> Option<Self> {
        Some(Self {
            controller: ClockedController::new(model, config)?,
            first_data_line: LineAddr::containing(config.base).number(),
            lines_per_leaf: config.scheme.parts()?.counters.format().arity() as u64,
            recording: VecDeque::new(),
            requests: Vec::new(),
            ends: StepEnds { first: 1, ends: VecDeque::new() },
        })
    }

    pub(super) fn host_bytes(&self) -> u64 {
        self.controller.host_bytes()
    }

    /// Keeps what the tap is to know of the transfer that was recorded last.
    pub(super) fn describe_transfer(&mut self, transfer: TransferStep) {
        if let Some(step) = self.recording.back_mut() {
            step.transfer = Some(Box::new(transfer));
        }
    }

    pub(super) fn has_ended(&self, step: Stamp) -> bool {
        step.0 < self.ends.first
    }

    /// Keeps a step of the request in progress, and names it.
    pub(super) fn record(&mut self, timer: &mut Timer, event: Event, after: &[Stamp]) -> Stamp {
        let after = Vec::from_iter(after.iter().copied().filter(|step| *step != Stamp::START));
        match event {
            Event::Request { .. } => self.issue_recorded(timer),
            _ if self.recording.is_empty() => return Stamp::START,
            Event::Join if after.len() < 2 => return after.first().copied().unwrap_or_default(),
            Event::Lookup { .. }
            | Event::Hash { .. }
            | Event::Verified { .. }
            | Event::Eviction { .. } => return Stamp::START,
            _ => {}
        }
        let number = self.ends.add();
        self.recording.push_back(RecordedStep { number, event, after, transfer: None });
        let is_node = matches!(event, Event::Transfer { role: Role::Tree(_), .. });
        if is_node { Stamp::START } else { Stamp(number) }
    }

    /// Issues the request that was recorded, once the core can, and hands it to the controller.
    pub(super) fn issue_recorded(&mut self, timer: &mut Timer) {
        let mut steps = mem::take(&mut self.recording);
        let Some(RecordedStep { number: id, event: Event::Request { direction, line }, .. }) =
            steps.pop_front()
        else {
            return;
        };
        let arrival = timer.arrivals.get(timer.next_arrival).copied().unwrap_or_default();
        while self.holds_up_issue(timer, arrival) && self.tick(timer, u64::MAX) {}
        timer.core.run_until(arrival);
        self.run_until(timer, timer.core.earliest_issue());
        let issued = timer.start_request(direction, line);
        let request = mem::replace(&mut timer.request, Request::before_first());
        self.run_until(timer, issued);
        self.ends.set(id, issued);

        let mut pending = Pending {
            id,
            core: timer.core_number,
            phase: timer.phase,
            is_tapped: timer.tap.is_open,
            leaf: line.number().wrapping_sub(self.first_data_line) / self.lines_per_leaf,
            request,
            fetched: None,
            verified: None,
            finished: None,
            is_used_early: false,
            steps,
        };
        let has_pad = pending.steps.iter().any(|step| matches!(step.event, Event::Pad { .. }));
        if pending.leaf >= self.controller.geometry().leaves() {
            // It passes through, unprotected.
            pending.finished = Some(0);
        } else if direction == Direction::Write && !has_pad {
            // A tree alone is written with no counter to read first.
            pending.verified = Some(0);
            self.controller.submit(issued, id, pending.update());
        } else {
            self.controller.submit(issued, id, dataflow::Request::Verify { leaf: pending.leaf });
        }
        self.requests.push(pending);
        if !self.tick(timer, self.controller.now()) {
            self.time_ready_steps(timer);
        }
    }

    /// Whether the selected core cannot run on to `arrival` before it has an answer that is not known yet.
    pub(super) fn holds_up_core(&self, timer: &Timer, arrival: ArrivalCycle) -> bool {
        self.of_selected_core(timer).any(|pending| {
            let request = &pending.request;
            if request.is_write {
                arrival.is_fenced()
            } else {
                !pending.is_used_early && timer.core.leaves_window(request.slot, arrival)
            }
        })
    }

    /// The same, or whether it then has no slot for a request.
    pub(super) fn holds_up_issue(&self, timer: &Timer, arrival: ArrivalCycle) -> bool {
        let next_slot = timer.core.next_slot();
        self.holds_up_core(timer, arrival)
            || self.of_selected_core(timer).any(|pending| pending.request.slot == next_slot)
    }

    pub(super) fn has_requests(&self) -> bool {
        !self.requests.is_empty()
    }

    pub(super) fn has_requests_of_core(&self, timer: &Timer) -> bool {
        self.of_selected_core(timer).next().is_some()
    }

    fn run_until(&mut self, timer: &mut Timer, cycle: u64) {
        while self.tick(timer, cycle) {}
    }

    /// Takes the controller's steps of the next cycle that has any, unless that is after `limit`. Says whether it did.
    pub(super) fn tick(&mut self, timer: &mut Timer, mut limit: u64) -> bool {
        let mut has_stepped = false;
        while let Some((cycle, step)) = self.controller.next_step()
            && cycle <= limit
        {
            limit = cycle;
            has_stepped = true;
            if let Some(Effect::Took(id, _)) = self.controller.take(cycle, step, &mut timer.device)
                && let Some(pending) = self.requests.iter_mut().find(|pending| pending.id == id)
                && pending.fetched.is_none()
            {
                let arrived = self.controller.arrival(pending.leaf, 0);
                pending.request.milestones.counters = arrived;
                pending.fetched = Some(arrived.max(cycle));
            }
            while let Some(answer) = self.controller.take_answer() {
                self.hear(answer.id, answer.after.0.max(cycle));
            }
        }
        if has_stepped {
            self.time_ready_steps(timer);
        }
        has_stepped
    }

    fn of_selected_core(&self, timer: &Timer) -> impl Iterator<Item = &Pending> {
        let core = timer.core_number;
        self.requests.iter().filter(move |pending| pending.core == core)
    }

    /// The controller answers request `id` at `cycle`. A write verifies its counter block, and then updates it.
    fn hear(&mut self, id: u64, cycle: u64) {
        let Some(pending) = self.requests.iter_mut().find(|pending| pending.id == id) else {
            return;
        };
        if pending.verified.is_some() {
            pending.finished = Some(cycle);
            return;
        }
        pending.verified = Some(cycle);
        let ancestors = 1..self.controller.geometry().root_level();
        let arrivals = ancestors.map(|level| self.controller.arrival(pending.leaf, level));
        pending.request.milestones.tree = arrivals.filter(|at| *at <= cycle).max().unwrap_or(0);
        if pending.request.is_write {
            self.controller.submit(cycle, id, pending.update());
        } else {
            pending.finished = Some(cycle);
        }
    }

    /// Times all that can be, with the timer turned to each request in turn.
    fn time_ready_steps(&mut self, timer: &mut Timer) {
        let core = timer.core_number;
        let phase = timer.phase;
        let is_tapped = timer.tap.is_open;
        for pending in &mut self.requests {
            timer.select(pending.core);
            timer.phase = pending.phase;
            timer.tap.is_open = pending.is_tapped;
            mem::swap(&mut timer.request, &mut pending.request);
            time_steps(timer, pending, &mut self.ends);
            mem::swap(&mut timer.request, &mut pending.request);
        }
        timer.select(core);
        timer.phase = phase;
        timer.tap.is_open = is_tapped;
        self.requests.retain(|pending| !pending.steps.is_empty());
        self.ends.drop_until(self.controller.now());
    }
}

/// Times the steps of `pending` in order, until one lacks an input.
fn time_steps(timer: &mut Timer, pending: &mut Pending, ends: &mut StepEnds) {
    while let Some(step) = pending.steps.front() {
        let Some(inputs) = ends.latest(&step.after) else { return };
        let Some(counter) = pending.counter_ready(step.event) else {
            if step.event == Event::Done && !pending.is_used_early {
                pending.is_used_early = timer.use_early();
            }
            return;
        };
        let end = match step.event {
            Event::Transfer { direction, role: Role::Tree(_), line } => {
                timer.count_untimed(direction, line);
                0
            }
            Event::Done => {
                timer.request.complete_no_sooner_than(counter);
                timer.time(Event::Done, 0)
            }
            event => timer.time(event, inputs.max(counter)),
        };
        ends.set(step.number, end);
        if let Some(transfer) = pending.steps.pop_front().and_then(|step| step.transfer) {
            timer.tap.describe(*transfer);
        }
    }
    timer.release();
}
