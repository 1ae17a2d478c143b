//! Pre-copy: rounds of ciphertext while the enclave still runs.

use super::manager::Manager;
use crate::batch::{Batch, send_runs};
use crate::heap::{COUNTER_BYTES, Counters};
use crate::pages::{Pages, SPAN_PAGES};
use crate::wire::{Frame, Pulse};
use crate::{Error, Heap};

/// A round that sends no more than this is the last.
const FEW_PAGES: u64 = 64;

pub(super) struct Rounds {
    left: u32,
    last_pages: u64,
    /// Of each page as it was last sent.
    counters: Vec<Counters>,
}

impl Rounds {
    pub(super) fn new(most: u32) -> Self {
        Self { left: most, last_pages: u64::MAX, counters: Vec::new() }
    }

    pub(super) fn is_due(&self) -> bool {
        self.left > 0
    }

    /// What a lost link swallows is not sent again. The destination finds it missing, and fetches it.
    pub(super) fn send(&mut self, heap: &Heap, manager: &mut Manager<'_>) -> Result<(), Error> {
        let pages = heap.regions.lock().table.pages;
        self.counters.resize(pages.div_ceil(SPAN_PAGES), [[0; COUNTER_BYTES]; SPAN_PAGES]);
        manager.begin_round(pages);
        let (mut batch, mut pulse, mut sent) = (Batch::new(), Pulse::new(), 0);
        for (pages, counters) in Pages::all(0..pages).zip(&mut self.counters) {
            heap.memory.trees()?.copy_changed(pages, counters, &mut batch)?;
            if !batch.pages.is_empty() {
                Frame::Early(batch.pages).write(&mut manager.writer)?;
                for array in [&batch.data[..], &batch.tags[..], counters.as_flattened()] {
                    send_runs(&mut manager.writer, batch.pages, array)?;
                }
            }
            pulse.beat(&mut manager.writer)?;
            manager.tally(pages.count());
            sent += batch.pages.count();
        }
        // More rounds do not help an application that changes pages as fast as they go.
        self.left =
            if (FEW_PAGES + 1..self.last_pages).contains(&sent) { self.left - 1 } else { 0 };
        self.last_pages = sent;
        Frame::End.send(&mut manager.writer)
    }

    pub(super) fn take_counters(&mut self) -> Vec<Counters> {
        std::mem::take(&mut self.counters)
    }
}
