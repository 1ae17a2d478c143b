//! Osiris: finding each line's counter by trying the few that its stored leaf can be behind.

use std::ops::Range;

use integrity_tree::{Advance, CounterFormat, Error, Placement};
use mee_core::Suite;
use rayon::prelude::*;

use super::tools::Tools;
use super::written::Written;
use crate::{
    Bus, Line, LineAddr, MacTable, NodeSet, Nonce, Observer, Probe, Role, Store, TagSite,
    ensure_threads,
};

/// About 2 MiB are read before they are checked, so that they are still in the host's caches.
const LINES_PER_BATCH: usize = 32 << 10;
/// Fewer are not worth handing to another thread.
const LINES_PER_TASK: usize = 2 << 10;

/// What a search did.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Tries {
    /// The lines that the host looked at.
    pub(super) lines: u64,
    /// The tags that it computed for them.
    pub(super) tags: u64,
}

impl<S: Store, O: Observer> Tools<'_, S, O> {
    /// Brings `leaves` up to date, and adds those that were never stored. One whose overflow is on record is up to
    /// date already.
    pub(super) fn search(&mut self, leaves: &mut NodeSet) -> Result<Tries, Error> {
        if leaves.level() != 0 {
            return Err(Error::Misuse("searched for counters in nodes that are not leaves"));
        }
        let format = self.tree()?.design().counters.format();
        let mut found = self.candidates(leaves)?;
        let tries = if self.layout.manifest().has_own_protection() {
            self.search_by_asking(format, &mut found)?
        } else {
            self.search_in_batches(format, &mut found)?
        };
        *leaves = NodeSet::new(0, leaves.indices(), format.blank(), found).all_changed();
        Ok(tries)
    }

    /// Counts a search of `leaves`, with the blank lines that only the host could skip.
    pub(super) fn count_search(&mut self, leaves: &NodeSet, tries: Tries) -> Result<(), Error> {
        let arity = self.tree()?.design().counters.format().arity();
        let covered = lines_under(&leaves.indices(), arity, self.lines.count);
        let blank_lines = covered.end - covered.start - tries.lines;
        self.held.cost.add_search(self.layout, self.stop_loss, tries, blank_lines);
        Ok(())
    }

    /// The stored `leaves`, and a blank one for any other in their range that has data beneath it.
    pub(super) fn candidates(&self, leaves: &NodeSet) -> Result<Written, Error> {
        let format = self.tree()?.design().counters.format();
        let covered = lines_under(&leaves.indices(), format.arity(), self.lines.count);
        let data = Placement::contiguous(self.lines.first);
        let with_data = data.written(self.bus.store(), covered, format.arity() as u64);
        let mut found: Written = leaves.nodes().collect();
        found.extend(with_data.map(|index| (index, format.blank())));
        // The sort is stable, so a stored leaf comes before its blank twin, and is kept.
        found.sort_by_key(|(index, _)| *index);
        found.dedup_by_key(|(index, _)| *index);
        Ok(found)
    }

    /// For the engine's own tags, which it checks many at a time and on all threads.
    fn search_in_batches(
        &mut self,
        format: &dyn CounterFormat,
        leaves: &mut Written,
    ) -> Result<Tries, Error> {
        let lines = &*self.lines;
        let tags = lines.tags.ok_or(Error::Misuse("searched for counters, and has no MACs"))?;
        let search = Search {
            format,
            tags,
            first: lines.first,
            count: lines.count,
            suite: &lines.suite,
            stop_loss: self.stop_loss,
        };
        let arity = format.arity();
        let current = self.record.map(|record| record.leaf);
        let mut total = Tries::default();
        let mut data = Vec::new();
        for batch in leaves.chunks_mut(LINES_PER_BATCH.div_ceil(arity)) {
            data.resize(batch.len() * arity, Tagged::default());
            for ((index, _), data) in batch.iter().zip(data.chunks_mut(arity)) {
                search.fetch(self.bus, *index, data)?;
            }
            for tries in search.catch_up_all(batch, &data, current) {
                let tries = tries?;
                total.lines += tries.lines;
                total.tags += tries.tags;
            }
        }
        Ok(total)
    }

    /// For a data path of the scheme's own, which is asked about one line and one counter at a time.
    fn search_by_asking(
        &mut self,
        format: &dyn CounterFormat,
        leaves: &mut Written,
    ) -> Result<Tries, Error> {
        let mut tries = Tries::default();
        let current = self.record.map(|record| record.leaf);
        for (index, leaf) in leaves.iter_mut().filter(|(index, _)| current != Some(*index)) {
            let covered = lines_under(&(*index..*index + 1), format.arity(), self.lines.count);
            for (slot, line) in covered.enumerate() {
                let line = self.lines.first.plus(line);
                tries.tags += self.catch_up_line(format, leaf, slot, line)?;
                tries.lines += 1;
            }
        }
        Ok(tries)
    }

    /// Advances the counter in `slot` of `leaf` to the one that `line` is under, and gives how many were tried.
    fn catch_up_line(
        &mut self,
        format: &dyn CounterFormat,
        leaf: &mut Line,
        slot: usize,
        line: LineAddr,
    ) -> Result<u64, Error> {
        let mut trial = *leaf;
        let mut tried = 0;
        for _ in 0..self.stop_loss {
            if let Some(counter) = format.counter(&trial, slot) {
                tried += 1;
                if self.ask(line, counter)? {
                    *leaf = trial;
                    return Ok(tried);
                }
            }
            if format.advance(&mut trial, slot) != Advance::Stepped {
                break;
            }
        }
        match format.counter(leaf, slot) {
            Some(_) => Err(Error::Mismatch { role: Role::Data, line }),
            None => Ok(tried),
        }
    }
}

