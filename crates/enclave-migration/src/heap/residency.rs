//! Which pages of an arriving heap are here, and the network faults for those that are not.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use parking_lot::Mutex;

use super::Memory;
use crate::attest::LinkWriter;
use crate::attest::transport::Message;
use crate::batch::Batch;
use crate::keys::Sealer;
use crate::pages::{PAGE, Pages, SPAN_PAGES};
use crate::vector::PageVector;
use crate::wire::{Frame, MAX_WANTED_SPANS};
use crate::wrapping::Wrapping;
use crate::{Error, Stats};

/// Tracks which pages of an arriving heap are present, and fetches those that an access needs.
pub(crate) struct Residency {
    is_complete: AtomicBool,
    pub(crate) memory: Arc<Memory>,
    pub(crate) spans: usize,
    restored: PageVector,
    /// By span, the pages that have come at least once, whether or not they verified.
    seen: Box<[AtomicU64]>,
    /// Whether a fault asks for the rest of its span too.
    prefetches: bool,
    /// The cipher of sealed pages. It is unset if the roots move, since pages then come as the trees' ciphertext.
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

    /// Sets how many pages to expect, and their cipher. A later call must give the same number.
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

    /// How to ask for pages: raw at first, and framed once the network has altered one, so that it gets no more
    /// guesses.
    pub(crate) fn wrapping(&self) -> Wrapping {
        if self.stats.lock().refetches == 0 { Wrapping::Raw } else { Wrapping::Framed }
    }

    /// Takes a batch, and drops duplicates. A raw page that does not verify is fetched again. A framed one must have
    /// been
    /// altered at the source, which fails the migration.
    pub(crate) fn take(&self, batch: &mut Batch) -> Result<(), Error> {
        let taken = match self.sealer.get() {
            Some(sealer) => self
                .restored
                .install(batch.pages, |own| self.memory.restore(sealer, own, batch))
                .map(drop),
            // The enclave is up to speed as soon as its pages are here, so they are verified afterwards, or when it needs them.
            None if batch.wrapping == Wrapping::Raw && !self.is_awaited(batch.pages) => {
                self.memory.trees()?.store_unverified(batch, &self.restored)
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
            let adopted = self.memory.trees()?.adopt(pages, &self.restored);
            let all_verified = adopted.map_err(|error| self.fail(error))?;
            if !all_verified {
                self.refetch();
            }
            self.end_faults();
        }
        Ok(())
    }

    /// Calls [`adopt`](Self::adopt) on every missing page, and returns those that are still missing.
    pub(crate) fn adopt_all(&self) -> Result<Vec<Pages>, Error> {
        for pages in self.missing() {
            self.adopt(pages)?;
        }
        match self.failure() {
            Some(failure) => Err(failure),
            None => Ok(self.missing().collect()),
        }
    }

    /// Marks the heap as complete. No access is checked after this.
    pub(crate) fn complete(&self) {
        // This comes first, or a page that is still in flight could overwrite an unchecked write.
        if let Memory::Trees(trees) = &*self.memory {
            trees.end_incoming();
        }
        if let Some(userfault) = self.memory.userfault() {
            userfault.unwatch();
        }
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

    /// Fails the migration, and returns the error that each access to a missing page now gets. The first cause is kept.
    pub(crate) fn fail(&self, cause: Error) -> Error {
        let cause = if let Error::Lost(cause) = cause { cause } else { cause.into() };
        let cause = self.failure.get_or_init(|| cause).clone();
        self.restored.abandon();
        if let Some(userfault) = self.memory.userfault() {
            userfault.unwatch();
        }
        Error::Lost(cause)
    }

    pub(crate) fn failure(&self) -> Option<Error> {
        self.failure.get().cloned().map(Error::Lost)
    }

    /// Replaces the fault link, and sends every open fault again.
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

    /// The access tracker: fetches the missing pages of a range, and waits for them.
    #[inline(never)]
    pub(super) fn before_access(&self, address: usize, length: usize) -> Result<(), Error> {
        let mut missing = self.missing_under(address, length);
        if missing.clone().next().is_none() {
            return Ok(());
        }
        if let Some(failure) = self.failure() {
            return Err(failure);
        }
        if self.memory.userfault().is_some() {
            return Ok(());
        }
        for pages in missing.clone() {
            self.adopt(pages)?;
        }
        let wanted = Vec::from_iter(missing.clone());
        if !wanted.is_empty() {
            self.ask(wanted);
        }
        if missing.all(|pages| self.restored.wait(pages)) || self.is_complete() {
            return Ok(());
        }
        Err(self.failure().unwrap_or(Error::Protocol))
    }

    /// Fails an access that touched a lost page. After a failure the kernel lets the fault tracker's threads go on with
    /// zeros.
    #[inline(never)]
    pub(super) fn after_access(&self, address: usize, length: usize) -> Result<(), Error> {
        match self.failure() {
            Some(failure) if self.missing_under(address, length).next().is_some() => Err(failure),
            _ => Ok(()),
        }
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
        for spans in spans.chunks(MAX_WANTED_SPANS) {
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
            let mut fault_link = self.fault_link.lock();
            let has_failed = fault_link.as_mut().is_some_and(|link| fault.send(link).is_err());
            if has_failed {
                *fault_link = None;
            }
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
            spans.iter().all(|pages| self.restored.missing(*pages).is_empty())
        };
        let stalled =
            self.asked.lock().extract_if(.., is_over).map(|(_, since)| since.elapsed()).sum();
        let mut stats = self.stats.lock();
        stats.stalled = stats.stalled.saturating_add(stalled);
    }
}
