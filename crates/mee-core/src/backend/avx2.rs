//! The AVX2 kernel, for the default wiring: a line is two 256-bit registers.
//!
//! With VAES and VPCLMULQDQ, each of those takes one instruction where AES-NI and PCLMULQDQ take two. The wide instructions
//! are written as assembly, so that one compiled copy of a hot loop serves CPUs with and without them.

use core::arch::asm;
use core::arch::x86_64::*;

use bytemuck::{cast, cast_ref};

use super::aesni::{self, register};
use super::job;
use super::schedule::Schedule;
use crate::{ByteOrder, LOW_56, Line, Nonce, Wiring};

cpufeatures::new!(has_vaes, "vaes", "vpclmulqdq");

/// x^4 + x^3 + x + 1, which is x^64 in the field of the hash.
const POLYNOMIAL: i64 = 0b1_1011;
/// For each word of a node, where its seven bits are in the tag.
const PIECE_SHIFTS: [u64; 8] = [0, 7, 14, 21, 28, 35, 42, 49];

type Halves = [__m256i; 2];

/// Proof that this CPU has VAES and VPCLMULQDQ.
#[derive(Clone, Copy)]
pub(super) struct Vaes(());

impl Vaes {
    pub(super) fn detect() -> Option<Self> {
        has_vaes::get().then_some(Self(()))
    }
}

/// Defines a method of [`Vaes`] that is one instruction on two registers.
macro_rules! wide_instruction {
    ($name:ident, $assembly:literal) => {
        impl Vaes {
            #[inline]
            #[target_feature(enable = "avx2")]
            fn $name(self, first: __m256i, second: __m256i) -> __m256i {
                let result;
                // SAFETY: `self` shows that the CPU has the instruction, which touches only these registers. It is not
                // marked `pure`, so that it cannot be moved out of the branch that has the proof.
                unsafe {
                    asm!($assembly, lateout(ymm_reg) result, in(ymm_reg) first, in(ymm_reg) second, options(nomem, nostack, preserves_flags));
                }
                result
            }
        }
    };
}

wide_instruction!(round, "vaesenc {}, {}, {}");
wide_instruction!(last_round, "vaesenclast {}, {}, {}");
wide_instruction!(multiply_low_words, "vpclmulqdq {}, {}, {}, 0x00");
wide_instruction!(multiply_high_words, "vpclmulqdq {}, {}, {}, 0x11");

/// Whatever `work` inlines is compiled for this kernel's CPUs.
#[inline(never)]
#[target_feature(enable = "avx2,aes,pclmulqdq,bmi1,bmi2")]
pub(super) fn run<T>(work: impl FnOnce() -> T) -> T {
    work()
}

#[inline]
#[target_feature(enable = "avx2,aes,pclmulqdq,bmi1,bmi2")]
pub(super) fn crypt<const JOB: u8>(
    keys: &Schedule,
    vaes: Option<Vaes>,
    nonce: Nonce,
    line: &mut Line,
) -> u64 {
    let pad = pad(keys, vaes, nonce);
    let input: Halves = cast(*line);
    let output = [_mm256_xor_si256(input[0], pad[0]), _mm256_xor_si256(input[1], pad[1])];
    *line = cast(output);
    match JOB {
        job::SEAL => tag_of(keys, vaes, nonce, output),
        job::OPEN => tag_of(keys, vaes, nonce, input),
        _ => 0,
    }
}

#[inline]
#[target_feature(enable = "avx2,aes,pclmulqdq,bmi1,bmi2")]
pub(super) fn tag(keys: &Schedule, vaes: Option<Vaes>, nonce: Nonce, line: &Line) -> u64 {
    tag_of(keys, vaes, nonce, cast(*line))
}

/// It spreads the tag with shifts, since `pdep` is very slow before Zen 3.
#[inline]
#[target_feature(enable = "avx2,aes,pclmulqdq,bmi1,bmi2")]
pub(super) fn pack(keys: &Schedule, vaes: Option<Vaes>, nonce: Nonce, counters: &Line) -> Line {
    let counters = counters_of(cast(*counters));
    let tag = _mm256_set1_epi64x(tag_of(keys, vaes, nonce, counters).cast_signed());
    let shifts: Halves = cast(PIECE_SHIFTS);
    let packed = |half: usize| {
        let pieces =
            _mm256_and_si256(_mm256_srlv_epi64(tag, shifts[half]), _mm256_set1_epi64x(0x7f));
        _mm256_or_si256(counters[half], _mm256_slli_epi64::<56>(pieces))
    };
    cast([packed(0), packed(1)])
}

