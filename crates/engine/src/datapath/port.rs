//! The engine's side of a [`Port`]: each call does the work, and tells the observer of its step.

use ctutils::CtEq;
use integrity_tree::{Entry, Error, Leaf, Tree, Visit};
use mee_core::{Claim, Stored, Tag};

use super::Lines;
use crate::{
    Bus, Direction, Event, Hardware, Line, LineAddr, LineFunction, MacLine, MacTable, Nonce,
    Observer, Port, Probe, Protection, Role, Stamp, Store, TagSite, Value,
};

/// With no MACs, a re-encryption still commits this many lines at a time.
const LINES_PER_GROUP: u64 = 8;

/// The way to the bus, which a tree holds for as long as it is visited.
enum Route<'a, S, O> {
    Tree(Visit<'a, S, O>),
    Direct(&'a mut Bus<S, O>),
}

impl<'a, S: Store, O: Observer> Route<'a, S, O> {
    #[inline(always)]
    fn bus(&mut self) -> &mut Bus<S, O> {
        match self {
            Self::Tree(visit) => visit.bus(),
            Self::Direct(bus) => bus,
        }
    }

    #[inline(always)]
    fn visit(&mut self) -> Result<&mut Visit<'a, S, O>, Error> {
        match self {
            Self::Tree(visit) => Ok(visit),
            Self::Direct(_) => Err(Error::Misuse("used counters that it did not declare")),
        }
    }
}

