//! [`SealedFile`]: a file on a disk that is not trusted. It is encrypted and authenticated, its
//! commits survive a kill or a power cut, and it cannot be swapped for an older copy.
//!
//! ```
//! use sealmem_store::{Error, FileAnchor, Key, SealedFile};
//!
//! # let folder = tempfile::tempdir()?;
//! # let path = folder.path().join("state");
//! # let anchor_path = folder.path().join("anchor");
//! let key = Key::generate()?;
//! let anchor = FileAnchor::new(anchor_path);
//! let mut file = SealedFile::create(&path, 1 << 20, &key, anchor.clone())?;
//! file.write_at(0, b"balance: 100")?;
//! file.commit()?;
//! drop(file);
//! let yesterday = std::fs::read(&path)?;
//!
//! let mut file = SealedFile::open(&path, &key, anchor.clone())?;
//! file.write_at(0, b"balance:   0")?;
//! file.commit()?;
//! drop(file);
//!
//! // The adversary puts the old file back.
//! std::fs::write(&path, yesterday)?;
//! assert!(matches!(SealedFile::open(&path, &key, anchor), Err(Error::OlderFile { .. })));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! What stops a rollback is the [`Anchor`], a few bytes that you keep where the adversary cannot
//! change them. **An adversary who can roll back both the file and its anchor wins.**

mod anchor;
mod checksum;
mod cipher;
mod device;
mod disk;
mod error;
mod file;
mod header;
mod key;
mod layout;
mod options;
mod record;
mod scan;
mod status;
mod transaction;
mod tree;
mod version1;

pub use anchor::{Anchor, FileAnchor, MAX_ANCHOR_BYTES};
pub use disk::Disk;
pub use error::Error;
pub use file::SealedFile;
pub use key::{Key, KeyError};
pub use options::Options;
pub use scan::Damage;

/// The version of the format in which files and anchors are written.
const FORMAT: u32 = 2;

/// The most bytes that a store holds: 512 GiB.
pub const MAX_BYTES: u64 = 512 << 30;
