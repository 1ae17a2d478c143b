//! The frames of a migration.

#[cfg(test)]
mod tests;

use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use crate::attest::transport::Message;
use crate::attest::{LinkReader, LinkWriter};
use crate::batch::Wrapping;
use crate::keys::{Id, Secret};
use crate::pages::Pages;
use crate::protocol::Status;
use crate::{Error, Method};

pub(crate) const MOST_WANTED_SPANS: usize = 1 << 16;
/// Of the metadata buffer, of the globals, and of the untrusted state.
pub(crate) const MOST_BLOB_BYTES: usize = 256 << 20;
/// Each frame of those shows that a slow link still makes progress.
pub(crate) const BLOB_FRAME_BYTES: usize = 256 << 10;
/// An end that is busy says so this often, which is within the least timeout.
pub(crate) const PING_INTERVAL: Duration = Duration::from_millis(50);
const LONGEST_FAREWELL: Duration = Duration::from_secs(1);

#[derive(Serialize, Deserialize)]
pub(crate) enum Frame {
    Hello(Hello),
    /// The answer to a hello that was put through.
    Welcome,
    /// The destination cannot go on. It promises nothing about whether the enclave has run.
    Failed(String),
    /// Any but the last two, which have frames of their own.
    Status {
        instance: Id,
        status: Status,
    },
    /// Only the key gives the receipt.
    Done {
        instance: Id,
        receipt: [u8; 32],
    },
    /// That instance has not run, and never will.
    Refused {
        instance: Id,
        reason: String,
    },
    /// It lets stop-and-copy's pages be restored as they come. They cannot run without the metadata buffer.
    PageKey {
        key: Secret,
        pages: usize,
    },
    /// The sealed buffer, the globals and the untrusted state follow, in frames. The fingerprint is of the globals' type.
    Metadata {
        lengths: [usize; 3],
        fingerprint: u64,
    },
    Key(Secret),
    Want(Want),
    /// A thread waits for the `spans`, and their `neighbours` would be welcome.
    Fault {
        spans: Vec<Pages>,
        neighbours: Vec<Pages>,
        wrapping: Wrapping,
    },
    /// Their lines follow, in a frame.
    Nodes(Group),
    /// Their content follows. Those that are not `written` have none.
    Pages {
        pages: Pages,
        written: u64,
        wrapping: Wrapping,
    },
    /// The same for pre-copy, raw, with the counters of each.
    Early(Pages),
    /// Of a round, or of what was wanted.
    End,
    Ping,
    /// A ping from a destination that has taken more of the enclave since the last.
    Progress,
    Bye,
}

/// What the source is to push.
#[derive(Serialize, Deserialize)]
pub(crate) struct Want {
    pub(crate) spans: Vec<Pages>,
    /// Only those that have changed since they were sent early.
    pub(crate) only_changed: bool,
    pub(crate) wrapping: Wrapping,
}

/// The source's first frame on each link.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Hello {
    pub(crate) migration: Id,
    pub(crate) purpose: Purpose,
    #[serde(with = "WireMethod")]
    pub(crate) method: Method,
    pub(crate) enclave: [u8; 32],
    pub(crate) capacity_bytes: u64,
    pub(crate) committed_bytes: u64,
    pub(crate) is_plain: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Purpose {
    /// It is dialled first, and waits for its main link.
    Faults,
    Begin,
    Resume,
    Cancel,
}

/// The encoding of a [`Method`], which is no part of the API.
#[derive(Serialize, Deserialize)]
#[serde(remote = "Method")]
enum WireMethod {
    StopAndCopy,
    PostCopy,
    RootHandoff,
    PreCopy,
}

/// Nodes that travel together: all that have one parent, since its overflow changes them all, or the leaves of
/// one span.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Group {
    pub(crate) tree: usize,
    pub(crate) level: usize,
    pub(crate) index: usize,
}

/// It keeps a link from timing out during long work.
pub(crate) struct Pulse(Instant);

impl Message for Frame {
    const VERSION: u8 = 2;
}

impl Pulse {
    pub(crate) fn new() -> Self {
        Self(Instant::now())
    }

    pub(crate) fn beat(&mut self, writer: &mut LinkWriter) -> Result<(), Error> {
        if self.0.elapsed() >= PING_INTERVAL {
            self.0 = Instant::now();
            Frame::Ping.send(writer)?;
        }
        Ok(())
    }
}

/// After a last word. Hanging up at once could end the peer's other link first, and it would never read that.
pub(crate) fn await_hang_up(reader: &mut LinkReader) {
    let (started, mut scrap) = (Instant::now(), [0; 16]);
    while reader.receive_raw(&mut scrap).is_ok() && started.elapsed() < LONGEST_FAREWELL {}
}
