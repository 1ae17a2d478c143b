//! What the user's keys changed, for reports to show.

use std::collections::BTreeMap;

use sealmem_engine::Scheme;

use super::{Apply, Key, Settings};

/// Keys with their values, as they would be written after `--set`.
pub type Changes = BTreeMap<String, String>;

/// A report names the first two anyway, and the others change no result.
const UNLISTED: [&str; 4] = ["scheme", "machine", "jobs", "max_memory"];

impl Settings {
    /// Every key that was given a value and bears on the results, but for the schemes and the machine.
    pub fn changes(&self) -> Changes {
        let listed = self.values.iter().filter(|(key, _)| !UNLISTED.contains(key));
        listed.map(|(key, value)| ((*key).to_owned(), value.clone())).collect()
    }

    /// For each scheme, by name, the keys that made it something other than its name says.
    pub fn changes_by_scheme(&self) -> BTreeMap<String, Changes> {
        let named = |scheme: &Scheme| (scheme.name().to_owned(), self.changes_to(scheme));
        self.schemes.iter().map(named).collect()
    }

    fn changes_to(&self, scheme: &Scheme) -> Changes {
        let mut changes = Changes::new();
        let mut scheme = self.on_machine(scheme);
        let Some(parts) = scheme.parts_mut() else { return changes };
        for key in Key::ALL {
            let (Apply::Part(read), Some(value)) = (key.apply, self.values.get(key.name())) else {
                continue;
            };
            // Parts may hold a caller's own code, so only their descriptions can be compared.
            let before = format!("{parts:?}");
            let applied = read(value).and_then(|change| change(parts));
            if applied.is_ok() && format!("{parts:?}") != before {
                changes.insert(key.name().to_owned(), value.clone());
            }
        }
        changes
    }
}
