//! Taking new connections, and new links for old ones.

use std::net::SocketAddr;
use std::time::Duration;

use super::hello::{End, GreetedLink};
use super::shared::Shared;
use crate::attest::transport::{self, LONGEST, Queue, Sessions};
use crate::attest::{Identity, Link};
use crate::wire::Frame;
use crate::{Connection, Enclave, Error, Options};

/// An enclave's listening socket. That stays open for as long as a connection from it does, so that the
/// peer can come back. Nothing arrives on a connection until it has been accepted.
#[derive(Debug)]
pub struct Listener(transport::Listener<Connection>);

/// Routes each incoming link to a new or an existing connection.
struct Acceptor {
    end: End,
    /// The open connections, by their dialler and its number for each.
    connections: Sessions<(Identity, u64), Shared>,
}

impl Enclave {
    /// Takes connections at `address`.
    ///
    /// # Errors
    /// If it cannot listen there.
    pub fn listen(&self, address: SocketAddr, options: Options) -> Result<Listener, Error> {
        let settings = options.link.clone();
        let end = End { tenant: self.0.clone(), options };
        let acceptor = Acceptor { end, connections: Sessions::default() };
        let answer = move |link, first: Frame, queue: &_| acceptor.route_link(link, &first, queue);
        Ok(Listener(transport::Listener::start(self.monitor().node(), address, settings, answer)?))
    }
}

impl Listener {
    /// Where it listens, with the port that it was given if it asked for 0.
    pub fn address(&self) -> SocketAddr {
        self.0.server().address()
    }

    /// Waits for an attested caller. Any other is [turned away](Options::on_trouble).
    ///
    /// # Errors
    /// If none comes in a year.
    pub fn accept(&self) -> Result<Connection, Error> {
        self.accept_within(LONGEST)
    }

    /// Like [`accept`](Self::accept), but waits at most `timeout`.
    ///
    /// # Errors
    /// [`Error::TimedOut`].
    pub fn accept_within(&self, timeout: Duration) -> Result<Connection, Error> {
        let mut connection = self.0.accept_within(timeout).map_err(|_| Error::TimedOut)?;
        connection.server = Some(self.0.server().clone());
        connection.shared.state.lock().is_unaccepted = false;
        connection.shared.arrival.notify_all();
        Ok(connection)
    }
}

impl Acceptor {
    fn route_link(
        &self,
        link: Link,
        first: &Frame,
        queue: &Queue<Connection>,
    ) -> Result<(), Error> {
        let greeted = self.end.answer(link, first)?;
        let name = (greeted.peer().identity(), greeted.hello.connection);
        if greeted.hello.is_resumed {
            self.resume(name, greeted);
            return Ok(());
        }
        let connection = Connection::start(self.end.clone(), greeted, None)?;
        self.connections.insert(name, &connection.shared);
        Ok(queue.push(connection)?)
    }

    fn resume(&self, name: (Identity, u64), greeted: GreetedLink) {
        if let Some(shared) = self.connections.get(&name)
            && let state = &mut *shared.state.lock()
            && !(state.is_over || state.is_dropped)
        {
            state.next_link = Some(greeted);
            return shared.cut(state);
        }
        // The connection is gone, but the ledger can still answer for its transfers.
        let shared = Shared::new(self.end.clone(), &greeted);
        shared.state.lock().is_dropped = true;
        shared.supervise(greeted, None);
    }
}
