//! How a file is created or opened.

use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind};
use std::path::Path;

use sealmem_files::StagedFile;

use crate::device::Device;
use crate::file::{Access, NewFile, is_unfinished};
use crate::layout::BLOCK;
use crate::tree::Builder;
use crate::{Anchor, Disk, Error, Key, SealedFile};

/// Creates or opens a [`SealedFile`] with another cache, read-only, or on the caller's own [`Disk`].
///
/// ```
/// use sealmem_store::{FileAnchor, Key, Options, SealedFile};
///
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("state");
/// # let anchor = FileAnchor::new(folder.path().join("anchor"));
/// # let key = Key::generate()?;
/// # SealedFile::create(&path, 1 << 20, &key, anchor.clone())?;
/// let file = Options::new().read_only(true).cache_bytes(1 << 20).open(&path, &key, anchor)?;
/// file.verify()?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Options(Access);

impl Options {
    /// For writing, with a cache of 16 MiB.
    pub fn new() -> Self {
        Self(Access { cache_blocks: 0, is_read_only: false }).cache_bytes(16 << 20)
    }

    /// Caches at most this much of the file. Buffers take under 1 MiB more, and a copy or an upgrade under
    /// 4 MiB. It sets no limit on the size of a commit.
    pub fn cache_bytes(self, bytes: u64) -> Self {
        let cache_blocks = (bytes.min(crate::MAX_BYTES) / BLOCK) as usize;
        Self(Access { cache_blocks, ..self.0 })
    }

    /// Whether to write neither the file nor the anchor, even after a crash. Readers can share a file.
    pub fn read_only(self, is_read_only: bool) -> Self {
        Self(Access { is_read_only, ..self.0 })
    }

    /// Creates a store at `path` that holds `size` zeros, which take no space. If the process is killed
    /// meanwhile, the store can either be opened or be created again.
    ///
    /// # Errors
    /// If the file exists, the anchor holds anything, the key is [constant](Key::is_constant), or the disk or
    /// the anchor fails. No file is left behind, unless the anchor may have been written.
    pub fn create(
        &self,
        path: impl AsRef<Path>,
        size: u64,
        key: &Key,
        anchor: impl Anchor + 'static,
    ) -> Result<SealedFile, Error> {
        self.create_filled(path.as_ref(), size, key, Box::new(anchor), |_| Ok(()))
    }

    /// Opens the file at `path` at its latest commit. It takes the same time for any size, except that a
    /// writer first gives back the space which a killed one left in use.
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
        SealedFile::open_device(self.0, self.open_file(path.as_ref())?, key, Box::new(anchor))
    }

    /// As [`create`](Self::create), on an empty `disk`.
    ///
    /// # Errors
    /// As for [`create`](Self::create).
    pub fn create_on(
        &self,
        disk: impl Disk + 'static,
        size: u64,
        key: &Key,
        anchor: impl Anchor + 'static,
    ) -> Result<SealedFile, Error> {
        let new = self.check_new(size, key, Box::new(anchor))?;
        let device = Device::on_disk(disk);
        if device.size()? != 0 && !is_unfinished(&device)? {
            return Err(already_exists("the disk is not empty"));
        }
        new.write(device, self.0, |_| Ok(()))?.anchor()
    }

    /// As [`open`](Self::open), on `disk`. Nothing is locked: the caller must not let a writer share it,
    /// not even with the other side of a `fork`.
    ///
    /// # Errors
    /// As for [`open`](Self::open).
    pub fn open_on(
        &self,
        disk: impl Disk + 'static,
        key: &Key,
        anchor: impl Anchor + 'static,
    ) -> Result<SealedFile, Error> {
        SealedFile::open_device(self.0, Device::on_disk(disk), key, Box::new(anchor))
    }

    /// Creates a store whose first commit has the data of `fill`.
    pub(crate) fn create_filled(
        &self,
        path: &Path,
        size: u64,
        key: &Key,
        anchor: Box<dyn Anchor>,
        fill: impl FnOnce(&mut Builder<'_>) -> Result<(), Error>,
    ) -> Result<SealedFile, Error> {
        let new = self.check_new(size, key, anchor);
        if path.symlink_metadata().is_ok() {
            return match self.open_file(path) {
                Ok(device) if is_unfinished(&device)? => new?.write(device, self.0, fill)?.anchor(),
                _ => Err(already_exists("the file exists")),
            };
        }
        let new = new?;
        let staged = StagedFile::new(path).map_err(Error::from_disk)?;
        let file = staged.as_file().try_clone().map_err(Error::Io)?;
        self.lock(&file)?;
        let written = new.write(Device::on_file(file)?, self.0, fill)?;

        // A signal must not end the process between the file and its anchor.
        sealmem_files::uninterrupted(|| {
            staged.create_new().map_err(Error::from_disk)?;
            written.anchor().inspect_err(|error| {
                if !matches!(error, Error::InDoubt { .. }) {
                    _ = fs::remove_file(path);
                }
            })
        })
    }

    fn check_new(&self, size: u64, key: &Key, anchor: Box<dyn Anchor>) -> Result<NewFile, Error> {
        if self.0.is_read_only {
            return Err(Error::ReadOnly);
        }
        NewFile::new(size, key, anchor)
    }

    fn open_file(&self, path: &Path) -> Result<Device, Error> {
        // Opening a pipe would wait for its other end.
        if !fs::metadata(path).map_err(Error::Io)?.is_file() {
            return Err(Error::NotAStore);
        }
        let file = File::options().read(true).write(!self.0.is_read_only).open(path);
        let file = file.map_err(Error::Io)?;
        self.lock(&file)?;
        Device::on_file(file)
    }

    fn lock(&self, file: &File) -> Result<(), Error> {
        let locked = if self.0.is_read_only { file.try_lock_shared() } else { file.try_lock() };
        locked.map_err(|error| match error {
            TryLockError::WouldBlock => Error::Busy,
            TryLockError::Error(error) => Error::Io(error),
        })
    }
}

fn already_exists(message: &'static str) -> Error {
    Error::Io(io::Error::new(ErrorKind::AlreadyExists, message))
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
