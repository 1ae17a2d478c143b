//! A memory with its power off.

use std::fmt;

use crate::chip::{Ending, Fixed};
use crate::{
    Chip, Observer, RecoveryCost, RecoveryError, SecureMemory, SparseStore, Store, recovery,
};

/// What is left of a memory when the power has gone: the [`Chip`]'s persistent state, and the store.
/// Recovery can see nothing else.
///
/// ```
/// use sealmem_engine::{Config, Scheme, SecureMemory};
///
/// let mut memory = SecureMemory::new(Config::new(Scheme::named("scue").unwrap(), 16 << 30))?;
/// memory.write(0x1000, b"committed")?;
/// assert!(memory.dirty_metadata_lines() > 0);
///
/// let (mut memory, _cost) = memory.crash().recover()?;
/// let mut text = [0; 9];
/// memory.read(0x1000, &mut text)?;
/// assert_eq!(&text, b"committed");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct PoweredOff<S = SparseStore> {
    pub(crate) chip: Chip,
    pub(crate) store: S,
}

/// A recovery that failed, and the machine that it left off.
#[non_exhaustive]
pub struct Unrecovered<S = SparseStore> {
    /// Why.
    pub error: RecoveryError,
    /// The machine. After a failed check it is [locked](Chip::is_locked). After a failure of the store
    /// it is as if the power had gone again, and recovery can be run once more.
    pub machine: Box<PoweredOff<S>>,
}

impl<S: Store, O: Observer> SecureMemory<S, O> {
    /// Cuts the power. The write queue drains, and the metadata caches and all else that is volatile
    /// are lost. Every write that has returned was committed.
    ///
    /// A memory that is locked, or whose store fails as the queue drains, stays locked.
    pub fn crash(self) -> PoweredOff<S> {
        self.power_off(Ending::Crash)
    }

    /// [Flushes](Self::flush) the memory and cuts the power, after which any scheme can recover. If
    /// the flush fails, it stays locked.
    pub fn shut_down(mut self) -> PoweredOff<S> {
        // A flush that fails locks the memory, which is how the caller hears of it.
        let _ = self.flush();
        self.power_off(Ending::Flushed)
    }

    fn power_off(self, mut ending: Ending) -> PoweredOff<S> {
        let Self { config, layout, backend, mut bus, datapath, locked } = self;
        if locked || bus.drain().is_err() {
            ending = Ending::Locked;
        }
        let (keys, persistent) = datapath.map(|it| (it.keys, it.tree.crash(&bus))).unzip();
        let fixed = Fixed { config, layout, backend: Some(backend), keys }.into();
        let chip = Chip { fixed, persistent: persistent.unwrap_or_default(), ending };
        PoweredOff { chip, store: bus.into_parts().0 }
    }
}

impl<S: Store> PoweredOff<S> {
    /// Cuts the power of `chip`, whose write queue drains into `store`. What the store refuses waits
    /// for recovery.
    pub fn new(mut chip: Chip, mut store: S) -> Self {
        let _ = chip.persistent.drain(&mut store);
        Self { chip, store }
    }

    /// Runs the scheme's [recovery](Chip::recovery), on rayon's threads. The store must have held zeros
    /// when the memory was made, or what it held then is taken for tampering.
    ///
    /// # Errors
    /// If a check or the store fails, the chip is locked, or the scheme has no recovery.
    pub fn recover(self) -> Result<(SecureMemory<S>, RecoveryCost), Unrecovered<S>> {
        self.recover_with(())
    }

    /// As [`recover`](Self::recover), with an observer that stays with the memory. It hears recovery's
    /// transfers and all that it stores, but not the checks that run in parallel.
    ///
    /// # Errors
    /// As for [`recover`](Self::recover).
    pub fn recover_with<O: Observer>(
        self,
        observer: O,
    ) -> Result<(SecureMemory<S, O>, RecoveryCost), Unrecovered<S>> {
        recovery::run(self, observer)
    }
}

impl<S> PoweredOff<S> {
    /// The trusted state.
    pub fn chip(&self) -> &Chip {
        &self.chip
    }

    /// The untrusted store.
    pub fn store(&self) -> &S {
        &self.store
    }

    /// The untrusted store, as an adversary has it.
    pub fn store_mut(&mut self) -> &mut S {
        &mut self.store
    }

    /// The chip and the store.
    pub fn into_parts(self) -> (Chip, S) {
        (self.chip, self.store)
    }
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
