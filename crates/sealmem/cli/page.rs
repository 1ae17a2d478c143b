//! `--html`: one page with no script and nothing to fetch. Its charts are SVG, drawn by `plotters`.

mod axis;
mod bars;
mod canvas;
mod label;
mod lines;
mod matrix;

use std::path::PathBuf;

use clap::Args;
use maud::{DOCTYPE, Markup, PreEscaped, html};

pub(crate) use self::axis::Scale;
pub(crate) use self::bars::Bars;
pub(crate) use self::canvas::{Series, Tone};
pub(crate) use self::lines::{Columns, Lines};
pub(crate) use self::matrix::Matrix;
use crate::cli::args::ForceArgs;
use crate::cli::destination::{Destination, Kind, Staged};
use crate::cli::failure::Failure;
use crate::cli::interrupt;

const STYLE: &str = include_str!("page/style.css");

#[derive(Debug, Args)]
pub(crate) struct PageArgs {
    /// Also write a page of charts, which works offline
    #[arg(long, value_name = "FILE")]
    pub(crate) html: Option<PathBuf>,
    #[command(flatten)]
    force: ForceArgs,
}

impl PageArgs {
    /// Whether `--force` was given. It comes with `--html`, and holds for all of a command's outputs.
    pub(crate) fn is_forced(&self) -> bool {
        self.force.force
    }

    /// Before the work starts. `others` are the command's other files.
    pub(crate) fn check(&self, others: &[PathBuf]) -> Result<(), Failure> {
        self.destination().map_or(Ok(()), |destination| destination.check(others))
    }

    pub(crate) fn write(&self, page: impl FnOnce() -> Page) -> Result<(), Failure> {
        let Some(destination) = self.destination() else { return Ok(()) };
        let is_complete = !interrupt::happened();
        Staged::write_whole(&destination, page().render()?.as_bytes(), is_complete)
    }

    fn destination(&self) -> Option<Destination> {
        Some(Destination { name: self.html.clone()?, kind: Kind::Page, force: self.is_forced() })
    }
}

pub(crate) trait Chart {
    /// Gives `None` if it has nothing to show.
    fn svg(&self) -> canvas::Drawn<Option<String>>;
}

pub(crate) struct Page {
    title: String,
    subtitle: String,
    parts: Vec<Markup>,
    /// The first chart that could not be drawn.
    failure: Option<String>,
}

impl Page {
    pub(crate) fn new(title: impl Into<String>, subtitle: impl Into<String>) -> Self {
        Self { title: title.into(), subtitle: subtitle.into(), parts: Vec::new(), failure: None }
    }

    pub(crate) fn heading(&mut self, text: &str) {
        self.parts.push(html! { h2 { (text) } });
    }

    /// The title stays out of the SVG, since a paper has captions of its own.
    pub(crate) fn figure(&mut self, title: &str, caption: &str, chart: &dyn Chart) {
        let svg = match chart.svg() {
            Ok(Some(svg)) => svg,
            Ok(None) => return,
            Err(error) => {
                self.failure.get_or_insert(format!("{title}: {error}"));
                return;
            }
        };
        let words =
            title.split(|it: char| !it.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
        let file = Vec::from_iter(words).join("-").to_lowercase() + ".svg";
        let escaped =
            svg.replace('%', "%25").replace('#', "%23").replace('"', "'").replace('\n', "%0A");
        self.parts.push(html! {
            figure {
                figcaption { b { (title) "." } " " (caption) }
                div role="img" aria-label=(title) { (PreEscaped(svg)) }
                a download=(file) href={ "data:image/svg+xml;charset=utf-8," (escaped) } { "Save as SVG" }
            }
        });
    }

    /// The first row names the columns.
    pub(crate) fn table(&mut self, rows: &[Vec<String>]) {
        let Some((header, rows)) = rows.split_first() else { return };
        self.parts.push(html! {
            table {
                thead { tr { @for name in header { th { (name) } } } }
                tbody { @for row in rows { tr { @for cell in row { td { (cell) } } } } }
            }
        });
    }

    pub(crate) fn notes(&mut self, notes: &[String]) {
        self.parts.push(html! { ul { @for note in notes { li { (note) } } } });
    }

    /// What the command printed, or would have.
    pub(crate) fn report(mut self, text: &str) -> Self {
        self.heading("The report");
        self.parts.push(html! { pre { (text) } });
        self
    }

    fn render(self) -> Result<String, Failure> {
        if let Some(failure) = self.failure {
            return Err(Failure::trouble(format!("cannot draw the chart {failure}")));
        }
        // `destination::Kind` knows an earlier page by all that comes before the viewport.
        let page = html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    title { (self.title) }
                    style { (PreEscaped(STYLE)) }
                }
                body {
                    h1 { (self.title) }
                    p { (self.subtitle) }
                    @for part in &self.parts { (part) }
                    footer { "sealmem " (env!("CARGO_PKG_VERSION")) }
                }
            }
        };
        Ok(page.into_string())
    }
}
