//! Reading a store of format version 1, which is upgraded before it is written.
//!
//! ```text
//! header | state | data | tags | counter tree, from the leaves up | journal's index | journal's entries
//! ```
//!
//! Its data is in lines of 64 bytes, each encrypted and tagged under its address and a counter. A leaf has
//! the counters of one page, and is itself tagged under a counter in its parent.

mod journal;

use std::cmp::Ordering;
use std::sync::Arc;

use mee_core::{Cipher, Keys, LINE_BYTES, Line, LineAddr, Nonce, Tag};

use self::journal::Journal;
use crate::device::Device;
use crate::key::{FileKeys, Id};
use crate::layout::{BLOCK, BLOCK_BYTES, Block};
use crate::record::{Record, Version1Commit};
use crate::scan::{Damage, Found, Visitor};
use crate::{Error, header};

const STATE_AT: u64 = BLOCK;
const DATA_AT: u64 = 2 * BLOCK;
const LINE: u64 = LINE_BYTES as u64;
const TAG_BYTES: usize = 8;
const LINES_PER_PAGE: usize = BLOCK_BYTES / LINE_BYTES;
/// The children of a node above the leaves.
const ARITY: u64 = 32;
/// After a major counter of 64 bits, a leaf has 64 minors of 6 bits, and any other node 32 of 12.
const LEAF_MINOR_BITS: u32 = 6;
const NODE_MINOR_BITS: u32 = 12;

/// The header that the file of `record` has.
pub(crate) fn header(record: &Record) -> Block {
    header::encode_version(1, &record.id, &record.size.to_le_bytes())
}

/// The number of commits that a file claims, unverified.
pub(crate) fn claimed_commits(device: &Device) -> Result<u64, Error> {
    let mut number = [0; 8];
    device.read(STATE_AT, &mut number)?;
    Ok(u64::from_le_bytes(number))
}

pub(crate) struct Reader {
    journal: Journal,
    cipher: Box<Cipher>,
    pages: u64,
    /// Where each stored level of the tree starts, from the leaves up.
    levels_at: Vec<u64>,
    root: Line,
}

impl Reader {
    /// Finds the commit that the anchor names: in the file, or in a journal that was never replayed.
    pub(crate) fn open(
        device: Arc<Device>,
        keys: &FileKeys,
        record: &Record,
        commit: Version1Commit,
    ) -> Result<Self, Error> {
        let pages = record.size.div_ceil(BLOCK);
        let mut levels_at = Vec::new();
        let mut next_level_at = tags_at(pages) + pages * (LINES_PER_PAGE * TAG_BYTES) as u64;
        let mut nodes = pages;
        while levels_at.is_empty() || nodes > 1 {
            levels_at.push(next_level_at);
            next_level_at += nodes * LINE;
            nodes = nodes.div_ceil(ARITY);
        }
        // The root has an address too, which is never written.
        let end = (next_level_at + LINE).next_multiple_of(BLOCK);

        let in_place = StateBlock::decode(&device.read_block(STATE_AT)?, keys);
        let may_lack_replay =
            in_place.as_ref().map_or(true, |state| state.commits + 1 == record.commits);
        let journal = Journal::find(device, keys, end, commit)?;
        let state = match journal.broken_at() {
            _ if !may_lack_replay => in_place?,
            Some(file_offset) => return Err(Error::altered_at(file_offset)),
            None => {
                let mut block = [0; BLOCK_BYTES];
                journal.read(STATE_AT, &mut block)?;
                StateBlock::decode(&block, keys)?
            }
        };
        let root = state.root_of(record.commits, commit)?;

        let engine_keys =
            Keys::from_bytes(*keys.derive(b"pad"), *keys.derive(b"mask"), *keys.derive(b"hash"));
        Ok(Self { journal, cipher: Box::new(Cipher::new(&engine_keys)), pages, levels_at, root })
    }

    /// The length of the file with the commit's journal. Nothing beyond it is needed.
    pub(crate) fn file_bytes(&self) -> u64 {
        self.journal.end()
    }

    pub(crate) fn read(&self, mut offset: u64, mut buffer: &mut [u8]) -> Result<(), Error> {
        while !buffer.is_empty() {
            let within = (offset % BLOCK) as usize;
            let bytes = buffer.len().min(BLOCK_BYTES - within);
            let leaf = self.leaf(offset)?;
            let (page, damage) = self.page(offset / BLOCK, &leaf)?;
            let is_wanted =
                |line: &Damage| line.data.end > offset && line.data.start < offset + bytes as u64;
            if let Some(line) = damage.into_iter().find(is_wanted) {
                return Err(line.into());
            }
            buffer[..bytes].copy_from_slice(&page[within..][..bytes]);
            buffer = &mut buffer[bytes..];
            offset += bytes as u64;
        }
        Ok(())
    }

    /// Shows `visit` every page that was written, and all damage.
    pub(crate) fn scan(&self, visit: Visitor<'_>) -> Result<(), Error> {
        self.scan_children(self.levels_at.len() - 1, 0, &self.root, visit)
    }

