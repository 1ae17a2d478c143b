//! What a destination remembers of a tree that is still arriving.

use std::collections::{HashMap, HashSet};

use sealmem_engine::LINE_BYTES;

use super::map::TREES;
use crate::pages::{Pages, SPAN_PAGES};
use crate::wire::Group;

/// A leaf without its MAC. It changes with each write to its page, so it is an authenticated dirty bit.
pub(crate) const COUNTER_BYTES: usize = LINE_BYTES - 8;

/// Those of each page of one span. All zeros is a page that was never written.
pub(crate) type Counters = [[u8; COUNTER_BYTES]; SPAN_PAGES];

/// What has come of one tree.
#[derive(Default)]
pub(super) struct Landing {
    pub(super) groups: HashSet<Group>,
    /// By the place of their span in the tree.
    pub(super) early: Vec<Counters>,
    /// By span, the pages that have come since the roots did, and are in place but not verified.
    pub(super) unverified: HashMap<usize, u64>,
    pub(super) forgeries: u8,
    /// All that was written has come, so whatever still comes is stale.
    pub(super) is_over: bool,
}

impl Landing {
    /// What is in the place of `pages` is not worth testing.
    pub(super) fn forget(&mut self, pages: Pages) {
        self.unverified.entry(pages.span).and_modify(|mask| *mask &= !pages.mask);
        if let Some(early) = self.early.get_mut(pages.span / TREES) {
            pages.places().for_each(|place| early[place] = [0; COUNTER_BYTES]);
        }
    }
}
