//! One thread's stay inside an enclave.

use std::fmt;
use std::ops::{Deref, DerefMut};

use parking_lot::{Mutex, MutexGuard};

use super::Core;
use crate::Heap;

/// The way to an enclave's [`Heap`] and its globals, like an ECALL. The enclave cannot pause while one is open,
/// so the longest call is part of the downtime.
pub struct Call<'a, G>(pub(super) &'a Core<Mutex<Option<G>>>);

impl<G> Call<'_, G> {
    /// The enclave's globals. They are locked until the result is dropped, so a thread that asks twice waits for ever.
    /// They travel sealed, as `serde` writes them.
    pub fn globals(&self) -> impl DerefMut<Target = G> + '_ {
        MutexGuard::map(self.0.globals.lock(), |globals| match globals {
            Some(globals) => globals,
            None => unreachable!("they are wiped only once no call can be open"),
        })
    }

    /// State of the host's, up to 256 MiB, which travels beside the enclave as a checkpoint of its process would.
    /// It is empty at first, and is locked until the result is dropped.
    pub fn untrusted(&self) -> impl DerefMut<Target = Vec<u8>> + '_ {
        self.0.untrusted.lock()
    }
}

impl<G> Deref for Call<'_, G> {
    type Target = Heap;

    fn deref(&self) -> &Heap {
        &self.0.heap
    }
}

impl<G> Drop for Call<'_, G> {
    fn drop(&mut self) {
        self.0.gate.leave();
    }
}

impl<G> fmt::Debug for Call<'_, G> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Call").finish_non_exhaustive()
    }
}
