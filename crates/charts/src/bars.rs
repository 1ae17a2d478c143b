//! Vertical bars, in groups or in stacks.

use std::f64::consts::FRAC_1_SQRT_2;
use std::ops::Range;

use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, VPos};

use crate::axis::{Axis, Scale};
use crate::groups::headings;
use crate::palette::{self, INK, Look};
use crate::series::{Series, legend_of};
use crate::sheet::{self, ABOVE_PLOT, Area, Drawn, LINE, PLOT_HEIGHT, Plot, RIGHT_OF_PLOT, Side};
use crate::symbol::{Shape, Symbol};
use crate::text::{self, EM, label, three_figures, width_of};
use crate::{Error, Tone, Width};

/// The share of a category's slot that its bars fill.
const FILLED: f64 = 0.78;
/// The widths of a bar, in the sheet's units.
const BAR_WIDTHS: Range<f64> = 15.0..110.0;
/// The closest that slanted labels can stand.
const NARROWEST_SLOT: f64 = 1.6 * EM as f64;

/// A group of bars for each category, with one from each series; or one stack of them. Categories that do not fit side
/// by side go on in another row.
#[derive(Clone, Debug)]
pub struct Bars {
    title: String,
    categories: Vec<String>,
    /// The title of their axis.
    category_title: String,
    /// The looks of the categories, if those and not the series decide.
    category_looks: Option<Vec<Look>>,
    series: Vec<Series<Option<f64>>>,
    scale: Scale,
    is_stacked: bool,
    /// Where the bars start.
    base: f64,
    reference: Option<f64>,
    /// The categories that have a line before them, each with any heading for those that follow.
    dividers: Vec<(usize, String)>,
}

/// One bar, or one layer of a stack.
struct Bar {
    series: usize,
    start: f64,
    end: f64,
}

impl Bars {
    /// Each series has a value for each category, or `None`. `title` is that of the values' axis.
    pub fn new(
        title: &str,
        categories: impl IntoIterator<Item = impl ToString>,
        series: impl IntoIterator<Item = Series<Option<f64>>>,
    ) -> Self {
        let has_bars =
            |series: &Series<Option<f64>>| series.values.iter().flatten().any(|value| *value > 0.0);
        Self {
            title: title.to_owned(),
            categories: categories.into_iter().map(|name| label(&name.to_string())).collect(),
            category_title: String::new(),
            category_looks: None,
            series: series.into_iter().filter(has_bars).collect(),
            scale: Scale::Linear,
            is_stacked: false,
            base: 0.0,
            reference: None,
            dividers: Vec::new(),
        }
    }

    /// One bar for each scheme, in [that scheme's look](Tone::of_scheme).
    pub fn of_schemes(
        title: &str,
        labels: &[String],
        values: impl IntoIterator<Item = Option<f64>>,
    ) -> Self {
        let looks = palette::looks(labels.iter().map(|label| Tone::of_scheme(label)));
        Self {
            category_looks: Some(looks),
            ..Self::new(title, labels, [Series::new(title, values)])
        }
    }

    /// With a `title` under the categories.
    pub fn along(self, title: &str) -> Self {
        Self { category_title: title.to_owned(), ..self }
    }

    /// With the bars of each category on top of each other.
    pub fn stacked(self) -> Self {
        Self { is_stacked: true, ..self }
    }

    /// With the categories set apart by group, if they are many. `groups` has a name for each category.
    pub fn grouped(self, groups: &[&str]) -> Self {
        Self { dividers: headings(groups), ..self }
    }

    /// With the last category set apart, as the mean of the others.
    pub fn with_mean(mut self) -> Self {
        self.dividers.push((self.categories.len().saturating_sub(1), String::new()));
        self
    }

    /// With a logarithmic axis.
    pub fn logarithmic(self) -> Self {
        Self { scale: Scale::Log, ..self }
    }

    /// With a dashed line at `value`, such as a baseline's.
    pub fn against(self, value: f64) -> Self {
        Self { reference: Some(value), ..self }
    }

    /// With bars that start at `base`, so that small overheads show. If one is over twice that, they start at zero
    /// and `base` is a dashed line.
    pub fn rising_from(self, base: f64) -> Self {
        let mut values = self.series.iter().flat_map(|series| series.values.iter().flatten());
        if values.any(|value| *value > 2.0 * base) {
            self.against(base)
        } else {
            Self { base, ..self }
        }
    }

