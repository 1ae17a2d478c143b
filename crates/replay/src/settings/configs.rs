//! From settings to the configuration of each scheme's memory.

use sealmem_engine::{CacheConfig, Config, ConfigError, Controller, Family, LINE_BYTES, Scheme};
use sealmem_trace::Mapping;

use super::{Apply, Key, SettingError, Settings};

const SPLIT: &str = "metadata_cache.split";
const SIZE: &str = "metadata_cache.size";

impl Settings {
    /// The configuration of each scheme's memory.
    ///
    /// # Errors
    /// If one is impossible, unsound or meaningless, or a key is for a part that no scheme has.
    pub fn configs(&self) -> Result<Vec<Config>, SettingError> {
        if self.pass_through && self.mapping != Mapping::Identity {
            let problem = "only --map identity leaves an address outside the memory; add that";
            return Err(self.blame("memory.pass_through", problem));
        }
        let cache = self.metadata_cache()?;
        let configs = self.changed_schemes()?.into_iter().map(|scheme| self.config(scheme, cache));
        let configs = configs.collect::<Result<Vec<_>, _>>()?;
        self.check_that_keys_matter(&configs).map(|()| configs)
    }

    /// The budget that all schemes share.
    fn metadata_cache(&self) -> Result<CacheConfig, SettingError> {
        let (mut bytes, ways) = (self.cache.bytes, self.cache.ways);
        let split = self.cache.split.as_ref().filter(|_| self.is_given(SPLIT));
        match split.map(|sizes| sizes.iter().fold(0, |sum: u64, size| sum.saturating_add(*size))) {
            Some(sum) if !self.is_given(SIZE) => {
                let set_bytes = u64::from(ways) * LINE_BYTES as u64;
                bytes = sum.checked_next_multiple_of(set_bytes).unwrap_or(sum).max(set_bytes);
            }
            Some(sum) if sum > bytes => {
                let problem = format!("it adds up to {sum} bytes, over the {bytes} of {SIZE}");
                return Err(self.blame(SPLIT, problem));
            }
            _ => {}
        }
        let key = [SIZE, SPLIT].into_iter().find(|key| self.is_given(key));
        let cache = CacheConfig::new(bytes, ways)
            .map_err(|error| self.blame(key.unwrap_or("metadata_cache.ways"), error))?;
        Ok(cache.with_replacement(self.cache.replacement).with_all_dirty(self.cache.all_dirty))
    }

    /// Keys apply in the order of their table, so that a kind of tree comes before its details.
    fn changed_schemes(&self) -> Result<Vec<Scheme>, SettingError> {
        let mut schemes: Vec<_> =
            self.schemes.iter().map(|scheme| self.on_machine(scheme)).collect();
        for key in Key::ALL {
            let (Apply::Part(read), Some(value)) = (key.apply, self.values.get(key.name())) else {
                continue;
            };
            let change = read(value).map_err(|problem| self.blame(key.name(), problem))?;
            let mut has_applied = false;
            for scheme in &mut schemes {
                let applied = scheme.parts_mut().map_or(Ok(false), &change);
                let name = scheme.name();
                has_applied |=
                    applied.map_err(|it| self.blame(key.name(), format!("for {name}, {it}")))?;
            }
            if !has_applied {
                return Err(self.matters_to_none(key.name()));
            }
        }
        Ok(schemes)
    }

    /// `scheme` as the machine runs it, before any key for a part.
    pub(super) fn on_machine(&self, scheme: &Scheme) -> Scheme {
        let mut scheme = scheme.clone();
        if let Some(parts) = scheme.parts_mut() {
            parts.has_cache_per_level |=
                self.machine.has_cache_per_level() && !matches!(parts.family, Family::None);
        }
        scheme
    }

    fn config(&self, scheme: Scheme, cache: CacheConfig) -> Result<Config, SettingError> {
        let mut config = Config::new(scheme, self.memory_bytes);
        config.controller = self.model.controller.kind.of(&config.scheme);
        (config.base, config.pass_through) = (self.base, self.pass_through);
        (config.levels, config.verify_old_data) = (self.levels, self.verify_old_data);
        (config.cache, config.queue) =
            (cache.with_all_dirty(cache.is_all_dirty() && has_hashes(&config)), self.queue);
        config.cache_split =
            self.cache.split.clone().filter(|_| self.is_given(SPLIT) || !self.is_given(SIZE));
        // A machine's split is for its paper's tree, and gives way for any other.
        if !self.is_given(SPLIT) && config.layout().is_err_and(|error| error.key() == Some(SPLIT)) {
            config.cache_split = None;
        }
        match config.layout() {
            Ok(_) => Ok(config),
            Err(error) => Err(self.refusal(&config, &error)),
        }
    }

    fn refusal(&self, config: &Config, error: &ConfigError) -> SettingError {
        let name = config.scheme.name();
        let or_else = if self.schemes.len() > 1 { "; or leave it out of --scheme" } else { "" };
        match error.key() {
            Some(key @ "memory.size") => self.blame(key, error),
            Some(key) => self.blame(key, format!("for {name}, {error}{or_else}")),
            None => {
                SettingError(format!("the parts of {name} do not fit together: {error}{or_else}"))
            }
        }
    }

    /// These keys are the machine's, but mean something only to some schemes.
    fn check_that_keys_matter(&self, configs: &[Config]) -> Result<(), SettingError> {
        let has_levels = |it: &Config| it.scheme.parts().is_some_and(|it| it.has_cache_per_level);
        let any_has = |has_part: fn(&Config) -> bool| configs.iter().any(has_part);
        let has_queue = configs.iter().any(|config| config.used_queue().is_some());
        let matters = [
            (SPLIT, self.cache.split.is_none() || configs.iter().any(has_levels)),
            ("metadata_cache.all_dirty", !self.cache.all_dirty || configs.iter().any(has_hashes)),
            ("tree.levels", any_has(has_tree)),
            ("controller.kind", any_has(|config| config.scheme.parts().is_some())),
            ("controller.hash_units", any_has(has_tree)),
            ("controller.ids", any_has(overlaps_walks)),
            ("controller.buffers", any_has(has_stages)),
            ("controller.backlog", any_has(overlaps_walks)),
            ("write_queue.pre_update", has_queue),
            ("write_queue.tag_cycles", has_queue),
        ];
        let idle = matters.iter().find(|(key, matters)| self.is_given(key) && !matters);
        idle.map_or(Ok(()), |(key, _)| Err(self.matters_to_none(key)))
    }

    fn matters_to_none(&self, key: &str) -> SettingError {
        let names: Vec<_> = self.schemes.iter().map(Scheme::name).collect();
        let meaning = Key::named(key).map_or("", |key| key.meaning());
        let problem = format!(
            "it means nothing to {}; leave it out, or choose a scheme with that part ({meaning})",
            names.join(" or ")
        );
        self.blame(key, problem)
    }
}

fn has_hashes(config: &Config) -> bool {
    config.scheme.parts().is_some_and(|parts| matches!(parts.family, Family::Hashes(_)))
}

fn has_tree(config: &Config) -> bool {
    config.scheme.parts().is_some_and(|parts| !matches!(parts.family, Family::None))
}

fn has_stages(config: &Config) -> bool {
    has_tree(config) && config.controller == Controller::Dataflow
}

fn overlaps_walks(config: &Config) -> bool {
    let has_counters = config.scheme.parts().is_some();
    has_stages(config) || has_counters && config.controller == Controller::Overlapped
}
