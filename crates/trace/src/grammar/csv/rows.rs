//! Splitting blocks into rows of cells. A quoted cell may run over lines and blocks.

use csv_core::{ReadRecordResult, Reader, ReaderBuilder};

use crate::blocks::MAX_LINE_BYTES;
use crate::grammar::Fault;

/// The most cells in a row, which is as many as a spreadsheet has.
const MAX_CELLS: usize = 16_384;

pub(super) struct Rows {
    reader: Reader,
    cells: Vec<u8>,
    ends: Vec<usize>,
    /// How much of `cells` and of `ends` the unfinished row has filled.
    filled: (usize, usize),
}

pub(super) struct Row<'a> {
    cells: &'a [u8],
    ends: &'a [usize],
    pub(super) line: u64,
}

impl<'a> Row<'a> {
    pub(super) fn len(&self) -> usize {
        self.ends.len()
    }

    /// The cell without its padding. A cell past the last is empty.
    pub(super) fn cell(&self, index: usize) -> &'a [u8] {
        let Some(end) = self.ends.get(index) else { return &[] };
        let start = index.checked_sub(1).map_or(0, |before| self.ends[before]);
        match self.cells[start..*end].trim_ascii() {
            // Quotes that follow a space, and the two ways to make a spreadsheet keep text as it is.
            [b'"', text @ .., b'"'] | [b'=', b'"', text @ .., b'"'] | [b'\'', text @ ..] => text,
            text => text,
        }
    }
}

impl Rows {
    pub(super) fn new(delimiter: u8) -> Self {
        let reader = ReaderBuilder::new().delimiter(delimiter).build();
        Self {
            reader,
            cells: vec![0; MAX_LINE_BYTES + 1],
            ends: vec![0; MAX_CELLS],
            filled: (0, 0),
        }
    }

    /// Gives `visit` each row of `block` that is not empty. `line` counts the lines done.
    pub(super) fn each(
        &mut self,
        mut block: &[u8],
        line: &mut u64,
        mut visit: impl FnMut(Row<'_>) -> Result<(), String>,
    ) -> Result<(), Fault> {
        while !block.is_empty() {
            let (bytes, cells) = self.filled;
            if self.filled == (0, 0) && matches!(block, [b'\r' | b'\n', ..] | [b'#', b' ', ..]) {
                // A comment may hold a stray quote, so the reader must not see it.
                let length = match block[0] {
                    b'#' => block.iter().take_while(|byte| **byte != b'\n').count(),
                    _ => 1,
                };
                *line += u64::from(block[0] == b'\n');
                block = &block[length..];
                continue;
            }
            let lines_before = self.reader.line();
            let (result, read, new_bytes, new_cells) =
                self.reader.read_record(block, &mut self.cells[bytes..], &mut self.ends[cells..]);
            *line += self.reader.line() - lines_before;
            let row_line = *line + u64::from(!block[..read].ends_with(b"\n"));
            block = &block[read..];
            self.filled = (bytes + new_bytes, cells + new_cells);
            let outcome = match result {
                ReadRecordResult::InputEmpty | ReadRecordResult::End => Ok(()),
                ReadRecordResult::OutputFull | ReadRecordResult::OutputEndsFull => {
                    Err("a row is longer than 64 KiB; look before it for an unclosed quote".into())
                }
                ReadRecordResult::Record => {
                    let (byte_count, cell_count) = std::mem::take(&mut self.filled);
                    let cells = &self.cells[..byte_count];
                    let ends = &self.ends[..cell_count];
                    match cells.trim_ascii() {
                        [] => Ok(()),
                        _ => visit(Row { cells, ends, line: row_line }),
                    }
                }
            };
            // Once a header is found, no other format has understood more of the line.
            outcome.map_err(|problem| Fault { line: row_line, column: usize::MAX, problem })?;
        }
        Ok(())
    }

    pub(super) fn finish(&self, line: u64) -> Result<(), Fault> {
        match self.filled {
            (0, 0) => Ok(()),
            _ => Err(Fault { line, column: 0, problem: "the file ends inside quotes".into() }),
        }
    }
}
