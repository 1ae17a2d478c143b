//! Which pages of an arriving heap are here, and the network faults for those that are not.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use parking_lot::Mutex;

use super::Memory;
use crate::attest::LinkWriter;
use crate::attest::transport::Message;
use crate::batch::{Batch, Wrapping};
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
    /// By span, the pages that have come at least once, whether or not they verified.
    seen: Box<[AtomicU64]>,
    /// Whether a fault asks for the rest of its span too.
    prefetches: bool,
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
    pub(crate) fn new(memory: Memory, spans: usize, prefetches: bool) -> Self {
        Self {
            is_complete: false.into(),
            memory: memory.into(),
            spans,
            restored: PageVector::new(spans),
            seen: (0..spans).map(|_| AtomicU64::new(0)).collect(),
            prefetches,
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
        self.memory.userfault().map_or(Ok(()), |userfault| userfault.watch(pages * PAGE))
    }

    fn missing(&self) -> impl Iterator<Item = Pages> {
        let expected = Pages::all(0..self.expected_pages.get().copied().unwrap_or(0));
        expected.map(|pages| self.restored.missing(pages)).filter(|pages| !pages.is_empty())
    }

    /// How many pages have come and how many are missing, which shows whether a link made progress.
    pub(crate) fn progress(&self) -> [u64; 2] {
        [self.stats.lock().pages_done, self.missing().map(Pages::count).sum()]
    }

    /// Once the network has altered a page, it gets no more chances to.
    pub(crate) fn wrapping(&self) -> Wrapping {
        if self.stats.lock().refetches == 0 { Wrapping::Raw } else { Wrapping::Framed }
    }

    /// A page that has come before is dropped. One that does not verify is fetched again, unless it came in a frame: it was
    /// then altered at the source, which fails the migration.
    pub(crate) fn take(&self, batch: &mut Batch) -> Result<(), Error> {
        let taken = match self.sealer.get() {
            Some(sealer) => self
                .restored
                .install(batch.pages, |own| self.memory.restore(sealer, own, batch))
                .map(drop),
            // The enclave is up to speed as soon as its pages are here, so they are verified afterwards, or when it needs them.
            None if batch.wrapping == Wrapping::Raw && !self.is_awaited(batch.pages) => {
                self.memory.trees()?.land(batch, &self.restored)
            }
            None => self.memory.trees()?.install(batch, &self.restored),
        };
        match taken {
            Ok(()) => self.count(batch.pages),
            Err(Error::BadPage { .. }) if batch.wrapping == Wrapping::Raw => self.refetch(),
            Err(error) => return Err(self.fail(error)),
        }
        self.end_faults();
        Ok(())
    }

    /// Installs what it can of `pages` from what is in their place already.
    pub(crate) fn adopt(&self, pages: Pages) -> Result<(), Error> {
        if self.sealer.get().is_none() {
            if !self
                .memory
                .trees()?
                .adopt(pages, &self.restored)
                .map_err(|error| self.fail(error))?
            {
                self.refetch();
            }
            self.end_faults();
        }
        Ok(())
    }

    /// The same for all pages. It gives those that are still missing.
    pub(crate) fn adopt_all(&self) -> Result<Vec<Pages>, Error> {
        self.missing().try_for_each(|pages| self.adopt(pages))?;
        self.failure().map_or_else(|| Ok(self.missing().collect()), Err)
    }

    /// From now on no access is checked.
    pub(crate) fn complete(&self) {
        // First, or a page that is still in flight could land on an unchecked write.
        if let Memory::Trees(trees) = &*self.memory {
            trees.end_landing();
        }
        self.memory.userfault().inspect(|userfault| userfault.unwatch());
        let mut stats = self.stats.lock();
        stats.pages_done = stats.pages;
        drop(stats);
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
        self.memory.userfault().inspect(|userfault| userfault.unwatch());
        Error::Lost(cause)
    }

    pub(crate) fn failure(&self) -> Option<Error> {
        self.failure.get().cloned().map(Error::Lost)
    }

    /// Asks again, on a new link, for all that is open.
    pub(crate) fn attach(&self, link: Option<LinkWriter>) {
        *self.fault_link.lock() = link;
        self.ask_again();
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
        if missing.clone().next().is_none() {
            return Ok(());
        }
        self.failure().map_or(Ok(()), Err)?;
        if self.memory.userfault().is_some() {
            return Ok(());
        }
        missing.clone().try_for_each(|pages| self.adopt(pages))?;
        let wanted = Vec::from_iter(missing.clone());
        if !wanted.is_empty() {
            self.ask(wanted);
        }
        if missing.all(|pages| self.restored.wait(pages)) || self.is_complete() {
            return Ok(());
        }
        Err(self.failure().unwrap_or(Error::Protocol))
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

    fn is_awaited(&self, pages: Pages) -> bool {
        let overlaps = |other: &Pages| other.span == pages.span && other.mask & pages.mask != 0;
        self.asked.lock().iter().any(|(spans, _)| spans.iter().any(overlaps))
    }

    fn refetch(&self) {
        self.stats.lock().refetches += 1;
        self.ask_again();
    }

    fn ask_again(&self) {
        let open: Vec<_> = self.asked.lock().iter().flat_map(|(spans, _)| spans).copied().collect();
        self.send(&open);
    }

    fn send(&self, spans: &[Pages]) {
        for spans in spans.chunks(MOST_WANTED_SPANS) {
            let neighbours = spans
                .iter()
                .filter(|_| self.prefetches)
                .filter_map(|pages| self.neighbours(*pages));
            let fault = Frame::Fault {
                spans: spans.to_vec(),
                neighbours: neighbours.collect(),
                wrapping: self.wrapping(),
            };
            // If this link has failed, the next is asked.
            self.fault_link.lock().take_if(|link| fault.send(link).is_err());
        }
    }

    /// The other pages of their span that have yet to come.
    fn neighbours(&self, pages: Pages) -> Option<Pages> {
        let first = pages.number(0);
        let expected =
            Pages::all(first..(first + SPAN_PAGES).min(*self.expected_pages.get()?)).next()?;
        let others = expected.within(!(pages.mask | self.seen[pages.span].load(Ordering::Relaxed)));
        Some(others).filter(|others| !others.is_empty())
    }

    fn count(&self, pages: Pages) {
        let new = pages.within(!self.seen[pages.span].fetch_or(pages.mask, Ordering::Relaxed));
        let mut stats = self.stats.lock();
        stats.pages_done = stats.pages.min(stats.pages_done + new.count());
    }

    /// Ends each fault whose pages are all present.
    fn end_faults(&self) {
        let is_over = |(spans, _): &mut (Vec<Pages>, _)| {
            spans.iter().all(|it| self.restored.missing(*it).is_empty())
        };
        let stalled =
            self.asked.lock().extract_if(.., is_over).map(|(_, since)| since.elapsed()).sum();
        let mut stats = self.stats.lock();
        stats.stalled = stats.stalled.saturating_add(stalled);
    }
}
