//! What the numbers in one column look like.

use std::collections::BTreeSet;

use rustc_hash::FxHashSet;

use crate::LINE_BYTES;

/// Fewer values than this can look like anything by chance.
pub(crate) const ENOUGH: usize = 8;

/// A radix is settled once the digits are this many bits more likely under it than under the other.
const DECISIVE_BITS: f64 = 24.0;

/// How many addresses are looked at to decide a radix.
const RADIX_CELLS: usize = 256;

/// How digits with no `0x` are read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Radix {
    Decimal = 10,
    Hex = 16,
}

impl Radix {
    /// The value of `cell`, which is hex in any case if it has `0x`.
    pub(crate) fn parse(self, cell: &str) -> Option<u64> {
        let (digits, radix) =
            without_prefix(cell).map_or((cell, self), |digits| (digits, Self::Hex));
        u64::from_str_radix(digits, radix as u32).ok().filter(|_| !digits.starts_with('+'))
    }
}

/// The cells of a column that are numbers, in order.
#[derive(Debug, Default)]
pub(crate) struct Column<'a> {
    cells: Vec<&'a str>,
    values: Vec<u64>,
}

impl<'a> Column<'a> {
    pub(crate) fn new(cells: impl Iterator<Item = &'a str>, radix: Radix) -> Self {
        let (cells, values) = cells.filter_map(|cell| Some((cell, radix.parse(cell)?))).unzip();
        Self { cells, values }
    }

    pub(crate) fn len(&self) -> usize {
        self.values.len()
    }

    pub(crate) fn distinct(&self) -> usize {
        FxHashSet::from_iter(&self.values).len()
    }

    pub(crate) fn max(&self) -> u64 {
        self.values.iter().copied().max().unwrap_or(0)
    }

    pub(crate) fn median(&self) -> u64 {
        if self.values.is_empty() {
            return 0;
        }
        *self.values.clone().select_nth_unstable(self.len() / 2).1
    }

    /// The share of its values that pass `test`.
    pub(crate) fn share(&self, test: impl Fn(u64) -> bool) -> f64 {
        self.values.iter().filter(|value| test(**value)).count() as f64 / self.len().max(1) as f64
    }

    pub(crate) fn share_of_steps_back(&self) -> f64 {
        self.values.windows(2).filter(|pair| pair[1] < pair[0]).count() as f64
            / self.len().max(1) as f64
    }

    /// Whether it never falls, and mostly rises.
    pub(crate) fn counts_up(&self) -> bool {
        self.len() >= ENOUGH && self.values.is_sorted() && self.distinct() > self.len() / 2
    }

    /// Whether it counts up by uneven and odd steps, as no walk through memory does.
    pub(crate) fn ticks_like_a_clock(&self) -> bool {
        let steps = || BTreeSet::from_iter(self.values.windows(2).map(|pair| pair[1] - pair[0]));
        self.len() >= 2 * ENOUGH && self.counts_up() && self.alignment() == 0 && steps().len() > 4
    }

    /// How many low bits are zero in every value, up to those of a line.
    pub(crate) fn alignment(&self) -> u32 {
        self.values.iter().fold(LINE_BYTES, |bits, value| bits | value).trailing_zeros()
    }

    /// Whether it has many different values, all multiples of 64.
    pub(crate) fn holds_lines(&self) -> bool {
        1 << self.alignment() == LINE_BYTES && self.distinct() >= ENOUGH
    }

    /// Whether the two columns share at least half of the range that they cover together.
    pub(crate) fn overlaps(&self, other: &Self) -> bool {
        let least = |column: &Self| column.values.iter().copied().min().unwrap_or(0);
        let shared = self.max().min(other.max()).saturating_sub(least(self).max(least(other)));
        let covered = self.max().max(other.max()) - least(self).min(least(other));
        shared >= covered / 2
    }

    /// Whether most of its steps are those of `other`, as in a copy from one array to another.
    pub(crate) fn moves_with(&self, other: &Self) -> bool {
        let step = |pair: &[u64]| pair[1].wrapping_sub(pair[0]);
        let steps = self.values.windows(2).map(step).zip(other.values.windows(2).map(step));
        steps.filter(|(own, others)| own == others && *own != 0).count() > self.len() / 2
    }

    /// Whether most cells have `0x`.
    pub(crate) fn has_prefix(&self) -> bool {
        self.cells.iter().filter(|cell| without_prefix(cell).is_some()).count() > self.len() / 2
    }

    /// Whether it has cells, and none has `0x` or a digit from a to f.
    pub(crate) fn has_only_digits(&self) -> bool {
        !self.cells.is_empty()
            && self.cells.iter().all(|cell| cell.bytes().all(|byte| byte.is_ascii_digit()))
    }

    /// The radix in which a column of addresses was written, if the cells show it.
    pub(crate) fn likely_radix(&self) -> Option<Radix> {
        if !self.has_only_digits() {
            return (!self.cells.is_empty()).then_some(Radix::Hex);
        }
        let cells = BTreeSet::from_iter(self.cells.iter().copied().take(RADIX_CELLS));
        let nonzero = Vec::from_iter(
            cells.into_iter().filter(|cell| cell.bytes().any(|digit| digit != b'0')),
        );

        // A hex digit is below 10 with a chance of 10 in 16. A digit that addresses share counts once, and a zero,
        // which may only pad, not at all.
        let mut prefixes = FxHashSet::default();
        for cell in &nonzero {
            let ends = (1..=cell.len()).filter(|end| !cell[..*end].ends_with('0'));
            prefixes.extend(ends.map(|end| (cell.len(), &cell[..end])));
        }
        let missing_letters = prefixes.len() as f64 * (16.0f64 / 10.0).log2();

        // Addresses are aligned in their own radix, and in the other only by chance.
        let alignment = |radix: Radix| {
            let values = nonzero.iter().filter_map(|cell| radix.parse(cell));
            f64::from(values.fold(4096, |bits, value| bits | value).trailing_zeros())
        };
        let better_alignment =
            nonzero.len() as f64 * (alignment(Radix::Decimal) - alignment(Radix::Hex));

        // Many addresses with no letter settle it, however round they are.
        let bits_for_decimal = missing_letters + better_alignment;
        if nonzero.len() >= ENOUGH && bits_for_decimal >= DECISIVE_BITS
            || missing_letters >= 5.0 * DECISIVE_BITS
        {
            Some(Radix::Decimal)
        } else if nonzero.len() >= ENOUGH / 2 && bits_for_decimal <= -DECISIVE_BITS {
            Some(Radix::Hex)
        } else {
            None
        }
    }
}

pub(crate) fn is_number(cell: &str) -> bool {
    Radix::Hex.parse(cell).or(Radix::Decimal.parse(cell)).is_some()
}

fn without_prefix(cell: &str) -> Option<&str> {
    cell.strip_prefix("0x").or(cell.strip_prefix("0X"))
}
