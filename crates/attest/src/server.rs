//! A listener that no caller can hold up.

mod callers;
mod reporter;

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use self::callers::Callers;
use self::reporter::Reporter;
use crate::Error;
use crate::socket::DEFAULT_TIMEOUT;

const PAUSE_AFTER_ERROR: Duration = Duration::from_millis(20);

/// A listening socket, with a thread for each caller's handshake. Dropping it stops it.
#[derive(Debug)]
pub struct Server {
    address: SocketAddr,
    callers: Arc<Callers>,
    thread: Option<JoinHandle<()>>,
}

impl Server {
    /// Listens at `address`, and runs `handshake` for each caller, who may be hung up on during it. `on_caller` gets a
    /// success on
    /// that caller's thread. It gets failures on one rate-limited thread, which may leave some out.
    pub(crate) fn start<T: 'static>(
        address: SocketAddr,
        handshake: impl Fn(TcpStream) -> Result<T, Error> + Send + Sync + 'static,
        on_caller: impl Fn(SocketAddr, Result<T, Error>) + Send + Sync + 'static,
    ) -> Result<Self, Error> {
        let listener =
            TcpListener::bind(address).map_err(|problem| Error::Listen { address, problem })?;
        let address = listener.local_addr()?;
        let on_caller = Arc::new(on_caller);
        let on_failure = on_caller.clone();
        let reporter = Reporter::start(move |from, error| on_failure(from, Err(error)))?;

        let callers = Arc::new(Callers::default());
        let own_callers = callers.clone();
        let serve = move |from, outcome| match outcome {
            Ok(passed) => on_caller(from, Ok(passed)),
            Err(error) => reporter.report(from, error),
        };
        let thread = thread::Builder::new()
            .name("listener".into())
            .spawn(move || accept(&listener, &own_callers, &handshake, &serve))
            .map_err(Error::Io)?;
        Ok(Self { address, callers, thread: Some(thread) })
    }

    /// Where it listens, with the port that it was given if it asked for 0.
    pub fn address(&self) -> SocketAddr {
        self.address
    }
}

fn accept<T>(
    listener: &TcpListener,
    callers: &Callers,
    handshake: &(impl Fn(TcpStream) -> Result<T, Error> + Sync),
    on_caller: &(impl Fn(SocketAddr, Result<T, Error>) + Sync),
) {
    thread::scope(|scope| {
        while callers.wait_for_room() {
            let accepted = listener.accept().and_then(|(stream, from)| {
                stream.set_read_timeout(Some(DEFAULT_TIMEOUT))?;
                Ok((callers.add(stream.try_clone()?, from.ip()), stream, from))
            });
            let Ok((caller, stream, from)) = accepted else {
                // The process may be out of descriptors for a while.
                thread::sleep(PAUSE_AFTER_ERROR);
                continue;
            };
            let serve = move || {
                let outcome = stream.peek(&mut [0]).map_err(Error::from).and_then(|_| {
                    caller.note_first_byte();
                    handshake(stream)
                });
                if caller.end_handshake() {
                    on_caller(from, outcome);
                }
            };
            // With no thread for it, the caller is hung up on.
            let _ = thread::Builder::new().name("handshake".into()).spawn_scoped(scope, serve);
        }
        callers.hang_up_on_all();
    });
}

impl Drop for Server {
    fn drop(&mut self) {
        self.callers.stop();
        let mut own = self.address;
        if own.ip().is_unspecified() {
            own.set_ip(if own.is_ipv4() {
                Ipv4Addr::LOCALHOST.into()
            } else {
                Ipv6Addr::LOCALHOST.into()
            });
        }
        // Only a caller wakes the thread. If none can get through, it ends at the next.
        let woken = TcpStream::connect_timeout(&own, Duration::from_secs(1));
        if let Some(thread) =
            self.thread.take().filter(|thread| woken.is_ok() || thread.is_finished())
        {
            let _ = thread.join();
        }
    }
}
