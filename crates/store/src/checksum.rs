//! The checksum of the header, the status block and the anchor's record.

use sha2::{Digest, Sha256};

pub(crate) const CHECKSUM_BYTES: usize = 8;

/// The start of a SHA-256. It tells damage from a mix-up, and stops no adversary.
pub(crate) fn checksum(bytes: &[u8]) -> [u8; CHECKSUM_BYTES] {
    let digest = Sha256::digest(bytes);
    std::array::from_fn(|at| digest[at])
}
