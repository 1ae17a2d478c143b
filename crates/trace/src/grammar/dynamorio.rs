//! DynamoRIO: the listing of its `view` tool, and the logs of its two memtrace samples.

use super::{Fit, HEX_ADDRESS, Reading, Role, SIZE, Sample, meaning_of, without_0x, write_if};
use crate::cursor::{Cursor, Expected};
use crate::numbers::Radix;
use crate::{Access, Format, Kind};

const KINDS: &[(&str, Kind)] = &[
    ("ifetch", Kind::Fetch),
    ("read", Kind::Read),
    ("write", Kind::Write),
    ("dflush", Kind::Flush),
    ("iflush", Kind::Other),
    ("non-fetched", Kind::Other),
];

/// The format that `line` is the heading of, or for a listing, also any line of.
pub(crate) fn declared_by(line: &[u8]) -> Option<Format> {
    if starts(line, "Format: <instr address>,") {
        Some(Format::DrMemtraceText)
    } else if starts(line, "Format: <data address>:") {
        Some(Format::DrMemtraceSimple)
    } else {
        let is_listed = details(line)
            .is_some_and(|words| entry(words).is_ok_and(|access| access.is_some()))
            || memchr::memmem::find(line, b" <marker: ").is_some();
        (is_listed || starts(line, "Output format:")).then_some(Format::DrMemtraceView)
    }
}

/// Reads a listing of the `view` tool. It skips so many lines that it is chosen only when a heading
/// or a line declares it.
pub(super) fn view() -> Reading {
    let mut is_in_totals = false;
    let reading = Reading::by_line(Format::DrMemtraceView, move |line, record| {
        let text = line.rest();
        if let Some(details) = details(text) {
            if let Some(access) = entry(details)? {
                record.push(access);
            }
        } else if starts(text, "View tool results:") || starts(text, "Output format:") {
            is_in_totals = starts(text, "View");
        } else if !is_in_totals && !matches!(text, [b'<', ..] | [b'-', b'-', ..] | [b'=', b'=', ..])
        {
            return Err("a thread, such as T55, after the numbers of the record");
        }
        line.skip_rest();
        Ok(())
    });
    reading.fitting(Fit::No)
}

/// The words after `T55`, `9: T55`, `9 4: 55` or `9 4: W0.T55`.
fn details(line: &[u8]) -> Option<impl Iterator<Item = &[u8]>> {
    let is_number = |word: &[u8]| !word.is_empty() && word.iter().all(u8::is_ascii_digit);
    let mut words = line.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty());
    let mut word = words.next()?;
    if is_number(word) {
        word = words.next().filter(|word| word.ends_with(b":"))?;
    }
    let is_numbered = word.strip_suffix(b":").is_some_and(is_number);
    let thread = if is_numbered { words.next()? } else { word };
    let is_thread = match thread {
        [b'T' | b't' | b'W' | b'w', id @ .., b'0'..=b'9'] => {
            id.iter().all(|byte| byte.is_ascii_digit() || b".-Tt".contains(byte))
        }
        id => is_numbered && is_number(id),
    };
    is_thread.then_some(words)
}

