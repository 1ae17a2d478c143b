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
            Err(error) => return self.report(position, link, error, visit),
        };
        if !position.is_leaf() {
            for (which, link) in links.into_iter().enumerate() {
                self.scan_node(position.child(which), link, blocks, visit)?;
            }
            return Ok(());
        }
        let is_intact = self.load_data(position.data_blocks().start, &links, blocks).is_ok();
        for ((which, link), block) in links.into_iter().enumerate().zip(blocks) {
            if link.is_blank() {
                continue;
            }
            let data = position.child(which);
            // After a failure they are read one at a time, so that damage takes only its own block.
            let opened = if is_intact {
                Ok(())
            } else {
                self.load(data, link).map(|content| *block = content)
            };
            match opened {
                Ok(()) => visit(Found::Data { offset: data.data_bytes().start, block })?,
                Err(error) => self.report(data, link, error, visit)?,
            }
        }
        Ok(())
    }

    /// Reports an altered or unreadable block as damage to all the data beneath it. Any other error ends the scan.
    fn report(
        &self,
        position: Position,
        link: Link,
        error: Error,
        visit: Visitor<'_>,
    ) -> Result<(), Error> {
        match link.slot() {
            Some(slot) if matches!(error, Error::Altered { .. }) || error.is_bad_sector() => {
                let file_offset = self.offset(position, slot);
                visit(Found::Damage(Damage { data: position.data_bytes(), file_offset }))
            }
            _ => Err(error),
        }
    }
}
