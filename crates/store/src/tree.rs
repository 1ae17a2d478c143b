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

use aes_gcm_siv::{AeadInOut, Aes128GcmSiv, KeyInit};
use quick_cache::sync::Cache;

pub(crate) use self::build::Builder;
pub(crate) use self::link::Link;
use self::link::Node;
pub(crate) use self::update::LinkPair;
use crate::Error;
use crate::device::Device;
use crate::key::{FileKeys, random};
use crate::layout::{ARITY, BLOCK, BLOCK_BYTES, Block, Position, Slot};

pub(crate) struct Tree {
    device: Arc<Device>,
    /// Its offset in the file.
    start: u64,
    cipher: Box<Aes128GcmSiv>,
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
        let cipher = Box::new(Aes128GcmSiv::new((&*keys.derive::<16>(b"block")).into()));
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
                let blocks = &mut buffer.as_chunks_mut().0[..count];
                self.fetch(block, &links[..count], blocks)?;
                for ((number, link), content) in (block..).zip(links).zip(blocks) {
                    self.open(Position::data(number), *link, content)?;
                }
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
            self.device.read(self.offset(position, slot), &mut block)?;
            self.open(position, link, &mut block)?;
        }
        Ok(block)
    }

    /// Reads the ciphertext of data blocks beneath one leaf, from `first` on. Neighbours in the same slot
    /// lie side by side, and take one call.
    fn fetch(&self, first: u64, links: &[Link], blocks: &mut [Block]) -> Result<(), Error> {
        let mut done = 0;
        for run in links.chunk_by(|a, b| a.slot() == b.slot()) {
            if let Some(slot) = run[0].slot() {
                let offset = self.offset(Position::data(first + done as u64), slot);
                self.device.read(offset, blocks[done..][..run.len()].as_flattened_mut())?;
            }
            done += run.len();
        }
        Ok(())
    }

    /// Verifies and decrypts `block` in place. If `link` is blank, the block is zeros whatever it held.
    fn open(&self, position: Position, link: Link, block: &mut Block) -> Result<(), Error> {
        let Some(slot) = link.slot() else {
            block.fill(0);
            return Ok(());
        };
        let opened = self.cipher.decrypt_inout_detached(
            &link.nonce.into(),
            &associated_data(position),
            block.as_mut_slice().into(),
            &link.tag.into(),
        );
        opened.map_err(|_| Error::Altered {
            offset: Some(position.data_bytes().start),
            file_offset: self.offset(position, slot),
        })
    }

    /// Encrypts `block` in place, to be written to `slot`.
    fn seal(&self, position: Position, slot: Slot, block: &mut Block) -> Result<Link, Error> {
        let nonce = random()?;
        let sealed = self.cipher.encrypt_inout_detached(
            &nonce.into(),
            &associated_data(position),
            block.as_mut_slice().into(),
        );
        // The cipher refuses only messages of many gigabytes.
        let tag = sealed.map_err(|_| Error::Io(std::io::Error::other("cannot seal a block")))?;
        Ok(Link::new(nonce, tag.into(), slot))
    }

    fn offset(&self, position: Position, slot: Slot) -> u64 {
        self.start + position.offset(slot)
    }
}

/// It binds a block to its position, so that equal blocks differ even if their nonces should not.
fn associated_data(position: Position) -> [u8; 16] {
    (u128::from(position.level) << 64 | u128::from(position.index)).to_le_bytes()
}

/// A damaged node is reported at the first byte beneath it that was asked for.
fn at_offset(error: Error, offset: u64) -> Error {
    match error {
        Error::Altered { file_offset, .. } => Error::Altered { offset: Some(offset), file_offset },
        other => other,
    }
}
