//! What can go wrong.

use std::any::Any;
use std::io;

/// Why a workload failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A setting is impossible. The text says what would work.
    #[error("{0}")]
    Setting(String),
    /// An input is malformed.
    #[error("line {line}: {problem}")]
    Input {
        /// The line, from 1.
        line: usize,
        /// The cause and the remedy.
        problem: String,
    },
    /// A worker process failed, or could not be started.
    #[error("worker {index} failed: {problem}")]
    Worker {
        /// Which, from 0. The mappers come first.
        index: usize,
        /// What it said, or how it ended.
        problem: String,
    },
    /// A benchmark's object arrived with other bytes than were sent.
    #[error("the {0} channel delivered other bytes than were sent")]
    WrongBytes(mmt_forest::Channel),
    /// The caller asked a benchmark to stop.
    #[error("interrupted")]
    Interrupted,
    /// A peer sent what this program never would.
    #[error("the peer sent {0}; use the same sealmem on both ends")]
    Unexpected(&'static str),
    /// A thread of a worker panicked, with this message.
    #[error("it panicked: {0}")]
    Panicked(String),
    /// Attestation, the forest or a connection failed.
    #[error(transparent)]
    Forest(#[from] mmt_forest::Error),
    /// An enclave or its migration failed.
    #[error(transparent)]
    Migration(#[from] enclave_migration::Error),
    /// A stream, a pipe or a socket failed.
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl Error {
    /// The error for a `panic` that was caught. A worker has no standard error to show its message on.
    pub(crate) fn from_panic(panic: Box<dyn Any + Send>) -> Self {
        let formatted = panic.downcast_ref::<String>().map(String::as_str);
        let message = formatted.or(panic.downcast_ref::<&str>().copied());
        Self::Panicked(message.unwrap_or("no message").to_owned())
    }
}

impl From<mmt_forest::attest::Error> for Error {
    fn from(error: mmt_forest::attest::Error) -> Self {
        Self::Forest(error.into())
    }
}

#[cfg(test)]
mod tests {
    use std::panic::catch_unwind;

    use super::*;

    #[test]
    fn a_panic_keeps_its_message() {
        let step = 7;
        let messages = [catch_unwind(|| panic!("stuck")), catch_unwind(|| panic!("step {step}"))]
            .map(|caught| Error::from_panic(caught.unwrap_err()).to_string());
        assert_eq!(messages, ["it panicked: stuck", "it panicked: step 7"]);
    }
}
