//! The sizes of a forest.

use std::fmt;
use std::sync::Arc;

use sealmem_engine::Event;

use super::GlobalAddress;

pub(super) type EventCallback = Arc<dyn Fn(GlobalAddress, Event) + Send + Sync>;

/// The trees and the memory of one node. The defaults are the paper's: trees of 3 levels in 2 GiB.
///
/// Host memory is taken only as the pool is used, and is kept for its next use.
#[derive(Clone)]
#[must_use]
pub struct ForestConfig {
    pub(super) levels: u8,
    pub(super) memory_bytes: u64,
    pub(super) pool_bytes: Option<u64>,
    pub(super) roots: Option<usize>,
    pub(super) watcher: Option<EventCallback>,
}

impl ForestConfig {
    /// The defaults.
    pub fn new() -> Self {
        Self { levels: 3, memory_bytes: 2 << 30, pool_bytes: None, roots: None, watcher: None }
    }

    /// 2, 3 or 4, for trees of 64 KiB, 2 MiB or 64 MiB. An object takes whole trees, or one of 64 KiB if that holds it.
    pub fn levels(self, levels: u8) -> Self {
        Self { levels, ..self }
    }

    /// The physical memory, in whole trees. The meta-zone comes on top.
    pub fn memory_bytes(self, memory_bytes: u64) -> Self {
        Self { memory_bytes, ..self }
    }

    /// The part of it that objects come from, in whole trees. The default is half, rounded up.
    pub fn pool_bytes(self, bytes: u64) -> Self {
        Self { pool_bytes: Some(bytes), ..self }
    }

    /// How many roots the chip holds. The default is enough for all of the memory.
    pub fn roots(self, roots: usize) -> Self {
        Self { roots: Some(roots), ..self }
    }

    /// Tells `watcher` of each transfer, pad and tag of each tree, which must then work line by line. It must
    /// not call back into the forest.
    pub fn watch(self, watcher: impl Fn(GlobalAddress, Event) + Send + Sync + 'static) -> Self {
        Self { watcher: Some(Arc::new(watcher)), ..self }
    }
}

impl Default for ForestConfig {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for ForestConfig {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ForestConfig")
            .field("levels", &self.levels)
            .field("memory_bytes", &self.memory_bytes)
            .finish_non_exhaustive()
    }
}
