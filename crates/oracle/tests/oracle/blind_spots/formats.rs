//! A counter format with two encodings, after Morphable Counters, and the ways to get it wrong.

use std::fmt;

use integrity_tree::{Advance, CounterFormat, Overflow, Split};
use sealmem_engine::{Config, Counters, Error, Family, Line, Mac, Scheme, SecureMemory};
use sealmem_oracle::{MemorySettings, Oracle, Property, Subject, Verdict};

use super::{TWIN_CASES, assert_caught, assert_each_told, assert_sound};

const SLOTS: usize = 40;
/// While no more slots are in use, each has a wide minor.
const FEW: usize = 10;
const MAJOR_BITS: u32 = 32;
const IS_DENSE: u32 = MAJOR_BITS;
const BODY: u32 = MAJOR_BITS + 1;
const WIDE_BITS: u32 = 5;
const NARROW_BITS: u32 = 3;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Flaw {
    None,
    /// In the dense encoding, the last slot lies over the one before.
    LastSlotOverlaps,
    /// Wide minors are cut short as the node becomes dense, with no overflow.
    ChangeTruncates,
    /// The major rises by the minor that stepped, and not by the greatest.
    OverflowRisesTooLittle,
    MajorWraps,
    /// An overflow is reported as a plain step.
    SilentOverflow,
}

/// A counter is the major plus its minor. A sparse node has a bit for each slot in use, and then their minors.
#[derive(Debug)]
struct Morphing(Flaw);

impl Morphing {
    fn narrow_offset(&self, slot: usize) -> u32 {
        let slot = if self.0 == Flaw::LastSlotOverlaps { slot.min(SLOTS - 2) } else { slot };
        BODY + slot as u32 * NARROW_BITS
    }

    fn minor_of(&self, node: &Line, slot: usize) -> u64 {
        if node.bits(IS_DENSE, 1) == 1 {
            return node.bits(self.narrow_offset(slot), NARROW_BITS);
        }
        let in_use = node.bits(BODY, SLOTS as u32);
        let rank = (in_use & ((1 << slot) - 1)).count_ones();
        if in_use >> slot & 1 == 0 || rank as usize >= FEW {
            return 0;
        }
        node.bits(BODY + SLOTS as u32 + rank * WIDE_BITS, WIDE_BITS)
    }

    /// `None` if the minors do not fit.
    fn pack(&self, major: u64, minors: &[u64]) -> Option<Line> {
        let mut node = Line::ZERO;
        node.set_bits(0, MAJOR_BITS, major);
        let in_use: Vec<_> = (0..).zip(minors).filter(|(_, minor)| **minor > 0).collect();
        let is_dense = in_use.len() > FEW;
        let most = (1 << if is_dense { NARROW_BITS } else { WIDE_BITS }) - 1;
        let truncates = self.0 == Flaw::ChangeTruncates && in_use.len() == FEW + 1;
        if !truncates && minors.iter().any(|minor| *minor > most) {
            return None;
        }
        node.set_bits(IS_DENSE, 1, is_dense.into());
        for (rank, (slot, minor)) in (0..).zip(in_use) {
            if is_dense {
                node.set_bits(self.narrow_offset(slot), NARROW_BITS, minor & most);
            } else {
                node.set_bits(BODY + slot as u32, 1, 1);
                node.set_bits(BODY + SLOTS as u32 + rank * WIDE_BITS, WIDE_BITS, *minor);
            }
        }
        Some(node)
    }
}

impl fmt::Display for Morphing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("morphing")
    }
}

impl CounterFormat for Morphing {
    fn arity(&self) -> usize {
        SLOTS
    }

    fn bits(&self) -> u32 {
        BODY + SLOTS as u32 * NARROW_BITS
    }

    fn counter(&self, node: &Line, slot: usize) -> Option<u64> {
        Some(node.bits(0, MAJOR_BITS) + self.minor_of(node, slot)).filter(|counter| *counter > 0)
    }

    fn advance(&self, node: &mut Line, slot: usize) -> Advance {
        let major = node.bits(0, MAJOR_BITS);
        let mut minors: [u64; SLOTS] = std::array::from_fn(|slot| self.minor_of(node, slot));
        minors[slot] += 1;
        if let Some(stepped) = self.pack(major, &minors) {
            *node = stepped;
            return Advance::Stepped;
        }
        let greatest = minors.into_iter().max().unwrap();
        let is_hasty = self.0 == Flaw::OverflowRisesTooLittle;
        let major = major + if is_hasty { minors[slot] } else { greatest };
        if major >> MAJOR_BITS != 0 && self.0 != Flaw::MajorWraps {
            return Advance::Exhausted;
        }
        *node = self.pack(major & u64::from(u32::MAX), &[]).unwrap();
        if self.0 == Flaw::SilentOverflow { Advance::Stepped } else { Advance::Overflowed }
    }

    fn encoding(&self, node: &Line) -> u32 {
        node.bits(IS_DENSE, 1) as u32
    }
}

fn vault() -> Scheme {
    Scheme::named("vault").unwrap()
}

fn in_leaves(flaw: Flaw) -> Subject {
    vault().variant("leaves", |parts| parts.counters = Counters::custom(Morphing(flaw))).into()
}

fn above_leaves(flaw: Flaw) -> Subject {
    vault()
        .variant("above", |parts| {
            parts.family = Family::Counters(vec![Counters::custom(Morphing(flaw))])
        })
        .into()
}

#[test]
fn it_is_sound_with_no_flaw_and_the_report_counts_its_changes_of_encoding() {
    let report = Oracle::new().cases(TWIN_CASES).check(&in_leaves(Flaw::None)).unwrap();
    assert!(report.passed(), "{report}");
    assert!(report.reached().format_changes > 0, "{report}");
    assert_sound(&above_leaves(Flaw::None));
}

