//! What to replay a trace on, and how.

mod file;
mod keys;
mod value;

use std::collections::BTreeMap;
use std::fmt;

use sealmem_engine::{CacheConfig, Config, Scheme};
use sealmem_trace::{Cache, Level, Mapping, Pattern, Trace, Workload};

pub use self::keys::Key;
use crate::Machine;

const DEFAULT_LLC_BYTES: u64 = 8 << 20;
/// Scattered writes take a page of host memory each, so workloads keep to this much unless told.
const DEFAULT_FOOTPRINT_BYTES: u64 = 128 << 20;

/// A [`Machine`], the schemes to run on it, and any overrides.
///
/// Every setting has a [`Key`], the same in code, in a file and on the command line. The last value
/// given for a key holds, and any value holds over the machine's.
///
/// ```
/// use sealmem_replay::Settings;
///
/// let mut settings = Settings::new();
/// settings.read_toml("small.toml", "machine = 'sgx'\n[metadata_cache]\nsize = '16KiB'")?;
/// settings.set("tree.levels", 6)?;
///
/// let error = settings.set("tree.level", 6).unwrap_err();
/// assert!(error.to_string().contains("did you mean `tree.levels`?"));
/// # Ok::<(), sealmem_replay::SettingError>(())
/// ```
#[derive(Clone, Debug)]
pub struct Settings {
    schemes: Vec<Scheme>,
    pub(crate) machine: Machine,
    pub(crate) seed: u64,
    pub(crate) warmup: u64,
    pub(crate) limit: Option<u64>,
    pub(crate) mapping: Mapping,
    pub(crate) jobs: Option<usize>,
    pub(crate) budget_bytes: Option<u64>,
    memory_bytes: Option<u64>,
    pub(crate) base: u64,
    pub(crate) pass_through: bool,
    metadata_cache_bytes: Option<u64>,
    metadata_cache_ways: u32,
    levels: Option<u8>,
    verify_old_data: bool,
    llc: Llc,
    llc_ways: u64,
    /// All but the pattern, the base, the seed and the two below.
    workload: Workload,
    workload_accesses: Option<u64>,
    footprint_bytes: Option<u64>,
    /// The file and line of each key that was last set in a file.
    origins: BTreeMap<&'static str, String>,
}

#[derive(Clone, Copy, Debug)]
enum Llc {
    /// As the trace's level says.
    Auto,
    Off,
    Bytes(u64),
}

/// A key that does not exist, or a value that cannot work. It suggests one that would.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct SettingError(String);

impl SettingError {
    fn at(self, origin: Option<&str>) -> Self {
        origin.map_or_else(|| self.clone(), |origin| Self(format!("{origin}: {self}")))
    }
}

impl Settings {
    /// The scheme `sgx` on the machine `ddr4`.
    pub fn new() -> Self {
        Self {
            schemes: vec![Scheme::SGX],
            machine: Machine::DDR4,
            seed: 0,
            warmup: 0,
            limit: None,
            mapping: Mapping::Auto,
            jobs: None,
            budget_bytes: None,
            memory_bytes: None,
            base: 0,
            pass_through: false,
            metadata_cache_bytes: None,
            metadata_cache_ways: CacheConfig::MEE.ways(),
            levels: None,
            verify_old_data: false,
            llc: Llc::Auto,
            llc_ways: 16,
            workload: Workload::new(Pattern::Sequential, DEFAULT_FOOTPRINT_BYTES),
            workload_accesses: None,
            footprint_bytes: None,
            origins: BTreeMap::new(),
        }
    }

    /// Gives `key` a value, written as on the command line.
    ///
    /// # Errors
    /// If there is no such key, or the value is not of its kind. Values that cannot work together
    /// are found by [`check`](Self::check).
    pub fn set(&mut self, key: &str, value: impl fmt::Display) -> Result<&mut Self, SettingError> {
        self.set_from(None, key, &value.to_string())?;
        Ok(self)
    }

    /// Sets every key in `text`, a TOML file that errors call `name`.
    ///
    /// # Errors
    /// As for [`set`](Self::set), with the line; and if it is not TOML, or is of a newer version.
    pub fn read_toml(&mut self, name: &str, text: &str) -> Result<&mut Self, SettingError> {
        for entry in file::entries(name, text)? {
            self.set_from(Some(entry.origin), &entry.key, &entry.value)?;
        }
        Ok(self)
    }

