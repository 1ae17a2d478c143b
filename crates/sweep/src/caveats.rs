//! What a reader must know of the schemes: their marks, what the plan changed in them, and the parts in
//! which they differ.

use std::sync::LazyLock;

use sealmem_engine::{Update, policies};
use sealmem_replay::Differences;
use serde::{Serialize, Serializer};
use serde_json::{Map, Value};

/// What is shown for a part whose value is not the same at every point.
const VARIES: &str = "varies";

/// Why a scheme at one point is not simply what its name says.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Caveats {
    /// `UNSOUND` or `WEAK`, if it is [known not to deserve its claims](sealmem_engine::Scheme::mark).
    pub mark: Option<String>,
    /// The keys that changed its parts or its own settings.
    pub changed: Vec<String>,
}

impl Caveats {
    /// The caveats of a report's run.
    pub(super) fn of(run: &Value) -> Self {
        let mark = match run.get("mark") {
            Some(mark) => mark.as_str().map(str::to_owned),
            // A result of version 1 has no mark, and its policy tells.
            None => is_unsound(&run["config"]["tree"]["policy"]).then(|| "UNSOUND".to_owned()),
        };
        let changed = run["changes"].as_object().into_iter().flat_map(Map::keys).cloned().collect();
        Self { mark, changed }
    }

    /// In a word or two, such as `UNSOUND, changed`, if there are any.
    pub(super) fn words(&self) -> Option<String> {
        let mut words = Vec::from_iter(self.mark.as_deref());
        if !self.changed.is_empty() {
            words.push("changed");
        }
        (!words.is_empty()).then(|| words.join(", "))
    }

    pub(super) fn add(&mut self, other: &Self) {
        if self.mark.is_none() {
            self.mark.clone_from(&other.mark);
        }
        for key in &other.changed {
            if !self.changed.contains(key) {
                self.changed.push(key.clone());
            }
        }
    }
}

/// Whether `policy` names a built-in one that is known to be unsound.
fn is_unsound(policy: &Value) -> bool {
    static POLICIES: LazyLock<Vec<Update>> = LazyLock::new(policies);
    POLICIES.iter().any(|known| known.flaw().is_some() && policy == known.name())
}

/// The caveats of each row of means. There are few different ones, so each is stored once.
#[derive(Clone, Debug)]
pub(super) struct RowCaveats {
    distinct: Vec<Caveats>,
    /// For each row, the place of its own in `distinct`.
    rows: Vec<u32>,
}

impl RowCaveats {
    pub(super) fn new(rows: usize) -> Self {
        Self { distinct: vec![Caveats::default()], rows: vec![0; rows] }
    }

    pub(super) fn get(&self, row: usize) -> &Caveats {
        &self.distinct[self.rows[row] as usize]
    }

    pub(super) fn set(&mut self, row: usize, caveats: Caveats) {
        let place = self.distinct.iter().position(|known| *known == caveats).unwrap_or_else(|| {
            self.distinct.push(caveats);
            self.distinct.len() - 1
        });
        self.rows[row] = place as u32;
    }
}

/// The parts in which the schemes differ at any point. It serialises as [`Differences`] does.
#[derive(Clone, Debug, Default)]
pub(super) struct DifferingParts(Vec<(String, Map<String, Value>)>);

impl DifferingParts {
    /// Adds those of one point, from the configuration of each scheme that has a result there.
    pub(super) fn add(&mut self, configs: &[Value]) {
        let differences = Differences::among(configs);
        for scheme in configs.iter().filter_map(|config| config["scheme"].as_str()) {
            for (key, value) in differences.of(scheme) {
                let place =
                    self.0.iter().position(|(known, _)| known == key).unwrap_or_else(|| {
                        self.0.push((key.to_owned(), Map::new()));
                        self.0.len() - 1
                    });
                let held = self.0[place].1.entry(scheme).or_insert_with(|| value.into());
                if held != value {
                    *held = VARIES.into();
                }
            }
        }
    }

    pub(super) fn keys(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|(key, _)| key.as_str())
    }

    /// What `scheme` has for each of the [`keys`](Self::keys), if it has that part.
    pub(super) fn values_of(&self, scheme: &str) -> Vec<Option<&str>> {
        self.0.iter().map(|(_, values)| values.get(scheme)?.as_str()).collect()
    }
}

impl Serialize for DifferingParts {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(key, values)| (key, values)))
    }
}
