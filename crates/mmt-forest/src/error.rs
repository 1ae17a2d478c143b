//! What can go wrong.

use std::io;
use std::net::SocketAddr;

use sealmem_engine::Size;

use crate::{MemoryKind, Refusal, attest};

/// Why a forest, a monitor or a connection refused.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A setting is impossible. The text says what would work.
    #[error("{0}")]
    Config(String),
    /// The buffer pool has too little left.
    #[error("the buffer pool has {} free and {} is needed; free some objects, or make the pool larger", Size(*.free_bytes), Size(*.needed_bytes))]
    #[non_exhaustive]
    PoolFull {
        /// In whole trees.
        needed_bytes: u64,
        /// What it has.
        free_bytes: u64,
    },
    /// The chip has too few roots left.
    #[error(
        "the chip has room for {free} more roots and {needed} are needed; free some objects, or use trees of more levels"
    )]
    #[non_exhaustive]
    RootsFull {
        /// One for each tree.
        needed: usize,
        /// What it has.
        free: usize,
    },
    /// The host has no memory or no thread to spare.
    #[error("the host is out of resources: {0}")]
    Host(io::Error),
    /// The range is not within the object, or the physical memory. Nothing was read or written.
    #[error("{length} bytes at {offset:#x} do not lie within {size} bytes")]
    #[non_exhaustive]
    OutOfRange {
        /// Where it starts.
        offset: u64,
        /// Its length.
        length: usize,
        /// The size of the whole.
        size: u64,
    },
    /// The host's software may use only normal memory.
    #[error("{address:#x} is in {kind}, which the host may not use")]
    #[non_exhaustive]
    Denied {
        /// The first such address.
        address: u64,
        /// What is there.
        kind: MemoryKind,
    },
    /// A tree failed, as when its memory was altered. It stays locked.
    #[error(transparent)]
    Engine(#[from] sealmem_engine::Error),
    /// The object was revoked or has moved, or its enclave was destroyed.
    #[error("the object or its enclave is gone")]
    Revoked,
    /// The object belongs to another enclave.
    #[error("the object belongs to another enclave; assign it first")]
    NotOwner,
    /// The object is being sent.
    #[error("the object is being sent; wait for that to end")]
    Busy,
    /// The plain channel carries only normal memory, and the others only secure memory.
    #[error("this channel does not carry {0}; allocate from the connection")]
    WrongMemory(MemoryKind),
    /// The object's roots do not fit one frame.
    #[error("the object has too many trees for one transfer; send it in parts")]
    TooManyTrees,
    /// Attestation or the link failed.
    #[error(transparent)]
    Link(#[from] attest::Error),
    /// A caller got no connection.
    #[error("turned away {from}: {problem}")]
    #[non_exhaustive]
    TurnedAway {
        /// Its address.
        from: SocketAddr,
        /// Why.
        problem: Box<Error>,
    },
    /// The two ends are not set up alike.
    #[error("the peer {0}")]
    Mismatch(String),
    /// The peer's enclave is not like this one, or not the one that [was asked for](crate::Options::peer_enclave).
    #[error("the peer runs another enclave, whose measurement is {0}")]
    WrongEnclave(attest::Measurement),
    /// This end refused a transfer. That is only [reported](crate::Options::on_trouble).
    #[error("refused a transfer: {0}")]
    Declined(Refusal),
    /// The receiver has refused this transfer for good. It can be sent again.
    #[error("the receiver refused it: {0}")]
    Refused(Refusal),
    /// The link or the connection ended, or the object was revoked, before anything of it had left.
    #[error("it was cancelled before it left")]
    Cancelled,
    /// The transfer left, and nobody can tell whether it arrived.
    #[error("nobody can tell whether it arrived")]
    InDoubt,
    /// The peer closed the connection.
    #[error("the peer closed the connection")]
    Closed,
    /// The link failed, and the same peer did not come back in time.
    #[error("the peer is gone")]
    PeerGone,
    /// Nothing came in the time that was given.
    #[error("nothing came in time")]
    TimedOut,
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        Self::Host(error)
    }
}

impl attest::transport::Trouble for Error {
    fn turned_away(self, from: SocketAddr) -> Self {
        Self::TurnedAway { from, problem: self.into() }
    }
}

impl Refusal {
    /// What a sender is told of its receiver's `error`.
    pub(crate) fn of(error: &Error) -> Self {
        match error {
            Error::Engine(_) => Self::BadClosure,
            Error::Revoked => Self::Closed,
            _ => Self::NoRoom,
        }
    }
}
