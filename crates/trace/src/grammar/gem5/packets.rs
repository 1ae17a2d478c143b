//! gem5's packet traces, as its decoder prints them.

use crate::cursor::{Cursor, Expected};
use crate::gem5_commands::packet_access;
use crate::grammar::{Fit, Reading, Role, SIZE, Sample};
use crate::numbers::Radix;
use crate::{Format, Kind};

const COMMA: Expected = "a comma";
const LOST_DIRECTION: &str = "its `u` packets, which are cache fills and write-backs, have lost their \
                              direction and cannot be replayed; use the protobuf file that it was decoded from";
const FLAGS_AND_TICK: &str = "Its last two numbers are taken for flags and a tick. If they are a tick and a \
                              program counter, drop the last column, or use the protobuf file.";

pub(in crate::grammar) fn reading(sample: &Sample<'_>) -> Reading {
    let mut has_warned = false;
    let mut has_assumed = false;
    let reading = Reading::by_line(Format::Gem5Ascii, move |line, record| {
        let has_id = line.peek().is_ascii_digit();
        if has_id {
            line.decimal("a decimal id")?;
            line.require(b',', COMMA)?;
        }
        let kind = match line.initial("r, w or u", b"rwu")? {
            b'r' => Kind::Read,
            b'w' => Kind::Write,
            _ => Kind::Other,
        };
        let address = next(line, "a decimal address")?;
        let size = next(line, SIZE)?;
        let mut flags = 0;
        let mut tick = next(line, "a decimal tick")?;
        if line.peek() == b',' {
            flags = tick;
            tick = next(line, "a decimal tick")?;
            if line.peek() == b',' {
                next(line, "a decimal program counter")?;
            } else if !has_id && !has_assumed {
                has_assumed = true;
                record.chunk.assumptions.push(FLAGS_AND_TICK.to_owned());
            }
        }
        if kind == Kind::Other && !has_warned {
            has_warned = true;
            record.chunk.warnings.push(LOST_DIRECTION.to_owned());
        }
        record.push(packet_access(kind, address, size, flags).ok_or(SIZE)?.with_time(tick));
        Ok(())
    });
    let has_id = sample
        .column(0)
        .take(1)
        .any(|field| field.starts_with(|first: char| first.is_ascii_digit()));
    let mut roles = Vec::from_iter(has_id.then_some(Role::Word));
    roles.extend([Role::Word, Role::Address(Radix::Decimal), Role::Size(Radix::Decimal)]);
    // A packet with no flags has no column for them.
    let widths =
        || sample.rows.iter().map(|row| row.fields.len() - roles.len().min(row.fields.len()));
    if widths().all(|width| width == 1) {
        roles.push(Role::Time);
    } else if widths().all(|width| width > 1) {
        roles.extend([Role::Flags, Role::Time]);
    }
    let reading = reading.with_roles(roles);
    // A table says what its columns are, and they may be in another order.
    reading.fitting(if sample.header.is_some() { Fit::No } else { Fit::Plausible })
}

#[inline(always)]
fn next(line: &mut Cursor<'_>, what: Expected) -> Result<u64, Expected> {
    line.require(b',', COMMA)?;
    line.decimal(what)
}
