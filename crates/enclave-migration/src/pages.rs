//! Sets of pages. They travel and are tracked by the span, which is 64 of them.

use std::ops::Range;

use serde::{Deserialize, Serialize};

pub(crate) const PAGE: usize = sealmem_engine::PAGE_BYTES as usize;
pub(crate) const SPAN_PAGES: usize = u64::BITS as usize;
pub(crate) const SPAN: usize = SPAN_PAGES * PAGE;
/// The size of one page's MACs.
pub(crate) const MAC_BYTES: usize = PAGE / 8;

/// Some pages of one span. Bit `n` of the mask is page `64 × span + n` of the heap.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Pages {
    pub(crate) span: usize,
    pub(crate) mask: u64,
}

impl Pages {
    pub(crate) fn one(number: usize) -> Self {
        Self { span: number / SPAN_PAGES, mask: 1 << (number % SPAN_PAGES) }
    }

    pub(crate) fn all(numbers: Range<usize>) -> impl Iterator<Item = Self> + Clone {
        let below = |count: usize| if count < SPAN_PAGES { (1 << count) - 1 } else { u64::MAX };
        let spans = numbers.start / SPAN_PAGES..numbers.end.div_ceil(SPAN_PAGES);
        let pages = spans.map(move |span| {
            let [start, end] =
                [numbers.start, numbers.end].map(|number| number.saturating_sub(span * SPAN_PAGES));
            Self { span, mask: below(end) & !below(start) }
        });
        pages.filter(|pages| !pages.is_empty())
    }

    /// The pages that hold any of the `length` bytes at `address`.
    pub(crate) fn under(address: usize, length: usize) -> impl Iterator<Item = Self> + Clone {
        Self::all(address / PAGE..if length == 0 { 0 } else { (address + length).div_ceil(PAGE) })
    }

    pub(crate) fn is_empty(self) -> bool {
        self.mask == 0
    }

    pub(crate) fn count(self) -> u64 {
        self.mask.count_ones().into()
    }

    pub(crate) fn within(self, mask: u64) -> Self {
        Self { mask: self.mask & mask, ..self }
    }

    /// The index of each page within the span.
    pub(crate) fn places(self) -> impl Iterator<Item = usize> {
        self.runs().flatten()
    }

    /// The index range of each run of adjacent pages.
    pub(crate) fn runs(self) -> impl Iterator<Item = Range<usize>> {
        let mut rest = self.mask;
        std::iter::from_fn(move || {
            let start = rest.trailing_zeros();
            let end = start + rest.checked_shr(start)?.trailing_ones();
            rest &= u64::MAX.checked_shl(end).unwrap_or(0);
            Some(start as usize..end as usize)
        })
    }

    /// Where the runs lie in an array that has `each` bytes for every page of the span.
    pub(crate) fn ranges(self, each: usize) -> impl Iterator<Item = Range<usize>> {
        self.runs().map(move |run| run.start * each..run.end * each)
    }

    pub(crate) fn number(self, place: usize) -> usize {
        self.span * SPAN_PAGES + place
    }

    pub(crate) fn try_filter<E>(
        self,
        mut keeps: impl FnMut(usize) -> Result<bool, E>,
    ) -> Result<Self, E> {
        let kept = self
            .places()
            .try_fold(0, |mask, place| Ok(mask | u64::from(keeps(place)?) << place))?;
        Ok(self.within(kept))
    }
}

/// Cuts a range at each multiple of `unit`. Each piece is an address, and a part of the range.
pub(crate) fn pieces(
    address: usize,
    length: usize,
    unit: usize,
) -> impl Iterator<Item = (usize, Range<usize>)> {
    let mut done = 0;
    std::iter::from_fn(move || {
        let at = address + done;
        let part = done..length.min(done + unit - at % unit);
        done = part.end;
        (!part.is_empty()).then_some((at, part))
    })
}

/// Makes the host give memory for pages that hold nothing yet.
pub(crate) fn commit_pages(bytes: &mut [u8]) {
    for page in bytes.chunks_mut(PAGE) {
        page[0] = std::hint::black_box(0);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_range_comes_back_from_its_spans_at_every_edge() {
        let edges = [0, 1, 62, 63, 64, 65, 127, 128, 200];
        for (start, end) in edges.into_iter().flat_map(|start| edges.map(|end| (start, end))) {
            let numbers = Pages::all(start..end)
                .flat_map(|pages| pages.places().map(move |place| pages.number(place)));
            assert!(numbers.eq(start..end), "{start}..{end}");
        }
        assert!(Pages { span: 0, mask: 1 << 63 | 0b110 }.runs().eq([1..3, 63..64]));
        assert_eq!(Pages::under(100, 0).count(), 0);
    }
}
