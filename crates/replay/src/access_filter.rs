//! From an access to requests for lines: the CPU's caches, the page map and the reference memory.

use std::ops::Range;

use sealmem_engine::{Config, LINE_BYTES, LineAddr, PAGE_BYTES};
use sealmem_trace::{
    Access, Cache, CacheOutcome, Chunk, Kind, MapError, PageMap, Piece, Trace, WriteBack,
};

use crate::private_caches::PrivateCaches;
use crate::reference_memory::{Change, ReferenceMemory};
use crate::request_batch::RequestBatch;
use crate::{Error, LlcUse, PageUse, PrivateCacheUse, Settings};

/// What a moved page costs in the page map, while its hash table grows and both copies are held.
const BYTES_PER_MOVED_PAGE: u64 = 64;

/// What lies between an access and the memories.
#[derive(Debug)]
pub(crate) struct AccessFilter {
    pub(crate) reference: ReferenceMemory,
    private: Option<PrivateCaches>,
    llc: Option<Cache>,
    pub(crate) counts: FilterCounts,
    map: PageMap,
    pass_through: bool,
    /// Whether a flush is also a fence for the memories.
    has_fences: bool,
    /// See [`Trace::heap_bytes`].
    heap_bytes: u64,
}

/// What has happened to the accesses that count.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct FilterCounts {
    private_hits: u64,
    private_misses: u64,
    llc_hits: u64,
    llc_misses: u64,
    pub(crate) unprotected_lines: u64,
}

/// Why an access could not be turned into requests.
#[derive(Debug)]
#[repr(u64)]
pub(crate) enum Refusal {
    Map(MapError),
    Host(std::io::Error),
}

impl AccessFilter {
    /// A filter for those `cores` of `trace`.
    pub(crate) fn new(
        trace: &Trace,
        cores: Range<usize>,
        settings: &Settings,
        configs: &[Config],
    ) -> Result<Self, Error> {
        let llc = settings.llc(trace.level())?;
        let map =
            PageMap::new(settings.mapping, settings.memory.base(), settings.memory.size_bytes());
        Ok(Self {
            reference: ReferenceMemory::new(settings.seed),
            private: PrivateCaches::new(cores, trace.sharing(), settings)?,
            llc,
            counts: FilterCounts::default(),
            map: map
                .map_err(|error| settings.blame("memory.size", error))?
                .with_seed(settings.seed),
            pass_through: settings.memory.pass_through(),
            has_fences: configs.iter().any(watches_fences),
            heap_bytes: trace.heap_bytes(),
        })
    }

    /// It takes pages to keep their address, as most do. A wrong hint does no harm.
    #[inline(always)]
    pub(crate) fn prefetch(&self, coming: &[Access], count: usize) {
        let coming = &coming[..coming.len().min(count)];
        let is_run = matches!(coming, [first, .., last] if last.address().wrapping_sub(first.address()) < PAGE_BYTES);
        if !self.has_caches() && !is_run {
            for access in coming {
                self.reference.prefetch(LineAddr::containing(access.address()));
            }
        }
    }

    #[inline(always)]
    pub(crate) fn play(
        &mut self,
        access: &Access,
        chunk: &Chunk,
        record: u64,
        batch: &mut RequestBatch,
    ) -> Result<(), Refusal> {
        let kind = access.kind();
        // The same work as below, but compiled for the usual access of a memory-level trace.
        if !self.has_caches() && access.size().is_none() && kind.moves_data() {
            let line = LineAddr::containing(access.address()).address();
            return match kind {
                Kind::Write => self.write(line, LINE_BYTES, chunk.data(access), record, batch),
                _ => self.read(line, LINE_BYTES, record, batch),
            };
        }
        if kind == Kind::Flush {
            return self.flush(access.address(), record, batch);
        }
        if !kind.moves_data() {
            return Ok(());
        }
        if self.private.is_some() {
            return self.play_through_private_caches(access, chunk, record, batch);
        }
        for piece in access.pieces() {
            match (&mut self.llc, kind == Kind::Write) {
                (None, false) => self.read(piece.address(), piece.bytes().len(), record, batch)?,
                (None, true) => {
                    let data = chunk.data(access).map(|data| &data[piece.bytes()]);
                    self.write(piece.address(), piece.bytes().len(), data, record, batch)?;
                }
                (Some(llc), is_write) => {
                    let outcome = if is_write {
                        llc.write(piece, chunk.data(access))
                    } else {
                        llc.read(piece.address())
                    };
                    self.follow(&outcome, piece, record, batch)?;
                }
            }
        }
        Ok(())
    }

