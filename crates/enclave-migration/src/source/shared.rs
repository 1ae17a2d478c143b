//! The state that an attempt's threads share with its handle.

use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::sync::{Arc, OnceLock};
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::attest::{Closer, Identity};
use crate::enclave::Core;
use crate::heap::{Ciphertext, Counters, Memory};
use crate::keys::{Id, Sealer};
use crate::protocol::source::{Action, Ending, Event, Source};
use crate::{Error, Stats};

/// Unless [`Options::max_pause`](crate::Options::max_pause) says otherwise, a pause in which nothing travels for so long is called off.
const LONGEST_STALL: Duration = Duration::from_secs(10);

/// Where a manager gets the ciphertext of pages.
pub(super) enum PageSource {
    /// Each page is sealed when it is wanted. The enclave is paused, so one that is sealed again gives the very same bytes.
    Sealed(Arc<Memory>, Sealer),
    /// The trees' own ciphertext, and the counters of the pages that pre-copy sent early.
    Trees(Ciphertext, Vec<Counters>),
}

/// A destination's boot, and the instance that it spawned.
pub(super) type InstanceId = (Identity, Id);

pub(super) struct Shared {
    pub(super) core: Arc<Core>,
    pub(super) spans: usize,
    pub(super) protocol: Mutex<Source<InstanceId>>,
    /// Why it was cancelled.
    pub(super) cancellation: Mutex<Option<Error>>,
    pub(super) closers: Mutex<Vec<Closer>>,
    pub(super) stats: Mutex<Stats>,
    /// The counters of each page as pre-copy last sent it.
    pub(super) early_counters: Mutex<Vec<Counters>>,
    /// Where pages come from. For the methods that move roots, it is unset until the heap is handed over.
    pub(super) page_source: OnceLock<PageSource>,
    pub(super) last_progress: Mutex<Instant>,
}

impl Shared {
    pub(super) fn on(&self, event: Event<InstanceId>) -> Action {
        self.protocol.lock().on(event)
    }

    pub(super) fn has_ended(&self) -> bool {
        self.protocol.lock().ending().is_some()
    }

    /// Cancels the migration if it still can, and returns whether the enclave goes on here.
    pub(super) fn cancel(&self, cause: Error) -> bool {
        let mut protocol = self.protocol.lock();
        if protocol.on(Event::Cancel) == Action::End(Ending::Stayed) {
            *self.cancellation.lock() = Some(cause);
            self.cut();
        }
        protocol.ending() == Some(Ending::Stayed)
    }

    pub(super) fn cut(&self) {
        for closer in self.closers.lock().drain(..) {
            closer.close();
        }
    }

    /// Ends the enclave here, and gives the ciphertext that is left of it.
    pub(super) fn hand_over(&self) -> Result<&PageSource, Error> {
        self.core.gate.shut_for_good();
        if let Some(page_source) = self.page_source.get() {
            return Ok(page_source);
        }
        let trees = self.core.heap.memory.trees()?;
        Ok(self.page_source.get_or_init(|| {
            PageSource::Trees(trees.release(), std::mem::take(&mut self.early_counters.lock()))
        }))
    }

    /// Notes that more of the enclave was sent or received, which delays the timeout of a stalled pause.
    pub(super) fn note_progress(&self) {
        *self.last_progress.lock() = Instant::now();
    }

    /// Cancels once the pause that begins now has lasted too long, unless the result has been dropped.
    pub(super) fn bound_pause(
        self: Arc<Self>,
        max_pause: Option<Duration>,
    ) -> Result<Sender<()>, Error> {
        let (timer, dropped) = mpsc::channel();
        let began = Instant::now();
        self.note_progress();
        let watch = move || {
            let deadline = || {
                max_pause.map_or_else(
                    || *self.last_progress.lock() + LONGEST_STALL,
                    |longest| began + longest,
                )
            };
            while let Some(left) = deadline().checked_duration_since(Instant::now()) {
                if dropped.recv_timeout(left) != Err(RecvTimeoutError::Timeout) {
                    return;
                }
            }
            self.cancel(Error::PauseTooLong);
        };
        thread::Builder::new().name("longest pause".into()).spawn(watch).map_err(Error::Host)?;
        Ok(timer)
    }
}
