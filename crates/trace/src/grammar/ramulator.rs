//! Ramulator 1 and 2.

use super::{HEX_ADDRESS, Reading, Sample, direction, shows_hex, write_if};
use crate::cursor::{Cursor, Expected};
use crate::{Access, Format, Kind, Level};

const GAP: Expected = "a decimal count of instructions";

pub(super) fn dram(sample: &Sample<'_>) -> Reading {
    let mut reading = Reading::by_line(Format::RamulatorDram, |line, record| {
        let address = line.hex(HEX_ADDRESS)?;
        let kind = if line.has_field() { direction(line)? } else { Kind::Read };
        record.push(Access::new(kind, address));
        Ok(())
    });
    if !sample.column(0).any(shows_hex) {
        reading.warnings.push(
            "addresses are read as hex, as Ramulator does, though none has 0x or a digit from a to \
             f; if they are decimal, put R or W first on each line"
                .to_owned(),
        );
    }
    reading
}

/// Both of its grammars. Only the one that no cache has filtered names the direction.
pub(super) fn cpu(sample: &Sample<'_>) -> Reading {
    let mut reading = Reading::by_line(Format::RamulatorCpu, |line, record| {
        let (gap, address) = (line.decimal(GAP)?, c_number(line)?);
        let access = |kind| Access::new(kind, address).with_time(gap);
        match line.peek() {
            b'\n' | b'#' => record.push(access(Kind::Read)),
            b'0'..=b'9' => {
                record.push(access(Kind::Read));
                record.push(Access::new(Kind::Write, c_number(line)?));
            }
            _ => record.push(access(direction(line)?)),
        }
        Ok(())
    });
    if sample.column(2).any(|field| field.starts_with(char::is_alphabetic)) {
        reading.level = Level::Cpu;
    }
    reading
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
    Reading::by_line(Format::Ramulator2LoadStore, |line, record| {
        let kind = write_if(line.either("LD or ST", ["ld", "st"])?);
        record.push(Access::new(kind, line.number("an address, decimal or with 0x")?));
        Ok(())
    })
}

pub(super) fn simple_o3() -> Reading {
    Reading::by_line(Format::Ramulator2SimpleO3, |line, record| {
        const ADDRESS: Expected = "a decimal address";
        let gap = line.decimal(GAP)?;
        record.push(Access::new(Kind::Read, line.decimal(ADDRESS)?).with_time(gap));
        if line.has_field() {
            record.push(Access::new(Kind::Write, line.decimal(ADDRESS)?));
        }
        Ok(())
    })
}
