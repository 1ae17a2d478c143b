//! The destination's control messages and pings on the main link.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, RecvTimeoutError};

use parking_lot::Mutex;

use crate::Error;
use crate::attest::LinkWriter;
use crate::attest::transport::Message;
use crate::wire::{Frame, PING_INTERVAL};

/// The sending half of the main link, shared by the migration's thread and the thread that pings.
pub(super) struct ControlWriter {
    writer: Mutex<LinkWriter>,
    has_progressed: AtomicBool,
}

impl ControlWriter {
    pub(super) fn new(writer: LinkWriter) -> Self {
        Self { writer: writer.into(), has_progressed: false.into() }
    }

    pub(super) fn send(&self, frame: &Frame) -> Result<(), Error> {
        Ok(frame.send(&mut self.writer.lock())?)
    }

    /// Notes that more of the enclave has arrived, which the next ping will report.
    pub(super) fn note_progress(&self) {
        self.has_progressed.store(true, Ordering::Relaxed);
    }

    /// Pings until the other end of `stop` is dropped. A source cannot tell a dead link from one that is slowly
    /// draining what it wrote. The destination can, and cuts a link on which nothing comes.
    pub(super) fn keep_alive(&self, stop: Receiver<()>) {
        while stop.recv_timeout(PING_INTERVAL) == Err(RecvTimeoutError::Timeout) {
            let has_progressed = self.has_progressed.swap(false, Ordering::Relaxed);
            let ping = if has_progressed { Frame::Progress } else { Frame::Ping };
            if self.send(&ping).is_err() {
                return;
            }
        }
    }
}
