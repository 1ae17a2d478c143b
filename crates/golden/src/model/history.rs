//! Serving a model's requests again, so that other writes come last.

use std::collections::BTreeMap;

use sealmem_engine::{Line, LineAddr, Position};

use super::Model;
use crate::{Error, Request, StepOutcome};

/// All that a model was asked since it was new or reset, and how each ended.
#[derive(Debug, Default)]
pub(super) struct History(Vec<(Request, StepOutcome)>);

impl History {
    pub(super) fn add(&mut self, request: &Request, outcome: StepOutcome) {
        match request {
            Request::Reset => self.0.clear(),
            _ => self.0.push((request.clone(), outcome)),
        }
    }
}

impl Model {
    pub(crate) fn keep_history(&mut self) -> Result<(), Error> {
        let is_reset = self.history.as_ref().is_some_and(|history| history.0.is_empty());
        if self.steps > 0 && !is_reset || self.store().lines().next().is_some() {
            return Err(Error::usage("ask for any order before the model's first step"));
        }
        self.history = Some(History::default());
        Ok(())
    }

    /// This model as it would be if the last write to each line of `contents` had left that content there. Its counters
    /// are the same.
    pub(crate) fn with_last_writes(
        &self,
        contents: &BTreeMap<LineAddr, Line>,
    ) -> Result<Self, Error> {
        let Some(History(history)) = &self.history else {
            return Err(Error::usage(
                "this model has not kept its requests; ask for any order first",
            ));
        };
        let mut requests = history.clone();
        let mut contents = contents.clone();
        let block_of = |index| Some(self.layout.geometry()?.line_of(Position { level: 0, index }));
        for (request, _) in
            requests.iter_mut().rev().filter(|(_, outcome)| *outcome == StepOutcome::Ok)
        {
            match request {
                Request::Write { address, data } => {
                    let line = LineAddr::containing(*address);
                    if let Some(content) = contents.remove(&line) {
                        *address = line.address();
                        *data = content.as_bytes().to_vec();
                    }
                }
                Request::Update { leaf, block } => {
                    if let Some(content) = block_of(*leaf).and_then(|line| contents.remove(&line)) {
                        *block = content;
                    }
                }
                _ => {}
            }
        }

        let mut twin = self.twin()?;
        twin.goes_on_after_violations = self.goes_on_after_violations;
        twin.keep_history()?;
        for (request, _) in &requests {
            twin.step(request)?;
        }
        twin.steps = self.steps;
        twin.unreached.clone_from(&self.unreached);
        Ok(twin)
    }
}
