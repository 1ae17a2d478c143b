//! Passing objects between two enclaves over TCP.

mod hello;
mod inbound;
mod listener;
mod options;
mod outbound;
mod shared;
mod supervisor;
mod transfer;

use std::fmt;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{self, Receiver};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use self::hello::{End, GreetedLink};
pub use self::listener::Listener;
pub use self::options::Options;
use self::shared::{Ending, Job, OpenTransfer, Shared};
use self::transfer::Pending;
pub use self::transfer::{Copying, Message, Moving, Outcome};
use crate::attest::transport::Dialler;
use crate::attest::{Measurement, Peer, Server};
use crate::monitor::{Sealed, Tenant};
use crate::protocol::{Mode, TransferOutcome};
use crate::wire::{Frame, Offer};
use crate::{Enclave, Error, Object, Phase, Stats, Writable};

/// A two-way connection between two enclaves, on any [`Channel`](crate::Channel).
///
/// Any number of transfers can be on their way, and they arrive in order. One that fails does not stop those
/// after it. If the link is lost, the end that dialled makes another and asks what became of each move.
///
/// Dropping it sends what is queued, and waits for the peer's goodbye. It stops waiting when nothing has
/// settled for as long as its [patience](Options::patience) and its timeout together.
pub struct Connection {
    shared: Arc<Shared>,
    thread: Option<JoinHandle<()>>,
    server: Option<Arc<Server>>,
}

impl Enclave {
    /// Connects to the enclave that listens at `address`.
    ///
    /// # Errors
    /// If it cannot be reached, attestation fails, or the two ends are not set up alike.
    pub fn connect(&self, address: SocketAddr, options: Options) -> Result<Connection, Error> {
        Connection::dial(self.0.clone(), address, options)
    }
}

impl Connection {
    fn dial(tenant: Tenant, address: SocketAddr, options: Options) -> Result<Self, Error> {
        static DIALLED: AtomicU64 = AtomicU64::new(0);
        let dialler = Dialler::new(tenant.monitor.node(), address, &options.link);
        let end = End { tenant, options };
        let greeted =
            end.dial(&dialler, DIALLED.fetch_add(1, Ordering::Relaxed), false, &|| true)?;
        Self::start(end, greeted, Some(dialler))
    }

    fn start(end: End, greeted: GreetedLink, dialler: Option<Dialler>) -> Result<Self, Error> {
        let shared = Arc::new(Shared::new(end, &greeted));
        shared.state.lock().is_unaccepted = dialler.is_none();
        let own = shared.clone();
        let thread = thread::Builder::new()
            .name("link reader".into())
            .spawn(move || own.supervise(greeted, dialler.as_ref()))?;
        Ok(Self { shared, thread: Some(thread), server: None })
    }

    /// The node at the other end.
    pub fn peer(&self) -> Peer {
        self.shared.peer
    }

    /// What the enclave at the other end runs, as its monitor says.
    pub fn peer_enclave(&self) -> Measurement {
        self.shared.peer_enclave
    }

    /// New memory of the kind that its channel carries, which reads as zeros.
    ///
    /// # Errors
    /// As for [`Enclave::allocate`].
    pub fn allocate(&self, bytes: u64) -> Result<Writable, Error> {
        self.shared.end.tenant.allocate(bytes, self.shared.end.options.channel.memory())
    }

    /// Starts to move `object` to the peer, with a `label` of the caller's. All its trees move, or none.
    pub fn send(&self, object: Writable, label: u64) -> Moving {
        Moving { pending: Pending::new(self.begin(&object, Mode::Move, label)), object: object.0 }
    }

    /// Starts to send a copy that nobody can ever write. With delegation the peer learns the object's keys,
    /// so [rekey](Writable::rekey) it before it gets data that the peer must not have.
    pub fn send_copy(&self, object: &Object, label: u64) -> Copying {
        Copying(Pending::new(self.begin(object, Mode::Copy, label)))
    }

