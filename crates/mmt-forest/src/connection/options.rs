//! How a connection is set up.

use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Duration;

use crate::attest::Measurement;
use crate::{Channel, Error};

/// Longer waits would overflow a clock.
const LONGEST: Duration = Duration::from_secs(365 * 24 * 3600);

type Report = Arc<dyn Fn(&Error) + Send + Sync>;

/// What the peer's enclave must run.
#[derive(Clone, Copy)]
enum Expected {
    Own,
    Exactly(Measurement),
    Anything,
}

/// The settings of one end of a [`Connection`](crate::Connection).
#[derive(Clone)]
#[must_use]
pub struct Options {
    pub(super) channel: Channel,
    peer_enclave: Expected,
    pub(super) timeout: Duration,
    pub(super) patience: Duration,
    pub(super) delay: Duration,
    on_trouble: Option<Report>,
}

impl Options {
    /// Delegation, with an enclave that has this one's measurement, on any node that the same authority admitted.
    pub fn new() -> Self {
        let (timeout, patience) = (Duration::from_secs(10), Duration::from_secs(30));
        Self {
            channel: Channel::Delegation,
            peer_enclave: Expected::Own,
            timeout,
            patience,
            delay: Duration::ZERO,
            on_trouble: None,
        }
    }

    /// Both ends must choose the same.
    pub fn channel(self, channel: Channel) -> Self {
        Self { channel, ..self }
    }

    /// Takes only a peer enclave that runs this, in place of one that runs the same as this end.
    pub fn peer_enclave(self, measurement: Measurement) -> Self {
        Self { peer_enclave: Expected::Exactly(measurement), ..self }
    }

    /// Takes a peer enclave that runs **anything**. Check [which](crate::Connection::peer_enclave) before you send
    /// it a secret, or believe what it sends.
    pub fn any_peer_enclave(self) -> Self {
        Self { peer_enclave: Expected::Anything, ..self }
    }

    /// A link that is silent for this long is given up, and made again. The default is 10 seconds, and the
    /// least 10 milliseconds. A live peer is never silent, since it sends pings.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout: timeout.clamp(Duration::from_millis(10), LONGEST), ..self }
    }

    /// How long to try for a link that answers. Then the connection ends, and any move that is in doubt leaves its object
    /// read-only for good. The default is 30 seconds.
    pub fn patience(self, patience: Duration) -> Self {
        Self { patience: patience.min(LONGEST), ..self }
    }

    /// Holds back all that this end sends for so long, as a distant link would. Both ends should have the same.
    pub fn delay(self, delay: Duration) -> Self {
        Self { delay: delay.min(LONGEST), ..self }
    }

    /// Tells `report` of each link that is lost, each caller that is turned away, and each transfer that this
    /// end refuses. A panic in it ends only that report.
    pub fn on_trouble(self, report: impl Fn(&Error) + Send + Sync + 'static) -> Self {
        Self { on_trouble: Some(Arc::new(report)), ..self }
    }

    pub(super) fn admits(&self, peer: Measurement, own: Measurement) -> bool {
        match self.peer_enclave {
            Expected::Own => peer == own,
            Expected::Exactly(expected) => peer == expected,
            Expected::Anything => true,
        }
    }

    pub(super) fn report(&self, error: &Error) {
        if let Some(report) = &self.on_trouble {
            // The caller's panic must not end the thread that settles transfers.
            let _ = catch_unwind(AssertUnwindSafe(|| report(error)));
        }
    }
}

impl Default for Options {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Options {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Options")
            .field("channel", &self.channel)
            .field("timeout", &self.timeout)
            .finish_non_exhaustive()
    }
}
