//! The allocator. Its table lies outside the pages, so it never faults and travels in the metadata buffer.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use sealmem_engine::LINE_BYTES;
use serde::{Deserialize, Serialize};

use crate::Error;
use crate::keys::random;
use crate::pages::PAGE;

/// The handle of an allocation: an entry of the paper's table of regions. Keep it in the globals, or encoded in
/// the heap. It is as good after a migration, and no good once it has been freed.
///
/// It has `serde`'s traits so that it can travel. That encoding is the wire's, and changes only with the wire's
/// version.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Region {
    id: u64,
    address: usize,
    bytes: usize,
}

/// The part of the allocator that migrates.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Table {
    /// The id and the size of each region, by its address.
    regions: BTreeMap<usize, (u64, usize)>,
    last_id: u64,
    /// No page from this one up was ever allocated.
    pub(crate) pages: usize,
}

pub(crate) struct Regions {
    pub(crate) table: Table,
    capacity: usize,
    /// The length and the start of each free range.
    gaps: BTreeSet<(usize, usize)>,
}

impl Region {
    /// The region's size in bytes.
    pub fn len(&self) -> u64 {
        self.bytes as u64
    }

    /// Whether the region's size is zero.
    pub fn is_empty(&self) -> bool {
        self.bytes == 0
    }
}

impl Table {
    /// An empty table. Its ids start at random, so that another heap's handles are not taken for its own.
    pub(crate) fn generate() -> Result<Self, Error> {
        Ok(Self { regions: BTreeMap::new(), last_id: u64::from_le_bytes(random()?), pages: 0 })
    }
}

impl Regions {
    pub(crate) fn new(capacity: usize, table: Table) -> Result<Self, Error> {
        let used = table
            .pages
            .checked_mul(PAGE)
            .filter(|bytes| *bytes <= capacity)
            .ok_or(Error::Protocol)?;
        let mut gaps = BTreeSet::new();
        let mut end = 0;
        for (&address, &(_, bytes)) in &table.regions {
            if !(end..used).contains(&address)
                || bytes > used - address
                || !address.is_multiple_of(LINE_BYTES)
            {
                return Err(Error::Protocol);
            }
            gaps.insert(gap(end..address));
            end = address + footprint(bytes);
        }
        gaps.insert(gap(end..capacity));
        Ok(Self { table, capacity, gaps })
    }

    /// Allocates `wanted` bytes in the smallest gap that fits.
    pub(crate) fn allocate(&mut self, wanted: u64) -> Result<Region, Error> {
        let bytes = usize::try_from(wanted)
            .ok()
            .filter(|bytes| *bytes <= self.capacity)
            .ok_or(Error::HeapFull { needed_bytes: wanted })?;
        let size = footprint(bytes);
        let alignment = if bytes < PAGE { LINE_BYTES } else { PAGE };
        let fits = |(length, start): &&(usize, usize)| {
            start.next_multiple_of(alignment) + size <= start + length
        };
        let &(length, start) = self
            .gaps
            .range((size, 0)..)
            .find(fits)
            .ok_or(Error::HeapFull { needed_bytes: wanted })?;
        let address = start.next_multiple_of(alignment);
        let table = &mut self.table;
        self.gaps.remove(&(length, start));
        self.gaps.extend([gap(start..address), gap(address + size..start + length)]);
        table.last_id = table.last_id.wrapping_add(1);
        table.pages = table.pages.max((address + size).div_ceil(PAGE));
        table.regions.insert(address, (table.last_id, bytes));
        Ok(Region { id: table.last_id, address, bytes })
    }

    pub(crate) fn free(&mut self, region: Region) -> Result<(), Error> {
        let address = self.locate(region, 0, 0)?;
        let regions = &mut self.table.regions;
        regions.remove(&address);
        let start = regions
            .range(..address)
            .next_back()
            .map_or(0, |(at, (_, bytes))| at + footprint(*bytes));
        let end = regions.range(address..).next().map_or(self.capacity, |(at, _)| *at);
        self.gaps.remove(&gap(start..address));
        self.gaps.remove(&gap(address + footprint(region.bytes)..end));
        self.gaps.insert(gap(start..end));
        Ok(())
    }

    #[inline]
    pub(crate) fn locate(
        &self,
        region: Region,
        offset: u64,
        length: usize,
    ) -> Result<usize, Error> {
        if self.table.regions.get(&region.address) != Some(&(region.id, region.bytes)) {
            Err(Error::NotAllocated)
        } else if offset.checked_add(length as u64).is_none_or(|end| end > region.len()) {
            Err(Error::OutOfRange { offset, length, size: region.len() })
        } else {
            Ok(region.address + offset as usize)
        }
    }
}

fn footprint(bytes: usize) -> usize {
    bytes.max(1).next_multiple_of(LINE_BYTES)
}

fn gap(range: Range<usize>) -> (usize, usize) {
    (range.len(), range.start)
}
