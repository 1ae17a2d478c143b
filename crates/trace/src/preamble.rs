//! What comes before the first record: declarations, comments, titles and a table's header.

use crate::error::quote;
use crate::grammar::{
    Header, declared_by, is_gem5_line, is_operation, is_qemu_line, is_spike_line, is_valgrind_line,
};
use crate::numbers::Radix;
use crate::{Columns, Error, ErrorKind, Format, Syntax, columns, foreign};

/// Past this many lines of prose, the file is prose.
const MAX_TITLES: usize = 20;

#[derive(Debug, Default)]
pub(crate) struct Preamble {
    /// How many lines it takes.
    pub(crate) lines: u64,
    /// The format that the file names for itself.
    pub(crate) declared: Option<Format>,
    /// A table's header and its line.
    pub(crate) header: Option<(u64, Result<Header, String>)>,
    /// The lines that are neither records nor comments, with their numbers.
    pub(crate) titles: Vec<(u64, Vec<u8>)>,
    /// Its first lines of any kind, which may show whose file this is.
    pub(crate) first_lines: Vec<Vec<u8>>,
    pub(crate) is_valgrind_log: bool,
    /// Whether it ends at a line that only a simulator's log has.
    pub(crate) starts_a_log: bool,
    /// Whether a table's header has been seen, after which any line is a row.
    is_under_header: bool,
}

impl Preamble {
    /// Takes its lines off the start of `block`. Any that are left are records.
    pub(crate) fn consume(&mut self, block: &mut Vec<u8>, syntax: &Syntax) -> Result<(), Error> {
        let mut taken = 0;
        for line in block.split_inclusive(|byte| *byte == b'\n') {
            let is_preamble = match syntax {
                Syntax::Columns(columns) => self.accept_before(columns, line.trim_ascii()),
                _ => self.accept(line.trim_ascii(), line)?,
            };
            if !is_preamble {
                break;
            }
            if self.first_lines.len() < foreign::MOST_LINES / 2 {
                self.first_lines.push(line.to_vec());
            }
            self.lines += 1;
            taken += line.len();
        }
        block.drain(..taken);
        Ok(())
    }

    /// Takes `line` into the preamble if it is blank or a title. A title has no number where
    /// `columns` put the address.
    fn accept_before(&mut self, columns: &Columns, line: &[u8]) -> bool {
        let text = String::from_utf8_lossy(line);
        if columns::split(&text).next().is_none() {
            return true;
        }
        let address = columns::split(&text).nth(columns.address().0);
        let is_number = |field: &str| {
            field.starts_with(|first: char| first.is_ascii_digit())
                || Radix::Hex.parse(field).is_some()
        };
        let is_title = !address.is_some_and(is_number) && self.titles.len() < MAX_TITLES;
        if is_title {
            self.titles.push((self.lines + 1, line.to_vec()));
        }
        is_title
    }

    /// Takes `line` into the preamble, and says whether it belongs there. `raw` is untrimmed, and
    /// so keeps the tab that starts a header whose first column has no name.
    fn accept(&mut self, line: &[u8], raw: &[u8]) -> Result<bool, Error> {
        let number = self.lines + 1;
        let fields: Vec<_> = line
            .split(|byte| byte.is_ascii_whitespace() || b",;|\"".contains(byte))
            .filter(|field| !field.is_empty())
            .take(2)
            .collect();
        let Some(first) = fields.first() else { return Ok(true) };
        if self.declare(first, fields.get(1).copied()).map_err(|error| error.at_line(number))? {
            return Ok(true);
        }
        if let Some(format) = declared_by(line).filter(|_| !self.is_under_header && line[0] != b'#')
        {
            // Its parser knows its headings, and a listing's first line may be a record.
            self.declared = Some(format);
            return Ok(false);
        }
        let is_log = |text: &str| is_gem5_line(text) || is_spike_line(text) || is_qemu_line(text);
        if !self.is_under_header && line[0] != b'#' && str::from_utf8(line).is_ok_and(is_log) {
            self.starts_a_log = true;
            return Ok(false);
        }
        if let Some(comment) = line.strip_prefix(b"#") {
            if self.is_under_header && !comment.starts_with(b" ") {
                return Ok(false);
            }
            // NumPy writes the header as a comment.
            if !self.is_under_header
                && number <= MAX_TITLES as u64
                && let Some(header @ Ok(_)) = Header::parse(comment)
            {
                self.header = Some((number, header));
            }
        } else if is_valgrind_line(line) {
            self.is_valgrind_log = true;
        } else if self.is_under_header
            || is_like_a_record(&fields)
            || self.titles.len() > MAX_TITLES
        {
            return Ok(false);
        } else if let Some(header) = Header::parse(raw.trim_ascii_end()) {
            self.is_under_header = header.is_ok();
            self.header = Some((number, header));
            self.titles.push((number, line.to_vec()));
        } else if self.titles.len() >= MAX_TITLES {
            return Ok(false);
        } else if !first.starts_with(b"sep=") {
            self.titles.push((number, line.to_vec()));
        }
        Ok(true)
    }

