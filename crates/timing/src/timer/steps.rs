//! When each step of a request ends.

use sealmem_engine::{Direction, Event, LineAddr, Observer, Role, Stamp};

use super::{Phase, Timer};
use crate::breakdown::Milestones;
use crate::controller::Walker;
use crate::core::FIRST_CYCLE;
use crate::tap::TransferTimes;

/// The request in progress.
#[derive(Debug, Default)]
pub(super) struct Request {
    pub(super) is_write: bool,
    /// Its place in its core.
    pub(super) slot: usize,
    pub(super) issued: u64,
    /// Nothing more of it starts before this: its issue, and later its answer.
    earliest_start: u64,
    /// When it is answered and verified.
    verified: u64,
    /// Whether an epoch holds it. The work that it leaves for the epoch's end does not wait for its answer.
    is_held: bool,
    /// When all of it so far is done.
    completion_cycle: u64,
    /// When its data is decrypted.
    decrypted: u64,
    pub(super) milestones: Milestones,
    /// Whether a counter has overflowed, so that its steps since then are the overflow's.
    has_overflowed: bool,
    /// Whether it has its answer, and the core is yet to hear when its later work ends.
    holds_slot: bool,
}

impl Request {
    /// A stand-in for the steps that come before the first request, such as those of a fence.
    pub(super) fn before_first() -> Self {
        Self { issued: FIRST_CYCLE, earliest_start: FIRST_CYCLE, ..Self::default() }
    }

    pub(super) fn complete_no_sooner_than(&mut self, cycle: u64) {
        self.completion_cycle = self.completion_cycle.max(cycle);
    }

    /// When a speculative core has the data of this read.
    #[inline(always)]
    fn usable(&self) -> u64 {
        self.decrypted.max(self.milestones.data).max(self.issued)
    }
}

impl Timer {
    #[inline(always)]
    pub(super) fn start_request(&mut self, direction: Direction, line: LineAddr) -> u64 {
        self.release();
        let issued = self.issue(direction, line);
        let is_write = direction == Direction::Write;
        let queues = if is_write { 0 } else { self.device.writing_until(line) };
        self.request = Request {
            is_write,
            slot: self.core.take_slot(direction),
            issued,
            earliest_start: issued,
            completion_cycle: issued,
            milestones: Milestones { queues, ..Milestones::default() },
            ..Request::default()
        };
        self.walker.next_request(issued);
        issued
    }

    #[inline(always)]
    fn answer(&mut self) -> u64 {
        if self.request.has_overflowed {
            self.note_overflow();
        }
        let request = &mut self.request;
        let verified = request.completion_cycle;
        let answered =
            if self.is_speculative && !request.is_write { request.usable() } else { verified };
        let (direction, latencies) = if request.is_write {
            (Direction::Write, &mut self.measured.writes)
        } else {
            (Direction::Read, &mut self.measured.reads)
        };
        if self.phase == Phase::Measured {
            latencies.add(answered - request.issued);
        }
        let milestones =
            Milestones { overflows: self.overflows_end, answered, ..request.milestones };
        self.core.answer(request.slot, direction, milestones, verified);
        request.verified = verified;
        if !request.is_held {
            request.earliest_start = verified;
        }
        request.holds_slot = true;
        verified
    }

    /// Lets a speculative core go on from a read that is not verified yet, and says whether it did.
    pub(super) fn use_early(&mut self) -> bool {
        let request = &self.request;
        let is_usable = self.is_speculative && !request.is_write;
        if is_usable {
            let answered = request.usable();
            let milestones = Milestones { answered, ..request.milestones };
            self.core.answer(request.slot, Direction::Read, milestones, answered);
        }
        is_usable
    }

    /// The request has no more steps, so its core can be told when it gets the slot back.
    #[inline(always)]
    pub(super) fn release(&mut self) {
        if self.request.holds_slot {
            self.request.holds_slot = false;
            if self.request.has_overflowed {
                self.note_overflow();
                self.core.blame_overflow(self.request.slot, self.overflows_end);
            }
            let Request { slot, verified, completion_cycle, .. } = self.request;
            self.core.release(slot, self.walker.release(verified, completion_cycle));
        }
    }

    #[cold]
    fn note_overflow(&mut self) {
        self.overflows_end = self.overflows_end.max(self.request.completion_cycle);
    }

    #[inline(always)]
    fn read(&mut self, role: Role, line: LineAddr, ready: u64) -> u64 {
        let arrived = self.device.read(line, self.request.issued, ready);
        self.note_arrival(role, line, ready, arrived)
    }

    #[inline(always)]
    fn note_arrival(&mut self, role: Role, line: LineAddr, ready: u64, arrived: u64) -> u64 {
        let milestones = &mut self.request.milestones;
        let milestone = match role {
            Role::Data => &mut milestones.data,
            Role::Mac => &mut milestones.macs,
            Role::Tree(0) => &mut milestones.counters,
            _ => &mut milestones.tree,
        };
        *milestone = arrived.max(*milestone);
        self.tap_transfer(Direction::Read, line, ready);
        arrived
    }

    #[inline(always)]
    fn write(&mut self, role: Role, line: LineAddr, ready: u64) -> u64 {
        let is_node = matches!(role, Role::Tree(_) | Role::Region(_));
        let queued = self.device.write(is_node, line, self.request.issued, ready);
        if queued > ready {
            self.request.milestones.queues = queued;
        }
        self.wear_out(line);
        self.tap_transfer(Direction::Write, line, queued);
        queued
    }

