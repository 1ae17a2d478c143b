//! Tables with named columns.

mod header;
mod rows;

pub(crate) use self::header::Header;
use self::header::{Column, Role, Unit};
use self::rows::{Row, Rows};
use super::{Fault, Parser, Reading, Record, SIZE, meaning_of, without_0x};
use crate::cursor::Expected;
use crate::error::quote;
use crate::numbers::{self, Radix};
use crate::time::TimestampParser;
use crate::{Access, Chunk, Clock, Format, Kind, STEP_COLUMNS};

const OPERATIONS: &[(&str, Kind)] = &[
    ("R", Kind::Read),
    ("W", Kind::Write),
    ("read", Kind::Read),
    ("write", Kind::Write),
    ("load", Kind::Read),
    ("store", Kind::Write),
    ("LD", Kind::Read),
    ("ST", Kind::Write),
    ("RD", Kind::Read),
    ("WR", Kind::Write),
    ("L", Kind::Read),
    ("S", Kind::Write),
    ("I", Kind::Fetch),
    ("ifetch", Kind::Fetch),
    ("fetch", Kind::Fetch),
    ("F", Kind::Flush),
    ("flush", Kind::Flush),
    ("other", Kind::Other),
];
const IS_WRITE: &[(&str, Kind)] = &[
    ("0", Kind::Read),
    ("1", Kind::Write),
    ("false", Kind::Read),
    ("true", Kind::Write),
    ("no", Kind::Read),
    ("yes", Kind::Write),
];
/// How spreadsheets, pandas and R write a missing value.
const MISSING: [&str; 7] = ["", "NA", "N/A", "NaN", "<NA>", "null", "None"];

const DECIMAL: Expected =
    "a decimal address like those before (if all are hex, put `hex` in the column's name)";

/// What a word for an operation means.
pub(crate) fn operation(word: &[u8]) -> Option<Kind> {
    meaning_of(word, OPERATIONS)
}

pub(crate) fn is_operation(word: &[u8]) -> bool {
    operation(word).is_some()
}

pub(super) fn reading(header: &Header, sample: &[u8]) -> Reading {
    let mut table = Table { header: header.clone(), addresses_are_hex: false, stamps: None };
    let mut addresses = Vec::new();
    let mut has_times = false;
    // A fault in the sample is found again, and reported, when it is parsed.
    let _ = Rows::new(header.delimiter).each(sample, &mut 0, |row| {
        if table.is_comment(&row) == Ok(false) {
            addresses.extend(table.cell(&row, Role::Address).map(|(_, cell)| cell.to_vec()));
            has_times |= table.cell(&row, Role::Time).is_some_and(|(_, cell)| is_numeric(cell));
        }
        Ok(())
    });

    let mut warnings = Vec::new();
    let radix = header.column(Role::Address).and_then(Column::radix);
    table.addresses_are_hex =
        radix.unwrap_or_else(|| address_radix(&addresses, &mut warnings)) == Radix::Hex;
    if !has_times && let Some(column) = table.header.take(Role::Time) {
        warnings
            .push(format!("the column {} is ignored, since it holds no numbers", column.quoted));
    }
    match &table.header.ignored[..] {
        [] => {}
        // Those of our own export are no surprise.
        all if all == STEP_COLUMNS.map(|name| quote(name.as_bytes())) => {}
        [only] => warnings.push(format!("the column {only} is ignored")),
        all => warnings.push(format!("the columns {} are ignored", all.join(", "))),
    }
    let clock = match table.header.column(Role::Time) {
        None => Clock::None,
        Some(column) => {
            let is_gap = column.key == "gap";
            table.stamps = match column.unit {
                Some(Unit::Clock(rate)) => Some(TimestampParser::new(Some(rate), is_gap)),
                Some(Unit::Cycles) => Some(TimestampParser::new(None, is_gap)),
                _ if is_gap => None,
                _ => Some(TimestampParser::new(None, false)),
            };
            if table.stamps.is_some() { Clock::Cycles } else { Clock::InstructionGaps }
        }
    };
    let rate = table.stamps.as_ref().and_then(TimestampParser::rate);
    let parser = TableParser { rows: Rows::new(header.delimiter), table };
    Reading { clock, rate, warnings, ..Reading::new(Format::Csv, parser) }
}

