//! Where the MACs of data lines lie.

use std::ops::Range;

use integrity_tree::Placement;
use mee_core::{LINE_BYTES, Line, LineAddr};

use crate::TagSite;

const WORDS_PER_LINE: u64 = 8;

/// How a line of the MEE holds the tags of eight data lines.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum TagPacking {
    /// One in each word, and the first data line's in the last, as in the paper.
    #[default]
    FallingWords,
    /// One in each word, and the first in the first.
    RisingWords,
    /// 56 bits each, side by side from bit 0, as in OpenMPE.
    Row,
}

impl TagPacking {
    /// Every packing.
    pub const ALL: &[Self] = &[Self::FallingWords, Self::RisingWords, Self::Row];

    /// Its name in settings.
    pub const fn name(self) -> &'static str {
        match self {
            Self::FallingWords => "falling-words",
            Self::RisingWords => "rising-words",
            Self::Row => "row",
        }
    }
}

/// Where the MEE keeps its lines of tags.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum TagRegion {
    /// Each before its line of versions, as in the paper.
    #[default]
    Interleaved,
    /// All before all the versions, as in OpenMPE.
    Separate,
}

impl TagRegion {
    /// Both choices.
    pub const ALL: &[Self] = &[Self::Interleaved, Self::Separate];

    /// Its name in settings.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Interleaved => "interleaved",
            Self::Separate => "separate",
        }
    }
}

/// The MACs of all data lines, side by side in lines of the store. Each takes whole bytes, and in a side band a word.
#[derive(Clone, Copy, Debug)]
pub struct MacTable {
    site: TagSite,
    holders: Placement,
    bits: u32,
    slot_bytes: usize,
    per_line: u64,
    /// XORed into a line's index to give its slot.
    slot_flip: u64,
    first_leaf: u64,
    is_own: bool,
}

impl MacTable {
    /// The statistic of lookups that hit, for a scheme whose lines of MACs are cached.
    pub const CACHE_HITS: &str = "mac_cache_hits";
    /// The statistic of those that missed.
    pub const CACHE_MISSES: &str = "mac_cache_misses";

    /// MACs of `bits` at `site`, which are [placed](Self::placed) later.
    pub(crate) fn new(site: TagSite, bits: u32) -> Self {
        let slot_bytes = if site == TagSite::SideBand { 8 } else { bits.div_ceil(8) as usize };
        Self {
            site,
            holders: Placement::contiguous(LineAddr::default()),
            bits,
            slot_bytes,
            per_line: (LINE_BYTES / slot_bytes) as u64,
            slot_flip: 0,
            first_leaf: 0,
            is_own: false,
        }
    }

    /// The same, for MACs that a scheme computes itself.
    pub(crate) fn own(site: TagSite, bits: u32) -> Self {
        Self { is_own: true, ..Self::new(site, bits) }
    }

    /// The same from the line `first`, which in a tree is the leaf `first_leaf`.
    pub(crate) fn placed(self, first: LineAddr, first_leaf: u64) -> Self {
        Self { holders: Placement::contiguous(first), first_leaf, ..self }
    }

    /// The MEE's lines of eight tags.
    pub(crate) fn of_mee(holders: Placement, packing: TagPacking) -> Self {
        let words = Self { holders, ..Self::new(TagSite::Lines, u64::BITS) };
        match packing {
            TagPacking::FallingWords => Self { slot_flip: WORDS_PER_LINE - 1, ..words },
            TagPacking::RisingWords => words,
            TagPacking::Row => Self { bits: 56, slot_bytes: 7, ..words },
        }
    }

    /// Where they are kept.
    #[inline(always)]
    pub fn site(&self) -> TagSite {
        self.site
    }

    /// Whether the scheme [computes them itself](crate::Setup::macs). If not, they are the tags of
    /// [`Parts::mac`](crate::Parts::mac).
    pub fn is_own(&self) -> bool {
        self.is_own
    }

