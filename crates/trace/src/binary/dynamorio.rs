//! The files of DynamoRIO's tracer drmemtrace, once they have been post-processed. Its `trace_entry.h` defines
//! them: packed records of a type, a size and an address.

mod threads;

use std::io::{self, Write};

pub(crate) use self::threads::Threads;
pub use self::threads::thread_files;
use super::Records;
use crate::{Access, Chunk, Error, Kind, LINE_BYTES};

const RECORD_BYTES: usize = 12;
const PER_CHUNK: usize = 1024;

// The types of records.
const READ: u16 = 0;
const WRITE: u16 = 1;
const INSTRUCTION: u16 = 10;
const BUNDLE: u16 = 17;
const DATA_FLUSH: u16 = 20;
const DATA_FLUSH_END: u16 = 21;
const THREAD: u16 = 22;
const THREAD_EXIT: u16 = 23;
const PROCESS: u16 = 24;
const HEADER: u16 = 25;
const FOOTER: u16 = 26;
const MARKER: u16 = 28;
/// A later round of a `rep` instruction, which is not fetched again.
const NO_FETCH: u16 = 29;
const MAYBE_FETCH: u16 = 30;
const ENCODING: u16 = 47;

// The types of markers.
const TIMESTAMP: u16 = 2;
const FILE_TYPE: u16 = 9;
/// The bits of a file's type that say that the tracer's own cache has filtered its data.
const FILTERED: u64 = 0x1 | 0x100 | 0x2000;

/// Whether `start` is a header with a small version, and then a thread or a marker.
pub(crate) fn is_start(start: &[u8]) -> bool {
    matches!(start, [25, 0, 0, 0, 1..=63, 0, 0, 0, 0, 0, 0, 0, 22 | 28, 0, ..])
}

/// Why a thread stopped giving accesses for now.
enum Pause {
    ChunkIsFull,
    /// Its next accesses were made at this time, in microseconds.
    Timestamp(u64),
    End,
}

/// One file, which is usually one thread.
struct Reader {
    records: Records,
    /// Where the last instruction started, and where it ended.
    instruction: std::ops::Range<u64>,
    /// The start of a long flush, whose end is in the next record.
    flush_start: Option<u64>,
    has_footer: bool,
}

impl Reader {
    fn new(records: Records) -> Self {
        Self { records, instruction: 0..0, flush_start: None, has_footer: false }
    }

    /// Adds accesses to `chunk` up to the next timestamp.
    fn fill(&mut self, chunk: &mut Chunk) -> Result<Pause, Error> {
        let mut record = [0; RECORD_BYTES];
        while chunk.accesses.len() < PER_CHUNK {
            if !self.records.take_unless_ended(&mut record)? {
                if !self.has_footer {
                    chunk
                        .warnings
                        .push("a thread has no footer, so its recording was cut short".to_owned());
                }
                return Ok(Pause::End);
            }
            let [a, b, c, d, address @ ..] = record;
            let kind = u16::from_le_bytes([a, b]);
            let size = u16::from_le_bytes([c, d]);
            let address = u64::from_le_bytes(address);
            self.read(kind, size, address, chunk)?;
            self.records.done += 1;
            self.has_footer = kind == FOOTER;
            if kind == MARKER && size == TIMESTAMP {
                return Ok(Pause::Timestamp(address));
            }
        }
        Ok(Pause::ChunkIsFull)
    }

