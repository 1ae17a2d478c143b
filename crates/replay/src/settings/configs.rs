//! From settings to the configuration of each scheme's memory.

use sealmem_engine::{Config, Controller, Parts, Scheme};
use sealmem_timing::ControllerKind;
use sealmem_trace::Mapping;

use crate::{SettingError, Settings};

/// Each timer keeps the state of every bank.
const MOST_BANKS: u64 = 1 << 20;
/// Those of all ranks of a channel.
const MOST_GROUPS: u64 = 256;

/// Whether a memory has some part.
type HasPart = fn(&Config) -> bool;

/// The keys that are the machine's, but mean something only to a memory with some part.
const KEYS_FOR_PARTS: &[(&str, HasPart)] = &[
    ("controller.kind", has_counters),
    ("controller.hash_units", has_tree),
    ("controller.ids", overlaps_walks),
    ("controller.prefetch", |config| has_tree(config) && config.controller == Controller::Serial),
    ("controller.backlog", overlaps_walks),
    ("write_queue.tag_cycles", |config| config.used_queue().is_some()),
];

impl Settings {
    /// The configuration of each scheme's memory.
    ///
    /// # Errors
    /// If one is impossible, unsound or meaningless, or a key is for a part that no scheme has.
    pub fn configs(&self) -> Result<Vec<Config>, SettingError> {
        if self.memory.pass_through() && self.mapping != Mapping::Identity {
            let problem = "only --map identity leaves an address outside the memory; add that";
            return Err(self.blame("memory.pass_through", problem));
        }
        self.check_timing()?;
        let mut configs = self.memory.configs(&self.schemes)?;
        for config in &mut configs {
            config.controller = self.model.controller.kind.of(config);
        }
        // Where the dataflow controller was asked for, its key holds even if no scheme can run in it.
        let has_stages: HasPart = match self.model.controller.kind {
            ControllerKind::Same(Controller::Dataflow) => has_tree,
            _ => |config| config.controller == Controller::Dataflow,
        };
        for (key, has_part) in KEYS_FOR_PARTS.iter().chain(&[("controller.buffers", has_stages)]) {
            if self.is_given(key) && !configs.iter().any(has_part) {
                let error = SettingError::unused_key(key, self.key(key)?.meaning, &self.schemes);
                return Err(error.at(self.origin(key)));
            }
        }
        Ok(configs)
    }

    fn check_timing(&self) -> Result<(), SettingError> {
        let needs_time = [
            ("per_core", self.is_per_core),
            ("series", self.series_points > 0),
            ("recovery", self.times_recovery),
        ];
        for (key, is_on) in needs_time {
            if is_on && !self.is_timed {
                return Err(self.blame(key, "it needs the timing model; leave out --timing off"));
            }
        }
        if self.is_per_core && self.limit.is_none() {
            let problem = "each core needs a length to count; add the like of --limit 100Mi";
            return Err(self.blame("per_core", problem));
        }
        let device = &self.model.device;
        if device.channels * device.banks > MOST_BANKS {
            let problem = format!(
                "all channels together have up to {MOST_BANKS} banks; lower it or device.banks"
            );
            return Err(self.blame("device.channels", problem));
        }
        // A machine's own ranks and groups give way to fewer banks, and its refresh to slower rows.
        let most_groups = device.banks.min(MOST_GROUPS);
        for key in ["device.ranks", "device.bank_groups"] {
            if self.is_given(key) && device.ranks * device.bank_groups > most_groups {
                let problem = format!(
                    "{} ranks of {} bank groups are too many for {} banks, which have up to {most_groups} groups; lower either, or raise device.banks",
                    device.ranks, device.bank_groups, device.banks
                );
                return Err(self.blame(key, problem));
            }
        }
        let shortest_interval = 2.0 * (device.rfc_ns + device.activate_ns);
        for key in ["device.refi_ns", "device.rfc_ns"] {
            if self.is_given(key) && device.refi_ns > 0.0 && device.refi_ns < shortest_interval {
                let problem = format!(
                    "refresh would take over half of the time; make device.refi_ns at least {shortest_interval:.0}, or 0 for no refresh"
                );
                return Err(self.blame(key, problem));
            }
        }
        Ok(())
    }

    /// The configuration of a memory under `scheme`. A key that means nothing to that scheme is ignored.
    ///
    /// # Errors
    /// If it is impossible, unsound or meaningless.
    pub fn config(&self, scheme: &Scheme) -> Result<Config, SettingError> {
        let mut config = self.memory.config(scheme)?;
        config.controller = self.model.controller.kind.of(&config);
        Ok(config)
    }
}

fn has_counters(config: &Config) -> bool {
    config.scheme.parts().is_some()
}

fn has_tree(config: &Config) -> bool {
    config.scheme.parts().is_some_and(Parts::has_tree)
}

fn overlaps_walks(config: &Config) -> bool {
    has_counters(config) && config.controller != Controller::Serial
}
