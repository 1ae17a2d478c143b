//! A plan's list of traces: files, folders, patterns, workloads and groups of cores.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use glob::MatchOptions;
use sealmem_replay::toml_file::{Document, as_text};
use sealmem_trace::{Format, Pattern, Sharing, Syntax, thread_files};
use toml::de::{DeTable, DeValue};

use super::refuse;
use crate::Error;
use crate::input::{Core, Input};

/// What a sweep itself leaves beside its traces, and which a folder or a pattern passes over.
const NEVER_TRACES: [&str; 6] = ["html", "json", "pdf", "sbatch", "svg", "toml"];

pub(super) fn read(
    document: &Document<'_>,
    plan: &Path,
    value: &DeValue<'_>,
    origin: &str,
) -> Result<Vec<Input>, Error> {
    let items = match value {
        DeValue::Array(items) => {
            items.iter().map(|item| (item.get_ref(), document.origin(item.span().start))).collect()
        }
        one => vec![(one, origin.to_owned())],
    };
    let mut inputs = Vec::new();
    let mut names = BTreeSet::new();
    for (item, origin) in items {
        let found = match item {
            DeValue::String(text) => {
                expand(plan, text).map(|all| all.into_iter().map(alone).collect())
            }
            DeValue::Table(table) => described(plan, table),
            _ => Err(r#"a trace is a path in quotes, or like { path = "a.gz", weight = 0.5 }"#
                .to_owned()),
        };
        for input in found.map_err(|problem| refuse(&origin, problem))? {
            if !names.insert(input.name.clone()) {
                return Err(refuse(
                    &origin,
                    format!(
                        "`{}` is listed twice; drop one, or give it another `name`",
                        input.name
                    ),
                ));
            }
            inputs.push(input);
        }
    }
    if inputs.is_empty() { Err(refuse(origin, "list at least one trace")) } else { Ok(inputs) }
}

fn alone((name, core): (String, Core)) -> Input {
    Input::new(name, vec![core])
}

fn described(plan: &Path, table: &DeTable<'_>) -> Result<Vec<Input>, String> {
    let get = |key: &str| table.get(key).map(|value| value.get_ref());
    let mut inputs = match (get("path"), get("cores")) {
        (Some(DeValue::String(path)), None) => {
            Vec::from_iter(expand(plan, path)?.into_iter().map(alone))
        }
        (None, Some(DeValue::Array(paths))) if !paths.is_empty() => {
            let each = paths.iter().map(|path| expand(plan, &as_text(path.get_ref())));
            let (names, cores): (Vec<_>, _) =
                each.collect::<Result<Vec<_>, _>>()?.into_iter().flatten().unzip();
            vec![Input::new(names.join(" + "), cores)]
        }
        _ => {
            return Err(
                r#"give a trace either path = "a.gz" or cores = ["a.gz", "b.gz"]"#.to_owned()
            );
        }
    };
    for (key, value) in table {
        let text = as_text(value.get_ref());
        for input in &mut inputs {
            match (&**key.get_ref(), value.get_ref()) {
                ("path" | "cores", _) => {}
                ("name", _) => input.name.clone_from(&text),
                ("benchmark", DeValue::String(_)) if !text.trim().is_empty() => {
                    input.benchmark = Some(text.trim().to_owned());
                }
                ("benchmark", _) => {
                    return Err(
                        r#"a benchmark is a name in quotes, like benchmark = "mcf""#.to_owned()
                    );
                }
                ("weight", _) => {
                    let weight =
                        text.parse().ok().filter(|weight: &f64| *weight > 0.0 && *weight <= 1e15);
                    input.weight = weight
                        .ok_or(format!("the weight `{text}` is not a number above 0, like 0.25"))?;
                }
                ("format", _) => {
                    let unknown = || {
                        format!("there is no format `{text}`; `sealmem trace formats` lists them")
                    };
                    input.syntax = Syntax::Format(Format::named(&text).ok_or_else(unknown)?);
                }
                ("columns", _) if get("format").is_some() => {
                    return Err("give a trace its format or its columns, and not both".to_owned());
                }
                ("columns", _) => {
                    input.syntax =
                        Syntax::Columns(text.parse().map_err(|error| format!("{error}"))?);
                }
                ("shared", DeValue::Boolean(is_shared)) => {
                    input.sharing = if *is_shared { Sharing::Threads } else { Sharing::Processes };
                }
                (key, _) => {
                    return Err(format!(
                        "a trace has path or cores, and name, weight, benchmark, format, columns and shared = true; not `{key} = {text}`"
                    ));
                }
            }
        }
    }
    Ok(inputs)
}

/// Whether `path` is one trace, as a folder of DynamoRIO's threads is.
fn is_trace(path: &Path) -> bool {
    path.is_file() || !thread_files(path).is_empty()
}

/// Each trace that `text` stands for, with its name.
fn expand(plan: &Path, text: &str) -> Result<Vec<(String, Core)>, String> {
    if let Some(pattern) = Pattern::of_source(text) {
        return Ok(vec![(
            text.to_owned(),
            Core::Workload(pattern.map_err(|error| error.to_string())?),
        )]);
    }
    let home = plan.parent().unwrap_or(Path::new(""));
    let path = home.join(text);
    // A file that is missing fails only its own runs.
    if is_trace(&path) || !path.is_dir() && !text.contains(['*', '?', '[']) {
        return Ok(vec![(text.to_owned(), Core::File(path, text.to_owned()))]);
    }
    let literal = |path: &Path| PathBuf::from(glob::Pattern::escape(&path.to_string_lossy()));
    let pattern = if path.is_dir() { literal(&path).join("*") } else { literal(home).join(text) };
    let options = MatchOptions { require_literal_leading_dot: true, ..MatchOptions::new() };
    let matches = glob::glob_with(&pattern.to_string_lossy(), options)
        .map_err(|error| format!("`{text}`: {}", error.msg))?;
    let mut files = matches.collect::<Result<Vec<_>, _>>().map_err(|error| error.to_string())?;
    // `glob` drops a leading `./`.
    let plain =
        |path: &Path| PathBuf::from_iter(path.components().filter(|part| part.as_os_str() != "."));
    files.retain(|file| (!file.is_dir() || is_trace(file)) && plain(file) != plain(plan));
    files.retain(|file| {
        file.extension()
            .is_none_or(|extension| NEVER_TRACES.iter().all(|never| extension != *never))
    });
    let named = |file: PathBuf| {
        let whole = plain(&file);
        let name = whole.strip_prefix(plain(home)).ok().filter(|_| Path::new(text).is_relative());
        let name = name.unwrap_or(&whole).to_string_lossy().into_owned();
        (name.clone(), Core::File(file, name))
    };
    if files.is_empty() {
        return Err(format!(
            "`{text}` matches no file; a plan's paths start from the plan's own folder"
        ));
    }
    Ok(files.into_iter().map(named).collect())
}
