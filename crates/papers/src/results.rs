//! The figures of runs, their means, and the sentences about them that make up a reason.
//!
//! A figure that a run lacks is NaN, which means and charts leave out.

use sealmem_charts::{Bars, Series};
use sealmem_replay::Run;

use crate::claim::{Unit, percent};

/// A cause that adds less than this share of the time is not named.
const LEAST_ADDED_TIME: f64 = 0.001;

/// The runs of several workloads.
pub(super) struct Results {
    pub(super) names: Vec<String>,
    /// For each workload, a run for each scheme.
    pub(super) runs: Vec<Vec<Run>>,
}

impl Results {
    /// `figure` of each workload's runs.
    pub(super) fn each(&self, figure: impl Fn(&[Run]) -> f64) -> Vec<f64> {
        self.runs.iter().map(|runs| figure(runs)).collect()
    }

    /// `figure` of `scheme` over that of `baseline`, for each workload.
    pub(super) fn ratios(
        &self,
        figure: fn(&Run) -> f64,
        scheme: usize,
        baseline: usize,
    ) -> Vec<f64> {
        self.each(|runs| figure(&runs[scheme]) / figure(&runs[baseline]))
    }

    /// A chart with bars for each workload and for the mean. See [`series_with_mean`].
    pub(super) fn bars(
        &self,
        title: &str,
        series: impl IntoIterator<Item = Series<Option<f64>>>,
    ) -> Bars {
        Bars::new(title, self.names.iter().map(String::as_str).chain(["Mean"]), series).with_mean()
    }

    /// A sentence with the least and the greatest of `figures`, which has one for each workload.
    pub(super) fn describe_spread(&self, figures: &[f64], unit: Unit) -> String {
        let mut order: Vec<_> =
            (0..figures.len()).filter(|index| figures[*index].is_finite()).collect();
        order.sort_by(|one, other| figures[*one].total_cmp(&figures[*other]));
        let [least, .., greatest] = order[..] else { return String::new() };
        let describe =
            |index: usize| format!("{} on {}", unit.format(figures[index]), self.names[index]);
        format!("The figure ranges from {} to {}. ", describe(least), describe(greatest))
    }
}

/// A sentence with the two causes that add most to the time of `scheme` beside `baseline`, averaged over
/// `workloads`.
pub(super) fn describe_added_time(
    workloads: &[Vec<Run>],
    scheme: usize,
    baseline: usize,
) -> String {
    struct Cause {
        name: &'static str,
        added: f64,
    }
    let mut causes: Vec<Cause> = Vec::new();
    for runs in workloads {
        let Some(timing) = &runs[scheme].timing else { continue };
        let Some(base) = &runs[baseline].timing else { continue };
        for (index, (name, cycles)) in timing.breakdown.parts().into_iter().enumerate() {
            if index == causes.len() {
                causes.push(Cause { name, added: 0.0 });
            }
            let (_, base_cycles) = base.breakdown.parts()[index];
            let added = (cycles as f64 - base_cycles as f64) / base.cycles.max(1) as f64;
            causes[index].added += added / workloads.len() as f64;
        }
    }
    causes.sort_by(|one, other| other.added.total_cmp(&one.added));
    let mut largest = Vec::new();
    for cause in causes.iter().take(2).filter(|cause| cause.added >= LEAST_ADDED_TIME) {
        largest.push(format!("{} ({})", cause.name, percent(cause.added)));
    }
    if largest.is_empty() {
        return String::new();
    }
    let baseline = &workloads[0][baseline].scheme;
    format!("Over the time of {baseline}, the breakdown grows most in {}. ", largest.join(" and "))
}

/// A bar for each workload, and a last one for their `mean`.
pub(super) fn series_with_mean(name: &str, figures: &[f64], mean: f64) -> Series<Option<f64>> {
    Series::of_scheme(name, figures.iter().copied().chain([mean]).map(Some))
}

pub(super) fn cycles(run: &Run) -> f64 {
    run.timing.as_ref().map_or(f64::NAN, |timing| timing.cycles as f64)
}

pub(super) fn slowdown(run: &Run) -> f64 {
    run.timing.as_ref().and_then(|timing| timing.slowdown).unwrap_or(f64::NAN)
}

pub(super) fn write_latency(run: &Run) -> f64 {
    run.timing.as_ref().and_then(|timing| timing.mean_write_latency).unwrap_or(f64::NAN)
}

pub(super) fn hit_rate(run: &Run) -> f64 {
    run.metadata_cache.hit_rate.unwrap_or(f64::NAN)
}

/// The lines that the engine was asked to read or write.
pub(super) fn requests(run: &Run) -> f64 {
    (run.reads + run.writes) as f64
}

/// The mean for shares and counts, which may be 0.
pub(super) fn mean(figures: &[f64]) -> f64 {
    let known: Vec<_> = figures.iter().filter(|figure| figure.is_finite()).collect();
    known.iter().copied().sum::<f64>() / known.len() as f64
}

/// The mean for ratios.
pub(super) fn geometric_mean(ratios: &[f64]) -> f64 {
    mean(&Vec::from_iter(ratios.iter().map(|ratio| ratio.ln()))).exp()
}

pub(super) fn greatest(figures: &[f64]) -> f64 {
    figures.iter().copied().fold(f64::NAN, f64::max)
}

#[cfg(feature = "network")]
pub(super) fn median(samples: impl IntoIterator<Item = f64>) -> f64 {
    let mut samples = Vec::from_iter(samples);
    samples.sort_by(f64::total_cmp);
    samples.get(samples.len() / 2).copied().unwrap_or(f64::NAN)
}

/// A time of the host, in a unit that suits it.
#[cfg(feature = "network")]
pub(super) fn describe_seconds(seconds: f64) -> String {
    if seconds < 1e-3 {
        format!("{:.0} µs", seconds * 1e6)
    } else {
        format!("{:.1} ms", seconds * 1e3)
    }
}
