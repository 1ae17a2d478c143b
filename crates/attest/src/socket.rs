//! A socket whose other end may stall.

use std::io::{self, ErrorKind, Read};
use std::net::{SocketAddr, TcpStream};
use std::time::{Duration, Instant};

use crate::Error;

pub(crate) const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);
/// A peer that trickles less than this in one timeout is taken to be silent.
const MIN_PROGRESS_BYTES: usize = 16 << 10;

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
    let mut since = Instant::now();
    let mut progress_bytes = 0;
    while !buffer.is_empty() {
        if progress_bytes >= MIN_PROGRESS_BYTES {
            since = Instant::now();
            progress_bytes = 0;
        } else if progress_bytes > 0 && since.elapsed() > timeout {
            return Err(ErrorKind::TimedOut.into());
        }
        match stream.read(buffer) {
            Ok(0) => return Err(ErrorKind::UnexpectedEof.into()),
            Ok(bytes) => {
                buffer = &mut buffer[bytes..];
                progress_bytes += bytes;
            }
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
    Ok(())
}
