//! Writing accesses in any format, and saying what the format could not hold.

mod capacity;
mod record;

use std::collections::BTreeMap;
use std::io::{self, BufWriter, Write};

use rustc_hash::FxHashMap;

use self::capacity::Capacity;
use crate::binary::champsim::{Layout, Packer};
use crate::evidence::level::{SAMPLE_ACCESSES, sign_of_no_cache};
use crate::grammar::DRAMSYS_DATA_BYTES;
use crate::{Access, Chunk, Clock, Error, ErrorKind, Format, Kind, LINE_BYTES, Level, Rate, Trace};

/// The clock of the core, where cycles must be converted and nobody has given it. It is the default machine's.
const DEFAULT_CORE_CLOCK: Rate = Rate::from_megahertz(3000);

/// The further columns of exported traffic in CSV, which say what each transfer is for and what it waits for.
pub const STEP_COLUMNS: [&str; 7] =
    ["id", "request", "kind", "role", "level", "waits_for", "critical"];

/// Writes a trace in a format. Time stamps are converted to [that format's clock](Format::rate).
///
/// ```
/// use sealmem_trace::{Format, Trace, Writer};
///
/// let mut trace = Trace::from_reader("in", &b"R 0x40\nW 0x80 8\n"[..], None)?;
/// let mut text = Vec::new();
/// let losses = Writer::new("out", &mut text, Format::RamulatorDram).copy(&mut trace)?;
/// assert_eq!(text, b"0x40 R\n0x80 W\n");
/// assert!(losses[0].contains("size"));
/// # Ok::<(), sealmem_trace::Error>(())
/// ```
#[derive(Debug)]
pub struct Writer<W: Write> {
    name: String,
    out: BufWriter<W>,
    format: Format,
    capacity: Capacity,
    /// What is known of the accesses that come.
    level: Level,
    clock: Clock,
    /// The clocks of their stamps and of the file's. With none, stamps are cycles of `core`.
    rate_in: Option<Rate>,
    rate_out: Option<Rate>,
    core: Rate,
    has_begun: bool,
    accesses: u64,
    /// The last stamp that was written.
    last_stamp: u64,
    /// The first accesses as the file has them, from which a reader will judge its level.
    first_accesses: Vec<Access>,
    /// For ChampSim, the instruction that is being gathered.
    packer: Option<Packer>,
    /// For a log of instructions, a fetch whose line waits for an access.
    instruction: Option<u64>,
    /// For Ramulator's filtered grammar, whether a read's line is left open for a write-back, and the
    /// instructions before write-backs, which go into the next gap.
    has_open_read: bool,
    carried_gap: u64,
    /// For NVMain, what each line last held.
    old_data: FxHashMap<u64, Box<[u8]>>,
    /// For CSV with [`STEP_COLUMNS`], their cells for the next row, each after its comma.
    step_cells: Option<String>,
    losses: BTreeMap<&'static str, u64>,
}

impl<W: Write> Writer<W> {
    /// A writer of `format` to `out`, which errors call `name`. It does its own buffering.
    pub fn new(name: &str, out: W, format: Format) -> Self {
        Self {
            name: name.to_owned(),
            out: BufWriter::with_capacity(64 << 10, out),
            format,
            capacity: Capacity::of(format, Level::Memory),
            level: Level::Memory,
            clock: Clock::None,
            rate_in: None,
            rate_out: format.rate(),
            core: DEFAULT_CORE_CLOCK,
            has_begun: false,
            accesses: 0,
            last_stamp: 0,
            first_accesses: Vec::new(),
            packer: Layout::of(format).map(Packer::new),
            instruction: None,
            has_open_read: false,
            carried_gap: 0,
            old_data: FxHashMap::default(),
            step_cells: None,
            losses: BTreeMap::new(),
        }
    }

    /// Says that the times of the accesses that are [written](Self::write) are cycles of a core at `core`.
    /// They have none otherwise.
    #[must_use]
    pub fn with_cycles_of(self, core: Rate) -> Self {
        Self { clock: Clock::Cycles, core, ..self }
    }

    /// Writes stamps in the clock `rate`, and not in the format's usual one.
    #[must_use]
    pub fn with_rate(self, rate: Rate) -> Self {
        Self { rate_out: Some(rate), ..self }
    }

