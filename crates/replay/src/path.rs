//! From an access to requests for lines: the CPU cache, the page map and the shadow.

use sealmem_engine::{LINE_BYTES, LineAddr, PAGE_BYTES};
use sealmem_trace::{
    Access, Cache, Chunk, Kind, MapError, Outcome, PageMap, Piece, Trace, WriteBack,
};

use crate::round::Round;
use crate::shadow::{Change, Shadow};
use crate::{Error, LlcUse, PageUse, Settings};

/// What a moved page costs in the page map, while its hash table grows and both copies are held.
const BYTES_PER_MOVED_PAGE: u64 = 64;

/// What lies between an access and the memories.
#[derive(Debug)]
pub(crate) struct Path {
    pub(crate) shadow: Shadow,
    pub(crate) llc: Option<Cache>,
    pub(crate) llc_use: LlcUse,
    map: PageMap,
    pass_through: bool,
    /// See [`Trace::heap_bytes`].
    heap_bytes: u64,
    pub(crate) unprotected_lines: u64,
}

/// Why an access could not be turned into requests.
#[derive(Debug)]
#[repr(u64)]
pub(crate) enum Refusal {
    Map(MapError),
    Host(std::io::Error),
}

impl Path {
    pub(crate) fn new(trace: &Trace, settings: &Settings) -> Result<Self, Error> {
        let llc = settings.llc(trace.level())?;
        let map = PageMap::new(settings.mapping, settings.base, settings.memory_bytes);
        Ok(Self {
            shadow: Shadow::new(settings.seed),
            llc_use: llc.as_ref().map(LlcUse::of).unwrap_or_default(),
            llc,
            map: map.map_err(|error| settings.blame("memory.size", error))?,
            pass_through: settings.pass_through,
            heap_bytes: trace.heap_bytes(),
            unprotected_lines: 0,
        })
    }

    /// Forgets what was counted.
    pub(crate) fn start_measuring(&mut self) {
        (self.llc_use.hits, self.llc_use.misses, self.unprotected_lines) = (0, 0, 0);
    }

    /// It takes pages to keep their address, as most do. A wrong hint does no harm.
    #[inline(always)]
    pub(crate) fn prefetch(&self, coming: &[Access], count: usize) {
        let coming = &coming[..coming.len().min(count)];
        let is_run = matches!(coming, [first, .., last] if last.address().wrapping_sub(first.address()) < PAGE_BYTES);
        if self.llc.is_none() && !is_run {
            coming.iter().for_each(|it| self.shadow.prefetch(LineAddr::containing(it.address())));
        }
    }

    #[inline(always)]
    pub(crate) fn play(
        &mut self,
        access: &Access,
        chunk: &Chunk,
        record: u64,
        round: &mut Round,
    ) -> Result<(), Refusal> {
        let kind = access.kind();
        // The same work as below, but compiled for the usual access of a memory-level trace.
        if self.llc.is_none() && access.size().is_none() && kind.moves_data() {
            let line = LineAddr::containing(access.address()).address();
            return match kind {
                Kind::Write => self.write(line, LINE_BYTES, chunk.data(access), record, round),
                _ => self.read(line, LINE_BYTES, record, round),
            };
        }
        if !kind.moves_data() {
            let llc = self.llc.as_mut().filter(|_| kind == Kind::Flush);
            let dirty = llc.and_then(|llc| llc.flush(access.address()));
            return dirty.map_or(Ok(()), |line| self.write_back(&line, record, round));
        }
        for piece in access.pieces() {
            match (&mut self.llc, kind == Kind::Write) {
                (None, false) => self.read(piece.address(), piece.bytes().len(), record, round)?,
                (None, true) => {
                    let data = chunk.data(access).map(|data| &data[piece.bytes()]);
                    self.write(piece.address(), piece.bytes().len(), data, record, round)?;
                }
                (Some(llc), is_write) => {
                    let outcome = match is_write {
                        true => llc.write(piece, chunk.data(access)),
                        false => llc.read(piece.address()),
                    };
                    self.follow(&outcome, piece, record, round)?;
                }
            }
        }
        Ok(())
    }

    /// Fills the line if the cache missed, and then writes back its victim.
    #[inline(always)]
    fn follow(
        &mut self,
        outcome: &Outcome,
        piece: Piece,
        record: u64,
        round: &mut Round,
    ) -> Result<(), Refusal> {
        if !outcome.missed {
            self.llc_use.hits += 1;
            return Ok(());
        }
        self.llc_use.misses += 1;
        self.read(LineAddr::containing(piece.address()).address(), LINE_BYTES, record, round)?;
        outcome.write_back.as_ref().map_or(Ok(()), |line| self.write_back(line, record, round))
    }

    #[inline(always)]
    fn read(
        &mut self,
        address: u64,
        length: usize,
        record: u64,
        round: &mut Round,
    ) -> Result<(), Refusal> {
        let (line, start) = self.locate(address)?;
        round.read(record, line, start..start + length, &self.shadow.read(line));
        Ok(())
    }

    #[inline(always)]
    fn write(
        &mut self,
        address: u64,
        length: usize,
        data: Option<&[u8]>,
        record: u64,
        round: &mut Round,
    ) -> Result<(), Refusal> {
        let (line, start) = self.locate(address)?;
        let (bytes, mask) = (start..start + length, u64::MAX >> (LINE_BYTES - length) << start);
        let given = data.map(|data| {
            let mut values = [0; LINE_BYTES];
            values[bytes.clone()].copy_from_slice(data);
            (mask, values)
        });
        let change = Change { written: mask, sent: mask, given: given.as_ref() };
        round.write(record, line, bytes, &self.shadow.write(line, change).map_err(Refusal::Host)?);
        Ok(())
    }

    pub(crate) fn write_back(
        &mut self,
        dirty: &WriteBack,
        record: u64,
        round: &mut Round,
    ) -> Result<(), Refusal> {
        let (line, _) = self.locate(dirty.address)?;
        let change = Change { written: dirty.dirty, sent: u64::MAX, given: dirty.given.as_ref() };
        let content = self.shadow.write(line, change).map_err(Refusal::Host)?;
        round.write(record, line, 0..LINE_BYTES, &content);
        Ok(())
    }

    /// The line of the memory that holds the trace's `address`, and the place in it.
    #[inline(always)]
    fn locate(&mut self, address: u64) -> Result<(LineAddr, usize), Refusal> {
        let physical = match self.map.translate(address) {
            Ok(physical) => physical,
            Err(MapError::Outside) if self.pass_through => {
                self.unprotected_lines += 1;
                address
            }
            Err(error) => return Err(Refusal::Map(error)),
        };
        Ok((LineAddr::containing(physical), address as usize % LINE_BYTES))
    }

    pub(crate) fn pages(&self) -> PageUse {
        PageUse { used: self.map.pages(), moved: self.map.moved_pages() }
    }

    /// The host memory that it takes, with the pages that a built-in program has touched.
    pub(crate) fn host_bytes(&self) -> u64 {
        let llc = self.llc.as_ref().map_or(0, Cache::host_bytes);
        let heap = self.heap_bytes.min(self.map.pages() * PAGE_BYTES);
        self.shadow.host_bytes() + self.map.moved_pages() * BYTES_PER_MOVED_PAGE + llc + heap
    }
}
