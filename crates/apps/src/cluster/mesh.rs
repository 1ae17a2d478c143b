//! How a worker meets the others of its job. Each has one port, and dials those with lower numbers.
//!
//! The port first takes a link from each later worker, for `timely`, and then their connections of the forest, for the
//! messages. Both are attested, so nobody else gets further than a handshake.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::time::{Duration, Instant};

use mmt_forest::attest::transport::{
    Dialler, Listener, Message, Patience, Queue, Settings, redial,
};
use mmt_forest::attest::{self, Link, Node};
use mmt_forest::{Connection, Enclave, Options};

use super::plan::Plan;
use super::stream::Frame;
use crate::Error;

/// A worker that listens for the others.
pub(super) struct MeshListener {
    node: Node,
    index: usize,
    job: [u8; 32],
    settings: Settings<mmt_forest::Error>,
    listener: Listener<(usize, Link)>,
}

/// A worker's links and connections to the others, by their numbers.
pub(super) struct Mesh {
    pub(super) links: BTreeMap<usize, Link>,
    /// Connections to the workers that it exchanges messages with.
    pub(super) connections: BTreeMap<usize, Connection>,
}

impl MeshListener {
    /// Listens at `address` as worker `index`, for the workers whose job has the same digest.
    pub(super) fn open(
        node: &Node,
        address: SocketAddr,
        index: usize,
        job: [u8; 32],
        settings: Settings<mmt_forest::Error>,
    ) -> Result<Self, Error> {
        let answer = move |mut link: Link, first: Frame, queue: &Queue<_>| {
            Frame::Hello { worker: index, job }.send(link.writer())?;
            Ok(queue.push((worker_of(&first, job)?, link))?)
        };
        let listener = Listener::start(node, address, settings.clone(), answer)?;
        Ok(Self { node: node.clone(), index, job, settings, listener })
    }

    pub(super) fn address(&self) -> SocketAddr {
        self.listener.server().address()
    }

    /// Waits for the workers at all `addresses`, which may start in any order.
    pub(super) fn connect_all(
        self,
        enclave: &Enclave,
        plan: Plan,
        addresses: &[SocketAddr],
    ) -> Result<Mesh, Error> {
        let mut links = BTreeMap::new();
        for (worker, address) in addresses.iter().enumerate().take(self.index) {
            links.insert(worker, self.dial(worker, *address)?);
        }
        while let Some(absent) =
            (self.index + 1..addresses.len()).find(|worker| !links.contains_key(worker))
        {
            let accepted = self.listener.accept_within(self.settings.patience);
            let (worker, link) = accepted.map_err(|_| did_not_come(absent, "it has not called"))?;
            if (self.index + 1..addresses.len()).contains(&worker) {
                links.insert(worker, link);
            }
        }

        let index = self.index;
        let address = self.address();
        let options = self.options(plan);
        let Settings { patience, timeout, .. } = self.settings;
        drop(self);
        let (callees, callers): (Vec<_>, Vec<_>) =
            plan.partners(index).partition(|other| *other < index);
        let listener =
            if callers.is_empty() { None } else { Some(enclave.listen(address, options.clone())?) };
        for (_, link) in links.iter_mut().filter(|(worker, _)| callers.contains(worker)) {
            Frame::Listening.send(link.writer())?;
        }

        let mut connections = BTreeMap::new();
        for (&worker, link) in links.iter_mut().filter(|(worker, _)| callees.contains(worker)) {
            // That worker may still be waiting for others.
            link.set_timeout(2 * patience + timeout)?;
            link.receive(Link::MAX_FRAME_BYTES).map_err(|error| did_not_come(worker, error))?;
            connections.insert(
                worker,
                keep_trying(patience, worker, |_| {
                    enclave.connect(addresses[worker], options.clone())
                })?,
            );
        }
        while let (Some(listener), Some(&absent)) =
            (&listener, callers.iter().find(|worker| !connections.contains_key(worker)))
        {
            let connection = listener
                .accept_within(patience)
                .map_err(|_| did_not_come(absent, "it has not connected"))?;
            let caller = links.iter().find(|(_, link)| link.peer() == connection.peer());
            if let Some((&worker, _)) = caller {
                connections.insert(worker, connection);
            }
        }
        // A worker's pings begin only when it has met all the others.
        for link in links.values_mut() {
            link.set_timeout(patience + timeout)?;
        }
        Ok(Mesh { links, connections })
    }

    fn dial(&self, worker: usize, address: SocketAddr) -> Result<Link, Error> {
        let dialler = Dialler::new(&self.node, address, &self.settings);
        let hello = || Frame::Hello { worker: self.index, job: self.job };
        let (link, answer) = keep_trying(self.settings.patience, worker, |goes_on| {
            Ok(dialler.call(hello(), goes_on)?)
        })?;
        match worker_of(&answer, self.job)? {
            found if found == worker => Ok(link),
            found => Err(Error::Setting(format!(
                "{address} is worker {found}, not {worker}; give every host the same list"
            ))),
        }
    }

    fn options(&self, plan: Plan) -> Options {
        let settings = self.settings.clone();
        let options = Options::new()
            .channel(plan.channel)
            .timeout(settings.timeout)
            .patience(settings.patience);
        let options = settings.peer_machines.iter().copied().fold(options, Options::peer_machine);
        options.on_trouble(move |error| {
            if let Some(report) = &settings.on_trouble {
                report.log(error);
            }
        })
    }
}

/// Calls `worker` until it answers or refuses. It may not have started, and a flood of other callers may cost a handshake.
fn keep_trying<T>(
    patience: Duration,
    worker: usize,
    call: impl Fn(&dyn Fn() -> bool) -> Result<T, mmt_forest::Error>,
) -> Result<T, Error> {
    let mut trouble = attest::Error::TimedOut;
    let answer = |goes_on: &dyn Fn() -> bool| match call(goes_on) {
        Err(mmt_forest::Error::Link(error))
            if !matches!(error, attest::Error::Refused(_) | attest::Error::Untrusted(_)) =>
        {
            trouble = error;
            None
        }
        answer => Some(answer),
    };
    let answer = redial(Patience::new(patience).lose_link(false, Instant::now()), || true, answer);
    Ok(answer.ok_or_else(|| did_not_come(worker, trouble))??)
}

/// The number of the worker whose hello is `first`, if it runs this `job`.
fn worker_of(first: &Frame, job: [u8; 32]) -> Result<usize, mmt_forest::Error> {
    match *first {
        Frame::Hello { worker, job: theirs } if theirs == job => Ok(worker),
        _ => Err(mmt_forest::Error::Mismatch(
            "runs another job; give every host the same command, input and number of hosts"
                .to_owned(),
        )),
    }
}

fn did_not_come(index: usize, problem: impl std::fmt::Display) -> Error {
    Error::Worker { index, problem: format!("{problem}; start every worker within the patience") }
}
