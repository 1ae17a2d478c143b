//! AES-128-GCM-SIV with VAES and VPCLMULQDQ on 256-bit registers, two 16-byte words at a time.

#![allow(
    unsafe_code,
    reason = "calls of functions that need CPU features, which `Kernel::new` detects"
)]

use std::arch::x86_64::*;

use bytemuck::{cast, pod_read_unaligned};
use zeroize::ZeroizeOnDrop;

use super::{AssociatedData, Nonce, Tag};
use crate::layout::{BLOCK_BYTES, Block};

/// The registers that are worked on together, and their bytes.
const WIDTH: usize = 8;
const STRIDE: usize = WIDTH * size_of::<__m256i>();
const _: () = assert!(BLOCK_BYTES.is_multiple_of(STRIDE));

type RoundKeys = [__m128i; 11];

/// A key, and proof that this CPU has the instructions.
#[derive(ZeroizeOnDrop)]
pub(crate) struct Kernel(RoundKeys);

impl Kernel {
    pub(super) fn new(key: &[u8; 16]) -> Option<Self> {
        let is_supported = is_x86_feature_detected!("aes")
            && is_x86_feature_detected!("avx2")
            && is_x86_feature_detected!("pclmulqdq")
            && is_x86_feature_detected!("vaes")
            && is_x86_feature_detected!("vpclmulqdq");
        // SAFETY: the features have just been detected.
        is_supported.then(|| Self(unsafe { expand(cast(*key)) }))
    }

    pub(super) fn seal(
        &self,
        nonce: &Nonce,
        data: &AssociatedData,
        plaintext: &Block,
        out: &mut Block,
    ) -> Tag {
        // SAFETY: a `Kernel` exists only where the features were detected.
        unsafe { seal(&self.0, nonce, data, plaintext, out) }
    }

    /// Decrypts and verifies a block. If it returns false, `out` holds unverified bytes.
    pub(super) fn open(
        &self,
        nonce: &Nonce,
        data: &AssociatedData,
        tag: &Tag,
        ciphertext: &Block,
        out: &mut Block,
    ) -> bool {
        // SAFETY: as above.
        unsafe { open(&self.0, nonce, data, tag, ciphertext, out) }
    }
}

#[target_feature(enable = "aes,avx2,pclmulqdq,vaes,vpclmulqdq")]
fn seal(
    key: &RoundKeys,
    nonce: &Nonce,
    data: &AssociatedData,
    plaintext: &Block,
    out: &mut Block,
) -> Tag {
    let (hash_key, message_key) = derive_keys(key, nonce);
    let tag = tag_of(hash_key, &message_key, nonce, data, plaintext);
    apply_pad(&message_key, tag, plaintext, out);
    cast(tag)
}

#[target_feature(enable = "aes,avx2,pclmulqdq,vaes,vpclmulqdq")]
fn open(
    key: &RoundKeys,
    nonce: &Nonce,
    data: &AssociatedData,
    tag: &Tag,
    ciphertext: &Block,
    out: &mut Block,
) -> bool {
    let (hash_key, message_key) = derive_keys(key, nonce);
    apply_pad(&message_key, cast(*tag), ciphertext, out);
    // One instruction compares all the bits, and so takes the same time wherever they differ.
    let difference = _mm_xor_si128(tag_of(hash_key, &message_key, nonce, data, out), cast(*tag));
    _mm_testz_si128(difference, difference) == 1
}

/// The two keys of one message. Each half of either is half of an encrypted counter and the nonce.
#[target_feature(enable = "aes,avx2")]
fn derive_keys(key: &RoundKeys, nonce: &Nonce) -> (__m128i, RoundKeys) {
    let [a, b, c]: [u32; 3] = cast(*nonce);
    let half = |counter: u32| encrypt(key, cast([counter, a, b, c]));
    (_mm_unpacklo_epi64(half(0), half(1)), expand(_mm_unpacklo_epi64(half(2), half(3))))
}

/// POLYVAL of the associated data, the plaintext and their lengths, mixed with the nonce and encrypted.
#[target_feature(enable = "aes,avx2,pclmulqdq,vpclmulqdq")]
fn tag_of(
    hash_key: __m128i,
    message_key: &RoundKeys,
    nonce: &Nonce,
    data: &AssociatedData,
    plaintext: &Block,
) -> __m128i {
    // The powers of the key from the 16th down to the first, in pairs.
    let square = multiply(hash_key, hash_key);
    let mut powers = [_mm256_set_m128i(hash_key, square); WIDTH];
    for at in (0..WIDTH - 1).rev() {
        powers[at] = sum_of_products([powers[at + 1]], [_mm256_set_m128i(square, square)]);
    }

    let mut hash = multiply(cast(*data), hash_key);
    for stride in plaintext.as_chunks::<STRIDE>().0 {
        let mut words: [__m256i; WIDTH] = pod_read_unaligned(stride);
        words[0] = _mm256_xor_si256(words[0], _mm256_zextsi128_si256(hash));
        let [low, high]: [__m128i; 2] = cast(sum_of_products(words, powers));
        hash = _mm_xor_si128(low, high);
    }
    let bit_lengths = cast([8 * data.len() as u64, 8 * BLOCK_BYTES as u64]);
    hash = multiply(_mm_xor_si128(hash, bit_lengths), hash_key);

    let [a, b, c]: [u32; 3] = cast(*nonce);
    let mixed = _mm_xor_si128(hash, cast([a, b, c, 0]));
    encrypt(message_key, _mm_and_si128(mixed, cast(u128::MAX >> 1)))
}

