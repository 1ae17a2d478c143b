//! Counters, a MAC and a tree.

use std::sync::Arc;

use integrity_tree::{Counters, Family, NodeCode};
use mee_core::{Mac, Wiring};

use crate::{TagPacking, TagRegion, Update};

/// The counters of a scheme, its MAC, and any tree over them. Any may be changed, and
/// [`Setup::finish`](crate::Setup::finish) refuses a combination that is unsound or meaningless.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Parts {
    /// The counters of data lines.
    pub counters: Counters,
    /// What tags data lines, and the nodes of a counter tree.
    pub mac: Option<Mac>,
    /// How counter mode and Carter-Wegman tags are wired to AES.
    pub wiring: Wiring,
    /// Where the tags of data lines go.
    pub tags: TagSite,
    /// In [the MEE's layout](Self::has_mee_layout): how a line holds eight of them.
    pub tag_packing: TagPacking,
    /// Likewise: where those lines lie.
    pub tag_region: TagRegion,
    /// How many low bits of each tag, of data or of a node, are those of its counter. A recovery can then
    /// [read them](crate::Recovering::child_tags). It is at most 16, and the default is 0.
    pub counter_bits_in_tags: u32,
    /// The kind of tree over the counters.
    pub family: Family,
    /// The children of a node on each level above the leaves; the last serves all higher levels. If
    /// it is empty, a node has as many as it has counters, or 8 hashes.
    pub arities: Vec<u64>,
    /// What repairs a damaged node of a counter tree, if anything does.
    pub node_code: Option<Arc<dyn NodeCode>>,
    /// How the tree ends at the top.
    pub shape: Shape,
    /// When changes climb the tree.
    pub update: Update,
    /// Whether the cache's budget is split among the levels.
    pub has_cache_per_level: bool,
    /// Whether a leaf goes to memory with every write.
    pub write_through: bool,
    /// For a policy that [reads](Update::reading) it: a leaf is stored at each multiple of this many writes to
    /// one of its lines.
    pub stop_loss: u64,
    /// Likewise: how many writes may wait for their ancestors to be updated.
    pub max_deferred: u16,
    /// Likewise: how many levels, counting the leaves, go to memory with every write.
    pub persisted_levels: u8,
}

impl Parts {
    /// A lazy tree of `family` over `counters`, with one write-back cache and tags in their own lines.
    pub fn new(counters: Counters, mac: Option<Mac>, family: Family) -> Self {
        Self {
            counters,
            mac,
            wiring: Wiring::default(),
            tags: TagSite::Lines,
            tag_packing: TagPacking::default(),
            tag_region: TagRegion::default(),
            counter_bits_in_tags: 0,
            family,
            arities: Vec::new(),
            node_code: None,
            shape: Shape::Plain,
            update: Update::lazy(),
            has_cache_per_level: false,
            write_through: false,
            stop_loss: 4,
            max_deferred: 8,
            persisted_levels: 2,
        }
    }

    /// Whether anything verifies the counters.
    pub fn has_tree(&self) -> bool {
        !matches!(self.family, Family::None)
    }

    /// Whether they are the MEE's own, and so are laid out as in its paper's Table 1.
    pub fn has_mee_layout(&self) -> bool {
        (self.shape, self.tags) == (Shape::Mee, TagSite::Lines)
            && self.node_code.is_none()
            && self.counters.is_lfsr()
            && matches!(&self.family, Family::Counters(above) if above.iter().all(Counters::is_lfsr))
            && self.arities.iter().all(|arity| *arity == 8)
    }

    /// Where the tags of data lines go, if they have any.
    pub(crate) fn tag_site(&self) -> Option<TagSite> {
        self.mac.map(|_| self.tags)
    }
}

/// Where the tags of data lines are kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum TagSite {
    /// In lines of their own, which are cached only if the machine has a cache for them.
    Lines,
    /// In a word that travels with the data at no cost, as ECC bits do.
    SideBand,
    /// In leaves of a hash tree, which makes it a tree over the data itself.
    Tree,
}

impl TagSite {
    /// Every site.
    pub const ALL: &[Self] = &[Self::Lines, Self::SideBand, Self::Tree];

    /// Its name in settings.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Lines => "lines",
            Self::SideBand => "side-band",
            Self::Tree => "tree",
        }
    }
}

/// How a tree ends at the top, unless [`Dimensions::levels`](crate::Dimensions::levels) says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Shape {
    /// Levels are added until the root is one node.
    Plain,
    /// The same, but all of the root's slots are used, and the level below takes what is left.
    FullRoot,
    /// The root is up to 4 KiB. With the MEE's own parts the layout is its paper's Table 1.
    Mee,
    /// Trees of three levels whose top node has 16 children, each with one root counter on chip. They
    /// get more levels if their roots would take over 4 MiB.
    Forest,
}
