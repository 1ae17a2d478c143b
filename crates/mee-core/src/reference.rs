//! The MEE's cryptography as the paper and FIPS 197 state it, one bit at a time.
//!
//! This is the judge of the fast back ends and shares no arithmetic with them. It is slow and
//! not constant-time: read it and test with it, but protect nothing with it.

use core::array;

use crate::{ByteOrder, Keys, Line, TagNonce, Wiring};

/// Encrypts or decrypts the line with number `x` under version `y` (equations 2 and 3).
pub fn encrypt(keys: &Keys, wiring: Wiring, x: u64, y: u64, line: &Line) -> Line {
    let mut bytes = *line.as_bytes();
    for (j, block) in (0u128..).zip(bytes.as_chunks_mut::<16>().0) {
        let counter_block = u128::from(x) << 58 | j << 56 | u128::from(y);
        let pad = aes_integer(keys.expose_encryption_key(), wiring.byte_order, counter_block);
        *block = (u128::from_le_bytes(*block) ^ pad).to_le_bytes();
    }
    Line::from(bytes)
}

/// The 56-bit Carter-Wegman tag of `line` (equations 1, 5 and 6).
pub fn tag(keys: &Keys, wiring: Wiring, x: u64, y: u64, line: &Line) -> u64 {
    let shift = match wiring.tag_nonce {
        TagNonce::Packed => 56,
        TagNonce::CounterBlock => 58,
    };
    let nonce = u128::from(x) << shift | u128::from(y);
    let mask = aes_integer(keys.expose_mask_key(), wiring.byte_order, nonce);
    (hash(keys, line) ^ mask as u64) % (1 << 56)
}

/// The multilinear hash of `line` before it is truncated (equation 7).
pub fn hash(keys: &Keys, line: &Line) -> u64 {
    let key = Line::from(*keys.expose_hash_key());
    (0..8).fold(0, |sum, j| sum ^ gf64_multiply(line.word(j), key.word(j)))
}

/// The product in GF(2^64) modulo x^64 + x^4 + x^3 + x + 1, where bit `i` stands for x^i.
fn gf64_multiply(mut a: u64, b: u64) -> u64 {
    let mut product = 0;
    for bit in 0..64 {
        if b >> bit & 1 == 1 {
            product ^= a;
        }
        a = if a >> 63 == 1 { a << 1 ^ 0b1_1011 } else { a << 1 };
    }
    product
}

fn aes_integer(key: &[u8; 16], order: ByteOrder, input: u128) -> u128 {
    match order {
        ByteOrder::Little => u128::from_le_bytes(aes(key, input.to_le_bytes())),
        ByteOrder::Big => u128::from_be_bytes(aes(key, input.to_be_bytes())),
    }
}

/// AES-128. Byte `4c + r` of a block is row `r` of column `c`.
fn aes(key: &[u8; 16], block: [u8; 16]) -> [u8; 16] {
    let add = |a: [u8; 16], b: [u8; 16]| array::from_fn(|i| a[i] ^ b[i]);
    let mut round_key = *key;
    let mut round_constant = 1;
    let mut state = add(block, round_key);
    for round in 1..=10 {
        state = shift_rows(state.map(substitute));
        if round < 10 {
            state = mix_columns(state);
        }
        round_key = next_round_key(round_key, round_constant);
        round_constant = gf8_multiply(round_constant, 2);
        state = add(state, round_key);
    }
    state
}

fn next_round_key(mut key: [u8; 16], round_constant: u8) -> [u8; 16] {
    for row in 0..4 {
        key[row] ^= substitute(key[12 + (row + 1) % 4]);
    }
    key[0] ^= round_constant;
    for i in 4..16 {
        key[i] ^= key[i - 4];
    }
    key
}

/// The S-box: the inverse in GF(2^8), which is the 254th power, then an affine map.
fn substitute(byte: u8) -> u8 {
    let mut inverse = 1;
    let mut power = byte;
    for _ in 1..8 {
        power = gf8_multiply(power, power);
        inverse = gf8_multiply(inverse, power);
    }
    (0..5).fold(0x63, |sum, turn| sum ^ inverse.rotate_left(turn))
}

fn shift_rows(state: [u8; 16]) -> [u8; 16] {
    array::from_fn(|i| state[(i + 4 * (i % 4)) % 16])
}

fn mix_columns(state: [u8; 16]) -> [u8; 16] {
    array::from_fn(|i| {
        let below = |rows: usize| state[i / 4 * 4 + (i + rows) % 4];
        gf8_multiply(below(0), 2) ^ gf8_multiply(below(1), 3) ^ below(2) ^ below(3)
    })
}

fn gf8_multiply(mut a: u8, b: u8) -> u8 {
    let mut product = 0;
    for bit in 0..8 {
        if b >> bit & 1 == 1 {
            product ^= a;
        }
        a = if a >> 7 == 1 { a << 1 ^ 0x1b } else { a << 1 };
    }
    product
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn aes_gives_the_answer_of_fips_197_appendix_c1() {
        let key = array::from_fn(|i| i as u8);
        let output = aes_integer(&key, ByteOrder::Big, 0x00112233_44556677_8899aabb_ccddeeff);
        assert_eq!(output, 0x69c4e0d8_6a7b0430_d8cdb780_70b4c55a);
    }
}
