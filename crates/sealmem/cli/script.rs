//! `sealmem script`.

use sealmem::oracle::script::Script;
use sealmem::oracle::{Error, Subject};
use sealmem::{Backend, Scheme};
use serde_json::json;

use crate::args::ScriptArgs;
use crate::failure::{Failure, Outcome, Status};
use crate::{output, source};

pub(crate) fn run(args: &ScriptArgs) -> Outcome {
    Backend::from_env()?;
    let (name, text) = source::read_text(&args.file)?;
    let script: Script =
        text.parse().map_err(|error| Failure::bad_input(format!("{name}, {error}")))?;
    let Some(scheme) = args.scheme.clone().or_else(|| Scheme::named(script.scheme()?)) else {
        let problem = script.scheme().map_or("it names no scheme".to_owned(), |it| {
            format!("there is no scheme `{}`", it.escape_debug())
        });
        return Err(Failure::bad_input(format!(
            "{name}: {problem}; give --scheme one from `sealmem schemes`"
        )));
    };
    let subject = Subject::from(scheme);
    let story = script.play(&subject).map_err(|error| match error {
        Error::Setup(_) => Failure::bad_input(format!("{name}: {error}")),
        _ => error.into(),
    })?;
    if args.json {
        let mut json = json!({ "schema": 1, "claims": subject.claims() });
        json!(story)
            .as_object()
            .into_iter()
            .flatten()
            .for_each(|(key, value)| json[key] = value.clone());
        output::print_json(&json)?;
    } else {
        let broken =
            story.broken.iter().map(|property| match subject.claims().contains(property) {
                true => format!("{property}, which it claims"),
                false => format!("{property}, which it does not claim"),
            });
        let verdict = match (broken.collect::<Vec<_>>().join(", and "), story.tally) {
            (broken, _) if !broken.is_empty() => format!("breaks {broken}"),
            (_, tally) if tally.attacks > 0 && tally.took_effect == 0 => {
                "breaks no property, but no attack took effect".to_owned()
            }
            _ => "breaks no property".to_owned(),
        };
        output::print(format_args!("{story}\n{} {verdict}.\n", story.scheme))?;
    }
    Ok(Status::of(story.broken.is_empty(), true))
}
