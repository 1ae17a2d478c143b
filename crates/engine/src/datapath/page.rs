//! A whole page at once, through the batch kernels. It stores the same bytes as 64 requests for lines.
//!
//! It is for the usual parts under a leaf of 64 split counters, when no observer listens. Each method says
//! whether it did the work, and otherwise leaves the page to be served line by line.

use integrity_tree::{Bus, Error, Split, Stamp};
use mee_core::{CipherError, Nonce, Tag};

use super::{Datapath, Lines};
use crate::frames::{LINES_PER_PAGE, Page};
use crate::tags::TAGS_PER_LINE;
use crate::{Line, LineAddr, Observer, Role, Store};

const GROUP: usize = TAGS_PER_LINE as usize;

type Tags = [Tag; LINES_PER_PAGE];

impl Datapath {
    #[inline(always)]
    pub(crate) fn page_format<O: Observer>(&self, bus: &Bus<impl Store, O>) -> Option<Split> {
        self.page_format.filter(|_| !bus.observer().is_listening() && !O::JOURNALS && !O::SCHEDULES)
    }

    #[inline(always)]
    pub(crate) fn read_page(
        &mut self,
        bus: &mut Bus<impl Store, impl Observer>,
        first: LineAddr,
        page: &mut Page,
    ) -> Result<bool, Error> {
        let Some(format) = self.page_format(bus) else { return Ok(false) };
        let mut visit = self.tree.visit(bus)?;
        let leaf = visit.entry(self.lines.index_of(first))?.leaf();
        let Some(counters) = format.page(visit.content(leaf)) else { return Ok(false) };
        let (bus, suite) = visit.bus_and_suite();
        let tags = self.lines.fetch_page(bus, first, page)?;
        suite
            .cipher()
            .open_batch(&nonces(first, counters), page, &tags)
            .map_err(mismatch(first))?;
        visit.finish().map(|()| true)
    }

    /// Checks the tags of the page that the verified `leaf` covers, and decrypts nothing.
    #[inline(always)]
    pub(crate) fn check_page(
        &mut self,
        bus: &mut Bus<impl Store, impl Observer>,
        (first, leaf): (LineAddr, &Line),
        page: &mut Page,
    ) -> Result<bool, Error> {
        let Some(counters) = self.page_format(bus).and_then(|format| format.page(leaf)) else {
            return Ok(false);
        };
        let mut visit = self.tree.visit(bus)?;
        let (bus, suite) = visit.bus_and_suite();
        let tags = self.lines.fetch_page(bus, first, page)?;
        suite
            .cipher()
            .check_batch(&nonces(first, counters), page, &tags)
            .map_err(mismatch(first))?;
        Ok(true)
    }

    /// It leaves the ciphertext in `page`.
    #[inline(always)]
    pub(crate) fn write_page(
        &mut self,
        bus: &mut Bus<impl Store, impl Observer>,
        first: LineAddr,
        page: &mut Page,
    ) -> Result<bool, Error> {
        if self.page_format(bus).is_none() || self.verify_old_data {
            return Ok(false);
        }
        let (index, mut visit) = (self.lines.index_of(first), self.tree.visit(bus)?);
        let leaf = visit.entry(index)?.leaf();
        let Some(counters) = visit.advance_page(leaf) else { return Ok(false) };
        let ((bus, suite), mut tags) = (visit.bus_and_suite(), [Tag::default(); LINES_PER_PAGE]);
        suite
            .cipher()
            .seal_batch(&nonces(first, counters), page, &mut tags)
            .map_err(mismatch(first))?;
        for (place, line) in (0..).zip(&*page) {
            bus.write(Role::Data, first.plus(place), line, Stamp::START)?;
        }
        for (place, group) in (index..).step_by(GROUP).zip(tags.as_chunks::<GROUP>().0) {
            let words = Line::from_words(group.map(Tag::value));
            bus.write(Role::Mac, self.lines.tags.locate(place).0, &words, Stamp::START)?;
        }
        visit.finish().map(|()| true)
    }
}

impl Lines {
    #[inline(always)]
    fn fetch_page(
        &self,
        bus: &mut Bus<impl Store, impl Observer>,
        first: LineAddr,
        page: &mut Page,
    ) -> Result<Tags, Error> {
        let (mut tags, mut words) = ([Tag::default(); LINES_PER_PAGE], Line::ZERO);
        for (place, line) in (0..).zip(page) {
            bus.read(Role::Data, first.plus(place), line)?;
        }
        for (place, group) in
            (self.index_of(first)..).step_by(GROUP).zip(tags.as_chunks_mut::<GROUP>().0)
        {
            bus.read(Role::Mac, self.tags.locate(place).0, &mut words)?;
            *group = words.words().map(Tag::from_word);
        }
        Ok(tags)
    }
}

#[inline(always)]
fn nonces(first: LineAddr, counters: [u64; LINES_PER_PAGE]) -> [Nonce; LINES_PER_PAGE] {
    let mut nonces = [Nonce::default(); LINES_PER_PAGE];
    for (place, (nonce, counter)) in (0..).zip(nonces.iter_mut().zip(counters)) {
        *nonce = Nonce::new(first.plus(place), counter);
    }
    nonces
}

fn mismatch(first: LineAddr) -> impl Fn(CipherError) -> Error {
    move |error| {
        let index = if let CipherError::Forged { index } = error { index } else { 0 };
        Error::Mismatch { role: Role::Data, line: first.plus(index as u64) }
    }
}
