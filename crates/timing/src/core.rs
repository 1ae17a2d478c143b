//! A core that runs at the trace's own pace until memory holds it up.

use std::hint::select_unpredictable;

use sealmem_engine::Direction;

use crate::TimingModel;
use crate::arrival::ArrivalCycle;
use crate::breakdown::{Breakdown, Milestones, Stalls};

/// A core's clock starts here. Every time in a new timer is zero, which this makes long ago.
pub(crate) const FIRST_CYCLE: u64 = 1 << 34;

/// One of the last requests that a core has issued.
#[derive(Clone, Copy, Debug, Default)]
struct Slot {
    milestones: Milestones,
    /// For a read, the cycle of the trace's own clock that the core cannot pass until it has the answer.
    /// It is 0 for a write.
    window_end: u64,
    /// When the slot can take another request.
    free_at: u64,
}

#[derive(Clone, Debug)]
pub(crate) struct Core {
    /// The cycle that the core has reached on the trace's own clock, and how far behind it has fallen.
    reached: u64,
    stalled: u64,
    /// It issues at most one request in a cycle.
    next_issue: u64,
    /// How long it runs on past a read that is not answered, if the trace counts instructions.
    window_cycles: Option<u64>,
    /// A ring with a slot for each request that can be in flight.
    slots: Box<[Slot]>,
    /// The slot of the next request.
    next: usize,
    /// How many of the latest requests are still in the window.
    in_window: usize,
    /// The write that is answered last, which a fence waits for: when that is, and its slot.
    last_write: (u64, usize),
    /// When every request is answered and verified.
    all_verified: u64,
    measured_from: u64,
    /// Unless nobody will ask, what it has waited for.
    stalls: Option<Stalls>,
}

impl Core {
    pub(crate) fn new(model: &TimingModel) -> Self {
        let core = &model.core;
        Self {
            reached: 0,
            stalled: FIRST_CYCLE,
            next_issue: 0,
            window_cycles: (core.window > 0).then(|| core.window.div_ceil(core.width.max(1))),
            slots: vec![Slot::default(); core.outstanding.max(1) as usize].into(),
            next: 0,
            in_window: 0,
            last_write: (0, 0),
            all_verified: 0,
            measured_from: FIRST_CYCLE,
            stalls: Some(Stalls::default()),
        }
    }

    /// Makes it count all its cycles as its own, which takes the host less time.
    pub(crate) fn stop_explaining(&mut self) {
        self.stalls = None;
    }

    /// Runs on until the trace's clock is at `arrival`.
    #[inline(always)]
    pub(crate) fn run_until(&mut self, arrival: ArrivalCycle) {
        self.reached = self.reached.max(arrival.cycle());
        while self.in_window > 0 {
            let oldest = self.slot_before_next(self.in_window);
            let Slot { window_end, milestones, .. } = &self.slots[oldest];
            if *window_end > self.reached {
                break;
            } else if *window_end > 0 {
                self.stall(window_end + self.stalled, milestones.answered, oldest);
            }
            self.in_window -= 1;
        }
        if arrival.is_fenced() {
            let (answered, slot) = self.last_write;
            self.stall(self.now(), answered, slot);
        }
    }

    /// When it could issue its next request, if memory has room for it.
    #[inline(always)]
    pub(crate) fn earliest_issue(&self) -> u64 {
        self.now().max(self.next_issue).max(self.slots[self.next].free_at)
    }

    /// Issues a request, and says when. `room_at` tells when memory has room for one that is ready at a time.
    #[inline(always)]
    pub(crate) fn issue(&mut self, room_at: impl FnOnce(u64) -> u64) -> u64 {
        self.stalled += self.next_issue.saturating_sub(self.now());
        self.stall(self.now(), self.slots[self.next].free_at, self.next);
        let ready = self.now();
        let issued = room_at(ready);
        if issued > ready {
            self.stalled += issued - ready;
            if let Some(stalls) = &mut self.stalls {
                stalls.no_room += issued - ready;
            }
        }
        self.next_issue = issued + 1;
        issued
    }