    /// Waits for the next object.
    ///
    /// # Errors
    /// [`Error::Closed`] or [`Error::PeerGone`], once all that had arrived has been taken.
    pub fn receive(&self) -> Result<Message, Error> {
        self.receive_by(None)
    }

    /// Like [`receive`](Self::receive), but waits at most `timeout`.
    ///
    /// # Errors
    /// As for [`receive`](Self::receive), and [`Error::TimedOut`].
    pub fn receive_within(&self, timeout: Duration) -> Result<Message, Error> {
        self.receive_by(Instant::now().checked_add(timeout))
    }

    /// What this end has done so far.
    pub fn stats(&self) -> Stats {
        self.shared.state.lock().stats
    }

    fn receive_by(&self, deadline: Option<Instant>) -> Result<Message, Error> {
        let mut state = self.shared.state.lock();
        loop {
            match (state.arrived.pop_front(), state.ending, deadline) {
                (Some(message), ..) => return Ok(message),
                (_, Some(ending), _) => return Err(ending.into()),
                (.., Some(deadline)) if Instant::now() >= deadline => return Err(Error::TimedOut),
                (.., Some(deadline)) => _ = self.shared.arrival.wait_until(&mut state, deadline),
                (.., None) => self.shared.arrival.wait(&mut state),
            }
        }
    }

    fn begin(
        &self,
        object: &Object,
        mode: Mode,
        label: u64,
    ) -> Result<Receiver<TransferOutcome>, Error> {
        let End { tenant, options } = &self.shared.end;
        tenant.check_owns(object)?;
        if object.kind() != options.channel.memory() {
            return Err(Error::WrongMemory(object.kind()));
        }
        object.0.freeze(mode)?;
        self.enqueue(object, mode, label)
            .inspect_err(|_| object.0.finish_transfer(mode, TransferOutcome::Cancelled))
    }

    fn enqueue(
        &self,
        Object(region): &Object,
        mode: Mode,
        label: u64,
    ) -> Result<Receiver<TransferOutcome>, Error> {
        let shared = &*self.shared;
        let shape = region.shape();
        let Options { channel, observer, .. } = &shared.end.options;
        let Sealed { frames, roots, failures } =
            observer.during(Phase::Seal, || channel.carrier().seal(region))?;
        if !Offer::has_room(roots.len(), shape) {
            return Err(Error::TooManyTrees);
        }
        let state = &mut *shared.state.lock();
        if let Some(ending) = state.ending {
            return Err(ending.into());
        }
        let id = shared.ledger().lock().begin(shared.peer.identity(), mode);
        let (done, pending) = mpsc::sync_channel(1);
        state.transfers.insert(id, OpenTransfer { region: region.clone(), mode, done });
        let offer = Offer {
            id,
            settled_below: 0,
            mode,
            label,
            bytes: region.bytes,
            levels: shape.levels,
            failures,
            roots,
        };
        shared.queue(state, Job::Send(offer, region.clone(), frames));
        Ok(pending)
    }
}

impl From<Ending> for Error {
    fn from(ending: Ending) -> Self {
        match ending {
            Ending::Closed => Self::Closed,
            Ending::Lost => Self::PeerGone,
        }
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        let mut state = self.shared.state.lock();
        state.is_dropped = true;
        self.shared.queue(&mut state, Job::Control(Frame::Bye));
        self.shared.arrival.notify_all();
        let link = &self.shared.end.options.link;
        while !state.is_over {
            let open = state.transfers.len();
            let longest = link.patience + link.timeout;
            self.shared.arrival.wait_while_for(&mut state, |state| !state.is_over, longest);
            if state.transfers.len() == open {
                self.shared.cut(&mut state);
            }
        }
        drop(state);
        if let Some(thread) = self.thread.take() {
            let _ = thread.join();
        }
    }
}

impl fmt::Debug for Connection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Connection")
            .field("peer", &self.peer())
            .field("options", &self.shared.end.options)
            .finish_non_exhaustive()
    }
}
