//! Scanning the fields of a line in place, eight bytes at a time.

/// What should have stood where the cursor is, such as "a hex address".
pub(crate) type Expected = &'static str;

const HIGH_BITS: u64 = splat(0x80);
const POWERS_OF_TEN: [u64; 9] =
    [1, 10, 100, 1_000, 10_000, 100_000, 1_000_000, 10_000_000, 100_000_000];

/// A place in a block of lines. Past the end it sees newlines, and it crosses one only when told.
#[derive(Clone, Debug)]
pub(crate) struct Cursor<'a> {
    text: &'a [u8],
    at: usize,
}

impl<'a> Cursor<'a> {
    #[inline(always)]
    pub(crate) fn new(text: &'a [u8]) -> Self {
        Self { text, at: 0 }
    }

    #[inline(always)]
    pub(crate) fn position(&self) -> usize {
        self.at
    }

    #[inline(always)]
    pub(crate) fn is_done(&self) -> bool {
        self.at >= self.text.len()
    }

    #[inline(always)]
    fn byte(&self) -> u8 {
        self.text.get(self.at).copied().unwrap_or(b'\n')
    }

    /// Moves to the next field and gives its first byte.
    #[inline(always)]
    pub(crate) fn peek(&mut self) -> u8 {
        loop {
            match self.byte() {
                b' ' | b'\t' | b'\r' => self.at += 1,
                byte => return byte,
            }
        }
    }

    /// Whether a field comes before the end of the line or a comment.
    #[inline(always)]
    pub(crate) fn has_field(&mut self) -> bool {
        !matches!(self.peek(), b'\n' | b'#')
    }

    /// Steps over `byte` if it is next.
    #[inline(always)]
    pub(crate) fn accept(&mut self, byte: u8) -> bool {
        let found = self.peek() == byte;
        self.at += usize::from(found);
        found
    }

    #[inline(always)]
    pub(crate) fn require(&mut self, byte: u8, what: Expected) -> Result<(), Expected> {
        if self.accept(byte) { Ok(()) } else { Err(what) }
    }

    /// Moves to the end of the line, whatever is on it.
    #[inline(always)]
    pub(crate) fn skip_rest(&mut self) {
        if self.byte() != b'\n' {
            let rest = &self.text[self.at..];
            self.at += memchr::memchr(b'\n', rest).unwrap_or(rest.len());
        }
    }

    /// Moves to the next line. Only a comment may be left on this one.
    #[inline(always)]
    pub(crate) fn next_line(&mut self) -> Result<(), Expected> {
        if self.byte() != b'\n' {
            if self.has_field() {
                return Err("the end of the line");
            }
            self.skip_rest();
        }
        self.at += 1;
        Ok(())
    }

