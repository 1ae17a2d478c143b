//! Handles that are numbers and not addresses.
//!
//! SystemVerilog has one type for all handles, so a test bench can easily pass the wrong one. A number
//! that is looked up turns that, and use after free, into an error.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::{Failure, SEALMEM_PANIC};

/// The next handle's number. All kinds of handle share it, so that no number is used twice.
static NEXT: AtomicUsize = AtomicUsize::new(1);

/// The live values of one kind.
pub(crate) struct Handles<T> {
    kind: &'static str,
    live: Mutex<BTreeMap<usize, Arc<Mutex<T>>>>,
}

impl<T> Handles<T> {
    pub(crate) const fn new(kind: &'static str) -> Self {
        Self { kind, live: Mutex::new(BTreeMap::new()) }
    }

    pub(crate) fn add(&self, value: T) -> *mut T {
        let number = NEXT.fetch_add(1, Ordering::Relaxed);
        self.live().insert(number, Arc::new(Mutex::new(value)));
        std::ptr::without_provenance_mut(number)
    }

    pub(crate) fn with<R>(
        &self,
        handle: *const T,
        operation: impl FnOnce(&mut T) -> Result<R, Failure>,
    ) -> Result<R, Failure> {
        let value = self.live().get(&handle.addr()).cloned().ok_or_else(|| self.unknown())?;
        let mut value = value.lock().map_err(|_| {
            Failure::new(
                SEALMEM_PANIC,
                format!("an earlier panic spoiled this {}; free it", self.kind),
            )
        })?;
        operation(&mut value)
    }

    /// Frees the value of `handle`. Like C's `free`, it accepts a null handle.
    pub(crate) fn remove(&self, handle: *const T) -> Result<(), Failure> {
        let removed = self.live().remove(&handle.addr());
        if removed.is_some() || handle.is_null() { Ok(()) } else { Err(self.unknown()) }
    }

    fn live(&self) -> MutexGuard<'_, BTreeMap<usize, Arc<Mutex<T>>>> {
        self.live.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn unknown(&self) -> Failure {
        let kind = self.kind;
        Failure::invalid(format!("the handle is no {kind}: it is null, freed, or of another kind"))
    }
}
