//! Folders for scratch files and for outputs.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{self, Path, PathBuf};

use crate::StagedFile;
use crate::temporaries::{Removal, Temporary, uninterrupted};

/// A folder among the system's temporary files, which only its owner can enter. It is removed with all that
/// it holds when this is dropped.
#[derive(Debug)]
pub struct TempFolder(Temporary);

impl TempFolder {
    /// Makes one.
    ///
    /// # Errors
    /// If the system's folder for temporary files cannot be written.
    pub fn new() -> io::Result<Self> {
        let mut builder = tempfile::Builder::new();
        builder.prefix("sealmem-");
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
        uninterrupted(|| {
            let path = builder.tempdir()?.keep();
            Ok(Self(Temporary::register(path, Removal::FolderAndContents)))
        })
    }

    /// Where it is.
    pub fn path(&self) -> &Path {
        self.0.path()
    }
}

/// A folder that is ready for outputs, so that a long run does not end with nowhere to write.
/// The folders that were made for it are removed when this is dropped, if they are still empty.
#[derive(Debug)]
pub struct OutputFolder {
    path: PathBuf,
    /// The outermost first.
    made: Vec<Temporary>,
}

impl OutputFolder {
    /// Makes the folder and its parents if they are missing, and checks that it can be written.
    ///
    /// # Errors
    /// If it cannot be made or written.
    pub fn create(path: impl Into<PathBuf>) -> io::Result<Self> {
        let mut folder = Self { path: path.into(), made: Vec::new() };
        let whole = path::absolute(&folder.path)?;
        let missing: Vec<&Path> = whole.ancestors().take_while(|part| !part.exists()).collect();
        for part in missing.into_iter().rev() {
            uninterrupted(|| match fs::create_dir(part) {
                Ok(()) => {
                    folder.made.push(Temporary::register(part.into(), Removal::FolderIfEmpty));
                    Ok(())
                }
                // Another process has just made it.
                Err(_) if part.is_dir() => Ok(()),
                Err(error) => Err(error),
            })?;
        }
        StagedFile::owner_only(whole.join(".sealmem-probe"))?;
        Ok(folder)
    }

    /// Its path, as it was given.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Leaves the folder in place, even if it is empty.
    pub fn keep(mut self) {
        for folder in self.made.drain(..) {
            folder.forget();
        }
    }
}

impl Drop for OutputFolder {
    fn drop(&mut self) {
        while let Some(innermost) = self.made.pop() {
            drop(innermost);
        }
    }
}

/// Puts the names in `folder` on the disk, so that a rename or a removal there outlasts a power cut.
/// It does nothing on a system that cannot sync a folder.
///
/// # Errors
/// If the folder cannot be opened, or the disk fails.
pub fn sync_folder(folder: &Path) -> io::Result<()> {
    if !cfg!(unix) {
        return Ok(());
    }
    match File::open(folder)?.sync_all() {
        Err(error) if matches!(error.kind(), ErrorKind::InvalidInput | ErrorKind::Unsupported) => {
            Ok(())
        }
        synced => synced,
    }
}
