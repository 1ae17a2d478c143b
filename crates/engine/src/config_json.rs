//! A configuration as JSON, with the keys of the command line.

mod restore;

use mee_core::{ByteOrder, TagNonce};
use serde::{Serialize, Serializer};
use serde_json::{Value, json};

use crate::{CacheConfig, Config, Family, Layout, Parts, TagPacking, TagRegion};

/// The list of the keys that are the scheme's own.
pub(crate) const PARAMETERS: &str = "parameters";

impl Config {
    fn describe_parts(&self, parts: &Parts, layout: Option<&Layout>, json: &mut Value) {
        let design = layout.and_then(Layout::design);
        let levels = design.map_or(&[][..], |design| design.geometry.stored_levels());
        json["counters"] = json!({ "format": parts.counters.to_string() });
        json["mac"] = json!({
            "function": parts.mac.map_or("none", |mac| mac.name()),
            "placement": parts.mac.map(|_| parts.tags.name()),
        });
        for (key, name) in rewiring(parts) {
            put(json, key, json!(name));
        }
        json["controller"] = json!({ "kind": self.controller.name() });
        let cache = &mut json["metadata_cache"];
        cache["replacement"] = json!(self.cache.replacement().name());
        cache["all_dirty"] = json!(self.cache.is_all_dirty());
        cache["write_through"] = json!(parts.write_through);
        cache["per_level"] = json!(parts.has_cache_per_level);
        if let Some(design) = design.filter(|_| parts.has_cache_per_level) {
            cache["split"] = design.caches.all().iter().map(CacheConfig::bytes).collect();
        }
        let tree = &mut json["tree"];
        match &parts.family {
            Family::Hashes(hash) => {
                (tree["kind"], tree["hash"]) = (json!("hash"), json!(hash.name()))
            }
            Family::Counters(_) => {
                let formats = (1..=levels.len()).filter_map(|level| design?.counters_at(level));
                tree["kind"] = json!("counter");
                tree["counters"] = formats.map(ToString::to_string).collect();
            }
            _ => return tree["kind"] = json!("none"),
        }
        tree["levels"] = json!(design.map(|_| levels.len()));
        tree["arity"] = levels.iter().map(|level| level.siblings()).collect();
        tree["policy"] = json!(parts.update.name());
        tree["stop_loss"] = json!(parts.stop_loss);
        tree["deferred"] = json!(parts.max_deferred);
        tree["persist_levels"] = json!(parts.persisted_levels);
    }
}

impl Serialize for Config {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut json = json!({
            "scheme": self.scheme.name(),
            "memory": { "size": self.size_bytes, "base": self.base, "pass_through": self.pass_through },
            "metadata_cache": { "size": self.cache.bytes(), "ways": self.cache.ways() },
            "tree": { "levels": null, "verify_old_data": self.verify_old_data },
        });
        let layout = self.layout().ok();
        if let Some(parts) = self.scheme.parts() {
            self.describe_parts(parts, layout.as_ref(), &mut json);
        }
        if self.mac_cache_bytes > 0 {
            put(&mut json, "mac.cache", json!(self.mac_cache_bytes));
        }
        let manifest = layout.as_ref().map(Layout::manifest);
        if manifest.is_some_and(|manifest| manifest.needs_queue) {
            put(&mut json, "write_queue.entries", json!(self.queue.data_entries));
            put(&mut json, "write_queue.node_entries", json!(self.queue.node_entries));
        }
        let parameters = manifest.map_or(&[][..], |manifest| &manifest.parameters);
        for parameter in parameters {
            put(&mut json, parameter.key, json!(parameter.value));
        }
        if !parameters.is_empty() {
            json[PARAMETERS] = parameters.iter().map(|parameter| parameter.key).collect();
        }
        json.serialize(serializer)
    }
}

/// The keys in which `parts` are wired or packed otherwise than the MEE's paper has them, with their values. They are left
/// out of any other configuration.
pub(crate) fn rewiring(parts: &Parts) -> impl Iterator<Item = (&'static str, &'static str)> {
    let keys = [
        ("aes.byte_order", parts.wiring.byte_order.name(), ByteOrder::default().name()),
        ("mac.nonce", parts.wiring.tag_nonce.name(), TagNonce::default().name()),
        ("mac.packing", parts.tag_packing.name(), TagPacking::default().name()),
        ("mac.region", parts.tag_region.name(), TagRegion::default().name()),
    ];
    keys.into_iter().filter(|(_, name, usual)| name != usual).map(|(key, name, _)| (key, name))
}

/// Sets `key`, which is like `group.name`.
fn put(json: &mut Value, key: &str, value: Value) {
    if let Some((group, name)) = key.split_once('.')
        && matches!(json[group], Value::Null | Value::Object(_))
    {
        json[group][name] = value;
    }
}
