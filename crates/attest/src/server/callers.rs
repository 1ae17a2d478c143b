//! The callers that a server has a thread for, and which of them makes way for a new one.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::net::{IpAddr, Shutdown, TcpStream};

use parking_lot::{Condvar, Mutex};

/// With more callers in their handshakes than this, one is hung up on.
const MAX_HANDSHAKES: usize = 64;
/// The most threads for callers. It counts those that were just hung up on, and attested ones that are being answered.
const MAX_THREADS: usize = 128;

#[derive(Debug, Default)]
pub(super) struct Callers {
    state: Mutex<CallerTable>,
    changed: Condvar,
}

#[derive(Debug, Default)]
struct CallerTable {
    /// The handshakes under way, in the order of their calls.
    handshakes: BTreeMap<u64, Handshake>,
    calls: u64,
    threads: usize,
    is_stopped: bool,
}

#[derive(Debug)]
struct Handshake {
    stream: TcpStream,
    from: IpAddr,
    has_sent_data: bool,
}

/// One caller's share of the threads, until it is dropped.
pub(super) struct Caller<'a> {
    callers: &'a Callers,
    number: u64,
}

impl Callers {
    /// Waits until there may be one more thread. It gives false once the server is stopped.
    pub(super) fn wait_for_room(&self) -> bool {
        let mut state = self.state.lock();
        self.changed
            .wait_while(&mut state, |state| state.threads >= MAX_THREADS && !state.is_stopped);
        !state.is_stopped
    }

    pub(super) fn add(&self, stream: TcpStream, from: IpAddr) -> Caller<'_> {
        let mut state = self.state.lock();
        if state.handshakes.len() >= MAX_HANDSHAKES {
            state.hang_up_on_one();
        }
        state.calls += 1;
        state.threads += 1;
        let number = state.calls;
        state.handshakes.insert(number, Handshake { stream, from, has_sent_data: false });
        Caller { callers: self, number }
    }

    pub(super) fn stop(&self) {
        self.state.lock().is_stopped = true;
        self.changed.notify_all();
    }

    pub(super) fn hang_up_on_all(&self) {
        self.state.lock().handshakes.values().for_each(Handshake::hang_up);
    }
}

impl CallerTable {
    /// Hangs up on one caller from the address that has the most calls. A silent one goes first, and then the oldest.
    fn hang_up_on_one(&mut self) {
        let calls_from =
            |from| self.handshakes.values().filter(|handshake| handshake.from == from).count();
        let rank = |(number, handshake): &(&u64, &Handshake)| {
            (Reverse(calls_from(handshake.from)), handshake.has_sent_data, **number)
        };
        if let Some((&number, handshake)) = self.handshakes.iter().min_by_key(rank) {
            handshake.hang_up();
            self.handshakes.remove(&number);
        }
    }
}

impl Handshake {
    fn hang_up(&self) {
        // It fails only if the caller has gone already.
        let _ = self.stream.shutdown(Shutdown::Both);
    }
}

impl Caller<'_> {
    pub(super) fn note_first_byte(&self) {
        if let Some(handshake) = self.callers.state.lock().handshakes.get_mut(&self.number) {
            handshake.has_sent_data = true;
        }
    }

    /// Ends the handshake, after which the caller is not hung up on. Returns whether the server still runs.
    pub(super) fn end_handshake(&self) -> bool {
        let mut state = self.callers.state.lock();
        state.handshakes.remove(&self.number);
        !state.is_stopped
    }
}

impl Drop for Caller<'_> {
    fn drop(&mut self) {
        let mut state = self.callers.state.lock();
        state.handshakes.remove(&self.number);
        state.threads -= 1;
        self.callers.changed.notify_all();
    }
}
