//! An emulated enclave: a heap, globals, untrusted state, and safe points between its calls.

mod call;
mod config;
mod gate;
pub(crate) mod globals;

use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use serde::Serialize;
use serde::de::DeserializeOwned;

pub use self::call::Call;
pub use self::config::Config;
use self::gate::Gate;
pub(crate) use self::globals::Encoded;
use crate::attest::transport::{LONGEST, encode_after};
use crate::{Error, Heap};

/// An application's state, which can move to another process. A clone is the same enclave.
///
/// All that it needs to go on must be in its heap or in its globals `G` whenever no [`Call`] is open. Those
/// moments are its safe points. Once it has left, its globals are dropped, so keep secrets in types that wipe
/// themselves, such as `Zeroizing`.
pub struct Enclave<G>(pub(crate) Arc<Core<Mutex<Option<G>>>>);

pub(crate) struct Core<G: ?Sized = dyn Globals> {
    pub(crate) config: Config,
    pub(crate) gate: Gate,
    pub(crate) heap: Heap,
    pub(crate) untrusted: Mutex<Vec<u8>>,
    pub(crate) globals: G,
}

/// What a migration does with an enclave's globals, whatever their type.
pub(crate) trait Globals: Send + Sync {
    fn save(&self) -> Result<Encoded, Error>;
    fn wipe(&self);
}

impl<G> Enclave<G> {
    /// Makes an empty heap, and has `start` make the globals.
    ///
    /// # Errors
    /// If the sizes are impossible or the host refuses the address space, and those of `start`.
    pub fn launch(
        config: Config,
        start: impl FnOnce(&Heap) -> Result<G, Error>,
    ) -> Result<Self, Error> {
        let heap = Heap::new(&config)?;
        let globals = start(&heap)?;
        Ok(Self::assemble(config, heap, globals, Vec::new()))
    }

    pub(crate) fn assemble(config: Config, heap: Heap, globals: G, untrusted: Vec<u8>) -> Self {
        let untrusted = untrusted.into();
        let globals = Some(globals).into();
        Self(Arc::new(Core { config, gate: Gate::default(), heap, untrusted, globals }))
    }

    /// Begins a call, and waits first if the enclave is paused. Any number of threads can each have one. A thread
    /// that has one must not begin another, since a pause between the two would wait for the first, until that
    /// migration is [called off](crate::Options::max_pause).
    ///
    /// # Errors
    /// [`Error::Migrated`], once it has left.
    pub fn enter(&self) -> Result<Call<'_, G>, Error> {
        self.enter_within(LONGEST)
    }

    /// Like [`enter`](Self::enter), but waits at most `timeout` for a pause to end.
    ///
    /// # Errors
    /// As for [`enter`](Self::enter), and [`Error::TimedOut`].
    pub fn enter_within(&self, timeout: Duration) -> Result<Call<'_, G>, Error> {
        self.0.gate.enter(timeout).map(|()| Call(&self.0))
    }
}

impl<G: Serialize + DeserializeOwned + Send> Globals for Mutex<Option<G>> {
    fn save(&self) -> Result<Encoded, Error> {
        let save_and_load = || {
            let bytes = encode_after(&[], self.lock().as_ref().ok_or(Error::Migrated)?);
            let bytes = bytes.map_err(|_| Error::Globals)?;
            Ok(Encoded { fingerprint: globals::decode::<G>(&bytes)?.1, bytes })
        };
        catch_unwind(AssertUnwindSafe(save_and_load)).unwrap_or(Err(Error::Globals))
    }

    fn wipe(&self) {
        self.lock().take();
    }
}

impl<G> Clone for Enclave<G> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<G> fmt::Debug for Enclave<G> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Enclave").field("config", &self.0.config).finish_non_exhaustive()
    }
}
