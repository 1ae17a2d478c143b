//! Cutting a byte range at line boundaries.

use std::ops::Range;

use crate::{LINE_BYTES, Line, LineAddr};

/// The part of a request that falls in one line.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Span {
    pub(crate) address: u64,
    /// Where its bytes are in the caller's buffer.
    at: usize,
    length: usize,
}

impl Span {
    /// The spans of the bytes at `address`, which are `buffer` of the caller's.
    #[inline(always)]
    pub(crate) fn split(mut address: u64, mut buffer: Range<usize>) -> impl Iterator<Item = Self> {
        std::iter::from_fn(move || {
            let length = buffer.len().min(LINE_BYTES - address as usize % LINE_BYTES);
            let span = Self { address, at: buffer.start, length };
            address = address.wrapping_add(length as u64);
            buffer.start += length;
            (length > 0).then_some(span)
        })
    }

    /// The one span of the `length` bytes at `address`, if they are exactly a line. They start its buffer.
    #[inline(always)]
    pub(crate) fn whole_line(address: u64, length: usize) -> Option<Self> {
        let is_whole = length == LINE_BYTES && address.is_multiple_of(LINE_BYTES as u64);
        is_whole.then_some(Self { address, at: 0, length: LINE_BYTES })
    }

    #[inline(always)]
    pub(crate) fn line(&self) -> LineAddr {
        LineAddr::containing(self.address)
    }

    #[inline(always)]
    pub(crate) fn is_whole_line(&self) -> bool {
        self.length == LINE_BYTES
    }

    #[inline(always)]
    pub(crate) fn copy_out(&self, line: &Line, buffer: &mut [u8]) {
        // A copy of a known length needs no call to `memcpy`.
        if self.is_whole_line() {
            buffer[self.at..][..LINE_BYTES].copy_from_slice(line.as_bytes());
        } else {
            buffer[self.at..][..self.length].copy_from_slice(&line.as_bytes()[self.in_line()]);
        }
    }

    #[inline(always)]
    pub(crate) fn copy_in(&self, buffer: &[u8], line: &mut Line) {
        if self.is_whole_line() {
            line.as_bytes_mut().copy_from_slice(&buffer[self.at..][..LINE_BYTES]);
        } else {
            line.as_bytes_mut()[self.in_line()].copy_from_slice(&buffer[self.at..][..self.length]);
        }
    }

    fn in_line(&self) -> Range<usize> {
        let offset = self.address as usize % LINE_BYTES;
        offset..offset + self.length
    }
}
