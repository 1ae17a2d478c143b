//! An exclusive lock between processes.

use std::fs::{File, TryLockError};
use std::io;
use std::path::{self, Path};

use crate::temporaries::{Removal, Temporary, uninterrupted};

/// An exclusive lock on an empty file that serves no other purpose. It ends when this is dropped, or with
/// the process.
///
/// The file that it guards is not the one to lock: a rename would replace that from under the lock, and SMB
/// and Windows would bar every other descriptor of it. The lock file is opened for reading and writing,
/// since NFS and Windows lock no other kind.
#[derive(Debug)]
pub struct LockFile {
    /// The name of a [transient](Self::acquire_transient) lock, which must go before the lock ends.
    name: Option<Temporary>,
    file: File,
}

impl LockFile {
    /// Waits for the lock on `path`. The file is made if it is missing, and stays afterwards.
    ///
    /// # Errors
    /// If the file cannot be opened for writing, or its file system has no locks.
    pub fn acquire(path: impl AsRef<Path>) -> io::Result<Self> {
        let file = open(path.as_ref())?;
        file.lock()?;
        Ok(Self { name: None, file })
    }

    /// As [`acquire`](Self::acquire), but gives `None` at once if another holds the lock.
    ///
    /// # Errors
    /// As for [`acquire`](Self::acquire).
    pub fn try_acquire(path: impl AsRef<Path>) -> io::Result<Option<Self>> {
        let file = open(path.as_ref())?;
        match file.try_lock() {
            Ok(()) => Ok(Some(Self { name: None, file })),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error),
        }
    }

    /// As [`acquire`](Self::acquire), but on Unix the file is removed when the lock ends.
    /// All who lock one path must do so in this way.
    ///
    /// # Errors
    /// As for [`acquire`](Self::acquire).
    pub fn acquire_transient(path: impl AsRef<Path>) -> io::Result<Self> {
        let path = path::absolute(path)?;
        loop {
            let mut lock = Self::acquire(&path)?;
            // The last holder may have removed the file while this waited, and then it keeps nobody out.
            if lock.is_at(&path)? {
                lock.name = cfg!(unix).then(|| Temporary::register(path, Removal::File));
                return Ok(lock);
            }
        }
    }

    #[cfg(unix)]
    fn is_at(&self, path: &Path) -> io::Result<bool> {
        use std::os::unix::fs::MetadataExt;

        let named = match path.metadata() {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(false),
            named => named?,
        };
        let held = self.file.metadata()?;
        Ok(named.dev() == held.dev() && named.ino() == held.ino())
    }

    #[cfg(not(unix))]
    fn is_at(&self, _path: &Path) -> io::Result<bool> {
        Ok(true)
    }
}

impl Drop for LockFile {
    fn drop(&mut self) {
        drop(self.name.take());
        // Closing is not enough while a forked child still has the descriptor.
        let _ = self.file.unlock();
    }
}

fn open(path: &Path) -> io::Result<File> {
    // It must not appear in a temporary folder that is being removed.
    uninterrupted(|| File::options().read(true).write(true).create(true).truncate(false).open(path))
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicBool, Ordering};
    use std::{fs, thread};

    use super::*;
    use crate::TempFolder;

    #[test]
    fn a_lock_keeps_others_out_until_it_is_dropped() {
        let folder = TempFolder::new().unwrap();
        let path = folder.path().join("lock");
        let lock = LockFile::acquire(&path).unwrap();
        assert!(LockFile::try_acquire(&path).unwrap().is_none());
        drop(lock);
        assert!(LockFile::try_acquire(&path).unwrap().is_some());
    }

    #[cfg(unix)]
    #[test]
    fn a_transient_lock_has_one_holder_at_a_time_and_leaves_no_file() {
        let folder = TempFolder::new().unwrap();
        let is_held = AtomicBool::new(false);
        thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| {
                    for _ in 0..100 {
                        let _lock =
                            LockFile::acquire_transient(folder.path().join("lock")).unwrap();
                        assert!(!is_held.swap(true, Ordering::SeqCst));
                        thread::yield_now();
                        is_held.store(false, Ordering::SeqCst);
                    }
                });
            }
        });
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 0);
    }
}
