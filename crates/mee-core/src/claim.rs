//! Checks of HMACs that can be made later, and together.

use crate::{Line, Nonce, Tag};

/// What memory says of a line: that its HMAC under a nonce is a word that was stored.
#[derive(Clone, Copy, Debug)]
pub struct Claim {
    /// The line.
    pub line: Line,
    /// Its address and its counter. A node of a hash tree has the counter 0.
    pub nonce: Nonce,
    /// The stored word.
    pub stored: Stored,
}

/// A stored word, and how it is made from an HMAC.
#[derive(Clone, Copy, Debug)]
pub enum Stored {
    /// A whole [tag](crate::Suite::tag).
    Tag(u64),
    /// The 56 bits of a tag that are packed among a node's counters.
    PackedTag(Tag),
    /// A [hash](crate::Suite::hash) in a slot of eight bytes.
    Hash(u64),
}
