//! What the destination says on the main link.

use std::sync::mpsc::{Receiver, RecvTimeoutError};

use parking_lot::Mutex;

use crate::Error;
use crate::attest::LinkWriter;
use crate::wire::{Frame, PING_INTERVAL};

pub(super) struct Voice(pub(super) Mutex<LinkWriter>);

impl Voice {
    pub(super) fn say(&self, frame: &Frame) -> Result<(), Error> {
        frame.send(&mut self.0.lock())
    }

    /// Pings until the other end of `stop` is dropped. A source cannot tell a dead link from one that is slowly
    /// draining what it wrote. The destination can, and cuts a link on which nothing comes.
    pub(super) fn keep_alive(&self, stop: Receiver<()>) {
        while stop.recv_timeout(PING_INTERVAL) == Err(RecvTimeoutError::Timeout)
            && self.say(&Frame::Ping).is_ok()
        {}
    }
}
