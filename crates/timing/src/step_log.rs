//! A memory's steps, written down so that a [`Timer`](crate::Timer) can time them later and on another thread.

use sealmem_engine::{Direction, Event, LineAddr, Nonce, Observer, Role, Stamp};

/// How many earlier steps one record can name.
const MOST_INPUTS: usize = 3;

/// A record can name any of so many steps before it. An earlier one counts as ended.
const WINDOW: u64 = 1 << 15;

/// Where a timer keeps the stamp of step `number`, until a later step takes its place. Slot 0 stands for no input.
#[inline(always)]
pub(crate) fn slot_of(number: u64) -> u16 {
    (WINDOW + number % WINDOW) as u16
}

/// Some consecutive steps.
#[derive(Debug, Default)]
pub struct StepLog {
    pub(crate) steps: Vec<LoggedStep>,
    /// How many came before them.
    pub(crate) earlier: u64,
}

/// One step, in sixteen bytes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct LoggedStep {
    line: LineAddr,
    /// The [slot](slot_of) of each of its inputs.
    pub(crate) inputs: [u16; MOST_INPUTS],
    kind: Kind,
    /// A tree's level, or a region's number.
    number: u8,
}

/// The kinds of [`Event`] that a timer tells apart.
#[derive(Clone, Copy, Debug)]
enum Kind {
    ReadRequest,
    WriteRequest,
    Done,
    Join,
    ReadData,
    WriteData,
    ReadMacs,
    WriteMacs,
    ReadNode,
    WriteNode,
    ReadRegion,
    WriteRegion,
    ReadPad,
    WritePad,
    Cipher,
    ReadTag,
    WriteTag,
    OwnMac,
    NodeHash,
    Verified,
    Lookup,
    WriteBack,
    Background,
    Overflow,
    TagStall,
    Held,
    EpochEnd,
}

/// The observer that writes a [`StepLog`]. Its stamps count the steps.
#[derive(Debug, Default)]
pub struct StepRecorder(StepLog);

impl StepRecorder {
    /// Moves the steps since the last call into `log`, and keeps that log's room for the next ones.
    pub fn hand_over(&mut self, log: &mut StepLog) {
        std::mem::swap(&mut self.0, log);
        self.0.earlier = log.earlier + log.steps.len() as u64;
        self.0.steps.clear();
    }

    #[inline(always)]
    fn next_stamp(&self) -> u64 {
        self.0.earlier + self.0.steps.len() as u64 + 1
    }

    /// Whether `step` is within the [`WINDOW`].
    #[inline(always)]
    fn is_recent(&self, step: Stamp) -> bool {
        // `START` is no step, and the compiler often knows that an input is that.
        step != Stamp::START && self.next_stamp() - step.0 < WINDOW
    }

    #[inline(always)]
    fn input_slot(&self, input: Stamp) -> u16 {
        if self.is_recent(input) { slot_of(input.0) } else { 0 }
    }

    #[inline(always)]
    fn push(&mut self, kind: Kind, number: u8, line: LineAddr, after: &[Stamp]) -> Stamp {
        let input = |place: usize| after.get(place).map_or(0, |input| self.input_slot(*input));
        let inputs = [input(0), input(1), input(2)];
        let stamp = Stamp(self.next_stamp());
        self.0.steps.push(LoggedStep { line, inputs, kind, number });
        stamp
    }

    #[cold]
    fn join_in_pairs(&mut self, inputs: &[Stamp]) -> Stamp {
        inputs.iter().fold(Stamp::START, |joined, input| {
            self.push(Kind::Join, 0, NO_LINE, &[joined, *input])
        })
    }
}

const NO_LINE: LineAddr = LineAddr::from_number(0);

impl Observer for StepRecorder {
    const SCHEDULES: bool = true;

    #[inline(always)]
    fn observe(&mut self, event: Event) {
        self.schedule(event, &[]);
    }

