//! Where each block lies in the file. All of this is the stored format.
//!
//! ```text
//! file:  header | status | the top node's subtree
//! node:  its two slots | the subtree of each child, in order
//! leaf:  its two slots | the first slots of its 128 data blocks | their second slots
//! ```
//!
//! No place depends on the store's size, so a store grows and shrinks at the end of its file.

use std::ops::Range;

pub(crate) const BLOCK_BYTES: usize = 4096;
pub(crate) const BLOCK: u64 = BLOCK_BYTES as u64;
pub(crate) type Block = [u8; BLOCK_BYTES];

pub(crate) const STATUS_AT: u64 = BLOCK;
/// Where the tree starts, except in the middle of an upgrade.
pub(crate) const TREE_AT: u64 = 2 * BLOCK;

/// The children of a node.
pub(crate) const ARITY: usize = 128;
const CHILDREN: u64 = ARITY as u64;

/// One of the two places that each block has. A commit writes only to those that the last one does not use.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Slot {
    First = 0,
    Second = 1,
}

impl Slot {
    pub(crate) const BOTH: [Self; 2] = [Self::First, Self::Second];
}

/// A block of data or a node, by its place in the tree.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Position {
    /// 0 for data, 1 for a leaf, and so on up to 4.
    pub(crate) level: u32,
    /// Counting from the left of that level.
    pub(crate) index: u64,
}

impl Position {
    /// The one node at the top. Every store has all four levels, which cover 1 TiB.
    pub(crate) const TOP: Self = Self { level: 4, index: 0 };

    pub(crate) fn data(block: u64) -> Self {
        Self { level: 0, index: block }
    }

    pub(crate) fn is_leaf(self) -> bool {
        self.level == 1
    }

    pub(crate) fn child(self, which: usize) -> Self {
        Self { level: self.level - 1, index: self.index * CHILDREN + which as u64 }
    }

    /// Which of its children has the data block `block` beneath it.
    pub(crate) fn child_toward(self, block: u64) -> usize {
        (block / CHILDREN.pow(self.level - 1) % CHILDREN) as usize
    }

    /// The numbers of the data blocks beneath it.
    pub(crate) fn data_blocks(self) -> Range<u64> {
        let count = CHILDREN.pow(self.level);
        self.index * count..(self.index + 1) * count
    }

    /// The user's bytes beneath it.
    pub(crate) fn data_bytes(self) -> Range<u64> {
        let blocks = self.data_blocks();
        blocks.start * BLOCK..blocks.end * BLOCK
    }

    /// Where one of its slots is, in bytes from the start of the tree.
    pub(crate) fn offset(self, slot: Slot) -> u64 {
        if self.level == 0 {
            let first_slots = self.parent().subtree().start + 2 * BLOCK;
            return first_slots + (slot as u64 * CHILDREN + self.index % CHILDREN) * BLOCK;
        }
        self.subtree().start + slot as u64 * BLOCK
    }

    /// The bytes that a node and all beneath it take, from the start of the tree.
    pub(crate) fn subtree(self) -> Range<u64> {
        let bytes = (0..self.level).fold(2 * BLOCK, |child, _| 2 * BLOCK + CHILDREN * child);
        if self == Self::TOP {
            return 0..bytes;
        }
        let start = self.parent().subtree().start + 2 * BLOCK + self.index % CHILDREN * bytes;
        start..start + bytes
    }

    fn parent(self) -> Self {
        Self { level: self.level + 1, index: self.index / CHILDREN }
    }
}

/// How far the tree of a store of `size` bytes can reach.
pub(crate) fn tree_bytes(size: u64) -> u64 {
    match size.checked_sub(1) {
        Some(last_byte) => Position::data(last_byte / BLOCK).offset(Slot::Second) + BLOCK,
        None => 0,
    }
}

/// A block of `parts` and then zeros.
pub(crate) fn padded(parts: &[&[u8]]) -> Block {
    let bytes = parts.concat();
    let mut block = [0; BLOCK_BYTES];
    block[..bytes.len()].copy_from_slice(&bytes);
    block
}
