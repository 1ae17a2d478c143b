//! The memory's public face: byte ranges, batches, and drop-and-lock.

mod back_door;
mod deferred;
mod leaf;
mod scan;
mod serve;

use std::hash::{Hash, Hasher};
use std::{fmt, slice};

use integrity_tree::Tree;
use mee_core::BackendError;

pub use self::deferred::Checker;
use crate::batch::Request;
use crate::datapath::Datapath;
use crate::{
    Backend, Batch, BatchError, Bus, Config, Direction, Error, Keys, Layout, Line, Observer,
    Registers, SparseStore, Store,
};

/// Up to this much output is allocated without a look at the requests.
const ALWAYS_ROOM_BYTES: usize = 16 << 20;

/// Memory that is encrypted, authenticated and protected against replay, as far as its
/// [`Scheme`](crate::Scheme) claims.
///
/// A protected byte that was never written reads as zero. No unverified byte reaches the caller,
/// and after a mismatch every call fails until [`reset`](Self::reset).
pub struct SecureMemory<S = SparseStore, O = ()> {
    pub(crate) config: Config,
    pub(crate) layout: Layout,
    pub(crate) backend: Backend,
    pub(crate) bus: Bus<S, O>,
    /// `None` if the scheme protects nothing.
    pub(crate) datapath: Option<Box<Datapath>>,
    pub(crate) locked: bool,
    /// Whether it was recovered from a crash that may have lost counters.
    pub(crate) is_read_only: bool,
}

impl<S: Store, O: Observer> SecureMemory<S, O> {
    pub(crate) fn assemble(
        config: Config,
        backend: Backend,
        bus: Bus<S, O>,
        keys: Box<Keys>,
    ) -> Result<Self, Error> {
        let layout = config.layout()?;
        if !Backend::available().any(|available| available == backend) {
            return Err(BackendError::Unavailable(backend).into());
        }
        let mut memory = Self {
            config,
            layout,
            backend,
            bus,
            datapath: None,
            locked: false,
            is_read_only: false,
        };
        memory.start(keys)?;
        Ok(memory)
    }

    /// Fills `buffer` with the bytes at `address`.
    ///
    /// # Errors
    /// On a mismatch, a failure of the store, a locked memory or a range that it does not serve.
    /// `buffer` is then all zeros.
    pub fn read(&mut self, address: u64, buffer: &mut [u8]) -> Result<(), Error> {
        let request = Request { direction: Direction::Read, address, at: 0, length: buffer.len() };
        self.serve(slice::from_ref(&request), &[], buffer).map_err(|failure| {
            buffer.fill(0);
            failure.error
        })
    }

    /// Writes `data` at `address`.
    ///
    /// # Errors
    /// As for [`read`](Self::read), and if a counter is exhausted or the memory
    /// [is read-only](Self::is_read_only).
    pub fn write(&mut self, address: u64, data: &[u8]) -> Result<(), Error> {
        let request = Request { direction: Direction::Write, address, at: 0, length: data.len() };
        self.serve(slice::from_ref(&request), data, &mut []).map_err(|failure| failure.error)
    }

    /// Serves `batch` in order, and replaces `output` with the bytes of its reads.
    ///
    /// # Errors
    /// The first request that fails ends the batch. `output` then holds only the reads before it,
    /// and no later write was made.
    pub fn execute(&mut self, batch: &Batch, output: &mut Vec<u8>) -> Result<(), BatchError> {
        let room = self.room_for(batch);
        if output.try_reserve(room.saturating_sub(output.len())).is_err() {
            output.clear();
            return Err(BatchError { index: 0, error: Error::TooLarge { bytes: room } });
        }
        output.resize(room, 0);
        self.serve_batch(batch, output).inspect_err(|failure| {
            let served = batch.read_bytes_before(failure.index).min(output.len());
            output[served..].fill(0);
            output.truncate(served);
        })
    }

    /// Says that the program waits until its earlier writes are persistent. Most writes commit as they return, so
    /// this matters only to a policy that [watches fences](integrity_tree::Policy::watches_fences).
    ///
    /// # Errors
    /// As for [`write`](Self::write).
    pub fn fence(&mut self) -> Result<(), Error> {
        if self.locked {
            return Err(Error::Locked);
        }
        match self.datapath.as_deref_mut() {
            Some(Datapath { tree: Some(tree), .. }) if self.layout.manifest().watches_fences => {
                tree.fence(&mut self.bus).map_err(|error| self.lock(error))
            }
            _ => Ok(()),
        }
    }

    /// Writes back all dirty metadata and empties the caches and any write queue, so that the store
    /// and the on-chip root hold the whole state and the next read verifies its path from the root.
    ///
    /// # Errors
    /// As for [`write`](Self::write).
    pub fn flush(&mut self) -> Result<(), Error> {
        if self.locked {
            return Err(Error::Locked);
        }
        let Some(datapath) = &mut self.datapath else { return Ok(()) };
        datapath.flush(&mut self.bus).map_err(|error| self.lock(error))
    }

