//! Morphable Counters: 128 counters in a line, which changes its format to suit how they are used.
//!
//! While few of the minors are in use, the others take one bit each and those few are wide. That is zero-counter
//! compression, or ZCC. Once more are in use, each has three bits, and each half of the line has a base that rises with
//! its smallest minor. That is minor-counter rebasing, or MCR.
//!
//! | Bits | ZCC | MCR |
//! |---|---|---|
//! | 0 to 6 | The major's low bits | The first half's base |
//! | 7 to 55 | The rest of the major | The major |
//! | 56 to 62 | Zeros | The second half's base |
//! | 63 | 0 | 1 |
//! | 64 to 447 | A bit for each minor that is not 0, and then those minors | Every minor |

use std::fmt;

use integrity_tree::{Advance, CounterFormat, Counters, Family};
use mee_core::{Line, Mac, Nonce};
use sealmem_parts::{Parts, Property, Stat};

use super::TAG_LINES;
use crate::Scheme;

pub(super) const SOURCE: &str = "Saileshwar and others, \"Morphable Counters: Enabling Compact Integrity Trees for Low-Overhead Secure Memories\", and its simulator";
pub(super) const ROOT_OVERFLOWS: &str = "The root has the format of the other nodes, and so can overflow. The simulator's never changes.";

const ARITY: usize = 128;
const HALF: usize = ARITY / 2;
const BASE_BITS: u32 = 7;
const BASE_OFFSETS: [u32; 2] = [0, 56];
const FORMAT_BIT: u32 = 63;
const MCR_MINOR_BITS: u32 = 3;
const MCR_MINORS_OFFSET: u32 = 64;
const ZCC_MINORS_OFFSET: u32 = 192;
/// The most minors that ZCC can hold with each width.
const ZCC_WIDTHS: [(u32, u32); 6] = [(16, 16), (32, 8), (36, 7), (42, 6), (51, 5), (64, 4)];

pub(crate) fn morphable() -> Scheme {
    let scheme = Scheme::new("morphable", |setup| {
        let meaning = "For morphable: move the smallest minor into a base, in place of an overflow";
        let counters = Counters::custom(Morphable {
            rebases: setup.flag("morphable.rebase", true, meaning)?,
            repack_count: setup.stat("repacks"),
            switch_count: setup.stat("format_switches"),
            rebase_count: setup.stat("rebases"),
        });
        let above = Family::Counters(vec![counters.clone()]);
        setup.parts(Parts::new(counters, Some(Mac::CarterWegman), above));
        setup.claim(Property::VOLATILE);
        Ok(())
    });
    scheme
        .with_summary("Morphable Counters: a lazy tree of 128 counters a line, which compress and rebase")
        .with_source(SOURCE)
        .with_departures(&[
            "A line that ZCC cannot hold becomes MCR if it fits that after a rebase. The paper switches only at the 65th minor, and its simulator also rebases before an overflow.",
            "An overflow in ZCC seals all 128 children again, as in the paper. The simulator keeps two majors in a leaf, and seals 64.",
            "Minors of n bits hold up to 2^n - 1. The simulator lets them reach 2^n, and gives them 277 bits where the paper has 256.",
            "The width of the minors is not stored, since it follows from how many there are.",
            ROOT_OVERFLOWS,
            TAG_LINES,
        ])
}

#[derive(Debug)]
struct Morphable {
    rebases: bool,
    /// Steps that made ZCC's minors narrower, that switched to MCR, and that rebased within MCR.
    repack_count: Stat,
    switch_count: Stat,
    rebase_count: Stat,
}

type Minors = [u64; ARITY];

impl Morphable {
    fn advance_zcc(&self, node: &mut Line, slot: usize) -> Advance {
        if insert_zcc(node, slot) {
            return Advance::Stepped;
        }
        let major = origin(node, 0);
        let mut minors = minors(node);
        let largest = minors.into_iter().max().unwrap_or(0);
        minors[slot] += 1;
        match pack_zcc(major, &minors).or_else(|| self.pack_mcr([major; 2], minors)) {
            Some(packed) => {
                *node = packed;
                Advance::Stepped
            }
            None => reset(node, major + largest + 1),
        }
    }

