//! Reports of failed handshakes, at a rate that a flood of callers cannot raise.

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{self, SyncSender};
use std::thread;
use std::time::Duration;

use crate::Error;

const MAX_WAITING: usize = 16;
const PAUSE_AFTER_REPORT: Duration = Duration::from_millis(100);

/// A queue of failures to log. It never blocks, even if the log does, and only counts what it has no room for.
pub(super) struct Reporter {
    waiting: SyncSender<(SocketAddr, Error)>,
    left_out: Arc<AtomicU64>,
}

impl Reporter {
    pub(super) fn start(log: impl Fn(SocketAddr, Error) + Send + 'static) -> Result<Self, Error> {
        let (waiting, failures) = mpsc::sync_channel(MAX_WAITING);
        let reporter = Self { waiting, left_out: Arc::default() };
        let left_out = reporter.left_out.clone();
        let log_all = move || {
            for (from, error) in failures {
                match left_out.swap(0, Ordering::Relaxed) {
                    0 => log(from, error),
                    others => log(from, Error::AmongOthers { error: Box::new(error), others }),
                }
                thread::sleep(PAUSE_AFTER_REPORT);
            }
        };
        thread::Builder::new().name("reporter".into()).spawn(log_all).map_err(Error::Io)?;
        Ok(reporter)
    }

    pub(super) fn report(&self, from: SocketAddr, error: Error) {
        if self.waiting.try_send((from, error)).is_err() {
            self.left_out.fetch_add(1, Ordering::Relaxed);
        }
    }
}
