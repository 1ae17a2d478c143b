//! Timing the steps of a [`StepLog`].

use sealmem_engine::{Backend, Observer, Stamp};

use super::Timer;
use crate::StepLog;

/// The timer's stamp for each of the latest steps, by the low sixteen bits of its number.
pub(super) type RecentStamps = [u64; 1 << u16::BITS];

impl Timer {
    /// Times the steps of `log`, as if it had observed them. It stands in for executing a batch, between
    /// [`begin`](Self::begin) and [`end`](Self::end). It must get every log of its memory, in order.
    pub fn play(&mut self, log: &StepLog) {
        let mut stamps = self.recent_stamps.take().unwrap_or_else(bytemuck::zeroed_box);
        if self.in_flight.is_some() {
            self.play_under_dataflow(log, &mut stamps);
        } else {
            Backend::fastest().run(
                #[inline(always)]
                || self.play_at_once(log, &mut stamps),
            );
        }
        self.recent_stamps = Some(stamps);
    }

    #[inline(always)]
    fn play_at_once(&mut self, log: &StepLog, ends: &mut RecentStamps) {
        let mut number = log.earlier as u16;
        for step in &log.steps {
            number = number.wrapping_add(1);
            let [first, second, third] = inputs(ends, number, step.inputs);
            let ready = first.max(second).max(third);
            ends[usize::from(number)] = step.with_event(
                #[inline(always)]
                |event| self.time(event, ready),
            );
        }
    }

    fn play_under_dataflow(&mut self, log: &StepLog, names: &mut RecentStamps) {
        let mut number = log.earlier as u16;
        for step in &log.steps {
            number = number.wrapping_add(1);
            let after = inputs(names, number, step.inputs).map(Stamp);
            names[usize::from(number)] = self.schedule(step.with_event(|event| event), &after).0;
        }
    }
}

/// The stamps of the steps that lie so far before step `number`.
#[inline(always)]
fn inputs(stamps: &mut RecentStamps, number: u16, steps_back: [u16; 3]) -> [u64; 3] {
    // No step back stands for no input.
    stamps[usize::from(number)] = Stamp::START.0;
    let stamp = |place: usize| stamps[usize::from(number.wrapping_sub(steps_back[place]))];
    [stamp(0), stamp(1), stamp(2)]
}
