//! The first frame on each link, by which two ends see that they fit.

use std::time::Duration;

use crate::attest::transport::{Dialler, Message};
use crate::attest::{Link, Measurement, Peer};
use crate::monitor::Tenant;
use crate::wire::{Frame, Hello, malformed};
use crate::{Channel, Error, Options};

/// One end of a connection.
#[derive(Clone)]
pub(super) struct End {
    pub(super) tenant: Tenant,
    pub(super) options: Options,
}

/// A link on which both ends have said hello, and what the other said.
pub(super) struct GreetedLink {
    pub(super) link: Link,
    pub(super) hello: Hello,
}

impl End {
    pub(super) fn dial(
        &self,
        dialler: &Dialler,
        connection: u64,
        is_resumed: bool,
        goes_on: &dyn Fn() -> bool,
    ) -> Result<GreetedLink, Error> {
        let (link, answer) = dialler.call(self.hello(connection, is_resumed), goes_on)?;
        let Frame::Hello(hello) = answer else { return Err(malformed()) };
        self.check(GreetedLink { link, hello })
    }

    /// Answers a caller's hello. Even a caller that does not fit gets an answer, so that it can tell why.
    pub(super) fn answer(&self, mut link: Link, first: &Frame) -> Result<GreetedLink, Error> {
        let &Frame::Hello(hello) = first else { return Err(malformed()) };
        self.hello(hello.connection, hello.is_resumed).send(link.writer())?;
        self.check(GreetedLink { link, hello })
    }

    fn hello(&self, connection: u64, is_resumed: bool) -> Frame {
        Frame::Hello(Hello {
            connection,
            is_resumed,
            channel: self.options.channel,
            levels: self.levels(),
            enclave: *self.tenant.measurement.as_bytes(),
            timeout_ms: self.options.link.timeout.as_millis() as u64,
        })
    }

    fn check(&self, greeted: GreetedLink) -> Result<GreetedLink, Error> {
        let Hello { channel, levels, .. } = greeted.hello;
        let own = &self.options;
        let enclave = greeted.enclave();
        if !own.admits(enclave, self.tenant.measurement) {
            return Err(Error::WrongEnclave(enclave));
        }
        let problem = if channel != own.channel {
            format!("uses the {channel} channel, not {}; give both ends the same", own.channel)
        } else if channel == Channel::Delegation && levels != self.levels() {
            format!("has trees of {levels} levels, not {}; give both ends the same", self.levels())
        } else {
            return Ok(greeted);
        };
        Err(Error::Mismatch(problem))
    }

    fn levels(&self) -> u8 {
        self.tenant.monitor.forest().shape.levels
    }
}

impl GreetedLink {
    pub(super) fn peer(&self) -> Peer {
        self.link.peer()
    }

    pub(super) fn enclave(&self) -> Measurement {
        Measurement::from_bytes(self.hello.enclave)
    }

    /// How often to ping: a quarter of the peer's timeout, so that a few pings may be late.
    pub(super) fn ping_interval(&self) -> Duration {
        Duration::from_millis((self.hello.timeout_ms / 4).clamp(1, 60_000))
    }
}
