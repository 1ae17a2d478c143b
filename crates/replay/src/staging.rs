//! Files that appear whole or not at all.

use std::fs::OpenOptions;
use std::io;
use std::path::Path;

use tempfile::NamedTempFile;

/// A file under a temporary name, with the permissions of any new file. No colleague could read one from
/// `NamedTempFile::new_in`.
///
/// # Errors
/// If `folder` cannot be written.
pub fn stage_in(folder: &Path) -> io::Result<NamedTempFile> {
    let create = |path: &Path| OpenOptions::new().write(true).create_new(true).open(path);
    tempfile::Builder::new().make_in(folder, create)
}
