//! The kinds of output, and how an earlier one of each is recognised.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use flate2::read::GzDecoder;
use sealmem::charts::Figure;
use sealmem::golden::Record;
use sealmem::replay::Report;
use sealmem::trace::{ErrorKind, Format, Trace};

use super::mark;

/// Enough of a file to tell its kind.
const START_BYTES: u64 = 4 << 10;
/// How every page starts. Another tool's would not have this policy, in these words, at this place.
const PAGE_START: &str = concat!(
    r#"<!DOCTYPE html><html lang="en"><head><meta charset="utf-8">"#,
    r#"<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">"#,
);

/// What an output is.
#[derive(Clone, Debug)]
pub(crate) enum Kind {
    /// A page of `--html`.
    Page,
    /// An image of `--figures`.
    Figure,
    /// A log of `steps`.
    Log,
    /// A table of `--series`.
    Series,
    /// The manual page with this title.
    Manual { title: String },
    /// A trace. No bytes tell ours from a user's own in the same format, so it gets a [`mark`] of its `origin`:
    /// what was done to make it. One that cannot be made again, as from a pipe, has none.
    Trace { format: Format, origin: Option<String> },
}

/// Whether an output may replace a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Replacement {
    /// The file is an earlier output of this kind.
    Allowed,
    /// The file may be a user's own, and only the very same bytes may replace it.
    OnlyIfIdentical,
    Refused,
}

impl Kind {
    /// The words that complete "this file is not" in a refusal.
    pub(super) fn description(&self) -> &'static str {
        match self {
            Self::Page => "a page that sealmem wrote",
            Self::Figure => "a figure that sealmem wrote",
            Self::Log => "a log of steps",
            Self::Series => "a time series that sealmem wrote",
            Self::Manual { .. } => "a manual page that sealmem wrote",
            Self::Trace { .. } => "known to be an earlier output of this command",
        }
    }

    /// What to mark an output with, if its contents cannot show its kind.
    pub(super) fn mark(&self) -> Option<&str> {
        let Self::Trace { origin, .. } = self else { return None };
        origin.as_deref()
    }

    pub(super) fn replacement(&self, path: &Path, is_compressed: bool) -> Replacement {
        let start = || start_of(path, is_compressed).unwrap_or_default();
        let is_own = match self {
            Self::Page => start().starts_with(PAGE_START),
            Self::Figure => is_figure(&start()),
            Self::Log => start().starts_with(Record::LOG_START),
            Self::Series => start().lines().next() == Some(&Report::SERIES_COLUMNS.join(",")),
            Self::Manual { title } => is_manual(&start(), title),
            Self::Trace { format, .. } => {
                let is_marked = self.mark().is_some_and(|origin| mark::is_on(path, origin));
                if !is_marked && may_be_trace(path, *format) {
                    return Replacement::OnlyIfIdentical;
                }
                is_marked
            }
        };
        if is_own { Replacement::Allowed } else { Replacement::Refused }
    }
}

fn start_of(path: &Path, is_compressed: bool) -> io::Result<String> {
    let file = File::open(path)?;
    let reader: Box<dyn Read> =
        if is_compressed { Box::new(GzDecoder::new(file)) } else { Box::new(file) };
    let mut start = Vec::new();
    reader.take(START_BYTES).read_to_end(&mut start)?;
    Ok(String::from_utf8_lossy(&start).into_owned())
}

/// Whether a file starts as our figures do. An editor writes the start differently, so a figure
/// that was touched up is not replaced.
fn is_figure(start: &str) -> bool {
    let first_object = start.split("endobj").next().unwrap_or_default();
    start.starts_with(Figure::SVG_START)
        || start.starts_with("%PDF") && first_object.contains(Figure::PDF_CREATOR)
}

/// Whether a file starts as our manual page `title` does. `clap_mangen` writes two lines that
/// define a quote, and then the title.
fn is_manual(start: &str, title: &str) -> bool {
    let title_line = start.lines().nth(2).unwrap_or_default();
    start.starts_with(r".ie \n(.g .ds Aq") && title_line.starts_with(&format!(".TH {title} 1 "))
}

/// Whether it starts as a trace of `format` does. Any other file can be refused before the work begins.
fn may_be_trace(path: &Path, format: Format) -> bool {
    match Trace::open(path, Some(format)) {
        Ok(mut trace) => trace.fill(&mut Default::default()).is_ok(),
        Err(error) => error.kind() == ErrorKind::Empty,
    }
}
