//! The AVX-512 kernel, with VAES and VPCLMULQDQ: a line is one 512-bit register, and so are four lines' masks.

use core::arch::x86_64::*;
use core::mem::transmute;

use super::aesni::{self, REVERSE_BYTES, register};
use super::job;
use super::schedule::Schedule;
use crate::{ByteOrder, LOW_56, Line, Nonce, Tag, TagNonce, Wiring};

/// x^4 + x^3 + x + 1, which is x^64 in the field of the hash.
const POLYNOMIAL: i64 = 0b1_1011;
const SEVEN_OF_EACH_BYTE: u64 = 0x7f7f_7f7f_7f7f_7f7f;

/// Whatever `work` inlines is compiled for this kernel's CPUs.
#[inline(never)]
#[target_feature(enable = "vaes,vpclmulqdq,avx512f,avx512bw,avx512vl,bmi1,bmi2")]
pub(super) fn run<T>(work: impl FnOnce() -> T) -> T {
    work()
}

#[inline]
#[target_feature(enable = "vaes,vpclmulqdq,avx512f,avx512bw,avx512vl,bmi1,bmi2")]
pub(super) fn crypt<const JOB: u8>(keys: &Schedule, nonce: Nonce, line: &mut Line) -> u64 {
    crypt_wired::<JOB>(keys, keys.wiring, nonce, line)
}

#[inline]
#[target_feature(enable = "vaes,vpclmulqdq,avx512f,avx512bw,avx512vl,bmi1,bmi2")]
pub(super) fn crypt_wired<const JOB: u8>(
    keys: &Schedule,
    wiring: Wiring,
    nonce: Nonce,
    line: &mut Line,
) -> u64 {
    let blocks = _mm512_xor_si512(broadcast(nonce.counter_block(0)), block_numbers());
    let [pad] = encrypt(|round| load(&keys.wide_encryption[round]), wiring.byte_order, [blocks]);
    let input = load(line);
    let mask = aesni::wired_mask(keys, wiring, nonce);
    let output = _mm512_xor_si512(input, pad);
    let hash = hash_register(keys, if JOB == job::SEAL { output } else { input });
    store(line, output);
    if JOB == job::PAD { 0 } else { _mm_cvtsi128_si64(_mm_xor_si128(hash, mask)).cast_unsigned() }
}

#[target_feature(enable = "vaes,vpclmulqdq,avx512f,avx512bw,avx512vl,bmi1,bmi2")]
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

#[target_feature(enable = "vaes,vpclmulqdq,avx512f,avx512bw,avx512vl,bmi1,bmi2")]
pub(super) fn tag_batch(keys: &Schedule, nonces: &[Nonce], lines: &[Line], tags: &mut [Tag]) {
    let ((nonce_fours, nonces_left), (line_fours, lines_left)) =
        (nonces.as_chunks(), lines.as_chunks::<4>());
    let (tag_fours, tags_left) = tags.as_chunks_mut();
    for ((nonces, lines), tags) in nonce_fours.iter().zip(line_fours).zip(tag_fours) {
        let products = [0, 1, 2, 3].map(|i| products(keys, load(&lines[i])));
        *tags = tag_four(products, masks(keys, load_nonces(nonces))).map(Tag::from_word);
    }
    for ((nonce, line), out) in nonces_left.iter().zip(lines_left).zip(tags_left) {
        *out = Tag::from_word(tag(keys, *nonce, line));
    }
}

#[inline]
#[target_feature(enable = "vaes,vpclmulqdq,avx512f,avx512bw,avx512vl,bmi1,bmi2")]
pub(super) fn tag(keys: &Schedule, nonce: Nonce, line: &Line) -> u64 {
    tag_register(keys, nonce, load(line))
}

#[inline]
#[target_feature(enable = "vaes,vpclmulqdq,avx512f,avx512bw,avx512vl,bmi1,bmi2")]
pub(super) fn pack(keys: &Schedule, nonce: Nonce, counters: &Line) -> Line {
    let counters = _mm512_and_si512(load(counters), _mm512_set1_epi64(LOW_56.cast_signed()));
    let tag = tag_register(keys, nonce, counters);
    let pieces = _mm_cvtsi64_si128(_pdep_u64(tag, SEVEN_OF_EACH_BYTE).cast_signed());
    let mut packed = Line::ZERO;
    store(
        &mut packed,
        _mm512_or_si512(counters, _mm512_slli_epi64::<56>(_mm512_cvtepu8_epi64(pieces))),
    );
    packed
}

