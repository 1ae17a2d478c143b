//! What all charts share: the sheet, its legend and the frame of a plot.

use plotters::coord::Shift;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, VPos};

use crate::axis::Axis;
use crate::palette::{INK, Look, rgb};
use crate::symbol::{Shape, Symbol};
use crate::text::{self, EM, printable, width_of};
use crate::{Error, Figure, Width};

pub(crate) type Drawn<T> = Result<T, DrawingAreaErrorKind<std::io::Error>>;
pub(crate) type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;
pub(crate) type Plot<'a, 'b> = ChartContext<'a, SVGBackend<'b>, Cartesian2d<Axis, Axis>>;

/// `plotters` draws on whole units, so a unit is a quarter of a point.
const UNITS_PER_POINT: u32 = 4;
/// The height of a plot, without its labels.
pub(crate) const PLOT_HEIGHT: u32 = 420;
pub(crate) const ABOVE_PLOT: u32 = EM * 2 / 3;
pub(crate) const RIGHT_OF_PLOT: u32 = EM / 2;
/// The room for a row of labels or a title, beside a plot.
pub(crate) const LINE: u32 = EM * 3 / 2;
const TICK: u32 = 8;
const GRID: RGBColor = rgb(0xdddddd);
/// `plotters` spaces the rows of a legend so.
const LEGEND_ROW: u32 = 47;
const LEGEND_SYMBOL: i32 = 46;
/// The room for that symbol, and the gap before the next column.
const LEGEND_GAPS: [u32; 2] = [56, 22];

impl Width {
    pub(crate) fn units(self) -> u32 {
        let points = match self {
            Self::Column => 240,
            Self::Page => 504,
        };
        points * UNITS_PER_POINT
    }
}