    /// A field of one letter, in lower case, as `meaning` reads it.
    #[inline(always)]
    pub(crate) fn letter<T>(
        &mut self,
        what: Expected,
        meaning: impl FnOnce(u8) -> Option<T>,
    ) -> Result<T, Expected> {
        let letter = self.peek();
        let alone = self.text.get(self.at + 1).is_none_or(|next| *next <= b' ');
        let value = meaning(letter | 0x20).filter(|_| alone && letter >= b'A').ok_or(what)?;
        self.at += 1;
        Ok(value)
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
            let word = self.word_at(end);
            let length = run_length(within(word & !HIGH_BITS, b'!', 0x7f) | word);
            end += length;
            if length < 8 {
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
        self.digits(what, hex_digits)
    }

    #[inline(always)]
    pub(crate) fn decimal(&mut self, what: Expected) -> Result<u64, Expected> {
        self.peek();
        self.digits(what, decimal_digits)
    }

    /// A number that is hex if it has `0x`, and otherwise decimal.
    #[inline(always)]
    pub(crate) fn number(&mut self, what: Expected) -> Result<u64, Expected> {
        if self.accept_hex_prefix() {
            self.digits(what, hex_digits)
        } else {
            self.digits(what, decimal_digits)
        }
    }

    /// Whether the next field starts with a zero and another digit.
    #[inline(always)]
    pub(crate) fn has_leading_zero(&mut self) -> bool {
        self.peek() == b'0' && self.text.get(self.at + 1).is_some_and(u8::is_ascii_digit)
    }

    #[inline(always)]
    fn accept_hex_prefix(&mut self) -> bool {
        let found = self.peek() == b'0' && matches!(self.text.get(self.at + 1), Some(b'x' | b'X'));
        self.at += 2 * usize::from(found);
        found
    }

    /// `convert` gives the value, the scale and the count of the digits that start a word.
    #[inline(always)]
    fn digits(
        &mut self,
        what: Expected,
        convert: impl Fn(u64) -> (u64, u64, usize),
    ) -> Result<u64, Expected> {
        let (mut total, _, mut count) = convert(self.word_at(self.at));
        if count == 0 {
            return Err(what);
        }
        self.at += count;
        while count == 8 && self.byte() > b' ' {
            let (value, scale);
            (value, scale, count) = convert(self.word_at(self.at));
            let scaled = total.checked_mul(scale).and_then(|high| high.checked_add(value));
            total = scaled.ok_or("a number that fits in 64 bits")?;
            self.at += count;
        }
        match self.byte() {
            ..=b' ' | b',' | b':' | b';' | b')' | b'#' => Ok(total),
            _ => Err(what),
        }
    }

    #[inline(always)]
    fn word_at(&self, at: usize) -> u64 {
        let rest = self.text.get(at..).unwrap_or_default();
        match rest.first_chunk() {
            Some(bytes) => u64::from_le_bytes(*bytes),
            None => last_word(rest),
        }
    }
}

#[cold]
fn last_word(rest: &[u8]) -> u64 {
    let mut bytes = [b'\n'; 8];
    bytes[..rest.len()].copy_from_slice(rest);
    u64::from_le_bytes(bytes)
}

const fn splat(byte: u8) -> u64 {
    u64::from_le_bytes([byte; 8])
}

/// Sets the high bit of each byte that lies in `low..=high`. No byte may have it set already.
#[inline(always)]
const fn within(word: u64, low: u8, high: u8) -> u64 {
    (word + splat(0x80 - low)) & !(word + splat(0x7f - high)) & HIGH_BITS
}

/// How many bytes in a row, from the first, have their high bit set.
#[inline(always)]
fn run_length(marks: u64) -> usize {
    (!marks & HIGH_BITS).trailing_zeros() as usize / 8
}

#[inline(always)]
fn hex_digits(word: u64) -> (u64, u64, usize) {
    let ascii = word & !HIGH_BITS;
    let letters = within(ascii | splat(0x20), b'a', b'f');
    let count = run_length((within(ascii, b'0', b'9') | letters) & !word);
    let nibbles = ((word & splat(0x0f)) + (letters >> 7) * 9).swap_bytes();
    let bytes = (nibbles | nibbles >> 4) & 0x00ff_00ff_00ff_00ff;
    let halves = (bytes | bytes >> 8) & 0x0000_ffff_0000_ffff;
    let all = (halves | halves >> 16) & 0xffff_ffff;
    (all >> (32 - 4 * count), 1 << (4 * count), count)
}

#[inline(always)]
fn decimal_digits(word: u64) -> (u64, u64, usize) {
    let count = run_length(within(word & !HIGH_BITS, b'0', b'9') & !word);
    // Shifting the digits to the top puts zeros before them.
    let digits = (word & splat(0x0f)).unbounded_shl(64 - 8 * count as u32);
    let pairs = (digits * 10 + (digits >> 8)) & 0x00ff_00ff_00ff_00ff;
    let fours = (pairs * 100 + (pairs >> 16)) & 0x0000_ffff_0000_ffff;
    ((fours & 0xffff) * 10_000 + (fours >> 32), POWERS_OF_TEN[count], count)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    /// What the standard library makes of the text up to the first separator.
    fn plainly(text: &[u8], radix: u32) -> Option<u64> {
        let digits = text.split(|byte| *byte <= b' ' || b",:;)#".contains(byte)).next()?;
        let digits = str::from_utf8(digits).ok().filter(|digits| !digits.starts_with('+'))?;
        u64::from_str_radix(digits, radix).ok()
    }

    proptest! {
        #![proptest_config(Config { cases: 20_000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn numbers_agree_with_the_standard_library(
            digits in "[0-9]{1,22}|0{0,9}[0-9a-fA-F]{1,17}",
            tail: Vec<u8>,
        ) {
            let text = [digits.as_bytes(), &tail].concat();
            prop_assume!(!text[..2.min(text.len())].eq_ignore_ascii_case(b"0x"));
            prop_assert_eq!(Cursor::new(&text).hex("").ok(), plainly(&text, 16));
            prop_assert_eq!(Cursor::new(&text).decimal("").ok(), plainly(&text, 10));
            let ended = format!("{digits}\n");
            prop_assert_eq!(Cursor::new(ended.as_bytes()).hex("").ok(), plainly(digits.as_bytes(), 16));
            prop_assert_eq!(Cursor::new(ended.as_bytes()).decimal("").ok(), digits.parse().ok());
        }
    }

    #[test]
    fn the_largest_number_fits_and_the_next_does_not() {
        assert_eq!(Cursor::new(b"18446744073709551615").number(""), Ok(u64::MAX));
        assert_eq!(Cursor::new(b"0XFFFFffffFFFFffff").number(""), Ok(u64::MAX));
        assert!(Cursor::new(b"18446744073709551616").number("").is_err());
        assert!(Cursor::new(b"0x10000000000000000").number("").is_err());
    }
}
