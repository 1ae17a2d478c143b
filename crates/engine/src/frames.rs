//! Pages of host memory, found by page number. All of the engine's `unsafe` is here.

#![allow(unsafe_code)]

use std::collections::BTreeMap;
use std::io;
use std::ptr::NonNull;

use memmap2::{MmapMut, MmapRaw};

use crate::{LINE_BYTES, Line, PAGE_BYTES};

pub(crate) const LINES_PER_PAGE: usize = PAGE_BYTES as usize / LINE_BYTES;
/// A table covers 2 MiB of addresses.
const PAGES_PER_TABLE: u64 = 512;
/// Tables for the first 2 TiB are found by index, and the rest by search.
const NEAR_TABLES: u64 = 1 << 20;
/// The first 256 MiB, where a small memory has all its lines, are found in one step.
pub(crate) const LOW_PAGES: u64 = 1 << 16;
/// Pages are cut from chunks of one huge page, to spare the host's TLB.
const PAGES_PER_CHUNK: usize = 512;
const CHUNK_BYTES: usize = PAGES_PER_CHUNK * size_of::<Page>();

pub(crate) type Page = [Line; LINES_PER_PAGE];

/// The place of one page in a chunk.
#[derive(Clone, Copy)]
struct PagePointer(NonNull<Page>);

// SAFETY: only `Frames` follows it, which owns the page and gives access to it by the rules of `&` and `&mut`.
unsafe impl Send for PagePointer {}
// SAFETY: as above.
unsafe impl Sync for PagePointer {}

/// Pointers, because a replay looks up a dozen lines for each access, and indices into the chunks
/// took three times the instructions.
type Table = [Option<PagePointer>; PAGES_PER_TABLE as usize];

/// Each pointer in `low` or a table is to its own page of one of `chunks`, which are mapped until the drop
/// and are reached in no other way. So a pointer may be used as if the table owned the page.
#[derive(Default)]
pub(crate) struct Frames {
    low: Vec<Option<PagePointer>>,
    near: Vec<Option<Box<Table>>>,
    far: BTreeMap<u64, Box<Table>>,
    chunks: Vec<Chunk>,
    tables: usize,
    pages: usize,
}

/// Mapped room for [`PAGES_PER_CHUNK`] pages.
struct Chunk {
    mapping: MmapRaw,
    /// Where they start in it.
    offset: usize,
}

impl Chunk {
    /// One of the host's small pages, which take memory only as they are written.
    fn small() -> io::Result<Self> {
        Ok(Self { mapping: MmapMut::map_anon(CHUNK_BYTES)?.into(), offset: 0 })
    }

    /// One that the host can back with a huge page, which must be aligned. Linux aligns such a mapping itself only since 6.7.
    fn huge() -> io::Result<Self> {
        if !cfg!(target_os = "linux") {
            return Self::small();
        }
        let mut mapping = MmapMut::map_anon(CHUNK_BYTES)?;
        if !mapping.as_ptr().addr().is_multiple_of(CHUNK_BYTES) {
            // The part that is left over is never touched, and so takes only addresses.
            mapping = MmapMut::map_anon(2 * CHUNK_BYTES)?;
        }
        let offset = mapping.as_ptr().addr().wrapping_neg() % CHUNK_BYTES;
        // The advice is only a hint, so a kernel that refuses it is no error.
        #[cfg(target_os = "linux")]
        let _ = mapping.advise(memmap2::Advice::HugePage);
        Ok(Self { mapping: mapping.into(), offset })
    }

    fn first_page(&self) -> *mut Page {
        self.mapping.as_mut_ptr().wrapping_add(self.offset).cast()
    }
}

impl Frames {
    #[inline(always)]
    pub(crate) fn get(&self, number: u64) -> Option<&Page> {
        // SAFETY: the page is ours, and is borrowed for as long as `self` is.
        self.find(number).map(|page| unsafe { page.0.as_ref() })
    }