/// A white sheet with a legend of `entries` on top, and below that `height` units for `draw`.
pub(crate) fn draw(
    width: u32,
    height: u32,
    entries: &[(&str, Look)],
    shape: Shape,
    draw: impl FnOnce(&Area<'_>) -> Drawn<()>,
) -> Result<Option<String>, Error> {
    let fits = |rows: &usize| entries.chunks(*rows).map(legend_width).sum::<u32>() <= width;
    let rows = (1..entries.len()).find(fits).unwrap_or(entries.len());
    let legend_height = rows as u32 * LEGEND_ROW;
    let height = height + legend_height;

    let mut svg = String::new();
    let fill = || -> Drawn<()> {
        let whole = SVGBackend::with_string(&mut svg, (width, height)).into_drawing_area();
        whole.fill(&WHITE)?;
        let (above, below) = whole.split_vertically(legend_height);
        draw_legend(&above, entries, rows, shape)?;
        draw(&below)?;
        whole.present()
    };
    fill().map_err(|error| Error(error.to_string()))?;

    // `plotters` has no units of length, and turns text only by right angles.
    let points = |units: u32| f64::from(units) / f64::from(UNITS_PER_POINT);
    let in_units = format!(r#"<svg width="{width}" height="{height}""#);
    let in_points = format!(
        r#"{}width="{}pt" height="{}pt""#,
        Figure::SVG_START,
        points(width),
        points(height)
    );
    Ok(Some(
        svg.replacen(&in_units, &in_points, 1)
            .replace(r#"transform="rotate(90,"#, r#"transform="rotate(-45,"#),
    ))
}

/// Text that rises at 45 degrees to its anchor.
pub(crate) fn slanted() -> TextStyle<'static> {
    text::style(HPos::Right, VPos::Center).transform(FontTransform::Rotate90)
}

fn legend_width(column: &[(&str, Look)]) -> u32 {
    column.iter().map(|(name, _)| width_of(name)).max().unwrap_or(0)
        + LEGEND_GAPS.iter().sum::<u32>()
}

/// A legend of `plotters` has one column, so this draws several side by side.
fn draw_legend(area: &Area<'_>, entries: &[(&str, Look)], rows: usize, shape: Shape) -> Drawn<()> {
    let columns = entries.chunks(rows.max(1));
    let used: u32 = columns.clone().map(legend_width).sum();
    let mut left = (area.dim_in_pixel().0.saturating_sub(used) + LEGEND_GAPS[1]) / 2;
    for column in columns {
        let mut chart = ChartBuilder::on(area).build_cartesian_2d(0..1, 0..1)?;
        for &(name, look) in column {
            let no_marks: [Symbol<(i32, i32)>; 0] = [];
            chart.draw_series(no_marks)?.label(name).legend(move |(x, y)| {
                let half_height = EM as i32 * 2 / 5;
                Symbol {
                    shape,
                    look,
                    ends: match shape {
                        Shape::Bar => {
                            [(x, y - half_height - 2), (x + LEGEND_SYMBOL, y + half_height - 2)]
                        }
                        Shape::Marker => [(x, y - 2), (x + LEGEND_SYMBOL, y - 2)],
                    },
                }
            });
        }
        chart
            .configure_series_labels()
            .position(SeriesLabelPosition::Coordinate(left as i32, EM as i32 / 3))
            .margin(0)
            .legend_area_size(LEGEND_GAPS[0])
            .label_font(text::style(HPos::Left, VPos::Top))
            .draw()?;
        left += legend_width(column);
    }
    Ok(())
}

/// An axis with its title, and the room that both take beside the plot.
pub(crate) struct Side<'a> {
    pub(crate) axis: Axis,
    pub(crate) title: &'a str,
    pub(crate) room: u32,
}

impl<'a> Side<'a> {
    /// The vertical one. A title that is longer than the plot is high takes two lines.
    pub(crate) fn left(axis: Axis, title: &'a str) -> Self {
        let room = axis.widest_label()
            + 2 * TICK
            + LINE
            + (title_lines(title).len() as u32 - 1) * EM * 6 / 5;
        Self { axis, title, room }
    }

    /// The horizontal one, with one row of labels.
    pub(crate) fn below(axis: Axis, title: &'a str) -> Self {
        Self { axis, title, room: LINE + TICK + if title.is_empty() { 0 } else { LINE } }
    }
}

fn title_lines(title: &str) -> Vec<&str> {
    let spaces = title.match_indices(' ').map(|(place, _)| place);
    match spaces.min_by_key(|place| place.abs_diff(title.len() / 2)) {
        Some(place) if width_of(title) > PLOT_HEIGHT + ABOVE_PLOT => {
            vec![&title[..place], &title[place + 1..]]
        }
        _ => vec![title],
    }
}

/// Draws two axes with their titles and a level grid, and gives the plot between them.
pub(crate) fn frame<'a, 'b>(area: &'a Area<'b>, x: Side<'_>, y: Side<'_>) -> Drawn<Plot<'a, 'b>> {
    let length = area.dim_in_pixel().0.saturating_sub(y.room + RIGHT_OF_PLOT);
    // The last label may be centred on the plot's edge.
    let last_tick = x
        .axis
        .ticks
        .last()
        .map(|(tick, label)| (x.axis.map(tick, (0, length as i32)), width_of(label)));
    let overhang = last_tick
        .map_or(0, |(place, width)| (place.max(0) as u32 + width / 2).saturating_sub(length));
    let mut plot = ChartBuilder::on(area)
        .margin_top(ABOVE_PLOT)
        .margin_right(RIGHT_OF_PLOT.max(overhang + 4))
        .margin_bottom(4)
        .x_label_area_size(x.room - 4)
        .y_label_area_size(y.room)
        .build_cartesian_2d(x.axis.thinned(length), y.axis)?;
    let style = text::style(HPos::Left, VPos::Center);
    plot.configure_mesh()
        .disable_x_mesh()
        .bold_line_style(GRID.stroke_width(2))
        .axis_style(INK.stroke_width(2))
        .set_all_tick_mark_size(TICK)
        .label_style(style.clone())
        .axis_desc_style(style)
        .x_desc(printable(x.title))
        .draw()?;
    let upright = text::style(HPos::Center, VPos::Top).transform(FontTransform::Rotate270);
    for (number, line) in (0..).zip(title_lines(y.title)) {
        area.draw_text(
            &printable(line),
            &upright,
            (4 + number * EM as i32 * 6 / 5, (ABOVE_PLOT + PLOT_HEIGHT / 2) as i32),
        )?;
    }
    Ok(plot)
}
