//! What each format's lines mean. A file here holds the formats of one tool.

pub(crate) mod columns;
mod course;
mod csv;
mod dinero;
mod drampower;
mod dramsim;
mod dramsys;
mod dynamorio;
mod gem5;
mod lackey;
mod log;
mod native;
mod nvmain;
mod pin;
mod prospero;
mod qemu;
mod ramulator;
pub(crate) mod sample;
mod spike;
mod usimm;
mod zsim;

use std::hint::select_unpredictable;

pub(crate) use self::csv::{Header, is_operation, operation};
pub(crate) use self::dramsim::DRAMSIM3_NEVER;
pub(crate) use self::dramsys::MAX_DATA_BYTES as DRAMSYS_DATA_BYTES;
pub(crate) use self::dynamorio::declared_by;
pub(crate) use self::gem5::is_gem5_line;
pub(crate) use self::lackey::is_valgrind_line;
pub(crate) use self::qemu::is_qemu_line;
use self::sample::Sample;
pub(crate) use self::spike::is_spike_line;
use crate::cursor::{Cursor, Expected, Text};
use crate::error::quote;
use crate::numbers::Radix;
use crate::{Access, Chunk, Clock, Format, Kind, Level, Rate};

const HEX_ADDRESS: Expected = "a hex address";
const SIZE: Expected = "a size from 1 byte to 1 MiB that ends within the address space";

/// Reads blocks of lines in one format.
pub(crate) trait Parser: Send {
    /// Adds the accesses of `block` to `chunk`, up to any fault. `line` counts the lines done.
    fn parse(&mut self, block: &[u8], line: &mut u64, chunk: &mut Chunk) -> Result<(), Fault>;

    /// Checks that the text did not end inside a record.
    fn finish(&self, _line: u64) -> Result<(), Fault> {
        Ok(())
    }
}

/// A line that is not a record.
#[derive(Clone, Debug)]
pub(crate) struct Fault {
    pub(crate) line: u64,
    /// How much of the line made sense.
    pub(crate) column: usize,
    pub(crate) problem: String,
}

/// How well a format suits a sample, beyond being able to parse it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Fit {
    /// Its tool does not write such files, and a damaged file of another format might pass for one.
    No,
    /// Only if nothing else fits.
    Fallback,
    Plausible,
    /// The name to give it if others read it alike. It does not settle a disagreement.
    Preferred,
}

impl Fit {
    fn plausible_if(fits: bool) -> Self {
        if fits { Self::Plausible } else { Self::No }
    }
}

/// What a reading takes a column for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    /// A word or a letter that the grammar has checked.
    Word,
    /// Dinero's number for the operation, which the address follows.
    Label,
    /// With the radix of digits that have no `0x`.
    Address(Radix),
    /// The number of a line, in decimal.
    LineNumber,
    /// The address of a line that the record's read pushed out of a cache.
    WriteBack,
    Size(Radix),
    Time,
    /// Instructions or cycles since the record before.
    Gap,
    ProgramCounter,
    /// A thread, a core or the like.
    Id,
    /// Bits that say more of an access.
    Flags,
    /// The data of a write.
    Data,
    /// This column and all after it are thrown away.
    Ignored,
}

/// One format's way to read one file.
pub(crate) struct Reading {
    pub(crate) format: Format,
    pub(crate) level: Level,
    pub(crate) clock: Clock,
    pub(crate) rate: Option<Rate>,
    pub(crate) fit: Fit,
    /// What it takes each column for. A grammar whose own words leave no doubt lists none.
    pub(crate) roles: Vec<Role>,
    /// Whether any doubt rules it out. That is for a grammar so loose that parsing proves little.
    pub(crate) is_strict: bool,
    pub(crate) assumptions: Vec<String>,
    pub(crate) warnings: Vec<String>,
    pub(crate) parser: Box<dyn Parser>,
}

