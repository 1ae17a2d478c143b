//! The store that the oracle supplies: it remembers all that it has held, and does as the adversary says.

use std::cell::{RefCell, RefMut};
use std::collections::{BTreeMap, BTreeSet};
use std::hash::{Hash, Hasher};
use std::io;
use std::ops::{Range, RangeInclusive};
use std::rc::Rc;

use sealmem_engine::{LINE_BYTES, Line, LineAddr, Nonce, Persist, Store};

use crate::Property;
use crate::adversary::{Bytes, Recording, TamperOperation};
use crate::coverage::{Coverage, CoverageEvent};
use crate::ledger::{Exposure, Ledger};

/// A memory's way to the store that the adversary owns. It starts as zeros, and a clone is the same wire.
///
/// A write of one line is atomic. From the moment that the power fails, every call returns an error.
#[derive(Clone, Debug, Default)]
pub struct Wire(Rc<RefCell<StoreState>>);

/// What the store holds and has held, and what was done to it.
#[derive(Debug, Default)]
pub(crate) struct StoreState {
    cells: BTreeMap<LineAddr, Cell>,
    /// Every write by which the memory changed a line, each with the one before it to the same line.
    log: Vec<(Bytes, Option<usize>)>,
    /// The attacks that have landed.
    pub(crate) attacks: Vec<Attack>,
    /// The places in `attacks` of those that were first fetched since this was last emptied.
    pub(crate) newly_fetched: Vec<usize>,
    /// Attacks that wait for a fetch: how many come before it, their step and what they do.
    pub(crate) waiting: Vec<(u32, usize, TamperOperation)>,
    /// How many more writes go through before the power fails.
    pub(crate) crash_countdown: Option<u32>,
    pub(crate) is_power_off: bool,
    ledger: Ledger,
    pub(crate) nonces: u64,
    /// The first nonce that had two contents.
    pub(crate) reuse: Option<Nonce>,
    /// How many lines the memory has fetched and stored.
    pub(crate) fetches: u64,
    pub(crate) stores: u64,
    /// What the last call did, if that is wanted.
    pub(crate) trace: Option<CallTrace>,
    /// If they are wanted, the lines that it has sent since this was last emptied.
    pub(crate) sent: Option<Vec<(LineAddr, Line)>>,
    /// If they are wanted, all that was done to its lines since they were last taken.
    pub(crate) touches: Option<Vec<(LineAddr, Touch)>>,
    pub(crate) coverage: Coverage,
}

/// Something that was done to a line.
#[derive(Debug)]
pub(crate) enum Touch {
    Fetch,
    Store,
    /// The adversary made it hold these bytes.
    Alter(Box<Bytes>),
}

#[derive(Clone, Copy, Debug)]
struct Cell {
    now: Bytes,
    last_write: Option<usize>,
    /// The attack that last altered it, unless the memory has written it since.
    attack: Option<usize>,
}

#[derive(Debug)]
pub(crate) struct Attack {
    pub(crate) step: usize,
    /// The property that is to stop it.
    pub(crate) kind: Property,
    /// The lines that it changed.
    pub(crate) lines: Vec<LineAddr>,
    pub(crate) is_fetched: bool,
}

/// What a proof needs to know of one call.
#[derive(Debug, Default)]
pub(crate) struct CallTrace {
    /// Each line that it fetched, with the [time](StoreState::time).
    pub(crate) fetches: Vec<(LineAddr, usize)>,
    /// Its persistent changes, and how many came before it was acknowledged.
    pub(crate) changes: Vec<Persist>,
    pub(crate) done_after: Option<usize>,
    /// Whether one of its attacks changed nothing.
    pub(crate) has_idle_attack: bool,
}

/// A store as it was.
pub(crate) struct Checkpoint(BTreeMap<LineAddr, Cell>, usize);

impl Wire {
    /// Writes a line that was encrypted or tagged under its address and `counter`. The oracle sees the
    /// pads of data for itself; this lets it check the nonces of tags too.
    ///
    /// # Errors
    /// If the power has failed.
    pub fn write_sealed(&mut self, address: LineAddr, counter: u64, line: &Line) -> io::Result<()> {
        self.write(address, line)?;
        self.state().expose(Exposure::new(Nonce::new(address, counter), line));
        Ok(())
    }

    pub(crate) fn state(&self) -> RefMut<'_, StoreState> {
        self.0.borrow_mut()
    }
}

impl Store for Wire {
    fn read(&mut self, address: LineAddr, line: &mut Line) -> io::Result<()> {
        let mut state = self.state();
        state.check_power()?;
        if !state.waiting.is_empty() {
            state.count_fetch();
        }
        state.fetches += 1;
        state.touch(address, || Touch::Fetch);
        let time = state.time();
        if let Some(trace) = &mut state.trace {
            trace.fetches.push((address, time));
        }
        let cell = state.cells.get(&address).copied().unwrap_or(Cell::BLANK);
        if let Some(attack) = cell.attack
            && !state.attacks[attack].is_fetched
        {
            state.attacks[attack].is_fetched = true;
            state.newly_fetched.push(attack);
            state.coverage.note(CoverageEvent::AlteredFetch);
        }
        *line = cell.now.into();
        Ok(())
    }

    fn write(&mut self, address: LineAddr, line: &Line) -> io::Result<()> {
        let state = &mut *self.state();
        state.is_power_off |= state.crash_countdown == Some(0);
        state.check_power()?;
        state.crash_countdown = state.crash_countdown.map(|left| left - 1);
        state.stores += 1;
        state.touch(address, || Touch::Store);
        if let Some(sent) = &mut state.sent {
            sent.push((address, *line));
        }
        let cell = state.cells.entry(address).or_insert(Cell::BLANK);
        // Each recovery stores the whole tree again, mostly as it was.
        let is_repeat = cell.last_write.is_some_and(|last| state.log[last].0 == *line.as_bytes());
        if !is_repeat {
            state.log.push((*line.as_bytes(), cell.last_write));
            cell.last_write = Some(state.log.len() - 1);
        }
        cell.now = *line.as_bytes();
        cell.attack = None;
        Ok(())
    }

