//! The VAES and VPCLMULQDQ kernel: a line is one 512-bit register, and so are four lines' masks.

use core::arch::x86_64::*;
use core::mem::transmute;

use super::aesni::{self, REVERSE_BYTES, register};
use super::schedule::{RoundKeys, Schedule};
use super::{job, reduce};
use crate::{ByteOrder, Line, Nonce, Tag, TagNonce};

#[inline]
#[target_feature(enable = "vaes,vpclmulqdq,avx512f,avx512bw,avx512vl")]
pub(super) fn crypt<const JOB: u8>(keys: &Schedule, nonce: Nonce, line: &mut Line) -> u64 {
    let blocks = _mm512_xor_si512(broadcast(nonce.counter_block(0)), block_numbers());
    let [pad] = encrypt(&keys.encryption, keys.wiring.byte_order, [blocks]);
    let input = load_in_quarters(line);
    let output = _mm512_xor_si512(input, pad);
    store(line, output);
    match JOB {
        job::SEAL => hash_register(keys, output) ^ aesni::mask(keys, nonce),
        job::OPEN => hash_register(keys, input) ^ aesni::mask(keys, nonce),
        _ => 0,
    }
}

#[target_feature(enable = "vaes,vpclmulqdq,avx512f,avx512bw,avx512vl")]
pub(super) fn crypt_batch<const JOB: u8>(
    keys: &Schedule,
    nonces: &[Nonce],
    lines: &mut [Line],
    tags: &mut [Tag],
) {
    let (nonce_fours, nonces_left) = nonces.as_chunks();
    let (line_fours, lines_left) = lines.as_chunks_mut();
    let (tag_fours, tags_left) = tags.as_chunks_mut();
    for ((nonces, lines), tags) in nonce_fours.iter().zip(line_fours).zip(tag_fours) {
        *tags = crypt_four::<JOB>(keys, nonces, lines).map(Tag::from_word);
    }
    for ((nonce, line), tag) in nonces_left.iter().zip(lines_left).zip(tags_left) {
        *tag = Tag::from_word(crypt::<JOB>(keys, *nonce, line));
    }
}

#[target_feature(enable = "vaes,vpclmulqdq,avx512f,avx512bw,avx512vl")]
pub(super) fn tag(keys: &Schedule, nonce: Nonce, line: &Line) -> u64 {
    hash(keys, line) ^ aesni::mask(keys, nonce)
}

#[inline]
#[target_feature(enable = "vaes,vpclmulqdq,avx512f,avx512bw,avx512vl")]
pub(super) fn hash(keys: &Schedule, line: &Line) -> u64 {
    hash_register(keys, load_in_quarters(line))
}

#[inline]
#[target_feature(enable = "vaes,vpclmulqdq,avx512f,avx512bw,avx512vl")]
fn crypt_four<const JOB: u8>(
    keys: &Schedule,
    nonces: &[Nonce; 4],
    lines: &mut [Line; 4],
) -> [u64; 4] {
    // SAFETY: a `Nonce` is two `u64` with no padding, and any bits make a vector.
    let nonces = unsafe { transmute::<[Nonce; 4], __m512i>(*nonces) };
    let firsts = shift_x_over_y(nonces, 58);
    let blocks = [
        _mm512_shuffle_i64x2::<0x00>(firsts, firsts),
        _mm512_shuffle_i64x2::<0x55>(firsts, firsts),
        _mm512_shuffle_i64x2::<0xaa>(firsts, firsts),
        _mm512_shuffle_i64x2::<0xff>(firsts, firsts),
    ]
    .map(|first| _mm512_xor_si512(first, block_numbers()));
    let mask_blocks = match keys.wiring.tag_nonce {
        TagNonce::Packed => shift_x_over_y(nonces, 56),
        TagNonce::CounterBlock => firsts,
    };
    let pads = encrypt(&keys.encryption, keys.wiring.byte_order, blocks);
    let [masks] = encrypt(&keys.mask, keys.wiring.byte_order, [mask_blocks]);

    let [a, b, c, d] = [0, 1, 2, 3].map(|i| {
        let input = load(&lines[i]);
        let output = _mm512_xor_si512(input, pads[i]);
        store(&mut lines[i], output);
        products(keys, if JOB == job::SEAL { output } else { input })
    });
    // Two steps of pairing neighbours leave the sum of line `i` in lane `i`.
    let sums = add_neighbours(add_neighbours(a, b), add_neighbours(c, d));
    let polynomial = _mm512_set1_epi64(0b1_1011);
    let folded = _mm512_clmulepi64_epi128::<0x01>(sums, polynomial);
    let folded_again = _mm512_clmulepi64_epi128::<0x01>(folded, polynomial);
    let hashes = _mm512_xor_si512(sums, _mm512_xor_si512(folded, folded_again));
    let tags = _mm512_xor_si512(hashes, masks);
    let low_words = _mm512_permutexvar_epi64(_mm512_setr_epi64(0, 2, 4, 6, 0, 0, 0, 0), tags);
    bytemuck::cast(_mm512_castsi512_si256(low_words))
}

