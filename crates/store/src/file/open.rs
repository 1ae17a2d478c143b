//! Creating a file, and finding its latest commit again. `docs/store-format.md` argues the order.

use std::slice;

use sealmem_engine::{Line, SecureMemory};

use super::SealedFile;
use crate::cache::Cache;
use crate::journal::{Found, Journal, Wrapper};
use crate::key::{FileKeys, random_id};
use crate::map::{BLOCK, BLOCK_BYTES, Map, STATE_BLOCK};
use crate::record::{Commit, Record};
use crate::state::State;
use crate::{Anchor, Disk, Error, Key, header};

/// How a file is held.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Access {
    pub(crate) cache_bytes: usize,
    pub(crate) is_read_only: bool,
}

impl SealedFile {
    pub(crate) fn format(
        access: Access,
        mut disk: Box<dyn Disk>,
        size: u64,
        key: &Key,
        mut anchor: Box<dyn Anchor>,
    ) -> Result<Self, Error> {
        let map = Map::new(size)?;
        if anchor.load().map_err(Error::Anchor)?.is_some() {
            return Err(Error::AnchorTaken);
        }
        let (id, commit) = (random_id()?, Commit { number: 0, attempt: random_id()? });
        let (keys, root) = (FileKeys::new(key, &id), Line::ZERO);
        let blocks = [header::encode(id, size), State { commit, root }.encode(&keys)];
        disk.write_at(0, blocks.as_flattened())
            .and_then(|()| disk.set_size(map.end()))
            .and_then(|()| disk.sync())
            .map_err(Error::from_disk)?;

        let journal = Journal::new(disk, map.end(), Wrapper::new(&keys, &commit.attempt));
        let record = Record { id, size, writers: 1, commit, entries: 0 };
        let mut file = Self::assemble(access, (journal, map, root), (anchor, record, keys))?;
        file.start_attempt()?;
        match record.replace(None, &mut *file.anchor, &file.keys) {
            Ok(true) => Ok(file),
            Ok(false) => Err(Error::AnchorTaken),
            // The anchor may have taken it, and would be of no use without the file.
            Err(error) if !matches!(file.anchor.load(), Ok(None)) => Err(error.in_doubt(0)),
            Err(error) => Err(error),
        }
    }

    /// It writes nothing until every check has passed.
    pub(crate) fn recover(
        access: Access,
        mut disk: Box<dyn Disk>,
        key: &Key,
        mut anchor: Box<dyn Anchor>,
    ) -> Result<Self, Error> {
        let held = Record::load(&mut *anchor)?;
        let claimed = Record::parse(&held)?.0;
        let map = Map::new(claimed.size).map_err(|_| Error::BadAnchor)?;
        // This comes first, or the anchor of a store with another key would pass for a wrong key.
        check_outline(&mut *disk, &claimed, &map)?;
        let (record, keys) = Record::decode(&held, key)?;
        let mut journal =
            Journal::new(disk, map.end(), Wrapper::new(&keys, &record.commit.attempt));
        let found = journal.find(record.entries)?;
        let root = latest_root(&mut journal, found, record.commit, &keys)?;
        let mut file = Self::assemble(access, (journal, map, root), (anchor, record, keys))?;
        if !access.is_read_only {
            file.take_over(found)?;
        }
        Ok(file)
    }

    fn assemble(
        access: Access,
        (journal, map, root): (Journal, Map, Line),
        (anchor, record, keys): (Box<dyn Anchor>, Record, FileKeys),
    ) -> Result<Self, Error> {
        let cache = Cache::new(journal, &map, access.cache_bytes)?;
        let builder = SecureMemory::builder(map.config.clone()).store(cache).keys(keys.engine());
        Ok(Self {
            memory: builder.resume(vec![root]).map_err(Error::Engine)?,
            map,
            keys,
            anchor,
            record,
            attempt: None,
            has_changes: false,
            is_locked: false,
            position: 0,
        })
    }

    /// Becomes the writer. The anchor is written first: that makes what it gave us durable before a
    /// replay relies on it, and refuses an earlier writer's commit before its journal is erased.
    fn take_over(&mut self, found: Found) -> Result<(), Error> {
        let record = Record { writers: self.record.writers + 1, ..self.record };
        if !record.replace(Some(&self.record), &mut *self.anchor, &self.keys)? {
            return Err(Error::Busy);
        }
        self.record = record;
        let journal = &mut self.memory.store_mut().journal;
        if found == Found::Whole {
            journal.replay(record.entries)?;
        }
        journal.erase()?;
        self.start_attempt()
    }

    fn start_attempt(&mut self) -> Result<(), Error> {
        let attempt = self.attempt.insert(random_id()?);
        self.memory.store_mut().journal.restart(Wrapper::new(&self.keys, attempt))
    }
}

/// Checks the header, and that nothing was cut off.
fn check_outline(disk: &mut dyn Disk, record: &Record, map: &Map) -> Result<(), Error> {
    let (length, mut block) = (disk.size().map_err(Error::Io)?, [0; BLOCK_BYTES]);
    let present = &mut block[..length.min(BLOCK) as usize];
    disk.read_at(0, present).map_err(|error| Error::from_read(error, 0))?;
    header::check(&block, record)?;
    if length < map.end() { Err(Error::altered_at(length)) } else { Ok(()) }
}

/// The root of `latest`: from its journal if that is whole, and otherwise from its place in the file.
fn latest_root(
    journal: &mut Journal,
    found: Found,
    latest: Commit,
    keys: &FileKeys,
) -> Result<Line, Error> {
    let mut block = [0; BLOCK_BYTES];
    journal.read_in_place(STATE_BLOCK, slice::from_mut(&mut block))?;
    let in_place = State::decode(&block, keys);
    let may_lack_replay =
        in_place.as_ref().map_or(true, |it| it.commit.number + 1 == latest.number);
    match found {
        Found::Whole if may_lack_replay => {
            journal.read(STATE_BLOCK, slice::from_mut(&mut block))?;
            State::decode(&block, keys)?.root_at(latest)
        }
        Found::BrokenAt(file_offset) if may_lack_replay => Err(Error::altered_at(file_offset)),
        _ => in_place?.root_at(latest),
    }
}
