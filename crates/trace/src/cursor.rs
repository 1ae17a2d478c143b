//! Scanning the fields of a line in place.

use crate::blocks::MAX_LINE_BYTES;
use crate::window::{self, Window};

/// What should have stood where the cursor is, such as "a hex address".
pub(crate) type Expected = &'static str;

/// How far the search for a line's end looks at a time.
const STRIDE: usize = 2 * size_of::<Window>();

/// A copy of some lines, in a buffer whose size lets any masked place be read with no check of bounds.
/// Those checks were a third of the work.
#[derive(Debug)]
pub(crate) struct Text(Box<[u8; Self::BYTES + STRIDE]>);

impl Text {
    /// Room for the longest line, as a power of two.
    pub(crate) const BYTES: usize = 2 * MAX_LINE_BYTES;

    pub(crate) fn new() -> Self {
        Self(bytemuck::zeroed_box())
    }

    /// Takes the lines that start `lines`, as many as fit, and gives their length.
    pub(crate) fn load(&mut self, lines: &[u8]) -> usize {
        let fitting = &lines[..lines.len().min(Self::BYTES - 1)];
        let length = memchr::memrchr(b'\n', fitting).map_or(fitting.len(), |last| last + 1);
        self.0[..length].copy_from_slice(&lines[..length]);
        self.0[length] = b'\n';
        length
    }
}

/// A place in one line of a text. It never crosses the newline.
#[derive(Clone, Debug)]
pub(crate) struct Cursor<'a> {
    text: &'a [u8; Text::BYTES + STRIDE],
    at: usize,
    end: usize,
}

impl<'a> Cursor<'a> {
    /// The line of `text` that begins at `start`.
    ///
    /// Finding its end apart from its fields lets the CPU start on the next line at once.
    #[inline(always)]
    pub(crate) fn new(text: &'a Text, start: usize) -> Self {
        let mut line = Self { text: &text.0, at: start, end: start };
        loop {
            let halves = [line.window(line.end), line.window(line.end + size_of::<Window>())];
            let length = window::line_length(halves);
            line.end += length;
            if length < STRIDE {
                return line;
            }
            std::hint::cold_path();
        }
    }

    #[inline(always)]
    pub(crate) fn position(&self) -> usize {
        self.at
    }

    #[inline(always)]
    pub(crate) fn start_of_next(&self) -> usize {
        self.end + 1
    }

    #[inline(always)]
    fn byte(&self) -> u8 {
        self.text[self.at % Text::BYTES]
    }

    /// Moves to the next field and gives its first byte.
    #[inline(always)]
    pub(crate) fn peek(&mut self) -> u8 {
        let mut byte = self.byte();
        if byte > b' ' {
            return byte;
        }
        if byte == b' ' {
            self.at += 1;
            byte = self.byte();
        }
        while byte <= b' ' && matches!(byte, b' ' | b'\t' | b'\r') {
            std::hint::cold_path();
            self.at += 1;
            byte = self.byte();
        }
        byte
    }

    /// Whether a field comes before the end of the line or a comment.
    #[inline(always)]
    pub(crate) fn has_field(&mut self) -> bool {
        !matches!(self.peek(), b'\n' | b'#')
    }

    /// Steps over `byte` if it is next.
    #[inline(always)]
    pub(crate) fn accept(&mut self, byte: u8) -> bool {
        if self.peek() != byte {
            return false;
        }
        self.at += 1;
        true
    }

    #[inline(always)]
    pub(crate) fn require(&mut self, byte: u8, what: Expected) -> Result<(), Expected> {
        if self.accept(byte) { Ok(()) } else { Err(what) }
    }

    /// Moves to the end of the line, whatever is on it.
    #[inline(always)]
    pub(crate) fn skip_rest(&mut self) {
        self.at = self.end;
    }

