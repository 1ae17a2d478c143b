//! AES-128-GCM-SIV (RFC 8452) of one block.

#[cfg(target_arch = "x86_64")]
mod vaes;

use aes_gcm_siv::aead::inout::InOutBuf;
use aes_gcm_siv::{AeadInOut, Aes128GcmSiv, KeyInit};

use crate::layout::Block;

pub(crate) type Nonce = [u8; 12];
pub(crate) type Tag = [u8; 16];
pub(crate) type AssociatedData = [u8; 16];

/// The two implementations. Both give the same bytes, and wipe their key on drop. Copies on the stack are not wiped.
pub(crate) enum Cipher {
    /// Our own kernel. With the library alone, reading a store takes nearly twice as long.
    #[cfg(target_arch = "x86_64")]
    Vaes(Box<vaes::Kernel>),
    Library(Box<Aes128GcmSiv>),
}

impl Cipher {
    /// The fastest implementation, unless `SEALMEM_BACKEND` forces a back end without VAES.
    pub(crate) fn new(key: &[u8; 16]) -> Self {
        #[cfg(target_arch = "x86_64")]
        if let Ok(None | Some(mee_core::Backend::Vaes | mee_core::Backend::Vaes256)) =
            mee_core::Backend::from_env()
            && let Some(kernel) = vaes::Kernel::new(key)
        {
            return Self::Vaes(Box::new(kernel));
        }
        Self::library(key)
    }

    fn library(key: &[u8; 16]) -> Self {
        Self::Library(Box::new(Aes128GcmSiv::new(key.into())))
    }

    pub(crate) fn seal(
        &self,
        nonce: &Nonce,
        data: &AssociatedData,
        plaintext: &Block,
        out: &mut Block,
    ) -> Tag {
        match self {
            #[cfg(target_arch = "x86_64")]
            Self::Vaes(kernel) => kernel.seal(nonce, data, plaintext, out),
            Self::Library(cipher) => {
                let buffers = InOutBuf::new(plaintext, out).ok();
                let sealed = buffers
                    .and_then(|both| cipher.encrypt_inout_detached(nonce.into(), data, both).ok());
                #[allow(
                    clippy::expect_used,
                    reason = "it refuses only unequal lengths, or gigabytes"
                )]
                sealed.expect("a block can be sealed").into()
            }
        }
    }

    /// Decrypts `ciphertext` into `out`, and says whether it has `tag`. If not, `out` is zeros.
    #[must_use]
    pub(crate) fn open(
        &self,
        nonce: &Nonce,
        data: &AssociatedData,
        tag: &Tag,
        ciphertext: &Block,
        out: &mut Block,
    ) -> bool {
        let is_genuine = match self {
            #[cfg(target_arch = "x86_64")]
            Self::Vaes(kernel) => kernel.open(nonce, data, tag, ciphertext, out),
            Self::Library(cipher) => InOutBuf::new(ciphertext, out).is_ok_and(|both| {
                cipher.decrypt_inout_detached(nonce.into(), data, both, tag.into()).is_ok()
            }),
        };
        if !is_genuine {
            out.fill(0);
        }
        is_genuine
    }
}

#[cfg(test)]
mod tests {
    use rand::rngs::ChaCha8Rng;
    use rand::{RngExt, SeedableRng};

    use super::*;
    use crate::layout::BLOCK_BYTES;

    #[test]
    fn the_fastest_cipher_agrees_with_the_library_and_refuses_any_flipped_bit() {
        let mut random = ChaCha8Rng::seed_from_u64(1);
        for _ in 0..500 {
            let (key, nonce, data) = random.random();
            let mut plaintext = [0; BLOCK_BYTES];
            random.fill(&mut plaintext);
            let ciphers = [Cipher::new(&key), Cipher::library(&key)];
            let [(tag, ciphertext), by_library] = ciphers.each_ref().map(|cipher| {
                let mut ciphertext = [0; BLOCK_BYTES];
                (cipher.seal(&nonce, &data, &plaintext, &mut ciphertext), ciphertext)
            });
            assert!((tag, ciphertext) == by_library);

            for cipher in &ciphers {
                let mut out = [0; BLOCK_BYTES];
                assert!(cipher.open(&nonce, &data, &tag, &ciphertext, &mut out));
                assert!(out == plaintext);
                let mut nonce = nonce;
                let mut data = data;
                let mut tag = tag;
                let mut ciphertext = ciphertext;
                let parts: [&mut [u8]; 4] = [&mut nonce, &mut data, &mut tag, &mut ciphertext];
                let part = &mut *parts[random.random_range(0..4)];
                part[random.random_range(0..part.len())] ^= 1 << random.random_range(0..8);
                assert!(!cipher.open(&nonce, &data, &tag, &ciphertext, &mut out));
                assert!(out == [0; BLOCK_BYTES]);
            }
        }
    }

    /// The counter has 32 bits, and starts from the tag. A search found this nonce, whose tag makes it wrap.
    #[test]
    fn they_agree_where_the_counter_wraps() {
        let mut nonce = Nonce::default();
        nonce[..4].copy_from_slice(&62_445_391u32.to_le_bytes());
        let [(tag, ciphertext), by_library] = [Cipher::new(&[1; 16]), Cipher::library(&[1; 16])]
            .map(|cipher| {
                let mut ciphertext = [0; BLOCK_BYTES];
                (cipher.seal(&nonce, &[0; 16], &[0; BLOCK_BYTES], &mut ciphertext), ciphertext)
            });
        assert_eq!(tag[1..4], [0xff; 3]);
        assert!((tag, ciphertext) == by_library);
    }
}
