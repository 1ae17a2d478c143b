//! The ARMv8 AES and PMULL kernel: a line is four 128-bit registers.

use core::arch::aarch64::*;

use bytemuck::cast;

use super::schedule::{RoundKeys, Schedule};
use super::{job, reduce};
use crate::{ByteOrder, Keys, Line, Nonce, Wiring};

#[target_feature(enable = "aes")]
pub(super) fn schedule(keys: &Keys, wiring: Wiring) -> Schedule {
    // With four equal columns ShiftRows does nothing, which leaves the S-box.
    Schedule::new(keys, wiring, |word| {
        let columns = vreinterpretq_u8_u32(vdupq_n_u32(word));
        vgetq_lane_u32::<0>(vreinterpretq_u32_u8(vaeseq_u8(columns, vdupq_n_u8(0))))
    })
}

#[target_feature(enable = "aes")]
pub(super) fn crypt<const JOB: u8>(keys: &Schedule, nonce: Nonce, line: &mut Line) -> u64 {
    let blocks = [0, 1, 2, 3].map(|j| cast(nonce.counter_block(j)));
    let pads = encrypt(&keys.encryption, keys.wiring.byte_order, blocks);
    let input: [uint8x16_t; 4] = cast(*line);
    *line = cast([0, 1, 2, 3].map(|j| veorq_u8(input[j], pads[j])));
    match JOB {
        job::SEAL => tag(keys, nonce, line),
        job::OPEN => tag(keys, nonce, &cast(input)),
        _ => 0,
    }
}

#[inline]
#[target_feature(enable = "aes")]
pub(super) fn tag(keys: &Schedule, nonce: Nonce, line: &Line) -> u64 {
    let block = cast(nonce.mask_block(keys.wiring.tag_nonce));
    let [mask] = encrypt(&keys.mask, keys.wiring.byte_order, [block]);
    hash(keys, line) ^ vgetq_lane_u64::<0>(vreinterpretq_u64_u8(mask))
}

#[inline]
#[target_feature(enable = "aes")]
pub(super) fn hash(keys: &Schedule, line: &Line) -> u64 {
    let blocks: [poly64x2_t; 4] = cast(*line);
    let mut sum = vdupq_n_u8(0);
    for (block, key) in blocks.into_iter().zip(cast::<_, [poly64x2_t; 4]>(keys.hash)) {
        let low = vmull_p64(vgetq_lane_p64::<0>(block), vgetq_lane_p64::<0>(key));
        sum = veorq_u8(sum, veorq_u8(cast(low), cast(vmull_high_p64(block, key))));
    }
    reduce(cast(sum))
}

#[inline]
#[target_feature(enable = "aes")]
fn encrypt<const N: usize>(
    keys: &RoundKeys,
    order: ByteOrder,
    blocks: [uint8x16_t; N],
) -> [uint8x16_t; N] {
    let reorder = |blocks: [uint8x16_t; N]| match order {
        ByteOrder::Little => blocks,
        ByteOrder::Big => blocks.map(|block| vrev64q_u8(vextq_u8::<8>(block, block))),
    };
    // AESE adds its key first, so the last key is added by hand.
    let mut state = reorder(blocks);
    for key in &keys[..9] {
        state = state.map(|block| vaesmcq_u8(vaeseq_u8(block, cast(*key))));
    }
    reorder(state.map(|block| veorq_u8(vaeseq_u8(block, cast(keys[9])), cast(keys[10]))))
}
