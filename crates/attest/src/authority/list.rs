//! The lists of allowed software and of revoked machines: 64 hex digits on each line, with `#` for comments.

use std::path::Path;

use crate::Error;
use crate::files::{self, Existing};

/// A list in an authority's folder.
pub(crate) struct List {
    file: &'static str,
    magic: &'static str,
    /// What each line holds.
    entry: &'static str,
    remedy: &'static str,
}

pub(crate) const ALLOWED: List = List {
    file: "allowed.txt",
    magic: "#sealmem-allowed",
    entry: "measurement",
    remedy: "delete the file to allow only sealmem again",
};

pub(crate) const REVOKED: List = List {
    file: "revoked.txt",
    magic: "#sealmem-revoked",
    entry: "machine's id",
    remedy: "delete the file, and revoke its machines again",
};

impl List {
    pub(super) fn exists(&self, folder: &Path) -> bool {
        folder.join(self.file).exists()
    }

    /// Reads the list's entries. A list with no file is empty.
    pub(super) fn read(&self, folder: &Path) -> Result<Vec<[u8; 32]>, Error> {
        self.parse(&self.text(folder)?)
            .map_err(|problem| Error::BadFile { path: folder.join(self.file), problem })
    }

    /// Adds `entry` with `comment` after it, unless it is there already.
    pub(super) fn add(&self, folder: &Path, entry: [u8; 32], comment: &str) -> Result<(), Error> {
        if self.read(folder)?.contains(&entry) {
            return Ok(());
        }
        let text = format!("{}\n{}{comment}\n", self.text(folder)?.trim_end(), hex::encode(entry));
        files::write(&folder.join(self.file), text.as_bytes(), Existing::Replace)
    }

    fn text(&self, folder: &Path) -> Result<String, Error> {
        if !self.exists(folder) {
            return Ok(format!("{} {}\n", self.magic, files::VERSION));
        }
        Ok(files::read(&folder.join(self.file), self.remedy)?.to_string())
    }

    pub(crate) fn parse(&self, text: &str) -> Result<Vec<[u8; 32]>, String> {
        let version = text.lines().next().and_then(|first| first.strip_prefix(self.magic));
        if version.is_some_and(|version| version.trim().parse() != Ok(files::VERSION)) {
            return Err(format!(
                "line 1: this release reads `{} {}`; use the sealmem that wrote it",
                self.magic,
                files::VERSION
            ));
        }
        let entries =
            (1..).zip(text.lines().map(|line| line.split('#').next().unwrap_or_default().trim()));
        let decode = |(line, entry): (usize, &str)| {
            hex::FromHex::from_hex(entry).map_err(|_| {
                format!("line {line}: write one {} on a line, as 64 hex digits", self.entry)
            })
        };
        entries.filter(|(_, entry)| !entry.is_empty()).map(decode).collect()
    }
}
