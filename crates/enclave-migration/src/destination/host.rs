//! The destination's thread for one instance. It tells the protocol what happens, and does what its state calls for.

use std::sync::Arc;
use std::sync::mpsc::{self, Sender};
use std::thread;
use std::time::{Duration, Instant};

use super::inbox::Inbox;
use super::intake::Intake;
use super::voice::Voice;
use crate::attest::Link;
use crate::attest::transport::{Message, Patience};
use crate::batch::Batch;
use crate::enclave::Encoded;
use crate::heap::{Memory, Regions, Residency};
use crate::keys::{Id, Secret, random};
use crate::metadata::Metadata;
use crate::pages::{Pages, SPAN};
use crate::protocol::Status;
use crate::protocol::instance::{Event, Instance};
use crate::wire::{Frame, Hello, await_hang_up};
use crate::{Error, Options};

/// A source that is alive dials again within this time.
const GRACE: Duration = Duration::from_secs(1);

pub(super) struct Host {
    residency: Arc<Residency>,
    id: Id,
    inbox: Arc<Inbox>,
    options: Options,
    instance: Instance,
    is_committed: bool,
    early_pages: u64,
    /// It has said that it is ready, so the source may have released the key.
    was_ready: bool,
    /// Why it has refused.
    refusal: Option<Error>,
    sealed_metadata: Vec<u8>,
    untrusted: Vec<u8>,
    receipt: [u8; 32],
    news: Sender<News>,
}

/// What it tells the thread that accepts the enclave, which alone knows the type of the globals.
pub(super) enum News {
    /// That thread is to decode them, and say whether they are of its type.
    Globals(Encoded, Sender<Result<(), Error>>),
    /// The enclave runs, with these regions and this untrusted state.
    Running(Regions, Vec<u8>),
}

impl Host {
    pub(super) fn new(
        inbox: Arc<Inbox>,
        residency: Arc<Residency>,
        options: Options,
        news: Sender<News>,
    ) -> Result<Self, Error> {
        Ok(Self {
            residency,
            id: random()?,
            instance: Instance::spawn(inbox.hello.method),
            inbox,
            options,
            is_committed: false,
            early_pages: 0,
            was_ready: false,
            refusal: None,
            sealed_metadata: Vec::new(),
            untrusted: Vec::new(),
            receipt: [0; 32],
            news,
        })
    }

    pub(super) fn run(mut self) -> Result<(), Error> {
        let residency = self.residency.clone();
        thread::scope(|scope| {
            if let Some(userfault) = residency.memory.userfault() {
                let ask = || {
                    std::iter::from_fn(|| userfault.next_fault())
                        .for_each(|page| residency.ask(vec![Pages::one(page)]))
                };
                if let Err(error) =
                    thread::Builder::new().name("fault tracker".into()).spawn_scoped(scope, ask)
                {
                    self.give_up(Error::Host(error))?;
                }
            }
            let ended = self.outlast_links().or_else(|error| self.give_up(error));
            match self.instance.status() {
                Status::Running => Err(residency.fail(ended.err().unwrap_or(Error::Protocol))),
                status => {
                    self.inbox.leave_last_word(&self.status_frame());
                    // An enclave that is whole stays so, whether or not the source gets to hear of it.
                    if status == Status::Done {
                        return Ok(());
                    }
                    residency.fail(Error::Cancelled);
                    Err(self.refusal.take().unwrap_or(Error::Protocol))
                }
            }
        })
    }

    /// Refuses the enclave for this `cause`, and gives that back if it is too late.
    fn give_up(&mut self, cause: Error) -> Result<(), Error> {
        let Some(refused) = self.instance.on(Event::GiveUp) else { return Err(cause) };
        (self.instance, self.refusal) = (refused, Some(cause));
        Ok(())
    }

