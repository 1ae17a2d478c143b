//! The host memory of one granule and its part of the meta-zone, in one piece so that a socket can take it.

use std::io;
use std::sync::Arc;

use memmap2::MmapMut;
use sealmem_engine::{LINE_BYTES, Line, LineAddr, Store};

const HUGE_PAGE_BYTES: usize = 2 << 20;

/// It is lent to a thread that sends it, and is copied if it must change before that thread has let go.
#[derive(Debug, Default)]
pub(crate) enum Frame {
    #[default]
    Unmapped,
    Own(MmapMut),
    Lent(Arc<MmapMut>),
}

impl Frame {
    /// Gives it zeros, unless it has memory already.
    pub(super) fn map(&mut self, bytes: usize) -> io::Result<&mut Self> {
        if matches!(self, Self::Unmapped) {
            *self = Self::Own(map(bytes)?);
        }
        Ok(self)
    }

    #[inline(always)]
    pub(crate) fn bytes(&self) -> &[u8] {
        match self {
            Self::Own(memory) => memory,
            Self::Lent(memory) => memory,
            Self::Unmapped => &[],
        }
    }

    #[inline(always)]
    pub(crate) fn bytes_mut(&mut self) -> io::Result<&mut [u8]> {
        if matches!(self, Self::Lent(_)) {
            self.take_back()?;
        }
        Ok(if let Self::Own(memory) = self { memory } else { &mut [] })
    }

    pub(crate) fn lend(&mut self) -> Self {
        let lent = match std::mem::take(self) {
            Self::Own(memory) => Arc::new(memory),
            Self::Lent(memory) => memory,
            Self::Unmapped => return Self::Unmapped,
        };
        *self = Self::Lent(lent.clone());
        Self::Lent(lent)
    }

    #[cold]
    fn take_back(&mut self) -> io::Result<()> {
        if let Self::Lent(shared) = self
            && Arc::strong_count(shared) > 1
        {
            let mut copy = map(shared.len())?;
            copy.copy_from_slice(shared);
            *self = Self::Own(copy);
        }
        *self = match std::mem::take(self) {
            Self::Lent(shared) => Arc::try_unwrap(shared).map_or_else(Self::Lent, Self::Own),
            own => own,
        };
        Ok(())
    }
}

/// Linux aligns a mapping for huge pages only if it is a whole number of them. The rest is never touched.
fn map(bytes: usize) -> io::Result<MmapMut> {
    if bytes < HUGE_PAGE_BYTES {
        return MmapMut::map_anon(bytes);
    }
    let memory = MmapMut::map_anon(bytes.next_multiple_of(HUGE_PAGE_BYTES))?;
    #[cfg(target_os = "linux")]
    let _ = memory.advise_range(
        memmap2::Advice::HugePage,
        0,
        bytes / HUGE_PAGE_BYTES * HUGE_PAGE_BYTES,
    );
    Ok(memory)
}

impl Store for Frame {
    #[inline(always)]
    fn read(&mut self, address: LineAddr, line: &mut Line) -> io::Result<()> {
        let lines = self.bytes().as_chunks::<LINE_BYTES>().0;
        *line.as_bytes_mut() =
            *lines.get(address.number() as usize).ok_or(io::ErrorKind::InvalidInput)?;
        Ok(())
    }

    #[inline(always)]
    fn prefetch(&self, address: LineAddr) {
        let lines: &[Line] = bytemuck::try_cast_slice(self.bytes()).unwrap_or_default();
        lines.get(address.number() as usize).inspect(|line| line.prefetch());
    }

    #[inline(always)]
    fn write(&mut self, address: LineAddr, line: &Line) -> io::Result<()> {
        let lines = self.bytes_mut()?.as_chunks_mut::<LINE_BYTES>().0;
        *lines.get_mut(address.number() as usize).ok_or(io::ErrorKind::InvalidInput)? =
            *line.as_bytes();
        Ok(())
    }
}
