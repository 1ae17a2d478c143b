//! Reading a plan, and checking all of its settings before anything runs.

mod traces;

use std::collections::HashSet;
use std::hash::Hash;
use std::path::Path;

use sealmem_engine::{Config, Scheme};
use sealmem_replay::toml_file::{Document, Entry};
use sealmem_replay::{SettingError, Settings};
use serde_json::json;
use toml::de::DeValue;

use super::benchmarks::FractionalWeights;
use super::input::Input;
use super::manifest::{HOST_KEYS, Job, MAX_RUNS, Manifest, TraceEntry, short_hash};
use super::{Error, Parameter};

const MAX_POINTS: usize = 100_000;
const KEYS: &str = "version, traces, schemes, baseline, [settings] and [vary]";

/// Traces, schemes, and the values of some settings, each of which is run with all the others.
///
/// ```toml
/// version = 1
/// traces = ["spec/*.gz", "workload:btree", { path = "mcf-7.xz", benchmark = "mcf", weight = 0.3 }]
/// schemes = ["none", "hmt", "scue"]
///
/// [settings]
/// limit = "10M"
///
/// [vary]
/// metadata_cache.size = ["16KiB", "64KiB", "256KiB"]
/// ```
#[derive(Clone, Debug)]
pub struct Plan {
    pub(super) inputs: Vec<Input>,
    /// What the plan asks for. Its build is filled in when the sweep runs.
    pub(super) manifest: Manifest,
    /// The values of each parameter, with their lines.
    varied: Vec<Vec<Entry>>,
    /// The caller's settings, with the plan's fixed values applied.
    pub(super) settings: Settings,
}

