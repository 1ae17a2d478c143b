//! What a model is asked, and how that ends.

use std::fmt;

use sealmem_engine::{Batch, Direction, Line, LineAddr, Manifest};

use crate::{Fields, Value, schema};

/// The input of one step.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Request {
    /// Reads bytes that lie within one line. They are the response.
    Read {
        /// The first byte.
        address: u64,
        /// How many: 1 to 64.
        length: usize,
    },
    /// Writes bytes that lie within one line.
    Write {
        /// The first byte.
        address: u64,
        /// 1 to 64 bytes.
        data: Vec<u8>,
    },
    /// Writes back all dirty metadata, and empties the caches and the write queue.
    Flush,
    /// Cuts the power. The write queue drains, and the caches are lost.
    Crash,
    /// Flushes and then cuts the power, after which any scheme can recover.
    ShutDown,
    /// Restores the power, and runs the scheme's recovery.
    Recover,
    /// For a tree alone: verifies a counter block, which is the response.
    Verify {
        /// Which block.
        leaf: u64,
    },
    /// For a hash tree alone: replaces a counter block, without fetching the old one.
    Update {
        /// Which block.
        leaf: u64,
        /// Its new bytes, in any format.
        block: Line,
    },
    /// For a tree alone: verifies a counter block and advances one counter. The response is the new
    /// block, without any tag.
    Advance {
        /// Which counter, counting through all the blocks.
        counter: u64,
    },
    /// Waits until the earlier writes are persistent. It does nothing unless the policy
    /// [watches fences](Manifest::watches_fences).
    Fence,
    /// Through the back door, replaces what memory holds, as [`Model::poke`](crate::Model::poke) does with no record.
    Poke {
        /// Where.
        line: LineAddr,
        /// What it is to hold.
        content: Line,
    },
    /// The same for the word of the side band that travels with a line.
    PokeSideBand {
        /// That line.
        line: LineAddr,
        /// The new word.
        word: u64,
    },
    /// Through the back door of a flushed model, sets a counter. What it covers keeps its content, and the counters above
    /// it advance. The record has each line and node of the root that a design must be given likewise.
    Preset {
        /// A data line that the counter covers.
        address: u64,
        /// Its level, from 0 for that line's own.
        level: u8,
        /// Its value. A split one is `major << W | minor`.
        counter: u64,
    },
    /// Starts again under the same keys, with a memory of zeros and nothing on chip.
    Reset,
}

impl Request {
    /// Its name in a record.
    pub const fn name(&self) -> &'static str {
        match self {
            Self::Read { .. } => "read",
            Self::Write { .. } => "write",
            Self::Flush => "flush",
            Self::Crash => "crash",
            Self::ShutDown => "shut_down",
            Self::Recover => "recover",
            Self::Verify { .. } => "verify",
            Self::Update { .. } => "update",
            Self::Advance { .. } => "advance",
            Self::Fence => "fence",
            Self::Poke { .. } => "poke",
            Self::PokeSideBand { .. } => "poke_side_band",
            Self::Preset { .. } => "preset",
            Self::Reset => "reset",
        }
    }

    /// The fields that it gives its record.
    pub(crate) fn fields(&self) -> Fields {
        let fields = Fields::of(&schema::RECORD).with("request", Value::Name(self.name()));
        match self {
            Self::Read { address, length } => {
                fields.with("address", *address).with("length", *length)
            }
            Self::Write { address, data } => fields
                .with("address", *address)
                .with("length", data.len())
                .with("data_bytes", &data[..]),
            Self::Verify { leaf: index } | Self::Advance { counter: index } => {
                fields.with("index", Value::Count(*index))
            }
            Self::Update { leaf, block } => {
                fields.with("index", Value::Count(*leaf)).with("data_bytes", *block)
            }
            Self::Poke { line, content } => {
                fields.with("address", *line).with("data_bytes", *content)
            }
            Self::PokeSideBand { line, word } => {
                fields.with("address", *line).with("data_bytes", &word.to_le_bytes()[..])
            }
            Self::Preset { address, level, .. } => {
                fields.with("address", *address).with("index", *level)
            }
            _ => fields,
        }
    }

    /// The reads and writes of `batch`, in order, with its fences if the scheme of `manifest` watches them.
    pub fn all_in<'a>(
        batch: &'a Batch,
        manifest: &Manifest,
    ) -> impl Iterator<Item = Self> + use<'a> {
        let watches_fences = manifest.watches_fences;
        let mut fences = batch.fences().iter().filter(move |_| watches_fences).peekable();
        let mut requests = batch.requests();
        let mut writes = batch.writes();
        let mut served = 0;
        std::iter::from_fn(move || {
            if fences.next_if(|before| **before <= served).is_some() {
                return Some(Self::Fence);
            }
            served += 1;
            Some(match requests.next()? {
                (Direction::Read, address, length) => Self::Read { address, length },
                (Direction::Write, address, _) => {
                    Self::Write { address, data: writes.next()?.1.to_vec() }
                }
            })
        })
    }
}

/// How a step ended. It displays as its [name](Self::name).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum StepOutcome {
    /// The request was served.
    Ok,
    /// Memory failed a check, in a request or in recovery. The model is now locked.
    Violation,
    /// A counter has no fresh value left. The model is now locked.
    Exhausted,
    /// An earlier step locked the model, or it is a write after a crash that may have lost counters.
    Locked,
    /// The scheme has no recovery from a crash. The power stays off.
    Unrecoverable,
}

impl StepOutcome {
    /// Its name in a record.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Ok => "ok",
            Self::Violation => "violation",
            Self::Exhausted => "exhausted",
            Self::Locked => "locked",
            Self::Unrecoverable => "unrecoverable",
        }
    }
}

impl fmt::Display for StepOutcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
