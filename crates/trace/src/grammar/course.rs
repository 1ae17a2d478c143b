//! The traces that courses hand out for building a cache or a memory controller.

use super::{Fit, HEX_ADDRESS, Reading, Role, Sample, direction_of_letter, shows_hex};
use crate::numbers::Radix;
use crate::{Access, Format, Kind};

/// `r 4003a174`. Our own format has the same shape, with decimal or `0x`.
pub(super) fn read_write(sample: &Sample<'_>) -> Reading {
    let reading = Reading::by_line(Format::CourseRw, |line, record| {
        let kind = line.letter("r or w", direction_of_letter)?;
        record.push(Access::new(kind, line.hex(HEX_ADDRESS)?));
        Ok(())
    });
    let bare = || sample.column(1).filter(|address| !address.contains(['x', 'X']));
    let is_lower_case = sample.column(0).all(|operation| matches!(operation, "r" | "w"));
    let is_odd_in_decimal = |address: &str| {
        address.parse().is_ok_and(|value: u64| value > 9 && !value.is_multiple_of(8))
    };
    let may_be_hex = bare().next().is_none() || bare().any(is_odd_in_decimal);
    let fits = bare().any(shows_hex) || (is_lower_case && may_be_hex);
    reading.with_roles([Role::Word, Role::Address(Radix::Hex)]).fitting(Fit::plausible_if(fits))
}

/// `l 0x1fff0348 10`. The last number is no size, and may be missing.
pub(super) fn load_store(sample: &Sample<'_>) -> Reading {
    let reading = Reading::by_line(Format::CourseLs, |line, record| {
        let kind = line.letter("l or s", |letter| match letter {
            b'l' => Some(Kind::Read),
            b's' => Some(Kind::Write),
            _ => None,
        })?;
        record.push(Access::new(kind, line.hex(HEX_ADDRESS)?));
        if line.has_field() {
            line.decimal("a decimal number, or the end of the line")?;
        }
        Ok(())
    });
    reading
        .with_roles([Role::Word, Role::Address(Radix::Hex), Role::Ignored])
        .fitting(Fit::plausible_if(sample.column(1).any(shows_hex)))
}

/// `30 2 0x01FF97000`.
pub(super) fn timed(sample: &Sample<'_>) -> Reading {
    let mut reading = Reading::by_line(Format::CourseTimed, |line, record| {
        let cycle = line.decimal("a decimal cycle")?;
        let kind = line.field("0, 1 or 2", |operation| match operation {
            b"0" => Some(Kind::Read),
            b"1" => Some(Kind::Write),
            b"2" => Some(Kind::Fetch),
            _ => None,
        })?;
        record.push(Access::new(kind, line.hex(HEX_ADDRESS)?).with_time(cycle));
        Ok(())
    });
    let assumption = "Column 2 is taken for the operation: 0 reads, 1 writes and 2 fetches. \
                      If it is a core, say so with --columns.";
    reading.assumptions.push(assumption.to_owned());
    // If the first column does not rise, it may be the operation, and the second a thread.
    let first = sample.column(0).next().and_then(|cycle| cycle.parse::<u64>().ok());
    let last = sample.column(0).last().and_then(|cycle| cycle.parse::<u64>().ok());
    let fits = last > first.max(Some(2)) && sample.column(2).any(shows_hex);
    reading
        .with_roles([Role::Time, Role::Label, Role::Address(Radix::Hex)])
        .strict()
        .fitting(Fit::plausible_if(fits))
}
