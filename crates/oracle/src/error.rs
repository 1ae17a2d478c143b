//! Why the oracle could not give a verdict.

use sealmem_engine::Size;

/// Why a check could not be run. A scheme that fails one is not an error here: it is a result.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A memory could not be made, or failed for a reason that is not the scheme's.
    #[error(transparent)]
    Engine(#[from] sealmem_engine::Error),
    /// The subject does not fit the small machine that it was to run on.
    #[error("{0}")]
    Setup(String),
    /// The run has no such point. The message says which it has.
    #[error("{0}")]
    Point(String),
    /// The check needs more of the host's memory than it may take.
    #[error(
        "after {requests} requests the sweep needs more than its budget of {:#} of host memory",
        Size(*max_memory_bytes)
    )]
    #[non_exhaustive]
    Budget {
        /// The budget.
        max_memory_bytes: u64,
        /// How far it got.
        requests: usize,
    },
    /// The caller stopped it.
    #[error("the check was stopped")]
    Stopped,
    /// The host refused threads.
    #[error("the host is out of resources")]
    Host(#[source] std::io::Error),
}
