//! A timer that also tells its tap what each transfer holds and waits for.

use std::collections::VecDeque;

use sealmem_engine::{Event, Graph, GraphStep, Observer, Probe, Stamp};

use crate::{Timer, TransferStep};

/// A step is forgotten once it has ended and this many have followed it. The margin is for several cores, one of which
/// may issue a little before another.
const REMEMBERED_STEPS: usize = 1 << 14;

/// A timer whose [tap](crate::Tap) gets a [`TransferStep`] with each transfer.
///
/// Its stamps are the ids of a [`Graph`]'s steps, and it translates them to the timer's own.
#[derive(Debug)]
pub struct TappedTimer {
    /// The timer.
    pub timer: Timer,
    graph: Graph,
    /// The recent steps, in the order of their ids.
    recent: VecDeque<RecentStep>,
    /// The id of the first of those.
    first_id: u64,
    /// The id of the latest request, and whether its answer is yet to come.
    request: u64,
    is_before_answer: bool,
    /// The latest transfer, until a probe gives its content.
    transfer: Option<TransferStep>,
}

#[derive(Debug)]
struct RecentStep {
    /// The timer's stamp for it.
    end: Stamp,
    /// The transfers that a step waits for by waiting for this one.
    transfers: Vec<u64>,
}

impl TappedTimer {
    /// Wraps a `timer` that was made with a tap.
    pub fn new(timer: Timer) -> Self {
        Self {
            timer,
            graph: Graph::new(),
            recent: VecDeque::new(),
            first_id: 1,
            request: 0,
            is_before_answer: false,
            transfer: None,
        }
    }

    fn recent_step(&self, id: u64) -> Option<&RecentStep> {
        self.recent.get(id.checked_sub(self.first_id)? as usize)
    }

    /// The nearest transfers that `step` waits for. One of an earlier request counts only if it is still under way, or
    /// the list would grow with every update of the root.
    fn transfers_before(&self, step: &GraphStep) -> Vec<u64> {
        let inputs = step.after.iter().filter_map(|input| self.recent_step(input.0));
        let mut ids: Vec<_> = inputs.flat_map(|input| &input.transfers).copied().collect();
        let is_under_way =
            |id| self.recent_step(id).is_some_and(|earlier| !self.timer.has_ended(earlier.end));
        ids.retain(|id| *id > self.request || is_under_way(*id));
        ids.sort_unstable();
        ids.dedup();
        ids
    }

    fn remember(&mut self, step: &GraphStep, end: Stamp) {
        let id = step.stamp.0;
        let mut transfers = self.transfers_before(step);
        match step.event {
            Event::Request { .. } => {
                self.request = id;
                self.is_before_answer = true;
            }
            Event::Done => self.is_before_answer = false,
            Event::Transfer { role, .. } if self.timer.tap_mut().is_open => {
                let waits_for = std::mem::replace(&mut transfers, vec![id]);
                self.transfer = Some(TransferStep {
                    id,
                    request: self.request,
                    role,
                    waits_for,
                    is_critical: self.is_before_answer,
                    content: Default::default(),
                });
            }
            _ => {}
        }
        self.recent.push_back(RecentStep { end, transfers });
        while self.recent.len() > REMEMBERED_STEPS && self.timer.has_ended(self.recent[0].end) {
            self.recent.pop_front();
            self.first_id += 1;
        }
    }
}

impl Observer for TappedTimer {
    const SCHEDULES: bool = true;
    const PROBES: bool = true;

    fn observe(&mut self, event: Event) {
        self.schedule(event, &[]);
    }

    #[inline(never)]
    fn schedule(&mut self, event: Event, after: &[Stamp]) -> Stamp {
        let inputs = after.iter().filter_map(|input| self.recent_step(input.0));
        let ends: Vec<_> = inputs.map(|input| input.end).collect();
        let end = self.timer.schedule(event, &ends);
        let id = self.graph.schedule(event, after);
        // A join of fewer than two steps is no step of its own.
        if let Some(step) = self.graph.take().pop() {
            self.remember(&step, end);
        }
        id
    }

    /// The probe of a transfer comes straight after its event.
    #[inline(never)]
    fn probe(&mut self, probe: &Probe) {
        if let Probe::Transfer { content, .. } = probe
            && let Some(transfer) = self.transfer.take()
        {
            self.timer.describe_transfer(TransferStep { content: *content, ..transfer });
        }
    }
}
