//! The ways in which a scheme fails.

use sealmem_engine::{
    Line, LineAddr, Nonce, Observer, RecoveryError, Refusal, SecureMemory, Store,
};

use super::CrashOutcome;
use crate::Error;

/// What a scheme got wrong.
#[derive(Clone, Debug)]
pub(super) enum Fault {
    NoRecovery,
    Refused(Refusal),
    /// A request failed, with this error.
    Alarm(String),
    /// A line holds what it did before write `write`, which was acknowledged.
    Lost {
        write: usize,
    },
    Wrong(LineAddr),
    Reuse(Nonce),
}

impl Fault {
    /// The fault for an error that is the scheme's. Any other is passed on.
    pub(super) fn alarm(error: sealmem_engine::Error) -> Result<Self, Error> {
        use sealmem_engine::Error::{Exhausted, Integrity, Tree};
        match error {
            Integrity(_) | Exhausted { .. } | Tree(_) => Ok(Self::Alarm(error.to_string())),
            _ => Err(error.into()),
        }
    }

    /// The fault for a failed recovery.
    pub(super) fn of_recovery(error: RecoveryError) -> Result<Self, Error> {
        match error {
            RecoveryError::Refused(refusal) => Ok(Self::Refused(refusal)),
            RecoveryError::Engine(error) => Self::alarm(error),
            RecoveryError::NoRecovery => Ok(Self::NoRecovery),
            error => Ok(Self::Alarm(error.to_string())),
        }
    }

    /// The fault for a request, if it failed.
    pub(super) fn of(result: Result<(), sealmem_engine::Error>) -> Result<Option<Self>, Error> {
        result.err().map(Self::alarm).transpose()
    }

    /// Reads `line`, and asks `compare` about its content unless that fails.
    pub(super) fn of_read(
        memory: &mut SecureMemory<impl Store, impl Observer>,
        line: LineAddr,
        compare: impl FnOnce(&Line) -> Option<Self>,
    ) -> Result<Option<Self>, Error> {
        let mut content = Line::ZERO;
        let alarm = Self::of(memory.read(line.address(), content.as_bytes_mut()))?;
        Ok(alarm.or_else(|| compare(&content)))
    }

    pub(super) fn outcome(&self) -> CrashOutcome {
        match self {
            Self::NoRecovery => CrashOutcome::Unrecoverable,
            Self::Refused(_) | Self::Alarm(_) => CrashOutcome::FalseAlarm,
            Self::Lost { .. } => CrashOutcome::LostWrite,
            Self::Wrong(_) => CrashOutcome::WrongData,
            Self::Reuse(_) => CrashOutcome::PadReuse,
        }
    }
}
