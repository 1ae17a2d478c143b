//! `sealmem check`.

mod csv;
mod page;
mod text;

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Instant;

use rayon::prelude::*;
use sealmem::oracle::proof::{self, Proof};
use sealmem::oracle::schedule::Scheduler;
use sealmem::oracle::script::Script;
use sealmem::oracle::{Error, Finding, Oracle, Property, Report, Subject};
use sealmem::replay::Changes;
use sealmem::{Backend, Scheme};
use sealmem_files::{OutputFolder, StagedFile};
use serde_json::{Map, Value, json};

use self::text::describe;
use crate::cli::args::CheckArgs;
use crate::cli::catalogue::Catalogue;
use crate::cli::failure::{Failure, Outcome, Status};
use crate::cli::{ending, interrupt, output, progress, setup};

/// A scheme's report, and the file of each counterexample that was saved.
struct Checked {
    report: Report,
    proof: Option<Proof>,
    saved: Vec<(Property, PathBuf)>,
}

pub(crate) fn run(args: &CheckArgs, catalogue: &Catalogue) -> Outcome {
    let (started, backend) = (Instant::now(), Backend::chosen()?);
    let mut settings =
        setup::memory_settings(catalogue, &catalogue.sound(), &args.scheme, &args.settings)?;
    if let Some(jobs) = &args.jobs {
        settings.set("jobs", jobs)?;
    }
    let schemes = settings.schemes();
    let changes: Changes =
        settings.memory().given().map(|(key, value)| (key.to_owned(), value.to_owned())).collect();
    let save_folder = args.save.as_deref().map(prepare).transpose()?;
    args.page.check(args.settings.config.as_slice())?;
    setup::start_threads(&settings)?;
    let cases = args.cases.or(args.time.is_none().then_some(Oracle::CASES));
    let oracle = Oracle::new().cases(cases.unwrap_or(u64::MAX)).depth(args.depth).seed(args.seed);
    let time =
        args.time.map(|time| time / schemes.len().max(1) as u32 / (1 + u32::from(args.prove)));
    let oracle = time.into_iter().fold(oracle, Oracle::time);

    let progress = progress::start(Some(schemes.len() as u64));
    // With one scheme there is nothing finished for a signal to lose.
    if schemes.len() > 1 {
        interrupt::stop_in_order();
        interrupt::announce("finishing the schemes under way; Ctrl-C again ends at once");
    }
    let check = |scheme: &Scheme| {
        let subject = Subject::with_settings(scheme.clone(), settings.memory());
        if let Some(obstacle) = Scheduler::obstacle(&subject) {
            let name = scheme.name();
            progress.suspend(|| {
                output::remark("note", format_args!("no schedule of {name} is tried: {obstacle}"))
            });
        }
        let checked = (!interrupt::happened()).then(|| -> Result<_, Error> {
            let report = oracle.check(&subject)?;
            let proof = args.prove.then(|| proof::prove(&subject, time)).transpose()?;
            Ok(Checked { report, proof, saved: Vec::new() })
        });
        checked.inspect(|_| progress.inc(1))
    };
    // Against the clock, each scheme has all the threads for its share.
    let mut all: Vec<_> = match time {
        Some(_) => schemes.iter().filter_map(check).collect::<Result<_, _>>()?,
        None => schemes.par_iter().with_max_len(1).filter_map(check).collect::<Result<_, _>>()?,
    };
    let is_complete = all.len() == schemes.len();
    progress.finish_and_clear();
    if !is_complete {
        let (done, all) = (all.len(), schemes.len());
        output::remark("warning", format_args!("STOPPED after {done} of the {all} schemes"));
    }

    if let Some(folder) = save_folder {
        folder.keep();
    }
    // The report is not lost because a file cannot be written.
    let saved =
        args.save.iter().try_for_each(|folder| all.iter_mut().try_for_each(|it| it.save(folder)));
    let drawn = args.page.write(|| {
        page::of(all.iter().map(|it| &it.report), catalogue).report(&describe(args, &changes, &all))
    });
    let printed = if args.json {
        output::print_json(&json!({
            "schema": 1,
            "complete": is_complete,
            "setup": {
                "cases": cases,
                "seconds": args.time.map(|time| time.as_secs_f64()),
                "depth": args.depth,
                "seed": args.seed,
                "changes": changes,
            },
            "host": { "backend": backend.name(), "seconds": started.elapsed().as_secs_f64() },
            "runs": all.iter().map(Checked::json).collect::<Vec<_>>(),
        }))
    } else if args.csv {
        output::print_csv(&csv::rows(args, &settings, is_complete, &all))
    } else {
        output::print(describe(args, &changes, &all))
    };
    let verdict = Status::of(all.iter().all(Checked::passed), is_complete);
    Ok(ending::conclude(verdict, [saved, drawn, printed]))
}

