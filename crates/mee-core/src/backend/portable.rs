//! The kernel that runs anywhere: the `aes` crate, and carry-less products from integer ones.

use core::array;

use aes::cipher::{BlockCipherEncrypt, KeyInit};
use aes::{Aes128Enc, Block};
use zeroize::Zeroizing;

use super::{job, reduce};
use crate::{ByteOrder, Keys, Line, Nonce, Wiring};

/// `COMBS[i]` has every fifth bit set, from bit `i`.
const COMBS: [u128; 5] = {
    let comb = 0x2108_4210_8421_0842_1084_2108_4210_8421;
    [comb, comb << 1, comb << 2, comb << 3, comb << 4]
};

#[derive(Clone)]
pub(super) struct Portable {
    encryption: Aes128Enc,
    mask: Aes128Enc,
    /// Each word of the hash key, split by [`teeth`].
    hash: Zeroizing<[[u64; 5]; 8]>,
    wiring: Wiring,
}

impl Portable {
    pub(super) fn new(keys: &Keys, wiring: Wiring) -> Self {
        let words = keys.expose_hash_key().as_chunks().0;
        Self {
            encryption: Aes128Enc::new(keys.expose_encryption_key().into()),
            mask: Aes128Enc::new(keys.expose_mask_key().into()),
            hash: Zeroizing::new(array::from_fn(|j| teeth(u64::from_le_bytes(words[j])))),
            wiring,
        }
    }

    #[inline(never)]
    pub(super) fn crypt<const JOB: u8>(&self, nonce: Nonce, line: &mut Line) -> u64 {
        let tag_before = if JOB == job::OPEN { self.tag(nonce, line) } else { 0 };
        let mut pads: [Block; 4] = array::from_fn(|j| self.block(nonce.counter_block(j)));
        self.encryption.encrypt_blocks(&mut pads);
        for (bytes, pad) in line.as_bytes_mut().as_chunks_mut().0.iter_mut().zip(pads) {
            *bytes = (u128::from_le_bytes(*bytes) ^ self.integer(pad)).to_le_bytes();
        }
        if JOB == job::SEAL { self.tag(nonce, line) } else { tag_before }
    }

    #[inline(never)]
    pub(super) fn tag(&self, nonce: Nonce, line: &Line) -> u64 {
        let mut mask = self.block(nonce.mask_block(self.wiring.tag_nonce));
        self.mask.encrypt_block(&mut mask);
        self.hash(line) ^ self.integer(mask) as u64
    }

    /// Constant-time wherever integer multiplication is. A product of two combs adds at most 13
    /// ones in a column, so its carries stay in the gaps and the teeth hold the carry-less result.
    pub(super) fn hash(&self, line: &Line) -> u64 {
        let mut sums = [0u128; 5];
        for (word, key) in line.words().into_iter().zip(self.hash.iter()) {
            for (i, word_teeth) in teeth(word).into_iter().enumerate() {
                for (k, key_teeth) in key.iter().enumerate() {
                    sums[(i + k) % 5] ^= u128::from(word_teeth) * u128::from(*key_teeth);
                }
            }
        }
        reduce(sums.into_iter().zip(COMBS).fold(0, |product, (sum, comb)| product | sum & comb))
    }

    fn block(&self, integer: u128) -> Block {
        Block::from(match self.wiring.byte_order {
            ByteOrder::Little => integer.to_le_bytes(),
            ByteOrder::Big => integer.to_be_bytes(),
        })
    }

    fn integer(&self, block: Block) -> u128 {
        match self.wiring.byte_order {
            ByteOrder::Little => u128::from_le_bytes(block.into()),
            ByteOrder::Big => u128::from_be_bytes(block.into()),
        }
    }
}

fn teeth(word: u64) -> [u64; 5] {
    COMBS.map(|comb| word & comb as u64)
}