    fn set_from(
        &mut self,
        origin: Option<String>,
        key: &str,
        value: &str,
    ) -> Result<(), SettingError> {
        let key = Key::named(key).map_err(|error| error.at(origin.as_deref()))?;
        (key.apply)(self, value.trim()).map_err(|problem| {
            SettingError(format!("{}: {problem}", key.name())).at(origin.as_deref())
        })?;
        match origin {
            Some(origin) => self.origins.insert(key.name(), origin),
            None => self.origins.remove(key.name()),
        };
        Ok(())
    }

    /// Checks that the values work together, before any trace is opened.
    ///
    /// # Errors
    /// For the first that does not.
    pub fn check(&self) -> Result<(), SettingError> {
        self.configs().and(self.llc(Level::Cpu)).and(self.workload(Pattern::Random)).map(drop)
    }

    /// The configuration of each scheme's memory.
    ///
    /// # Errors
    /// If one is impossible.
    pub fn configs(&self) -> Result<Vec<Config>, SettingError> {
        if self.pass_through && self.mapping != Mapping::Identity {
            let problem = "only --map identity leaves an address outside the memory; add that";
            return Err(self.blame("memory.pass_through", problem));
        }
        let cache_bytes = self.metadata_cache_bytes.unwrap_or(self.machine.metadata_cache_bytes);
        let cache = CacheConfig::new(cache_bytes, self.metadata_cache_ways).map_err(|error| {
            let key = if self.metadata_cache_bytes.is_some() { "size" } else { "ways" };
            self.blame(&format!("metadata_cache.{key}"), error)
        })?;
        let configure = |scheme: &Scheme| {
            let mut config = Config::new(*scheme, self.memory_bytes());
            (config.base, config.pass_through) = (self.base, self.pass_through);
            (config.cache, config.levels) = (cache, self.levels);
            config.verify_old_data = self.verify_old_data;
            let layout = config.layout();
            layout.map(|_| config).map_err(|it| self.blame(it.key().unwrap_or("scheme"), it))
        };
        self.schemes.iter().map(configure).collect()
    }

    /// A built-in workload on this machine, shaped by the `workload.*` keys.
    ///
    /// # Errors
    /// If one of them is out of range.
    pub fn workload(&self, pattern: Pattern) -> Result<Trace, SettingError> {
        let mut workload = self.workload.clone();
        (workload.pattern, workload.base, workload.seed) = (pattern, self.base, self.seed);
        let is_dense = pattern == Pattern::Sequential && !workload.prefill;
        let most = if is_dense { u64::MAX } else { DEFAULT_FOOTPRINT_BYTES };
        workload.footprint_bytes = self.footprint_bytes.unwrap_or(self.memory_bytes().min(most));
        let measured = self.limit.unwrap_or(workload.accesses);
        workload.accesses = self.workload_accesses.unwrap_or(self.warmup.saturating_add(measured));
        workload.trace().map_err(|it| self.blame(&format!("workload.{}", it.parameter()), it))
    }

    /// The CPU cache for a trace of `level`, if it gets one.
    pub(crate) fn llc(&self, level: Level) -> Result<Option<Cache>, SettingError> {
        let bytes = match self.llc {
            Llc::Auto if level == Level::Cpu => DEFAULT_LLC_BYTES,
            Llc::Auto | Llc::Off => return Ok(None),
            Llc::Bytes(bytes) => bytes,
        };
        let cache = Cache::new(bytes, self.llc_ways);
        cache.map(Some).map_err(|it| self.blame(&format!("llc.{}", it.parameter()), it))
    }

    pub(crate) fn memory_bytes(&self) -> u64 {
        self.memory_bytes.unwrap_or(self.machine.memory_bytes)
    }

    pub(crate) fn blame(&self, key: &str, problem: impl fmt::Display) -> SettingError {
        SettingError(format!("{key}: {problem}")).at(self.origins.get(key).map(String::as_str))
    }
}

impl Default for Settings {
    fn default() -> Self {
        Self::new()
    }
}
