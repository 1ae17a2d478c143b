//! A whole page at once, through the batch kernels. It stores the same bytes as 64 requests for lines.
//!
//! It is for Carter-Wegman tags under a leaf of 64 counters, when no observer listens. Each method says
//! whether it did the work, and otherwise leaves the page to be served line by line.

use integrity_tree::Error;
use mee_core::{CipherError, Nonce, Tag};

use super::{Datapath, Lines};
use crate::frames::{LINES_PER_PAGE, Page};
use crate::{Bus, Line, LineAddr, Observer, Role, Store};

/// The tags in a line.
const GROUP: usize = 8;
/// A page goes in this many lines at a time, so that the host fetches the next page while the cipher works.
const STRIDE: usize = 16;
/// The lines that hold the tags of a stride.
const HOLDERS: usize = STRIDE / GROUP;

type Stride = [Line; STRIDE];
type Tags = [Tag; STRIDE];

impl Datapath {
    #[inline(always)]
    pub(crate) fn serves_pages<O: Observer>(&self, bus: &Bus<impl Store, O>) -> bool {
        let wants_more = O::JOURNALS || O::SCHEDULES || O::PROBES;
        self.page_format.is_some() && !bus.observer().is_listening() && !wants_more
    }

    /// Only if it [serves pages](Self::serves_pages).
    #[inline(always)]
    pub(crate) fn read_page(
        &mut self,
        bus: &mut Bus<impl Store, impl Observer>,
        first: LineAddr,
        page: &mut Page,
    ) -> Result<bool, Error> {
        let (Some(tree), Some(counters)) = (&mut self.tree, &self.page_format) else {
            return Ok(false);
        };
        let format = counters.format();
        let mut visit = tree.visit(bus)?;
        let leaf = visit.entry(self.lines.index_of(first))?.leaf();
        if *visit.content(leaf) == format.blank() {
            page.fill(Line::ZERO);
            return visit.finish().map(|()| true);
        }
        let Some(counters) = format.page(visit.content(leaf)) else { return Ok(false) };
        let bus = visit.bus();
        for ((first, nonces), lines) in
            strides(first, &counters).zip(page.as_chunks_mut::<STRIDE>().0)
        {
            self.lines.prefetch_next_page(bus.store(), first);
            let tags = self.lines.fetch_tags_of(bus, first)?;
            fetch_run(bus, Role::Data, first, lines)?;
            self.lines.suite.cipher().open_batch(&nonces, lines, &tags).map_err(mismatch(first))?;
        }
        visit.finish().map(|()| true)
    }

    /// Checks the tags of the page that the verified `leaf` covers, and decrypts nothing.
    #[inline(always)]
    pub(crate) fn check_page(
        &mut self,
        bus: &mut Bus<impl Store, impl Observer>,
        first: LineAddr,
        leaf: &Line,
    ) -> Result<bool, Error> {
        let format = self.page_format.as_ref().filter(|_| self.serves_pages(bus));
        let Some(counters) = format.and_then(|counters| counters.format().page(leaf)) else {
            return Ok(false);
        };
        for (first, nonces) in strides(first, &counters) {
            self.lines.prefetch_next_page(bus.store(), first);
            let tags = self.lines.fetch_tags_of(bus, first)?;
            let checked = match bus.store().view(first).get(..STRIDE) {
                Some(lines) => self.lines.suite.cipher().check_batch(&nonces, lines, &tags),
                None => {
                    let mut lines = [Line::ZERO; STRIDE];
                    fetch_run(bus, Role::Data, first, &mut lines)?;
                    self.lines.suite.cipher().check_batch(&nonces, &lines, &tags)
                }
            };
            checked.map_err(mismatch(first))?;
        }
        Ok(true)
    }

    /// Only if it [serves pages](Self::serves_pages). It leaves the ciphertext in `page`.
    #[inline(always)]
    pub(crate) fn write_page(
        &mut self,
        bus: &mut Bus<impl Store, impl Observer>,
        first: LineAddr,
        page: &mut Page,
    ) -> Result<bool, Error> {
        let Some(tree) = self.tree.as_mut().filter(|_| !self.verify_old_data) else {
            return Ok(false);
        };
        let mut visit = tree.visit(bus)?;
        let leaf = visit.entry(self.lines.index_of(first))?.leaf();
        let Some(counters) = visit.advance_page(leaf) else { return Ok(false) };
        let bus = visit.bus();
        let mut tags = [Tag::default(); STRIDE];
        for ((first, nonces), lines) in strides(first, &counters).zip(page.as_chunks_mut().0) {
            self.lines.prefetch_next_page(bus.store(), first);
            self.lines
                .suite
                .cipher()
                .seal_batch(&nonces, lines, &mut tags)
                .map_err(mismatch(first))?;
            self.lines.store_stride(bus, first, lines, &tags)?;
        }
        visit.finish().map(|()| true)
    }
}

