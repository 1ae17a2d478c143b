//! A program's memory, which records every access and flush.

use crate::{Access, Kind, LINE_BYTES};

pub(super) const WORD: u64 = 8;
/// The undo log comes first: its length in one line, the addresses, and then the old lines.
const LOG_ENTRIES: u64 = 120;
const LOG_ADDRESSES: u64 = LINE_BYTES;
const LOG_LINES: u64 = LOG_ADDRESSES + LOG_ENTRIES * WORD;
const LOG_BYTES: u64 = LOG_LINES + LOG_ENTRIES * LINE_BYTES;
/// No operation allocates more than this.
const RESERVE_BYTES: u64 = 8 << 10;

/// A program's memory, which records each access. Addresses are offsets from `base`, so 0 is in the
/// log and can stand for a null pointer.
#[derive(Debug)]
pub(super) struct Heap {
    /// The values at its start. Any bytes after those have none.
    words: Vec<u64>,
    base: u64,
    bytes: u64,
    allocated: u64,
    /// The instructions since the last access that did not use memory.
    gap: u64,
    transaction: Option<Transaction>,
    pub(super) recorded: Vec<Access>,
}

#[derive(Debug)]
struct Transaction {
    /// What lies above this was allocated within it, and has no old value to log.
    allocated: u64,
    logged: u64,
    changed_lines: Vec<u64>,
}

impl Heap {
    /// What it keeps for itself, before any allocation.
    pub(super) const OWN_BYTES: u64 = LOG_BYTES;

    /// A heap of `bytes` that has values in the first `held_bytes`. Gives `None` if the host has no memory for those.
    pub(super) fn new(base: u64, bytes: u64, held_bytes: u64) -> Option<Self> {
        let words = bytemuck::allocation::try_zeroed_vec((held_bytes / WORD) as usize).ok()?;
        let recorded = Vec::new();
        Some(Self { words, base, bytes, allocated: LOG_BYTES, gap: 0, transaction: None, recorded })
    }

    /// Frees and zeroes everything, off the record.
    pub(super) fn clear(&mut self) {
        for word in self.words.iter_mut().take((self.allocated / WORD) as usize) {
            *word = 0;
        }
        self.allocated = LOG_BYTES;
    }

    pub(super) fn bytes(&self) -> u64 {
        self.bytes
    }

    pub(super) fn free_bytes(&self) -> u64 {
        self.bytes - self.allocated
    }

    /// Whether one more operation is sure to fit.
    pub(super) fn has_room(&self) -> bool {
        self.free_bytes() >= RESERVE_BYTES
    }

    /// Zeroed lines, which must fit.
    pub(super) fn allocate(&mut self, bytes: u64) -> u64 {
        let address = self.allocated;
        self.allocated += bytes.next_multiple_of(LINE_BYTES);
        address
    }

    pub(super) fn compute(&mut self, instructions: u64) {
        self.gap += instructions;
    }

    /// Loads a word. Each access counts one other instruction too, for its address or its loop.
    pub(super) fn load(&mut self, address: u64) -> u64 {
        self.compute(1);
        self.record(Kind::Read, address, WORD);
        self.words[(address / WORD) as usize]
    }

    pub(super) fn store(&mut self, address: u64, value: u64) {
        if let Some(mut transaction) = self.transaction.take() {
            self.prepare(&mut transaction, address & !(LINE_BYTES - 1));
            self.transaction = Some(transaction);
        }
        self.compute(1);
        self.record(Kind::Write, address, WORD);
        self.words[(address / WORD) as usize] = value;
    }

    /// An access whose value the program does not keep here.
    pub(super) fn touch(&mut self, kind: Kind, address: u64, bytes: u64) {
        self.compute(1);
        self.record(kind, address, bytes);
    }

    pub(super) fn load_float(&mut self, address: u64) -> f64 {
        f64::from_bits(self.load(address))
    }

    pub(super) fn store_float(&mut self, address: u64, value: f64) {
        self.store(address, value.to_bits());
    }

    /// Makes `change` durable and atomic: each line is logged and flushed before it first changes,
    /// all are flushed at the end, and then the log is emptied.
    pub(super) fn durably<T>(&mut self, change: impl FnOnce(&mut Self) -> T) -> T {
        let allocated = self.allocated;
        let changed_lines = Vec::new();
        self.transaction = Some(Transaction { allocated, logged: 0, changed_lines });
        let result = change(self);
        let lines = self
            .transaction
            .take()
            .map(|transaction| transaction.changed_lines)
            .unwrap_or_default();
        if !lines.is_empty() {
            for line in lines {
                self.flush(line);
            }
            self.store(0, 0);
            self.flush(0);
        }
        result
    }

    fn prepare(&mut self, transaction: &mut Transaction, line: u64) {
        if transaction.changed_lines.contains(&line) {
            return;
        }
        transaction.changed_lines.push(line);
        if line >= transaction.allocated {
            return;
        }
        let entry = transaction.logged % LOG_ENTRIES;
        let copy = LOG_LINES + entry * LINE_BYTES;
        let address = LOG_ADDRESSES + entry * WORD;
        for offset in (0..LINE_BYTES).step_by(WORD as usize) {
            let word = self.load(line + offset);
            self.store(copy + offset, word);
        }
        self.store(address, line);
        transaction.logged += 1;
        self.store(0, transaction.logged);
        // The length goes last, since it makes the entry count.
        for line in [copy, address, 0] {
            self.flush(line);
        }
    }

    fn flush(&mut self, address: u64) {
        let gap = std::mem::take(&mut self.gap);
        self.recorded.push(Access::new(Kind::Flush, self.base + address).with_time(gap));
    }

    fn record(&mut self, kind: Kind, address: u64, bytes: u64) {
        let access =
            Access::new(kind, self.base + address).with_time(std::mem::take(&mut self.gap));
        self.recorded.extend(access.with_size(bytes));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_is_logged_and_flushed_before_it_changes_and_flushed_after() {
        let mut heap = Heap::new(0, 64 << 10, 64 << 10).unwrap();
        let line = heap.allocate(64);
        heap.store(line + 8, 7);
        heap.durably(|heap| [8, 16].map(|offset| heap.store(line + offset, 9)));

        assert_eq!(
            [LOG_LINES + 8, LOG_ADDRESSES, 0].map(|at| heap.words[at as usize / 8]),
            [7, line, 0]
        );
        let shown = |access: &&Access| {
            access.kind() == Kind::Flush || access.kind() == Kind::Write && access.address() > line
        };
        let order: Vec<_> =
            heap.recorded.iter().filter(shown).skip(1).map(Access::address).collect();
        assert_eq!(order, [LOG_LINES, LOG_ADDRESSES, 0, line + 8, line + 16, line, 0]);
    }
}
