//! The in-memory store.

use std::ops::RangeInclusive;
use std::{fmt, io};

use crate::frames::{Frames, LINES_PER_PAGE};
use crate::{Line, LineAddr, Store};

/// A store over the whole 64-bit address space that takes host memory only for the pages written.
/// Every other line reads as zeros.
#[derive(Default)]
pub struct SparseStore(Frames);

impl SparseStore {
    /// A store of zeros.
    pub fn new() -> Self {
        Self::default()
    }

    /// The line at `address`.
    #[inline(always)]
    pub fn get(&self, address: LineAddr) -> &Line {
        let (page, index) = place(address);
        self.0.get(page).map_or(&Line::ZERO, |page| &page[index])
    }

    /// The line at `address`, to change.
    ///
    /// # Errors
    /// If the host has no memory for its page.
    #[inline(always)]
    pub fn get_mut(&mut self, address: LineAddr) -> io::Result<&mut Line> {
        let (page, index) = place(address);
        Ok(&mut self.0.get_mut(page)?[index])
    }

    /// Every line that is not all zeros, lowest address first.
    pub fn lines(&self) -> impl Iterator<Item = (LineAddr, &Line)> {
        self.lines_in(LineAddr::default()..=LineAddr::containing(u64::MAX))
    }

    fn lines_in(&self, lines: RangeInclusive<LineAddr>) -> impl Iterator<Item = (LineAddr, &Line)> {
        let (first, last) = lines.into_inner();
        let ((first_page, skipped), (last_page, _)) = (place(first), place(last));
        self.0
            .range(first_page, last_page)
            .flat_map(move |(number, page)| {
                let skipped = if number == first_page { skipped } else { 0 };
                (number * LINES_PER_PAGE as u64 + skipped as u64..).zip(&page[skipped..])
            })
            .filter(|(_, line)| **line != Line::ZERO)
            .map(|(number, line)| (LineAddr::from_number(number), line))
            .take_while(move |(at, _)| *at <= last)
    }

    /// The host memory that it takes.
    pub fn host_bytes(&self) -> u64 {
        self.0.host_bytes()
    }
}

/// The page that holds a line, and its place there.
#[inline(always)]
fn place(address: LineAddr) -> (u64, usize) {
    (address.number() / LINES_PER_PAGE as u64, address.number() as usize % LINES_PER_PAGE)
}

impl Store for SparseStore {
    #[inline(always)]
    fn read(&mut self, address: LineAddr, line: &mut Line) -> io::Result<()> {
        *line = *self.get(address);
        Ok(())
    }

    #[inline(always)]
    fn write(&mut self, address: LineAddr, line: &Line) -> io::Result<()> {
        *self.get_mut(address)? = *line;
        Ok(())
    }

    #[inline(always)]
    fn prefetch(&self, address: LineAddr) {
        self.get(address).prefetch();
    }

    fn first_written(&self, lines: RangeInclusive<LineAddr>) -> Option<LineAddr> {
        self.lines_in(lines).next().map(|(at, _)| at)
    }

    #[inline(always)]
    fn view(&self, first: LineAddr) -> &[Line] {
        let (page, index) = place(first);
        self.0.get(page).map_or(&[Line::ZERO], |page| &page[index..])
    }

    #[inline(always)]
    fn view_mut(&mut self, first: LineAddr) -> &mut [Line] {
        let (page, index) = place(first);
        self.0.get_mut(page).map_or(&mut [], |page| &mut page[index..])
    }
}

impl fmt::Debug for SparseStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SparseStore")
            .field("host_bytes", &self.host_bytes())
            .finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::PAGE_BYTES;

    #[test]
    fn lines_come_back_in_order_from_near_and_far_pages() {
        let mut addresses: Vec<_> = (0..600).map(|page| page * 3 * PAGE_BYTES + 64).collect();
        addresses.extend([(256 << 20) - 64, 256 << 20, (2 << 40) - 64, 2 << 40, u64::MAX - 63]);
        let mut store = SparseStore::new();
        for address in addresses.iter().rev() {
            store.write(LineAddr::containing(*address), &Line::from_words([*address; 8])).unwrap();
        }
        let found: Vec<_> = store.lines().map(|(at, line)| (at.address(), line.word(7))).collect();
        assert_eq!(found, addresses.iter().map(|at| (*at, *at)).collect::<Vec<_>>());

        let lines: Vec<_> = addresses.into_iter().map(LineAddr::containing).collect();
        for pair in lines.windows(2) {
            let (after, next) = (pair[0].plus(1), pair[1]);
            assert_eq!(store.first_written(after..=next), Some(next));
            assert_eq!(store.first_written(after..=LineAddr::from_number(next.number() - 1)), None);
        }
    }

    #[test]
    fn reading_takes_no_memory() {
        let store = SparseStore::new();
        assert_eq!(*store.get(LineAddr::containing(1 << 50)), Line::ZERO);
        assert_eq!(store.host_bytes(), 0);
    }
}