/// The data lines beneath `leaves`, of the `count` that there are. The last leaf may have slots to spare.
pub(super) fn lines_under(leaves: &Range<u64>, arity: usize, count: u64) -> Range<u64> {
    let first_line = |leaf: u64| leaf.saturating_mul(arity as u64).min(count);
    first_line(leaves.start)..first_line(leaves.end)
}

/// A data line and its tag, as memory holds them.
#[derive(Clone, Copy, Default, PartialEq)]
struct Tagged {
    line: Line,
    word: u64,
}

struct Search<'a> {
    format: &'a dyn CounterFormat,
    tags: MacTable,
    first: LineAddr,
    count: u64,
    suite: &'a Suite,
    stop_loss: u64,
}

impl Search<'_> {
    /// The data lines that leaf `index` covers.
    fn covered(&self, index: u64) -> Range<u64> {
        lines_under(&(index..index + 1), self.format.arity(), self.count)
    }

    /// Reads the lines of a leaf, and the tag of each.
    fn fetch(
        &self,
        bus: &mut Bus<impl Store, impl Observer>,
        leaf: u64,
        data: &mut [Tagged],
    ) -> Result<(), Error> {
        let is_side_band = self.tags.site() == TagSite::SideBand;
        let mut holder = Line::ZERO;
        let mut held = None;
        for (index, tagged) in self.covered(leaf).zip(data) {
            let (address, word) = self.tags.locate(index);
            if held.replace(address) != Some(address) {
                if is_side_band {
                    bus.read_side_band(address, &mut holder)?;
                } else {
                    bus.read(Role::Mac, address, &mut holder)?;
                }
            }
            let line = self.first.plus(index);
            bus.read(Role::Data, line, &mut tagged.line)?;
            tagged.word = holder.word(word);
            if is_side_band {
                bus.probe(|| Probe::SideWord { line, word: tagged.word });
            }
        }
        Ok(())
    }

    /// Catches each of `leaves` up with its `data`, but for the leaf `current`.
    fn catch_up_all(
        &self,
        leaves: &mut [(u64, Line)],
        data: &[Tagged],
        current: Option<u64>,
    ) -> Vec<Result<Tries, Error>> {
        let arity = self.format.arity();
        ensure_threads();
        let tasks = leaves.par_iter_mut().zip(data.par_chunks(arity));
        let tasks = tasks.with_min_len(LINES_PER_TASK.div_ceil(arity));
        let behind = tasks.filter(|((index, _), _)| current != Some(*index));
        behind.map(|((index, leaf), data)| self.catch_up(*index, leaf, data)).collect()
    }

    /// Advances each counter of `leaf` to the one that its line's tag was made under. "Never written"
    /// needs no tag, so it is the last candidate, and only the root's check can refute it.
    ///
    /// All the lines take each step together, so that their tags are computed in batches.
    fn catch_up(&self, index: u64, leaf: &mut Line, data: &[Tagged]) -> Result<Tries, Error> {
        let format = self.format;
        let covered = self.covered(index);
        let address = |slot: usize| self.first.plus(covered.start + slot as u64);
        let is_blank =
            |slot: usize| data[slot] == Tagged::default() && format.counter(leaf, slot).is_none();
        let mut unknown: Vec<_> =
            (0..covered.clone().count()).filter(|slot| !is_blank(*slot)).collect();
        let mut tries = Tries { lines: unknown.len() as u64, ..Tries::default() };
        let mut trial = *leaf;
        let mut claims = Vec::new();
        let mut verdicts = Vec::new();
        for steps in 0..self.stop_loss {
            let counter = |slot: usize| format.counter(&trial, slot);
            let claim = |&slot: &usize| {
                Some((Nonce::new(address(slot), counter(slot)?), &data[slot].line, data[slot].word))
            };
            claims.clear();
            claims.extend(unknown.iter().filter_map(claim));
            self.suite.matches_batch(&claims, |verdict| verdicts.push(verdict));
            tries.tags += claims.len() as u64;

            let mut verdicts = verdicts.drain(..);
            unknown.retain(|&slot| {
                let is_found = counter(slot).is_some() && verdicts.next() == Some(true);
                if is_found {
                    for _ in 0..steps {
                        format.advance(leaf, slot);
                    }
                }
                !is_found
            });
            if unknown.is_empty() {
                break;
            }
            unknown.iter().for_each(|slot| self.step(&mut trial, *slot));
        }
        match unknown.iter().find(|slot| format.counter(leaf, **slot).is_some()) {
            Some(slot) => Err(Error::Mismatch { role: Role::Data, line: address(*slot) }),
            None => Ok(tries),
        }
    }

    /// Advances a counter, unless that would overflow it, which would have stored its leaf.
    fn step(&self, leaf: &mut Line, slot: usize) {
        let before = *leaf;
        if self.format.advance(leaf, slot) != Advance::Stepped {
            *leaf = before;
        }
    }
}