    #[inline(never)]
    fn play_through_private_caches(
        &mut self,
        access: &Access,
        chunk: &Chunk,
        record: u64,
        batch: &mut RequestBatch,
    ) -> Result<(), Refusal> {
        for piece in access.pieces() {
            let is_hit =
                self.private.as_mut().is_some_and(|private| private.hits(access, piece, chunk));
            while let Some(dirty) = self.private.as_mut().and_then(PrivateCaches::take_leaving) {
                let for_memory = match &mut self.llc {
                    Some(llc) => llc.absorb(dirty),
                    None => Some(dirty),
                };
                for_memory.map_or(Ok(()), |dirty| self.write_back(&dirty, record, batch))?;
            }
            if is_hit {
                self.counts.private_hits += 1;
                continue;
            }
            self.counts.private_misses += 1;
            if let Some(llc) = &mut self.llc {
                let outcome = llc.read(piece.address());
                self.follow(&outcome, piece, record, batch)?;
            } else {
                self.read(
                    LineAddr::containing(piece.address()).address(),
                    LINE_BYTES,
                    record,
                    batch,
                )?;
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn has_caches(&self) -> bool {
        self.llc.is_some() || self.private.is_some()
    }

    /// Whether the caches can serve `access` with no request to memory.
    pub(crate) fn would_hit(&self, access: &Access) -> bool {
        let is_cached = |piece: Piece| {
            self.private
                .as_ref()
                .is_some_and(|private| private.holds(access.core(), piece.address()))
                || self.llc.as_ref().is_some_and(|llc| llc.holds(piece.address()))
        };
        access.kind() != Kind::Flush && access.pieces().all(is_cached)
    }

    /// The figures of the last-level cache, if there is one, with none of its lines flushed yet.
    pub(crate) fn llc_use(&self) -> Option<LlcUse> {
        self.llc.as_ref().map(|llc| LlcUse::new(llc, self.counts.llc_hits, self.counts.llc_misses))
    }

    pub(crate) fn private_cache_use(&self) -> Option<PrivateCacheUse> {
        let FilterCounts { private_hits, private_misses, .. } = self.counts;
        let sizes = self.private.as_ref()?.sizes();
        Some(PrivateCacheUse::new(sizes, private_hits, private_misses))
    }

    /// Removes the caches, and gives their dirty lines. Of two copies of a line, the older comes first.
    pub(crate) fn take_dirty_lines(&mut self) -> impl Iterator<Item = WriteBack> + use<> {
        let private = self.private.take().into_iter().flat_map(PrivateCaches::into_caches);
        self.llc.take().into_iter().chain(private).flat_map(Cache::into_write_backs)
    }

    /// Writes the line back if a cache has it dirty, and then fences.
    fn flush(
        &mut self,
        address: u64,
        record: u64,
        batch: &mut RequestBatch,
    ) -> Result<(), Refusal> {
        let shared = self.llc.as_mut().and_then(|llc| llc.flush(address));
        let private = self.private.as_mut().and_then(|private| private.flush(address));
        if let Some(dirty) = shared.into_iter().chain(private).reduce(|old, new| old.under(&new)) {
            self.write_back(&dirty, record, batch)?;
        }
        if self.has_fences {
            batch.requests.fence();
        }
        Ok(())
    }

    /// Fills the line if the cache missed, and then writes back its victim.
    #[inline(always)]
    fn follow(
        &mut self,
        outcome: &CacheOutcome,
        piece: Piece,
        record: u64,
        batch: &mut RequestBatch,
    ) -> Result<(), Refusal> {
        if !outcome.missed {
            self.counts.llc_hits += 1;
            return Ok(());
        }
        self.counts.llc_misses += 1;
        self.read(LineAddr::containing(piece.address()).address(), LINE_BYTES, record, batch)?;
        outcome.write_back.as_ref().map_or(Ok(()), |line| self.write_back(line, record, batch))
    }

    #[inline(always)]
    fn read(
        &mut self,
        address: u64,
        length: usize,
        record: u64,
        batch: &mut RequestBatch,
    ) -> Result<(), Refusal> {
        let (line, start) = self.locate(address)?;
        batch.read(record, line, start..start + length, &self.reference.read(line));
        Ok(())
    }

    #[inline(always)]
    fn write(
        &mut self,
        address: u64,
        length: usize,
        data: Option<&[u8]>,
        record: u64,
        batch: &mut RequestBatch,
    ) -> Result<(), Refusal> {
        let (line, start) = self.locate(address)?;
        let bytes = start..start + length;
        let mask = u64::MAX >> (LINE_BYTES - length) << start;
        let given = data.map(|data| {
            let mut values = [0; LINE_BYTES];
            values[bytes.clone()].copy_from_slice(data);
            (mask, values)
        });
        let change = Change { written: mask, sent: mask, given: given.as_ref() };
        batch.write(
            record,
            line,
            bytes,
            &self.reference.write(line, change).map_err(Refusal::Host)?,
        );
        Ok(())
    }

    pub(crate) fn write_back(
        &mut self,
        dirty: &WriteBack,
        record: u64,
        batch: &mut RequestBatch,
    ) -> Result<(), Refusal> {
        let (line, _) = self.locate(dirty.address)?;
        let change = Change { written: dirty.dirty, sent: u64::MAX, given: dirty.given.as_ref() };
        let content = self.reference.write(line, change).map_err(Refusal::Host)?;
        batch.write(record, line, 0..LINE_BYTES, &content);
        Ok(())
    }

    /// The line of the memory that holds the trace's `address`, and the place in it.
    #[inline(always)]
    fn locate(&mut self, address: u64) -> Result<(LineAddr, usize), Refusal> {
        let physical = match self.map.translate(address) {
            Ok(physical) => physical,
            Err(MapError::Outside) if self.pass_through => {
                self.counts.unprotected_lines += 1;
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
        let caches = self.llc.as_ref().map_or(0, Cache::host_bytes)
            + self.private.as_ref().map_or(0, PrivateCaches::host_bytes);
        let heap = self.heap_bytes.min(self.map.pages() * PAGE_BYTES);
        self.reference.host_bytes() + self.map.moved_pages() * BYTES_PER_MOVED_PAGE + caches + heap
    }
}

fn watches_fences(config: &Config) -> bool {
    config.layout().is_ok_and(|layout| layout.manifest().watches_fences)
}