/// Leaves the counters in `line`, and gives the tag that it carried and the one that it should.
#[inline]
#[target_feature(enable = "vaes,vpclmulqdq,avx512f,avx512bw,avx512vl,bmi1,bmi2")]
pub(super) fn unpack(keys: &Schedule, nonce: Nonce, line: &mut Line) -> [u64; 2] {
    let packed = load(line);
    let pieces = _mm_cvtsi128_si64(_mm512_cvtepi64_epi8(_mm512_srli_epi64::<56>(packed)));
    let counters = _mm512_and_si512(packed, _mm512_set1_epi64(LOW_56.cast_signed()));
    store(line, counters);
    let carried = _pext_u64(pieces.cast_unsigned(), SEVEN_OF_EACH_BYTE);
    [carried, tag_register(keys, nonce, counters)]
}

#[inline]
#[target_feature(enable = "vaes,vpclmulqdq,avx512f,avx512bw,avx512vl,bmi1,bmi2")]
pub(super) fn hash(keys: &Schedule, line: &Line) -> u64 {
    _mm_cvtsi128_si64(hash_register(keys, load(line))).cast_unsigned()
}

#[inline]
#[target_feature(enable = "vaes,vpclmulqdq,avx512f,avx512bw,avx512vl,bmi1,bmi2")]
fn crypt_four<const JOB: u8>(
    keys: &Schedule,
    nonces: &[Nonce; 4],
    lines: &mut [Line; 4],
) -> [u64; 4] {
    let nonces = load_nonces(nonces);
    let firsts = shift_x_over_y(nonces, 58);
    let blocks = [
        _mm512_shuffle_i64x2::<0x00>(firsts, firsts),
        _mm512_shuffle_i64x2::<0x55>(firsts, firsts),
        _mm512_shuffle_i64x2::<0xaa>(firsts, firsts),
        _mm512_shuffle_i64x2::<0xff>(firsts, firsts),
    ]
    .map(|first| _mm512_xor_si512(first, block_numbers()));
    let pads = encrypt(|round| load(&keys.wide_encryption[round]), keys.wiring.byte_order, blocks);
    let masks = masks(keys, nonces);
    let products = [0, 1, 2, 3].map(|i| {
        let input = load(&lines[i]);
        let output = _mm512_xor_si512(input, pads[i]);
        store(&mut lines[i], output);
        products(keys, if JOB == job::SEAL { output } else { input })
    });
    tag_four(products, masks)
}

#[inline]
#[target_feature(enable = "vaes,vpclmulqdq,avx512f,avx512bw,avx512vl,bmi1,bmi2")]
fn masks(keys: &Schedule, nonces: __m512i) -> __m512i {
    let blocks = match keys.wiring.tag_nonce {
        TagNonce::Packed => shift_x_over_y(nonces, 56),
        TagNonce::CounterBlock => shift_x_over_y(nonces, 58),
    };
    encrypt(|round| broadcast(keys.mask[round]), keys.wiring.byte_order, [blocks])[0]
}

/// From the products of four lines.
#[inline]
#[target_feature(enable = "vaes,vpclmulqdq,avx512f,avx512bw,avx512vl,bmi1,bmi2")]
fn tag_four([a, b, c, d]: [__m512i; 4], masks: __m512i) -> [u64; 4] {
    // Two steps of pairing neighbours leave the sum of line `i` in lane `i`.
    let sums = add_neighbours(add_neighbours(a, b), add_neighbours(c, d));
    let polynomial = _mm512_set1_epi64(POLYNOMIAL);
    let folded = _mm512_clmulepi64_epi128::<0x01>(sums, polynomial);
    let folded_again = _mm512_clmulepi64_epi128::<0x01>(folded, polynomial);
    let hashes = _mm512_xor_si512(sums, _mm512_xor_si512(folded, folded_again));
    let tags = _mm512_xor_si512(hashes, masks);
    let low_words = _mm512_permutexvar_epi64(_mm512_setr_epi64(0, 2, 4, 6, 0, 0, 0, 0), tags);
    bytemuck::cast(_mm512_castsi512_si256(low_words))
}

