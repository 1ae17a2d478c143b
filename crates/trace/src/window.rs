//! Looking at sixteen bytes of text at once.

use wide::{i16x8, u8x16};

const SCALES: [u64; 8] = [10, 100, 1_000, 10_000, 100_000, 1_000_000, 10_000_000, 100_000_000];

/// The next sixteen bytes of a text.
pub(crate) type Window = [u8; 16];

/// The value of the hex digits that start `window`, and how many there are.
#[inline(always)]
pub(crate) fn hex(window: &Window) -> (u64, usize) {
    let bytes = u8x16::from(*window);
    let digits = bytes - u8x16::splat(b'0');
    let letters = (bytes | u8x16::splat(0x20)) - u8x16::splat(b'a');
    let count = run_length(at_most(digits, 9) | at_most(letters, 5));
    let nibbles = digits.min(letters + u8x16::splat(10)) & u8x16::splat(0x0f);
    let pairs: i16x8 = bytemuck::cast(nibbles);
    let merged = if cfg!(target_endian = "little") {
        pairs << 4u32 | pairs >> 8u32
    } else {
        pairs >> 4u32 | pairs
    };
    let joined = merged & i16x8::splat(0xff);
    let [all, _]: [u64; 2] = bytemuck::cast(u8x16::narrow_i16x8(joined, joined));
    (u64::from_be(all).wrapping_shr(64 - 4 * count as u32), count)
}

/// The same for decimal digits.
#[inline(always)]
pub(crate) fn decimal(window: &Window) -> (u64, usize) {
    let count = run_length(at_most(u8x16::from(*window) - u8x16::splat(b'0'), 9));
    let all = u128::from_le_bytes(*window);
    let first = all as u64;
    let second = (all >> 64) as u64;
    let value = match count.checked_sub(9) {
        None => leading_digits(first, count),
        Some(more) => eight_digits(first) * SCALES[more % 8] + leading_digits(second, more + 1),
    };
    (value, count)
}

/// The first `count` digits of `word`. Shifting them to the top puts zeros before them.
#[inline(always)]
fn leading_digits(word: u64, count: usize) -> u64 {
    if count <= 4 {
        four_digits((word as u32).wrapping_shl(32 - 8 * count as u32))
    } else {
        eight_digits(word << (64 - 8 * count))
    }
}

/// How many bytes of `window` come before a blank or a control character.
#[inline(always)]
pub(crate) fn field_length(window: &Window) -> usize {
    run_length(!at_most(u8x16::from(*window), b' '))
}

/// How many bytes of two windows in a row come before a newline.
#[inline(always)]
pub(crate) fn line_length(windows: [&Window; 2]) -> usize {
    let newlines = |window: &Window| u8x16::from(*window).simd_eq(u8x16::splat(b'\n')).to_bitmask();
    (newlines(windows[0]) | newlines(windows[1]) << 16).trailing_zeros() as usize
}

/// The value of eight decimal digits. Each step joins neighbours: digits to pairs, pairs to fours,
/// and the two fours.
#[inline(always)]
fn eight_digits(word: u64) -> u64 {
    let pairs = (word & 0x0f0f_0f0f_0f0f_0f0f).wrapping_mul(10 << 8 | 1) >> 8;
    let fours = (pairs & 0x00ff_00ff_00ff_00ff).wrapping_mul(100 << 16 | 1) >> 16;
    (fours & 0x0000_ffff_0000_ffff).wrapping_mul(10_000 << 32 | 1) >> 32
}

#[inline(always)]
fn four_digits(word: u32) -> u64 {
    let pairs = (word & 0x0f0f_0f0f).wrapping_mul(10 << 8 | 1) >> 8;
    ((pairs & 0x00ff_00ff).wrapping_mul(100 << 16 | 1) >> 16).into()
}

#[inline(always)]
fn at_most(bytes: u8x16, limit: u8) -> u8x16 {
    bytes.min(u8x16::splat(limit)).simd_eq(bytes)
}

#[inline(always)]
fn run_length(marks: u8x16) -> usize {
    (marks.to_bitmask() & 0xffff).trailing_ones() as usize
}
