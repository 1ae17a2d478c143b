//! Bonsai Merkle trees: a hash tree over split counters.

use integrity_tree::{Eager, Family, Overflow, Policy};
use mee_core::{Mac, TreeHash};
use sealmem_parts::{Parts, Property, Recovery, Update};

use super::{SCUE_PAPER, TAG_LINES, TOP_NODE, page_counters, secure};
use crate::Scheme;

/// Such a tree under `update`, whose leaves are written through.
pub(super) fn bonsai(update: Update) -> Parts {
    let family = Family::Hashes(TreeHash::HmacSha256);
    let mut parts = Parts::new(page_counters(Overflow::Reset), Some(Mac::HmacSha256), family);
    parts.update = update;
    parts.write_through = true;
    parts
}

pub(crate) fn bmt_eager() -> Scheme {
    secure("bmt-eager", bonsai(Update::eager()))
        .with_summary("A Bonsai Merkle tree over split counters, updated to the root by each write")
        .with_source(SCUE_PAPER)
        .with_departures(&[TAG_LINES, TOP_NODE])
}

pub(crate) fn bmt_lazy() -> Scheme {
    secure("bmt-lazy", bonsai(Update::lazy()))
        .with_summary("A Bonsai Merkle tree whose nodes learn of a change when a child is stored")
        .with_source(SCUE_PAPER)
        .with_departures(&[
            "Each write stores its leaf, as in SCUE's baselines. For HMT's baseline set metadata_cache.per_level=true.",
            TAG_LINES,
            TOP_NODE,
        ])
}

pub(crate) fn bmt_persist() -> Scheme {
    secure("bmt-persist", bonsai(persist()))
        .with_summary("An eager Bonsai Merkle tree that stores its lowest levels with each write")
        .with_departures(&[
            "It takes only one idea of Triad-NVM, which is the scheme triad: tree.persist_levels, by default the leaves and one level above, commit with the data and the root.",
            TOP_NODE,
        ])
}

fn persist() -> Update {
    let update = Update::declaring("persist", |setup, parts, design| {
        let policy = Eager::persisting(parts.persisted_levels);
        // A counter tree cannot be rebuilt, so it survives a crash only if every level is stored.
        let recovery = Recovery::implied(design, policy.durability());
        if recovery.is_some_and(|recovery| recovery.is_consistent) {
            setup.claim(Property::PERSISTENT);
        }
        Ok(policy)
    });
    update.reading(&["tree.persist_levels"])
}
