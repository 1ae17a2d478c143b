//! What a destination remembers of a tree that is still arriving.

use std::collections::{HashMap, HashSet};

use sealmem_engine::LINE_BYTES;

use super::map::TREES;
use crate::pages::{Pages, SPAN_PAGES};
use crate::wire::Group;

/// The size of a leaf's counters, without its MAC. They change with each write to the page, so they act as an
/// authenticated dirty bit.
pub(crate) const COUNTER_BYTES: usize = LINE_BYTES - 8;

/// The counters of each page of one span. All zeros is a page that was never written.
pub(crate) type Counters = [[u8; COUNTER_BYTES]; SPAN_PAGES];

/// The parts of one tree that have arrived.
#[derive(Default)]
pub(super) struct IncomingTree {
    pub(super) groups: HashSet<Group>,
    /// The counters of the pages that pre-copy sent early, by the place of their span in the tree.
    pub(super) early: Vec<Counters>,
    /// By span, the pages that have come since the roots did, and are in place but not verified.
    pub(super) unverified: HashMap<usize, u64>,
    /// How many times pages of this tree have failed to verify.
    pub(super) forgeries: u8,
    /// Whether every written page has arrived. Whatever comes after that is stale.
    pub(super) is_over: bool,
}

impl IncomingTree {
    /// Forgets the stored copies of `pages`, so that they are not verified again.
    pub(super) fn forget(&mut self, pages: Pages) {
        self.unverified.entry(pages.span).and_modify(|mask| *mask &= !pages.mask);
        if let Some(early) = self.early.get_mut(pages.span / TREES) {
            for place in pages.places() {
                early[place] = [0; COUNTER_BYTES];
            }
        }
    }
}
