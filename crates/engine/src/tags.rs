//! Fetching and storing the tags of data lines, wherever they are kept.

use integrity_tree::{Error, Leaf, Placement, Stamp, Visit};

use crate::{Line, LineAddr, Observer, Role, Store, TagSite};

pub(crate) const TAGS_PER_LINE: u64 = 8;

/// Where the tags of data lines lie. Every site keeps them eight to a line of the store.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Tags {
    pub(crate) site: TagSite,
    holders: Placement,
    /// XORed into a line's index to give its word.
    word_flip: u64,
    first_leaf: u64,
}

/// Where a line of tags came from, so that it can go back.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Receipt<'a> {
    pub(crate) arrived: Stamp,
    leaf: Option<Leaf<'a>>,
}

impl Tags {
    /// Tags side by side from the line `first`, which in a tree is the leaf `first_leaf`.
    pub(crate) fn new(site: TagSite, first: LineAddr, first_leaf: u64) -> Self {
        Self { site, holders: Placement::contiguous(first), word_flip: 0, first_leaf }
    }

    /// The MEE's lines of tags alternate with its versions, and their words count down.
    pub(crate) fn of_table_1(first: LineAddr) -> Self {
        let holders = Placement::alternating(first);
        Self { site: TagSite::Lines, holders, word_flip: TAGS_PER_LINE - 1, first_leaf: 0 }
    }

    /// The line and word that hold the tag of data line `index`.
    #[inline(always)]
    pub(crate) fn locate(&self, index: u64) -> (LineAddr, usize) {
        let word = (index ^ self.word_flip) % TAGS_PER_LINE;
        (self.holders.line(index / TAGS_PER_LINE), word as usize)
    }

    pub(crate) fn leaf(&self, index: u64) -> u64 {
        self.first_leaf + index / TAGS_PER_LINE
    }

    /// Fills `words` with the line that holds the tag of data line `index`. `site` is its own, which the
    /// caller may know as it is compiled.
    #[inline(always)]
    pub(crate) fn fetch<'a>(
        &self,
        visit: &mut Visit<'a, impl Store, impl Observer>,
        site: TagSite,
        index: u64,
        words: &mut Line,
    ) -> Result<Receipt<'a>, Error> {
        let (bus, holder) = (visit.bus_and_suite().0, self.locate(index).0);
        match site {
            TagSite::Lines => {
                Ok(Receipt { arrived: bus.read(Role::Mac, holder, words)?, leaf: None })
            }
            TagSite::SideBand => bus.read_side_band(holder, words).map(|()| Receipt::default()),
            TagSite::Tree => {
                let leaf = visit.leaf(self.leaf(index))?;
                *words = *visit.content(leaf);
                Ok(Receipt { arrived: visit.trusted(leaf), leaf: Some(leaf) })
            }
        }
    }

    /// Puts back what [`fetch`](Self::fetch) gave, with new tags that are ready at `after`.
    #[inline(always)]
    pub(crate) fn store<'a>(
        &self,
        visit: &mut Visit<'a, impl Store, impl Observer>,
        site: TagSite,
        (index, receipt): (u64, Receipt<'a>),
        words: &Line,
        after: Stamp,
    ) -> Result<(), Error> {
        let (holder, after) = (self.locate(index).0, after.max(receipt.arrived));
        match (site, receipt.leaf) {
            (TagSite::Lines, _) => visit.bus_and_suite().0.write(Role::Mac, holder, words, after),
            (_, None) => visit.bus_and_suite().0.write_side_band(holder, words),
            (_, Some(leaf)) => visit.rewrite(leaf, words, after),
        }
    }
}
