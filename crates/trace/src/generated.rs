//! Sources of accesses that come from code and not from a file.

use std::iter::Fuse;
use std::ops::Range;

use crate::source::Source;
use crate::{Access, Chunk, Error};

/// The accesses in a chunk, which are few enough to stay in the host's nearest cache.
const PER_CHUNK: usize = 512;

pub(crate) struct Generated<I>(Fuse<I>);

impl<I: Iterator> Generated<I> {
    pub(crate) fn new(accesses: I) -> Self {
        Self(accesses.fuse())
    }
}

impl<I: Iterator<Item = Access> + Send> Source for Generated<I> {
    fn fill(&mut self, chunk: &mut Chunk) -> Result<(), Error> {
        chunk.accesses.extend(self.0.by_ref().take(PER_CHUNK));
        Ok(())
    }
}

/// An access for each number up to a count. Knowing the count halves the cost of making one.
pub(crate) struct Counted<F> {
    left: Range<u64>,
    make: F,
}

impl<F: FnMut(u64) -> Access> Counted<F> {
    pub(crate) fn new(count: u64, make: F) -> Self {
        Self { left: 0..count, make }
    }
}

impl<F: FnMut(u64) -> Access + Clone + Send> Source for Counted<F> {
    fn fill(&mut self, chunk: &mut Chunk) -> Result<(), Error> {
        let first = self.left.start;
        let count = (self.left.end - self.left.start).min(PER_CHUNK as u64);
        // A local copy of the generator stays in registers.
        let mut make = self.make.clone();
        chunk.accesses.extend((0..count as usize).map(|next| make(first + next as u64)));
        self.left.start = first + count;
        self.make = make;
        Ok(())
    }
}

/// One source and then another.
impl<A: Source, B: Source> Source for (A, B) {
    fn fill(&mut self, chunk: &mut Chunk) -> Result<(), Error> {
        self.0.fill(chunk)?;
        if chunk.accesses.is_empty() { self.1.fill(chunk) } else { Ok(()) }
    }
}
