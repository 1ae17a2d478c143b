//! The values that a chart draws in one look.

use crate::Tone;
use crate::palette::{self, Look};
use crate::text::label;

/// Values that share a look, and a name in the legend.
#[derive(Clone, Debug)]
pub struct Series<T> {
    name: String,
    pub(crate) values: Vec<T>,
    tone: Tone,
}

impl<T> Series<T> {
    /// A series in the look for its place in the chart.
    pub fn new(name: impl ToString, values: impl IntoIterator<Item = T>) -> Self {
        Self {
            name: label(&name.to_string()),
            values: values.into_iter().collect(),
            tone: Tone::Next,
        }
    }

    /// A series in [its scheme's look](Tone::of_scheme).
    pub fn of_scheme(label: &str, values: impl IntoIterator<Item = T>) -> Self {
        Self::new(label, values).toned(Tone::of_scheme(label))
    }

    /// With another look.
    pub fn toned(self, tone: Tone) -> Self {
        Self { tone, ..self }
    }
}

/// The name and the look of each series.
pub(crate) fn legend_of<T>(all: &[Series<T>]) -> Vec<(&str, Look)> {
    let names = all.iter().map(|series| series.name.as_str());
    names.zip(palette::looks(all.iter().map(|series| series.tone))).collect()
}
