//! The store's scheme, and where everything lies in its file.
//!
//! ```text
//! header | state | data | tags | tree, from the leaves up | journal's index | journal's entries
//! ```
//!
//! The engine's addresses are offsets in the file. All of this is the stored format.

use std::ops::Range;

use integrity_tree::{Overflow, Split};
use sealmem_engine::{
    Config, Counters, Family, Layout, Mac, PAGE_BYTES, Parts, Role, Scheme, Violation,
};

use crate::{Error, MAX_BYTES};

pub(crate) const BLOCK_BYTES: usize = 4096;
pub(crate) const BLOCK: u64 = BLOCK_BYTES as u64;
pub(crate) const STATE_BLOCK: u64 = 1;
pub(crate) const DATA_AT: u64 = 2 * BLOCK;

pub(crate) type Block = [u8; BLOCK_BYTES];

/// The engine's part of a file.
#[derive(Clone, Debug)]
pub(crate) struct Map {
    pub(crate) config: Config,
    layout: Layout,
}

impl Map {
    pub(crate) fn new(size: u64) -> Result<Self, Error> {
        if !(1..=MAX_BYTES).contains(&size) {
            return Err(Error::Size { bytes: size });
        }
        let mut config = Config::new(scheme(), size.next_multiple_of(PAGE_BYTES));
        config.base = DATA_AT;
        let layout = config.layout().map_err(|error| Error::Engine(error.into()))?;
        Ok(Self { config, layout })
    }

    /// The blocks of the data, the tags and the tree.
    pub(crate) fn regions(&self) -> [Range<u64>; 3] {
        let tags = DATA_AT + self.layout.data_bytes();
        let tree = tags + self.layout.mac_bytes();
        [DATA_AT..tags, tags..tree, tree..self.end()].map(|it| it.start / BLOCK..it.end / BLOCK)
    }

    /// The length of the file when it has no journal.
    pub(crate) fn end(&self) -> u64 {
        DATA_AT + self.layout.region_bytes()
    }

    /// The error for a violation, with the first of the user's bytes that it touches.
    pub(crate) fn blame(&self, violation: Violation) -> Error {
        let file_offset = violation.line.address();
        let covered = match (violation.role, self.layout.geometry()) {
            (Role::Tree(level), Some(geometry)) => {
                let (below, rest) = geometry.stored_levels().split_at(level.into());
                let span = below.iter().fold(PAGE_BYTES, |span, level| span * level.siblings());
                let first = rest.first().map_or(violation.line, |it| it.placement().line(0));
                let start = DATA_AT + (violation.line.number() - first.number()) * span;
                start..start + span
            }
            _ => file_offset..file_offset,
        };
        // An eviction can meet a node that the request does not use.
        let address = violation.address.filter(|it| covered.contains(it)).unwrap_or(covered.start);
        Error::Altered { offset: address.checked_sub(DATA_AT), file_offset }
    }
}

/// A lazy counter tree with a leaf for each page and a root of one line. Every part is given here, so
/// that no change to the catalogue can change the format.
fn scheme() -> Scheme {
    let leaves = Counters::Split(Split::sharing::<64, 384>(Overflow::Sparse));
    let nodes = Counters::Split(Split::sharing::<32, 384>(Overflow::Sparse));
    let parts = Parts::new(leaves, Some(Mac::CarterWegman), Family::Counters(vec![nodes]));
    Scheme::sgx().variant("store", |all| *all = parts)
}
