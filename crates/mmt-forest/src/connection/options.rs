//! How a connection is set up.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use crate::attest::transport::{LONGEST, Settings, TroubleHandler};
use crate::attest::{MachineId, Measurement};
use crate::phase::Observer;
use crate::{Channel, Error, PhaseObserver};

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
    pub(super) link: Settings<Error>,
    pub(super) observer: Observer,
}

impl Options {
    /// Delegation, with an enclave that has this one's measurement, on a node that runs the same software as this one.
    pub fn new() -> Self {
        Self {
            channel: Channel::Delegation,
            peer_enclave: Expected::Own,
            link: Settings::default(),
            observer: Observer::default(),
        }
    }

    /// Sets the channel. Both ends must choose the same.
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

    /// Takes only a peer whose node attested to this software, in place of that of this end's node.
    pub fn peer_node(mut self, measurement: Measurement) -> Self {
        self.link.peer_software = Some(measurement);
        self
    }

    /// Takes only a peer on this machine, or on another that is pinned likewise. By default it takes any.
    pub fn peer_machine(mut self, machine: MachineId) -> Self {
        self.link.peer_machines.push(machine);
        self
    }

    /// A link that is silent for this long is given up, and made again. The default is 10 seconds, and the
    /// least 10 milliseconds. A live peer is never silent, since it sends pings.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.link.timeout = timeout.clamp(Duration::from_millis(10), LONGEST);
        self
    }

    /// How long to try for a link that answers. Then the connection ends, and any move that is in doubt leaves its object
    /// read-only for good. The default is 30 seconds.
    pub fn patience(mut self, patience: Duration) -> Self {
        self.link.patience = patience.min(LONGEST);
        self
    }

    /// Tells `observer` of each phase of this end's transfers.
    pub fn observe(self, observer: Arc<dyn PhaseObserver>) -> Self {
        Self { observer: Observer(Some(observer)), ..self }
    }

    /// Tells `report` of each link that is lost, each caller that is turned away, and each transfer that this
    /// end refuses. It has a thread of its own, so if it blocks or panics that ends only that report.
    pub fn on_trouble(mut self, report: impl Fn(&Error) + Send + Sync + 'static) -> Self {
        self.link.on_trouble = Some(TroubleHandler::new(report));
        self
    }

    pub(super) fn admits(&self, peer: Measurement, own: Measurement) -> bool {
        match self.peer_enclave {
            Expected::Own => peer == own,
            Expected::Exactly(expected) => peer == expected,
            Expected::Anything => true,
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
            .field("link", &self.link)
            .finish_non_exhaustive()
    }
}
