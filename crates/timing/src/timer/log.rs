//! Timing the steps of a [`StepLog`].

use sealmem_engine::{Observer, Stamp};

use super::Timer;
use crate::StepLog;
use crate::step_log::slot_of;

/// The timer's stamp for each of the latest steps, by its slot.
pub(super) type RecentStamps = [u64; 1 << u16::BITS];

impl Timer {
    /// Times the steps of `log`, as if it had observed them. It stands in for executing a batch, between
    /// [`begin`](Self::begin) and [`end`](Self::end). It must get every log of its memory, in order.
    pub fn play(&mut self, log: &StepLog) {
        let mut stamps = self.recent_stamps.take().unwrap_or_else(bytemuck::zeroed_box);
        if self.in_flight.is_some() {
            self.play_under_dataflow(log, &mut stamps);
        } else {
            self.backend.run(
                #[inline(always)]
                || self.play_at_once(log, &mut stamps),
            );
        }
        self.recent_stamps = Some(stamps);
    }

    #[inline(always)]
    fn play_at_once(&mut self, log: &StepLog, ends: &mut RecentStamps) {
        for (number, step) in (log.earlier + 1..).zip(&log.steps) {
            // Each kind of step fetches its own inputs, so that the CPU can learn which of those loads must wait.
            let end = step.with_event(
                #[inline(always)]
                |event| {
                    let [first, second, third] = inputs(ends, step.inputs);
                    self.time(event, first.max(second).max(third))
                },
            );
            ends[usize::from(slot_of(number))] = end;
        }
    }

    fn play_under_dataflow(&mut self, log: &StepLog, names: &mut RecentStamps) {
        for (number, step) in (log.earlier + 1..).zip(&log.steps) {
            let after = inputs(names, step.inputs).map(Stamp);
            let name = self.schedule(step.with_event(|event| event), &after);
            names[usize::from(slot_of(number))] = name.0;
        }
    }
}

#[inline(always)]
fn inputs(stamps: &RecentStamps, slots: [u16; 3]) -> [u64; 3] {
    let stamp = |place: usize| stamps[usize::from(slots[place])];
    [stamp(0), stamp(1), stamp(2)]
}
