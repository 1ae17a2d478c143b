//! The caller's key, and those that derive from it.

use std::fmt;

use hkdf::Hkdf;
use hmac::{Hmac, KeyInit, Mac as _};
use sha2::Sha256;
use zeroize::Zeroizing;

use crate::Error;

const KEY_BYTES: usize = 32;

/// 128 random bits that name a file.
pub(crate) type Id = [u8; 16];
/// The first half of an HMAC-SHA-256.
pub(crate) type Mac = [u8; 16];

/// 32 uniformly random bytes, and not a password. It may serve many files. It is wiped on drop and
/// `Debug` does not show it.
#[derive(Clone)]
pub struct Key(Box<Zeroizing<[u8; KEY_BYTES]>>);

impl Key {
    /// The key that is these bytes.
    pub fn from_bytes(bytes: [u8; KEY_BYTES]) -> Self {
        Self(Box::new(Zeroizing::new(bytes)))
    }

    /// A new key from the operating system.
    ///
    /// # Errors
    /// If there are no random bytes.
    pub fn generate() -> Result<Self, Error> {
        let mut key = Self::from_bytes([0; KEY_BYTES]);
        fill_randomly(&mut **key.0).map(|()| key)
    }

    /// The key in a key file: exactly 32 raw bytes, or else [hex](Self::from_hex).
    ///
    /// # Errors
    /// If it is neither. Raw bytes that are all text are taken for a password, and refused; one random
    /// key in 2⁴⁴ is.
    pub fn parse(content: &[u8]) -> Result<Self, KeyError> {
        let is_text =
            content.iter().all(|byte| byte.is_ascii_graphic() || byte.is_ascii_whitespace());
        match content.try_into() {
            Ok(bytes) if !is_text => Ok(Self::from_bytes(bytes)),
            Ok(_) => Err(KeyError(Flaw::Text)),
            Err(_) => Self::from_hex(content),
        }
    }

    /// The key that is 64 hex digits. White space among them is ignored.
    ///
    /// # Errors
    /// If it is anything else.
    pub fn from_hex(text: impl AsRef<[u8]>) -> Result<Self, KeyError> {
        let text = text.as_ref();
        let not_hex = || KeyError(Flaw::Bytes(text.len()));
        let decoded = sealmem_files::read_text(text, u64::MAX).map_err(|_| not_hex())?;
        let mut digits = Zeroizing::new(decoded.into_bytes());
        digits.retain(|byte| !byte.is_ascii_whitespace());
        if !digits.iter().all(u8::is_ascii_hexdigit) {
            return Err(not_hex());
        }
        let mut key = Self::from_bytes([0; KEY_BYTES]);
        hex::decode_to_slice(&*digits, &mut **key.0)
            .map_err(|_| KeyError(Flaw::Digits(digits.len())))?;
        Ok(key)
    }

    /// Whether its bytes are all the same, as when a buffer was never filled. No new store takes such a key.
    pub fn is_constant(&self) -> bool {
        self.0.iter().all(|byte| *byte == self.0[0])
    }

    /// Its bytes, to be kept somewhere safe.
    pub fn expose(&self) -> &[u8; KEY_BYTES] {
        &self.0
    }
}

impl fmt::Debug for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Key").finish_non_exhaustive()
    }
}

/// Why some bytes are not a [`Key`]. It shows none of them.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error(transparent)]
pub struct KeyError(Flaw);

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
enum Flaw {
    #[error("it has {0} hex digits, and a key has 64")]
    Digits(usize),
    #[error("it has {0} bytes, and they are not all hex digits")]
    Bytes(usize),
    #[error("its 32 bytes are text, and not random")]
    Text,
}

/// The keys of one file in one version of the format: HKDF-SHA-256 of the caller's key, salted with the
/// file's id.
#[derive(Clone)]
pub(crate) struct FileKeys {
    hkdf: Box<Hkdf<Sha256>>,
    version: u32,
}

impl FileKeys {
    pub(crate) fn new(key: &Key, id: &Id, version: u32) -> Self {
        Self { hkdf: Box::new(Hkdf::new(Some(id), key.expose())), version }
    }

    /// The same file's keys in another version of the format.
    pub(crate) fn for_version(&self, version: u32) -> Self {
        Self { hkdf: self.hkdf.clone(), version }
    }

    /// The key that has this label.
    pub(crate) fn derive<const BYTES: usize>(&self, label: &[u8]) -> Zeroizing<[u8; BYTES]> {
        const { assert!(BYTES <= 255 * 32, "HKDF refuses only longer outputs") };
        let prefix = format!("sealmem store {} ", self.version);
        let mut derived = Zeroizing::new([0; BYTES]);
        _ = self.hkdf.expand_multi_info(&[prefix.as_bytes(), label], &mut *derived);
        derived
    }

    pub(crate) fn mac(&self, label: &[u8], message: &[u8]) -> Mac {
        let whole = self.hmac(label, message).finalize().into_bytes();
        std::array::from_fn(|at| whole[at])
    }

    /// Whether `mac` is that of `message`. It compares in constant time.
    pub(crate) fn is_mac(&self, label: &[u8], message: &[u8], mac: &[u8]) -> bool {
        self.hmac(label, message).verify_truncated_left(mac).is_ok()
    }

    fn hmac(&self, label: &[u8], message: &[u8]) -> Hmac<Sha256> {
        Hmac::<Sha256>::new((&*self.derive::<64>(label)).into()).chain_update(message)
    }
}

/// Bytes straight from the operating system. A generator in this process would be copied by a `fork`.
pub(crate) fn random<const BYTES: usize>() -> Result<[u8; BYTES], Error> {
    let mut bytes = [0; BYTES];
    fill_randomly(&mut bytes)?;
    Ok(bytes)
}

fn fill_randomly(bytes: &mut [u8]) -> Result<(), Error> {
    getrandom::fill(bytes).map_err(|error| Error::Io(error.into()))
}
