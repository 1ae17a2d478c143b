//! The parts in which compared schemes differ.

use serde::{Serialize, Serializer};
use serde_json::{Map, Value};

use crate::settings::policy_reads;

/// The keys of a configuration that can differ between the schemes on one machine.
const PARTS: &[&str] = &[
    "controller.kind",
    "counters.format",
    "mac.function",
    "mac.placement",
    "tree.kind",
    "tree.policy",
    "tree.hash",
    "tree.counters",
    "tree.arity",
    "tree.levels",
    "tree.stop_loss",
    "tree.deferred",
    "tree.persist_levels",
    "metadata_cache.per_level",
    "metadata_cache.write_through",
    "metadata_cache.all_dirty",
];

/// The parts in which some schemes differ, so that a gap between their figures can be laid to its cause.
///
/// A part differs if two schemes that have it give it different values. It serialises as
/// `{"KEY": {"SCHEME": "VALUE"}}`, with values as `--set` takes them.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Differences(Vec<Difference>);

#[derive(Clone, Debug, PartialEq, Eq)]
struct Difference {
    key: &'static str,
    /// Each scheme that has the part, and its value.
    values: Vec<(String, String)>,
}

impl Differences {
    /// Compares `configs`, each the JSON of a [`Config`](sealmem_engine::Config), as a run has it.
    pub fn among(configs: &[Value]) -> Self {
        let mut differences = Vec::new();
        for key in PARTS {
            let named = |config: &Value| {
                Some((config["scheme"].as_str()?.to_owned(), value_of(config, key)?))
            };
            let values: Vec<_> = configs.iter().filter_map(named).collect();
            if values.iter().any(|(_, value)| *value != values[0].1) {
                differences.push(Difference { key, values });
            }
        }
        Self(differences)
    }

    /// The key of each part that differs.
    pub fn keys(&self) -> impl Iterator<Item = &'static str> {
        self.0.iter().map(|difference| difference.key)
    }

    /// What `scheme` has for `key`, if that part differs and it has one.
    pub fn value(&self, key: &str, scheme: &str) -> Option<&str> {
        let difference = self.0.iter().find(|difference| difference.key == key)?;
        let (_, value) = difference.values.iter().find(|(name, _)| name == scheme)?;
        Some(value)
    }

    /// Each key that differs with what `scheme` has for it.
    pub fn of(&self, scheme: &str) -> impl Iterator<Item = (&'static str, &str)> {
        self.keys().filter_map(move |key| Some((key, self.value(key, scheme)?)))
    }
}

impl Serialize for Differences {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|difference| {
            let values = difference.values.iter().cloned();
            let by_scheme: Map<_, _> = values.map(|(name, value)| (name, value.into())).collect();
            (difference.key, by_scheme)
        }))
    }
}

/// The value of `key` in `config`, unless its scheme has no use for it.
fn value_of(config: &Value, key: &str) -> Option<String> {
    if !policy_reads(config["tree"]["policy"].as_str().unwrap_or_default(), key) {
        return None;
    }
    let value = key.split('.').fold(config, |object, name| &object[name]);
    let Value::Array(levels) = value else { return as_text(value) };
    let mut levels: Vec<_> = levels.iter().filter_map(as_text).collect();
    // The last of a list repeats, so that trees which differ only in depth have the same.
    while matches!(&levels[..], [.., before, last] if before == last) {
        levels.pop();
    }
    Some(levels.join(","))
}

fn as_text(value: &Value) -> Option<String> {
    match value {
        Value::Null => None,
        Value::String(text) => Some(text.clone()),
        other => Some(other.to_string()),
    }
}
