//! The state that a connection's threads share. Locks are taken in this order: this state, the ledger, an object.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::sync::mpsc::SyncSender;

use parking_lot::{Condvar, Mutex};

use super::hello::{End, GreetedLink};
use crate::attest::{Closer, Identity, Measurement, Peer};
use crate::forest;
use crate::monitor::Region;
use crate::protocol::{Ledger, Mode, TransferOutcome};
use crate::wire::{Frame, Id, Offer};
use crate::{Message, Stats};

pub(super) struct Shared {
    pub(super) end: End,
    pub(super) peer: Peer,
    pub(super) peer_enclave: Measurement,
    pub(super) state: Mutex<ConnectionState>,
    /// Wakes the thread that writes, or that waits for a link.
    pub(super) work: Condvar,
    /// Wakes the enclave's threads, and a reader that waits for the connection to be accepted.
    pub(super) arrival: Condvar,
}

#[derive(Default)]
pub(super) struct ConnectionState {
    pub(super) jobs: VecDeque<Job>,
    /// Answers and queries, which go before the other jobs.
    pub(super) urgent: VecDeque<Job>,
    /// The open transfers that this end has begun.
    pub(super) transfers: BTreeMap<Id, OpenTransfer>,
    pub(super) arrived: VecDeque<Message>,
    /// The closer of the present link, for as long as one is up.
    pub(super) closer: Option<Closer>,
    /// A new link that the listener has handed over.
    pub(super) next_link: Option<GreetedLink>,
    /// Whether the connection still waits in a listener. It receives nothing until the enclave accepts it.
    pub(super) is_unaccepted: bool,
    /// Whether the enclave has dropped the connection.
    pub(super) is_dropped: bool,
    /// Why nothing more will arrive, and nothing more can be sent.
    pub(super) ending: Option<Ending>,
    pub(super) has_received_bye: bool,
    /// Whether the connection's last link has ended.
    pub(super) is_over: bool,
    pub(super) stats: Stats,
}

#[derive(Clone, Copy)]
pub(super) enum Ending {
    Closed,
    Lost,
}

pub(super) enum Job {
    Control(Frame),
    Send(Offer, Arc<Region>, Vec<forest::Frame>),
}

pub(super) struct OpenTransfer {
    pub(super) region: Arc<Region>,
    pub(super) mode: Mode,
    pub(super) done: SyncSender<TransferOutcome>,
}

impl Shared {
    pub(super) fn new(end: End, greeted: &GreetedLink) -> Self {
        let peer = greeted.peer();
        let peer_enclave = greeted.enclave();
        Self {
            end,
            peer,
            peer_enclave,
            state: Mutex::default(),
            work: Condvar::new(),
            arrival: Condvar::new(),
        }
    }

    pub(super) fn ledger(&self) -> &Mutex<Ledger<Identity>> {
        &self.end.tenant.monitor.0.ledger
    }

    pub(super) fn queue(&self, state: &mut ConnectionState, job: Job) {
        let is_urgent = matches!(job, Job::Control(Frame::Answer(..) | Frame::Query(_)));
        let queue = if is_urgent { &mut state.urgent } else { &mut state.jobs };
        queue.push_back(job);
        self.work.notify_all();
    }

    /// Applies `event` to the ledger. If that ends the transfer, it updates the object and wakes the sender.
    pub(super) fn finish_transfer(
        &self,
        state: &mut ConnectionState,
        id: Id,
        event: impl FnOnce(&mut Ledger<Identity>, Id) -> Option<TransferOutcome>,
    ) {
        if !state.transfers.contains_key(&id) {
            return;
        }
        let outcome = event(&mut self.ledger().lock(), id);
        if let Some(outcome) = outcome
            && let Some(OpenTransfer { region, mode, done }) = state.transfers.remove(&id)
        {
            region.finish_transfer(mode, outcome);
            drop(region);
            // Its sender need not be waiting.
            let _ = done.try_send(outcome);
        }
    }

    pub(super) fn finish_all_transfers(
        &self,
        state: &mut ConnectionState,
        event: fn(&mut Ledger<Identity>, Id) -> Option<TransferOutcome>,
    ) {
        let ids: Vec<Id> = state.transfers.keys().copied().collect();
        for id in ids {
            self.finish_transfer(state, id, event);
        }
    }

    /// Ends the connection, and cancels every transfer that has not left.
    pub(super) fn stop(&self, state: &mut ConnectionState, ending: Ending) {
        state.ending.get_or_insert(ending);
        state.jobs.clear();
        self.finish_all_transfers(state, Ledger::cancel);
        self.arrival.notify_all();
    }

    /// Cuts the link, and wakes both of its threads.
    pub(super) fn cut(&self, state: &mut ConnectionState) {
        if let Some(closer) = state.closer.take() {
            closer.close();
        }
        self.arrival.notify_all();
        self.work.notify_all();
    }
}
