//! The frames of a connection.

#[cfg(test)]
mod tests;

use serde::{Deserialize, Serialize};

use crate::attest::transport::Message;
use crate::attest::{self, Identity, Link};
use crate::forest::{Root, Shape};
use crate::protocol::{Mode, TransferId, Verdict};
use crate::{Channel, Error};

pub(crate) type Id = TransferId<Identity>;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) enum Frame {
    Hello(Hello),
    /// The start of a transfer. Its body follows.
    Offer(Offer),
    Answer(Id, Verdict),
    Query(Id),
    Ping,
    /// No more offers follow.
    Bye,
}

/// The first frame each way.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) struct Hello {
    /// The dialler's number for the connection, which is the same on each of its links.
    pub(crate) connection: u64,
    pub(crate) is_resumed: bool,
    #[serde(with = "WireChannel")]
    pub(crate) channel: Channel,
    pub(crate) levels: u8,
    pub(crate) enclave: [u8; 32],
    pub(crate) timeout_ms: u64,
}

/// The encoding of a [`Channel`], which is no part of the API.
#[derive(Serialize, Deserialize)]
#[serde(remote = "Channel")]
enum WireChannel {
    Plain,
    Secure,
    Delegation,
}

/// The sealed part of a closure. It says exactly how long the body is, and where each byte goes.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Offer {
    pub(crate) id: Id,
    pub(crate) settled_below: u64,
    pub(crate) mode: Mode,
    pub(crate) label: u64,
    pub(crate) bytes: u64,
    pub(crate) levels: u8,
    pub(crate) failures: u8,
    /// The roots of the object's trees. Only delegation sends any.
    pub(crate) roots: Vec<Root>,
}

impl Message for Frame {
    const VERSION: u8 = 2;
}

impl Offer {
    /// Whether the roots of so many trees are sure to fit one frame.
    pub(crate) fn has_room(trees: usize, shape: &Shape) -> bool {
        const MAX_BYTES_BESIDE_ROOTS: usize = 128;
        const MAX_BYTES_BESIDE_PAGES: usize = 64;
        trees
            <= (Link::MAX_FRAME_BYTES - MAX_BYTES_BESIDE_ROOTS)
                / (MAX_BYTES_BESIDE_PAGES + shape.bitmap_bytes())
    }

    /// Checks that the offer's lengths agree with each other. They must not be used before this.
    pub(crate) fn check(&self, channel: Channel, shape: &Shape) -> Result<(), Error> {
        let fits = match channel {
            Channel::Delegation => {
                self.levels == shape.levels
                    && self.roots.len() as u64 == shape.trees_for(self.bytes)
                    && self.roots.iter().all(|root| root.pages.0.len() == shape.bitmap_bytes())
            }
            Channel::Plain | Channel::Secure => self.roots.is_empty(),
        };
        if fits { Ok(()) } else { Err(malformed()) }
    }
}

pub(crate) fn malformed() -> Error {
    attest::Error::Malformed.into()
}
