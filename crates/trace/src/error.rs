//! What can go wrong with a trace.

use std::fmt;

/// Why a trace could not be read or written. It names the file, the line and the remedy.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    kind: ErrorKind,
    name: String,
    line: Option<u64>,
    message: String,
}

/// The class of an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The file cannot be opened.
    Open,
    /// The system failed in the middle of reading or writing.
    Io,
    /// The output is a pipe whose reader has gone.
    ClosedPipe,
    /// A binary record is cut off, or the compressed stream is cut off or damaged.
    Damaged,
    /// A line is not a record of the format.
    Malformed,
    /// Two formats fit, and give different accesses.
    Ambiguous,
    /// It is a kind of file that cannot be read, or an access that the format cannot hold.
    Unsupported,
    /// It holds no record.
    Empty,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, name: String::new(), line: None, message: message.into() }
    }

    pub(crate) fn empty() -> Self {
        Self::new(ErrorKind::Empty, "the trace is empty: it holds no accesses")
    }

    pub(crate) fn at_line(self, line: u64) -> Self {
        Self { line: Some(line), ..self }
    }

    pub(crate) fn in_file(self, name: &str) -> Self {
        // One core's own name is more use than the machine's.
        if self.name.is_empty() { Self { name: name.to_owned(), ..self } } else { self }
    }

    pub(crate) fn advising(self, advice: impl fmt::Display) -> Self {
        Self { message: format!("{}\n{advice}", self.message), ..self }
    }

    /// Its class.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// The line at fault, from 1.
    pub fn line(&self) -> Option<u64> {
        self.line
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            Some(line) => write!(f, "{}, line {line}: {}", self.name, self.message),
            None => write!(f, "{}: {}", self.name, self.message),
        }
    }
}

impl std::error::Error for Error {}

/// A parameter of a cache, a page map, a workload or a trace's columns that cannot work. The message says what would.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct SetupError {
    parameter: &'static str,
    message: String,
}

impl SetupError {
    pub(crate) fn new(parameter: &'static str, message: impl Into<String>) -> Self {
        Self { parameter, message: message.into() }
    }

    /// The parameter at fault, such as `ways` or `footprint`.
    pub fn parameter(&self) -> &'static str {
        self.parameter
    }
}

/// Text from a file, made short and safe for a terminal.
pub(crate) fn quote(text: &[u8]) -> String {
    const MOST_CHARACTERS: usize = 60;
    let text = String::from_utf8_lossy(text.trim_ascii());
    let mut quoted = String::from('`');
    for character in text.chars().take(MOST_CHARACTERS) {
        match character {
            '\t' => quoted.push(' '),
            '"' | '\'' | '\\' => quoted.push(character),
            other => quoted.extend(other.escape_debug()),
        }
    }
    quoted + if text.chars().count() > MOST_CHARACTERS { "...`" } else { "`" }
}
