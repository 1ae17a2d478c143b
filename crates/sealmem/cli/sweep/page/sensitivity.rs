//! The charts of a sweep's means along one of its parameters.

use sealmem::Size;
use sealmem::charts::{Bars, Chart, Lines, Page, Scale, Series};
use sealmem::replay::sweep::{Mean, Parameter, Results};

use super::{MAX_CHARTS, RECOVERY_AXIS, TIME, TRAFFIC, at, note_left_out, ratios_by_scheme};
use crate::cli::labels;

const MAX_VALUES_ON_AXIS: usize = 200;

/// A parameter's values along an axis.
struct Values {
    title: String,
    /// Each one's place in the plan, and its label. Numbers are in rising order.
    places: Vec<usize>,
    labels: Vec<String>,
    /// Only values that are quantities have them, and are joined by curves.
    numbers: Option<Vec<f64>>,
}

/// Adds the charts along the parameter at `index`, for the first combinations of the others.
pub(super) fn add(page: &mut Page, results: &Results, index: usize) {
    let parameter = &results.parameters[index];
    page.heading(&format!("Sensitivity to {}", parameter.key));
    let count = parameter.values.len();
    if count > MAX_VALUES_ON_AXIS {
        page.omission(format!(
            "The {count} values of {} are too many to chart; --csv has them all.",
            parameter.key
        ));
        return;
    }
    let values = Values::of(parameter);
    // The last parameter changes fastest, so this one changes every `stride` points.
    let later = &results.parameters[index + 1..];
    let stride: usize = later.iter().map(|parameter| parameter.values.len()).product();
    let starts = (0..results.point_count()).filter(|point| (point / stride).is_multiple_of(count));
    for start in starts.take(MAX_CHARTS) {
        let means = Vec::from_iter(
            values.places.iter().map(|place| results.means_at(start + place * stride)),
        );
        let along = |scheme: usize, figure: &dyn Fn(&Mean) -> Option<f64>| {
            Vec::from_iter(means.iter().map(|at_value| figure(&at_value[scheme])))
        };
        let mut others = means[0][0].parameters.clone();
        others.remove(index);
        let by = format!("by {}{}", parameter.key, at(&others));

        for metric in [TIME, TRAFFIC] {
            let ratios = |scheme| along(scheme, &|mean| (metric.of)(&mean.relative));
            let axis = metric.axis(results);
            let chart: Chart = if values.numbers.is_some() {
                values
                    .curves(
                        (&axis, Scale::Fitted),
                        ratios_by_scheme(results, |scheme| values.points(ratios(scheme))),
                    )
                    .into()
            } else {
                values.bars(&axis, ratios_by_scheme(results, ratios)).rising_from(1.0).into()
            };
            page.figure(
                &format!("Mean {} {by}", metric.name),
                "Geometric means over the traces.",
                chart,
            );
        }

        let times = (0..results.schemes.len()).map(|scheme| {
            (results.label(scheme), along(scheme, &|mean| mean.worst_recovery_seconds))
        });
        let chart: Chart = if values.numbers.is_some() {
            let curves =
                times.map(|(label, times)| Series::of_scheme(&label, values.points(times)));
            values.curves((RECOVERY_AXIS, Scale::Log), curves.collect()).into()
        } else {
            let bars = times.map(|(label, times)| Series::of_scheme(&label, times));
            values.bars(RECOVERY_AXIS, bars.collect()).logarithmic().into()
        };
        let caption = "The longest over the traces. A scheme that needs no time, or has no recovery, is left out.";
        page.figure(&format!("Recovery time {by}"), caption, chart);
    }
    note_left_out(page, &parameter.key, results.point_count() / count);
}

impl Values {
    fn of(parameter: &Parameter) -> Self {
        let numbers: Option<Vec<f64>> =
            parameter.values.iter().map(|value| number(value)).collect();
        let mut numbers = numbers.filter(|_| parameter.key != "seed");
        let mut places = Vec::from_iter(0..parameter.values.len());
        if let Some(numbers) = &mut numbers {
            places.sort_by(|left, right| numbers[*left].total_cmp(&numbers[*right]));
            numbers.sort_by(f64::total_cmp);
        }
        let labels =
            places.iter().map(|place| labels::of_value(&parameter.values[*place])).collect();
        Self { title: labels::of_key(&parameter.key), places, labels, numbers }
    }

    fn points(&self, figures: Vec<Option<f64>>) -> Vec<(f64, f64)> {
        self.numbers
            .iter()
            .flatten()
            .zip(figures)
            .filter_map(|(x, figure)| Some((*x, figure?)))
            .collect()
    }

    /// Values that span a wide range, as sizes do, are on a logarithmic axis.
    fn curves(&self, y: (&str, Scale), series: Vec<Series<(f64, f64)>>) -> Lines {
        let ticks = Vec::from_iter(self.numbers.iter().flatten().copied().zip(self.labels.clone()));
        let is_wide =
            matches!(ticks[..], [(least, _), .., (most, _)] if least > 0.0 && most >= 8.0 * least);
        Lines::new(
            (&self.title, if is_wide { Scale::LogAt(ticks) } else { Scale::LinearAt(ticks) }),
            y,
            series,
        )
    }

    fn bars(&self, axis: &str, series: Vec<Series<Option<f64>>>) -> Bars {
        Bars::new(axis, &self.labels, series).along(&self.title)
    }
}

/// A plain number, or a size in bytes.
fn number(value: &str) -> Option<f64> {
    value.parse().ok().or_else(|| value.parse().ok().map(|size: Size| size.0 as f64))
}
