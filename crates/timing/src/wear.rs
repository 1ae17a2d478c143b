//! How often each line of the memory is written.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use rustc_hash::FxHashMap;
use sealmem_engine::LineAddr;

/// Neighbouring lines share an entry of the table. More would waste memory on scattered writes, and fewer
/// would waste time on dense ones.
const LINES_PER_GROUP: usize = 16;
const MOST_PENDING: usize = 256;

/// A count of writes for each line, of data and of metadata.
#[derive(Debug, Default)]
pub struct WriteCounts {
    /// By the number of a group of lines.
    counts: FxHashMap<u64, [u32; LINES_PER_GROUP]>,
    /// Writes that are yet to be counted. Counting many at once lets the host fetch their counts together.
    pending: Vec<LineAddr>,
    /// Whether the host had no memory for one of them.
    is_incomplete: bool,
}

impl WriteCounts {
    #[inline(always)]
    pub(crate) fn add(&mut self, line: LineAddr) {
        self.pending.push(line);
        if self.pending.len() == MOST_PENDING {
            self.count_pending();
        }
    }

    #[inline(never)]
    pub(crate) fn count_pending(&mut self) {
        if self.counts.try_reserve(self.pending.len()).is_err() {
            self.is_incomplete = true;
            self.pending.clear();
        }
        for line in self.pending.drain(..) {
            let group = self.counts.entry(line.number() / LINES_PER_GROUP as u64).or_default();
            let count = &mut group[line.number() as usize % LINES_PER_GROUP];
            *count = count.saturating_add(1);
        }
    }

    /// Whether it has counted every write. It has not if the host ran out of memory.
    pub fn is_complete(&self) -> bool {
        !self.is_incomplete
    }

    /// Each line that was written, in no order, with its writes.
    pub fn lines(&self) -> impl Iterator<Item = (LineAddr, u64)> {
        self.counts.iter().flat_map(|(group, counts)| {
            let numbered = (group * LINES_PER_GROUP as u64..).zip(counts);
            let written = numbered.filter(|(_, count)| **count > 0);
            written.map(|(number, count)| (LineAddr::from_number(number), u64::from(*count)))
        })
    }

    /// The `count` lines with the most writes, from the most. Of equals, the lowest come first.
    pub fn most_written(&self, count: usize) -> Vec<(LineAddr, u64)> {
        // The least written of those that are kept is on top.
        let mut kept = BinaryHeap::new();
        for (line, writes) in self.lines() {
            let entry = (Reverse(writes), line);
            if kept.len() < count {
                kept.push(entry);
            } else if let Some(mut least) = kept.peek_mut().filter(|least| entry < **least) {
                *least = entry;
            }
        }
        kept.into_sorted_vec().into_iter().map(|(Reverse(writes), line)| (line, writes)).collect()
    }

    /// The host memory that it takes.
    pub fn host_bytes(&self) -> u64 {
        // The table is at most seven eighths full.
        (self.counts.capacity() * size_of::<(u64, [u32; LINES_PER_GROUP])>() * 8 / 7) as u64
    }
}
