//! A node that has attested, and the links that it makes.

#[cfg(test)]
mod tests;

use std::fmt;
use std::net::{SocketAddr, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::enrolment::{Admission, Answer, Application, Presentation};
use crate::evidence::{Credential, Evidence, Quote, Report, Role};
use crate::keys::{PublicKey, SecretKey, Signature, random};
use crate::socket::{self, DEFAULT_TIMEOUT};
use crate::tls::{Service, Session, Tls};
use crate::{Error, Identity, Link, Machine, MachineId, Measurement, Peer, Refusal, Server};

/// One boot of a machine, which the authority has admitted. Its own key never leaves the process, so a node
/// that ends is gone for good. A clone is the same node.
#[derive(Clone)]
pub struct Node(Arc<Enrolled>);

struct Enrolled {
    machine: Machine,
    tls: Tls,
    credential: Credential,
    endorsement: Signature,
    /// The machines that the authority had revoked when this node enrolled.
    revoked: Vec<[u8; 32]>,
    is_claimed: AtomicBool,
}

/// Which of the nodes that the authority admitted may be the peer. The default is any.
#[derive(Clone, Debug, Default)]
pub(crate) struct Expected {
    pub(crate) software: Option<Measurement>,
    pub(crate) machines: Vec<MachineId>,
}

impl Node {
    /// Boots `machine` with the software of `measurement`, and attests to its authority at `address`.
    ///
    /// # Errors
    /// If that cannot be reached, is another authority, or refuses.
    pub fn enrol(
        machine: &Machine,
        measurement: Measurement,
        address: SocketAddr,
    ) -> Result<Self, Error> {
        let key = SecretKey::generate()?;
        let incarnation = random()?;
        let fuses = &machine.0;
        let stream = socket::connect(address, DEFAULT_TIMEOUT)?;
        let mut session = Tls::new(&key, Service::Authority)?.initiate(stream)?;
        let authority = PublicKey(fuses.authority);
        let machine_key = fuses.machine_key.public()?;
        let node_key = key.public()?;
        if session.peer_key != authority {
            return Err(Error::UnknownAuthority);
        }
        session.send(&Presentation {
            machine_key,
            certificate: Signature::from_bytes(fuses.certificate),
        })?;
        if !authority.has_signed(&Report(machine_key), &session.receive_answer()?) {
            return Err(Error::Malformed);
        }
        let quote = Quote {
            measurement,
            node_key,
            incarnation,
            role: Role::Applicant,
            session: session.binding,
        };
        session.send(&Application {
            measurement,
            incarnation,
            quote: fuses.machine_key.sign(&quote)?,
        })?;

        let Admission { node_id, endorsement } = session.receive_answer()?;
        let identity = Identity { node_id, incarnation };
        Ok(Self(Arc::new(Enrolled {
            machine: machine.clone(),
            tls: Tls::new(&key, Service::Link)?,
            credential: Credential { identity, measurement, machine_key, node_key },
            endorsement,
            revoked: session.receive_up_to(Link::MAX_FRAME_BYTES)?,
            is_claimed: false.into(),
        })))
    }

    /// The node's identity.
    pub fn identity(&self) -> Identity {
        self.0.credential.identity
    }

    /// The software that it attested to.
    pub fn measurement(&self) -> Measurement {
        self.0.credential.measurement
    }

    /// Takes the sole right to speak for this node. It returns true only the first time, whichever clone asks.
    /// Software that makes promises in the node's name calls it, so that no second instance can contradict it.
    pub fn claim(&self) -> bool {
        !self.0.is_claimed.swap(true, Ordering::SeqCst)
    }

    /// Links to the node that listens at `address`. Any node that the same authority admitted will do, so
    /// look at the link's [peer](Link::peer).
    ///
    /// # Errors
    /// If it cannot be reached, or either side refuses the other.
    pub fn connect(&self, address: SocketAddr) -> Result<Link, Error> {
        self.initiate(socket::connect(address, DEFAULT_TIMEOUT)?, &Expected::default())
    }

    /// Listens at `address` until the server is dropped, and gives `on_caller` the link of each caller, or why it
    /// has none. With a link it is called on that caller's own thread, and should hand the link on and return. Of a flood of
    /// failures it is told about ten a second.
    ///
    /// # Errors
    /// If it cannot listen there.
    pub fn listen(
        &self,
        address: SocketAddr,
        on_caller: impl Fn(SocketAddr, Result<Link, Error>) + Send + Sync + 'static,
    ) -> Result<Server, Error> {
        self.listen_for(address, Expected::default(), on_caller)
    }

    pub(crate) fn listen_for(
        &self,
        address: SocketAddr,
        expected: Expected,
        on_caller: impl Fn(SocketAddr, Result<Link, Error>) + Send + Sync + 'static,
    ) -> Result<Server, Error> {
        let node = self.clone();
        Server::start(address, move |stream| node.accept(stream, &expected), on_caller)
    }

    pub(crate) fn initiate(&self, stream: TcpStream, expected: &Expected) -> Result<Link, Error> {
        let mut session = self.0.tls.initiate(stream)?;
        session.send(&self.evidence(Role::Initiator, &session)?)?;
        let evidence: Evidence = session.receive_answer()?;
        let checked = evidence.check(self.authority(), Role::Responder, &session);
        let peer = checked.and_then(|peer| self.admit(peer, expected)).map_err(Error::Untrusted)?;
        Ok(session.into_link(peer))
    }

    fn accept(&self, stream: TcpStream, expected: &Expected) -> Result<Link, Error> {
        let mut session = self.0.tls.accept(stream)?;
        let evidence: Evidence = session.receive()?;
        let checked = evidence.check(self.authority(), Role::Initiator, &session);
        let admitted = checked.and_then(|peer| self.admit(peer, expected));
        let peer = admitted.map_err(|refusal| session.refuse(refusal))?;
        session.send(&Answer::Ok(self.evidence(Role::Responder, &session)?))?;
        Ok(session.into_link(peer))
    }

    /// Checks a peer against the revocation list and against `expected`. Both ends of every link call this.
    fn admit(&self, peer: Peer, expected: &Expected) -> Result<Peer, Refusal> {
        if self.0.revoked.contains(&peer.machine.0) {
            Err(Refusal::Revoked)
        } else if expected.software.is_some_and(|software| software != peer.measurement) {
            Err(Refusal::OtherSoftware)
        } else if !expected.machines.is_empty() && !expected.machines.contains(&peer.machine) {
            Err(Refusal::OtherMachine)
        } else {
            Ok(peer)
        }
    }

    fn evidence(&self, role: Role, session: &Session) -> Result<Evidence, Error> {
        let Enrolled { machine, credential, endorsement, .. } = &*self.0;
        let quote = machine.0.machine_key.sign(&credential.quote(role, session))?;
        Ok(Evidence { credential: *credential, endorsement: *endorsement, quote })
    }

    fn authority(&self) -> PublicKey {
        PublicKey(self.0.machine.0.authority)
    }
}

impl fmt::Debug for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Node").field(&self.identity()).finish()
    }
}
