//! HMAC-SHA-256 of a line and its nonce with x86's SHA instructions.
//!
//! The message always has 80 bytes, so its padding is constant.

use core::arch::x86_64::*;
use core::mem::replace;

use bytemuck::cast;

use crate::sha256::{END_OF_MESSAGE, INNER_BITS, KeyedStates, OUTER_BITS, ROUND_CONSTANTS, State};
use crate::{Line, Nonce};

cpufeatures::new!(has_sha, "sha", "ssse3", "sse4.1");

/// A shuffle of bytes.
pub(super) const BIG_ENDIAN_WORDS: [u8; 16] =
    [3, 2, 1, 0, 7, 6, 5, 4, 11, 10, 9, 8, 15, 14, 13, 12];

/// The instructions hold a state as the words `abef` and `cdgh`, with the first on top.
type Halves = [__m128i; 2];
type Block = [__m128i; 4];

/// Proof that this CPU has the instructions.
#[derive(Clone, Copy)]
pub(crate) struct ShaNi(());

impl ShaNi {
    pub(crate) fn detect() -> Option<Self> {
        has_sha::get().then_some(Self(()))
    }

    /// Each round waits for the last, so two messages take much less than twice as long as one.
    #[inline(always)]
    pub(crate) fn hmac<const N: usize>(
        self,
        key: &KeyedStates,
        messages: [(Nonce, &Line); N],
    ) -> [[u8; 32]; N] {
        // SAFETY: `detect` makes a `ShaNi` only if the CPU has the features.
        unsafe { hmac(key, messages) }
    }
}

#[inline(never)]
#[target_feature(enable = "sha,ssse3,sse4.1")]
fn hmac<const N: usize>(key: &KeyedStates, messages: [(Nonce, &Line); N]) -> [[u8; 32]; N] {
    let zero = _mm_setzero_si128();
    let end = cast([END_OF_MESSAGE, 0, 0, 0]);
    let mut states = [halves(&key.inner); N];
    let mut blocks = [[zero; 4]; N];
    // One copy of the rounds serves all three blocks. With three copies a pair takes a sixth longer.
    for stage in 0..3 {
        for ((state, block), (nonce, line)) in states.iter_mut().zip(&mut blocks).zip(messages) {
            *block = if stage == 0 {
                let [a, b, c, d] = cast(*line);
                [swap_bytes(a), swap_bytes(b), swap_bytes(c), swap_bytes(d)]
            } else if stage == 1 {
                [swap_bytes(cast(nonce.to_bytes())), end, zero, cast([0, 0, 0, INNER_BITS])]
            } else {
                let [abcd, efgh] = in_order(replace(state, halves(&key.outer)));
                [abcd, efgh, end, cast([0, 0, 0, OUTER_BITS])]
            };
        }
        compress(&mut states, &blocks);
    }
    let mut digests = [[0; 32]; N];
    for (digest, state) in digests.iter_mut().zip(states) {
        let [abcd, efgh] = in_order(state);
        *digest = cast([swap_bytes(abcd), swap_bytes(efgh)]);
    }
    digests
}

#[inline]
#[target_feature(enable = "sha,ssse3,sse4.1")]
fn compress<const N: usize>(states: &mut [Halves; N], blocks: &[Block; N]) {
    let before = *states;
    let mut blocks = *blocks;
    // A loop would be left rolled, and the blocks would go through memory.
    macro_rules! unrolled {
        ($($quarter:literal)*) => { $(four_rounds::<N, $quarter>(states, &mut blocks);)* };
    }
    unrolled!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15);
    for (half, before) in states.as_flattened_mut().iter_mut().zip(before.as_flattened()) {
        *half = _mm_add_epi32(*half, *before);
    }
}

/// A block holds the next sixteen words of its schedule.
#[inline]
#[target_feature(enable = "sha,ssse3,sse4.1")]
fn four_rounds<const N: usize, const AT: usize>(states: &mut [Halves; N], blocks: &mut [Block; N]) {
    let constants = cast(ROUND_CONSTANTS.as_chunks::<4>().0[AT]);
    for ([abef, cdgh], block) in states.iter_mut().zip(blocks) {
        let [first, second, third, fourth] = *block;
        let words = _mm_add_epi32(first, constants);
        *cdgh = _mm_sha256rnds2_epu32(*cdgh, *abef, words);
        *abef = _mm_sha256rnds2_epu32(*abef, *cdgh, _mm_shuffle_epi32::<0b1110>(words));
        let back7 = _mm_alignr_epi8::<4>(fourth, third);
        let partial = _mm_add_epi32(_mm_sha256msg1_epu32(first, second), back7);
        *block = [second, third, fourth, _mm_sha256msg2_epu32(partial, fourth)];
    }
}

#[inline(always)]
fn halves(&[a, b, c, d, e, f, g, h]: &State) -> Halves {
    cast([f, e, b, a, h, g, d, c])
}

#[inline]
#[target_feature(enable = "sha,ssse3,sse4.1")]
fn in_order([abef, cdgh]: Halves) -> [__m128i; 2] {
    let abcd = _mm_unpackhi_epi64(cdgh, abef);
    let efgh = _mm_unpacklo_epi64(cdgh, abef);
    [_mm_shuffle_epi32::<0b00_01_10_11>(abcd), _mm_shuffle_epi32::<0b00_01_10_11>(efgh)]
}

#[inline]
#[target_feature(enable = "sha,ssse3,sse4.1")]
fn swap_bytes(words: __m128i) -> __m128i {
    _mm_shuffle_epi8(words, cast(BIG_ENDIAN_WORDS))
}
