//! Playing the requests once, and keeping every change to the persistent state.

use std::collections::BTreeMap;
use std::ops::Range;

use sealmem_engine::{
    Batch, Chip, Config, Direction, Event, Layout, Line, LineAddr, Nonce, Observer, Persist,
    SecureMemory, SparseStore,
};

use super::fault::Fault;
use super::writes::Writes;
use super::{Options, Phase, Point};
use crate::Error;
use crate::history::pieces;
use crate::ledger::{BusMonitor, Ledger, committed_lines};
use crate::seed::seeded_keys;

/// What the host keeps for each change and for each write, with the slack of growing lists.
const BYTES_PER_CHANGE: u64 = 400;
const BYTES_PER_WRITE: u64 = 400;
/// What a thread keeps for each line that is written, if each has a leaf of its own.
const BYTES_PER_LINE: u64 = 1000;

#[derive(Debug)]
pub(super) struct Journal {
    /// The chip before any change.
    pub(super) start: Chip,
    pub(super) steps: Vec<Step>,
    /// When the run ended.
    end: Moment,
    pub(super) writes: Writes,
    /// For each write, how many changes came before it.
    pub(super) begun_at: Vec<usize>,
    /// The nonces that the run used, each with the first point at which it was on the bus.
    pub(super) ledger: Ledger,
    /// The first nonce that the run itself used twice, and the first point that sees it.
    pub(super) reuse: Option<(Nonce, usize)>,
    /// The request at which the scheme failed with no crash, and how.
    pub(super) halt: Option<(usize, Fault)>,
    /// For an adversary: the changes that commit each line, in order.
    commits: BTreeMap<LineAddr, Vec<usize>>,
    /// For an adversary: each write to one of the scheme's own regions, with the change that
    /// commits it.
    region_writes: Vec<(usize, LineAddr)>,
    first_point: usize,
}

#[derive(Clone, Debug)]
pub(super) struct Step {
    pub(super) change: Persist,
    pub(super) phase: Phase,
    /// The run just before the change.
    pub(super) before: Moment,
}

/// How far the run has got.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Moment {
    pub(super) request: usize,
    /// The writes that have begun, and those that are acknowledged. They differ by at most one, or by those of
    /// an open epoch.
    pub(super) begun: usize,
    pub(super) acknowledged: usize,
    /// How many lines those writes are to.
    pub(super) lines: usize,
}

#[derive(Debug)]
struct Recorder {
    steps: Vec<Step>,
    now: Moment,
    /// How many writes are answered, and whether some of those wait in an open epoch.
    answered: usize,
    is_held: bool,
    phase: Phase,
    monitor: BusMonitor,
    ledger: Ledger,
    reuse: Option<(Nonce, usize)>,
}

impl Journal {
    pub(super) fn record(
        config: Config,
        requests: &Batch,
        options: &Options,
    ) -> Result<Self, Error> {
        let keys = seeded_keys(options.seed);
        let builder = || SecureMemory::builder(config.clone()).keys(keys.clone());
        let start = builder().build()?.crash().into_parts().0;
        let memory = builder().observer(Recorder::new()).build()?;
        let mut player = Player { memory, writes: Writes::default(), begun_at: Vec::new() };
        let mut written = requests.writes();
        let mut fences = requests.fences().iter().skip_while(|before| **before == 0).peekable();
        let mut first_point = 0;
        let mut halt = None;
        let threads = options.threads() as u64;
        for (index, (direction, address, length)) in requests.requests().enumerate() {
            player.memory.observer_mut().now.request = index;
            let data = if direction == Direction::Write { written.next() } else { None };
            let mut fault = player.play(address, length, data.map(|(_, data)| data))?;
            // A fence counts as part of the request before it. One before any request has nothing to do.
            while fault.is_none() && fences.next_if(|before| **before <= index + 1).is_some() {
                fault = player.fence()?;
            }
            halt = fault.map(|fault| (index, fault));
            if index < options.warmup_requests {
                first_point = player.memory.observer().steps.len();
            }
            if player.host_bytes(threads) > options.max_memory_bytes {
                return Err(Error::Budget {
                    max_memory_bytes: options.max_memory_bytes,
                    requests: index,
                });
            } else if halt.is_some() {
                break;
            }
        }
        let Player { mut memory, writes, begun_at } = player;
        if halt.is_none() {
            let recorder = memory.observer_mut();
            recorder.now.request = requests.len();
            recorder.phase = Phase::Flush;
            halt = Fault::of(memory.flush())?.map(|how| (requests.len(), how));
        }
        let Recorder { steps, now: end, ledger, reuse, .. } = memory.into_parts().1;
        let commits = if options.tamper { index_commits(&steps) } else { BTreeMap::default() };
        let region_writes = index_region_writes(start.layout(), &commits);
        Ok(Self {
            start,
            steps,
            end,
            writes,
            begun_at,
            ledger,
            reuse,
            halt,
            commits,
            region_writes,
            first_point,
        })
    }

