//! How a file is created or opened.

use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind};
use std::path::Path;

use crate::disk::sync_folder_of;
use crate::file::Access;
use crate::{Anchor, Disk, Error, Key, SealedFile};

/// Creates or opens a [`SealedFile`] with another cache, read-only, or on the caller's own [`Disk`].
///
/// ```
/// use sealmem_store::{FileAnchor, Key, Options, SealedFile};
///
/// # let folder = tempfile::tempdir()?;
/// # let (path, anchor) = (folder.path().join("state"), FileAnchor::new(folder.path().join("anchor")));
/// # let key = Key::generate()?;
/// # SealedFile::create(&path, 1 << 20, &key, anchor.clone())?;
/// let mut file = Options::new().read_only(true).cache_bytes(1 << 20).open(&path, &key, anchor)?;
/// file.verify()?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Options(Access);

impl Options {
    /// For writing, with a cache of 16 MiB.
    pub fn new() -> Self {
        Self(Access { cache_bytes: 16 << 20, is_read_only: false })
    }

    /// Caches at most this much of the file. Buffers take under 1 MiB more, and
    /// [`verify`](SealedFile::verify) under 4 MiB. It sets no limit on the size of a commit.
    pub fn cache_bytes(self, bytes: u64) -> Self {
        Self(Access { cache_bytes: bytes.try_into().unwrap_or(usize::MAX), ..self.0 })
    }

    /// Whether to write neither the file nor the anchor, even after a crash. Readers can share a file.
    pub fn read_only(self, is_read_only: bool) -> Self {
        Self(Access { is_read_only, ..self.0 })
    }

    /// Creates a sparse file at `path` that holds `size` zeros, from 1 byte to 512 GiB. The size never
    /// changes.
    ///
    /// # Errors
    /// If the file exists, the anchor holds anything, or either fails. No file is left behind, unless
    /// the anchor may have been written.
    pub fn create(
        &self,
        path: impl AsRef<Path>,
        size: u64,
        key: &Key,
        anchor: impl Anchor + 'static,
    ) -> Result<SealedFile, Error> {
        let path = path.as_ref();
        let file = File::create_new(path).map_err(Error::from_disk)?;
        let created = self
            .lock(&file)
            .and_then(|()| sync_folder_of(path).map_err(Error::from_disk))
            .and_then(|()| self.create_on(file, size, key, anchor));
        created.inspect_err(|error| {
            if !matches!(error, Error::InDoubt { .. }) {
                _ = fs::remove_file(path);
            }
        })
    }

    /// Opens the file at `path` at its latest commit. It takes the same time for any size, except that
    /// after a crash it reads the last commit's journal.
    ///
    /// # Errors
    /// If the key, the anchor and the file do not belong together, the file is in use, or either fails.
    /// Altered data is found only when it is read or [verified](SealedFile::verify).
    pub fn open(
        &self,
        path: impl AsRef<Path>,
        key: &Key,
        anchor: impl Anchor + 'static,
    ) -> Result<SealedFile, Error> {
        // Opening a pipe would wait for its other end.
        if !fs::metadata(&path).map_err(Error::Io)?.is_file() {
            return Err(Error::NotAStore);
        }
        let file = File::options().read(true).write(!self.0.is_read_only).open(path);
        let file = file.map_err(Error::Io)?;
        self.lock(&file)?;
        self.open_on(file, key, anchor)
    }

    /// As [`create`](Self::create), on an empty `disk`.
    ///
    /// # Errors
    /// If the disk or the anchor holds anything, or either fails.
    pub fn create_on(
        &self,
        mut disk: impl Disk + 'static,
        size: u64,
        key: &Key,
        anchor: impl Anchor + 'static,
    ) -> Result<SealedFile, Error> {
        if self.0.is_read_only {
            return Err(Error::ReadOnly);
        } else if disk.size().map_err(Error::Io)? != 0 {
            return Err(Error::Io(io::Error::new(
                ErrorKind::AlreadyExists,
                "the disk is not empty",
            )));
        }
        SealedFile::format(self.0, Box::new(disk), size, key, Box::new(anchor))
    }

    /// As [`open`](Self::open), on `disk`. Nothing is locked: the caller must not let a writer share it.
    ///
    /// # Errors
    /// As for [`open`](Self::open).
    pub fn open_on(
        &self,
        disk: impl Disk + 'static,
        key: &Key,
        anchor: impl Anchor + 'static,
    ) -> Result<SealedFile, Error> {
        SealedFile::recover(self.0, Box::new(disk), key, Box::new(anchor))
    }

    fn lock(&self, file: &File) -> Result<(), Error> {
        let locked = if self.0.is_read_only { file.try_lock_shared() } else { file.try_lock() };
        locked.map_err(|error| match error {
            TryLockError::WouldBlock => Error::Busy,
            TryLockError::Error(error) => Error::Io(error),
        })
    }
}

impl SealedFile {
    /// [`Options::create`], with the default options.
    ///
    /// # Errors
    /// As for that.
    pub fn create(
        path: impl AsRef<Path>,
        size: u64,
        key: &Key,
        anchor: impl Anchor + 'static,
    ) -> Result<Self, Error> {
        Options::new().create(path, size, key, anchor)
    }

    /// [`Options::open`], for writing.
    ///
    /// # Errors
    /// As for that.
    pub fn open(
        path: impl AsRef<Path>,
        key: &Key,
        anchor: impl Anchor + 'static,
    ) -> Result<Self, Error> {
        Options::new().open(path, key, anchor)
    }
}

impl Default for Options {
    fn default() -> Self {
        Self::new()
    }
}
