//! zsim, as the project ramulator-pim has it write traces.

use super::{Reading, Role, SIZE, Sample};
use crate::numbers::Radix;
use crate::{Access, Format, Kind, LINE_BYTES, Level};

const OWNERSHIP: &str = "Its addresses are taken for numbers of 64-byte lines. An `S` is played as a write, as ramulator-pim \
                         does, though zsim logs there the fetch of a line for writing, and no write-back.";

/// With five columns the caches have filtered it, and its addresses are those of lines. With six they have not.
pub(super) fn reading(sample: &Sample<'_>) -> Reading {
    let has_sizes = sample.column(5).next().is_some();
    let reading = Reading::by_line(Format::Zsim, move |line, record| {
        line.decimal("a decimal thread")?;
        line.decimal("a decimal core")?;
        // A fetch has no gap.
        let gap =
            if line.accept(b'-') { 0 } else { line.decimal("a decimal count of instructions")? };
        let kind = line.letter("L, S, P or I", |letter| match letter {
            b'l' | b'p' => Some(Kind::Read),
            b's' => Some(Kind::Write),
            b'i' => Some(Kind::Fetch),
            _ => None,
        })?;
        let address = line.decimal("a decimal address")?;
        let access = if has_sizes {
            Access::new(kind, address).with_size(line.decimal(SIZE)?).ok_or(SIZE)?
        } else {
            Access::new(kind, address.checked_mul(LINE_BYTES).ok_or("the number of a line")?)
        };
        record.push(access.with_time(gap));
        Ok(())
    });
    let address = if has_sizes { Role::Address(Radix::Decimal) } else { Role::LineNumber };
    let mut reading = reading
        .with_roles([
            Role::Id,
            Role::Id,
            Role::Gap,
            Role::Word,
            address,
            Role::Size(Radix::Decimal),
        ])
        .strict();
    if has_sizes {
        reading.level = Level::Cpu;
    } else {
        reading.assumptions.push(OWNERSHIP.to_owned());
    }
    reading
}