    fn advance_mcr(&self, node: &mut Line, slot: usize) -> Advance {
        let mut origins = [origin(node, 0), origin(node, 1)];
        let mut minors = minors(node);
        minors[slot] += 1;
        if let Some(packed) = self.pack_mcr(origins, minors) {
            *node = packed;
            return Advance::Stepped;
        }
        if !self.rebases {
            return reset(node, origins[0] + (1 << MCR_MINOR_BITS));
        }
        // This half starts again from above its largest counter.
        let half = slot / HALF;
        origins[half] += minors[slot];
        minors[half * HALF..][..HALF].fill(0);
        match self.pack_mcr(origins, minors) {
            Some(packed) if origins[half] >> BASE_BITS == major(node) => {
                *node = packed;
                Advance::Overflowed
            }
            // A base is full. One more than the major would be below a counter whose minor has passed its base's end.
            _ => reset(node, (major(node) + 2) << BASE_BITS),
        }
    }

    /// The MCR line of counters that are `minors` above the `origins` of their halves, if there is one. A half whose
    /// minors are too wide is rebased.
    fn pack_mcr(&self, origins: [u64; 2], minors: Minors) -> Option<Line> {
        let major = origins[0] >> BASE_BITS;
        let mut node = Line::ZERO;
        node.set_word(0, 1 << FORMAT_BIT | major << BASE_BITS);
        for (half, minors) in minors.chunks(HALF).enumerate() {
            let smallest = *minors.iter().min()?;
            let largest = *minors.iter().max()?;
            let rise = if self.rebases && !fits(largest, MCR_MINOR_BITS) { smallest } else { 0 };
            let origin = origins[half] + rise;
            if origin >> BASE_BITS != major || !fits(largest - rise, MCR_MINOR_BITS) {
                return None;
            }
            node.set_bits(BASE_OFFSETS[half], BASE_BITS, origin);
            for (slot, minor) in (half * HALF..).zip(minors) {
                node.set_bits(mcr_offset(slot), MCR_MINOR_BITS, minor - rise);
            }
        }
        Some(node)
    }
}

/// Gives `slot` its first minor, if it has none and the others can keep their width. Says whether it did.
fn insert_zcc(node: &mut Line, slot: usize) -> bool {
    let in_use = in_use(node);
    let count = in_use.count_ones();
    let Some(width) = zcc_width(count + 1) else { return false };
    if in_use >> slot & 1 == 1 || zcc_width(count) != Some(width) {
        return false;
    }
    let offset = |rank: u32| ZCC_MINORS_OFFSET + rank * width;
    let rank = rank_in(in_use, slot);
    for later in (rank..count).rev() {
        node.set_bits(offset(later + 1), width, node.bits(offset(later), width));
    }
    node.set_bits(offset(rank), width, 1);
    node.set_bits(u64::BITS + slot as u32, 1, 1);
    true
}

/// The ZCC line of these counters, if there is one.
fn pack_zcc(major: u64, minors: &Minors) -> Option<Line> {
    let used = || (0..).zip(minors).filter(|(_, minor)| **minor != 0);
    let width = zcc_width(used().count() as u32)?;
    let mut node = Line::ZERO;
    node.set_word(0, major);
    for (rank, (slot, minor)) in (0..).zip(used()) {
        if !fits(*minor, width) {
            return None;
        }
        node.set_bits(u64::BITS + slot, 1, 1);
        node.set_bits(ZCC_MINORS_OFFSET + rank * width, width, *minor);
    }
    Some(node)
}

/// Gives every counter the value `major`.
fn reset(node: &mut Line, major: u64) -> Advance {
    if major > Nonce::MAX_COUNTER {
        return Advance::Exhausted;
    }
    *node = Line::ZERO;
    node.set_word(0, major);
    Advance::Overflowed
}

fn fits(value: u64, bits: u32) -> bool {
    value >> bits == 0
}

fn is_mcr(node: &Line) -> bool {
    node.bits(FORMAT_BIT, 1) == 1
}

