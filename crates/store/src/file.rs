//! The store's public face. `docs/store-format.md` argues that its order of writes is safe.

mod content;
mod create;
mod open;
mod stream;
mod upgrade;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::{fmt, process};

use self::content::Content;
pub(crate) use self::create::{NewFile, is_unfinished};
use crate::device::Device;
use crate::layout::TREE_AT;
use crate::record::{Anchored, Record, Root};
use crate::scan::{Found, Visitor, add_damage};
use crate::transaction::{MAX_DIRTY_BLOCKS, Transaction};
use crate::{Damage, Error, MAX_BYTES};

/// A file that is encrypted, authenticated and protected against rollback.
///
/// Changes are seen by this handle at once, and last only when they are [committed](Self::commit):
/// **dropping it discards the rest**. No unverified byte reaches the caller. After any error but
/// [`OutOfRange`](Error::OutOfRange), [`Size`](Error::Size) and [`ReadOnly`](Error::ReadOnly) the
/// handle is locked, and the file must be opened again.
///
/// Any number of threads can [read](Self::read_at) through one handle at once.
///
/// It is also [`Read`](std::io::Read), [`Write`](std::io::Write) and [`Seek`](std::io::Seek).
/// [`flush`](std::io::Write::flush) does not commit, so no wrapper can split a transaction.
pub struct SealedFile {
    device: Arc<Device>,
    anchor: Anchored,
    content: Content,
    access: Access,
    /// The size with the uncommitted changes.
    size: u64,
    has_changes: bool,
    /// Whether this is the writer, and knows which commit the anchor holds. Only then is it safe to discard
    /// the slots that its commit does not use.
    may_reclaim: bool,
    /// The process that opened it. A forked child that only drops the handle must leave the file alone.
    opener: u32,
    is_locked: AtomicBool,
    position: u64,
}

/// How a file is held.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Access {
    pub(crate) cache_blocks: usize,
    pub(crate) is_read_only: bool,
}

impl Access {
    /// Even the smallest cache has this many blocks for reading, and as many for writing.
    const MIN_BLOCKS: usize = 16;

    fn dirty_blocks(self) -> usize {
        (self.cache_blocks / 4).clamp(Self::MIN_BLOCKS, MAX_DIRTY_BLOCKS)
    }

    fn clean_blocks(self) -> usize {
        self.cache_blocks.saturating_sub(self.dirty_blocks()).max(Self::MIN_BLOCKS)
    }
}

impl SealedFile {
    /// Fills `buffer` with the bytes at `offset`. One that was never written is zero.
    ///
    /// # Errors
    /// If the range is not within the store, it does not verify, or the disk fails. `buffer` is then
    /// all zeros.
    pub fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<(), Error> {
        let length = buffer.len();
        let read = match offset.checked_add(length as u64) {
            Some(end) if end <= self.size => {
                self.locking_on_error(|| self.content.read(offset, buffer))
            }
            _ => Err(Error::OutOfRange { offset, length, size: self.size }),
        };
        read.inspect_err(|_| buffer.fill(0))
    }

    /// Writes `data` at `offset`, to be [committed](Self::commit). The store grows if it must, and any gap
    /// is zeros.
    ///
    /// # Errors
    /// If the store would pass [`MAX_BYTES`] or is read-only, the disk fails, or damage is in the way.
    pub fn write_at(&mut self, offset: u64, data: &[u8]) -> Result<(), Error> {
        if data.is_empty() {
            // As with any file, this does not grow it.
            return self.set_size(self.size);
        }
        let size = self.size;
        let new_size = size.max(offset.saturating_add(data.len() as u64));
        self.change(new_size, |transaction| transaction.write(offset, data, size))
    }

    /// Cuts the store short or extends it with zeros, to be [committed](Self::commit). The commit gives the
    /// space of what was cut off back to the disk.
    ///
    /// # Errors
    /// As for [`write_at`](Self::write_at).
    pub fn set_size(&mut self, bytes: u64) -> Result<(), Error> {
        let size = self.size;
        if bytes == size && !self.access.is_read_only {
            return self.check_unlocked();
        }
        self.change(
            bytes,
            |transaction| {
                if bytes < size { transaction.truncate(bytes, size) } else { Ok(()) }
            },
        )
    }

    /// Makes all changes since the last commit durable, all at once. With none, it does nothing.
    ///
    /// # Errors
    /// If the disk or the anchor fails, damage is in the way, or another writer has taken over. The file is
    /// then at its last commit, unless the error is [`InDoubt`](Error::InDoubt): it may then be at this one.
    pub fn commit(&mut self) -> Result<(), Error> {
        self.locking_on_error_mut(
            |file| if file.has_changes { file.commit_changes() } else { Ok(()) },
        )
    }

    /// Checks the last commit as [`find_damage`](Self::find_damage) does, and stops at the first damage.
    ///
    /// # Errors
    /// If anything does not verify, a copy has a later commit, or the disk or the anchor fails.
    pub fn verify(&self) -> Result<(), Error> {
        self.locking_on_error(|| {
            self.scan(&mut |found| match found {
                Found::Data { .. } => Ok(()),
                Found::Damage(damage) => Err(damage.into()),
            })
        })
    }

