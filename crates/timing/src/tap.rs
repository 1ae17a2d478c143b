//! Keeping a memory's bus transfers in the order of their times, for another simulator.

use sealmem_engine::{Direction, Event, Line, LineAddr, Observer, Probe, Stamp};
use sealmem_trace::{Access, Kind};

use crate::Timer;

/// Which time a transfer is given.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TapClock {
    /// When the model hands it to memory.
    Modelled,
    /// When its request arrived on the trace's own clock.
    Unstalled,
}

/// The cycles of one transfer.
#[derive(Clone, Copy, Debug)]
pub(crate) struct TransferTimes {
    /// When its request arrived on the trace's own clock.
    pub(crate) arrived: u64,
    /// When that request was issued.
    pub(crate) issued: u64,
    /// When the line was handed to memory.
    pub(crate) handed: u64,
}

/// A record of a memory's bus transfers, with their times.
#[derive(Debug, Default)]
pub struct Tap {
    /// `None` unless transfers are wanted.
    clock: Option<TapClock>,
    /// Only in a batch that is measured.
    pub(crate) is_open: bool,
    /// The time of the first request, and that of the latest, before which no more transfers can come.
    first: Option<u64>,
    latest: u64,
    transfers: Vec<(Access, Line)>,
}

impl Tap {
    pub(crate) fn new(clock: Option<TapClock>) -> Self {
        Self { clock, ..Self::default() }
    }

    pub(crate) fn begin(&mut self, is_measured: bool) {
        self.is_open = self.clock.is_some() && is_measured;
    }

    /// Stops recording, and lets [`take`](Self::take) return all that is left.
    pub fn close(&mut self) {
        self.clock = None;
        self.is_open = false;
        self.latest = u64::MAX;
    }

    #[cold]
    pub(crate) fn keep(&mut self, direction: Direction, line: LineAddr, times: TransferTimes) {
        let (request, time) = if self.clock == Some(TapClock::Modelled) {
            (times.issued, times.handed)
        } else {
            (times.arrived, times.arrived)
        };
        let first = *self.first.get_or_insert(request);
        let kind = if direction == Direction::Write { Kind::Write } else { Kind::Read };
        // Of several cores, one may issue a little before another that had to wait for room.
        self.latest = self.latest.max(request.saturating_sub(first));
        let time = self.latest.max(time.saturating_sub(first));
        self.transfers.push((Access::new(kind, line.address()).with_time(time), Line::ZERO));
    }

    /// Adds the bytes of the transfer that it kept last.
    pub(crate) fn keep_content(&mut self, content: &Line) {
        if let Some((_, kept)) = self.transfers.last_mut().filter(|_| self.is_open) {
            *kept = *content;
        }
    }

    /// Removes the transfers that no later one can come before, and returns them in order of time, each
    /// with its content.
    pub fn take(&mut self) -> Vec<(Access, Line)> {
        self.transfers.sort_by_key(|(access, _)| access.time());
        let settled = self.transfers.partition_point(|(access, _)| access.time() <= self.latest);
        self.transfers.drain(..settled).collect()
    }
}

/// A timer whose tap also gets the content of each transfer.
#[derive(Debug)]
pub struct TappedTimer(pub Timer);

impl Observer for TappedTimer {
    const SCHEDULES: bool = true;
    const PROBES: bool = true;

    fn observe(&mut self, event: Event) {
        self.schedule(event, &[]);
    }

    #[inline(never)]
    fn schedule(&mut self, event: Event, after: &[Stamp]) -> Stamp {
        self.0.schedule(event, after)
    }

    /// The probe of a transfer comes straight after its event.
    #[inline(never)]
    fn probe(&mut self, probe: &Probe) {
        if let Probe::Transfer { content, .. } = probe {
            self.0.keep_content(content);
        }
    }
}
