//! `sealmem script`.

use sealmem::oracle::script::{Script, Story};
use sealmem::oracle::{Error, Subject};
use sealmem::{Backend, Scheme};
use serde_json::{Value, json};

use crate::cli::args::ScriptArgs;
use crate::cli::catalogue::Catalogue;
use crate::cli::failure::{Failure, Outcome, Status};
use crate::cli::{ending, output, source};

pub(crate) fn run(args: &ScriptArgs, catalogue: &Catalogue) -> Outcome {
    Backend::from_env()?;
    let (name, text) = source::read_text(&args.file)?;
    let script: Script =
        text.parse().map_err(|error| Failure::bad_input(format!("{name}, {error}")))?;
    let schemes = match &args.scheme[..] {
        [] => vec![own_scheme(&name, &script, catalogue)?],
        names => catalogue.named(names)?,
    };
    let play = |scheme| {
        let subject = Subject::from(scheme);
        match script.play(&subject) {
            Ok(story) => Ok((subject, story)),
            Err(error @ Error::Setup(_)) => Err(Failure::bad_input(format!("{name}: {error}"))),
            Err(error) => Err(error.into()),
        }
    };
    let runs = schemes.into_iter().map(play).collect::<Result<Vec<_>, _>>()?;
    let printed = match &runs[..] {
        _ if args.json => output::print_json(
            &json!({ "schema": 1, "runs": Vec::from_iter(runs.iter().map(json)) }),
        ),
        [only] => output::print(format_args!("{}\n{}", only.1, verdict(only))),
        _ => output::print(runs.iter().map(verdict).collect::<String>()),
    };
    let has_passed = runs.iter().all(|(_, story)| story.broken.is_empty());
    Ok(ending::conclude(Status::of(has_passed, true), [printed]))
}

fn own_scheme(name: &str, script: &Script, catalogue: &Catalogue) -> Result<Scheme, Failure> {
    script.scheme().and_then(|name| catalogue.find(name)).cloned().ok_or_else(|| {
        let problem = script
            .scheme()
            .map_or("it names no scheme".to_owned(), |it| format!("there is no scheme `{it}`"));
        Failure::bad_input(format!("{name}: {problem}; give --scheme one from `sealmem schemes`"))
    })
}

fn json((subject, story): &(Subject, Story)) -> Value {
    let mut json = json!(story);
    json["claims"] = json!(subject.claims());
    json
}

fn verdict((subject, story): &(Subject, Story)) -> String {
    let broken = story.broken.iter().map(|property| match subject.claims().contains(property) {
        true => format!("{property}, which it claims"),
        false => format!("{property}, which it does not claim"),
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
