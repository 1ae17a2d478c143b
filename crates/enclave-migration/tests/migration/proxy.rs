//! A man in the middle on loopback, with no keys.

use std::io::{self, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

/// A source dials its link for faults, and then its main link.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Way {
    Fault,
    FaultAnswer,
    Push,
    Status,
}

/// It has the bytes of one read and may change them. It says whether the link is to go on after them.
type Rule = Arc<dyn Fn(Way, &mut Vec<u8>) -> bool + Send + Sync>;

pub(crate) struct Proxy {
    pub(crate) address: SocketAddr,
    shared: Arc<Mutex<Shared>>,
}

/// No pages are pushed for as long as it lasts.
pub(crate) struct Hold(Arc<HoldState>);

#[derive(Default)]
struct HoldState {
    is_shut: AtomicBool,
    has_pages: AtomicBool,
}

struct Shared {
    /// With none, callers are hung up on.
    target: Option<SocketAddr>,
    rule: Rule,
    hold: Arc<HoldState>,
    streams: Vec<TcpStream>,
    is_stopped: bool,
}

/// Only pages and nodes make a read this long.
pub(crate) fn has_pages(bytes: &[u8]) -> bool {
    bytes.len() > 4096
}

impl Proxy {
    pub(crate) fn to(target: SocketAddr) -> Self {
        let listener = TcpListener::bind(crate::anywhere()).unwrap();
        let shared = Shared {
            target: Some(target),
            rule: Arc::new(|_, _| true),
            hold: Arc::default(),
            streams: Vec::new(),
            is_stopped: false,
        };
        let proxy =
            Self { address: listener.local_addr().unwrap(), shared: Arc::new(shared.into()) };
        let shared = proxy.shared.clone();
        thread::spawn(move || {
            let mut ways =
                [[Way::FaultAnswer, Way::Fault], [Way::Push, Way::Status]].into_iter().cycle();
            for near in
                listener.incoming().flatten().take_while(|_| !shared.lock().unwrap().is_stopped)
            {
                let Some(Ok(far)) = { shared.lock().unwrap().target }.map(TcpStream::connect)
                else {
                    continue;
                };
                for ((from, to), way) in
                    [(&near, &far), (&far, &near)].into_iter().zip(ways.next().unwrap())
                {
                    let from = from.try_clone().unwrap();
                    let to = to.try_clone().unwrap();
                    let shared = shared.clone();
                    thread::spawn(move || {
                        let _ = relay(&from, &to, way, &shared);
                        let _ = [from, to].map(|stream| stream.shutdown(Shutdown::Both));
                    });
                }
                shared.lock().unwrap().streams.push(near);
            }
        });
        proxy
    }

    /// It cuts every link that is up.
    pub(crate) fn aim_at(&self, target: Option<SocketAddr>) {
        let mut shared = self.shared.lock().unwrap();
        shared.target = target;
        for stream in shared.streams.drain(..) {
            let _ = stream.shutdown(Shutdown::Both);
        }
    }

    pub(crate) fn has_had_a_call(&self) -> bool {
        !self.shared.lock().unwrap().streams.is_empty()
    }

    pub(crate) fn follow(&self, rule: impl Fn(Way, &mut Vec<u8>) -> bool + Send + Sync + 'static) {
        self.shared.lock().unwrap().rule = Arc::new(rule);
    }

    /// For the next read with pages that goes that way.
    pub(crate) fn once(&self, wanted: Way, rule: impl FnOnce(&mut Vec<u8>) + Send + 'static) {
        let rule = Mutex::new(Some(rule));
        self.follow(move |way, bytes| {
            let mut unused_rule = rule.lock().unwrap();
            if way == wanted
                && has_pages(bytes)
                && let Some(rule) = unused_rule.take()
            {
                rule(bytes);
            }
            true
        });
    }

    pub(crate) fn hold_the_push(&self) -> Hold {
        let hold = self.shared.lock().unwrap().hold.clone();
        hold.is_shut.store(true, Ordering::SeqCst);
        Hold(hold)
    }
}

impl Hold {
    /// The first span is then on its way, and will come after any fault for it.
    pub(crate) fn wait_for_the_push(&self) {
        crate::until(|| self.0.has_pages.load(Ordering::SeqCst));
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        self.0.is_shut.store(false, Ordering::SeqCst);
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.aim_at(None);
        self.shared.lock().unwrap().is_stopped = true;
        let _ = TcpStream::connect(self.address);
    }
}

fn relay(
    mut from: &TcpStream,
    mut to: &TcpStream,
    way: Way,
    shared: &Mutex<Shared>,
) -> io::Result<()> {
    to.set_nodelay(true)?;
    let mut buffer = vec![0; 128 << 10];
    while let length @ 1.. = from.read(&mut buffer)? {
        let mut bytes = buffer[..length].to_vec();
        let shared = shared.lock().unwrap();
        let rule = shared.rule.clone();
        let hold = shared.hold.clone();
        drop(shared);
        while way == Way::Push && has_pages(&bytes) && hold.is_shut.load(Ordering::SeqCst) {
            hold.has_pages.store(true, Ordering::SeqCst);
            thread::sleep(Duration::from_millis(1));
        }
        let goes_on = rule(way, &mut bytes);
        to.write_all(&bytes)?;
        if !goes_on {
            break;
        }
    }
    Ok(())
}
