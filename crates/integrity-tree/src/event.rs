//! What observers hear.

use std::fmt;

use mee_core::{LineAddr, Nonce};

/// Which way a line moves.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Direction {
    /// From memory to the chip.
    Read,
    /// From the chip to memory.
    Write,
}

/// What a line in memory holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Role {
    /// The user's data.
    Data,
    /// The tags of data lines.
    Mac,
    /// A tree node of this level. Level 0 holds the counters of data lines.
    Tree(u8),
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Data => f.write_str("data"),
            Self::Mac => f.write_str("MAC"),
            Self::Tree(level) => write!(f, "tree level {level}"),
        }
    }
}

/// One step of the modelled hardware.
///
/// A line that was never written gives the same transfers, pads and tags as any other, because
/// hardware fetches before it knows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Event {
    /// A request for one line arrives. The events up to the next request belong to it.
    Request {
        /// Whether it reads or writes.
        direction: Direction,
        /// The line asked for.
        line: LineAddr,
    },
    /// A line crosses the bus.
    Transfer {
        /// Which way.
        direction: Direction,
        /// What it holds.
        role: Role,
        /// Where it is.
        line: LineAddr,
    },
    /// A line is encrypted for a write or decrypted after a read.
    Pad {
        /// Which of the two.
        direction: Direction,
        /// The pad's nonce.
        nonce: Nonce,
    },
    /// A tag is computed, to be stored for a write or compared after a read.
    Tag {
        /// Which of the two.
        direction: Direction,
        /// What the tagged line holds.
        role: Role,
        /// The tag's nonce.
        nonce: Nonce,
    },
    /// A data line that is being read turns out never to have been written.
    Blank,
    /// The metadata cache is asked for a node.
    Lookup {
        /// The node's level.
        level: u8,
        /// Whether it was there.
        hit: bool,
    },
    /// A node leaves the metadata cache to make room.
    Eviction {
        /// The node's level.
        level: u8,
        /// Whether it had to be written back.
        dirty: bool,
    },
}

/// Hears every [`Event`], in order. It cannot change a result.
///
/// `()` is the observer that costs nothing, a `Vec<Event>` records, and a pair tells both.
pub trait Observer {
    /// Called as `event` happens.
    fn observe(&mut self, event: Event);
}

impl Observer for () {
    #[inline(always)]
    fn observe(&mut self, _: Event) {}
}

impl Observer for Vec<Event> {
    fn observe(&mut self, event: Event) {
        self.push(event);
    }
}

impl<A: Observer, B: Observer> Observer for (A, B) {
    #[inline(always)]
    fn observe(&mut self, event: Event) {
        self.0.observe(event);
        self.1.observe(event);
    }
}
