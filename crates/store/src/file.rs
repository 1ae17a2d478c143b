//! The store's public face.

mod commit;
mod open;
mod stream;

use std::fmt;

use sealmem_engine::SecureMemory;

pub(crate) use self::open::Access;
use crate::cache::Cache;
use crate::key::{FileKeys, Id};
use crate::map::{BLOCK_BYTES, DATA_AT, Map};
use crate::record::Record;
use crate::state::State;
use crate::{Anchor, Error, header};

/// A fixed number of bytes in a file that is encrypted, authenticated and protected against rollback.
///
/// Writes are seen by this handle at once, and last only when they are [committed](Self::commit):
/// **dropping it discards the rest**. No unverified byte reaches the caller. After any error but
/// [`OutOfRange`](Error::OutOfRange) and [`ReadOnly`](Error::ReadOnly) the handle is locked, and the
/// file must be opened again.
///
/// It is also [`Read`](std::io::Read), [`Write`](std::io::Write) and [`Seek`](std::io::Seek).
/// [`flush`](std::io::Write::flush) does not commit, so no wrapper can split a transaction.
pub struct SealedFile {
    memory: SecureMemory<Cache>,
    map: Map,
    keys: FileKeys,
    anchor: Box<dyn Anchor>,
    /// What the anchor holds.
    record: Record,
    /// What the next commit will be known by, or `None` for a reader.
    attempt: Option<Id>,
    has_changes: bool,
    is_locked: bool,
    position: u64,
}

impl SealedFile {
    /// Fills `buffer` with the bytes at `offset`. One that was never written is zero.
    ///
    /// # Errors
    /// If the range is not within the store, it does not verify, or the disk fails. `buffer` is then
    /// all zeros.
    pub fn read_at(&mut self, offset: u64, buffer: &mut [u8]) -> Result<(), Error> {
        let read = self.address_of(offset, buffer.len()).and_then(|address| {
            self.guard(|it| it.memory.read(address, buffer).map_err(|error| it.explain(error)))
        });
        read.inspect_err(|_| buffer.fill(0))
    }

    /// Writes `data` at `offset`, to be [committed](Self::commit).
    ///
    /// # Errors
    /// As for [`read_at`](Self::read_at), and if the disk is full or the file is read-only.
    pub fn write_at(&mut self, offset: u64, data: &[u8]) -> Result<(), Error> {
        self.attempt.ok_or(Error::ReadOnly)?;
        let address = self.address_of(offset, data.len())?;
        self.has_changes |= !data.is_empty();
        self.guard(|it| it.memory.write(address, data).map_err(|error| it.explain(error)))
    }

    /// Makes all writes since the last commit durable, all at once. With none, it does nothing.
    ///
    /// # Errors
    /// If the disk or the anchor fails, or another writer has taken over. The file is then at its last
    /// commit, unless the error is [`InDoubt`](Error::InDoubt) or a [violation](Error::is_violation):
    /// it may then be at this one.
    pub fn commit(&mut self) -> Result<(), Error> {
        self.guard(|it| match it.attempt {
            Some(attempt) if it.has_changes => it.commit_as(attempt),
            _ => Ok(()),
        })
    }

    /// Reads all that was ever written from the disk, and checks it. It takes no time for the rest, whose
    /// bytes in the file are never used. It also asks the anchor whether this is still the latest commit,
    /// which no read does.
    ///
    /// # Errors
    /// If anything does not verify, a copy has a later commit, or the disk or the anchor fails.
    pub fn verify(&mut self) -> Result<(), Error> {
        self.guard(|it| {
            if Record::parse(&Record::load(&mut *it.anchor)?)?.0.commit != it.record.commit {
                return Err(Error::Superseded);
            }
            let (cache, mut blocks) = (it.memory.store_mut(), [[0; BLOCK_BYTES]; 2]);
            cache.forget();
            cache.journal.read(0, &mut blocks)?;
            header::check(&blocks[0], &it.record)?;
            State::decode(&blocks[1], &it.keys)?.root_at(it.record.commit)?;
            it.memory.verify().map_err(|error| it.explain(error))
        })
    }

    /// How many bytes it holds.
    pub fn size(&self) -> u64 {
        self.record.size
    }

    /// How many commits it has had since it was created.
    pub fn commits(&self) -> u64 {
        self.record.commit.number
    }

    /// The random bytes that tell it from every other store.
    pub fn id(&self) -> [u8; 16] {
        self.record.id
    }

    /// The version of its format.
    pub fn format_version(&self) -> u32 {
        crate::FORMAT
    }

    fn address_of(&self, offset: u64, length: usize) -> Result<u64, Error> {
        let size = self.size();
        match offset.checked_add(length as u64) {
            Some(end) if end <= size => Ok(DATA_AT + offset),
            _ => Err(Error::OutOfRange { offset, length, size }),
        }
    }

    /// Runs `work` unless the handle is locked, and leaves it locked after an error or a panic.
    fn guard(&mut self, work: impl FnOnce(&mut Self) -> Result<(), Error>) -> Result<(), Error> {
        if std::mem::replace(&mut self.is_locked, true) {
            return Err(Error::Locked);
        }
        work(self).inspect(|()| self.is_locked = false)
    }

    fn explain(&self, error: sealmem_engine::Error) -> Error {
        match error {
            sealmem_engine::Error::Integrity(violation) => self.map.blame(violation),
            sealmem_engine::Error::Store { source, .. } => {
                source.downcast().unwrap_or_else(Error::Io)
            }
            other => Error::Engine(other),
        }
    }
}

impl fmt::Debug for SealedFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SealedFile")
            .field("size", &self.size())
            .field("commits", &self.commits())
            .field("has_changes", &self.has_changes)
            .field("is_locked", &self.is_locked)
            .finish_non_exhaustive()
    }
}
