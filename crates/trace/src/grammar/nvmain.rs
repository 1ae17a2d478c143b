//! NVMain, and forks that drop its data and thread.

use super::{Fit, HEX_ADDRESS, Reading, Role, Sample, direction_of_letter, without_0x};
use crate::cursor::Expected;
use crate::numbers::Radix;
use crate::{Access, Format, LINE_BYTES};

const DATA: Expected = "128 hex digits of data";
const DATA_DIGITS: usize = 2 * LINE_BYTES as usize;

pub(super) fn reading(sample: &Sample<'_>) -> Reading {
    let reading = Reading::by_line(Format::Nvmain, |line, record| {
        let cycle = line.decimal("a decimal cycle")?;
        let kind = line.letter("R or W", direction_of_letter)?;
        let access = Access::new(kind, line.hex(HEX_ADDRESS)?).with_time(cycle);
        if !line.has_field() {
            record.push(access);
            return Ok(());
        }
        if line.field(DATA, |digits| is_placeholder(digits).then_some(())).is_ok() {
            record.push(access);
        } else {
            line.field(DATA, |digits| record.push_with_hex(access, digits))?;
        }
        // Version 1 has the old data before the thread.
        let mut ahead = line.clone();
        if ahead.field(DATA, |digits| is_data(digits).then_some(())).is_ok() && ahead.has_field() {
            *line = ahead;
        }
        line.decimal("a decimal thread").map(drop)
    });
    reading.with_roles([Role::Time, Role::Word, Role::Address(Radix::Hex)]).fitting(fit(sample))
}

/// Whether `field` is a short run of zeros. Some of NVMain's own traces have `0x00000000` where the
/// data should be.
fn is_placeholder(field: &[u8]) -> bool {
    let digits = without_0x(field);
    digits.len() < DATA_DIGITS / 2 && digits.iter().all(|digit| *digit == b'0')
}

fn is_data(field: &[u8]) -> bool {
    let digits = without_0x(field);
    is_placeholder(field) || digits.len() == DATA_DIGITS && digits.iter().all(u8::is_ascii_hexdigit)
}

/// How well NVMain's format fits. USIMM has the same shape, but its first column is a gap and its
/// reads have a fourth field.
fn fit(sample: &Sample<'_>) -> Fit {
    let counts_up = sample.column(0).map(|cycle| cycle.parse::<u64>().ok()).is_sorted();
    let unlike_usimm = sample.rows.iter().any(|row| match row.fields[..] {
        [_, operation, _] => operation.starts_with(['R', 'r']),
        _ => row.fields.len() >= 5,
    });
    if counts_up && unlike_usimm { Fit::Preferred } else { Fit::Fallback }
}
