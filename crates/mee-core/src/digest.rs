//! HMAC, POLYVAL and SHA-1 over a line and its nonce.

use aes::Aes128Enc;
use aes::cipher::{BlockCipherEncrypt, KeyInit};
use ctutils::CtEq;
use polyval::Polyval;
use polyval::universal_hash::UniversalHash;
use sha1::{Digest as _, Sha1};
use zeroize::Zeroizing;

#[cfg(target_arch = "x86_64")]
use crate::backend::{ShaNi, sha_avx2, sha_avx512};
use crate::sha256::KeyedStates;
use crate::{Backend, Keys, Line, Nonce};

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
        if let Ok(word) = <&mut [u8; 8]>::try_from(&mut *slot) {
            *word = self.first_word_or_one().to_le_bytes();
            return;
        }
        slot.iter_mut().zip(self.0).for_each(|(place, byte)| *place = byte);
        let is_zero = slot.iter().fold(0, |bits, byte| bits | byte) == 0;
        if let Some(first) = slot.first_mut() {
            *first |= u8::from(is_zero);
        }
    }

    /// Whether `slot` is what [`truncate_into`](Self::truncate_into) makes, in constant time.
    #[inline]
    pub fn matches(&self, slot: &[u8]) -> bool {
        if let Ok(word) = slot.try_into() {
            return self.first_word_or_one().ct_eq(&u64::from_le_bytes(word)).into();
        }
        let mut expected = [0; Self::BYTES];
        let expected = &mut expected[..slot.len().min(Self::BYTES)];
        self.truncate_into(expected);
        expected.ct_eq(slot).into()
    }

    #[inline]
    pub(crate) fn first_word(&self) -> u64 {
        u64::from_le_bytes(self.0.as_chunks().0[0])
    }

    /// A slot of the usual eight bytes, with no loop.
    #[inline]
    fn first_word_or_one(&self) -> u64 {
        nonzero(self.first_word())
    }

    fn padded(bytes: &[u8]) -> Self {
        let mut padded = [0; Self::BYTES];
        padded[..bytes.len()].copy_from_slice(bytes);
        Self(padded)
    }
}

/// A hash as its slot holds it, where zero stands for a subtree that was never written.
#[inline]
pub(crate) fn nonzero(word: u64) -> u64 {
    word | u64::from(word == 0)
}

/// The keyed state of each function, made once.
#[derive(Clone)]
pub(crate) struct Digester {
    hmac: KeyedStates,
    #[cfg(target_arch = "x86_64")]
    sha_ni: Option<ShaNi>,
    #[cfg(target_arch = "x86_64")]
    avx2: Option<sha_avx2::ShaAvx2>,
    #[cfg(target_arch = "x86_64")]
    avx512: Option<sha_avx512::ShaAvx512>,
    polyval: Polyval,
    polyval_cipher: Aes128Enc,
}

