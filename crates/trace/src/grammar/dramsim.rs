//! DRAMSim2 and DRAMsim3. The timed dialects differ only in their words, so each takes them all.

use super::{
    Fit, HEX_ADDRESS, Parsed, Reading, Record, Role, Sample, direction, meaning_of, store_number,
    without_0x,
};
use crate::cursor::{Cursor, Expected};
use crate::numbers::Radix;
use crate::{Access, Format, Kind};

const TIMED_ROLES: [Role; 3] = [Role::Address(Radix::Hex), Role::Word, Role::Time];
const CYCLE: Expected = "a decimal cycle";

/// DRAMsim3 repeats its last request if a newline follows it, and may lose it if none does. So we end
/// a file with one that is never due, which is no record.
pub(crate) const DRAMSIM3_NEVER: u64 = u64::MAX;

/// We go by what a word says. The simulators take `P_LOCK_WR` for a read and `BOFF` for a write.
const BUS_WORDS: &[(&str, Kind)] = &[
    ("IFETCH", Kind::Fetch),
    ("P_MEM_RD", Kind::Read),
    ("P_MEM_WR", Kind::Write),
    ("P_FETCH", Kind::Fetch),
    ("P_LOCK_RD", Kind::Read),
    ("P_LOCK_WR", Kind::Write),
    ("P_INT_ACK", Kind::Other),
    ("P_I/O_RD", Kind::Other),
    ("P_I/O_WR", Kind::Other),
    ("BOFF", Kind::Other),
    ("END", Kind::Other),
];

pub(super) fn dramsim3() -> Reading {
    Reading::by_line(Format::Dramsim3, timed_record).with_roles(TIMED_ROLES)
}

pub(super) fn mase(sample: &Sample<'_>) -> Reading {
    let fit = preferred_if_a_word_starts(sample, &["IFETCH"]);
    Reading::by_line(Format::Dramsim2Mase, timed_record).with_roles(TIMED_ROLES).fitting(fit)
}

/// A logic analyser's raw output has times like `1,250.500 ns`. DRAMSim2 takes their digits for the
/// cycle, and so do we.
pub(super) fn k6(sample: &Sample<'_>) -> Reading {
    let reading = Reading::by_line(Format::Dramsim2K6, |line, record| {
        let access = request(line)?;
        let cycle = line.field(CYCLE, |time| {
            let mut digits = time.iter().filter(|byte| !b",.".contains(byte));
            digits.try_fold(0u64, |total, digit| {
                total.checked_mul(10)?.checked_add(char::from(*digit).to_digit(10)?.into())
            })
        })?;
        if line.has_field() {
            line.field("a unit of time", |unit| unit.ends_with(b"s").then_some(()))?;
        }
        record.push(access.with_time(cycle));
        Ok(())
    });
    // Its times may have commas, and so are no column.
    reading
        .with_roles(&TIMED_ROLES[..2])
        .fitting(preferred_if_a_word_starts(sample, &["P_", "BOFF"]))
}

/// Its data is up to four 64-bit words, which we put at the start of the line.
pub(super) fn misc(sample: &Sample<'_>) -> Reading {
    let reading = Reading::by_line(Format::Dramsim2Misc, |line, record| {
        let address = line.hex(HEX_ADDRESS)?;
        let access = Access::new(direction(line)?, address);
        if !line.has_field() {
            record.push(access);
            return Ok(());
        }
        line.field("up to 64 hex digits of data", |digits| {
            let digits = Some(without_0x(digits)).filter(|digits| digits.len() <= 64)?;
            record.push_with_data(access, |data| {
                let mut words = digits.chunks(16).zip(data.chunks_mut(8));
                words.try_for_each(|(digits, word)| store_number(digits, word))
            })
        })
    });
    let reading = reading.with_roles([Role::Address(Radix::Hex), Role::Word, Role::Data]);
    reading.fitting(if !sample.column(1).any(|word| matches!(word, "read" | "write")) {
        Fit::No
    } else if sample.column(2).next().is_some() {
        // A third field that could be DRAMsim3's cycle is one.
        Fit::Fallback
    } else {
        Fit::Plausible
    })
}

#[inline(always)]
fn timed_record(line: &mut Cursor<'_>, record: &mut Record<'_>) -> Parsed {
    let access = request(line)?.with_time(line.decimal(CYCLE)?);
    if access.time() != DRAMSIM3_NEVER || access.kind().moves_data() {
        record.push(access);
    }
    Ok(())
}

#[inline(always)]
fn request(line: &mut Cursor<'_>) -> Result<Access, Expected> {
    let address = line.hex(HEX_ADDRESS)?;
    let bus_word = |word| meaning_of(word, BUS_WORDS);
    let kind = direction(line).or_else(|_| line.field("READ, WRITE or a bus command", bus_word))?;
    Ok(Access::new(kind, address))
}

fn preferred_if_a_word_starts(sample: &Sample<'_>, starts: &[&str]) -> Fit {
    let mut words = sample.column(1).map(str::to_ascii_uppercase);
    let found = words.any(|word| starts.iter().any(|start| word.starts_with(start)));
    if found { Fit::Preferred } else { Fit::No }
}