/// A long search must not end with nowhere to save.
fn prepare(folder: &Path) -> Result<OutputFolder, Failure> {
    if folder.exists() && !folder.is_dir() {
        return Err(Failure::bad_input(format!(
            "{} is not a folder; give --save another name",
            folder.display()
        )));
    }
    OutputFolder::create(folder).map_err(|error| Failure::cannot_write(folder, &error))
}

impl Checked {
    fn passed(&self) -> bool {
        let is_disproved = |proof: &Proof| matches!(proof.outcome, proof::Outcome::Broken(..));
        self.report.passed() && !self.proof.as_ref().is_some_and(is_disproved)
    }

    fn save(&mut self, folder: &Path) -> Result<(), Failure> {
        for finding in self.report.findings() {
            if let Some(example) = &finding.counterexample {
                let stem = format!("{}-{}", self.report.scheme, finding.property);
                let path = save(folder, &stem, &example.script)
                    .map_err(|it| Failure::cannot_write(folder, &it))?;
                self.saved.push((finding.property, path));
            }
        }
        Ok(())
    }

    fn json(&self) -> Value {
        let by_property = |value: &dyn Fn(&Finding) -> Option<Value>| -> Map<_, _> {
            let findings = self.report.findings().iter();
            findings.filter_map(|it| Some((it.property.to_string(), value(it)?))).collect()
        };
        let claims = self.report.findings().iter().filter(|it| it.is_claimed).map(|it| it.property);
        json!({
            "scheme": self.report.scheme,
            "mark": self.report.mark,
            "claims": claims.collect::<Vec<_>>(),
            "properties": by_property(&|it| Some(json!(it.verdict))),
            "counterexamples": by_property(&|it| self.file_of(it).map(|path| json!(path.to_string_lossy()))),
            "stories": by_property(&|it| Some(json!(it.counterexample.as_ref()?.story.steps))),
            "defects": by_property(&|it| Some(json!(it.defect.as_ref()?))),
            "unreached": by_property(&|it| (!it.unreached.is_empty()).then(|| json!(it.unreached))),
            "effort": by_property(&|it| Some(json!(it.effort))),
            "reached": by_property(&|it| Some(json!(it.reached))),
            "proof": self.proof.as_ref().map(proof_json),
        })
    }

    fn file_of(&self, finding: &Finding) -> Option<&Path> {
        self.saved
            .iter()
            .find(|(property, _)| *property == finding.property)
            .map(|(_, path)| &**path)
    }
}

fn proof_json(proof: &Proof) -> Value {
    let (script, reason) = match &proof.outcome {
        proof::Outcome::Broken(_, example) => (Some(example.script.to_string()), None),
        proof::Outcome::Impossible(reason) => (None, Some(reason)),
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

/// A file that holds anything else is kept, and this one gets a number.
fn save(folder: &Path, stem: &str, script: &Script) -> io::Result<PathBuf> {
    let text = script.to_string();
    let mut path = folder.join(format!("{stem}.script"));
    for number in 2.. {
        if path.symlink_metadata().is_err() {
            let mut staged = StagedFile::new(&path)?;
            staged.write_all(text.as_bytes())?;
            match staged.create_new() {
                // Another check has just saved one there.
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
                created => return created.map(|_| path),
            }
        }
        if path.is_file() && fs::read(&path).is_ok_and(|held| held == text.as_bytes()) {
            break;
        }
        path = folder.join(format!("{stem}-{number}.script"));
    }
    Ok(path)
}
