//! DRAMPower's transactions.

use super::{Fit, HEX_ADDRESS, Reading, Role, Sample, shows_hex, write_if};
use crate::numbers::Radix;
use crate::{Access, Format};

pub(super) fn reading(sample: &Sample<'_>) -> Reading {
    let mut cycle = 0u64;
    let reading = Reading::by_line(Format::Drampower, move |line, record| {
        cycle = cycle.saturating_add(line.decimal("a decimal count of cycles")?);
        line.require(b',', "a comma")?;
        let kind = write_if(line.word("READ or WRITE", ["read", "write"])? == 1);
        line.require(b',', "a comma")?;
        record.push(Access::new(kind, line.hex(HEX_ADDRESS)?).with_time(cycle));
        Ok(())
    });
    let fits = sample.header.is_none() && sample.column(2).any(shows_hex);
    reading
        .with_roles([Role::Gap, Role::Word, Role::Address(Radix::Hex)])
        .strict()
        .fitting(Fit::plausible_if(fits))
}
