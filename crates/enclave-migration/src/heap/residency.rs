//! Which pages of an arriving heap are here, and the network faults for those that are not.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use parking_lot::Mutex;

use super::Memory;
use crate::attest::LinkWriter;
use crate::batch::Batch;
use crate::keys::Sealer;
use crate::pages::{PAGE, Pages, SPAN_PAGES};
use crate::vector::PageVector;
use crate::wire::{Frame, MOST_WANTED_SPANS};
use crate::{Error, Stats};

pub(crate) struct Residency {
    is_complete: AtomicBool,
    pub(crate) memory: Arc<Memory>,
    pub(crate) spans: usize,
    restored: PageVector,
    /// With none, the roots move and pages come as they are.
    sealer: OnceLock<Sealer>,
    expected_pages: OnceLock<usize>,
    failure: OnceLock<Arc<Error>>,
    fault_link: Mutex<Option<LinkWriter>>,
    /// The faults that are open, and when each began.
    asked: Mutex<Vec<(Vec<Pages>, Instant)>>,
    pub(crate) stats: Mutex<Stats>,
}

impl Residency {
    pub(crate) fn new(memory: Memory, spans: usize) -> Self {
        Self {
            is_complete: false.into(),
            memory: memory.into(),
            spans,
            restored: PageVector::new(spans),
            sealer: OnceLock::new(),
            expected_pages: OnceLock::new(),
            failure: OnceLock::new(),
            fault_link: None.into(),
            asked: Mutex::default(),
            stats: Mutex::default(),
        }
    }

    /// It may be told again, but nothing else.
    pub(crate) fn expect(&self, pages: usize, sealer: Option<Sealer>) -> Result<(), Error> {
        if pages > self.spans * SPAN_PAGES || *self.expected_pages.get_or_init(|| pages) != pages {
            return Err(Error::Protocol);
        }
        if let Some(sealer) = sealer {
            self.sealer.get_or_init(|| sealer);
        }
        self.stats.lock().pages = pages as u64;
        if let Memory::Mapping(mapping) = &*self.memory {
            mapping.watch(pages * PAGE)
        } else {
            Ok(())
        }
    }

    pub(crate) fn missing(&self) -> impl Iterator<Item = Pages> {
        let expected = Pages::all(0..self.expected_pages.get().copied().unwrap_or(0));
        expected.map(|pages| self.restored.missing(pages)).filter(|pages| !pages.is_empty())
    }

    /// A page that has come before is dropped, and one that does not verify fails the migration.
    pub(crate) fn install(&self, batch: &mut Batch) -> Result<(), Error> {
        let installed = match self.sealer.get() {
            Some(sealer) => {
                self.restored.install(batch.pages, |own| self.memory.restore(sealer, own, batch))
            }
            None => self.memory.trees()?.install(batch, &self.restored),
        };
        installed.map(|pages| self.tally(pages)).map_err(|error| self.fail(error))
    }

    /// Installs what it can of `pages` from what came early.
    pub(crate) fn adopt(&self, pages: Pages) -> Result<(), Error> {
        if self.sealer.get().is_none() {
            self.tally(
                self.memory
                    .trees()?
                    .adopt(pages, &self.restored)
                    .map_err(|error| self.fail(error))?,
            );
        }
        Ok(())
    }

    /// From now on no access is checked.
    pub(crate) fn complete(&self) {
        // First, or a page that is still in flight could land on an unchecked write.
        match &*self.memory {
            Memory::Trees(trees) => trees.end_landing(),
            Memory::Mapping(mapping) => mapping.unwatch(),
        }
        self.is_complete.store(true, Ordering::Release);
        // Pages that were never allocated at the source do not count, and a thread may be waiting for one.
        self.restored.abandon();
    }

    #[inline]
    pub(crate) fn is_complete(&self) -> bool {
        self.is_complete.load(Ordering::Acquire)
    }

    /// Gives the error of each access to a missing page from now on. The first cause stands.
    pub(crate) fn fail(&self, cause: Error) -> Error {
        let cause = if let Error::Lost(cause) = cause { cause } else { cause.into() };
        let cause = self.failure.get_or_init(|| cause).clone();
        self.restored.abandon();
        if let Memory::Mapping(mapping) = &*self.memory {
            mapping.unwatch();
        }
        Error::Lost(cause)
    }

    pub(crate) fn failure(&self) -> Option<Error> {
        self.failure.get().cloned().map(Error::Lost)
    }

    /// Asks again, on a new link, for all that is open.
    pub(crate) fn attach(&self, link: Option<LinkWriter>) {
        *self.fault_link.lock() = link;
        let open: Vec<_> = self.asked.lock().iter().flat_map(|(spans, _)| spans).copied().collect();
        self.send(&open);
    }

    /// Begins a network fault, and does not wait for it.
    pub(crate) fn ask(&self, spans: Vec<Pages>) {
        self.stats.lock().network_faults += 1;
        self.asked.lock().push((spans.clone(), Instant::now()));
        self.send(&spans);
    }

    /// The access tracker.
    #[inline(never)]
    pub(super) fn before_access(&self, address: usize, length: usize) -> Result<(), Error> {
        let mut missing = self.missing_under(address, length);
        if matches!(*self.memory, Memory::Mapping(_)) || missing.clone().next().is_none() {
            return Ok(());
        }
        self.failure().map_or(Ok(()), Err)?;
        missing.clone().try_for_each(|pages| self.adopt(pages))?;
        let wanted = Vec::from_iter(missing.clone());
        if !wanted.is_empty() {
            self.ask(wanted);
        }
        if missing.all(|pages| self.restored.wait(pages)) || self.is_complete() {
            return Ok(());
        }
        // A page that does not verify wakes its waiters just before it says why.
        Err(Error::Lost(self.failure.wait().clone()))
    }

    /// When the fault tracker fails, the kernel lets its threads go on with zeros. They must not be believed.
    #[inline(never)]
    pub(super) fn after_access(&self, address: usize, length: usize) -> Result<(), Error> {
        self.failure()
            .filter(|_| self.missing_under(address, length).next().is_some())
            .map_or(Ok(()), Err)
    }

    fn missing_under(&self, address: usize, length: usize) -> impl Iterator<Item = Pages> + Clone {
        // A page that the source never allocated is blank. But in the source's trees, it needs its nodes.
        let end = self
            .sealer
            .get()
            .and(self.expected_pages.get())
            .map_or(usize::MAX, |pages| pages * PAGE);
        let pages = Pages::under(address, length.min(end.saturating_sub(address)));
        pages.map(|pages| self.restored.missing(pages)).filter(|pages| !pages.is_empty())
    }

    fn send(&self, spans: &[Pages]) {
        let mut link = self.fault_link.lock();
        for spans in spans.chunks(MOST_WANTED_SPANS) {
            let want = Frame::Want { spans: spans.to_vec(), only_changed: false };
            // If this link has failed, the next is asked.
            link.take_if(|link| want.send(link).is_err());
        }
    }

    fn tally(&self, installed: Pages) {
        let is_over = |(spans, _): &mut (Vec<Pages>, _)| {
            spans.iter().all(|it| self.restored.missing(*it).is_empty())
        };
        let stalled =
            self.asked.lock().extract_if(.., is_over).map(|(_, since)| since.elapsed()).sum();
        let mut stats = self.stats.lock();
        stats.pages_done = stats.pages.min(stats.pages_done + installed.count());
        stats.stalled = stats.stalled.saturating_add(stalled);
    }
}
