//! Many requests, served in one call.

use std::ops::Range;

use crate::{Direction, Error};

/// Reads and writes to be served in order by [`SecureMemory::execute`](crate::SecureMemory::execute).
///
/// The results and events are those of single calls. It is faster because the memory can look
/// ahead and prefetch. One batch can be run on many memories.
///
/// ```
/// use sealmem_engine::{Batch, Config, Scheme, SecureMemory};
///
/// let mut batch = Batch::new();
/// batch.write(60, b"straddles");
/// let first = batch.read(60, 4);
/// let second = batch.read(64, 5);
///
/// let mut output = Vec::new();
/// SecureMemory::new(Config::new(Scheme::sgx(), 1 << 20))?.execute(&batch, &mut output)?;
/// assert_eq!((&output[first], &output[second]), (&b"stra"[..], &b"ddles"[..]));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Batch {
    pub(crate) requests: Vec<Request>,
    pub(crate) written: Vec<u8>,
    pub(crate) read_bytes: usize,
    fences: Vec<usize>,
}

#[derive(Clone, Debug)]
pub(crate) struct Request {
    pub(crate) direction: Direction,
    pub(crate) address: u64,
    /// Where its bytes are in the batch's `written`, or in the output.
    pub(crate) at: usize,
    pub(crate) length: usize,
}

impl Request {
    #[inline]
    pub(crate) fn buffer(&self) -> Range<usize> {
        self.at..self.at.saturating_add(self.length)
    }
}

impl Batch {
    /// An empty batch.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a read of `length` bytes, and returns where in the output they will be.
    #[inline]
    pub fn read(&mut self, address: u64, length: usize) -> Range<usize> {
        let at = self.read_bytes;
        self.read_bytes = at.saturating_add(length);
        self.requests.push(Request { direction: Direction::Read, address, at, length });
        at..self.read_bytes
    }

    /// Adds a write of a copy of `data`.
    #[inline]
    pub fn write(&mut self, address: u64, data: &[u8]) {
        let at = self.written.len();
        let length = data.len();
        self.written.extend_from_slice(data);
        self.requests.push(Request { direction: Direction::Write, address, at, length });
    }

    /// Adds a [fence](crate::SecureMemory::fence), which is no request.
    pub fn fence(&mut self) {
        self.fences.push(self.requests.len());
    }

    /// For each fence, how many requests come before it.
    pub fn fences(&self) -> &[usize] {
        &self.fences
    }

    /// How many requests it holds.
    pub fn len(&self) -> usize {
        self.requests.len()
    }

    /// Whether it holds no request.
    pub fn is_empty(&self) -> bool {
        self.requests.is_empty()
    }

    /// Each request's direction, address and length.
    #[inline]
    pub fn requests(&self) -> impl Iterator<Item = (Direction, u64, usize)> {
        self.requests.iter().map(|request| (request.direction, request.address, request.length))
    }

    /// Each write's address and data.
    pub fn writes(&self) -> impl Iterator<Item = (u64, &[u8])> {
        let writes = self.requests.iter().filter(|request| request.direction == Direction::Write);
        writes.map(|request| (request.address, &self.written[request.buffer()]))
    }

    /// Each read's address, and where in the output its bytes go.
    pub fn reads(&self) -> impl Iterator<Item = (u64, Range<usize>)> {
        let reads = self.requests.iter().filter(|request| request.direction == Direction::Read);
        reads.map(|request| (request.address, request.buffer()))
    }

    /// Empties it and keeps its allocations.
    pub fn clear(&mut self) {
        self.requests.clear();
        self.written.clear();
        self.fences.clear();
        self.read_bytes = 0;
    }

    /// The output of the reads that come before request `index`.
    pub(crate) fn read_bytes_before(&self, index: usize) -> usize {
        let mut earlier = self.requests[..index].iter().rev();
        earlier
            .find(|request| request.direction == Direction::Read)
            .map_or(0, |read| read.buffer().end)
    }
}

/// The first request of a [`Batch`] that failed. All before it were served.
#[derive(Debug, thiserror::Error)]
#[error("request {index} of the batch failed")]
#[non_exhaustive]
pub struct BatchError {
    /// Its place in the batch. If a fence failed, that of the request after it.
    pub index: usize,
    /// Why it failed.
    #[source]
    pub error: Error,
}
