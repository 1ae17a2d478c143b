//! Making the two links of a migration.

use std::time::{Duration, Instant};

use super::shared::Shared;
use crate::Error;
use crate::attest::transport::{Dialler, LONGEST, Outage, redial};
use crate::attest::{Identity, Link, LinkReader, LinkWriter};
use crate::wire::{Frame, Hello, Purpose};

const CANCEL_TIMEOUT: Duration = Duration::from_secs(1);

/// What is needed to call one destination.
pub(super) struct Route {
    pub(super) dialler: Dialler,
    pub(super) hello: Hello,
}

/// The two links of a migration. Faults have their own, or they would queue behind the push.
pub(super) struct Links {
    pub(super) peer: Identity,
    pub(super) main: (LinkReader, LinkWriter),
    pub(super) faults: (LinkReader, LinkWriter),
}

impl Route {
    pub(super) fn dial(&self, shared: &Shared, goes_on: &dyn Fn() -> bool) -> Result<Links, Error> {
        let bound = shared.protocol.lock().instance().map(|(node, _)| node);
        let mut faults = self.call(Purpose::Faults, bound, goes_on)?;
        faults.set_timeout(LONGEST)?;
        let peer = faults.peer().identity();
        let main = self.call(
            if bound.is_some() { Purpose::Resume } else { Purpose::Begin },
            Some(peer),
            goes_on,
        )?;
        shared.closers.lock().extend([main.closer()?, faults.closer()?]);
        // A cancellation just before that had nothing to cut.
        if shared.has_ended() {
            return Err(Error::Cancelled);
        }
        Ok(Links { peer, main: main.split(), faults: faults.split() })
    }

    pub(super) fn dial_again(&self, shared: &Shared, outage: &mut Outage) -> Result<Links, Error> {
        let dial = |goes_on: &dyn Fn() -> bool| match self.dial(shared, goes_on) {
            Err(Error::Link(_) | Error::PeerGone) => None,
            dialled => Some(dialled),
        };
        let links = redial(outage, || !shared.has_ended(), dial).ok_or(Error::PeerGone)??;
        shared.stats.lock().reconnections += 1;
        Ok(links)
    }

    /// Tells the destination that the migration is cancelled, so that it need not wait.
    pub(super) fn notify_cancelled(&self) {
        let deadline = Instant::now() + CANCEL_TIMEOUT;
        let _ = self.call(Purpose::Cancel, None, &|| Instant::now() < deadline);
    }

    fn call(
        &self,
        purpose: Purpose,
        peer: Option<Identity>,
        goes_on: &dyn Fn() -> bool,
    ) -> Result<Link, Error> {
        let (link, answer) =
            self.dialler.call(Frame::Hello(Hello { purpose, ..self.hello }), goes_on)?;
        match answer {
            // Whoever else answers at that address is not listened to, even if it refuses.
            _ if peer.is_some_and(|peer| peer != link.peer().identity()) => Err(Error::PeerGone),
            Frame::Welcome => Ok(link),
            Frame::Failed(reason) => Err(refused(&reason)),
            _ => Err(Error::Protocol),
        }
    }
}

pub(super) fn refused(reason: &str) -> Error {
    Error::Refused(printable(reason))
}

pub(super) fn printable(reason: &str) -> String {
    reason.replace(char::is_control, " ")
}
