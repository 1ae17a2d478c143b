//! Lines whose columns the user has described.

use super::csv::operation;
use super::{Parsed, Reading, Record, SIZE};
use crate::columns::{Columns, Field, split};
use crate::cursor::Expected;
use crate::grammar::sample::Sample;
use crate::numbers::{Column, Radix};
use crate::time::TimestampParser;
use crate::{Access, Clock, Error, ErrorKind, Format, Kind};

pub(crate) fn reading(columns: &Columns, sample: &Sample<'_>) -> Result<Reading, Error> {
    let mut reader =
        Reader { columns: columns.clone(), radix: address_radix(columns, sample)?, stamps: None };
    let mut clock = Clock::None;
    for field in &columns.fields {
        match *field {
            Field::Time { unit, is_relative } => {
                clock = Clock::Cycles;
                reader.stamps = Some(TimestampParser::new(unit, is_relative));
            }
            Field::Gap => clock = Clock::InstructionGaps,
            _ => {}
        }
    }
    let rate = reader.stamps.as_ref().and_then(TimestampParser::rate);
    let reading = Reading::by_line(Format::Columns, move |line, record| {
        let text = line.rest();
        line.skip_rest();
        reader.read(&String::from_utf8_lossy(text), record)
    });
    Ok(Reading { clock, rate, ..reading })
}

/// The radix that the user gave, or else the one that the addresses show.
fn address_radix(columns: &Columns, sample: &Sample<'_>) -> Result<Radix, Error> {
    let (index, given) = columns.address();
    let addresses =
        Column::new(sample.rows.iter().filter_map(|row| split(row.text).nth(index)), Radix::Hex);
    // With no number at all, the first line's own error says more.
    let any = (addresses.len() == 0).then_some(Radix::Hex);
    given.or(addresses.likely_radix()).or(any).ok_or_else(|| {
        let problem =
            "the addresses could be hex or decimal; write address:hex or address:dec in --columns";
        Error::new(ErrorKind::Ambiguous, problem)
    })
}

struct Reader {
    columns: Columns,
    radix: Radix,
    stamps: Option<TimestampParser>,
}

impl Reader {
    fn read(&mut self, line: &str, record: &mut Record<'_>) -> Parsed {
        let mut cells = split(line);
        let mut kind = Kind::Read;
        let mut address = 0;
        let mut size = None;
        let mut time = 0;
        for field in &self.columns.fields {
            let cell = cells.next().ok_or("as many fields as there are columns")?;
            match field {
                Field::Operation(words) => kind = kind_of(cell, words)?,
                Field::Address { unit_bytes, .. } => {
                    let expected = if self.radix == Radix::Hex {
                        "a hex address"
                    } else {
                        "a decimal address"
                    };
                    let units = self.radix.parse(cell).ok_or(expected)?;
                    address =
                        units.checked_mul(*unit_bytes).ok_or("an address that fits in 64 bits")?;
                }
                Field::Size(radix) => size = Some(radix.parse(cell).ok_or(SIZE)?),
                Field::Time { .. } => {
                    time = self.stamps.as_mut().map_or(Ok(0), |stamps| stamps.read(cell))?
                }
                Field::Gap => time = Radix::Decimal.parse(cell).ok_or("a count of instructions")?,
                Field::Skipped => {}
            }
        }
        if !self.columns.is_open_ended && cells.next().is_some() {
            return Err(
                "no more fields than there are columns (a last column of ... skips the rest)",
            );
        }
        let access = Access::new(kind, address).with_time(time);
        match size.filter(|_| kind.moves_data()) {
            Some(size) => record.push(access.with_size(size).ok_or(SIZE)?),
            None => record.push(access),
        }
        Ok(())
    }
}

fn kind_of(cell: &str, words: &[(String, Kind)]) -> Result<Kind, Expected> {
    if words.is_empty() {
        return operation(cell.as_bytes())
            .ok_or("R, W or the word for an operation (op:0=read:1=write names others)");
    }
    let found = words.iter().find(|(word, _)| word.eq_ignore_ascii_case(cell));
    found.map(|(_, kind)| *kind).ok_or("one of the operations that the column op names")
}
