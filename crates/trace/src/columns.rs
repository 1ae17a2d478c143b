//! A home-made line, described by its columns.

mod guess;

use std::fmt;
use std::str::FromStr;

pub(crate) use self::guess::guess;
use crate::numbers::Radix;
use crate::{Format, Kind, LINE_BYTES, PAGE_BYTES, Rate, SetupError};

const USAGE: &str = "a column is op, address, size, time, delay, gap or _, and ... stands for any more, as in \
                     time:ns,_,op,address:hex";

/// How a trace is to be read.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Syntax {
    /// In the format that its content shows.
    #[default]
    Detected,
    /// In this format.
    Format(Format),
    /// As lines that have these columns.
    Columns(Columns),
}

impl From<Option<Format>> for Syntax {
    fn from(format: Option<Format>) -> Self {
        format.map_or(Self::Detected, Self::Format)
    }
}

impl From<Columns> for Syntax {
    fn from(columns: Columns) -> Self {
        Self::Columns(columns)
    }
}

/// What each column of a line holds. Blanks and any of `,;|:=()[]"` separate columns.
///
/// | Column | What it is | May be followed by |
/// |---|---|---|
/// | `op` | `R`, `W`, `read`, `store` and so on. With no such column, all are reads | Its own words, as in `:0=read:1=write`, for `read`, `write`, `fetch`, `flush` or `other` |
/// | `address` | | `:hex` or `:dec`; and `:line`, `:page` or the like of `:32B` if it does not count bytes |
/// | `size` | Bytes | `:hex` |
/// | `time` | Cycles of the core since the start | A [`Rate`], such as `:ns` or `:800MHz` |
/// | `delay` | The same since the line before | The same |
/// | `gap` | Instructions since the line before | |
/// | `_` | Anything | |
/// | `...` | Any more columns, at the end | |
///
/// ```
/// use sealmem_trace::{Columns, Stats, Trace};
///
/// let columns: Columns = "time:ns,_,op:0=read:1=write,address:hex".parse()?;
/// let mut trace = Trace::from_reader("mine", &b"10 cpu0 1 7f00\n"[..], columns)?;
/// assert_eq!(Stats::of(&mut trace)?.writes, 1);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Columns {
    text: String,
    pub(crate) fields: Vec<Field>,
    /// Whether a line may have more fields.
    pub(crate) is_open_ended: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Field {
    /// With the user's own words for the operations, if any.
    Operation(Vec<(String, Kind)>),
    Address {
        radix: Option<Radix>,
        unit_bytes: u64,
    },
    Size(Radix),
    Time {
        unit: Option<Rate>,
        is_relative: bool,
    },
    Gap,
    Skipped,
}

impl Columns {
    /// Which field is the address, and its radix if that was given.
    pub(crate) fn address(&self) -> (usize, Option<Radix>) {
        let found = self.fields.iter().enumerate().find_map(|(index, field)| match field {
            Field::Address { radix, .. } => Some((index, *radix)),
            _ => None,
        });
        found.unwrap_or_default()
    }
}

/// The fields of a line. A table's empty cell is one, so that those after it keep their places.
pub(crate) fn split(line: &str) -> impl Iterator<Item = &str> {
    let is_delimiter = |letter: char| ",;|".contains(letter);
    let is_blank = |letter: char| letter.is_whitespace() || ":=()[]\"".contains(letter);
    let record = line.split('#').next().unwrap_or_default();
    let record = record.trim_end_matches(|letter| is_delimiter(letter) || is_blank(letter));
    record.split_terminator(is_delimiter).flat_map(move |cell| {
        let mut words = cell.split(is_blank).filter(|word| !word.is_empty());
        [words.next().unwrap_or_default()].into_iter().chain(words)
    })
}

impl FromStr for Columns {
    type Err = SetupError;