    /// The writes to the scheme's own regions among the first `changes` changes, oldest first.
    pub(super) fn region_writes(&self, changes: usize) -> &[(usize, LineAddr)] {
        &self.region_writes[..self.region_writes.partition_point(|(at, _)| *at < changes)]
    }

    /// The points after the warm-up, by how many changes come before each.
    pub(super) fn points(&self) -> Range<usize> {
        self.first_point..self.steps.len() + 1
    }

    pub(super) fn index_of(&self, point: Point) -> Result<usize, Error> {
        let name = self.start.config().scheme.name();
        let last = self.steps.len();
        usize::try_from(point.changes).ok().filter(|changes| *changes <= last).ok_or_else(|| {
            Error::Point(format!(
                "under {name} this run has the points 0 to {last}, and not {point}"
            ))
        })
    }

    /// The phase and the request that made the last of the first `changes` changes.
    pub(super) fn last_change(&self, changes: usize) -> (Phase, usize) {
        let last = changes.checked_sub(1).map(|index| &self.steps[index]);
        last.map_or((Phase::Start, 0), |step| (step.phase, step.before.request))
    }

    /// The last moment that has only `changes` changes behind it. The state is the same at any earlier
    /// one, and at this one the most has been promised.
    pub(super) fn moment(&self, changes: usize) -> Moment {
        self.steps.get(changes).map_or(self.end, |step| step.before)
    }

    /// What had committed to `line` in the first `changes` changes, newest first.
    pub(super) fn past(&self, line: LineAddr, changes: usize) -> impl Iterator<Item = &Line> {
        let commits = self.commits.get(&line).map_or(&[][..], Vec::as_slice);
        let earlier = commits[..commits.partition_point(|at| *at < changes)].iter().rev();
        earlier.filter_map(move |at| {
            let mut lines = committed_lines(&self.steps[*at].change).iter();
            lines.rfind(|(address, _)| *address == line).map(|(_, content)| content)
        })
    }

    /// The lines with these `numbers` that the run commits at any time.
    pub(super) fn lines_within(&self, numbers: Range<u64>) -> impl Iterator<Item = LineAddr> {
        let lines = LineAddr::from_number(numbers.start)..LineAddr::from_number(numbers.end);
        self.commits.range(lines).map(|(line, _)| *line)
    }
}

fn index_commits(steps: &[Step]) -> BTreeMap<LineAddr, Vec<usize>> {
    let mut commits = BTreeMap::<_, Vec<_>>::new();
    for (index, step) in steps.iter().enumerate() {
        for (line, _) in committed_lines(&step.change) {
            commits.entry(*line).or_default().push(index);
        }
    }
    commits
}

fn index_region_writes(
    layout: &Layout,
    commits: &BTreeMap<LineAddr, Vec<usize>>,
) -> Vec<(usize, LineAddr)> {
    let mut writes = Vec::new();
    for (line, changes) in commits.iter().filter(|(line, _)| layout.region_at(**line).is_some()) {
        writes.extend(changes.iter().map(|change| (*change, *line)));
    }
    writes.sort_unstable();
    writes
}