impl Reading {
    /// The reading of `sample` in `format`. It is `None` for a table with no header, and for a
    /// format that is binary or needs its columns.
    pub(crate) fn of(format: Format, sample: &Sample<'_>) -> Option<Self> {
        Some(match format {
            Format::Sealmem => native::reading(),
            Format::Csv => csv::reading(sample.header?, sample.text),
            Format::RamulatorDram => ramulator::dram(),
            Format::RamulatorCpu => ramulator::cpu(sample),
            Format::Ramulator2LoadStore => ramulator::load_store(),
            Format::Ramulator2SimpleO3 => ramulator::simple_o3(),
            Format::Dramsim3 => dramsim::dramsim3(),
            Format::Dramsim2Mase => dramsim::mase(sample),
            Format::Dramsim2K6 => dramsim::k6(sample),
            Format::Dramsim2Misc => dramsim::misc(sample),
            Format::Usimm => usimm::hex(),
            Format::UsimmDecimal => usimm::decimal(),
            Format::Nvmain => nvmain::reading(sample),
            Format::DramsysStl => dramsys::reading(sample),
            Format::Lackey => lackey::reading(),
            Format::DineroDin => dinero::traditional(sample),
            Format::DineroXdin => dinero::extended(sample),
            Format::Pinatrace => pin::reading(),
            Format::Gem5Ascii => gem5::packets(sample),
            Format::DrMemtraceView => dynamorio::view(),
            Format::DrMemtraceText => dynamorio::memtrace_text(sample),
            Format::DrMemtraceSimple => dynamorio::memtrace_simple(sample),
            Format::Spike => spike::reading(sample),
            Format::Gem5MemCtrl => gem5::memory_controller(sample),
            Format::Gem5MemoryAccess => gem5::memory_access(sample),
            Format::Gem5Exec => gem5::exec(sample),
            Format::QemuExeclog => qemu::reading(sample),
            Format::Zsim => zsim::reading(sample),
            Format::Prospero => prospero::reading(),
            Format::Drampower => drampower::reading(sample),
            Format::CourseRw => course::read_write(sample),
            Format::CourseLs => course::load_store(sample),
            Format::CourseTimed => course::timed(sample),
            Format::Columns
            | Format::DrMemtrace
            | Format::Champsim
            | Format::ChampsimCloudsuite
            | Format::Gem5Proto
            | Format::Gem5ProtoOld => return None,
        })
    }

    fn new(format: Format, parser: impl Parser + 'static) -> Self {
        Self {
            format,
            level: format.level(),
            clock: format.clock(),
            rate: format.rate(),
            fit: Fit::Plausible,
            roles: Vec::new(),
            is_strict: false,
            assumptions: Vec::new(),
            warnings: Vec::new(),
            parser: Box::new(parser),
        }
    }

    /// A format with one record on each line, which `record` reads.
    fn by_line(
        format: Format,
        record: impl FnMut(&mut Cursor<'_>, &mut Record<'_>) -> Parsed + Send + 'static,
    ) -> Self {
        Self::new(format, ByLine { record, text: Text::new() })
    }

    fn fitting(self, fit: Fit) -> Self {
        Self { fit, ..self }
    }

    fn with_roles(self, roles: impl Into<Vec<Role>>) -> Self {
        Self { roles: roles.into(), ..self }
    }

    fn strict(self) -> Self {
        Self { is_strict: true, ..self }
    }
}

type Parsed = Result<(), Expected>;

/// Where the accesses of one record go.
struct Record<'a> {
    chunk: &'a mut Chunk,
    line: u64,
    is_started: bool,
}

impl<'a> Record<'a> {
    #[inline(always)]
    fn new(chunk: &'a mut Chunk, line: u64) -> Self {
        Self { chunk, line, is_started: false }
    }

    #[inline(always)]
    fn push(&mut self, access: Access) {
        self.chunk.accesses.push(access.on_line(self.line, !self.is_started));
        self.chunk.continuations += usize::from(self.is_started);
        self.is_started = true;
    }

    /// Adds `access` if `fill` can write its data, which starts as zeros.
    fn push_with_data(
        &mut self,
        mut access: Access,
        fill: impl FnOnce(&mut [u8]) -> Option<()>,
    ) -> Option<()> {
        fill(self.chunk.attach_data(&mut access))?;
        self.push(access);
        Some(())
    }

    /// Adds `access` with all its bytes in `digits`, lowest address first.
    fn push_with_hex(&mut self, access: Access, digits: &[u8]) -> Option<()> {
        self.push_with_data(access, |data| hex::decode_to_slice(without_0x(digits), data).ok())
    }
}

/// Blank lines, comments and line numbers, for every format that has one record on each line.
struct ByLine<F> {
    record: F,
    text: Text,
}

