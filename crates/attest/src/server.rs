//! A listener that no caller can hold up.

use std::collections::BTreeMap;
use std::net::{Ipv4Addr, Ipv6Addr, Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use crate::Error;

/// With more callers in their handshakes than this, the oldest is hung up on.
const MOST_PENDING: usize = 64;
const PAUSE_AFTER_ERROR: Duration = Duration::from_millis(20);

/// A listening socket, with a thread for each caller's handshake. Dropping it stops it.
#[derive(Debug)]
pub struct Server {
    address: SocketAddr,
    is_stopped: Arc<AtomicBool>,
    thread: Option<JoinHandle<()>>,
}

impl Server {
    /// A caller may be hung up on during its `handshake`, but not once it has been `heard`.
    pub(crate) fn start<T>(
        address: SocketAddr,
        handshake: impl Fn(TcpStream) -> T + Send + Sync + 'static,
        heard: impl Fn(SocketAddr, T) + Send + Sync + 'static,
    ) -> Result<Self, Error> {
        let listener =
            TcpListener::bind(address).map_err(|problem| Error::Listen { address, problem })?;
        let is_stopped = Arc::new(AtomicBool::new(false));
        let (address, stop) = (listener.local_addr()?, is_stopped.clone());
        let thread = thread::Builder::new()
            .name("listener".into())
            .spawn(move || accept(&listener, &stop, &handshake, &heard))
            .map_err(Error::Io)?;
        Ok(Self { address, is_stopped, thread: Some(thread) })
    }

    /// Where it listens, with the port that it was given if it asked for 0.
    pub fn address(&self) -> SocketAddr {
        self.address
    }
}

fn accept<T>(
    listener: &TcpListener,
    is_stopped: &AtomicBool,
    handshake: &(impl Fn(TcpStream) -> T + Sync),
    heard: &(impl Fn(SocketAddr, T) + Sync),
) {
    let pending = Mutex::new(BTreeMap::<u64, TcpStream>::new());
    let pending = || pending.lock().unwrap_or_else(PoisonError::into_inner);
    let hang_up = |stream: &TcpStream| _ = stream.shutdown(Shutdown::Both);
    thread::scope(|scope| {
        for number in 0.. {
            let accepted = listener
                .accept()
                .and_then(|(stream, from)| Ok((stream.try_clone()?, stream, from)));
            if is_stopped.load(Ordering::SeqCst) {
                break;
            }
            let Ok((handle, stream, from)) = accepted else {
                // The process may be out of descriptors for a while.
                thread::sleep(PAUSE_AFTER_ERROR);
                continue;
            };
            let mut waiting = pending();
            waiting.insert(number, handle);
            if waiting.len() > MOST_PENDING {
                waiting.pop_first().inspect(|(_, oldest)| hang_up(oldest));
            }
            let serve = move || {
                let outcome = handshake(stream);
                pending().remove(&number);
                heard(from, outcome);
            };
            if thread::Builder::new().name("handshake".into()).spawn_scoped(scope, serve).is_err() {
                waiting.remove(&number);
            }
        }
        pending().values().for_each(hang_up);
    });
}

impl Drop for Server {
    fn drop(&mut self) {
        self.is_stopped.store(true, Ordering::SeqCst);
        let mut own = self.address;
        if own.ip().is_unspecified() {
            own.set_ip(if own.is_ipv4() {
                Ipv4Addr::LOCALHOST.into()
            } else {
                Ipv6Addr::LOCALHOST.into()
            });
        }
        // Only a caller wakes the thread. If none can get through, it ends at the next.
        if TcpStream::connect_timeout(&own, Duration::from_secs(1)).is_ok() {
            self.thread.take().map(JoinHandle::join);
        }
    }
}
