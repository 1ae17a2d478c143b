//! A relay between two processes, which can delay, alter and cut what it carries.

use std::io::{self, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

/// It has the bytes of one read in either direction, and may change them. It says whether the link goes on after them.
pub(crate) type Rule = Arc<dyn Fn(&mut [u8]) -> bool + Send + Sync>;

/// Dropping it stops it.
pub(crate) struct Relay {
    pub(crate) address: SocketAddr,
    is_stopped: Arc<AtomicBool>,
}

impl Relay {
    pub(crate) fn start(address: SocketAddr, target: SocketAddr, rule: Rule) -> Self {
        let listener = TcpListener::bind(address).unwrap();
        let relay = Self { address: listener.local_addr().unwrap(), is_stopped: Arc::default() };
        let is_stopped = relay.is_stopped.clone();
        thread::spawn(move || {
            for near in
                listener.incoming().flatten().take_while(|_| !is_stopped.load(Ordering::SeqCst))
            {
                let Ok(far) = TcpStream::connect(target) else { continue };
                for ends in [[&near, &far], [&far, &near]] {
                    let ([from, to], rule) =
                        (ends.map(|socket| socket.try_clone().unwrap()), rule.clone());
                    thread::spawn(move || match carry(&from, &to, &rule) {
                        Ok(()) => to.shutdown(Shutdown::Write),
                        Err(_) => to.shutdown(Shutdown::Both).and(from.shutdown(Shutdown::Both)),
                    });
                }
            }
        });
        relay
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.is_stopped.store(true, Ordering::SeqCst);
        let _ = TcpStream::connect(self.address);
    }
}

fn carry(mut from: &TcpStream, mut to: &TcpStream, rule: &Rule) -> io::Result<()> {
    to.set_nodelay(true)?;
    let mut buffer = vec![0; 256 << 10];
    while let length @ 1.. = from.read(&mut buffer)? {
        if !rule(&mut buffer[..length]) {
            return Err(io::ErrorKind::ConnectionAborted.into());
        }
        to.write_all(&buffer[..length])?;
    }
    Ok(())
}
