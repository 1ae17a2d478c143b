//! Which exception of `sealmem.errors` each error of the library becomes.

use std::error::Error as StdError;
use std::io;

use pyo3::{PyErr, import_exception};
use sealmem::{RecoveryError, golden, oracle, replay, trace};

import_exception!(sealmem.errors, CounterExhaustedError);
import_exception!(sealmem.errors, Error);
import_exception!(sealmem.errors, IntegrityError);
import_exception!(sealmem.errors, LockedError);
import_exception!(sealmem.errors, MismatchError);
import_exception!(sealmem.errors, NoRecoveryError);
import_exception!(sealmem.errors, PowerFailureError);
import_exception!(sealmem.errors, ResourceError);
import_exception!(sealmem.errors, SettingError);
import_exception!(sealmem.errors, TraceError);
import_exception!(sealmem.errors, UsageError);

/// An error that has an exception. `From` cannot say so, since both types belong to other crates.
pub(crate) trait Raise: StdError + Sized {
    /// What makes the exception from its message.
    fn class(&self) -> fn(String) -> PyErr;

    /// The exception, whose message has the whole chain of causes.
    fn raise(self) -> PyErr {
        let causes = std::iter::successors(Some(&self as &dyn StdError), |error| (*error).source());
        let mut causes = Vec::from_iter(causes.map(ToString::to_string));
        causes.dedup();
        self.class()(causes.join(": "))
    }
}

impl Raise for io::Error {
    fn class(&self) -> fn(String) -> PyErr {
        ResourceError::new_err
    }
}

impl Raise for replay::SettingError {
    fn class(&self) -> fn(String) -> PyErr {
        SettingError::new_err
    }
}

impl Raise for trace::Error {
    fn class(&self) -> fn(String) -> PyErr {
        TraceError::new_err
    }
}

impl Raise for trace::SetupError {
    fn class(&self) -> fn(String) -> PyErr {
        TraceError::new_err
    }
}

impl Raise for sealmem::Error {
    fn class(&self) -> fn(String) -> PyErr {
        match self {
            Self::Integrity(_) => IntegrityError::new_err,
            Self::Exhausted { .. } => CounterExhaustedError::new_err,
            Self::Locked | Self::ReadOnly => LockedError::new_err,
            Self::OutOfRange { .. } => UsageError::new_err,
            Self::Config(_) | Self::Backend(_) => SettingError::new_err,
            Self::Store { .. } | Self::TooLarge { .. } | Self::Random(_) => ResourceError::new_err,
            _ => Error::new_err,
        }
    }
}

impl Raise for RecoveryError {
    fn class(&self) -> fn(String) -> PyErr {
        match self {
            Self::Refused(_) => IntegrityError::new_err,
            Self::NoRecovery => NoRecoveryError::new_err,
            Self::Locked => LockedError::new_err,
            Self::Engine(error) => error.class(),
            _ => Error::new_err,
        }
    }
}

impl Raise for replay::Error {
    fn class(&self) -> fn(String) -> PyErr {
        match self {
            Self::Setting(_) => SettingError::new_err,
            Self::Trace(_) | Self::Unplayable { .. } => TraceError::new_err,
            Self::Engine(error) => error.class(),
            _ => ResourceError::new_err,
        }
    }
}

impl Raise for replay::sweep::Error {
    fn class(&self) -> fn(String) -> PyErr {
        match self {
            Self::Input(_) | Self::Setting(_) => SettingError::new_err,
            _ => ResourceError::new_err,
        }
    }
}

impl Raise for oracle::Error {
    fn class(&self) -> fn(String) -> PyErr {
        match self {
            Self::Engine(error) => error.class(),
            Self::Setup(_) | Self::Point(_) => SettingError::new_err,
            _ => ResourceError::new_err,
        }
    }
}

impl Raise for golden::Error {
    fn class(&self) -> fn(String) -> PyErr {
        match self {
            Self::Mismatch(_) => MismatchError::new_err,
            Self::Engine(error) => error.class(),
            _ => UsageError::new_err,
        }
    }
}
