//! The source's main thread. It feeds events to the state machine, and carries out its actions.

use std::net::SocketAddr;
use std::sync::mpsc::Sender;
use std::sync::{Arc, OnceLock};
use std::thread;
use std::time::Instant;

use parking_lot::Mutex;

use super::MigrationOutcome;
use super::links::{Links, Route, printable, refused};
use super::manager::{Manager, SentPages};
use super::rounds::send_round;
use super::shared::PageSource;
use super::shared::Shared;
use crate::attest::transport::{Dialler, Message, Patience};
use crate::attest::{Identity, LinkReader, LinkWriter, Node};
use crate::enclave::{Core, Encoded};
use crate::heap::Map;
use crate::keys::{Secret, random};
use crate::metadata::Metadata;
use crate::protocol::Status;
use crate::protocol::source::{Action, Ending, Event, Source};
use crate::wire::{
    BLOB_FRAME_BYTES, Frame, Hello, MAX_BLOB_BYTES, PING_INTERVAL, Purpose, await_hang_up,
};
use crate::{Error, Method, Options};

pub(super) struct Attempt {
    pub(super) shared: Arc<Shared>,
    route: Route,
    options: Options,
    /// The migration key. Each attempt draws its own, and keeps it only until the destination has it.
    key: Option<Secret>,
    receipt: [u8; 32],
    /// The timer that cancels an overlong pause. Dropping it stops the timer.
    pause_timer: Option<Sender<()>>,
    /// The sealed metadata and the globals. They are made once, and may have to be sent again.
    saved: Option<(Vec<u8>, Encoded)>,
    /// Whether the destination has sent its status on the present links.
    has_received_status: bool,
}

impl Attempt {
    pub(super) fn new(
        core: Arc<Core>,
        node: &Node,
        address: SocketAddr,
        method: Method,
        options: Options,
    ) -> Result<Self, Error> {
        let config = core.config.clone();
        let key = Secret::generate()?;
        let hello = Hello {
            migration: random()?,
            purpose: Purpose::Begin,
            method,
            enclave: *config.measurement.as_bytes(),
            capacity_bytes: config.capacity_bytes,
            committed_bytes: config.committed_bytes,
            is_plain: config.is_plain,
        };
        let page_source = if method.moves_roots() {
            OnceLock::new()
        } else {
            PageSource::Sealed(core.heap.memory.clone(), key.for_pages()?.sealer(hello.migration)?)
                .into()
        };
        let shared = Shared {
            core,
            spans: Map::new(config.capacity_bytes)?.spans(),
            protocol: Source::new(method, options.copy_rounds).into(),
            cancellation: Mutex::default(),
            closers: Mutex::default(),
            stats: Mutex::default(),
            early_counters: Mutex::default(),
            page_source,
            last_progress: Instant::now().into(),
        };
        Ok(Self {
            shared: shared.into(),
            route: Route { dialler: Dialler::new(node, address, &options.link), hello },
            options,
            receipt: key.receipt()?,
            key: Some(key),
            pause_timer: None,
            saved: None,
            has_received_status: false,
        })
    }

    pub(super) fn run(mut self) -> MigrationOutcome {
        let shared = self.shared.clone();
        let core = &shared.core;
        core.heap.heat.start(shared.spans);
        let ended = self.migrate();
        core.heap.heat.stop();
        shared.on(Event::GiveUp);

        let error = shared.cancellation.lock().take().or(ended.err());
        let ending = shared.protocol.lock().ending();
        if ending == Some(Ending::Stayed) {
            core.gate.reopen();
            if !matches!(error, Some(Error::PeerGone | Error::Refused(_) | Error::Link(_))) {
                self.route.notify_cancelled();
            }
            return MigrationOutcome::Stayed(error.unwrap_or(Error::Protocol));
        }
        core.gate.shut_for_good();
        core.globals.wipe();
        core.heap.memory.destroy();
        match error {
            Some(error) => MigrationOutcome::InDoubt(error),
            None => MigrationOutcome::Moved(*shared.stats.lock()),
        }
    }

    fn migrate(&mut self) -> Result<(), Error> {
        let mut links = self.route.dial(&self.shared, &|| !self.shared.has_ended())?;
        let mut patience = Patience::new(self.options.link.patience);
        loop {
            match self.serve_links(links) {
                Err(error) if error.is_recoverable() && !self.shared.has_ended() => {
                    self.options.link.report(error)
                }
                ended => return ended,
            }
            // The destination gives up by itself if its answers lead nowhere.
            let outage =
                patience.lose_link(std::mem::take(&mut self.has_received_status), Instant::now());
            links = self.route.dial_again(&self.shared, outage)?;
        }
    }

    fn serve_links(&mut self, Links { peer, main, faults }: Links) -> Result<(), Error> {
        let shared = self.shared.clone();
        let sent = SentPages::default();
        thread::scope(|scope| {
            let serve = || {
                Manager::new(faults.1, &shared, &sent)
                    .serve_faults(faults.0)
                    .inspect_err(|_| shared.cut())
            };
            let faults = thread::Builder::new()
                .name("faults".into())
                .spawn_scoped(scope, serve)
                .map_err(Error::Host)?;
            let ended = self.follow(peer, main.0, Manager::new(main.1, &shared, &sent));
            shared.cut();
            match (ended, faults.join()) {
                (Err(Error::Link(_)), Ok(Err(cause))) if !matches!(cause, Error::Link(_)) => {
                    Err(cause)
                }
                (ended, _) => ended,
            }
        })
    }

