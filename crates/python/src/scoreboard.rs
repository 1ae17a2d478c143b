//! The class `Scoreboard`.

use pyo3::prelude::*;
use sealmem::golden::{self, Ignored, StepOutcome};

use crate::errors::{Raise, UsageError};
use crate::golden::Model;
use crate::records::Record;
use crate::{Buffer, line_at, line_of, lock};

const OUTCOMES: [StepOutcome; 5] = [
    StepOutcome::Ok,
    StepOutcome::Violation,
    StepOutcome::Exhausted,
    StepOutcome::Locked,
    StepOutcome::Unrecoverable,
];

/// Checks a design's responses and its flushed memory against `model`, whatever the order of its transfers.
///
/// Step the model in the order in which the design accepts requests. With `any_order`, the design may serve those in
/// flight together in another. `ignore` may name "blank-reads" and "failed-data", whose bytes are then not checked.
/// Every check raises `MismatchError` at the first difference.
#[derive(Debug)]
#[pyclass(module = "sealmem")]
pub(crate) struct Scoreboard {
    board: golden::Scoreboard,
    model: Py<Model>,
}

#[pymethods]
impl Scoreboard {
    #[new]
    #[pyo3(signature = (model, *, any_order=false, ignore=Vec::new()))]
    fn new(model: Py<Model>, any_order: bool, ignore: Vec<String>) -> PyResult<Self> {
        let mut board = golden::Scoreboard::new();
        if any_order {
            board.accept_any_order(&mut lock(&model.get().0)).map_err(Raise::raise)?;
        }
        for name in ignore {
            board.ignore(match &*name {
                "blank-reads" => Ignored::BlankReads,
                "failed-data" => Ignored::FailedData,
                _ => {
                    return Err(UsageError::new_err(format!(
                        "it can ignore blank-reads and failed-data, not `{name}`"
                    )));
                }
            });
        }
        Ok(Self { board, model })
    }

    /// Waits for the design to answer as `record` did. Answers that share a `transaction` ID must come in order.
    fn expect(&mut self, transaction: u64, record: &Record) {
        self.board.expect(transaction, &record.0);
    }

    /// Checks the design's answer to the oldest request that waits under `transaction`.
    #[pyo3(signature = (transaction, outcome, data=None))]
    fn check_response(
        &mut self,
        transaction: u64,
        outcome: &str,
        data: Option<Buffer>,
    ) -> PyResult<()> {
        let Some(outcome) = OUTCOMES.into_iter().find(|known| known.name() == outcome) else {
            let known = OUTCOMES.map(StepOutcome::name).join(", ");
            return Err(UsageError::new_err(format!(
                "there is no outcome `{outcome}`; the outcomes are {known}"
            )));
        };
        self.board
            .check_response(transaction, outcome, data.as_deref().unwrap_or_default())
            .map_err(Raise::raise)
    }

    /// Notes that the design's memory now holds `line` at `address`.
    fn observe_write(&mut self, address: u64, line: Buffer) -> PyResult<()> {
        self.board.observe_write(line_at(address)?, &line_of(&line)?);
        Ok(())
    }

    /// The same for the word of the side band that travels with that line.
    fn observe_side_band(&mut self, address: u64, word: u64) -> PyResult<()> {
        self.board.observe_side_band(line_at(address)?, word);
        Ok(())
    }

    /// Checks that every request was answered.
    fn check_answered(&self) -> PyResult<()> {
        self.board.check_answered().map_err(Raise::raise)
    }

    /// After a flush of the design and of the model, checks that too, and compares all of memory.
    fn check_flushed(&mut self) -> PyResult<()> {
        let mut model = lock(&self.model.get().0);
        self.board.follow_order(&mut model).map_err(Raise::raise)?;
        self.board.check_flushed(&model).map_err(Raise::raise)
    }
}
