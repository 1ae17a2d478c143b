//! The side that an enclave comes to.

mod acceptor;
mod control_writer;
mod host;
mod inbox;
mod page_receiver;

use std::fmt;
use std::net::SocketAddr;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use serde::de::DeserializeOwned;

use self::acceptor::Acceptor;
use self::host::{Host, HostEvent};
use self::inbox::Inbox;
use crate::attest::transport::{LONGEST, Listener, Message};
use crate::attest::{self, Measurement, Node};
use crate::heap::{Map, Mapping, Memory, Residency, Roots, Trees};
use crate::task::Task;
use crate::wire::{Frame, Hello, await_hang_up};
use crate::{Config, Enclave, Error, Heap, Method, Options, Stats, Tracker};

/// A socket at which enclaves arrive. It stays open for as long as one is arriving, so that its source can
/// come back.
pub struct Destination {
    listener: Listener<Arc<Inbox>>,
    acceptor: Arc<Acceptor>,
    options: Options,
}

/// The rest of an enclave that is running already. Dropping it does not stop that from coming.
#[must_use = "the enclave is not whole until this has ended"]
pub struct Arrival {
    method: Method,
    residency: Arc<Residency>,
    task: Task<Result<(), Error>>,
}

impl Destination {
    /// Listens at `address` for enclaves that run the software of `measurement`, from a node of the same authority
    /// with the [expected software](Options::source_node).
    ///
    /// # Errors
    /// If it cannot listen there.
    pub fn listen(
        node: &Node,
        address: SocketAddr,
        measurement: Measurement,
        options: Options,
    ) -> Result<Self, Error> {
        let acceptor = Arc::new(Acceptor::new(measurement, options.clone()));
        let own_acceptor = acceptor.clone();
        let answer =
            move |link, first: Frame, queue: &_| own_acceptor.route_link(link, &first, queue);
        Ok(Self {
            listener: Listener::start(node, address, options.link.clone(), answer)?,
            acceptor,
            options,
        })
    }

    /// Where it listens, with the port that it was given if it asked for 0.
    pub fn address(&self) -> SocketAddr {
        self.listener.server().address()
    }

    /// Waits for a source, spawns an instance for it, and returns as soon as the enclave can run here.
    ///
    /// `G` must be the source's type of globals, or the enclave stays there.
    ///
    /// # Errors
    /// If that migration fails or is cancelled first. The enclave has then not run here, and another can be accepted.
    pub fn accept<G: DeserializeOwned>(&self) -> Result<(Enclave<G>, Arrival), Error> {
        self.accept_within(LONGEST)
    }

    /// Like [`accept`](Self::accept), but waits at most `timeout` for a source to call.
    ///
    /// # Errors
    /// As for [`accept`](Self::accept), and [`Error::TimedOut`].
    pub fn accept_within<G: DeserializeOwned>(
        &self,
        timeout: Duration,
    ) -> Result<(Enclave<G>, Arrival), Error> {
        let inbox = self.listener.accept_within(timeout).map_err(|error| match error {
            attest::Error::NotAccepting => Error::Closed,
            _ => Error::TimedOut,
        })?;
        inbox.leave_the_queue();
        let hello = inbox.hello;
        let residency = self.make_memory(hello).map_err(|error| self.turn_away(&inbox, error))?;

        let (event_sender, events) = mpsc::channel();
        let host = Host::new(inbox, residency.clone(), self.options.clone(), event_sender)?;
        let server = self.listener.server().clone();
        let task = Task::spawn(move || {
            let _listening = server;
            host.run()
        })?;
        let mut globals = None;
        let (regions, untrusted) = loop {
            match events.recv() {
                Ok(HostEvent::Globals(encoded, verdict)) => {
                    let decoded = encoded.decode().map(|value| globals = Some(value));
                    let _ = verdict.send(decoded);
                }
                Ok(HostEvent::Running(regions, untrusted)) => break (regions, untrusted),
                Err(_) => return Err(task.join().err().unwrap_or(Error::Protocol)),
            }
        };

        let heap = Heap::assemble(regions, residency.memory.clone(), Some(residency.clone()));
        let config = Config {
            measurement: Measurement::from_bytes(hello.enclave),
            capacity_bytes: hello.capacity_bytes,
            committed_bytes: hello.committed_bytes,
            is_plain: hello.is_plain,
        };
        let enclave = Enclave::assemble(config, heap, globals.ok_or(Error::Protocol)?, untrusted);
        Ok((enclave, Arrival { method: hello.method, residency, task }))
    }

    /// Refuses every enclave that has not begun to run here, so that it stays at its source, and takes no more. Each call of
    /// [`accept`](Self::accept) then gives [`Error::Closed`], once its source has been told. An enclave that runs goes on arriving.
    pub fn close(&self) {
        self.listener.close();
        for inbox in self.acceptor.migrations.all() {
            inbox.close();
        }
    }

    fn make_memory(&self, hello: Hello) -> Result<Arc<Residency>, Error> {
        let map = Map::new(hello.capacity_bytes)?;
        let spans = map.spans();
        let is_watched = self.options.tracker == Tracker::Fault;
        let memory = if is_watched || hello.is_plain {
            Memory::Mapping(Mapping::new(map.capacity(), is_watched)?)
        } else {
            Memory::Trees(Trees::new(map)?)
        };
        if let Memory::Trees(trees) = &memory
            && !hello.method.moves_roots()
        {
            trees.set_roots(Roots::generate()?);
        }
        // Most neighbours of a page that pre-copy lacks have come early.
        let prefetches = self.options.prefetches && hello.method != Method::PreCopy;
        Ok(Residency::new(memory, spans, prefetches).into())
    }

    /// Tells the source why no instance was spawned, if it is still there.
    fn turn_away(&self, inbox: &Inbox, error: Error) -> Error {
        if let Ok([mut main, _faults]) =
            inbox.next_links(Instant::now() + self.options.link.timeout)
            && Frame::Failed(error.to_string()).send(main.writer()).is_ok()
        {
            await_hang_up(&mut main.split().0);
        }
        error
    }
}

impl Arrival {
    /// The method that the source chose.
    pub fn method(&self) -> Method {
        self.method
    }

    /// The migration's progress so far.
    pub fn stats(&self) -> Stats {
        *self.residency.stats.lock()
    }

    /// Whether [`wait`](Self::wait) would return at once.
    pub fn has_ended(&self) -> bool {
        self.task.has_ended()
    }

    /// Waits at most `timeout` for the migration to end, and returns whether it has.
    pub fn ends_within(&self, timeout: Duration) -> bool {
        self.task.ends_within(timeout)
    }

    /// Waits until every page has been verified, and the source has been told. The enclave can then migrate onward.
    ///
    /// # Errors
    /// [`Error::Lost`]. The pages that had come can still be used, and each of the others gives that error.
    pub fn wait(self) -> Result<Stats, Error> {
        self.task.join().map(|()| *self.residency.stats.lock())
    }
}

impl fmt::Debug for Destination {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Destination").field("address", &self.address()).finish_non_exhaustive()
    }
}

impl fmt::Debug for Arrival {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Arrival").field("stats", &self.stats()).finish_non_exhaustive()
    }
}