    fn read(&mut self, kind: u16, size: u16, address: u64, chunk: &mut Chunk) -> Result<(), Error> {
        match kind {
            READ => self.push(Kind::Read, address, size, chunk)?,
            WRITE => self.push(Kind::Write, address, size, chunk)?,
            // In a filtered trace, an instruction with no size only says whose the next access is.
            INSTRUCTION..=16 | 31 | 48 | 49 if size == 0 => {}
            NO_FETCH => self.push(Kind::Other, address, 0, chunk)?,
            MAYBE_FETCH if address == self.instruction.start => {
                self.push(Kind::Other, address, 0, chunk)?
            }
            INSTRUCTION..=16 | MAYBE_FETCH | 31 | 48 | 49 => self.fetch(address, size, chunk)?,
            // The lengths of more instructions, each of which starts where the last ended.
            BUNDLE => {
                let lengths = address.to_le_bytes();
                let lengths = lengths
                    .get(..size.into())
                    .ok_or_else(|| self.damaged("a bundle has at most 8 instructions"))?;
                for length in lengths {
                    self.fetch(self.instruction.end, (*length).into(), chunk)?;
                }
            }
            DATA_FLUSH if size == 0 => self.flush_start = Some(address),
            DATA_FLUSH => self.flush(address, address.saturating_add(size.into()), chunk)?,
            DATA_FLUSH_END => {
                let start = self
                    .flush_start
                    .take()
                    .ok_or_else(|| self.damaged("a flush ends that did not start"))?;
                self.flush(start, address, chunk)?;
            }
            // Prefetches, and flushes of instructions.
            2..=9 | 27 | 32..=46 | 18 => self.push(Kind::Other, address, 0, chunk)?,
            MARKER if size == FILE_TYPE && address & FILTERED != 0 => {
                let assumption = "The tracer's own first-level cache has filtered it, so it has only that cache's misses.";
                chunk.assumptions.push(assumption.to_owned());
            }
            19 | THREAD | THREAD_EXIT | PROCESS | HEADER | FOOTER | MARKER | ENCODING => {}
            _ => return Err(self.damaged(&format!("it has the type {kind}, which we do not know"))),
        }
        Ok(())
    }

    fn fetch(&mut self, address: u64, size: u16, chunk: &mut Chunk) -> Result<(), Error> {
        self.instruction = address..address.saturating_add(size.into());
        self.push(Kind::Fetch, address, size, chunk)
    }

    fn flush(&mut self, start: u64, end: u64, chunk: &mut Chunk) -> Result<(), Error> {
        if end.saturating_sub(start) > Access::MAX_BYTES.into() {
            return Err(self.records.malformed("a flush is over the limit of 1 MiB"));
        }
        for line in start / LINE_BYTES..end.div_ceil(LINE_BYTES) {
            self.push(Kind::Flush, start.max(line * LINE_BYTES), 0, chunk)?;
        }
        Ok(())
    }

    /// Adds one access to `chunk`. The tracer gives a size of zero where it does not know one.
    fn push(&self, kind: Kind, address: u64, size: u16, chunk: &mut Chunk) -> Result<(), Error> {
        let mut access = Access::new(kind, address);
        if size > 0 {
            access = access
                .with_size(size.into())
                .ok_or_else(|| self.damaged("it runs past the end of the address space"))?;
        }
        chunk.accesses.push(access.on_line(self.records.done + 1, true));
        Ok(())
    }

    #[cold]
    fn damaged(&self, problem: &str) -> Error {
        self.records.malformed(&format!(
            "{problem}. The file is damaged there, or is from a newer DynamoRIO"
        ))
    }
}

pub(crate) fn write_start(out: &mut impl Write) -> io::Result<()> {
    const VERSION: u64 = 1;
    write_record(out, HEADER, 0, VERSION)?;
    write_record(out, THREAD, 4, 1)?;
    write_record(out, PROCESS, 4, 1)?;
    write_record(out, MARKER, TIMESTAMP, 1)
}

pub(crate) fn write_access(
    out: &mut impl Write,
    kind: Kind,
    mut address: u64,
    mut bytes: u32,
) -> io::Result<()> {
    let kind = match kind {
        Kind::Write => WRITE,
        Kind::Fetch => INSTRUCTION,
        Kind::Flush => DATA_FLUSH,
        Kind::Read | Kind::Other => READ,
    };
    while bytes > 0 {
        let size = u16::try_from(bytes).unwrap_or(1 << 15);
        write_record(out, kind, size, address)?;
        address = address.wrapping_add(size.into());
        bytes -= u32::from(size);
    }
    Ok(())
}

pub(crate) fn write_end(out: &mut impl Write) -> io::Result<()> {
    write_record(out, THREAD_EXIT, 4, 1)?;
    write_record(out, FOOTER, 0, 0)
}

fn write_record(out: &mut impl Write, kind: u16, size: u16, address: u64) -> io::Result<()> {
    out.write_all(&kind.to_le_bytes())?;
    out.write_all(&size.to_le_bytes())?;
    out.write_all(&address.to_le_bytes())
}
