//! HMAC-SHA-256 for messages of one length, as in FIPS 180-4 and RFC 2104: what every kernel shares,
//! and the one that runs anywhere.

use sha2::block_api::compress256;
use zeroize::{Zeroize, ZeroizeOnDrop, Zeroizing};

use crate::{LINE_BYTES, Line, Nonce};

const BLOCK_BYTES: usize = 64;
/// The length of each hash's input, with the key's block.
pub(crate) const INNER_BITS: u32 = 8 * (BLOCK_BYTES + LINE_BYTES + size_of::<Nonce>()) as u32;
pub(crate) const OUTER_BITS: u32 = 8 * (BLOCK_BYTES + size_of::<State>()) as u32;
pub(crate) const END_OF_MESSAGE: u32 = 1 << 31;

/// The first 32 bits of the fractions of the roots of the first primes.
const START: State = fractions_of_roots(2);
#[cfg(target_arch = "x86_64")]
pub(crate) const ROUND_CONSTANTS: [u32; 64] = fractions_of_roots(3);

pub(crate) type State = [u32; 8];

/// The states after the inner and the outer block of the key.
#[derive(Clone, Zeroize, ZeroizeOnDrop)]
pub(crate) struct KeyedStates {
    pub(crate) inner: State,
    pub(crate) outer: State,
}

impl KeyedStates {
    pub(crate) fn new(key: &[u8; BLOCK_BYTES]) -> Self {
        let after = |pad: u8| {
            let mut state = START;
            let block = Zeroizing::new([key.map(|byte| byte ^ pad)]);
            compress256(&mut state, &*block);
            state
        };
        Self { inner: after(0x36), outer: after(0x5c) }
    }

    pub(crate) fn hmac(&self, nonce: Nonce, line: &Line) -> [u8; 32] {
        let bytes = |state: State| bytemuck::cast::<_, [u8; 32]>(state.map(u32::to_be_bytes));
        let mut inner = self.inner;
        let mut outer = self.outer;
        compress256(&mut inner, &[*line.as_bytes(), last_block(&nonce.to_bytes(), INNER_BITS)]);
        compress256(&mut outer, &[last_block(&bytes(inner), OUTER_BITS)]);
        bytes(outer)
    }
}

#[inline]
fn last_block<const N: usize>(rest: &[u8; N], bits: u32) -> [u8; BLOCK_BYTES] {
    let mut block = [0; BLOCK_BYTES];
    block[..N].copy_from_slice(rest);
    block[N..N + 4].copy_from_slice(&END_OF_MESSAGE.to_be_bytes());
    block[BLOCK_BYTES - 4..].copy_from_slice(&bits.to_be_bytes());
    block
}

const fn fractions_of_roots<const N: usize>(degree: u32) -> [u32; N] {
    let mut fractions = [0; N];
    let mut count = 0;
    let mut number = 2u128;
    while count < N {
        let mut divisor = 2;
        while !number.is_multiple_of(divisor) {
            divisor += 1;
        }
        if divisor == number {
            // The root times 2^32, a bit at a time.
            let mut root = 0u128;
            let mut bit = 1 << 40;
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