/// How addresses with no `0x` are read, where the column's name does not say.
fn address_radix(cells: &[Vec<u8>], warnings: &mut Vec<String>) -> Radix {
    if cells.iter().any(|cell| is_bare_hex(cell)) {
        warnings.push("all addresses are read as hex, since some have digits from a to f".into());
        return Radix::Hex;
    }
    let column = numbers::Column::new(
        cells.iter().filter_map(|cell| str::from_utf8(cell).ok()),
        Radix::Decimal,
    );
    let remedy = "if they are hex, put `hex` in the column's name";
    if cells.iter().any(|cell| matches!(cell[..], [b'0', b'0'..=b'9', ..])) {
        warnings.push(format!("addresses with leading zeros are read as decimal; {remedy}"));
    } else if column.has_only_digits() && column.likely_radix() == Some(Radix::Hex) {
        warnings.push(format!("addresses are read as decimal; {remedy}"));
    }
    Radix::Decimal
}

/// Whether `cell` was meant as a number, though it may be no good one.
fn is_numeric(cell: &[u8]) -> bool {
    cell.first().is_some_and(u8::is_ascii_digit)
        && !cell.iter().any(|byte| b":/".contains(byte))
        && cell.iter().filter(|byte| **byte == b'-').count() < 2
}

struct TableParser {
    rows: Rows,
    table: Table,
}

impl Parser for TableParser {
    fn parse(&mut self, block: &[u8], line: &mut u64, chunk: &mut Chunk) -> Result<(), Fault> {
        self.rows.each(block, line, |row| self.table.read(&row, &mut Record::new(chunk, row.line)))
    }

    fn finish(&self, line: u64) -> Result<(), Fault> {
        self.rows.finish(line)
    }
}

/// What the cells of a row mean.
struct Table {
    header: Header,
    addresses_are_hex: bool,
    /// The parser of its times, unless it has none or they are gaps in instructions.
    stamps: Option<TimestampParser>,
}

impl Table {
    fn read(&mut self, row: &Row<'_>, record: &mut Record<'_>) -> Result<(), String> {
        if self.is_comment(row)? {
            return Ok(());
        }
        if (self.header.width..row.len()).any(|index| !row.cell(index).is_empty()) {
            return Err(format!("{} cells under {} names", row.len(), self.header.width));
        }
        let kind = self.required(row, Role::Operation, |column, cell| {
            if column.is_flag() {
                meaning_of(cell, IS_WRITE).ok_or("true or false")
            } else {
                meaning_of(cell, OPERATIONS).ok_or("R, W, I or F, or the word for one")
            }
        })?;
        let address = self.required(row, Role::Address, |column, cell| {
            let units = if self.addresses_are_hex {
                digits(without_0x(cell), 16).ok_or("a hex address")?
            } else if is_bare_hex(cell) {
                return Err(DECIMAL);
            } else {
                number(cell)?
            };
            units.checked_mul(column.unit_bytes()).ok_or("an address that fits in 64 bits")
        })?;
        let line = Access::new(kind, address).with_time(self.time(row)?);
        let sized = self.optional(row, Role::Size, |column, cell| {
            let units = match column.radix() {
                Some(Radix::Hex) => digits(without_0x(cell), 16).ok_or("a hex size")?,
                _ => number(cell)?,
            };
            line.with_size(units.saturating_mul(column.unit_bytes())).ok_or(SIZE)
        })?;
        // Replay has no use for what a read returned, so it need not be well formed.
        let with_data = self.optional(row, Role::Data, |_, cell| {
            if kind != Kind::Write {
                return Ok(false);
            }
            let access = sized.or_else(|| line.with_size(without_0x(cell).len() as u64 / 2));
            let pushed = access.and_then(|access| record.push_with_hex(access, cell));
            pushed.map(|()| true).ok_or("two hex digits for each byte of the size")
        })?;
        if with_data != Some(true) {
            record.push(sized.unwrap_or(line));
        }
        Ok(())
    }

    fn time(&mut self, row: &Row<'_>) -> Result<u64, String> {
        if self.header.column(Role::Time).is_none() {
            return Ok(0);
        }
        let mut stamps = self.stamps.take();
        let time = self.required(row, Role::Time, |_, cell| match &mut stamps {
            // Where a semicolon parts the cells, a point may part thousands.
            Some(stamps) if self.header.delimiter == b';' && cell.contains(&b'.') => {
                stamps.read(&number(cell)?.to_string())
            }
            Some(stamps) => stamps.read(&String::from_utf8_lossy(cell)),
            None => number(cell),
        });
        self.stamps = stamps;
        time
    }

