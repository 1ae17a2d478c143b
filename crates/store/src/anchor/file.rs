//! An anchor in a file of its own.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Write};
use std::path::{self, Path, PathBuf};

use sealmem_files::{LockFile, StagedFile};

use super::{Anchor, MAX_ANCHOR_BYTES};

/// An [`Anchor`] that is a file. Keep it on a disk that the adversary cannot write:
/// **whoever can roll back both files wins**.
///
/// It is replaced by a rename, under a lock on a hidden file beside it, so its folder must be writable.
#[derive(Clone, Debug)]
pub struct FileAnchor {
    path: PathBuf,
}

impl FileAnchor {
    /// The anchor at `path`, which need not exist yet.
    pub fn new(path: impl AsRef<Path>) -> Self {
        // The process may change its folder between two commits.
        let path = path.as_ref();
        Self { path: path::absolute(path).unwrap_or_else(|_| path.to_owned()) }
    }

    fn create(&self, new: &[u8]) -> io::Result<bool> {
        let mut file = StagedFile::owner_only(&self.path)?;
        file.write_all(new)?;
        match file.create_new() {
            Ok(_) => Ok(true),
            Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(false),
            Err(error) => Err(error),
        }
    }

    fn swap(&mut self, expected: &[u8], new: &[u8]) -> io::Result<bool> {
        // A rename must not replace a link with a file on another disk.
        let path = fs::canonicalize(&self.path)?;
        let _lock = LockFile::acquire_transient(lock_path(&path))?;
        if self.load()?.as_deref() != Some(expected) {
            return Ok(false);
        }
        let mut file = StagedFile::new(&path)?;
        file.write_all(new)?;
        file.replace()?;
        Ok(true)
    }
}

impl Anchor for FileAnchor {
    fn load(&mut self) -> io::Result<Option<Vec<u8>>> {
        let file = match File::open(&self.path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            opened => opened?,
        };
        let mut bytes = Vec::new();
        file.take(MAX_ANCHOR_BYTES as u64 + 1).read_to_end(&mut bytes)?;
        Ok(Some(bytes))
    }

    fn replace(&mut self, expected: Option<&[u8]>, new: &[u8]) -> io::Result<bool> {
        match expected {
            Some(expected) => self.swap(expected, new),
            None => self.create(new),
        }
    }
}

/// `.NAME.lock`, beside the anchor.
fn lock_path(anchor: &Path) -> PathBuf {
    let mut name = OsString::from(".");
    name.push(anchor.file_name().unwrap_or_default());
    name.push(".lock");
    anchor.with_file_name(name)
}
