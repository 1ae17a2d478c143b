//! Tags, and how one is packed beside eight counters.

use core::array;

use ctutils::CtEq;

use crate::{LOW_56, Line};

/// A 56-bit authentication tag. Tags compare in constant time.
#[derive(Clone, Copy, Debug, Default)]
#[repr(transparent)]
pub struct Tag(u64);

impl Tag {
    /// The tag in bits 55..0 of `word`, which is how a line of data tags holds each one.
    #[inline]
    pub const fn from_word(word: u64) -> Self {
        Self(word & LOW_56)
    }

    /// The tag's bits.
    #[inline]
    pub const fn value(self) -> u64 {
        self.0
    }

    /// Packs this tag into a line of eight counters: bits `7j + 6 ..= 7j` of the tag go to bits
    /// 62..56 of word `j`, and bit 63 is zero.
    #[inline]
    pub fn pack(self, counters: &Line) -> Line {
        let words = counters.words();
        Line::from_words(array::from_fn(|j| words[j] & LOW_56 | (self.0 >> (7 * j) & 0x7f) << 56))
    }

    /// Splits a packed line into its counters, with bits 63..56 of each word cleared as the MAC
    /// wants them, and its tag. Bit 63 of each word carries nothing.
    #[inline]
    pub fn unpack(packed: &Line) -> (Line, Self) {
        let words = packed.words();
        let pieces: [u64; 8] = array::from_fn(|j| (words[j] >> 56 & 0x7f) << (7 * j));
        let tag = pieces.into_iter().fold(0, |tag, bits| tag | bits);
        (Line::from_words(words.map(|word| word & LOW_56)), Self(tag))
    }

    /// Where two lists of tags first differ. The time taken tells no more than the answer does.
    #[inline]
    pub(crate) fn first_difference(a: &[Self], b: &[Self]) -> Option<usize> {
        let differing_bits = a.iter().zip(b).fold(0, |bits, (a, b)| bits | (a.0 ^ b.0));
        if differing_bits.ct_eq(&0).into() {
            return None;
        }
        a.iter().zip(b).position(|(a, b)| a != b)
    }
}

impl PartialEq for Tag {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.0.ct_eq(&other.0).into()
    }
}

impl Eq for Tag {}
