//! Writing accesses in any format, and saying what the format could not hold.

use std::collections::BTreeMap;
use std::io::{self, BufWriter, Write};

use crate::grammar::DRAMSYS_DATA_BYTES;
use crate::{Access, Chunk, Clock, Error, ErrorKind, Format, Kind, LINE_BYTES, Level, Trace};

/// Writes a trace in a format.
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
    clock: Clock,
    accesses: u64,
    /// A SimpleO3 record whose line is left open for a write-back.
    has_open_read: bool,
    losses: BTreeMap<&'static str, u64>,
}

/// What a format can say of an access, beyond its address and direction.
struct Capacity {
    fetches: bool,
    flushes: bool,
    sizes: bool,
    data: bool,
}

impl Capacity {
    fn of(format: Format) -> Self {
        use Format::*;
        Self {
            fetches: matches!(
                format,
                Csv | Dramsim2Mase | Dramsim2K6 | Lackey | DineroDin | DineroXdin
            ),
            flushes: matches!(format, Sealmem | Csv),
            sizes: matches!(format, Sealmem | Csv | DramsysStl | Lackey | DineroXdin | Pinatrace),
            data: matches!(format, Sealmem | Csv | DramsysStl | Nvmain),
        }
    }
}

impl<W: Write> Writer<W> {
    /// A writer of `format` to `out`, which errors call `name`. It does its own buffering.
    pub fn new(name: &str, out: W, format: Format) -> Self {
        Self {
            name: name.to_owned(),
            out: BufWriter::with_capacity(64 << 10, out),
            format,
            clock: Clock::None,
            accesses: 0,
            has_open_read: false,
            losses: BTreeMap::new(),
        }
    }

    /// Writes the rest of `trace`, and gives a sentence for each kind of thing that was lost.
    ///
    /// # Errors
    /// If the trace cannot be read, the output cannot be written, or the format has no way to write
    /// an access.
    pub fn copy(mut self, trace: &mut Trace) -> Result<Vec<String>, Error> {
        self.clock = trace.clock();
        self.begin().map_err(|error| self.failed(&error))?;
        let (mut chunk, capacity) = (Chunk::new(), Capacity::of(self.format));
        while trace.fill(&mut chunk)? {
            for access in chunk.accesses() {
                self.check(access).map_err(|error| error.in_file(trace.name()))?;
                let data = chunk.data(access).filter(|_| access.kind() == Kind::Write);
                self.write(&capacity, access, data).map_err(|error| self.failed(&error))?;
            }
        }
        self.end().map_err(|error| self.failed(&error))?;
        Ok(self.losses(trace.level()))
    }

    fn begin(&mut self) -> io::Result<()> {
        let header = match (self.format, self.clock) {
            (Format::Sealmem, _) => "#sealmem 1\n",
            (Format::Nvmain, _) => "NVMV1\n",
            (Format::Csv, Clock::None) => "op,address,size,data\n",
            (Format::Csv, Clock::Cycles) => "op,address,size,data,cycle\n",
            (Format::Csv, Clock::InstructionGaps) => "op,address,size,data,gap\n",
            _ => "",
        };
        self.out.write_all(header.as_bytes())
    }

    fn end(&mut self) -> io::Result<()> {
        match self.format {
            Format::Pinatrace => writeln!(self.out, "#eof")?,
            _ if self.has_open_read => writeln!(self.out)?,
            _ => {}
        }
        self.out.flush()
    }

    fn check(&self, access: &Access) -> Result<(), Error> {
        let is_lone_write =
            access.kind() == Kind::Write && (!self.has_open_read || access.pieces().count() > 1);
        if self.format != Format::Ramulator2SimpleO3 || !is_lone_write {
            return Ok(());
        }
        let message = "ramulator2-simpleo3 can hold a write only straight after a read; convert to \
                       ramulator2-loadstore or ramulator-cpu";
        let error = Error::new(ErrorKind::Unsupported, message);
        Err(access.source_line().into_iter().fold(error, Error::at_line))
    }

