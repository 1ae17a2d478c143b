//! A page of charts, tables and notes.

use std::collections::HashSet;

use maud::{DOCTYPE, Markup, PreEscaped, html};

use crate::{Chart, Error, Figure, Width};

const STYLE: &str = include_str!("style.css");
/// Well within any file system's limit on a name.
const MOST_NAME_CHARACTERS: usize = 120;

/// One page, built from the top down. All text that it is given stays text.
#[derive(Debug)]
pub struct Page {
    title: String,
    subtitle: String,
    parts: Vec<Part>,
    /// The names of its figures so far.
    names: HashSet<String>,
    omissions: Vec<String>,
}

#[derive(Debug)]
enum Part {
    Text(Markup),
    Figure { name: String, title: String, caption: String, chart: Box<Chart> },
}

impl Page {
    /// An empty page.
    pub fn new(title: impl Into<String>, subtitle: impl Into<String>) -> Self {
        Self {
            title: title.into(),
            subtitle: subtitle.into(),
            parts: Vec::new(),
            names: HashSet::new(),
            omissions: Vec::new(),
        }
    }

    /// Starts a section.
    pub fn heading(&mut self, text: &str) {
        self.parts.push(Part::Text(html! { h2 { (text) } }));
    }

    /// Adds a chart, which is left out if it has nothing to show. The title stays out of the image, since a paper has
    /// captions of its own.
    pub fn figure(&mut self, title: &str, caption: &str, chart: impl Into<Chart>) {
        let words = title.split(|letter: char| !letter.is_ascii_alphanumeric());
        let mut stem =
            Vec::from_iter(words.filter(|word| !word.is_empty())).join("-").to_lowercase();
        stem.truncate(MOST_NAME_CHARACTERS);
        let mut name = stem.clone();
        for number in 2.. {
            if self.names.insert(name.clone()) {
                break;
            }
            name = format!("{stem}-{number}");
        }
        let chart = Box::new(chart.into());
        self.parts.push(Part::Figure { name, title: title.into(), caption: caption.into(), chart });
    }

    /// Adds a table, whose first row names the columns.
    pub fn table(&mut self, rows: &[Vec<String>]) {
        let Some((header, rows)) = rows.split_first() else { return };
        self.parts.push(Part::Text(html! {
            table {
                thead { tr { @for name in header { th { (name) } } } }
                tbody { @for row in rows { tr { @for cell in row { td { (cell) } } } } }
            }
        }));
    }

    /// Adds a list.
    pub fn notes(&mut self, notes: &[String]) {
        self.parts.push(Part::Text(html! { ul { @for note in notes { li { (note) } } } }));
    }

    /// Adds a note that some charts are left out.
    pub fn omission(&mut self, note: String) {
        self.notes(std::slice::from_ref(&note));
        self.omissions.push(note);
    }

    /// Those notes, for someone who gets only the figures.
    pub fn omissions(&self) -> &[String] {
        &self.omissions
    }

    /// Ends the page with `text` as it stands, such as the table that a command prints.
    pub fn report(mut self, text: &str) -> Self {
        self.heading("The report");
        self.parts.push(Part::Text(html! { pre { (text) } }));
        self
    }

    /// Each of its charts alone. With no `width`, each takes a column if it fits in one.
    ///
    /// # Errors
    /// If one could not be drawn.
    pub fn figures(&self, width: Option<Width>) -> Result<Vec<Figure>, Error> {
        let mut figures = Vec::new();
        for part in &self.parts {
            if let Part::Figure { name, chart, .. } = part {
                figures.extend(Figure::of(name, chart, width)?);
            }
        }
        Ok(figures)
    }

    /// The page as HTML.
    ///
    /// # Errors
    /// If one of its charts could not be drawn.
    pub fn html(&self) -> Result<String, Error> {
        // The command line knows an earlier page by all that comes before the viewport.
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
                    @for part in &self.parts { (part.markup()?) }
                    footer { "sealmem " (env!("CARGO_PKG_VERSION")) }
                }
            }
        };
        Ok(page.into_string())
    }
}

impl Part {
    fn markup(&self) -> Result<Markup, Error> {
        let (name, title, caption, chart) = match self {
            Self::Text(markup) => return Ok(markup.clone()),
            Self::Figure { name, title, caption, chart } => (name, title, caption, chart),
        };
        let Some(Figure { svg, .. }) = Figure::of(name, chart, None)? else { return Ok(html! {}) };
        let in_link =
            svg.replace('%', "%25").replace('#', "%23").replace('"', "'").replace('\n', "%0A");
        Ok(html! {
            figure {
                figcaption { b { (title) "." } " " (caption) }
                div role="img" aria-label=(title) { (PreEscaped(svg)) }
                a download={ (name) ".svg" } href={ "data:image/svg+xml;charset=utf-8," (in_link) } { "Save as SVG" }
            }
        })
    }
}
