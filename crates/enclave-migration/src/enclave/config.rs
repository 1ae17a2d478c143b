//! What an enclave runs, and its sizes.

use crate::attest::Measurement;

/// What an enclave is launched with. It travels with it.
#[derive(Clone, Debug)]
#[must_use]
pub struct Config {
    pub(crate) measurement: Measurement,
    pub(crate) capacity_bytes: u64,
    pub(crate) committed_bytes: u64,
    pub(crate) is_plain: bool,
}

impl Config {
    /// For the software of `measurement`, with a heap that can grow to `capacity_bytes`, at most 512 GiB. That
    /// is rounded up to a multiple of 8 MiB, and all of it is committed up front, as in the paper's V1.
    pub fn new(measurement: Measurement, capacity_bytes: u64) -> Self {
        Self { measurement, capacity_bytes, committed_bytes: capacity_bytes, is_plain: false }
    }

    /// Commits only so much up front, here and at each destination, and the rest when it is first written. That
    /// is the paper's V2.
    pub fn committed_bytes(self, bytes: u64) -> Self {
        Self { committed_bytes: bytes.min(self.capacity_bytes), ..self }
    }

    /// Keeps the heap in an ordinary mapping, here and at each destination, so that it can be used as [slices](crate::Heap::with_slice).
    ///
    /// **It is a stand-in** for memory that the chip encrypts: the heap is plaintext, outside the emulated engine. It is
    /// committed on demand, travels sealed, and has no roots to hand off.
    pub fn plain(self) -> Self {
        Self { is_plain: true, ..self }
    }
}
