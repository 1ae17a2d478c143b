//! Cache lines and their addresses.

use core::fmt;

use bytemuck::{Pod, Zeroable};

/// The size of a line, the unit in which memory is encrypted and moved.
pub const LINE_BYTES: usize = 64;

/// One 64-byte line: a little-endian 512-bit integer, or eight little-endian words.
#[derive(Clone, Copy, Eq, Hash, Pod, Zeroable)]
#[expect(clippy::derived_hash_with_manual_eq, reason = "both go by the bytes")]
#[repr(C, align(64))]
pub struct Line([u8; LINE_BYTES]);

/// A derived one would call `memcmp`.
impl PartialEq for Line {
    #[inline(always)]
    fn eq(&self, other: &Self) -> bool {
        (0..8).fold(0, |bits, index| bits | self.word(index) ^ other.word(index)) == 0
    }
}

impl Line {
    /// A line of zeros.
    pub const ZERO: Self = Self([0; LINE_BYTES]);

    /// The line whose word `j` (bits `64j + 63 ..= 64j`) is `words[j]`.
    #[inline]
    pub fn from_words(words: [u64; 8]) -> Self {
        Self(bytemuck::cast(words.map(u64::to_le)))
    }

    /// The eight words, lowest address first.
    #[inline]
    pub fn words(&self) -> [u64; 8] {
        bytemuck::cast::<_, [u64; 8]>(self.0).map(u64::from_le)
    }

    /// Word `index % 8`.
    #[inline]
    pub fn word(&self, index: usize) -> u64 {
        u64::from_le_bytes(self.0.as_chunks().0[index % 8])
    }

    /// Replaces word `index % 8`.
    #[inline(always)]
    pub fn set_word(&mut self, index: usize, word: u64) {
        // All eight are written, or a copy of the line that followed would stall on the narrow one.
        let old = self.words();
        *self =
            Self::from_words(core::array::from_fn(|j| if j == index % 8 { word } else { old[j] }));
    }

    /// The field of `width` bits, up to 64, from bit `offset`. Bits past the line's end are zeros.
    #[inline]
    pub fn bits(&self, offset: u32, width: u32) -> u64 {
        (self.pair(offset) >> (offset % 64)) as u64 & low_bits(width)
    }

    /// Replaces the field that [`bits`](Self::bits) reads with the low bits of `value`.
    #[inline]
    pub fn set_bits(&mut self, offset: u32, width: u32, value: u64) {
        let [mask, value] =
            [u64::MAX, value].map(|bits| u128::from(bits & low_bits(width)) << (offset % 64));
        let pair = self.pair(offset) & !mask | value;
        let words = self.0.as_chunks_mut().0.iter_mut().skip(offset as usize / 64);
        for (word, new) in words.zip([pair as u64, (pair >> 64) as u64]) {
            *word = new.to_le_bytes();
        }
    }

    /// The word that has bit `offset`, below the next one.
    #[inline]
    fn pair(&self, offset: u32) -> u128 {
        let word = |index: u32| if index < 8 { u128::from(self.word(index as usize)) } else { 0 };
        word(offset / 64 + 1) << 64 | word(offset / 64)
    }

    /// The bytes in memory order.
    #[inline]
    pub const fn as_bytes(&self) -> &[u8; LINE_BYTES] {
        &self.0
    }

    /// The bytes in memory order, to change.
    #[inline]
    pub const fn as_bytes_mut(&mut self) -> &mut [u8; LINE_BYTES] {
        &mut self.0
    }
}

#[inline]
fn low_bits(width: u32) -> u64 {
    !u64::MAX.unbounded_shl(width)
}

impl Default for Line {
    fn default() -> Self {
        Self::ZERO
    }
}

impl From<[u8; LINE_BYTES]> for Line {
    #[inline]
    fn from(bytes: [u8; LINE_BYTES]) -> Self {
        Self(bytes)
    }
}

impl zeroize::DefaultIsZeroes for Line {}

impl fmt::Debug for Line {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Line(")?;
        self.0.iter().try_for_each(|byte| write!(f, "{byte:02x}"))?;
        f.write_str(")")
    }
}

/// Where a line is. It displays as the address of the line's first byte.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct LineAddr(u64);

impl LineAddr {
    /// The line that holds the byte at `address`.
    #[inline]
    pub const fn containing(address: u64) -> Self {
        Self(address / LINE_BYTES as u64)
    }

    /// The line with this number, modulo the 2^58 lines of a 64-bit address space.
    #[inline]
    pub const fn from_number(number: u64) -> Self {
        Self(number & (u64::MAX / LINE_BYTES as u64))
    }

    /// The line's number: its address divided by 64, the paper's `x`.
    #[inline]
    pub const fn number(self) -> u64 {
        self.0
    }

    /// The address of the line's first byte.
    #[inline]
    pub const fn address(self) -> u64 {
        self.0 * LINE_BYTES as u64
    }

    /// The line that lies `lines` further on, wrapping at the top of the address space.
    #[inline]
    #[must_use]
    pub const fn plus(self, lines: u64) -> Self {
        Self::from_number(self.0.wrapping_add(lines))
    }
}

impl fmt::Display for LineAddr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#x}", self.address())
    }
}

impl fmt::Debug for LineAddr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "LineAddr({self})")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_field_may_cross_words_and_leaves_its_neighbours_alone() {
        for (offset, width) in [(0, 64), (60, 7), (127, 64), (505, 7)] {
            let mut line = Line::from([0xff; 64]);
            line.set_bits(offset, width, 2);
            assert_eq!(line.bits(offset, width), 2);
            assert_eq!(line.words().map(u64::count_zeros).iter().sum::<u32>(), width - 1);
            assert_eq!(line.bits(offset + 1, 1), 1);
        }
        assert_eq!(Line::from([0xff; 64]).bits(510, 8), 3);
    }
}