    /// The first of `lines` that was ever written or altered. An erased line still counts, so that
    /// a recovery is seen to fetch it.
    fn first_written(&self, lines: RangeInclusive<LineAddr>) -> Option<LineAddr> {
        let state = self.state();
        state.cells.range(lines.start()..).next().map(|(at, _)| *at).filter(|at| at <= lines.end())
    }
}

impl Cell {
    const BLANK: Self = Self { now: [0; LINE_BYTES], last_write: None, attack: None };
}

impl Recording for StoreState {
    fn now(&self, line: LineAddr) -> Bytes {
        self.cells.get(&line).unwrap_or(&Cell::BLANK).now
    }

    fn past(&self, line: LineAddr, time: usize) -> impl Iterator<Item = &Bytes> {
        let last = self.cells.get(&line).and_then(|cell| cell.last_write);
        let writes = std::iter::successors(last, |write| self.log[*write].1);
        writes
            .filter(move |write| *write < time)
            .map(|write| &self.log[write].0)
            .chain([&Cell::BLANK.now])
    }

    fn lines_within(&self, numbers: Range<u64>) -> impl Iterator<Item = LineAddr> {
        let lines = LineAddr::from_number(numbers.start)..LineAddr::from_number(numbers.end);
        self.cells.range(lines).map(|(line, _)| *line)
    }

    fn newest_first(&self, numbers: Range<u64>, count: usize) -> Vec<LineAddr> {
        let last_write = |line: &LineAddr| self.cells.get(line)?.last_write;
        let mut lines: Vec<_> = self.lines_within(numbers).collect();
        lines.retain(|line| last_write(line).is_some());
        lines.sort_by_cached_key(|line| std::cmp::Reverse(last_write(line)));
        lines.truncate(count);
        lines
    }
}

impl StoreState {
    /// How many changes the memory has made.
    pub(crate) fn time(&self) -> usize {
        self.log.len()
    }

    /// Feeds `hasher` what each line holds, what it has held in any order, and the nonces that were used.
    pub(crate) fn hash_state(&self, hasher: &mut impl Hasher) {
        for (line, cell) in self.cells.iter().filter(|(_, cell)| cell.last_write.is_some()) {
            let past: BTreeSet<_> = self.past(*line, usize::MAX).collect();
            (line, cell.now, past).hash(hasher);
        }
        self.ledger.hash_state(hasher);
    }

    pub(crate) fn attack(&mut self, step: usize, operation: &TamperOperation) {
        let patches = operation.patches(self);
        let kind = operation.kind(&patches, self);
        if let Some(trace) = &mut self.trace {
            trace.has_idle_attack |= patches.is_empty();
        }
        let mut lines = Vec::new();
        for patch in patches {
            let cell = self.cells.entry(patch.0.line).or_insert(Cell::BLANK);
            patch.apply(&mut cell.now);
            let genuine = cell.last_write.map_or(&Cell::BLANK.now, |write| &self.log[write].0);
            cell.attack = (cell.now != *genuine).then_some(self.attacks.len());
            lines.push(patch.0.line);
        }
        lines.dedup();
        for line in &lines {
            let content = self.now(*line);
            self.touch(*line, || Touch::Alter(content.into()));
        }
        self.attacks.push(Attack { step, kind, lines, is_fetched: false });
    }

    pub(crate) fn take_touches(&mut self) -> Vec<(LineAddr, Touch)> {
        self.touches.as_mut().map(std::mem::take).unwrap_or_default()
    }

    /// What each line holds that was ever written or altered.
    pub(crate) fn lines(&self) -> BTreeMap<LineAddr, Line> {
        self.cells.iter().map(|(line, cell)| (*line, cell.now.into())).collect()
    }

    fn touch(&mut self, line: LineAddr, touch: impl FnOnce() -> Touch) {
        if let Some(touches) = &mut self.touches {
            touches.push((line, touch()));
        }
    }

    pub(crate) fn expose(&mut self, exposure: Exposure) {
        self.nonces += 1;
        if self.ledger.add(exposure, 0) {
            self.reuse.get_or_insert(exposure.nonce);
        }
    }

    pub(crate) fn checkpoint(&self) -> Checkpoint {
        Checkpoint(self.cells.clone(), self.log.len())
    }

    pub(crate) fn restore(&mut self, Checkpoint(cells, time): Checkpoint) {
        self.cells = cells;
        self.log.truncate(time);
    }

    fn check_power(&self) -> io::Result<()> {
        if self.is_power_off { Err(io::Error::other("the power has failed")) } else { Ok(()) }
    }

    fn count_fetch(&mut self) {
        for (before, step, operation) in std::mem::take(&mut self.waiting) {
            match before.checked_sub(1) {
                Some(before) => self.waiting.push((before, step, operation)),
                None => self.attack(step, &operation),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each recovery stores the whole tree again, so a log of every store would grow with the square of a run.
    #[test]
    fn the_log_grows_with_the_changes_and_not_with_what_is_stored_again() {
        let mut wire = Wire::default();
        for content in [1, 1, 1, 2, 2, 1] {
            for number in 0..10 {
                wire.write(LineAddr::from_number(number), &Line::from_words([content; 8])).unwrap();
            }
        }
        assert_eq!(wire.state().time(), 30);
    }
}