    /// Adds [`STEP_COLUMNS`] if the format is CSV. [`write_step`](Self::write_step) fills them.
    #[must_use]
    pub fn with_step_columns(self) -> Self {
        Self { step_cells: Some(",".repeat(STEP_COLUMNS.len())), ..self }
    }

    /// Writes one access with its `cells` for [`STEP_COLUMNS`], none of which may need quotes.
    ///
    /// # Errors
    /// As for [`write`](Self::write).
    pub fn write_step(
        &mut self,
        access: &Access,
        cells: [String; STEP_COLUMNS.len()],
    ) -> Result<(), Error> {
        if let Some(step_cells) = &mut self.step_cells {
            *step_cells = format!(",{}", cells.join(","));
        }
        self.write(access, None)
    }

    /// The last time stamp that it has written, in the file's clock.
    pub fn last_stamp(&self) -> u64 {
        self.last_stamp
    }

    /// Writes the rest of `trace`, and gives a sentence for each kind of thing that was lost.
    ///
    /// # Errors
    /// If the trace cannot be read, the output cannot be written, or the format has no way to write
    /// an access.
    pub fn copy(mut self, trace: &mut Trace) -> Result<Vec<String>, Error> {
        self.level = trace.level();
        self.capacity = Capacity::of(self.format, self.level);
        self.clock = trace.clock();
        self.rate_in = trace.ticks_per_second().map(Rate::from_hertz);
        if self.format == Format::Csv {
            // Its heading can name any clock.
            self.rate_out = self.rate_out.or(self.rate_in);
        }
        let mut chunk = Chunk::new();
        while trace.fill(&mut chunk)? {
            for access in chunk.accesses() {
                self.check(access).map_err(|error| error.in_file(&trace.place_of(access)))?;
                self.write(access, chunk.data(access))?;
            }
        }
        let misreadings = self.misreadings();
        Ok(self.finish()?.1.into_iter().chain(misreadings).collect())
    }

    /// Writes one access, with its `data` if it has all of its bytes. Only NVMain keeps those of a read.
    ///
    /// # Errors
    /// If the output cannot be written, or the format has no way to write the access.
    pub fn write(&mut self, access: &Access, data: Option<&[u8]>) -> Result<(), Error> {
        self.check(access).map_err(|error| error.in_file(&self.name))?;
        let is_wanted = access.kind() == Kind::Write || self.format == Format::Nvmain;
        let data = data.filter(|data| is_wanted && data.len() == access.extent().1 as usize);
        let written = self.begin_once().and_then(|()| self.put(access, data));
        written.map_err(|error| self.failed(&error))
    }

    /// Ends the file, and gives back the output, with a sentence for each kind of thing that its accesses lost.
    ///
    /// # Errors
    /// If the output cannot be written.
    pub fn finish(mut self) -> Result<(W, Vec<String>), Error> {
        self.begin_once().and_then(|()| self.end()).map_err(|error| self.failed(&error))?;
        let format = self.format;
        let sentence = |(what, count)| format!("{format} cannot hold {what} ({count} in all)");
        // The end has flushed it.
        Ok((self.out.into_parts().0, self.losses.into_iter().map(sentence).collect()))
    }

    fn begin_once(&mut self) -> io::Result<()> {
        if std::mem::replace(&mut self.has_begun, true) { Ok(()) } else { self.begin() }
    }

    fn check(&self, access: &Access) -> Result<(), Error> {
        let is_lone_write =
            access.kind() == Kind::Write && (!self.has_open_read || access.pieces().count() > 1);
        let message = match (self.format, self.stamp(access)) {
            (Format::Columns, _) => {
                "lines with columns of your own cannot be written; name a format"
            }
            (Format::Ramulator2SimpleO3, _) if is_lone_write => {
                "ramulator2-simpleo3 can hold a write only straight after a read; convert to \
                 ramulator2-loadstore or ramulator-cpu"
            }
            (Format::Nvmain, Some(stamp)) if stamp > u32::MAX.into() => {
                "NVMain reads a cycle into 32 bits, and this one is past that limit; write a shorter part of the trace"
            }
            (_, None) => "its time does not fit in 64 bits of this format's clock",
            _ => return Ok(()),
        };
        Err(Error::new(ErrorKind::Unsupported, message))
    }

