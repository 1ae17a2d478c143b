//! Where the data lines and their MACs are, and the keys that protect them.

use integrity_tree::Moved;
use mee_core::Suite;

use super::mac_cache::MacCache;
use crate::{Backend, Config, Error, Keys, LINE_BYTES, Layout, LineAddr, Mac, MacTable, TagSite};

/// What a [port](super::port) keeps from one request to the next.
pub(crate) struct Lines {
    pub(crate) first: LineAddr,
    pub(crate) count: u64,
    pub(crate) suite: Suite,
    /// Where the MACs of data lines are, if they have any.
    pub(crate) macs: Option<MacTable>,
    /// The same, if they are the tags of `suite` and not the scheme's own.
    pub(crate) tags: Option<MacTable>,
    /// Whether a tree vouches for a counter that says "never written".
    pub(super) has_tree: bool,
    /// If so, data under such a counter is a lost write.
    pub(super) may_have_lost_counters: bool,
    pub(super) mac_cache: Option<Box<MacCache>>,
    /// Whether a tag's check can be [deferred](crate::SecureMemory::execute_deferring). A data path of the scheme's own
    /// might act on a failed one, and the other MACs are too fast to gain.
    pub(super) may_defer_checks: bool,
    /// The lines that the write in progress must encrypt again.
    pub(super) moved: Vec<Moved>,
}

impl Lines {
    pub(super) fn new(
        config: &Config,
        layout: &Layout,
        keys: &Keys,
        backend: Backend,
    ) -> Result<Self, Error> {
        let suite = config.suite(keys, backend)?;
        let tags = layout.macs().filter(|macs| !macs.is_own());
        Ok(Self {
            first: LineAddr::containing(config.base),
            count: config.size_bytes / LINE_BYTES as u64,
            suite,
            macs: layout.macs(),
            tags,
            has_tree: layout.root_bytes() > 0,
            may_have_lost_counters: false,
            mac_cache: MacCache::new(config, layout).map(Box::new),
            may_defer_checks: false,
            moved: Vec::new(),
        })
    }

    /// Whether they have Carter-Wegman tags, in the words of uncached lines of their own, under a tree.
    pub(super) fn has_plain_carter_wegman_tags(&self) -> bool {
        self.tags.is_some_and(|tags| tags.site() == TagSite::Lines && tags.has_words())
            && self.suite.mac() == Mac::CarterWegman
            && self.has_tree
            && self.mac_cache.is_none()
    }

    /// The place of `line` among the data lines. It is `count` or more if that is none of them.
    #[inline(always)]
    pub(crate) fn index_of(&self, line: LineAddr) -> u64 {
        line.number().wrapping_sub(self.first.number())
    }
}
