//! The side that an enclave leaves.

mod attempt;
mod links;
mod manager;
mod rounds;
mod shared;
#[cfg(test)]
mod tests;

use std::fmt;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;

use self::attempt::Attempt;
use self::shared::Shared;
use crate::attest::Node;
use crate::enclave::Core;
use crate::task::Task;
use crate::{Enclave, Error, Method, Options, Stats};

/// An enclave on its way out. Dropping it does not stop that, but the process must last until it has ended.
#[must_use = "the destination needs this process until the migration has ended"]
pub struct Departure {
    shared: Arc<Shared>,
    task: Task<MigrationOutcome>,
}

/// How a migration ended for its source.
#[derive(Debug)]
#[must_use]
#[non_exhaustive]
pub enum MigrationOutcome {
    /// The destination has verified every page. Here the enclave is wiped.
    Moved(Stats),
    /// The key never left, or the destination has said that it never ran the enclave and never will. So the enclave goes on
    /// here, and can try again.
    Stayed(Error),
    /// The key left, and the destination neither refused it nor said that it was done. The enclave may be running there, whole
    /// or not. Here it is wiped all the same.
    InDoubt(Error),
}

impl<G> Enclave<G> {
    /// Starts to move it to the [`Destination`](crate::Destination) at `address`, in the background. That must
    /// be a node of the same authority with the [expected software](Options::destination_node), and run the same
    /// enclave. If the globals do not come back from postcard's encoding, or are of another type there, the enclave stays.
    ///
    /// # Errors
    /// If it is in a migration or has left, or `method` needs trees and its heap is plain.
    pub fn migrate(
        &self,
        node: &Node,
        address: SocketAddr,
        method: Method,
        options: Options,
    ) -> Result<Departure, Error>
    where
        G: Serialize + DeserializeOwned + Send + 'static,
    {
        Departure::start(self.0.clone(), node, address, method, options)
    }
}

impl Departure {
    fn start(
        core: Arc<Core>,
        node: &Node,
        address: SocketAddr,
        method: Method,
        options: Options,
    ) -> Result<Self, Error> {
        if let Some(arriving) =
            core.heap.residency.as_ref().filter(|residency| !residency.is_complete())
        {
            return Err(arriving.failure().unwrap_or(Error::Busy));
        } else if method.moves_roots() {
            core.heap.memory.trees()?;
        }
        let attempt = Attempt::new(core.clone(), node, address, method, options)?;
        let shared = attempt.shared.clone();
        core.gate.reserve()?;
        Ok(Self {
            shared,
            task: Task::spawn(|| attempt.run()).inspect_err(|_| core.gate.reopen())?,
        })
    }

    /// Calls it off, and says whether that was in time: before the key left. The enclave then goes on here.
    pub fn cancel(&self) -> bool {
        self.shared.cancel(Error::Cancelled)
    }

    /// The migration's progress so far.
    pub fn stats(&self) -> Stats {
        *self.shared.stats.lock()
    }

    /// Whether [`wait`](Self::wait) would return at once.
    pub fn has_ended(&self) -> bool {
        self.task.has_ended()
    }

    /// Waits at most `timeout` for the migration to end, and returns whether it has.
    pub fn ends_within(&self, timeout: Duration) -> bool {
        self.task.ends_within(timeout)
    }

    /// Waits for its end. If this thread has a [`Call`](crate::Call) open, that is when the [pause](Options::max_pause) has
    /// lasted too long.
    pub fn wait(self) -> MigrationOutcome {
        self.task.join()
    }
}

impl MigrationOutcome {
    /// For a caller that need not know where the enclave is after a failure.
    ///
    /// # Errors
    /// Unless it moved.
    pub fn into_result(self) -> Result<Stats, Error> {
        match self {
            Self::Moved(stats) => Ok(stats),
            Self::Stayed(error) | Self::InDoubt(error) => Err(error),
        }
    }
}

impl fmt::Debug for Departure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Departure").field("stats", &self.stats()).finish_non_exhaustive()
    }
}
