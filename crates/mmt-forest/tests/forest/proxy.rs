//! A man in the middle on loopback. It has no keys, and tells the frames apart by their lengths.

use std::io::{self, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

/// The body of one full tree of two levels, which is all that goes through it.
pub(crate) const BODY: usize = (64 << 10) + 9_280;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    /// With its body.
    Offer,
    /// From the listener.
    Answer,
    Other,
}

/// It may change the bytes, and says whether the link is to go on after them.
type Rule = Box<dyn FnMut(Kind, &mut Vec<u8>) -> bool + Send>;

pub(crate) struct Proxy {
    pub(crate) address: SocketAddr,
    shared: Arc<Mutex<Shared>>,
}

struct Shared {
    /// With none, callers are hung up on.
    target: Option<SocketAddr>,
    rule: Rule,
    seen: Vec<u8>,
    is_stopped: bool,
}

impl Proxy {
    pub(crate) fn to(target: SocketAddr) -> Self {
        let listener = TcpListener::bind(crate::anywhere()).unwrap();
        let shared = Shared {
            target: Some(target),
            rule: Box::new(|_, _| true),
            seen: Vec::new(),
            is_stopped: false,
        };
        let proxy =
            Self { address: listener.local_addr().unwrap(), shared: Arc::new(shared.into()) };
        let shared = proxy.shared.clone();
        thread::spawn(move || {
            for near in
                listener.incoming().flatten().take_while(|_| !shared.lock().unwrap().is_stopped)
            {
                let Some(Ok(far)) = { shared.lock().unwrap().target }.map(TcpStream::connect)
                else {
                    continue;
                };
                for (from, to, is_back) in [(&near, &far, false), (&far, &near, true)] {
                    let from = from.try_clone().unwrap();
                    let to = to.try_clone().unwrap();
                    let shared = shared.clone();
                    thread::spawn(move || {
                        let is_cut = relay(&from, &to, is_back, &shared).is_ok();
                        let _ = to.shutdown(if is_cut { Shutdown::Both } else { Shutdown::Write });
                        let _ = from.shutdown(Shutdown::Read);
                    });
                }
            }
        });
        proxy
    }

    pub(crate) fn aim_at(&self, target: Option<SocketAddr>) {
        self.shared.lock().unwrap().target = target;
    }

    pub(crate) fn follow(&self, rule: impl FnMut(Kind, &mut Vec<u8>) -> bool + Send + 'static) {
        self.shared.lock().unwrap().rule = Box::new(rule);
    }

    /// For the next of that kind only.
    pub(crate) fn once(
        &self,
        wanted: Kind,
        rule: impl FnOnce(&mut Vec<u8>) -> bool + Send + 'static,
    ) {
        let mut rule = Some(rule);
        self.follow(move |kind, bytes| {
            if kind == wanted
                && let Some(rule) = rule.take()
            {
                return rule(bytes);
            }
            true
        });
    }

    pub(crate) fn seen(&self) -> Vec<u8> {
        self.shared.lock().unwrap().seen.clone()
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.shared.lock().unwrap().is_stopped = true;
        let _ = TcpStream::connect(self.address);
    }
}

/// It ends well only when the rule cuts it.
fn relay(
    mut from: &TcpStream,
    mut to: &TcpStream,
    is_back: bool,
    shared: &Mutex<Shared>,
) -> io::Result<()> {
    to.set_nodelay(true)?;
    let mut frames = 0;
    loop {
        let mut bytes = vec![0; 5];
        from.read_exact(&mut bytes)?;
        let is_tls = frames == 0 && matches!(bytes[..], [20..=23, 3, ..]);
        let length = u32::from_le_bytes(*bytes.first_chunk().unwrap()) as usize;
        frames += usize::from(!is_tls);
        let (kind, whole) = match (frames, length) {
            (0, _) => (Kind::Other, 5 + usize::from(u16::from_be_bytes([bytes[3], bytes[4]]))),
            // The evidence and the hello come first.
            (3.., 70..) => (Kind::Offer, 20 + length + BODY),
            (3.., 30..) if is_back => (Kind::Answer, 20 + length),
            _ => (Kind::Other, 20 + length),
        };
        bytes.resize(whole, 0);
        from.read_exact(&mut bytes[5..])?;
        let mut shared = shared.lock().unwrap();
        shared.seen.extend(&bytes);
        let goes_on = (shared.rule)(kind, &mut bytes);
        drop(shared);
        to.write_all(&bytes)?;
        if !goes_on {
            return Ok(());
        }
    }
}
