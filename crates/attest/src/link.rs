//! An attested link: sealed frames in order, with raw bytes between them.

mod reader;
mod sealer;
mod writer;

use std::net::{Shutdown, TcpStream};
use std::time::Duration;

pub use self::reader::{LinkReader, UnopenedFrame};
pub use self::writer::{LinkWriter, SealedFrame};
use crate::{Error, Peer, socket};

/// A TCP connection to an attested [`Peer`].
///
/// Each frame is sealed with AES-GCM under a key of this session and direction, with its place in the order as
/// its nonce. So one that is altered, dropped, replayed or moved ends the link.
#[derive(Debug)]
pub struct Link {
    pub(crate) peer: Peer,
    pub(crate) reader: LinkReader,
    pub(crate) writer: LinkWriter,
}

/// A handle that cuts a [`Link`] from any thread, which wakes whoever waits on it.
#[derive(Debug)]
pub struct Closer(TcpStream);

impl Link {
    /// The most that one frame holds: 4 MiB.
    pub const MAX_FRAME_BYTES: usize = 4 << 20;

    /// Who is at the other end.
    pub fn peer(&self) -> Peer {
        self.peer
    }

    /// Sends one frame at once.
    ///
    /// # Errors
    /// As for [`LinkWriter::send`].
    pub fn send(&mut self, message: &[u8]) -> Result<(), Error> {
        self.writer.send(message).and_then(|()| self.writer.flush())
    }

    /// The next frame.
    ///
    /// # Errors
    /// As for [`LinkReader::receive`].
    pub fn receive(&mut self, limit: usize) -> Result<&mut [u8], Error> {
        self.reader.receive(limit)
    }

    /// How long a call waits for a peer that is silent, or that trickles under 16 KiB in that time. The
    /// default is 10 seconds.
    ///
    /// # Errors
    /// If it is zero.
    pub fn set_timeout(&mut self, timeout: Duration) -> Result<(), Error> {
        socket::set_timeout(self.reader.stream.get_ref(), timeout)?;
        self.reader.timeout = timeout;
        Ok(())
    }

    /// A handle that can cut the link later.
    ///
    /// # Errors
    /// If the process has no descriptor left.
    pub fn closer(&self) -> Result<Closer, Error> {
        Ok(Closer(self.reader.stream.get_ref().try_clone()?))
    }

    /// The half of the link that sends.
    pub fn writer(&mut self) -> &mut LinkWriter {
        &mut self.writer
    }

    /// Splits the link, so that one thread can receive while another sends.
    pub fn split(self) -> (LinkReader, LinkWriter) {
        (self.reader, self.writer)
    }
}

impl Closer {
    /// Cuts both directions.
    pub fn close(&self) {
        // It fails only if the link is cut already.
        let _ = self.0.shutdown(Shutdown::Both);
    }
}