/// The port of one request.
///
/// With `CARTER_WEGMAN` it is compiled for [those tags alone](Lines::has_plain_carter_wegman_tags), which are so
/// fast that asking which parts there are would show.
pub(super) struct LinePort<'a, S, O, const CARTER_WEGMAN: bool> {
    route: Route<'a, S, O>,
    lines: &'a mut Lines,
    /// The counter that was last asked for, so that advancing it takes no second lookup.
    entry: Option<(LineAddr, Entry<'a>)>,
    /// Likewise the last leaf of MACs, with its index.
    mac_leaf: Option<(u64, Leaf<'a>)>,
    /// For an observer that probes: a new word of the side band, until its line is written.
    side_word: Option<(LineAddr, u64)>,
    /// When the scheme's own MAC in that word is ready. Its line cannot leave sooner.
    side_word_ready: Stamp,
}

impl<'a, S: Store, O: Observer, const CARTER_WEGMAN: bool> LinePort<'a, S, O, CARTER_WEGMAN> {
    /// Starts a request.
    #[inline(always)]
    pub(super) fn new(
        tree: Option<&'a mut Tree>,
        lines: &'a mut Lines,
        bus: &'a mut Bus<S, O>,
    ) -> Result<Self, Error> {
        let route = match tree {
            Some(tree) => Route::Tree(tree.visit(bus)?),
            None => Route::Direct(bus),
        };
        Ok(Self::on(route, lines))
    }

    #[inline(always)]
    fn on(route: Route<'a, S, O>, lines: &'a mut Lines) -> Self {
        Self {
            route,
            lines,
            entry: None,
            mac_leaf: None,
            side_word: None,
            side_word_ready: Stamp::START,
        }
    }

    #[inline(always)]
    pub(super) fn bus(&mut self) -> &mut Bus<S, O> {
        self.route.bus()
    }

    /// The tree, for this request.
    pub(super) fn visit(&mut self) -> Result<&mut Visit<'a, S, O>, Error> {
        self.route.visit()
    }

    /// Commits and answers a write, has `protection` encrypt again what an overflow moved, and ends the request.
    #[inline(always)]
    pub(super) fn finish_write(mut self, protection: &mut dyn Protection) -> Result<(), Error> {
        self.bus().answer_write()?;
        self.end_write(protection)
    }

    /// The same for writes that answer no request.
    #[inline(always)]
    pub(super) fn end_write(self, protection: &mut dyn Protection) -> Result<(), Error> {
        if self.lines.moved.is_empty() {
            return self.finish();
        }
        let moved = std::mem::take(&mut self.lines.moved);
        LinePort::<S, O, false>::on(self.route, self.lines).reencrypt(protection, moved)
    }

    /// Ends the request, with the evictions that it has caused.
    #[inline(always)]
    pub(super) fn finish(mut self) -> Result<(), Error> {
        if !CARTER_WEGMAN && let Some(cache) = &mut self.lines.mac_cache {
            cache.process_evictions(self.route.bus())?;
        }
        match self.route {
            Route::Tree(visit) => visit.finish(),
            Route::Direct(_) => Ok(()),
        }
    }

    /// The place of `line` among the data lines.
    #[inline(always)]
    fn index_of(&self, line: LineAddr) -> Result<u64, Error> {
        let index = self.lines.index_of(line);
        // Only counter mode takes the fast path, and that names no line but the request's.
        if CARTER_WEGMAN || index < self.lines.count {
            Ok(index)
        } else {
            Err(Error::Misuse("named a line that is not data"))
        }
    }

    #[inline(always)]
    fn entry(&mut self, line: LineAddr) -> Result<Entry<'a>, Error> {
        if let Some((known, entry)) = self.entry
            && known == line
        {
            return Ok(entry);
        }
        let index = self.index_of(line)?;
        let entry = self.route.visit()?.entry(index)?;
        self.entry = Some((line, entry));
        Ok(entry)
    }

    #[inline(always)]
    fn mac_leaf(&mut self, number: u64) -> Result<Leaf<'a>, Error> {
        if let Some((known, leaf)) = self.mac_leaf
            && known == number
        {
            return Ok(leaf);
        }
        let leaf = self.route.visit()?.leaf(number)?;
        self.mac_leaf = Some((number, leaf));
        Ok(leaf)
    }

    /// The table of MACs and the place of `line` in it, if `macs` holds the MAC of that line.
    fn find_mac(&self, line: LineAddr, macs: &MacLine) -> Result<(MacTable, u64), Error> {
        let table = self.lines.macs.ok_or(Error::Misuse("used MACs that it did not declare"))?;
        self.check_covers(line, macs)?;
        Ok((table, self.index_of(line)?))
    }

    #[inline(always)]
    fn check_covers(&self, line: LineAddr, macs: &MacLine) -> Result<(), Error> {
        if CARTER_WEGMAN || line == macs.covered || self.share_macs(line, macs.covered) {
            Ok(())
        } else {
            Err(Error::Misuse("looked for a line's MAC among those of other lines"))
        }
    }

    #[inline(always)]
    fn nonce(line: LineAddr, counter: u64) -> Result<Nonce, Error> {
        if CARTER_WEGMAN || counter <= Nonce::MAX_COUNTER {
            Ok(Nonce::new(line, counter))
        } else {
            Err(Error::Misuse("used a counter that is too wide for a nonce"))
        }
    }

    /// The engine cannot check those, and must not seem to have.
    #[inline(always)]
    fn refuse_own_macs(&self) -> Result<(), Error> {
        match self.lines.macs {
            Some(_) => {
                Err(Error::Misuse("has MACs of its own, and so needs apply_pad for seal and open"))
            }
            None => Ok(()),
        }
    }

    #[inline(always)]
    fn probes_side_band(&self) -> bool {
        O::PROBES && self.lines.macs.is_some_and(|macs| macs.site() == TagSite::SideBand)
    }

    #[inline(always)]
    fn probe_new_side_word(&mut self) {
        if O::PROBES
            && let Some((line, word)) = self.side_word.take()
        {
            self.bus().probe(|| Probe::SideWord { line, word });
        }
    }

    fn cipher_step(
        &mut self,
        direction: Direction,
        line: LineAddr,
        input: Value<Line>,
        cipher: LineFunction<'_>,
    ) -> Value<Line> {
        let output = cipher(&input);
        let done = self.bus().step(Event::Cipher { direction }, [input.stamp()]);
        self.bus().probe(|| match direction {
            Direction::Write => {
                Probe::Cipher { direction, line, plaintext: *input, ciphertext: output }
            }
            Direction::Read => {
                Probe::Cipher { direction, line, plaintext: output, ciphertext: *input }
            }
        });
        Value::from_step(output, done)
    }
}

