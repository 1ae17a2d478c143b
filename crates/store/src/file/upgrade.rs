//! From format version 1 to today's, within the one file, so that it works on any [`Disk`](crate::Disk).
//!
//! The data is copied twice: to a tree beyond the old store's end, and from there to the tree's usual place.
//! Each copy is durable before the anchor names it, and overwrites nothing that the anchor names. So a crash
//! leaves a store that opens, and the next change goes on with the upgrade.

use super::{Content, SealedFile};
use crate::layout::{BLOCK, TREE_AT, tree_bytes};
use crate::record::{Record, Root};
use crate::scan::Found;
use crate::status::Status;
use crate::transaction::Transaction;
use crate::tree::{Builder, Link, Tree};
use crate::{Error, FORMAT, header};

impl SealedFile {
    /// The open transaction, after whatever steps of an upgrade remain.
    pub(super) fn transaction(&mut self) -> Result<&mut Transaction, Error> {
        loop {
            match self.content {
                Content::Version1(ref reader) => self.stage(reader.file_bytes())?,
                Content::Staged(..) => self.move_into_place()?,
                Content::Current(ref mut transaction) => return Ok(transaction),
            }
        }
    }

    /// Copies the version 1 store, which takes `old_bytes`, to where neither it nor the final tree lies.
    fn stage(&mut self, old_bytes: u64) -> Result<(), Error> {
        let start = old_bytes.max(TREE_AT + tree_bytes(self.size)).next_multiple_of(BLOCK);
        // An upgrade that was killed may have left part of a copy.
        self.device.truncate(old_bytes)?;
        let length = self.device.size()?;
        let copied = self.copy_to_tree(start);
        let (tree, root) = copied.inspect_err(|_| _ = self.device.truncate(length))?;
        self.switch_to(root, start)?;
        self.content = Content::Staged(tree, root);
        Ok(())
    }

    fn move_into_place(&mut self) -> Result<(), Error> {
        let record = self.anchor.record();
        if let Root::Tree { start, .. } = record.root {
            _ = self.device.discard(TREE_AT..start);
        }
        let (tree, root) = self.copy_to_tree(TREE_AT)?;
        let status = Status::new(record.commits, root);
        self.device.write(0, [header::encode(&record.id), status.encode()].as_flattened())?;
        self.switch_to(root, TREE_AT)?;

        let mut transaction = Box::new(Transaction::new(tree, status, self.access.dirty_blocks()));
        _ = transaction.reclaim(record.size);
        self.content = Content::Current(transaction);
        Ok(())
    }

    /// Copies the data to a new tree at `start`. Damage stops the copy, since the lines beside a damaged one would be
    /// lost with the old store.
    fn copy_to_tree(&self, start: u64) -> Result<(Tree, Link), Error> {
        let keys = self.anchor.keys(FORMAT);
        let tree = Tree::new(self.device.clone(), start, &keys, self.access.clean_blocks());
        let mut builder = Builder::new(&tree);
        self.content.scan(&mut |found| match found {
            Found::Data { offset, block } => builder.add(offset, block),
            Found::Damage(damage) => Err(damage.into()),
        })?;
        let root = builder.finish()?;
        Ok((tree, root))
    }

    /// Makes a copy durable, and has the anchor name it. The data is the same, so this is no commit.
    fn switch_to(&mut self, link: Link, start: u64) -> Result<(), Error> {
        self.device.sync()?;
        self.replace_record(Record { root: Root::Tree { link, start }, ..self.anchor.record() })
    }
}
