//! Deciding what survived in a memory that recovery has accepted.

use std::collections::BTreeSet;

use sealmem_engine::{Chip, LINE_BYTES, Line, LineAddr, PAGE_BYTES, SecureMemory, Store};

use super::fault::Fault;
use super::journal::{Journal, Moment};
use super::observer::RecoveryObserver;
use super::unread::Unread;
use super::writes::Rank;
use crate::Error;
use crate::history::{Misread, Version};
use crate::ledger::{Exposure, Ledger};

/// After a recovery, the lines of this many writes before the cut are written again, and of as many
/// after it. So is each whose last write repeated an earlier content. Any other that read back right has
/// not lost its counter, so it cannot repeat a pad.
const WRITES_AROUND: usize = 16;
const LINES_PER_PAGE: u64 = PAGE_BYTES / LINE_BYTES as u64;

/// What the memory must hold at one point after another.
#[derive(Debug)]
pub(super) struct Judge<'a> {
    journal: &'a Journal,
    changes: usize,
    now: Moment,
    /// The last acknowledged write to each line, by its rank.
    latest: Vec<usize>,
    unread: Unread,
    /// The lines that were read back since they were last written again, and whose reads prove nothing.
    unproven: BTreeSet<Rank>,
    /// A write that the last check saw in memory before it was acknowledged.
    pub(super) landed: Version,
    /// Whether a line has been seen to depend on more than its own ciphertext, MAC and path. Then all are read back.
    has_hidden_inputs: bool,
}

impl<'a> Judge<'a> {
    pub(super) fn new(journal: &'a Journal) -> Self {
        let manifest = journal.start.layout().manifest();
        Self {
            journal,
            changes: 0,
            now: Moment::default(),
            latest: Vec::new(),
            unread: Unread::default(),
            unproven: BTreeSet::new(),
            landed: None,
            has_hidden_inputs: manifest.has_own_protection()
                && !(manifest.regions.is_empty() && manifest.registers.is_empty()),
        }
    }

    /// Moves on to the point after `changes` changes, which must not be behind it. Says whether that promises anything
    /// besides the write that was seen to have `landed`.
    pub(super) fn advance(&mut self, changes: usize, landed: Version) -> bool {
        let now = self.journal.moment(changes);
        let mut promises_more = false;
        for write in self.now.acknowledged..now.acknowledged {
            let rank = self.journal.writes.rank(write);
            match self.latest.get_mut(rank) {
                Some(latest) => *latest = write,
                None => self.latest.push(write),
            }
            self.unread.ranks.insert(rank);
            promises_more |= landed != Some(write) || self.journal.writes.is_repeat(write);
        }
        self.changes = changes;
        self.now = now;
        promises_more
    }

    /// Reads back all that was written and goes on writing. `earlier` is what was exposed by a recovery that was cut off.
    pub(super) fn check_all(
        &mut self,
        memory: &mut SecureMemory<impl Store, RecoveryObserver>,
        earlier: &[(Exposure, usize)],
    ) -> Result<Option<Fault>, Error> {
        for rank in 0..self.latest.len() {
            if let Some(fault) = self.read(memory, self.journal.writes.line(self.latest[rank]))? {
                return Ok(Some(fault));
            }
        }
        let repeats =
            self.latest.iter().copied().filter(|write| self.journal.writes.is_repeat(*write));
        self.finish(memory, repeats.collect(), earlier)
    }

    /// As [`check_all`](Self::check_all), when only the lines `changed` of the store and the
    /// registers of `chip` differ from the last check.
    pub(super) fn check_changes(
        &mut self,
        memory: &mut SecureMemory<impl Store, RecoveryObserver>,
        chip: &Chip,
        changed: &[LineAddr],
    ) -> Result<Option<Fault>, Error> {
        let writes = &self.journal.writes;
        self.landed = None;
        if self.has_hidden_inputs {
            return self.check_all(memory, &[]);
        }
        self.unread.note(writes, chip, changed);
        // A line that fails stays unread, so that it fails at the next point too.
        while let Some(&rank) = self.unread.ranks.first() {
            if let Some(&write) = self.latest.get(rank) {
                if let Some(fault) = self.read(memory, writes.line(write))? {
                    return Ok(Some(fault));
                }
                if writes.is_repeat(write) {
                    self.unproven.insert(rank);
                }
            }
            self.unread.ranks.pop_first();
        }
        self.has_hidden_inputs |= memory.observer().has_read_other_lines;
        let repeats = self.unproven.iter().map(|rank| self.latest[*rank]).collect();
        let fault = self.finish(memory, repeats, &[])?;
        if fault.is_none() {
            self.unproven.clear();
        }
        Ok(fault)
    }

