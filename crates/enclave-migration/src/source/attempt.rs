//! The trusted part of the source: it pauses the enclave, seals its metadata and releases the key.

use std::net::SocketAddr;
use std::sync::mpsc::Sender;
use std::sync::{Arc, OnceLock};
use std::thread;
use std::time::Instant;

use super::backup::{Backup, Saver};
use super::dialler::{Dialler, Links, refused};
use super::manager::{Answered, Manager, Supply};
use super::rounds::Rounds;
use super::{Outcome, Shared};
use crate::attest::{LinkReader, LinkWriter, Node, Peer};
use crate::enclave::Core;
use crate::heap::Map;
use crate::keys::{Secret, random};
use crate::metadata::Metadata;
use crate::pages::PAGE;
use crate::protocol::Step;
use crate::wire::{
    Frame, Hello, MOST_BLOB_BYTES, PING_INTERVAL, Pulse, Purpose, await_hang_up, write_blob,
};
use crate::{Error, Method, Options};

pub(super) struct Attempt {
    core: Arc<Core>,
    shared: Arc<Shared>,
    dialler: Dialler,
    spans: usize,
    /// Each attempt draws its own, and keeps it only until the destination has it.
    key: Option<Secret>,
    receipt: [u8; 32],
    rounds: Rounds,
    backup: Option<Arc<Backup>>,
    supply: Arc<OnceLock<Supply>>,
    paused_at: Option<Instant>,
    /// It bounds the pause for as long as it is kept.
    alarm: Option<Sender<()>>,
    sealed_metadata: Option<Vec<u8>>,
    /// The destination has answered on the present links.
    is_heard: bool,
}

impl Attempt {
    pub(super) fn new(
        core: Arc<Core>,
        shared: Arc<Shared>,
        (node, address): (Node, SocketAddr),
        method: Method,
        options: Options,
    ) -> Result<Self, Error> {
        let (config, key) = (core.config.clone(), Secret::generate()?);
        let hello = Hello {
            migration: random()?,
            purpose: Purpose::Begin,
            method,
            enclave: *config.measurement.as_bytes(),
            capacity_bytes: config.capacity_bytes,
            committed_bytes: config.committed_bytes,
        };
        let mut attempt = Self {
            core,
            shared,
            spans: Map::new(config.capacity_bytes)?.spans(),
            receipt: key.receipt()?,
            key: Some(key),
            rounds: Rounds::new(if method == Method::PreCopy { options.copy_rounds } else { 0 }),
            dialler: Dialler { node, address, hello, options },
            backup: None,
            supply: Arc::default(),
            paused_at: None,
            alarm: None,
            sealed_metadata: None,
            is_heard: false,
        };
        if method == Method::PostCopy {
            attempt.backup = Some(Backup::new(attempt.saver()?, attempt.spans).into());
        }
        Ok(attempt)
    }

    pub(super) fn run(mut self) -> Outcome {
        let ended = self.shared.check_not_cancelled().and_then(|()| self.migrate());
        let cancelled = self.shared.check_not_cancelled();
        if self.shared.cancel() {
            self.core.gate.reopen();
            if cancelled.is_err()
                || !matches!(ended, Err(Error::PeerGone | Error::Refused(_) | Error::Link(_)))
            {
                self.dialler.say_cancelled();
            }
            return Outcome::Stayed(cancelled.and(ended).err().unwrap_or(Error::Protocol));
        }
        self.core.gate.shut_for_good();
        self.core.globals.wipe();
        self.core.heap.memory.destroy();
        ended.map_or_else(Outcome::InDoubt, |()| Outcome::Moved(*self.shared.stats.lock()))
    }

    fn migrate(&mut self) -> Result<(), Error> {
        let (mut links, mut deadline) = (self.dialler.dial(&self.shared)?, None);
        loop {
            match self.converse(links) {
                Err(error @ Error::Link(_)) => {
                    self.shared.check_not_cancelled()?;
                    self.dialler.options.report(&error);
                }
                ended => return ended,
            }
            // The destination gives up by itself if its answers lead nowhere.
            deadline.take_if(|_| std::mem::take(&mut self.is_heard));
            let deadline =
                deadline.get_or_insert_with(|| Instant::now() + self.dialler.options.patience);
            links = self.dialler.dial_again(&self.shared, *deadline)?;
        }
    }

    fn converse(&mut self, Links { peer, main, faults }: Links) -> Result<(), Error> {
        let (shared, supply, spans) = (self.shared.clone(), self.supply.clone(), self.spans);
        let answered = Answered::default();
        let manager = |writer| Manager::new(writer, &supply, spans, &answered, &shared.stats);
        thread::scope(|scope| {
            let serve = || manager(faults.1).serve_faults(faults.0).inspect_err(|_| shared.cut());
            let faults = thread::Builder::new()
                .name("faults".into())
                .spawn_scoped(scope, serve)
                .map_err(Error::Host)?;
            let ended = self.follow(peer, main.0, manager(main.1));
            shared.cut();
            match (ended, faults.join()) {
                (Err(Error::Link(_)), Ok(Err(cause))) if !matches!(cause, Error::Link(_)) => {
                    Err(cause)
                }
                (ended, _) => ended,
            }
        })
    }

