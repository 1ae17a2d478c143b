//! The in-memory store.

mod partial;

use std::ops::RangeInclusive;
use std::{fmt, io, iter, slice};

use self::partial::PartialPages;
use crate::frames::{Frames, LINES_PER_PAGE, LOW_PAGES, Page};
use crate::{Line, LineAddr, Store};

/// A page with more written lines than this is stored whole.
const MAX_PARTIAL_LINES: usize = 8;
/// So many pages are made whole before they are well used, and one more for every two that are. So a small store has
/// no partial pages, and neither has the metadata of dense data.
const EARLY_PAGES: u64 = 512;

/// A store over the whole 64-bit address space that takes host memory only for what is written.
/// Every other line reads as zeros.
///
/// A page is stored whole, which is fastest, if it lies in the first 256 MiB or is well used. Most others
/// hold only their written lines, so that scattered writes do not cost 4 KiB each.
#[derive(Default)]
pub struct SparseStore {
    whole: Frames,
    /// No page is in both.
    partial: PartialPages,
    /// How many pages were made whole before they were well used.
    early_pages: u64,
}

impl SparseStore {
    /// A store of zeros.
    pub fn new() -> Self {
        Self::default()
    }

    /// The line at `address`.
    #[inline(always)]
    pub fn get(&self, address: LineAddr) -> &Line {
        let (number, index) = place(address);
        match self.whole.get(number) {
            Some(page) => &page[index],
            None if number < LOW_PAGES || self.partial.is_empty() => &Line::ZERO,
            None => self.get_partial(number, index),
        }
    }

    /// The line at `address`, to change.
    ///
    /// # Errors
    /// If the host has no memory for it.
    #[inline(always)]
    pub fn get_mut(&mut self, address: LineAddr) -> io::Result<&mut Line> {
        let (number, index) = place(address);
        if self.whole.get(number).is_none() {
            return self.get_mut_outside_whole_pages(number, index);
        }
        Ok(&mut self.whole.get_mut(number)?[index])
    }

    /// Every line that is not all zeros, lowest address first.
    pub fn lines(&self) -> impl Iterator<Item = (LineAddr, &Line)> {
        self.lines_in(LineAddr::default()..=LineAddr::containing(u64::MAX))
    }

    /// The host memory that it takes.
    pub fn host_bytes(&self) -> u64 {
        self.whole.host_bytes() + self.partial.host_bytes()
    }

    #[inline(never)]
    fn get_partial(&self, number: u64, index: usize) -> &Line {
        self.partial.page(number).and_then(|page| page.get(index)).unwrap_or(&Line::ZERO)
    }

    #[inline(never)]
    fn get_mut_outside_whole_pages(&mut self, number: u64, index: usize) -> io::Result<&mut Line> {
        let is_well_used = match self.partial.page(number) {
            Some(page) => page.len() == MAX_PARTIAL_LINES && !page.has(index),
            None => number < LOW_PAGES || self.follows_a_full_page(number),
        };
        if !is_well_used {
            let well_used_pages = self.whole.len().saturating_sub(self.early_pages);
            if self.early_pages >= EARLY_PAGES + well_used_pages / 2 {
                return self.partial.line_mut(number, index);
            }
            self.early_pages += 1;
        }
        Ok(&mut self.whole_page(number)?[index])
    }

    /// Whether the page before `number` ends in written lines, as it does when writes come in order.
    fn follows_a_full_page(&self, number: u64) -> bool {
        let Some(before) = self.whole.get(number - 1) else { return false };
        before.iter().rev().take(MAX_PARTIAL_LINES).all(|line| *line != Line::ZERO)
    }

    /// Page `number`, which is made whole if it is not.
    #[inline]
    fn whole_page(&mut self, number: u64) -> io::Result<&mut Page> {
        let page = self.whole.get_mut(number)?;
        if let Some(partial) = self.partial.remove(number) {
            for (index, line) in partial.iter() {
                page[index] = *line;
            }
        }
        Ok(page)
    }

