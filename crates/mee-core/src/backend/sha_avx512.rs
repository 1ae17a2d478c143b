//! HMAC-SHA-256 of sixteen messages at once, with each in its own lane of an AVX-512 register.
//!
//! One hash is a chain of rounds that each wait for the last, even with the CPU's SHA instructions.

use core::arch::x86_64::*;

use bytemuck::cast;

use crate::sha256::{END_OF_MESSAGE, INNER_BITS, KeyedStates, OUTER_BITS, ROUND_CONSTANTS, State};
use crate::{Line, Nonce};

cpufeatures::new!(has_avx512, "avx512f", "avx512bw");

pub(crate) const LANES: usize = 16;

/// The same word of each message.
type Word = __m512i;

/// Truth tables for `vpternlog`.
const XOR: i32 = 0x96;
const CHOOSE: i32 = 0xca;
const MAJORITY: i32 = 0xe8;

/// Proof that this CPU has the instructions.
#[derive(Clone, Copy)]
pub(crate) struct ShaAvx512(());

impl ShaAvx512 {
    pub(crate) fn detect() -> Option<Self> {
        has_avx512::get().then_some(Self(()))
    }

    /// The first eight bytes of the HMAC of each line and its nonce, as a little-endian word.
    pub(crate) fn tags(
        self,
        key: &KeyedStates,
        messages: &[(Nonce, &Line); LANES],
    ) -> [u64; LANES] {
        // SAFETY: `detect` makes a `ShaAvx512` only if the CPU has the features.
        unsafe { tags(key, messages) }
    }
}

#[target_feature(enable = "avx512f,avx512bw")]
fn tags(key: &KeyedStates, messages: &[(Nonce, &Line); LANES]) -> [u64; LANES] {
    let mut block = [splat(0); 16];
    let mut nonces = [[0u32; LANES]; 4];
    for (lane, (nonce, line)) in messages.iter().enumerate() {
        block[lane] = swap_bytes(cast(**line));
        for (word, bytes) in nonces.iter_mut().zip(nonce.to_bytes().as_chunks().0) {
            word[lane] = u32::from_be_bytes(*bytes);
        }
    }
    let mut inner = in_every_lane(&key.inner);
    compress(&mut inner, &riffle(riffle(riffle(riffle(block)))));
    compress(&mut inner, &last_block::<4>(cast(nonces), INNER_BITS));
    let mut outer = in_every_lane(&key.outer);
    compress(&mut outer, &last_block(inner, OUTER_BITS));
    cast(zip(swap_bytes(outer[0]), swap_bytes(outer[1])))
}

#[inline(never)]
#[target_feature(enable = "avx512f,avx512bw")]
fn compress(state: &mut [Word; 8], block: &[Word; 16]) {
    let mut working = *state;
    let mut schedule = *block;
    for constants in ROUND_CONSTANTS.as_chunks::<16>().0 {
        // A loop would be left rolled, and the schedule would go through memory.
        macro_rules! unrolled {
            ($($at:literal)*) => { $(round::<$at>(&mut working, &mut schedule, constants);)* };
        }
        unrolled!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15);
    }
    for (word, more) in state.iter_mut().zip(working) {
        *word = add(*word, more);
    }
}

/// Uses word `AT` of `schedule`, and replaces it with the one sixteen rounds on.
#[inline]
#[target_feature(enable = "avx512f,avx512bw")]
fn round<const AT: usize>(state: &mut [Word; 8], schedule: &mut [Word; 16], constants: &[u32; 16]) {
    let [a, b, c, d, e, f, g, h] = *state;
    let early = add(h, add(schedule[AT], splat(constants[AT])));
    let first = add(add(early, _mm512_ternarylogic_epi32::<CHOOSE>(e, f, g)), mix::<6, 11, 25>(e));
    let second = add(mix::<2, 13, 22>(a), _mm512_ternarylogic_epi32::<MAJORITY>(a, b, c));
    *state = [add(first, second), a, b, c, add(d, first), e, f, g];

    let back15 = schedule[(AT + 1) % 16];
    let back2 = schedule[(AT + 14) % 16];
    let spreads = add(spread::<7, 18, 3>(back15), spread::<17, 19, 10>(back2));
    schedule[AT] = add(add(schedule[AT], schedule[(AT + 9) % 16]), spreads);
}

/// The standard's Σ.
#[inline]
#[target_feature(enable = "avx512f,avx512bw")]
fn mix<const A: i32, const B: i32, const C: i32>(word: Word) -> Word {
    let a = _mm512_ror_epi32::<A>(word);
    let b = _mm512_ror_epi32::<B>(word);
    _mm512_ternarylogic_epi32::<XOR>(a, b, _mm512_ror_epi32::<C>(word))
}

/// The standard's σ.
#[inline]
#[target_feature(enable = "avx512f,avx512bw")]
fn spread<const A: i32, const B: i32, const SHIFT: u32>(word: Word) -> Word {
    let a = _mm512_ror_epi32::<A>(word);
    let b = _mm512_ror_epi32::<B>(word);
    _mm512_ternarylogic_epi32::<XOR>(a, b, _mm512_srli_epi32::<SHIFT>(word))
}

#[inline]
#[target_feature(enable = "avx512f,avx512bw")]
fn last_block<const N: usize>(rest: [Word; N], bits: u32) -> [Word; 16] {
    let mut block = [splat(0); 16];
    block[..N].copy_from_slice(&rest);
    (block[N], block[15]) = (splat(END_OF_MESSAGE), splat(bits));
    block
}

/// Interleaves the first half of the words with the second. Four of these turn rows into columns.
#[inline]
#[target_feature(enable = "avx512f,avx512bw")]
fn riffle(rows: [Word; 16]) -> [Word; 16] {
    let mut riffled = rows;
    for (at, pair) in riffled.as_chunks_mut().0.iter_mut().enumerate() {
        *pair = zip(rows[at], rows[at + 8]);
    }
    riffled
}

#[inline]
#[target_feature(enable = "avx512f,avx512bw")]
fn zip(even: Word, odd: Word) -> [Word; 2] {
    let low = cast([0u32, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23]);
    let high = add(low, splat(8));
    [_mm512_permutex2var_epi32(even, low, odd), _mm512_permutex2var_epi32(even, high, odd)]
}

#[inline]
#[target_feature(enable = "avx512f,avx512bw")]
fn swap_bytes(words: Word) -> Word {
    _mm512_shuffle_epi8(words, cast([super::shani::BIG_ENDIAN_WORDS; 4]))
}

#[inline]
#[target_feature(enable = "avx512f,avx512bw")]
fn add(a: Word, b: Word) -> Word {
    _mm512_add_epi32(a, b)
}

#[inline(always)]
fn in_every_lane(state: &State) -> [Word; 8] {
    state.map(splat)
}

#[inline(always)]
fn splat(word: u32) -> Word {
    cast([word; LANES])
}
