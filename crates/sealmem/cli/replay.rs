//! `sealmem replay`, and the lists of what it takes.

use std::path::Path;

use indicatif::HumanCount;
use sealmem::replay::{self, Key, Machine, Replay, Report, Settings};
use sealmem::{Backend, DumpDir};

use crate::args::ReplayArgs;
use crate::failure::{Failure, Outcome, Status};
use crate::source::{self, Source};
use crate::{interrupt, output};

pub(crate) fn run(args: &ReplayArgs) -> Outcome {
    let settings = settings(args)?;
    Backend::from_env()?;
    interrupt::catch()?;
    let source = source::open(&args.source, &settings)?;
    let dump = args.dump.as_deref().map(|path| dump_folders(path, args.force, &settings));
    let folders = dump.transpose()?.unwrap_or_default();

    let (replay, report) = play(source, &settings)?;
    output::warn_of(&report.warnings);
    // Neither result is lost because the other cannot be written.
    let printed = print(&report, args);
    let dumped = replay.dumps().zip(&folders).try_for_each(|((_, dump), folder)| dump(folder));
    printed.and(dumped.map_err(Failure::from))?;
    Ok(match (report.passed(), report.complete) {
        (false, _) => Status::CheckFailed,
        (true, false) => Status::Interrupted,
        (true, true) => Status::Held,
    })
}

/// The file, then the flags, then `--set`.
fn settings(args: &ReplayArgs) -> Result<Settings, Failure> {
    let mut settings = Settings::new();
    if let Some(path) = &args.config {
        let (name, text) = source::read_text(path)?;
        settings.read_toml(&name, &text)?;
    }
    let flags = [
        ("scheme", &(!args.scheme.is_empty()).then(|| args.scheme.join(","))),
        ("machine", &args.machine),
        ("memory.size", &args.size),
        ("llc.size", &args.llc),
        ("map", &args.map),
        ("warmup", &args.warmup),
        ("limit", &args.limit),
        ("timing", &args.timing),
        ("seed", &args.seed),
        ("jobs", &args.jobs),
        ("max_memory", &args.max_memory),
    ];
    let given = flags.into_iter().filter_map(|(key, value)| Some((key, value.as_ref()?)));
    for (key, value) in given.chain(args.set.iter().map(|(key, value)| (key.as_str(), value))) {
        settings.set(key, value)?;
    }
    settings.check()?;
    Ok(settings)
}

/// They are made before the replay, so that a long one does not end with nowhere to save.
fn dump_folders(path: &Path, force: bool, settings: &Settings) -> Result<Vec<DumpDir>, Failure> {
    let configs = settings.configs()?;
    let folders = configs.iter().map(|config| {
        let path =
            if configs.len() == 1 { path.to_owned() } else { path.join(config.scheme.name()) };
        if force { DumpDir::replace(path) } else { DumpDir::create(path) }
    });
    Ok(folders.collect::<Result<_, _>>()?)
}

fn play(source: Source, settings: &Settings) -> Result<(Replay, Report), replay::Error> {
    let Source { trace, progress, is_pipe } = source;
    let mut replay = Replay::new(trace, settings)?;
    if replay.total_accesses().is_some() {
        source::set_length(&progress, replay.total_accesses());
    }
    loop {
        match replay.step() {
            Err(replay::Error::Trace(_)) if interrupt::happened() => break,
            has_more => {
                // A pipe stops by itself, once all that had arrived is played.
                if !has_more? || interrupt::happened() && !is_pipe {
                    break;
                }
            }
        }
        if !progress.is_hidden() {
            progress.set_message(format!("{} accesses", HumanCount(replay.accesses())));
            if replay.total_accesses().is_some() {
                progress.set_position(replay.accesses());
            }
        }
    }
    progress.set_message("reading back all that was written");
    let report = replay.finish()?;
    progress.finish_and_clear();
    Ok((replay, report))
}

fn print(report: &Report, args: &ReplayArgs) -> Result<(), Failure> {
    if args.json {
        output::print_json(&serde_json::json!(report))
    } else if args.csv {
        // A table has no place for them.
        report.notes.iter().for_each(|note| output::remark("note", note));
        output::print_with(|out| report.write_csv(out))
    } else {
        output::print(report)
    }
}

pub(crate) fn list_settings() -> Outcome {
    let keys = Key::ALL.iter().map(|key| [key.name(), key.default_value(), key.meaning()]);
    output::print(output::columns([["key", "default", "meaning"]].into_iter().chain(keys)))?;
    Ok(Status::Held)
}

pub(crate) fn list_machines() -> Outcome {
    let summaries = Machine::ALL.iter().map(|machine| [machine.name(), machine.summary()]);
    let mut rows = vec![vec!["key"]];
    for machine in Machine::ALL {
        rows[0].push(machine.name());
        for (row, (key, value)) in (1..).zip(machine.values()) {
            rows.resize(rows.len().max(row + 1), vec![key]);
            rows[row].push(value);
        }
    }
    output::print(output::columns(summaries) + "\n" + &output::columns(rows))?;
    Ok(Status::Held)
}