    /// Takes one pair of links after another, until the source has said goodbye.
    fn outlast_links(&mut self) -> Result<(), Error> {
        let mut patience = Patience::new(self.options.link.patience);
        let (mut deadline, mut reached) = (Instant::now() + self.options.link.timeout, None);
        loop {
            let links = match self.next_links(deadline) {
                Err(Error::Closed) => {
                    let _ = self.give_up(Error::Closed);
                    continue;
                }
                links => links?,
            };
            self.residency.stats.lock().reconnections += u64::from(reached.is_some());
            match self.converse(links) {
                Err(error) if error.only_costs_the_links() => self.options.link.report(error),
                ended => return ended,
            }
            self.keep_what_has_come()?;
            let progress = (self.instance, self.early_pages, self.residency.progress());
            let made_progress = reached.replace(progress) != Some(progress);
            deadline = patience.lose_link(made_progress, Instant::now()).deadline();
            if self.instance == Instance::Done {
                // A source that misses this is wiped all the same.
                deadline = deadline.min(Instant::now() + self.options.link.timeout);
            }
            if !made_progress && Instant::now() > deadline {
                return Err(Error::PeerGone);
            }
        }
    }

    /// With no link, it verifies the pages that are in place. They may be all that the enclave needs.
    fn keep_what_has_come(&mut self) -> Result<(), Error> {
        if self.instance.status() == Status::Running && self.residency.adopt_all()?.is_empty() {
            self.residency.complete();
            self.instance = self.after(Event::AllPages)?;
        }
        Ok(())
    }

    /// No key can have left for an instance that was never ready. So it does not wait long to tell of its refusal, and it
    /// makes way for a source that calls, which is most often its own source, started again.
    fn next_links(&self, deadline: Instant) -> Result<[Link; 2], Error> {
        let since = Instant::now();
        let makes_way = || {
            !self.was_ready
                && (self.refusal.is_some() || self.inbox.has_another_called_since(since))
        };
        loop {
            match self.inbox.next_links(deadline.min(Instant::now() + GRACE)) {
                Err(Error::PeerGone) if Instant::now() < deadline && !makes_way() => {}
                links => return links,
            }
        }
    }

