//! What an authority keeps across restarts.

use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::evidence::Certificate;
use crate::files::{self, Existing};
use crate::keys::SecretKey;
use crate::machine::Fuses;
use crate::{Error, Machine};

const FILE: &str = "authority.json";

/// The content of `authority.json`. It holds the emulated manufacturer's key too.
#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct AuthorityFile {
    version: u32,
    pub(super) authority_key: SecretKey,
    pub(super) manufacturer_key: SecretKey,
    next_node_id: u64,
}

impl AuthorityFile {
    pub(super) fn open(folder: &Path) -> Result<Self, Error> {
        if !folder.join(FILE).exists() {
            let authority_key = SecretKey::generate()?;
            let manufacturer_key = SecretKey::generate()?;
            let state =
                Self { version: files::VERSION, authority_key, manufacturer_key, next_node_id: 1 };
            files::write_json(&folder.join(FILE), &state, Existing::Keep)?;
        }
        Self::read(folder)
    }

    pub(super) fn read(folder: &Path) -> Result<Self, Error> {
        // An older copy of the file would give out its node ids again.
        files::read_json(
            &folder.join(FILE),
            "start an authority in a new folder, and give its machines to the nodes",
        )
    }

    /// Issues the next node id. The counter is saved first, so that a crash cannot reuse the id.
    pub(super) fn issue_node_id(&mut self, folder: &Path) -> Result<u64, Error> {
        let node_id = self.next_node_id;
        let path = folder.join(FILE);
        let spent = || Error::BadFile {
            path: path.clone(),
            problem: "it has no node id left; start a new authority".into(),
        };
        self.next_node_id = node_id.checked_add(1).ok_or_else(spent)?;
        files::write_json(&path, self, Existing::Replace).map(|()| node_id)
    }

    pub(super) fn manufacture(&self) -> Result<Machine, Error> {
        let machine_key = SecretKey::generate()?;
        let certificate =
            self.manufacturer_key.sign(&Certificate(machine_key.public()?))?.to_bytes();
        Ok(Machine(Fuses {
            version: files::VERSION,
            machine_key,
            certificate,
            authority: self.authority_key.public()?.0,
        }))
    }
}
