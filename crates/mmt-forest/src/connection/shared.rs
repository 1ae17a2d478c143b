//! What a connection's threads have in common. Its lock comes before the ledger's, and that before an object's.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::sync::mpsc::SyncSender;

use parking_lot::{Condvar, Mutex};

use super::hello::{End, Greeted};
use crate::attest::{Closer, Identity, Measurement, Peer};
use crate::forest;
use crate::monitor::Region;
use crate::protocol::{Fate, Ledger, Mode};
use crate::wire::{Frame, Id, Offer};
use crate::{Message, Stats};

pub(super) struct Shared {
    pub(super) end: End,
    pub(super) peer: Peer,
    pub(super) peer_enclave: Measurement,
    pub(super) state: Mutex<State>,
    /// For the thread that writes, or that waits for a link.
    pub(super) work: Condvar,
    /// For the enclave.
    pub(super) arrival: Condvar,
}

#[derive(Default)]
pub(super) struct State {
    pub(super) jobs: VecDeque<Job>,
    /// Answers and queries, which go before the other jobs.
    pub(super) urgent: VecDeque<Job>,
    /// The transfers that it has begun, and that are open.
    pub(super) flights: BTreeMap<Id, Flight>,
    pub(super) arrived: VecDeque<Message>,
    /// Present for as long as a link is up.
    pub(super) closer: Option<Closer>,
    /// From the listener.
    pub(super) next_link: Option<Greeted>,
    /// It waits in a listener, and takes nothing until the enclave has it.
    pub(super) is_unaccepted: bool,
    /// The enclave has let go of it.
    pub(super) is_dropped: bool,
    /// Why nothing more will arrive, and nothing more can be sent.
    pub(super) ending: Option<Ending>,
    pub(super) has_heard_bye: bool,
    /// Its last link has ended.
    pub(super) is_over: bool,
    pub(super) stats: Stats,
}

#[derive(Clone, Copy)]
pub(super) enum Ending {
    Closed,
    Lost,
}

pub(super) enum Job {
    Say(Frame),
    Send(Offer, Arc<Region>, Vec<forest::Frame>),
}

pub(super) struct Flight {
    pub(super) region: Arc<Region>,
    pub(super) mode: Mode,
    pub(super) done: SyncSender<Fate>,
}

impl Shared {
    pub(super) fn new(end: End, greeted: &Greeted) -> Self {
        let (peer, peer_enclave) = (greeted.peer(), greeted.enclave());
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

    pub(super) fn queue(&self, state: &mut State, job: Job) {
        let is_urgent = matches!(job, Job::Say(Frame::Answer(..) | Frame::Query(_)));
        let queue = if is_urgent { &mut state.urgent } else { &mut state.jobs };
        queue.push_back(job);
        self.work.notify_all();
    }

    /// Tells the ledger of `event`, and carries out what it decides.
    pub(super) fn settle(
        &self,
        state: &mut State,
        id: Id,
        event: impl FnOnce(&mut Ledger<Identity>, Id) -> Option<Fate>,
    ) {
        let fate =
            state.flights.contains_key(&id).then(|| event(&mut self.ledger().lock(), id)).flatten();
        if let Some(fate) = fate
            && let Some(Flight { region, mode, done }) = state.flights.remove(&id)
        {
            region.settle(mode, fate);
            drop(region);
            // Its sender need not be waiting.
            let _ = done.try_send(fate);
        }
    }

    pub(super) fn settle_all(
        &self,
        state: &mut State,
        event: fn(&mut Ledger<Identity>, Id) -> Option<Fate>,
    ) {
        Vec::from_iter(state.flights.keys().copied())
            .into_iter()
            .for_each(|id| self.settle(state, id, event));
    }

    /// Nothing more will arrive, so all that has not left is cancelled.
    pub(super) fn stop(&self, state: &mut State, ending: Ending) {
        state.ending.get_or_insert(ending);
        state.jobs.clear();
        self.settle_all(state, Ledger::cancel);
        self.arrival.notify_all();
    }

    /// Wakes both threads of the link.
    pub(super) fn cut(&self, state: &mut State) {
        state.closer.take().inspect(Closer::close);
        self.arrival.notify_all();
        self.work.notify_all();
    }
}
