//! The first frame on each link, by which two ends see that they fit.

use std::net::SocketAddr;
use std::time::Duration;

use crate::attest::{Link, Measurement, Peer};
use crate::monitor::Tenant;
use crate::wire::{Frame, Hello, MOST_HELLO_BYTES, malformed};
use crate::{Channel, Error, Options};

/// One end of a connection.
#[derive(Clone)]
pub(super) struct End {
    pub(super) tenant: Tenant,
    pub(super) options: Options,
}

/// A link on which both ends have said hello, and what the other said.
pub(super) struct Greeted {
    pub(super) link: Link,
    pub(super) hello: Hello,
}

impl End {
    pub(super) fn dial(
        &self,
        address: SocketAddr,
        connection: u64,
        is_resumed: bool,
    ) -> Result<Greeted, Error> {
        let mut link = self.tenant.monitor.node().connect(address)?;
        self.say(&mut link, connection, is_resumed)?;
        let hello = hear(&mut link)?;
        self.check(Greeted { link, hello })
    }

    /// It answers even a caller that does not fit, which can then tell why.
    pub(super) fn answer(&self, mut link: Link) -> Result<Greeted, Error> {
        let hello = hear(&mut link).inspect_err(|error| {
            if matches!(error, Error::Mismatch(_)) {
                // The version that leads this hello is all that such a caller will read.
                let _ = self.say(&mut link, 0, false);
            }
        })?;
        self.say(&mut link, hello.connection, hello.is_resumed)?;
        self.check(Greeted { link, hello })
    }

    fn say(&self, link: &mut Link, connection: u64, is_resumed: bool) -> Result<(), Error> {
        let (channel, enclave, timeout_ms) = (
            self.options.channel,
            *self.tenant.measurement.as_bytes(),
            self.options.timeout.as_millis() as u64,
        );
        let hello =
            Hello { connection, is_resumed, channel, levels: self.levels(), enclave, timeout_ms };
        Ok(link.send(&Frame::Hello(hello).encode()?)?)
    }

    fn check(&self, mut greeted: Greeted) -> Result<Greeted, Error> {
        let (Hello { channel, levels, .. }, own) = (greeted.hello, &self.options);
        let enclave = greeted.enclave();
        if !own.admits(enclave, self.tenant.measurement) {
            return Err(Error::WrongEnclave(enclave));
        }
        Err(Error::Mismatch(if channel != own.channel {
            format!("uses the {channel} channel, not {}; give both ends the same", own.channel)
        } else if channel == Channel::Delegation && levels != self.levels() {
            format!("has trees of {levels} levels, not {}; give both ends the same", self.levels())
        } else {
            greeted.link.set_timeout(own.timeout + own.delay)?;
            return Ok(greeted);
        }))
    }

    fn levels(&self) -> u8 {
        self.tenant.monitor.forest().shape.levels
    }
}

impl Greeted {
    pub(super) fn peer(&self) -> Peer {
        self.link.peer()
    }

    pub(super) fn enclave(&self) -> Measurement {
        Measurement::from_bytes(self.hello.enclave)
    }

    /// The peer may miss a few.
    pub(super) fn ping_interval(&self) -> Duration {
        Duration::from_millis((self.hello.timeout_ms / 4).clamp(1, 60_000))
    }
}

fn hear(link: &mut Link) -> Result<Hello, Error> {
    match Frame::decode(link.receive(MOST_HELLO_BYTES)?)? {
        Frame::Hello(hello) => Ok(hello),
        _ => Err(malformed()),
    }
}
