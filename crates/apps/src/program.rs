//! What one worker computes, apart from how its messages travel.

use serde::{Deserialize, Serialize};

use crate::page_rank::{Gatherer, Scatterer};
use crate::word_count::Counter;
use crate::{Error, pipe};

/// The mappers take the even steps and the reducers the odd ones.
#[derive(Serialize, Deserialize)]
pub(crate) enum Program {
    Count(Counter),
    Scatter(Scatterer),
    Gather(Gatherer),
}

impl Program {
    /// From a message of each worker of the other kind, it makes one for each of `receivers`. The first step has
    /// none to read, and the last has one receiver, which is the process that wants the answer.
    pub(crate) fn step(
        &mut self,
        inputs: &[Vec<u8>],
        receivers: usize,
    ) -> Result<Vec<Vec<u8>>, Error> {
        fn run<I: serde::de::DeserializeOwned, O: Serialize>(
            inputs: &[Vec<u8>],
            step: impl FnOnce(Vec<I>) -> Result<Vec<O>, Error>,
        ) -> Result<Vec<Vec<u8>>, Error> {
            step(inputs.iter().map(|input| pipe::decode(input)).collect::<Result<_, _>>()?)?
                .iter()
                .map(pipe::encode)
                .collect()
        }
        match self {
            Self::Count(counter) => run(inputs, |inputs| Ok(counter.step(inputs, receivers))),
            Self::Scatter(scatterer) => run(inputs, |inputs| scatterer.step(inputs, receivers)),
            Self::Gather(gatherer) => run(inputs, |inputs| gatherer.step(inputs, receivers)),
        }
    }
}
