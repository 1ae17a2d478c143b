//! A script's reads and writes: gathering them into a call, and judging what comes back.

use sealmem_engine::{Batch, Direction, LINE_BYTES, Line, LineAddr};

use super::blame::Violation;
use super::eavesdropper::Written;
use super::{Execution, Note};
use crate::history::pieces;
use crate::machine::{Answer, Call};
use crate::step::{Data, Request};

/// The requests of one call.
#[derive(Debug, Default)]
pub(super) struct PendingRequests {
    pub(super) batch: Batch,
    /// The number and the kind of data of each write among them.
    writes: Vec<(u64, Data)>,
}

impl Execution<'_> {
    pub(super) fn read(&mut self, request: Request) {
        self.pending.batch.read(request.address, request.bytes as usize);
        if !request.is_batched {
            self.issue();
        }
    }

    pub(super) fn write(&mut self, request: Request, times: u32, data: Data) {
        // A cut that waits is for the last of them.
        let cut = self.cut.take();
        let mut bytes = vec![0; request.bytes as usize];
        for left in (0..times).rev() {
            self.power_on();
            if self.is_over {
                break;
            } else if self.is_locked && left > 0 {
                continue;
            }
            let number = self.model.next_write();
            for (address, range) in pieces(request.address, bytes.len()) {
                let content = self.model.content(data, number, LineAddr::containing(address));
                let part = &content.as_bytes()[address as usize % LINE_BYTES..][..range.len()];
                bytes[range].copy_from_slice(part);
            }
            self.pending.batch.write(request.address, &bytes);
            self.pending.writes.push((number, data));
            self.cut = cut.filter(|_| left == 0);
            if !request.is_batched {
                self.issue();
            }
            if left == 0 || left + 1 == times || self.is_over {
                self.notes.push(Note::Wrote(number));
            }
        }
    }

    /// Reads each line that `batch` writes in part and whose last write may be lost, to learn what the rest holds.
    fn read_uncertain_partial_lines(&mut self, batch: &Batch) {
        let cut = self.cut.take();
        for (address, bytes) in batch.writes() {
            for (address, range) in pieces(address, bytes.len()) {
                let line = LineAddr::containing(address);
                if range.len() < LINE_BYTES && self.model.is_in_doubt(line) && !self.is_locked {
                    self.read(Request::whole(line));
                }
            }
        }
        self.cut = cut;
    }

    /// Makes one call of the requests that were gathered.
    fn issue(&mut self) {
        self.power_on();
        let mut pending = std::mem::take(&mut self.pending);
        self.read_uncertain_partial_lines(&pending.batch);
        if !self.is_over {
            let call = Call::Requests(&pending.batch);
            let cut = self.cut.is_some();
            let answer = self.begin_call(call);
            let written = self.judge_requests(&pending, &answer);
            self.end_call(call, &answer, &written, cut);
        }
        pending.batch.clear();
        pending.writes.clear();
        self.pending = pending;
    }

    /// Takes the model through the requests in order. Gives the writes, if anyone eavesdrops.
    fn judge_requests(&mut self, pending: &PendingRequests, answer: &Answer) -> Vec<Written> {
        let served = match answer {
            Answer::Failed { served, .. } => *served,
            Answer::Cut { is_acknowledged: false } => 0,
            Answer::Done | Answer::Cut { .. } => usize::MAX,
        };
        let mut written = Vec::new();
        let mut writes = pending.batch.writes().zip(&pending.writes);
        let mut reads = pending.batch.reads();
        for (index, (direction, address, length)) in pending.batch.requests().enumerate() {
            if direction == Direction::Read {
                let is_given =
                    index < served && !self.is_locked && !matches!(answer, Answer::Cut { .. });
                if let Some((_, output)) = reads.next().filter(|_| is_given) {
                    self.judge_read(address, output.start, length);
                }
            } else if let Some(((_, bytes), &(number, data))) = writes.next() {
                for (address, range) in pieces(address, length) {
                    self.model.write(number, address, &bytes[range.clone()], index < served);
                    if self.eavesdropper.is_some() {
                        let line = LineAddr::containing(address);
                        let whole = bytes[range].as_array().map(|bytes| Line::from(*bytes));
                        written.push(Written {
                            line,
                            data,
                            whole,
                            places: self.machine.locate(line),
                        });
                    }
                }
            }
        }
        written
    }

    /// Judges a read of `length` bytes at `address`, whose data starts at `first` in the output.
    fn judge_read(&mut self, address: u64, first: usize, length: usize) {
        for (address, range) in pieces(address, length) {
            match self.model.read(address, &self.output[first..][range.clone()]) {
                Ok(write) => {
                    self.tally.reads += 1;
                    if !self.is_over {
                        self.notes.push(Note::Gave((range.len() == length).then_some(write)));
                    }
                }
                Err(wrong) => return self.violate(Violation::Read(wrong)),
            }
        }
    }
}
