//! The four commands that give a table.

use std::path::{Path, PathBuf};
use std::time::Duration;

use pyo3::prelude::*;
use pyo3::types::PyMapping;
use rayon::prelude::*;
use sealmem::Scheme;
use sealmem::oracle::Subject;
use sealmem::oracle::crash::{self as crashes, Points};
use sealmem::replay::sweep::{Plan, Results, Sweep, build_id_of};
use sealmem::replay::{Replay, Requests, Settings};
use sealmem::reports::{CheckReport, CrashReport, Search};
use sealmem_files::OutputFolder;

use crate::background::{self, Stop};
use crate::black_box::{Design, FirstException};
use crate::errors::{Error, Raise, ResourceError, SettingError};
use crate::settings;
use crate::traces::Sources;

/// A command's CSV, and what it would have said beside it. In Python it is a `dict`.
#[derive(Debug, Default, IntoPyObject)]
pub(crate) struct Table {
    csv: Vec<u8>,
    report: String,
    notes: Vec<String>,
    warnings: Vec<String>,
    /// Why some of a sweep's runs gave no result.
    errors: Vec<String>,
}

#[pyfunction]
pub(crate) fn replay(
    py: Python<'_>,
    sources: Sources,
    config: Option<PathBuf>,
    values: &Bound<'_, PyMapping>,
) -> PyResult<Table> {
    let settings = settings::read("sgx", config.as_deref(), Some(values))?;
    settings.check().map_err(Raise::raise)?;
    background::run(py, 1, move |stop| {
        let mut replay = Replay::new(sources.open(&settings)?, &settings).map_err(Raise::raise)?;
        while replay.step().map_err(Raise::raise)? {
            check_wanted(stop)?;
        }
        let report = replay.finish().map_err(Raise::raise)?;
        let mut csv = Vec::new();
        report.write_csv(&mut csv)?;
        Ok(Table {
            csv,
            report: report.to_string(),
            notes: report.notes,
            warnings: report.warnings,
            errors: Vec::new(),
        })
    })
}

#[derive(Debug, FromPyObject)]
#[pyo3(from_item_all)]
pub(crate) struct SweepOptions {
    /// The plan's file. With `text` it is only a name, from whose folder the plan's paths start.
    plan: PathBuf,
    text: Option<String>,
    out: PathBuf,
    baseline: Option<String>,
    jobs: Option<usize>,
    /// This module's file.
    library: PathBuf,
}

#[pyfunction]
pub(crate) fn sweep(py: Python<'_>, options: SweepOptions) -> PyResult<Table> {
    background::run(py, 1, move |stop| {
        let text = options.text.map_or_else(|| settings::read_text(&options.plan), Ok)?;
        let plan = Plan::parse(&options.plan, &text, Settings::new()).map_err(Raise::raise)?;
        if let Some(baseline) = &options.baseline {
            plan.check_baseline(baseline).map_err(Raise::raise)?;
        }
        let build = build_id_of(&options.library).map_err(Raise::raise)?;
        let mut sweep = Sweep::new(&plan, &options.out).build_id(&build);
        if let Some(jobs) = options.jobs {
            sweep = sweep.jobs(Settings::new().set("jobs", jobs).map_err(Raise::raise)?.jobs());
        }
        let tally = sweep.run_while(|_| stop.goes_on()).map_err(Raise::raise)?;
        check_wanted(stop)?;
        let results =
            Results::open([&options.out], options.baseline.as_deref()).map_err(Raise::raise)?;
        let mut csv = Vec::new();
        results.write_csv(&mut csv).map_err(Raise::raise)?;
        let mut errors = Vec::from_iter(tally.failed.into_iter().map(|failed| failed.reason));
        errors.dedup();
        Ok(Table {
            csv,
            report: results.to_string(),
            notes: results.remarks(),
            warnings: results.warnings(),
            errors,
        })
    })
}

#[derive(Debug, FromPyObject)]
#[pyo3(from_item_all)]
pub(crate) struct CrashOptions {
    points: Option<u64>,
    recovery_cuts: Option<u64>,
    tamper: bool,
    long_way: bool,
}

