//! The zip archive in which DynamoRIO keeps a thread, as members `chunk.0000` and on.
//!
//! It is read from front to back, which the zip crates cannot do for a stream that they must own. So it can come
//! through a pipe, and no directory of members is held in memory.

use std::io::{self, BufRead, ErrorKind, Read, Take};

use flate2::Crc;
use flate2::bufread::DeflateDecoder;

const MEMBER_MAGIC: &[u8; 4] = b"PK\x03\x04";
const DIRECTORY_MAGIC: &[u8; 4] = b"PK\x01\x02";
const HEADER_BYTES: usize = 30;
const CHUNK_PREFIX: &[u8] = b"chunk.";
/// How much of a file [`is_chunked`] needs.
pub(super) const START_BYTES: usize = HEADER_BYTES + CHUNK_PREFIX.len();

const DEFLATED: u16 = 8;
/// The flags of a member that is encrypted, or whose sizes follow its data.
const UNSUPPORTED_FLAGS: u16 = 0x1 | 0x8;

pub(super) fn is_chunked(start: &[u8]) -> bool {
    start.starts_with(MEMBER_MAGIC)
        && start.get(HEADER_BYTES..).is_some_and(|name| name.starts_with(CHUNK_PREFIX))
}

/// All the chunks, one after another, with their checksums verified.
pub(super) struct Chunks<R> {
    /// It is limited to the member's compressed size.
    decoder: DeflateDecoder<Take<R>>,
    /// The checksum and the length that the member should have, while one is being read.
    expected: Option<(u32, u32)>,
    crc: Crc,
    next_number: u64,
    has_ended: bool,
}

impl<R: BufRead> Chunks<R> {
    pub(super) fn new(source: R) -> Self {
        let decoder = DeflateDecoder::new(source.take(0));
        Self { decoder, expected: None, crc: Crc::new(), next_number: 0, has_ended: false }
    }

    fn start_member(&mut self) -> io::Result<()> {
        let source = self.decoder.get_mut().get_mut();
        let mut header = [0; HEADER_BYTES];
        source.read_exact(&mut header)?;
        if header.starts_with(DIRECTORY_MAGIC) {
            self.has_ended = true;
            return Ok(());
        }
        let short = |at: usize| u16::from_le_bytes([header[at], header[at + 1]]);
        let long = |at: usize| u32::from(short(at)) | u32::from(short(at + 2)) << 16;
        if !header.starts_with(MEMBER_MAGIC) {
            return Err(ErrorKind::InvalidData.into());
        }
        let mut name_and_extra = vec![0; usize::from(short(26)) + usize::from(short(28))];
        source.read_exact(&mut name_and_extra)?;
        let digits = name_and_extra[..short(26).into()].strip_prefix(CHUNK_PREFIX);
        let number = digits.and_then(|digits| str::from_utf8(digits).ok()?.parse().ok());
        let is_plain =
            short(6) & UNSUPPORTED_FLAGS == 0 && short(8) == DEFLATED && long(18) != u32::MAX;
        if number != Some(self.next_number) || !is_plain {
            let problem = "the zip archive is not as DynamoRIO wrote it; unpack its chunks, and join them in order with `cat`";
            return Err(io::Error::new(ErrorKind::Unsupported, problem));
        }
        self.next_number += 1;
        self.expected = Some((long(14), long(22)));
        self.crc.reset();
        self.decoder.reset_data();
        self.decoder.get_mut().set_limit(long(18).into());
        Ok(())
    }
}

impl<R: BufRead> Read for Chunks<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while !self.has_ended && !buffer.is_empty() {
            let Some((crc, bytes)) = self.expected else {
                self.start_member()?;
                continue;
            };
            let count = self.decoder.read(buffer)?;
            self.crc.update(&buffer[..count]);
            if self.decoder.total_out() > bytes.into() {
                return Err(io::Error::other("a chunk is longer than it says"));
            }
            if count > 0 {
                return Ok(count);
            }
            if self.decoder.get_ref().limit() > 0 {
                return Err(ErrorKind::UnexpectedEof.into());
            }
            if self.crc.sum() != crc || self.crc.amount() != bytes {
                return Err(io::Error::other("wrong checksum"));
            }
            self.expected = None;
        }
        Ok(0)
    }
}