    /// The page, which is made and zeroed if it is not there.
    #[inline(always)]
    pub(crate) fn get_mut(&mut self, number: u64) -> io::Result<&mut Page> {
        let mut page = match self.find(number) {
            Some(page) => page,
            None => self.allocate(number)?,
        };
        // SAFETY: the page is ours, and is borrowed exclusively for as long as `self` is.
        Ok(unsafe { page.0.as_mut() })
    }

    /// Every page from `first` to `last` with its number, lowest first.
    pub(crate) fn range(&self, first: u64, last: u64) -> impl Iterator<Item = (u64, &Page)> {
        let low = first..last.saturating_add(1).min(self.low.len() as u64);
        let from = first.max(LOW_PAGES) / PAGES_PER_TABLE;
        let to = last / PAGES_PER_TABLE;
        let near = (from..(to + 1).min(self.near.len() as u64))
            .filter(|table| self.near[*table as usize].is_some());
        let far =
            self.far.range(from..).map(|(table, _)| *table).take_while(move |table| *table <= to);
        let pages = move |table: u64| {
            first.max(table * PAGES_PER_TABLE)..=last.min((table + 1) * PAGES_PER_TABLE - 1)
        };
        low.chain(near.chain(far).flat_map(pages)).filter_map(|page| Some((page, self.get(page)?)))
    }

    /// How many pages there are.
    pub(crate) fn len(&self) -> u64 {
        self.pages as u64
    }

    pub(crate) fn host_bytes(&self) -> u64 {
        (self.pages * size_of::<Page>()
            + self.tables * size_of::<Table>()
            + size_of_val(&*self.low)) as u64
    }

    #[inline(always)]
    fn find(&self, number: u64) -> Option<PagePointer> {
        if number < self.low.len() as u64 {
            return self.low[number as usize];
        }
        let table =
            match usize::try_from(number / PAGES_PER_TABLE).map(|index| self.near.get(index)) {
                Ok(Some(table)) => table.as_deref(),
                _ => self.far_table(number / PAGES_PER_TABLE),
            };
        table?[(number % PAGES_PER_TABLE) as usize]
    }

    #[cold]
    fn far_table(&self, table: u64) -> Option<&Table> {
        self.far.get(&table).map(Box::as_ref)
    }

    #[cold]
    fn allocate(&mut self, number: u64) -> io::Result<PagePointer> {
        let chunk = self.pages / PAGES_PER_CHUNK;
        let place = self.pages % PAGES_PER_CHUNK;
        if chunk == self.chunks.len() {
            // The first has small pages, so that a small store stays small.
            self.chunks.push(if chunk == 0 { Chunk::small()? } else { Chunk::huge()? });
        }
        // A mapping is aligned to a page and starts as zeros, and no place is handed out twice.
        let page = self.chunks[chunk].first_page().wrapping_add(place);
        let page = PagePointer(NonNull::new(page).ok_or(io::ErrorKind::OutOfMemory)?);
        let slot = if number < LOW_PAGES {
            let length = self.low.len().max(number as usize + 1);
            self.low.try_reserve(length - self.low.len())?;
            self.low.resize(length, None);
            &mut self.low[number as usize]
        } else {
            &mut self.table_mut(number / PAGES_PER_TABLE)?[(number % PAGES_PER_TABLE) as usize]
        };
        *slot = Some(page);
        self.pages += 1;
        Ok(page)
    }

    fn table_mut(&mut self, table: u64) -> io::Result<&mut Table> {
        let count = &mut self.tables;
        let new_table = || {
            *count += 1;
            Box::new([None; _])
        };
        if table >= NEAR_TABLES {
            return Ok(self.far.entry(table).or_insert_with(new_table));
        }
        if table as usize >= self.near.len() {
            // Fresh zeros take no host memory until they are written, as those of `resize` would.
            let length = (table as usize + 1).next_power_of_two();
            let longer = bytemuck::allocation::try_zeroed_vec(length)
                .map_err(|()| io::ErrorKind::OutOfMemory)?;
            let shorter = std::mem::replace(&mut self.near, longer);
            for (old, new) in shorter.into_iter().zip(&mut self.near) {
                if old.is_some() {
                    *new = old;
                }
            }
        }
        Ok(self.near[table as usize].get_or_insert_with(new_table))
    }
}
