//! One type for every kind of axis. `plotters` places the values and chooses the ticks.

use std::ops::Range;

use plotters::coord::combinators::{IntoLogRange, LogCoord};
use plotters::coord::ranged1d::{KeyPointHint, NoDefaultFormatting, Ranged, ValueFormatter};
use plotters::coord::types::RangedCoordf64;

use crate::text::{EM, label, unit_for, width_of};

const MOST_TICKS: usize = 7;

/// How an axis spreads its values.
#[derive(Clone, Debug)]
pub enum Scale {
    /// From zero.
    Linear,
    /// Over just the range of the values, so that a small change shows.
    Fitted,
    /// Over the range of these ticks, each with its label.
    LinearAt(Vec<(f64, String)>),
    /// Logarithmic.
    Log,
    /// Logarithmic, with a tick at each of these.
    LogAt(Vec<(f64, String)>),
    /// The first at 0, the second at 1, and so on.
    Names(Vec<String>),
}

#[derive(Clone, Debug)]
pub(crate) struct Axis {
    pub(crate) range: Range<f64>,
    is_log: bool,
    /// Each with its label.
    pub(crate) ticks: Vec<(f64, String)>,
}

impl Scale {
    pub(crate) fn can_show(&self, value: f64) -> bool {
        value.is_finite() && (value > 0.0 || !matches!(self, Self::Log | Self::LogAt(_)))
    }

    /// An axis with room for all of `values`.
    pub(crate) fn over(&self, values: impl IntoIterator<Item = f64>) -> Axis {
        let shown = values.into_iter().filter(|value| self.can_show(*value));
        let (least, most) = shown
            .map(|value| (value, value))
            .reduce(|(least, most), (value, _)| (least.min(value), most.max(value)))
            .unwrap_or((1.0, 1.0));
        match self {
            Self::Linear if most > least.min(0.0) => {
                Axis::linear(least.min(0.0)..most.max(0.0) * 1.04)
            }
            Self::Linear => Axis::linear(0.0..1.0),
            Self::Fitted => {
                // Values that hardly differ are drawn as the flat line that they are.
                let margin = (0.07 * (most - least)).max(0.002 * most.abs()).max(1e-9);
                Axis::linear(least - margin..most + margin)
            }
            Self::LinearAt(ticks) => Axis {
                ticks: ticks.clone(),
                ..Self::Fitted.over(Vec::from_iter(ticks.iter().map(|(tick, _)| *tick)))
            },
            Self::Log => {
                let first = 10f64.powf((least * 0.9).log10().floor());
                let range = first * 0.999..(most * 1.2).max(first * 10.01);
                let ticks = log_coordinates(&range).key_points(MOST_TICKS);
                let ticks = ticks.into_iter().map(|tick| (tick, tick_label(tick, tick, tick)));
                Axis { range, is_log: true, ticks: ticks.collect() }
            }
            Self::LogAt(ticks) => {
                Axis { range: least / 1.3..most * 1.3, is_log: true, ticks: ticks.clone() }
            }
            Self::Names(names) => {
                let ticks =
                    names.iter().enumerate().map(|(place, name)| (place as f64, label(name)));
                Axis {
                    range: -0.5..names.len() as f64 - 0.5,
                    is_log: false,
                    ticks: ticks.collect(),
                }
            }
        }
    }
}

impl Axis {
    pub(crate) fn linear(range: Range<f64>) -> Self {
        let ticks = RangedCoordf64::from(range.clone()).key_points(MOST_TICKS);
        let step = if let [first, second, ..] = ticks[..] {
            second - first
        } else {
            range.end - range.start
        };
        let ticks = ticks.into_iter().map(|tick| (tick, tick_label(tick, step, range.end)));
        Self { ticks: ticks.collect(), range, is_log: false }
    }

    /// The same, with `share` of its length again at its end, for labels.
    pub(crate) fn extended(self, share: f64) -> Self {
        let Range { start, end } = self.range;
        if self.is_log {
            Self { range: start..end * (end / start).powf(share), ..self }
        } else {
            Self::linear(start..end + (end - start) * share)
        }
    }

    pub(crate) fn widest_label(&self) -> u32 {
        self.ticks.iter().map(|(_, label)| width_of(label)).max().unwrap_or(0)
    }

    /// With only as many ticks as have room for their labels side by side in `length`.
    pub(crate) fn thinned(self, length: u32) -> Self {
        let mut ticks = self.ticks.clone();
        let mut free_from = i32::MIN;
        ticks.retain(|(tick, label)| {
            let middle = self.map(tick, (0, length as i32));
            let half = width_of(label) as i32 / 2;
            let has_room = middle - half >= free_from;
            if has_room {
                free_from = middle + half + EM as i32 / 4;
            }
            has_room
        });
        Self { ticks, ..self }
    }
}

fn log_coordinates(range: &Range<f64>) -> LogCoord<f64> {
    range.clone().log_scale().into()
}

/// `value` with the decimals that ticks of this `step` need, in the unit for the `largest` of them.
fn tick_label(value: f64, step: f64, largest: f64) -> String {
    let (unit, suffix) = if value == 0.0 { (1.0, "") } else { unit_for(largest * 1.001) };
    let decimals = (-(step / unit * 1.001).log10().floor()).clamp(0.0, 12.0);
    format!("{:.*}{suffix}", decimals as usize, value / unit)
}

impl Ranged for Axis {
    type FormatOption = NoDefaultFormatting;
    type ValueType = f64;

    fn map(&self, value: &f64, limit: (i32, i32)) -> i32 {
        if self.is_log {
            log_coordinates(&self.range).map(value, limit)
        } else {
            RangedCoordf64::from(self.range.clone()).map(value, limit)
        }
    }

    fn key_points<Hint: KeyPointHint>(&self, hint: Hint) -> Vec<f64> {
        let is_minor = hint.weight().allow_light_points();
        self.ticks.iter().filter(|_| !is_minor).map(|(tick, _)| *tick).collect()
    }

    fn range(&self) -> Range<f64> {
        self.range.clone()
    }
}

impl ValueFormatter<f64> for Axis {
    fn format_ext(&self, value: &f64) -> String {
        let tick = self.ticks.iter().find(|(tick, _)| tick == value);
        tick.map_or_else(String::new, |(_, label)| label.clone())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn labels(scale: &Scale, values: [f64; 2]) -> String {
        Vec::from_iter(scale.over(values).ticks.into_iter().map(|(_, label)| label)).join(" ")
    }

    #[test]
    fn ticks_cover_the_useful_range_with_the_decimals_that_they_need() {
        assert_eq!(labels(&Scale::Fitted, [1.02, 1.11]), "1.02 1.04 1.06 1.08 1.10");
        assert_eq!(labels(&Scale::Linear, [9e3, 45e3]), "0 10k 20k 30k 40k");
        assert_eq!(labels(&Scale::Log, [0.03, 2e4]), "0.01 0.1 1 10 100 1000 10k");
    }
}
