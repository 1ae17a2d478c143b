//! The store whose lines lie in one piece of host memory, so that a socket can take them as they are.

use std::io;

use memmap2::{MmapMut, MmapOptions};

use crate::{LINE_BYTES, Line, LineAddr, Store};

const HUGE_PAGE_BYTES: usize = 2 << 20;

/// Lines from address 0, up to a size that is fixed. The default has none.
#[derive(Debug, Default)]
pub struct MappedStore(Option<MmapMut>);

impl MappedStore {
    /// At least `bytes` of zeros, for which the host gives memory as they are written.
    ///
    /// # Errors
    /// If the host has no addresses for them.
    pub fn new(bytes: usize) -> io::Result<Self> {
        // Linux aligns a mapping for huge pages only if it is a whole number of them.
        let unit = if bytes < HUGE_PAGE_BYTES { LINE_BYTES } else { HUGE_PAGE_BYTES };
        let length = bytes.next_multiple_of(unit);
        let memory = MmapOptions::new().len(length).no_reserve_swap().map_anon()?;
        // The last part keeps small pages, so that it takes no more than it needs.
        #[cfg(target_os = "linux")]
        let _ = memory.advise_range(memmap2::Advice::HugePage, 0, bytes - bytes % HUGE_PAGE_BYTES);
        Ok(Self(Some(memory)))
    }

    /// All that it holds.
    #[inline(always)]
    pub fn bytes(&self) -> &[u8] {
        self.0.as_deref().unwrap_or_default()
    }

    /// All that it holds, to change.
    #[inline(always)]
    pub fn bytes_mut(&mut self) -> &mut [u8] {
        self.0.as_deref_mut().unwrap_or_default()
    }

    /// The line at `address`.
    ///
    /// # Errors
    /// If that is past its end.
    #[inline(always)]
    pub fn get(&self, address: LineAddr) -> io::Result<&Line> {
        self.view(address).first().ok_or_else(|| io::ErrorKind::InvalidInput.into())
    }
}

impl Store for MappedStore {
    #[inline(always)]
    fn read(&mut self, address: LineAddr, line: &mut Line) -> io::Result<()> {
        self.get(address).map(|found| *line = *found)
    }

    #[inline(always)]
    fn write(&mut self, address: LineAddr, line: &Line) -> io::Result<()> {
        *self.view_mut(address).first_mut().ok_or(io::ErrorKind::InvalidInput)? = *line;
        Ok(())
    }

    #[inline(always)]
    fn prefetch(&self, address: LineAddr) {
        self.view(address).first().inspect(|line| line.prefetch());
    }

    #[inline(always)]
    fn view(&self, first: LineAddr) -> &[Line] {
        let lines: &[Line] = bytemuck::try_cast_slice(self.bytes()).unwrap_or_default();
        usize::try_from(first.number()).ok().and_then(|at| lines.get(at..)).unwrap_or_default()
    }

    #[inline(always)]
    fn view_mut(&mut self, first: LineAddr) -> &mut [Line] {
        let lines: &mut [Line] = bytemuck::try_cast_slice_mut(self.bytes_mut()).unwrap_or_default();
        usize::try_from(first.number()).ok().and_then(|at| lines.get_mut(at..)).unwrap_or_default()
    }
}
