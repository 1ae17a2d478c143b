//! The frames of a migration.

#[cfg(test)]
mod tests;

use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use crate::attest::transport::Message;
use crate::attest::{LinkReader, LinkWriter};
use crate::keys::{Id, Secret};
use crate::pages::Pages;
use crate::protocol::Status;
use crate::wrapping::Wrapping;
use crate::{Error, Method};

pub(crate) const MAX_WANTED_SPANS: usize = 1 << 16;
/// The size limit of each blob: the metadata buffer, the globals and the untrusted state.
pub(crate) const MAX_BLOB_BYTES: usize = 256 << 20;
/// The frame size for blobs. Each frame shows that a slow link still makes progress.
pub(crate) const BLOB_FRAME_BYTES: usize = 256 << 10;
/// How often a busy end pings. It is shorter than the shortest timeout.
pub(crate) const PING_INTERVAL: Duration = Duration::from_millis(50);
const HANG_UP_TIMEOUT: Duration = Duration::from_secs(1);

#[derive(Serialize, Deserialize)]
pub(crate) enum Frame {
    Hello(Hello),
    /// The answer to a hello that was accepted.
    Welcome,
    /// The destination cannot go on. It promises nothing about whether the enclave has run.
    Failed(String),
    /// An instance's status, other than `Done` and `Refused`, which have frames of their own.
    Status {
        instance: Id,
        status: Status,
    },
    /// The instance has verified every page. Only a holder of the key can compute the receipt.
    Done {
        instance: Id,
        receipt: [u8; 32],
    },
    /// That instance has not run, and never will.
    Refused {
        instance: Id,
        reason: String,
    },
    /// The key that lets stop-and-copy's pages be restored as they come. They cannot run without the metadata buffer.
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
    /// A group of tree nodes. Their lines follow in a frame.
    Nodes(Group),
    /// Some pages. Their content follows, except for those that are not `written`.
    Pages {
        pages: Pages,
        written: u64,
        wrapping: Wrapping,
    },
    /// Some pages of a pre-copy round. Their content and counters follow, raw.
    Early(Pages),
    /// The end of a pre-copy round, or of a push.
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
    /// Whether to push only the pages that have changed since they were sent early.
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
    /// The fault link. It is dialled first, and waits for its main link.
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

/// Sends pings that keep a link from timing out during long work.
pub(crate) struct KeepAlive(Instant);

impl Message for Frame {
    const VERSION: u8 = 2;
}

impl KeepAlive {
    pub(crate) fn new() -> Self {
        Self(Instant::now())
    }

    pub(crate) fn ping_if_due(&mut self, writer: &mut LinkWriter) -> Result<(), Error> {
        if self.0.elapsed() >= PING_INTERVAL {
            self.0 = Instant::now();
            Frame::Ping.send(writer)?;
        }
        Ok(())
    }
}

/// Waits briefly for the peer to hang up after our final frame. Hanging up first could end the peer's other link before
/// it has read that frame.
pub(crate) fn await_hang_up(reader: &mut LinkReader) {
    let started = Instant::now();
    let mut scrap = [0; 16];
    while reader.receive_raw(&mut scrap).is_ok() && started.elapsed() < HANG_UP_TIMEOUT {}
}
