//! Built-in traces: patterns of addresses, and programs that record their own accesses.

mod btree;
mod flat;
mod graph;
mod heap;
mod kernels;
mod key_value;
mod program;
mod rbtree;

use std::fmt;
use std::ops::RangeInclusive;

use rand::distr::{Bernoulli, Distribution};
use rand::rngs::Xoshiro256PlusPlus as Generator;
use rand::{RngExt, SeedableRng};
use rand_distr::Zipf;

use self::heap::Heap;
use self::program::{Persistent, Program};
use crate::generated::{Counted, Generated};
use crate::source::Source;
use crate::{Access, Clock, Kind, LINE_BYTES, Level, SetupError, Trace};

/// The footprints that a program accepts. It needs room for its log, and holds all its data on the
/// host.
const PROGRAM_BYTES: RangeInclusive<u64> = 64 << 10..=2 << 30;
/// The footprints that a large program accepts. The host holds at most a tenth of its data.
const LARGE_PROGRAM_BYTES: RangeInclusive<u64> = 64 << 10..=16 << 40;

/// What a [`Workload`] does.
///
/// The first five are memory-level patterns of whole lines. The rest are [programs](Self::is_program).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Pattern {
    /// One line after another, round and round.
    Sequential,
    /// Any line, with the same chance.
    Random,
    /// Lines a stride apart. Each pass starts one line later, until all have been visited.
    Stride,
    /// A few lines often and most seldom, with the popular ones scattered.
    Zipf,
    /// Repetitive strided traversal: lines a stride apart, and the same ones on every pass.
    Rst,
    /// Durable swaps of two lines of an array.
    Array,
    /// Durable inserts into a B-tree.
    Btree,
    /// Durable inserts into a chained hash table.
    Hash,
    /// Durable additions to and removals from a ring.
    Queue,
    /// Durable inserts into a red-black tree.
    Rbtree,
    /// STREAM's copy, scale, add and triad.
    Stream,
    /// One long FIR filter.
    Fir,
    /// A long cascade of biquad sections.
    Iir,
    /// Filling a sorted table and searching it.
    BinarySearch,
    /// Breadth-first search of a large graph.
    Bfs,
    /// PageRank of a large graph.
    PageRank,
    /// Gets and puts in a large key-value store.
    KeyValue,
}

impl Pattern {
    /// Every pattern.
    pub const ALL: &[Self] = &[
        Self::Sequential,
        Self::Random,
        Self::Stride,
        Self::Zipf,
        Self::Rst,
        Self::Array,
        Self::Btree,
        Self::Hash,
        Self::Queue,
        Self::Rbtree,
        Self::Stream,
        Self::Fir,
        Self::Iir,
        Self::BinarySearch,
        Self::Bfs,
        Self::PageRank,
        Self::KeyValue,
    ];

    /// The pattern that `source` names, if that is written `workload:NAME`.
    pub fn of_source(source: &str) -> Option<Result<Self, SetupError>> {
        let name = source.strip_prefix("workload:")?;
        Some(Self::ALL.iter().copied().find(|pattern| pattern.name() == name).ok_or_else(|| {
            let names =
                Vec::from_iter(Self::ALL.iter().map(|pattern| format!("workload:{pattern}")));
            SetupError::new(
                "name",
                format!("there is no workload `{name}`; there are {}", names.join(", ")),
            )
        }))
    }

    /// Whether it is a real data structure or kernel, whose trace is CPU-level and counts instructions.
    pub fn is_program(self) -> bool {
        !matches!(self, Self::Sequential | Self::Random | Self::Stride | Self::Zipf | Self::Rst)
    }

    /// Whether it is a program that is meant for gigabytes, and whose data the host need not hold.
    pub fn is_large(self) -> bool {
        matches!(self, Self::Bfs | Self::PageRank | Self::KeyValue)
    }

