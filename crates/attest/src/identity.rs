//! Who a node is, and what it runs.

use std::fmt;
use std::str::FromStr;

use ring::digest::{SHA256, digest};
use serde::{Deserialize, Serialize};

/// One boot of one node. A node that starts again is another.
///
/// Protocols over a link name their parties by it, so it has `serde`'s traits. That encoding is the wire's, and
/// changes only with the wire's version. One that was decoded proves nothing: only a [`Peer`] does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Identity {
    pub(crate) node_id: u64,
    pub(crate) incarnation: [u8; 16],
}

/// The SHA-256 of some software. It displays in hex, and the default is that of the name `sealmem`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Measurement(pub(crate) [u8; 32]);

/// The public key of a [`Machine`](crate::Machine), which lasts as long as that does. It displays and parses as 64 hex digits.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct MachineId(pub(crate) [u8; 32]);

/// A node that has proved who it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Peer {
    pub(crate) identity: Identity,
    pub(crate) measurement: Measurement,
    pub(crate) machine: MachineId,
}

impl Identity {
    /// The number that the authority gave it, and gives to no other.
    pub fn node_id(&self) -> u64 {
        self.node_id
    }
}

impl Measurement {
    /// The measurement of `software`, which may be its image or just its name.
    pub fn of(software: impl AsRef<[u8]>) -> Self {
        let mut bytes = [0; 32];
        bytes.copy_from_slice(digest(&SHA256, software.as_ref()).as_ref());
        Self(bytes)
    }

    /// The measurement whose SHA-256 is known already.
    pub const fn from_bytes(digest: [u8; 32]) -> Self {
        Self(digest)
    }

    /// Its SHA-256.
    pub const fn as_bytes(&self) -> &[u8; 32] {
        &self.0
    }
}

impl Peer {
    /// The peer's identity.
    pub fn identity(&self) -> Identity {
        self.identity
    }

    /// The software that the peer attested to.
    pub fn measurement(&self) -> Measurement {
        self.measurement
    }

    /// The machine that the peer runs on.
    pub fn machine(&self) -> MachineId {
        self.machine
    }
}

impl FromStr for MachineId {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        hex::FromHex::from_hex(text).map(Self).map_err(|_| "a machine's id is 64 hex digits")
    }
}

impl fmt::Display for MachineId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&hex::encode(self.0))
    }
}

impl fmt::Debug for MachineId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "MachineId({self})")
    }
}

impl Default for Measurement {
    fn default() -> Self {
        Self::of("sealmem")
    }
}

impl fmt::Display for Identity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "node {}", self.node_id)
    }
}

impl fmt::Display for Measurement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&hex::encode(self.0))
    }
}

impl fmt::Debug for Measurement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Measurement({self})")
    }
}
