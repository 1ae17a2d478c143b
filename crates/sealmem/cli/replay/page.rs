//! The charts of a replay.

mod modelled;

use sealmem::Size;
use sealmem::charts::{Bars, Lines, Page, Scale, Series, Tone};
use sealmem::replay::{Report, Run, Tail, Timing};

type TailOf = fn(&Timing) -> Option<Tail>;

const TAILS: [(&str, TailOf); 2] =
    [("Read", |timing| timing.read_latency), ("Write", |timing| timing.write_latency)];

pub(super) fn of(report: &Report) -> Page {
    let Report { trace, runs, setup, .. } = report;
    let sizes = runs.first().map(|run| {
        format!(
            ": {:#} of data, {:#} of metadata cache",
            Size(run.storage.data_bytes),
            Size(run.config.cache.bytes())
        )
    });
    let mut subtitle = format!("Machine {}{}", setup.machine, sizes.unwrap_or_default());
    if let Some(controller) = report.describe_controller() {
        subtitle += &format!(", with {controller}");
    }
    if let Some(changes) = report.describe_changes() {
        subtitle += &format!(". Changed: {changes}");
    }
    subtitle.push('.');
    let mut page = Page::new(format!("Replay of {}", trace.source), subtitle);
    let failures = runs
        .iter()
        .filter_map(|run| Some(format!("FAILED: {}, {}.", run.label(), run.failure.as_ref()?)));
    let partial = (!report.complete).then(|| "PARTIAL: the replay was stopped.".to_owned());
    let warnings = report.warnings.iter().map(|warning| format!("Warning: {warning}."));
    let weaknesses = runs
        .iter()
        .filter_map(|run| Some(format!("{} is {}", run.scheme, run.config.scheme.weakness()?)));
    page.notes(&Vec::from_iter(failures.chain(partial).chain(weaknesses).chain(warnings)));

    let slowdowns = runs.iter().map(|run| run.timing.as_ref()?.slowdown);
    page.figure(
        "Slowdown by scheme",
        "Modelled time, over that of a memory with no protection.",
        bar_by_scheme("Slowdown", runs, slowdowns).rising_from(1.0),
    );
    page.figure(
        "Traffic by level",
        "Lines on the bus for each line that was asked for, reads and writes together. The tree's levels count from its leaves, which hold the counters.",
        stack_by_scheme("Traffic per request", runs, traffic(runs)),
    );
    for (kind, tail) in TAILS {
        let curve = |run: &Run| {
            let points = tail(run.timing.as_ref()?)?
                .percentiles()
                .iter()
                .zip(0..)
                .map(|(cycles, percent)| (*cycles as f64, f64::from(percent)))
                .collect::<Vec<_>>();
            Some(Series::of_scheme(&run.label(), points))
        };
        let curves = runs.iter().filter_map(curve);
        page.figure(
            &format!("{kind} latency"),
            "The share of requests that were answered within each time. Those that took none are off the scale.",
            Lines::new(("Latency (cycles)", Scale::Log), ("Requests (%)", Scale::Linear), curves),
        );
    }
    modelled::add(&mut page, report);
    add_differences(&mut page, report);
    page.report(&report.to_string())
}

/// A bar for each of `runs`, in its scheme's look.
fn bar_by_scheme(axis: &str, runs: &[Run], values: impl IntoIterator<Item = Option<f64>>) -> Bars {
    Bars::of_schemes(axis, &Vec::from_iter(runs.iter().map(Run::label)), values)
        .grouped(&groups(runs))
}

/// A stack of `layers` for each of `runs`.
fn stack_by_scheme(axis: &str, runs: &[Run], layers: Vec<Series<Option<f64>>>) -> Bars {
    Bars::new(axis, runs.iter().map(Run::label), layers).stacked().grouped(&groups(runs))
}

fn groups(runs: &[Run]) -> Vec<&'static str> {
    runs.iter().map(|run| run.config.scheme.purpose().name()).collect()
}

/// A table of the parts in which the schemes differ, if any do.
fn add_differences(page: &mut Page, report: &Report) {
    let differences = &report.differences;
    let keys: Vec<_> = differences.keys().collect();
    if keys.is_empty() {
        return;
    }
    let mut rows = vec![["scheme"].iter().chain(&keys).map(|name| (*name).to_owned()).collect()];
    for run in report.runs.iter().filter(|run| differences.of(&run.scheme).next().is_some()) {
        let values = keys.iter().map(|key| differences.value(key, &run.scheme).unwrap_or("-"));
        rows.push([run.label()].into_iter().chain(values.map(str::to_owned)).collect());
    }
    page.heading("Where the schemes differ");
    page.table(&rows);
}

fn traffic(runs: &[Run]) -> Vec<Series<Option<f64>>> {
    let series = |name: &str, lines: &dyn Fn(&Run) -> Option<u64>| {
        let requests = |run: &Run| Some(run.reads + run.writes).filter(|count| *count > 0);
        Series::new(name, runs.iter().map(|run| Some(lines(run)? as f64 / requests(run)? as f64)))
    };
    let data = series("Data", &|run| Some(run.traffic.data_reads + run.traffic.data_writes));
    let macs = series("MACs", &|run| Some(run.traffic.mac_reads + run.traffic.mac_writes));
    let depth = runs.iter().map(|run| run.levels.len()).max().unwrap_or(0);
    let levels = (0..depth).map(|level| {
        let name = if level == 0 { "Leaves".to_owned() } else { format!("Level {level}") };
        let lines =
            series(&name, &|run| run.levels.get(level).map(|counts| counts.reads + counts.writes));
        lines.toned(Tone::Shade((level as f64 / depth as f64).sqrt()))
    });
    let own = |run: &Run| {
        run.regions.iter().map(|region| region.reads + region.writes).reduce(|a, b| a + b)
    };
    let regions = runs
        .iter()
        .any(|run| own(run).is_some())
        .then(|| series("Own regions", &own).toned(Tone::Part(6)));
    [data.toned(Tone::Part(0)), macs.toned(Tone::Part(2))]
        .into_iter()
        .chain(levels)
        .chain(regions)
        .collect()
}