    /// Runs the checks that follow the reading back: it writes more, and looks for a repeated
    /// nonce. The lines of the writes `repeats` are written again.
    fn finish(
        &mut self,
        memory: &mut SecureMemory<impl Store, RecoveryObserver>,
        repeats: Vec<usize>,
        earlier: &[(Exposure, usize)],
    ) -> Result<Option<Fault>, Error> {
        // It goes by the last change and not by the moment, so that points with the same state are judged alike.
        let begun =
            self.changes.checked_sub(1).map_or(0, |last| self.journal.steps[last].before.begun);
        let around = begun.saturating_sub(WRITES_AROUND)
            ..self.journal.writes.len().min(begun + WRITES_AROUND);
        let lines: Vec<_> =
            around.chain(repeats).map(|write| self.journal.writes.line(write)).collect();
        let fault = match self.read_rest_of_page(memory, begun)? {
            None => self.rewrite_and_read_back(memory, &lines)?,
            fault => fault,
        };
        Ok(fault.or_else(|| self.find_reuse(earlier.iter().chain(&memory.observer().exposures))))
    }

    /// Reads the other lines in the page of the last write that has `begun`. That write may be in
    /// flight, or may have re-encrypted lines that were never written.
    fn read_rest_of_page(
        &mut self,
        memory: &mut SecureMemory<impl Store, RecoveryObserver>,
        begun: usize,
    ) -> Result<Option<Fault>, Error> {
        let Some(last) = begun.checked_sub(1).map(|write| self.journal.writes.line(write)) else {
            return Ok(None);
        };
        let page = LineAddr::from_number(last.number() / LINES_PER_PAGE * LINES_PER_PAGE);
        for line in (0..LINES_PER_PAGE).map(|index| page.plus(index)) {
            if self.acknowledged(line).is_none()
                && let Some(fault) = self.read(memory, line)?
            {
                return Ok(Some(fault));
            }
        }
        Ok(None)
    }

    fn acknowledged(&self, line: LineAddr) -> Version {
        self.latest.get(self.journal.writes.rank_of(line)?).copied()
    }

    fn read(
        &mut self,
        memory: &mut SecureMemory<impl Store, RecoveryObserver>,
        line: LineAddr,
    ) -> Result<Option<Fault>, Error> {
        if self.journal.start.layout().is_volatile(line) {
            let is_wrong = |content: &Line| (*content != Line::ZERO).then_some(Fault::Wrong(line));
            return Fault::of_read(memory, line, is_wrong);
        }
        let writes = &self.journal.writes;
        let acknowledged = self.acknowledged(line);
        let unacknowledged = self.now.acknowledged..self.now.begun;
        let in_flight: Vec<_> =
            unacknowledged.filter(|write| writes.line(*write) == line).collect();
        Fault::of_read(memory, line, |content| {
            match writes.history.judge(acknowledged, &in_flight, 0, content.as_bytes()) {
                Ok(version) if version == acknowledged => None,
                Ok(version) => {
                    self.landed = version;
                    None
                }
                Err(Misread::Stale(_)) => acknowledged.map(|write| Fault::Lost { write }),
                Err(Misread::Foreign) => Some(Fault::Wrong(line)),
            }
        })
    }

    /// Writes to `lines` what the run never did, flushes so that every node leaves the chip, and reads it back.
    fn rewrite_and_read_back(
        &self,
        memory: &mut SecureMemory<impl Store, RecoveryObserver>,
        lines: &[LineAddr],
    ) -> Result<Option<Fault>, Error> {
        let fresh = |line: LineAddr| {
            Line::from_words([!line.number(), self.changes as u64, 1, 2, 3, 5, 8, 13])
        };
        let written =
            lines.iter().try_for_each(|line| memory.write(line.address(), fresh(*line).as_bytes()));
        match written.and_then(|()| memory.flush()) {
            // Narrow counters run out with no crash too.
            Err(sealmem_engine::Error::Exhausted { .. }) => return Ok(None),
            Err(error) => return Fault::alarm(error).map(Some),
            Ok(()) => {}
        }
        let check = |&line: &LineAddr| {
            Fault::of_read(memory, line, |content| {
                (*content != fresh(line)).then_some(Fault::Wrong(line))
            })
        };
        lines.iter().map(check).find_map(Result::transpose).transpose()
    }

    fn find_reuse<'b>(
        &self,
        exposures: impl Iterator<Item = &'b (Exposure, usize)>,
    ) -> Option<Fault> {
        let journal = self.journal;
        let mut since = Ledger::default();
        let before =
            journal.reuse.filter(|(_, point)| *point <= self.changes).map(|(nonce, _)| nonce);
        let mut exposures = exposures.map(|(exposure, _)| *exposure);
        let after = exposures.find(|exposure| {
            journal.ledger.clashes(*exposure, self.changes) || since.add(*exposure, 0)
        });
        before.or(after.map(|exposure| exposure.nonce)).map(Fault::Reuse)
    }
}
