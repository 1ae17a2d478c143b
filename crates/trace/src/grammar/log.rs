//! What the logs of simulators share: their records stand among other lines.

use super::{Parsed, Reading, Record};
use crate::Format;
use crate::cursor::Expected;

/// What a line of a log turned out to be.
pub(super) enum Line {
    /// The simulator's own, which may or may not have had an access.
    Own,
    /// Something else, such as a banner or the output of the simulated program.
    Stray,
}

/// A log in which `read` finds the records. Stray lines are skipped, with one warning.
pub(super) fn reading(
    format: Format,
    mut read: impl FnMut(&str, &mut Record<'_>) -> Result<Line, Expected> + Send + 'static,
) -> Reading {
    let mut has_warned = false;
    Reading::by_line(format, move |line, record| -> Parsed {
        let text = String::from_utf8_lossy(line.rest());
        line.skip_rest();
        if matches!(read(text.trim_end(), record)?, Line::Stray) && !has_warned {
            has_warned = true;
            let warning = format!(
                "lines that are no part of the log are skipped; the first is line {}",
                record.line
            );
            record.chunk.warnings.push(warning);
        }
        Ok(())
    })
}

/// A number that has `0x`.
pub(super) fn hex(word: &str) -> Option<u64> {
    crate::numbers::Radix::Hex.parse(word).filter(|_| word.starts_with("0x"))
}

pub(super) fn is_decimal(word: &str) -> bool {
    !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_digit())
}
