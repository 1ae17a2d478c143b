//! Counters that share nothing.

use std::fmt;

use mee_core::{Line, Nonce};

use super::{Advance, CounterFormat, Incremented, check_fit, largest};
use crate::DesignError;

/// Integers side by side from bit 0, each zero until it is first written.
///
/// One that is full locks the tree, since only new keys could make it fresh again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Monolithic {
    arity: u32,
    width: u32,
}

impl Monolithic {
    /// Eight of 56 bits, which leave a word for the node's tag.
    pub const EIGHT_OF_56: Self = Self { arity: 8, width: 56 };
    /// One in each word.
    pub const EIGHT_OF_64: Self = Self { arity: 8, width: 64 };

    /// `arity` counters of `width` bits.
    ///
    /// # Errors
    /// If they do not fit a line.
    pub fn new(arity: u32, width: u32) -> Result<Self, DesignError> {
        check_fit(arity, width, 0).map(|()| Self { arity, width })
    }

    /// The counter in `slot`, which is 0 if it was never written.
    #[inline]
    pub fn get(&self, node: &Line, slot: usize) -> u64 {
        node.bits(slot as u32 * self.width, self.width)
    }

    /// Replaces that counter.
    #[inline]
    pub fn set(&self, node: &mut Line, slot: usize, counter: u64) {
        node.set_bits(slot as u32 * self.width, self.width, counter);
    }

    /// Adds one to that counter, unless it is at its [largest](Self::largest).
    #[inline]
    pub(crate) fn increment(&self, node: &mut Line, slot: usize) -> Option<Incremented> {
        let counter = self.get(node, slot);
        (counter < self.largest()).then(|| {
            self.set(node, slot, counter + 1);
            Incremented { counter: counter + 1, minor: counter + 1 }
        })
    }

    pub(crate) fn width(&self) -> u32 {
        self.width
    }

    /// The most that a counter can hold and still be a nonce.
    pub(crate) fn largest(&self) -> u64 {
        largest(self.width).min(Nonce::MAX_COUNTER)
    }
}

impl fmt::Display for Monolithic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "mono:{}x{}", self.arity, self.width)
    }
}

impl CounterFormat for Monolithic {
    fn arity(&self) -> usize {
        self.arity as usize
    }

    fn bits(&self) -> u32 {
        self.arity * self.width
    }

    fn counter(&self, node: &Line, slot: usize) -> Option<u64> {
        Some(self.get(node, slot)).filter(|counter| *counter != 0)
    }

    fn advance(&self, node: &mut Line, slot: usize) -> Advance {
        let counter = self.get(node, slot);
        if counter == largest(self.width) {
            return Advance::Exhausted;
        }
        self.set(node, slot, counter + 1);
        Advance::Stepped
    }

    fn preset(&self, node: &mut Line, slot: usize, counter: u64) -> bool {
        self.set(node, slot, counter & largest(self.width));
        counter <= largest(self.width)
    }

    fn is_ordered(&self) -> bool {
        true
    }

    fn minor(&self, node: &Line, slot: usize) -> Option<u64> {
        Some(self.get(node, slot))
    }

    fn sum(&self, node: &Line) -> Option<u64> {
        (0..self.arity()).try_fold(0u64, |sum, slot| sum.checked_add(self.get(node, slot)))
    }
}
