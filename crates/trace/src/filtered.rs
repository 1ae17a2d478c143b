//! What is left of a trace behind a cache: its misses and write-backs.

use crate::source::{Description, Source};
use crate::{Access, Cache, Chunk, Clock, Error, Kind, LINE_BYTES, Level, Trace};

struct Filtered {
    trace: Trace,
    cache: Cache,
    input: Chunk,
    /// Whether each fetch is an instruction.
    counts_fetches: bool,
    /// The instructions of the trace so far, and those that the records given so far stand for.
    instructions: u64,
    instructions_emitted: u64,
}

impl Trace {
    /// The fills and write-backs that this trace causes behind `cache`, as a memory-level trace. It keeps the
    /// instructions between them, or their time stamps. It has no data, and the lines that are still dirty at
    /// the end are not written.
    ///
    /// ```
    /// use sealmem_trace::{Cache, Stats, Trace};
    ///
    /// let trace = Trace::from_reader("example", &b"W 0x40\nR 0x40\nR 0x80\n"[..], None)?;
    /// let stats = Stats::of(&mut trace.behind(Cache::new(64, 1)?)?)?;
    /// assert_eq!((stats.reads, stats.writes), (2, 1));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// If the start of the trace cannot be read.
    pub fn behind(mut self, cache: Cache) -> Result<Self, Error> {
        let mut input = Chunk::new();
        self.fill(&mut input)?;
        let has_fetches = input.accesses.iter().any(|access| access.kind() == Kind::Fetch);
        let counts_fetches =
            self.clock() == Clock::None && self.level() == Level::Cpu && has_fetches;
        let description = Description {
            format: self.format(),
            clock: if counts_fetches { Clock::InstructionGaps } else { self.clock() },
            ticks_per_second: self.ticks_per_second(),
            cores: self.description.cores.clone(),
            sharing: self.sharing(),
            heap_bytes: self.heap_bytes(),
            ..Description::default()
        };
        let name = self.name().to_owned();
        let source = Filtered {
            trace: self,
            cache,
            input,
            counts_fetches,
            instructions: 0,
            instructions_emitted: 0,
        };
        Ok(Self::new(&name, description, Box::new(source)))
    }
}

impl Source for Filtered {
    fn fill(&mut self, chunk: &mut Chunk) -> Result<(), Error> {
        while chunk.accesses.is_empty() {
            if self.input.accesses.is_empty() && !self.trace.fill(&mut self.input)? {
                break;
            }
            for index in 0..self.input.accesses.len() {
                let access = self.input.accesses[index];
                self.play(&access, chunk);
            }
            self.input.clear();
        }
        chunk.warnings.extend_from_slice(self.trace.warnings());
        chunk.assumptions.extend_from_slice(self.trace.assumptions());
        Ok(())
    }
}

impl Filtered {
    fn play(&mut self, access: &Access, chunk: &mut Chunk) {
        let instructions = match self.trace.clock() {
            Clock::InstructionGaps => access.time().saturating_add(access.starts_record().into()),
            _ => u64::from(self.counts_fetches && access.kind() == Kind::Fetch),
        };
        self.instructions = self.instructions.saturating_add(instructions);

        if access.kind() == Kind::Flush {
            let dirty = self.cache.flush(access.address());
            if let Some(dirty) = &dirty {
                self.emit(Kind::Write, dirty.address, access, true, chunk);
            }
            // It is still a fence.
            self.emit(Kind::Flush, access.address(), access, dirty.is_none(), chunk);
        } else if access.kind().moves_data() {
            for piece in access.pieces() {
                let outcome = if access.kind() == Kind::Write {
                    self.cache.write(piece, None)
                } else {
                    self.cache.read(piece.address())
                };
                if outcome.missed {
                    self.emit(Kind::Read, piece.address(), access, true, chunk);
                }
                if let Some(dirty) = outcome.write_back {
                    self.emit(Kind::Write, dirty.address, access, false, chunk);
                }
            }
        }
    }

    /// Adds an access of the line at `address`, for the trace's own access `cause`.
    fn emit(
        &mut self,
        kind: Kind,
        address: u64,
        cause: &Access,
        starts_record: bool,
        chunk: &mut Chunk,
    ) {
        let mut time = cause.time();
        if self.counts_fetches || self.trace.clock() == Clock::InstructionGaps {
            // A record is an instruction itself, so one with two misses borrows from the next gap.
            let own = u64::from(starts_record);
            time = self.instructions.saturating_sub(self.instructions_emitted.saturating_add(own));
            self.instructions_emitted = self.instructions_emitted.saturating_add(time + own);
        }
        let line = address - address % LINE_BYTES;
        let access = Access::new(kind, line).with_time(time).on_core(cause.core() as u8, line);
        chunk.accesses.push(access.on_line(cause.source_line().unwrap_or(0), starts_record));
        chunk.continuations += usize::from(!starts_record);
    }
}
