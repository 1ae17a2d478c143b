//! The one way in which sealmem writes a file, and [reads a text](read_text).
//!
//! - A [`StagedFile`] is written beside its destination, and appears there whole or not at all.
//! - A [`LockFile`] keeps other processes out, on any file system that has locks.
//! - A [`TempFolder`] holds scratch files, and an [`OutputFolder`] goes again if nothing is put in it.
//!
//! Each cleans up when it is dropped. A process that a signal ends drops nothing, so the thread that takes the
//! signal calls [`remove_temporaries`] first. This crate handles no signal itself.
//!
//! ```
//! use std::io::Write;
//!
//! use sealmem_files::{StagedFile, TempFolder};
//!
//! let folder = TempFolder::new()?;
//! let path = folder.path().join("report.txt");
//! let mut report = StagedFile::new(&path)?;
//! report.write_all(b"all of it")?;
//! assert!(!path.exists());
//! report.replace()?;
//! assert_eq!(std::fs::read(&path)?, b"all of it");
//! # Ok::<(), std::io::Error>(())
//! ```

mod folder;
#[cfg(unix)]
mod hangup;
mod lock;
mod staged;
mod temporaries;
mod text;
mod unnamed;

pub use folder::{OutputFolder, TempFolder, sync_folder};
#[cfg(unix)]
pub use hangup::is_hangup_ignored;
pub use lock::LockFile;
pub use staged::StagedFile;
pub use temporaries::{Halted, remove_temporaries, uninterrupted};
pub use text::{decode_text, read_text};
