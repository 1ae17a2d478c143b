//! Attacks on a memory whose power is off: the SCUE paper's three, and any of the oracle's. Its adversary makes them all.

use std::collections::BTreeMap;
use std::ops::Range;

use rustc_hash::FxHashSet;
use sealmem_engine::{LINE_BYTES, Layout, Line, LineAddr, Role, SparseStore};
use serde::Serialize;

use super::journal::Journal;
use crate::Property;
use crate::adversary::{Adversary, Bytes, Recording, Targets, describe, places_in};
use crate::rng::SeededRng;
use crate::step::{Age, Extent, Roles, Tamper};

/// Half of all attacks aim at one of this many last writes, which a stop-loss has not yet stored.
const RECENT_WRITES: usize = 4;
/// How many written lines are tried for one under the same root counter as another.
const TRIES: usize = 8;

/// What an adversary does while the power is off. A page is all the lines under one leaf.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Attack {
    /// Advances a counter in a stored leaf.
    RollForward,
    /// Puts back an earlier state of a page: its lines, its leaf, and the MACs of all of them.
    Rollback,
    /// Rolls a page back, and a leaf under the same root counter forward by as many writes, so that
    /// the sum looks right.
    BackAndForward,
    /// Any that [the oracle](crate::Oracle) makes on one line: a flip, a splice or a replay of its data, its MAC, any
    /// part of its path, or the scheme's own regions.
    Any,
}

/// What an attack has done.
#[derive(Default)]
pub(super) struct Tampered {
    /// Each line that it altered, with its new content.
    pub(super) lines: BTreeMap<LineAddr, Line>,
    /// In words that follow "an adversary".
    pub(super) description: String,
}

impl Attack {
    /// Every attack.
    pub const ALL: &[Self] = &[Self::RollForward, Self::Rollback, Self::BackAndForward, Self::Any];

    /// Its name in reports.
    pub const fn name(self) -> &'static str {
        match self {
            Self::RollForward => "roll-forward",
            Self::Rollback => "roll-back",
            Self::BackAndForward => "both",
            Self::Any => "any",
        }
    }

    /// Works out the attack on `store`, after `changes` changes of `journal`. It gives nothing if there was nothing to alter.
    pub(super) fn make(
        self,
        journal: &Journal,
        changes: usize,
        store: &SparseStore,
        rng: &mut SeededRng,
    ) -> Option<Tampered> {
        let layout = journal.start.layout();
        let mut target =
            TamperedStore { journal, layout, changes, store, tampered: Tampered::default() };
        let write = target.choose_write(rng)?;
        let line = journal.writes.line(write);
        if !layout.is_data(line.address()) {
            return None;
        }
        let moves = match self {
            Self::RollForward => vec![Tamper::Advance { line, level: 0, times: 1 }],
            Self::Rollback => vec![target.roll_back(line)],
            Self::BackAndForward => vec![target.roll_back(line), target.compensate_for(write, rng)],
            Self::Any => {
                let other = Some(journal.writes.line(target.choose_write(rng)?));
                let other = other.filter(|other| layout.is_data(other.address())).unwrap_or(line);
                let kind = rng.pick(&[
                    Property::Spoof,
                    Property::Splice,
                    Property::Replay,
                    Property::Replay,
                ]);
                target.targets(line).draw(rng, kind, [line, other], 1)
            }
        };
        let mut descriptions = Vec::new();
        for tamper in &moves {
            descriptions.extend(target.tamper(*tamper, write));
        }
        // The paper's attack in two moves is not made with one.
        let fewest = if self == Self::Any { 1 } else { moves.len() };
        (descriptions.len() >= fewest)
            .then(|| Tampered { description: descriptions.join(", and "), ..target.tampered })
    }
}

/// A store whose power is off, with what the adversary has done to it so far.
struct TamperedStore<'a> {
    journal: &'a Journal,
    layout: &'a Layout,
    /// How many changes came before the power failed.
    changes: usize,
    store: &'a SparseStore,
    tampered: Tampered,
}

