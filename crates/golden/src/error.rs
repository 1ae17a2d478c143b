//! Why a call was refused, or a check failed.

use crate::Mismatch;

/// Why a call was refused, or a check failed. A violation is no error but a [`StepOutcome`](crate::StepOutcome).
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The design under test differs from the model.
    #[error(transparent)]
    Mismatch(Box<Mismatch>),
    /// This field is null, so the model has nothing to compare.
    #[error("`{0}` is null here")]
    Absent(String),
    /// The call means nothing to this model, or not now. Nothing was changed.
    #[error("{0}")]
    Usage(String),
    /// The configuration is impossible, an address is not served, or the host is out of memory.
    #[error(transparent)]
    Engine(#[from] sealmem_engine::Error),
}

impl Error {
    pub(crate) fn usage(problem: impl ToString) -> Self {
        Self::Usage(problem.to_string())
    }

    pub(crate) fn cannot_preset(level: u8, counter: u64) -> Self {
        Self::usage(format!(
            "a counter on level {level} cannot be set to {counter:#x}; that level needs counters of a built-in \
             format that holds the value, and an integer cannot go back"
        ))
    }

    pub(crate) fn length(field: &str, expected: &[u8], actual: &[u8]) -> Self {
        Self::usage(format!("`{field}` has {} bytes, not {}", expected.len(), actual.len()))
    }
}

impl From<Mismatch> for Error {
    fn from(mismatch: Mismatch) -> Self {
        Self::Mismatch(mismatch.into())
    }
}
