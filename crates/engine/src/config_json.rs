//! A configuration as JSON, with the keys of the command line.

mod restore;

use integrity_tree::{Family, QueueConfig};
use serde::{Serialize, Serializer};
use serde_json::{Value, json};

use crate::{CacheConfig, Config, Layout, Parts};

impl Config {
    fn describe_parts(&self, parts: &Parts, json: &mut Value) {
        let layout = self.layout().ok();
        let design = layout.as_ref().and_then(Layout::design);
        let levels = design.map_or(&[][..], |design| design.geometry.stored_levels());
        json["counters"] = json!({ "format": parts.counters.to_string() });
        json["mac"] = json!({
            "function": parts.mac.map_or("none", |mac| mac.name()),
            "placement": parts.mac.map(|_| parts.tags.name()),
        });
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
        if let Some(parts) = self.scheme.parts() {
            self.describe_parts(parts, &mut json);
        }
        if let Some(QueueConfig { data_entries, node_entries, pre_update, .. }) = self.used_queue()
        {
            json["write_queue"] = json!({ "entries": data_entries, "node_entries": node_entries, "pre_update": pre_update });
        }
        json.serialize(serializer)
    }
}
