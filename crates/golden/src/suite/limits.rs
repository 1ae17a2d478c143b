//! The suite's cases in which a counter carries, overflows or runs out.

use mee_core::Lfsr56;
use sealmem_engine::Nonce;
use sealmem_engine::integrity_tree::{Advance, CounterFormat};

use super::{DataLines, Move};
use crate::Request;

/// Where there are no presets, a case makes at most this many writes to reach an overflow.
const MOST_WRITES: usize = 600;

pub(super) fn cases(lines: DataLines<'_>, has_presets: bool) -> Vec<Vec<Move>> {
    let Some(design) = lines.layout.design() else { return Vec::new() };
    let victim = lines.victim();
    let mut cases = Vec::new();
    for level in 0..=design.geometry.root_level() {
        let Some(counters) = design.counters_at(level.into()) else { continue };
        // It lies under the next slot, whose counter an overflow changes too.
        let under_slot = level.checked_sub(1).map_or(1, |below| lines.under_node(below));
        let neighbour = victim + under_slot;
        let start = [lines.write(victim, 0), lines.write(neighbour, 0), Request::Flush];
        let write_through = |version| [lines.write(victim, version), Request::Flush];
        let end = [lines.read(victim), lines.read(neighbour), Request::Flush];

        let values = if has_presets { boundary_values(counters.format()) } else { Vec::new() };
        let mut middles = Vec::new();
        for counter in values {
            let preset = Request::Preset { address: lines.address(victim), level, counter };
            let writes = (1..=2).flat_map(write_through);
            middles.push(Vec::from_iter([preset, lines.read(victim)].into_iter().chain(writes)));
        }
        if middles.is_empty() {
            let writes = writes_to_overflow(counters.format());
            middles
                .extend(writes.map(|count| (1..=count as u64).flat_map(write_through).collect()));
        }
        for middle in middles {
            let requests = start.iter().chain(&middle).chain(&end);
            cases.push(requests.cloned().map(Move::Request).collect());
        }
    }
    cases
}

/// The values whose next step carries into another half-word or the top bit, first overflows, or is the last.
fn boundary_values(format: &dyn CounterFormat) -> Vec<u64> {
    let next_step = |counter: &u64| {
        let mut node = format.blank();
        if format.preset(&mut node, 0, *counter) {
            Some(format.advance(&mut node, 0))
        } else {
            None
        }
    };
    let all_ones = |bits: u32| (1 << bits) - 1;
    // One bit would be no more than the writes before the preset have left.
    let full = || (2..=Nonce::MAX_COUNTER.count_ones()).map(all_ones);
    let mut values = Vec::from([16, 32, 48, 55].map(all_ones));
    values.extend(full().find(|counter| next_step(counter) == Some(Advance::Overflowed)));
    values.extend(full().rfind(|counter| next_step(counter).is_some()));
    if next_step(&Lfsr56::LAST.value()) == Some(Advance::Exhausted) {
        values.push(Lfsr56::LAST.value());
    }
    values.retain(|counter| next_step(counter).is_some());
    values.sort_unstable();
    values.dedup();
    values
}

fn writes_to_overflow(format: &dyn CounterFormat) -> Option<usize> {
    let mut node = format.blank();
    format.advance(&mut node, 1);
    (0..MOST_WRITES).position(|_| format.advance(&mut node, 0) != Advance::Stepped)
}