/// A memory beside the plain account of what it should hold.
struct Player {
    memory: SecureMemory<SparseStore, Recorder>,
    writes: Writes,
    begun_at: Vec<usize>,
}

impl Player {
    /// Plays a read, or a write of `data`, a line at a time. Says how the scheme failed, if it did.
    fn play(
        &mut self,
        address: u64,
        length: usize,
        data: Option<&[u8]>,
    ) -> Result<Option<Fault>, Error> {
        for (at, bytes) in pieces(address, length) {
            let failure = match data {
                Some(data) => self.write(at, &data[bytes])?,
                None => self.read(LineAddr::containing(at))?,
            };
            if failure.is_some() {
                return Ok(failure);
            }
        }
        Ok(None)
    }

    fn write(&mut self, address: u64, data: &[u8]) -> Result<Option<Fault>, Error> {
        self.writes.add(self.memory.layout(), address, data);
        let recorder = self.memory.observer_mut();
        recorder.now.lines = self.writes.lines();
        recorder.now.begun += 1;
        self.begun_at.push(recorder.steps.len());
        Fault::of(self.memory.write(address, data))
    }

    fn read(&mut self, line: LineAddr) -> Result<Option<Fault>, Error> {
        Fault::of_read(&mut self.memory, line, |content| {
            let judged =
                self.writes.history.judge(self.writes.latest(line), &[], 0, content.as_bytes());
            judged.err().map(|_| Fault::Wrong(line))
        })
    }

    fn fence(&mut self) -> Result<Option<Fault>, Error> {
        let before = std::mem::replace(&mut self.memory.observer_mut().phase, Phase::Fence);
        let fenced = self.memory.fence();
        let recorder = self.memory.observer_mut();
        recorder.phase = before;
        // Whatever the scheme did about the fence, the program now relies on its writes.
        recorder.now.acknowledged = recorder.answered;
        Fault::of(fenced)
    }

    /// Estimates the sweep's host memory, including the two stores and the nodes that each of
    /// `threads` will have.
    fn host_bytes(&self, threads: u64) -> u64 {
        let Recorder { steps, now, .. } = self.memory.observer();
        let store = 2 * self.memory.store().host_bytes() + now.lines as u64 * BYTES_PER_LINE;
        steps.len() as u64 * BYTES_PER_CHANGE
            + now.begun as u64 * BYTES_PER_WRITE
            + store.saturating_mul(threads)
    }
}

impl Recorder {
    fn new() -> Self {
        Self {
            steps: Vec::new(),
            now: Moment::default(),
            answered: 0,
            is_held: false,
            phase: Phase::Start,
            monitor: BusMonitor::default(),
            ledger: Ledger::default(),
            reuse: None,
        }
    }
}

impl Observer for Recorder {
    const JOURNALS: bool = true;

    fn observe(&mut self, event: Event) {
        self.monitor.observe(event);
        match event {
            _ if matches!(self.phase, Phase::Flush | Phase::Fence) => {}
            Event::Held => self.is_held = true,
            Event::Done => {
                self.answered = self.now.begun;
                if !self.is_held {
                    self.now.acknowledged = self.answered;
                }
            }
            Event::Request { direction: Direction::Write, .. } => self.phase = Phase::Write,
            Event::Overflow { .. } => self.phase = Phase::Overflow,
            // A read changes the persistent state only by what it evicts.
            Event::Request { .. } | Event::Eviction { .. } => self.phase = Phase::Eviction,
            _ => {}
        }
    }

    fn persist(&mut self, change: &Persist) {
        let is_drain = matches!(change, Persist::Count { .. } | Persist::Drain { .. });
        let phase = if is_drain { Phase::Drain } else { self.phase };
        self.steps.push(Step { change: change.clone(), phase, before: self.now });
        if matches!(change, Persist::Queue(_)) && std::mem::take(&mut self.is_held) {
            self.now.acknowledged = self.answered;
        }
        let point = self.steps.len();
        self.monitor.persist(change, |exposure| {
            if self.ledger.add(exposure, point) {
                self.reuse.get_or_insert((exposure.nonce, point));
            }
        });
    }
}