impl Lines {
    #[inline(always)]
    fn fetch_tags_of(
        &self,
        bus: &mut Bus<impl Store, impl Observer>,
        first: LineAddr,
    ) -> Result<Tags, Error> {
        let mut tags = [Tag::default(); STRIDE];
        let mut holders = [Line::ZERO; HOLDERS];
        fetch_run(bus, Role::Mac, self.first_holder(first), &mut holders)?;
        for (place, tag) in tags.iter_mut().enumerate() {
            *tag = Tag::from_word(holders[place / GROUP].word(place % GROUP));
        }
        Ok(tags)
    }

    #[inline(always)]
    fn store_stride(
        &self,
        bus: &mut Bus<impl Store, impl Observer>,
        first: LineAddr,
        lines: &Stride,
        tags: &Tags,
    ) -> Result<(), Error> {
        let mut holders = [Line::ZERO; HOLDERS];
        for (place, tag) in tags.iter().enumerate() {
            holders[place / GROUP].set_word(place % GROUP, tag.value());
        }
        store_run(bus, Role::Data, first, lines)?;
        store_run(bus, Role::Mac, self.first_holder(first), &holders)
    }

    #[inline(always)]
    fn prefetch_next_page(&self, store: &impl Store, first: LineAddr) {
        let next = first.plus(LINES_PER_PAGE as u64);
        prefetch_run::<STRIDE>(store, next);
        prefetch_run::<HOLDERS>(store, self.first_holder(next));
    }

    #[inline(always)]
    fn first_holder(&self, first: LineAddr) -> LineAddr {
        self.tags.as_ref().map_or(first, |tags| tags.locate_word(self.index_of(first)).0)
    }
}

// Nobody listens and there is no queue, so these three may pass the bus by.

#[inline(always)]
fn fetch_run<const N: usize>(
    bus: &mut Bus<impl Store, impl Observer>,
    role: Role,
    first: LineAddr,
    lines: &mut [Line; N],
) -> Result<(), Error> {
    if let Some(stored) = bus.store().view(first).first_chunk() {
        *lines = *stored;
        return Ok(());
    }
    for (place, line) in (0..).zip(lines) {
        bus.read(role, first.plus(place), line)?;
    }
    Ok(())
}

#[inline(always)]
fn store_run<const N: usize>(
    bus: &mut Bus<impl Store, impl Observer>,
    role: Role,
    first: LineAddr,
    lines: &[Line; N],
) -> Result<(), Error> {
    if let Some(stored) = bus.store_mut().view_mut(first).first_chunk_mut() {
        *stored = *lines;
        return Ok(());
    }
    for (place, line) in (0..).zip(lines) {
        bus.write(role, first.plus(place), line, [])?;
    }
    Ok(())
}

#[inline(always)]
fn prefetch_run<const N: usize>(store: &impl Store, first: LineAddr) {
    match store.view(first).first_chunk::<N>() {
        Some(lines) => lines.iter().for_each(Line::prefetch),
        None => (0..N as u64).for_each(|place| store.prefetch(first.plus(place))),
    }
}

/// The first line of each, and its nonces.
#[inline(always)]
fn strides(
    first: LineAddr,
    counters: &[u64; LINES_PER_PAGE],
) -> impl Iterator<Item = (LineAddr, [Nonce; STRIDE])> {
    counters.as_chunks::<STRIDE>().0.iter().enumerate().map(
        #[inline(always)]
        move |(number, counters)| {
            let first = first.plus((number * STRIDE) as u64);
            let mut nonces = [Nonce::default(); STRIDE];
            for (place, (nonce, counter)) in (0..).zip(nonces.iter_mut().zip(counters)) {
                *nonce = Nonce::new(first.plus(place), *counter);
            }
            (first, nonces)
        },
    )
}

fn mismatch(first: LineAddr) -> impl Fn(CipherError) -> Error {
    move |error| {
        let index = if let CipherError::Forged { index, .. } = error { index } else { 0 };
        Error::Mismatch { role: Role::Data, line: first.plus(index as u64) }
    }
}
