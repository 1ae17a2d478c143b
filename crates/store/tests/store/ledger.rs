//! The pad ledger. It has no key, and finds a repeat as an adversary would: in the bytes that were ever
//! sent to the disk.
//!
//! Its tests fill each line of 64 bytes with one byte. Xoring a line's ciphertext with its own first byte
//! then removes the plaintext, and leaves a fingerprint of the pad.

use std::collections::HashMap;

#[derive(Clone, Default)]
pub(crate) struct Ledger {
    /// The start of each pad's fingerprint, and the first byte that it sealed.
    lines: HashMap<u128, u8>,
    pub(crate) repeats: usize,
}

impl Ledger {
    /// Looks at the first line of each block of `bytes`.
    pub(crate) fn see(&mut self, bytes: &[u8]) {
        for block in bytes.as_chunks::<{ crate::PAGE }>().0 {
            let fingerprint = u128::from_le_bytes(std::array::from_fn(|at| block[at] ^ block[0]));
            if *self.lines.entry(fingerprint).or_insert(block[0]) != block[0] {
                self.repeats += 1;
            }
        }
    }

    pub(crate) fn pads(&self) -> usize {
        self.lines.len()
    }
}

#[test]
fn the_ledger_sees_two_blocks_under_one_pad() {
    let mut ledger = Ledger::default();
    for plaintext in [1, 2] {
        ledger.see(&Vec::from_iter((0..crate::PAGE).map(|pad| pad as u8 ^ plaintext)));
    }
    assert_eq!(ledger.repeats, 1);
}
