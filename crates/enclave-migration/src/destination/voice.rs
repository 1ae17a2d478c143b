//! What the destination says on the main link.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, RecvTimeoutError};

use parking_lot::Mutex;

use crate::Error;
use crate::attest::LinkWriter;
use crate::attest::transport::Message;
use crate::wire::{Frame, PING_INTERVAL};

pub(super) struct Voice {
    writer: Mutex<LinkWriter>,
    has_progressed: AtomicBool,
}

impl Voice {
    pub(super) fn new(writer: LinkWriter) -> Self {
        Self { writer: writer.into(), has_progressed: false.into() }
    }

    pub(super) fn say(&self, frame: &Frame) -> Result<(), Error> {
        Ok(frame.send(&mut self.writer.lock())?)
    }

    /// More of the enclave has come, which the next ping will say.
    pub(super) fn note_progress(&self) {
        self.has_progressed.store(true, Ordering::Relaxed);
    }

    /// Pings until the other end of `stop` is dropped. A source cannot tell a dead link from one that is slowly
    /// draining what it wrote. The destination can, and cuts a link on which nothing comes.
    pub(super) fn keep_alive(&self, stop: Receiver<()>) {
        let ping = || {
            if self.has_progressed.swap(false, Ordering::Relaxed) {
                Frame::Progress
            } else {
                Frame::Ping
            }
        };
        while stop.recv_timeout(PING_INTERVAL) == Err(RecvTimeoutError::Timeout)
            && self.say(&ping()).is_ok()
        {}
    }
}
