//! Reading a whole version of the tree from the disk, past any damage.

use super::link::Links;
use super::{Link, Tree};
use crate::Error;
use crate::layout::{ARITY, BLOCK_BYTES, Block, Position};
use crate::scan::{Damage, Found, Visitor};

impl Tree {
    /// Shows `visit` every block that was written beneath `root`, and all damage. It uses no cache.
    pub(crate) fn scan(&self, root: Link, visit: Visitor<'_>) -> Result<(), Error> {
        self.scan_node(Position::TOP, root, &mut vec![[0; BLOCK_BYTES]; ARITY], visit)
    }

    fn scan_node(
        &self,
        position: Position,
        link: Link,
        blocks: &mut [Block],
        visit: Visitor<'_>,
    ) -> Result<(), Error> {
        if link.is_blank() {
            return Ok(());
        }
        let links: Links = match self.load(position, link) {
            Ok(block) => bytemuck::cast(block),
            Err(error) => return report(position, error, visit),
        };
        if !position.is_leaf() {
            for (which, link) in links.into_iter().enumerate() {
                self.scan_node(position.child(which), link, blocks, visit)?;
            }
            return Ok(());
        }
        self.fetch(position.data_blocks().start, &links, blocks)?;
        for (which, block) in blocks.iter_mut().enumerate() {
            if links[which].is_blank() {
                continue;
            }
            let data = position.child(which);
            match self.open(data, links[which], block) {
                Ok(()) => visit(Found::Data { offset: data.data_bytes().start, block })?,
                Err(error) => report(data, error, visit)?,
            }
        }
        Ok(())
    }
}

/// A block that does not verify takes all the data beneath it along. Any other error ends the scan.
fn report(position: Position, error: Error, visit: Visitor<'_>) -> Result<(), Error> {
    match error {
        Error::Altered { file_offset, .. } => {
            visit(Found::Damage(Damage { data: position.data_bytes(), file_offset }))
        }
        other => Err(other),
    }
}
