//! Nonces, and how they are wired to AES.

use crate::{LOW_56, LineAddr};

/// The paper's `(x, y)`: a line's own address and the counter that covers it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[repr(C)] // The vector kernels load four at a time.
pub struct Nonce {
    pub(crate) y: u64,
    pub(crate) x: u64,
}

impl Nonce {
    /// The largest counter that a nonce can hold: it has 56 bits.
    pub const MAX_COUNTER: u64 = LOW_56;

    /// The nonce of the line at `line` while its counter is the low 56 bits of `counter`.
    #[inline]
    pub fn new(line: LineAddr, counter: impl Into<u64>) -> Self {
        Self { y: counter.into() & LOW_56, x: line.number() }
    }

    /// The line that it is for.
    #[inline]
    pub const fn line(self) -> LineAddr {
        LineAddr::from_number(self.x)
    }

    /// The counter.
    #[inline]
    pub const fn counter(self) -> u64 {
        self.y
    }

    /// `x` and then `y`, as little-endian words.
    #[inline]
    pub(crate) const fn to_bytes(self) -> [u8; 16] {
        ((self.y as u128) << 64 | self.x as u128).to_le_bytes()
    }

    /// The AES input whose output covers bytes `16 * block ..` of the line, for `block % 4`:
    /// `x << 58 | block << 56 | y`.
    #[inline]
    pub const fn counter_block(self, block: usize) -> u128 {
        (self.x as u128) << 58 | (block as u128 % 4) << 56 | self.y as u128
    }

    /// The AES input whose output masks the line's hash.
    #[inline]
    pub const fn mask_block(self, layout: TagNonce) -> u128 {
        match layout {
            TagNonce::Packed => (self.x as u128) << 56 | self.y as u128,
            TagNonce::CounterBlock => self.counter_block(0),
        }
    }
}

/// How a 128-bit integer enters and leaves AES.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ByteOrder {
    /// Least significant byte first.
    #[default]
    Little,
    /// Most significant byte first.
    Big,
}

impl ByteOrder {
    /// Both orders.
    pub const ALL: &[Self] = &[Self::Little, Self::Big];

    /// Its name in settings.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Little => "little",
            Self::Big => "big",
        }
    }
}

/// How a tag's nonce is laid out.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum TagNonce {
    /// `x << 56 | y`, the paper's equation 6.
    #[default]
    Packed,
    /// `x << 58 | y`, the same as the line's first counter block.
    CounterBlock,
}

impl TagNonce {
    /// Every layout.
    pub const ALL: &[Self] = &[Self::Packed, Self::CounterBlock];

    /// Its name in settings.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Packed => "packed",
            Self::CounterBlock => "counter-block",
        }
    }
}

/// The choices in which hardware implementations of the MEE differ.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Wiring {
    /// The byte order at AES.
    pub byte_order: ByteOrder,
    /// The layout of a tag's nonce.
    pub tag_nonce: TagNonce,
}

impl Wiring {
    /// The wiring of OpenMPE, an open hardware MEE.
    pub const OPENMPE: Self = Self::new(ByteOrder::Big, TagNonce::CounterBlock);

    /// Any combination. The default is little-endian with the paper's nonce.
    pub const fn new(byte_order: ByteOrder, tag_nonce: TagNonce) -> Self {
        Self { byte_order, tag_nonce }
    }
}
