//! How often each line of the memory is written.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use rustc_hash::FxHashMap;
use sealmem_engine::LineAddr;

/// Neighbouring lines share an entry of the table. More would waste memory on scattered writes, and fewer
/// would waste time on dense ones.
const LINES_PER_GROUP: usize = 64;
/// A line's count takes one byte. When that is full, this many of its writes are carried into a second table.
const CARRY: u8 = 128;
const MOST_PENDING: usize = 256;

/// A count of writes for each line, of data and of metadata.
#[derive(Debug, Default)]
pub struct WriteCounts {
    /// By the number of a group of lines.
    counts: FxHashMap<u64, [u8; LINES_PER_GROUP]>,
    /// The further writes of the few lines that have many.
    carried: FxHashMap<LineAddr, u64>,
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
        let pending = self.pending.len();
        if self.counts.try_reserve(pending).and(self.carried.try_reserve(pending)).is_err() {
            self.is_incomplete = true;
            self.pending.clear();
        }
        for line in self.pending.drain(..) {
            let group = self.counts.entry(line.number() / LINES_PER_GROUP as u64).or_insert([0; _]);
            let count = &mut group[line.number() as usize % LINES_PER_GROUP];
            if *count == u8::MAX {
                *count -= CARRY;
                *self.carried.entry(line).or_default() += u64::from(CARRY);
            }
            *count += 1;
        }
    }

    /// Whether it has counted every write. It has not if the host ran out of memory.
    pub fn is_complete(&self) -> bool {
        !self.is_incomplete
    }

    /// Each line that was written, in no order, with its writes.
    pub fn lines(&self) -> impl Iterator<Item = (LineAddr, u64)> {
        let in_all = |(number, count): (u64, &u8)| {
            let line = LineAddr::from_number(number);
            let carried = if *count >= CARRY { self.carried.get(&line) } else { None };
            (line, u64::from(*count) + carried.unwrap_or(&0))
        };
        self.counts.iter().flat_map(move |(group, counts)| {
            let numbered = (group * LINES_PER_GROUP as u64..).zip(counts);
            numbered.filter(|(_, count)| **count > 0).map(in_all)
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
        let bytes = self.counts.capacity() * size_of::<(u64, [u8; LINES_PER_GROUP])>()
            + self.carried.capacity() * size_of::<(LineAddr, u64)>();
        // A table is at most seven eighths full.
        bytes as u64 * 8 / 7
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_are_exact_on_both_sides_of_each_carry() {
        let expected = [70_000, 512, 384, 383, 256, 255, 128, 127, 1]
            .map(|writes| (LineAddr::from_number(writes * 3), writes));
        let mut counts = WriteCounts::default();
        for (line, writes) in expected {
            (0..writes).for_each(|_| counts.add(line));
        }
        counts.count_pending();
        assert_eq!(counts.most_written(20), expected);
    }
}
