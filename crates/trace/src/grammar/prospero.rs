//! The text traces of SST's Prospero.

use super::{Reading, Role, SIZE, direction_of_letter};
use crate::numbers::Radix;
use crate::{Access, Format};

pub(super) fn reading() -> Reading {
    let reading = Reading::by_line(Format::Prospero, |line, record| {
        let cycle = line.decimal("a decimal cycle")?;
        let kind = line.letter("R or W", direction_of_letter)?;
        let access = Access::new(kind, line.decimal("a decimal address")?).with_time(cycle);
        record.push(access.with_size(line.decimal(SIZE)?).ok_or(SIZE)?);
        Ok(())
    });
    let roles = [Role::Time, Role::Word, Role::Address(Radix::Decimal), Role::Size(Radix::Decimal)];
    reading.with_roles(roles).strict()
}
