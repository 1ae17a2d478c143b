//! An enclave's life, and what it owns.

use std::sync::Arc;

use zeroize::Zeroizing;

use super::{Monitor, Object, ObjectId, Region, Writable};
use crate::attest::Measurement;
use crate::{Error, MemoryKind, RootState};

const COPIED_BYTES: usize = 64 << 10;

/// A running enclave. Dropping it destroys it, which revokes all that it owns.
#[derive(Debug)]
pub struct Enclave(pub(crate) Tenant);

/// Identifies an enclave to its monitor. A connection keeps one, so it may outlast the enclave.
#[derive(Clone, Debug)]
pub(crate) struct Tenant {
    pub(crate) monitor: Monitor,
    pub(super) number: u64,
    pub(crate) measurement: Measurement,
}

impl Enclave {
    /// Its monitor.
    pub fn monitor(&self) -> &Monitor {
        &self.0.monitor
    }

    /// New secure memory, which reads as zeros.
    ///
    /// # Errors
    /// If the buffer pool or the root storage is full.
    pub fn allocate(&self, bytes: u64) -> Result<Writable, Error> {
        self.0.allocate(bytes, MemoryKind::Secure)
    }

    /// The content of an object of its own, encrypted again into new trees. That is the only way to write what
    /// came as a copy, since writing under the sender's keys would repeat its pads.
    ///
    /// # Errors
    /// As for [`allocate`](Self::allocate) and [`Object::read`].
    pub fn duplicate(&self, object: &Object) -> Result<Writable, Error> {
        self.0.check_owns(object)?;
        let mut new = self.allocate(object.len())?;
        let mut buffer = Zeroizing::new(vec![0; COPIED_BYTES]);
        for offset in (0..object.len()).step_by(COPIED_BYTES) {
            let part = &mut buffer[..(object.len() - offset).min(COPIED_BYTES as u64) as usize];
            object.read(offset, part).and_then(|()| new.write(offset, part))?;
        }
        Ok(new)
    }

    /// Gives an object of its own to another enclave of the same monitor. The handle goes with it.
    ///
    /// # Errors
    /// If the object is not its own, or the other enclave is another monitor's.
    pub fn assign(&self, object: &Object, to: &Enclave) -> Result<(), Error> {
        self.0.check_owns(object)?;
        let mut registry = to.monitor().0.registry.lock();
        let elsewhere = || {
            Error::Config(
                "that enclave is on another node; send the object over a connection".to_owned(),
            )
        };
        registry.objects.get_mut(&object.id()).ok_or_else(elsewhere)?.0 = to.0.number;
        Ok(())
    }
}

impl Tenant {
    pub(crate) fn allocate(&self, bytes: u64, kind: MemoryKind) -> Result<Writable, Error> {
        let region = self.reserve(bytes, kind)?;
        region.clear()?;
        region.open(RootState::Valid);
        Ok(Writable(Object(region)))
    }

    /// Reserves memory that cannot be used until its content has arrived.
    pub(crate) fn reserve(&self, bytes: u64, kind: MemoryKind) -> Result<Arc<Region>, Error> {
        let core = &self.monitor.0;
        let granules = core.forest.lease(bytes, kind)?;
        let mut registry = core.registry.lock();
        if !registry.enclaves.contains_key(&self.number) {
            return Err(Error::Revoked);
        }
        let id = ObjectId { node: core.node.identity(), number: registry.next_number() };
        let region = Arc::new(Region::new(self.monitor.clone(), id, bytes, kind, granules));
        registry.objects.insert(id, (self.number, Arc::downgrade(&region)));
        Ok(region)
    }

    pub(crate) fn check_owns(&self, object: &Object) -> Result<(), Error> {
        let owner =
            object.0.monitor.0.registry.lock().objects.get(&object.id()).ok_or(Error::Revoked)?.0;
        let is_own = owner == self.number && Arc::ptr_eq(&object.0.monitor.0, &self.monitor.0);
        if is_own { Ok(()) } else { Err(Error::NotOwner) }
    }
}

impl Drop for Enclave {
    fn drop(&mut self) {
        let mut registry = self.0.monitor.0.registry.lock();
        registry.enclaves.remove(&self.0.number);
        let owned: Vec<_> =
            registry.objects.extract_if(.., |_, entry| entry.0 == self.0.number).collect();
        drop(registry);
        for (_, (_, region)) in owned {
            if let Some(region) = region.upgrade() {
                region.revoke();
            }
        }
    }
}
