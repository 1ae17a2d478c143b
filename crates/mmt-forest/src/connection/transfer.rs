//! A transfer as its sender and its receiver see it.

use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::Duration;

use crate::protocol::{Mode, TransferOutcome};
use crate::{Error, Object, Writable};

#[derive(Debug)]
pub(super) enum Pending {
    Open(Receiver<TransferOutcome>),
    Ended(Result<(), Error>),
}

/// A move on its way. Dropping it does not stop the move, and frees the object if that fails.
#[derive(Debug)]
#[must_use = "the object is lost if the move fails and nobody takes it back"]
pub struct Moving {
    pub(super) object: Object,
    pub(super) pending: Pending,
}

/// A copy on its way. Until that ends, its object cannot be written.
#[derive(Debug)]
#[must_use = "only waiting tells whether it arrived"]
pub struct Copying(pub(super) Pending);

/// How a move ended.
#[derive(Debug)]
#[must_use]
#[non_exhaustive]
pub enum Outcome {
    /// The receiver has verified all of it and owns it. Here its keys are erased.
    Moved,
    /// It did not move and never will, so here it is again.
    Stayed(Writable, Error),
    /// It may have moved, so here it is read-only for good. It can still be sent as a copy, or
    /// [duplicated](crate::Enclave::duplicate).
    InDoubt(Object),
}

/// An object that has arrived, and has been verified.
#[derive(Debug)]
pub struct Message {
    pub(super) label: u64,
    pub(super) mode: Mode,
    pub(super) object: Object,
}

impl Moving {
    /// The object, which can be read until it has moved.
    pub fn object(&self) -> &Object {
        &self.object
    }

    /// Waits for its end for at most `timeout`, and says whether [`wait`](Self::wait) would now return at once.
    pub fn ends_within(&mut self, timeout: Duration) -> bool {
        self.pending.ends_within(timeout)
    }

    /// Waits for its end. That comes at the latest when the connection runs out of
    /// [patience](crate::Options::patience).
    pub fn wait(self) -> Outcome {
        match self.pending.wait() {
            Ok(()) => Outcome::Moved,
            Err(Error::InDoubt) => Outcome::InDoubt(self.object),
            Err(error) => Outcome::Stayed(Writable(self.object), error),
        }
    }
}

impl Copying {
    /// Waits for its end.
    ///
    /// # Errors
    /// If it did not arrive, or [may not have](Error::InDoubt).
    pub fn wait(self) -> Result<(), Error> {
        self.0.wait()
    }

    /// Waits for its end for at most `timeout`, and says whether [`wait`](Self::wait) would now return at once.
    pub fn ends_within(&mut self, timeout: Duration) -> bool {
        self.0.ends_within(timeout)
    }
}

impl Outcome {
    /// For a sender that does not want its object back.
    ///
    /// # Errors
    /// Unless it moved.
    pub fn into_result(self) -> Result<(), Error> {
        match self {
            Self::Moved => Ok(()),
            Self::Stayed(_, error) => Err(error),
            Self::InDoubt(_) => Err(Error::InDoubt),
        }
    }
}

impl Message {
    /// The number that its sender gave it, which was sealed with it.
    pub fn label(&self) -> u64 {
        self.label
    }

    /// Its object, to read.
    pub fn object(&self) -> &Object {
        &self.object
    }

    /// Its object, with no right to write it.
    pub fn into_object(self) -> Object {
        self.object
    }

    /// The right to write it, if it was moved here.
    ///
    /// # Errors
    /// The object, if it is a copy.
    pub fn into_writable(self) -> Result<Writable, Object> {
        if self.mode == Mode::Move { Ok(Writable(self.object)) } else { Err(self.object) }
    }
}

impl Pending {
    /// Wraps a transfer that has begun, or the error that kept it from beginning.
    pub(super) fn new(begun: Result<Receiver<TransferOutcome>, Error>) -> Self {
        begun.map_or_else(|error| Self::Ended(Err(error)), Self::Open)
    }

    fn ends_within(&mut self, timeout: Duration) -> bool {
        if let Self::Open(outcome) = self {
            match outcome.recv_timeout(timeout) {
                Err(RecvTimeoutError::Timeout) => return false,
                outcome => {
                    *self = Self::Ended(result_of(outcome.unwrap_or(TransferOutcome::Unknown)))
                }
            }
        }
        true
    }

    fn wait(self) -> Result<(), Error> {
        match self {
            Self::Open(outcome) => result_of(outcome.recv().unwrap_or(TransferOutcome::Unknown)),
            Self::Ended(result) => result,
        }
    }
}

fn result_of(outcome: TransferOutcome) -> Result<(), Error> {
    match outcome {
        TransferOutcome::Delivered => Ok(()),
        TransferOutcome::Cancelled => Err(Error::Cancelled),
        TransferOutcome::Refused(reason) => Err(Error::Refused(reason)),
        TransferOutcome::Unknown => Err(Error::InDoubt),
    }
}
