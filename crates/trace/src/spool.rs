//! Accesses that are read once and played several times, each time at another pace.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::mem;
use std::sync::{Arc, Mutex, PoisonError};

use flate2::Compression;
use flate2::read::DeflateDecoder;
use flate2::write::DeflateEncoder;

use crate::{Access, Chunk};

/// A numbered list of chunks. The newest stay in memory, and older ones go to a temporary file that has no
/// name, so that a reader which falls far behind costs disk and not memory.
///
/// ```
/// use sealmem_trace::{Chunk, Spool, Trace};
///
/// let mut chunk = Chunk::new();
/// Trace::from_reader("example", &b"W 0x40\nR 0x80\n"[..], None)?.fill(&mut chunk)?;
///
/// let mut spool = Spool::new(1 << 20);
/// spool.push(&chunk.accesses()[1], &chunk);
/// spool.end_chunk()?;
/// assert_eq!(spool.chunk(0)?.map(|chunk| chunk.accesses()[0].address()), Some(0x80));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct Spool {
    /// The number of the oldest chunk that is kept.
    first: u64,
    spilled: VecDeque<Spilled>,
    /// The chunks in memory, which follow the spilled ones.
    held: VecDeque<Arc<Chunk>>,
    held_bytes: u64,
    most_held_bytes: u64,
    open: Chunk,
    accesses: u64,
    file: Option<Mutex<File>>,
}

/// Where a chunk is in the file.
#[derive(Clone, Copy, Debug)]
struct Spilled {
    offset: u64,
    bytes: u64,
    accesses: usize,
}

impl Spool {
    /// An empty spool that keeps about so many bytes in memory.
    pub fn new(most_held_bytes: u64) -> Self {
        Self {
            first: 0,
            spilled: VecDeque::new(),
            held: VecDeque::new(),
            held_bytes: 0,
            most_held_bytes,
            open: Chunk::new(),
            accesses: 0,
            file: None,
        }
    }

    /// Adds one of the accesses of `from`. It can be read once its chunk is [ended](Self::end_chunk).
    #[inline]
    pub fn push(&mut self, access: &Access, from: &Chunk) {
        self.open.push_from(access, from);
        self.accesses += 1;
    }

    /// Makes a chunk of what was added since the last, if anything was.
    ///
    /// # Errors
    /// If the temporary file cannot be made or written.
    pub fn end_chunk(&mut self) -> io::Result<()> {
        if self.open.accesses.is_empty() {
            return Ok(());
        }
        self.held_bytes += self.open.host_bytes();
        self.held.push_back(Arc::new(mem::take(&mut self.open)));
        while self.held_bytes > self.most_held_bytes && self.held.len() > 1 {
            self.spill_oldest()?;
        }
        Ok(())
    }

    /// The chunk of that number, from 0, unless it has not come yet or is forgotten.
    ///
    /// # Errors
    /// If the temporary file cannot be read.
    pub fn chunk(&self, number: u64) -> io::Result<Option<Arc<Chunk>>> {
        let Some(index) = number.checked_sub(self.first) else { return Ok(None) };
        let index = index as usize;
        let (Some(spilled), Some(file)) = (self.spilled.get(index), &self.file) else {
            return Ok(self.held.get(index - self.spilled.len()).cloned());
        };
        let mut packed = vec![0; spilled.bytes as usize];
        {
            let mut file = file.lock().unwrap_or_else(PoisonError::into_inner);
            file.seek(SeekFrom::Start(spilled.offset))?;
            file.read_exact(&mut packed)?;
        }
        let mut bytes = Vec::new();
        DeflateDecoder::new(&packed[..]).read_to_end(&mut bytes)?;
        let chunk =
            Chunk::from_bytes(&bytes, spilled.accesses).ok_or(io::ErrorKind::InvalidData)?;
        Ok(Some(Arc::new(chunk)))
    }

    /// Drops the chunks before that of this number.
    pub fn forget_before(&mut self, number: u64) {
        while self.first < number.min(self.chunks()) {
            if self.spilled.pop_front().is_none() {
                self.drop_oldest_held();
            }
            self.first += 1;
        }
        if self.spilled.is_empty() {
            self.file = None;
        }
    }

    /// How many chunks it has ever had.
    pub fn chunks(&self) -> u64 {
        self.first + (self.spilled.len() + self.held.len()) as u64
    }

    /// How many accesses were ever added.
    pub fn accesses(&self) -> u64 {
        self.accesses
    }

    /// The host memory that it takes.
    pub fn host_bytes(&self) -> u64 {
        self.held_bytes + (self.spilled.capacity() * size_of::<Spilled>()) as u64
    }

    fn spill_oldest(&mut self) -> io::Result<()> {
        let Some(chunk) = self.held.front() else { return Ok(()) };
        let mut encoder = DeflateEncoder::new(Vec::new(), Compression::fast());
        encoder.write_all(&chunk.to_bytes())?;
        let packed = encoder.finish()?;
        let file = match &mut self.file {
            Some(file) => file,
            none => none.insert(Mutex::new(tempfile::tempfile()?)),
        };
        let file = file.get_mut().unwrap_or_else(PoisonError::into_inner);
        let offset = file.seek(SeekFrom::End(0))?;
        file.write_all(&packed)?;
        let accesses = chunk.accesses.len();
        self.spilled.push_back(Spilled { offset, bytes: packed.len() as u64, accesses });
        self.drop_oldest_held();
        Ok(())
    }

    fn drop_oldest_held(&mut self) {
        self.held_bytes -= self.held.pop_front().map_or(0, |chunk| chunk.host_bytes());
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Kind;

    #[test]
    fn chunks_come_back_whole_from_memory_and_from_the_file() {
        let mut source = Chunk::new();
        for (number, kind) in
            (0..).zip([Kind::Read, Kind::Write, Kind::Fetch, Kind::Flush, Kind::Other])
        {
            let access =
                Access::new(kind, u64::MAX - 99).with_size(4).unwrap().with_time(number << 50);
            let mut access = access.on_line(number << 33 | 7, number % 2 == 0).on_core(3, number);
            if kind == Kind::Write {
                source.attach_data(&mut access).copy_from_slice(b"data");
            }
            source.accesses.push(access);
        }
        let mut spool = Spool::new(1000);
        for _ in 0..50 {
            for access in source.accesses() {
                spool.push(access, &source);
            }
            spool.end_chunk().unwrap();
        }
        assert!(spool.spilled.len() > 40);
        assert!(spool.held_bytes <= 1000);

        spool.forget_before(10);
        for number in 10..50 {
            let chunk = spool.chunk(number).unwrap().unwrap();
            assert_eq!(chunk.accesses(), source.accesses());
            assert_eq!(chunk.data(&chunk.accesses()[1]), Some(&b"data"[..]));
        }
        assert!(spool.chunk(9).unwrap().is_none());
        assert!(spool.chunk(50).unwrap().is_none());
        spool.forget_before(49);
        assert!(spool.file.is_none());
    }
}
