//! A socket whose other end may stall.

use std::io::{self, ErrorKind, Read};
use std::net::{SocketAddr, TcpStream};
use std::time::{Duration, Instant};

use crate::Error;

pub(crate) const USUAL_TIMEOUT: Duration = Duration::from_secs(10);
/// A peer that trickles less than this in one timeout is taken to be silent.
const LEAST_PROGRESS_BYTES: usize = 16 << 10;

/// Connects within `timeout`, which is then the socket's.
pub(crate) fn connect(address: SocketAddr, timeout: Duration) -> Result<TcpStream, Error> {
    let stream = TcpStream::connect_timeout(&address, timeout)
        .map_err(|problem| Error::Connect { address, problem })?;
    set_timeout(&stream, timeout)?;
    Ok(stream)
}

pub(crate) fn set_timeout(stream: &TcpStream, timeout: Duration) -> io::Result<()> {
    stream.set_read_timeout(Some(timeout)).and_then(|()| stream.set_write_timeout(Some(timeout)))
}

pub(crate) fn fill(
    stream: &mut impl Read,
    mut buffer: &mut [u8],
    timeout: Duration,
) -> io::Result<()> {
    let (mut since, mut progress_bytes) = (Instant::now(), 0);
    while !buffer.is_empty() {
        if progress_bytes >= LEAST_PROGRESS_BYTES {
            (since, progress_bytes) = (Instant::now(), 0);
        } else if progress_bytes > 0 && since.elapsed() > timeout {
            return Err(ErrorKind::TimedOut.into());
        }
        match stream.read(buffer) {
            Ok(0) => return Err(ErrorKind::UnexpectedEof.into()),
            Ok(bytes) => (buffer, progress_bytes) = (&mut buffer[bytes..], progress_bytes + bytes),
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
    Ok(())
}
