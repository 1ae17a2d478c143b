//! `sealmem check`.

mod page;
mod text;

use std::time::Instant;

use rayon::prelude::*;
use sealmem::oracle::proof::{self, Proof};
use sealmem::oracle::{Finding, Subject};
use sealmem::replay::Changes;
use sealmem::reports::{CheckReport, Checked, Search};
use sealmem::{Backend, Scheme};
use serde_json::{Map, Value, json};

use self::text::describe;
use crate::cli::args::CheckArgs;
use crate::cli::catalogue::Catalogue;
use crate::cli::failure::{CommandResult, Failure, Status};
use crate::cli::{destination, exit, interrupt, output, progress, setup};

pub(crate) fn run(args: &CheckArgs, catalogue: &Catalogue) -> CommandResult {
    let started = Instant::now();
    let backend = Backend::chosen()?;
    let mut settings =
        setup::memory_settings(catalogue, &catalogue.sound(), &args.scheme, &args.settings)?;
    if let Some(jobs) = &args.jobs {
        settings.set("jobs", jobs)?;
    }
    let schemes = settings.schemes();
    let changes: Changes =
        settings.memory().given().map(|(key, value)| (key.to_owned(), value.to_owned())).collect();
    let save_folder =
        args.save.as_deref().map(|path| destination::folder(path, "--save")).transpose()?;
    args.page.check(args.settings.config.as_slice())?;
    setup::start_threads(&settings)?;
    let search = Search {
        cases: args.cases,
        depth: args.depth,
        seed: args.seed,
        time: args.time,
        prove: args.prove,
    };

    let progress = progress::start(Some(schemes.len() as u64));
    // With one scheme there is nothing finished for a signal to lose.
    if schemes.len() > 1 {
        interrupt::stop_gracefully();
        interrupt::announce("finishing the schemes under way; Ctrl-C again ends at once");
    }
    let check = |scheme: &Scheme| {
        let subject = Subject::with_settings(scheme.clone(), settings.memory());
        if let Some(note) = Search::note_on(&subject) {
            progress.suspend(|| output::remark("note", note));
        }
        if interrupt::happened() {
            return None;
        }
        let checked = search.check(&subject, schemes.len(), &|| true);
        progress.inc(1);
        Some(checked)
    };
    // Against the clock, each scheme has all the threads for its share.
    let mut all: Vec<_> = match args.time {
        Some(_) => schemes.iter().filter_map(check).collect::<Result<_, _>>()?,
        None => schemes.par_iter().with_max_len(1).filter_map(check).collect::<Result<_, _>>()?,
    };
    let is_complete = all.len() == schemes.len();
    progress.finish_and_clear();
    if !is_complete {
        let done = all.len();
        let total = schemes.len();
        output::remark("warning", format_args!("STOPPED after {done} of the {total} schemes"));
    }

    if let Some(folder) = save_folder {
        folder.keep();
    }
    // The report is not lost because a file cannot be written.
    let saved = args.save.iter().try_for_each(|folder| {
        let saved = all.iter_mut().try_for_each(|checked| checked.save(folder));
        saved.map_err(|error| Failure::cannot_write(folder, &error))
    });
    let report =
        CheckReport { settings: &settings, seed: args.seed, checked: &all, complete: is_complete };
    let drawn = args.page.write(|| {
        page::of(all.iter().map(|checked| &checked.report), catalogue)
            .report(&describe(args, &changes, &all))
    });
    let printed = if args.json {
        output::print_json(&json!({
            "schema": 1,
            "complete": is_complete,
            "setup": {
                "cases": search.case_count(),
                "seconds": args.time.map(|time| time.as_secs_f64()),
                "depth": args.depth,
                "seed": args.seed,
                "changes": changes,
            },
            "host": { "backend": backend.name(), "seconds": started.elapsed().as_secs_f64() },
            "runs": all.iter().map(json_of).collect::<Vec<_>>(),
        }))
    } else if args.csv {
        output::print_text_with(|out| report.write_csv(out))
    } else {
        output::print(describe(args, &changes, &all))
    };
    let verdict = Status::of(report.passed(), is_complete);
    Ok(exit::conclude(verdict, [saved, drawn, printed]))
}

fn json_of(checked: &Checked) -> Value {
    let Checked { report, proof, .. } = checked;
    let by_property = |value: &dyn Fn(&Finding) -> Option<Value>| -> Map<_, _> {
        let findings = report.findings().iter();
        findings
            .filter_map(|finding| Some((finding.property.to_string(), value(finding)?)))
            .collect()
    };
    let claims = report
        .findings()
        .iter()
        .filter(|finding| finding.is_claimed)
        .map(|finding| finding.property);
    json!({
        "scheme": report.scheme,
        "mark": report.mark,
        "claims": claims.collect::<Vec<_>>(),
        "properties": by_property(&|finding| Some(json!(finding.verdict))),
        "counterexamples": by_property(&|finding| checked.file_of(finding).map(|path| json!(path.to_string_lossy()))),
        "stories": by_property(&|finding| Some(json!(finding.counterexample.as_ref()?.story.steps))),
        "defects": by_property(&|finding| Some(json!(finding.defect.as_ref()?))),
        "unreached": by_property(&|finding| (!finding.unreached.is_empty()).then(|| json!(finding.unreached))),
        "effort": by_property(&|finding| Some(json!(finding.effort))),
        "reached": by_property(&|finding| Some(json!(finding.reached))),
        "proof": proof.as_ref().map(proof_json),
    })
}

fn proof_json(proof: &Proof) -> Value {
    let (script, reason) = match &proof.outcome {
        proof::ProofOutcome::Broken(_, example) => (Some(example.script.to_string()), None),
        proof::ProofOutcome::Impossible(reason) => (None, Some(reason)),
        _ => (None, None),
    };
    json!({
        "outcome": proof.outcome.name(),
        "properties": proof.properties,
        "machines": proof.machines.iter().map(ToString::to_string).collect::<Vec<_>>(),
        "states": proof.states,
        "transitions": proof.transitions,
        "script": script,
        "reason": reason,
    })
}
