//! Watching a recovery, and the memory after it.

use sealmem_engine::{Direction, Event, LineAddr, Observer, Persist, PoweredOff, Role};

use super::scratch::ScratchStore;
use crate::ledger::{BusMonitor, Exposure};

/// What a recovery changed and exposed, and then the memory after it.
#[derive(Debug, Default)]
pub(super) struct RecoveryObserver {
    monitor: BusMonitor,
    /// The line of the read in progress, and how many lines of MACs that has fetched.
    reading: Option<(LineAddr, u32)>,
    /// Whether a read has fetched the data or the MACs of other lines, as for parity.
    pub(super) has_read_other_lines: bool,
    /// How many changes there were.
    pub(super) count: usize,
    /// The changes themselves, if they are wanted.
    pub(super) changes: Option<Vec<Persist>>,
    /// The lines that left the chip, each with the number of the change that exposed it, from 1.
    pub(super) exposures: Vec<(Exposure, usize)>,
}

impl RecoveryObserver {
    /// All that the recovery of `machine` changes and exposes: nothing, if it fails.
    pub(super) fn of_recovery(machine: PoweredOff<ScratchStore<'_>>) -> Self {
        let observer = Self { changes: Some(Vec::new()), ..Self::default() };
        machine
            .recover_unguarded(observer)
            .map(|(memory, _)| memory.into_parts().1)
            .unwrap_or_default()
    }
}

impl Observer for RecoveryObserver {
    const JOURNALS: bool = true;

    #[inline(always)]
    fn observe(&mut self, event: Event) {
        self.monitor.observe(event);
        match (event, &mut self.reading) {
            (Event::Request { direction: Direction::Read, line }, reading) => {
                *reading = Some((line, 0))
            }
            (Event::Done, reading) => *reading = None,
            (Event::Transfer { role: Role::Data, line, .. }, Some((own, _))) => {
                self.has_read_other_lines |= line != *own
            }
            (Event::Transfer { role: Role::Mac, .. }, Some((_, macs))) => {
                *macs += 1;
                self.has_read_other_lines |= *macs > 1;
            }
            _ => {}
        }
    }

    fn persist(&mut self, change: &Persist) {
        self.count += 1;
        if let Some(changes) = &mut self.changes {
            changes.push(change.clone());
        }
        self.monitor.persist(change, |exposure| self.exposures.push((exposure, self.count)));
    }
}
