//! The thread of one end of a migration, which can be waited for with a time-out.

use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::Error;

pub(crate) struct Task<T> {
    thread: JoinHandle<T>,
    /// A channel that carries nothing. It disconnects when the thread ends.
    running: Mutex<Receiver<()>>,
}

impl<T: Send + 'static> Task<T> {
    pub(crate) fn spawn(work: impl FnOnce() -> T + Send + 'static) -> Result<Self, Error> {
        let (alive, running) = mpsc::channel();
        let run = move || {
            let _alive = alive;
            work()
        };
        let thread =
            thread::Builder::new().name("migration".into()).spawn(run).map_err(Error::Host)?;
        Ok(Self { thread, running: running.into() })
    }

    pub(crate) fn has_ended(&self) -> bool {
        self.thread.is_finished()
    }

    pub(crate) fn ends_within(&self, timeout: Duration) -> bool {
        let started = Instant::now();
        let running = self.running.try_lock_for(timeout);
        running.is_some_and(|receiver| {
            let left = timeout.saturating_sub(started.elapsed());
            receiver.recv_timeout(left) == Err(RecvTimeoutError::Disconnected)
        })
    }

    pub(crate) fn join(self) -> T {
        self.thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }
}
