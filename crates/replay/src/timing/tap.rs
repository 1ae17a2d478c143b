//! Keeping a memory's bus transfers in the order of their times, for another simulator.

use sealmem_engine::{Direction, Event, Line, LineAddr, Observer, Probe, Stamp};
use sealmem_trace::{Access, Kind};

use super::Timer;

/// Which time a transfer is given.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum TapClock {
    /// When the model hands it to memory.
    Modelled,
    /// When its request was due on the trace's own clock.
    Unstalled,
}

#[derive(Debug, Default)]
pub(crate) struct Tap {
    /// `None` unless transfers are wanted.
    clock: Option<TapClock>,
    /// Only in a round that is measured.
    pub(super) is_open: bool,
    /// The time of the first request, and that of the latest, before which no more transfers can come.
    first: Option<u64>,
    latest: u64,
    transfers: Vec<(Access, Line)>,
}

impl Tap {
    pub(super) fn new(clock: Option<TapClock>) -> Self {
        Self { clock, ..Self::default() }
    }

    pub(super) fn begin(&mut self, is_warm_up: bool) {
        self.is_open = self.clock.is_some() && !is_warm_up;
    }

    /// What follows is outside the figures.
    pub(crate) fn close(&mut self) {
        (self.clock, self.is_open, self.latest) = (None, false, u64::MAX);
    }

    /// The transfer's request was `due` and then `issued`, and it was `handed` to memory.
    #[cold]
    pub(super) fn keep(
        &mut self,
        direction: Direction,
        line: LineAddr,
        [due, issued, handed]: [u64; 3],
    ) {
        let (request, time) =
            if self.clock == Some(TapClock::Modelled) { (issued, handed) } else { (due, due) };
        let first = *self.first.get_or_insert(request);
        let kind = if direction == Direction::Write { Kind::Write } else { Kind::Read };
        self.latest = request - first;
        self.transfers
            .push((Access::new(kind, line.address()).with_time(time - first), Line::ZERO));
    }

    /// Those that no later one can come before.
    pub(crate) fn take(&mut self) -> Vec<(Access, Line)> {
        self.transfers.sort_by_key(|(access, _)| access.time());
        let settled = self.transfers.partition_point(|(access, _)| access.time() <= self.latest);
        self.transfers.drain(..settled).collect()
    }
}

/// A timer whose tap also gets the content of each transfer.
#[derive(Debug)]
pub(crate) struct TappedTimer(pub(crate) Timer);

impl Observer for TappedTimer {
    const SCHEDULES: bool = true;
    const PROBES: bool = true;

    fn observe(&mut self, event: Event) {
        self.schedule(event, Stamp::START);
    }

    #[inline(never)]
    fn schedule(&mut self, event: Event, after: Stamp) -> Stamp {
        self.0.schedule(event, after)
    }

    /// The probe of a transfer comes straight after its event.
    #[inline(never)]
    fn probe(&mut self, probe: &Probe) {
        let tap = &mut self.0.tap;
        if tap.is_open
            && let Probe::Transfer { content, .. } = probe
            && let Some((_, kept)) = tap.transfers.last_mut()
        {
            *kept = *content;
        }
    }
}
