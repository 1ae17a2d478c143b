//! A connection's life: one link after another, until it is closed or its peer is gone.

use std::thread;
use std::time::Instant;

use super::hello::Greeted;
use super::shared::{Ending, Job, Shared};
use crate::Error;
use crate::attest::transport::{Dialler, Outage, Patience, redial};
use crate::protocol::Ledger;
use crate::wire::Frame;

impl Shared {
    /// The end that dialled has a `dialler`, and dials again. The other waits for it.
    pub(super) fn supervise(&self, first: Greeted, dialler: Option<&Dialler>) {
        let number = first.hello.connection;
        let mut patience = Patience::new(self.end.options.link.patience);
        let (mut next, mut oldest_in_doubt) = (Some(first), None);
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
            self.end.options.link.report(error);
            // An outage lasts until the oldest transfer in doubt has settled.
            let made_progress =
                std::mem::replace(&mut oldest_in_doubt, oldest) != oldest || oldest.is_none();
            next = self.relink(dialler, number, patience.lose_link(made_progress, Instant::now()));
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
        dialler: Option<&Dialler>,
        number: u64,
        outage: &mut Outage,
    ) -> Option<Greeted> {
        let link = if let Some(dialler) = dialler {
            let is_wanted = || !self.state.lock().is_dropped;
            redial(outage, is_wanted, |goes_on| self.end.dial(dialler, number, true, goes_on).ok())
        } else {
            let mut state = self.state.lock();
            self.work.wait_while_until(
                &mut state,
                |it| it.next_link.is_none() && !it.is_dropped,
                outage.deadline(),
            );
            state
                .next_link
                .take()
                .filter(|_| !state.is_dropped && Instant::now() < outage.deadline())
        };
        link.inspect(|_| self.state.lock().stats.reconnections += 1)
    }
}
