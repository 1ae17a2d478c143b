//! The in-memory store.

use std::collections::BTreeMap;
use std::{fmt, io};

use memmap2::MmapMut;

use crate::{LINE_BYTES, Line, LineAddr, PAGE_BYTES, Store};

const LINES_PER_PAGE: u64 = PAGE_BYTES / LINE_BYTES as u64;
/// A table covers 2 MiB of addresses.
const PAGES_PER_TABLE: u64 = 512;
/// Tables for the first 2 TiB are found by index, and the rest by search.
const NEAR_TABLES: u64 = 1 << 20;
/// Pages are handed out from chunks of one huge page, to spare the host's TLB.
const PAGES_PER_CHUNK: usize = 512;

/// A store over the whole 64-bit address space that takes host memory only for the pages written.
/// Every other line reads as zeros.
pub struct SparseStore {
    near: Vec<u32>,
    far: BTreeMap<u64, u32>,
    /// Each entry is a frame's number plus one, or zero. Table 0 stays empty and stands for every
    /// absent table.
    tables: Vec<[u32; PAGES_PER_TABLE as usize]>,
    chunks: Vec<MmapMut>,
    frames: u32,
}

impl SparseStore {
    /// A store of zeros.
    pub fn new() -> Self {
        let tables = vec![[0; PAGES_PER_TABLE as usize]];
        Self { near: Vec::new(), far: BTreeMap::new(), tables, chunks: Vec::new(), frames: 0 }
    }

    /// The line at `address`.
    #[inline(always)]
    pub fn get(&self, address: LineAddr) -> &Line {
        match self.frame(address.number() / LINES_PER_PAGE) {
            Some(frame) => {
                let (chunk, at) = place(frame, address);
                bytemuck::from_bytes(&self.chunks[chunk][at..at + LINE_BYTES])
            }
            None => &Line::ZERO,
        }
    }

    /// The line at `address`, to change.
    ///
    /// # Errors
    /// If the host has no memory for its page.
    #[inline(always)]
    pub fn get_mut(&mut self, address: LineAddr) -> io::Result<&mut Line> {
        let page = address.number() / LINES_PER_PAGE;
        let frame = match self.frame(page) {
            Some(frame) => frame,
            None => self.allocate(page)?,
        };
        let (chunk, at) = place(frame, address);
        Ok(bytemuck::from_bytes_mut(&mut self.chunks[chunk][at..at + LINE_BYTES]))
    }

    /// Every line that is not all zeros, lowest address first.
    pub fn lines(&self) -> impl Iterator<Item = (LineAddr, &Line)> {
        let near =
            (0..).zip(&self.near).filter(|(_, table)| **table != 0).map(|(number, _)| number);
        near.chain(self.far.keys().copied())
            .flat_map(|table| table * PAGES_PER_TABLE..(table + 1) * PAGES_PER_TABLE)
            .filter(|page| self.frame(*page).is_some())
            .flat_map(|page| page * LINES_PER_PAGE..(page + 1) * LINES_PER_PAGE)
            .map(|number| (LineAddr::from_number(number), self.get(LineAddr::from_number(number))))
            .filter(|(_, line)| **line != Line::ZERO)
    }

    /// The host memory that it takes.
    pub fn host_bytes(&self) -> u64 {
        let directory = size_of_val(&*self.near) + size_of_val(&*self.tables);
        u64::from(self.frames) * PAGE_BYTES + directory as u64
    }

    #[inline(always)]
    fn table(&self, page: u64) -> u32 {
        let number = page / PAGES_PER_TABLE;
        if number < NEAR_TABLES {
            self.near.get(number as usize).copied().unwrap_or(0)
        } else {
            self.far_table(number)
        }
    }

    #[inline(never)]
    fn far_table(&self, number: u64) -> u32 {
        self.far.get(&number).copied().unwrap_or(0)
    }

    #[inline(always)]
    fn frame(&self, page: u64) -> Option<u32> {
        self.tables[self.table(page) as usize][(page % PAGES_PER_TABLE) as usize].checked_sub(1)
    }

    #[cold]
    fn allocate(&mut self, page: u64) -> io::Result<u32> {
        let frame = self.frames;
        let frames = frame.checked_add(1).ok_or(io::ErrorKind::OutOfMemory)?;
        if frame as usize == self.chunks.len() * PAGES_PER_CHUNK {
            let chunk = MmapMut::map_anon(PAGES_PER_CHUNK * PAGE_BYTES as usize)?;
            // The first chunk keeps small pages so that a small store stays small. The advice is
            // only a hint, so a kernel that refuses it is no error.
            #[cfg(target_os = "linux")]
            if frame > 0 {
                let _ = chunk.advise(memmap2::Advice::HugePage);
            }
            self.chunks.push(chunk);
        }
        let table = match self.table(page) {
            0 => self.add_table(page / PAGES_PER_TABLE),
            table => table,
        };
        self.frames = frames;
        self.tables[table as usize][(page % PAGES_PER_TABLE) as usize] = frames;
        Ok(frame)
    }

    fn add_table(&mut self, number: u64) -> u32 {
        let table = self.tables.len() as u32;
        self.tables.push([0; PAGES_PER_TABLE as usize]);
        if number < NEAR_TABLES {
            self.near.resize(self.near.len().max(number as usize + 1), 0);
            self.near[number as usize] = table;
        } else {
            self.far.insert(number, table);
        }
        table
    }
}

/// The chunk that holds `frame`, and the offset in it of the line at `address`.
#[inline(always)]
fn place(frame: u32, address: LineAddr) -> (usize, usize) {
    let in_page = (address.address() % PAGE_BYTES) as usize;
    let frame = frame as usize;
    (frame / PAGES_PER_CHUNK, frame % PAGES_PER_CHUNK * PAGE_BYTES as usize + in_page)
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
}

impl Default for SparseStore {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for SparseStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SparseStore").field("pages", &self.frames).finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_come_back_in_order_from_near_and_far_pages() {
        let mut addresses: Vec<_> = (0..600).map(|page| page * 3 * PAGE_BYTES + 64).collect();
        addresses.extend([(2 << 40) - 64, 2 << 40, u64::MAX - 63]);
        let mut store = SparseStore::new();
        for address in addresses.iter().rev() {
            store.write(LineAddr::containing(*address), &Line::from_words([*address; 8])).unwrap();
        }
        let found: Vec<_> = store.lines().map(|(at, line)| (at.address(), line.word(7))).collect();
        assert_eq!(found, addresses.iter().map(|at| (*at, *at)).collect::<Vec<_>>());
    }

    #[test]
    fn reading_takes_no_memory() {
        let store = SparseStore::new();
        assert_eq!(*store.get(LineAddr::containing(1 << 50)), Line::ZERO);
        assert!(store.host_bytes() <= PAGE_BYTES);
    }
}