    fn bars_of(&self, category: usize) -> Vec<Bar> {
        let mut bars = Vec::new();
        let mut top = 0.0;
        for (series, Series { values, .. }) in self.series.iter().enumerate() {
            let value = values.get(category).copied().flatten();
            let Some(value) = value.filter(|value| self.scale.can_show(*value)) else { continue };
            if self.is_stacked {
                bars.push(Bar { series, start: top, end: top + value });
                top += value;
            } else {
                bars.push(Bar { series, start: self.base, end: value });
            }
        }
        bars
    }

    /// How many bars stand side by side in a category.
    fn abreast(&self) -> usize {
        if self.is_stacked { 1 } else { self.series.len() }
    }

    fn value_axis(&self) -> Axis {
        let bars = (0..self.categories.len()).flat_map(|category| self.bars_of(category));
        let ends = Vec::from_iter(bars.map(|bar| bar.end).chain(self.reference));
        let axis = if self.base == 0.0 {
            self.scale.over(ends)
        } else {
            let least = ends.iter().copied().fold(self.base, f64::min);
            let mut range = Scale::Fitted.over(ends.into_iter().chain([self.base])).range;
            if least == self.base {
                range.start = self.base;
            }
            Axis::linear(range)
        };
        let has_headings = self.dividers.iter().any(|(_, heading)| !heading.is_empty());
        let rows_of_text = u8::from(self.abreast() == 1) + u8::from(has_headings);
        axis.extended(0.09 * f64::from(rows_of_text))
    }

    pub(crate) fn svg(&self, width: Option<Width>) -> Result<Option<String>, Error> {
        if self.series.is_empty() || self.categories.is_empty() {
            return Ok(None);
        }
        let count = self.categories.len();
        let mut left = Side::left(self.value_axis(), &self.title).room;
        let narrowest_slot =
            (self.abreast() as f64 * BAR_WIDTHS.start / FILLED).max(NARROWEST_SLOT);
        let length =
            |width: Width, left: u32| f64::from(width.units().saturating_sub(left + RIGHT_OF_PLOT));
        let most_in_row = |width| ((length(width, left) / narrowest_slot) as usize).max(1);
        let width = width.unwrap_or(if count <= most_in_row(Width::Column) {
            Width::Column
        } else {
            Width::Page
        });
        let rows = count.div_ceil(most_in_row(width));
        let in_row = count.div_ceil(rows);

        let slot = length(width, left) / in_row as f64;
        let widths = Vec::from_iter(self.categories.iter().map(|name| f64::from(width_of(name))));
        let widest = widths.iter().copied().fold(0.0, f64::max);
        let overlaps = |pair: &[f64]| (pair[0] + pair[1]) / 2.0 + f64::from(EM / 2) > slot;
        let overhangs = widths[count - 1] > slot + f64::from(RIGHT_OF_PLOT)
            || widths[0] > slot + f64::from(left);
        let is_slanted = overhangs || widths.windows(2).any(overlaps);
        let mut below = Side::below(Axis::linear(0.0..1.0), &self.category_title).room;
        if is_slanted {
            below += (widest * FRAC_1_SQRT_2) as u32 + EM - LINE + 4;
            // A slanted label reaches to the left, and must stay on the sheet.
            let reach = |(place, width): (usize, &f64)| {
                width * FRAC_1_SQRT_2 - ((place % in_row) as f64 + 0.4) * slot
            };
            left =
                left.max(widths.iter().enumerate().map(reach).fold(0.0, f64::max) as u32 + EM / 2);
        }
        let row = Row {
            slots: in_row,
            slot: length(width, left) / in_row as f64,
            left,
            below,
            is_slanted,
        };

        let legend = legend_of(&self.series);
        let looks = Vec::from_iter(legend.iter().map(|(_, look)| *look));
        let shown = if legend.len() > 1 { &legend[..] } else { &[] };
        let height = rows as u32 * (ABOVE_PLOT + PLOT_HEIGHT + below);
        sheet::draw(width.units(), height, shown, Shape::Bar, |area| {
            let areas = area.split_evenly((rows, 1));
            for (first, area) in (0..count).step_by(in_row).zip(&areas) {
                self.draw_row(area, first..count.min(first + in_row), &row, &looks)?;
            }
            Ok(())
        })
    }

