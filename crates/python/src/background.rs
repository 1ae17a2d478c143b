//! Long work that releases the GIL, and stops at Ctrl-C.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use pyo3::prelude::*;
use rayon::ThreadPoolBuilder;

use crate::errors::{Error, ResourceError};
use crate::lock;

const POLL: Duration = Duration::from_millis(50);
/// How long work has to wind down after Ctrl-C. One that is blocked, as on a silent pipe, is then left behind.
const GRACE: Duration = Duration::from_secs(2);

/// Tells work that its result is no longer wanted.
#[derive(Clone, Debug, Default)]
pub(crate) struct Stop(Arc<AtomicBool>);

impl Stop {
    pub(crate) fn request(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    pub(crate) fn goes_on(&self) -> bool {
        !self.0.load(Ordering::Relaxed)
    }
}

/// Runs `work` on a pool of so many `threads`, while the caller's thread watches for signals, as only Python's main
/// thread can. The pool is its own, since rayon's global one does not survive the fork of `multiprocessing`.
pub(crate) fn run<T: Send + 'static>(
    py: Python<'_>,
    threads: usize,
    work: impl FnOnce(&Stop) -> PyResult<T> + Send + 'static,
) -> PyResult<T> {
    // Without a handler, rayon would end the interpreter at a panic.
    let pool = ThreadPoolBuilder::new().num_threads(threads).panic_handler(drop).build();
    let pool =
        pool.map_err(|error| ResourceError::new_err(format!("cannot start threads: {error}")))?;
    let stop = Stop::default();
    let (sender, receiver) = mpsc::channel();
    let workers_stop = stop.clone();
    pool.spawn(move || drop(sender.send(work(&workers_stop))));

    let receiver = Mutex::new(receiver);
    let wait = |time| py.detach(|| lock(&receiver).recv_timeout(time));
    loop {
        match wait(POLL) {
            Ok(result) => return result,
            Err(RecvTimeoutError::Disconnected) => {
                return Err(Error::new_err("sealmem has panicked, which is a bug"));
            }
            Err(RecvTimeoutError::Timeout) => {}
        }
        if let Err(interrupt) = py.check_signals() {
            stop.request();
            drop(wait(GRACE));
            return Err(interrupt);
        }
    }
}