impl<F: FnMut(&mut Cursor<'_>, &mut Record<'_>) -> Parsed + Send> Parser for ByLine<F> {
    fn parse(&mut self, mut block: &[u8], line: &mut u64, chunk: &mut Chunk) -> Result<(), Fault> {
        while !block.is_empty() {
            let lines;
            (lines, block) = block.split_at(self.text.load(block));
            parse_lines(&mut self.record, &self.text, lines, line, chunk)?;
        }
        Ok(())
    }
}

/// Parses `lines`, of which `text` has a copy.
#[inline(never)]
fn parse_lines(
    record: &mut impl FnMut(&mut Cursor<'_>, &mut Record<'_>) -> Parsed,
    text: &Text,
    lines: &[u8],
    count: &mut u64,
    chunk: &mut Chunk,
) -> Result<(), Fault> {
    let mut start = 0;
    let mut line = *count;
    while start < lines.len() {
        line += 1;
        let mut cursor = Cursor::new(text, start);
        start = cursor.start_of_next();
        if cursor.has_field()
            && let Err(expected) =
                record(&mut cursor, &mut Record::new(chunk, line)).and_then(|()| cursor.finish())
        {
            while chunk.accesses.pop_if(|access| access.source_line() == Some(line)).is_some() {}
            return Err(fault(lines, cursor.position(), line, expected));
        }
    }
    *count = line;
    Ok(())
}

#[cold]
fn fault(block: &[u8], at: usize, line: u64, expected: Expected) -> Fault {
    let start = memchr::memrchr(b'\n', &block[..at]).map_or(0, |end| end + 1);
    let text = block[start..].split(|byte| *byte == b'\n').next().unwrap_or_default();
    let (before, after) = text.split_at(at - start);
    // The cursor is in the field at fault, or just past one whose value is out of range.
    let field_start = before.iter().rposition(u8::is_ascii_whitespace).map_or(0, |blank| blank + 1);
    let field = text[field_start..].split(u8::is_ascii_whitespace).next().unwrap_or_default();
    let problem = if after.trim_ascii().is_empty() {
        format!("expected {expected} in {}", quote(text))
    } else {
        format!("expected {expected}, not {}, in {}", quote(field), quote(text))
    };
    Fault { line, column: before.len(), problem }
}

/// A field that says `R` or `W`, or spells either out.
#[inline(always)]
fn direction(line: &mut Cursor<'_>) -> Result<Kind, Expected> {
    const WHAT: Expected = "R or W";
    match line.letter(WHAT, direction_of_letter) {
        Ok(kind) => Ok(kind),
        Err(_) => {
            std::hint::cold_path();
            line.either(WHAT, ["read", "write"]).map(write_if)
        }
    }
}

#[inline(always)]
fn direction_of_letter(letter: u8) -> Option<Kind> {
    // Without a branch on the direction, which no predictor can learn.
    const KINDS: [Option<Kind>; 256] = {
        let mut kinds = [None; 256];
        kinds[b'r' as usize] = Some(Kind::Read);
        kinds[b'w' as usize] = Some(Kind::Write);
        kinds
    };
    KINDS[usize::from(letter)]
}

#[inline(always)]
fn write_if(is_write: bool) -> Kind {
    select_unpredictable(is_write, Kind::Write, Kind::Read)
}

/// Looks `word` up in `words`, whatever its case.
#[inline(always)]
fn meaning_of(word: &[u8], words: &[(&str, Kind)]) -> Option<Kind> {
    words.iter().find(|(known, _)| word.eq_ignore_ascii_case(known.as_bytes())).map(|found| found.1)
}

fn without_0x(digits: &[u8]) -> &[u8] {
    match digits {
        [b'0', b'x' | b'X', rest @ ..] => rest,
        _ => digits,
    }
}

/// Writes the hex number `digits` into `bytes`, least significant first, as far as there is room:
/// DRAMSys ships a trace with more data than its length, and reads it so.
fn store_number(digits: &[u8], bytes: &mut [u8]) -> Option<()> {
    for (index, digit) in digits.iter().rev().enumerate() {
        let nibble = char::from(*digit).to_digit(16)? as u8;
        if let Some(byte) = bytes.get_mut(index / 2) {
            *byte |= nibble << (index % 2 * 4);
        }
    }
    (!digits.is_empty()).then_some(())
}

/// Whether a field could only be hex: it has `0x`, or a digit from a to f.
fn shows_hex(field: &str) -> bool {
    field.bytes().any(|byte| byte.is_ascii_alphabetic())
}
