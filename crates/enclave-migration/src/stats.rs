//! How far a migration has come.

use std::time::Duration;

/// What one end of a migration has done so far.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stats {
    /// The pages of 4 KiB that must travel: all up to the highest that was ever allocated.
    pub pages: u64,
    /// At the destination, those that have come. At the source, those that were pushed in this round.
    pub pages_done: u64,
    /// At the source: all that it has put on both links.
    pub sent_bytes: u64,
    /// At the source: the rounds of pre-copy.
    pub copy_rounds: u32,
    /// At the destination: the requests for missing pages that the enclave had to make.
    pub network_faults: u64,
    /// At the destination: how long they took, added up over all threads.
    pub stalled: Duration,
    /// At the destination: how often pages did not verify, and were fetched again.
    pub refetches: u64,
    /// How often new links took the place of lost ones.
    pub reconnections: u64,
}
