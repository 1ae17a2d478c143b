//! What a node holds: a link to each of its children.

use std::sync::Arc;

use bytemuck::{Pod, Zeroable};

use crate::cipher::{Nonce, Tag};
use crate::layout::{ARITY, Block, Slot};

/// Where a block is, and all that is needed to verify and decrypt it but the key.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Link {
    pub(super) nonce: Nonce,
    pub(super) tag: Tag,
    /// 0 if the block is blank, and otherwise 1 or 2.
    slot: u8,
    zeros: [u8; 3],
}

impl Link {
    /// The link to a block that was never written. It and all beneath it read as zeros.
    pub(crate) const BLANK: Self = Self { nonce: [0; 12], tag: [0; 16], slot: 0, zeros: [0; 3] };

    pub(super) fn new(nonce: Nonce, tag: Tag, slot: Slot) -> Self {
        Self { nonce, tag, slot: slot as u8 + 1, zeros: [0; 3] }
    }

    pub(crate) fn is_blank(self) -> bool {
        self.slot().is_none()
    }

    pub(super) fn slot(self) -> Option<Slot> {
        match self.slot {
            0 => None,
            1 => Some(Slot::First),
            _ => Some(Slot::Second),
        }
    }

    /// A slot that can be written without harm to the block that this links to.
    pub(super) fn spare_slot(self) -> Slot {
        match self.slot() {
            Some(Slot::First) => Slot::Second,
            Some(Slot::Second) | None => Slot::First,
        }
    }
}

/// The links of a node's children.
pub(super) type Links = [Link; ARITY];

/// A verified node, or a blank one.
pub(super) struct Node(Option<Arc<Block>>);

impl Node {
    pub(super) const BLANK: Self = Self(None);

    pub(super) fn new(block: Arc<Block>) -> Self {
        Self(Some(block))
    }

    pub(super) fn links(&self) -> &Links {
        match &self.0 {
            Some(block) => bytemuck::cast_ref(&**block),
            None => &[Link::BLANK; ARITY],
        }
    }
}
