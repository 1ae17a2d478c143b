//! The commit log of Spike, the RISC-V simulator.

use super::log::{self, Line, hex, is_decimal};
use super::{Fit, HEX_ADDRESS, Reading, Record, SIZE, Sample};
use crate::cursor::Expected;
use crate::{Access, Format, Kind};

pub(super) fn reading(sample: &Sample<'_>) -> Reading {
    let fits = sample.has_line(" mem 0x", |line| commit(line).is_some());
    log::reading(Format::Spike, read).fitting(Fit::plausible_if(fits))
}

/// Whether Spike wrote `line`, with `--log-commits` or with `-l`.
pub(crate) fn is_spike_line(line: &str) -> bool {
    commit(line).is_some()
        || after_core(line)
            .is_some_and(|rest| rest.trim_start().starts_with("0x") && rest.contains(" (0x"))
}

/// An instruction that has retired.
struct Commit<'a> {
    pc: u64,
    bytes: u64,
    /// What it wrote to registers, and then its accesses.
    rest: &'a str,
}

/// `[core N:] PRIVILEGE 0xPC (0xBITS) ...`. The lines of `-l` have no privilege.
fn commit(line: &str) -> Option<Commit<'_>> {
    let (privilege, rest) = after_core(line).unwrap_or(line).trim_start().split_once(' ')?;
    let (pc, rest) = rest.split_once(" (0x")?;
    let (bits, rest) = rest.split_once(')')?;
    if !matches!(privilege, "0" | "1" | "2" | "3") {
        return None;
    }
    Some(Commit { pc: hex(pc)?, bytes: bits.len() as u64 / 2, rest })
}

/// What follows `core N:`. The program's own output may come before it on the line.
fn after_core(line: &str) -> Option<&str> {
    line.match_indices("core").find_map(|(at, word)| {
        let (core, rest) = line[at + word.len()..].split_once(':')?;
        is_decimal(core.trim_start()).then_some(rest)
    })
}

fn read(line: &str, record: &mut Record<'_>) -> Result<Line, Expected> {
    let Some(commit) = commit(line) else {
        return match after_core(line) {
            _ if line.contains(" mem 0x") => {
                Err("a privilege, a program counter and an instruction")
            }
            Some(_) => Ok(Line::Own),
            None => Ok(Line::Stray),
        };
    };
    record.push(Access::new(Kind::Fetch, commit.pc).with_size(commit.bytes).ok_or(SIZE)?);
    for access in commit.rest.split(" mem").skip(1) {
        let mut words = access.split_ascii_whitespace();
        // It pads an address to 32 or 64 bits.
        let address =
            words.next().filter(|word| word.len() >= 10).and_then(hex).ok_or(HEX_ADDRESS)?;
        match words.next() {
            None => record.push(Access::new(Kind::Read, address)),
            // A store's value has two digits for each byte. Older releases drop a byte's leading zero.
            Some(value) => {
                let digits = value.strip_prefix("0x").ok_or("a hex value after the address")?.len();
                record.push(
                    Access::new(Kind::Write, address)
                        .with_size(digits.div_ceil(2) as u64)
                        .ok_or(SIZE)?,
                );
            }
        }
    }
    Ok(Line::Own)
}