    /// Scans the nodes of `level` from index `first` on, which are the children of `parent`.
    fn scan_children(
        &self,
        level: usize,
        first: u64,
        parent: &Line,
        visit: Visitor<'_>,
    ) -> Result<(), Error> {
        let pages_beneath = ARITY.pow(level as u32);
        for index in first..self.pages.div_ceil(pages_beneath).min(first + ARITY) {
            let data = index * pages_beneath * BLOCK..(index + 1) * pages_beneath * BLOCK;
            let scanned = match self.node(level, index, parent) {
                Ok(blank) if blank == Line::ZERO => continue,
                Ok(node) if level > 0 => {
                    self.scan_children(level - 1, index * ARITY, &node, visit)?;
                    continue;
                }
                Ok(leaf) => self.page(index, &leaf),
                Err(error) => Err(error),
            };
            match scanned {
                Ok((page, damage)) => {
                    for line in damage {
                        visit(Found::Damage(line))?;
                    }
                    visit(Found::Data { offset: data.start, block: &page })?;
                }
                Err(error) if matches!(error, Error::Altered { .. }) || error.is_bad_sector() => {
                    let file_offset = self.levels_at[level] + index * LINE;
                    visit(Found::Damage(Damage { data, file_offset }))?;
                }
                Err(other) => return Err(other),
            }
        }
        Ok(())
    }

    /// The verified leaf over the byte at `offset`.
    fn leaf(&self, offset: u64) -> Result<Line, Error> {
        let mut node = self.root;
        for level in (0..self.levels_at.len()).rev() {
            let index = offset / BLOCK / ARITY.pow(level as u32);
            node = match self.node(level, index, &node) {
                Err(Error::Altered { file_offset, .. }) => {
                    return Err(Error::Altered { offset: Some(offset), file_offset });
                }
                node => node?,
            };
        }
        Ok(node)
    }

    /// A verified node without its tag, or zeros if its parent says that it was never written.
    fn node(&self, level: usize, index: u64, parent: &Line) -> Result<Line, Error> {
        let mut node = Line::ZERO;
        let Some(counter) = counter(parent, (index % ARITY) as u32, NODE_MINOR_BITS) else {
            return Ok(node);
        };
        let address = self.levels_at[level] + index * LINE;
        self.journal.read(address, node.as_bytes_mut())?;
        let tag = Tag::from_word(node.word(7));
        node.set_word(7, 0);
        if self.cipher.tag(Nonce::new(LineAddr::containing(address), counter), &node) != tag {
            return Err(Error::altered_at(address));
        }
        Ok(node)
    }

    /// The plaintext of a page, and its damaged lines. Those and the blank ones are zeros.
    fn page(&self, page: u64, leaf: &Line) -> Result<(Block, Vec<Damage>), Error> {
        let mut content = [0; BLOCK_BYTES];
        let mut damage = Vec::new();
        if *leaf == Line::ZERO {
            return Ok((content, damage));
        }
        let mut tags = [[0; TAG_BYTES]; LINES_PER_PAGE];
        self.journal.read(DATA_AT + page * BLOCK, &mut content)?;
        let page_tags_at = tags_at(self.pages) + page * size_of_val(&tags) as u64;
        self.journal.read(page_tags_at, tags.as_flattened_mut())?;

        for ((which, bytes), tag) in (0..).zip(content.as_chunks_mut().0).zip(tags) {
            let mut line = Line::from(std::mem::replace(bytes, [0; LINE_BYTES]));
            let Some(counter) = counter(leaf, which, LEAF_MINOR_BITS) else { continue };
            let offset = page * BLOCK + u64::from(which) * LINE;
            let nonce = Nonce::new(LineAddr::containing(DATA_AT + offset), counter);
            match self.cipher.open(nonce, &mut line, Tag::from_word(u64::from_le_bytes(tag))) {
                Ok(()) => *bytes = *line.as_bytes(),
                Err(_) => damage
                    .push(Damage { data: offset..offset + LINE, file_offset: DATA_AT + offset }),
            }
        }
        Ok((content, damage))
    }
}

fn tags_at(pages: u64) -> u64 {
    DATA_AT + pages * BLOCK
}

/// The counter of a node's child, unless that child was never written.
fn counter(node: &Line, child: u32, minor_bits: u32) -> Option<u64> {
    let minor = node.bits(64 + child * minor_bits, minor_bits);
    (minor != 0).then(|| node.word(0) << minor_bits | minor)
}

/// The file's second block: the tree's root at one commit.
struct StateBlock {
    commits: u64,
    attempt: Id,
    root: Line,
}

impl StateBlock {
    fn decode(block: &Block, keys: &FileKeys) -> Result<Self, Error> {
        let (fields, rest) = block.split_at(88);
        if !keys.is_mac(b"state", fields, &rest[..16]) {
            return Err(Error::altered_at(STATE_AT));
        }
        Ok(Self {
            commits: u64::from_le_bytes(bytemuck::pod_read_unaligned(&fields[..8])),
            attempt: bytemuck::pod_read_unaligned(&fields[8..24]),
            root: bytemuck::pod_read_unaligned(&fields[24..]),
        })
    }

    /// Its root, if it is the state of the commit that the anchor names.
    fn root_of(self, anchor: u64, commit: Version1Commit) -> Result<Line, Error> {
        let file = self.commits;
        match file.cmp(&anchor) {
            Ordering::Equal if self.attempt == commit.attempt => Ok(self.root),
            Ordering::Less => Err(Error::OlderFile { file, anchor }),
            _ => Err(Error::StaleAnchor { file, anchor }),
        }
    }
}
