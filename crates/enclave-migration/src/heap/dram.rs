//! The untrusted host memory of one tree: its data, its MACs and its nodes.

use std::io;

use memmap2::{MmapMut, MmapOptions};
use sealmem_engine::{Line, LineAddr, Store};

use crate::pages::PAGE;

const HUGE_PAGE_BYTES: usize = 2 << 20;

/// The default has none.
#[derive(Default)]
pub(crate) struct Dram(Option<MmapMut>);

impl Dram {
    pub(super) fn new(bytes: usize) -> io::Result<Self> {
        map_pages(bytes).map(Some).map(Self)
    }

    #[inline(always)]
    pub(super) fn bytes(&self) -> &[u8] {
        self.0.as_deref().unwrap_or_default()
    }

    #[inline(always)]
    pub(super) fn bytes_mut(&mut self) -> &mut [u8] {
        self.0.as_deref_mut().unwrap_or_default()
    }
}

/// Makes the host give memory for pages that hold nothing yet.
pub(crate) fn commit_pages(bytes: &mut [u8]) {
    bytes.chunks_mut(PAGE).for_each(|page| page[0] = std::hint::black_box(0));
}

/// Zeros, for which the host gives memory as they are written, in huge pages if they are enough.
pub(crate) fn map_pages(bytes: usize) -> io::Result<MmapMut> {
    // Linux aligns a mapping for them only if it is a whole number of them.
    let length =
        if bytes < HUGE_PAGE_BYTES { bytes } else { bytes.next_multiple_of(HUGE_PAGE_BYTES) };
    let memory = MmapOptions::new().len(length).no_reserve_swap().map_anon()?;
    #[cfg(target_os = "linux")]
    let _ = memory.advise(memmap2::Advice::HugePage);
    Ok(memory)
}

impl Store for Dram {
    #[inline(always)]
    fn read(&mut self, address: LineAddr, line: &mut Line) -> io::Result<()> {
        let found = self.bytes().as_chunks().0.get(address.number() as usize);
        found.map(|found| *line.as_bytes_mut() = *found).ok_or(io::ErrorKind::InvalidInput.into())
    }

    #[inline(always)]
    fn write(&mut self, address: LineAddr, line: &Line) -> io::Result<()> {
        let found = self.bytes_mut().as_chunks_mut().0.get_mut(address.number() as usize);
        found.map(|found| *found = *line.as_bytes()).ok_or(io::ErrorKind::InvalidInput.into())
    }

    #[inline(always)]
    fn prefetch(&self, address: LineAddr) {
        let lines: &[Line] = bytemuck::try_cast_slice(self.bytes()).unwrap_or_default();
        lines.get(address.number() as usize).inspect(|line| line.prefetch());
    }
}
