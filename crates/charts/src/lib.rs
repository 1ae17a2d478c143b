//! Charts at the size of a paper's column or page, as SVG and PDF, and pages of them that have no script and nothing to fetch.
//!
//! ```
//! use sealmem_charts::{Bars, Page, Series};
//!
//! let slowdowns = Series::new("slowdown", [Some(1.0), Some(1.4)]);
//! let chart = Bars::new("Slowdown", ["none", "<mine>"], [slowdowns]).rising_from(1.0);
//!
//! let mut page = Page::new("My scheme", "On one trace.");
//! page.figure("Slowdown", "Against no protection.", chart);
//! assert!(page.html()?.contains("&lt;mine&gt;"));
//!
//! let figure = &page.figures(None)?[0];
//! assert_eq!(figure.name, "slowdown");
//! assert!(figure.pdf()?.starts_with(b"%PDF"));
//! # Ok::<(), sealmem_charts::Error>(())
//! ```

#![forbid(unsafe_code)]

mod axis;
mod bars;
mod figure;
mod groups;
mod lines;
mod matrix;
mod page;
mod palette;
mod series;
mod sheet;
mod symbol;
mod text;

pub use self::axis::Scale;
pub use self::bars::Bars;
pub use self::figure::{Figure, Width};
pub use self::lines::{Columns, Lines};
pub use self::matrix::Matrix;
pub use self::page::Page;
pub use self::palette::Tone;
pub use self::series::Series;

/// Why a chart could not be drawn.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

/// Any kind of chart.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Chart {
    /// Groups or stacks of bars.
    Bars(Bars),
    /// Curves.
    Lines(Lines),
    /// Stacks along a numeric axis.
    Columns(Columns),
    /// A grid of words.
    Matrix(Matrix),
}

impl Chart {
    /// The chart as an SVG image, or `None` if it has nothing to show. With no `width`, it takes a column if it fits in one.
    ///
    /// # Errors
    /// If it cannot be drawn.
    pub fn svg(&self, width: Option<Width>) -> Result<Option<String>, Error> {
        match self {
            Self::Bars(bars) => bars.svg(width),
            Self::Lines(lines) => lines.svg(width),
            Self::Columns(columns) => columns.svg(width),
            Self::Matrix(matrix) => matrix.svg(width),
        }
    }
}

macro_rules! into_chart {
    ($($kind:ident),*) => {$(
        impl From<$kind> for Chart {
            fn from(chart: $kind) -> Self {
                Self::$kind(chart)
            }
        }
    )*};
}

into_chart!(Bars, Lines, Columns, Matrix);
