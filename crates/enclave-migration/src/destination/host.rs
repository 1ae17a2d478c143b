//! The destination's thread for one instance. It feeds events to the state machine, and acts on its state.

use std::sync::Arc;
use std::sync::mpsc::{self, Sender};
use std::thread;
use std::time::{Duration, Instant};

use super::control_writer::ControlWriter;
use super::inbox::Inbox;
use super::page_receiver::PageReceiver;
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

/// How long a live source may take to dial again.
const GRACE: Duration = Duration::from_secs(1);

/// Drives one incoming migration, from its first links to its end.
pub(super) struct Host {
    residency: Arc<Residency>,
    id: Id,
    inbox: Arc<Inbox>,
    options: Options,
    instance: Instance,
    is_committed: bool,
    early_pages: u64,
    /// Whether the instance has reported `Ready`, after which the source may have released the key.
    was_ready: bool,
    /// Why the instance refused the enclave, if it did.
    refusal: Option<Error>,
    sealed_metadata: Vec<u8>,
    untrusted: Vec<u8>,
    receipt: [u8; 32],
    events: Sender<HostEvent>,
}

/// A message to the thread that accepts the enclave, which alone knows the type of the globals.
pub(super) enum HostEvent {
    /// Asks that thread to decode the globals, and to answer whether they are of its type.
    Globals(Encoded, Sender<Result<(), Error>>),
    /// The enclave runs, with these regions and this untrusted state.
    Running(Regions, Vec<u8>),
}

