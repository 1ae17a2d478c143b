//! Cutting the power at every point of a run, and very often.

use super::search::Search;
use crate::execution::Execution;
use crate::generate::Run;
use crate::step::{Age, Extent, Step, Tamper};
use crate::{Error, Property};

/// A sweep ends early after so much [work](Execution::work).
const WORK_PER_SWEEP: u64 = 60_000;
/// The writes in a burst, which are enough to overflow a minor counter of three bits.
const WRITES_IN_BURST: usize = 9;
const CRASHES: u64 = 300;

impl Search<'_> {
    /// Cuts the power at every point of each call of an honest run, from its last call back. For `rollback`, each part of
    /// the path of the call's line then goes back in turn.
    pub(super) fn sweep(&mut self, run: &Run) -> Result<(), Error> {
        let ending = run.ending(&mut self.rng, self.property);
        let most_work = self.work + WORK_PER_SWEEP;
        for (place, call) in run.steps.iter().enumerate().rev() {
            let line = call.request().map_or(run.lines[0], |request| request.first_line());
            let restore =
                |roles| Tamper::Restore { extent: Extent::Path { line, roles }, age: Age::Back(1) };
            let attacks = match self.property {
                Property::Rollback => run
                    .config
                    .targets
                    .paths()
                    .into_iter()
                    .map(|roles| vec![Step::attack(restore(roles))])
                    .collect(),
                _ => vec![Vec::new()],
            };
            for changes in 0.. {
                if self.is_done() || self.work > most_work {
                    return Ok(());
                }
                let cut =
                    [&run.steps[..place], &[Step::Crash { after: Some(changes) }, *call]].concat();
                self.effort.points += 1;
                for attack in &attacks {
                    self.play(&run.config, &[&cut[..], attack, &ending].concat())?;
                }
                if !Execution::new(&run.config.harness, false)?.run(&cut).was_cut() {
                    break;
                }
            }
        }
        Ok(())
    }

    /// Cuts the power at every point of a burst of writes to one line. This reaches the inside of
    /// an overflow in a black box, which does not report its overflows.
    pub(super) fn cut_a_burst(&mut self) -> Result<(), Error> {
        let config = self.machines.cramped.clone();
        if !self.is_for_crashes() || config.harness.layout().is_some() {
            return Ok(());
        }
        let lines = vec![config.line(0), config.line(1)];
        let steps =
            [vec![Step::write(lines[1], 1)], vec![Step::write(lines[0], 1); WRITES_IN_BURST]]
                .concat();
        self.sweep(&Run { config, lines, steps })
    }

    /// Crashes often enough to wrap a count of boots that has eight bits.
    pub(super) fn crash_often(&mut self) -> Result<(), Error> {
        let config = &self.machines.plain;
        let is_due = matches!(self.property, Property::Crash | Property::PadUnique);
        if is_due && config.harness.claims(Property::Crash) {
            let [kept, line] = [config.last_line(), config.line(0)];
            let round = [
                Step::write(line, 1),
                Step::Crash { after: None },
                Step::read(kept),
                Step::read(line),
            ];
            let steps = [vec![Step::write(kept, 1)], round.repeat(self.share_of(CRASHES) as usize)]
                .concat();
            self.play_directed(config, &steps)?;
        }
        Ok(())
    }
}