    fn declare(&mut self, first: &[u8], second: Option<&[u8]>) -> Result<bool, Error> {
        let refuse = |message: String| Err(Error::new(ErrorKind::Unsupported, message));
        self.declared = Some(match (first, second) {
            (b"#sealmem", Some(b"1")) => Format::Sealmem,
            (b"NVMV0" | b"NVMV1", None) => Format::Nvmain,
            (b"#sealmem", Some(version @ [b'0'..=b'9', ..]))
            | ([b'N', b'V', b'M', b'V', version @ ..], None) => {
                let version = quote(version);
                return refuse(format!(
                    "this release cannot read version {version} of the format; a newer one may"
                ));
            }
            (b"#sealmem-script", _) => return refuse("this is a script, not a trace".to_owned()),
            _ => return Ok(false),
        });
        Ok(true)
    }

    /// Its first title, if it has so many that they are more likely records of an unknown format.
    pub(crate) fn unknown_record(&self) -> Option<(u64, &[u8])> {
        let (line, text) = self.titles.first().filter(|_| self.titles.len() >= MAX_TITLES)?;
        Some((*line, text))
    }

    /// A warning for each line that `format` passes over.
    pub(crate) fn warnings(&self, format: Format) -> impl Iterator<Item = String> {
        let header = self.header.as_ref().filter(|_| format == Format::Csv).map(|(line, _)| *line);
        let skipped = self.titles.iter().filter(move |(line, _)| Some(*line) != header);
        skipped.map(|(line, text)| format!("line {line} is skipped as a title: {}", quote(text)))
    }
}

/// Whether a line that starts with `fields` is a record of some format, perhaps a damaged one, which
/// must not be skipped as a title.
fn is_like_a_record(fields: &[&[u8]]) -> bool {
    let starts_number = |field: &[u8]| matches!(field, [b'0'..=b'9', ..] | [b'-', b'0'..=b'9', ..]);
    let is_number = |field: &[u8]| {
        let digits = field.strip_prefix(b"-").unwrap_or(field);
        let digits = digits.strip_suffix(b":").unwrap_or(digits);
        !digits.is_empty() && digits.iter().all(u8::is_ascii_hexdigit)
    };
    match *fields {
        _ if fields.iter().any(|field| field.starts_with(b"0x")) => true,
        [only] => is_number(only) || only.len() <= 2 && is_operation(only),
        [first, second] if is_operation(first) => {
            first.len() <= 2 || starts_number(second) || is_number(second)
        }
        // A tick, in a log or a player's trace.
        [first @ [b'0'..=b'9', .., b':'], _] if is_number(first) => true,
        [first, second] => {
            let second_fits = is_operation(second) || second.starts_with(b"P_");
            (is_number(first) || starts_number(first)) && (second_fits || is_number(second))
                || is_number(first) && (starts_number(second) || second.starts_with(b"("))
                || is_number(first) && second.len() == 1
                || first.len() == 1 && is_number(second)
        }
        _ => false,
    }
}
