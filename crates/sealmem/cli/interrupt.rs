//! SIGINT (Ctrl-C), SIGTERM and SIGHUP, which act alike in every command.
//!
//! A signal ends the process at once, with its temporary files removed. A command that has partial results to
//! report calls [`stop_gracefully`] and polls [`happened`]; then only a second signal ends it.

use std::io::{self, Read};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::sync::{Arc, LazyLock};
use std::thread;
use std::time::Duration;

use crate::cli::output;

/// What a read fails with after a signal, which is no news to whoever sent it.
pub(crate) const INTERRUPTED_MESSAGE: &str = "interrupted";
const BLOCK_BYTES: usize = 64 << 10;
const BLOCKS_AHEAD: usize = 8;
const POLL: Duration = Duration::from_millis(50);

/// Set by the signal handler itself, so that it is never later than the signal's other effects.
static INTERRUPTED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);
static STOPS_GRACEFULLY: AtomicBool = AtomicBool::new(false);

/// Takes over the signals, before any command runs. On a host with no thread to spare they keep their defaults.
pub(crate) fn install() {
    #[cfg(unix)]
    listener::start();
}

/// From now on the command polls [`happened`], so a first signal does not end the process.
pub(crate) fn stop_gracefully() {
    STOPS_GRACEFULLY.store(true, Ordering::SeqCst);
}

/// Prints `note` at the first signal, for a command that may take long to stop.
pub(crate) fn announce(note: &'static str) {
    // With no thread to spare, it says nothing.
    let _ = thread::Builder::new().spawn(move || {
        while !happened() {
            thread::sleep(POLL);
        }
        output::remark("note", note);
    });
}

/// Whether a signal has come.
pub(crate) fn happened() -> bool {
    INTERRUPTED.load(Ordering::SeqCst)
}

fn check() -> io::Result<()> {
    if happened() { Err(io::Error::other(INTERRUPTED_MESSAGE)) } else { Ok(()) }
}

#[cfg(unix)]
mod listener {
    use std::sync::atomic::Ordering;
    use std::sync::mpsc;
    use std::time::{Duration, Instant};
    use std::{io, thread};

    use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
    use signal_hook::iterator::Signals;
    use signal_hook::{flag, low_level};

    use super::{INTERRUPTED, STOPS_GRACEFULLY};
    use crate::cli::failure::Status;

    /// `timeout` signals the command and then its whole group, and a closing terminal also signals twice.
    const SAME_SIGNAL: Duration = Duration::from_secs(1);

    pub(super) fn start() {
        let (registered, is_registered) = mpsc::channel();
        // The thread registers them itself, since a signal that is caught with no listener would be lost.
        let _ = thread::Builder::new().spawn(move || {
            if let Ok(signals) = register() {
                let _ = registered.send(());
                listen(signals);
            }
        });
        let _ = is_registered.recv();
    }

    fn register() -> io::Result<Signals> {
        let mut numbers = vec![SIGINT, SIGTERM];
        if !sealmem_files::is_hangup_ignored() {
            numbers.push(SIGHUP);
        }
        let signals = Signals::new(&numbers)?;
        for number in numbers {
            flag::register(number, INTERRUPTED.clone())?;
        }
        Ok(signals)
    }

    fn listen(mut signals: Signals) {
        let mut first_at = None;
        for _ in signals.forever() {
            let is_second = first_at.get_or_insert_with(Instant::now).elapsed() > SAME_SIGNAL;
            if is_second || !STOPS_GRACEFULLY.load(Ordering::SeqCst) {
                let _halted = sealmem_files::remove_temporaries();
                low_level::exit(Status::Interrupted as i32);
            }
        }
    }
}

/// A reader that fails after a signal. The same Ctrl-C may kill the writer of a pipe, and what it had written
/// must not pass for all of its output.
pub(crate) struct Stoppable<R>(pub(crate) R);

impl<R: Read> Read for Stoppable<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.0.read(buffer)?;
        check()?;
        Ok(count)
    }
}

/// A pipe that fails after a signal, even if its writer is silent. A thread does the blocking reads.
pub(crate) struct Pipe {
    blocks: Receiver<io::Result<Vec<u8>>>,
    current: io::Cursor<Vec<u8>>,
}

impl Pipe {
    pub(crate) fn new(mut source: impl Read + Send + 'static) -> io::Result<Self> {
        let (sender, blocks) = mpsc::sync_channel(BLOCKS_AHEAD);
        thread::Builder::new().spawn(move || {
            let mut buffer = vec![0; BLOCK_BYTES];
            loop {
                let block = source.read(&mut buffer).map(|count| buffer[..count].to_vec());
                if block.as_ref().is_ok_and(Vec::is_empty) || sender.send(block).is_err() {
                    return;
                }
            }
        })?;
        Ok(Self { blocks, current: io::Cursor::default() })
    }
}

impl Read for Pipe {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.current.position() == self.current.get_ref().len() as u64 {
            check()?;
            match self.blocks.recv_timeout(POLL) {
                Ok(block) => self.current = io::Cursor::new(block?),
                Err(RecvTimeoutError::Timeout) => {}
                // The same Ctrl-C may have killed the writer, which is not the end of its trace.
                Err(RecvTimeoutError::Disconnected) => return check().map(|()| 0),
            }
        }
        self.current.read(buffer)
    }
}