    /// The same after a number, which must not run on as in `4,096`.
    #[inline(always)]
    pub(crate) fn skip_other_fields(&mut self) -> Result<(), Expected> {
        if self.byte() > b' ' && self.byte() != b'#' {
            return Err("a space after the number");
        }
        self.skip_rest();
        Ok(())
    }

    /// Checks that nothing but a comment is left on the line.
    #[inline(always)]
    pub(crate) fn finish(&mut self) -> Result<(), Expected> {
        if self.at != self.end && self.has_field() { Err("the end of the line") } else { Ok(()) }
    }

    /// A field of one letter, in lower case, as `meaning` reads it.
    #[inline(always)]
    pub(crate) fn letter<T>(
        &mut self,
        what: Expected,
        meaning: impl FnOnce(u8) -> Option<T>,
    ) -> Result<T, Expected> {
        let letter = self.peek();
        let alone = self.window(self.at)[1] <= b' ';
        let value = if alone { meaning(letter | 0x20) } else { None }.ok_or(what)?;
        self.at += 1;
        Ok(value)
    }

    /// One of `letters`, in any case, before whatever follows it.
    #[inline(always)]
    pub(crate) fn initial(&mut self, what: Expected, letters: &[u8]) -> Result<u8, Expected> {
        let letter =
            Some(self.peek() | 0x20).filter(|letter| letters.contains(letter)).ok_or(what)?;
        self.at += 1;
        Ok(letter)
    }

    /// Which of `words` comes next, in any case, before whatever follows it.
    pub(crate) fn word<const COUNT: usize>(
        &mut self,
        what: Expected,
        words: [&str; COUNT],
    ) -> Result<usize, Expected> {
        let rest = self.rest();
        let starts = |word: &&str| {
            rest.get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word.as_bytes()))
        };
        let which = words.iter().position(starts).ok_or(what)?;
        self.at += words[which].len();
        Ok(which)
    }

    /// The line from its next field on.
    pub(crate) fn rest(&mut self) -> &'a [u8] {
        self.peek();
        self.text.get(self.at..self.end).unwrap_or_default()
    }

    /// One of two words of up to seven lower-case letters, in any case. It is true for the second,
    /// and takes no branch on which, since no predictor can learn the order of reads and writes.
    #[inline(always)]
    pub(crate) fn either(&mut self, what: Expected, words: [&str; 2]) -> Result<bool, Expected> {
        const LOWER_CASE: u64 = u64::from_le_bytes([0x20; 8]);
        self.peek();
        let window = self.window(self.at);
        let length = window::field_length(window).min(8);
        let found = (u128::from_le_bytes(*window) as u64 | LOWER_CASE)
            & !u64::MAX.unbounded_shl(8 * length as u32);
        let [first, second] =
            words.map(|word| word.bytes().rfold(0, |all, byte| all << 8 | u64::from(byte)));
        if (found ^ first).min(found ^ second) != 0 {
            return Err(what);
        }
        self.at += length;
        Ok(found == second)
    }

    /// The next field, up to a blank, as `meaning` reads it.
    #[inline(always)]
    pub(crate) fn field<T>(
        &mut self,
        what: Expected,
        meaning: impl FnOnce(&'a [u8]) -> Option<T>,
    ) -> Result<T, Expected> {
        self.peek();
        let mut end = self.at;
        loop {
            let length = window::field_length(self.window(end));
            end += length;
            if length < size_of::<Window>() {
                break;
            }
        }
        let field = self.text.get(self.at..end).filter(|field| !field.is_empty());
        let value = field.and_then(meaning).ok_or(what)?;
        self.at = end;
        Ok(value)
    }

    /// A hex number, with or without `0x`.
    #[inline(always)]
    pub(crate) fn hex(&mut self, what: Expected) -> Result<u64, Expected> {
        self.accept_hex_prefix();
        self.digits(what, 16)
    }

    #[inline(always)]
    pub(crate) fn decimal(&mut self, what: Expected) -> Result<u64, Expected> {
        self.peek();
        self.digits(what, 10)
    }

    /// A number that is hex if it has `0x`, and otherwise decimal.
    #[inline(always)]
    pub(crate) fn number(&mut self, what: Expected) -> Result<u64, Expected> {
        if self.accept_hex_prefix() { self.digits(what, 16) } else { self.digits(what, 10) }
    }

    #[inline(always)]
    fn accept_hex_prefix(&mut self) -> bool {
        self.peek();
        let [zero, x, ..] = *self.window(self.at);
        if u16::from_le_bytes([zero, x]) | 0x2000 != u16::from_le_bytes(*b"0x") {
            return false;
        }
        self.at += 2;
        true
    }

    #[inline(always)]
    fn digits(&mut self, what: Expected, radix: u32) -> Result<u64, Expected> {
        let window = self.window(self.at);
        let (mut value, count) =
            if radix == 16 { window::hex(window) } else { window::decimal(window) };
        if count == 0 {
            return Err(what);
        }
        self.at += count;
        let mut next = self.byte();
        while next > b' ' && !matches!(next, b',' | b':' | b';' | b')' | b'#') {
            value = append_digit(value, next, radix, what)?;
            self.at += 1;
            next = self.byte();
        }
        Ok(value)
    }

    #[inline(always)]
    fn window(&self, at: usize) -> &'a Window {
        self.text[at % Text::BYTES..].first_chunk().unwrap_or(&[b'\n'; _])
    }
}

