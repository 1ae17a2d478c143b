//! The persistent red-black tree.

use rand::RngExt;

use super::Generator;
use super::heap::{Heap, WORD};
use super::program::Structure;
use crate::LINE_BYTES;

/// A node is a line: its key, two children, its parent, whether it is red, and its value.
const PARENT: u64 = 3 * WORD;
const IS_RED: u64 = 4 * WORD;
const VALUE: u64 = 5 * WORD;

fn child(node: u64, is_right: bool) -> u64 {
    node + (1 + u64::from(is_right)) * WORD
}

/// Inserts random keys.
pub(super) struct RbTree {
    /// A black node above the root, which is its left child.
    anchor: u64,
}

impl RbTree {
    fn insert(&self, heap: &mut Heap, key: u64) {
        let mut parent = self.anchor;
        let mut is_right = false;
        while let below @ 1.. = heap.load(child(parent, is_right)) {
            parent = below;
            is_right = key >= heap.load(below);
        }
        let mut node = heap.allocate(LINE_BYTES);
        for (offset, word) in [(0, key), (PARENT, parent), (IS_RED, 1), (VALUE, !key)] {
            heap.store(node + offset, word);
        }
        heap.store(child(parent, is_right), node);

        while is_red(heap, parent) {
            let grandparent = heap.load(parent + PARENT);
            let side = side_of(heap, parent);
            let uncle = heap.load(child(grandparent, !side));
            if is_red(heap, uncle) {
                for black in [parent, uncle] {
                    heap.store(black + IS_RED, 0);
                }
                node = grandparent;
            } else {
                if side_of(heap, node) != side {
                    rotate_up(heap, node);
                    parent = node;
                }
                rotate_up(heap, parent);
                heap.store(parent + IS_RED, 0);
                return heap.store(grandparent + IS_RED, 1);
            }
            heap.store(node + IS_RED, 1);
            parent = heap.load(node + PARENT);
        }
        if parent == self.anchor {
            heap.store(node + IS_RED, 0);
        }
    }
}

fn is_red(heap: &mut Heap, node: u64) -> bool {
    node != 0 && heap.load(node + IS_RED) == 1
}

fn side_of(heap: &mut Heap, node: u64) -> bool {
    let parent = heap.load(node + PARENT);
    heap.load(child(parent, true)) == node
}

/// Rotates `node` into its parent's place.
fn rotate_up(heap: &mut Heap, node: u64) {
    let parent = heap.load(node + PARENT);
    let side = side_of(heap, node);
    let grandparent = heap.load(parent + PARENT);
    let parent_side = side_of(heap, parent);
    let inner = heap.load(child(node, !side));
    for (above, side, below) in
        [(parent, side, inner), (node, !side, parent), (grandparent, parent_side, node)]
    {
        heap.store(child(above, side), below);
        if below != 0 {
            heap.store(below + PARENT, above);
        }
    }
}

impl Structure for RbTree {
    fn new(heap: &mut Heap) -> Self {
        Self { anchor: heap.allocate(LINE_BYTES) }
    }

    fn operate(&mut self, heap: &mut Heap, random: &mut Generator) {
        self.insert(heap, random.random());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Adds the keys under `node` in order, and gives the black nodes on each path down.
    fn walk(heap: &mut Heap, node: u64, keys: &mut Vec<u64>) -> u32 {
        if node == 0 {
            return 0;
        }
        let [left, right] = [false, true].map(|side| heap.load(child(node, side)));
        assert!(!is_red(heap, node) || !is_red(heap, left) && !is_red(heap, right));
        let height = walk(heap, left, keys);
        keys.push(heap.load(node));
        assert_eq!(walk(heap, right, keys), height);
        height + u32::from(!is_red(heap, node))
    }

    #[test]
    fn it_holds_every_key_in_order_and_keeps_its_colours() {
        let mut heap = Heap::new(0, 1 << 20, 1 << 20).unwrap();
        let mut keys = Vec::new();
        let tree = RbTree::new(&mut heap);
        for step in 0..5000 {
            heap.durably(|heap| tree.insert(heap, step * 2731 % 5000));
        }
        let root = heap.load(child(tree.anchor, false));
        assert!(walk(&mut heap, root, &mut keys) >= 6);
        assert!(!is_red(&mut heap, root));
        assert!(keys.into_iter().eq(0..5000));
    }
}
