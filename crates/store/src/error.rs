//! What can go wrong with a file.

use std::io::{self, ErrorKind};

use crate::{FORMAT, MAX_BYTES};

/// Why a [`SealedFile`](crate::SealedFile) could not be opened, or refused a call. None of them
/// damages the file.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The key is not the one that the file was created with.
    #[error("wrong key: it is not the one that this store was created with")]
    WrongKey,
    /// A new store was given a key whose bytes are all the same, which anyone could guess.
    #[error("the key is one byte repeated, and so no secret; use 32 random bytes")]
    ConstantKey,
    /// Part of the file was changed, moved, put back as it was earlier, or cut off.
    #[error(
        "altered data{}: the file does not verify at its byte {file_offset}; restore an intact copy of \
         the latest commit",
        .offset.map(|offset| format!(" at offset {offset}")).unwrap_or_default()
    )]
    #[non_exhaustive]
    Altered {
        /// Where the user's data fails to verify, unless the damage is to the file's own records.
        offset: Option<u64>,
        /// Where the check failed in the file itself.
        file_offset: u64,
    },
    /// The file is a copy from before the latest commit.
    #[error(
        "older file: it was rolled back to commit {file}, and the anchor is at commit {anchor}; \
         restore the latest copy"
    )]
    #[non_exhaustive]
    OlderFile {
        /// The file's number of commits.
        file: u64,
        /// The anchor's.
        anchor: u64,
    },
    /// The file has a commit that the anchor does not know, so the anchor was rolled back or copied.
    #[error(
        "stale anchor: it is at commit {anchor}, and does not know the file's commit {file}; use the \
         anchor that the file was last written with"
    )]
    #[non_exhaustive]
    StaleAnchor {
        /// The file's number of commits.
        file: u64,
        /// The anchor's.
        anchor: u64,
    },
    /// The file and the anchor do not belong together. Either may be the stranger.
    #[error(
        "another file's anchor: the anchor is wrong or the file was replaced; use the pair that was \
         created together"
    )]
    ForeignAnchor,
    /// The file or its anchor was written by a later release.
    #[error(
        "newer format: it is version {version}, and this release reads up to {FORMAT}; upgrade sealmem"
    )]
    #[non_exhaustive]
    NewerFormat {
        /// The version that it gives.
        version: u32,
    },
    /// There is no room on the disk or for the anchor. The file is at its last commit.
    #[error("the disk is full, and nothing was committed; free some space")]
    Full(#[source] io::Error),
    /// The file is open elsewhere, and one of the two is a writer.
    #[error(
        "in use: a writer needs the store to itself, and it is open elsewhere; try again later"
    )]
    Busy,
    /// Another writer has taken over the anchor with a copy of the file, or the other side of a `fork` has
    /// written through this handle. Nothing was committed.
    #[error(
        "superseded: another writer has taken over the store or its anchor; give each copy an anchor of its own"
    )]
    Superseded,
    /// The anchor failed at the moment of commit. Open the file again **for
    /// writing**, before any other writer does: that settles it at this commit or the one before, and
    /// [`commits`](crate::SealedFile::commits) says which. What a reader sees may still change.
    #[error(
        "commit {commit} was cut short, and may have been made; open the store for writing to settle \
         it, and then see its number of commits"
    )]
    #[non_exhaustive]
    InDoubt {
        /// The number that the commit has if it was made.
        commit: u64,
        /// What failed.
        source: io::Error,
    },
    /// The file is not a store.
    #[error("it is not a sealmem store; check the path")]
    NotAStore,
    /// The anchor holds nothing.
    #[error("there is no anchor, and a store cannot be opened without the one it was created with")]
    NoAnchor,
    /// What the anchor holds is damaged, or is something else.
    #[error(
        "the anchor is damaged, or is not a sealmem anchor; use the one that the store was created with"
    )]
    BadAnchor,
    /// A new file was given an anchor that holds something.
    #[error(
        "the anchor already exists, and replacing it would lose its store; give each store its own, or restore that store's file"
    )]
    AnchorTaken,
    /// No store can have that size.
    #[error("a store holds at most {} GiB, and this one would have {bytes} bytes", MAX_BYTES >> 30)]
    #[non_exhaustive]
    Size {
        /// The size that was asked for.
        bytes: u64,
    },
    /// The range to be read does not lie within the store.
    #[error("{length} bytes at offset {offset} do not lie within the store's {size} bytes")]
    #[non_exhaustive]
    OutOfRange {
        /// Where the range starts.
        offset: u64,
        /// Its length.
        length: usize,
        /// The store's size.
        size: u64,
    },
    /// The file was opened [only to be read](crate::Options::read_only).
    #[error("the store was opened read-only")]
    ReadOnly,
    /// An earlier error locked this handle, and its uncommitted writes are gone.
    #[error("the store is locked by an earlier error; open it again")]
    Locked,
    /// The disk failed, or the host did. The file is at its last commit.
    #[error(transparent)]
    Io(io::Error),
    /// The anchor's device failed. The file is at its last commit.
    #[error("cannot use the anchor")]
    Anchor(#[source] io::Error),
}

impl Error {
    /// Whether the file is not what the anchor vouches for, so that it may be under attack.
    pub fn is_violation(&self) -> bool {
        matches!(
            self,
            Self::Altered { .. }
                | Self::OlderFile { .. }
                | Self::StaleAnchor { .. }
                | Self::ForeignAnchor
        )
    }

    /// Whether the disk says that it cannot read some sector, which is damage like any other.
    pub(crate) fn is_bad_sector(&self) -> bool {
        const EIO: i32 = 5;
        matches!(self, Self::Io(error) if cfg!(unix) && error.raw_os_error() == Some(EIO))
    }

    pub(crate) fn altered_at(file_offset: u64) -> Self {
        Self::Altered { offset: None, file_offset }
    }

    pub(crate) fn from_disk(error: io::Error) -> Self {
        let is_full = has_no_room(&error) || error.kind() == ErrorKind::FileTooLarge;
        if is_full { Self::Full(error) } else { Self::Io(error) }
    }

    pub(crate) fn from_anchor(error: io::Error) -> Self {
        if has_no_room(&error) { Self::Full(error) } else { Self::Anchor(error) }
    }
}

fn has_no_room(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::StorageFull | ErrorKind::QuotaExceeded)
}

/// The [`Error`] is inside, for [`io::Error::downcast`].
impl From<Error> for io::Error {
    fn from(error: Error) -> Self {
        let kind = match &error {
            _ if error.is_violation() => ErrorKind::InvalidData,
            Error::Full(_) => ErrorKind::StorageFull,
            Error::Busy => ErrorKind::ResourceBusy,
            Error::ReadOnly => ErrorKind::PermissionDenied,
            Error::OutOfRange { .. } | Error::Size { .. } | Error::ConstantKey => {
                ErrorKind::InvalidInput
            }
            // Callers retry an interruption, and the handle is locked by now.
            Error::Io(source) if source.kind() != ErrorKind::Interrupted => source.kind(),
            _ => ErrorKind::Other,
        };
        Self::new(kind, error)
    }
}
