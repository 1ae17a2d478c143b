//! Counting what a trace holds.

use rustc_hash::FxHashMap;
use serde::Serialize;

use crate::{Access, Chunk, Error, ErrorKind, Kind, LINE_BYTES, Trace};

/// The most pages that are counted, which bounds the host memory that counting takes.
const MAX_PAGES: usize = 1 << 27;

/// The counts of a whole trace, as the file states them, before any cache.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Stats {
    /// Entries of the file. Headers and comments are not records.
    pub records: u64,
    /// Loads of data. A record that reads and then writes is one of each.
    pub reads: u64,
    /// Stores.
    pub writes: u64,
    /// Fetches of instructions.
    pub ifetches: u64,
    /// Flushes, and entries that move no data.
    pub other: u64,
    /// The 64-byte lines in which a read or a write starts.
    pub distinct_lines: u64,
    /// The lines that a read or a write touches.
    pub distinct_lines_spanned: u64,
    /// The lowest address at which a read or a write starts.
    pub min_addr: Option<u64>,
    /// The highest.
    pub max_addr: Option<u64>,
}

impl Stats {
    /// Reads the rest of `trace`. It takes about 50 bytes for each 4 KiB page that is touched.
    ///
    /// # Errors
    /// The trace's own, and if it touches more pages than 512 GiB has.
    pub fn of(trace: &mut Trace) -> Result<Self, Error> {
        let mut stats = Self::default();
        let mut chunk = Chunk::new();
        let mut started = LineSet::default();
        let mut spanned = LineSet::default();
        while trace.fill(&mut chunk)? {
            let more = chunk.accesses().len();
            started
                .0
                .try_reserve(more)
                .and(spanned.0.try_reserve(more))
                .map_err(|_| too_many(trace))?;
            for access in chunk.accesses() {
                stats.count(access);
                if matches!(access.kind(), Kind::Read | Kind::Write) {
                    started.insert(access.address());
                    for piece in access.pieces().skip(1) {
                        spanned.insert(piece.address());
                    }
                    if started.0.len().max(spanned.0.len()) > MAX_PAGES {
                        let problem = "it touches more than 512 GiB; count it in parts";
                        return Err(
                            Error::new(ErrorKind::Unsupported, problem).in_file(trace.name())
                        );
                    }
                }
            }
        }
        stats.distinct_lines = started.len();
        let unseen = |(page, lines): (u64, u64)| lines & !started.0.get(&page).unwrap_or(&0);
        let straddled = spanned.0.into_iter().map(|page| u64::from(unseen(page).count_ones()));
        stats.distinct_lines_spanned = stats.distinct_lines + straddled.sum::<u64>();
        Ok(stats)
    }

    fn count(&mut self, access: &Access) {
        self.records += u64::from(access.starts_record());
        match access.kind() {
            Kind::Read => self.reads += 1,
            Kind::Write => self.writes += 1,
            Kind::Fetch => {
                self.ifetches += 1;
                return;
            }
            Kind::Flush | Kind::Other => {
                self.other += 1;
                return;
            }
        }
        let address = access.address();
        self.min_addr = Some(self.min_addr.map_or(address, |lowest| lowest.min(address)));
        self.max_addr = self.max_addr.max(Some(address));
    }
}

fn too_many(trace: &Trace) -> Error {
    let problem = "the host has no memory to count so many pages; count it in parts";
    Error::new(ErrorKind::Io, problem).in_file(trace.name())
}

/// A bit for each line, in a word for each page.
#[derive(Default)]
struct LineSet(FxHashMap<u64, u64>);

impl LineSet {
    fn insert(&mut self, address: u64) {
        let line = address / LINE_BYTES;
        *self.0.entry(line / 64).or_default() |= 1 << (line % 64);
    }

    fn len(&self) -> u64 {
        self.0.values().map(|lines| u64::from(lines.count_ones())).sum()
    }
}