    fn write(&mut self, can: &Capacity, access: &Access, data: Option<&[u8]>) -> io::Result<()> {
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
        if data.is_some() && kept.is_none() {
            self.lose("the data of writes");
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

    fn record(&mut self, kind: Kind, access: &Access, data: Option<&[u8]>) -> io::Result<()> {
        let word = |words: [&'static str; 3]| match kind {
            Kind::Write => words[1],
            Kind::Fetch => words[2],
            Kind::Flush => "F",
            _ => words[0],
        };
        let letter = word(["R", "W", "I"]);
        let lower = word(["read", "write", "read"]);
        // Where a size must be written, an access that has none starts where its line does.
        let (start, length) = access.extent();
        let (address, size) = match data {
            Some(_) => (start, Some(length)),
            None => (access.address(), access.size()),
        };
        let gap = if self.clock == Clock::InstructionGaps { access.time() } else { 0 };
        let cycle = if self.clock == Clock::Cycles { access.time() } else { self.accesses };
        self.accesses += 1;

        let out = &mut self.out;
        match self.format {
            Format::Sealmem => {
                write!(out, "{letter} {address:#x}")?;
                size.filter(|_| kind != Kind::Flush).map_or(Ok(()), |it| write!(out, " {it}"))?;
                data.map_or(Ok(()), |data| write!(out, " {}", hex::encode(data)))?;
            }
            // With 0x, a spreadsheet keeps addresses and data as text and rounds neither.
            Format::Csv => {
                write!(out, "{letter},{address:#x},")?;
                size.map_or(Ok(()), |size| write!(out, "{size}"))?;
                write!(out, ",")?;
                data.map_or(Ok(()), |data| write!(out, "0x{}", hex::encode(data)))?;
                if self.clock != Clock::None {
                    write!(out, ",{}", access.time())?;
                }
            }
            Format::RamulatorDram => write!(out, "{address:#x} {letter}")?,
            Format::RamulatorCpu => write!(out, "{gap} {address} {letter}")?,
            Format::Ramulator2LoadStore => write!(out, "{} {address:#x}", word(["LD", "ST", ""]))?,
            Format::Ramulator2SimpleO3 => {
                let was_open = std::mem::replace(&mut self.has_open_read, kind == Kind::Read);
                return match (kind, was_open) {
                    (Kind::Read, true) => write!(out, "\n{gap} {address}"),
                    (Kind::Read, false) => write!(out, "{gap} {address}"),
                    _ => writeln!(out, " {address}"),
                };
            }
            Format::Dramsim3 | Format::Dramsim2Mase => {
                write!(out, "{address:#x} {} {cycle}", word(["READ", "WRITE", "IFETCH"]))?;
            }
            Format::Dramsim2K6 => {
                write!(out, "{address:#x} {} {cycle}", word(["P_MEM_RD", "P_MEM_WR", "P_FETCH"]))?;
            }
            Format::Dramsim2Misc => write!(out, "{address:#x} {lower}")?,
            Format::Usimm => write!(out, "{gap} {letter} {address:#x}{}", word([" 0x0", "", ""]))?,
            Format::UsimmDecimal => write!(out, "{gap} {letter} {address}")?,
            Format::Nvmain => {
                let blank = || "00".repeat(LINE_BYTES as usize);
                let digits = data.map_or_else(blank, hex::encode);
                write!(out, "{cycle} {letter} {address:#x} {digits} {} 0", blank())?;
            }
            Format::DramsysStl => {
                write!(out, "{cycle}:\t")?;
                size.map_or(Ok(()), |size| write!(out, "({size}) "))?;
                write!(out, "{lower}\t{address:#x}")?;
                if let Some(data) = data {
                    let high_first: Vec<_> = data.iter().rev().copied().collect();
                    write!(out, "\t0x{}", hex::encode(high_first))?;
                }
            }
            Format::Lackey => write!(out, "{} {start:08x},{length}", word([" L", " S", "I "]))?,
            // Bare hex is Dinero's own habit, and tells the file from Ramulator's.
            Format::DineroDin => write!(out, "{} {address:x}", word(["0", "1", "2"]))?,
            Format::DineroXdin => write!(out, "{} {start:#x} {length:#x}", word(["r", "w", "i"]))?,
            Format::Pinatrace => {
                write!(out, "0x0: {letter} {address:#x}")?;
                size.map_or(Ok(()), |size| write!(out, " {size}"))?;
            }
        }
        writeln!(out)
    }

    fn lose(&mut self, what: &'static str) {
        *self.losses.entry(what).or_default() += 1;
    }

    fn losses(&self, level: Level) -> Vec<String> {
        let format = self.format;
        let mut losses: Vec<_> = (self.losses.iter())
            .map(|(what, count)| format!("{format} cannot hold {what} ({count} in all)"))
            .collect();
        if ![Clock::None, format.clock()].contains(&self.clock) && format != Format::Csv {
            let times = if self.clock == Clock::Cycles { "cycles" } else { "instruction gaps" };
            losses.push(format!("{format} cannot hold the trace's {times}"));
        }
        // Only Ramulator's unfiltered grammar can hold a write that follows no read.
        let written = if format == Format::RamulatorCpu { Level::Cpu } else { format.level() };
        if written != level {
            let llc = if level == Level::Cpu { "8MiB" } else { "off" };
            losses.push(format!(
                "the trace is {level} and the output will be taken for {written}; replay it with \
                 --llc {llc}"
            ));
        }
        losses
    }

    fn failed(&self, error: &io::Error) -> Error {
        let is_closed = error.kind() == io::ErrorKind::BrokenPipe;
        let kind = if is_closed { ErrorKind::ClosedPipe } else { ErrorKind::Io };
        Error::new(kind, format!("cannot write: {error}")).in_file(&self.name)
    }
}
