//! A file that appears whole or not at all.

use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind, Write};
use std::path::{self, Path, PathBuf};

use tempfile::TempPath;

use crate::temporaries::{Removal, Temporary, uninterrupted};
use crate::{sync_folder, unnamed};

/// The modes that files are created with, before the umask.
const ORDINARY_MODE: u32 = 0o666;
const OWNER_ONLY_MODE: u32 = 0o600;

/// A file that is being written in its destination's folder. [`replace`](Self::replace) or
/// [`create_new`](Self::create_new) publishes it; if it is dropped before that, it leaves nothing.
///
/// Until then it has no name at all on most Linux file systems, and a hidden one elsewhere.
/// A symbolic link at the destination is not followed: pass the canonical path to write through one.
#[derive(Debug)]
pub struct StagedFile {
    file: File,
    /// Its hidden name, if it needs one.
    draft: Option<Temporary>,
    folder: PathBuf,
    destination: PathBuf,
}

impl StagedFile {
    /// Starts an empty file with the permissions of the one at `destination`, or else those of any new file.
    ///
    /// # Errors
    /// If `destination` cannot be a file's name, or its folder cannot be written.
    pub fn new(destination: impl AsRef<Path>) -> io::Result<Self> {
        let destination = destination.as_ref();
        match destination.symlink_metadata() {
            Ok(old) if old.is_file() => {
                // It starts private, so that nobody opens it who could not open the old one.
                let staged = Self::owner_only(destination)?;
                copy_permissions(&old, &staged.file);
                Ok(staged)
            }
            _ => Self::with_mode(destination, ORDINARY_MODE),
        }
    }

    /// Starts an empty file that only its owner can read, as for keys and decrypted data.
    ///
    /// # Errors
    /// As for [`new`](Self::new).
    pub fn owner_only(destination: impl AsRef<Path>) -> io::Result<Self> {
        Self::with_mode(destination.as_ref(), OWNER_ONLY_MODE)
    }

    fn with_mode(destination: &Path, mode: u32) -> io::Result<Self> {
        check_file_name(destination)?;
        // The process may change its working folder before the file is published.
        let destination = path::absolute(destination)?;
        let folder = destination.parent().ok_or(ErrorKind::IsADirectory)?.to_owned();
        if let Some(file) = unnamed::create(&folder, mode) {
            return Ok(Self { file, draft: None, folder, destination });
        }
        Self::named(folder, destination, mode)
    }

    fn named(folder: PathBuf, destination: PathBuf, mode: u32) -> io::Result<Self> {
        let (file, draft) = make_draft(&folder, |path| create_with_mode(path, mode))?;
        Ok(Self { file, draft: Some(draft), folder, destination })
    }

    /// The open file, for reading, writing, seeking and locking.
    pub fn as_file(&self) -> &File {
        &self.file
    }

    /// Publishes it in place of any file at its destination, and gives it back still open.
    /// Its contents and its name are on the disk when this returns.
    ///
    /// # Errors
    /// If the disk fails. An error that comes after the file has appeared is of kind [`ErrorKind::Other`].
    pub fn replace(mut self) -> io::Result<File> {
        self.file.sync_all()?;
        uninterrupted(|| {
            // Only a rename replaces a file in one step, and it needs a name to start from.
            let draft = match self.draft.take() {
                Some(draft) => draft,
                None => make_draft(&self.folder, |path| unnamed::link(&self.file, path))?.1,
            };
            fs::rename(draft.path(), &self.destination).map(|()| draft.forget())
        })?;
        self.sync_name()
    }

    /// As [`replace`](Self::replace), but only if nothing has its name.
    ///
    /// # Errors
    /// [`ErrorKind::AlreadyExists`] if something has, and otherwise as for [`replace`](Self::replace).
    pub fn create_new(mut self) -> io::Result<File> {
        self.file.sync_all()?;
        uninterrupted(|| {
            let Some(draft) = self.draft.take() else {
                return unnamed::link(&self.file, &self.destination);
            };
            TempPath::try_from_path(draft.path())?.persist_noclobber(&self.destination)?;
            draft.forget();
            Ok(())
        })?;
        self.sync_name()
    }

    /// The file has appeared by now, so an error must not have a kind that denies it.
    fn sync_name(self) -> io::Result<File> {
        let synced = match sync_folder(&self.folder) {
            // A folder that may be written but not read cannot be opened. The file's sync is the next best.
            Err(error) if error.kind() == ErrorKind::PermissionDenied => self.file.sync_all(),
            synced => synced,
        };
        synced.map_err(io::Error::other)?;
        Ok(self.file)
    }
}

impl Write for StagedFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

/// Finds out now, and not after the file has been written, that it could never have this name.
fn check_file_name(path: &Path) -> io::Result<()> {
    let ends_in_slash = path.to_string_lossy().ends_with(path::is_separator);
    match path.symlink_metadata() {
        Ok(found) if found.is_dir() => Err(ErrorKind::IsADirectory.into()),
        Err(error) if error.kind() != ErrorKind::NotFound => Err(error),
        _ if ends_in_slash => Err(ErrorKind::IsADirectory.into()),
        _ => Ok(()),
    }
}

/// Has `create` make a file under a fresh hidden name in `folder`.
fn make_draft<T>(
    folder: &Path,
    create: impl FnMut(&Path) -> io::Result<T>,
) -> io::Result<(T, Temporary)> {
    uninterrupted(|| {
        let mut names = tempfile::Builder::new();
        names.prefix(".sealmem-").suffix(".partial").disable_cleanup(true);
        let (created, path) = names.make_in(folder, create)?.into_parts();
        Ok((created, Temporary::register(path.to_path_buf(), Removal::File)))
    })
}

#[cfg_attr(not(unix), allow(unused_variables))]
fn create_with_mode(path: &Path, mode: u32) -> io::Result<File> {
    let mut options = File::options();
    options.read(true).write(true).create_new(true);
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, mode);
    options.open(path)
}

/// Gives `file` the group, owner and mode of `old`, as far as this process and the file system allow.
fn copy_permissions(old: &Metadata, file: &File) {
    #[cfg(unix)]
    {
        use std::os::unix::fs::{MetadataExt, fchown};
        let _ = fchown(file, None, Some(old.gid()));
        let _ = fchown(file, Some(old.uid()), None);
    }
    let _ = file.set_permissions(old.permissions());
}

#[cfg(test)]
mod tests;
