//! What a recovery that fails gives back.

use std::fmt;

use super::RecoveryError;
use crate::{PoweredOff, SparseStore};

/// A recovery that failed, and the machine that it left off.
#[non_exhaustive]
pub struct Unrecovered<S = SparseStore> {
    /// Why.
    pub error: RecoveryError,
    /// The machine. After a failed check it is [locked](crate::Chip::is_locked). After a failure of the store
    /// it is as if the power had gone again, and recovery can be run once more.
    pub machine: Box<PoweredOff<S>>,
}

impl<S> fmt::Debug for Unrecovered<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Unrecovered").field("error", &self.error).finish_non_exhaustive()
    }
}

impl<S> fmt::Display for Unrecovered<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.error.fmt(f)
    }
}

impl<S> std::error::Error for Unrecovered<S> {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.error.source()
    }
}
