//! What happens to one line on its way to or from memory.

mod forecast;
mod page;

use integrity_tree::{Bus, Counters, Design, Error, Family, Moved, Split, Stamp, Tree, Visit};
use mee_core::{Mac, Nonce, Suite, Tag};

pub(crate) use self::forecast::FORECAST_REQUESTS;
use self::forecast::Forecast;
use crate::frames::LINES_PER_PAGE;
use crate::layout::Metadata;
use crate::span::Span;
use crate::tags::{Receipt, TAGS_PER_LINE, Tags};
use crate::{
    Backend, Config, ConfigError, Direction, Event, Keys, LINE_BYTES, Line, LineAddr, Observer,
    Parts, Probe, Reencryption, Role, Store, TagSite,
};

/// Reads an unprotected line.
#[inline(always)]
pub(crate) fn read_plain(
    bus: &mut Bus<impl Store, impl Observer>,
    span: Span,
    output: &mut [u8],
) -> Result<(), Error> {
    let mut line = Line::ZERO;
    bus.read(Role::Data, span.line(), &mut line)?;
    span.copy_out(&line, output);
    bus.emit(Event::Done);
    Ok(())
}

/// Writes an unprotected line.
#[inline(always)]
pub(crate) fn write_plain(
    bus: &mut Bus<impl Store, impl Observer>,
    span: Span,
    input: &[u8],
) -> Result<(), Error> {
    let (mut line, mut ready) = (Line::ZERO, Stamp::START);
    if !span.is_whole_line() {
        ready = bus.read(Role::Data, span.line(), &mut line)?;
    }
    span.copy_in(input, &mut line);
    bus.write(Role::Data, span.line(), &line, ready)?;
    bus.commit()?;
    bus.emit(Event::Done);
    Ok(())
}

/// The path of protected lines: counter mode, a tag for each line, and the tree over the counters.
#[derive(Debug)]
pub(crate) struct Datapath {
    pub(crate) keys: Box<Keys>,
    pub(crate) tree: Tree,
    lines: Lines,
    verify_old_data: bool,
    /// Whether its parts are the [`USUAL`](Lines) ones.
    pub(crate) is_usual: bool,
    /// The format of its leaves, if it can serve [whole pages](page).
    page_format: Option<Split>,
    /// The lines that the write in progress must seal again.
    moved: Vec<Moved>,
}

/// The data lines and their tags.
///
/// With `USUAL`, its methods are compiled for Carter-Wegman tags in lines of their own under a tree.
/// That MAC is so fast that asking which parts there are would take a tenth of the time.
#[derive(Debug)]
struct Lines {
    first: LineAddr,
    count: u64,
    tags: Tags,
    has_tags: bool,
    /// Whether a tree vouches for a counter that says "never written".
    trusts_blank_counters: bool,
    /// If its tags are faster in batches.
    forecast: Option<Box<Forecast>>,
}

/// What it took to finish an interrupted re-encryption.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Finished {
    /// The lines that the overflow moved.
    pub(crate) lines: u64,
    /// Those that it had not reached.
    pub(crate) left: u64,
}

impl Datapath {
    pub(crate) fn new(
        config: &Config,
        (parts, metadata): (&Parts, &Metadata),
        keys: Box<Keys>,
        backend: Backend,
    ) -> Result<Self, crate::Error> {
        let suite = Suite::new(&keys, parts.mac.unwrap_or(Mac::CarterWegman), backend)?;
        let has_tree = !matches!(parts.family, Family::None);
        let is_usual =
            (parts.mac, parts.tags) == (Some(Mac::CarterWegman), TagSite::Lines) && has_tree;
        let is_page = parts.counters.format().arity() == LINES_PER_PAGE;
        let forecast = suite.gains_from_batches().then(Box::default);
        let tree = Tree::new(metadata.design.clone(), suite, parts.policy());
        Ok(Self {
            keys,
            tree: tree.map_err(|error| ConfigError::new(None, error))?,
            lines: Lines {
                first: LineAddr::containing(config.base),
                count: config.size_bytes / LINE_BYTES as u64,
                tags: metadata.tags.unwrap_or(Tags::new(TagSite::SideBand, LineAddr::default(), 0)),
                has_tags: metadata.tags.is_some(),
                trusts_blank_counters: has_tree,
                forecast,
            },
            verify_old_data: config.verify_old_data && parts.mac.is_some(),
            is_usual,
            page_format: match parts.counters {
                Counters::Split(split) if is_usual && is_page && config.used_queue().is_none() => {
                    Some(split)
                }
                _ => None,
            },
            moved: Vec::new(),
        })
    }

