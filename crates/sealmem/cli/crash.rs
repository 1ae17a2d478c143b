//! `sealmem crash`.

mod page;
mod report;
mod reproducer;

use std::sync::Once;
use std::time::{Duration, Instant};

use indicatif::HumanCount;
use sealmem::oracle::crash::{Points, Progress, Run, Sweep};
use sealmem::replay::{Requests, Settings};
use sealmem::reports::CrashReport;
use sealmem::{Config, DumpDir};

use self::report::CrashOutput;
use crate::cli::args::CrashArgs;
use crate::cli::catalogue::Catalogue;
use crate::cli::dumps::Dumps;
use crate::cli::failure::{CommandResult, Failure, Status};
use crate::cli::progress;
use crate::cli::source::{self, Source};
use crate::cli::{exit, interrupt, output, setup};

const DEFAULT_SCHEME: &str = "scue";
/// A sweep that is not half done after this long says so in a note. The note gives no time, since the first points lie far
/// apart and can be fifty times as slow as the rest. The progress bar's estimate corrects itself, and a note could not.
const LONG_SWEEP: Duration = Duration::from_secs(10);

pub(crate) fn run(args: &CrashArgs, catalogue: &Catalogue) -> CommandResult {
    let started = Instant::now();
    let settings = setup::settings(catalogue, DEFAULT_SCHEME, &args.scheme, &args.machine)?;
    let configs = chosen(args, &settings)?;
    let Source { trace, progress, .. } = source::open(&args.source, &settings)?;
    let mut files = setup::inputs(&args.source, &args.machine);
    let dumps = Dumps::prepare(&args.dump, args.page.is_forced(), &configs, &mut files)?;
    args.page.check(&files)?;
    // The default follows what is free, so it is read before the requests take their share.
    let max_memory_bytes = settings.max_memory_bytes();
    let requests = Requests::collect(trace, &settings)?;
    let mut warnings = requests.warnings().to_vec();
    if requests.batch().writes().next().is_none() {
        warnings.push("no write reaches memory, so a power cut can lose nothing".to_owned());
    }
    progress.finish_and_clear();
    output::warn_of(&warnings);

    // Until now there was nothing for a signal to lose.
    interrupt::stop_gracefully();
    let mut options = CrashReport::options(&settings, &requests, max_memory_bytes);
    options.points = match (&args.at, args.points) {
        (Some(at), _) => Points::One(at.point),
        (None, u64::MAX) => Points::All,
        (None, count) => Points::Sample(count),
    };
    options.recovery_cuts = args.recovery_cuts;
    options.tamper = args.tamper;
    options.long_way = args.long_way;
    let mut runs = Vec::new();
    let mut failure = None;
    for (index, config) in configs.iter().enumerate() {
        let swept = Sweep::new(config.clone(), requests.batch(), options.clone())
            .map_err(Failure::from)
            .and_then(|sweep| sweep_and_dump(&sweep, config, args, dumps.get(index), &mut runs));
        failure = swept.err();
        if failure.is_some() || interrupt::happened() {
            break;
        }
    }
    let complete = runs.len() == configs.len()
        && runs.iter().all(|run| run.complete)
        && !interrupt::happened();
    let found = CrashReport {
        settings: &settings,
        requests: &requests,
        runs,
        tamper: args.tamper,
        complete,
    };
    let report = CrashOutput { args, found, warnings, started };
    // The schemes that are done are not lost because a later one cannot be.
    let mut steps = Vec::from_iter(failure.map(Err));
    if !report.found.runs.is_empty() {
        let page = || page::of(&requests.trace().source, &report.found.runs).report(&report.text());
        steps.extend([report.print(), args.page.write(page)]);
    }
    // With no signal, what left it incomplete is among the steps, and is graver.
    Ok(exit::conclude(Status::of(report.found.passed(), complete), steps))
}

/// The schemes to sweep: all, or the one that `--at` names.
fn chosen(args: &CrashArgs, settings: &Settings) -> Result<Vec<Config>, Failure> {
    let mut configs = settings.configs()?;
    if let Some(name) = args.at.as_ref().and_then(|at| at.scheme.as_ref()) {
        configs.retain(|config| config.scheme.name().eq_ignore_ascii_case(name));
        if configs.is_empty() {
            return Err(Failure::bad_input(format!(
                "--at names `{name}`, which is not one scheme of the run; name one, and add it to --scheme"
            )));
        }
    }
    Ok(configs)
}

fn sweep_and_dump(
    sweep: &Sweep,
    config: &Config,
    args: &CrashArgs,
    folder: Option<&DumpDir>,
    runs: &mut Vec<Run>,
) -> Result<(), Failure> {
    let name = config.scheme.name();
    let points = sweep.points();
    let started = Instant::now();
    let once = Once::new();
    let progress = progress::start(Some(points)).with_message(name.to_owned());
    let note_progress = |done| {
        let note = format!(
            "{} of the {} points of {name} are done so far; Ctrl-C reports on those that are done, and \
             --points N or --limit N asks for fewer",
            HumanCount(done),
            HumanCount(points)
        );
        progress.suspend(|| output::remark("note", note));
    };
    runs.push(sweep.run_while(|Progress { done, .. }| {
        progress.set_position(done);
        if started.elapsed() > LONG_SWEEP && done < points / 2 {
            once.call_once(|| note_progress(done));
        }
        !interrupt::happened()
    })?);
    if let Some((folder, at)) = folder.zip(args.at.as_ref()).filter(|_| !interrupt::happened()) {
        folder.write(&sweep.machine_at(at.point)?)?;
        output::remark(
            "note",
            format_args!(
                "saved with its power off, for `{} recover {}`",
                output::program(),
                output::quoted_path(folder.path())
            ),
        );
    }
    Ok(())
}