    #[inline(always)]
    fn schedule(&mut self, event: Event, after: &[Stamp]) -> Stamp {
        let by = |direction, read, write| if direction == Direction::Read { read } else { write };
        let (kind, number, line) = match event {
            Event::Request { direction, line } => {
                (by(direction, Kind::ReadRequest, Kind::WriteRequest), 0, line)
            }
            Event::Done => (Kind::Done, 0, NO_LINE),
            Event::Join => match *after {
                [Stamp::START, only] | [only, Stamp::START] => return only,
                _ => (Kind::Join, 0, NO_LINE),
            },
            Event::Transfer { direction, role, line } => match role {
                Role::Tree(level) => (by(direction, Kind::ReadNode, Kind::WriteNode), level, line),
                Role::Region(number) => {
                    (by(direction, Kind::ReadRegion, Kind::WriteRegion), number, line)
                }
                Role::Mac => (by(direction, Kind::ReadMacs, Kind::WriteMacs), 0, line),
                _ => (by(direction, Kind::ReadData, Kind::WriteData), 0, line),
            },
            Event::Pad { direction, .. } => {
                (by(direction, Kind::ReadPad, Kind::WritePad), 0, NO_LINE)
            }
            Event::Cipher { .. } => (Kind::Cipher, 0, NO_LINE),
            Event::Tag { role: Role::Tree(level), .. } | Event::Hash { level, .. } => {
                (Kind::NodeHash, level, NO_LINE)
            }
            Event::Tag { direction, .. } => {
                (by(direction, Kind::ReadTag, Kind::WriteTag), 0, NO_LINE)
            }
            Event::Mac { .. } | Event::OwnHash => (Kind::OwnMac, 0, NO_LINE),
            Event::Verified { level } => (Kind::Verified, level, NO_LINE),
            // A hit takes no time, so it matters only if its node may still be on its way.
            Event::Lookup { level, hit: true }
                if after.iter().any(|input| self.is_recent(*input)) =>
            {
                (Kind::Lookup, level, NO_LINE)
            }
            Event::Eviction { level, dirty: true } => (Kind::WriteBack, level, NO_LINE),
            Event::Background => (Kind::Background, 0, NO_LINE),
            Event::Overflow { level } => (Kind::Overflow, level, NO_LINE),
            Event::TagStall => (Kind::TagStall, 0, NO_LINE),
            Event::Held => (Kind::Held, 0, NO_LINE),
            Event::EpochEnd => (Kind::EpochEnd, 0, NO_LINE),
            // The rest are only counted: they take no time, wait for nothing, and nothing waits for them.
            _ => return Stamp::START,
        };
        if after.len() > MOST_INPUTS {
            let joined = self.join_in_pairs(after);
            return self.push(kind, number, line, &[joined]);
        }
        self.push(kind, number, line, after)
    }
}

impl LoggedStep {
    /// Calls `work` with an event that takes the same time. Each kind has a call of its own, so that an inlined `work`
    /// need not ask for the kind again.
    #[inline(always)]
    pub(crate) fn with_event<T>(self, mut work: impl FnMut(Event) -> T) -> T {
        use Direction::{Read, Write};
        let Self { line, number: level, .. } = self;
        let transfer = |direction, role| Event::Transfer { direction, role, line };
        let nonce = Nonce::default();
        match self.kind {
            Kind::ReadRequest => work(Event::Request { direction: Read, line }),
            Kind::WriteRequest => work(Event::Request { direction: Write, line }),
            Kind::Done => work(Event::Done),
            Kind::Join => work(Event::Join),
            Kind::ReadData => work(transfer(Read, Role::Data)),
            Kind::WriteData => work(transfer(Write, Role::Data)),
            Kind::ReadMacs => work(transfer(Read, Role::Mac)),
            Kind::WriteMacs => work(transfer(Write, Role::Mac)),
            Kind::ReadNode => work(transfer(Read, Role::Tree(level))),
            Kind::WriteNode => work(transfer(Write, Role::Tree(level))),
            Kind::ReadRegion => work(transfer(Read, Role::Region(self.number))),
            Kind::WriteRegion => work(transfer(Write, Role::Region(self.number))),
            Kind::ReadPad => work(Event::Pad { direction: Read, nonce }),
            Kind::WritePad => work(Event::Pad { direction: Write, nonce }),
            Kind::Cipher => work(Event::Cipher { direction: Read }),
            Kind::ReadTag => work(Event::Tag { direction: Read, role: Role::Data, nonce }),
            Kind::WriteTag => work(Event::Tag { direction: Write, role: Role::Data, nonce }),
            Kind::OwnMac => work(Event::OwnHash),
            Kind::NodeHash => work(Event::Hash { direction: Read, level }),
            Kind::Verified => work(Event::Verified { level }),
            Kind::Lookup => work(Event::Lookup { level, hit: true }),
            Kind::WriteBack => work(Event::Eviction { level, dirty: true }),
            Kind::Background => work(Event::Background),
            Kind::Overflow => work(Event::Overflow { level }),
            Kind::TagStall => work(Event::TagStall),
            Kind::Held => work(Event::Held),
            Kind::EpochEnd => work(Event::EpochEnd),
        }
    }
}
