//! Choosing a text's format. Its start is parsed in every format, and [the evidence](crate::evidence) says which of
//! those readings make sense. Unless they agree on the accesses, the file is refused.

use crate::columns::guess;
use crate::error::quote;
use crate::evidence::{self, Finding, Severity};
use crate::grammar::sample::Sample;
use crate::grammar::{self, Fault, Fit, Reading};
use crate::preamble::Preamble;
use crate::{Chunk, Columns, Error, ErrorKind, Format, Syntax, foreign};

/// A format that fails on more lines of the sample than this is not the file's.
const MOST_FAULTS: usize = 32;
const FORMATS_ADVICE: &str = "`sealmem trace formats` lists the formats that are known.";

/// The reading to use, and what it gave for the sample.
pub(crate) struct Choice {
    pub(crate) reading: Reading,
    pub(crate) accesses: Chunk,
    /// A sentence about a format that reads the same accesses at another level.
    pub(crate) level_assumption: Option<String>,
}

/// A reading that has been tried on the sample.
struct Candidate {
    reading: Reading,
    accesses: Chunk,
    findings: Vec<Finding>,
}

impl Candidate {
    /// The finding that rules it out, if one does.
    fn objection(&self) -> Option<&Finding> {
        let fatal = if self.reading.is_strict { Severity::Doubt } else { Severity::Objection };
        self.findings.iter().find(|finding| finding.severity >= fatal)
    }

    fn is_in_doubt(&self) -> bool {
        self.findings.iter().any(|finding| finding.severity >= Severity::Doubt)
    }
}

pub(crate) struct Detector<'a> {
    preamble: &'a Preamble,
    sample: Sample<'a>,
}

impl<'a> Detector<'a> {
    /// `text` is the first lines after `preamble`.
    pub(crate) fn new(name: &'a str, preamble: &'a Preamble, text: &'a [u8]) -> Self {
        let header = preamble.header.as_ref().and_then(|(_, header)| header.as_ref().ok());
        Self { preamble, sample: Sample::new(name, header, text, preamble.lines) }
    }

    /// Takes the caller's word for the format, or the file's, and otherwise works it out.
    pub(crate) fn choose(&self, syntax: &Syntax) -> Result<Choice, Error> {
        match (syntax, self.preamble.declared) {
            (Syntax::Columns(columns), _) => self.by_columns(columns),
            (Syntax::Format(format), _) => self.named(*format),
            (Syntax::Detected, Some(format)) => self.declared(format),
            (Syntax::Detected, None) => self.detect(),
        }
    }

    fn by_columns(&self, columns: &Columns) -> Result<Choice, Error> {
        let reading = || grammar::columns::reading(columns, &self.sample);
        let candidate =
            self.attempt(reading()?).map_err(|fault| malformed(Format::Columns, fault))?;
        Ok(Choice { reading: reading()?, accesses: candidate.accesses, level_assumption: None })
    }

    fn named(&self, format: Format) -> Result<Choice, Error> {
        let reading = self.reading(format).map_err(|error| self.with_advice(error))?;
        match self.attempt(reading) {
            Ok(candidate) if self.preamble.declared == Some(format) => self.adopt(candidate, &[]),
            Ok(candidate) => {
                let findings = candidate.findings.clone();
                self.adopt(candidate, &findings)
            }
            Err(fault) if self.contenders(&self.survey()).is_empty() => {
                Err(self.foreign().unwrap_or_else(|| malformed(format, fault)))
            }
            Err(fault) => Err(self.with_advice(malformed(format, fault))),
        }
    }

    fn declared(&self, format: Format) -> Result<Choice, Error> {
        let candidate =
            self.attempt(self.reading(format)?).map_err(|fault| malformed(format, fault))?;
        // A heading that a tool wrote stays when its lines are rearranged. Our own is the user's word.
        if format != Format::Sealmem && candidate.objection().is_some() {
            return Err(self.implausible_error(&[candidate]));
        }
        self.adopt(candidate, &[])
    }

    fn detect(&self) -> Result<Choice, Error> {
        let mut candidates = self.survey();
        let contenders = self.contenders(&candidates);
        let Some((&best, rivals)) = contenders.split_first() else {
            return Err(self.foreign().unwrap_or_else(|| self.nothing_fits(&candidates)));
        };
        if rivals
            .iter()
            .any(|rival| !candidates[*rival].accesses.agrees_with(&candidates[best].accesses))
        {
            return Err(self.ambiguous(contenders.iter().map(|at| candidates[*at].reading.format)));
        }
        let Reading { format, level, .. } = candidates[best].reading;
        let other_level = rivals
            .iter()
            .map(|rival| &candidates[*rival].reading)
            .find(|rival| rival.level != level);
        let level_assumption = other_level.map(|other| {
            format!(
                "It is taken for {format}, a {level} trace; --format {} reads the same accesses as a {} one.",
                other.format, other.level
            )
        });
        let best = candidates.swap_remove(best);
        let findings = best.findings.clone();
        Ok(Choice { level_assumption, ..self.adopt(best, &findings)? })
    }

