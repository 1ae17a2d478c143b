//! What a memory is made from.

use mee_core::{BackendError, Suite};

use crate::{
    Backend, CacheConfig, ConfigError, Controller, Dimensions, FastPaths, Keys, LINE_BYTES, Layout,
    Mac, QueueConfig, Scheme,
};

/// The ways of the cache for lines of MACs, unless it has fewer lines.
const MAC_CACHE_WAYS: u64 = 8;

/// A scheme, and the size and shape of the memory that it protects.
///
/// It serialises with the keys that the command line's `--set` takes.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Config {
    /// The scheme.
    pub scheme: Scheme,
    /// The bytes of data that it protects: whole pages, up to 16 TiB. Metadata comes on top.
    pub size_bytes: u64,
    /// The address of the first byte, aligned to a page, and for the MEE's layout to the size of the
    /// whole region. The default is 0.
    pub base: u64,
    /// Whether addresses outside the region go to the store unprotected, as they do in a real
    /// memory controller. The default is to refuse them, so that a slip cannot leak plaintext.
    pub pass_through: bool,
    /// The budget for all metadata caches, with their ways and replacement. The default is the MEE's.
    pub cache: CacheConfig,
    /// For a scheme with a cache for each level, their bytes from the leaves up, in place of the
    /// [usual split](integrity_tree::Caches::split). Sizes past the tree's top are not used.
    pub cache_split: Option<Vec<u64>>,
    /// The bytes of an 8-way LRU cache for lines of MACs, for a scheme that has such lines. The default is 0, for
    /// none. It writes through if the scheme has a recovery, and writes back if not.
    pub mac_cache_bytes: u64,
    /// The tree's levels above the leaves, counting the root, as the MEE and MMT papers count them.
    /// The default follows the scheme's [`Shape`](crate::Shape).
    pub levels: Option<u8>,
    /// Whether a write of a whole line first verifies the data that it replaces. A write of part
    /// of a line always does, and every write verifies the counters.
    pub verify_old_data: bool,
    /// The write queue, for a policy that has one.
    pub queue: QueueConfig,
    /// The hardware that walks the tree. It matters only to a timing model.
    pub controller: Controller,
    /// The host's fast paths, which change no result.
    pub fast_paths: FastPaths,
    /// Whether it was read from a dump, which must open even if new memories may not have its parts.
    pub(crate) is_from_dump: bool,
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
            cache_split: None,
            mac_cache_bytes: 0,
            levels: None,
            verify_old_data: false,
            queue: QueueConfig::default(),
            controller: Controller::Overlapped,
            fast_paths: FastPaths::default(),
            is_from_dump: false,
        }
    }

    /// Checks the configuration, runs the scheme's declaration, and works out where everything lies.
    ///
    /// # Errors
    /// If a value is impossible, or the scheme's parts are unsound or meaningless together. The error
    /// says why, and suggests what would work.
    pub fn layout(&self) -> Result<Layout, ConfigError> {
        self.mac_cache()?;
        let mut dimensions = Dimensions::new(self.size_bytes);
        dimensions.base = self.base;
        dimensions.cache = self.cache;
        dimensions.cache_split.clone_from(&self.cache_split);
        dimensions.levels = self.levels;
        dimensions.mac_cache_bytes = self.mac_cache_bytes;
        dimensions.fast_paths = self.fast_paths;
        dimensions.is_stored = self.is_from_dump;
        self.scheme.layout(&dimensions)
    }

    /// The scheme's counter mode, MAC and hashes under `keys`.
    ///
    /// # Errors
    /// If this CPU lacks the instructions of `backend`.
    pub fn suite(&self, keys: &Keys, backend: Backend) -> Result<Suite, BackendError> {
        let Some(parts) = self.scheme.parts() else {
            return Suite::new(keys, Mac::CarterWegman, backend);
        };
        let mac = parts.mac.unwrap_or(Mac::CarterWegman);
        let suite = Suite::wired(keys, mac, parts.wiring, backend)?;
        Ok(suite.with_counter_bits_in_tags(parts.counter_bits_in_tags))
    }

    /// The write queue, if the scheme has one.
    pub fn used_queue(&self) -> Option<QueueConfig> {
        self.layout().is_ok_and(|layout| layout.manifest().needs_queue).then_some(self.queue)
    }

    /// The shape of the cache for lines of MACs, if there is one.
    pub(crate) fn mac_cache(&self) -> Result<Option<CacheConfig>, ConfigError> {
        if self.mac_cache_bytes == 0 {
            return Ok(None);
        }
        let ways = (self.mac_cache_bytes / LINE_BYTES as u64).clamp(1, MAC_CACHE_WAYS);
        CacheConfig::new(self.mac_cache_bytes, ways as u32).map(Some).map_err(|_| {
            let problem = "it is 0, a few lines of 64 bytes, or a multiple of 512 bytes up to 256MiB; try 32KiB";
            ConfigError::new(Some("mac.cache"), problem)
        })
    }
}
