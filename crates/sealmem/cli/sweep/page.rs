//! The charts of a merged sweep.

mod sensitivity;

use sealmem::charts::{Bars, Page, Series};
use sealmem::replay::sweep::{BenchmarkRatio, Error, Mean, MergedRun, Relative, Results};

use crate::cli::labels;

/// A ratio to the baseline that is charted.
#[derive(Clone, Copy)]
struct Metric {
    name: &'static str,
    of: fn(&Relative) -> Option<f64>,
}

const TIME: Metric = Metric { name: "time", of: |relative| relative.cycles };
const TRAFFIC: Metric = Metric { name: "traffic", of: |relative| relative.traffic };
const ENERGY: Metric = Metric { name: "energy", of: |relative| relative.energy };
const SPEEDUP: Metric =
    Metric { name: "weighted speedup", of: |relative| relative.weighted_speedup };
/// Past these limits a spreadsheet serves better. The first is on the charts of one kind.
const MAX_CHARTS: usize = 6;
const MAX_TABLE_ROWS: usize = 2000;

impl Metric {
    fn axis(self, results: &Results) -> String {
        match &*results.baseline {
            "none" => format!("Normalised {}", self.name),
            baseline => format!("{} relative to {baseline}", labels::of_key(self.name)),
        }
    }
}

pub(super) fn of(results: &Results) -> Result<Page, Error> {
    let settings = if results.settings.is_empty() {
        "the default settings".to_owned()
    } else {
        describe(&results.settings)
    };
    let title = format!(
        "A sweep of {} schemes over {} traces",
        results.schemes.len(),
        results.traces.len()
    );
    let mut page = Page::new(title, format!("With {settings}."));
    page.notes(&results.remarks());
    for (index, parameter) in results.parameters.iter().enumerate() {
        if parameter.values.len() > 1 {
            sensitivity::add(&mut page, results, index);
        }
    }
    add_by_trace(&mut page, results)?;
    let differences = results.table_of_differences();
    if !differences.is_empty() {
        page.heading("Where the schemes differ");
        page.table(&differences);
    }
    let rows = results.point_count() * results.schemes.len();
    if rows > MAX_TABLE_ROWS {
        page.notes(&[format!("The table of {rows} means is left out; `sweep merge` prints it.")]);
        return Ok(page);
    }
    Ok(page.report(&results.to_string()))
}

/// Each benchmark's ratio, and where the time went, at the first points.
fn add_by_trace(page: &mut Page, results: &Results) -> Result<(), Error> {
    page.heading("By trace");
    let schemes = Vec::from_iter((0..results.schemes.len()).map(|scheme| results.label(scheme)));
    for point in 0..results.point_count().min(MAX_CHARTS) {
        let means = results.means_at(point);
        let ratios = results.benchmarks_at(point)?;
        let at = at(&means[0].parameters);
        let metrics: &[Metric] = if results.point_count() == 1 {
            &[TIME, SPEEDUP, TRAFFIC, ENERGY]
        } else if ratios.iter().any(|ratio| ratio.relative.cycles.is_some()) {
            &[TIME, SPEEDUP]
        } else {
            &[TRAFFIC]
        };
        for metric in metrics {
            let title = format!("Relative {} by trace{at}", metric.name);
            page.figure(
                &title,
                "The mean is geometric.",
                by_trace(results, &ratios, &means, *metric),
            );
        }
        let layers = breakdown(results, &results.runs_of_point(point)?, &means);
        page.figure(
            &format!("Where the time went{at}"),
            "Each scheme's mean time, split by the mean share of each part over the traces.",
            Bars::new(&TIME.axis(results), &schemes, layers).stacked(),
        );
        if results.point_count() == 1 {
            let bars = Bars::of_schemes(
                RECOVERY_AXIS,
                &schemes,
                means.iter().map(|mean| mean.worst_recovery_seconds),
            );
            page.figure("Recovery time", "The longest over the traces.", bars.logarithmic());
        }
    }
    note_left_out(page, "trace", results.point_count());
    Ok(())
}

const RECOVERY_AXIS: &str = "Recovery time (s)";

/// A series for each scheme, from its place in the plan. The baseline's ratio would be 1 everywhere, so it is left
/// out unless it is alone.
fn ratios_by_scheme<T>(results: &Results, values_of: impl Fn(usize) -> Vec<T>) -> Vec<Series<T>> {
    let is_shown =
        |scheme: &usize| results.schemes[*scheme] != results.baseline || results.schemes.len() == 1;
    let shown = (0..results.schemes.len()).filter(is_shown);
    shown.map(|scheme| Series::of_scheme(&results.label(scheme), values_of(scheme))).collect()
}

fn by_trace(results: &Results, ratios: &[BenchmarkRatio], means: &[Mean], metric: Metric) -> Bars {
    let benchmarks = || ratios.chunks(results.schemes.len());
    let has_mean = benchmarks().count() > 1;
    let bars = |scheme: usize| {
        let each = benchmarks().map(|schemes| &schemes[scheme].relative);
        each.chain(has_mean.then_some(&means[scheme].relative)).map(metric.of).collect()
    };
    let names = Vec::from_iter(benchmarks().map(|schemes| schemes[0].benchmark.as_str()));
    let names = labels::of_traces(&names).into_iter().chain(has_mean.then(|| "Mean".to_owned()));
    let chart = Bars::new(&metric.axis(results), names, ratios_by_scheme(results, bars));
    let chart = if metric.name == SPEEDUP.name { chart } else { chart.rising_from(1.0) };
    if has_mean { chart.with_mean() } else { chart }
}

/// A layer for each part of the time, with a value for each scheme. A stack is as high as its scheme's mean.
fn breakdown(results: &Results, runs: &[MergedRun], means: &[Mean]) -> Vec<Series<Option<f64>>> {
    let mean_share = |scheme: &str, part: &str| {
        let mut sum = 0.0;
        let mut weights = 0.0;
        for run in runs.iter().filter(|run| run.scheme == scheme) {
            let cycles = |part: &str| run.figure(&format!("timing.breakdown.{part}"));
            let total: Option<f64> = labels::parts_of_time().map(|(key, ..)| cycles(key)).sum();
            if let Some((cycles, total)) = cycles(part).zip(total.filter(|total| *total > 0.0)) {
                sum += run.weight * cycles / total;
                weights += run.weight;
            }
        }
        (weights > 0.0).then(|| sum / weights)
    };
    let layer = |(part, words, tone)| {
        let height = |(scheme, mean): (&String, &Mean)| {
            Some(mean.relative.cycles? * mean_share(scheme, part)?)
        };
        Series::new(words, results.schemes.iter().zip(means).map(height)).toned(tone)
    };
    labels::parts_of_time().map(layer).collect()
}

fn describe(values: &[(String, String)]) -> String {
    let each: Vec<_> = values.iter().map(|(key, value)| format!("{key} = {value}")).collect();
    each.join(", ")
}

fn at(values: &[(String, String)]) -> String {
    if values.is_empty() { String::new() } else { format!(", at {}", describe(values)) }
}

/// Says so if the charts `by` something are for only some of `count` combinations.
fn note_left_out(page: &mut Page, by: &str, count: usize) {
    if count > MAX_CHARTS {
        page.omission(format!(
            "The charts by {by} are for the first {MAX_CHARTS} of {count} combinations of settings; --csv has them all."
        ));
    }
}
