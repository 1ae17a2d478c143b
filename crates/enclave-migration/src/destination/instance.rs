//! One instance of an enclave, from its spawning until it has every page.

use std::sync::Arc;
use std::sync::mpsc::{self, Sender};
use std::thread;
use std::time::{Duration, Instant};

use zeroize::Zeroizing;

use super::intake::Intake;
use super::switchboard::{Inbox, refuse_both};
use super::voice::Voice;
use crate::attest::Link;
use crate::batch::Batch;
use crate::heap::{Map, Mapping, Memory, Regions, Residency, Roots, Trees};
use crate::keys::{Id, Secret, random};
use crate::metadata::Metadata;
use crate::pages::{Pages, SPAN};
use crate::protocol::Status;
use crate::wire::{Frame, Hello, await_hang_up, receive_blob};
use crate::{Error, Method, Options, Tracker};

/// The push waits for so long. An enclave that resumes has none of its pages, and its first faults would otherwise
/// wait for a core, and on the network, behind the push.
const HEAD_START: Duration = Duration::from_millis(5);
/// A source that is alive dials again within this time.
const GRACE: Duration = Duration::from_secs(1);

pub(super) struct Instance {
    pub(super) residency: Arc<Residency>,
    id: Id,
    hello: Hello,
    inbox: Arc<Inbox>,
    options: Options,
    status: Status,
    is_committed: bool,
    early_pages: u64,
    /// The metadata buffer and the untrusted state.
    blobs: [Vec<u8>; 2],
    receipt: [u8; 32],
    resume: Sender<Resumed>,
}

/// What an enclave needs beside its memory.
pub(super) struct Resumed {
    pub(super) regions: Regions,
    pub(super) globals: Zeroizing<Vec<u8>>,
    pub(super) untrusted: Vec<u8>,
    pub(super) paused_at: Instant,
}

impl Instance {
    pub(super) fn spawn(
        inbox: Arc<Inbox>,
        options: Options,
        resume: Sender<Resumed>,
    ) -> Result<Self, Error> {
        let hello = inbox.hello;
        let residency = make_memory(hello, options.tracker).map_err(|error| {
            match inbox.next_links(Instant::now() + options.timeout) {
                Ok(links) => refuse_both(links, error),
                Err(_) => error,
            }
        })?;
        Ok(Self {
            residency,
            id: random()?,
            hello,
            inbox,
            options,
            status: Status::Spawned,
            is_committed: false,
            early_pages: 0,
            blobs: Default::default(),
            receipt: [0; 32],
            resume,
        })
    }

    pub(super) fn run(mut self) -> Result<(), Error> {
        let residency = self.residency.clone();
        thread::scope(|scope| {
            if let Memory::Mapping(mapping) = &*residency.memory {
                let ask = || {
                    std::iter::from_fn(|| mapping.next_fault())
                        .for_each(|page| residency.ask(vec![Pages::one(page)]))
                };
                thread::Builder::new()
                    .name("fault tracker".into())
                    .spawn_scoped(scope, ask)
                    .map_err(Error::Host)?;
            }
            match (self.outlast_links(), self.status) {
                // The enclave is whole, whether or not the source gets to hear of it.
                (Ok(()), _) | (_, Status::Done) => Ok(()),
                (Err(error), Status::Running) => Err(residency.fail(error)),
                (Err(error), _) => {
                    residency.fail(Error::Cancelled);
                    Err(error)
                }
            }
        })
    }

    fn outlast_links(&mut self) -> Result<(), Error> {
        let (mut deadline, mut reached) = (Instant::now() + self.options.timeout, None);
        loop {
            let links = self.next_links(deadline)?;
            self.residency.stats.lock().reconnections += u64::from(reached.is_some());
            match self.converse(links) {
                Err(error @ Error::Link(_)) => self.options.report(&error),
                ended => return ended,
            }
            let progress = (self.status, self.early_pages, self.residency.stats.lock().pages_done);
            if reached.replace(progress) != Some(progress) {
                deadline = Instant::now() + self.options.patience;
            } else if Instant::now() > deadline {
                return Err(Error::PeerGone);
            }
        }
    }

    /// No key can have left for an instance that is only spawned, so it makes way for a source that calls. That
    /// is most often its own source, started again.
    fn next_links(&self, deadline: Instant) -> Result<[Link; 2], Error> {
        let since = Instant::now();
        loop {
            match self.inbox.next_links(deadline.min(Instant::now() + GRACE)) {
                Err(Error::PeerGone)
                    if Instant::now() < deadline
                        && !(self.status == Status::Spawned
                            && self.inbox.has_another_called_since(since)) => {}
                links => return links,
            }
        }
    }