    /// When `access` is due in the file's clock. If the trace has no stamps, each access is one tick later.
    fn stamp(&self, access: &Access) -> Option<u64> {
        if self.clock != Clock::Cycles || !self.capacity.stamps {
            return Some(self.accesses);
        }
        self.rate_in.unwrap_or(self.core).convert(access.time(), self.rate_out.unwrap_or(self.core))
    }

    fn put(&mut self, access: &Access, data: Option<&[u8]>) -> io::Result<()> {
        let can = self.capacity;
        let kind = match access.kind() {
            Kind::Fetch if !can.fetches => {
                self.lose("instruction fetches, which became reads");
                Kind::Read
            }
            Kind::Flush if can.flushes => Kind::Flush,
            Kind::Flush | Kind::Other => {
                self.lose("flushes and other entries that move no data");
                return Ok(());
            }
            kind => kind,
        };
        let is_whole_line =
            access.extent() == (access.address() & !(LINE_BYTES - 1), LINE_BYTES as u32);
        let fits = self.format != Format::DramsysStl || access.extent().1 <= DRAMSYS_DATA_BYTES;
        let kept = data.filter(|_| can.data && fits && (can.sizes || is_whole_line));
        if self.format == Format::Nvmain && kind == Kind::Write && data.is_none() {
            self.lose("writes without data, which became writes of zeros");
        }
        if data.is_some() && kept.is_none() && kind == Kind::Write {
            self.lose("the data of writes");
        }
        if self.first_accesses.len() < SAMPLE_ACCESSES {
            self.first_accesses.push(if can.sizes {
                *access
            } else {
                Access::new(kind, access.address())
            });
        }
        if can.sizes || is_whole_line {
            return self.record(kind, access, kept);
        }
        self.lose("the sizes of accesses, each of which became the lines that it touches");
        access.pieces().try_for_each(|piece| {
            let gap_is_spent = self.clock == Clock::InstructionGaps && piece.bytes().start > 0;
            let time = if gap_is_spent { 0 } else { access.time() };
            self.record(kind, &Access::new(kind, piece.address()).with_time(time), None)
        })
    }

    fn lose(&mut self, what: &'static str) {
        *self.losses.entry(what).or_default() += 1;
    }

    fn failed(&self, error: &io::Error) -> Error {
        let is_closed = error.kind() == io::ErrorKind::BrokenPipe;
        let kind = if is_closed { ErrorKind::ClosedPipe } else { ErrorKind::Io };
        Error::new(kind, format!("cannot write: {error}")).in_file(&self.name)
    }

    /// How the trace as a whole has changed, or will be taken for something else.
    fn misreadings(&self) -> Vec<String> {
        let format = self.format;
        let mut sentences = Vec::new();
        match self.clock {
            Clock::None => {}
            Clock::Cycles if !self.capacity.stamps => {
                sentences.push(format!("{format} cannot hold the trace's cycles"))
            }
            Clock::Cycles if self.rate_in != self.rate_out => {
                let name = |rate: Option<Rate>| {
                    rate.map_or(format!("a core at {}", self.core), |rate| rate.to_string())
                };
                let from = name(self.rate_in);
                let to = name(self.rate_out);
                sentences
                    .push(format!("its time stamps went from a clock of {from} to one of {to}"));
            }
            Clock::Cycles => {}
            Clock::InstructionGaps if self.capacity.gaps => {}
            _ => sentences.push(format!("{format} cannot hold the trace's instruction gaps")),
        }
        if format == Format::RamulatorCpu && self.level == Level::Cpu {
            sentences.push("the trace is CPU-level, so Ramulator reads it only with `cache = all` or `cache = L1L2`".to_owned());
        }
        let taken_for = self.level_when_read();
        if taken_for != self.level {
            let llc = if taken_for == Level::Cpu { "off" } else { "8MiB" };
            sentences.push(format!(
                "the trace is {} and the output will be taken for {taken_for}; replay it with --llc {llc}",
                self.level
            ));
        }
        sentences
    }

    fn level_when_read(&self) -> Level {
        let is_open = self.format != Format::Sealmem && !self.format.is_memory_level_by_design();
        match self.format {
            Format::RamulatorCpu | Format::Zsim if self.level == Level::Cpu => Level::Cpu,
            format if is_open && sign_of_no_cache(format, &self.first_accesses).is_some() => {
                Level::Cpu
            }
            format => format.level(),
        }
    }
}
