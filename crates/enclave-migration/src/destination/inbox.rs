//! Where one migration finds its links, and hears that it is called off.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Instant;

use parking_lot::{Condvar, Mutex};

use crate::Error;
use crate::attest::transport::Message;
use crate::attest::{Closer, Identity, Link};
use crate::keys::Id;
use crate::wire::{Frame, Hello};

/// A source that asks about an older migration is left in doubt.
const MOST_LAST_WORDS: usize = 1024;

/// A source's boot, and its attempt.
pub(super) type Caller = (Identity, Id);

/// What the migrations of one destination leave for each other, and for their sources.
#[derive(Default)]
pub(super) struct Noticeboard {
    /// The latest call of a migration that waits to be accepted.
    knock: Mutex<Option<(Caller, Instant)>>,
    /// The frames that say how instances ended, the latest first.
    last_words: Mutex<VecDeque<(Caller, Vec<u8>)>>,
}

pub(super) struct Inbox {
    caller: Caller,
    pub(super) hello: Hello,
    state: Mutex<State>,
    changed: Condvar,
    noticeboard: Arc<Noticeboard>,
}

#[derive(Default)]
struct State {
    /// The main link, and that for faults.
    next: Option<[Link; 2]>,
    /// Of those that are in use.
    closers: Vec<Closer>,
    is_accepted: bool,
    is_cancelled: bool,
    /// The destination was closed, and the instance has yet to hear of it.
    is_closed: bool,
    has_run: bool,
}

impl Noticeboard {
    pub(super) fn last_word(&self, caller: Caller) -> Option<Vec<u8>> {
        self.last_words
            .lock()
            .iter()
            .find(|(other, _)| *other == caller)
            .map(|(_, frame)| frame.clone())
    }
}

impl Inbox {
    pub(super) fn new(caller: Caller, hello: Hello, noticeboard: Arc<Noticeboard>) -> Self {
        Self { caller, hello, state: Mutex::default(), changed: Condvar::new(), noticeboard }
    }

    pub(super) fn leave_the_queue(&self) {
        self.state.lock().is_accepted = true;
        self.noticeboard.knock.lock().take_if(|(caller, _)| *caller == self.caller);
    }

    /// An older call proves nothing, since its source may have died. One that lives calls again at each timeout.
    pub(super) fn has_another_called_since(&self, since: Instant) -> bool {
        self.noticeboard.knock.lock().is_some_and(|(_, at)| at > since)
    }

    /// The switchboard says `frame` to the source if that calls again.
    pub(super) fn leave_last_word(&self, frame: &Frame) {
        let mut last_words = self.noticeboard.last_words.lock();
        last_words.truncate(MOST_LAST_WORDS - 1);
        frame
            .encode()
            .into_iter()
            .for_each(|bytes| last_words.push_front((self.caller, bytes.to_vec())));
    }

    pub(super) fn put(&self, links: [Link; 2]) {
        self.change(|state| {
            state.next = Some(links);
            if !state.is_accepted {
                *self.noticeboard.knock.lock() = Some((self.caller, Instant::now()));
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

    /// The last chance to refuse.
    pub(super) fn begin_to_run(&self) -> Result<(), Error> {
        let mut state = self.state.lock();
        state.has_run = !std::mem::take(&mut state.is_closed);
        if state.has_run { Ok(()) } else { Err(Error::Closed) }
    }

    pub(super) fn next_links(&self, deadline: Instant) -> Result<[Link; 2], Error> {
        let mut state = self.state.lock();
        let has_no_news = |it: &mut State| it.next.is_none() && !it.is_cancelled && !it.is_closed;
        self.changed.wait_while_until(&mut state, has_no_news, deadline);
        if state.is_cancelled {
            return Err(Error::Cancelled);
        } else if std::mem::take(&mut state.is_closed) {
            return Err(Error::Closed);
        }
        let links = state.next.take().ok_or(Error::PeerGone)?;
        state.closers = vec![links[0].closer()?, links[1].closer()?];
        Ok(links)
    }

    pub(super) fn cut(&self) {
        self.change(|_| {});
    }

    /// Any news means that the links in use are given up.
    fn change(&self, change: impl FnOnce(&mut State)) {
        let mut state = self.state.lock();
        change(&mut state);
        state.closers.drain(..).for_each(|closer| closer.close());
        self.changed.notify_all();
    }
}
