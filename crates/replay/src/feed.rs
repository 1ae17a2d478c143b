//! From the accesses of a trace to requests for lines: the CPU cache, the page map and the shadow.

use sealmem_engine::{LINE_BYTES, LineAddr, PAGE_BYTES, Size};
use sealmem_trace::{
    Access, Cache, Chunk, Kind, MapError, Outcome, PageMap, Piece, Trace, WriteBack,
};

use crate::round::Round;
use crate::shadow::{Change, Shadow};
use crate::{Error, LlcUse, PageUse, Settings, TraceUse};

/// Accesses are counted this many at a time, while the shadow of as many more is prefetched.
const GROUP: usize = 32;
/// A round also ends after this many accesses for each request, or hits could hold it up for ever.
const ACCESSES_PER_REQUEST: u64 = 32;
/// What a moved page costs in the page map, with a hash table's slack.
const BYTES_PER_MOVED_PAGE: u64 = 40;

/// Reads the trace, and decides what is warm-up and where to stop.
#[derive(Debug)]
pub(crate) struct Feed {
    pub(crate) trace: Trace,
    pub(crate) used: TraceUse,
    pub(crate) path: Path,
    /// The accesses that are not counted, and the number after which to stop.
    pub(crate) warm_up: u64,
    pub(crate) stop: u64,
    chunk: Chunk,
    next: usize,
}

/// What lies between an access and the memories.
#[derive(Debug)]
pub(crate) struct Path {
    pub(crate) shadow: Shadow,
    pub(crate) llc: Option<Cache>,
    pub(crate) llc_use: LlcUse,
    map: PageMap,
    memory_bytes: u64,
    pass_through: bool,
    pub(crate) unprotected_lines: u64,
}

/// Why an access could not be turned into requests.
#[derive(Debug)]
#[repr(u64)]
pub(crate) enum Refusal {
    Map(MapError),
    Host(std::io::Error),
}

impl Feed {
    pub(crate) fn new(trace: Trace, settings: &Settings) -> Result<Self, Error> {
        let (llc, memory_bytes) = (settings.llc(trace.level())?, settings.memory_bytes());
        let map = PageMap::new(settings.mapping, settings.base, memory_bytes)
            .map_err(|error| settings.blame("memory.size", error))?;
        let warm_up = trace.setup_accesses().saturating_add(settings.warmup);
        Ok(Self {
            used: TraceUse::of(&trace),
            trace,
            path: Path {
                shadow: Shadow::new(settings.seed),
                llc_use: llc.as_ref().map(LlcUse::of).unwrap_or_default(),
                llc,
                map,
                memory_bytes,
                pass_through: settings.pass_through,
                unprotected_lines: 0,
            },
            warm_up,
            stop: settings.limit.map_or(u64::MAX, |limit| warm_up.saturating_add(limit)),
            chunk: Chunk::new(),
            next: 0,
        })
    }

    /// Replaces `round` with about `requests` more, and says whether the trace goes on after them.
    /// After an error, `round` holds all that came before it.
    #[inline(always)]
    pub(crate) fn fill(&mut self, round: &mut Round, requests: usize) -> Result<bool, Error> {
        round.clear();
        let played = self.used.accesses;
        round.is_warm_up = played < self.warm_up;
        let end = if round.is_warm_up { self.warm_up } else { self.stop };
        let end = end.min(played + requests as u64 * ACCESSES_PER_REQUEST);
        let has_more = self.play_until(end, round, requests);
        if round.is_warm_up {
            (self.path.llc_use.hits, self.path.llc_use.misses) = (0, 0);
            self.path.unprotected_lines = 0;
        }
        Ok(has_more? && self.used.accesses < self.stop)
    }

    #[inline(always)]
    fn play_until(&mut self, end: u64, round: &mut Round, requests: usize) -> Result<bool, Error> {
        while self.used.accesses < end && round.len() < requests {
            if self.next == self.chunk.accesses().len() {
                self.next = 0;
                if !self.trace.fill(&mut self.chunk)? {
                    return Ok(false);
                }
            }
            let rest = &self.chunk.accesses()[self.next..];
            let group =
                &rest[..(end - self.used.accesses).min(rest.len().min(GROUP) as u64) as usize];
            self.path.prefetch(rest.get(GROUP..).unwrap_or_default());
            let mut record = self.used.records;
            let mut played = 0;
            for access in group {
                record += u64::from(access.starts_record());
                if let Err(refusal) = self.path.play(access, &self.chunk, record, round) {
                    let error = self.explain(refusal, Some(access));
                    self.used.count(&group[..played]);
                    self.next += played;
                    return Err(error);
                }
                played += 1;
                if round.len() >= requests {
                    break;
                }
            }
            self.used.count(&group[..played]);
            self.next += played;
        }
        Ok(true)
    }

    #[cold]
    pub(crate) fn explain(&self, refusal: Refusal, access: Option<&Access>) -> Error {
        let (size, address) = (Size(self.path.memory_bytes), access.map_or(0, Access::address));
        let problem = match refusal {
            Refusal::Host(error) => return Error::Host(error),
            Refusal::Map(MapError::Full) => format!(
                "the trace touches more pages than the {} of a {size:#} memory; raise --size",
                size.0 / PAGE_BYTES
            ),
            Refusal::Map(_) => format!(
                "the access at {address:#x} reaches outside the {size:#} memory, and --map identity \
                 moves no page; use --map auto, raise --size, or set memory.pass_through"
            ),
        };
        let place = match access.and_then(Access::source_line) {
            Some(line) => format!("{}, line {line}", self.trace.name()),
            None => self.trace.name().to_owned(),
        };
        Error::Unplayable { place, problem }
    }
}

impl Path {
    /// It takes pages to keep their address, as most do. A wrong hint does no harm.
    #[inline(always)]
    fn prefetch(&self, coming: &[Access]) {
        for [previous, next] in
            coming.array_windows().take(if self.llc.is_none() { GROUP } else { 0 })
        {
            if previous.address() ^ next.address() >= 1024 {
                self.shadow.prefetch(LineAddr::containing(next.address()));
            }
        }
    }

    #[inline(always)]
    fn play(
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

    pub(crate) fn host_bytes(&self) -> u64 {
        self.shadow.host_bytes() + self.map.moved_pages() * BYTES_PER_MOVED_PAGE
    }
}
