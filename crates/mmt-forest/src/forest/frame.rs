//! The host memory of one granule and its part of the meta-zone, in one piece so that a socket can take it.

use std::io;
use std::sync::Arc;

use sealmem_engine::{Line, LineAddr, MappedStore, Store};

/// A granule's bytes, copied on write. They are lent to the thread that sends them, and copied if they must change
/// meanwhile.
#[derive(Debug)]
pub(crate) enum Frame {
    Own(MappedStore),
    Lent(Arc<MappedStore>),
}

impl Frame {
    /// Maps `bytes` of zeros, unless the frame has memory already.
    pub(super) fn map(&mut self, bytes: usize) -> io::Result<&mut Self> {
        if self.bytes().is_empty() {
            *self = Self::Own(MappedStore::new(bytes)?);
        }
        Ok(self)
    }

    #[inline(always)]
    pub(crate) fn bytes(&self) -> &[u8] {
        self.memory().bytes()
    }

    #[inline(always)]
    pub(crate) fn bytes_mut(&mut self) -> io::Result<&mut [u8]> {
        self.memory_mut().map(MappedStore::bytes_mut)
    }

    pub(crate) fn lend(&mut self) -> Self {
        let lent = match std::mem::take(self) {
            Self::Own(memory) => Arc::new(memory),
            Self::Lent(memory) => memory,
        };
        *self = Self::Lent(lent.clone());
        Self::Lent(lent)
    }

    #[inline(always)]
    fn memory(&self) -> &MappedStore {
        match self {
            Self::Own(memory) => memory,
            Self::Lent(memory) => memory,
        }
    }

    #[inline(always)]
    fn memory_mut(&mut self) -> io::Result<&mut MappedStore> {
        loop {
            match self {
                Self::Own(memory) => return Ok(memory),
                Self::Lent(shared) => *self = Self::Own(take_back(shared)?),
            }
        }
    }
}

#[cold]
fn take_back(shared: &mut Arc<MappedStore>) -> io::Result<MappedStore> {
    if let Some(alone) = Arc::get_mut(shared) {
        return Ok(std::mem::take(alone));
    }
    let mut copy = MappedStore::new(shared.bytes().len())?;
    copy.bytes_mut().copy_from_slice(shared.bytes());
    Ok(copy)
}

/// A frame that has no memory yet.
impl Default for Frame {
    fn default() -> Self {
        Self::Own(MappedStore::default())
    }
}

impl Store for Frame {
    #[inline(always)]
    fn read(&mut self, address: LineAddr, line: &mut Line) -> io::Result<()> {
        self.memory().get(address).map(|found| *line = *found)
    }

    #[inline(always)]
    fn write(&mut self, address: LineAddr, line: &Line) -> io::Result<()> {
        self.memory_mut()?.write(address, line)
    }

    #[inline(always)]
    fn prefetch(&self, address: LineAddr) {
        self.memory().prefetch(address);
    }

    #[inline(always)]
    fn view(&self, first: LineAddr) -> &[Line] {
        self.memory().view(first)
    }

    #[inline(always)]
    fn view_mut(&mut self, first: LineAddr) -> &mut [Line] {
        self.memory_mut().map_or(&mut [], |memory| memory.view_mut(first))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_lent_stays_as_it_was_however_its_owner_writes() {
        let writes: [fn(&mut Frame); 3] = [
            |frame| frame.write(LineAddr::default(), &Line::ZERO).unwrap(),
            |frame| frame.view_mut(LineAddr::default())[0] = Line::ZERO,
            |frame| frame.bytes_mut().unwrap()[..64].fill(0),
        ];
        for write in writes {
            let mut frame = Frame::default();
            frame.map(128).unwrap().bytes_mut().unwrap().fill(7);
            let lent = frame.lend();
            write(&mut frame);
            assert_eq!(
                (lent.bytes(), frame.bytes()),
                (&[7; 128][..], [[0; 64], [7; 64]].as_flattened())
            );
        }
    }
}
