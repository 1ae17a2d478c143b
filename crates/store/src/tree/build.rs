//! Filling an empty tree.

use super::{Link, LinkPair, Tree};
use crate::Error;
use crate::layout::{BLOCK, Block};

/// This many blocks are written at a time.
const BATCH_BLOCKS: usize = 512;

/// Writes blocks, in order, to a tree that has no commit to keep.
pub(crate) struct Builder<'a> {
    tree: &'a Tree,
    root: Link,
    batch: Vec<(u64, Block)>,
}

impl<'a> Builder<'a> {
    pub(crate) fn new(tree: &'a Tree) -> Self {
        Self { tree, root: Link::BLANK, batch: Vec::new() }
    }

    /// Adds the block at `offset`, which follows all that were added before.
    pub(crate) fn add(&mut self, offset: u64, block: &Block) -> Result<(), Error> {
        self.batch.push((offset / BLOCK, *block));
        if self.batch.len() == BATCH_BLOCKS { self.write_batch() } else { Ok(()) }
    }

    /// Gives the root of all that was added. Nothing has been synced.
    pub(crate) fn finish(mut self) -> Result<Link, Error> {
        self.write_batch()?;
        Ok(self.root)
    }

    fn write_batch(&mut self) -> Result<(), Error> {
        let changes: Vec<_> = self.batch.iter().map(|(number, block)| (*number, block)).collect();
        let roots = LinkPair { working: self.root, committed: Link::BLANK };
        self.root = self.tree.write(roots, &changes)?;
        self.batch.clear();
        Ok(())
    }
}
