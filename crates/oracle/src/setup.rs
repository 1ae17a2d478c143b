//! The small machine that a script runs on.

use std::collections::BTreeMap;
use std::fmt;

use sealmem_engine::{CacheConfig, Config, Scheme, Size, parse};
use sealmem_settings::{MemoryKey, MemorySettings, SettingError};

use crate::skip::{Skip, counts_writes};

pub(crate) const MEMORY_SIZE: &str = "memory.size";
pub(crate) const CACHE_SIZE: &str = "metadata_cache.size";
pub(crate) const CACHE_WAYS: &str = "metadata_cache.ways";
pub(crate) const MINOR_BITS: &str = "counters.minor_bits";
pub(crate) const TREE_MINOR_BITS: &str = "tree.minor_bits";
pub(crate) const QUEUE_ENTRIES: &str = "write_queue.entries";
pub(crate) const QUEUE_NODE_ENTRIES: &str = "write_queue.node_entries";
pub(crate) const DEFERRED: &str = "tree.deferred";

/// The usual keys, which are written first and in this order.
const FIRST_KEYS: [&str; 6] =
    [MEMORY_SIZE, CACHE_SIZE, CACHE_WAYS, MINOR_BITS, QUEUE_ENTRIES, DEFERRED];
/// In version 1 the first key of each pair sets the second too.
const VERSION_1_PAIRS: [(&str, &str); 2] =
    [(MINOR_BITS, TREE_MINOR_BITS), (QUEUE_ENTRIES, QUEUE_NODE_ENTRIES)];

/// A cache is grown up to this for a scheme that needs more than the script gives.
const MOST_GROWN_BYTES: u64 = 64 << 10;

/// Keys of [`MemorySettings`] with their values, and a seed. A key for a part that a scheme lacks is ignored.
#[derive(Clone, Debug)]
pub(crate) struct Setup {
    values: BTreeMap<String, String>,
    /// The line of the script that gave each key, for errors.
    lines: BTreeMap<String, usize>,
    pub(crate) seed: u64,
    /// Whether the engine has an observer. With none it takes its fastest paths, and no call can be cut.
    pub(crate) is_observed: bool,
    /// Whether to judge what can be read off the bus even if the subject claims nothing of it.
    pub(crate) eavesdrops: bool,
    pub(crate) skip: Option<Skip>,
}

impl Default for Setup {
    /// Three or four levels in memory under the usual arities, and a cache that holds two paths.
    fn default() -> Self {
        let mut setup = Self {
            values: BTreeMap::new(),
            lines: BTreeMap::new(),
            seed: 0,
            is_observed: true,
            eavesdrops: false,
            skip: None,
        };
        setup.set(MEMORY_SIZE, Size(2 << 20));
        setup.set(CACHE_SIZE, Size(512));
        setup.set(CACHE_WAYS, 2);
        setup
    }
}

impl PartialEq for Setup {
    fn eq(&self, other: &Self) -> bool {
        self.values == other.values
            && self.seed == other.seed
            && self.switches() == other.switches()
    }
}

impl Eq for Setup {}

impl Setup {
    pub(crate) fn set(&mut self, key: &str, value: impl fmt::Display) {
        self.values.insert(key.to_owned(), value.to_string());
    }

    /// Sets `key` from `line` of a script. A scheme's own key, and the name of a policy, are checked when the script
    /// is played, since only then is the scheme known.
    pub(crate) fn read(&mut self, line: usize, key: &str, value: &str) -> Result<(), SettingError> {
        if MemoryKey::named(key).is_some() && key != "tree.policy" && !is_empty_queue(key, value) {
            MemorySettings::default().set(key, value)?;
        }
        self.set(key, value);
        self.lines.insert(key.to_owned(), line);
        Ok(())
    }

    /// The value of `key`, if it has one that is a count.
    pub(crate) fn count(&self, key: &str) -> Option<u64> {
        parse::count(self.values.get(key)?).ok()
    }

    /// The value of `key`, if it has one that is a size.
    pub(crate) fn size(&self, key: &str) -> Option<u64> {
        parse::size(self.values.get(key)?).ok()
    }

    /// Gives the keys that were read from a script of version 1 their meaning there.
    pub(crate) fn expand_version_1(&mut self) {
        for (key, implied) in VERSION_1_PAIRS {
            if let Some(value) = self.values.get(key).cloned() {
                self.values.entry(implied.to_owned()).or_insert(value);
            }
        }
    }

    /// The lines of a script for the keys that are not settings of the memory, where those differ from the default.
    fn switches(&self) -> String {
        let observer = (!self.is_observed).then(|| "observer = off\n".to_owned());
        let eavesdrop = self.eavesdrops.then(|| "eavesdrop = on\n".to_owned());
        let skip = self.skip.as_ref().map(|skip| format!("skip = {skip}\n"));
        [observer, eavesdrop, skip].into_iter().flatten().collect()
    }

    /// Writes its lines of a script.
    pub(crate) fn write(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut values: Vec<_> = self.values.iter().collect();
        values.sort_by_key(|(key, _)| {
            FIRST_KEYS.iter().position(|known| known == key).unwrap_or(usize::MAX)
        });
        for (key, value) in values {
            writeln!(f, "{key} = {value}")?;
        }
        writeln!(f, "{}seed = {}", self.switches(), self.seed)
    }

    /// The configuration of `scheme` on this machine. Each key that was set in `user` holds over the machine's.
    pub(crate) fn config(
        &self,
        scheme: &Scheme,
        user: &MemorySettings,
    ) -> Result<Config, SettingError> {
        let mut settings = user.clone();
        let mut has_empty_queue = false;
        for (key, value) in self.values.iter().filter(|(key, _)| user.get(key).is_none()) {
            if is_empty_queue(key, value) {
                has_empty_queue = true;
            } else {
                let origin = self.lines.get(key).map(|line| format!("line {line}"));
                settings.set_from(origin.as_deref(), key, value)?;
            }
        }
        let mut config = with_enough_cache(settings, scheme)?;
        if has_empty_queue {
            config.queue.data_entries = 0;
        }
        if let Some(skip) = &self.skip
            && !counts_writes(&config)
            && let Some(parts) = config.scheme.parts_mut()
        {
            skip.apply(parts);
        }
        Ok(config)
    }
}

/// Whether this setting asks for a write queue with no entries, so that a line reaches memory
/// before its write is acknowledged. Only a script may, since no timing model could run it.
fn is_empty_queue(key: &str, value: &str) -> bool {
    key == QUEUE_ENTRIES && parse::count(value) == Ok(0u64)
}

/// The configuration of `scheme`, with its cache doubled until it fits. A cache that is split by
/// level needs a line for each.
fn with_enough_cache(
    mut settings: MemorySettings,
    scheme: &Scheme,
) -> Result<Config, SettingError> {
    loop {
        let error = match settings.config(scheme) {
            Ok(config) => return Ok(config),
            Err(error) => error,
        };
        let is_too_small = matches!(error.key(), Some(CACHE_SIZE | "metadata_cache.split"));
        match valid_cache_bytes(&settings) {
            Some(bytes) if is_too_small && (1..MOST_GROWN_BYTES).contains(&bytes) => {
                settings.set(CACHE_SIZE, Size(2 * bytes))?;
            }
            _ => return Err(error),
        }
    }
}

fn valid_cache_bytes(settings: &MemorySettings) -> Option<u64> {
    let bytes = parse::size(settings.get(CACHE_SIZE)?).ok()?;
    let ways = parse::count(settings.get(CACHE_WAYS)?).ok()?;
    CacheConfig::new(bytes, ways).ok().map(|cache| cache.bytes())
}
