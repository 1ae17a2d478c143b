//! The paper's metadata buffer: what an enclave's pages are of no use without.

use serde::{Deserialize, Serialize};
use zeroize::Zeroizing;

use crate::Error;
use crate::attest::transport::encode_after;
use crate::heap::{Roots, Table};
use crate::keys::{Id, Secret, TAG_BYTES};

#[derive(Serialize, Deserialize)]
pub(crate) struct Metadata {
    /// The allocator's table, which fixes the pages to expect.
    pub(crate) table: Table,
    /// The heap's roots, if the method moves them.
    pub(crate) roots: Option<Roots>,
}

impl Metadata {
    /// Encrypts the buffer. Call it only once for each key, since the nonce is fixed.
    pub(crate) fn seal(&self, key: &Secret, migration: Id) -> Result<Vec<u8>, Error> {
        let mut sealed = encode_after(&[0; TAG_BYTES], self)?;
        let (tag, content) = sealed.split_at_mut(TAG_BYTES);
        tag.copy_from_slice(&key.for_metadata()?.sealer(migration)?.seal(0, content)?);
        Ok(std::mem::take(&mut sealed))
    }

    pub(crate) fn open(sealed: Vec<u8>, key: &Secret, migration: Id) -> Result<Self, Error> {
        let mut sealed = Zeroizing::new(sealed);
        let (tag, content) = sealed.split_first_chunk_mut().ok_or(Error::Protocol)?;
        key.for_metadata()?
            .sealer(migration)?
            .open(0, content, *tag)
            .map_err(|_| Error::Protocol)?;
        postcard::from_bytes(content).map_err(|_| Error::Protocol)
    }
}