    /// Reads all that the last commit holds from the disk, and lists what is altered or unreadable, in order. It takes
    /// no time for bytes that were never written. It also asks the anchor whether this is still the latest
    /// commit, which no read does.
    ///
    /// Damage does not lock the handle here, so the rest can be read, written or
    /// [salvaged](Self::salvage_to).
    ///
    /// # Errors
    /// If a copy has a later commit, or the disk or the anchor fails.
    pub fn find_damage(&self) -> Result<Vec<Damage>, Error> {
        let mut list = Vec::new();
        self.locking_on_error(|| {
            self.scan(&mut |found| {
                if let Found::Damage(damage) = found {
                    add_damage(&mut list, damage);
                }
                Ok(())
            })
        })?;
        Ok(list)
    }

    /// How many bytes it holds.
    pub fn size(&self) -> u64 {
        self.size
    }

    /// How many commits it has had since it was created.
    pub fn commits(&self) -> u64 {
        self.anchor.record().commits
    }

    /// The random bytes that tell it from every other store.
    pub fn id(&self) -> [u8; 16] {
        self.anchor.record().id
    }

    /// The version of its format. An older one is upgraded at the first change.
    pub fn format_version(&self) -> u32 {
        self.anchor.record().version()
    }

    fn new(device: Arc<Device>, anchor: Anchored, content: Content, access: Access) -> Self {
        Self {
            size: anchor.record().size,
            device,
            anchor,
            content,
            access,
            has_changes: false,
            may_reclaim: false,
            opener: process::id(),
            is_locked: AtomicBool::new(false),
            position: 0,
        }
    }

    /// Makes a change that leaves the store with `new_size` bytes.
    fn change(
        &mut self,
        new_size: u64,
        change: impl FnOnce(&mut Transaction) -> Result<(), Error>,
    ) -> Result<(), Error> {
        if self.access.is_read_only {
            return Err(Error::ReadOnly);
        }
        if new_size > MAX_BYTES {
            return Err(Error::Size { bytes: new_size });
        }
        self.locking_on_error_mut(|file| {
            change(file.transaction()?)?;
            file.size = new_size;
            file.has_changes = true;
            Ok(())
        })
    }

    fn commit_changes(&mut self) -> Result<(), Error> {
        // 1. The new version is durable, beside the last one.
        let link = self.transaction()?.flush()?;
        self.device.sync()?;

        // 2. The anchor names it. This is the moment of commit.
        let last = self.anchor.record();
        let commits = last.commits + 1;
        let root = Root::Tree { link, start: TREE_AT };
        self.replace_record(Record { size: self.size, commits, root, ..last }).map_err(
            |error| match error {
                Error::Anchor(source) => Error::InDoubt { commit: commits, source },
                other => other,
            },
        )?;
        self.has_changes = false;

        // 3. The rest is housekeeping, which the next writer does if it fails.
        let size = self.size;
        let transaction = self.transaction()?;
        _ = transaction.begin_after(commits);
        if size < last.size {
            _ = transaction.reclaim(size);
        }
        Ok(())
    }

    fn replace_record(&mut self, record: Record) -> Result<(), Error> {
        self.may_reclaim = false;
        let replaced = self.anchor.replace(record);
        // A full anchor is known not to have changed.
        self.may_reclaim = matches!(replaced, Ok(()) | Err(Error::Full(_)));
        replaced
    }

    /// Shows `visit` the last commit as the disk has it, within its size.
    fn scan(&self, visit: Visitor<'_>) -> Result<(), Error> {
        self.anchor.check_is_latest()?;
        if let Some(damage) = self.header_damage()? {
            visit(Found::Damage(damage))?;
        }
        let size = self.anchor.record().size;
        self.content.scan(&mut |found| match found {
            Found::Damage(Damage { data, file_offset }) => {
                visit(Found::Damage(Damage { data: data.start..data.end.min(size), file_offset }))
            }
            data @ Found::Data { .. } => visit(data),
        })
    }

    fn check_unlocked(&self) -> Result<(), Error> {
        if self.is_locked.load(Ordering::Relaxed) { Err(Error::Locked) } else { Ok(()) }
    }

    /// Runs `work` unless the handle is locked, and locks it after an error.
    fn locking_on_error<T>(&self, work: impl FnOnce() -> Result<T, Error>) -> Result<T, Error> {
        self.check_unlocked()?;
        work().inspect_err(|_| self.is_locked.store(true, Ordering::Relaxed))
    }

    /// Like `locking_on_error`, for work that changes the handle. A panic leaves the handle locked too.
    fn locking_on_error_mut(
        &mut self,
        work: impl FnOnce(&mut Self) -> Result<(), Error>,
    ) -> Result<(), Error> {
        self.check_unlocked()?;
        *self.is_locked.get_mut() = true;
        work(self)?;
        *self.is_locked.get_mut() = false;
        Ok(())
    }
}

impl Drop for SealedFile {
    fn drop(&mut self) {
        if self.may_reclaim
            && self.opener == process::id()
            && let Content::Current(transaction) = &mut self.content
        {
            // This only gives space back. If it fails, the next writer does it.
            _ = transaction.reclaim(self.anchor.record().size);
        }
    }
}

impl fmt::Debug for SealedFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SealedFile")
            .field("size", &self.size)
            .field("commits", &self.commits())
            .field("has_changes", &self.has_changes)
            .field("is_locked", &self.is_locked)
            .finish_non_exhaustive()
    }
}
