//! How public types travel, kept apart from them so that their encoding is no part of the API.

#[cfg(test)]
mod tests;

use serde::{Deserialize, Serialize};

use crate::{Measurement, Refusal};

#[derive(Serialize, Deserialize)]
#[serde(remote = "Measurement")]
pub(crate) struct WireMeasurement([u8; 32]);

#[derive(Serialize, Deserialize)]
#[serde(remote = "Refusal")]
pub(crate) enum WireRefusal {
    Machine,
    Quote,
    Measurement,
    Credential,
    Unavailable,
    Revoked,
    OtherSoftware,
    OtherMachine,
}
