//! HMAC-SHA-256 of eight messages at once, each in its own lane of an AVX2 register. It is for CPUs without the SHA
//! instructions, such as Intel's from Haswell to Comet Lake.

use core::arch::x86_64::*;

use bytemuck::cast;

use crate::sha256::{END_OF_MESSAGE, INNER_BITS, KeyedStates, OUTER_BITS, ROUND_CONSTANTS, State};
use crate::{Line, Nonce};

cpufeatures::new!(has_avx2, "avx2");

pub(crate) const LANES: usize = 8;

/// The same word of each message.
type Word = __m256i;

/// Proof that this CPU has the instructions.
#[derive(Clone, Copy)]
pub(crate) struct ShaAvx2(());

impl ShaAvx2 {
    pub(crate) fn detect() -> Option<Self> {
        has_avx2::get().then_some(Self(()))
    }

    /// The first eight bytes of the HMAC of each line and its nonce, as a little-endian word.
    pub(crate) fn tags(
        self,
        key: &KeyedStates,
        messages: &[(Nonce, &Line); LANES],
    ) -> [u64; LANES] {
        // SAFETY: `detect` makes a `ShaAvx2` only if the CPU has the features.
        unsafe { tags(key, messages) }
    }
}

#[target_feature(enable = "avx2")]
fn tags(key: &KeyedStates, messages: &[(Nonce, &Line); LANES]) -> [u64; LANES] {
    let mut words = [[0u32; LANES]; 20];
    for (lane, (nonce, line)) in messages.iter().enumerate() {
        let nonce = nonce.to_bytes();
        let message = line.as_bytes().as_chunks().0.iter().chain(nonce.as_chunks().0);
        for (word, bytes) in words.iter_mut().zip(message) {
            word[lane] = u32::from_be_bytes(*bytes);
        }
    }
    let words: [Word; 20] = cast(words);
    let mut inner = in_every_lane(&key.inner);
    compress(&mut inner, core::array::from_fn(|at| words[at]));
    compress(&mut inner, last_block(&words[16..], INNER_BITS));
    let mut outer = in_every_lane(&key.outer);
    compress(&mut outer, last_block(&inner, OUTER_BITS));
    let [first, second]: [[u32; LANES]; 2] = cast([outer[0], outer[1]]);
    core::array::from_fn(|lane| {
        (u64::from(first[lane]) << 32 | u64::from(second[lane])).swap_bytes()
    })
}

#[inline(never)]
#[target_feature(enable = "avx2")]
fn compress(state: &mut [Word; 8], block: [Word; 16]) {
    let mut schedule = [splat(0); 64];
    schedule[..16].copy_from_slice(&block);
    for at in 16..64 {
        let back15 = schedule[at - 15];
        let back2 = schedule[at - 2];
        let sigma0 =
            xor(rotate::<7, 25>(back15), rotate::<18, 14>(back15), _mm256_srli_epi32::<3>(back15));
        let sigma1 =
            xor(rotate::<17, 15>(back2), rotate::<19, 13>(back2), _mm256_srli_epi32::<10>(back2));
        schedule[at] = add(add(schedule[at - 16], schedule[at - 7]), add(sigma0, sigma1));
    }
    let mut working = *state;
    for (word, constant) in schedule.into_iter().zip(ROUND_CONSTANTS) {
        let [a, b, c, d, e, f, g, h] = working;
        let choice = _mm256_xor_si256(_mm256_and_si256(e, f), _mm256_andnot_si256(e, g));
        let majority =
            _mm256_or_si256(_mm256_and_si256(a, b), _mm256_and_si256(c, _mm256_or_si256(a, b)));
        let sum1 = xor(rotate::<6, 26>(e), rotate::<11, 21>(e), rotate::<25, 7>(e));
        let sum0 = xor(rotate::<2, 30>(a), rotate::<13, 19>(a), rotate::<22, 10>(a));
        let first = add(add(h, add(word, splat(constant))), add(choice, sum1));
        working = [add(first, add(sum0, majority)), a, b, c, add(d, first), e, f, g];
    }
    for (word, more) in state.iter_mut().zip(working) {
        *word = add(*word, more);
    }
}

#[inline(always)]
fn last_block(rest: &[Word], bits: u32) -> [Word; 16] {
    let mut block = [splat(0); 16];
    block[..rest.len()].copy_from_slice(rest);
    block[rest.len()] = splat(END_OF_MESSAGE);
    block[15] = splat(bits);
    block
}

/// To the right by `RIGHT` bits. `LEFT` must be the rest of 32.
#[inline]
#[target_feature(enable = "avx2")]
fn rotate<const RIGHT: i32, const LEFT: i32>(word: Word) -> Word {
    _mm256_or_si256(_mm256_srli_epi32::<RIGHT>(word), _mm256_slli_epi32::<LEFT>(word))
}

#[inline]
#[target_feature(enable = "avx2")]
fn xor(a: Word, b: Word, c: Word) -> Word {
    _mm256_xor_si256(_mm256_xor_si256(a, b), c)
}

#[inline]
#[target_feature(enable = "avx2")]
fn add(a: Word, b: Word) -> Word {
    _mm256_add_epi32(a, b)
}

#[inline(always)]
fn in_every_lane(state: &State) -> [Word; 8] {
    state.map(splat)
}

#[inline(always)]
fn splat(word: u32) -> Word {
    cast([word; LANES])
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::LineAddr;

    /// A CPU with the SHA instructions never picks this kernel, so the tests of the back ends may not reach it.
    #[test]
    fn every_lane_gives_the_hmac() {
        let kernel = ShaAvx2::detect().expect("the tests need AVX2 on x86-64");
        let key = KeyedStates::new(&core::array::from_fn(|at| at as u8));
        let lines: [Line; LANES] = core::array::from_fn(|lane| {
            Line::from(core::array::from_fn(|at| (at * 7 + lane * 31) as u8))
        });
        let messages = core::array::from_fn(|lane| {
            (
                Nonce::new(LineAddr::from_number(0x1234_5678_9abc << lane), 99u64 << lane),
                &lines[lane],
            )
        });
        let expected = messages
            .map(|(nonce, line)| u64::from_le_bytes(key.hmac(nonce, line).as_chunks().0[0]));
        assert_eq!(kernel.tags(&key, &messages), expected);
    }
}
