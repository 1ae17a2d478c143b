//! Making the two links of a migration, and making them again.

use std::net::SocketAddr;
use std::thread;
use std::time::{Duration, Instant};

use super::Shared;
use crate::attest::{Link, LinkReader, LinkWriter, Node, Peer};
use crate::options::LONGEST;
use crate::wire::{Frame, Hello, Purpose};
use crate::{Error, Options};

const FIRST_PAUSE: Duration = Duration::from_millis(5);
const LONGEST_PAUSE: Duration = Duration::from_millis(250);

pub(super) struct Dialler {
    pub(super) node: Node,
    pub(super) address: SocketAddr,
    pub(super) hello: Hello,
    pub(super) options: Options,
}

/// Faults have a link of their own, or they would queue behind the push.
pub(super) struct Links {
    pub(super) peer: Peer,
    pub(super) main: (LinkReader, LinkWriter),
    pub(super) faults: (LinkReader, LinkWriter),
}

impl Dialler {
    pub(super) fn dial(&self, shared: &Shared) -> Result<Links, Error> {
        let bound = shared.protocol.lock().instance().map(|(node, _)| node);
        let mut faults = self.call(shared, Purpose::Faults)?;
        // Whoever else answers at that address is not listened to, even if it refuses.
        if bound.is_some_and(|node| node != faults.peer().identity()) {
            return Err(Error::PeerGone);
        }
        if let Frame::Refused(reason) = Frame::decode(faults.receive(Link::MOST_FRAME_BYTES)?)? {
            return Err(refused(&reason));
        }
        faults.set_timeout(LONGEST)?;
        let main =
            self.call(shared, if bound.is_some() { Purpose::Resume } else { Purpose::Begin })?;
        match main.peer() {
            peer if peer == faults.peer() => {
                Ok(Links { peer, main: main.split(), faults: faults.split() })
            }
            _ => Err(Error::PeerGone),
        }
    }

    pub(super) fn dial_again(&self, shared: &Shared, deadline: Instant) -> Result<Links, Error> {
        let mut pause = FIRST_PAUSE;
        while Instant::now() < deadline {
            thread::sleep(pause);
            pause = LONGEST_PAUSE.min(2 * pause);
            shared.check_not_cancelled()?;
            match self.dial(shared) {
                Err(Error::Link(_) | Error::PeerGone) => shared.cut(),
                dialled => return dialled.inspect(|_| shared.stats.lock().reconnections += 1),
            }
        }
        Err(Error::PeerGone)
    }

    /// It spares the destination its wait.
    pub(super) fn say_cancelled(&self, shared: &Shared) {
        let _ = self.call(shared, Purpose::Cancel);
    }

    fn call(&self, shared: &Shared, purpose: Purpose) -> Result<Link, Error> {
        let mut link = self.node.connect(self.address)?;
        link.set_timeout(self.options.timeout)?;
        shared.closers.lock().push(link.closer()?);
        link.send(&Frame::Hello(Hello { purpose, ..self.hello }).encode()?)?;
        Ok(link)
    }
}

pub(super) fn refused(reason: &str) -> Error {
    Error::Refused(reason.replace(char::is_control, " "))
}