    /// Handles the destination's messages until the migration ends.
    fn follow(
        &mut self,
        peer: Identity,
        mut reader: LinkReader,
        mut manager: Manager<'_>,
    ) -> Result<(), Error> {
        loop {
            let (instance, status, result) = match Frame::receive(&mut reader)? {
                Frame::Status { instance, status }
                    if !matches!(status, Status::Done | Status::Refused) =>
                {
                    (instance, status, Ok(()))
                }
                Frame::Done { instance, receipt } if receipt == self.receipt => {
                    (instance, Status::Done, Ok(()))
                }
                Frame::Refused { instance, reason } => {
                    (instance, Status::Refused, Err(refused(&reason)))
                }
                Frame::Failed(reason) if self.key.is_none() => {
                    return Err(Error::Failed(printable(&reason)));
                }
                Frame::Failed(reason) => return Err(refused(&reason)),
                Frame::Want(want) => {
                    manager.push(want)?;
                    continue;
                }
                Frame::Progress => {
                    self.shared.note_progress();
                    continue;
                }
                Frame::Ping => continue,
                _ => return Err(Error::Protocol),
            };
            self.has_received_status = true;
            let action = self.shared.on(Event::Status((peer, instance), status));
            if let Action::End(ending) = action {
                // The ending stands even if the goodbye is lost. An enclave that stays must not wait for the hang-up.
                if Frame::Bye.send(&mut manager.writer).is_ok() && ending == Ending::Moved {
                    await_hang_up(&mut reader);
                }
                return result;
            }
            self.act(action, &mut manager)?;
        }
    }

    fn act(&mut self, action: Action, manager: &mut Manager<'_>) -> Result<(), Error> {
        let writer = &mut manager.writer;
        match action {
            Action::Nothing => {}
            Action::SendRound => {
                let sent_pages = send_round(&self.shared, manager)?;
                self.shared.on(Event::RoundSent(sent_pages));
            }
            Action::Pause => {
                self.pause(writer)?;
                self.act(self.shared.on(Event::AtSafePoint), manager)?;
            }
            Action::SendPageKey => {
                Frame::PageKey { key: self.key()?.for_pages()?, pages: self.pages() }
                    .send(writer)?
            }
            Action::SendMetadata => self.send_metadata(writer)?,
            Action::SendKey => Frame::Key(self.key()?.clone()).send(writer)?,
            Action::HandOver => {
                self.shared.hand_over()?;
                self.key = None;
                self.saved = None;
            }
            Action::SendPages | Action::End(_) | Action::Ignore => return Err(Error::Protocol),
        }
        Ok(())
    }

    fn pause(&mut self, writer: &mut LinkWriter) -> Result<(), Error> {
        if self.pause_timer.is_none() {
            self.pause_timer = Some(self.shared.clone().bound_pause(self.options.max_pause)?);
        }
        // A cancellation cuts the link, which ends this wait.
        while !self.shared.core.gate.close(PING_INTERVAL) {
            Frame::Ping.send(writer)?;
        }
        self.shared.stats.lock().pages = self.pages() as u64;
        Ok(())
    }

    fn send_metadata(&mut self, writer: &mut LinkWriter) -> Result<(), Error> {
        let saved = self.saved.take().map_or_else(|| self.save(), Ok)?;
        let (sealed, globals) = self.saved.insert(saved);
        let untrusted = self.shared.core.untrusted.lock();
        let blobs = [&sealed[..], &globals.bytes, &untrusted];
        if blobs.iter().any(|blob| blob.len() > MAX_BLOB_BYTES) {
            let problem =
                "the globals or the untrusted state are over 256 MiB; keep more in the heap";
            return Err(Error::Config(problem.to_owned()));
        }
        Frame::Metadata { lengths: blobs.map(<[u8]>::len), fingerprint: globals.fingerprint }
            .write(writer)?;
        for part in blobs.into_iter().flat_map(|blob| blob.chunks(BLOB_FRAME_BYTES)) {
            writer.send(part)?;
            self.shared.note_progress();
        }
        Ok(writer.flush()?)
    }

    fn save(&self) -> Result<(Vec<u8>, Encoded), Error> {
        let core = &self.shared.core;
        let hello = self.route.hello;
        let roots =
            if hello.method.moves_roots() { Some(core.heap.memory.trees()?.seal()?) } else { None };
        let table = core.heap.regions.lock().table.clone();
        Ok((Metadata { table, roots }.seal(self.key()?, hello.migration)?, core.globals.save()?))
    }

    fn key(&self) -> Result<&Secret, Error> {
        self.key.as_ref().ok_or(Error::Protocol)
    }

    fn pages(&self) -> usize {
        self.shared.core.heap.regions.lock().table.pages
    }
}