    fn converse(&mut self, [main, faults]: [Link; 2]) -> Result<(), Error> {
        let (residency, inbox) = (self.residency.clone(), self.inbox.clone());
        let ((reader, writer), (fault_reader, fault_writer)) = (main.split(), faults.split());
        let voice = Voice::new(writer);
        let intake = |reader| Intake {
            reader,
            method: inbox.hello.method,
            residency: &residency,
            voice: &voice,
        };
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
            let ended = self.lead_to_the_end(&mut intake(reader));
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

    /// Goes as far as it can, and then tells the source how it ended.
    fn lead_to_the_end(&mut self, intake: &mut Intake<'_>) -> Result<(), Error> {
        match self.lead(intake) {
            Ok(()) => {}
            Err(error) if error.only_costs_the_links() => return Err(error),
            Err(error) => self.give_up(error).inspect_err(|fatal| {
                let _ = intake
                    .voice
                    .say(&Frame::Failed(fatal.to_string()))
                    .map(|()| await_hang_up(&mut intake.reader));
            })?,
        }
        intake.voice.say(&self.status_frame())?;
        // After a refusal, other frames may still be on their way. They only cost the links.
        loop {
            match Frame::receive(&mut intake.reader)? {
                Frame::Bye => return Ok(()),
                Frame::Ping | Frame::Key(_) => {}
                _ => return Err(crate::attest::Error::Malformed.into()),
            }
        }
    }

    fn lead(&mut self, intake: &mut Intake<'_>) -> Result<(), Error> {
        let mut batch = Batch::new();
        loop {
            let status = self.instance.status();
            match status {
                Status::Done | Status::Refused => return Ok(()),
                Status::Spawned => self.commit(),
                _ => {}
            }
            self.was_ready |= status == Status::Ready;
            intake.voice.say(&self.status_frame())?;
            if matches!(status, Status::Filling | Status::Running) {
                intake.pull()?;
                if status == Status::Running {
                    self.residency.complete();
                }
                self.instance = self.after(Event::AllPages)?;
            } else {
                self.prepare(intake, &mut batch)?;
            }
        }
    }

    /// The source still runs meanwhile.
    fn commit(&mut self) {
        if let (Memory::Trees(trees), false) = (&*self.residency.memory, self.is_committed) {
            trees.commit(self.inbox.hello.committed_bytes);
        }
        self.is_committed = true;
    }

    /// Takes the source's answer to a status from before the enclave runs. The state changes only if all of that goes well.
    fn prepare(&mut self, intake: &mut Intake<'_>, batch: &mut Batch) -> Result<(), Error> {
        loop {
            match Frame::receive(&mut intake.reader)? {
                Frame::Ping => continue,
                Frame::Early(pages) => {
                    self.after(Event::Early)?;
                    intake.keep_early(pages, batch)?;
                    self.early_pages += pages.count();
                    continue;
                }
                Frame::End => self.instance = self.after(Event::Early)?,
                Frame::PageKey { key, pages } => {
                    let filling = self.after(Event::PageKey)?;
                    self.residency.expect(pages, Some(key.sealer(self.inbox.hello.migration)?))?;
                    self.instance = filling;
                }
                Frame::Metadata { lengths, fingerprint } => {
                    let ready = self.after(Event::Metadata)?;
                    self.take_metadata(intake, lengths, fingerprint)?;
                    self.instance = ready;
                }
                Frame::Key(key) => {
                    let running = self.after(Event::Key)?;
                    let regions = self.open_metadata(&key)?;
                    self.inbox.begin_to_run()?;
                    self.instance = running;
                    let news = News::Running(regions, std::mem::take(&mut self.untrusted));
                    self.news.send(news).map_err(|_| Error::Cancelled)?;
                }
                _ => return Err(Error::Protocol),
            }
            return Ok(());
        }
    }

    fn take_metadata(
        &mut self,
        intake: &mut Intake<'_>,
        lengths: [usize; 3],
        fingerprint: u64,
    ) -> Result<(), Error> {
        self.sealed_metadata = std::mem::take(&mut *intake.receive_blob(lengths[0])?);
        let globals = Encoded { bytes: intake.receive_blob(lengths[1])?, fingerprint };
        self.untrusted = std::mem::take(&mut *intake.receive_blob(lengths[2])?);
        let (verdict, heard) = mpsc::channel();
        self.news.send(News::Globals(globals, verdict)).map_err(|_| Error::Cancelled)?;
        heard.recv().unwrap_or(Err(Error::Globals))
    }

    fn open_metadata(&mut self, key: &Secret) -> Result<Regions, Error> {
        let Hello { migration, method, .. } = self.inbox.hello;
        let Metadata { table, roots } =
            Metadata::open(std::mem::take(&mut self.sealed_metadata), key, migration)?;
        let sealer = match (roots, method.moves_roots()) {
            (Some(roots), true) => {
                self.residency.memory.trees()?.plant(roots);
                None
            }
            (None, false) => Some(key.for_pages()?.sealer(migration)?),
            _ => return Err(Error::Protocol),
        };
        self.residency.expect(table.pages, sealer)?;
        self.receipt = key.receipt()?;
        Regions::new(self.residency.spans * SPAN, table)
    }

    fn after(&self, event: Event) -> Result<Instance, Error> {
        self.instance.on(event).ok_or(Error::Protocol)
    }

    fn status_frame(&self) -> Frame {
        let instance = self.id;
        match (self.instance.status(), &self.refusal) {
            (Status::Done, _) => Frame::Done { instance, receipt: self.receipt },
            (Status::Refused, Some(cause)) => {
                Frame::Refused { instance, reason: cause.to_string() }
            }
            (status, _) => Frame::Status { instance, status },
        }
    }
}
