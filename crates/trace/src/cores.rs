//! Several traces as the cores of one machine.

use crate::source::{Description, Source};
use crate::{Access, Chunk, Clock, Error, ErrorKind, Kind, Level, Trace};

const PER_CHUNK: usize = 1024;
/// A process's pages are told from another's by the top byte, which no real address uses.
const SPACE_SHIFT: u32 = 56;

/// Whether the same address on two cores is the same memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Sharing {
    /// It is not: each core runs a process of its own.
    #[default]
    Processes,
    /// It is: they run the threads of one program.
    Threads,
}

/// What a core's progress is measured in, which decides whose turn it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum ProgressUnit {
    Gaps,
    Fetches,
    Timestamps,
    Records,
}

struct Core {
    trace: Trace,
    chunk: Chunk,
    next: usize,
    progress_unit: ProgressUnit,
    first_stamp: u64,
    /// Where its last access was, in its unit of progress.
    position: u64,
    setup_left: u64,
}

struct Cores {
    all: Vec<Core>,
    sharing: Sharing,
}

impl Trace {
    /// The most [cores](Self::from_cores) of one machine.
    pub const MAX_CORES: usize = 64;

    /// Interleaves `traces`, each as one core. They all start at once, and the one that is furthest
    /// behind goes next: in instructions, in time stamps, or else in records.
    ///
    /// ```
    /// use sealmem_trace::{Sharing, Stats, Trace};
    ///
    /// let core = || Trace::from_reader("core", &b"W 0x40\nR 0x40\n"[..], None);
    /// for (sharing, lines) in [(Sharing::Processes, 2), (Sharing::Threads, 1)] {
    ///     let mut machine = Trace::from_cores(vec![core()?, core()?], sharing)?;
    ///     assert_eq!(Stats::of(&mut machine)?.distinct_lines, lines);
    /// }
    /// # Ok::<(), sealmem_trace::Error>(())
    /// ```
    ///
    /// # Errors
    /// If there are none or too many, they differ in level or in how they tell the time, or one
    /// cannot be read.
    pub fn from_cores(mut traces: Vec<Self>, sharing: Sharing) -> Result<Self, Error> {
        let name = traces.iter().map(Self::name).collect::<Vec<_>>().join(" + ");
        if !(1..=Self::MAX_CORES).contains(&traces.len()) {
            let problem =
                format!("a machine has 1 to {} cores, not {}", Self::MAX_CORES, traces.len());
            return Err(Error::new(ErrorKind::Unsupported, problem).in_file("the traces"));
        } else if traces.len() == 1 {
            return Ok(traces.remove(0));
        }
        let all = traces.into_iter().map(Core::new).collect::<Result<Vec<_>, _>>()?;
        all.iter().try_for_each(|core| core.check_like(&all[0]))?;
        let description = describe(&all, sharing);
        Ok(Self::new(&name, description, Box::new(Cores { all, sharing })))
    }
}

fn describe(all: &[Core], sharing: Sharing) -> Description {
    let first = &all[0];
    let traces = || all.iter().map(|core| &core.trace);
    let of_each = |remarks| traces().flat_map(move |trace| named(trace, remarks));
    let whose = match sharing {
        Sharing::Processes => "each with pages of its own",
        Sharing::Threads => "which share their addresses",
    };
    let cores = format!("The traces are {} cores, {whose}, and count {}.", all.len(), first.unit());
    Description {
        format: first
            .trace
            .format()
            .filter(|format| traces().all(|trace| trace.format() == Some(*format))),
        level: first.trace.level(),
        clock: match first.progress_unit {
            ProgressUnit::Gaps | ProgressUnit::Fetches => Clock::Instructions,
            ProgressUnit::Timestamps => Clock::Cycles,
            ProgressUnit::Records => Clock::None,
        },
        ticks_per_second: first.trace.ticks_per_second(),
        assumptions: std::iter::once(cores).chain(of_each(Trace::assumptions)).collect(),
        warnings: of_each(Trace::warnings).collect(),
        setup_accesses: traces().map(Trace::setup_accesses).fold(0, u64::saturating_add),
        length: traces().try_fold(0u64, |sum, trace| sum.checked_add(trace.total_accesses()?)),
        heap_bytes: traces().map(Trace::heap_bytes).sum(),
        cores: traces().map(|trace| (trace.name().to_owned(), trace.format())).collect(),
        sharing,
    }
}

fn named(trace: &Trace, remarks: fn(&Trace) -> &[String]) -> impl Iterator<Item = String> {
    remarks(trace).iter().map(|remark| format!("{}: {remark}", trace.name()))
}

