//! `sealmem script`.

use std::path::Path;

use sealmem::Scheme;
use sealmem::oracle::script::{Script, Story};
use sealmem::oracle::{Error, Subject};
use serde_json::json;

use crate::cli::args::ScriptArgs;
use crate::cli::catalogue::Catalogue;
use crate::cli::failure::{CommandResult, Failure, Status};
use crate::cli::{exit, output, setup, source};

pub(crate) fn run(args: &ScriptArgs, catalogue: &Catalogue) -> CommandResult {
    let (name, script) = read(&args.file)?;
    let named = match &args.scheme[..] {
        [] => vec![own_scheme(&name, &script, catalogue)?.name().to_owned()],
        names => names.to_vec(),
    };
    let settings = setup::memory_settings(catalogue, &named.join(","), &named, &args.settings)?;
    let play = |scheme: &Scheme| match script
        .play(&Subject::with_settings(scheme.clone(), settings.memory()))
    {
        Err(error @ Error::Setup(_)) => Err(Failure::bad_input(format!("{name}: {error}"))),
        played => Ok(played?),
    };
    let runs = settings.schemes().iter().map(play).collect::<Result<Vec<_>, _>>()?;
    let printed = match &runs[..] {
        _ if args.json => output::print_json(&json!({ "schema": 1, "runs": runs })),
        [only] => output::print(format_args!("{only}\n{}", verdict(only))),
        _ => output::print(runs.iter().map(verdict).collect::<String>()),
    };
    let has_passed = runs.iter().all(|story| story.broken.is_empty());
    Ok(exit::conclude(Status::of(has_passed, true), [printed]))
}

/// The script at `path`, after the name that messages give it.
pub(crate) fn read(path: &Path) -> Result<(String, Script), Failure> {
    let (name, text) = source::read_text(path)?;
    let script = text.parse().map_err(|error| Failure::bad_input(format!("{name}, {error}")))?;
    Ok((name, script))
}

pub(crate) fn own_scheme(
    name: &str,
    script: &Script,
    catalogue: &Catalogue,
) -> Result<Scheme, Failure> {
    script.scheme().and_then(|name| catalogue.find(name)).cloned().ok_or_else(|| {
        let problem = script
            .scheme()
            .map_or("it names no scheme".to_owned(), |name| format!("there is no scheme `{name}`"));
        Failure::bad_input(format!("{name}: {problem}; give --scheme one from `sealmem schemes`"))
    })
}

fn verdict(story: &Story) -> String {
    let broken = story.broken.iter().map(|property| {
        let claim = if story.claims.contains(property) { "claims" } else { "does not claim" };
        format!("{property}, which it {claim}")
    });
    let verdict = match (broken.collect::<Vec<_>>().join(", and "), story.tally) {
        (broken, _) if !broken.is_empty() => broken,
        (_, tally) if tally.attacks > 0 && tally.took_effect == 0 => {
            "no property, but no attack took effect".to_owned()
        }
        _ => "no property".to_owned(),
    };
    let mark = story.mark.map(|mark| format!(" ({mark})")).unwrap_or_default();
    format!("{}{mark} breaks {verdict}.\n", story.scheme)
}
