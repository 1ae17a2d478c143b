//! Synthetic traces.

use std::fmt;

use rand::distr::{Bernoulli, Distribution};
use rand::rngs::Xoshiro256PlusPlus as Generator;
use rand::{RngExt, SeedableRng};
use rand_distr::Zipf;

use crate::{Access, Kind, LINE_BYTES, Level, SetupError, Trace};

/// The order in which a [`Workload`] visits lines.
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
}

impl Pattern {
    /// Every pattern.
    pub const ALL: &[Self] = &[Self::Sequential, Self::Random, Self::Stride, Self::Zipf];

    /// Its name on the command line, after `workload:`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Sequential => "sequential",
            Self::Random => "random",
            Self::Stride => "stride",
            Self::Zipf => "zipf",
        }
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// A memory-level trace of whole lines, made from a seed.
///
/// ```
/// use sealmem_trace::{Pattern, Stats, Workload};
///
/// let mut workload = Workload::new(Pattern::Stride, 1 << 20);
/// workload.accesses = 1 << 14;
/// assert_eq!(Stats::of(&mut workload.trace()?)?.distinct_lines, 1 << 14);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Workload {
    /// The order of its accesses.
    pub pattern: Pattern,
    /// The address of its first line. The default is 0.
    pub base: u64,
    /// The bytes that it ranges over.
    pub footprint_bytes: u64,
    /// How many accesses it makes, after any prefill. The default is a million.
    pub accesses: u64,
    /// The chance that an access is a read. The default is 0.7.
    pub read_fraction: f64,
    /// The step of [`Pattern::Stride`]. The default is 4 KiB.
    pub stride_bytes: u64,
    /// The skew of [`Pattern::Zipf`]. The default is 0.99.
    pub zipf_exponent: f64,
    /// Whether it first writes every line, so that no read finds a blank one. The default is not to.
    pub prefill: bool,
    /// The seed of its choices. The default is 0.
    pub seed: u64,
}

impl Workload {
    /// `pattern` over `footprint_bytes`, with the defaults for all else.
    pub fn new(pattern: Pattern, footprint_bytes: u64) -> Self {
        Self {
            pattern,
            base: 0,
            footprint_bytes,
            accesses: 1_000_000,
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
        if self.accesses == 0 {
            return Err(SetupError::new("accesses", "a workload makes at least 1 access"));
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
        mut next_line: impl FnMut(&mut Generator) -> u64 + Send + 'static,
    ) -> Trace {
        let (base, mut random) = (self.base, Generator::seed_from_u64(self.seed));
        let access = move |kind, line: u64| Access::new(kind, base + line * LINE_BYTES);
        let prefilled = if self.prefill { self.footprint_bytes / LINE_BYTES } else { 0 };
        let prefill = (0..prefilled).map(move |line| access(Kind::Write, line));
        let measured = (0..self.accesses).map(move |_| {
            let kind = if is_read.sample(&mut random) { Kind::Read } else { Kind::Write };
            access(kind, next_line(&mut random))
        });
        let name = format!("workload:{}", self.pattern);
        let mut trace = Trace::from_accesses(&name, Level::Memory, prefill.chain(measured));
        trace.description.setup_accesses = prefilled;
        trace.description.length = prefilled.checked_add(self.accesses);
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

fn striding(lines: u64, stride: u64) -> impl FnMut(&mut Generator) -> u64 {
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
