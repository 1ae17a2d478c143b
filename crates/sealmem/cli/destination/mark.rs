//! An extended attribute that says how sealmem made a file, for formats that have no room to say so.
//!
//! It is a digest of that origin and of the file's length and time, so it lapses when anybody changes the file.
//! A file system with no such attributes keeps no marks, and then nothing is taken for our own.

use std::fs::{File, Metadata};
use std::io;
use std::path::Path;
use std::time::UNIX_EPOCH;

use sha2::{Digest, Sha256};

/// Marks a file whose last byte has been written.
pub(super) fn put(file: &File, origin: &str) -> io::Result<()> {
    attribute::set(file, digest(origin, &file.metadata()?).as_bytes())
}

/// Whether the file at `path` was marked with `origin`, and has not changed since.
pub(super) fn is_on(path: &Path, origin: &str) -> bool {
    let Ok(metadata) = path.metadata() else { return false };
    attribute::get(path).is_ok_and(|found| found == digest(origin, &metadata).as_bytes())
}

fn digest(origin: &str, metadata: &Metadata) -> String {
    let modified = metadata.modified().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok());
    let nanoseconds = modified.unwrap_or_default().as_nanos();
    hex::encode(&Sha256::digest(format!("{} {nanoseconds} {origin}", metadata.len()))[..16])
}

#[cfg(any(target_os = "linux", target_os = "macos"))]
mod attribute {
    use std::fs::File;
    use std::io;
    use std::path::Path;

    use rustix::fs::{XattrFlags, fsetxattr, getxattr};

    const NAME: &str = "user.sealmem.output";

    pub(super) fn set(file: &File, value: &[u8]) -> io::Result<()> {
        Ok(fsetxattr(file, NAME, value, XattrFlags::empty())?)
    }

    pub(super) fn get(path: &Path) -> io::Result<Vec<u8>> {
        let mut value = [0; 64];
        let length = getxattr(path, NAME, &mut value[..])?;
        Ok(value[..length].to_vec())
    }
}

#[cfg(not(any(target_os = "linux", target_os = "macos")))]
mod attribute {
    use std::fs::File;
    use std::io;
    use std::path::Path;

    pub(super) fn set(_file: &File, _value: &[u8]) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub(super) fn get(_path: &Path) -> io::Result<Vec<u8>> {
        Err(io::ErrorKind::Unsupported.into())
    }
}
