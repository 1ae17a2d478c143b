//! One file for each design, and what several of them share.

pub(crate) mod amnt;
pub(crate) mod baselines;
pub(crate) mod bmf;
pub(crate) mod bmt;
pub(crate) mod hermes;
pub(crate) mod hmt;
pub(crate) mod merkle;
pub(crate) mod mmt;
pub(crate) mod morphable;
pub(crate) mod osiris;
pub(crate) mod plp;
pub(crate) mod sc64;
pub(crate) mod scue;
pub(crate) mod sgx;
pub(crate) mod sit;
pub(crate) mod star;
pub(crate) mod synergy;
pub(crate) mod tdx;
pub(crate) mod triad;
pub(crate) mod vault;
pub(crate) mod xts;

use integrity_tree::{Counters, Design, Family, Overflow, Split};
use sealmem_parts::{Parts, Property};

use crate::Scheme;

/// It also describes the baselines that it is compared with.
const SCUE_PAPER: &str = "Huang and Hua, \"Update the Root of Integrity Tree in Secure Non-Volatile Memory Systems with Low Overhead\"";
const TAG_LINES: &str = "Data MACs are in lines of their own, as in most schemes here, so that a comparison is of trees. The paper keeps them with the data: set mac.placement=side-band.";
const TAG_LINES_UNREAD: &str = "Data MACs are in lines of their own, as in most schemes here, so that a comparison is of trees. We do not know where the paper has them.";
const TOP_NODE: &str = "The top node stays on chip as the root, so nothing hashes it.";

/// A scheme that is just `parts`, and is secure for as long as its power stays on.
fn secure(name: &str, parts: Parts) -> Scheme {
    claiming(name, Property::VOLATILE, parts)
}

/// A scheme that is just `parts`, with these `claims` and any of its policy's.
fn claiming(name: &str, claims: &'static [Property], parts: Parts) -> Scheme {
    Scheme::new(name, move |setup| {
        setup.parts(parts.clone());
        setup.claim(claims);
        Ok(())
    })
}

/// A page's 64 minors of 7 bits, which fill a line with their major.
fn page_counters(overflow: Overflow) -> Counters {
    Counters::Split(Split::sharing::<64, 448>(overflow))
}

/// Minors that leave the line's last word for its tag.
fn tagged_counters<const ARITY: u32>(overflow: Overflow) -> Counters {
    Counters::Split(Split::sharing::<ARITY, 384>(overflow))
}

/// Refuses any but a hash tree, for a `policy` that stores a node before its parent is told.
fn needs_hashes(design: &Design, policy: &str) -> Result<(), String> {
    match design.family {
        Family::Hashes(_) => Ok(()),
        _ => Err(format!(
            "{policy} stores a node before its parent is told, so it needs a hash tree"
        )),
    }
}
