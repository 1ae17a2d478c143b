//! What the anchor holds.

use std::sync::{Mutex, PoisonError};

use crate::checksum::{CHECKSUM_BYTES, checksum};
use crate::key::{FileKeys, Id, Mac};
use crate::tree::Link;
use crate::{Anchor, Error, FORMAT, Key, MAX_BYTES};

const MAGIC: &[u8; 12] = b"sealmem-anch";
const MAC_LABEL: &[u8] = b"anchor";

/// A file, and its latest commit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Record {
    pub(crate) id: Id,
    pub(crate) size: u64,
    /// How many writers have opened the file. Each raises it, so that the anchor refuses an earlier writer's late
    /// update.
    pub(crate) writers: u64,
    pub(crate) commits: u64,
    pub(crate) root: Root,
}

/// What vouches for the content of a commit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Root {
    /// The link to the top node, and the offset in the file at which the tree starts.
    Tree {
        link: Link,
        start: u64,
    },
    Version1(Version1Commit),
}

/// How an anchor of version 1 names a commit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Version1Commit {
    /// Random bytes that tell it from lost attempts with the same number.
    pub(crate) attempt: Id,
    pub(crate) journal_entries: u64,
}

impl Record {
    pub(crate) fn version(&self) -> u32 {
        match self.root {
            Root::Tree { .. } => FORMAT,
            Root::Version1(_) => 1,
        }
    }

    fn encode(&self, keys: &FileKeys) -> Vec<u8> {
        let mut bytes = [MAGIC, &self.version().to_le_bytes()[..], &self.id].concat();
        for number in [self.size, self.writers, self.commits] {
            bytes.extend(number.to_le_bytes());
        }
        match self.root {
            Root::Tree { link, start } => {
                bytes.extend(bytemuck::bytes_of(&link));
                bytes.extend(start.to_le_bytes());
            }
            Root::Version1(commit) => {
                bytes.extend(commit.attempt);
                bytes.extend(commit.journal_entries.to_le_bytes());
            }
        }
        bytes.extend(keys.for_version(self.version()).mac(MAC_LABEL, &bytes));
        bytes.extend(checksum(&bytes));
        bytes
    }

    /// Parses a record without checking its MAC, so under any key.
    fn parse(bytes: &[u8]) -> Result<Self, Error> {
        let mut fields = Fields(bytes.strip_prefix(MAGIC).ok_or(Error::BadAnchor)?);
        let version = u32::from_le_bytes(fields.bytes()?);
        if version > FORMAT {
            return Err(Error::NewerFormat { version });
        }
        let id = fields.bytes()?;
        let size = fields.number()?;
        let writers = fields.number()?;
        let commits = fields.number()?;
        let root = match version {
            1 => Root::Version1(Version1Commit {
                attempt: fields.bytes()?,
                journal_entries: fields.number()?,
            }),
            FORMAT => {
                Root::Tree { link: bytemuck::cast(fields.bytes::<32>()?), start: fields.number()? }
            }
            _ => return Err(Error::BadAnchor),
        };
        let _mac: Mac = fields.bytes()?;
        let summed = &bytes[..bytes.len() - fields.0.len()];
        if fields.0 != checksum(summed) || size > MAX_BYTES {
            return Err(Error::BadAnchor);
        }
        Ok(Self { id, size, writers, commits, root })
    }
}

/// The bytes of a record that are yet to be parsed.
struct Fields<'a>(&'a [u8]);

impl Fields<'_> {
    fn bytes<const BYTES: usize>(&mut self) -> Result<[u8; BYTES], Error> {
        let (field, rest) = self.0.split_first_chunk().ok_or(Error::BadAnchor)?;
        self.0 = rest;
        Ok(*field)
    }

    fn number(&mut self) -> Result<u64, Error> {
        self.bytes().map(u64::from_le_bytes)
    }
}

/// An anchor as it was loaded, before its record is known to be under the caller's key.
pub(crate) struct Unchecked {
    anchor: Box<dyn Anchor>,
    bytes: Vec<u8>,
    pub(crate) record: Record,
}

impl Unchecked {
    pub(crate) fn load(mut anchor: Box<dyn Anchor>) -> Result<Self, Error> {
        let bytes = load(&mut *anchor)?;
        Ok(Self { record: Record::parse(&bytes)?, anchor, bytes })
    }

    pub(crate) fn check(self, key: &Key) -> Result<Anchored, Error> {
        let keys = FileKeys::new(key, &self.record.id, self.record.version());
        let (fields, trailer) =
            self.bytes.split_at(self.bytes.len() - size_of::<Mac>() - CHECKSUM_BYTES);
        if !keys.is_mac(MAC_LABEL, fields, &trailer[..size_of::<Mac>()]) {
            return Err(Error::WrongKey);
        }
        Ok(Anchored { anchor: Mutex::new(self.anchor), keys, record: self.record })
    }
}

/// An anchor, and the record that this handle last saw in it or put there.
pub(crate) struct Anchored {
    anchor: Mutex<Box<dyn Anchor>>,
    keys: FileKeys,
    record: Record,
}

impl Anchored {
    /// Puts the first record into an empty anchor.
    pub(crate) fn create(
        mut anchor: Box<dyn Anchor>,
        keys: FileKeys,
        record: Record,
    ) -> Result<Self, Error> {
        match anchor.replace(None, &record.encode(&keys)) {
            Ok(true) => Ok(Self { anchor: Mutex::new(anchor), keys, record }),
            Ok(false) => Err(Error::AnchorTaken),
            Err(error) if matches!(anchor.load(), Ok(None)) => Err(Error::from_anchor(error)),
            // The anchor may have taken it, and would be of no use without the file.
            Err(source) => Err(Error::InDoubt { commit: 0, source }),
        }
    }

    pub(crate) fn record(&self) -> Record {
        self.record
    }

    pub(crate) fn keys(&self, version: u32) -> FileKeys {
        self.keys.for_version(version)
    }

    /// Durably replaces the record, unless another writer has.
    pub(crate) fn replace(&mut self, record: Record) -> Result<(), Error> {
        let anchor = self.anchor.get_mut().unwrap_or_else(PoisonError::into_inner);
        let expected = self.record.encode(&self.keys);
        if !anchor
            .replace(Some(&expected), &record.encode(&self.keys))
            .map_err(Error::from_anchor)?
        {
            return Err(Error::Superseded);
        }
        self.record = record;
        Ok(())
    }

    /// Asks the anchor whether the record's commit is still the latest.
    pub(crate) fn check_is_latest(&self) -> Result<(), Error> {
        let mut anchor = self.anchor.lock().unwrap_or_else(PoisonError::into_inner);
        let latest = Record::parse(&load(&mut **anchor)?)?;
        if latest.commits != self.record.commits || latest.root != self.record.root {
            return Err(Error::Superseded);
        }
        Ok(())
    }
}

fn load(anchor: &mut dyn Anchor) -> Result<Vec<u8>, Error> {
    anchor.load().map_err(Error::Anchor)?.ok_or(Error::NoAnchor)
}
