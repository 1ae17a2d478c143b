//! DRAMSys.

use super::{HEX_ADDRESS, Reading, Role, SIZE, Sample, store_number, without_0x, write_if};
use crate::numbers::Radix;
use crate::{Access, Format};

/// A few digits of data stand for as many bytes as the length says, so the length must be bounded
/// for a block of lines to be.
pub(crate) const MAX_DATA_BYTES: u32 = 4096;

pub(super) fn reading(sample: &Sample<'_>) -> Reading {
    // Nothing but the name says that cycles count from the request before.
    let is_relative = sample.name.split('.').skip(1).any(|extension| extension == "rstl");
    let mut previous_cycle = 0u64;
    let time = if is_relative { Role::Gap } else { Role::Time };
    let reading = Reading::by_line(Format::DramsysStl, move |line, record| {
        let mut cycle = line.decimal("a decimal cycle")?;
        if is_relative {
            cycle = previous_cycle.saturating_add(cycle);
            previous_cycle = cycle;
        }
        line.require(b':', "a colon")?;
        let length = if line.accept(b'(') { Some(line.decimal(SIZE)?) } else { None };
        if length.is_some() {
            line.require(b')', "a closing bracket")?;
        }
        let kind = write_if(line.either("read or write", ["read", "write"])?);
        let mut access = Access::new(kind, line.hex(HEX_ADDRESS)?).with_time(cycle);
        if let Some(length) = length {
            access = access.with_size(length).ok_or(SIZE)?;
        }
        if !line.has_field() {
            record.push(access);
            return Ok(());
        }
        line.field("hex data for at most 4096 bytes", |field| {
            let digits = without_0x(field);
            let access = access.with_size(length.unwrap_or(digits.len().div_ceil(2) as u64))?;
            access.size().filter(|size| *size <= MAX_DATA_BYTES)?;
            record.push_with_data(access, |data| store_number(digits, data))
        })
    });
    reading.with_roles([time, Role::Word, Role::Address(Radix::Hex), Role::Data])
}
