//! A copy-on-write Merkle tree of encrypted blocks, and how it is read.
//!
//! Each block is sealed with AES-GCM-SIV under a fresh random nonce, and its parent holds that nonce and the
//! tag. So a pad depends on no state that a copy of the store could share, and a parent accepts only the
//! very block that was sealed for it. A [`Link`] to the top node stands for one version of all the data.

mod build;
mod link;
mod reclaim;
mod scan;
mod update;

use std::sync::Arc;

use bytemuck::{Pod, Zeroable};
use quick_cache::sync::Cache;

pub(crate) use self::build::Builder;
pub(crate) use self::link::Link;
use self::link::Node;
pub(crate) use self::update::LinkPair;
use crate::Error;
use crate::cipher::{AssociatedData, Cipher};
use crate::device::Device;
use crate::key::{FileKeys, random};
use crate::layout::{ARITY, BLOCK, BLOCK_BYTES, Block, Position, Slot};

/// The most blocks that one call reads. They stay in the processor's cache until they are decrypted.
const READ_BLOCKS: usize = 16;

/// A block on its way from the disk. Some processors copy to an unaligned buffer at a third of the speed.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
struct Ciphertext(Block);

pub(crate) struct Tree {
    device: Arc<Device>,
    /// Its offset in the file.
    start: u64,
    cipher: Cipher,
    /// Nodes, and data blocks that were read in part, once verified. A link names one content for good, so
    /// no entry goes stale.
    cache: Cache<Link, Arc<Block>>,
}

impl Tree {
    pub(crate) fn new(
        device: Arc<Device>,
        start: u64,
        keys: &FileKeys,
        cache_blocks: usize,
    ) -> Self {
        let cipher = Cipher::new(&keys.derive(b"block"));
        Self { device, start, cipher, cache: Cache::new(cache_blocks) }
    }

    pub(crate) fn device(&self) -> &Device {
        &self.device
    }

    /// Fills `buffer` with the data at `offset` in the version that `root` links to.
    pub(crate) fn read(
        &self,
        root: Link,
        mut offset: u64,
        mut buffer: &mut [u8],
    ) -> Result<(), Error> {
        while !buffer.is_empty() {
            let block = offset / BLOCK;
            let leaf = self.leaf_over(root, block).map_err(|error| at_offset(error, offset))?;
            let links = &leaf.links()[block as usize % ARITY..];
            let within = (offset % BLOCK) as usize;
            let bytes;
            if within == 0 && buffer.len() >= BLOCK_BYTES {
                let count = links.len().min(buffer.len() / BLOCK_BYTES);
                self.load_data(block, &links[..count], buffer.as_chunks_mut().0)?;
                bytes = count * BLOCK_BYTES;
            } else {
                bytes = buffer.len().min(BLOCK_BYTES - within);
                let content = self.load_cached(Position::data(block), links[0])?;
                buffer[..bytes].copy_from_slice(&content[within..][..bytes]);
            }
            buffer = &mut buffer[bytes..];
            offset += bytes as u64;
        }
        Ok(())
    }

    /// Checks that the file has the top node that `root` links to.
    pub(crate) fn check_top(&self, root: Link) -> Result<(), Error> {
        self.node(Position::TOP, root).map(drop)
    }

    fn leaf_over(&self, root: Link, block: u64) -> Result<Node, Error> {
        let mut position = Position::TOP;
        let mut node = self.node(position, root)?;
        while !position.is_leaf() {
            let which = position.child_toward(block);
            position = position.child(which);
            node = self.node(position, node.links()[which])?;
        }
        Ok(node)
    }

    fn node(&self, position: Position, link: Link) -> Result<Node, Error> {
        if link.is_blank() {
            return Ok(Node::BLANK);
        }
        self.load_cached(position, link).map(Node::new)
    }

    fn load_cached(&self, position: Position, link: Link) -> Result<Arc<Block>, Error> {
        if let Some(block) = self.cache.get(&link) {
            return Ok(block);
        }
        let block = Arc::new(self.load(position, link)?);
        self.cache.insert(link, block.clone());
        Ok(block)
    }

    /// Reads a block from the disk, and verifies it.
    fn load(&self, position: Position, link: Link) -> Result<Block, Error> {
        let mut block = [0; BLOCK_BYTES];
        if let Some(slot) = link.slot() {
            let mut ciphertext = Ciphertext::zeroed();
            self.device.read(self.offset(position, slot), &mut ciphertext.0)?;
            self.open(position, link, slot, &ciphertext, &mut block)?;
        }
        Ok(block)
    }

    /// Reads and verifies the data blocks that `links` name beneath one leaf, from number `first` on. Neighbours in
    /// the same slot lie side by side, and take one call.
    fn load_data(&self, first: u64, links: &[Link], blocks: &mut [Block]) -> Result<(), Error> {
        let mut buffer = vec![Ciphertext::zeroed(); links.len().min(READ_BLOCKS)];
        let mut done = 0;
        for run in
            links.chunk_by(|a, b| a.slot() == b.slot()).flat_map(|run| run.chunks(READ_BLOCKS))
        {
            let blocks = &mut blocks[done..][..run.len()];
            let start = first + done as u64;
            done += run.len();
            let Some(slot) = run[0].slot() else {
                blocks.as_flattened_mut().fill(0);
                continue;
            };
            let ciphertexts = &mut buffer[..run.len()];
            self.device.read(
                self.offset(Position::data(start), slot),
                bytemuck::cast_slice_mut(ciphertexts),
            )?;
            for (at, block) in blocks.iter_mut().enumerate() {
                self.open(
                    Position::data(start + at as u64),
                    run[at],
                    slot,
                    &ciphertexts[at],
                    block,
                )?;
            }
        }
        Ok(())
    }

    fn open(
        &self,
        position: Position,
        link: Link,
        slot: Slot,
        ciphertext: &Ciphertext,
        out: &mut Block,
    ) -> Result<(), Error> {
        if self.cipher.open(&link.nonce, &associated_data(position), &link.tag, &ciphertext.0, out)
        {
            return Ok(());
        }
        Err(Error::Altered {
            offset: Some(position.data_bytes().start),
            file_offset: self.offset(position, slot),
        })
    }

    /// Encrypts `content` into `out`, to be written to `slot`.
    fn seal(
        &self,
        position: Position,
        slot: Slot,
        content: &Block,
        out: &mut Block,
    ) -> Result<Link, Error> {
        let nonce = random()?;
        let tag = self.cipher.seal(&nonce, &associated_data(position), content, out);
        Ok(Link::new(nonce, tag, slot))
    }

    fn offset(&self, position: Position, slot: Slot) -> u64 {
        self.start + position.offset(slot)
    }
}

/// The associated data that binds a block to its position, so that equal blocks differ even if their nonces should not.
fn associated_data(position: Position) -> AssociatedData {
    (u128::from(position.level) << 64 | u128::from(position.index)).to_le_bytes()
}

/// Moves the report of a damaged node to `offset`, the first byte beneath it that was asked for.
fn at_offset(error: Error, offset: u64) -> Error {
    match error {
        Error::Altered { file_offset, .. } => Error::Altered { offset: Some(offset), file_offset },
        other => other,
    }
}
