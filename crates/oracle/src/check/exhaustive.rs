//! Every sequence of a few kinds of step, on three lines of the smallest machine.

use super::search::Search;
use crate::play::Play;
use crate::stage::Stage;
use crate::step::{Age, Extent, Step, Tamper};
use crate::{Error, Property, Subject, strategy};

/// It overflows the smallest machine's minors.
const BURST: u32 = 4;

impl<'a> Search<'a> {
    /// Shorter sequences come first. None goes on from a step that changed nothing or locked the memory.
    pub(super) fn try_every_sequence(&mut self, depth: u8) -> Result<(), Error> {
        let Some(stage) = self.stages.first() else { return Ok(()) };
        let alphabet = alphabet(self.subject, stage, self.property);
        let ending = strategy::ending(&[stage.lines[0], stage.neighbour], self.property);
        self.effort.alphabet = alphabet.len() as u64;
        for length in 1..=depth {
            self.extend(stage, &mut Vec::new(), length.into(), &alphabet, &ending)?;
            if self.is_done() {
                break;
            }
            self.effort.depth = length;
        }
        Ok(())
    }

    /// Tries every way to make `steps` as long as `length`.
    fn extend(
        &mut self,
        stage: &'a Stage,
        steps: &mut Vec<Step>,
        length: usize,
        alphabet: &[Step],
        ending: &[Step],
    ) -> Result<(), Error> {
        for step in alphabet {
            steps.push(*step);
            if steps.len() == length {
                self.effort.sequences += 1;
                self.play(stage, steps, ending)?;
            } else if !Play::new(self.subject, &stage.rig)?.run(steps).is_dead_end() {
                self.extend(stage, steps, length, alphabet, ending)?;
            }
            steps.pop();
            if self.is_done() {
                break;
            }
        }
        Ok(())
    }
}

/// A victim line, its neighbour under another leaf, and the farthest line.
fn alphabet(subject: &Subject, stage: &Stage, property: Property) -> Vec<Step> {
    let (line, neighbour, far) =
        (stage.lines[0], stage.neighbour, stage.lines[stage.lines.len() - 1]);
    let writes =
        [(line, 1), (line, BURST), (neighbour, 1)].map(|(line, times)| Step::Write { line, times });
    let honest = writes.into_iter().chain([Step::Read(line), Step::Read(far), Step::Flush]);

    let restores = stage
        .paths()
        .map(|roles| Tamper::Restore { extent: Extent::Path { line, roles }, age: Age::Back(1) });
    let tampers: Vec<_> = match property {
        Property::Correct | Property::Crash => Vec::new(),
        Property::Spoof => {
            stage.roles.each().map(|roles| Tamper::Flip { line, roles, bit: 0 }).collect()
        }
        Property::Splice => {
            stage.paths().map(|roles| Tamper::Splice { line, roles, from: neighbour }).collect()
        }
        Property::Replay | Property::PadUnique | Property::Rollback => restores.collect(),
    };
    let cuts: &[_] = match property {
        Property::Crash => &[None, Some(0), Some(1), Some(2)],
        Property::Rollback => &[None],
        Property::PadUnique if subject.claims().contains(&Property::Crash) => &[None],
        _ => &[],
    };
    let tampers = tampers.into_iter().map(|tamper| Step::Tamper { tamper, after: None });
    honest.chain(tampers).chain(cuts.iter().map(|&after| Step::Crash { after })).collect()
}
