//! The persistent array, queue and hash table. An item is a line.

use rand::RngExt;

use super::Generator;
use super::heap::{Heap, WORD};
use super::program::Structure;
use crate::LINE_BYTES;

const ITEM_WORDS: u64 = LINE_BYTES / WORD;

/// Three quarters of what is free, as items.
fn allocate_items(heap: &mut Heap) -> (u64, u64) {
    let items = heap.free_bytes() / 4 * 3 / LINE_BYTES;
    (heap.allocate(items * LINE_BYTES), items)
}

/// Swaps two items at random.
pub(super) struct Array {
    first: u64,
    items: u64,
}

impl Structure for Array {
    fn new(heap: &mut Heap) -> Self {
        let (first, items) = allocate_items(heap);
        Self { first, items }
    }

    fn operate(&mut self, heap: &mut Heap, random: &mut Generator) {
        let [a, b] = [(); 2].map(|()| self.first + random.random_range(0..self.items) * LINE_BYTES);
        for offset in (0..ITEM_WORDS).map(|word| word * WORD) {
            let ours = heap.load(a + offset);
            let theirs = heap.load(b + offset);
            heap.store(a + offset, theirs);
            heap.store(b + offset, ours);
        }
    }
}

/// A ring that gains or loses an item at random. Its header counts both.
pub(super) struct Queue {
    header: u64,
    first: u64,
    items: u64,
}

impl Queue {
    fn enqueue(&self, heap: &mut Heap, value: u64) -> bool {
        let taken = heap.load(self.header);
        let added = heap.load(self.header + WORD);
        if added - taken == self.items {
            return false;
        }
        let item = self.first + added % self.items * LINE_BYTES;
        for word in 0..ITEM_WORDS {
            heap.store(item + word * WORD, value);
        }
        heap.store(self.header + WORD, added + 1);
        true
    }

    fn dequeue(&self, heap: &mut Heap) -> Option<u64> {
        let taken = heap.load(self.header);
        let added = heap.load(self.header + WORD);
        if taken == added {
            return None;
        }
        let item = self.first + taken % self.items * LINE_BYTES;
        let value = (0..ITEM_WORDS).fold(0, |bits, word| bits | heap.load(item + word * WORD));
        heap.store(self.header, taken + 1);
        Some(value)
    }
}

impl Structure for Queue {
    fn new(heap: &mut Heap) -> Self {
        let header = heap.allocate(LINE_BYTES);
        let (first, items) = allocate_items(heap);
        Self { header, first, items }
    }

    fn operate(&mut self, heap: &mut Heap, random: &mut Generator) {
        if random.random() || self.dequeue(heap).is_none() {
            self.enqueue(heap, random.random());
        }
    }
}

/// Inserts random keys into chained buckets. A node is its key, the next node and its value.
pub(super) struct Hash {
    table: u64,
    buckets: u64,
}

impl Hash {
    fn bucket(&self, heap: &mut Heap, key: u64) -> u64 {
        heap.compute(4);
        self.table + (key.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) % self.buckets * WORD
    }

    fn find(&self, heap: &mut Heap, key: u64) -> Option<u64> {
        let bucket = self.bucket(heap, key);
        let mut node = heap.load(bucket);
        while node != 0 && heap.load(node) != key {
            node = heap.load(node + WORD);
        }
        (node != 0).then_some(node)
    }

    fn insert(&self, heap: &mut Heap, key: u64, value: u64) {
        let node = self.find(heap, key).unwrap_or_else(|| {
            let bucket = self.bucket(heap, key);
            let node = heap.allocate(LINE_BYTES);
            let next = heap.load(bucket);
            heap.store(node, key);
            heap.store(node + WORD, next);
            heap.store(bucket, node);
            node
        });
        for word in 2..ITEM_WORDS {
            heap.store(node + word * WORD, value);
        }
    }
}

impl Structure for Hash {
    fn new(heap: &mut Heap) -> Self {
        let buckets = heap.free_bytes() / (LINE_BYTES + WORD);
        Self { table: heap.allocate(buckets * WORD), buckets }
    }

    fn operate(&mut self, heap: &mut Heap, random: &mut Generator) {
        self.insert(heap, random.random(), random.random());
    }
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;

    use super::*;

    #[test]
    fn swaps_keep_every_item_whole() {
        let mut heap = Heap::new(0, 64 << 10, 64 << 10).unwrap();
        let mut random = Generator::seed_from_u64(1);
        let mut array = Array::new(&mut heap);
        let first = array.first;
        let items = array.items;
        for word in 0..items * 8 {
            heap.store(first + word * WORD, word / 8);
        }
        for _ in 0..500 {
            array.operate(&mut heap, &mut random);
        }
        let [mut firsts, lasts] = [0, 56]
            .map(|at| Vec::from_iter((0..items).map(|item| heap.load(first + item * 64 + at))));
        assert_eq!(firsts, lasts);
        assert!(!firsts.is_sorted());
        firsts.sort_unstable();
        assert!(firsts.into_iter().eq(0..items));
    }

    #[test]
    fn the_queue_is_first_in_first_out_round_its_ring() {
        let mut heap = Heap::new(0, 64 << 10, 64 << 10).unwrap();
        let queue = Queue::new(&mut heap);
        queue.enqueue(&mut heap, 7);
        assert_eq!((queue.dequeue(&mut heap), queue.dequeue(&mut heap)), (Some(7), None));
        assert_eq!(
            (0..).take_while(|value| queue.enqueue(&mut heap, *value)).count() as u64,
            queue.items
        );
        assert!(std::iter::from_fn(|| queue.dequeue(&mut heap)).eq(0..queue.items));
    }

    #[test]
    fn the_table_finds_the_latest_value_of_each_key() {
        let mut heap = Heap::new(0, 64 << 10, 64 << 10).unwrap();
        let table = Hash::new(&mut heap);
        for step in 0..900 {
            table.insert(&mut heap, (step % 600u64).pow(3), step);
        }
        let mut value = |key| table.find(&mut heap, key).map(|node| heap.load(node + 56));
        assert!((300..900).all(|step| value((step % 600u64).pow(3)) == Some(step)));
        assert_eq!(value(2), None);
    }
}