/// Turns each lane from `(y, x)` into the integer `x << bits | y`.
#[inline]
#[target_feature(enable = "vaes,vpclmulqdq,avx512f,avx512bw,avx512vl")]
fn shift_x_over_y(nonces: __m512i, bits: i64) -> __m512i {
    let x = _mm512_unpackhi_epi64(nonces, nonces);
    let high = _mm512_srlv_epi64(x, _mm512_set1_epi64(64 - bits));
    let low = _mm512_sllv_epi64(x, _mm512_set1_epi64(bits));
    _mm512_mask_or_epi64(high, 0b0101_0101, low, nonces)
}

/// The lanes `a0 + a1`, `a2 + a3`, `b0 + b1` and `b2 + b3`.
#[inline]
#[target_feature(enable = "vaes,vpclmulqdq,avx512f,avx512bw,avx512vl")]
fn add_neighbours(a: __m512i, b: __m512i) -> __m512i {
    _mm512_xor_si512(_mm512_shuffle_i64x2::<0x88>(a, b), _mm512_shuffle_i64x2::<0xdd>(a, b))
}

#[inline]
#[target_feature(enable = "vaes,vpclmulqdq,avx512f,avx512bw,avx512vl")]
fn hash_register(keys: &Schedule, line: __m512i) -> u64 {
    let four = products(keys, line);
    let two = _mm256_xor_si256(_mm512_castsi512_si256(four), _mm512_extracti64x4_epi64::<1>(four));
    let one = _mm_xor_si128(_mm256_castsi256_si128(two), _mm256_extracti128_si256::<1>(two));
    reduce(bytemuck::cast(one))
}

/// The eight unreduced products of a line's hash, added in pairs.
#[inline]
#[target_feature(enable = "vaes,vpclmulqdq,avx512f,avx512bw,avx512vl")]
fn products(keys: &Schedule, line: __m512i) -> __m512i {
    let key = load(&keys.hash);
    let low = _mm512_clmulepi64_epi128::<0x00>(line, key);
    _mm512_xor_si512(low, _mm512_clmulepi64_epi128::<0x11>(line, key))
}

#[inline]
#[target_feature(enable = "vaes,vpclmulqdq,avx512f,avx512bw,avx512vl")]
fn encrypt<const N: usize>(
    keys: &RoundKeys,
    order: ByteOrder,
    blocks: [__m512i; N],
) -> [__m512i; N] {
    let reorder = |blocks: [__m512i; N]| match order {
        ByteOrder::Little => blocks,
        ByteOrder::Big => blocks.map(|four| _mm512_shuffle_epi8(four, broadcast(REVERSE_BYTES))),
    };
    let mut state = reorder(blocks).map(|four| _mm512_xor_si512(four, broadcast(keys[0])));
    for key in &keys[1..10] {
        state = state.map(|four| _mm512_aesenc_epi128(four, broadcast(*key)));
    }
    reorder(state.map(|four| _mm512_aesenclast_epi128(four, broadcast(keys[10]))))
}

/// `j << 56` in lane `j`.
#[inline]
#[target_feature(enable = "vaes,vpclmulqdq,avx512f,avx512bw,avx512vl")]
fn block_numbers() -> __m512i {
    _mm512_setr_epi64(0, 0, 1 << 56, 0, 2 << 56, 0, 3 << 56, 0)
}

#[inline]
#[target_feature(enable = "vaes,vpclmulqdq,avx512f,avx512bw,avx512vl")]
fn broadcast(integer: u128) -> __m512i {
    _mm512_broadcast_i32x4(register(integer))
}

/// Loads a line that the caller has probably just written. Code built for plain x86-64 writes it
/// in four parts, and one wide load would stall until they had all reached the cache.
#[inline]
#[target_feature(enable = "vaes,vpclmulqdq,avx512f,avx512bw,avx512vl")]
fn load_in_quarters(line: &Line) -> __m512i {
    let quarters: &[__m128i; 4] = bytemuck::cast_ref(line);
    // SAFETY: each pointer comes from a reference. Volatile keeps the loads from being merged.
    let [a, b, c, d] = quarters.each_ref().map(|part| unsafe { core::ptr::read_volatile(part) });
    _mm512_inserti64x4::<1>(_mm512_castsi256_si512(_mm256_set_m128i(b, a)), _mm256_set_m128i(d, c))
}

#[inline(always)]
fn load(line: &Line) -> __m512i {
    // SAFETY: both are 64 bytes for which any bits are valid.
    unsafe { transmute(*line) }
}

#[inline(always)]
fn store(line: &mut Line, value: __m512i) {
    // SAFETY: both are 64 bytes for which any bits are valid.
    *line = unsafe { transmute::<__m512i, Line>(value) };
}
