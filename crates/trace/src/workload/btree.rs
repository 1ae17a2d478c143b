//! The persistent B-tree.

use rand::RngExt;

use super::Generator;
use super::heap::{Heap, WORD};
use super::program::Structure;

/// A node is four lines: its count, 15 keys and 16 children. A leaf's children are 0.
const KEYS: u64 = 15;
const NODE_BYTES: u64 = (2 * KEYS + 2) * WORD;
const HALF: u64 = KEYS / 2;

fn key(node: u64, index: u64) -> u64 {
    node + (1 + index) * WORD
}

fn child(node: u64, index: u64) -> u64 {
    key(node, KEYS + index)
}

fn copy(heap: &mut Heap, from: u64, to: u64) {
    let word = heap.load(from);
    heap.store(to, word);
}

/// Inserts random keys, splitting full nodes on the way down.
pub(super) struct BTree {
    /// Where the pointer to the root is.
    anchor: u64,
}

impl BTree {
    fn insert(&self, heap: &mut Heap, new: u64) {
        let mut node = heap.load(self.anchor);
        if heap.load(node) == KEYS {
            let root = heap.allocate(NODE_BYTES);
            heap.store(child(root, 0), node);
            split(heap, root, 0);
            heap.store(self.anchor, root);
            node = root;
        }
        loop {
            let count = heap.load(node);
            let place =
                (0..count).find(|index| heap.load(key(node, *index)) > new).unwrap_or(count);
            match heap.load(child(node, place)) {
                0 => return put(heap, node, place, new, 0),
                full if heap.load(full) == KEYS => split(heap, node, place),
                below => node = below,
            }
        }
    }
}

/// Puts a key at `place`, and the child to its right unless that is 0.
fn put(heap: &mut Heap, node: u64, place: u64, new: u64, right: u64) {
    let count = heap.load(node);
    for index in (place..count).rev() {
        copy(heap, key(node, index), key(node, index + 1));
    }
    heap.store(key(node, place), new);
    if right != 0 {
        for index in (place + 1..=count).rev() {
            copy(heap, child(node, index), child(node, index + 1));
        }
        heap.store(child(node, place + 1), right);
    }
    heap.store(node, count + 1);
}

/// Splits the full child at `place` of `parent`, which has room.
fn split(heap: &mut Heap, parent: u64, place: u64) {
    let left = heap.load(child(parent, place));
    let right = heap.allocate(NODE_BYTES);
    for index in 0..HALF {
        copy(heap, key(left, HALF + 1 + index), key(right, index));
    }
    if heap.load(child(left, 0)) != 0 {
        for index in 0..=HALF {
            copy(heap, child(left, HALF + 1 + index), child(right, index));
        }
    }
    for node in [left, right] {
        heap.store(node, HALF);
    }
    let middle = heap.load(key(left, HALF));
    put(heap, parent, place, middle, right);
}

impl Structure for BTree {
    fn new(heap: &mut Heap) -> Self {
        let anchor = heap.allocate(WORD);
        let root = heap.allocate(NODE_BYTES);
        heap.store(anchor, root);
        Self { anchor }
    }

    fn operate(&mut self, heap: &mut Heap, random: &mut Generator) {
        self.insert(heap, random.random());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Adds the keys under `node` in order, and gives its height, which is the same on every path.
    fn walk(heap: &mut Heap, node: u64, keys: &mut Vec<u64>) -> u32 {
        if node == 0 {
            return 0;
        }
        let count = heap.load(node);
        let mut heights = Vec::new();
        for index in 0..=count {
            let below = heap.load(child(node, index));
            heights.push(walk(heap, below, keys));
            if index < count {
                keys.push(heap.load(key(node, index)));
            }
        }
        assert!(heights.iter().all(|height| *height == heights[0]));
        heights[0] + 1
    }

    #[test]
    fn it_holds_every_key_in_order_at_one_depth() {
        let mut heap = Heap::new(0, 1 << 20, 1 << 20).unwrap();
        let mut keys = Vec::new();
        let tree = BTree::new(&mut heap);
        for step in 0..5000 {
            heap.durably(|heap| tree.insert(heap, step * 2731 % 5000));
        }
        let root = heap.load(tree.anchor);
        assert_eq!(walk(&mut heap, root, &mut keys), 4);
        assert!(keys.into_iter().eq(0..5000));
    }
}