    /// From now on a line that holds data under a counter that says "never written" does not verify.
    /// After a crash that may have lost counters, such a line is a lost write and not junk.
    pub(crate) fn distrust_blank_counters(&mut self) {
        self.lines.trusts_blank_counters = false;
        // The fast paths take such a counter at its word.
        self.is_usual = false;
        self.page_format = None;
    }

    /// Only a verified line reaches `output`.
    #[inline(always)]
    pub(crate) fn read<const USUAL: bool>(
        &mut self,
        bus: &mut Bus<impl Store, impl Observer>,
        span: Span,
        output: &mut [u8],
    ) -> Result<(), Error> {
        let (lines, mut visit) = (&self.lines, self.tree.visit(bus)?);
        let index = lines.index_of(span.line());
        let entry = visit.entry(index)?;
        let counter = (visit.counter(entry), visit.known(entry.leaf()));
        let (mut line, mut tags) = (Line::ZERO, Line::ZERO);
        let arrived = visit.bus_and_suite().0.read(Role::Data, span.line(), &mut line)?;
        lines.fetch_tags::<USUAL>(&mut visit, index, &mut tags)?;
        lines.open::<USUAL>(&mut visit, index, counter, (&mut line, arrived), &tags)?;
        span.copy_out(&line, output);
        let bus = visit.bus_and_suite().0;
        if counter.0.is_none() {
            bus.emit(Event::Blank);
        }
        bus.emit(Event::Done);
        visit.finish()
    }

    /// Verifies the counters, and the old data if any of it stays, before it changes anything.
    #[inline(always)]
    pub(crate) fn write<const USUAL: bool>(
        &mut self,
        bus: &mut Bus<impl Store, impl Observer>,
        span: Span,
        input: &[u8],
    ) -> Result<(), Error> {
        let (lines, mut visit) = (&self.lines, self.tree.visit(bus)?);
        let index = lines.index_of(span.line());
        let entry = visit.entry(index)?;
        let (mut line, mut tags, mut merged) = (Line::ZERO, Line::ZERO, Stamp::START);
        let receipt = lines.fetch_tags::<USUAL>(&mut visit, index, &mut tags)?;
        if !span.is_whole_line() || self.verify_old_data {
            let counter = (visit.counter(entry), visit.known(entry.leaf()));
            let arrived = visit.bus_and_suite().0.read(Role::Data, span.line(), &mut line)?;
            merged =
                lines.open::<USUAL>(&mut visit, index, counter, (&mut line, arrived), &tags)?;
            merged = merged.max(receipt.arrived);
        }
        span.copy_in(input, &mut line);

        let trusted = visit.trusted(entry.leaf());
        let counter = (visit.advance(entry, &mut self.moved)?, trusted);
        let tagged =
            lines.seal::<USUAL>(&mut visit, index, counter, (&mut line, merged), &mut tags)?;
        lines.store_tags::<USUAL>(&mut visit, (index, receipt), &tags, tagged)?;
        visit.bus_and_suite().0.emit(Event::Done);
        if !self.moved.is_empty() {
            return lines.seal_again(visit, &mut self.moved);
        }
        visit.finish()
    }

    /// Seals again the lines that the overflow of `record` had not reached when the power went.
    pub(crate) fn finish_reencryption(
        &mut self,
        bus: &mut Bus<impl Store, impl Observer>,
        record: &Reencryption,
    ) -> Result<Finished, Error> {
        let (lines, mut visit, mut all) = (&self.lines, self.tree.visit(bus)?, Vec::new());
        let cause = visit.resume(record, &mut all)?;
        all.retain(|line| line.index < lines.count);
        // That line committed with the record, so its old content would be a rollback.
        if !lines.is_under(&mut visit, cause.index, cause.new)? {
            return Err(Error::data_mismatch(lines.first.plus(cause.index)));
        }
        for line in &all {
            if !lines.is_under(&mut visit, line.index, line.new)? {
                self.moved.push(*line);
            }
        }
        let finished = Finished { lines: all.len() as u64 + 1, left: self.moved.len() as u64 };
        lines.seal_again(visit, &mut self.moved).map(|()| finished)
    }

    /// The verified leaf that holds the counter of `line`, and the first line under it.
    pub(crate) fn leaf(
        &mut self,
        bus: &mut Bus<impl Store, impl Observer>,
        line: LineAddr,
    ) -> Result<(LineAddr, Line), Error> {
        let (index, arity) =
            (self.lines.index_of(line), self.tree.design().counters.format().arity() as u64);
        let mut visit = self.tree.visit(bus)?;
        let leaf = visit.entry(index)?.leaf();
        let content = *visit.content(leaf);
        visit.finish().map(|()| (self.lines.first.plus(index - index % arity), content))
    }