    /// The width of each.
    pub fn bits(&self) -> u32 {
        self.bits
    }

    /// How many a line of the store holds.
    pub fn per_line(&self) -> u64 {
        self.per_line
    }

    /// Whether each is one word, as the tags of [`Parts::mac`](crate::Parts::mac) are unless they are [in a row](TagPacking::Row).
    pub fn has_words(&self) -> bool {
        self.bits == u64::BITS
    }

    /// The line of the store that holds the MAC of data line `index`, and which of its MACs that is.
    #[inline(always)]
    pub fn locate(&self, index: u64) -> (LineAddr, usize) {
        if self.per_line == WORDS_PER_LINE {
            return self.locate_word(index);
        }
        std::hint::cold_path();
        (self.holders.line(index / self.per_line), (index % self.per_line) as usize)
    }

    /// As [`locate`](Self::locate), for a table that is known to have eight in a line.
    #[inline(always)]
    pub fn locate_word(&self, index: u64) -> (LineAddr, usize) {
        let word = (index ^ self.slot_flip) % WORDS_PER_LINE;
        (self.holders.line(index / WORDS_PER_LINE), word as usize)
    }

    /// The indices of the data lines whose MACs would be in `holder`, in a memory that is large enough.
    pub(crate) fn covered_by(&self, holder: LineAddr) -> Option<Range<u64>> {
        let first = self.holders.index_of(holder)?.checked_mul(self.per_line)?;
        Some(first..first.saturating_add(self.per_line))
    }

    /// If they are leaves of the tree, the one that holds the MAC of data line `index`.
    pub fn leaf(&self, index: u64) -> u64 {
        self.first_leaf + index / self.per_line
    }

    /// The bytes of its line that hold the MAC of data line `index`.
    pub fn bytes(&self, index: u64) -> Range<usize> {
        let first = self.locate(index).1 * self.slot_bytes;
        first..first + self.bits.div_ceil(8) as usize
    }

    /// `mac` with all bits past the width cleared.
    pub fn cut(&self, mut mac: Line) -> Line {
        for (offset, byte) in (0..).step_by(8).zip(mac.as_bytes_mut()) {
            *byte &= !u8::MAX.unbounded_shl(self.bits.saturating_sub(offset));
        }
        mac
    }

    /// The MAC of data line `index`, from bit 0, given the line that holds it.
    pub fn get(&self, index: u64, holder: &Line) -> Line {
        let stored = &holder.as_bytes()[self.bytes(index)];
        let mut mac = Line::ZERO;
        mac.as_bytes_mut()[..stored.len()].copy_from_slice(stored);
        self.cut(mac)
    }

    /// Replaces that MAC.
    pub fn set(&self, index: u64, holder: &mut Line, mac: Line) {
        let stored = &mut holder.as_bytes_mut()[self.bytes(index)];
        stored.copy_from_slice(&self.cut(mac).as_bytes()[..stored.len()]);
    }

    /// As [`get`](Self::get), for a tag of [`Parts::mac`](crate::Parts::mac).
    #[inline(always)]
    pub fn tag(&self, index: u64, holder: &Line) -> u64 {
        let slot = self.locate_word(index).1;
        if self.has_words() {
            holder.word(slot)
        } else {
            holder.bits(slot as u32 * self.bits, self.bits)
        }
    }

    /// Replaces that tag.
    #[inline(always)]
    pub fn set_tag(&self, index: u64, holder: &mut Line, tag: u64) {
        let slot = self.locate_word(index).1;
        if self.has_words() {
            holder.set_word(slot, tag);
        } else {
            holder.set_bits(slot as u32 * self.bits, self.bits, tag);
        }
    }

    /// How many lines hold the MACs of `data_lines`.
    pub fn lines_for(&self, data_lines: u64) -> u64 {
        data_lines.div_ceil(self.per_line)
    }
}
