//! The one way in which sealmem turns a file's bytes into text.

use std::io::{self, ErrorKind, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;

/// `bytes` without any byte-order mark. UTF-16 that has one becomes UTF-8, and all else passes as it is.
pub fn decode_text<R: Read>(bytes: R) -> impl Read {
    DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes)
}

/// All the text of `bytes`, [decoded](decode_text).
///
/// ```
/// assert_eq!(sealmem_files::read_text(&b"\xff\xfeo\0k\0"[..], 100)?, "ok");
/// # Ok::<(), std::io::Error>(())
/// ```
///
/// # Errors
/// The reader's own; [`FileTooLarge`](ErrorKind::FileTooLarge) past `most_bytes` of text; and
/// [`InvalidData`](ErrorKind::InvalidData), with the line, if it is neither UTF-8 nor UTF-16.
pub fn read_text(bytes: impl Read, most_bytes: u64) -> io::Result<String> {
    // A key's file fits, and so leaves no copy behind as the buffer grows.
    let mut text = Vec::with_capacity(4096);
    if decode_text(bytes).take(most_bytes.saturating_add(1)).read_to_end(&mut text)? as u64
        > most_bytes
    {
        return Err(io::Error::new(
            ErrorKind::FileTooLarge,
            format!("it is over the limit of {most_bytes} bytes"),
        ));
    }
    let text = String::from_utf8(text)
        .map_err(|error| not_text(&error.as_bytes()[..error.utf8_error().valid_up_to()]))?;
    // No text has a zero, and UTF-16 with no mark would pass for UTF-8.
    match text.find('\0') {
        Some(zero) => Err(not_text(&text.as_bytes()[..zero])),
        None => Ok(text),
    }
}

fn not_text(before: &[u8]) -> io::Error {
    let line = before.split(|byte| *byte == b'\n').count();
    let problem = format!("line {line} is not UTF-8 text; decompress it, or save it as UTF-8");
    io::Error::new(ErrorKind::InvalidData, problem)
}
