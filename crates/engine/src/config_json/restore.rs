//! From the JSON that a configuration serialises as, back to that configuration.

use integrity_tree::{Counters, Family};
use mee_core::{ByteOrder, TagNonce};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::{
    CacheConfig, Config, Controller, Mac, Parts, Replacement, Scheme, TagPacking, TagRegion,
    TagSite, TreeHash, Update, policies,
};

/// The JSON, whose keys are named with dots.
#[derive(Clone, Copy)]
struct Stored<'a>(&'a Value);

impl Config {
    /// The scheme must be one of `schemes`, which also gives any part that is not built in. The result
    /// must serialise as `json` does, so that no setting is lost or misread.
    pub(crate) fn from_json(json: &Value, schemes: &[Scheme]) -> Result<Self, String> {
        let stored = Stored(json);
        let mut scheme = stored.choose("scheme", schemes, Scheme::name)?;
        // Which keys are the scheme's own depends on their values, and it ignores the others.
        for (key, value) in stored.settings() {
            scheme.set(&key, value).map_err(|error| error.to_string())?;
        }
        if let Some(parts) = scheme.parts_mut() {
            restore_parts(stored, parts, schemes)?;
        }
        let mut config = Self::new(scheme, stored.get("memory.size")?);
        config.is_from_dump = true;
        config.base = stored.get("memory.base")?;
        config.pass_through = stored.get("memory.pass_through")?;
        config.levels = stored.get("tree.levels")?;
        config.verify_old_data = stored.get("tree.verify_old_data")?;
        config.mac_cache_bytes = stored.get::<Option<u64>>("mac.cache")?.unwrap_or(0);
        let bytes = stored.get("metadata_cache.size")?;
        let ways = stored.get("metadata_cache.ways")?;
        config.cache = CacheConfig::new(bytes, ways).map_err(|error| error.to_string())?;
        if config.scheme.parts().is_some() {
            let rule = stored
                .choose("metadata_cache.replacement", Replacement::ALL, |rule| rule.name())?;
            config.cache = config
                .cache
                .with_replacement(rule)
                .with_all_dirty(stored.get("metadata_cache.all_dirty")?);
            config.cache_split = stored.get("metadata_cache.split")?;
        }
        if json.get("controller").is_some() {
            config.controller =
                stored.choose("controller.kind", Controller::ALL, |kind| kind.name())?;
        }
        if config.used_queue().is_some() {
            config.queue.data_entries = stored.get("write_queue.entries")?;
            config.queue.node_entries = stored.get("write_queue.node_entries")?;
        }
        config
            .layout()
            .map_err(|error| format!("{}: {error}", error.key().unwrap_or("the parts")))?;
        let mut restored = json!(config);
        // Version 1 has this for any policy with a queue, though it changes nothing that a memory stores.
        if let Some(Value::Object(queue)) = restored.get_mut("write_queue") {
            queue.entry("pre_update").or_insert_with(|| json["write_queue"]["pre_update"].clone());
        }
        match first_difference(json, &restored) {
            None => Ok(config),
            Some(key) => Err(format!("{key} is unknown, or does not fit the other settings")),
        }
    }
}

