//! Results go to standard output, and all else to standard error. No text is printed with a raw control
//! character, since names and files can hold escape codes.

use std::fmt::Display;
use std::io::{self, Write};
use std::path::PathBuf;

use comfy_table::{CellAlignment, Table, presets};

use crate::cli::failure::Failure;
use crate::cli::program;
use crate::cli::quoting::printable;
pub(crate) use crate::cli::quoting::{quoted, quoted_path};

const WIDTH: usize = 100;

pub(crate) fn print(text: impl Display) -> Result<(), Failure> {
    print_with(|out| out.write_all(printable(&text.to_string()).as_bytes()))
}

/// As [`print`], for text that is written piece by piece, such as CSV.
pub(crate) fn print_text_with(
    write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> Result<(), Failure> {
    print_with(|out| {
        let mut lines = PrintableLines { out, pending: Vec::new() };
        write(&mut lines)?;
        lines.pass_on(lines.pending.len())
    })
}

/// A writer that escapes control characters. It passes on whole lines, so that no character is cut
/// in two.
struct PrintableLines<'a> {
    out: &'a mut dyn Write,
    pending: Vec<u8>,
}

impl PrintableLines<'_> {
    fn pass_on(&mut self, length: usize) -> io::Result<()> {
        let text = String::from_utf8_lossy(&self.pending[..length]);
        self.out.write_all(printable(&text).as_bytes())?;
        self.pending.drain(..length);
        Ok(())
    }
}

impl Write for PrintableLines<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let start = self.pending.len();
        self.pending.extend_from_slice(bytes);
        if let Some(newline) = bytes.iter().rposition(|byte| *byte == b'\n') {
            self.pass_on(start + newline + 1)?;
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}

/// Prints bytes as they are, so it is for data and not for text with names in it.
/// A reader that has gone away is no failure, and does not change the exit code.
pub(crate) fn print_with(
    write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> Result<(), Failure> {
    let mut out = io::stdout().lock();
    match write(&mut out).and_then(|()| out.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(Failure::trouble(format!("cannot write to standard output: {error}")))
        }
        _ => Ok(()),
    }
}

pub(crate) fn print_json(value: &serde_json::Value) -> Result<(), Failure> {
    print(format_args!("{value:#}\n"))
}

pub(crate) fn remark(kind: &str, message: impl Display) {
    // If standard error is closed there is nobody left to tell.
    let _ = writeln!(io::stderr(), "{kind}: {}", printable(&message.to_string()));
}

/// Prints the help, or an error of usage, which may repeat an argument.
pub(crate) fn print_usage(usage: &clap::Error) {
    let has_controls =
        program::arguments().iter().any(|word| word.to_string_lossy().contains(char::is_control));
    // With nowhere to print, there is nobody left to tell.
    let _ = if has_controls && usage.use_stderr() {
        write!(io::stderr(), "{}", printable(&usage.render().to_string()))
    } else {
        usage.print()
    };
}

pub(crate) fn warn_of(warnings: &[String]) {
    for warning in warnings {
        remark("warning", warning);
    }
}

/// Rows in aligned columns.
pub(crate) fn columns(
    rows: impl IntoIterator<Item = impl IntoIterator<Item = impl ToString>>,
) -> String {
    figures(usize::MAX, rows)
}

/// The same, with all but the first `labels` columns aligned to the right.
pub(crate) fn figures(
    labels: usize,
    rows: impl IntoIterator<Item = impl IntoIterator<Item = impl ToString>>,
) -> String {
    let mut table = Table::new();
    table.load_style(presets::NOTHING);
    for row in rows {
        // An escape is wider than its character, so it is made before the columns are measured.
        table.add_row(row.into_iter().map(|cell| printable(&cell.to_string()).into_owned()));
    }
    for column in table.column_iter_mut() {
        column.set_padding((0, 2));
    }
    for column in table.column_iter_mut().skip(labels) {
        column.set_cell_alignment(CellAlignment::Right);
    }
    table.trim_fmt() + "\n"
}

pub(crate) fn paragraph(text: &str) -> String {
    textwrap::fill(text, WIDTH) + "\n"
}

pub(crate) fn bullet(text: &str) -> String {
    let options = textwrap::Options::new(WIDTH).initial_indent("- ").subsequent_indent("  ");
    textwrap::fill(text, options) + "\n"
}

/// Settings as they would be written after `--set`.
pub(crate) fn assignments(changes: &sealmem::replay::Changes) -> String {
    let each: Vec<_> = changes.iter().map(|(key, value)| format!("{key}={value}")).collect();
    each.join("; ")
}

pub(crate) fn row(first: &str, rest: impl IntoIterator<Item = impl ToString>) -> Vec<String> {
    [first.to_owned()].into_iter().chain(rest.into_iter().map(|cell| cell.to_string())).collect()
}

/// `row` with its scheme's mark, if it has one, in a last cell, so that the columns stay put.
pub(crate) fn marked(mut row: Vec<String>, mark: Option<&str>) -> Vec<String> {
    row.extend(mark.map(str::to_owned));
    row
}

/// What this program is called, for the commands that it suggests. It may be someone's own.
pub(crate) fn program() -> String {
    let path = PathBuf::from(program::arguments().into_iter().next().unwrap_or_default());
    let name =
        path.file_name().and_then(|name| name.to_str()).map(|name| name.trim_end_matches(".exe"));
    // Completions cannot have just any name in them.
    let is_plain = |name: &&str| {
        !name.is_empty()
            && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte))
    };
    name.filter(is_plain).unwrap_or("sealmem").to_owned()
}

/// Formats `duration` to three significant figures.
pub(crate) fn time(duration: std::time::Duration) -> String {
    let (value, unit) = match duration.as_secs_f64() {
        seconds @ 0.9995.. => (seconds, "s"),
        seconds @ 0.000_999_5.. => (seconds * 1e3, "ms"),
        seconds => (seconds * 1e6, "us"),
    };
    format!("{value:.*} {unit}", usize::from(value < 99.95) + usize::from(value < 9.995))
}
