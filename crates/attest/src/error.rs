//! What can go wrong.

use std::io;
use std::net::SocketAddr;
use std::path::PathBuf;

/// Why attestation or a link failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The other side refused this one.
    #[error("the other side refused this node: {0}")]
    Refused(Refusal),
    /// This side refused the other.
    #[error("the other side was refused: {0}")]
    Untrusted(Refusal),
    /// The authority's key is not the one that the machine knows.
    #[error("that authority did not make this machine; use a machine file from its folder")]
    UnknownAuthority,
    /// Nothing answered.
    #[error("cannot connect to {address}: {problem}")]
    #[non_exhaustive]
    Connect {
        /// Where it was tried.
        address: SocketAddr,
        /// What came of it.
        problem: io::Error,
    },
    /// The address cannot be listened on.
    #[error("cannot listen on {address}: {problem}")]
    #[non_exhaustive]
    Listen {
        /// That address.
        address: SocketAddr,
        /// What came of it.
        problem: io::Error,
    },
    /// The other side hung up.
    #[error("the link was closed")]
    Closed,
    /// The other side was silent, or too slow, for longer than the timeout.
    #[error("the link timed out")]
    TimedOut,
    /// The socket failed in another way.
    #[error("the link failed: {0}")]
    Io(io::Error),
    /// The TLS handshake failed.
    #[error("the handshake failed: {0}")]
    Handshake(String),
    /// A frame was altered, replayed or out of order.
    #[error("a frame does not verify")]
    Forged,
    /// A frame is longer than is allowed. Nothing was allocated for it.
    #[error("a frame of {bytes} bytes is over the limit of {limit}")]
    #[non_exhaustive]
    Oversized {
        /// Its length.
        bytes: usize,
        /// The most that was allowed.
        limit: usize,
    },
    /// A genuine frame does not hold the message that was due.
    #[error("a message is malformed")]
    Malformed,
    /// The other side has another version of a protocol.
    #[error("the peer speaks version {theirs}, not {ours}; use the same sealmem on both ends")]
    #[non_exhaustive]
    Version {
        /// This side's.
        ours: u8,
        /// The other's.
        theirs: u8,
    },
    /// The listener is closed, or too many callers wait to be accepted.
    #[error("the listener takes no more callers")]
    NotAccepting,
    /// A caller failed, and so did more than can be reported one by one.
    #[error("{error}; {others} more callers failed too")]
    #[non_exhaustive]
    AmongOthers {
        /// Why this one failed.
        error: Box<Error>,
        /// How many were left out since the last report.
        others: u64,
    },
    /// A file cannot be read, or holds something else.
    #[error("{}: {problem}", path.display())]
    #[non_exhaustive]
    BadFile {
        /// That file.
        path: PathBuf,
        /// The line, the cause and the remedy.
        problem: String,
    },
    /// A file cannot be written.
    #[error("cannot write {}: {problem}", path.display())]
    #[non_exhaustive]
    Unwritable {
        /// That file.
        path: PathBuf,
        /// What came of it.
        problem: io::Error,
    },
    /// Another authority is running from the folder.
    #[error("another authority is using {}; stop it, or choose another folder", .0.display())]
    InUse(PathBuf),
    /// The operating system gave no random bytes, or a primitive refused its input.
    #[error("the cryptography failed")]
    Crypto,
}

/// Why a node is not believed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Refusal {
    /// Its machine's certificate is not the manufacturer's.
    #[error("its machine is not from the authority's manufacturer")]
    Machine,
    /// Its quote is not for this session, or not by its machine.
    #[error("its quote is not for this session")]
    Quote,
    /// Its software is not on the allow-list.
    #[error("its measurement is not on the authority's allow-list")]
    Measurement,
    /// Its credential is not from this node's authority.
    #[error("it has not attested to the same authority")]
    Credential,
    /// The authority could not record a new node id, or read which machines are revoked.
    #[error("the authority cannot read or save its state")]
    Unavailable,
    /// Its machine was [revoked](crate::Authority::revoke).
    #[error("its machine is revoked")]
    Revoked,
    /// It attested to other software than its peer expects.
    #[error("it runs other software than is expected; start both nodes with the same software")]
    OtherSoftware,
    /// Its machine is none of those that its peer has pinned.
    #[error("its machine is not one that was pinned")]
    OtherMachine,
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        use io::ErrorKind::{
            BrokenPipe, ConnectionAborted, ConnectionReset, TimedOut, UnexpectedEof, WouldBlock,
        };
        match error.kind() {
            BrokenPipe | ConnectionAborted | ConnectionReset | UnexpectedEof => Self::Closed,
            TimedOut | WouldBlock => Self::TimedOut,
            _ => Self::Io(error),
        }
    }
}