impl Core {
    fn new(mut trace: Trace) -> Result<Self, Error> {
        let mut chunk = Chunk::new();
        trace.fill(&mut chunk)?;
        let has_fetches = chunk.accesses.iter().any(|access| access.kind() == Kind::Fetch);
        let progress_unit = match (trace.clock(), trace.level()) {
            _ if trace.core_count() > 1 => {
                let problem = "it has several cores already; give each trace once, side by side";
                return Err(Error::new(ErrorKind::Unsupported, problem).in_file(trace.name()));
            }
            (Clock::InstructionGaps, _) => ProgressUnit::Gaps,
            (Clock::Cycles, _) => ProgressUnit::Timestamps,
            (_, Level::Cpu) if has_fetches => ProgressUnit::Fetches,
            _ => ProgressUnit::Records,
        };
        let first_stamp = chunk.accesses.first().map_or(0, Access::time);
        let setup_left = trace.setup_accesses();
        Ok(Self { trace, chunk, next: 0, progress_unit, first_stamp, position: 0, setup_left })
    }

    fn unit(&self) -> &'static str {
        match self.progress_unit {
            ProgressUnit::Gaps | ProgressUnit::Fetches => "instructions",
            ProgressUnit::Timestamps if self.trace.ticks_per_second().is_some() => "ticks",
            ProgressUnit::Timestamps => "cycles",
            ProgressUnit::Records => "records",
        }
    }

    fn check_like(&self, first: &Self) -> Result<(), Error> {
        let nature = |core: &Self| (core.trace.level(), core.unit(), core.trace.ticks_per_second());
        if nature(self) == nature(first) {
            return Ok(());
        }
        let words = |core: &Self| {
            let rate = core.trace.ticks_per_second().map(|ticks| format!(", {ticks} a second"));
            format!("{} and counts {}{}", core.trace.level(), core.unit(), rate.unwrap_or_default())
        };
        let problem = format!(
            "it is {}, while {} is {}. Cores must agree; `sealmem trace convert` can give them one format",
            words(self),
            first.trace.name(),
            words(first)
        );
        Err(Error::new(ErrorKind::Unsupported, problem).in_file(self.trace.name()))
    }

    /// Where its next access is, if it has one. What sets memory up takes no time.
    fn upcoming(&self) -> Option<u64> {
        let access = self.chunk.accesses.get(self.next)?;
        let record = u64::from(access.starts_record());
        Some(match self.progress_unit {
            _ if self.setup_left > 0 => 0,
            ProgressUnit::Gaps => {
                self.position.saturating_add(access.time()).saturating_add(record)
            }
            ProgressUnit::Fetches => self.position + u64::from(access.kind() == Kind::Fetch),
            ProgressUnit::Timestamps => {
                self.position.max(access.time().saturating_sub(self.first_stamp))
            }
            ProgressUnit::Records => self.position + record,
        })
    }

    /// Moves its next access, which is at `position`, to `chunk`.
    fn play(
        &mut self,
        index: u8,
        position: u64,
        sharing: Sharing,
        chunk: &mut Chunk,
    ) -> Result<(), Error> {
        let own = self.chunk.accesses[self.next];
        let space = match (sharing, own.address() >> SPACE_SHIFT) {
            (Sharing::Threads, _) => 0,
            (Sharing::Processes, 0 | 0xff) => u64::from(index) << SPACE_SHIFT,
            (Sharing::Processes, _) => {
                let problem = format!(
                    "the address {:#x} uses its top byte, which tells one process from another; \
                     mask it, or share the addresses",
                    own.address()
                );
                let error = Error::new(ErrorKind::Unsupported, problem).in_file(self.trace.name());
                return Err(own.source_line().into_iter().fold(error, Error::at_line));
            }
        };
        let time = if self.progress_unit == ProgressUnit::Records { 0 } else { position };
        let mut access = own.on_core(index, own.address() ^ space).with_time(time);
        if let Some(data) = self.chunk.data(&own) {
            chunk.attach_data(&mut access).copy_from_slice(data);
        }
        chunk.accesses.push(access);
        self.setup_left = self.setup_left.saturating_sub(own.kind().moves_data().into());
        self.position = position;
        self.next += 1;
        if self.next == self.chunk.accesses.len() {
            self.next = 0;
            self.trace.fill(&mut self.chunk)?;
            chunk.warnings.extend(named(&self.trace, Trace::warnings));
            chunk.assumptions.extend(named(&self.trace, Trace::assumptions));
        }
        Ok(())
    }
}

impl Source for Cores {
    fn fill(&mut self, chunk: &mut Chunk) -> Result<(), Error> {
        while chunk.accesses.len() < PER_CHUNK && !chunk.has_much_data() {
            let waiting = (0..).zip(&self.all).filter_map(|(index, core): (u8, _)| {
                Some((core.setup_left == 0, core.upcoming()?, index))
            });
            let Some((_, position, index)) = waiting.min() else { break };
            self.all[usize::from(index)].play(index, position, self.sharing, chunk)?;
        }
        Ok(())
    }

    fn fill_core(&mut self, index: usize, chunk: &mut Chunk) -> Result<(), Error> {
        let Some(core) = self.all.get_mut(index) else { return Ok(()) };
        while chunk.accesses.len() < PER_CHUNK && !chunk.has_much_data() {
            let Some(position) = core.upcoming() else { break };
            core.play(index as u8, position, self.sharing, chunk)?;
        }
        Ok(())
    }
}
