//! The paper's `restore_vec`.

#[cfg(test)]
mod interleavings;
mod page_vector;

use std::sync;

pub(crate) use self::page_vector::PageVector;
