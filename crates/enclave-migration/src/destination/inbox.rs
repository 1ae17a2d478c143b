//! The inbox through which one migration receives new links, and learns that it is cancelled.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Instant;

use parking_lot::{Condvar, Mutex};

use crate::Error;
use crate::attest::transport::Message;
use crate::attest::{Closer, Identity, Link};
use crate::keys::Id;
use crate::wire::{Frame, Hello};

/// How many final statuses are kept. A source that asks about an older migration is left in doubt.
const MAX_FINAL_STATUSES: usize = 1024;

/// Identifies a caller: one boot of the source's node, and one attempt to migrate.
pub(super) type Caller = (Identity, Id);

/// The records of callers that all the migrations of one destination share.
#[derive(Default)]
pub(super) struct CallerRegistry {
    /// The latest call of a migration that waits to be accepted.
    pending_connection: Mutex<Option<(Caller, Instant)>>,
    /// The frames that say how instances ended, the latest first.
    final_statuses: Mutex<VecDeque<(Caller, Vec<u8>)>>,
}

pub(super) struct Inbox {
    caller: Caller,
    pub(super) hello: Hello,
    state: Mutex<InboxState>,
    changed: Condvar,
    registry: Arc<CallerRegistry>,
}

#[derive(Default)]
struct InboxState {
    /// The next links to use: the main link, and the fault link.
    next: Option<[Link; 2]>,
    /// The closers of the links that are in use.
    closers: Vec<Closer>,
    is_accepted: bool,
    is_cancelled: bool,
    /// The destination was closed, and the instance has yet to hear of it.
    is_closed: bool,
    has_run: bool,
}

impl CallerRegistry {
    pub(super) fn final_status(&self, caller: Caller) -> Option<Vec<u8>> {
        self.final_statuses
            .lock()
            .iter()
            .find(|(other, _)| *other == caller)
            .map(|(_, frame)| frame.clone())
    }
}

impl Inbox {
    pub(super) fn new(caller: Caller, hello: Hello, registry: Arc<CallerRegistry>) -> Self {
        Self { caller, hello, state: Mutex::default(), changed: Condvar::new(), registry }
    }

    pub(super) fn leave_the_queue(&self) {
        self.state.lock().is_accepted = true;
        let mut pending = self.registry.pending_connection.lock();
        if pending.is_some_and(|(caller, _)| caller == self.caller) {
            *pending = None;
        }
    }

    /// Whether a waiting source has called after `since`. An older call proves nothing, since its source may have died.
    /// A live source calls again at each timeout.
    pub(super) fn has_another_called_since(&self, since: Instant) -> bool {
        self.registry.pending_connection.lock().is_some_and(|(_, at)| at > since)
    }

    /// Records how the instance ended. The acceptor sends `frame` to the source if that calls again.
    pub(super) fn record_final_status(&self, frame: &Frame) {
        let mut final_statuses = self.registry.final_statuses.lock();
        final_statuses.truncate(MAX_FINAL_STATUSES - 1);
        if let Ok(bytes) = frame.encode() {
            final_statuses.push_front((self.caller, bytes.to_vec()));
        }
    }

    pub(super) fn put(&self, links: [Link; 2]) {
        self.change(|state| {
            state.next = Some(links);
            if !state.is_accepted {
                *self.registry.pending_connection.lock() = Some((self.caller, Instant::now()));
            }
        });
    }

    pub(super) fn cancel(&self) {
        self.change(|state| state.is_cancelled = true);
        self.leave_the_queue();
    }

    /// Makes the instance refuse, unless it has run.
    pub(super) fn close(&self) {
        if !self.state.lock().has_run {
            self.change(|state| state.is_closed = !state.has_run);
        }
    }

    /// Marks the enclave as running, unless the destination was closed. This is the last chance to refuse.
    pub(super) fn begin_to_run(&self) -> Result<(), Error> {
        let mut state = self.state.lock();
        state.has_run = !state.is_closed;
        state.is_closed = false;
        if state.has_run { Ok(()) } else { Err(Error::Closed) }
    }

    pub(super) fn next_links(&self, deadline: Instant) -> Result<[Link; 2], Error> {
        let mut state = self.state.lock();
        let is_unchanged = |state: &mut InboxState| {
            state.next.is_none() && !state.is_cancelled && !state.is_closed
        };
        self.changed.wait_while_until(&mut state, is_unchanged, deadline);
        if state.is_cancelled {
            return Err(Error::Cancelled);
        }
        if state.is_closed {
            state.is_closed = false;
            return Err(Error::Closed);
        }
        let links = state.next.take().ok_or(Error::PeerGone)?;
        state.closers = vec![links[0].closer()?, links[1].closer()?];
        Ok(links)
    }

    pub(super) fn cut(&self) {
        self.change(|_| {});
    }

    /// Applies `change`, cuts the links in use, and wakes the migration. Every change makes those links obsolete.
    fn change(&self, change: impl FnOnce(&mut InboxState)) {
        let mut state = self.state.lock();
        change(&mut state);
        for closer in state.closers.drain(..) {
            closer.close();
        }
        self.changed.notify_all();
    }
}
