//! HMAC, POLYVAL and SHA-1 over a line and its nonce.

mod lanes;

use aes::Aes128Enc;
use aes::cipher::{BlockCipherEncrypt, KeyInit};
use ctutils::CtEq;
use hmac::{Hmac, Mac};
use polyval::Polyval;
use polyval::universal_hash::UniversalHash;
use sha1::{Digest as _, Sha1};
use sha2::Sha256;
use zeroize::Zeroizing;

use self::lanes::KeyedLanes;
pub(crate) use self::lanes::LANES;
use crate::{Keys, Line, Nonce};

/// No nonce has this top byte, so the mask key's outputs for it are free to be other keys.
const DERIVATION: u128 = 0xff << 120;

/// The function that binds a node of a hash tree to its parent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum TreeHash {
    /// HMAC-SHA-256.
    HmacSha256,
    /// AES of a POLYVAL hash, as in AES-GCM-SIV.
    Polyval,
    /// SHA-1 with no key, which HMT's hardware used. **It is weak**: SHA-1's collisions are known,
    /// and with no key an adversary can search for a match of the truncated hash offline.
    Sha1,
}

impl TreeHash {
    /// Every hash.
    pub const ALL: &[Self] = &[Self::HmacSha256, Self::Polyval, Self::Sha1];

    /// Its name in settings.
    pub const fn name(self) -> &'static str {
        match self {
            Self::HmacSha256 => "hmac-sha256",
            Self::Polyval => "polyval",
            Self::Sha1 => "sha1",
        }
    }

    /// Whether it should be used only to reproduce a design that has it.
    pub const fn is_weak(self) -> bool {
        matches!(self, Self::Sha1)
    }
}

/// A node's hash, padded with zeros to 32 bytes. A parent holds as much of it as fits a slot.
#[derive(Clone, Copy, Debug)]
pub struct Digest([u8; Self::BYTES]);

impl Digest {
    /// The widest slot.
    pub const BYTES: usize = 32;

    /// Fills `slot` with the first bytes. A slot of zeros stands for a subtree that was never
    /// written, so a hash that would be one gets a 1 in its first byte.
    #[inline]
    pub fn truncate_into(&self, slot: &mut [u8]) {
        slot.iter_mut().zip(self.0).for_each(|(place, byte)| *place = byte);
        let is_zero = slot.iter().fold(0, |bits, byte| bits | byte) == 0;
        if let Some(first) = slot.first_mut() {
            *first |= u8::from(is_zero);
        }
    }

    /// Whether `slot` is what [`truncate_into`](Self::truncate_into) makes, in constant time.
    #[inline]
    pub fn matches(&self, slot: &[u8]) -> bool {
        let mut expected = [0; Self::BYTES];
        let expected = &mut expected[..slot.len().min(Self::BYTES)];
        self.truncate_into(expected);
        expected.ct_eq(slot).into()
    }

    #[inline]
    pub(crate) fn first_word(&self) -> u64 {
        u64::from_le_bytes(self.0.as_chunks().0[0])
    }

    fn padded(bytes: &[u8]) -> Self {
        let mut padded = [0; Self::BYTES];
        padded[..bytes.len()].copy_from_slice(bytes);
        Self(padded)
    }
}

/// The keyed state of each function, made once.
#[derive(Clone)]
pub(crate) struct Digester {
    hmac: Hmac<Sha256>,
    hmac_lanes: KeyedLanes,
    polyval: Polyval,
    polyval_cipher: Aes128Enc,
}

impl Digester {
    pub(crate) fn new(keys: &Keys) -> Self {
        let source = Aes128Enc::new(keys.expose_mask_key().into());
        let derive = |index: u128, key: &mut [u8; 16]| {
            *key = (DERIVATION | index).to_le_bytes();
            source.encrypt_block(key.into());
        };
        // HMAC pads a 32-byte key with zeros to just this.
        let mut hmac_key = Zeroizing::new([0; 64]);
        let mut polyval_keys = Zeroizing::new([[0; 16]; 2]);
        let blocks = hmac_key.as_chunks_mut().0[..2].iter_mut().chain(&mut *polyval_keys);
        (0..).zip(blocks).for_each(|(index, key)| derive(index, key));
        Self {
            hmac: Hmac::new((&*hmac_key).into()),
            hmac_lanes: KeyedLanes::new(&hmac_key),
            polyval: Polyval::new((&polyval_keys[0]).into()),
            polyval_cipher: Aes128Enc::new((&polyval_keys[1]).into()),
        }
    }

    /// The first word of the HMAC of each line.
    #[inline(always)]
    pub(crate) fn hmac_tags(&self, messages: &[(Nonce, &Line); LANES]) -> [u64; LANES] {
        self.hmac_lanes.tags(messages)
    }

    /// Each function takes the same 80 bytes: the line, then the nonce.
    #[inline(never)]
    pub(crate) fn digest(&self, function: TreeHash, nonce: Nonce, line: &Line) -> Digest {
        let (line, nonce) = (line.as_bytes(), nonce.to_bytes());
        match function {
            TreeHash::HmacSha256 => {
                let hmac = self.hmac.clone().chain_update(line).chain_update(nonce);
                Digest(hmac.finalize().into_bytes().into())
            }
            TreeHash::Polyval => {
                let mut polyval = self.polyval.clone();
                polyval.update_padded(line);
                polyval.update_padded(&nonce);
                let mut block = polyval.finalize();
                self.polyval_cipher.encrypt_block(&mut block);
                Digest::padded(&block)
            }
            TreeHash::Sha1 => {
                Digest::padded(&Sha1::new().chain_update(line).chain_update(nonce).finalize())
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_truncated_hash_is_never_zero() {
        let (digest, mut slot) = (Digest::padded(&[0, 0, 0, 0, 9]), [7; 4]);
        digest.truncate_into(&mut slot);
        assert_eq!(slot, [1, 0, 0, 0]);
        assert!(digest.matches(&slot) && !digest.matches(&[0; 4]));
        assert!(digest.matches(&[0, 0, 0, 0, 9]) && !digest.matches(&[0; 33]));
    }
}
