//! `sealmem compare`: one table of what each scheme costs, how long it takes to recover, and what holds of it.

use std::time::Duration;

use clap::Args;
use rayon::prelude::*;
use sealmem::oracle::{self, Finding, Oracle, Property, Subject, Verdict};
use sealmem::replay::Run;
use sealmem::{Purpose, Size};
use serde_json::{Map, Value, json};

use crate::cli::args::{MachineArgs, SourceArgs};
use crate::cli::catalogue::Catalogue;
use crate::cli::failure::{CommandResult, Failure, Status};
use crate::cli::values::count;
use crate::cli::{exit, interrupt, output, progress, replay, setup, source};

type Figure = fn(&Run) -> Option<String>;

const FIGURES: [(&str, Figure); 6] = [
    ("slowdown", |run| Some(times(run.timing.as_ref()?.slowdown?))),
    ("traffic", |run| run.amplification.map(times)),
    ("write amp.", |run| run.write_amplification.map(times)),
    ("off chip", |run| Some(format!("+{:.1}%", 100.0 * run.storage.overhead))),
    ("on chip", |run| Some(format!("{:#}", Size(run.storage.on_chip_bytes)))),
    ("recovery", recovery_time),
];

const LEGEND: &str = "Recovery is the modelled time after a power cut that follows the last request; a dash means that the \
                      scheme has no recovery, may lose counters, or failed to recover. For a property, yes means that the oracle found no \
                      counterexample, which is no proof; no, that it found one; unreached, that its runs were too few \
                      to say; and n/a, that nothing could test it. Capitals mark a claim that fails.";

#[derive(Debug, Args)]
#[command(allow_negative_numbers = true)]
pub(crate) struct CompareArgs {
    #[command(flatten)]
    source: SourceArgs,
    /// Schemes or groups from `sealmem schemes`, separated by commas [default: all that are not marked unsound]
    #[arg(long, value_name = "S")]
    scheme: Vec<String>,
    #[command(flatten)]
    machine: MachineArgs,
    /// The oracle's random runs for each property of each scheme
    #[arg(long, value_name = "N", value_parser = count, default_value_t = Oracle::CASES)]
    cases: u64,
    /// Print JSON
    #[arg(long, conflicts_with = "markdown")]
    json: bool,
    /// Print Markdown
    #[arg(long)]
    markdown: bool,
}

/// One scheme's replay, and the oracle's report unless a signal came first.
struct Row<'a> {
    run: &'a Run,
    checked: Option<oracle::Report>,
}

pub(crate) fn run(args: &CompareArgs, catalogue: &Catalogue) -> CommandResult {
    let mut settings = setup::settings(catalogue, &catalogue.sound(), &args.scheme, &args.machine)?;
    if settings.timing().is_none() {
        return Err(Failure::bad_input("compare needs the timing model; leave out --timing off"));
    }
    settings.set("recovery", true)?;
    settings.check()?;
    let source = source::open(&args.source, &settings)?;
    setup::start_threads(&settings)?;
    interrupt::stop_gracefully();
    let (_, report) = replay::play(source, &settings, &mut [])?;
    output::warn_of(&report.warnings);

    let progress = progress::start(Some(report.runs.len() as u64));
    let oracle = Oracle::new().cases(args.cases).seed(report.setup.seed);
    let check = |(scheme, run): (&sealmem::Scheme, _)| -> Result<_, oracle::Error> {
        let subject = Subject::with_settings(scheme.clone(), settings.memory());
        let checked = if interrupt::happened() { None } else { Some(oracle.check(&subject)?) };
        progress.inc(1);
        Ok(Row { run, checked })
    };
    let schemes = settings.schemes().par_iter().zip(&report.runs).with_max_len(1);
    let rows = schemes.map(check).collect::<Result<Vec<_>, _>>()?;
    progress.finish_and_clear();

    let is_complete = report.complete && rows.iter().all(|row| row.checked.is_some());
    let partial = if is_complete { "" } else { "PARTIAL: it was stopped. " };
    let legend = output::paragraph(&format!("{partial}{LEGEND}"));
    let heading = report.heading().to_string();
    let printed = if args.json {
        let runs = Vec::from_iter(rows.iter().map(Row::json));
        output::print_json(&json!({
            "schema": 1,
            "complete": is_complete,
            "trace": report.trace,
            "setup": report.setup,
            "cases": args.cases,
            "runs": runs,
        }))
    } else if args.markdown {
        // Indented, the heading is a block of code, in which a file's name is no markup.
        let heading = String::from_iter(heading.lines().map(|line| format!("    {line}\n")));
        output::print([heading, markdown(&table(&rows)), legend].join("\n"))
    } else {
        output::print([heading, output::figures(2, table(&rows)), legend].join("\n"))
    };
    let holds = rows.iter().filter_map(|row| row.checked.as_ref()).all(oracle::Report::passed);
    Ok(exit::conclude(Status::of(report.passed() && holds, is_complete), [printed]))
}

impl Row<'_> {
    fn purpose(&self) -> Purpose {
        self.run.config.scheme.purpose()
    }

    fn json(&self) -> Value {
        let findings = self.checked.iter().flat_map(oracle::Report::findings);
        let verdicts =
            findings.map(|finding| (finding.property.to_string(), json!(finding.verdict)));
        let mut json = json!(self.run);
        json["group"] = json!(self.purpose().name());
        json["claims"] = json!(self.run.config.scheme.claims());
        json["properties"] = Map::from_iter(verdicts).into();
        json
    }
}

/// The cells of the comparison, with a header row first. A group is named only in its first row.
fn table(rows: &[Row<'_>]) -> Vec<Vec<String>> {
    let names = FIGURES
        .iter()
        .map(|(name, _)| *name)
        .chain(Property::ALL.iter().map(|property| property.name()));
    let mut table = vec![output::row("group", ["scheme"].into_iter().chain(names))];
    let mut last_purpose = None;
    for row in rows {
        let is_first = last_purpose.replace(row.purpose()) != Some(row.purpose());
        let figures = FIGURES.iter().map(|(_, figure)| figure(row.run));
        let verdicts =
            Property::ALL.iter().map(|property| Some(answer(&row.checked.as_ref()?[*property])));
        let cells = figures.chain(verdicts).map(|cell| cell.unwrap_or_else(|| "-".to_owned()));
        let group = if is_first { row.purpose().name() } else { "" };
        table.push(output::row(group, [row.run.label()].into_iter().chain(cells)));
    }
    table
}

fn recovery_time(run: &Run) -> Option<String> {
    let time = Duration::try_from_secs_f64(run.recovery_seconds?).ok()?;
    Some(if time.is_zero() { "at once".to_owned() } else { output::time(time) })
}

fn answer(finding: &Finding) -> String {
    let word = match finding.verdict {
        Verdict::Holds => "yes",
        Verdict::Broken => "no",
        Verdict::Unreached => "unreached",
        _ => "n/a",
    };
    if finding.fails() { word.to_uppercase() } else { word.to_owned() }
}

/// Formats `table` as Markdown. Only underscores are escaped: a scheme's name may have them, and no
/// cell has other markup.
fn markdown(table: &[Vec<String>]) -> String {
    let mut lines = Vec::from_iter(table.iter().map(|row| format!("| {} |\n", row.join(" | "))));
    let figures = FIGURES.len() + Property::ALL.len();
    lines.insert(1, format!("|---|---|{}\n", "---:|".repeat(figures)));
    lines.concat().replace('_', "\\_")
}

fn times(ratio: f64) -> String {
    format!("{ratio:.2}x")
}