/// The 49 bits above the bases.
fn major(node: &Line) -> u64 {
    (node.word(0) & Nonce::MAX_COUNTER) >> BASE_BITS
}

/// What the minors of `half` are added to.
fn origin(node: &Line, half: usize) -> u64 {
    let base_offset = if is_mcr(node) { BASE_OFFSETS[half] } else { 0 };
    major(node) << BASE_BITS | node.bits(base_offset, BASE_BITS)
}

/// In ZCC, a bit for each minor that is not 0.
fn in_use(node: &Line) -> u128 {
    u128::from(node.word(2)) << 64 | u128::from(node.word(1))
}

/// How many of the minors `in_use` come before that of `slot`.
fn rank_in(in_use: u128, slot: usize) -> u32 {
    (in_use & ((1 << slot) - 1)).count_ones()
}

fn zcc_width(minors_in_use: u32) -> Option<u32> {
    ZCC_WIDTHS.into_iter().find(|(most, _)| minors_in_use <= *most).map(|(_, width)| width)
}

fn mcr_offset(slot: usize) -> u32 {
    MCR_MINORS_OFFSET + slot as u32 * MCR_MINOR_BITS
}

/// The offset and the width of the minor in `slot`, if the line has room for it.
fn minor_field(node: &Line, slot: usize) -> Option<(u32, u32)> {
    if is_mcr(node) {
        return Some((mcr_offset(slot), MCR_MINOR_BITS));
    }
    let in_use = in_use(node);
    let width = zcc_width(in_use.count_ones()).filter(|_| in_use >> slot & 1 == 1)?;
    Some((ZCC_MINORS_OFFSET + rank_in(in_use, slot) * width, width))
}

fn minor(node: &Line, slot: usize) -> u64 {
    minor_field(node, slot).map_or(0, |(offset, width)| node.bits(offset, width))
}

fn minors(node: &Line) -> Minors {
    std::array::from_fn(|slot| minor(node, slot))
}

impl CounterFormat for Morphable {
    fn arity(&self) -> usize {
        ARITY
    }

    fn bits(&self) -> u32 {
        448
    }

    fn counter(&self, node: &Line, slot: usize) -> Option<u64> {
        Some(origin(node, slot / HALF) + minor(node, slot)).filter(|counter| *counter != 0)
    }

    fn advance(&self, node: &mut Line, slot: usize) -> Advance {
        let next = minor(node, slot) + 1;
        match minor_field(node, slot) {
            Some((offset, width)) if fits(next, width) => {
                node.set_bits(offset, width, next);
                Advance::Stepped
            }
            _ if is_mcr(node) => self.advance_mcr(node, slot),
            _ => self.advance_zcc(node, slot),
        }
    }

    fn is_ordered(&self) -> bool {
        true
    }

    fn encoding(&self, node: &Line) -> u32 {
        is_mcr(node).into()
    }

    fn stat(&self, old: &Line, new: &Line) -> Option<Stat> {
        let width = |node| zcc_width(in_use(node).count_ones());
        match (is_mcr(old), is_mcr(new)) {
            (false, false) => (width(old) != width(new)).then_some(self.repack_count),
            (true, true) => (old.word(0) != new.word(0)).then_some(self.rebase_count),
            _ => Some(self.switch_count),
        }
    }
}

impl fmt::Display for Morphable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.rebases { "morphable" } else { "zcc" })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn inserting_a_minor_gives_the_line_that_packing_them_all_does() {
        let mut expected = [0; ARITY];
        let mut inserted = 0;
        for step in 0..64 {
            let slot = step * 37 % ARITY;
            let mut node = pack_zcc(9, &expected).unwrap();
            expected[slot] = 1;
            if insert_zcc(&mut node, slot) {
                assert_eq!(Some(node), pack_zcc(9, &expected));
                assert!(!insert_zcc(&mut node, slot));
                inserted += 1;
            }
            expected[slot] += step as u64 % 15;
        }
        assert_eq!(inserted, 64 - (ZCC_WIDTHS.len() - 1));
    }
}
