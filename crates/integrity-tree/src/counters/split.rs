//! Counters that share their high bits.

use std::fmt;

use mee_core::{Line, Nonce};

use super::{Advance, CounterFormat, Incremented, check_fit, largest};
use crate::DesignError;

const MAX_MINOR_BITS: u32 = 32;
/// The minors of a page are taken this many at a time, which fit a word.
const GROUP: usize = 8;

/// What happens to a node of [`Split`] counters when a minor is full.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Overflow {
    /// The major rises by one and every minor becomes 0: `split`.
    Reset,
    /// The major rises by the sum of the minors plus one, and every minor becomes 0: `summed`. So
    /// major plus minors counts the node's writes exactly, as SCUE needs.
    Summed,
    /// The major rises by one and every minor that is not 0 becomes 1: `sparse`. So a minor of 0
    /// always means never written, and only written lines are sealed again, as in MMT.
    Sparse,
}

impl Overflow {
    pub(super) const ALL: [Self; 3] = [Self::Reset, Self::Summed, Self::Sparse];

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Reset => "split",
            Self::Summed => "summed",
            Self::Sparse => "sparse",
        }
    }
}

/// A major from bit 0, and the minors after it. A counter is `major << minor_bits | minor`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Split {
    arity: u32,
    minor_bits: u32,
    major_bits: u32,
    overflow: Overflow,
}

impl Split {
    /// `arity` minors of `minor_bits` under a major of `major_bits`.
    ///
    /// # Errors
    /// If they do not fit a line, a minor has more than 32 bits, or the major more than 64.
    pub fn new(
        arity: u32,
        minor_bits: u32,
        major_bits: u32,
        overflow: Overflow,
    ) -> Result<Self, DesignError> {
        if !(1..=u64::BITS).contains(&major_bits) {
            return Err(DesignError(format!("a major has 1 to 64 bits, not {major_bits}")));
        }
        check_fit(arity, minor_bits, major_bits)?;
        if minor_bits > MAX_MINOR_BITS {
            return Err(DesignError(format!("a minor has at most 32 bits, not {minor_bits}")));
        }
        Ok(Self { arity, minor_bits, major_bits, overflow })
    }

    /// A 64-bit major, and `ARITY` minors that share `BITS` bits. It does not compile unless they fit.
    pub const fn sharing<const ARITY: u32, const BITS: u32>(overflow: Overflow) -> Self {
        const { assert!(ARITY >= 2 && ARITY <= BITS && BITS <= 448 && BITS / ARITY <= MAX_MINOR_BITS) };
        Self { arity: ARITY, minor_bits: BITS / ARITY, major_bits: u64::BITS, overflow }
    }

    /// The same, with minors of another width.
    ///
    /// # Errors
    /// As for [`new`](Self::new).
    pub fn with_minor_bits(self, minor_bits: u32) -> Result<Self, DesignError> {
        Self::new(self.arity, minor_bits, self.major_bits, self.overflow)
    }

    /// Whether any of 64 minors is `value`.
    #[inline(always)]
    fn has_minor(&self, node: &Line, value: u64) -> bool {
        let ones = self.ones();
        let mut borrows = 0;
        for (offset, bits) in self.groups() {
            // Only a field of zeros gains its top bit by losing one.
            let differences = node.bits(offset, bits) ^ (value * ones);
            borrows |= differences.wrapping_sub(ones) & !differences;
        }
        borrows & ones << (self.minor_bits - 1) != 0
    }

    /// A group in which each minor is 1.
    #[inline(always)]
    fn ones(&self) -> u64 {
        (0..GROUP as u32).fold(0, |ones, place| ones | 1 << (place * self.minor_bits))
    }

    /// The offset and the width of each group of minors.
    #[inline(always)]
    fn groups(&self) -> impl Iterator<Item = (u32, u32)> {
        let bits = GROUP as u32 * self.minor_bits;
        (0..64 / GROUP as u32).map(move |group| (self.major_bits + group * bits, bits))
    }

    #[inline]
    fn major(&self, node: &Line) -> u64 {
        node.word(0) & largest(self.major_bits)
    }

    #[inline]
    fn get_minor(&self, node: &Line, slot: usize) -> u64 {
        node.bits(self.major_bits + slot as u32 * self.minor_bits, self.minor_bits)
    }

    #[inline]
    fn set_minor(&self, node: &mut Line, slot: usize, minor: u64) {
        node.set_bits(self.major_bits + slot as u32 * self.minor_bits, self.minor_bits, minor);
    }

