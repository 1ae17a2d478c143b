//! An enclave's heap: its regions, the memory under them, and the check on each access.

mod handoff;
mod heat;
mod incoming;
mod map;
mod mapping;
mod memory;
mod regions;
mod residency;
mod trees;
#[cfg_attr(not(target_os = "linux"), path = "heap/no_userfault.rs")]
mod userfault;

use std::fmt;
use std::sync::Arc;

use parking_lot::Mutex;

pub(crate) use self::handoff::Ciphertext;
use self::heat::Heat;
pub(crate) use self::incoming::{COUNTER_BYTES, Counters};
pub(crate) use self::map::Map;
use self::mapping::Borrower;
pub(crate) use self::mapping::Mapping;
pub(crate) use self::memory::Memory;
pub use self::regions::Region;
pub(crate) use self::regions::{Regions, Table};
pub(crate) use self::residency::Residency;
pub(crate) use self::trees::{Roots, Trees};
pub(crate) use self::userfault::Userfault;
use crate::pages::{PAGE, pieces};
use crate::{Config, Error};

/// Secure memory in regions. Each access takes a [`Region`], and waits for any page that is still on its way from
/// another machine. Threads that use different parts of it run at once.
pub struct Heap {
    pub(crate) regions: Mutex<Regions>,
    pub(crate) memory: Arc<Memory>,
    /// Which pages have arrived, if a migration brought this heap.
    pub(crate) residency: Option<Arc<Residency>>,
    pub(crate) heat: Heat,
}

impl Heap {
    pub(crate) fn new(config: &Config) -> Result<Self, Error> {
        let map = Map::new(config.capacity_bytes)?;
        let regions = Regions::new(map.capacity(), Table::generate()?)?;
        let memory = if config.is_plain {
            Memory::Mapping(Mapping::new(map.capacity(), false)?)
        } else {
            let trees = Trees::new(map)?;
            trees.commit(config.committed_bytes);
            trees.set_roots(Roots::generate()?);
            Memory::Trees(trees)
        };
        Ok(Self::assemble(regions, memory.into(), None))
    }

    pub(crate) fn assemble(
        regions: Regions,
        memory: Arc<Memory>,
        residency: Option<Arc<Residency>>,
    ) -> Self {
        Self { regions: regions.into(), memory, residency, heat: Heat::default() }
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

    /// Lends `read` all of `region` in a [plain](crate::Config::plain) heap, as an ordinary slice.
    ///
    /// While the heap arrives, the [fault tracker](crate::Tracker::Fault) fetches each page when it is touched, and the access
    /// tracker fetches the whole region first. A system call cannot wait for a page, so copy what you pass to one.
    ///
    /// # Errors
    /// If the heap is not plain, or the region was freed or is lent to be written. If a page of it is [lost](Error::Lost)
    /// while `read` runs, that reads as zeros, and what `read` gives is dropped.
    pub fn with_slice<T>(&self, region: Region, read: impl FnOnce(&[u8]) -> T) -> Result<T, Error> {
        let mapping = self.memory.mapping()?;
        let length = region.len() as usize;
        let address = self.locate(region, 0, length)?;
        self.tracked(address, length, || {
            mapping.lend(address..address + length, Borrower::Application, read)
        })
    }

    /// Like [`with_slice`](Self::with_slice), but lends the region to be written.
    ///
    /// # Errors
    /// As for [`with_slice`](Self::with_slice), and if the region is lent at all. What `write` wrote after a page was lost
    /// stays in the heap, so do not go on with that enclave.
    pub fn with_slice_mut<T>(
        &self,
        region: Region,
        write: impl FnOnce(&mut [u8]) -> T,
    ) -> Result<T, Error> {
        let mapping = self.memory.mapping()?;
        let length = region.len() as usize;
        let address = self.locate(region, 0, length)?;
        self.tracked(address, length, || {
            mapping.lend_mut(address..address + length, Borrower::Application, write)
        })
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

    /// Runs `access` once its pages are present. This check stands in for the paper's compiler pass.
    #[inline(always)]
    fn tracked<T>(
        &self,
        address: usize,
        length: usize,
        access: impl FnOnce() -> Result<T, Error>,
    ) -> Result<T, Error> {
        self.heat.note(address);
        let arriving = self.residency.as_deref().filter(|residency| !residency.is_complete());
        if let Some(residency) = arriving {
            residency.before_access(address, length)?;
        }
        let result = access()?;
        if let Some(residency) = arriving {
            residency.after_access(address, length)?;
        }
        Ok(result)
    }
}

impl fmt::Debug for Heap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Heap").finish_non_exhaustive()
    }
}
