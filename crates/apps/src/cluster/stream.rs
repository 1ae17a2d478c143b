//! An attested link as a socket for `timely`.

use std::collections::VecDeque;
use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::thread;
use std::time::Duration;

use mmt_forest::attest::transport::Message;
use mmt_forest::attest::{self, Link, LinkReader, LinkWriter};
use serde::{Deserialize, Serialize};
use timely::communication::allocator::zero_copy::stream::Stream;

/// How often to ping, since a worker may compute for longer than a link may be silent.
const PING_INTERVAL: Duration = Duration::from_secs(1);
const MAX_FRAME_BYTES: usize = 64 << 10;

/// What two workers of a job say on their link.
#[derive(Serialize, Deserialize)]
pub(super) enum Frame {
    /// The first each way. It has the digest of all that the workers must agree on.
    Hello {
        worker: usize,
        job: [u8; 32],
    },
    /// Its sender listens for connections of the forest.
    Listening,
    Bytes(Vec<u8>),
    Ping,
    End,
}

impl Message for Frame {
    const VERSION: u8 = 1;
}

#[derive(Clone)]
pub(super) struct LinkStream(Arc<Halves>);

struct Halves {
    /// The receiving half, and the bytes that have arrived but not been read.
    reader: Mutex<(LinkReader, VecDeque<u8>)>,
    writer: Mutex<LinkWriter>,
    on_failure: Box<dyn Fn(attest::Error) + Send + Sync>,
}

impl LinkStream {
    pub(super) fn new(
        link: Link,
        on_failure: impl Fn(attest::Error) + Send + Sync + 'static,
    ) -> io::Result<Self> {
        let (reader, writer) = link.split();
        let halves = Arc::new(Halves {
            reader: (reader, VecDeque::new()).into(),
            writer: writer.into(),
            on_failure: Box::new(on_failure),
        });
        let for_pings = Arc::downgrade(&halves);
        thread::Builder::new().name("pings".into()).spawn(move || keep_alive(&for_pings))?;
        Ok(Self(halves))
    }

    /// `timely` would panic at an error. So the job is told of it, and this thread is left to wait for the process to end.
    fn or_report<T>(&self, result: Result<T, attest::Error>) -> T {
        result.unwrap_or_else(|error| {
            (self.0.on_failure)(error);
            loop {
                thread::park();
            }
        })
    }

    fn send_frame(&self, frame: &Frame) {
        let sent = frame.send(&mut lock(&self.0.writer));
        self.or_report(sent);
    }
}

impl Read for LinkStream {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let (reader, unread) = &mut *lock(&self.0.reader);
        while unread.is_empty() {
            match self.or_report(Frame::receive(reader)) {
                Frame::Bytes(bytes) => *unread = bytes.into(),
                Frame::End => return Ok(0),
                Frame::Hello { .. } | Frame::Listening | Frame::Ping => {}
            }
        }
        unread.read(buffer)
    }
}

impl Write for LinkStream {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let part = &bytes[..bytes.len().min(MAX_FRAME_BYTES)];
        self.send_frame(&Frame::Bytes(part.to_vec()));
        Ok(part.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Stream for LinkStream {
    fn try_clone(&self) -> io::Result<Self> {
        Ok(self.clone())
    }

    /// `timely` only ever asks for a socket that blocks.
    fn set_nonblocking(&self, _: bool) -> io::Result<()> {
        Ok(())
    }

    fn shutdown(&self, _: Shutdown) -> io::Result<()> {
        self.send_frame(&Frame::End);
        Ok(())
    }
}

fn keep_alive(halves: &Weak<Halves>) {
    loop {
        thread::sleep(PING_INTERVAL);
        if halves
            .upgrade()
            .is_none_or(|halves| Frame::Ping.send(&mut lock(&halves.writer)).is_err())
        {
            return;
        }
    }
}

fn lock<T>(half: &Mutex<T>) -> MutexGuard<'_, T> {
    half.lock().unwrap_or_else(PoisonError::into_inner)
}
