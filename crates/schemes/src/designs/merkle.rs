//! A Merkle tree over the data itself.

use sealmem_parts::{TagSite, Update};

use super::bmt::bonsai;
use super::{SCUE_PAPER, TOP_NODE, secure};
use crate::Scheme;

pub(crate) fn merkle() -> Scheme {
    let mut parts = bonsai(Update::eager());
    parts.tags = TagSite::Tree;
    parts.write_through = false;
    secure("merkle", parts)
        .with_summary("An eager hash tree over the data itself, and its counters")
        .with_source(SCUE_PAPER)
        .with_departures(&[
            "The paper's tree has no counters. Ours encrypts too, so counter blocks are leaves beside the hashes of data.",
            TOP_NODE,
        ])
}
