//! Whether a trace has been through a cache. A cache asks memory for whole lines, and does not ask again for
//! one that it has just fetched.

use rustc_hash::FxHashMap;

use crate::source::Description;
use crate::{Access, Format, Kind, LINE_BYTES, Level};

/// This many accesses are judged for their sizes and offsets.
pub(crate) const SAMPLE_ACCESSES: usize = 4096;
/// Fewer accesses than this show nothing.
const FEWEST_ACCESSES: usize = 32;
/// Even a burst of DRAM is this long, and aligned to it.
const BURST_BYTES: u64 = 16;
/// Any cache still holds a line that was used this few accesses ago.
const RECENT_ACCESSES: usize = 1024;

/// Sets the level of a trace whose format leaves it open, or warns if it looks wrong. `is_stated` says that the
/// user or the file has given the level.
pub(crate) fn infer(description: &mut Description, accesses: &[Access], is_stated: bool) {
    if description.level != Level::Memory {
        return;
    }
    // Arrays have no format, and are judged as a table is.
    let format = description.format.unwrap_or(Format::Csv);
    let Some(sign) = sign_of_no_cache(format, accesses) else { return };
    if is_stated || format.is_memory_level_by_design() {
        let warning = format!(
            "it is taken as memory-level, but {sign}; if it has met no cache, give it one with --llc"
        );
        description.warnings.push(warning);
    } else {
        description.level = Level::Cpu;
        let assumption = format!(
            "It is taken as CPU-level, since {sign}; --llc off sends every access to memory."
        );
        description.assumptions.push(assumption);
    }
}

/// What shows that `accesses` were taken before the last-level cache, if anything does.
pub(crate) fn sign_of_no_cache(format: Format, accesses: &[Access]) -> Option<&'static str> {
    let all: Vec<&Access> = accesses.iter().filter(|access| access.kind().moves_data()).collect();
    if all.len() < FEWEST_ACCESSES {
        return None;
    }
    let first = &all[..all.len().min(SAMPLE_ACCESSES)];
    let is_narrow =
        |access: &Access| access.size().is_some_and(|size| u64::from(size) < BURST_BYTES);
    let is_unaligned = |access: &Access| !access.address().is_multiple_of(BURST_BYTES);
    if share(first, is_narrow) > 0.5 {
        return Some("most of its accesses are of a few bytes");
    }
    if share(first, is_unaligned) > 0.1 && share_of_reuse(first, |_| true) > 0.4 {
        return Some("its addresses are unaligned and keep coming back to the same lines");
    }
    if format != Format::RamulatorCpu {
        return None;
    }

    // Ramulator 2's SimpleO3 has the same text, and its traces have yet to meet the last cache.
    let writes: Vec<&Access> =
        all.iter().copied().filter(|access| access.kind() == Kind::Write).collect();
    if writes.len() >= FEWEST_ACCESSES && share(&writes, is_unaligned) > 0.5 {
        Some("its write-backs are not of whole lines")
    } else if share_of_reuse(&all, |access| access.kind() == Kind::Read) > 0.25 {
        Some("it keeps reading lines that a cache would still hold")
    } else {
        None
    }
}

fn share(accesses: &[&Access], test: impl Fn(&Access) -> bool) -> f64 {
    accesses.iter().filter(|access| test(access)).count() as f64 / accesses.len() as f64
}

/// Of the accesses that `counts`, the share whose line was used a short while before.
fn share_of_reuse(accesses: &[&Access], counts: impl Fn(&Access) -> bool) -> f64 {
    let mut last_use = FxHashMap::default();
    let mut counted = 0;
    let mut reused = 0;
    for (now, access) in accesses.iter().enumerate() {
        let before = last_use.insert(access.address() / LINE_BYTES, now);
        if counts(access) {
            counted += 1;
            reused += u32::from(before.is_some_and(|before| now - before <= RECENT_ACCESSES));
        }
    }
    f64::from(reused) / f64::from(counted.max(1))
}
