//! What a memory is made from.

use serde::{Serialize, Serializer};
use serde_json::json;

use crate::{CacheConfig, ConfigError, Layout, Scheme};

/// A scheme, and the size and shape of the memory that it protects.
///
/// It serialises with the keys that the command line's `--set` takes.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Config {
    /// The scheme.
    pub scheme: Scheme,
    /// The bytes of data that it protects: whole pages, up to 512 GiB. Metadata comes on top.
    pub size_bytes: u64,
    /// The address of the first byte, aligned to the size of the whole region. The default is 0.
    pub base: u64,
    /// Whether addresses outside the region go to the store unprotected, as they do in a real
    /// memory controller. The default is to refuse them, so that a slip cannot leak plaintext.
    pub pass_through: bool,
    /// The metadata cache. The default is the MEE's.
    pub cache: CacheConfig,
    /// The tree's levels above the versions, counting the root, as the MEE paper counts them. The
    /// default is 4 up to a 256 MiB region, and then the fewest that keep the root within 4 KiB.
    pub levels: Option<u8>,
    /// Whether a write of a whole line first verifies the data that it replaces. A write of part
    /// of a line always does, and every write verifies the counters.
    pub verify_old_data: bool,
}

impl Config {
    /// `size_bytes` of data under `scheme`, with the defaults for all else.
    pub fn new(scheme: Scheme, size_bytes: u64) -> Self {
        Self {
            scheme,
            size_bytes,
            base: 0,
            pass_through: false,
            cache: CacheConfig::MEE,
            levels: None,
            verify_old_data: false,
        }
    }

    /// Checks the configuration and works out where everything lies.
    ///
    /// # Errors
    /// If a value is impossible. The error suggests one that would work.
    pub fn layout(&self) -> Result<Layout, ConfigError> {
        Layout::new(self)
    }
}

impl Serialize for Config {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let layout = self.layout().ok();
        let resolved_levels =
            layout.as_ref().and_then(Layout::geometry).map(|tree| tree.stored_levels().len());
        json!({
            "scheme": self.scheme.name(),
            "memory": { "size": self.size_bytes, "base": self.base, "pass_through": self.pass_through },
            "metadata_cache": { "size": self.cache.bytes(), "ways": self.cache.ways() },
            "tree": { "levels": resolved_levels, "verify_old_data": self.verify_old_data },
        })
        .serialize(serializer)
    }
}