/// Leaves the counters in `line`, and gives the tag that it carried and the one that it should.
#[inline]
#[target_feature(enable = "avx2,aes,pclmulqdq,bmi1,bmi2")]
pub(super) fn unpack(
    keys: &Schedule,
    vaes: Option<Vaes>,
    nonce: Nonce,
    line: &mut Line,
) -> [u64; 2] {
    let packed: Halves = cast(*line);
    let counters = counters_of(packed);
    *line = cast(counters);
    let shifts: Halves = cast(PIECE_SHIFTS);
    let pieces = |half: usize| {
        let pieces =
            _mm256_and_si256(_mm256_srli_epi64::<56>(packed[half]), _mm256_set1_epi64x(0x7f));
        _mm256_sllv_epi64(pieces, shifts[half])
    };
    let two = add_lanes(_mm256_xor_si256(pieces(0), pieces(1)));
    let carried = _mm_cvtsi128_si64(_mm_xor_si128(two, _mm_unpackhi_epi64(two, two)));
    [carried.cast_unsigned(), tag_of(keys, vaes, nonce, counters)]
}

#[inline]
#[target_feature(enable = "avx2,aes,pclmulqdq,bmi1,bmi2")]
fn pad(keys: &Schedule, vaes: Option<Vaes>, nonce: Nonce) -> Halves {
    let Some(vaes) = vaes else {
        let pads = aesni::pads(keys, ByteOrder::Little, nonce);
        return [_mm256_set_m128i(pads[1], pads[0]), _mm256_set_m128i(pads[3], pads[2])];
    };
    let key = |round: usize| cast_ref::<_, Halves>(&keys.wide_encryption[round])[0];
    let first =
        _mm256_xor_si256(_mm256_broadcastsi128_si256(register(nonce.counter_block(0))), key(0));
    let mut low = _mm256_xor_si256(first, _mm256_setr_epi64x(0, 0, 1 << 56, 0));
    let mut high = _mm256_xor_si256(first, _mm256_setr_epi64x(2 << 56, 0, 3 << 56, 0));
    for round in 1..10 {
        low = vaes.round(low, key(round));
        high = vaes.round(high, key(round));
    }
    [vaes.last_round(low, key(10)), vaes.last_round(high, key(10))]
}

#[inline]
#[target_feature(enable = "avx2,aes,pclmulqdq,bmi1,bmi2")]
fn tag_of(keys: &Schedule, vaes: Option<Vaes>, nonce: Nonce, line: Halves) -> u64 {
    let sum = match vaes {
        Some(vaes) => {
            let key: &Halves = cast_ref(&keys.hash);
            let products = |half: usize| {
                _mm256_xor_si256(
                    vaes.multiply_low_words(line[half], key[half]),
                    vaes.multiply_high_words(line[half], key[half]),
                )
            };
            add_lanes(_mm256_xor_si256(products(0), products(1)))
        }
        None => aesni::sum_of_products(keys, cast(line)),
    };
    let folded = _mm_clmulepi64_si128::<0x01>(sum, _mm_set1_epi64x(POLYNOMIAL));
    let folded_again = _mm_clmulepi64_si128::<0x01>(folded, _mm_set1_epi64x(POLYNOMIAL));
    let hash = _mm_xor_si128(sum, _mm_xor_si128(folded, folded_again));
    _mm_cvtsi128_si64(_mm_xor_si128(hash, aesni::wired_mask(keys, Wiring::default(), nonce)))
        .cast_unsigned()
}

#[inline]
#[target_feature(enable = "avx2")]
fn counters_of(node: Halves) -> Halves {
    let mask = _mm256_set1_epi64x(LOW_56.cast_signed());
    [_mm256_and_si256(node[0], mask), _mm256_and_si256(node[1], mask)]
}

#[inline]
#[target_feature(enable = "avx2")]
fn add_lanes(both: __m256i) -> __m128i {
    _mm_xor_si128(_mm256_castsi256_si128(both), _mm256_extracti128_si256::<1>(both))
}