/// Counter mode. The counter is the tag with its top bit set, and its first 32 bits count.
#[target_feature(enable = "aes,avx2,vaes")]
fn apply_pad(key: &RoundKeys, tag: __m128i, input: &Block, out: &mut Block) {
    let first = _mm256_broadcastsi128_si256(_mm_or_si128(tag, cast(1u128 << 127)));
    let mut counters = _mm256_add_epi32(first, cast([0u128, 1]));
    let round_key = |round: usize| _mm256_broadcastsi128_si256(key[round]);
    for (input, out) in input.as_chunks::<STRIDE>().0.iter().zip(out.as_chunks_mut::<STRIDE>().0) {
        let mut pads = [counters; WIDTH];
        for pad in &mut pads {
            *pad = _mm256_xor_si256(counters, round_key(0));
            counters = _mm256_add_epi32(counters, cast([2u128, 2]));
        }
        for round in 1..10 {
            for pad in &mut pads {
                *pad = _mm256_aesenc_epi128(*pad, round_key(round));
            }
        }
        let mut words: [__m256i; WIDTH] = pod_read_unaligned(input);
        for (word, pad) in words.iter_mut().zip(pads) {
            *word = _mm256_xor_si256(*word, _mm256_aesenclast_epi128(pad, round_key(10)));
        }
        *out = cast(words);
    }
}

#[inline]
#[target_feature(enable = "avx2,pclmulqdq,vpclmulqdq")]
fn multiply(a: __m128i, b: __m128i) -> __m128i {
    _mm256_castsi256_si128(sum_of_products(
        [_mm256_zextsi128_si256(a)],
        [_mm256_zextsi128_si256(b)],
    ))
}

/// In each half of a register, the sum of POLYVAL's products of `left` and `right`, with one reduction.
#[inline]
#[target_feature(enable = "avx2,pclmulqdq,vpclmulqdq")]
fn sum_of_products<const COUNT: usize>(left: [__m256i; COUNT], right: [__m256i; COUNT]) -> __m256i {
    let [mut low, mut middle, mut high] = [_mm256_setzero_si256(); 3];
    for (a, b) in left.into_iter().zip(right) {
        low = _mm256_xor_si256(low, _mm256_clmulepi64_epi128::<0x00>(a, b));
        middle = _mm256_xor_si256(middle, _mm256_clmulepi64_epi128::<0x01>(a, b));
        middle = _mm256_xor_si256(middle, _mm256_clmulepi64_epi128::<0x10>(a, b));
        high = _mm256_xor_si256(high, _mm256_clmulepi64_epi128::<0x11>(a, b));
    }
    // Montgomery's reduction by x^128 + x^127 + x^126 + x^121 + 1, which folds 64 bits upwards twice.
    let polynomial = cast([0xc200_0000_0000_0000u128; 2]);
    let fold = |from: __m256i, into: __m256i| {
        let swapped = _mm256_shuffle_epi32::<0b0100_1110>(from);
        _mm256_xor_si256(
            into,
            _mm256_xor_si256(swapped, _mm256_clmulepi64_epi128::<0x00>(from, polynomial)),
        )
    };
    fold(fold(low, middle), high)
}

#[inline]
#[target_feature(enable = "aes,avx2")]
fn encrypt(key: &RoundKeys, word: __m128i) -> __m128i {
    let mut state = _mm_xor_si128(word, key[0]);
    for round_key in &key[1..10] {
        state = _mm_aesenc_si128(state, *round_key);
    }
    _mm_aesenclast_si128(state, key[10])
}

/// AES-128's key schedule.
#[inline]
#[target_feature(enable = "aes,avx2")]
fn expand(key: __m128i) -> RoundKeys {
    const ROUND_CONSTANTS: [i32; 10] = [1, 2, 4, 8, 0x10, 0x20, 0x40, 0x80, 0x1b, 0x36];
    let mut keys = [key; 11];
    for (round, constant) in ROUND_CONSTANTS.into_iter().enumerate() {
        // With the rotated last word in every column, a last round only substitutes it and adds the constant.
        let rotated = _mm_shuffle_epi8(keys[round], _mm_set1_epi32(0x0c0f_0e0d));
        let substituted = _mm_aesenclast_si128(rotated, _mm_set1_epi32(constant));
        let pairs = _mm_xor_si128(keys[round], _mm_slli_si128::<4>(keys[round]));
        let prefixes = _mm_xor_si128(pairs, _mm_slli_si128::<8>(pairs));
        keys[round + 1] = _mm_xor_si128(prefixes, substituted);
    }
    keys
}