    /// Starts again with new keys from the operating system, like a reboot. The memory is unlocked
    /// and all protected data is gone. The store is not touched, so it must be cleared for a scheme
    /// that has no tree or is to recover from a crash.
    ///
    /// # Errors
    /// If there are no random bytes. Nothing is changed.
    pub fn reset(&mut self) -> Result<(), Error> {
        self.start(draw_keys()?)
    }

    /// Serves the requests between each fence and the next.
    fn serve_batch(&mut self, batch: &Batch, output: &mut [u8]) -> Result<(), BatchError> {
        let fences = if self.layout.manifest().watches_fences { batch.fences() } else { &[] };
        let mut first = 0;
        for fence in fences.iter().copied().map(Some).chain([None]) {
            let end = fence.unwrap_or(batch.len());
            self.serve(&batch.requests[first..end], &batch.written, output)
                .map_err(|failure| BatchError { index: first + failure.index, ..failure })?;
            if fence.is_some() {
                self.fence().map_err(|error| BatchError { index: end, error })?;
            }
            first = end;
        }
        Ok(())
    }

    /// The output of the reads that will be served. A wild length must not be allocated first.
    fn room_for(&self, batch: &Batch) -> usize {
        if batch.read_bytes <= ALWAYS_ROOM_BYTES {
            return batch.read_bytes;
        }
        let refused = |request: &Request| !self.serves(request.address, request.length);
        let first_refused = batch.requests.iter().position(refused);
        first_refused.map_or(batch.read_bytes, |index| batch.read_bytes_before(index))
    }

    fn start(&mut self, keys: Box<Keys>) -> Result<(), Error> {
        if self.layout.is_protected() {
            let datapath = Datapath::new(&self.config, &self.layout, keys, self.backend)?;
            self.datapath = Some(Box::new(datapath));
        }
        self.bus.set_queue(self.layout.manifest().needs_queue.then_some(self.config.queue));
        self.layout.declare_to(&mut self.bus);
        *self.bus.registers_mut() = Registers::default();
        self.locked = false;
        self.is_read_only = false;
        Ok(())
    }
}

impl<S, O> SecureMemory<S, O> {
    /// What it was made from.
    pub fn config(&self) -> &Config {
        &self.config
    }

    /// Where its data and metadata lie.
    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    /// The back end that does its cryptography.
    pub fn backend(&self) -> Backend {
        self.backend
    }

    /// Whether an error has locked it.
    pub fn is_locked(&self) -> bool {
        self.locked
    }

    /// Whether it takes no write until a [`reset`](Self::reset), because it was
    /// [recovered](crate::PoweredOff::recover) from a crash that may have lost counters.
    pub fn is_read_only(&self) -> bool {
        self.is_read_only
    }

    /// The nodes of the on-chip root, which have no tags. A scheme with no tree has none.
    pub fn root(&self) -> impl Iterator<Item = &Line> {
        tree_of(&self.datapath, &self.layout).into_iter().flat_map(Tree::root)
    }

    /// What the scheme's [own registers](crate::Manifest::registers) hold. For the root, see [`root`](Self::root).
    pub fn registers(&self) -> &Registers {
        self.bus.registers()
    }

    /// Feeds `hasher` all on chip that decides what it does next, so that a search can tell a state that it has met.
    /// It leaves out what a scheme's [own data path](crate::Protection) holds, which it cannot see.
    pub fn hash_state(&self, hasher: &mut impl Hasher) {
        (self.locked, self.is_read_only).hash(hasher);
        self.bus.hash_state(hasher);
        if let Some(datapath) = &self.datapath {
            // A scheme with a region may keep a line there for each slot of the cache.
            datapath.hash_state(!self.layout.manifest().regions.is_empty(), hasher);
        }
    }

    /// How many lines of metadata are newer in the cache than in the store.
    pub fn dirty_metadata_lines(&self) -> usize {
        self.datapath.as_ref().map_or(0, |datapath| datapath.dirty_lines())
    }

    /// The untrusted store.
    pub fn store(&self) -> &S {
        self.bus.store()
    }

    /// The untrusted store, as an adversary has it.
    pub fn store_mut(&mut self) -> &mut S {
        self.bus.store_mut()
    }

    /// The observer.
    pub fn observer(&self) -> &O {
        self.bus.observer()
    }

    /// The observer, to reset or drain.
    pub fn observer_mut(&mut self) -> &mut O {
        self.bus.observer_mut()
    }

    /// Wipes the keys, and gives back the store and the observer.
    pub fn into_parts(self) -> (S, O) {
        self.bus.into_parts()
    }
}

/// The tree, if one verifies the counters.
fn tree_of<'a>(datapath: &'a Option<Box<Datapath>>, layout: &Layout) -> Option<&'a Tree> {
    datapath.as_ref()?.tree.as_ref().filter(|_| layout.root_bytes() > 0)
}

pub(crate) fn draw_keys() -> Result<Box<Keys>, Error> {
    Keys::generate(getrandom::fill).map(Box::new).map_err(|error| Error::Random(error.to_string()))
}

impl<S, O> fmt::Debug for SecureMemory<S, O> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SecureMemory")
            .field("scheme", &self.config.scheme.name())
            .field("data", &self.layout.data())
            .field("backend", &self.backend)
            .field("locked", &self.locked)
            .field("is_read_only", &self.is_read_only)
            .finish_non_exhaustive()
    }
}
