//! Pre-copy: a round of ciphertext while the enclave still runs.

use super::manager::Manager;
use super::shared::Shared;
use crate::Error;
use crate::attest::transport::Message;
use crate::batch::Batch;
use crate::heap::COUNTER_BYTES;
use crate::pages::{Pages, SPAN_PAGES};
use crate::wire::{Frame, KeepAlive};
use crate::wrapping::Wrapping;

/// Sends each page that has changed since the last round, and says how many that was. What a lost link swallows is not sent
/// again. The destination finds it missing, and fetches it.
pub(super) fn send_round(shared: &Shared, manager: &mut Manager<'_>) -> Result<u64, Error> {
    let heap = &shared.core.heap;
    let pages = heap.regions.lock().table.pages;
    let mut early_counters = shared.early_counters.lock();
    early_counters.resize(pages.div_ceil(SPAN_PAGES), [[0; COUNTER_BYTES]; SPAN_PAGES]);
    {
        let mut stats = shared.stats.lock();
        stats.pages = pages as u64;
        stats.pages_done = 0;
        stats.copy_rounds += 1;
    }
    let mut batch = Batch::new();
    let mut keep_alive = KeepAlive::new();
    let mut sent = 0;
    for (pages, counters) in Pages::all(0..pages).zip(&mut *early_counters) {
        heap.memory.trees()?.copy_changed(pages, counters, &mut batch)?;
        if !batch.pages.is_empty() {
            Frame::Early(batch.pages).write(&mut manager.writer)?;
            for array in [&batch.data[..], &batch.tags[..], counters.as_flattened()] {
                Wrapping::Raw.send(&mut manager.writer, batch.pages, array)?;
            }
        }
        keep_alive.ping_if_due(&mut manager.writer)?;
        manager.update_stats(pages.count());
        sent += batch.pages.count();
    }
    Frame::End.send(&mut manager.writer)?;
    Ok(sent)
}
