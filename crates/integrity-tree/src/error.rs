//! What can go wrong with a tree.

use std::io;

use mee_core::LineAddr;

use crate::Role;

/// Why a tree failed an operation. After any error but [`Uncovered`](Self::Uncovered) it is locked.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
// A tag of one byte is written narrow and copied wide, which stalls every `Ok` on the hot path.
#[repr(u64)]
pub enum Error {
    /// A line from memory does not match its tag: it was altered, moved or replayed.
    #[error("the {role} line at {line} does not match its tag")]
    Mismatch {
        /// What the line holds.
        role: Role,
        /// Where it is.
        line: LineAddr,
    },
    /// A counter has no fresh value left.
    #[error("a counter in the node at {line}, on tree level {level}, is exhausted")]
    Exhausted {
        /// The level of the node that holds the counter.
        level: u8,
        /// Where that node is.
        line: LineAddr,
    },
    /// The store failed.
    #[error("the store failed at {line}")]
    Store {
        /// The line being moved.
        line: LineAddr,
        /// The store's error.
        source: io::Error,
    },
    /// The tree has no counter for that line.
    #[error("line {index} is beyond the {lines} lines that the tree covers")]
    Uncovered {
        /// The line asked for.
        index: u64,
        /// How many lines the tree covers.
        lines: u64,
    },
    /// A policy asked for something that has no meaning.
    #[error("the update policy {0}")]
    Policy(&'static str),
    /// An earlier error locked the tree.
    #[error("the tree is locked by an earlier error")]
    Locked,
}

/// Why a geometry or a cache cannot be built. The message says what would work.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct ShapeError(pub(crate) String);
