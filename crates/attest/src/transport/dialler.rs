//! Calling a listener, and calling it again after a link is lost.

use std::net::{Shutdown, SocketAddr, TcpStream};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use super::{MAX_HELLO_BYTES, MIN_HANDSHAKE_TIMEOUT, Message, Outage, Settings};
use crate::node::Expected;
use crate::{Error, Link, Node, socket};

/// How often a wait asks whether it is still wanted.
const POLL: Duration = Duration::from_millis(10);

/// Makes links from one node to one [`Listener`](super::Listener).
#[derive(Clone, Debug)]
pub struct Dialler {
    node: Node,
    address: SocketAddr,
    expected: Expected,
    timeout: Duration,
}

/// A message from the thread that dials to the thread that waits for it.
enum DialEvent<M> {
    Connected(TcpStream),
    Ended(Box<Result<(Link, M), Error>>),
}

impl Dialler {
    /// A dialler of `address`, which accepts only a peer that `settings` expect.
    pub fn new<E>(node: &Node, address: SocketAddr, settings: &Settings<E>) -> Self {
        Self {
            node: node.clone(),
            address,
            expected: settings.expected_by(node),
            timeout: settings.timeout,
        }
    }

    /// Makes a link, says `hello`, and gives the link with the listener's answer. It hangs up as soon as `goes_on` says no.
    ///
    /// # Errors
    /// If the listener cannot be reached or is silent, either side refuses the other, or it was told to stop.
    pub fn call<M: Message + Send + 'static>(
        &self,
        hello: M,
        goes_on: &dyn Fn() -> bool,
    ) -> Result<(Link, M), Error> {
        // A blocking connect cannot be interrupted, so it has a thread that can be left behind.
        let (event_sender, events) = mpsc::channel();
        let dialler = self.clone();
        let call = move || {
            let ended = dialler
                .greet(&hello, |stream| event_sender.send(DialEvent::Connected(stream)).is_ok());
            let _ = event_sender.send(DialEvent::Ended(ended.into()));
        };
        thread::Builder::new().name("dial".into()).spawn(call).map_err(Error::Io)?;
        let mut socket = None;
        loop {
            match events.recv_timeout(POLL) {
                Ok(DialEvent::Connected(stream)) => socket = Some(stream),
                Ok(DialEvent::Ended(ended)) => return *ended,
                Err(RecvTimeoutError::Timeout) if goes_on() => {}
                Err(_) => break,
            }
        }
        if let Some(socket) = socket {
            let _ = socket.shutdown(Shutdown::Both);
        }
        Err(Error::TimedOut)
    }

    /// Connects, attests and exchanges hellos. `connected` gets the socket, and returns whether anybody still waits for
    /// it.
    fn greet<M: Message>(
        &self,
        hello: &M,
        connected: impl FnOnce(TcpStream) -> bool,
    ) -> Result<(Link, M), Error> {
        let stream = socket::connect(self.address, self.timeout.max(MIN_HANDSHAKE_TIMEOUT))?;
        if !connected(stream.try_clone()?) {
            return Err(Error::TimedOut);
        }
        let mut link = self.node.initiate(stream, &self.expected)?;
        link.send(&hello.encode()?)?;
        let answer = M::decode(link.receive(MAX_HELLO_BYTES)?)?;
        link.set_timeout(self.timeout)?;
        Ok((link, answer))
    }
}

/// Tries `dial` until it gives something, the `outage` has lasted too long, or the link `is_wanted` no more. `dial` must pass
/// its argument on to [`Dialler::call`].
pub fn redial<T>(
    outage: &mut Outage,
    is_wanted: impl Fn() -> bool,
    mut dial: impl FnMut(&dyn Fn() -> bool) -> Option<T>,
) -> Option<T> {
    let deadline = outage.deadline();
    let goes_on = || is_wanted() && Instant::now() < deadline;
    loop {
        let due = outage.next_call(Instant::now())?;
        while let Some(left) = due.checked_duration_since(Instant::now()).filter(|_| is_wanted()) {
            thread::sleep(left.min(POLL));
        }
        if !is_wanted() {
            return None;
        }
        if let Some(dialled) = dial(&goes_on) {
            return Some(dialled);
        }
    }
}
