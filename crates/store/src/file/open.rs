//! Finding a file's latest commit, and becoming its writer.

use std::sync::Arc;

use super::{Access, Content, SealedFile};
use crate::device::Device;
use crate::layout::{Block, TREE_AT};
use crate::record::{Anchored, Record, Root, Unchecked};
use crate::status::{Regions, Status};
use crate::transaction::Transaction;
use crate::tree::{Link, Tree};
use crate::{Anchor, Damage, Error, FORMAT, Key, header, version1};

impl SealedFile {
    /// Opens the store on `device`. It writes nothing until every check has passed.
    pub(crate) fn open_device(
        access: Access,
        device: Device,
        key: &Key,
        anchor: Box<dyn Anchor>,
    ) -> Result<Self, Error> {
        let device = Arc::new(device);
        let anchor = Unchecked::load(anchor)?;
        let header = check_header(&device, &anchor.record);
        let anchor = match anchor.check(key) {
            Ok(anchor) => anchor,
            // The anchor of a store that has another key must not pass for a wrong key.
            Err(error) => return header.and(Err(error)),
        };
        let content = find_content(&device, &anchor, access, header)?;
        let mut file = Self::new(device, anchor, content, access);
        if !access.is_read_only {
            file.take_over()?;
        }
        Ok(file)
    }

    /// Becomes the writer. The anchor is written first. That makes the commit that it gave us durable, and
    /// refuses an earlier writer's commit, before we write over the slots of any other.
    fn take_over(&mut self) -> Result<(), Error> {
        let record = self.anchor.record();
        match self.replace_record(Record { writers: record.writers + 1, ..record }) {
            Err(Error::Superseded) => return Err(Error::Busy),
            replaced => replaced?,
        }
        let is_header_damaged = self.header_damage()?.is_some();
        if let Content::Current(transaction) = &mut self.content {
            if is_header_damaged {
                self.device.write(0, &header::encode(&record.id))?;
            }
            // A disk that cannot give space back can still be written.
            _ = transaction.reclaim(record.size);
        }
        Ok(())
    }

    pub(super) fn header_damage(&self) -> Result<Option<Damage>, Error> {
        let Some(expected) = expected_header(&self.anchor.record()) else { return Ok(None) };
        let found = self.device.read_block(0)?;
        let difference =
            found.iter().zip(expected).position(|(found, expected)| *found != expected);
        Ok(difference.map(|at| Damage { data: 0..0, file_offset: at as u64 }))
    }
}

fn find_content(
    device: &Arc<Device>,
    anchor: &Anchored,
    access: Access,
    header: Result<(), Error>,
) -> Result<Content, Error> {
    let record = anchor.record();
    let keys = anchor.keys(record.version());
    let (root, start) = match record.root {
        Root::Tree { link, start } => (link, start),
        Root::Version1(commit) => {
            let reader = version1::Reader::open(device.clone(), &keys, &record, commit);
            // A state that verifies shows whose file this is, whatever its header says.
            return reader.map(Content::Version1).or_else(|error| header.and(Err(error)));
        }
    };
    let tree = Tree::new(device.clone(), start, &keys, access.clean_blocks());
    if start != TREE_AT {
        tree.check_top(root)?;
        return Ok(Content::Staged(tree, root));
    }
    let status = check_age(&tree, root, record.commits, header)?;
    Ok(Content::Current(Box::new(Transaction::new(tree, status, access.dirty_blocks()))))
}

/// Checks that the file is at the anchor's commit, and gives the status to go on with.
fn check_age(
    tree: &Tree,
    root: Link,
    commits: u64,
    header: Result<(), Error>,
) -> Result<Status, Error> {
    let found = Status::load(tree.device())?;
    let mut status = Status::new(commits, root);
    status.reclaimable = found.map_or(Regions::ALL, |found| found.reclaimable);

    let file_commits = found.filter(|found| !found.is_unfinished()).map(|found| found.commits());
    if header.is_ok() {
        if found == Some(status) {
            return Ok(status);
        }
        if let Some(file) = file_commits.filter(|file| *file >= commits) {
            return Err(Error::StaleAnchor { file, anchor: commits });
        }
    }

    // A crash can leave the status behind the anchor, or torn. The top node settles it.
    status.reclaimable = Regions::ALL;
    match tree.check_top(root) {
        // A blank top node is in no file, and so shows nothing.
        Ok(()) if root.is_blank() => header.map(|()| status),
        Ok(()) => Ok(status),
        Err(error @ Error::Altered { .. }) => {
            header?;
            Err(file_commits.map_or(error, |file| Error::OlderFile { file, anchor: commits }))
        }
        Err(error) => Err(error),
    }
}

/// Says how the file's header differs from that of the file which `record` describes.
fn check_header(device: &Device, record: &Record) -> Result<(), Error> {
    let Some(expected) = expected_header(record) else { return Ok(()) };
    let found = device.read_block(0)?;
    let anchor = record.commits;
    match (header::decode(&found), record.version()) {
        // One of the two is from before the upgrade.
        (Some((1, id)), FORMAT) if id == record.id => {
            Err(Error::OlderFile { file: version1::claimed_commits(device)?, anchor })
        }
        (Some((FORMAT, id)), 1) if id == record.id => {
            let file = Status::load(device)?.map_or(anchor, |status| status.commits());
            Err(Error::StaleAnchor { file, anchor })
        }
        _ => header::check(&found, &expected),
    }
}

/// The header that the file must have. In the middle of an upgrade there is none: it may be the old, the new or torn.
fn expected_header(record: &Record) -> Option<Block> {
    match record.root {
        Root::Version1(_) => Some(version1::header(record)),
        Root::Tree { start: TREE_AT, .. } => Some(header::encode(&record.id)),
        Root::Tree { .. } => None,
    }
}
