//! `sealmem replay`.

mod page;

use indicatif::HumanCount;
use sealmem::replay::{self, Replay, Report, Settings};

use crate::cli::args::ReplayArgs;
use crate::cli::catalogue::Catalogue;
use crate::cli::destination::{Destination, Kind, Staged};
use crate::cli::dumps::Dumps;
use crate::cli::emit::{self, Export};
use crate::cli::failure::{CommandResult, Failure, Status};
use crate::cli::progress;
use crate::cli::source::{self, Source};
use crate::cli::{exit, interrupt, output, setup};

const DEFAULT_SCHEME: &str = "sgx";
const DEFAULT_SERIES_POINTS: usize = 100;

pub(crate) fn run(args: &ReplayArgs, catalogue: &Catalogue) -> CommandResult {
    let settings = settings(args, catalogue)?;
    let source = source::open(&args.source, &settings)?;
    let configs = settings.configs()?;
    let force = args.page.is_forced();
    let mut files = setup::inputs(&args.source, &args.machine);
    let dumps = Dumps::prepare(&args.dump, force, &configs, &mut files)?;
    let is_repeatable = args.source.sources.iter().all(|path| source::is_repeatable(path));
    let mut exports =
        emit::start(&args.emit, force, is_repeatable, settings.core_clock(), &configs, &mut files)?;
    let series = args.series.clone().map(|name| Destination { name, kind: Kind::Series, force });
    if let Some(series) = &series {
        series.check(&files)?;
        files.push(series.name.clone());
    }
    args.page.check(&files)?;

    // Until now there was nothing for a signal to lose, and a named pipe may have been waiting for its reader.
    interrupt::stop_gracefully();
    let (replay, report) = play(source, &settings, &mut exports)?;
    output::warn_of(&report.warnings);
    // No result is lost because another cannot be written.
    let mut steps = vec![print(&report, args), args.page.write(|| page::of(&report))];
    steps.extend(series.map(|destination| write_series(&report, &destination)));
    steps.extend(exports.into_iter().map(|export| export.finish(report.complete)));
    steps.push(dumps.write(replay.shut_down(), report.complete));
    Ok(exit::conclude(Status::of(report.passed(), report.complete), steps))
}

fn settings(args: &ReplayArgs, catalogue: &Catalogue) -> Result<Settings, Failure> {
    let mut settings = setup::settings(catalogue, DEFAULT_SCHEME, &args.scheme, &args.machine)?;
    for (key, is_given) in [("per_core", args.per_core), ("recovery", args.recovery)] {
        if is_given {
            settings.set(key, true)?;
        }
    }
    let charts_series = args.page.is_wanted() && settings.timing().is_some();
    if settings.series_points() == 0 && (args.series.is_some() || charts_series) {
        settings.set("series", DEFAULT_SERIES_POINTS)?;
    }
    settings.check()?;
    Ok(settings)
}

fn write_series(report: &Report, destination: &Destination) -> Result<(), Failure> {
    let mut table = Vec::new();
    report.write_series_csv(&mut table).map_err(Failure::trouble)?;
    Staged::write_whole(destination, &table, report.complete)
}

pub(crate) fn play(
    source: Source,
    settings: &Settings,
    exports: &mut [Export],
) -> Result<(Replay, Report), Failure> {
    let Source { trace, progress, is_pipe } = source;
    let start = if exports.is_empty() { Replay::new } else { Replay::keeping_traffic };
    let mut replay = start(trace, settings)?;
    if replay.total_accesses().is_some() {
        progress::set_length(&progress, replay.total_accesses());
    }
    loop {
        match replay.step() {
            Err(replay::Error::Trace(_)) if interrupt::happened() => break,
            Err(error @ replay::Error::Budget { .. }) => {
                // They are not the result that was asked for, so they stay off standard output.
                if let Ok(report) = replay.finish() {
                    progress.finish_and_clear();
                    output::remark("note", format_args!("the figures so far:\n{report}"));
                }
                return Err(error.into());
            }
            has_more => {
                // A pipe stops by itself, once all that had arrived is played.
                if !has_more? || interrupt::happened() && !is_pipe {
                    break;
                }
            }
        }
        export(&mut replay, exports);
        for export in &*exports {
            export.check()?;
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
    export(&mut replay, exports);
    progress.finish_and_clear();
    Ok((replay, report))
}

fn export(replay: &mut Replay, exports: &mut [Export]) {
    let traffic = replay.take_transfers();
    for export in exports {
        export.add(&traffic);
    }
}

fn print(report: &Report, args: &ReplayArgs) -> Result<(), Failure> {
    if args.json {
        output::print_json(&serde_json::json!(report))
    } else if args.csv {
        // A table has no place for them.
        for note in &report.notes {
            output::remark("note", note);
        }
        output::print_text_with(|out| report.write_csv(out))
    } else {
        output::print(report)
    }
}
