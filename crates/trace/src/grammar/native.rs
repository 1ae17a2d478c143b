//! Our own format.

use super::{Reading, Role, SIZE, direction};
use crate::numbers::Radix;
use crate::{Access, Format, Kind};

pub(super) fn reading() -> Reading {
    let reading = Reading::by_line(Format::Sealmem, |line, record| {
        const OPERATION: &str = "R, W or F";
        let kind = direction(line).or_else(|_| {
            line.letter(OPERATION, |letter| (letter == b'f').then_some(Kind::Flush))
        })?;
        let mut access = Access::new(kind, line.number("an address, decimal or with 0x")?);
        if kind != Kind::Flush && line.has_field() {
            access = access.with_size(line.number(SIZE)?).ok_or(SIZE)?;
            if kind == Kind::Write && line.has_field() {
                const DATA: &str = "two hex digits for each byte of the size";
                return line.field(DATA, |digits| record.push_with_hex(access, digits));
            }
        }
        record.push(access);
        Ok(())
    });
    reading.with_roles([Role::Word, Role::Address(Radix::Decimal), Role::Size(Radix::Decimal)])
}
