//! The migration key, the heap's key, and what is derived from them.

use ring::aead::{AES_128_GCM, Aad, LessSafeKey, Nonce, Tag, UnboundKey};
use ring::hkdf::{HKDF_SHA256, Prk};
use ring::rand::{SecureRandom, SystemRandom};
use sealmem_engine::Keys;
use serde::{Deserialize, Serialize};
use zeroize::Zeroize;

use crate::pages::PAGE;
use crate::{Error, attest};

pub(crate) const TAG_BYTES: usize = 16;

/// The name of one attempt to migrate, or of the one instance that a destination spawns for it.
pub(crate) type Id = [u8; 16];

/// A 256-bit key. It is boxed so that a move leaves no copy behind.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Secret(pub(crate) Box<[u8; 32]>);

/// AES-128-GCM for the pages, or for the metadata buffer, of one migration.
pub(crate) struct Sealer {
    key: LessSafeKey,
    migration: Id,
}

pub(crate) fn random<const N: usize>() -> Result<[u8; N], Error> {
    let mut bytes = [0; N];
    SystemRandom::new().fill(&mut bytes).map(|()| bytes).map_err(failed)
}

impl Secret {
    pub(crate) fn generate() -> Result<Self, Error> {
        let mut secret = Self(Box::default());
        SystemRandom::new().fill(&mut *secret.0).map(|()| secret).map_err(failed)
    }

    pub(crate) fn for_pages(&self) -> Result<Self, Error> {
        self.derive(&[b"pages"])
    }

    pub(crate) fn for_metadata(&self) -> Result<Self, Error> {
        self.derive(&[b"metadata"])
    }

    /// The receipt, which proves to the source that "done" comes from the holder of the key.
    pub(crate) fn receipt(&self) -> Result<[u8; 32], Error> {
        Ok(*self.derive(&[b"control"])?.0)
    }

    pub(crate) fn for_tree(&self, tree: u8) -> Result<Keys, Error> {
        use std::array::from_fn;
        let part = |number| self.derive(&[b"tree", &[tree, number]]);
        let ciphers = part(0)?;
        let hash = [part(1)?, part(2)?];
        Ok(Keys::from_bytes(
            from_fn(|at| ciphers.0[at]),
            from_fn(|at| ciphers.0[16 + at]),
            from_fn(|at| hash[at / 32].0[at % 32]),
        ))
    }

    pub(crate) fn sealer(&self, migration: Id) -> Result<Sealer, Error> {
        let key = UnboundKey::new(&AES_128_GCM, &self.0[..16]).map_err(failed)?;
        Ok(Sealer { key: LessSafeKey::new(key), migration })
    }

    fn derive(&self, info: &[&[u8]]) -> Result<Self, Error> {
        let key = Prk::new_less_safe(HKDF_SHA256, &*self.0);
        let mut derived = Self(Box::default());
        key.expand(info, HKDF_SHA256)
            .and_then(|material| material.fill(&mut *derived.0))
            .map_err(failed)?;
        Ok(derived)
    }
}

impl Drop for Secret {
    fn drop(&mut self) {
        self.0.zeroize();
    }
}

impl Sealer {
    /// Encrypts a page in place, and returns its tag. An unwritten page is sealed with no content, so its absence is
    /// authenticated too.
    pub(crate) fn seal(&self, page: usize, content: &mut [u8]) -> Result<[u8; TAG_BYTES], Error> {
        let (nonce, context) = self.context(page, content.len());
        let tag = self.key.seal_in_place_separate_tag(nonce, context, content).map_err(failed)?;
        tag.as_ref().try_into().map_err(failed)
    }

    pub(crate) fn open(
        &self,
        page: usize,
        content: &mut [u8],
        tag: [u8; TAG_BYTES],
    ) -> Result<(), Error> {
        let (nonce, context) = self.context(page, content.len());
        let opened =
            self.key.open_in_place_separate_tag(nonce, context, Tag::from(tag), content, 0..);
        opened.map(drop).map_err(|_| Error::BadPage { address: (page * PAGE) as u64 })
    }

    fn context(&self, page: usize, length: usize) -> (Nonce, Aad<[u8; 32]>) {
        let mut nonce = [0; 12];
        let mut context = [0; 32];
        nonce[..8].copy_from_slice(&(page as u64).to_le_bytes());
        context[..16].copy_from_slice(&self.migration);
        context[16..24].copy_from_slice(&((page * PAGE) as u64).to_le_bytes());
        context[24..].copy_from_slice(&(length as u64).to_le_bytes());
        (Nonce::assume_unique_for_key(nonce), Aad::from(context))
    }
}

fn failed<T>(_: T) -> Error {
    attest::Error::Crypto.into()
}
