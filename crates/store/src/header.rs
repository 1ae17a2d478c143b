//! The file's first block. It only describes the file: the anchor is the authority.

use crate::checksum::checksum;
use crate::key::Id;
use crate::layout::{Block, padded};
use crate::{Error, FORMAT};

const MAGIC: &[u8; 12] = b"sealmem-file";

pub(crate) fn encode(id: &Id) -> Block {
    encode_version(FORMAT, id, &[])
}

/// The header in any version of the format, which may have `more` fields.
pub(crate) fn encode_version(version: u32, id: &Id, more: &[u8]) -> Block {
    let fields = [MAGIC, &version.to_le_bytes()[..], id, more].concat();
    padded(&[&fields, &checksum(&fields)])
}

/// The version and the id that `block` gives, if it is a header that has not been damaged.
pub(crate) fn decode(block: &Block) -> Option<(u32, Id)> {
    let version = version_of(block)?;
    let id = id_of(block);
    let more = if version == 1 { &block[32..40] } else { &[] };
    (*block == encode_version(version, &id, more)).then_some((version, id))
}

/// Says what is wrong with a header that is not the `expected` one.
pub(crate) fn check(found: &Block, expected: &Block) -> Result<(), Error> {
    let Some(difference) = found.iter().zip(expected).position(|(a, b)| a != b) else {
        return Ok(());
    };
    let altered = Error::altered_at(difference as u64);
    // The anchor has given this file's version, so under its id any other is damage.
    if id_of(found) == id_of(expected) {
        return Err(altered);
    }
    Err(match version_of(found) {
        None => Error::NotAStore,
        Some(version) if version > FORMAT => Error::NewerFormat { version },
        Some(_) if decode(found).is_some() => Error::ForeignAnchor,
        Some(_) => altered,
    })
}

fn version_of(block: &Block) -> Option<u32> {
    Some(u32::from_le_bytes(*block.strip_prefix(MAGIC)?.first_chunk()?))
}

fn id_of(block: &Block) -> Id {
    std::array::from_fn(|at| block[16 + at])
}