#[cold]
fn append_digit(value: u64, digit: u8, radix: u32, what: Expected) -> Result<u64, Expected> {
    let digit = char::from(digit).to_digit(radix).ok_or(what)?;
    let longer = value.checked_mul(radix.into()).and_then(|high| high.checked_add(digit.into()));
    longer.ok_or("a number that fits in 64 bits")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    fn line(bytes: &[u8]) -> Text {
        let mut text = Text::new();
        text.load(&[bytes, b"\n"].concat());
        text
    }

    /// What the standard library makes of the text up to the first separator.
    fn plainly(text: &[u8], radix: u32) -> Option<u64> {
        let digits = text.split(|byte| *byte <= b' ' || b",:;)#".contains(byte)).next()?;
        let digits = str::from_utf8(digits).ok().filter(|digits| !digits.starts_with('+'))?;
        u64::from_str_radix(digits, radix).ok()
    }

    proptest! {
        #![proptest_config(Config { cases: 10_000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn numbers_agree_with_the_standard_library(
            digits in "[0-9]{1,22}|0{0,9}[0-9a-fA-F]{1,17}",
            tail: Vec<u8>,
        ) {
            let text = [digits.as_bytes(), &tail].concat();
            prop_assume!(!text[..2.min(text.len())].eq_ignore_ascii_case(b"0x"));
            prop_assert_eq!(Cursor::new(&line(&text), 0).hex("").ok(), plainly(&text, 16));
            prop_assert_eq!(Cursor::new(&line(&text), 0).decimal("").ok(), plainly(&text, 10));
            let ended = line(digits.as_bytes());
            prop_assert_eq!(Cursor::new(&ended, 0).hex("").ok(), plainly(digits.as_bytes(), 16));
            prop_assert_eq!(Cursor::new(&ended, 0).decimal("").ok(), digits.parse().ok());
        }
    }

    #[test]
    fn the_largest_number_fits_and_the_next_does_not() {
        assert_eq!(Cursor::new(&line(b"18446744073709551615"), 0).number(""), Ok(u64::MAX));
        assert_eq!(Cursor::new(&line(b"0XFFFFffffFFFFffff"), 0).number(""), Ok(u64::MAX));
        assert!(Cursor::new(&line(b"18446744073709551616"), 0).number("").is_err());
        assert!(Cursor::new(&line(b"0x10000000000000000"), 0).number("").is_err());
    }
}
