//! Long work that releases the GIL, and stops at Ctrl-C.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use pyo3::exceptions::PyKeyboardInterrupt;
use pyo3::prelude::*;
use rayon::ThreadPoolBuilder;

use crate::errors::{Error, ResourceError};
use crate::lock;

const POLL: Duration = Duration::from_millis(50);
/// How long work has to wind down after Ctrl-C. One that is blocked, as on a silent pipe, is then left behind.
const GRACE: Duration = Duration::from_secs(2);

/// Tells work that its result is no longer wanted.
#[derive(Clone, Debug, Default)]
pub(crate) struct Stop(Arc<StopState>);

#[derive(Debug, Default)]
struct StopState {
    is_requested: AtomicBool,
    /// Python's number for the work's thread, if that runs Python code.
    python_thread: OnceLock<u64>,
}

impl Stop {
    pub(crate) fn request(&self) {
        self.0.is_requested.store(true, Ordering::Relaxed);
    }

    pub(crate) fn goes_on(&self) -> bool {
        !self.0.is_requested.load(Ordering::Relaxed)
    }

    /// Has Ctrl-C raised in this thread too, since Python code may be stuck in a loop that never asks.
    pub(crate) fn interrupt_this_thread_too(&self, py: Python<'_>) -> PyResult<()> {
        let number = py.import("threading")?.call_method0("get_ident")?.extract()?;
        self.0.python_thread.get_or_init(|| number);
        Ok(())
    }

    #[expect(unsafe_code, reason = "only Python's C API can raise in another thread")]
    fn interrupt(&self, py: Python<'_>) {
        self.request();
        if let Some(thread) = self.0.python_thread.get() {
            let class = py.get_type::<PyKeyboardInterrupt>();
            // SAFETY: `py` shows that this thread is attached, and `class` is a live exception class. A thread that
            // has ended is ignored.
            unsafe { pyo3::ffi::PyThreadState_SetAsyncExc(*thread as _, class.as_ptr()) };
        }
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
            stop.interrupt(py);
            return Err(match wait(GRACE) {
                // Its traceback shows where a design was.
                Ok(Err(raised)) if raised.is_instance_of::<PyKeyboardInterrupt>(py) => raised,
                _ => interrupt,
            });
        }
    }
}