    /// Whether each written line under the leaf that begins at `first` has its tag.
    pub(crate) fn has_intact_lines(
        &mut self,
        bus: &mut Bus<impl Store, impl Observer>,
        first: LineAddr,
    ) -> Result<bool, Error> {
        let (first, arity) =
            (self.lines.index_of(first), self.tree.design().counters.format().arity() as u64);
        let (lines, mut visit) = (&self.lines, self.tree.visit(bus)?);
        for index in first..lines.count.min(first + arity) {
            let entry = visit.entry(index)?;
            if let Some(counter) = visit.counter(entry)
                && !lines.is_under(&mut visit, index, counter)?
            {
                return visit.finish().map(|()| false);
            }
        }
        visit.finish().map(|()| true)
    }

    /// Hints at the metadata of `line` that is too plentiful for the host's own caches.
    #[inline(always)]
    pub(crate) fn prefetch(&self, store: &impl Store, line: LineAddr) {
        let index = self.lines.index_of(line);
        if self.lines.has_tags {
            store.prefetch(self.lines.tags.locate(index).0);
        }
        let Design { geometry, side_band, .. } = self.tree.design();
        for (level, (node, _)) in geometry.path(self.tree.locate(index).0).take(3).enumerate() {
            store.prefetch(node);
            if let (0, Some(band)) = (level, side_band) {
                store.prefetch(band.locate(node).0);
            }
        }
    }
}

impl Lines {
    #[inline(always)]
    fn index_of(&self, line: LineAddr) -> u64 {
        line.number() - self.first.number()
    }

    #[inline(always)]
    fn site<const USUAL: bool>(&self) -> TagSite {
        if USUAL { TagSite::Lines } else { self.tags.site }
    }

