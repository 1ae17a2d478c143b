//! Where the parts of one tree lie, and which of them a closure carries.

use std::ops::Range;

use sealmem_engine::{CacheConfig, Config, LINE_BYTES, PAGE_BYTES, Scheme};
use serde::{Deserialize, Serialize};

use crate::Error;

pub(crate) const PAGE: usize = PAGE_BYTES as usize;
/// The size of a tree's metadata cache: a few paths. Each tree has its own, so no cached node outlasts its tree.
const CACHE_BYTES: u64 = 1 << 10;

/// A tree's data, then its MACs, its leaves and its other nodes, with no gaps.
#[derive(Debug)]
pub(crate) struct Shape {
    pub(crate) levels: u8,
    pub(crate) data_bytes: usize,
    mac_bytes: usize,
    pub(crate) frame_bytes: usize,
    pub(super) config: Config,
}

/// A bit for each page of a tree, set if it was ever written. Page `n` is bit `n % 8` of byte `n / 8`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Pages(pub(crate) Vec<u8>);

impl Shape {
    pub(crate) fn new(levels: u8) -> Result<Self, Error> {
        let unfit = || Error::Config(format!("a tree has 2, 3 or 4 levels, not {levels}"));
        if !(2..=4).contains(&levels) {
            return Err(unfit());
        }
        let data_bytes = 64 << 10 << (5 * (levels - 2));
        let mut config = Config::new(Scheme::named("mmt").ok_or_else(unfit)?, data_bytes);
        config.levels = Some(levels);
        config.cache = CacheConfig::new(CACHE_BYTES, 4).map_err(|_| unfit())?;
        let layout = config.layout().map_err(sealmem_engine::Error::from)?;
        let [data_bytes, mac_bytes, tree_bytes] =
            [data_bytes, layout.mac_bytes(), layout.tree_bytes()].map(|bytes| bytes as usize);
        Ok(Self {
            levels,
            data_bytes,
            mac_bytes,
            frame_bytes: data_bytes + mac_bytes + tree_bytes,
            config,
        })
    }

    /// How many trees hold `bytes`. Even an empty object has one, so the pool bounds the number of objects.
    pub(crate) fn trees_for(&self, bytes: u64) -> u64 {
        bytes.div_ceil(self.data_bytes as u64).max(1)
    }

    pub(crate) fn no_pages(&self) -> Pages {
        Pages(vec![0; self.bitmap_bytes()])
    }

    pub(crate) fn bitmap_bytes(&self) -> usize {
        self.data_bytes / PAGE / 8
    }

    /// How many trees of the `smaller` shape fit in the place of one of these, with their MACs and nodes.
    pub(super) fn room_for(&self, smaller: &Self) -> usize {
        (self.data_bytes / smaller.data_bytes).min(self.metadata_bytes() / smaller.metadata_bytes())
    }

    pub(super) fn metadata_bytes(&self) -> usize {
        self.frame_bytes - self.data_bytes
    }

    /// Where the data, the MACs and the leaf of `page` are.
    pub(super) fn parts_of(&self, page: usize) -> [Range<usize>; 3] {
        let leaves = self.data_bytes + self.mac_bytes;
        [
            (0, PAGE),
            (self.data_bytes, self.mac_bytes / (self.data_bytes / PAGE)),
            (leaves, LINE_BYTES),
        ]
        .map(|(start, each)| start + page * each..start + (page + 1) * each)
    }

    /// Where the nodes above the leaves are.
    pub(super) fn upper_nodes(&self) -> Range<usize> {
        self.data_bytes + self.mac_bytes + self.data_bytes / PAGE * LINE_BYTES..self.frame_bytes
    }

    /// The length of a closure's [ranges](Self::ranges).
    pub(crate) fn closure_bytes(&self, pages: &Pages) -> usize {
        let count: usize = pages.0.iter().map(|byte| byte.count_ones() as usize).sum();
        count * self.parts_of(0).iter().map(Range::len).sum::<usize>() + self.upper_nodes().len()
    }

    /// The bytes of a closure, lowest first: each written page, its MACs and its leaf, and every other node.
    pub(crate) fn ranges(&self, pages: &Pages) -> Vec<Range<usize>> {
        let of_pages = self.parts_of(0).into_iter().flat_map(|first| {
            pages
                .iter()
                .map(move |page| first.start + page * first.len()..first.end + page * first.len())
        });
        let mut ranges: Vec<Range<usize>> = Vec::new();
        for range in of_pages.chain(Some(self.upper_nodes())) {
            match ranges.last_mut() {
                Some(last) if last.end == range.start => last.end = range.end,
                _ => ranges.push(range),
            }
        }
        ranges
    }
}

impl Pages {
    pub(super) fn add(&mut self, bytes: Range<usize>) {
        if !bytes.is_empty() {
            for page in bytes.start / PAGE..bytes.end.div_ceil(PAGE) {
                self.0[page / 8] |= 1 << (page % 8);
            }
        }
    }

    pub(super) fn has(&self, page: usize) -> bool {
        self.0[page / 8] >> (page % 8) & 1 == 1
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = usize> {
        let bytes = self.0.iter().enumerate().filter(|(_, byte)| **byte != 0);
        bytes.flat_map(|(at, byte)| {
            (0..8).filter(move |bit| byte >> bit & 1 == 1).map(move |bit| at * 8 + bit)
        })
    }
}
