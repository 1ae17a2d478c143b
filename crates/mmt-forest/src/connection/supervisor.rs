//! A connection's life: one link after another, until it is closed or its peer is gone.

use std::net::SocketAddr;
use std::thread;
use std::time::{Duration, Instant};

use super::hello::Greeted;
use super::shared::{Ending, Job, Shared};
use crate::Error;
use crate::protocol::Ledger;
use crate::wire::{Frame, Id};

const FIRST_PAUSE: Duration = Duration::from_millis(5);
const LONGEST_PAUSE: Duration = Duration::from_millis(500);

/// It lasts until the oldest transfer in doubt has settled, however many links come and go before that.
struct Outage {
    oldest: Option<Id>,
    deadline: Instant,
    pause: Duration,
}

impl Shared {
    /// The end that dialled has an `address`, and dials again. The other waits for it.
    pub(super) fn supervise(&self, first: Greeted, address: Option<SocketAddr>) {
        let number = first.hello.connection;
        let (mut next, mut outage) = (Some(first), None::<Outage>);
        while let Some(link) = next.take() {
            let error = self.serve(link).unwrap_or_else(|error| error);
            let mut state = self.state.lock();
            // What is queued has not left, so it is cancelled here, and each answer will be asked for again.
            state.jobs.clear();
            state.urgent.clear();
            self.settle_all(&mut state, Ledger::lose_link);
            if state.is_dropped || state.ending.is_some() && state.flights.is_empty() {
                break;
            }
            let oldest = state.flights.keys().next().copied();
            drop(state);
            self.end.options.report(&error);
            outage.take_if(|it| it.oldest != oldest || oldest.is_none());
            let deadline = Instant::now() + self.end.options.patience;
            let outage = outage.get_or_insert(Outage { oldest, deadline, pause: FIRST_PAUSE });
            next = self.relink(address, number, outage);
        }
        let state = &mut *self.state.lock();
        self.stop(state, Ending::Lost);
        self.settle_all(state, Ledger::give_up);
        (state.is_over, state.next_link) = (true, None);
        self.arrival.notify_all();
    }

    /// Gives the error that ended the link, or that kept it from starting.
    fn serve(&self, greeted: Greeted) -> Result<Error, Error> {
        let (peer, ping_interval) = (greeted.peer().identity(), greeted.ping_interval());
        let mut state = self.state.lock();
        (state.closer, state.has_heard_bye) = (Some(greeted.link.closer()?), false);
        if peer != self.peer.identity() {
            self.stop(&mut state, Ending::Lost);
        }
        let in_doubt: Vec<_> =
            state.flights.keys().copied().filter(|id| self.ledger().lock().has_left(*id)).collect();
        in_doubt.into_iter().for_each(|id| self.queue(&mut state, Job::Say(Frame::Query(id))));
        if state.is_dropped || state.ending.is_some() {
            self.queue(&mut state, Job::Say(Frame::Bye));
        }
        drop(state);

        let (mut reader, writer) = greeted.link.split();
        let cut = || self.cut(&mut self.state.lock());
        thread::scope(|scope| {
            let write = || self.write(peer, writer, ping_interval).inspect_err(|_| cut());
            let writing = thread::Builder::new()
                .name("link writer".into())
                .spawn_scoped(scope, write)
                .inspect_err(|_| cut())?;
            let error = self.read(peer, &mut reader);
            // After a goodbye the peer still reads, and the last answers may be on their way out.
            let has_heard_bye = self.state.lock().has_heard_bye;
            if !has_heard_bye {
                cut();
            }
            let written = writing.join();
            cut();
            Ok(match written {
                Ok(Err(own)) if !matches!(own, Error::Link(_)) => own,
                _ => error,
            })
        })
    }

    fn relink(
        &self,
        address: Option<SocketAddr>,
        number: u64,
        outage: &mut Outage,
    ) -> Option<Greeted> {
        let deadline = outage.deadline;
        let mut state = self.state.lock();
        while Instant::now() < deadline && !state.is_dropped {
            let dialled = address.and_then(|address| {
                // A peer that hangs up at once is not dialled in a tight loop.
                self.work.wait_for(&mut state, outage.pause);
                outage.pause = LONGEST_PAUSE.min(outage.pause * 2);
                parking_lot::MutexGuard::unlocked(&mut state, || {
                    self.end.dial(address, number, true).ok()
                })
            });
            if let Some(link) = dialled.or_else(|| state.next_link.take()) {
                state.stats.reconnections += 1;
                return Some(link);
            } else if address.is_none() {
                self.work.wait_until(&mut state, deadline);
            }
        }
        None
    }
}
