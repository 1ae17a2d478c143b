//! ChampSim's raw structs, one for each instruction, with no header.

use std::io::{self, Write};

use super::{Records, Start};
use crate::source::Source;
use crate::{Access, Chunk, Error, Format, Kind};

const MOST_BYTES: usize = 96;
const LOAD_SLOTS: usize = 4;
const PER_CHUNK: usize = 1024;

/// Where a record keeps its addresses. The instruction's is first, and a zero is an unused slot.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Layout {
    bytes: usize,
    stores: usize,
    /// The offset of the loads' slots, where the stores' slots end.
    loads: usize,
}

impl Layout {
    pub(crate) fn of(format: Format) -> Option<Self> {
        match format {
            Format::Champsim => Some(Self { bytes: 64, stores: 16, loads: 32 }),
            Format::ChampsimCloudsuite => Some(Self { bytes: 96, stores: 24, loads: 56 }),
            _ => None,
        }
    }

    fn slots(self, kind: Kind) -> impl Iterator<Item = usize> {
        match kind {
            Kind::Write => (self.stores..self.loads).step_by(8),
            _ => (self.loads..self.loads + 8 * LOAD_SLOTS).step_by(8),
        }
    }
}

#[inline(always)]
fn word(record: &[u8], at: usize) -> u64 {
    record[at..].first_chunk().map_or(0, |bytes| u64::from_le_bytes(*bytes))
}

/// Whether `record` can be an instruction: it has an address, and its two branch flags are each 0
/// or 1.
#[inline(always)]
fn is_instruction(record: &[u8]) -> bool {
    word(record, 0) != 0 && record[8] <= 1 && record[9] <= 1
}

/// The sizes of record that `start` could have.
pub(super) fn fitting(start: &Start) -> Vec<Format> {
    // UTF-16 text has zeros in such places too, but never two high bytes that an address could have.
    let is_likely =
        |record: &[u8]| is_instruction(record) && matches!(record[6..8], [0, 0] | [0xff, 0xff]);
    let size = |format: &Format| Layout::of(*format).map_or(MOST_BYTES, |layout| layout.bytes);
    let mut formats = vec![Format::Champsim, Format::ChampsimCloudsuite];
    formats.retain(|format| {
        let mut records = start.bytes.chunks_exact(size(format));
        2 * records.clone().filter(|record| is_likely(record)).count() > records.len()
            && records.all(is_instruction)
    });
    let divides = |format: &Format| start.bytes.len().is_multiple_of(size(format));
    if start.is_whole && formats.iter().any(divides) {
        formats.retain(divides);
    }
    formats
}

pub(super) struct Reader {
    layout: Layout,
    records: Records,
}

impl Reader {
    pub(super) fn new(layout: Layout, records: Records) -> Self {
        Self { layout, records }
    }
}

impl Source for Reader {
    fn fill(&mut self, chunk: &mut Chunk) -> Result<(), Error> {
        let record = &mut [0; MOST_BYTES][..self.layout.bytes];
        while chunk.accesses.len() < PER_CHUNK && self.records.take_unless_ended(record)? {
            if !is_instruction(record) {
                return Err(self.records.malformed(
                    "this is no instruction: its address is zero, or a flag is neither 0 nor 1. The \
                     file is damaged there; fetch it again, or stop before it with --limit",
                ));
            }
            self.records.done += 1;
            let number = self.records.done;
            chunk.accesses.push(Access::new(Kind::Fetch, word(record, 0)).on_line(number, true));
            // The record holds its stores first, but an instruction loads before it stores.
            for kind in [Kind::Read, Kind::Write] {
                let used = self
                    .layout
                    .slots(kind)
                    .map(|at| word(record, at))
                    .filter(|address| *address != 0);
                chunk
                    .accesses
                    .extend(used.map(|address| Access::new(kind, address).on_line(number, false)));
            }
        }
        Ok(())
    }
}

/// Gathers accesses into instructions.
#[derive(Debug)]
pub(crate) struct Packer {
    layout: Layout,
    record: [u8; MOST_BYTES],
    is_open: bool,
}

impl Packer {
    /// Where instructions are said to be until a trace names one.
    const NOWHERE: u64 = 0x40_0000;

    pub(crate) fn new(layout: Layout) -> Self {
        let mut record = [0; MOST_BYTES];
        record[..8].copy_from_slice(&Self::NOWHERE.to_le_bytes());
        Self { layout, record, is_open: false }
    }

    /// Adds an access, and says whether an instruction had to be made up to hold it.
    pub(crate) fn add(
        &mut self,
        kind: Kind,
        address: u64,
        out: &mut impl Write,
    ) -> io::Result<bool> {
        // Zero would be an unused slot. The next byte is in the same line.
        let address = address.max(1).to_le_bytes();
        let has_stored = word(&self.record, self.layout.stores) != 0;
        let can_join = self.is_open && (kind == Kind::Write || kind == Kind::Read && !has_stored);
        let free = self.layout.slots(kind).find(|at| can_join && word(&self.record, *at) == 0);
        if free.is_none() {
            self.close(out)?;
        }
        let first = self.layout.slots(kind).next().filter(|_| kind != Kind::Fetch).unwrap_or(0);
        self.record[free.unwrap_or(first)..][..8].copy_from_slice(&address);
        self.is_open = true;
        Ok(free.is_none() && kind != Kind::Fetch)
    }

    pub(crate) fn close(&mut self, out: &mut impl Write) -> io::Result<()> {
        if std::mem::take(&mut self.is_open) {
            out.write_all(&self.record[..self.layout.bytes])?;
            self.record[8..].fill(0);
        }
        Ok(())
    }
}