    /// Its name on the command line, after `workload:`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Sequential => "sequential",
            Self::Random => "random",
            Self::Stride => "stride",
            Self::Zipf => "zipf",
            Self::Rst => "rst",
            Self::Array => "array",
            Self::Btree => "btree",
            Self::Hash => "hash",
            Self::Queue => "queue",
            Self::Rbtree => "rbtree",
            Self::Stream => "stream",
            Self::Fir => "fir",
            Self::Iir => "iir",
            Self::BinarySearch => "binary-search",
            Self::Bfs => "bfs",
            Self::PageRank => "pagerank",
            Self::KeyValue => "kv",
        }
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// A trace that is made from a seed.
///
/// ```
/// use sealmem_trace::{Pattern, Stats, Workload};
///
/// let mut workload = Workload::new(Pattern::Stride, 1 << 20);
/// workload.accesses = Some(1 << 14);
/// assert_eq!(Stats::of(&mut workload.trace()?)?.distinct_lines, 1 << 14);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Workload {
    /// What it does.
    pub pattern: Pattern,
    /// The address of its first line. The default is 0.
    pub base: u64,
    /// The bytes that it ranges over.
    pub footprint_bytes: u64,
    /// How many accesses it makes, after any prefill. The default is
    /// [`USUAL_ACCESSES`](Self::USUAL_ACCESSES) of a pattern, 20,000 operations of a data structure,
    /// one run of a kernel, 100,000 vertices of a graph, or 200,000 requests of the key-value store.
    pub accesses: Option<u64>,
    /// The chance that an access of a pattern, or a request of [`Pattern::KeyValue`], is a read. The default is 0.7.
    pub read_fraction: f64,
    /// The step of [`Pattern::Stride`] and [`Pattern::Rst`]. The default is 4 KiB.
    pub stride_bytes: u64,
    /// The skew of [`Pattern::Zipf`] and [`Pattern::KeyValue`]. The default is 0.99.
    pub zipf_exponent: f64,
    /// Whether it first writes every line, so that no read finds a blank one. The default is not to.
    pub prefill: bool,
    /// The seed of its choices. The default is 0.
    pub seed: u64,
}

impl Workload {
    /// The default length of a pattern.
    pub const USUAL_ACCESSES: u64 = 1_000_000;

    /// `pattern` over `footprint_bytes`, with the defaults for all else.
    pub fn new(pattern: Pattern, footprint_bytes: u64) -> Self {
        Self {
            pattern,
            base: 0,
            footprint_bytes,
            accesses: None,
            read_fraction: 0.7,
            stride_bytes: 4096,
            zipf_exponent: 0.99,
            prefill: false,
            seed: 0,
        }
    }

    /// Its accesses.
    ///
    /// # Errors
    /// If a parameter is out of range.
    pub fn trace(&self) -> Result<Trace, SetupError> {
        let lines = whole_lines("footprint", self.footprint_bytes)?;
        let stride = whole_lines("stride", self.stride_bytes)?;
        if self.base.checked_add(self.footprint_bytes - 1).is_none() {
            return Err(SetupError::new("footprint", "it runs past the end of the address space"));
        }
        if self.accesses == Some(0) {
            return Err(SetupError::new("accesses", "a workload makes at least 1 access"));
        }
        let (sizes, limits) = if self.pattern.is_large() {
            (LARGE_PROGRAM_BYTES, "this program takes from 64KiB to 16TiB")
        } else {
            (PROGRAM_BYTES, "a program takes from 64KiB to 2GiB")
        };
        if self.pattern.is_program() && !sizes.contains(&self.footprint_bytes) {
            return Err(SetupError::new("footprint", limits));
        }
        let is_read = Bernoulli::new(self.read_fraction)
            .map_err(|_| SetupError::new("read_fraction", "it is from 0 to 1, such as 0.7"))?;
        let zipf = Zipf::new(lines as f64, self.zipf_exponent)
            .ok()
            .filter(|_| self.zipf_exponent <= 100.0)
            .ok_or_else(|| SetupError::new("zipf_exponent", "it is from 0 to 100, such as 0.99"))?;

        Ok(match self.pattern {
            Pattern::Sequential => self.visiting(is_read, striding(lines, 1)),
            Pattern::Stride => self.visiting(is_read, striding(lines, stride)),
            Pattern::Random => self.visiting(is_read, move |random| random.random_range(0..lines)),
            Pattern::Rst => {
                let mut next = 0;
                self.visiting(is_read, move |_| {
                    let line = next;
                    next = (line + stride) % lines;
                    line
                })
            }
            Pattern::Array => self.running::<Persistent<flat::Array>>()?,
            Pattern::Btree => self.running::<Persistent<btree::BTree>>()?,
            Pattern::Hash => self.running::<Persistent<flat::Hash>>()?,
            Pattern::Queue => self.running::<Persistent<flat::Queue>>()?,
            Pattern::Rbtree => self.running::<Persistent<rbtree::RbTree>>()?,
            Pattern::Stream => self.running::<kernels::Stream>()?,
            Pattern::Fir => self.running::<kernels::Fir>()?,
            Pattern::Iir => self.running::<kernels::Iir>()?,
            Pattern::BinarySearch => self.running::<kernels::BinarySearch>()?,
            Pattern::Bfs => self.running::<graph::Bfs>()?,
            Pattern::PageRank => self.running::<graph::PageRank>()?,
            Pattern::KeyValue => self.running::<key_value::KeyValue>()?,
            Pattern::Zipf => {
                let step = u128::from(scattering_step(lines));
                self.visiting(is_read, move |random| {
                    (zipf.sample(random) as u128 * step % u128::from(lines)) as u64
                })
            }
        })
    }