    /// Every format that parses the whole sample, the best fit first.
    fn survey(&self) -> Vec<Candidate> {
        let mut candidates: Vec<_> =
            self.readings().filter_map(|reading| self.attempt(reading).ok()).collect();
        candidates.sort_by_key(|candidate| std::cmp::Reverse(candidate.reading.fit));
        candidates
    }

    /// The indices of the most plausible candidates. One that is in doubt loses to one that is not,
    /// and a fallback loses to a plausible one.
    fn contenders(&self, candidates: &[Candidate]) -> Vec<usize> {
        let rank = |candidate: &Candidate| {
            let standing = (!candidate.is_in_doubt(), candidate.reading.fit.min(Fit::Plausible));
            candidate.objection().is_none().then_some(standing)
        };
        let best = candidates.iter().filter_map(rank).max();
        (0..candidates.len())
            .filter(|at| best.is_some() && rank(&candidates[*at]) == best)
            .collect()
    }

    /// The readings that detection considers.
    fn readings(&self) -> impl Iterator<Item = Reading> {
        let formats =
            Format::ALL.iter().filter(|format| format.is_log() || !self.preamble.starts_a_log);
        formats
            .filter_map(|format| Reading::of(*format, &self.sample))
            .filter(|reading| reading.fit != Fit::No)
    }

    fn attempt(&self, mut reading: Reading) -> Result<Candidate, Fault> {
        let mut accesses = Chunk::new();
        let mut line = self.sample.lines_before;
        reading.parser.parse(self.sample.text, &mut line, &mut accesses)?;
        let findings = evidence::judge(&reading.roles, &self.sample, &accesses);
        Ok(Candidate { reading, accesses, findings })
    }

    /// The candidate's reading afresh, since a parser may have state, with `findings` as its warnings.
    fn adopt(&self, candidate: Candidate, findings: &[Finding]) -> Result<Choice, Error> {
        let format = candidate.reading.format;
        let mut reading = self.reading(format)?;
        for finding in findings {
            reading
                .warnings
                .push(format!("as {format}, {}; --columns can say otherwise", finding.text));
        }
        Ok(Choice { reading, accesses: candidate.accesses, level_assumption: None })
    }

    fn reading(&self, format: Format) -> Result<Reading, Error> {
        Reading::of(format, &self.sample)
            .ok_or_else(|| self.unusable_header().unwrap_or_else(|| self.no_header()))
    }

    fn with_advice(&self, error: Error) -> Error {
        let candidates = self.survey();
        let fitting =
            self.contenders(&candidates).into_iter().map(|at| candidates[at].reading.format);
        let options: Vec<_> = fitting.map(|format| format!("--format {format}")).collect();
        if options.is_empty() {
            error
        } else {
            error.advising(format!("The file fits {}.", options.join(" or ")))
        }
    }

    fn ambiguous(&self, formats: impl Iterator<Item = Format>) -> Error {
        let message = "the format is ambiguous: these all fit, and do not give the same accesses";
        let mut error = Error::new(ErrorKind::Ambiguous, message);
        for format in formats {
            error = error.advising(format!("  --format {format:<20} {}", format.shape()));
        }
        error.advising("Pass the right one.")
    }

    /// The error for a text that no format can read. `parsed` are the formats whose grammar fits,
    /// but whose reading makes no sense.
    fn nothing_fits(&self, parsed: &[Candidate]) -> Error {
        if let Some((format, fault)) = self.nearest_damaged() {
            return malformed(format, fault);
        }
        if let Some(error) = self.unusable_header() {
            return error;
        }
        self.implausible_error(parsed)
    }

    fn implausible_error(&self, parsed: &[Candidate]) -> Error {
        let first = self.sample.rows.first().map(|row| (row.line, row.text.as_bytes()));
        let first = self.preamble.unknown_record().or(first);
        let (line, text) = first.unwrap_or((self.sample.lines_before + 1, self.sample.text));
        let mut error = unknown_format(line, text);
        for candidate in parsed {
            if let Some(objection) = candidate.objection() {
                let format = candidate.reading.format;
                error = error
                    .advising(format!("It has the shape of {format}, but {}.", objection.text));
            }
        }
        if !parsed.is_empty() {
            error = error.advising("--format reads it as the format that you name, all the same.");
        }
        error.advising(columns_advice(self.sample.rows.iter().map(|row| row.text)))
    }

