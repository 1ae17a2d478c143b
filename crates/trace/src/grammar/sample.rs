//! The start of a text, from which its format and dialect are worked out.

use rustc_hash::FxHashSet;

use super::Header;

/// This many lines are split into fields.
const MOST_ROWS: usize = 4096;

pub(crate) struct Sample<'a> {
    /// The name of the file.
    pub(crate) name: &'a str,
    /// A table's header, if one was found.
    pub(crate) header: Option<&'a Header>,
    /// The first blocks after the preamble.
    pub(crate) text: &'a [u8],
    /// How many lines the preamble has.
    pub(crate) lines_before: u64,
    /// The first lines of `text` that are not blank or comments.
    pub(crate) rows: Vec<Row<'a>>,
}

pub(crate) struct Row<'a> {
    /// Its number in the file.
    pub(crate) line: u64,
    pub(crate) text: &'a str,
    /// What stands between its blanks and commas, without a closing colon. A length in brackets is left out.
    pub(crate) fields: Vec<&'a str>,
}

impl<'a> Sample<'a> {
    pub(crate) fn new(
        name: &'a str,
        header: Option<&'a Header>,
        text: &'a [u8],
        lines_before: u64,
    ) -> Self {
        let numbered = (lines_before + 1..).zip(text.split(|byte| *byte == b'\n'));
        let rows =
            numbered.filter_map(|(line, bytes)| Row::new(line, bytes)).take(MOST_ROWS).collect();
        Self { name, header, text, lines_before, rows }
    }

    /// Field `index` of each row that has it.
    pub(crate) fn column(&self, index: usize) -> impl Iterator<Item = &'a str> {
        self.rows.iter().filter_map(move |row| row.fields.get(index).copied())
    }

    /// Every line of the sample, which may be far more than its rows.
    pub(crate) fn lines(&self) -> impl Iterator<Item = &'a [u8]> + use<'a> {
        self.text.split(|byte| *byte == b'\n')
    }

    /// Whether any line that has `mark` passes `test`. It is quick where none has.
    pub(crate) fn has_line(&self, mark: &str, test: impl Fn(&str) -> bool) -> bool {
        let lines = || self.lines().filter_map(|line| str::from_utf8(line).ok());
        memchr::memmem::find(self.text, mark.as_bytes()).is_some()
            && lines().any(|line| line.contains(mark) && test(line.trim()))
    }

    /// The rows that repeat no earlier one.
    pub(crate) fn distinct_rows(&self) -> impl Iterator<Item = &Row<'a>> {
        let mut seen = FxHashSet::default();
        self.rows.iter().filter(move |row| seen.insert(&row.fields))
    }
}

impl<'a> Row<'a> {
    fn new(line: u64, bytes: &'a [u8]) -> Option<Self> {
        let text = bytes.utf8_chunks().next()?.valid().split('#').next()?.trim();
        let words = text.split(|letter: char| letter.is_ascii_whitespace() || letter == ',');
        let fields: Vec<_> = words
            .map(|word| word.trim_end_matches([':', ';']))
            .filter(|word| !word.is_empty() && !word.starts_with('('))
            .collect();
        (!fields.is_empty()).then_some(Self { line, text, fields })
    }
}
