//! Taking calls: some begin a session that waits to be accepted, and others bring new links to an old one.

use std::collections::{HashMap, VecDeque};
use std::fmt;
use std::hash::Hash;
use std::net::SocketAddr;
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::{Condvar, Mutex};

use super::{LONGEST, MAX_HELLO_BYTES, Message, Settings, Trouble};
use crate::{Error, Link, Node, Server};

/// With more than this waiting to be accepted, a new one is turned away.
const BACKLOG: usize = 64;

/// A protocol's listening socket, from which its user accepts values of `T`.
pub struct Listener<T> {
    queue: Arc<Queue<T>>,
    server: Arc<Server>,
}

/// The sessions that wait to be accepted. The list is `None` once the listener is closed.
pub struct Queue<T> {
    waiting: Mutex<Option<VecDeque<T>>>,
    changed: Condvar,
}

/// The sessions that are still in use, by the names that their callers give them.
pub struct Sessions<K, S>(Mutex<HashMap<K, Weak<S>>>);

impl<T: Send + 'static> Listener<T> {
    /// Listens at `address` for the peers that `settings` expect. `answer` gets each one's link and first frame, on that
    /// caller's own thread, and must send a frame back. Its errors are reported, as are callers that do not get so far.
    ///
    /// # Errors
    /// If it cannot listen there.
    pub fn start<M: Message, E: Trouble>(
        node: &Node,
        address: SocketAddr,
        settings: Settings<E>,
        answer: impl Fn(Link, M, &Queue<T>) -> Result<(), E> + Send + Sync + 'static,
    ) -> Result<Self, Error> {
        let queue =
            Arc::new(Queue { waiting: Some(VecDeque::new()).into(), changed: Condvar::new() });
        let own_queue = queue.clone();
        let expected = settings.expected_by(node);
        let server = node.listen_for(address, expected, move |from, link| {
            let greeted =
                link.and_then(|link| receive_hello(link, settings.timeout)).map_err(E::from);
            if let Err(error) = greeted.and_then(|(link, hello)| answer(link, hello, &own_queue)) {
                settings.report(error.turned_away(from));
            }
        })?;
        Ok(Self { queue, server: server.into() })
    }
}

impl<T> Listener<T> {
    /// The listening socket. A session keeps it open, so that its peer can come back.
    pub fn server(&self) -> &Arc<Server> {
        &self.server
    }

    /// Takes the oldest session that waits.
    ///
    /// # Errors
    /// [`Error::TimedOut`] if none comes within `timeout`, and [`Error::NotAccepting`] once it is closed.
    pub fn accept_within(&self, timeout: Duration) -> Result<T, Error> {
        let mut waiting = self.queue.waiting.lock();
        let is_empty =
            |waiting: &mut Option<VecDeque<T>>| waiting.as_ref().is_some_and(VecDeque::is_empty);
        self.queue.changed.wait_while_for(&mut waiting, is_empty, timeout.min(LONGEST));
        waiting.as_mut().ok_or(Error::NotAccepting)?.pop_front().ok_or(Error::TimedOut)
    }

    /// Drops all that waits, and takes no more. Sessions that were accepted can still get new links.
    pub fn close(&self) {
        let unaccepted = self.queue.waiting.lock().take();
        self.queue.changed.notify_all();
        drop(unaccepted);
    }
}

impl<T> Drop for Listener<T> {
    fn drop(&mut self) {
        self.close();
    }
}

impl<T> Queue<T> {
    /// Lets `session` wait to be accepted.
    ///
    /// # Errors
    /// If the listener is closed, or too many wait.
    pub fn push(&self, session: T) -> Result<(), Error> {
        let mut waiting = self.waiting.lock();
        let with_room = waiting.as_mut().filter(|waiting| waiting.len() < BACKLOG);
        with_room.ok_or(Error::NotAccepting)?.push_back(session);
        self.changed.notify_all();
        Ok(())
    }
}

impl<K: Eq + Hash, S> Sessions<K, S> {
    /// Remembers `session` for as long as somebody else holds it.
    pub fn insert(&self, name: K, session: &Arc<S>) {
        let mut sessions = self.0.lock();
        sessions.retain(|_, session| session.strong_count() > 0);
        sessions.insert(name, Arc::downgrade(session));
    }

    /// The session of that name, if it is still in use.
    pub fn get(&self, name: &K) -> Option<Arc<S>> {
        self.0.lock().get(name)?.upgrade()
    }

    /// Every session that is still in use.
    pub fn all(&self) -> Vec<Arc<S>> {
        self.0.lock().values().filter_map(Weak::upgrade).collect()
    }
}

fn receive_hello<M: Message>(mut link: Link, timeout: Duration) -> Result<(Link, M), Error> {
    let hello = M::decode(link.receive(MAX_HELLO_BYTES)?);
    if matches!(hello, Err(Error::Version { .. })) {
        // The version is all that such a caller can read, and with it both ends can name the two.
        link.send(&[M::VERSION])?;
    }
    link.set_timeout(timeout)?;
    Ok((link, hello?))
}

impl<K, S> Default for Sessions<K, S> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T> fmt::Debug for Listener<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Listener").field(&self.server.address()).finish()
    }
}

impl<T> fmt::Debug for Queue<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Queue").finish_non_exhaustive()
    }
}

impl<K, S> fmt::Debug for Sessions<K, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sessions").finish_non_exhaustive()
    }
}