    fn from_str(text: &str) -> Result<Self, SetupError> {
        let refuse = |problem: String| SetupError::new("columns", problem);
        let text = text.split_whitespace().collect::<String>();
        let list = text.strip_suffix(",...");
        let mut fields = Vec::new();
        for column in list.unwrap_or(&text).split(',') {
            fields.push(Field::parse(column).map_err(refuse)?);
        }
        let count = |is_it: fn(&Field) -> bool| fields.iter().filter(|field| is_it(field)).count();
        if count(|field| matches!(field, Field::Address { .. })) != 1 {
            return Err(refuse(format!("just one column must be the address; {USAGE}")));
        }
        if count(|field| matches!(field, Field::Operation(_))) > 1
            || count(|field| matches!(field, Field::Size(_))) > 1
            || count(|field| matches!(field, Field::Time { .. } | Field::Gap)) > 1
        {
            let problem = "a line has at most one op, one size, and one time, delay or gap; write _ for the others";
            return Err(refuse(problem.to_owned()));
        }
        let is_open_ended = list.is_some();
        Ok(Self { text, fields, is_open_ended })
    }
}

impl fmt::Display for Columns {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.text)
    }
}

impl Field {
    fn parse(column: &str) -> Result<Self, String> {
        let mut parts = column.split(':');
        let mut field = match parts.next().unwrap_or_default().to_lowercase().as_str() {
            "op" => Self::Operation(Vec::new()),
            "address" | "addr" => Self::Address { radix: None, unit_bytes: 1 },
            "size" => Self::Size(Radix::Decimal),
            "time" => Self::Time { unit: None, is_relative: false },
            "delay" => Self::Time { unit: None, is_relative: true },
            "gap" => Self::Gap,
            "_" => Self::Skipped,
            _ => return Err(format!("there is no column `{column}`; {USAGE}")),
        };
        for detail in parts {
            field.refine(detail).ok_or_else(|| {
                format!("`{detail}` does not fit in `{column}`; {}", field.usage())
            })?;
        }
        Ok(field)
    }

    /// Applies what follows a colon.
    fn refine(&mut self, detail: &str) -> Option<()> {
        match (self, detail.to_lowercase().as_str()) {
            (Self::Operation(words), detail) => {
                let (word, meaning) = detail.split_once('=')?;
                words.push((word.to_owned(), kind_named(meaning)?));
            }
            (Self::Address { radix, .. }, "hex") => *radix = Some(Radix::Hex),
            (Self::Address { radix, .. }, "dec" | "decimal") => *radix = Some(Radix::Decimal),
            (Self::Address { unit_bytes, .. }, "line") => *unit_bytes = LINE_BYTES,
            (Self::Address { unit_bytes, .. }, "page") => *unit_bytes = PAGE_BYTES,
            (Self::Address { unit_bytes, .. }, bytes) => {
                *unit_bytes = bytes.strip_suffix('b')?.parse().ok().filter(|bytes| *bytes > 0)?;
            }
            (Self::Size(radix), "hex") => *radix = Radix::Hex,
            (Self::Size(radix), "dec" | "decimal") => *radix = Radix::Decimal,
            (Self::Time { unit, .. }, "cycles") => *unit = None,
            (Self::Time { unit, .. }, rate) => *unit = Some(rate.parse().ok()?),
            _ => return None,
        }
        Some(())
    }

    fn usage(&self) -> &'static str {
        match self {
            Self::Operation(_) => {
                "write it like op:0=read:1=write, with read, write, fetch, flush or other"
            }
            Self::Address { .. } => {
                "an address takes hex or dec, and line, page or a unit like 32B"
            }
            Self::Size(_) => "a size takes hex or dec",
            Self::Time { .. } => "a time takes cycles, a unit like ns, or a clock like 800MHz",
            Self::Gap | Self::Skipped => "that column takes nothing more",
        }
    }
}

fn kind_named(name: &str) -> Option<Kind> {
    match name {
        "read" => Some(Kind::Read),
        "write" => Some(Kind::Write),
        "fetch" => Some(Kind::Fetch),
        "flush" => Some(Kind::Flush),
        "other" => Some(Kind::Other),
        _ => None,
    }
}
