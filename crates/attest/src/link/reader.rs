//! The half of a link that receives.

use std::fmt;
use std::io::BufReader;
use std::net::TcpStream;
use std::time::Duration;

use super::sealer::{Sealer, TAG_BYTES};
use crate::socket::{self, DEFAULT_TIMEOUT};
use crate::{Error, Link};

/// The half of a [`Link`] that receives. After any error it gives only errors.
pub struct LinkReader {
    pub(super) stream: BufReader<TcpStream>,
    pub(super) timeout: Duration,
    sealer: Sealer,
    frame: Vec<u8>,
    is_broken: bool,
}

/// A frame that has come, and that nothing has verified. Unless it is opened, its link is broken.
#[derive(Debug)]
#[must_use]
pub struct UnopenedFrame<'a> {
    reader: &'a mut LinkReader,
    sealed_bytes: usize,
}

impl LinkReader {
    pub(crate) fn new(stream: TcpStream, secret: &[u8; 32]) -> Self {
        let stream = BufReader::new(stream);
        let sealer = Sealer::new(secret);
        Self { stream, timeout: DEFAULT_TIMEOUT, sealer, frame: Vec::new(), is_broken: false }
    }

    /// The next frame, which the caller may wipe.
    ///
    /// # Errors
    /// If it has over `limit` bytes, or is not the one that the peer sent next, or the socket fails.
    pub fn receive(&mut self, limit: usize) -> Result<&mut [u8], Error> {
        self.fetch(limit)?.open()
    }

    /// The first half of [`receive`](Self::receive), which reads the socket.
    ///
    /// # Errors
    /// If the frame has over `limit` bytes, or the socket fails.
    pub fn fetch(&mut self, limit: usize) -> Result<UnopenedFrame<'_>, Error> {
        let mut length = [0; 4];
        let limit = limit.min(Link::MAX_FRAME_BYTES);
        self.receive_raw(&mut length)?;
        self.is_broken = true;
        let bytes = u32::from_le_bytes(length) as usize;
        if bytes > limit {
            return Err(Error::Oversized { bytes, limit });
        }
        let sealed_bytes = bytes + TAG_BYTES;
        self.frame.resize(self.frame.len().max(sealed_bytes), 0);
        socket::fill(&mut self.stream, &mut self.frame[..sealed_bytes], self.timeout)?;
        Ok(UnopenedFrame { reader: self, sealed_bytes })
    }

    /// Fills `buffer` with bytes that were [sent raw](crate::LinkWriter::send_raw), and that **nothing has
    /// verified**.
    ///
    /// # Errors
    /// If the socket fails.
    pub fn receive_raw(&mut self, buffer: &mut [u8]) -> Result<(), Error> {
        if self.is_broken {
            return Err(Error::Closed);
        }
        // The link stays broken unless the read succeeds.
        self.is_broken = true;
        socket::fill(&mut self.stream, buffer, self.timeout)?;
        self.is_broken = false;
        Ok(())
    }
}

impl<'a> UnopenedFrame<'a> {
    /// Verifies and decrypts it.
    ///
    /// # Errors
    /// If it is not the frame that the peer sent next.
    pub fn open(self) -> Result<&'a mut [u8], Error> {
        let message = self.reader.sealer.open(&mut self.reader.frame[..self.sealed_bytes])?;
        self.reader.is_broken = false;
        Ok(message)
    }
}

impl fmt::Debug for LinkReader {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LinkReader").finish_non_exhaustive()
    }
}