fn restore_parts(stored: Stored<'_>, parts: &mut Parts, schemes: &[Scheme]) -> Result<(), String> {
    let above = (1..=Stored::MAX_FORMATS).filter_map(|level| parts.family.counters(level));
    let own: Vec<_> = above.chain([&parts.counters]).cloned().collect();
    let format = |name: &String| match own.iter().find(|format| format.to_string() == *name) {
        Some(format) => Ok(format.clone()),
        None => name.parse::<Counters>().map_err(|error| error.to_string()),
    };
    parts.counters = format(&stored.get("counters.format")?)?;
    let macs: Vec<_> = Mac::ALL.iter().copied().map(Some).chain([None]).collect();
    parts.mac = stored.choose("mac.function", &macs, |mac| mac.map_or("none", Mac::name))?;
    if parts.mac.is_some() {
        parts.tags = stored.choose("mac.placement", TagSite::ALL, |site| site.name())?;
    }
    parts.wiring.byte_order =
        stored.choose_or_default("aes.byte_order", ByteOrder::ALL, |order| order.name())?;
    parts.wiring.tag_nonce =
        stored.choose_or_default("mac.nonce", TagNonce::ALL, |nonce| nonce.name())?;
    parts.tag_packing =
        stored.choose_or_default("mac.packing", TagPacking::ALL, |packing| packing.name())?;
    parts.tag_region =
        stored.choose_or_default("mac.region", TagRegion::ALL, |region| region.name())?;
    parts.write_through = stored.get("metadata_cache.write_through")?;
    parts.has_cache_per_level = stored.get("metadata_cache.per_level")?;
    parts.family = match stored.choose("tree.kind", &["hash", "counter", "none"], |kind| kind)? {
        "hash" => Family::Hashes(stored.choose("tree.hash", TreeHash::ALL, |hash| hash.name())?),
        "counter" => {
            let names: Vec<_> = stored.get("tree.counters")?;
            Family::Counters(names.iter().map(format).collect::<Result<_, _>>()?)
        }
        _ => Family::None,
    };
    if matches!(parts.family, Family::None) {
        return Ok(());
    }
    // Only the shape gives a level an arity of 1, and it will again.
    parts.arities =
        stored.get::<Vec<u64>>("tree.arity")?.iter().map(|arity| *arity.max(&2)).collect();
    let mut known = vec![parts.update.clone()];
    let of_schemes = schemes.iter().filter_map(|scheme| Some(scheme.parts()?.update.clone()));
    for policy in of_schemes.chain(policies()) {
        if known.iter().all(|other| other.name() != policy.name()) {
            known.push(policy);
        }
    }
    parts.update = stored.choose("tree.policy", &known, Update::name)?;
    parts.stop_loss = stored.get("tree.stop_loss")?;
    parts.max_deferred = stored.get("tree.deferred")?;
    parts.persisted_levels = stored.get("tree.persist_levels")?;
    Ok(())
}

impl Stored<'_> {
    /// Each runs the scheme's declaration, so a damaged file must not bring millions.
    const MAX_SETTINGS: usize = 1024;
    const MAX_FORMATS: usize = integrity_tree::Geometry::MAX_LEVELS;

    /// Each key like `group.name`, with its value as it would be written after `--set`.
    fn settings(self) -> Vec<(String, String)> {
        let mut settings = Vec::new();
        for (group, values) in self.0.as_object().into_iter().flatten() {
            for (name, value) in values.as_object().into_iter().flatten() {
                let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
                settings.push((format!("{group}.{name}"), text));
            }
        }
        settings.truncate(Self::MAX_SETTINGS);
        settings
    }

    fn get<T: DeserializeOwned>(self, key: &str) -> Result<T, String> {
        let value = key.split('.').fold(self.0, |object, name| &object[name]);
        T::deserialize(value).map_err(|error| match value {
            Value::Null => format!("{key} is missing"),
            _ => format!("{key}: {error}"),
        })
    }

    fn choose_or_default<T: Clone + Default>(
        self,
        key: &str,
        all: &[T],
        name: impl Fn(&T) -> &str,
    ) -> Result<T, String> {
        match self.get::<Option<String>>(key)? {
            Some(_) => self.choose(key, all, name),
            None => Ok(T::default()),
        }
    }

    fn choose<T: Clone>(
        self,
        key: &str,
        all: &[T],
        name: impl Fn(&T) -> &str,
    ) -> Result<T, String> {
        let wanted: String = self.get(key)?;
        all.iter().find(|choice| name(choice) == wanted).cloned().ok_or_else(|| {
            let names: Vec<_> = all.iter().map(name).collect();
            format!("{key} is `{}`, which is none of {}", wanted.escape_debug(), names.join(", "))
        })
    }
}

/// The first key of `stored` that `restored` lacks, or gives another value.
fn first_difference(stored: &Value, restored: &Value) -> Option<String> {
    stored.as_object()?.iter().find_map(|(key, value)| match (value, restored.get(key)) {
        (Value::Object(_), Some(inner)) => {
            Some(format!("{key}.{}", first_difference(value, inner)?))
        }
        (_, other) => (other != Some(value)).then(|| key.escape_debug().to_string()),
    })
}