#[pyfunction]
pub(crate) fn crash(
    py: Python<'_>,
    sources: Sources,
    config: Option<PathBuf>,
    values: &Bound<'_, PyMapping>,
    options: CrashOptions,
) -> PyResult<Table> {
    let settings = settings::read("scue", config.as_deref(), Some(values))?;
    settings.check().map_err(Raise::raise)?;
    if options.points == Some(0) {
        return Err(SettingError::new_err("points must be at least 1, or None for all"));
    }
    background::run(py, settings.jobs(), move |stop| {
        let budget = settings.max_memory_bytes();
        let requests =
            Requests::collect(sources.open(&settings)?, &settings).map_err(Raise::raise)?;
        let mut chosen = CrashReport::options(&settings, &requests, budget);
        chosen.points = options.points.map_or(Points::All, Points::Sample);
        chosen.recovery_cuts = options.recovery_cuts;
        chosen.tamper = options.tamper;
        chosen.long_way = options.long_way;

        let mut table = Table {
            notes: requests.notes().to_vec(),
            warnings: requests.warnings().to_vec(),
            ..Table::default()
        };
        let mut runs = Vec::new();
        for config in settings.configs().map_err(Raise::raise)? {
            check_wanted(stop)?;
            let sweep = crashes::Sweep::new(config, requests.batch(), chosen.clone())
                .map_err(Raise::raise)?;
            runs.push(sweep.run_while(|_| stop.goes_on()).map_err(Raise::raise)?);
        }
        let report = CrashReport {
            settings: &settings,
            requests: &requests,
            runs,
            tamper: options.tamper,
            complete: true,
        };
        report.write_csv(&mut table.csv)?;
        table.report = report.to_string();
        Ok(table)
    })
}

#[derive(Debug, FromPyObject)]
#[pyo3(from_item_all)]
pub(crate) struct CheckOptions {
    /// Whether to check the schemes of the settings too.
    has_schemes: bool,
    designs: Vec<Design>,
    cases: Option<u64>,
    depth: u8,
    seconds: Option<f64>,
    prove: bool,
    save: Option<PathBuf>,
}

#[pyfunction]
pub(crate) fn check(
    py: Python<'_>,
    config: Option<PathBuf>,
    values: &Bound<'_, PyMapping>,
    options: CheckOptions,
) -> PyResult<Table> {
    let sound = Scheme::all().into_iter().filter(|scheme| scheme.weakness().is_none());
    let names = Vec::from_iter(sound.map(|scheme| scheme.name().to_owned())).join(",");
    let settings = settings::read(&names, config.as_deref(), Some(values))?;
    settings.check().map_err(Raise::raise)?;
    let time = options.seconds.map(Duration::try_from_secs_f64).transpose();
    let search = Search {
        cases: options.cases,
        depth: options.depth,
        seed: settings.seed(),
        time: time.map_err(|error| SettingError::new_err(format!("time: {error}")))?,
        prove: options.prove,
    };
    let cannot_save = |path: &Path, error| format!("{}: cannot write it: {error}", path.display());
    let create = |path: &PathBuf| {
        OutputFolder::create(path).map_err(|error| ResourceError::new_err(cannot_save(path, error)))
    };
    let folder = options.save.as_ref().map(create).transpose()?;

    // Threads would only fight over the GIL.
    let threads = if options.designs.is_empty() { settings.jobs() } else { 1 };
    background::run(py, threads, move |stop| {
        let raised = FirstException::new(stop);
        let schemes = settings.schemes().iter().filter(|_| options.has_schemes);
        let mut subjects = Vec::from_iter(
            schemes.map(|scheme| Subject::with_settings(scheme.clone(), settings.memory())),
        );
        for design in options.designs {
            subjects.push(design.into_subject(&raised)?);
        }
        let check_one =
            |subject: &Subject| search.check(subject, subjects.len(), &|| stop.goes_on());
        // Against the clock, each subject has all the threads for its share.
        let checked: Result<Vec<_>, sealmem::oracle::Error> =
            raised.keeping_thread_state(|| match search.time {
                Some(_) => subjects.iter().map(check_one).collect(),
                None => subjects.par_iter().with_max_len(1).map(check_one).collect(),
            })?;
        let mut checked = checked.map_err(Raise::raise)?;

        let mut table = Table {
            notes: subjects.iter().filter_map(Search::note_on).collect(),
            ..Table::default()
        };
        if let Some(folder) = folder {
            // The verdicts are not lost because a file cannot be written.
            let saved = checked.iter_mut().try_for_each(|checked| checked.save(folder.path()));
            table.warnings.extend(saved.err().map(|error| cannot_save(folder.path(), error)));
            folder.keep();
        }
        let report = CheckReport {
            settings: &settings,
            seed: search.seed,
            checked: &checked,
            complete: true,
        };
        report.write_csv(&mut table.csv)?;
        table.report = Vec::from_iter(checked.iter().map(ToString::to_string)).join("\n");
        Ok(table)
    })
}

/// Nobody sees this error, since the caller has gone.
fn check_wanted(stop: &Stop) -> PyResult<()> {
    if stop.goes_on() { Ok(()) } else { Err(Error::new_err("stopped")) }
}
