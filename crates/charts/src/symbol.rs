//! Hatched bars and shaped markers, which `plotters` lacks.

use std::f64::consts::TAU;

use plotters::element::{Drawable, PointCollection};
use plotters::prelude::*;
use plotters_backend::{BackendCoord, DrawingErrorKind};

use crate::palette::{INK, Look, PATTERNS};

pub(crate) const CURVE_WIDTH: u32 = 4;
const OUTLINE_WIDTH: u32 = 2;
pub(crate) const MARKER_RADIUS: f64 = 11.0;
/// A bar that is narrower than this has no room for a hatching or an outline.
const NARROWEST_HATCHED: i32 = 7;

/// A set of parallel lines.
#[derive(Clone, Copy)]
enum Hatch {
    Rising,
    Falling,
    Level,
    Upright,
}

/// Each pattern's sets of lines, and the distance between them.
const HATCHINGS: [(&[Hatch], usize); PATTERNS] = [
    (&[], 1),
    (&[Hatch::Rising], 20),
    (&[Hatch::Falling], 20),
    (&[Hatch::Rising, Hatch::Falling], 22),
    (&[Hatch::Level], 16),
    (&[Hatch::Rising], 10),
    (&[Hatch::Level, Hatch::Upright], 13),
    (&[Hatch::Upright], 11),
];

/// Each pattern's marker is a regular polygon: its corners, and the turn from pointing upwards.
const MARKERS: [(u32, f64); PATTERNS] =
    [(16, 0.0), (4, 0.125), (3, 0.0), (4, 0.0), (3, 0.5), (5, 0.0), (3, 0.25), (3, 0.75)];

/// One mark of a series, in a plot or in its legend.
#[derive(Clone, Debug)]
pub(crate) struct Symbol<Point> {
    pub(crate) shape: Shape,
    pub(crate) look: Look,
    pub(crate) ends: [Point; 2],
}

/// What is drawn between a symbol's ends.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Shape {
    /// A rectangle with those corners.
    Bar,
    /// A piece of a curve, which may have no length, with a marker in its middle.
    Marker,
}

type Drawn<Backend> = Result<(), DrawingErrorKind<<Backend as DrawingBackend>::ErrorType>>;

impl<'a, Point> PointCollection<'a, Point> for &'a Symbol<Point> {
    type Point = &'a Point;
    type IntoIter = &'a [Point];

    fn point_iter(self) -> Self::IntoIter {
        &self.ends
    }
}

impl<Point, Backend: DrawingBackend> Drawable<Backend> for Symbol<Point> {
    fn draw<I: Iterator<Item = BackendCoord>>(
        &self,
        mut ends: I,
        backend: &mut Backend,
        _: (u32, u32),
    ) -> Drawn<Backend> {
        let (Some(from), Some(to)) = (ends.next(), ends.next()) else { return Ok(()) };
        match self.shape {
            Shape::Bar => draw_bar(backend, self.look, from, to),
            Shape::Marker => draw_marker(backend, self.look, from, to),
        }
    }
}

fn draw_bar<Backend: DrawingBackend>(
    backend: &mut Backend,
    look: Look,
    from: BackendCoord,
    to: BackendCoord,
) -> Drawn<Backend> {
    let left = from.0.min(to.0);
    let top = from.1.min(to.1);
    let right = from.0.max(to.0);
    let bottom = from.1.max(to.1);
    if top == bottom {
        return Ok(());
    }
    backend.draw_rect((left, top), (right, bottom), &look.colour.filled(), true)?;
    if right - left < NARROWEST_HATCHED {
        return Ok(());
    }
    let ink = if look.is_dark() { WHITE } else { INK }.stroke_width(OUTLINE_WIDTH);
    let (hatches, pitch) = HATCHINGS[look.pattern];
    for hatch in hatches {
        for [start, end] in hatch.lines(right - left, bottom - top, pitch) {
            backend.draw_line(
                (left + start.0, top + start.1),
                (left + end.0, top + end.1),
                &ink,
            )?;
        }
    }
    let outline =
        [(left, top), (right, top), (right, bottom), (left, bottom), (left, top), (right, top)];
    backend.draw_path(outline, &INK.stroke_width(OUTLINE_WIDTH))
}

fn draw_marker<Backend: DrawingBackend>(
    backend: &mut Backend,
    look: Look,
    from: BackendCoord,
    to: BackendCoord,
) -> Drawn<Backend> {
    if from != to {
        backend.draw_line(from, to, &look.line_colour().stroke_width(CURVE_WIDTH))?;
    }
    let middle = ((from.0 + to.0) / 2, (from.1 + to.1) / 2);
    let (corners, turn) = MARKERS[look.pattern];
    // Fewer corners need a longer radius for the same area.
    let radius = MARKER_RADIUS * (0.75 + 1.3 / f64::from(corners));
    let corner = |number: u32| {
        let (sine, cosine) = (TAU * (turn + f64::from(number) / f64::from(corners))).sin_cos();
        (middle.0 + (radius * sine).round() as i32, middle.1 - (radius * cosine).round() as i32)
    };
    backend.fill_polygon((0..corners).map(corner), &look.colour.filled())?;
    backend.draw_path((0..corners + 2).map(corner), &INK.stroke_width(OUTLINE_WIDTH))
}

impl Hatch {
    /// The ends of its lines in a rectangle, from the top left corner.
    fn lines(self, width: i32, height: i32, pitch: usize) -> Vec<[BackendCoord; 2]> {
        let offsets = |length: i32| (pitch as i32 / 2..length).step_by(pitch);
        // On a rising line, x + y is constant.
        let rising = offsets(width + height)
            .map(|sum| [(sum - height).max(0), sum.min(width)].map(|x| (x, sum - x)));
        match self {
            Self::Rising => rising.collect(),
            Self::Falling => rising.map(|ends| ends.map(|(x, y)| (width - x, y))).collect(),
            Self::Level => offsets(height).map(|y| [(0, y), (width, y)]).collect(),
            Self::Upright => offsets(width).map(|x| [(x, 0), (x, height)]).collect(),
        }
    }
}
