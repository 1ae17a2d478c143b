//! The requests that every memory serves next, with the answers that they must give.

use std::ops::Range;
use std::sync::{PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

use sealmem_engine::{Batch, LINE_BYTES, Line, LineAddr};
use sealmem_timing::{ArrivalCycle, Phase, StepLog, Timer};

#[derive(Debug, Default)]
pub(crate) struct RequestBatch {
    pub(crate) requests: Batch,
    /// The bytes of all its reads, in order.
    pub(crate) expected: Vec<u8>,
    /// Whether its requests count.
    pub(crate) phase: Phase,
    /// If time is modelled, when each request arrives, and the cycle that the trace reaches in all.
    pub(crate) arrivals: Vec<ArrivalCycle>,
    pub(crate) end: ArrivalCycle,
    /// For each request, the record of the trace that led to it (zero after the trace's end) above
    /// a bit that is set for a read.
    records: Vec<u64>,
}

impl RequestBatch {
    /// Adds a read of `bytes` of `line`, which should hold `content`.
    #[inline(always)]
    pub(crate) fn read(
        &mut self,
        record: u64,
        line: LineAddr,
        bytes: Range<usize>,
        content: &Line,
    ) {
        self.requests.read(line.address() + bytes.start as u64, bytes.len());
        // A copy of known length needs no call.
        match bytes.len() {
            LINE_BYTES => self.expected.extend_from_slice(content.as_bytes()),
            _ => self.expected.extend_from_slice(&content.as_bytes()[bytes]),
        }
        self.records.push(record << 1 | 1);
    }

    /// Adds a write of `bytes` of `content` to the same bytes of `line`.
    #[inline(always)]
    pub(crate) fn write(
        &mut self,
        record: u64,
        line: LineAddr,
        bytes: Range<usize>,
        content: &Line,
    ) {
        match bytes.len() {
            LINE_BYTES => self.requests.write(line.address(), content.as_bytes()),
            _ => {
                self.requests.write(line.address() + bytes.start as u64, &content.as_bytes()[bytes])
            }
        }
        self.records.push(record << 1);
    }

    #[inline(always)]
    pub(crate) fn len(&self) -> usize {
        self.records.len()
    }

    pub(crate) fn clear(&mut self) {
        self.requests.clear();
        self.expected.clear();
        self.records.clear();
        self.arrivals.clear();
        self.phase = Phase::Measured;
    }

    /// Times it on the memory whose steps are in `log`.
    pub(crate) fn time(&self, timer: &mut Timer, log: &StepLog) {
        timer.begin(&self.arrivals, self.phase);
        timer.play(log);
        timer.end(self.end);
    }

    /// Times it on a memory with no protection.
    #[inline(always)]
    pub(crate) fn play_unprotected(&self, timer: &mut Timer) {
        timer.begin(&self.arrivals, self.phase);
        timer.play_unprotected(&self.requests);
        timer.end(self.end);
    }

    /// The record that led to each request.
    pub(crate) fn records(&self) -> impl Iterator<Item = u64> {
        self.records.iter().map(|record| record >> 1)
    }

    /// When request `index` was made, in words.
    pub(crate) fn moment_of_request(&self, index: usize) -> String {
        moment(self.records().nth(index))
    }

    /// The place of each read among the requests.
    pub(crate) fn places_of_reads(&self) -> impl Iterator<Item = usize> {
        (0..self.len()).filter(|place| self.records[*place] & 1 == 1)
    }
}

/// The batches that are on their way through a pipeline. Batch `n` reuses the room of an earlier one.
#[derive(Debug)]
pub(crate) struct BatchRing(Vec<RwLock<RequestBatch>>);

impl BatchRing {
    pub(crate) fn new(length: usize) -> Self {
        Self((0..length).map(|_| RwLock::default()).collect())
    }

    pub(crate) fn len(&self) -> usize {
        self.0.len()
    }

    pub(crate) fn get(&self, number: usize) -> RwLockReadGuard<'_, RequestBatch> {
        self.0[number % self.len()].read().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn get_mut(&self, number: usize) -> RwLockWriteGuard<'_, RequestBatch> {
        self.0[number % self.len()].write().unwrap_or_else(PoisonError::into_inner)
    }
}

pub(crate) fn moment(record: Option<u64>) -> String {
    match record {
        None | Some(0) => "in the final check".to_owned(),
        Some(record) => format!("at record {record}"),
    }
}
