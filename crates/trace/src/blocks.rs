//! Cutting a stream into blocks of whole lines.

use std::io::{self, Read};

use crate::unpack::Stream;

/// The longest line. A block has room for just one such, which is what enforces the limit.
pub(crate) const MAX_LINE_BYTES: usize = 64 << 10;
const BLOCK_BYTES: usize = MAX_LINE_BYTES + "\r\n".len();

/// Why a stream stopped before its end. It comes after all the whole lines before it.
#[derive(Debug)]
pub(crate) enum StreamFault {
    LongLine,
    Read(io::Error),
}

pub(crate) struct Blocks {
    stream: Stream,
    /// The start of a line whose end has not been read.
    carried: Vec<u8>,
    ended: bool,
    fault: Option<StreamFault>,
}

impl Blocks {
    pub(crate) fn new(stream: Stream) -> Self {
        Self { stream, carried: Vec::new(), ended: false, fault: None }
    }

    /// Replaces `block` with the next lines, each ending in a newline, unless there are no more.
    pub(crate) fn next(&mut self, block: &mut Vec<u8>) -> bool {
        if self.ended {
            block.clear();
            return false;
        }
        self.read_into(block);
        end_lines_at_lone_returns(block);
        if self.ended && self.fault.is_none() && block.last().is_some_and(|last| *last != b'\n') {
            block.push(b'\n');
        }
        let whole = memchr::memrchr(b'\n', block).map_or(0, |last| last + 1);
        self.carried.extend_from_slice(&block[whole..]);
        block.truncate(whole);
        if whole == 0 && !self.ended {
            self.ended = true;
            self.fault = Some(StreamFault::LongLine);
        }
        whole > 0
    }

    /// The bytes after the last whole line.
    pub(crate) fn remainder(&self) -> &[u8] {
        &self.carried
    }

    /// Why the lines ran out, if the stream did not simply end.
    pub(crate) fn take_fault(&mut self) -> Option<StreamFault> {
        self.fault.take()
    }

    fn read_into(&mut self, block: &mut Vec<u8>) {
        // What the block held is overwritten, so that only its end has to be zeroed.
        block.resize(BLOCK_BYTES, 0);
        let mut filled = self.carried.len();
        block[..filled].copy_from_slice(&self.carried);
        self.carried.clear();
        while filled < BLOCK_BYTES && !self.ended {
            match self.stream.read(&mut block[filled..]) {
                Ok(0) => self.ended = true,
                Ok(count) => filled += count,
                Err(error) => {
                    self.ended = true;
                    self.fault = Some(StreamFault::Read(error));
                }
            }
        }
        block.truncate(filled);
    }
}

/// Turns each lone carriage return into a newline. Old Macs, and Excel on new ones, end lines that
/// way.
fn end_lines_at_lone_returns(block: &mut [u8]) {
    let Some(first) = memchr::memchr(b'\r', block) else { return };
    for at in first..block.len() - 1 {
        if block[at] == b'\r' && block[at + 1] != b'\n' {
            block[at] = b'\n';
        }
    }
}
