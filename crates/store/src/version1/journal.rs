//! A version 1 file as it would be once its redo journal was replayed.

use std::collections::BTreeMap;
use std::sync::Arc;

use aes_gcm::{AeadInOut, Aes256Gcm, KeyInit};

use crate::Error;
use crate::device::Device;
use crate::key::FileKeys;
use crate::layout::{BLOCK, BLOCK_BYTES, Block};
use crate::record::Version1Commit;

/// An entry is a block's new content and its number, encrypted, and then a tag.
const ENTRY_BYTES: usize = BLOCK_BYTES + 8 + 16;
/// The journal's index has this much for each block of the file. It is not authenticated, and not used here.
const INDEX_BYTES_PER_BLOCK: u64 = 8;

pub(super) struct Journal {
    device: Arc<Device>,
    cipher: Box<Aes256Gcm>,
    entries_at: u64,
    entries: u64,
    /// The last entry for each block. It is empty unless the file has the whole journal.
    places: BTreeMap<u64, u64>,
    broken_at: Option<u64>,
}

impl Journal {
    /// Looks for the journal of `commit` after the first `end` bytes of the file.
    pub(super) fn find(
        device: Arc<Device>,
        keys: &FileKeys,
        end: u64,
        commit: Version1Commit,
    ) -> Result<Self, Error> {
        let key = keys.derive::<32>(&[b"journal", &commit.attempt[..]].concat());
        let mut journal = Self {
            device,
            cipher: Box::new(Aes256Gcm::new((&*key).into())),
            entries_at: (end + end / BLOCK * INDEX_BYTES_PER_BLOCK).next_multiple_of(BLOCK),
            entries: commit.journal_entries,
            places: BTreeMap::new(),
            broken_at: None,
        };
        for place in 0..journal.entries {
            match journal.entry(place) {
                Ok((block, _)) => _ = journal.places.insert(block, place),
                Err(Error::Altered { file_offset, .. }) => {
                    journal.places.clear();
                    journal.broken_at = (place > 0).then_some(file_offset);
                    break;
                }
                Err(other) => return Err(other),
            }
        }
        Ok(journal)
    }

    /// Where the journal fails to verify, if it begins well.
    pub(super) fn broken_at(&self) -> Option<u64> {
        self.broken_at
    }

    /// Where in the file it ends, or would if it were there.
    pub(super) fn end(&self) -> u64 {
        self.entry_at(self.entries)
    }

    /// Fills `buffer` from `offset`, within one block.
    pub(super) fn read(&self, offset: u64, buffer: &mut [u8]) -> Result<(), Error> {
        let Some(place) = self.places.get(&(offset / BLOCK)) else {
            return self.device.read(offset, buffer);
        };
        let (_, content) = self.entry(*place)?;
        buffer.copy_from_slice(&content[(offset % BLOCK) as usize..][..buffer.len()]);
        Ok(())
    }

    /// The block number and the content of an entry. Its place is its nonce.
    fn entry(&self, place: u64) -> Result<(u64, Block), Error> {
        let mut entry = [0; ENTRY_BYTES];
        self.device.read(self.entry_at(place), &mut entry)?;
        let (body, tag) = entry.split_at_mut(BLOCK_BYTES + 8);
        let tag: [u8; 16] = bytemuck::pod_read_unaligned(tag);
        let mut nonce = [0; 12];
        nonce[..8].copy_from_slice(&place.to_le_bytes());
        self.cipher
            .decrypt_inout_detached(&nonce.into(), b"", (&mut *body).into(), &tag.into())
            .map_err(|_| Error::altered_at(self.entry_at(place)))?;
        let (content, number) = body.split_at(BLOCK_BYTES);
        let number = u64::from_le_bytes(bytemuck::pod_read_unaligned(number));
        Ok((number, bytemuck::pod_read_unaligned(content)))
    }

    fn entry_at(&self, place: u64) -> u64 {
        self.entries_at + place * ENTRY_BYTES as u64
    }
}