    /// Adds one to the minor in `slot`, unless that would overflow or make the counter too wide for a nonce.
    #[inline]
    pub(crate) fn increment(&self, node: &mut Line, slot: usize) -> Option<Incremented> {
        let minor = self.get_minor(node, slot) + 1;
        let counter = self.major(node).saturating_mul(1 << self.minor_bits) | minor;
        (minor <= largest(self.minor_bits) && counter <= Nonce::MAX_COUNTER).then(|| {
            self.set_minor(node, slot, minor);
            Incremented { counter, minor }
        })
    }

    fn minors(&self, node: &Line) -> u64 {
        (0..self.arity()).map(|slot| self.get_minor(node, slot)).sum()
    }

    #[cold]
    fn overflow(&self, node: &mut Line) -> Advance {
        let rise = if self.overflow == Overflow::Summed { self.minors(node) + 1 } else { 1 };
        let major = self.major(node).checked_add(rise);
        let Some(major) = major.filter(|major| *major <= largest(self.major_bits)) else {
            return Advance::Exhausted;
        };
        node.set_bits(0, self.major_bits, major);
        for slot in 0..self.arity() {
            let stays_written =
                self.overflow == Overflow::Sparse && self.get_minor(node, slot) != 0;
            self.set_minor(node, slot, stays_written.into());
        }
        Advance::Overflowed
    }
}

impl fmt::Display for Split {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}x{}", self.overflow.name(), self.arity, self.minor_bits)?;
        if self.major_bits == u64::BITS { Ok(()) } else { write!(f, "+{}", self.major_bits) }
    }
}

impl CounterFormat for Split {
    fn arity(&self) -> usize {
        self.arity as usize
    }

    fn bits(&self) -> u32 {
        self.major_bits + self.arity * self.minor_bits
    }

    #[inline]
    fn counter(&self, node: &Line, slot: usize) -> Option<u64> {
        let minor = self.get_minor(node, slot);
        let counter = self.major(node).saturating_mul(1 << self.minor_bits) | minor;
        let written = if self.overflow == Overflow::Sparse { minor } else { counter };
        (written != 0).then_some(counter)
    }

    fn advance(&self, node: &mut Line, slot: usize) -> Advance {
        let minor = self.get_minor(node, slot);
        if minor == largest(self.minor_bits) {
            return self.overflow(node);
        }
        self.set_minor(node, slot, minor + 1);
        Advance::Stepped
    }

    fn preset(&self, node: &mut Line, slot: usize, counter: u64) -> bool {
        let major = counter >> self.minor_bits;
        node.set_bits(0, self.major_bits, major & largest(self.major_bits));
        self.set_minor(node, slot, counter & largest(self.minor_bits));
        major <= largest(self.major_bits)
    }

    fn is_ordered(&self) -> bool {
        true
    }

    fn minor(&self, node: &Line, slot: usize) -> Option<u64> {
        Some(self.get_minor(node, slot))
    }

    fn page(&self, node: &Line) -> Option<[u64; 64]> {
        let major = self.major(node).saturating_mul(1 << self.minor_bits);
        let mut counters = [0; 64];
        let vouches = self.overflow != Overflow::Sparse && major != 0;
        if self.arity != 64 || !vouches && self.has_minor(node, 0) {
            return None;
        }
        for (group, (offset, bits)) in
            counters.as_chunks_mut::<GROUP>().0.iter_mut().zip(self.groups())
        {
            let packed = node.bits(offset, bits);
            for (place, counter) in (0..).zip(group) {
                *counter = major | packed >> (place * self.minor_bits) & largest(self.minor_bits);
            }
        }
        Some(counters)
    }

    fn step_page(&self, node: &Line) -> Option<Line> {
        if self.arity != 64 || self.has_minor(node, largest(self.minor_bits)) {
            return None;
        }
        let mut stepped = *node;
        for (offset, bits) in self.groups() {
            stepped.set_bits(offset, bits, node.bits(offset, bits) + self.ones());
        }
        Some(stepped)
    }

    fn sum(&self, node: &Line) -> Option<u64> {
        (self.overflow == Overflow::Summed)
            .then(|| self.major(node).checked_add(self.minors(node)))?
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_whole_page_of_counters_agrees_with_each_by_itself() {
        for (width, overflow) in (1..=7).flat_map(|width| Overflow::ALL.map(|rule| (width, rule))) {
            let format = Split::new(64, width, 64, overflow).unwrap();
            let mut node = Line::ZERO;
            for step in 0..20_000 {
                let counters: Option<Vec<_>> =
                    (0..64).map(|at| format.counter(&node, at)).collect();
                assert_eq!(format.page(&node).map(Vec::from), counters);
                let mut stepped = node;
                let fits = (0..64).all(|at| format.advance(&mut stepped, at) == Advance::Stepped);
                assert_eq!(format.step_page(&node), fits.then_some(stepped));
                format.advance(&mut node, (step * 37 + step / 71) % 64);
            }
        }
    }
}