impl Plan {
    /// Reads `text`, which is the file at `path`. The paths in it start from that file's folder.
    /// `settings` brings any schemes of the caller's own, and values for what the plan does not set.
    ///
    /// # Errors
    /// If it is no plan, a pattern matches no file, or a combination of settings cannot work. Each
    /// names the line. A trace that cannot be read fails only its own runs, later.
    pub fn parse(
        path: impl AsRef<Path>,
        text: &str,
        mut settings: Settings,
    ) -> Result<Self, Error> {
        let path = path.as_ref();
        let name = path.display().to_string();
        let document = Document::parse_within(&name, text, || settings.max_memory_bytes())?;
        let callers_values = format!("{} {:?}", settings.machine().name(), settings.changes());
        let mut inputs = None;
        let mut has_schemes = false;
        let mut baseline = None;
        let mut fixed = Vec::new();
        let mut varied = Vec::new();
        for (key, value, origin) in document.top_level() {
            match (key, value) {
                ("traces", _) => {
                    inputs = Some((traces::read(&document, path, value, &origin)?, origin));
                }
                ("schemes", _) => {
                    settings.set_entry(&Entry::new("scheme", value, origin))?;
                    has_schemes = true;
                }
                ("baseline", _) => baseline = Some(Entry::new(key, value, origin)),
                ("settings", DeValue::Table(table)) => fixed = document.entries(table),
                ("vary", DeValue::Table(table)) => varied = document.lists(table),
                _ => {
                    let problem = format!(
                        "a plan has {KEYS}, and `{key}` is none of them; a setting goes under [settings]"
                    );
                    return Err(refuse(&origin, problem));
                }
            }
        }
        let lacks = |key: &str, example: &str| {
            refuse(&name, format!("it has no `{key}`; add {key} = {example}, above any [table]"))
        };
        let Some((inputs, traces_origin)) = inputs else {
            return Err(lacks("traces", r#"["spec/*.gz", "workload:btree"]"#));
        };
        if !has_schemes {
            return Err(lacks("schemes", r#"["none", "sgx"]"#));
        }
        check_keys(&settings, &fixed, &varied)?;
        for entry in &fixed {
            settings.set_entry(entry)?;
        }

        let schemes: Vec<_> =
            settings.schemes().iter().map(|scheme| scheme.name().to_owned()).collect();
        let manifest = Manifest {
            traces: trace_entries(&inputs, &traces_origin)?,
            baseline: choose_baseline(baseline, &schemes)?,
            schemes,
            settings: fixed.iter().map(|entry| (entry.key.clone(), json!(entry.value))).collect(),
            parameters: varied.iter().map(|(key, values)| parameter(key, values)).collect(),
            build: None,
            designs: designs(&settings, &callers_values),
        };
        if manifest.point_count() > MAX_POINTS || manifest.run_count() > MAX_RUNS {
            let origin = varied.last().map_or(&traces_origin, |(key, _)| &key.origin);
            let problem = format!(
                "a plan has at most {MAX_POINTS} combinations of values and {MAX_RUNS} runs; split it"
            );
            return Err(refuse(origin, problem));
        }
        let varied = varied.into_iter().map(|(_, values)| values).collect();
        let plan = Self { inputs, manifest, varied, settings };
        for point in 0..plan.manifest.point_count() {
            plan.settings_at(point)?.check()?;
        }
        Ok(plan)
    }

    /// Checks before the sweep that its results could be [measured against](crate::Results::open) `scheme`.
    ///
    /// # Errors
    /// If it has no such scheme.
    pub fn check_baseline(&self, scheme: &str) -> Result<(), Error> {
        crate::results::find_baseline(&self.manifest, Some(scheme)).map(drop)
    }

    /// How many runs it has.
    pub fn runs(&self) -> usize {
        self.manifest.run_count()
    }

    /// The settings and the configuration of `job`. All schemes are resolved together, so that one
    /// may ignore a setting that is for another.
    pub(super) fn resolve(&self, job: Job) -> Result<(Settings, Config), SettingError> {
        let settings = self.settings_at(job.point)?;
        let config = settings.configs()?.swap_remove(job.scheme);
        Ok((settings, config))
    }

    fn settings_at(&self, point: usize) -> Result<Settings, SettingError> {
        let mut settings = self.settings.clone();
        for (values, choice) in self.varied.iter().zip(self.manifest.choices_at(point)) {
            settings.set_entry(&values[choice])?;
        }
        Ok(settings)
    }
}

fn refuse(origin: &str, problem: impl std::fmt::Display) -> Error {
    Error::Input(format!("{origin}: {problem}"))
}

/// For each scheme, a hash of what neither the plan nor the program's file shows: the caller's own values,
/// and the scheme as `Debug` prints it, with its parts, its manifest and its policy's state.
fn designs(settings: &Settings, callers_values: &str) -> Vec<String> {
    let design = |scheme: &Scheme| short_hash(&format!("{callers_values} {scheme:?}"));
    settings.schemes().iter().map(design).collect()
}

fn trace_entries(inputs: &[Input], origin: &str) -> Result<Vec<TraceEntry>, Error> {
    let entry = |input: &Input| TraceEntry {
        name: input.name.clone(),
        weight: input.weight,
        benchmark: input.benchmark.clone(),
    };
    let entries: Vec<_> = inputs.iter().map(entry).collect();
    if FractionalWeights::of(&entries) == FractionalWeights::Ambiguous {
        let problem = "weights below 1 look like those of SimPoints, but these do not tell which regions \
                       belong together; give each trace its benchmark = \"NAME\", or for weights in the \
                       mean use numbers of 1 and above";
        return Err(refuse(origin, problem));
    }
    Ok(entries)
}

fn parameter(key: &Entry, values: &[Entry]) -> Parameter {
    let values = values.iter().map(|entry| entry.value.clone()).collect();
    Parameter { key: key.key.clone(), values }
}

fn check_keys(
    settings: &Settings,
    fixed: &[Entry],
    varied: &[(Entry, Vec<Entry>)],
) -> Result<(), Error> {
    let mut seen = HashSet::new();
    for Entry { key, origin, .. } in fixed.iter().chain(varied.iter().map(|(key, _)| key)) {
        let name = settings.key(key).map_err(|error| refuse(origin, error))?.name;
        if name == "scheme" {
            return Err(refuse(origin, "a plan's schemes go in `schemes`, above any [table]"));
        }
        if !seen.insert(name) {
            let problem = format!("{key} is given twice; keep it in [settings] or in [vary]");
            return Err(refuse(origin, problem));
        }
    }
    for (Entry { key, origin, .. }, values) in varied {
        if HOST_KEYS.contains(&key.as_str()) {
            return Err(refuse(origin, format!("{key} changes no result; move it to [settings]")));
        }
        if values.is_empty() || has_repeat(values.iter().map(|entry| &entry.value)) {
            let problem = format!("give {key} a list of different values, like [1, 2, 4]");
            return Err(refuse(origin, problem));
        }
    }
    Ok(())
}

fn has_repeat(mut values: impl Iterator<Item: Eq + Hash>) -> bool {
    let mut seen = HashSet::new();
    values.any(|value| !seen.insert(value))
}

fn choose_baseline(given: Option<Entry>, schemes: &[String]) -> Result<String, Error> {
    let wanted = given.as_ref().map_or("none", |entry| &entry.value);
    match (schemes.iter().find(|name| name.eq_ignore_ascii_case(wanted)), &given) {
        (Some(name), _) => Ok(name.clone()),
        (None, Some(entry)) => Err(refuse(
            &entry.origin,
            format!(
                "the baseline `{wanted}` is not in `schemes`; name one scheme, and add it there"
            ),
        )),
        (None, None) => Ok(schemes[0].clone()),
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;
    use std::hash::Hasher;

    use super::*;

    /// A value that counts how often any is compared.
    struct Counted<'a>(usize, &'a Cell<usize>);

    impl PartialEq for Counted<'_> {
        fn eq(&self, other: &Self) -> bool {
            self.1.set(self.1.get() + 1);
            self.0 == other.0
        }
    }

    impl Eq for Counted<'_> {}

    impl Hash for Counted<'_> {
        fn hash<H: Hasher>(&self, state: &mut H) {
            self.0.hash(state);
        }
    }

    #[test]
    fn the_longest_list_of_values_takes_fewer_comparisons_than_it_has_values() {
        let comparisons = Cell::new(0);
        let values = || (0..MAX_POINTS).map(|value| Counted(value, &comparisons));
        assert!(!has_repeat(values()));
        assert!(comparisons.get() < MAX_POINTS, "{comparisons:?}");
        assert!(has_repeat(values().chain([Counted(7, &comparisons)])));
    }
}
