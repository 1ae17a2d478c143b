//! The forms in which a file can hold its data.

use crate::scan::Visitor;
use crate::transaction::Transaction;
use crate::tree::{Link, Tree};
use crate::{Error, version1};

/// The form of a file's data. Each can be read, and an [upgrade](super::upgrade) goes through them in order.
pub(super) enum Content {
    Version1(version1::Reader),
    /// A tree that lies after the remains of a version 1 store.
    Staged(Tree, Link),
    /// A tree in its usual place, which can be written.
    Current(Box<Transaction>),
}

impl Content {
    pub(super) fn read(&self, offset: u64, buffer: &mut [u8]) -> Result<(), Error> {
        match self {
            Self::Version1(reader) => reader.read(offset, buffer),
            Self::Staged(tree, root) => tree.read(*root, offset, buffer),
            Self::Current(transaction) => transaction.read(offset, buffer),
        }
    }

    /// Shows `visit` the last commit, without the changes since.
    pub(super) fn scan(&self, visit: Visitor<'_>) -> Result<(), Error> {
        match self {
            Self::Version1(reader) => reader.scan(visit),
            Self::Staged(tree, root) => tree.scan(*root, visit),
            Self::Current(transaction) => {
                transaction.tree().scan(transaction.committed_root(), visit)
            }
        }
    }
}