    /// The format that makes sense of at least half of the lines, and its first fault.
    fn nearest_damaged(&self) -> Option<(Format, Fault)> {
        let mut nearest: Option<((usize, u64, usize), Format, Fault)> = None;
        for mut reading in self.readings() {
            let (accesses, faults) = self.parse_past_faults(&mut reading);
            let Some(first) = faults.first().cloned() else { continue };
            let records =
                accesses.accesses().iter().filter(|access| access.starts_record()).count();
            let findings = evidence::judge(&reading.roles, &self.sample, &accesses);
            let candidate = Candidate { reading, accesses, findings };
            let format = candidate.reading.format;
            // A header, or a log's own lines, have already shown the format.
            let is_shown = format == Format::Csv || format.is_log();
            let rank = (if is_shown { usize::MAX } else { records }, first.line, first.column);
            let is_near = is_shown || records >= faults.len() && candidate.objection().is_none();
            if is_near && nearest.as_ref().is_none_or(|(best, ..)| rank > *best) {
                nearest = Some((rank, format, first));
            }
        }
        nearest.map(|(_, format, fault)| (format, fault))
    }

    fn parse_past_faults(&self, reading: &mut Reading) -> (Chunk, Vec<Fault>) {
        let mut accesses = Chunk::new();
        let mut faults = Vec::new();
        let mut rest = self.sample.text;
        let mut done = self.sample.lines_before;
        while faults.len() < MOST_FAULTS
            && let Err(fault) = reading.parser.parse(rest, &mut done.clone(), &mut accesses)
        {
            let end_of_line =
                memchr::memchr_iter(b'\n', rest).nth(fault.line.saturating_sub(done + 1) as usize);
            rest = end_of_line.map_or(&[], |end| &rest[end + 1..]);
            done = fault.line;
            faults.push(fault);
        }
        (accesses, faults)
    }

    fn foreign(&self) -> Option<Error> {
        foreign::recognise(
            self.preamble.first_lines.iter().map(Vec::as_slice).chain(self.sample.lines()),
        )
    }

    fn unusable_header(&self) -> Option<Error> {
        let (line, header) = self.preamble.header.as_ref()?;
        let error = Error::new(ErrorKind::Malformed, header.as_ref().err()?).at_line(*line);
        Some(error.advising(columns_advice(self.sample.rows.iter().map(|row| row.text))))
    }

    fn no_header(&self) -> Error {
        let line = self.preamble.titles.last().map_or(self.preamble.lines + 1, |(line, _)| *line);
        let message = "a table needs a first line that names its columns `op` and `address`, and \
                       `size`, `data` and `cycle` if it has them";
        Error::new(ErrorKind::Malformed, message).at_line(line)
    }

    /// Why a file with no line after its preamble is no trace.
    pub(crate) fn no_records(&self, syntax: &Syntax) -> Error {
        let empty = Error::empty();
        match self.preamble.titles.first() {
            _ if self.preamble.is_valgrind_log => {
                empty.advising("Run Valgrind with `--tool=lackey --trace-mem=yes`.")
            }
            Some((line, text)) if matches!(syntax, Syntax::Columns(_)) => {
                let problem =
                    format!("{} has no number where --columns puts the address", quote(text));
                Error::new(ErrorKind::Malformed, problem).at_line(*line)
            }
            Some((line, text)) if self.sample.header.is_none() => {
                let titles =
                    self.preamble.titles.iter().filter_map(|(_, text)| str::from_utf8(text).ok());
                let known = self.foreign().or_else(|| self.unusable_header());
                known
                    .unwrap_or_else(|| unknown_format(*line, text).advising(columns_advice(titles)))
            }
            _ => empty,
        }
    }
}

pub(crate) fn malformed(format: Format, fault: Fault) -> Error {
    let error = Error::new(ErrorKind::Malformed, fault.problem).at_line(fault.line);
    let remedy = match format {
        Format::Columns => {
            return error.advising(
                "Correct --columns or the line, or start the line with `# ` to skip it.",
            );
        }
        Format::Lackey => "Valgrind's --log-file keeps the program's own output out of the trace",
        _ => "Correct the line, or start it with `# ` to skip it",
    };
    error.advising(format!("A {format} record is: {}. {remedy}.", format.shape()))
}

fn unknown_format(line: u64, text: &[u8]) -> Error {
    let message = format!("{} is not a record of any known format", quote(text));
    Error::new(ErrorKind::Malformed, message).at_line(line)
}

fn columns_advice<'a>(lines: impl Iterator<Item = &'a str>) -> String {
    match guess(lines) {
        Some(columns) => {
            let caution = if columns.contains("op") {
                "That is a guess, so check it against the line."
            } else {
                "That is a guess, and makes every line a read. Name an operation's column like op:GET=read:PUT=write."
            };
            format!(
                "Say what its columns are. They may be: --columns {columns}\n{caution}\n{FORMATS_ADVICE}"
            )
        }
        None => format!(
            "If each line is an access, --columns can say what its columns are. {FORMATS_ADVICE}"
        ),
    }
}
