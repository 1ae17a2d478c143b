//! The file's second block: which commit the file last knew of, and where it may have space to give back.
//!
//! No data depends on it, so it is neither authenticated nor written atomically. It lets an error say
//! whether the file or the anchor is the older one, and lets a writer clean up after one that was killed.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};

use crate::checksum::checksum;
use crate::device::Device;
use crate::layout::{BLOCK, Block, Position, STATUS_AT, padded};
use crate::tree::Link;
use crate::{Error, MAX_BYTES};

/// A region is the data beneath one node of this level: 64 MiB.
pub(crate) const REGION_LEVEL: u32 = 2;
const REGION_BYTES: u64 = 64 << 20;
const BITMAP_BYTES: usize = (MAX_BYTES / REGION_BYTES / 8) as usize;

#[derive(Clone, Copy, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Status {
    commits: [u8; 8],
    pub(crate) root: Link,
    /// 1 until the file's first anchor has been written, and then 0.
    is_unfinished: u8,
    /// The regions that may have blocks in slots which the latest commit does not use.
    pub(crate) reclaimable: Regions,
}

impl Status {
    /// The status of a file which is at a commit, with no space to give back.
    pub(crate) fn new(commits: u64, root: Link) -> Self {
        Self { commits: commits.to_le_bytes(), root, ..Self::zeroed() }
    }

    /// The status of a file which is still being created.
    pub(crate) fn unfinished() -> Self {
        Self { is_unfinished: 1, ..Self::zeroed() }
    }

    /// The file's status, unless it is torn or damaged.
    pub(crate) fn load(device: &Device) -> Result<Option<Self>, Error> {
        let block = device.read_block(STATUS_AT)?;
        let (fields, rest) = block.split_at(size_of::<Self>());
        let is_whole = rest.starts_with(&checksum(fields));
        Ok(is_whole.then(|| bytemuck::pod_read_unaligned(fields)))
    }

    pub(crate) fn save(&self, device: &Device) -> Result<(), Error> {
        device.write(STATUS_AT, &self.encode())
    }

    pub(crate) fn encode(&self) -> Block {
        let fields = bytemuck::bytes_of(self);
        padded(&[fields, &checksum(fields)])
    }

    pub(crate) fn commits(&self) -> u64 {
        u64::from_le_bytes(self.commits)
    }

    pub(crate) fn is_unfinished(&self) -> bool {
        self.is_unfinished == 1
    }
}

/// A set of regions, as a bit for each.
#[derive(Clone, Copy, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Regions([u8; BITMAP_BYTES]);

impl Regions {
    pub(crate) const NONE: Self = Self([0; BITMAP_BYTES]);
    pub(crate) const ALL: Self = Self([u8::MAX; BITMAP_BYTES]);

    /// Adds the regions that these data blocks lie in.
    pub(crate) fn add(&mut self, blocks: Range<u64>) {
        for region in
            blocks.start * BLOCK / REGION_BYTES..(blocks.end * BLOCK).div_ceil(REGION_BYTES)
        {
            self.0[region as usize / 8] |= 1 << (region % 8);
        }
    }

    /// Whether it has the region beneath `node`, which is of [`REGION_LEVEL`].
    pub(crate) fn contains(&self, node: Position) -> bool {
        let byte = self.0.get(node.index as usize / 8);
        byte.is_some_and(|byte| byte >> (node.index % 8) & 1 == 1)
    }
}