    /// Gives the request that it has just issued a slot, and says which.
    #[inline(always)]
    pub(crate) fn take_slot(&mut self, direction: Direction) -> usize {
        let slot = self.next;
        let window = self.window_cycles.filter(|_| direction == Direction::Read);
        self.slots[slot].window_end = window.map_or(0, |cycles| self.reached + cycles);
        self.next = if slot + 1 == self.slots.len() { 0 } else { slot + 1 };
        if self.window_cycles.is_some() {
            // A request that has lost its slot was waited for then.
            self.in_window = self.slots.len().min(self.in_window + 1);
        }
        slot
    }

    pub(crate) fn next_slot(&self) -> usize {
        self.next
    }

    /// Whether it needs the answer to the read in `slot` to run on to `arrival`.
    pub(crate) fn leaves_window(&self, slot: usize, arrival: ArrivalCycle) -> bool {
        (1..=self.reached.max(arrival.cycle())).contains(&self.slots[slot].window_end)
    }

    /// The request in `slot` has those `milestones`, and is `verified` then.
    #[inline(always)]
    pub(crate) fn answer(
        &mut self,
        slot: usize,
        direction: Direction,
        milestones: Milestones,
        verified: u64,
    ) {
        self.slots[slot].milestones = milestones;
        self.slots[slot].free_at = verified;
        let is_last_write = (direction == Direction::Write) & (verified >= self.last_write.0);
        self.last_write = select_unpredictable(is_last_write, (verified, slot), self.last_write);
        self.all_verified = self.all_verified.max(verified);
    }

    /// The request in `slot` keeps that until `finished`, so that evictions and
    /// background steps cannot fall behind without bound.
    #[inline(always)]
    pub(crate) fn release(&mut self, slot: usize, finished: u64) {
        self.slots[slot].free_at = finished;
    }

    /// The writes so far are persistent only at `cycle`, which the next fence waits for.
    pub(crate) fn hold_fence_until(&mut self, cycle: u64) {
        self.last_write.0 = self.last_write.0.max(cycle);
    }

    /// The request in `slot` may keep that for an overflow's work, which ends at `end`.
    pub(crate) fn blame_overflow(&mut self, slot: usize, end: u64) {
        self.slots[slot].milestones.overflows = end;
    }

    /// Forgets its time so far, and goes on from `cycle`, by which it has nothing in flight.
    pub(crate) fn start_measuring(&mut self, cycle: u64) {
        self.stalled = cycle - self.reached;
        self.in_window = 0;
        self.measured_from = cycle;
        self.stalls = self.stalls.and(Some(Stalls::default()));
    }

    /// The cycle that it has reached on the trace's own clock.
    pub(crate) fn reached(&self) -> u64 {
        self.reached
    }

    /// When it has run all that it was given, and has every answer.
    pub(crate) fn end(&self) -> u64 {
        self.now().max(self.all_verified)
    }

    /// Its cycles from the start of measuring until its [end](Self::end).
    pub(crate) fn breakdown(&self) -> Breakdown {
        let mut ending = self.clone();
        for age in (1..=self.slots.len()).rev() {
            let slot = self.slot_before_next(age);
            ending.stall(ending.now(), self.slots[slot].milestones.answered, slot);
        }
        // Under speculation, the last verifications come after the last answers.
        let mut breakdown = ending.stalls.unwrap_or_default().by_cause();
        breakdown.crypto += self.end() - ending.now();
        breakdown.core = self.end() - self.measured_from - breakdown.cycles();
        breakdown
    }

    /// Waits over the cycles `from..to`, if there are any, for the request in `slot`.
    #[inline(always)]
    fn stall(&mut self, from: u64, to: u64, slot: usize) {
        if to > from {
            self.stalled += to - from;
            if let Some(stalls) = &mut self.stalls {
                stalls.charge(from, to, &self.slots[slot].milestones);
            }
        }
    }

    #[inline(always)]
    fn slot_before_next(&self, count: usize) -> usize {
        if count <= self.next { self.next - count } else { self.next + self.slots.len() - count }
    }

    #[inline(always)]
    fn now(&self) -> u64 {
        self.reached + self.stalled
    }
}
