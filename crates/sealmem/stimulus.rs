//! The oracle's scripts as records of the golden model, for a test bench to play.
//!
//! ```
//! use std::ops::ControlFlow;
//!
//! use sealmem::Scheme;
//! use sealmem::golden::StepOutcome;
//! use sealmem::oracle::script::{Script, Stimulus};
//!
//! let script: Script = "#sealmem-script 1\nwrite 0x40\nflip 0x40 data bit 500\nread 0x40".parse()?;
//! let stimulus = Stimulus::new(&script, &Scheme::sgx().into(), None)?;
//! let mut outcomes = Vec::new();
//! sealmem::stimulus::record(&stimulus, |record| {
//!     outcomes.push(record.outcome());
//!     ControlFlow::Continue(())
//! })?;
//! assert_eq!(outcomes, [StepOutcome::Ok, StepOutcome::Ok, StepOutcome::Violation]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

use std::ops::ControlFlow;

use crate::golden::{self, Model, Record, Request, StepOutcome};
use crate::oracle::script::{Action, Stimulus};
use crate::{Line, LineAddr, oracle};

/// Why a script has no records.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The script cannot be played on its machine, or through a back door.
    #[error(transparent)]
    Script(#[from] oracle::Error),
    /// The model refused a step.
    #[error(transparent)]
    Model(#[from] golden::Error),
}

/// Steps a new model through `stimulus`, and gives `keep` each record until that breaks off or an outcome is not `ok`. It
/// returns the model as it ends.
///
/// # Errors
/// If the script or the model fails. A violation is no error.
pub fn record(
    stimulus: &Stimulus<'_>,
    mut keep: impl FnMut(&Record) -> ControlFlow<()>,
) -> Result<Model, Error> {
    let new = if stimulus.is_for_tree() { Model::tree } else { Model::new };
    let mut player =
        Player { model: new(stimulus.config().clone(), stimulus.keys().clone())?, is_off: false };
    let mut failure = None;
    stimulus.play(|action| {
        let records = match player.play(action) {
            Ok(records) => records,
            Err(error) => {
                failure = Some(error);
                return ControlFlow::Break(());
            }
        };
        for record in &records {
            keep(record)?;
            if record.outcome() != StepOutcome::Ok {
                return ControlFlow::Break(());
            }
        }
        ControlFlow::Continue(())
    })?;
    failure.map_or(Ok(player.model), |error| Err(error.into()))
}

struct Player {
    model: Model,
    is_off: bool,
}

impl Player {
    fn play(&mut self, action: Action) -> Result<Vec<Record>, golden::Error> {
        let mut cut = None;
        let requests = match action {
            Action::Read(address, length) => vec![Request::Read { address, length }],
            Action::Write(address, data) => vec![Request::Write { address, data }],
            Action::Verify(leaf) => vec![Request::Verify { leaf }],
            Action::Update(leaf, block) => vec![Request::Update { leaf, block }],
            Action::Flush => vec![Request::Flush],
            Action::Fence => vec![Request::Fence],
            Action::Recover => {
                self.is_off = false;
                vec![Request::Recover]
            }
            Action::Crash => self.power_off(),
            Action::Cut(chip, lines) => {
                cut = Some((chip, lines));
                self.power_off()
            }
            Action::Alter(line, content) => self.pokes(line, content),
        };
        let steps = requests.iter().map(|request| self.model.step(request));
        let mut records = steps.collect::<Result<Vec<_>, _>>()?;
        if let Some((chip, lines)) = cut {
            records.extend(self.model.load(*chip, &lines)?);
        }
        Ok(records)
    }

    fn power_off(&mut self) -> Vec<Request> {
        if self.is_off {
            return Vec::new();
        }
        self.is_off = true;
        vec![Request::Crash]
    }

    /// The requests that put `content` at `line`. The oracle's store keeps the side band in lines
    /// of eight words, where a design has a word beside each line, so such a line becomes a poke
    /// for each changed word.
    fn pokes(&self, line: LineAddr, content: Line) -> Vec<Request> {
        let layout = self.model.layout();
        let side_band = layout.side_band().filter(|_| layout.holds_side_band(line));
        let Some(first) = side_band.and_then(|band| band.first_covered_by(line)) else {
            return vec![Request::Poke { line, content }];
        };
        let words = (0..).map(|index| first.plus(index)).zip(content.words());
        let changed = words
            .filter(|(line, word)| self.model.peek_side_band(*line).is_ok_and(|old| old != *word));
        changed.map(|(line, word)| Request::PokeSideBand { line, word }).collect()
    }
}
