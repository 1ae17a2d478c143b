//! Decompression, recognised by content.

mod gzip;
mod zip;
mod zstd;

use std::io::{self, BufReader, Read};

use bzip2::read::MultiBzDecoder;
use lzma_rust2::XzReader;

use self::gzip::Gzip;
use self::zstd::Zstd;
use crate::{Error, ErrorKind};

pub(crate) type Stream = Box<dyn Read + Send>;

/// The largest window that a decompressor may ask for: twice that of `xz -9` or `zstd -22`.
const MAX_WINDOW_BYTES: u32 = 256 << 20;
/// The most layers of compression. A download is sometimes compressed twice, while a decompression
/// bomb has many layers.
const MAX_LAYERS: usize = 2;
const BUFFER_BYTES: usize = 64 << 10;

/// The first bytes of a file, after decompression.
pub(crate) struct Start {
    pub(crate) bytes: Vec<u8>,
    /// Whether the file ends there.
    pub(crate) is_whole: bool,
}

/// A failure of the file or pipe itself, marked so that it is not blamed on the compression.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
struct SourceFailure(io::Error);

struct Source<R>(R);

impl<R: Read> Read for Source<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            match self.0.read(buffer) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                result => return result.map_err(|error| io::Error::other(SourceFailure(error))),
            }
        }
    }
}

/// What to say when a stream that [`decompress`] made fails after so many `records`.
pub(crate) fn read_failure(error: &io::Error, records: u64) -> Error {
    if is_source_failure(error) {
        return Error::new(
            ErrorKind::Io,
            format!("reading failed after {records} records: {error}"),
        );
    }
    let (kind, message) = match error.kind() {
        io::ErrorKind::OutOfMemory => (
            ErrorKind::Unsupported,
            "it was compressed with a window over the limit of 256 MiB, as by `zstd --long=31`; decompress it into a \
             pipe, or compress it again with a smaller window"
                .to_owned(),
        ),
        io::ErrorKind::Unsupported => (ErrorKind::Unsupported, error.to_string()),
        io::ErrorKind::UnexpectedEof => (
            ErrorKind::Damaged,
            format!("the compressed stream is cut off after {records} records; fetch the file again"),
        ),
        _ => (
            ErrorKind::Damaged,
            format!("the compressed stream is cut off or damaged after {records} records ({error}); fetch the file again"),
        ),
    };
    Error::new(kind, message)
}

/// Whether `error` came from the file and not from its content.
fn is_source_failure(error: &io::Error) -> bool {
    let first = error.get_ref().map(|inner| inner as &(dyn std::error::Error + 'static));
    std::iter::successors(first, |cause| cause.source()).any(|cause| {
        cause.is::<SourceFailure>() || cause.downcast_ref().is_some_and(is_source_failure)
    })
}

/// The bytes inside `source`. Any failure comes from reading them.
pub(crate) fn decompress(source: impl Read + Send + 'static) -> Stream {
    let mut stream: Stream = Box::new(Source(source));
    for _ in 0..MAX_LAYERS {
        let (Start { bytes: magic, .. }, packed) = look_ahead(stream, zip::START_BYTES);
        let buffered = |stream| BufReader::with_capacity(BUFFER_BYTES, stream);
        stream = match magic[..] {
            [0x1f, 0x8b, 8, ..] => Box::new(Gzip::new(buffered(packed))),
            [b'B', b'Z', b'h', b'1'..=b'9', 0x31 | 0x17, ..] => {
                Box::new(MultiBzDecoder::new(packed))
            }
            [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => {
                let limit_kib = MAX_WINDOW_BYTES / 1024 + 1024;
                Box::new(XzReader::new_mem_limit(buffered(packed), true, limit_kib))
            }
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => {
                Box::new(Zstd::new(buffered(packed)))
            }
            _ if zip::is_chunked(&magic) => Box::new(zip::Chunks::new(buffered(packed))),
            _ => return packed,
        };
    }
    stream
}

/// Up to `bytes` of the start of `stream`, and a stream that still has them. A failure on the way
/// comes from that stream, after the bytes before it.
pub(crate) fn look_ahead(mut stream: Stream, bytes: usize) -> (Start, Stream) {
    let mut start = Vec::new();
    let outcome = stream.by_ref().take(bytes as u64).read_to_end(&mut start);
    let is_whole = outcome.is_ok() && start.len() < bytes;
    let rest: Stream = match outcome {
        Err(error) => Box::new(Failing(Some(error))),
        // A terminal gives more after it has ended once.
        Ok(_) if is_whole => Box::new(io::empty()),
        Ok(_) => stream,
    };
    (Start { bytes: start.clone(), is_whole }, Box::new(io::Cursor::new(start).chain(rest)))
}

struct Failing(Option<io::Error>);

impl Read for Failing {
    fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
        Err(self.0.take().unwrap_or_else(|| io::ErrorKind::UnexpectedEof.into()))
    }
}
