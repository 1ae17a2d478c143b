//! The MEE's eight shift registers, in two packings.

use std::fmt;

use mee_core::{Lfsr56, Line};

use super::{Advance, CounterFormat, LINE_BITS};

const COUNTERS: usize = 8;
const WIDTH: u32 = 56;

/// One in each word, below a piece of the node's tag.
#[derive(Debug)]
pub(crate) struct Lfsr;

/// Side by side from bit 0.
#[derive(Debug)]
pub(super) struct LfsrRow;

impl Lfsr {
    /// Advances a counter and gives it, since reading it back from the line would stall.
    #[inline(always)]
    pub(crate) fn step(node: &mut Line, slot: usize) -> Option<u64> {
        let next = Lfsr56::from_word(node.word(slot)).successor()?.value();
        node.set_word(slot, next);
        Some(next)
    }
}

impl fmt::Display for Lfsr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("lfsr")
    }
}

impl CounterFormat for Lfsr {
    fn arity(&self) -> usize {
        COUNTERS
    }

    fn bits(&self) -> u32 {
        LINE_BITS
    }

    #[inline(always)]
    fn counter(&self, node: &Line, slot: usize) -> Option<u64> {
        unless_initial(node.word(slot))
    }

    fn advance(&self, node: &mut Line, slot: usize) -> Advance {
        Self::step(node, slot).map_or(Advance::Exhausted, |_| Advance::Stepped)
    }

    fn preset(&self, node: &mut Line, slot: usize, counter: u64) -> bool {
        node.set_word(slot, counter);
        is_in_sequence(counter)
    }

    #[inline(always)]
    fn blank(&self) -> Line {
        Line::from_words([Lfsr56::INIT.value(); COUNTERS])
    }
}

impl fmt::Display for LfsrRow {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "lfsr:{COUNTERS}x{WIDTH}")
    }
}

impl CounterFormat for LfsrRow {
    fn arity(&self) -> usize {
        COUNTERS
    }

    fn bits(&self) -> u32 {
        COUNTERS as u32 * WIDTH
    }

    fn counter(&self, node: &Line, slot: usize) -> Option<u64> {
        unless_initial(node.bits(slot as u32 * WIDTH, WIDTH))
    }

    fn advance(&self, node: &mut Line, slot: usize) -> Advance {
        let offset = slot as u32 * WIDTH;
        let Some(next) = Lfsr56::from_word(node.bits(offset, WIDTH)).successor() else {
            return Advance::Exhausted;
        };
        node.set_bits(offset, WIDTH, next.value());
        Advance::Stepped
    }

    fn preset(&self, node: &mut Line, slot: usize, counter: u64) -> bool {
        node.set_bits(slot as u32 * WIDTH, WIDTH, Lfsr56::from_word(counter).value());
        is_in_sequence(counter)
    }

    fn blank(&self) -> Line {
        let mut node = Line::ZERO;
        for slot in 0..COUNTERS as u32 {
            node.set_bits(slot * WIDTH, WIDTH, Lfsr56::INIT.value());
        }
        node
    }
}

#[inline(always)]
fn unless_initial(word: u64) -> Option<u64> {
    let counter = Lfsr56::from_word(word);
    (counter != Lfsr56::INIT).then_some(counter.value())
}

/// Whether a register ever holds `counter`.
fn is_in_sequence(counter: u64) -> bool {
    (1..1 << WIDTH).contains(&counter)
}