#[test]
fn each_flaw_in_the_leaves_is_caught() {
    let flaws = [
        (Flaw::LastSlotOverlaps, Property::Correct),
        (Flaw::ChangeTruncates, Property::Correct),
        (Flaw::OverflowRisesTooLittle, Property::PadUnique),
        (Flaw::MajorWraps, Property::PadUnique),
    ];
    assert_each_told(&flaws, in_leaves);
}

#[test]
fn a_flaw_in_the_overflow_of_an_upper_level_is_caught() {
    assert_each_told(&[(Flaw::SilentOverflow, Property::Correct)], above_leaves);
}

#[test]
fn the_engine_locks_before_an_ordered_counter_goes_back() {
    let scheme = vault().variant("hasty", |parts| {
        parts.counters = Counters::custom(Morphing(Flaw::OverflowRisesTooLittle))
    });
    let mut memory = SecureMemory::new(Config::new(scheme, 1 << 20)).unwrap();
    for _ in 0..20 {
        memory.write(0, &[1; 64]).unwrap();
    }
    for slot in 1..FEW as u64 {
        memory.write(64 * slot, &[1; 64]).unwrap();
    }
    // The node must become dense, and its overflow would take the first counter from 20 to 1.
    let error = memory.write(64 * FEW as u64, &[1; 64]).unwrap_err();
    assert!(matches!(error, Error::Tree(integrity_tree::Error::StaleCounter)), "{error}");
    assert!(memory.is_locked());
}

/// Split counters whose fast way through a page, if it `misreads_last`, gives the last line the counter of the one before.
#[derive(Debug)]
struct Paged {
    misreads_last: bool,
}

const SPLIT: Split = Split::sharing::<64, 384>(Overflow::Reset);

impl fmt::Display for Paged {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("paged")
    }
}

impl CounterFormat for Paged {
    fn arity(&self) -> usize {
        SPLIT.arity()
    }

    fn bits(&self) -> u32 {
        SPLIT.bits()
    }

    fn counter(&self, node: &Line, slot: usize) -> Option<u64> {
        SPLIT.counter(node, slot)
    }

    fn advance(&self, node: &mut Line, slot: usize) -> Advance {
        SPLIT.advance(node, slot)
    }

    fn page(&self, node: &Line) -> Option<[u64; 64]> {
        let mut counters = SPLIT.page(node)?;
        if self.misreads_last {
            counters[63] = counters[62];
        }
        Some(counters)
    }

    fn step_page(&self, node: &Line) -> Option<Line> {
        SPLIT.step_page(node)
    }
}

fn paged(misreads_last: bool) -> Subject {
    let scheme = vault().variant("paged", |parts| {
        parts.counters = Counters::custom(Paged { misreads_last });
        parts.mac = Some(Mac::CarterWegman);
    });
    scheme.into()
}

#[test]
fn a_flaw_that_only_whole_pages_reach_is_caught() {
    assert_caught("a page", &paged(true), Property::Correct);
    let finding = Oracle::new().check_only(&paged(false), Property::Correct).unwrap();
    assert_eq!(finding.verdict, Verdict::Holds);
}

/// Minors of seven bits that overflow at 100, or else at 128 into a major that rises by a sum which is kept beside them.
#[derive(Debug)]
struct NotQuiteBinary {
    is_decimal: bool,
}

impl fmt::Display for NotQuiteBinary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("not-quite-binary")
    }
}

impl CounterFormat for NotQuiteBinary {
    fn arity(&self) -> usize {
        4
    }

    fn bits(&self) -> u32 {
        6 * 64
    }

    fn counter(&self, node: &Line, slot: usize) -> Option<u64> {
        let unit = if self.is_decimal { 100 } else { 1 };
        Some(node.bits(0, 48) * unit + node.word(2 + slot) % 128).filter(|counter| *counter > 0)
    }

    fn advance(&self, node: &mut Line, slot: usize) -> Advance {
        let minor = node.word(2 + slot) % 128 + 1;
        let sum = node.bits(64, 16) + 1;
        if minor < if self.is_decimal { 100 } else { 128 } {
            node.set_word(1, if self.is_decimal { 0 } else { sum });
            node.set_word(2 + slot, minor);
            return Advance::Stepped;
        }
        let major = node.bits(0, 48) + if self.is_decimal { 1 } else { sum };
        if major >> 48 != 0 {
            return Advance::Exhausted;
        }
        *node = Line::from_words([major, 0, 0, 0, 0, 0, 0, 0]);
        Advance::Overflowed
    }
}

#[test]
fn no_skip_makes_a_node_that_writes_could_not() {
    for is_decimal in [true, false] {
        let scheme = vault().variant("sound", |parts| {
            parts.counters = Counters::custom(NotQuiteBinary { is_decimal })
        });
        let finding =
            Oracle::new().cases(300).check_only(&scheme.into(), Property::PadUnique).unwrap();
        assert_eq!(finding.verdict, Verdict::Holds, "{}", finding.explanation());
    }
}

#[test]
fn wide_minors_overflow_on_every_level() {
    let mut settings = MemorySettings::default();
    settings.set("tree.counters", "split:8x14").unwrap().set("tree.minor_bits", 14).unwrap();
    let subject = Subject::with_settings(Scheme::named("sit-lazy").unwrap(), &settings);
    let finding = Oracle::new().cases(10).check_only(&subject, Property::Correct).unwrap();
    assert_eq!(finding.verdict, Verdict::Holds, "{}", finding.explanation());
    assert!(finding.reached.overflows[3] > 0, "{}", finding.reached);
}