    fn draw_row(
        &self,
        area: &Area<'_>,
        categories: Range<usize>,
        row: &Row,
        looks: &[Look],
    ) -> Drawn<()> {
        let mut x = Scale::Names(self.categories.clone()).over([]);
        x.range = categories.start as f64 - 0.5..(categories.start + row.slots) as f64 - 0.5;
        x.ticks = x.ticks[categories.clone()].to_vec();
        if row.is_slanted {
            x.ticks.iter_mut().for_each(|(_, label)| label.clear());
        }
        let across = x.range.clone();
        let y = self.value_axis();
        let up = y.range.clone();
        let below = Side { room: row.below, ..Side::below(x, &self.category_title) };
        let mut plot =
            sheet::frame(area, below, Side { room: row.left, ..Side::left(y, &self.title) })?;

        let bar_width = (FILLED / self.abreast() as f64).min(BAR_WIDTHS.end / row.slot);
        let has_values = self.abreast() == 1
            && categories
                .clone()
                .filter_map(|category| self.value_of(category))
                .all(|(_, text)| f64::from(width_of(&text)) < row.slot);
        for category in categories.clone() {
            let middle = category as f64;
            for bar in self.bars_of(category) {
                let place = if self.is_stacked { 0 } else { bar.series };
                let left = middle + (place as f64 - self.abreast() as f64 / 2.0) * bar_width;
                let look =
                    self.category_looks.as_ref().map_or(looks[bar.series], |looks| looks[category]);
                let ends = [(left, bar.start.max(up.start)), (left + bar_width, bar.end)];
                plot.plotting_area().draw(&Symbol { shape: Shape::Bar, look, ends })?;
            }
            if let Some((top, text)) = self.value_of(category).filter(|_| has_values) {
                write(
                    &plot,
                    (middle, top),
                    (0, -1),
                    &text,
                    text::style(HPos::Center, VPos::Bottom),
                )?;
            }
            if row.is_slanted {
                write(
                    &plot,
                    (middle, up.start),
                    (4, EM as i32 / 2),
                    &self.categories[category],
                    sheet::slanted(),
                )?;
            }
        }

        for (start, heading) in self.dividers.iter().filter(|(start, _)| categories.contains(start))
        {
            let edge = *start as f64 - 0.5;
            if *start > categories.start {
                let height =
                    if heading.is_empty() { PLOT_HEIGHT } else { PLOT_HEIGHT - EM * 3 / 2 };
                let line =
                    PathElement::new([(0, 0), (0, -(height as i32))], INK.mix(0.5).stroke_width(2));
                plot.plotting_area().draw(&(EmptyElement::at((edge, up.start)) + line))?;
            }
            let later = self.dividers.iter().map(|(other, _)| *other).filter(|other| other > start);
            let slots = (later.fold(categories.end, usize::min) - start) as f64;
            if !heading.is_empty() && f64::from(width_of(heading)) < (slots + 0.8) * row.slot {
                write(
                    &plot,
                    (edge + slots / 2.0, up.end),
                    (0, 0),
                    heading,
                    text::style(HPos::Center, VPos::Top),
                )?;
            }
        }
        if self.base > up.start {
            plot.draw_series(LineSeries::new(
                [(across.start, self.base), (across.end, self.base)],
                INK.stroke_width(2),
            ))?;
        }
        if let Some(value) = self.reference {
            let ends = [(across.start, value), (across.end, value)];
            plot.draw_series(DashedLineSeries::new(ends, 12, 8, INK.stroke_width(2)))?;
        }
        Ok(())
    }

    /// The top of a category's one bar or stack, and the number to write there.
    fn value_of(&self, category: usize) -> Option<(f64, String)> {
        let Bar { start, end, .. } = self.bars_of(category).pop()?;
        let mut values = self.series.iter().flat_map(|series| series.values.iter().flatten());
        let are_small_counts = values.all(|value| value.fract() == 0.0 && *value < 1e4);
        Some((end.max(start), if are_small_counts { end.to_string() } else { three_figures(end) }))
    }
}

/// The measures of a row of categories.
struct Row {
    /// How many categories it has room for, and the width of each.
    slots: usize,
    slot: f64,
    /// The room beside its plot.
    left: u32,
    below: u32,
    is_slanted: bool,
}

/// Writes `text` at an `offset` from a `point` of the plot.
fn write(
    plot: &Plot<'_, '_>,
    point: (f64, f64),
    offset: (i32, i32),
    text: &str,
    style: TextStyle<'_>,
) -> Drawn<()> {
    plot.plotting_area()
        .draw(&(EmptyElement::at(point) + Text::new(text.to_owned(), offset, style)))
}