impl<S: Store, O: Observer, const CARTER_WEGMAN: bool> Port for LinePort<'_, S, O, CARTER_WEGMAN> {
    fn hardware(&mut self) -> &mut dyn Hardware {
        self.bus()
    }

    fn line(&self, index: u64) -> LineAddr {
        self.lines.first.plus(index)
    }

    #[inline(always)]
    fn read_data_into(&mut self, line: LineAddr, data: &mut Value<Line>) -> Result<(), Error> {
        self.index_of(line)?;
        let arrived = self.bus().read(Role::Data, line, data)?;
        data.set_stamp(arrived);
        Ok(())
    }

    #[inline(always)]
    fn write_data(&mut self, line: LineAddr, ciphertext: &Value<Line>) -> Result<(), Error> {
        self.index_of(line)?;
        let after = [ciphertext.stamp(), self.side_word_ready];
        self.bus().write(Role::Data, line, ciphertext, after)?;
        self.probe_new_side_word();
        Ok(())
    }

    #[inline(always)]
    fn read_macs_into(&mut self, macs: &mut MacLine) -> Result<(), Error> {
        let index = self.index_of(macs.covered)?;
        let Some(table) = &self.lines.macs else { return Ok(()) };
        if CARTER_WEGMAN {
            let arrived =
                self.route.bus().read(Role::Mac, table.locate_word(index).0, &mut macs.content)?;
            macs.content.set_stamp(arrived);
            return Ok(());
        }
        let holder = table.locate(index).0;
        match (table.site(), &mut self.lines.mac_cache) {
            (TagSite::SideBand, _) => self.route.bus().read_side_band(holder, &mut macs.content)?,
            (TagSite::Tree, _) => {
                let leaf = self.mac_leaf(table.leaf(index))?;
                let visit = self.route.visit()?;
                macs.content = Value::from_step(*visit.content(leaf), visit.trusted(leaf));
            }
            (_, Some(cache)) => macs.content = cache.read(self.route.bus(), index)?,
            (_, None) => {
                let arrived = self.route.bus().read(Role::Mac, holder, &mut macs.content)?;
                macs.content.set_stamp(arrived);
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn write_macs(&mut self, macs: &MacLine) -> Result<(), Error> {
        let index = self.index_of(macs.covered)?;
        self.probe_new_side_word();
        let Some(table) = &self.lines.macs else { return Ok(()) };
        let bus = self.route.bus();
        let arrived = macs.content.stamp();
        if CARTER_WEGMAN {
            let holder = table.locate_word(index).0;
            return Ok(bus.write(Role::Mac, holder, &macs.content, [arrived, macs.updated])?);
        }
        let holder = table.locate(index).0;
        match (table.site(), &mut self.lines.mac_cache) {
            (TagSite::SideBand, _) => bus.write_side_band(holder, &macs.content)?,
            (TagSite::Tree, _) => {
                let ready = bus.join(arrived, macs.updated);
                let leaf = self.mac_leaf(table.leaf(index))?;
                self.route.visit()?.rewrite(leaf, &macs.content, ready)?;
            }
            (_, Some(cache)) => {
                let ready = bus.join(arrived, macs.updated);
                cache.write(bus, index, Value::from_step(*macs.content, ready))?;
            }
            (_, None) => bus.write(Role::Mac, holder, &macs.content, [arrived, macs.updated])?,
        }
        Ok(())
    }

    #[inline(always)]
    fn share_macs(&self, first: LineAddr, second: LineAddr) -> bool {
        let per_line = self.lines.macs.map_or(LINES_PER_GROUP, |macs| macs.per_line());
        self.lines.index_of(first) / per_line == self.lines.index_of(second) / per_line
    }

    #[inline(always)]
    fn counter(&mut self, line: LineAddr) -> Result<Value<Option<u64>>, Error> {
        let entry = self.entry(line)?;
        let visit = self.route.visit()?;
        // A read may use its counter before that is verified, since its answer waits for both.
        Ok(Value::from_step(visit.counter(entry), visit.known(entry.leaf())))
    }

    #[inline(always)]
    fn advance(&mut self, line: LineAddr) -> Result<Value<u64>, Error> {
        let entry = self.entry(line)?;
        let visit = self.route.visit()?;
        let trusted = visit.trusted(entry.leaf());
        Ok(Value::from_step(visit.advance(entry, &mut self.lines.moved)?, trusted))
    }

    #[inline(always)]
    fn seal(
        &mut self,
        line: LineAddr,
        counter: Value<u64>,
        data: &mut Value<Line>,
        macs: &mut MacLine,
    ) -> Result<(), Error> {
        let direction = Direction::Write;
        let index = self.index_of(line)?;
        let nonce = Self::nonce(line, *counter)?;
        let Some(tags) = &self.lines.tags else {
            self.refuse_own_macs()?;
            return self.apply_pad(direction, line, counter.map(Some), data);
        };
        let pad = self.route.bus().step(Event::Pad { direction, nonce }, [counter.stamp()]);
        self.route.bus().probe(|| Probe::Pad {
            direction,
            line,
            counter: Some(*counter),
            input: **data,
        });
        let suite = &self.lines.suite;
        self.check_covers(line, macs)?;
        let word = if CARTER_WEGMAN {
            suite.cipher().seal(nonce, data).value()
        } else {
            suite.seal(nonce, data)
        };
        if CARTER_WEGMAN {
            macs.content.set_word(tags.locate_word(index).1, word);
        } else {
            tags.set_tag(index, &mut macs.content, word);
        }
        let bus = self.route.bus();
        let role = Role::Data;
        let tagged = bus.step(Event::Tag { direction, role, nonce }, [pad, data.stamp()]);
        bus.probe(|| Probe::Tag {
            direction,
            role,
            line,
            counter: Some(*counter),
            content: **data,
            word,
        });
        // A line leaves the chip with its tag.
        data.set_stamp(tagged);
        macs.updated = bus.join(macs.updated, tagged);
        if self.probes_side_band() {
            self.side_word = Some((line, word));
        }
        Ok(())
    }

    #[inline(always)]
    fn open(
        &mut self,
        line: LineAddr,
        counter: Value<Option<u64>>,
        data: &mut Value<Line>,
        macs: &MacLine,
    ) -> Result<bool, Error> {
        let direction = Direction::Read;
        let index = self.index_of(line)?;
        // With no tree the counter is the adversary's choice, so one that is too wide is no misuse.
        let nonce = Nonce::new(line, counter.unwrap_or(0));
        let Some(tags) = &self.lines.tags else {
            self.refuse_own_macs()?;
            return self.apply_pad(direction, line, counter, data).map(|()| true);
        };
        let pad = self.route.bus().step(Event::Pad { direction, nonce }, [counter.stamp()]);
        self.route.bus().probe(|| Probe::Pad { direction, line, counter: *counter, input: **data });
        let suite = &self.lines.suite;
        self.check_covers(line, macs)?;
        let word = if CARTER_WEGMAN {
            macs.content.word(tags.locate_word(index).1)
        } else {
            tags.tag(index, &macs.content)
        };
        let probes_side_band = self.probes_side_band();
        let bus = self.route.bus();
        let role = Role::Data;
        let checked =
            bus.step(Event::Tag { direction, role, nonce }, [counter.stamp(), data.stamp()]);
        bus.probe(|| Probe::Tag {
            direction,
            role,
            line,
            counter: *counter,
            content: **data,
            word,
        });
        if probes_side_band {
            bus.probe(|| Probe::SideWord { line, word });
        }
        data.set_stamp(bus.join_all([pad, checked, macs.content.stamp()]));

        if counter.is_none() {
            // It was never written, so what memory holds is the adversary's choice. But if no
            // tree vouches for that, only a wholly blank line is believed.
            let stored = std::mem::take(&mut **data);
            let is_vouched_for =
                CARTER_WEGMAN || self.lines.has_tree && !self.lines.may_have_lost_counters;
            return Ok(is_vouched_for || stored == Line::ZERO && word == 0);
        }
        if CARTER_WEGMAN {
            return Ok(suite.cipher().open(nonce, data, Tag::from_word(word)).is_ok());
        }
        let claim = || Claim { line: **data, nonce, stored: Stored::Tag(word) };
        if self.lines.may_defer_checks && bus.defer(role, claim) {
            suite.cipher().apply_pad(nonce, data);
            return Ok(true);
        }
        Ok(suite.open(nonce, data, word).is_ok())
    }

    #[inline(always)]
    fn apply_pad(
        &mut self,
        direction: Direction,
        line: LineAddr,
        counter: Value<Option<u64>>,
        data: &mut Value<Line>,
    ) -> Result<(), Error> {
        let nonce = match direction {
            Direction::Read => Nonce::new(line, counter.unwrap_or(0)),
            Direction::Write => {
                Self::nonce(line, counter.ok_or(Error::Misuse("wrote under no counter"))?)?
            }
        };
        let pad = self.bus().step(Event::Pad { direction, nonce }, [counter.stamp()]);
        self.bus().probe(|| Probe::Pad { direction, line, counter: *counter, input: **data });
        if counter.is_some() {
            self.lines.suite.cipher().apply_pad(nonce, data);
        } else if std::mem::take(&mut **data) != Line::ZERO && self.lines.may_have_lost_counters {
            return Err(Error::Mismatch { role: Role::Data, line });
        }
        data.set_stamp(self.bus().join(pad, data.stamp()));
        Ok(())
    }

    fn encrypt(
        &mut self,
        line: LineAddr,
        plaintext: Value<Line>,
        cipher: LineFunction<'_>,
    ) -> Value<Line> {
        self.cipher_step(Direction::Write, line, plaintext, cipher)
    }

    fn decrypt(
        &mut self,
        line: LineAddr,
        ciphertext: Value<Line>,
        cipher: LineFunction<'_>,
    ) -> Value<Line> {
        self.cipher_step(Direction::Read, line, ciphertext, cipher)
    }

    fn put_mac(
        &mut self,
        line: LineAddr,
        content: Value<Line>,
        macs: &mut MacLine,
        mac: LineFunction<'_>,
    ) -> Result<(), Error> {
        let direction = Direction::Write;
        let (table, index) = self.find_mac(line, macs)?;
        let mac = table.cut(mac(&content));
        table.set(index, &mut macs.content, mac);
        let bus = self.route.bus();
        let computed = bus.step(Event::Mac { direction }, [content.stamp()]);
        bus.probe(|| Probe::Mac {
            direction,
            line,
            content: *content,
            mac: bytes_of(table, &mac),
            stored: None,
        });
        macs.updated = bus.join(macs.updated, computed);
        if table.site() == TagSite::SideBand {
            self.side_word_ready = computed;
        }
        if self.probes_side_band() {
            self.side_word = Some((line, macs.content.word(table.locate(index).1)));
        }
        Ok(())
    }

    fn check_mac(
        &mut self,
        line: LineAddr,
        content: Value<Line>,
        macs: &MacLine,
        mac: LineFunction<'_>,
    ) -> Result<Value<bool>, Error> {
        let direction = Direction::Read;
        let (table, index) = self.find_mac(line, macs)?;
        let mac = table.cut(mac(&content));
        let stored = table.get(index, &macs.content);
        let computed = self.bus().step(Event::Mac { direction }, [content.stamp()]);
        self.bus().probe(|| {
            let stored = Some(bytes_of(table, &stored));
            Probe::Mac { direction, line, content: *content, mac: bytes_of(table, &mac), stored }
        });
        if self.probes_side_band() {
            let word = macs.content.word(table.locate(index).1);
            self.bus().probe(|| Probe::SideWord { line, word });
        }
        let is_genuine = mac.words()[..].ct_eq(&stored.words()[..]).into();
        Ok(Value::from_step(is_genuine, self.bus().join(computed, macs.content.stamp())))
    }

    fn stored_mac(&self, line: LineAddr, macs: &MacLine) -> Result<Line, Error> {
        let (table, index) = self.find_mac(line, macs)?;
        Ok(table.get(index, &macs.content))
    }

    #[inline(always)]
    fn note_blank(&mut self) {
        self.bus().emit(Event::Blank);
    }
}

impl<S: Store, O: Observer> LinePort<'_, S, O, false> {
    /// Has `protection` encrypt again the lines that an overflow `moved`, and ends the request.
    #[cold]
    #[inline(never)]
    pub(super) fn reencrypt(
        mut self,
        protection: &mut dyn Protection,
        mut moved: Vec<integrity_tree::Moved>,
    ) -> Result<(), Error> {
        // The last leaf may have slots to spare.
        moved.retain(|line| line.index < self.lines.count);
        self.mac_leaf = None;
        protection.reencrypt(&mut self, &moved)?;
        if !self.lines.moved.is_empty() {
            return Err(Error::Misuse("overflowed a counter during a re-encryption"));
        }
        self.bus().commit()?;
        self.finish()
    }
}

/// The bytes that `mac` takes in `table`.
fn bytes_of(table: MacTable, mac: &Line) -> Vec<u8> {
    mac.as_bytes()[..table.bits().div_ceil(8) as usize].to_vec()
}