/// Turns each lane from `(y, x)` into the integer `x << bits | y`.
#[inline]
#[target_feature(enable = "vaes,vpclmulqdq,avx512f,avx512bw,avx512vl,bmi1,bmi2")]
fn shift_x_over_y(nonces: __m512i, bits: i64) -> __m512i {
    let x = _mm512_unpackhi_epi64(nonces, nonces);
    let high = _mm512_srlv_epi64(x, _mm512_set1_epi64(64 - bits));
    let low = _mm512_sllv_epi64(x, _mm512_set1_epi64(bits));
    _mm512_mask_or_epi64(high, 0b0101_0101, low, nonces)
}

/// The lanes `a0 + a1`, `a2 + a3`, `b0 + b1` and `b2 + b3`.
#[inline]
#[target_feature(enable = "vaes,vpclmulqdq,avx512f,avx512bw,avx512vl,bmi1,bmi2")]
fn add_neighbours(a: __m512i, b: __m512i) -> __m512i {
    _mm512_xor_si512(_mm512_shuffle_i64x2::<0x88>(a, b), _mm512_shuffle_i64x2::<0xdd>(a, b))
}

#[inline]
#[target_feature(enable = "vaes,vpclmulqdq,avx512f,avx512bw,avx512vl,bmi1,bmi2")]
fn tag_register(keys: &Schedule, nonce: Nonce, line: __m512i) -> u64 {
    let tag = _mm_xor_si128(hash_register(keys, line), aesni::mask_register(keys, nonce));
    _mm_cvtsi128_si64(tag).cast_unsigned()
}

/// The hash is in the low word.
#[inline]
#[target_feature(enable = "vaes,vpclmulqdq,avx512f,avx512bw,avx512vl,bmi1,bmi2")]
fn hash_register(keys: &Schedule, line: __m512i) -> __m128i {
    let four = products(keys, line);
    let two = _mm256_xor_si256(_mm512_castsi512_si256(four), _mm512_extracti64x4_epi64::<1>(four));
    let one = _mm_xor_si128(_mm256_castsi256_si128(two), _mm256_extracti128_si256::<1>(two));
    let folded = _mm_clmulepi64_si128::<0x01>(one, _mm_set1_epi64x(POLYNOMIAL));
    let folded_again = _mm_clmulepi64_si128::<0x01>(folded, _mm_set1_epi64x(POLYNOMIAL));
    _mm_xor_si128(one, _mm_xor_si128(folded, folded_again))
}

/// The eight unreduced products of a line's hash, added in pairs.
#[inline]
#[target_feature(enable = "vaes,vpclmulqdq,avx512f,avx512bw,avx512vl,bmi1,bmi2")]
fn products(keys: &Schedule, line: __m512i) -> __m512i {
    let key = load(&keys.hash);
    let low = _mm512_clmulepi64_epi128::<0x00>(line, key);
    _mm512_xor_si512(low, _mm512_clmulepi64_epi128::<0x11>(line, key))
}

#[inline]
#[target_feature(enable = "vaes,vpclmulqdq,avx512f,avx512bw,avx512vl,bmi1,bmi2")]
fn encrypt<const N: usize>(
    key: impl Fn(usize) -> __m512i,
    order: ByteOrder,
    blocks: [__m512i; N],
) -> [__m512i; N] {
    let reorder = |blocks: [__m512i; N]| match order {
        ByteOrder::Little => blocks,
        ByteOrder::Big => {
            core::hint::cold_path();
            blocks.map(|four| _mm512_shuffle_epi8(four, broadcast(REVERSE_BYTES)))
        }
    };
    let mut state = reorder(blocks).map(|four| _mm512_xor_si512(four, key(0)));
    for round in 1..10 {
        state = state.map(|four| _mm512_aesenc_epi128(four, key(round)));
    }
    reorder(state.map(|four| _mm512_aesenclast_epi128(four, key(10))))
}

/// `j << 56` in lane `j`.
#[inline]
#[target_feature(enable = "vaes,vpclmulqdq,avx512f,avx512bw,avx512vl,bmi1,bmi2")]
fn block_numbers() -> __m512i {
    _mm512_setr_epi64(0, 0, 1 << 56, 0, 2 << 56, 0, 3 << 56, 0)
}

#[inline]
#[target_feature(enable = "vaes,vpclmulqdq,avx512f,avx512bw,avx512vl,bmi1,bmi2")]
fn broadcast(integer: u128) -> __m512i {
    _mm512_broadcast_i32x4(register(integer))
}

#[inline(always)]
fn load_nonces(nonces: &[Nonce; 4]) -> __m512i {
    // SAFETY: a `Nonce` is two `u64` with no padding, and any bits make a vector.
    unsafe { transmute(*nonces) }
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