impl Host {
    pub(super) fn new(
        inbox: Arc<Inbox>,
        residency: Arc<Residency>,
        options: Options,
        events: Sender<HostEvent>,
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
            events,
        })
    }

    pub(super) fn run(mut self) -> Result<(), Error> {
        let residency = self.residency.clone();
        thread::scope(|scope| {
            if let Some(userfault) = residency.memory.userfault() {
                let ask = || {
                    while let Some(page) = userfault.next_fault() {
                        residency.ask(vec![Pages::one(page)]);
                    }
                };
                if let Err(error) =
                    thread::Builder::new().name("fault tracker".into()).spawn_scoped(scope, ask)
                {
                    self.give_up(Error::Host(error))?;
                }
            }
            let ended = self.run_with_reconnects().or_else(|error| self.give_up(error));
            match self.instance.status() {
                Status::Running => Err(residency.fail(ended.err().unwrap_or(Error::Protocol))),
                status => {
                    self.inbox.record_final_status(&self.status_frame());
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

    /// Refuses the enclave because of `cause`. If it is too late to refuse, it returns `cause` as the error.
    fn give_up(&mut self, cause: Error) -> Result<(), Error> {
        let Some(refused) = self.instance.on(Event::GiveUp) else { return Err(cause) };
        self.instance = refused;
        self.refusal = Some(cause);
        Ok(())
    }

    /// Serves one pair of links after another, until the source has said goodbye.
    fn run_with_reconnects(&mut self) -> Result<(), Error> {
        let mut patience = Patience::new(self.options.link.patience);
        let mut deadline = Instant::now() + self.options.link.timeout;
        let mut reached = None;
        loop {
            let links = match self.next_links(deadline) {
                Err(Error::Closed) => {
                    let _ = self.give_up(Error::Closed);
                    continue;
                }
                links => links?,
            };
            self.residency.stats.lock().reconnections += u64::from(reached.is_some());
            match self.serve_links(links) {
                Err(error) if error.is_recoverable() => self.options.link.report(error),
                ended => return ended,
            }
            self.verify_received_pages()?;
            let progress = (self.instance, self.early_pages, self.residency.progress());
            let made_progress = reached != Some(progress);
            reached = Some(progress);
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

    /// Verifies the pages that arrived before the links were lost. They may be all that the enclave needs.
    fn verify_received_pages(&mut self) -> Result<(), Error> {
        if self.instance.status() == Status::Running && self.residency.adopt_all()?.is_empty() {
            self.residency.complete();
            self.instance = self.after(Event::AllPages)?;
        }
        Ok(())
    }

    /// Waits for new links. The key cannot have left for an instance that was never ready, so such an instance gives up
    /// early
    /// if it has refused, or if another source calls. That is most often its own source, restarted.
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

    fn serve_links(&mut self, [main, faults]: [Link; 2]) -> Result<(), Error> {
        let residency = self.residency.clone();
        let inbox = self.inbox.clone();
        let (reader, writer) = main.split();
        let (fault_reader, fault_writer) = faults.split();
        let control = ControlWriter::new(writer);
        let receiver = |reader| PageReceiver {
            reader,
            method: inbox.hello.method,
            residency: &residency,
            control: &control,
        };
        thread::scope(|scope| {
            let (_pinging, stop) = mpsc::channel();
            thread::Builder::new()
                .name("pings".into())
                .spawn_scoped(scope, || control.keep_alive(stop))
                .map_err(Error::Host)?;
            let serve = || receiver(fault_reader).serve_faults().inspect_err(|_| inbox.cut());
            let faults = thread::Builder::new()
                .name("faults".into())
                .spawn_scoped(scope, serve)
                .map_err(Error::Host)?;
            residency.attach(Some(fault_writer));
            let ended = self.drive_to_end(&mut receiver(reader));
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

    /// Drives the migration as far as it can go, and then tells the source how it ended.
    fn drive_to_end(&mut self, receiver: &mut PageReceiver<'_>) -> Result<(), Error> {
        match self.drive(receiver) {
            Ok(()) => {}
            Err(error) if error.is_recoverable() => return Err(error),
            Err(error) => self.give_up(error).inspect_err(|fatal| {
                if receiver.control.send(&Frame::Failed(fatal.to_string())).is_ok() {
                    await_hang_up(&mut receiver.reader);
                }
            })?,
        }
        receiver.control.send(&self.status_frame())?;
        // After a refusal, other frames may still be on their way. They only cost the links.
        loop {
            match Frame::receive(&mut receiver.reader)? {
                Frame::Bye => return Ok(()),
                Frame::Ping | Frame::Key(_) => {}
                _ => return Err(crate::attest::Error::Malformed.into()),
            }
        }
    }

    fn drive(&mut self, receiver: &mut PageReceiver<'_>) -> Result<(), Error> {
        let mut batch = Batch::new();
        loop {
            let status = self.instance.status();
            match status {
                Status::Done | Status::Refused => return Ok(()),
                Status::Spawned => self.commit(),
                _ => {}
            }
            self.was_ready |= status == Status::Ready;
            receiver.control.send(&self.status_frame())?;
            if matches!(status, Status::Filling | Status::Running) {
                receiver.pull()?;
                if status == Status::Running {
                    self.residency.complete();
                }
                self.instance = self.after(Event::AllPages)?;
            } else {
                self.prepare(receiver, &mut batch)?;
            }
        }
    }

    /// Commits host memory for the heap, once. The enclave still runs at the source, so this adds no downtime.
    fn commit(&mut self) {
        if let Memory::Trees(trees) = &*self.residency.memory
            && !self.is_committed
        {
            trees.commit(self.inbox.hello.committed_bytes);
        }
        self.is_committed = true;
    }

    /// Handles the source's answer to a status from before the enclave runs. The state changes only if every step
    /// succeeds.
    fn prepare(&mut self, receiver: &mut PageReceiver<'_>, batch: &mut Batch) -> Result<(), Error> {
        loop {
            match Frame::receive(&mut receiver.reader)? {
                Frame::Ping => continue,
                Frame::Early(pages) => {
                    self.after(Event::Early)?;
                    receiver.keep_early(pages, batch)?;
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
                    self.take_metadata(receiver, lengths, fingerprint)?;
                    self.instance = ready;
                }
                Frame::Key(key) => {
                    let running = self.after(Event::Key)?;
                    let regions = self.open_metadata(&key)?;
                    self.inbox.begin_to_run()?;
                    self.instance = running;
                    let events = HostEvent::Running(regions, std::mem::take(&mut self.untrusted));
                    self.events.send(events).map_err(|_| Error::Cancelled)?;
                }
                _ => return Err(Error::Protocol),
            }
            return Ok(());
        }
    }

    fn take_metadata(
        &mut self,
        receiver: &mut PageReceiver<'_>,
        lengths: [usize; 3],
        fingerprint: u64,
    ) -> Result<(), Error> {
        self.sealed_metadata = std::mem::take(&mut *receiver.receive_blob(lengths[0])?);
        let globals = Encoded { bytes: receiver.receive_blob(lengths[1])?, fingerprint };
        self.untrusted = std::mem::take(&mut *receiver.receive_blob(lengths[2])?);
        let (verdict, decoded) = mpsc::channel();
        self.events.send(HostEvent::Globals(globals, verdict)).map_err(|_| Error::Cancelled)?;
        decoded.recv().unwrap_or(Err(Error::Globals))
    }

    fn open_metadata(&mut self, key: &Secret) -> Result<Regions, Error> {
        let Hello { migration, method, .. } = self.inbox.hello;
        let Metadata { table, roots } =
            Metadata::open(std::mem::take(&mut self.sealed_metadata), key, migration)?;
        let sealer = match (roots, method.moves_roots()) {
            (Some(roots), true) => {
                self.residency.memory.trees()?.set_roots(roots);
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