    /// Whether `row` is a comment. A `#` does not prove that: a spreadsheet's `#N/A` starts a row,
    /// and so may a label such as `#1`.
    fn is_comment(&self, row: &Row<'_>) -> Result<bool, String> {
        let first = row.cell(0);
        if !first.starts_with(b"#") || is_spreadsheet_error(first) {
            Ok(false)
        } else if row.len() < self.header.width || self.header.reads_first_column() {
            Ok(true)
        } else {
            Err(format!(
                "{} may start a comment or a row; put a space after the # or remove it",
                quote(first)
            ))
        }
    }

    fn cell<'a>(&self, row: &Row<'a>, role: Role) -> Option<(&Column, &'a [u8])> {
        let column = self.header.column(role)?;
        let cell = row.cell(column.index);
        let is_missing = MISSING.iter().any(|text| cell.eq_ignore_ascii_case(text.as_bytes()));
        (!is_missing).then_some((column, cell))
    }

    fn optional<T>(
        &self,
        row: &Row<'_>,
        role: Role,
        read: impl FnOnce(&Column, &[u8]) -> Result<T, Expected>,
    ) -> Result<Option<T>, String> {
        let Some((column, cell)) = self.cell(row, role) else { return Ok(None) };
        read(column, cell).map(Some).map_err(|expected| {
            format!("expected {expected}, not {}, in the column {}", quote(cell), column.quoted)
        })
    }

    fn required<T>(
        &self,
        row: &Row<'_>,
        role: Role,
        read: impl FnOnce(&Column, &[u8]) -> Result<T, Expected>,
    ) -> Result<T, String> {
        self.optional(row, role, read)?.ok_or_else(|| format!("the row has no {}", role.name()))
    }
}

/// A whole number, also as pandas writes one in a column that has gaps: `4096.0`.
fn number(cell: &[u8]) -> Result<u64, Expected> {
    const EXACT: Expected = "every digit of a number (a spreadsheet rounds long ones: save them as text, in hex with 0x)";
    /// A float holds every whole number below this, and may have rounded any other.
    const EXACT_IN_A_FLOAT: u64 = 1 << 53;

    let parse = |text: &[u8]| {
        let bare = without_0x(text);
        let radix = if bare.len() < text.len() { 16 } else { 10 };
        digits(bare, radix).ok_or("a whole number with no separators, decimal or with 0x")
    };
    parse(cell).or_else(|expected| match cell.iter().position(|byte| *byte == b'.') {
        Some(point) if cell[point + 1..].iter().all(|digit| *digit == b'0') => {
            // In `4.000` the point may separate thousands.
            let whole = Some(parse(&cell[..point])?).filter(|_| cell.len() - point != 4);
            Some(whole.ok_or(expected)?).filter(|whole| *whole < EXACT_IN_A_FLOAT).ok_or(EXACT)
        }
        _ if cell.windows(2).any(|pair| pair.eq_ignore_ascii_case(b"e+")) => {
            with_exponent(cell).filter(|whole| *whole < EXACT_IN_A_FLOAT).ok_or(EXACT)
        }
        _ => Err(expected),
    })
}

/// `4.096E+03`, if it has every digit up to the units.
fn with_exponent(cell: &[u8]) -> Option<u64> {
    let text = str::from_utf8(cell).ok()?.to_lowercase().replace('.', "");
    let (mantissa, exponent) = text.split_once("e+")?;
    let (whole, fraction) =
        mantissa.split_at_checked(usize::from(exponent.parse::<u8>().ok()?) + 1)?;
    let is_normal = matches!(cell, [_, b'.' | b'e' | b'E', ..]);
    whole.parse().ok().filter(|_| is_normal && fraction.bytes().all(|digit| digit == b'0'))
}

fn digits(text: &[u8], radix: u32) -> Option<u64> {
    u64::from_str_radix(str::from_utf8(text).ok()?, radix).ok()
}

/// Whether `cell` can only be hex with no `0x`. `1e5` is left out, since it may be a spreadsheet's
/// 100000.
fn is_bare_hex(cell: &[u8]) -> bool {
    let is_float = str::from_utf8(cell).is_ok_and(|text| text.parse::<f64>().is_ok());
    cell.iter().all(u8::is_ascii_hexdigit) && !is_float
}

/// `#N/A`, `#NUM!`, `#DIV/0!`, `#NAME?` and their translations.
fn is_spreadsheet_error(cell: &[u8]) -> bool {
    let is_code = !cell.iter().any(|byte| byte.is_ascii_lowercase() || *byte == b' ');
    is_code && (cell.ends_with(b"!") || cell.ends_with(b"?") || cell.starts_with(b"#N"))
}
