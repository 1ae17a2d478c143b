//! Where an enclave may run: the decisions of a migration, with no sockets, clocks or bytes.
//!
//! The source binds itself to the first instance that answers, and marks the key as released before it sends it. Until then it
//! can cancel. Afterwards it runs again only if that very instance says that it never ran and never will. The destination leads
//! by saying its status, on each new link too, so any message can be lost.

pub(crate) mod instance;
#[cfg(test)]
mod model;
mod rule;
pub(crate) mod source;

use serde::{Deserialize, Serialize};

/// What a destination's instance says of itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) enum Status {
    Spawned,
    /// It is taking stop-and-copy's pages.
    Filling,
    /// It has verified all of those.
    Filled,
    /// It has the metadata, has found the globals to be of its own type, and lacks only the key.
    Ready,
    Running,
    /// It has verified every page.
    Done,
    /// It has not run, and never will.
    Refused,
}