    #[inline(always)]
    fn wear_out(&mut self, line: LineAddr) {
        if let Some(wear) = &mut self.wear
            && self.phase != Phase::WarmUp
        {
            wear.add(line);
        }
    }

    /// Counts a transfer of the engine's tree, whose time the dataflow controller's own transfers stand for.
    pub(super) fn count_untimed(&mut self, direction: Direction, line: LineAddr) {
        if direction == Direction::Write {
            self.wear_out(line);
        }
        self.tap_transfer(direction, line, self.request.earliest_start);
    }

    #[inline(always)]
    fn transfer_node(
        &mut self,
        direction: Direction,
        level: u8,
        line: LineAddr,
        ready: u64,
    ) -> u64 {
        let start = self.walker.admit(direction, level, ready);
        let done = if matches!(&self.walker, Walker::Serial(serial) if serial.prefetches()) {
            self.transfer_and_prefetch(direction, Role::Tree(level), line, start)
        } else {
            self.transfer(direction, Role::Tree(level), line, start)
        };
        self.walker.transferred(done);
        done
    }

    #[inline(never)]
    fn transfer_and_prefetch(
        &mut self,
        direction: Direction,
        role: Role,
        line: LineAddr,
        start: u64,
    ) -> u64 {
        let prefetched = match &self.walker {
            Walker::Serial(serial) if direction == Direction::Read => serial.prefetched(line),
            _ => None,
        };
        let done = match prefetched {
            Some(arrived) => self.note_arrival(role, line, start, arrived.max(start)),
            None => self.transfer(direction, role, line, start),
        };
        if let Walker::Serial(serial) = &mut self.walker {
            serial.prefetch_above(line, self.request.issued, &mut self.device);
        }
        done
    }

    #[inline(always)]
    fn transfer(&mut self, direction: Direction, role: Role, line: LineAddr, ready: u64) -> u64 {
        match direction {
            Direction::Read => self.read(role, line, ready),
            Direction::Write => self.write(role, line, ready),
        }
    }

    #[inline(always)]
    fn tap_transfer(&mut self, direction: Direction, line: LineAddr, handed: u64) {
        if self.tap.is_open {
            let issued = self.request.issued;
            let times = TransferTimes { arrived: self.core.reached(), issued, handed };
            self.tap.keep(direction, line, times);
        }
    }

    /// The entry is in the queue, and waits there for its tag.
    fn fill_tag(&mut self) -> u64 {
        let queued = self.request.completion_cycle;
        self.tag_filler_free = self.tag_filler_free.max(queued) + self.tag_fill_cycles;
        if self.phase == Phase::Measured {
            self.measured.tag_stall_cycles += self.tag_filler_free - queued;
        }
        self.tag_filler_free
    }

    #[inline(never)]
    fn record(&mut self, event: Event, after: &[Stamp]) -> Stamp {
        self.with_in_flight(|in_flight, timer| in_flight.record(timer, event, after))
    }

    /// When `event` ends, if its inputs are ready then.
    #[inline(always)]
    pub(super) fn time(&mut self, event: Event, inputs_ready: u64) -> u64 {
        let issued = self.request.issued;
        let ready = inputs_ready.max(self.request.earliest_start);
        let done = match event {
            // It is no work, so the request does not wait for it.
            Event::Join => return inputs_ready,
            Event::Request { direction, line } => self.start_request(direction, line),
            Event::Done => self.answer(),
            Event::Transfer { direction, role: Role::Tree(level), line } => {
                self.transfer_node(direction, level, line, ready)
            }
            Event::Transfer { direction, role, line } => {
                self.transfer(direction, role, line, ready)
            }
            Event::Pad { .. } | Event::Cipher { .. } => {
                self.request.decrypted = self.aes.run(issued, ready);
                self.request.decrypted
            }
            Event::Tag { role: Role::Tree(_), .. } | Event::Hash { .. } => self.walker.hash(ready),
            Event::Tag { .. } => self.tags.run(issued, ready),
            Event::Mac { .. } | Event::OwnHash => self.own_macs.run(issued, ready),
            Event::Verified { level } => {
                self.walker.verified(level, ready);
                ready
            }
            Event::Eviction { dirty: true, .. } | Event::Background => {
                self.walker.next_job();
                ready
            }
            Event::Overflow { .. } => {
                self.request.has_overflowed = true;
                ready
            }
            Event::TagStall => self.fill_tag(),
            Event::Held => {
                self.request.is_held = true;
                ready
            }
            Event::EpochEnd => {
                self.core.hold_fence_until(ready);
                ready
            }
            _ => ready,
        };
        self.request.completion_cycle = self.request.completion_cycle.max(done);
        done
    }
}

impl Observer for Timer {
    const SCHEDULES: bool = true;

    #[inline(always)]
    fn observe(&mut self, event: Event) {
        self.schedule(event, &[]);
    }

    #[inline(always)]
    fn schedule(&mut self, event: Event, after: &[Stamp]) -> Stamp {
        if self.in_flight.is_some() {
            std::hint::cold_path();
            return self.record(event, after);
        }
        Stamp(self.time(event, after.iter().fold(0, |latest, stamp| stamp.0.max(latest))))
    }
}
