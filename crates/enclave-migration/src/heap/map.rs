//! Where each span of a heap lies, with its MACs and its nodes.
//!
//! The spans are dealt in turn to a fixed number of trees, which get deeper as the heap grows. So the roots are
//! as few for any size, and threads seldom want the same tree.

use std::ops::Range;

use sealmem_engine::{CacheConfig, Config, LINE_BYTES, Scheme, Size};

use crate::Error;
use crate::pages::{MAC_BYTES, SPAN, SPAN_PAGES};
use crate::wire::Group;

pub(crate) const TREES: usize = 32;
const MAX_BYTES: u64 = 512 << 30;
/// The size of each tree's metadata cache. It is small, since its dirty nodes are written back within the downtime.
const CACHE_BYTES: u64 = 2 << 10;
const THREE_LEVELS_BYTES: u64 = 2 << 20;

/// The layout of a heap's trees, which is the same for each of them.
#[derive(Clone)]
pub(crate) struct Map {
    pub(super) config: Config,
    pub(super) frame_bytes: usize,
    data_bytes: usize,
    /// The stored levels, from the leaves up.
    levels: Vec<Level>,
}

#[derive(Clone)]
struct Level {
    bytes: Range<usize>,
    group_nodes: usize,
    /// The leaves under one group.
    group_leaves: usize,
}

impl Map {
    pub(crate) fn new(capacity_bytes: u64) -> Result<Self, Error> {
        let unfit = || {
            Error::Config(format!(
                "a heap has 1 byte to {}, not {}",
                Size(MAX_BYTES),
                Size(capacity_bytes)
            ))
        };
        if !(1..=MAX_BYTES).contains(&capacity_bytes)
            || usize::try_from(2 * capacity_bytes).is_err()
        {
            return Err(unfit());
        }
        let data_bytes = capacity_bytes.div_ceil(TREES as u64).next_multiple_of(SPAN as u64);
        let mut config = Config::new(Scheme::named("mmt").ok_or_else(unfit)?, data_bytes);
        config.levels = (3..).find(|levels| THREE_LEVELS_BYTES << (5 * (levels - 3)) >= data_bytes);
        config.cache = CacheConfig::new(CACHE_BYTES, 8).map_err(|_| unfit())?;
        let layout = config.layout().map_err(sealmem_engine::Error::from)?;

        let mut levels = Vec::new();
        let mut end = (data_bytes + layout.mac_bytes()) as usize;
        let mut node_leaves = 1;
        for level in layout.geometry().ok_or_else(unfit)?.stored_levels() {
            let group_nodes =
                if levels.is_empty() { SPAN_PAGES } else { level.siblings() as usize };
            let bytes = end..end + level.bytes() as usize;
            end = bytes.end;
            levels.push(Level { bytes, group_nodes, group_leaves: group_nodes * node_leaves });
            node_leaves *= level.siblings() as usize;
        }
        Ok(Self { config, frame_bytes: end, data_bytes: data_bytes as usize, levels })
    }

    pub(crate) fn capacity(&self) -> usize {
        self.data_bytes * TREES
    }

    pub(crate) fn spans(&self) -> usize {
        self.capacity() / SPAN
    }

    /// The tree that holds `address`, and the address in that.
    #[inline]
    pub(super) fn place(address: usize) -> (usize, usize) {
        let span = address / SPAN;
        (span % TREES, span / TREES * SPAN + address % SPAN)
    }

    /// The data, the MACs and the leaves of `span`, in the frame of its tree.
    pub(super) fn parts(&self, span: usize) -> [Range<usize>; 3] {
        let starts = [0, self.data_bytes, self.levels[0].bytes.start];
        let sizes = [SPAN, SPAN_PAGES * MAC_BYTES, SPAN_PAGES * LINE_BYTES];
        [0, 1, 2].map(|part| {
            let start = starts[part] + span / TREES * sizes[part];
            start..start + sizes[part]
        })
    }

    /// All the nodes that an access to `span` can touch.
    pub(crate) fn path(&self, span: usize) -> impl Iterator<Item = Group> {
        let tree = span % TREES;
        let leaf = span / TREES * SPAN_PAGES;
        let groups = self.levels.iter().enumerate();
        groups.map(move |(level, layout)| Group { tree, level, index: leaf / layout.group_leaves })
    }

    /// Where `group` is in the frame of its tree, if there is such a group.
    pub(crate) fn nodes(&self, group: Group) -> Result<Range<usize>, Error> {
        let find = || {
            let level = self.levels.get(group.level).filter(|_| group.tree < TREES)?;
            let size = level.group_nodes * LINE_BYTES;
            let start = level.bytes.start
                + group.index.checked_mul(size).filter(|offset| *offset < level.bytes.len())?;
            Some(start..level.bytes.end.min(start + size))
        };
        find().ok_or(Error::Protocol)
    }
}
