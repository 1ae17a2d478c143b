//! An enclave's heap: its regions, the memory under them, and the check on each access.

mod handoff;
mod landing;
mod map;
#[cfg_attr(not(target_os = "linux"), path = "heap/no_mapping.rs")]
mod mapping;
mod memory;
mod regions;
mod residency;
mod trees;

use std::fmt;
use std::sync::Arc;

use parking_lot::Mutex;

pub(crate) use self::handoff::Ciphertext;
pub(crate) use self::landing::{COUNTER_BYTES, Counters};
pub(crate) use self::map::Map;
pub(crate) use self::mapping::Mapping;
pub(crate) use self::memory::Memory;
pub use self::regions::Region;
pub(crate) use self::regions::{Regions, Table};
pub(crate) use self::residency::Residency;
pub(crate) use self::trees::{Roots, Trees};
use crate::Error;
use crate::pages::{PAGE, pieces};

/// Secure memory in regions. Each access takes a [`Region`], and waits for any page that is still on its way from
/// another machine. Threads that use different parts of it run at once.
pub struct Heap {
    pub(crate) regions: Mutex<Regions>,
    pub(crate) memory: Arc<Memory>,
    /// Of the migration that brought it.
    pub(crate) residency: Option<Arc<Residency>>,
}

impl Heap {
    pub(crate) fn new(capacity_bytes: u64, committed_bytes: u64) -> Result<Self, Error> {
        let trees = Trees::new(Map::new(capacity_bytes)?)?;
        trees.commit(committed_bytes);
        trees.plant(Roots::generate()?);
        let regions = Regions::new(trees.map.capacity(), Table::generate()?)?.into();
        Ok(Self { regions, memory: Memory::Trees(trees).into(), residency: None })
    }

    /// A new region, which reads as zeros. It starts on a line, or on a page if it is as large as one.
    ///
    /// # Errors
    /// If there is no room.
    pub fn allocate(&self, bytes: u64) -> Result<Region, Error> {
        self.regions.lock().allocate(bytes)
    }

    /// Wipes `region`, and frees it. No other thread may be using it.
    ///
    /// # Errors
    /// As for [`write`](Self::write). It is then still allocated.
    pub fn free(&self, region: Region) -> Result<(), Error> {
        let length = region.len() as usize;
        let address = self.locate(region, 0, length)?;
        self.tracked(address, length, || {
            pieces(address, length, PAGE)
                .try_for_each(|(at, part)| self.memory.wipe(at, part.len()))
        })?;
        self.regions.lock().free(region)
    }

    /// Fills `buffer` with the bytes at `offset` in `region`.
    ///
    /// # Errors
    /// If the range is outside it, it was freed, its memory was altered, or a page of it is
    /// [lost](Error::Lost). `buffer` is then all zeros.
    pub fn read(&self, region: Region, offset: u64, buffer: &mut [u8]) -> Result<(), Error> {
        self.locate(region, offset, buffer.len())
            .and_then(|address| {
                self.tracked(address, buffer.len(), || self.memory.read(address, buffer))
            })
            .inspect_err(|_| buffer.fill(0))
    }

    /// Writes `data` at `offset` in `region`.
    ///
    /// # Errors
    /// As for [`read`](Self::read).
    pub fn write(&self, region: Region, offset: u64, data: &[u8]) -> Result<(), Error> {
        let address = self.locate(region, offset, data.len())?;
        self.tracked(address, data.len(), || self.memory.write(address, data))
    }

    #[inline]
    pub(crate) fn locate(
        &self,
        region: Region,
        offset: u64,
        length: usize,
    ) -> Result<usize, Error> {
        self.regions.lock().locate(region, offset, length)
    }

    /// This is the access check, in place of the paper's compiler pass.
    #[inline(always)]
    fn tracked(
        &self,
        address: usize,
        length: usize,
        access: impl FnOnce() -> Result<(), Error>,
    ) -> Result<(), Error> {
        let arriving = self.residency.as_deref().filter(|it| !it.is_complete());
        arriving.map_or(Ok(()), |it| it.before_access(address, length))?;
        access()?;
        arriving.map_or(Ok(()), |it| it.after_access(address, length))
    }
}

impl fmt::Debug for Heap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Heap").finish_non_exhaustive()
    }
}
