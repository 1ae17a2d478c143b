//! Keeping a memory's bus transfers in the order of their times, for another simulator.

use sealmem_engine::{Direction, Line, LineAddr, Role};
use sealmem_trace::{Access, Kind};

/// Which time a transfer is given.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TapClock {
    /// When the model hands it to memory.
    Modelled,
    /// When its request arrived on the trace's own clock.
    Unstalled,
}

/// A line that crossed the bus.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Transfer {
    /// Its direction, address and time.
    pub access: Access,
    /// The rest, which only a [`TappedTimer`](crate::TappedTimer) fills in.
    pub step: TransferStep,
}

/// A transfer as a step of its request.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct TransferStep {
    /// Its number among all of the memory's steps, which include those of cryptography.
    pub id: u64,
    /// The number of its request's first step.
    pub request: u64,
    /// What its line holds.
    pub role: Role,
    /// The transfers that must end before it starts, directly or through cryptography. One of an earlier request is among
    /// them only if the model had not finished it when this request was issued.
    pub waits_for: Vec<u64>,
    /// Whether its request's answer waits for it.
    pub is_critical: bool,
    /// The bytes of its line.
    pub content: Line,
}

impl TransferStep {
    const UNKNOWN: Self = Self {
        id: 0,
        request: 0,
        role: Role::Data,
        waits_for: Vec::new(),
        is_critical: false,
        content: Line::ZERO,
    };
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
    transfers: Vec<Transfer>,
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
        let access = Access::new(kind, line.address()).with_time(time);
        self.transfers.push(Transfer { access, step: TransferStep::UNKNOWN });
    }

    /// Completes the transfer that it kept last.
    pub(crate) fn describe(&mut self, step: TransferStep) {
        if let Some(transfer) = self.transfers.last_mut().filter(|_| self.is_open) {
            transfer.step = step;
        }
    }

    /// Removes the transfers that no later one can come before, and returns them in order of time.
    pub fn take(&mut self) -> Vec<Transfer> {
        self.transfers.sort_by_key(|transfer| transfer.access.time());
        let settled =
            self.transfers.partition_point(|transfer| transfer.access.time() <= self.latest);
        self.transfers.drain(..settled).collect()
    }
}
