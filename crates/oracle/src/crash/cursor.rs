//! The persistent state at one point after another.

use std::collections::BTreeMap;

use sealmem_engine::{
    Chip, IncrementalRecovery, Line, LineAddr, Persist, PoweredOff, SparseStore, Store,
};

use super::journal::Journal;
use super::scratch::ScratchStore;
use crate::Error;

/// The persistent state at the current point. It is kept twice: with the power on for the long way,
/// and with it off for the short way.
pub(super) struct Cursor<'a> {
    journal: &'a Journal,
    /// How many changes have been made.
    pub(super) changes: usize,
    chip: Chip,
    store: SparseStore,
    /// The same once the write queue has drained, and the lines that it held.
    pub(super) drained_chip: Chip,
    pub(super) drained_store: IncrementalRecovery,
    queued: BTreeMap<LineAddr, Line>,
}

impl<'a> Cursor<'a> {
    pub(super) fn new(journal: &'a Journal) -> Self {
        Self {
            journal,
            changes: 0,
            chip: journal.start.clone(),
            store: SparseStore::new(),
            drained_chip: journal.start.clone(),
            drained_store: IncrementalRecovery::new(journal.start.layout().clone()),
            queued: BTreeMap::new(),
        }
    }

    /// Moves on to the point after `changes` changes, which must not be behind it. Says whether a power cut there leaves
    /// another state than at the last.
    pub(super) fn advance(&mut self, changes: usize) -> Result<bool, Error> {
        let mut touched = Vec::from_iter(self.queued.keys().copied());
        for step in &self.journal.steps[self.changes..changes] {
            self.chip.apply(&step.change, &mut self.store)?;
            match &step.change {
                Persist::Commit(group) => touched.extend(group.lines.iter().map(|(line, _)| *line)),
                Persist::Drain { line, .. } => touched.push(*line),
                _ => {}
            }
        }
        self.changes = changes;

        let (chip, queued) = PoweredOff::new(self.chip.clone(), BTreeMap::new()).into_parts();
        let mut differs = chip.registers() != self.drained_chip.registers();
        let stored = touched
            .iter()
            .filter(|line| !queued.contains_key(line))
            .map(|line| (line, self.store.get(*line)));
        for (line, content) in stored.chain(&queued) {
            if self.drained_store.store().get(*line) != content {
                self.drained_store.write(*line, content).map_err(Error::Host)?;
                differs = true;
            }
        }
        self.drained_chip = chip;
        self.queued = queued;
        Ok(differs)
    }

    /// The machine with its power cut here, and cut again after the first `changes` of its recovery. It leaves no trace.
    pub(super) fn cut(
        &mut self,
        changes: &[Persist],
    ) -> Result<PoweredOff<ScratchStore<'_>>, Error> {
        cut_again(PoweredOff::new(self.chip.clone(), ScratchStore::new(&mut self.store)), changes)
    }

    /// As [`cut`](Self::cut), but the machine takes over the cursor's store.
    pub(super) fn into_machine(self, changes: &[Persist]) -> Result<PoweredOff, Error> {
        cut_again(PoweredOff::new(self.chip, self.store), changes)
    }
}

fn cut_again<S: Store>(
    machine: PoweredOff<S>,
    changes: &[Persist],
) -> Result<PoweredOff<S>, Error> {
    let (mut chip, mut store) = machine.into_parts();
    changes.iter().try_for_each(|change| chip.apply(change, &mut store))?;
    Ok(PoweredOff::new(chip, store))
}
