//! The three ways in which an object can travel.

mod baselines;
mod closure;

use std::fmt;

use crate::attest::{LinkReader, LinkWriter};
use crate::forest::{Frame, Shape};
use crate::monitor::{Region, Sealed};
use crate::phase::Observer;
use crate::wire::Offer;
use crate::{Error, MemoryKind, Refusal};

/// How an object's bytes travel. The protocol around them is the same for all.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Channel {
    /// From normal memory to normal memory, **with no protection**.
    Plain,
    /// Out of the sender's trees, through AES-128-GCM, and into new trees at the receiver.
    Secure,
    /// The trees themselves, as they lie in memory.
    #[default]
    Delegation,
}

/// What follows an offer, as both its ends know it.
pub(crate) struct Body<'a> {
    pub(crate) offer: &'a Offer,
    pub(crate) shape: &'a Shape,
    pub(crate) observer: &'a Observer,
}

/// How one channel sends and receives the body of a transfer. The protocol knows nothing else of a channel.
pub(crate) trait Carrier {
    /// Takes a snapshot of what must not change once a transfer has begun.
    fn seal(&self, region: &Region) -> Result<Sealed, Error>;

    /// The body's size on the wire.
    fn bytes(&self, body: &Body<'_>) -> u64;

    /// Sends the body. `frames` are those that `seal` returned.
    fn send(
        &self,
        body: &Body<'_>,
        writer: &mut LinkWriter,
        region: &Region,
        frames: Vec<Frame>,
    ) -> Result<(), Error>;

    /// Receives the body into `region`, and returns whether it is whole and genuine. A refused body is still read to
    /// its
    /// end, so that only its transfer fails. The outer error is the link's.
    fn receive(
        &self,
        body: &Body<'_>,
        reader: &mut LinkReader,
        region: Result<&Region, Refusal>,
    ) -> Result<Result<(), Refusal>, Error>;
}

impl Channel {
    /// Every channel.
    pub const ALL: &[Self] = &[Self::Plain, Self::Secure, Self::Delegation];

    /// Its name in reports.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Plain => "plain",
            Self::Secure => "secure",
            Self::Delegation => "delegation",
        }
    }

    pub(crate) fn carrier(self) -> &'static dyn Carrier {
        match self {
            Self::Plain => &baselines::Plain,
            Self::Secure => &baselines::Secure,
            Self::Delegation => &closure::Closure,
        }
    }

    pub(crate) fn memory(self) -> MemoryKind {
        if self == Self::Plain { MemoryKind::Normal } else { MemoryKind::Secure }
    }
}

impl fmt::Display for Channel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
