//! The half of a link that sends.

use std::fmt;
use std::io::{BufWriter, Write};
use std::net::{Shutdown, TcpStream};

use zeroize::Zeroize;

use super::sealer::{Sealer, TAG_BYTES};
use crate::{Error, Link};

const LENGTH_BYTES: usize = 4;

/// The half of a [`Link`] that sends. Small writes wait for a [flush](Self::flush).
pub struct LinkWriter {
    stream: BufWriter<TcpStream>,
    sealer: Sealer,
    frame: Vec<u8>,
    sent_bytes: u64,
}

/// A frame that has its place in the order, and so must be sent before any other.
#[derive(Debug)]
#[must_use]
pub struct SealedFrame<'a> {
    writer: &'a mut LinkWriter,
    whole_bytes: usize,
}

impl LinkWriter {
    /// What sealing adds to a message.
    pub const FRAME_OVERHEAD_BYTES: usize = LENGTH_BYTES + TAG_BYTES;

    pub(crate) fn new(stream: TcpStream, secret: &[u8; 32]) -> Self {
        let stream = BufWriter::with_capacity(32 << 10, stream);
        let sealer = Sealer::new(secret);
        Self { stream, sealer, frame: Vec::new(), sent_bytes: 0 }
    }

    /// Seals `message` as one frame.
    ///
    /// # Errors
    /// If it is over [the limit](Link::MAX_FRAME_BYTES), or the socket fails.
    pub fn send(&mut self, message: &[u8]) -> Result<(), Error> {
        let fill = |frame: &mut [u8]| {
            frame.copy_from_slice(message);
            Ok::<_, Error>(())
        };
        self.seal_with(message.len(), fill)?.send()
    }

    /// Seals a frame of `bytes` in the place where `fill` puts them, which saves a copy.
    ///
    /// # Errors
    /// If it is over the limit, and those of `fill`. The link can then go on.
    pub fn seal_with<E: From<Error>>(
        &mut self,
        bytes: usize,
        fill: impl FnOnce(&mut [u8]) -> Result<(), E>,
    ) -> Result<SealedFrame<'_>, E> {
        if bytes > Link::MAX_FRAME_BYTES {
            return Err(Error::Oversized { bytes, limit: Link::MAX_FRAME_BYTES }.into());
        }
        let whole = LENGTH_BYTES + bytes + TAG_BYTES;
        self.frame.resize(self.frame.len().max(whole), 0);
        self.frame[..LENGTH_BYTES].copy_from_slice(&(bytes as u32).to_le_bytes());
        let (message, tag) = self.frame[LENGTH_BYTES..whole].split_at_mut(bytes);
        fill(message).inspect_err(|_| message.zeroize())?;
        self.sealer.seal(message, tag)?;
        Ok(SealedFrame { writer: self, whole_bytes: whole })
    }

    /// Sends `bytes` **as they are**, with no length. A frame before them must say how many there are.
    ///
    /// # Errors
    /// If the socket fails.
    pub fn send_raw(&mut self, bytes: &[u8]) -> Result<(), Error> {
        self.sent_bytes += bytes.len() as u64;
        Ok(self.stream.write_all(bytes)?)
    }

    /// Hands all that waits to the socket.
    ///
    /// # Errors
    /// If that fails.
    pub fn flush(&mut self) -> Result<(), Error> {
        Ok(self.stream.flush()?)
    }

    /// Flushes, and ends this direction.
    ///
    /// # Errors
    /// If the socket fails.
    pub fn finish(mut self) -> Result<(), Error> {
        self.flush()?;
        Ok(self.stream.get_ref().shutdown(Shutdown::Write)?)
    }

    /// All that it has sent since the handshake.
    pub fn sent_bytes(&self) -> u64 {
        self.sent_bytes
    }
}

impl SealedFrame<'_> {
    /// Writes it to the link.
    ///
    /// # Errors
    /// If the socket fails.
    pub fn send(self) -> Result<(), Error> {
        self.writer.sent_bytes += self.whole_bytes as u64;
        Ok(self.writer.stream.write_all(&self.writer.frame[..self.whole_bytes])?)
    }
}

impl fmt::Debug for LinkWriter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LinkWriter").finish_non_exhaustive()
    }
}
