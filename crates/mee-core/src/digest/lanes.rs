//! HMAC-SHA-256 of sixteen messages at once, with each in its own lane of a vector.
//!
//! One hash is a chain of rounds that each wait for the last, even with the CPU's SHA instructions.
//! This is plain arithmetic on arrays, which the compiler turns into AVX-512 inside
//! [`Backend::run`](crate::Backend::run). SHA-256 is as in FIPS 180-4.

use core::array;

use zeroize::{Zeroize, ZeroizeOnDrop};

use crate::{LINE_BYTES, Line, Nonce};

pub(crate) const LANES: usize = 16;
const BLOCK_BITS: u32 = 512;
const END_OF_MESSAGE: u32 = 1 << 31;

/// The first 32 bits of the fractions of the roots of the first primes.
const START: [u32; 8] = fractions_of_roots(2);
const ROUND_CONSTANTS: [u32; 64] = fractions_of_roots(3);

/// The same word of each message.
type Word<const N: usize> = [u32; N];

/// The states after the inner and the outer block of the key.
#[derive(Clone, Zeroize, ZeroizeOnDrop)]
pub(super) struct KeyedLanes {
    inner: [u32; 8],
    outer: [u32; 8],
}

impl KeyedLanes {
    pub(super) fn new(key: &[u8; 64]) -> Self {
        let after = |pad: u8| {
            let word = |at: usize| u32::from_be_bytes(key.as_chunks().0[at].map(|byte| byte ^ pad));
            compress::<1>(START.map(|it| [it]), array::from_fn(|at| [word(at)])).map(|[it]| it)
        };
        Self { inner: after(0x36), outer: after(0x5c) }
    }

    /// The first eight bytes of the HMAC of each line and its nonce, as a little-endian word.
    #[inline(always)]
    pub(super) fn tags(&self, messages: &[(Nonce, &Line); LANES]) -> [u64; LANES] {
        let (mut lines, mut ends) = ([[0; 16]; LANES], [[0; LANES]; 16]);
        for (lane, (nonce, line)) in messages.iter().enumerate() {
            lines[lane] = bytemuck::cast(**line);
            for (word, bytes) in ends.iter_mut().zip(nonce.to_bytes().as_chunks().0) {
                word[lane] = u32::from_be_bytes(*bytes);
            }
        }
        let mut lines = interleave(interleave(interleave(interleave(lines))));
        for word in lines.as_flattened_mut() {
            *word = u32::from_be(*word);
        }
        let message_bits = 8 * (LINE_BYTES + size_of::<Nonce>()) as u32;
        (ends[4], ends[15]) = ([END_OF_MESSAGE; LANES], [BLOCK_BITS + message_bits; LANES]);
        let inner = compress(compress(in_every_lane(&self.inner), lines), ends);

        let mut block = [[0; LANES]; 16];
        block[..8].copy_from_slice(&inner);
        (block[8], block[15]) = ([END_OF_MESSAGE; LANES], [BLOCK_BITS + 256; LANES]);
        let [first, second, ..] = compress(in_every_lane(&self.outer), block);
        let mut tags = [0; LANES];
        for lane in 0..LANES {
            tags[lane] = (u64::from(first[lane]) << 32 | u64::from(second[lane])).swap_bytes();
        }
        tags
    }
}

/// Riffles the first half of the words with the second. Four of these turn rows into columns.
#[inline(always)]
fn interleave(rows: [[u32; 16]; 16]) -> [[u32; 16]; 16] {
    let (mut riffled, (first, second)) = ([[0; 16]; 16], rows.as_flattened().split_at(128));
    let pairs = riffled.as_flattened_mut().as_chunks_mut().0.iter_mut();
    for (pair, (first, second)) in pairs.zip(first.iter().zip(second)) {
        *pair = [*first, *second];
    }
    riffled
}

#[inline(always)]
fn in_every_lane(state: &[u32; 8]) -> [Word<LANES>; 8] {
    let mut lanes = [[0; LANES]; 8];
    for (lanes, word) in lanes.iter_mut().zip(state) {
        *lanes = [*word; LANES];
    }
    lanes
}

/// Each loop over the lanes is one vector instruction for each of its operations.
#[inline(always)]
fn compress<const N: usize>(mut state: [Word<N>; 8], block: [Word<N>; 16]) -> [Word<N>; 8] {
    let mut schedule = [[0; N]; 64];
    schedule[..16].copy_from_slice(&block);
    for round in 16..64 {
        let [back16, back15, back7, back2] =
            [schedule[round - 16], schedule[round - 15], schedule[round - 7], schedule[round - 2]];
        for lane in 0..N {
            let (x, y) = (back15[lane], back2[lane]);
            schedule[round][lane] = back16[lane]
                .wrapping_add(x.rotate_right(7) ^ x.rotate_right(18) ^ x >> 3)
                .wrapping_add(back7[lane])
                .wrapping_add(y.rotate_right(17) ^ y.rotate_right(19) ^ y >> 10);
        }
    }
    let mut working = state;
    for (word, constant) in schedule.iter().zip(ROUND_CONSTANTS) {
        let [a, b, c, mut d, e, f, g, mut h] = working;
        for lane in 0..N {
            let (a, e) = (a[lane], e[lane]);
            let first = (h[lane].wrapping_add(constant).wrapping_add(word[lane]))
                .wrapping_add(e & f[lane] ^ !e & g[lane])
                .wrapping_add(e.rotate_right(6) ^ e.rotate_right(11) ^ e.rotate_right(25));
            let second = (a.rotate_right(2) ^ a.rotate_right(13) ^ a.rotate_right(22))
                .wrapping_add(a & b[lane] ^ a & c[lane] ^ b[lane] & c[lane]);
            (d[lane], h[lane]) = (d[lane].wrapping_add(first), first.wrapping_add(second));
        }
        working = [h, a, b, c, d, e, f, g];
    }
    for (word, more) in state.as_flattened_mut().iter_mut().zip(working.as_flattened()) {
        *word = word.wrapping_add(*more);
    }
    state
}

const fn fractions_of_roots<const N: usize>(degree: u32) -> [u32; N] {
    let (mut fractions, mut count, mut number) = ([0; N], 0, 2u128);
    while count < N {
        let mut divisor = 2;
        while !number.is_multiple_of(divisor) {
            divisor += 1;
        }
        if divisor == number {
            // The root times 2^32, a bit at a time.
            let (mut root, mut bit) = (0u128, 1 << 40);
            while bit > 0 {
                root |= if (root | bit).pow(degree) <= number << (32 * degree) { bit } else { 0 };
                bit >>= 1;
            }
            fractions[count] = root as u32;
            count += 1;
        }
        number += 1;
    }
    fractions
}
