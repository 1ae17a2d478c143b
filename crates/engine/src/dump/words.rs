//! Files of numbered words, as Verilog's `$readmemh` reads them.

use std::io::{self, BufRead, Read, Write};

use super::BadLine;

const MAX_TEXT_BYTES: u64 = 64 << 10;

/// Each word is little-endian bytes, and is written most significant digit first. Unless they reach
/// `last`, a word of zeros is put there. Gives the number of the final word.
pub(super) fn write<const BYTES: usize>(
    words: impl Iterator<Item = (u64, [u8; BYTES])>,
    last: Option<u64>,
    out: &mut impl Write,
) -> io::Result<Option<u64>> {
    let mut text = vec![b'\n'; 2 * BYTES + 1];
    let mut put = |previous: Option<u64>, (number, mut word): (u64, [u8; BYTES])| {
        if previous.map(|previous| previous + 1) != Some(number) {
            writeln!(out, "@{number:x}")?;
        }
        word.reverse();
        hex::encode_to_slice(word, &mut text[..2 * BYTES]).map_err(io::Error::other)?;
        out.write_all(&text).map(|()| Some(number))
    };
    match ({ words }.try_fold(None, &mut put)?, last) {
        (reached, Some(last)) if reached < Some(last) => put(reached, (last, [0; BYTES])),
        (reached, _) => Ok(reached),
    }
}

/// The words of a file that may have been edited by hand. As in Verilog, `//` starts a comment, `_`
/// may separate digits, and a later word replaces an earlier one of its number. Unlike there, a word
/// must have all its digits, since one that is short was most likely cut.
pub(super) struct Reader<R, const BYTES: usize> {
    input: R,
    text: Vec<u8>,
    /// Where the next token of `text` starts.
    at: usize,
    next: u64,
    pub(super) line: u64,
}

impl<R: BufRead, const BYTES: usize> Reader<R, BYTES> {
    pub(super) fn new(input: R) -> Self {
        Self { input, text: Vec::new(), at: 0, next: 0, line: 0 }
    }

    pub(super) fn next_word(&mut self) -> Result<Option<(u64, [u8; BYTES])>, BadLine> {
        loop {
            let rest = self.text[self.at..].trim_ascii_start();
            let token = rest.split(u8::is_ascii_whitespace).next().unwrap_or_default();
            self.at = self.text.len() - rest.len() + token.len();
            match token {
                [] => {
                    if !self.read_line()? {
                        return Ok(None);
                    }
                }
                [b'@', digits @ ..] => {
                    self.next = number(digits).map_err(|problem| self.bad_line(problem))?
                }
                digits => {
                    let word = word(digits).map_err(|problem| self.bad_line(problem))?;
                    let number = self.next;
                    self.next = number.saturating_add(1);
                    return Ok(Some((number, word)));
                }
            }
        }
    }

    fn read_line(&mut self) -> Result<bool, BadLine> {
        self.text.clear();
        self.at = 0;
        self.line += 1;
        let count = (&mut self.input).take(MAX_TEXT_BYTES).read_until(b'\n', &mut self.text);
        let count =
            count.map_err(|error| BadLine::new(None, format!("cannot read it: {error}")))?;
        if count as u64 == MAX_TEXT_BYTES {
            return Err(
                self.bad_line("it is longer than 64 KiB; put each word on its own line".into())
            );
        }
        if self.text.contains(&b'/') {
            let comment = self.text.windows(2).position(|pair| pair == b"//");
            self.text.truncate(comment.unwrap_or(count));
        }
        self.text.retain(|byte| *byte != b'_');
        Ok(count > 0)
    }

    fn bad_line(&self, problem: String) -> BadLine {
        BadLine::new(self.line, problem)
    }
}

fn number(digits: &[u8]) -> Result<u64, String> {
    check_digits(digits)?;
    let number = str::from_utf8(digits).ok().and_then(|text| u64::from_str_radix(text, 16).ok());
    number.ok_or_else(|| "`@` needs a line number of 1 to 16 hex digits, like @1f40".to_owned())
}

fn word<const BYTES: usize>(digits: &[u8]) -> Result<[u8; BYTES], String> {
    let mut word = [0; BYTES];
    if hex::decode_to_slice(digits, &mut word).is_err() {
        check_digits(digits)?;
        let found = digits.len();
        let wanted = 2 * BYTES;
        let cause = if found < wanted { "the file is cut off, or " } else { "" };
        return Err(format!(
            "a word has {wanted} hex digits, and this one has {found}; {cause}an edit changed its length"
        ));
    }
    word.reverse();
    Ok(word)
}

fn check_digits(digits: &[u8]) -> Result<(), String> {
    let stray = digits.iter().find(|byte| !byte.is_ascii_hexdigit());
    stray.map_or(Ok(()), |byte| {
        Err(format!(
            "`{}` is not a hex digit; the file must be UTF-8 text of words and `@` line numbers, with \
             no 0x",
            byte.escape_ascii()
        ))
    })
}