/// The access of a line, unless it is a marker or the rest of a long instruction's bytes.
fn entry<'a>(mut words: impl Iterator<Item = &'a [u8]>) -> Result<Option<Access>, Expected> {
    const WHAT: Expected = "read, write, ifetch, another kind of entry, or a marker";
    let number = |digits, radix| u64::from_str_radix(str::from_utf8(digits).ok()?, radix).ok();
    let first = words.next().ok_or(WHAT)?;
    let kind = match first {
        [b'<', ..] => return Ok(None),
        // The oldest layout gives an instruction's address and no more.
        [b'0', b'x' | b'X', digits @ ..] => {
            if words.next().is_some_and(|word| word.starts_with(b"("))
                || words.any(|word| word == b"@")
            {
                return Err("the bytes of the instruction");
            }
            return Ok(Some(Access::new(Kind::Fetch, number(digits, 16).ok_or(HEX_ADDRESS)?)));
        }
        _ if first.iter().all(u8::is_ascii_hexdigit) => return Ok(None),
        _ if starts(first, "pref") => Kind::Other,
        _ => meaning_of(first, KINDS).ok_or(WHAT)?,
    };
    let size = words.next().and_then(|digits| number(digits, 10)).ok_or(SIZE)?;
    if words.nth(1) != Some(b"@") {
        return Err("`byte(s) @` after the size");
    }
    let digits = words.next().filter(|word| starts(word, "0x")).map(without_0x);
    let address = digits.and_then(|digits| number(digits, 16)).ok_or(HEX_ADDRESS)?;
    sized(kind, address, size).map(Some)
}

/// An access of `size` bytes. DynamoRIO gives a size of zero where it does not know one.
#[inline(always)]
fn sized(kind: Kind, address: u64, size: u64) -> Result<Access, Expected> {
    let access = Access::new(kind, address);
    if size == 0 || !kind.moves_data() { Ok(access) } else { access.with_size(size).ok_or(SIZE) }
}

pub(super) fn memtrace_text(sample: &Sample<'_>) -> Reading {
    let reading = Reading::by_line(Format::DrMemtraceText, |line, record| {
        if skip_heading(line) {
            return Ok(());
        }
        line.hex("a hex program counter")?;
        line.require(b',', "a comma")?;
        let kind = write_if(line.initial("r or w", b"rw")? == b'w');
        line.require(b',', "a comma")?;
        let size = line.decimal(SIZE)?;
        line.require(b',', "a comma")?;
        record.push(sized(kind, line.hex(HEX_ADDRESS)?, size)?);
        Ok(())
    });
    let roles = [Role::ProgramCounter, Role::Word, Role::Word, Role::Address(Radix::Hex)];
    reading.with_roles(roles).fitting(fit_without_heading(sample))
}

pub(super) fn memtrace_simple(sample: &Sample<'_>) -> Reading {
    let reading = Reading::by_line(Format::DrMemtraceSimple, |line, record| {
        if skip_heading(line) {
            return Ok(());
        }
        let address = line.hex(HEX_ADDRESS)?;
        line.require(b':', "a colon")?;
        let size = line.decimal(SIZE)?;
        line.require(b',', "a comma")?;
        let kind = line.field("r, w or an opcode", |word| match word {
            b"r" | b"R" => Some(Kind::Read),
            b"w" | b"W" => Some(Kind::Write),
            _ => word[0].is_ascii_alphabetic().then_some(Kind::Fetch),
        })?;
        if kind == Kind::Fetch {
            if matches!(line.rest().trim_ascii(), b"r" | b"w") {
                return Err("r or w straight after the size");
            }
            // Such as `rep movs`.
            line.skip_rest();
        }
        record.push(sized(kind, address, size)?);
        Ok(())
    });
    reading.with_roles([Role::Address(Radix::Hex)]).fitting(fit_without_heading(sample))
}

/// Skips `line` if it is a heading. One may come anywhere, since the logs of several threads are
/// often joined.
#[inline(always)]
fn skip_heading(line: &mut Cursor<'_>) -> bool {
    let is_heading = line.peek() | 0x20 == b'f' && starts(line.rest(), "Format:");
    if is_heading {
        line.skip_rest();
    }
    is_heading
}

fn fit_without_heading(sample: &Sample<'_>) -> Fit {
    let has_0x = sample.column(0).take(1).any(|field| starts(field.as_bytes(), "0x"));
    if has_0x && sample.header.is_none() { Fit::Plausible } else { Fit::No }
}

fn starts(text: &[u8], start: &str) -> bool {
    text.get(..start.len()).is_some_and(|prefix| prefix.eq_ignore_ascii_case(start.as_bytes()))
}