impl TamperedStore<'_> {
    /// One of the acknowledged writes, and half of the time one of the last few.
    fn choose_write(&self, rng: &mut SeededRng) -> Option<usize> {
        let count = self.journal.moment(self.changes).acknowledged;
        let among = if rng.chance(50) { count.min(RECENT_WRITES) } else { count };
        count.checked_sub(1 + rng.below(among as u64) as usize)
    }

    fn targets(&self, line: LineAddr) -> Targets {
        let regions = (0..self.layout.manifest().regions.len() as u8).map(Role::Region);
        let roles = places_in(self.layout, line).into_iter().map(|place| place.role).chain(regions);
        Targets { roles: roles.collect(), is_small: false }
    }

    /// Puts back the page of `line`, or with no leaves the line and its MAC.
    fn roll_back(&self, line: LineAddr) -> Tamper {
        let extent = match self.layout.design() {
            Some(_) => Extent::Subtree { line, level: 0 },
            None => Extent::Path { line, roles: Roles::of(Role::Mac).and_below() },
        };
        Tamper::Restore { extent, age: Age::Snapshot(1) }
    }

    /// Hides a rollback from the root's sum. It advances another leaf under the same root counter,
    /// once for each write that the page has had from write `undone` on.
    fn compensate_for(&self, undone: usize, rng: &mut SeededRng) -> Tamper {
        let writes = &self.journal.writes;
        let arity = self.layout.design().map_or(1, |design| design.counters.format().arity());
        let page_of = |line: LineAddr| {
            line.address().wrapping_sub(*self.layout.data().start()) / (arity * LINE_BYTES) as u64
        };
        let line = writes.line(undone);
        let acknowledged = self.journal.moment(self.changes).acknowledged;
        let begun = self.journal.begun_at.partition_point(|begun| *begun < self.changes);
        let since = undone..begun.max(acknowledged);
        let lost = since.filter(|write| page_of(writes.line(*write)) == page_of(line)).count();

        let root_of = |line: LineAddr| self.layout.locate(line.address()).pop();
        let other = (0..TRIES)
            .map(|_| writes.line(rng.below(acknowledged as u64) as usize))
            .find(|other| page_of(*other) != page_of(line) && root_of(*other) == root_of(line));
        Tamper::Advance { line: other.unwrap_or(line), level: 0, times: lost as u32 }
    }

    /// Makes one move, whose snapshot is from just before write `undone`. Says what it did, if it altered anything.
    fn tamper(&mut self, tamper: Tamper, undone: usize) -> Option<String> {
        let first = LineAddr::containing(*self.layout.data().start()).number();
        let adversary = Adversary {
            layout: Some(self.layout),
            data: first..first + self.layout.data_bytes() / LINE_BYTES as u64,
            locate: &|line| places_in(self.layout, line),
            time_of_snapshot: &|_| self.journal.begun_at[undone],
            store: self,
        };
        let operation = adversary.plan(tamper);
        let mut lines = Vec::new();
        for patch in operation.patches(self) {
            let mut content = self.now(patch.0.line);
            patch.apply(&mut content);
            self.tampered.lines.insert(patch.0.line, content.into());
            lines.push(patch.0.line);
        }
        lines.dedup();
        let description = describe(tamper, &lines, &self.layout.manifest().regions);
        let when = match tamper {
            Tamper::Restore { age: Age::Snapshot(_), .. } => {
                format!(", from before write {}", undone + 1)
            }
            _ => String::new(),
        };
        (!lines.is_empty()).then(|| description + &when)
    }
}

impl Recording for TamperedStore<'_> {
    fn now(&self, line: LineAddr) -> Bytes {
        *self.tampered.lines.get(&line).unwrap_or(self.store.get(line)).as_bytes()
    }

    fn past(&self, line: LineAddr, time: usize) -> impl Iterator<Item = &Bytes> {
        self.journal.past(line, time.min(self.changes)).chain([&Line::ZERO]).map(Line::as_bytes)
    }

    fn lines_within(&self, numbers: Range<u64>) -> impl Iterator<Item = LineAddr> {
        self.journal.lines_within(numbers)
    }

    fn newest_first(&self, numbers: Range<u64>, count: usize) -> Vec<LineAddr> {
        // A region of a few lines may have been written millions of times.
        let count = self.lines_within(numbers.clone()).take(count).count();
        let mut seen = FxHashSet::default();
        let lines = self.journal.region_writes(self.changes).iter().rev().map(|(_, line)| *line);
        lines
            .filter(|line| numbers.contains(&line.number()) && seen.insert(*line))
            .take(count)
            .collect()
    }
}
