//! The messages between a node and the authority. The handshake is the first of the paper's three phases.

use serde::{Deserialize, Serialize};

use crate::keys::{PublicKey, Signature};
use crate::wire::{WireMeasurement, WireRefusal};
use crate::{Measurement, Refusal};

/// The second phase. Its answer is the signature of a [`Report`](crate::evidence::Report).
#[derive(Serialize, Deserialize)]
pub(crate) struct Presentation {
    pub(crate) machine_key: PublicKey,
    pub(crate) certificate: Signature,
}

/// The third phase. Its answer is an [`Admission`], and then the list of revoked machines.
#[derive(Serialize, Deserialize)]
pub(crate) struct Application {
    #[serde(with = "WireMeasurement")]
    pub(crate) measurement: Measurement,
    pub(crate) incarnation: [u8; 16],
    pub(crate) quote: Signature,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Admission {
    pub(crate) node_id: u64,
    /// The authority's signature of the node's [`Credential`](crate::evidence::Credential).
    pub(crate) endorsement: Signature,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Answer<T> {
    Ok(T),
    Err(#[serde(with = "WireRefusal")] Refusal),
}

impl<T> Answer<T> {
    pub(crate) fn into_result(self) -> Result<T, Refusal> {
        match self {
            Self::Ok(message) => Ok(message),
            Self::Err(refusal) => Err(refusal),
        }
    }
}