    #[inline(always)]
    fn fetch_tags<'a, const USUAL: bool>(
        &self,
        visit: &mut Visit<'a, impl Store, impl Observer>,
        index: u64,
        words: &mut Line,
    ) -> Result<Receipt<'a>, Error> {
        match USUAL || self.has_tags {
            true => self.tags.fetch(visit, self.site::<USUAL>(), index, words),
            false => Ok(Receipt::default()),
        }
    }

    /// Stores the tags, and commits them with the lines that they cover.
    #[inline(always)]
    fn store_tags<'a, const USUAL: bool>(
        &self,
        visit: &mut Visit<'a, impl Store, impl Observer>,
        fetched: (u64, Receipt<'a>),
        words: &Line,
        after: Stamp,
    ) -> Result<(), Error> {
        if USUAL || self.has_tags {
            self.tags.store(visit, self.site::<USUAL>(), fetched, words, after)?;
        }
        visit.bus_and_suite().0.commit()
    }

    /// Verifies and decrypts `line`, which is data line `index`, against its tag among `words`.
    #[inline(always)]
    fn open<const USUAL: bool>(
        &self,
        visit: &mut Visit<'_, impl Store, impl Observer>,
        index: u64,
        (counter, known): (Option<u64>, Stamp),
        (line, arrived): (&mut Line, Stamp),
        words: &Line,
    ) -> Result<Stamp, Error> {
        let ((bus, suite), address) = (visit.bus_and_suite(), self.first.plus(index));
        let (direction, nonce) = (Direction::Read, Nonce::new(address, counter.unwrap_or(0)));
        let decrypted = bus.emit_after(Event::Pad { direction, nonce }, known).max(arrived);
        bus.probe(|| Probe::pad(direction, address, counter, line));
        if !USUAL && !self.has_tags {
            match counter {
                Some(_) => suite.cipher().apply_pad(nonce, line),
                None => *line = Line::ZERO,
            }
            return Ok(decrypted);
        }
        let event = Event::Tag { direction, role: Role::Data, nonce };
        let (checked, tag) =
            (bus.emit_after(event, known.max(arrived)), words.word(self.tags.locate(index).1));
        bus.probe(|| Probe::data_tag(direction, address, counter, line, tag));
        self.probe_side_word(bus, address, || tag);
        let is_genuine = match counter {
            Some(_) if USUAL => suite.cipher().open(nonce, line, Tag::from_word(tag)).is_ok(),
            Some(_) => match &self.forecast {
                Some(forecast) => {
                    let is_genuine = suite.holds(tag, forecast.tag(suite, nonce, line));
                    if is_genuine {
                        suite.cipher().apply_pad(nonce, line);
                    }
                    is_genuine
                }
                None => suite.open(nonce, line, tag).is_ok(),
            },
            // It was never written, so what memory holds is the adversary's choice. But if no
            // tree vouches for that, only a wholly blank line is believed.
            None => {
                std::mem::take(line) == Line::ZERO && tag == 0
                    || USUAL
                    || self.trusts_blank_counters
            }
        };
        match is_genuine {
            true => Ok(checked.max(decrypted)),
            false => Err(Error::data_mismatch(address)),
        }
    }

    /// Whether memory holds data line `index` as sealed under `counter`. With no tag, nothing shows it.
    fn is_under(
        &self,
        visit: &mut Visit<'_, impl Store, impl Observer>,
        index: u64,
        counter: u64,
    ) -> Result<bool, Error> {
        let (mut line, mut words) = (Line::ZERO, Line::ZERO);
        self.fetch_tags::<false>(visit, index, &mut words)?;
        let arrived =
            visit.bus_and_suite().0.read(Role::Data, self.first.plus(index), &mut line)?;
        let counter = (Some(counter), Stamp::START);
        Ok(self.has_tags
            && self.open::<false>(visit, index, counter, (&mut line, arrived), &words).is_ok())
    }

    /// Encrypts `line` and writes it as data line `index`, and puts its tag among `words`.
    #[inline(always)]
    fn seal<const USUAL: bool>(
        &self,
        visit: &mut Visit<'_, impl Store, impl Observer>,
        index: u64,
        (counter, trusted): (u64, Stamp),
        (line, ready): (&mut Line, Stamp),
        words: &mut Line,
    ) -> Result<Stamp, Error> {
        let ((bus, suite), address) = (visit.bus_and_suite(), self.first.plus(index));
        let (direction, nonce) = (Direction::Write, Nonce::new(address, counter));
        let mut sealed = bus.emit_after(Event::Pad { direction, nonce }, trusted).max(ready);
        bus.probe(|| Probe::pad(direction, address, Some(counter), line));
        if USUAL || self.has_tags {
            sealed = bus.emit_after(Event::Tag { direction, role: Role::Data, nonce }, sealed);
            let tag = if USUAL {
                suite.cipher().seal(nonce, line).value()
            } else if let Some(forecast) = &self.forecast {
                suite.cipher().apply_pad(nonce, line);
                forecast.tag(suite, nonce, line)
            } else {
                suite.seal(nonce, line)
            };
            words.set_word(self.tags.locate(index).1, tag);
            bus.probe(|| Probe::data_tag(direction, address, Some(counter), line, tag));
        } else {
            suite.cipher().apply_pad(nonce, line);
        }
        bus.write(Role::Data, address, line, sealed)?;
        self.probe_side_word(bus, address, || words.word(self.tags.locate(index).1));
        Ok(sealed)
    }

    #[inline(always)]
    fn probe_side_word<O: Observer>(
        &self,
        bus: &mut Bus<impl Store, O>,
        line: LineAddr,
        word: impl FnOnce() -> u64,
    ) {
        if O::PROBES && self.has_tags && self.tags.site == TagSite::SideBand {
            bus.probe(|| Probe::side_word(line, word()));
        }
    }

    /// Verifies each line under its old counter and seals it under its new one. Lines that share a
    /// line of tags share its transfers. It finishes the visit.
    #[cold]
    #[inline(never)]
    fn seal_again(
        &self,
        mut owned: Visit<'_, impl Store, impl Observer>,
        moved: &mut Vec<Moved>,
    ) -> Result<(), Error> {
        let visit = &mut owned;
        moved.retain(|line| line.index < self.count);
        for group in moved.chunk_by(|a, b| a.index / TAGS_PER_LINE == b.index / TAGS_PER_LINE) {
            let (mut line, mut words, mut tagged) = (Line::ZERO, Line::ZERO, Stamp::START);
            let receipt = self.fetch_tags::<false>(visit, group[0].index, &mut words)?;
            for &Moved { index, old, new, .. } in group {
                let bus = visit.bus_and_suite().0;
                let arrived = bus.read(Role::Data, self.first.plus(index), &mut line)?;
                let opened = self.open::<false>(
                    visit,
                    index,
                    (old, Stamp::START),
                    (&mut line, arrived),
                    &words,
                )?;
                let plain = (&mut line, opened.max(receipt.arrived));
                tagged = tagged.max(self.seal::<false>(
                    visit,
                    index,
                    (new, Stamp::START),
                    plain,
                    &mut words,
                )?);
            }
            self.store_tags::<false>(visit, (group[0].index, receipt), &words, tagged)?;
        }
        moved.clear();
        owned.finish()
    }
}
