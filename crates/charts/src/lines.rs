//! Charts of one quantity along another: curves, and stacked columns.

use plotters::prelude::*;

use crate::axis::Scale;
use crate::series::{Series, legend_of};
use crate::sheet::{self, ABOVE_PLOT, PLOT_HEIGHT, Side};
use crate::symbol::{CURVE_WIDTH, MARKER_RADIUS, Shape, Symbol};
use crate::{Error, Width};

/// A curve with more points than this has markers on only some of them.
const MOST_MARKERS: usize = 10;
/// More curves than this need a page's width.
const MOST_CURVES_IN_COLUMN: usize = 12;

/// A curve for each series.
#[derive(Clone, Debug)]
pub struct Lines {
    x: (String, Scale),
    y: (String, Scale),
    series: Vec<Series<(f64, f64)>>,
}

impl Lines {
    /// Each axis has a title and a scale. A point that a scale cannot show is left out.
    pub fn new(
        x: (&str, Scale),
        y: (&str, Scale),
        series: impl IntoIterator<Item = Series<(f64, f64)>>,
    ) -> Self {
        let mut series = Vec::from_iter(series);
        for curve in &mut series {
            curve.values.retain(|point| x.1.can_show(point.0) && y.1.can_show(point.1));
        }
        series.retain(|curve| !curve.values.is_empty());
        Self { x: (x.0.to_owned(), x.1), y: (y.0.to_owned(), y.1), series }
    }

    pub(crate) fn svg(&self, width: Option<Width>) -> Result<Option<String>, Error> {
        if self.series.is_empty() {
            return Ok(None);
        }
        let width = width.unwrap_or(if self.series.len() <= MOST_CURVES_IN_COLUMN {
            Width::Column
        } else {
            Width::Page
        });
        let points = || self.series.iter().flat_map(|curve| &curve.values);
        let x = Side::below(self.x.1.over(points().map(|point| point.0)), &self.x.0);
        let y = Side::left(self.y.1.over(points().map(|point| point.1)), &self.y.0);
        let legend = legend_of(&self.series);
        sheet::draw(
            width.units(),
            ABOVE_PLOT + PLOT_HEIGHT + x.room,
            &legend,
            Shape::Marker,
            |area| {
                let mut plot = sheet::frame(area, x, y)?;
                for (curve, (_, look)) in self.series.iter().zip(&legend) {
                    let stroke = look.line_colour().stroke_width(CURVE_WIDTH);
                    plot.draw_series(LineSeries::new(curve.values.iter().copied(), stroke))?;
                }
                let mut taken = Vec::new();
                for (place, (curve, &(_, look))) in self.series.iter().zip(&legend).enumerate() {
                    // Each long curve starts its markers elsewhere, so that one does not hide another's.
                    let step = curve.values.len().div_ceil(MOST_MARKERS);
                    for point in curve.values.iter().skip(place * step / legend.len()).step_by(step)
                    {
                        let aside = if step == 1 {
                            dodge(plot.backend_coord(point), &mut taken)
                        } else {
                            0
                        };
                        let marker = Symbol { shape: Shape::Marker, look, ends: [(aside, 0); 2] };
                        plot.plotting_area().draw(&(EmptyElement::at(*point) + marker))?;
                    }
                }
                Ok(())
            },
        )
    }
}

/// How far a marker at `(x, y)` must move sideways so as not to cover any of those that have `taken` their places.
fn dodge((x, y): (i32, i32), taken: &mut Vec<(i32, i32)>) -> i32 {
    let radius = MARKER_RADIUS as i32;
    let is_free = |aside: &i32| {
        taken.iter().all(|other| (x + aside - other.0).abs().max((y - other.1).abs()) > radius / 2)
    };
    let aside = [0, 3 * radius / 2, -3 * radius / 2].into_iter().find(is_free).unwrap_or(0);
    taken.push((x + aside, y));
    aside
}

/// Columns of one width, side by side from zero, each a stack of a value from every series.
#[derive(Clone, Debug)]
pub struct Columns {
    /// The title of the horizontal axis.
    pub x_title: &'static str,
    /// The title of the vertical axis.
    pub y_title: &'static str,
    /// The width of a column, in the units of the horizontal axis.
    pub width: f64,
    /// The layers of the stacks, from the bottom. Each has a value for each column.
    pub series: Vec<Series<f64>>,
}

impl Columns {
    pub(crate) fn svg(&self, width: Option<Width>) -> Result<Option<String>, Error> {
        let mut layers = self.series.clone();
        layers.retain(|layer| layer.values.iter().any(|value| *value > 0.0));
        let Some(count) = layers.iter().map(|layer| layer.values.len()).min() else {
            return Ok(None);
        };
        // The height of the lowest so many layers of a column.
        let height = |column: usize, lowest: usize| {
            layers[..lowest].iter().map(|layer| layer.values[column]).sum::<f64>()
        };
        let x = Side::below(Scale::Linear.over([self.width * count as f64]), self.x_title);
        let y = Side::left(
            Scale::Linear.over((0..count).map(|column| height(column, layers.len()))),
            self.y_title,
        );
        let legend = legend_of(&layers);
        let width = width.unwrap_or(Width::Column).units();
        sheet::draw(width, ABOVE_PLOT + PLOT_HEIGHT + x.room, &legend, Shape::Bar, |area| {
            let mut plot = sheet::frame(area, x, y)?;
            for (place, &(_, look)) in legend.iter().enumerate() {
                plot.draw_series((0..count).map(|column| {
                    let left = column as f64 * self.width;
                    let ends = [
                        (left, height(column, place)),
                        (left + self.width, height(column, place + 1)),
                    ];
                    Symbol { shape: Shape::Bar, look, ends }
                }))?;
            }
            Ok(())
        })
    }
}
