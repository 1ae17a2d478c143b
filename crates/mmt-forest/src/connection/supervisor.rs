//! A connection's life: one link after another, until it is closed or its peer is gone.

use std::thread;
use std::time::Instant;

use super::hello::GreetedLink;
use super::shared::{Ending, Job, Shared};
use crate::Error;
use crate::attest::transport::{Dialler, Outage, Patience, redial};
use crate::protocol::Ledger;
use crate::wire::Frame;

impl Shared {
    /// Serves one link after another. The end that has a `dialler` dials again, and the other waits for it.
    pub(super) fn supervise(&self, first: GreetedLink, dialler: Option<&Dialler>) {
        let number = first.hello.connection;
        let mut patience = Patience::new(self.end.options.link.patience);
        let mut next = Some(first);
        let mut oldest_in_doubt = None;
        while let Some(link) = next.take() {
            let error = self.serve(link).unwrap_or_else(|error| error);
            let mut state = self.state.lock();
            // What is queued has not left, so it is cancelled here, and each answer will be asked for again.
            state.jobs.clear();
            state.urgent.clear();
            self.finish_all_transfers(&mut state, Ledger::lose_link);
            if state.is_dropped || state.ending.is_some() && state.transfers.is_empty() {
                break;
            }
            let oldest = state.transfers.keys().next().copied();
            drop(state);
            self.end.options.link.report(error);
            // An outage lasts until the oldest transfer in doubt has settled.
            let made_progress = oldest_in_doubt != oldest || oldest.is_none();
            oldest_in_doubt = oldest;
            next = self.relink(dialler, number, patience.lose_link(made_progress, Instant::now()));
        }
        let state = &mut *self.state.lock();
        self.stop(state, Ending::Lost);
        self.finish_all_transfers(state, Ledger::give_up);
        state.is_over = true;
        state.next_link = None;
        self.arrival.notify_all();
    }

    /// Serves one link. Returns `Ok` with the error that ended it, or `Err` if it could not start.
    fn serve(&self, greeted: GreetedLink) -> Result<Error, Error> {
        let peer = greeted.peer().identity();
        let ping_interval = greeted.ping_interval();
        let mut state = self.state.lock();
        state.closer = Some(greeted.link.closer()?);
        state.has_received_bye = false;
        if peer != self.peer.identity() {
            self.stop(&mut state, Ending::Lost);
        }
        let in_doubt: Vec<_> = state
            .transfers
            .keys()
            .copied()
            .filter(|id| self.ledger().lock().has_left(*id))
            .collect();
        for id in in_doubt {
            self.queue(&mut state, Job::Control(Frame::Query(id)));
        }
        if state.is_dropped || state.ending.is_some() {
            self.queue(&mut state, Job::Control(Frame::Bye));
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
            let has_received_bye = self.state.lock().has_received_bye;
            if !has_received_bye {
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
    ) -> Option<GreetedLink> {
        let link = if let Some(dialler) = dialler {
            let is_wanted = || !self.state.lock().is_dropped;
            redial(outage, is_wanted, |goes_on| self.end.dial(dialler, number, true, goes_on).ok())
        } else {
            let mut state = self.state.lock();
            self.work.wait_while_until(
                &mut state,
                |state| state.next_link.is_none() && !state.is_dropped,
                outage.deadline(),
            );
            state
                .next_link
                .take()
                .filter(|_| !state.is_dropped && Instant::now() < outage.deadline())
        };
        if link.is_some() {
            self.state.lock().stats.reconnections += 1;
        }
        link
    }
}
