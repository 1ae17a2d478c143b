//! Going through all that a commit holds, in either version of the format.

use std::ops::Range;

use crate::Error;
use crate::layout::Block;

/// A part of a store that does not verify.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Damage {
    /// The user's bytes that cannot be read. The range is empty if only the file's header is damaged.
    pub data: Range<u64>,
    /// Where in the file itself the first check of that range failed.
    pub file_offset: u64,
}

impl From<Damage> for Error {
    fn from(Damage { data, file_offset }: Damage) -> Self {
        Self::Altered { offset: (!data.is_empty()).then_some(data.start), file_offset }
    }
}

/// What a scan finds. It skips what was never written, and gives data and damage each in order.
pub(crate) enum Found<'a> {
    /// A verified block, with zeros where damage was reported.
    Data {
        offset: u64,
        block: &'a Block,
    },
    Damage(Damage),
}

/// Takes what a scan finds. An error ends the scan.
pub(crate) type Visitor<'a> = &'a mut dyn FnMut(Found<'_>) -> Result<(), Error>;

/// Adds `damage` to `list`, joined to the last range if it goes on from there.
pub(crate) fn add_damage(list: &mut Vec<Damage>, damage: Damage) {
    match list.last_mut() {
        Some(last) if !last.data.is_empty() && last.data.end == damage.data.start => {
            last.data.end = damage.data.end;
        }
        _ => list.push(damage),
    }
}
