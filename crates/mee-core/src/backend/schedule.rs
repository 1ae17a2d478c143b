//! Expanded keys for the kernels that drive AES instructions themselves.

use zeroize::{Zeroize, ZeroizeOnDrop};

use crate::{Keys, Line, Wiring};

/// The eleven round keys of AES-128, each a little-endian integer.
pub(super) type RoundKeys = [u128; 11];

#[derive(Clone, Zeroize, ZeroizeOnDrop)]
pub(super) struct Schedule {
    pub(super) hash: Line,
    pub(super) encryption: RoundKeys,
    /// Each of those four times over, which a wide round takes straight from memory.
    #[cfg(target_arch = "x86_64")]
    pub(super) wide_encryption: [Line; 11],
    pub(super) mask: RoundKeys,
    #[zeroize(skip)]
    pub(super) wiring: Wiring,
}

impl Schedule {
    /// `substitute` applies the S-box to each byte of a word. The kernels supply it from their AES
    /// instructions, because a table would be indexed by key bytes.
    #[inline(always)]
    pub(super) fn new(keys: &Keys, wiring: Wiring, substitute: impl Fn(u32) -> u32) -> Self {
        let hash = Line::from(*keys.expose_hash_key());
        let mut schedule = Self {
            hash,
            encryption: [0; 11],
            #[cfg(target_arch = "x86_64")]
            wide_encryption: [Line::ZERO; 11],
            mask: [0; 11],
            wiring,
        };
        expand(keys.expose_encryption_key(), &mut schedule.encryption, &substitute);
        expand(keys.expose_mask_key(), &mut schedule.mask, &substitute);
        #[cfg(target_arch = "x86_64")]
        for (wide, key) in schedule.wide_encryption.iter_mut().zip(&schedule.encryption) {
            wide.as_bytes_mut().as_chunks_mut().0.fill(key.to_le_bytes());
        }
        schedule
    }
}

#[inline(always)]
fn expand(key: &[u8; 16], round_keys: &mut RoundKeys, substitute: impl Fn(u32) -> u32) {
    const ROUND_CONSTANTS: [u32; 10] = [1, 2, 4, 8, 0x10, 0x20, 0x40, 0x80, 0x1b, 0x36];
    round_keys[0] = u128::from_le_bytes(*key);
    for (round, constant) in ROUND_CONSTANTS.into_iter().enumerate() {
        let last_word = (round_keys[round] >> 96) as u32;
        let mut next = round_keys[round];
        next ^= u128::from(substitute(last_word).rotate_right(8) ^ constant);
        // Each word becomes the XOR of itself and all before it.
        next ^= next << 32;
        next ^= next << 64;
        round_keys[round + 1] = next;
    }
}
