//! Making a new store, empty or as a copy. Its file is whole before its anchor is written.

use std::path::Path;
use std::sync::Arc;

use super::{Access, Content, SealedFile};
use crate::device::Device;
use crate::key::{FileKeys, Id, random};
use crate::layout::{STATUS_AT, TREE_AT};
use crate::record::{Anchored, Record, Root};
use crate::scan::{Found, add_damage};
use crate::status::Status;
use crate::transaction::Transaction;
use crate::tree::{Builder, Link, Tree};
use crate::{Anchor, Damage, Error, FORMAT, Key, MAX_BYTES, Options, header};

impl SealedFile {
    /// Makes a new store at `path` that holds what the last commit does, under `key` and `anchor`. It is a
    /// backup, or with another key a change of key. Bytes that were never written take no time or space.
    ///
    /// # Errors
    /// As for [`verify`](Self::verify) and [`Options::create`]. Nothing is then left behind.
    pub fn copy_to(
        &self,
        path: impl AsRef<Path>,
        key: &Key,
        anchor: impl Anchor + 'static,
    ) -> Result<(), Error> {
        self.copy(path.as_ref(), key, Box::new(anchor), &mut |damage| Err(damage.into()))
    }

    /// As [`copy_to`](Self::copy_to), but it goes on past damage, and lists it. **The copy has zeros there.**
    ///
    /// # Errors
    /// As for [`find_damage`](Self::find_damage) and [`Options::create`].
    pub fn salvage_to(
        &self,
        path: impl AsRef<Path>,
        key: &Key,
        anchor: impl Anchor + 'static,
    ) -> Result<Vec<Damage>, Error> {
        let mut list = Vec::new();
        self.copy(path.as_ref(), key, Box::new(anchor), &mut |damage| {
            add_damage(&mut list, damage);
            Ok(())
        })?;
        Ok(list)
    }

    fn copy(
        &self,
        path: &Path,
        key: &Key,
        anchor: Box<dyn Anchor>,
        on_damage: &mut dyn FnMut(Damage) -> Result<(), Error>,
    ) -> Result<(), Error> {
        // A failure of the copy's disk or anchor is no reason to lock this handle.
        self.check_unlocked()?;
        let size = self.anchor.record().size;
        let copy = Options::new().create_filled(path, size, key, anchor, |builder| {
            self.scan(&mut |found| match found {
                Found::Data { offset, block } => builder.add(offset, block),
                // The copy gets a header of its own.
                Found::Damage(damage) if damage.data.is_empty() => Ok(()),
                Found::Damage(damage) => on_damage(damage),
            })
        });
        copy.map(drop)
    }
}

/// A store that has no anchor yet.
pub(crate) struct NewFile {
    anchor: Box<dyn Anchor>,
    id: Id,
    keys: FileKeys,
    size: u64,
}

/// A store whose file is durable, and which has no anchor yet.
pub(crate) struct WrittenFile {
    new: NewFile,
    device: Arc<Device>,
    tree: Tree,
    root: Link,
    access: Access,
}

impl NewFile {
    /// Refuses what can be refused before anything is written.
    pub(crate) fn new(size: u64, key: &Key, mut anchor: Box<dyn Anchor>) -> Result<Self, Error> {
        if size > MAX_BYTES {
            return Err(Error::Size { bytes: size });
        }
        if key.is_constant() {
            return Err(Error::ConstantKey);
        }
        if anchor.load().map_err(Error::Anchor)?.is_some() {
            return Err(Error::AnchorTaken);
        }
        let id = random()?;
        Ok(Self { anchor, id, keys: FileKeys::new(key, &id, FORMAT), size })
    }

    /// Writes the file to a device that is empty or [unfinished](is_unfinished), with the data of `fill`.
    pub(crate) fn write(
        self,
        device: Device,
        access: Access,
        fill: impl FnOnce(&mut Builder<'_>) -> Result<(), Error>,
    ) -> Result<WrittenFile, Error> {
        let device = Arc::new(device);
        device
            .write(0, [header::encode(&self.id), Status::unfinished().encode()].as_flattened())?;
        let tree = Tree::new(device.clone(), TREE_AT, &self.keys, access.clean_blocks());
        let mut builder = Builder::new(&tree);
        fill(&mut builder)?;
        let root = builder.finish()?;
        device.sync()?;
        Ok(WrittenFile { new: self, device, tree, root, access })
    }
}

impl WrittenFile {
    /// Writes the anchor, which makes it a store.
    pub(crate) fn anchor(self) -> Result<SealedFile, Error> {
        let NewFile { anchor, id, keys, size } = self.new;
        let root = Root::Tree { link: self.root, start: TREE_AT };
        let anchor =
            Anchored::create(anchor, keys, Record { id, size, writers: 1, commits: 0, root })?;

        // From here on no other store may be created over it.
        let status = Status::new(0, self.root);
        status.save(&self.device).and_then(|()| self.device.sync()).map_err(
            |error| match error {
                Error::Full(source) | Error::Io(source) => Error::InDoubt { commit: 0, source },
                other => other,
            },
        )?;

        let transaction = Transaction::new(self.tree, status, self.access.dirty_blocks());
        let content = Content::Current(Box::new(transaction));
        let mut file = SealedFile::new(self.device, anchor, content, self.access);
        file.may_reclaim = true;
        Ok(file)
    }
}

/// Whether `device` holds a store whose creation was cut short, and which has no data to lose.
pub(crate) fn is_unfinished(device: &Device) -> Result<bool, Error> {
    let bytes = device.size()?;
    if bytes > TREE_AT || header::decode(&device.read_block(0)?).is_none() {
        return Ok(false);
    }
    Ok(bytes <= STATUS_AT || Status::load(device)?.is_some_and(|status| status.is_unfinished()))
}
