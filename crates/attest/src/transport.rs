//! What the protocols over links have in common: their frames' encoding, their listener, and dialling again.
//!
//! It serves delegation and migration, and may change with any release.

mod codec;
mod dialler;
mod listener;
mod patience;
mod trouble;

use std::fmt;
use std::net::SocketAddr;
use std::time::Duration;

pub use self::codec::{Message, encode_after};
pub use self::dialler::{Dialler, redial};
pub use self::listener::{Listener, Queue, Sessions};
pub use self::patience::{Outage, Patience};
pub use self::trouble::TroubleHandler;
use crate::node::Expected;
use crate::socket::DEFAULT_TIMEOUT;
use crate::{Error, MachineId, Measurement, Node};

/// The longest wait: a year. Much longer ones would overflow a clock.
pub const LONGEST: Duration = Duration::from_secs(365 * 24 * 3600);
/// The shortest timeout of a handshake. It sends no pings, so it needs this long even if the link's timeout is shorter.
const MIN_HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(1);
const MAX_HELLO_BYTES: usize = 1024;

/// A protocol's error.
pub trait Trouble: From<Error> + Send + 'static {
    /// Wraps this error to say that a listener has turned away the caller at `from`.
    fn turned_away(self, from: SocketAddr) -> Self;
}

/// The settings of one end's links, in a protocol whose error is `E`.
pub struct Settings<E> {
    /// A link that is silent for this long is given up.
    pub timeout: Duration,
    /// How long to try for new links that make progress.
    pub patience: Duration,
    /// What the peer's node must run. With none, it is what this node runs.
    pub peer_software: Option<Measurement>,
    /// The machines that the peer may be. With none, it may be any.
    pub peer_machines: Vec<MachineId>,
    /// Whom to tell of lost links, and of callers that were turned away.
    pub on_trouble: Option<TroubleHandler<E>>,
}

impl<E> Settings<E> {
    /// Passes `error` to the user's log, and waits only briefly for that.
    pub fn report(&self, error: E)
    where
        E: Send + 'static,
    {
        if let Some(report) = &self.on_trouble {
            report.send(error);
        }
    }

    fn expected_by(&self, node: &Node) -> Expected {
        Expected {
            software: Some(self.peer_software.unwrap_or(node.measurement())),
            machines: self.peer_machines.clone(),
        }
    }
}

impl<E> Default for Settings<E> {
    fn default() -> Self {
        Self {
            timeout: DEFAULT_TIMEOUT,
            patience: Duration::from_secs(30),
            peer_software: None,
            peer_machines: Vec::new(),
            on_trouble: None,
        }
    }
}

impl<E> Clone for Settings<E> {
    fn clone(&self) -> Self {
        Self {
            peer_machines: self.peer_machines.clone(),
            on_trouble: self.on_trouble.clone(),
            ..*self
        }
    }
}

impl<E> fmt::Debug for Settings<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Settings")
            .field("timeout", &self.timeout)
            .field("patience", &self.patience)
            .finish_non_exhaustive()
    }
}
