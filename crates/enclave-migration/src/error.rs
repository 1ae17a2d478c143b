//! What can go wrong.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;

use sealmem_engine::Size;

use crate::attest;

/// Why an enclave or a migration refused.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A setting is impossible. The text says what would work.
    #[error("{0}")]
    Config(String),
    /// The heap has no gap that is large enough.
    #[error("the heap has no room for {}; free some regions, or make it larger", Size(*.needed_bytes))]
    #[non_exhaustive]
    HeapFull {
        /// The size of the region that was asked for.
        needed_bytes: u64,
    },
    /// The region was freed, or is another heap's.
    #[error("the region is not allocated")]
    NotAllocated,
    /// The range is not within the region. Nothing was read or written.
    #[error("{length} bytes at {offset:#x} do not lie within a region of {size} bytes")]
    #[non_exhaustive]
    OutOfRange {
        /// Where it starts.
        offset: u64,
        /// Its length.
        length: usize,
        /// The size of the region.
        size: u64,
    },
    /// The bytes are lent as a slice, and either that or this access would write them.
    #[error("the region is in use as a slice")]
    Lent,
    /// A tree of the heap failed, as when its memory was altered. It stays locked.
    #[error(transparent)]
    Engine(#[from] sealmem_engine::Error),
    /// The host has no memory or no thread to spare.
    #[error("the host is out of resources: {0}")]
    Host(io::Error),
    /// The kernel does not give what the [fault tracker](crate::Tracker::Fault) needs.
    #[error(
        "the kernel refuses userfaultfd: {0}; it takes Linux 5.11, 4 KiB pages and a seccomp profile that allows it, or use the access tracker"
    )]
    Userfaultfd(io::Error),
    /// The enclave has left, and can never run here again.
    #[error("the enclave has migrated")]
    Migrated,
    /// It is leaving already, or has not wholly arrived.
    #[error("the enclave is in a migration; wait for that to end")]
    Busy,
    /// Its migration failed for this cause, so what had not arrived never will.
    #[error("part of the heap is lost, since {0}")]
    Lost(Arc<Error>),
    /// The globals cannot be encoded, or are not of the type that the destination expects.
    #[error(
        "the globals do not encode or decode; both ends need the same type, and one that postcard supports"
    )]
    Globals,
    /// Attestation or a link failed.
    #[error(transparent)]
    Link(#[from] attest::Error),
    /// A caller got no migration. That is only [reported](crate::Options::on_trouble).
    #[error("turned away {from}: {problem}")]
    #[non_exhaustive]
    TurnedAway {
        /// Its address.
        from: SocketAddr,
        /// Why.
        problem: Box<Error>,
    },
    /// The destination will not go on, for the reason that it gave.
    #[error("the destination refused: {0}")]
    Refused(String),
    /// The destination has run the enclave, and cannot take the rest of it, for the reason that it gave.
    #[error("the destination failed: {0}")]
    Failed(String),
    /// A page was altered in the source's memory. One that the network alters is fetched again.
    #[error("the page at {address:#x} does not verify")]
    #[non_exhaustive]
    BadPage {
        /// Where it starts in the heap.
        address: u64,
    },
    /// The peer sent a genuine message that no such peer would.
    #[error("the peer broke the protocol; use the same sealmem on both ends")]
    Protocol,
    /// The source called it off before the key left.
    #[error("the migration was cancelled")]
    Cancelled,
    /// The source called it off, since the enclave was [paused for too long](crate::Options::max_pause).
    #[error(
        "the enclave was paused for too long, by a call that did not end or a link that did not carry it"
    )]
    PauseTooLong,
    /// The destination was [closed](crate::Destination::close).
    #[error("it is shutting down")]
    Closed,
    /// The links failed, and the same peer did not come back and make progress in time.
    #[error("the peer is gone")]
    PeerGone,
    /// Nothing came in the time that was given.
    #[error("nothing came in time")]
    TimedOut,
}

impl Error {
    /// Whether a migration can go on after this error, with new links. A thread that failed to start may start then.
    pub(crate) fn is_recoverable(&self) -> bool {
        matches!(self, Self::Link(_) | Self::Host(_))
    }
}

impl attest::transport::Trouble for Error {
    fn turned_away(self, from: SocketAddr) -> Self {
        Self::TurnedAway { from, problem: self.into() }
    }
}
