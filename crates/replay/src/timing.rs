//! The timing model: an observer whose stamps are cycles of the core.
//!
//! Each event starts once what it waits for is done and its resource is free. Resources are booked in
//! the order of the events, which is that of the trace.

mod controller;
mod core;
mod device;
mod latencies;
mod model;
mod recovery;
mod resource;
mod tap;

use sealmem_engine::{
    Config, Direction, Event, LINE_BYTES, LineAddr, Observer, Role, Stamp, TagFill,
};

use self::controller::Walker;
use self::core::Core;
use self::device::Device;
pub(crate) use self::latencies::Latencies;
pub use self::model::TimingModel;
pub(crate) use self::model::{ControllerKind, DeviceKind};
use self::resource::Rate;
pub(crate) use self::tap::{Tap, TapClock, TappedTimer};
use crate::round::Round;

/// What a [`Timer`] has measured since the warm-up.
#[derive(Clone, Debug, Default)]
pub(crate) struct Measured {
    pub(crate) reads: Latencies,
    pub(crate) writes: Latencies,
    pub(crate) tag_stall_cycles: u64,
}

/// A pool of like units.
#[derive(Debug)]
struct Units {
    starts: Rate,
    latency: u64,
}

impl Units {
    fn new(latency: u64, units: u64) -> Self {
        Self { starts: Rate::new(latency.div_ceil(units)), latency }
    }

    #[inline(always)]
    fn run(&mut self, issued: u64, ready: u64) -> u64 {
        self.starts.start(issued, ready) + self.latency
    }
}

#[derive(Debug)]
pub(crate) struct Timer {
    core: Core,
    device: Device,
    pads: Units,
    tags: Units,
    walker: Walker,
    /// The write queue's entries for data.
    queue_entries: u64,
    tag_fill_cycles: u64,
    /// When the write queue can next be given a tag.
    tag_filler_free: u64,
    /// The request in progress, and when it was issued.
    request: (Direction, u64),
    /// Nothing more of this request starts before this.
    floor: u64,
    /// When all of it so far is done.
    horizon: u64,
    pub(crate) measured: Measured,
    pub(crate) tap: Tap,
}

impl Timer {
    pub(crate) fn new(model: &TimingModel, config: &Config, tap: Option<TapClock>) -> Self {
        let parts = config.scheme.parts();
        let (tag_cycles, tag_units) = model.data_tag_units(parts);
        Self {
            core: Core::new(model),
            device: Device::new(model, config.queue),
            pads: Units::new(model.crypto.aes_cycles, model.crypto.aes_units),
            tags: Units::new(tag_cycles, tag_units),
            walker: Walker::new(model, config),
            queue_entries: config.queue.data_entries.into(),
            tag_fill_cycles: model.write_queue.tag_cycles,
            tag_filler_free: 0,
            request: (Direction::Read, 0),
            floor: 0,
            horizon: 0,
            measured: Measured::default(),
            tap: Tap::new(tap),
        }
    }

    /// The requests of `round` come next.
    pub(crate) fn begin(&mut self, round: &Round) {
        self.core.expect(&round.dues);
        self.tap.begin(round.is_warm_up);
    }

    /// They have all been served.
    pub(crate) fn end(&mut self, round: &Round) {
        self.core.run_until(round.end);
        if round.is_warm_up {
            self.core.start_measuring();
            self.measured = Measured::default();
        }
    }

    /// Times `round` on a memory that protects nothing, with no need to move its data. It keeps no
    /// latencies.
    #[inline(always)]
    pub(crate) fn play_unprotected(&mut self, round: &Round) {
        self.begin(round);
        for (direction, address, length) in round.batch.requests() {
            let (line, issued) = (LineAddr::containing(address), self.core.issue(self.horizon));
            let mut done = issued;
            if direction == Direction::Read || length < LINE_BYTES {
                done = self.device.transfer((Direction::Read, Role::Data), line, issued, done);
            }
            if direction == Direction::Write {
                done = self.device.transfer((Direction::Write, Role::Data), line, issued, done);
            }
            self.core.answer(direction, done);
            self.horizon = done;
        }
        self.end(round);
    }

    /// From the end of the warm-up until the core has finished and every request is answered.
    pub(crate) fn cycles(&self) -> u64 {
        self.core.cycles()
    }

    /// Whether an unprotected memory that took `baseline_cycles` for the same requests did no more than
    /// put them in its write queue, one in each cycle. It then has no time to compare with.
    pub(crate) fn was_only_queued(&self, baseline_cycles: u64) -> bool {
        let writes = self.measured.writes.count();
        self.measured.reads.count() == 0
            && writes <= self.queue_entries
            && baseline_cycles <= writes
    }

    #[inline(always)]
    fn issue(&mut self, direction: Direction) -> u64 {
        let issued = self.core.issue(self.walker.release(self.floor, self.horizon));
        (self.request, self.floor, self.horizon) = ((direction, issued), issued, issued);
        self.walker.next_request(issued);
        issued
    }

    #[inline(always)]
    fn answer(&mut self) -> u64 {
        let ((direction, issued), done) = (self.request, self.horizon);
        self.core.answer(direction, done);
        match direction {
            Direction::Read => self.measured.reads.add(done - issued),
            Direction::Write => self.measured.writes.add(done - issued),
        }
        self.walker.answer();
        self.floor = done;
        done
    }

    #[inline(always)]
    fn transfer(
        &mut self,
        (direction, role): (Direction, Role),
        line: LineAddr,
        ready: u64,
    ) -> u64 {
        let done = self.device.transfer((direction, role), line, self.request.1, ready);
        if self.tap.is_open {
            // A write may have had to wait for room in the queue.
            let handed = if direction == Direction::Read { ready } else { done };
            self.tap.keep(direction, line, [self.core.reached(), self.request.1, handed]);
        }
        done
    }

    /// The entry is in the queue, and waits there for its tag.
    fn fill_tag(&mut self) -> u64 {
        self.tag_filler_free = self.tag_filler_free.max(self.horizon) + self.tag_fill_cycles;
        self.measured.tag_stall_cycles += self.tag_filler_free - self.horizon;
        self.tag_filler_free
    }
}

impl Observer for Timer {
    const SCHEDULES: bool = true;

    #[inline(always)]
    fn observe(&mut self, event: Event) {
        self.schedule(event, Stamp::START);
    }

    #[inline(always)]
    fn schedule(&mut self, event: Event, after: Stamp) -> Stamp {
        let (issued, ready) = (self.request.1, after.0.max(self.floor));
        let done = match event {
            Event::Request { direction, .. } => self.issue(direction),
            Event::Done => self.answer(),
            Event::Transfer { direction, role: role @ Role::Tree(level), line } => {
                let start = self.walker.admit(direction, level, ready);
                let done = self.transfer((direction, role), line, start);
                self.walker.transferred(done);
                done
            }
            Event::Transfer { direction, role, line } => {
                self.transfer((direction, role), line, ready)
            }
            Event::Pad { .. } => self.pads.run(issued, ready),
            Event::Tag { role: Role::Tree(level), .. } | Event::Hash { level, .. } => {
                self.walker.hash(level, ready)
            }
            Event::Tag { .. } => self.tags.run(issued, ready),
            Event::Verified { level } => {
                self.walker.verified(level, ready);
                ready
            }
            Event::Eviction { dirty: true, .. } | Event::Background => {
                self.walker.next_job(event != Event::Background);
                ready
            }
            Event::RootTag(TagFill::Ready) => ready,
            Event::RootTag(_) => self.fill_tag(),
            _ => ready,
        };
        self.horizon = self.horizon.max(done);
        Stamp(done)
    }
}
