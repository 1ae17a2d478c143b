//! USIMM, and forks that keep its shape.

use super::{HEX_ADDRESS, Reading, Role, direction_of_letter};
use crate::cursor::Expected;
use crate::numbers::Radix;
use crate::{Access, Format, Kind};

const GAP: Expected = "a decimal count of instructions";

pub(super) fn hex() -> Reading {
    let reading = Reading::by_line(Format::Usimm, |line, record| {
        let gap = line.decimal(GAP)?;
        let kind = line.letter("R or W", direction_of_letter)?;
        record.push(Access::new(kind, line.hex(HEX_ADDRESS)?).with_time(gap));
        if kind == Kind::Read && line.has_field() {
            line.hex("a hex program counter")?;
        }
        if line.has_field() {
            line.decimal("a decimal domain, or the end of the line")?;
        }
        Ok(())
    });
    reading.with_roles([
        Role::Gap,
        Role::Word,
        Role::Address(Radix::Hex),
        Role::ProgramCounter,
        Role::Id,
    ])
}

pub(super) fn decimal() -> Reading {
    let reading = Reading::by_line(Format::UsimmDecimal, |line, record| {
        let gap = line.decimal(GAP)?;
        let kind = line.letter("R or W", direction_of_letter)?;
        record.push(Access::new(kind, line.decimal("a decimal address")?).with_time(gap));
        Ok(())
    });
    reading.with_roles([Role::Gap, Role::Word, Role::Address(Radix::Decimal)])
}