    fn lines_in(&self, lines: RangeInclusive<LineAddr>) -> impl Iterator<Item = (LineAddr, &Line)> {
        let (first, last) = lines.into_inner();
        let (first_page, _) = place(first);
        let (last_page, _) = place(last);
        // Each partial page comes after the whole pages below it, and `None` after the rest of them.
        // So a search for the first line looks no further than it must.
        let stops = self.partial.range(first_page..=last_page).map(Some).chain(iter::once(None));
        let mut next_page = first_page;
        let stored = stops.flat_map(move |stop| {
            let end_page = stop.map_or(last_page, |(number, _)| number);
            let whole = self.whole.range(next_page, end_page).flat_map(move |(number, page)| {
                let skipped = if number == first_page { place(first).1 } else { 0 };
                (skipped..).zip(&page[skipped..]).map(move |(index, line)| (number, index, line))
            });
            next_page = end_page;
            let partial = stop.into_iter().flat_map(|(number, page)| {
                page.iter().map(move |(index, line)| (number, index, line))
            });
            whole.chain(partial)
        });
        stored
            .filter(|(_, _, line)| **line != Line::ZERO)
            .map(|(number, index, line)| {
                (LineAddr::from_number(number * LINES_PER_PAGE as u64 + index as u64), line)
            })
            .skip_while(move |(address, _)| *address < first)
            .take_while(move |(address, _)| *address <= last)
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
        let (number, index) = place(first);
        match self.whole.get(number) {
            Some(page) => &page[index..],
            None if self.partial.is_empty() => &[Line::ZERO],
            None => slice::from_ref(self.get_partial(number, index)),
        }
    }

    #[inline(always)]
    fn view_mut(&mut self, first: LineAddr) -> &mut [Line] {
        let (number, index) = place(first);
        self.whole_page(number).map_or(&mut [], |page| &mut page[index..])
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
    use std::collections::BTreeMap;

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
            let after = pair[0].plus(1);
            let next = pair[1];
            assert_eq!(store.first_written(after..=next), Some(next));
            assert_eq!(store.first_written(after..=LineAddr::from_number(next.number() - 1)), None);
        }
    }

    #[test]
    fn scattered_writes_take_far_less_than_a_page_each() {
        let mut store = SparseStore::new();
        for write in 0..20_000 {
            let address = LineAddr::containing((1 << 30) + write * 200 * PAGE_BYTES);
            store.write(address, &Line::from_words([1; 8])).unwrap();
        }
        assert!(store.host_bytes() < 20_000 * 512, "{}", store.host_bytes());
    }

    #[test]
    fn it_is_a_plain_map_while_partial_pages_become_whole() {
        const FIRST_LINE: u64 = 1 << 24;
        const LINES: u64 = 3000 * LINES_PER_PAGE as u64;
        let mut store = SparseStore::new();
        let mut model = BTreeMap::new();
        let mut random = 1u64;
        for write in 1..=24_000 {
            random = random.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            let address = LineAddr::from_number(FIRST_LINE + (random >> 33) % LINES);
            let line = Line::from_words([write; 8]);
            if write % 100 == 0 {
                store.view_mut(address)[0] = line;
            } else {
                store.write(address, &line).unwrap();
            }
            model.insert(address, line);
        }
        assert!(store.partial.range(0..=u64::MAX).count() > 500);
        assert!(store.whole.range(0, FIRST_LINE).count() > 1000);

        assert!(store.lines().eq(model.iter().map(|(address, line)| (*address, line))));
        for address in (FIRST_LINE..FIRST_LINE + LINES).map(LineAddr::from_number) {
            let expected = model.get(&address).unwrap_or(&Line::ZERO);
            assert_eq!(store.get(address), expected);
            assert_eq!(store.view(address).first(), Some(expected));
            let nearby = address..=address.plus(100);
            assert_eq!(store.first_written(nearby.clone()), model.first_written(nearby));
        }
    }

    #[test]
    fn reading_takes_no_memory() {
        let store = SparseStore::new();
        assert_eq!(*store.get(LineAddr::containing(1 << 50)), Line::ZERO);
        assert_eq!(store.host_bytes(), 0);
    }
}
