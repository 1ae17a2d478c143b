//! Runs that are aimed at a scheme's [mechanisms](super::mechanisms) and buffers, which random runs seldom reach.

use super::search::Search;
use crate::Error;
use crate::generate::Run;
use crate::step::Step;

/// About how many requests are spent on each mechanism, in runs that end with attacks or crashes.
const REQUESTS: u64 = 2000;
const MOST_RUNS: u64 = 16;
const STREAM_LINES: u64 = 300;

impl Search<'_> {
    /// Triggers each mechanism, first alone and then followed by attacks or crashes. Random runs
    /// grow from these.
    pub(super) fn reach_mechanisms(&mut self) -> Result<(), Error> {
        for trigger in self.mechanisms.iter().filter_map(|mechanism| mechanism.trigger.as_ref()) {
            let requests: u64 = trigger.steps.iter().map(|step| step.lines_served()).sum();
            let runs = self.share_of(MOST_RUNS.min(REQUESTS / requests.max(1)));
            for run in 0..=runs {
                if self.is_done() {
                    return Ok(());
                }
                let run = if run == 0 {
                    trigger.clone()
                } else {
                    trigger.with_faults(&mut self.rng, self.property)
                };
                self.effort.directed += 1;
                self.play_and_keep(run)?;
            }
            if self.is_for_crashes() && trigger.config.may_crash && runs > 0 {
                self.sweep(trigger)?;
            }
        }
        Ok(())
    }

    /// Streams through hundreds of lines, of leaves and of their parents, which fills any buffer that a scheme keeps of those.
    pub(super) fn fill_buffers(&mut self) -> Result<(), Error> {
        let config = &self.machines.plain;
        for stride in [1].iter().chain(&config.spans).take(3) {
            let count = self.share_of(STREAM_LINES).min(config.harness.lines / stride);
            let lines: Vec<_> = (0..count).map(|index| config.line(index * stride)).collect();
            if count > 1 && !self.is_done() {
                let steps = lines.iter().map(|line| Step::write(*line, 1)).collect();
                let stream = Run { config: config.clone(), lines, steps }
                    .with_faults(&mut self.rng, self.property);
                self.effort.directed += 1;
                self.play_and_keep(stream)?;
            }
        }
        Ok(())
    }
}
