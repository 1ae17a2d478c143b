//! The exit codes, and which error gets which.

use std::error::Error;
use std::fmt::Display;
use std::io;
use std::path::Path;

use sealmem::{DumpError, oracle, papers, replay, store, trace};

/// How a command ends.
pub(crate) type CommandResult = Result<Status, Failure>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Status {
    Passed = 0,
    CheckFailed = 1,
    BadInput = 2,
    Trouble = 3,
    /// Stopped by a signal. The number is that of a process that Ctrl-C killed.
    Interrupted = 130,
}

impl Status {
    pub(crate) fn of(has_passed: bool, is_complete: bool) -> Self {
        match (has_passed, is_complete) {
            (false, _) => Self::CheckFailed,
            (true, false) => Self::Interrupted,
            (true, true) => Self::Passed,
        }
    }

    /// The worse of two statuses. A failed check is the worst, then any other failure, and then a
    /// signal.
    pub(crate) fn or_worse(self, other: Self) -> Self {
        let severity = |status| match status {
            Self::Passed => 0,
            Self::Interrupted => 1,
            Self::BadInput | Self::Trouble => 2,
            Self::CheckFailed => 3,
        };
        if severity(other) > severity(self) { other } else { self }
    }
}

#[derive(Debug)]
pub(crate) struct Failure {
    pub(crate) status: Status,
    pub(crate) message: String,
}

impl Failure {
    pub(crate) fn bad_input(message: impl Display) -> Self {
        Self { status: Status::BadInput, message: message.to_string() }
    }

    pub(crate) fn trouble(message: impl Display) -> Self {
        Self { status: Status::Trouble, message: message.to_string() }
    }

    pub(crate) fn cannot_write(path: &Path, error: &io::Error) -> Self {
        Self::trouble(format!("{}: cannot write it: {error}", path.display()))
    }

    /// For the partial output of a command that was stopped, where there is an earlier one.
    pub(crate) fn kept(path: &Path) -> Self {
        let message = format!("{} is left as it was, since this run was STOPPED", path.display());
        Self { status: Status::Interrupted, message }
    }

    pub(crate) fn within(self, context: impl Display) -> Self {
        Self { message: format!("{context}: {}", self.message), ..self }
    }

    /// A failure whose message has the whole chain of `error`'s causes.
    pub(crate) fn of(status: Status, error: &dyn Error) -> Self {
        let causes = std::iter::successors(Some(error), |error| (*error).source());
        let mut causes = Vec::from_iter(causes.map(ToString::to_string));
        // Some errors of other crates have their cause's very words.
        causes.dedup();
        Self { status, message: causes.join(": ") }
    }
}

impl From<trace::Error> for Failure {
    fn from(error: trace::Error) -> Self {
        let is_io = error.kind() == trace::ErrorKind::Io;
        Self::of(if is_io { Status::Trouble } else { Status::BadInput }, &error)
    }
}

impl From<replay::SettingError> for Failure {
    fn from(error: replay::SettingError) -> Self {
        Self::bad_input(error)
    }
}

impl From<replay::Error> for Failure {
    fn from(error: replay::Error) -> Self {
        use replay::Error::{Engine, Setting, Trace, Unplayable};
        match error {
            Trace(error) => error.into(),
            Setting(_) | Unplayable { .. } | Engine(sealmem::Error::Backend(_)) => {
                Self::of(Status::BadInput, &error)
            }
            _ => Self::of(Status::Trouble, &error),
        }
    }
}

impl From<replay::sweep::Error> for Failure {
    fn from(error: replay::sweep::Error) -> Self {
        use replay::sweep::Error::{Input, Setting};
        Self::of(
            if matches!(error, Input(_) | Setting(_)) { Status::BadInput } else { Status::Trouble },
            &error,
        )
    }
}

impl From<oracle::Error> for Failure {
    fn from(error: oracle::Error) -> Self {
        match error {
            oracle::Error::Point(_) => Self::bad_input(format!("--at: {error}")),
            oracle::Error::Engine(sealmem::Error::OutOfRange { .. }) => Self::bad_input(format!(
                "{error}, nor clear of the metadata after it; use --map auto, or move memory.base"
            )),
            oracle::Error::Budget { .. } => Self::trouble(format!(
                "{error}; raise --max-memory, use fewer --jobs, or stop sooner with --limit"
            )),
            _ => Self::of(Status::Trouble, &error),
        }
    }
}

impl From<sealmem::mee_core::BackendError> for Failure {
    fn from(error: sealmem::mee_core::BackendError) -> Self {
        Self::bad_input(format!("{}: {error}", sealmem::Backend::VARIABLE))
    }
}

impl From<DumpError> for Failure {
    fn from(error: DumpError) -> Self {
        match error {
            DumpError::Exists(_) => {
                Self::bad_input(format!("{error}; choose another folder, or pass --force"))
            }
            DumpError::NotAFolder(_) | DumpError::Unreadable { .. } => Self::bad_input(error),
            DumpError::Budget { .. } => Self::trouble(format!("{error}; raise --max-memory")),
            _ => Self::of(Status::Trouble, &error),
        }
    }
}

impl From<store::Error> for Failure {
    fn from(error: store::Error) -> Self {
        use store::Error::{Anchor, Busy, Full, InDoubt, Io, Superseded};
        let status = match error {
            _ if error.is_violation() => Status::CheckFailed,
            Full(_) | Busy | Superseded | InDoubt { .. } | Io(_) | Anchor(_) => Status::Trouble,
            _ => Status::BadInput,
        };
        Self::of(status, &error)
    }
}

impl From<papers::Error> for Failure {
    fn from(error: papers::Error) -> Self {
        match error {
            papers::Error::Input(_) => Self::bad_input(error),
            papers::Error::CheckFailed(message) => Self { status: Status::CheckFailed, message },
            papers::Error::Replay(error) => error.into(),
            papers::Error::Oracle(error) => error.into(),
            #[cfg(feature = "network")]
            papers::Error::Network(error) => error.into(),
            _ => Self::trouble(error),
        }
    }
}
