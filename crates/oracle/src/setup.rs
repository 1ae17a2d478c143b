//! The small machine that a script runs on.

use std::fmt;

use sealmem_engine::{CacheConfig, Config, Counters, Family, LINE_BYTES, Scheme, Size};

use crate::Error;

const LINE: u64 = LINE_BYTES as u64;
/// A cache is grown up to this for a scheme that needs more than the script gives.
const MOST_GROWN_BYTES: u64 = 64 << 10;

/// Its keys are those of the command line's settings. One for a part that a scheme lacks is ignored.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Setup {
    pub(crate) size_bytes: u64,
    pub(crate) cache_bytes: u64,
    pub(crate) cache_ways: u32,
    /// For split counters on every level.
    pub(crate) minor_bits: Option<u32>,
    /// For data, and as many for nodes.
    pub(crate) queue_entries: Option<u16>,
    pub(crate) deferred: Option<u16>,
    pub(crate) seed: u64,
}

impl Default for Setup {
    /// Three or four levels in memory under the usual arities, and a cache that holds two paths.
    fn default() -> Self {
        let (minor_bits, queue_entries, deferred) = (None, None, None);
        Self {
            size_bytes: 2 << 20,
            cache_bytes: 8 * LINE,
            cache_ways: 2,
            minor_bits,
            queue_entries,
            deferred,
            seed: 0,
        }
    }
}

impl Setup {
    pub(crate) const KEYS: &str = "scheme, memory.size, metadata_cache.size, metadata_cache.ways, \
                                   counters.minor_bits, write_queue.entries, tree.deferred and seed";

    /// Says whether there is such a key.
    pub(super) fn set(&mut self, key: &str, value: &str) -> Result<bool, String> {
        fn count<T: TryFrom<u64>>(value: &str) -> Result<T, String> {
            number(value).ok_or_else(|| {
                format!("`{}` is not a count that fits; write it like 4", value.escape_debug())
            })
        }
        let size = || value.parse::<Size>().map(|size| size.0).map_err(|error| error.to_string());
        match key {
            "memory.size" => self.size_bytes = size()?,
            "metadata_cache.size" => self.cache_bytes = size()?,
            "metadata_cache.ways" => self.cache_ways = count(value)?,
            "counters.minor_bits" => self.minor_bits = Some(count(value)?),
            "write_queue.entries" => self.queue_entries = Some(count(value)?),
            "tree.deferred" => self.deferred = Some(count(value)?),
            "seed" => self.seed = count(value)?,
            _ => return Ok(false),
        }
        Ok(true)
    }

    pub(crate) fn config(&self, scheme: &Scheme) -> Result<Config, Error> {
        let unfit =
            |problem: &dyn fmt::Display| Error::Setup(format!("for {}, {problem}", scheme.name()));
        let mut config = Config::new(scheme.clone(), self.size_bytes);
        if let Some(parts) = config.scheme.parts_mut() {
            parts.max_deferred = self.deferred.unwrap_or(parts.max_deferred);
            let above = if let Family::Counters(above) = &mut parts.family {
                &mut above[..]
            } else {
                &mut []
            };
            for counters in above.iter_mut().chain([&mut parts.counters]) {
                if let (Counters::Split(split), Some(bits)) = (counters, self.minor_bits) {
                    *split = split
                        .with_minor_bits(bits)
                        .map_err(|it| unfit(&format!("counters.minor_bits: {it}")))?;
                }
            }
        }
        if let Some(entries) = self.queue_entries {
            (config.queue.data_entries, config.queue.node_entries) = (entries, entries);
        }
        let mut bytes = self.cache_bytes;
        loop {
            let cache = CacheConfig::new(bytes, self.cache_ways);
            config.cache =
                cache.map_err(|error| unfit(&format!("metadata_cache.size and .ways: {error}")))?;
            match config.layout() {
                Ok(_) => return Ok(config),
                // A cache for each level needs a line for each.
                Err(error)
                    if error.key() == Some("metadata_cache.size") && bytes < MOST_GROWN_BYTES =>
                {
                    bytes *= 2
                }
                Err(error) => {
                    return Err(unfit(&format!("{}: {error}", error.key().unwrap_or("the parts"))));
                }
            }
        }
    }
}

/// In decimal, or in hexadecimal after `0x`.
pub(super) fn number<T: TryFrom<u64>>(word: &str) -> Option<T> {
    let (digits, radix) = word.strip_prefix("0x").map_or((word, 10), |digits| (digits, 16));
    u64::from_str_radix(digits, radix).ok()?.try_into().ok()
}

impl fmt::Display for Setup {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "memory.size = {}", Size(self.size_bytes))?;
        writeln!(f, "metadata_cache.size = {}", Size(self.cache_bytes))?;
        let counts = [
            ("metadata_cache.ways", Some(self.cache_ways.into())),
            ("counters.minor_bits", self.minor_bits.map(u64::from)),
            ("write_queue.entries", self.queue_entries.map(u64::from)),
            ("tree.deferred", self.deferred.map(u64::from)),
            ("seed", Some(self.seed)),
        ];
        counts
            .iter()
            .filter_map(|(key, count)| Some((key, (*count)?)))
            .try_for_each(|(key, count)| writeln!(f, "{key} = {count}"))
    }
}
