//! Ramulator 1 and 2.

use super::{HEX_ADDRESS, Reading, Role, Sample, direction, write_if};
use crate::cursor::{Cursor, Expected};
use crate::numbers::Radix;
use crate::{Access, Format, Kind, Level};

const GAP: Expected = "a decimal count of instructions";
const FILTERED_ROLES: [Role; 3] = [Role::Gap, Role::Address(Radix::Decimal), Role::WriteBack];

pub(super) fn dram() -> Reading {
    let reading = Reading::by_line(Format::RamulatorDram, |line, record| {
        let address = line.hex(HEX_ADDRESS)?;
        let kind = if line.has_field() { direction(line)? } else { Kind::Read };
        record.push(Access::new(kind, address));
        Ok(())
    });
    reading.with_roles([Role::Address(Radix::Hex), Role::Word])
}

/// Reads both grammars of Ramulator's CPU traces. Only the one that no cache has filtered names the
/// direction.
pub(super) fn cpu(sample: &Sample<'_>) -> Reading {
    let reading = Reading::by_line(Format::RamulatorCpu, |line, record| {
        let gap = line.decimal(GAP)?;
        let address = c_number(line)?;
        let access = |kind| Access::new(kind, address).with_time(gap);
        match line.peek() {
            b'\n' | b'#' => record.push(access(Kind::Read)),
            b'0'..=b'9' => {
                record.push(access(Kind::Read));
                record.push(Access::new(Kind::Write, c_number(line)?));
            }
            b'-' if skip_minus_one(line) => record.push(access(Kind::Read)),
            _ => record.push(access(direction(line)?)),
        }
        Ok(())
    });
    if sample.column(2).any(|field| field.starts_with(char::is_alphabetic)) {
        Reading { level: Level::Cpu, ..reading.with_roles(&FILTERED_ROLES[..2]) }
    } else {
        reading.with_roles(FILTERED_ROLES).strict()
    }
}

/// Steps over `-1`, which stands for no access, if it is next.
fn skip_minus_one(line: &mut Cursor<'_>) -> bool {
    line.peek() == b'-' && line.field("-1", |field| (field == b"-1").then_some(())).is_ok()
}

/// An address as C reads it: hex after `0x`, and octal after `0`.
#[inline(always)]
fn c_number(line: &mut Cursor<'_>) -> Result<u64, Expected> {
    const WHAT: Expected = "an address, decimal or with 0x";
    if line.peek() != b'0' {
        return line.decimal(WHAT);
    }
    std::hint::cold_path();
    if line.clone().decimal(WHAT).is_ok() {
        let octal = |digits| u64::from_str_radix(str::from_utf8(digits).ok()?, 8).ok();
        line.field("an octal address after the leading zero", octal)
    } else {
        line.number(WHAT)
    }
}

pub(super) fn load_store() -> Reading {
    let reading = Reading::by_line(Format::Ramulator2LoadStore, |line, record| {
        let kind = write_if(line.either("LD or ST", ["ld", "st"])?);
        record.push(Access::new(kind, line.number("an address, decimal or with 0x")?));
        Ok(())
    });
    reading.with_roles([Role::Word, Role::Address(Radix::Decimal)])
}

pub(super) fn simple_o3() -> Reading {
    let reading = Reading::by_line(Format::Ramulator2SimpleO3, |line, record| {
        const ADDRESS: Expected = "a decimal address";
        let mut gap = line.decimal(GAP)?;
        if !skip_minus_one(line) {
            record.push(Access::new(Kind::Read, line.decimal(ADDRESS)?).with_time(gap));
            gap = 0;
        }
        if line.has_field() && !skip_minus_one(line) {
            record.push(Access::new(Kind::Write, line.decimal(ADDRESS)?).with_time(gap));
        } else if !record.is_started {
            record.push(Access::new(Kind::Other, 0).with_time(gap));
        }
        Ok(())
    });
    reading.with_roles(FILTERED_ROLES).strict()
}
