//! Telling a user of trouble, so that a log which blocks or panics never holds up a protocol.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::Duration;

/// The most reports that may be stuck in the log. Further ones are dropped.
const MAX_UNFINISHED: usize = 16;
/// How long to wait for a report. Waiting keeps a working log in order, and complete when the process ends.
const LONGEST_WAIT: Duration = Duration::from_millis(100);

/// A user's function for the errors that no call can return.
pub struct TroubleHandler<E> {
    log: Arc<dyn Fn(&E) + Send + Sync>,
    unfinished: Arc<AtomicUsize>,
}

impl<E: Send + 'static> TroubleHandler<E> {
    /// A handler that calls `log`.
    pub fn new(log: impl Fn(&E) + Send + Sync + 'static) -> Self {
        Self { log: Arc::new(log), unfinished: Arc::default() }
    }

    /// Calls the log on this thread.
    pub fn log(&self, error: &E) {
        (self.log)(error);
    }

    /// Calls the log on a thread of its own.
    pub(super) fn send(&self, error: E) {
        let own = self.clone();
        let (done, ended) = mpsc::channel();
        let report = move || {
            let _ = catch_unwind(AssertUnwindSafe(|| own.log(&error)));
            own.unfinished.fetch_sub(1, Ordering::Relaxed);
            let _ = done.send(());
        };
        let has_room = self.unfinished.fetch_add(1, Ordering::Relaxed) < MAX_UNFINISHED;
        if has_room && thread::Builder::new().name("report".into()).spawn(report).is_ok() {
            let _ = ended.recv_timeout(LONGEST_WAIT);
        } else {
            self.unfinished.fetch_sub(1, Ordering::Relaxed);
        }
    }
}

impl<E> Clone for TroubleHandler<E> {
    fn clone(&self) -> Self {
        Self { log: self.log.clone(), unfinished: self.unfinished.clone() }
    }
}

impl<E> std::fmt::Debug for TroubleHandler<E> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("TroubleHandler").finish_non_exhaustive()
    }
}
