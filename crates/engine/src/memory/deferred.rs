//! Serving a batch whose HMACs are checked afterwards.

use mee_core::Suite;

use super::SecureMemory;
use crate::{Batch, BatchError, DeferredChecks, Error, Layout, Observer, Store};

/// Makes the [deferred checks](SecureMemory::execute_deferring) of one memory. It has a copy of the keys, so it can
/// work on another thread.
#[derive(Debug)]
pub struct Checker {
    /// `None` if the memory protects nothing.
    suite: Option<Box<Suite>>,
    layout: Layout,
}

impl<S: Store, O: Observer> SecureMemory<S, O> {
    /// As [`execute`](Self::execute), but it takes HMACs on trust, and replaces `checks` with what is left to check.
    ///
    /// **It is for simulators, which have no adversary.** Until a [`Checker`] has passed `checks`, nothing has verified
    /// `output`, and a write may have used a counter that was replayed. If a check fails, [lock](Self::lock_now) the memory.
    ///
    /// ```
    /// use sealmem_engine::{Batch, Config, DeferredChecks, LineAddr, Scheme, SecureMemory};
    ///
    /// let mut memory = SecureMemory::new(Config::new(Scheme::named("bmt-lazy").unwrap(), 1 << 20))?;
    /// memory.write(0, &[7; 64])?;
    /// memory.store_mut().get_mut(LineAddr::containing(0))?.as_bytes_mut()[0] ^= 1;
    ///
    /// let mut batch = Batch::new();
    /// batch.read(0, 64);
    /// let mut checks = DeferredChecks::default();
    /// // The altered line is read with no error. Only the checker finds it.
    /// memory.execute_deferring(&batch, &mut Vec::new(), &mut checks)?;
    /// assert!(memory.checker().check(&batch, &checks).is_err());
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// As for [`execute`](Self::execute). A deferred check of an earlier request may fail too, and then comes first.
    pub fn execute_deferring(
        &mut self,
        batch: &Batch,
        output: &mut Vec<u8>,
        checks: &mut DeferredChecks,
    ) -> Result<(), BatchError> {
        checks.clear();
        self.bus.start_deferring(std::mem::take(checks));
        let served = self.execute(batch, output);
        *checks = self.bus.stop_deferring();
        served
    }

    /// What makes those checks, until the memory is [reset](Self::reset).
    pub fn checker(&self) -> Checker {
        let suite = self.datapath.as_ref().map(|datapath| Box::new(datapath.lines.suite.clone()));
        Checker { suite, layout: self.layout.clone() }
    }

    /// Locks it, as a failed check does.
    pub fn lock_now(&mut self) {
        self.locked = true;
    }
}

impl Checker {
    /// Makes the `checks` that serving `batch` has left.
    ///
    /// # Errors
    /// The violation that [`execute`](SecureMemory::execute) would have found.
    pub fn check(&self, batch: &Batch, checks: &DeferredChecks) -> Result<(), BatchError> {
        let Some(failed) = self.suite.as_ref().and_then(|suite| checks.run(suite)) else {
            return Ok(());
        };
        let mismatch = integrity_tree::Error::Mismatch { role: failed.role, line: failed.line };
        let address = batch.requests.get(failed.request).map(|request| request.address);
        Err(BatchError {
            index: failed.request,
            error: Error::from_tree(mismatch, address, &self.layout),
        })
    }
}
