//! The AES-NI and PCLMULQDQ kernel: a line is four 128-bit registers.

use core::arch::x86_64::*;

use bytemuck::{cast, cast_mut, cast_ref};

use super::schedule::{RoundKeys, Schedule};
use super::{job, reduce};
use crate::{ByteOrder, Keys, Line, Nonce, Wiring};

/// The `pshufb` pattern that reverses sixteen bytes.
pub(super) const REVERSE_BYTES: u128 = 0x0001_0203_0405_0607_0809_0a0b_0c0d_0e0f;

#[target_feature(enable = "aes,pclmulqdq,ssse3,sse4.1")]
pub(super) fn schedule(keys: &Keys, wiring: Wiring) -> Schedule {
    // With four equal columns ShiftRows does nothing, which leaves the S-box.
    Schedule::new(keys, wiring, |word| {
        let columns = _mm_set1_epi32(word.cast_signed());
        _mm_cvtsi128_si32(_mm_aesenclast_si128(columns, _mm_setzero_si128())).cast_unsigned()
    })
}

#[target_feature(enable = "aes,pclmulqdq,ssse3,sse4.1")]
pub(super) fn crypt<const JOB: u8>(keys: &Schedule, nonce: Nonce, line: &mut Line) -> u64 {
    let pads = pads(keys, keys.wiring.byte_order, nonce);
    let input: [__m128i; 4] = cast(*line);
    let output = [0, 1, 2, 3].map(|j| _mm_xor_si128(input[j], pads[j]));
    *cast_mut(line) = output;
    match JOB {
        job::SEAL => hash_blocks(keys, output) ^ mask(keys, nonce),
        job::OPEN => hash_blocks(keys, input) ^ mask(keys, nonce),
        _ => 0,
    }
}

#[inline]
#[target_feature(enable = "aes,pclmulqdq,ssse3,sse4.1")]
pub(super) fn pads(keys: &Schedule, order: ByteOrder, nonce: Nonce) -> [__m128i; 4] {
    let first = register(nonce.counter_block(0));
    encrypt(&keys.encryption, order, [0, 1, 2, 3].map(|j| _mm_xor_si128(first, register(j << 56))))
}

#[inline(never)]
#[target_feature(enable = "aes,pclmulqdq,ssse3,sse4.1")]
pub(super) fn tag(keys: &Schedule, nonce: Nonce, line: &Line) -> u64 {
    hash(keys, line) ^ mask(keys, nonce)
}

#[inline]
#[target_feature(enable = "aes,pclmulqdq,ssse3,sse4.1")]
pub(super) fn hash(keys: &Schedule, line: &Line) -> u64 {
    hash_blocks(keys, cast(*line))
}

#[inline]
#[target_feature(enable = "aes,pclmulqdq,ssse3,sse4.1")]
fn hash_blocks(keys: &Schedule, blocks: [__m128i; 4]) -> u64 {
    reduce(cast(sum_of_products(keys, blocks)))
}

/// The hash before its reduction.
#[inline]
#[target_feature(enable = "aes,pclmulqdq,ssse3,sse4.1")]
pub(super) fn sum_of_products(keys: &Schedule, blocks: [__m128i; 4]) -> __m128i {
    let mut sum = _mm_setzero_si128();
    for (block, key) in blocks.into_iter().zip(cast_ref::<_, [__m128i; 4]>(&keys.hash)) {
        let low = _mm_clmulepi64_si128::<0x00>(block, *key);
        let high = _mm_clmulepi64_si128::<0x11>(block, *key);
        sum = _mm_xor_si128(sum, _mm_xor_si128(low, high));
    }
    sum
}

#[inline]
#[target_feature(enable = "aes,pclmulqdq,ssse3,sse4.1")]
fn mask(keys: &Schedule, nonce: Nonce) -> u64 {
    _mm_cvtsi128_si64(mask_register(keys, nonce)).cast_unsigned()
}

#[inline]
#[target_feature(enable = "aes,pclmulqdq,ssse3,sse4.1")]
pub(super) fn mask_register(keys: &Schedule, nonce: Nonce) -> __m128i {
    // The same work either way, but the usual wiring is compiled with its shifts known.
    if keys.wiring == Wiring::default() {
        return wired_mask(keys, Wiring::default(), nonce);
    }
    core::hint::cold_path();
    wired_mask(keys, keys.wiring, nonce)
}

#[inline]
#[target_feature(enable = "aes,pclmulqdq,ssse3,sse4.1")]
pub(super) fn wired_mask(keys: &Schedule, wiring: Wiring, nonce: Nonce) -> __m128i {
    encrypt(&keys.mask, wiring.byte_order, [register(nonce.mask_block(wiring.tag_nonce))])[0]
}

#[inline]
#[target_feature(enable = "aes,pclmulqdq,ssse3,sse4.1")]
fn encrypt<const N: usize>(
    keys: &RoundKeys,
    order: ByteOrder,
    blocks: [__m128i; N],
) -> [__m128i; N] {
    let reorder = |blocks: [__m128i; N]| match order {
        ByteOrder::Little => blocks,
        ByteOrder::Big => blocks.map(|block| _mm_shuffle_epi8(block, register(REVERSE_BYTES))),
    };
    let mut state = reorder(blocks).map(|block| _mm_xor_si128(block, register(keys[0])));
    for key in &keys[1..10] {
        state = state.map(|block| _mm_aesenc_si128(block, register(*key)));
    }
    reorder(state.map(|block| _mm_aesenclast_si128(block, register(keys[10]))))
}

#[inline(always)]
pub(super) fn register(integer: u128) -> __m128i {
    cast(integer)
}
