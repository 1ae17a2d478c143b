//! The kinds of physical memory.

use std::fmt;

/// What a physical address holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum MemoryKind {
    /// Plaintext that nothing protects.
    Normal,
    /// The ciphertext of a tree.
    Secure,
    /// The MACs and the nodes of the trees.
    MetaZone,
}

impl fmt::Display for MemoryKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Normal => "normal memory",
            Self::Secure => "secure memory",
            Self::MetaZone => "the meta-zone",
        })
    }
}