    fn visiting(
        &self,
        is_read: Bernoulli,
        mut next_line: impl FnMut(&mut Generator) -> u64 + Clone + Send + 'static,
    ) -> Trace {
        let base = self.base;
        let mut random = Generator::seed_from_u64(self.seed);
        let accesses = self.accesses.unwrap_or(Self::USUAL_ACCESSES);
        let measured = Counted::new(accesses, move |_| {
            let kind = if is_read.sample(&mut random) { Kind::Read } else { Kind::Write };
            Access::new(kind, base + next_line(&mut random) * LINE_BYTES)
        });
        self.after_prefill(Level::Memory, measured, Some(accesses))
    }

    fn running<P: Program>(&self) -> Result<Trace, SetupError> {
        let held_bytes = P::held_bytes(self.footprint_bytes);
        let heap = Heap::new(self.base, self.footprint_bytes, held_bytes).ok_or_else(|| {
            let problem = "the host has no memory for so large a program's data; try a smaller one";
            SetupError::new("footprint", problem)
        })?;
        let recorded = program::record::<P>(heap, self.clone());
        let mut trace = self.after_prefill(Level::Cpu, Generated::new(recorded), self.accesses);
        trace.description.clock = Clock::InstructionGaps;
        trace.description.heap_bytes = self.footprint_bytes;
        Ok(trace)
    }

    fn after_prefill(
        &self,
        level: Level,
        measured: impl Source + 'static,
        accesses: Option<u64>,
    ) -> Trace {
        let base = self.base;
        let name = format!("workload:{}", self.pattern);
        let lines = if self.prefill { self.footprint_bytes / LINE_BYTES } else { 0 };
        let prefill =
            Counted::new(lines, move |line| Access::new(Kind::Write, base + line * LINE_BYTES));
        let mut trace = Trace::from_source(&name, level, (prefill, measured));
        trace.description.setup_accesses = lines;
        trace.description.length = accesses.and_then(|accesses| accesses.checked_add(lines));
        trace
    }
}

/// A step near `lines` over the golden ratio keeps any run of its multiples evenly spread. One that
/// is coprime to `lines` reaches them all.
fn scattering_step(lines: u64) -> u64 {
    fn gcd(a: u64, b: u64) -> u64 {
        if b == 0 { a } else { gcd(b, a % b) }
    }
    let near = ((u128::from(lines) * 0x9e37_79b9_7f4a_7c15) >> 64) as u64;
    (near..lines).find(|step| gcd(lines, *step) == 1).unwrap_or(1)
}

fn striding(lines: u64, stride: u64) -> impl FnMut(&mut Generator) -> u64 + Clone {
    let mut next = 0;
    move |_| {
        let line = next;
        next += stride;
        if next >= lines {
            next = (line % stride + 1) % stride.min(lines);
        }
        line
    }
}

fn whole_lines(parameter: &'static str, bytes: u64) -> Result<u64, SetupError> {
    let lines = (bytes / LINE_BYTES).max(1);
    if lines * LINE_BYTES == bytes {
        return Ok(lines);
    }
    let nearest = lines * LINE_BYTES;
    let message = format!("it is whole 64-byte lines, which {bytes} is not; try {nearest}");
    Err(SetupError::new(parameter, message))
}