    fn converse(&mut self, [main, faults]: [Link; 2]) -> Result<(), Error> {
        let (residency, inbox, method) =
            (self.residency.clone(), self.inbox.clone(), self.hello.method);
        let ((reader, writer), (fault_reader, fault_writer)) = (main.split(), faults.split());
        let voice = Voice(writer.into());
        let intake = |reader| Intake { reader, method, residency: &residency };
        thread::scope(|scope| {
            let (_pinging, stop) = mpsc::channel();
            thread::Builder::new()
                .name("pings".into())
                .spawn_scoped(scope, || voice.keep_alive(stop))
                .map_err(Error::Host)?;
            let serve = || intake(fault_reader).serve_faults().inspect_err(|_| inbox.cut());
            let faults = thread::Builder::new()
                .name("faults".into())
                .spawn_scoped(scope, serve)
                .map_err(Error::Host)?;
            residency.attach(Some(fault_writer));
            let mut main = intake(reader);
            let ended = self.lead(&mut main, &voice);
            if let Some(error) = ended.as_ref().err().filter(|it| !matches!(it, Error::Link(_))) {
                let said = voice.say(&Frame::Refused(error.to_string()));
                let _ = said.map(|()| await_hang_up(&mut main.reader));
            }
            inbox.cut();
            residency.attach(None);
            match (ended, faults.join()) {
                (Err(Error::Link(_)), Ok(Err(cause))) if !matches!(cause, Error::Link(_)) => {
                    Err(cause)
                }
                (ended, _) => ended,
            }
        })
    }

    fn lead(&mut self, intake: &mut Intake<'_>, voice: &Voice) -> Result<(), Error> {
        self.commit();
        let mut batch = Batch::new();
        while matches!(self.status, Status::Spawned | Status::Ready) {
            self.say_status(voice)?;
            self.prepare(intake, voice, &mut batch)?;
        }
        if self.status == Status::Running {
            self.say_status(voice)?;
            thread::sleep(HEAD_START);
            intake.pull(voice, self.options.timeout)?;
            self.residency.complete();
            self.status.finish();
        }
        self.say_status(voice)?;
        matches!(Frame::receive(&mut intake.reader)?, Frame::Bye)
            .then_some(())
            .ok_or(Error::Protocol)
    }

    /// The source still runs meanwhile.
    fn commit(&mut self) {
        if let (Memory::Trees(trees), false) = (&*self.residency.memory, self.is_committed) {
            trees.commit(self.hello.committed_bytes);
        }
        self.is_committed = true;
    }

    /// Takes the source's answer to a status from before the enclave runs.
    fn prepare(
        &mut self,
        intake: &mut Intake<'_>,
        voice: &Voice,
        batch: &mut Batch,
    ) -> Result<(), Error> {
        let (asked_at, method) = (Instant::now(), self.hello.method);
        loop {
            match (Frame::receive(&mut intake.reader)?, self.status) {
                (Frame::Ping, _) => {}
                (Frame::Early(pages), Status::Spawned) if method == Method::PreCopy => {
                    intake.keep_early(pages, batch)?;
                    self.early_pages += pages.count();
                }
                (Frame::End, Status::Spawned) => return Ok(()),
                (Frame::PageKey { key, pages }, Status::Spawned)
                    if method == Method::StopAndCopy =>
                {
                    self.residency.expect(pages, Some(key.sealer(self.hello.migration)?))?;
                    return intake.pull(voice, self.options.timeout);
                }
                (Frame::Metadata { sealed_bytes, untrusted_bytes }, Status::Spawned) => {
                    let sealed = receive_blob(&mut intake.reader, sealed_bytes)?;
                    self.blobs = [sealed, receive_blob(&mut intake.reader, untrusted_bytes)?];
                    self.status.take_metadata();
                    return Ok(());
                }
                (Frame::Key { key, paused_micros }, _) if self.status.take_key() => {
                    let paused_for = Duration::from_micros(paused_micros) + asked_at.elapsed() / 2;
                    return self
                        .start(&key, Instant::now().checked_sub(paused_for).unwrap_or(asked_at));
                }
                _ => return Err(Error::Protocol),
            }
        }
    }

    fn start(&mut self, key: &Secret, paused_at: Instant) -> Result<(), Error> {
        let (Hello { migration, method, .. }, [sealed, untrusted]) =
            (self.hello, std::mem::take(&mut self.blobs));
        let Metadata { table, globals, roots } = Metadata::open(sealed, key, migration)?;
        let sealer = match (roots, method.moves_roots()) {
            (Some(roots), true) => {
                self.residency.memory.trees().map(|trees| trees.plant(roots)).map(|()| None)?
            }
            (None, false) => Some(key.for_pages()?.sealer(migration)?),
            _ => return Err(Error::Protocol),
        };
        self.residency.expect(table.pages, sealer)?;
        self.receipt = key.receipt()?;
        let regions = Regions::new(self.residency.spans * SPAN, table)?;
        self.resume
            .send(Resumed { regions, globals, untrusted, paused_at })
            .map_err(|_| Error::Cancelled)
    }

    fn say_status(&self, voice: &Voice) -> Result<(), Error> {
        let receipt = if self.status == Status::Done { self.receipt } else { [0; 32] };
        voice.say(&Frame::Status { instance: self.id, status: self.status, receipt })
    }
}

fn make_memory(hello: Hello, tracker: Tracker) -> Result<Arc<Residency>, Error> {
    let map = Map::new(hello.capacity_bytes)?;
    let spans = map.spans();
    let memory = match tracker {
        Tracker::Access => Memory::Trees(Trees::new(map)?),
        Tracker::Fault => Memory::Mapping(Mapping::new(map.capacity())?),
    };
    if let (Memory::Trees(trees), false) = (&memory, hello.method.moves_roots()) {
        trees.plant(Roots::generate()?);
    }
    Ok(Residency::new(memory, spans).into())
}