    /// Does as the destination's messages ask, until it is done.
    fn follow(
        &mut self,
        peer: Peer,
        mut reader: LinkReader,
        mut manager: Manager<'_>,
    ) -> Result<(), Error> {
        self.commit_backup(&mut manager.writer)?;
        let mut has_offered_pages = false;
        loop {
            let (instance, status, receipt) = match Frame::receive(&mut reader)? {
                Frame::Status { instance, status, receipt } => (instance, status, receipt),
                Frame::Want { spans, only_changed } => {
                    manager.push(&spans, only_changed)?;
                    continue;
                }
                Frame::Ping => continue,
                Frame::Refused(reason) => return Err(refused(&reason)),
                _ => return Err(Error::Protocol),
            };
            self.is_heard = true;
            let step = self.shared.protocol.lock().hear((peer.identity(), instance), status);
            match step {
                Step::Prepare if self.rounds.is_due() => {
                    self.rounds.send(&self.core.heap, &mut manager)?
                }
                Step::Prepare
                    if self.dialler.hello.method == Method::StopAndCopy && !has_offered_pages =>
                {
                    has_offered_pages = true;
                    self.offer_pages(&mut manager.writer)?;
                }
                Step::Prepare => self.send_metadata(&mut manager.writer)?,
                Step::SendKey => self.send_key(&mut manager.writer)?,
                Step::Serve => (self.key, self.sealed_metadata) = (None, None),
                Step::Wipe if receipt == self.receipt => {
                    // It is done, whether or not it gets to hear this.
                    let _ =
                        Frame::Bye.send(&mut manager.writer).map(|()| await_hang_up(&mut reader));
                    return Ok(());
                }
                Step::Wipe | Step::Ignore => return Err(Error::Protocol),
            }
        }
    }

    /// While the enclave still runs and the destination commits its own memory, so that no fault waits for the host.
    fn commit_backup(&self, writer: &mut LinkWriter) -> Result<(), Error> {
        let Some(backup) = self.backup.as_ref().filter(|_| self.paused_at.is_none()) else {
            return Ok(());
        };
        let pages = self.pages().min(self.core.config.committed_bytes as usize / PAGE);
        let mut pulse = Pulse::new();
        backup.commit(pages, || pulse.beat(writer))
    }

    fn pause(&mut self, writer: &mut LinkWriter) -> Result<(), Error> {
        if let (Some(longest), None) = (self.dialler.options.max_pause, &self.alarm) {
            self.alarm = Some(self.shared.clone().cancel_after(longest)?);
        }
        while !self.core.gate.close(PING_INTERVAL) {
            self.shared.check_not_cancelled()?;
            Frame::Ping.send(writer)?;
        }
        self.paused_at.get_or_insert_with(Instant::now);
        self.shared.protocol.lock().pause();
        self.shared.stats.lock().pages = self.pages() as u64;
        Ok(())
    }

    fn offer_pages(&mut self, writer: &mut LinkWriter) -> Result<(), Error> {
        self.pause(writer)?;
        let _ = self.supply.set(Supply::Pipeline(self.saver()?));
        Frame::PageKey { key: self.key()?.for_pages()?, pages: self.pages() }.send(writer)
    }

    fn send_metadata(&mut self, writer: &mut LinkWriter) -> Result<(), Error> {
        self.pause(writer)?;
        let sealed = self.sealed_metadata.take().map_or_else(|| self.seal_metadata(), Ok)?;
        let sealed = self.sealed_metadata.insert(sealed);
        let untrusted = self.core.untrusted.lock();
        if sealed.len().max(untrusted.len()) > MOST_BLOB_BYTES {
            let problem =
                "the globals or the untrusted state are over 256 MiB; keep more in the heap";
            return Err(Error::Config(problem.to_owned()));
        }
        Frame::Metadata { sealed_bytes: sealed.len(), untrusted_bytes: untrusted.len() }
            .write(writer)?;
        write_blob(writer, sealed)?;
        write_blob(writer, &untrusted)?;
        Ok(writer.flush()?)
    }

    fn seal_metadata(&self) -> Result<Vec<u8>, Error> {
        let (heap, hello) = (&self.core.heap, self.dialler.hello);
        let roots = hello.method.moves_roots().then(|| heap.memory.trees()?.seal()).transpose()?;
        let table = heap.regions.lock().table.clone();
        Metadata { table, globals: self.core.globals.save()?, roots }
            .seal(self.key()?, hello.migration)
    }

    /// It is marked as released by now.
    fn send_key(&mut self, writer: &mut LinkWriter) -> Result<(), Error> {
        if self.supply.get().is_none() {
            let supply = match self.backup.take() {
                Some(backup) => Supply::Backup(backup, self.pages()),
                None => Supply::Trees(
                    self.core.heap.memory.trees()?.release(),
                    self.rounds.take_counters(),
                ),
            };
            let _ = self.supply.set(supply);
        }
        let paused_micros = self.paused_at.map_or(0, |it| it.elapsed().as_micros() as u64);
        let sent = Frame::Key { key: self.key()?.clone(), paused_micros }.send(writer);
        self.core.gate.shut_for_good();
        sent
    }

    fn saver(&self) -> Result<Saver, Error> {
        let sealer = self.key()?.for_pages()?.sealer(self.dialler.hello.migration)?;
        Ok(Saver::new(self.core.heap.memory.clone(), sealer))
    }

    fn key(&self) -> Result<&Secret, Error> {
        self.key.as_ref().ok_or(Error::Protocol)
    }

    fn pages(&self) -> usize {
        self.core.heap.regions.lock().table.pages
    }
}
