//! The charts of where the time went, of the cores, and of energy, wear and recovery.

use sealmem::charts::{Bars, Lines, Page, Scale, Series, Tone};
use sealmem::replay::{Energy, Interval, Report, Run};

use super::{bar_by_scheme, stack_by_scheme};
use crate::cli::labels;

/// A figure of an interval, with the title of its chart and that of its axis.
type OverTime = (&'static str, &'static str, fn(&Interval) -> Option<f64>);

const OVER_TIME: [OverTime; 3] = [
    ("Slowdown over time", "Slowdown", |interval| interval.slowdown),
    ("Traffic over time", "Traffic per request", |interval| interval.amplification),
    ("Read latency over time", "Mean latency (cycles)", |interval| interval.mean_read_latency),
];

pub(super) fn add(page: &mut Page, report: &Report) {
    let runs = &report.runs;
    page.figure(
        "Where the time went",
        "The slowdown, by what the core did or waited for.",
        stack_by_scheme("Normalised time", runs, breakdown(runs)),
    );
    if report.trace.cores > 1 {
        let speedups = runs.iter().map(|run| run.timing.as_ref()?.weighted_speedup);
        page.figure(
            "Weighted speedup",
            "The sum of the cores' speeds, each over its speed alone with no protection.",
            bar_by_scheme("Weighted speedup", runs, speedups).against(report.trace.cores as f64),
        );
        let cores = (0..report.trace.cores).map(|core| format!("Core {core}"));
        page.figure(
            "IPC by core",
            "",
            Bars::new("Instructions per cycle", cores, runs.iter().map(ipcs)),
        );
    }
    for (title, axis, figure) in OVER_TIME {
        let curves = runs.iter().map(|run| {
            let point = |interval: &Interval| Some((interval.requests as f64, figure(interval)?));
            Series::of_scheme(&run.label(), run.series.iter().filter_map(point))
        });
        let chart = Lines::new(("Requests", Scale::Linear), (axis, Scale::Fitted), curves);
        page.figure(title, "Each point is of the requests since the last.", chart);
    }
    page.figure(
        "Energy",
        "Of the memory and the engine, without the cores.",
        stack_by_scheme("Energy (mJ)", runs, energy(runs)),
    );

    let logarithmic = |axis: &str, figure: fn(&Run) -> Option<f64>| {
        bar_by_scheme(axis, runs, runs.iter().map(figure)).logarithmic()
    };
    page.figure(
        "Wear",
        "The line that is written most, of data or of metadata.",
        logarithmic("Writes of one line", |run| Some(run.wear.as_ref()?.max_writes as f64)),
    );
    page.figure(
        "Lifetime",
        "Until that line wears out, if the trace repeats and nothing levels the wear.",
        logarithmic("Lifetime (s)", |run| run.wear.as_ref()?.lifetime_seconds),
    );
    page.figure(
        "Recovery time",
        "From a power cut after the last request, for the whole memory.",
        logarithmic("Recovery time (s)", |run| run.recovery_seconds),
    );
}

fn breakdown(runs: &[Run]) -> Vec<Series<Option<f64>>> {
    let share = |run: &Run, part: usize| {
        let timing = run.timing.as_ref()?;
        let (_, cycles) = timing.breakdown.parts()[part];
        Some(timing.slowdown? * cycles as f64 / timing.cycles as f64)
    };
    let layer = |(part, (_, words, tone))| {
        Series::new(words, runs.iter().map(|run| share(run, part))).toned(tone)
    };
    labels::parts_of_time().enumerate().map(layer).collect()
}

fn energy(runs: &[Run]) -> Vec<Series<Option<f64>>> {
    let series = |(part, (name, _)): (usize, (&str, f64))| {
        let millijoules = runs.iter().map(|run| Some(run.energy?.parts()[part].1 * 1e3));
        Series::new(labels::of_key(name), millijoules).toned(Tone::Part(part))
    };
    Energy::default().parts().into_iter().enumerate().map(series).collect()
}

fn ipcs(run: &Run) -> Series<Option<f64>> {
    let cores = run.timing.iter().flat_map(|timing| &timing.cores);
    Series::of_scheme(&run.label(), cores.map(|core| core.ipc))
}
