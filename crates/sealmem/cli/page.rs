//! `--html` and `--figures`: writing a command's charts.

use std::fs;
use std::path::{Path, PathBuf};

use clap::{Args, ValueEnum};
use sealmem::charts::{Figure, Page, Width};
use sealmem_files::OutputFolder;

use crate::cli::destination::{self, Destination, ForceArgs, Kind, Staged};
use crate::cli::failure::Failure;
use crate::cli::{interrupt, output};

#[derive(Debug, Args)]
pub(crate) struct PageArgs {
    /// Also write a page of charts, which works offline
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Also write each chart as SVG and PDF, at its size in a paper
    #[arg(long, value_name = "DIR")]
    figures: Option<PathBuf>,
    /// The width of those figures [default: a column, for each that fits in one]
    #[arg(long, value_name = "WIDTH", requires = "figures")]
    figure_width: Option<FigureWidth>,
    #[command(flatten)]
    force: ForceArgs,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum FigureWidth {
    Column,
    Page,
}

impl PageArgs {
    /// Whether `--force` was given. It comes with `--html`, and holds for all of a command's outputs.
    pub(crate) fn is_forced(&self) -> bool {
        self.force.force
    }

    /// Whether any chart is to be written.
    pub(crate) fn is_wanted(&self) -> bool {
        self.html.is_some() || self.figures.is_some()
    }

    /// Checks that the charts can be written, before the work starts. `others` are the command's
    /// other files.
    pub(crate) fn check(&self, others: &[PathBuf]) -> Result<(), Failure> {
        if let Some(folder) = &self.figures {
            destination::check_distinct(folder, &[others, self.html.as_slice()].concat())?;
            destination::folder(folder, "--figures")?;
        }
        let Some(name) = &self.html else { return Ok(()) };
        self.destination(name.clone(), Kind::Page).check(others)
    }

    pub(crate) fn write(&self, page: impl FnOnce() -> Page) -> Result<(), Failure> {
        if !self.is_wanted() {
            return Ok(());
        }
        let page = page();
        let html = self.html.as_ref().map_or(Ok(()), |name| {
            let html = page.html().map_err(Failure::trouble)?;
            self.write_file(name.clone(), Kind::Page, html.as_bytes())
        });
        let figures =
            self.figures.as_ref().map_or(Ok(()), |folder| self.write_figures(&page, folder));
        html.and(figures)
    }

    /// It writes all that it can, and gives the first failure.
    fn write_figures(&self, page: &Page, folder: &Path) -> Result<(), Failure> {
        let width = self.figure_width.map(|width| match width {
            FigureWidth::Column => Width::Column,
            FigureWidth::Page => Width::Page,
        });
        let figures = page.figures(width).map_err(Failure::trouble)?;
        if figures.is_empty() {
            output::remark("warning", "there is nothing to draw, so there are no figures");
            return Ok(());
        }
        destination::folder(folder, "--figures").map(OutputFolder::keep)?;
        for note in page.omissions() {
            output::remark("note", note);
        }
        warn_of_earlier_figures(folder, &figures);
        let mut outcome = Ok(());
        for figure in figures {
            let write = |extension: &str, bytes: &[u8]| {
                self.write_file(
                    folder.join(format!("{}.{extension}", figure.name)),
                    Kind::Figure,
                    bytes,
                )
            };
            let svg = write("svg", figure.svg.as_bytes());
            let pdf = figure.pdf().map_err(Failure::trouble).and_then(|pdf| write("pdf", &pdf));
            outcome = outcome.and(svg).and(pdf);
        }
        outcome
    }

    fn write_file(&self, name: PathBuf, kind: Kind, bytes: &[u8]) -> Result<(), Failure> {
        destination::check_name(&name, &[])?;
        Staged::write_whole(&self.destination(name, kind), bytes, !interrupt::happened())
    }

    fn destination(&self, name: PathBuf, kind: Kind) -> Destination {
        Destination { name, kind, force: self.is_forced() }
    }
}

/// Warns of figures in `folder` that this run did not draw. They stay, since several commands may
/// share a folder, but they could be taken for this run's.
fn warn_of_earlier_figures(folder: &Path, figures: &[Figure]) {
    let paths = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let is_earlier = |path: &PathBuf| {
        let is_new = |figure: &Figure| path.file_stem() == Some(figure.name.as_ref());
        path.extension() == Some("svg".as_ref()) && !figures.iter().any(is_new)
    };
    if let Some(earlier) = paths.filter(is_earlier).min() {
        let warning = format!(
            "{} also has figures that this run did not draw, such as {}",
            folder.display(),
            earlier.display()
        );
        output::remark("warning", warning);
    }
}
