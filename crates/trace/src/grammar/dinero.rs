//! Dinero. It ignores whatever follows a record. Its copy-back is played as a flush of that line.

use super::{Fit, HEX_ADDRESS, Reading, Role, SIZE, Sample, shows_hex};
use crate::numbers::Radix;
use crate::{Access, Format, Kind};

pub(super) fn traditional(sample: &Sample<'_>) -> Reading {
    let reading = Reading::by_line(Format::DineroDin, |line, record| {
        const LABEL: &str = "a label from 0 to 5";
        let kind = match line.hex(LABEL)? {
            // 3 is a read that starts no prefetch.
            0 | 3 => Kind::Read,
            1 => Kind::Write,
            2 => Kind::Fetch,
            4 => Kind::Flush,
            5 => Kind::Other,
            _ => return Err(LABEL),
        };
        record.push(Access::new(kind, line.hex(HEX_ADDRESS)?));
        line.skip_other_fields()
    });
    let is_ramulators = sample.rows.iter().any(|row| matches!(row.fields[..], [_, _, "R" | "W"]));
    let roles = [Role::Label, Role::Address(Radix::Hex), Role::Ignored];
    reading.with_roles(roles).strict().fitting(Fit::plausible_if(!is_ramulators))
}

pub(super) fn extended(sample: &Sample<'_>) -> Reading {
    let reading = Reading::by_line(Format::DineroXdin, |line, record| {
        let kind = line.letter("r, w, i, m, c or v", |letter| match letter {
            b'r' | b'm' => Some(Kind::Read),
            b'w' => Some(Kind::Write),
            b'i' => Some(Kind::Fetch),
            b'c' => Some(Kind::Flush),
            b'v' => Some(Kind::Other),
            _ => None,
        })?;
        let access = Access::new(kind, line.hex(HEX_ADDRESS)?);
        let size = line.hex("a hex size")?;
        // Copy-back and invalidate take any size, and zero for the whole cache.
        record.push(if !kind.moves_data() {
            access
        } else {
            access.with_size(size).ok_or(SIZE)?
        });
        line.skip_other_fields()
    });
    let roles = [Role::Word, Role::Address(Radix::Hex), Role::Size(Radix::Hex), Role::Ignored];
    reading.with_roles(roles).fitting(fit_beside_ours(sample))
}

/// How well extended Dinero fits. Our own format has the same shape, but its letters are upper case
/// and its numbers decimal.
fn fit_beside_ours(sample: &Sample<'_>) -> Fit {
    if !sample.column(0).all(|operation| matches!(operation, "R" | "W")) {
        return Fit::Preferred;
    }
    let has_bare_hex = sample.column(1).any(|address| shows_hex(address) && !address.contains('x'));
    let has_data = sample.column(3).next().is_some();
    // 64 is a line, and 0x64 is no size that a processor has.
    let has_decimal_size = sample
        .column(2)
        .any(|size| size.parse::<u32>().is_ok_and(|size| size >= 16 && size.is_power_of_two()));
    if (has_data || has_decimal_size) && !has_bare_hex { Fit::No } else { Fit::Plausible }
}