impl Digester {
    #[cfg_attr(not(target_arch = "x86_64"), expect(unused_variables))]
    pub(crate) fn new(keys: &Keys, backend: Backend) -> Self {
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
            hmac: KeyedStates::new(&hmac_key),
            #[cfg(target_arch = "x86_64")]
            sha_ni: ShaNi::detect().filter(|_| backend != Backend::Portable),
            #[cfg(target_arch = "x86_64")]
            avx2: sha_avx2::ShaAvx2::detect().filter(|_| backend != Backend::Portable),
            // `aesni` is the best back end of a CPU that has AVX-512 and no VAES. `vaes256` stands for one with no AVX-512.
            #[cfg(target_arch = "x86_64")]
            avx512: sha_avx512::ShaAvx512::detect()
                .filter(|_| matches!(backend, Backend::Aesni | Backend::Vaes)),
            polyval: Polyval::new((&polyval_keys[0]).into()),
            polyval_cipher: Aes128Enc::new((&polyval_keys[1]).into()),
        }
    }

    /// Calls `found` with each item and the first word of the HMAC of its `message`, in order. It hashes sixteen, two or
    /// eight at once, as the CPU can.
    #[inline]
    pub(crate) fn hmac_batch<'a, T>(
        &self,
        mut items: &'a [T],
        message: impl Fn(&'a T) -> (Nonce, &'a Line),
        mut found: impl FnMut(&'a T, u64),
    ) {
        #[cfg(target_arch = "x86_64")]
        {
            if let Some(kernel) = self.avx512 {
                items =
                    in_groups(items, &message, &mut found, |group| kernel.tags(&self.hmac, &group));
            }
            if let Some(kernel) = self.sha_ni {
                let pair = |pair| {
                    kernel.hmac::<2>(&self.hmac, pair).map(|digest| Digest(digest).first_word())
                };
                items = in_groups(items, &message, &mut found, pair);
            } else if let Some(kernel) = self.avx2 {
                items =
                    in_groups(items, &message, &mut found, |group| kernel.tags(&self.hmac, &group));
            }
        }
        let alone = |one| [self.digests(TreeHash::HmacSha256, one)[0].first_word()];
        items = in_groups::<_, 1>(items, &message, &mut found, alone);
        debug_assert!(items.is_empty());
    }

    /// Each function takes the same 80 bytes: the line, then the nonce.
    #[inline(always)]
    pub(crate) fn digests<const N: usize>(
        &self,
        function: TreeHash,
        messages: [(Nonce, &Line); N],
    ) -> [Digest; N] {
        #[cfg(target_arch = "x86_64")]
        if let (TreeHash::HmacSha256, Some(kernel)) = (function, self.sha_ni) {
            return kernel.hmac(&self.hmac, messages).map(Digest);
        }
        messages.map(|(nonce, line)| self.digest(function, nonce, line))
    }

    #[inline(never)]
    fn digest(&self, function: TreeHash, nonce: Nonce, line: &Line) -> Digest {
        match function {
            TreeHash::HmacSha256 => Digest(self.hmac.hmac(nonce, line)),
            TreeHash::Polyval => {
                let mut polyval = self.polyval.clone();
                polyval.update_padded(line.as_bytes());
                polyval.update_padded(&nonce.to_bytes());
                let mut block = polyval.finalize();
                self.polyval_cipher.encrypt_block(&mut block);
                Digest::padded(&block)
            }
            TreeHash::Sha1 => {
                let sha1 = Sha1::new().chain_update(line.as_bytes());
                Digest::padded(&sha1.chain_update(nonce.to_bytes()).finalize())
            }
        }
    }
}

/// Hashes `items` in groups of `N` with `kernel`, and gives those that are left over.
#[inline]
fn in_groups<'a, T, const N: usize>(
    items: &'a [T],
    message: impl Fn(&'a T) -> (Nonce, &'a Line),
    mut found: impl FnMut(&'a T, u64),
    kernel: impl Fn([(Nonce, &'a Line); N]) -> [u64; N],
) -> &'a [T] {
    let (groups, rest) = items.as_chunks::<N>();
    for group in groups {
        for (item, word) in group.iter().zip(kernel(group.each_ref().map(&message))) {
            found(item, word);
        }
    }
    rest
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_truncated_hash_is_never_zero() {
        let digest = Digest::padded(&[0, 0, 0, 0, 9]);
        let mut slot = [7; 4];
        digest.truncate_into(&mut slot);
        assert_eq!(slot, [1, 0, 0, 0]);
        assert!(digest.matches(&slot));
        assert!(!digest.matches(&[0; 4]));
        assert!(digest.matches(&[0, 0, 0, 0, 9]));
        assert!(!digest.matches(&[0; 33]));

        let digest = Digest::padded(&[0, 0, 0, 0, 0, 0, 0, 0, 9]);
        let mut slot = [7; 8];
        digest.truncate_into(&mut slot);
        assert_eq!(slot, [1, 0, 0, 0, 0, 0, 0, 0]);
        assert!(digest.matches(&slot));
        assert!(!digest.matches(&[0; 8]));
    }
}
