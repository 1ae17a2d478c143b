//! An emulated machine.

use std::fmt;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::files::{self, Existing};
use crate::keys::SecretKey;
use crate::{Error, MachineId};

/// What a factory would fuse into a chip: its key, the manufacturer's certificate for that key, and the key
/// of the authority that it trusts. Here it is a file, from an [`Authority`](crate::Authority).
#[derive(Clone)]
pub struct Machine(pub(crate) Fuses);

#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Fuses {
    pub(crate) version: u32,
    pub(crate) machine_key: SecretKey,
    #[serde(with = "hex")]
    pub(crate) certificate: [u8; 64],
    #[serde(with = "hex")]
    pub(crate) authority: [u8; 32],
}

impl Machine {
    /// Reads its file.
    ///
    /// # Errors
    /// If that is missing, malformed or of a newer version.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, Error> {
        files::read_json(
            path.as_ref(),
            "an authority writes a machine.json in its folder when it first starts",
        )
        .map(Self)
    }

    /// The name by which a peer pins it, and an authority revokes it. It is no secret.
    ///
    /// # Errors
    /// If the cryptography fails.
    pub fn id(&self) -> Result<MachineId, Error> {
        Ok(MachineId(self.0.machine_key.public()?.0))
    }

    /// Writes a new file that only its owner can read.
    ///
    /// # Errors
    /// If it exists already, or cannot be written.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<(), Error> {
        files::write_json(path.as_ref(), &self.0, Existing::Keep)
    }
}

impl fmt::Debug for Machine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Machine").finish_non_exhaustive()
    }
}
