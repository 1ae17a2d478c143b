//! What a scheme is made of.

use std::fmt;
use std::sync::Arc;

use integrity_tree::{Counters, Eager, Family, Hermes, Hmt, Lazy, LazyComputing, Policy, Shortcut};
use mee_core::Mac;

/// The parts of a scheme that encrypts. Any may be changed, and
/// [`Config::layout`](crate::Config::layout) refuses a combination that is unsound or meaningless.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Parts {
    /// The counters of data lines.
    pub counters: Counters,
    /// What tags data lines, and the nodes of a counter tree.
    pub mac: Option<Mac>,
    /// Where the tags of data lines go.
    pub tags: TagSite,
    /// The kind of tree over the counters.
    pub family: Family,
    /// The children of a node on each level above the leaves; the last serves all higher levels. If
    /// it is empty, a node has as many as it has counters, or 8 hashes.
    pub arities: Vec<u64>,
    /// How the tree ends at the top.
    pub shape: Shape,
    /// When changes climb the tree.
    pub update: Update,
    /// Whether the cache's budget is split among the levels.
    pub has_cache_per_level: bool,
    /// Whether a leaf goes to memory with every write.
    pub write_through: bool,
    /// For `lazy-computing` and `shortcut`: a leaf is stored at each multiple of this many writes to
    /// one of its lines.
    pub stop_loss: u64,
    /// For `shortcut`: how many writes may wait for their ancestors to be updated.
    pub max_deferred: u16,
    /// For `persist`: how many levels, counting the leaves, go to memory with every write.
    pub persisted_levels: u8,
}

impl Parts {
    /// A lazy tree of `family` over `counters`, with one write-back cache and tags in their own lines.
    pub fn new(counters: Counters, mac: Option<Mac>, family: Family) -> Self {
        Self {
            counters,
            mac,
            tags: TagSite::Lines,
            family,
            arities: Vec::new(),
            shape: Shape::Plain,
            update: Update::lazy(),
            has_cache_per_level: false,
            write_through: false,
            stop_loss: 4,
            max_deferred: 8,
            persisted_levels: 2,
        }
    }

    /// A new instance of the update policy.
    pub fn policy(&self) -> Box<dyn Policy> {
        (self.update.make)(self)
    }
}

/// Where the tags of data lines are kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum TagSite {
    /// In lines of their own, eight to a line, which are never cached.
    Lines,
    /// In a word that travels with the data at no cost, as ECC bits do.
    SideBand,
    /// In leaves of a hash tree, eight to a leaf, which makes it a tree over the data itself.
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

/// How a tree ends at the top, unless [`Config::levels`](crate::Config::levels) says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Shape {
    /// Levels are added until the root is one node.
    Plain,
    /// The same, but all of the root's slots are used, and the level below takes what is left.
    FullRoot,
    /// The root is up to 4 KiB. With the MEE's own parts the layout is its paper's Table 1.
    Mee,
    /// Trees of three levels whose top node has 16 children, each with one root counter on chip.
    Forest,
}

type MakePolicy = dyn Fn(&Parts) -> Box<dyn Policy> + Send + Sync;

/// An update [`Policy`] by name, from which each memory gets its own instance.
#[derive(Clone)]
pub struct Update {
    name: Arc<str>,
    make: Arc<MakePolicy>,
    pub(crate) is_unsound: bool,
}

impl Update {
    /// The caller's own policy. Each memory starts with a clone of `policy`.
    pub fn new(name: &str, policy: impl Policy + Clone + Sync + 'static) -> Self {
        Self::from_parts(name, move |_| policy.clone())
    }

    /// Every built-in policy.
    pub fn all() -> Vec<Self> {
        vec![
            Self::lazy(),
            Self::eager(),
            Self::persist(),
            Self::hermes(),
            Self::hmt(),
            Self::hmt_paper(),
            Self::lazy_computing(),
            Self::shortcut(),
        ]
    }

    /// Its name in settings.
    pub fn name(&self) -> &str {
        &self.name
    }

    pub(crate) fn lazy() -> Self {
        Self::new("lazy", Lazy::new())
    }

    pub(crate) fn eager() -> Self {
        Self::new("eager", Eager::new())
    }

    pub(crate) fn persist() -> Self {
        Self::from_parts("persist", |parts| Eager::persisting(parts.persisted_levels))
    }

    pub(crate) fn hermes() -> Self {
        Self::new("hermes", Hermes::new())
    }

    pub(crate) fn hmt() -> Self {
        Self::new("hmt", Hmt::SOUND)
    }

    pub(crate) fn hmt_paper() -> Self {
        Self { is_unsound: true, ..Self::new("hmt-paper", Hmt::AS_PUBLISHED) }
    }

    pub(crate) fn lazy_computing() -> Self {
        Self::from_parts("lazy-computing", |parts| LazyComputing::new(parts.stop_loss))
    }

    pub(crate) fn shortcut() -> Self {
        Self::from_parts("shortcut", |parts| {
            Shortcut::new(parts.stop_loss, parts.max_deferred.into())
        })
    }

    /// The caller's own policy, made for each memory from its scheme's parts, such as the stop-loss.
    pub fn from_parts<P: Policy + 'static>(
        name: &str,
        make: impl Fn(&Parts) -> P + Send + Sync + 'static,
    ) -> Self {
        let make = Arc::new(move |parts: &Parts| Box::new(make(parts)) as Box<dyn Policy>);
        Self { name: name.into(), make, is_unsound: false }
    }
}

impl fmt::Debug for Update {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Update").field(&self.name).finish()
    }
}
