//! The store through its public API, on real files and on a simulated machine.

#![cfg(test)]

mod attacks;
mod copies;
mod crashes;
mod damage;
mod errors;
mod honest;
mod kills;
mod ledger;
mod machine;
mod oracle;
mod space;
mod upgrades;

use std::path::PathBuf;

use sealmem_store::{Error, FileAnchor, Key, Options, SealedFile};
use tempfile::TempDir;

const PAGE: usize = 4096;
/// Where the format puts the top node. The first node of each level below follows, two blocks on.
const TOP_AT: usize = 2 * PAGE;

/// Where the format puts one of the first 16,384 leaves, in its first slot.
fn leaf_at(leaf: usize) -> usize {
    TOP_AT + (6 + leaf / 128 * 2 + leaf * 258) * PAGE
}

/// The same for a block of data.
fn block_at(block: usize) -> usize {
    leaf_at(block / 128) + (2 + block % 128) * PAGE
}

fn key() -> Key {
    Key::from_bytes(std::array::from_fn(|at| at as u8))
}

fn reader() -> Options {
    Options::new().read_only(true)
}

fn content(file: &SealedFile) -> Result<Vec<u8>, Error> {
    let mut all = vec![0; file.size() as usize];
    file.read_at(0, &mut all).map(|()| all)
}

/// A real store and its anchor, in a fresh folder.
struct Files(TempDir);

impl Files {
    /// With `data` committed at its start.
    fn with(size: u64, data: &[u8]) -> Self {
        let files = Self(TempDir::new().unwrap());
        SealedFile::create(files.path(), size, &key(), files.anchor()).unwrap();
        files.commit(0, data);
        files
    }

    fn path(&self) -> PathBuf {
        self.0.path().join("store")
    }

    fn anchor_path(&self) -> PathBuf {
        self.0.path().join("anchor")
    }

    fn anchor(&self) -> FileAnchor {
        FileAnchor::new(self.anchor_path())
    }

    fn open(&self, options: Options) -> Result<SealedFile, Error> {
        options.open(self.path(), &key(), self.anchor())
    }

    fn commit(&self, offset: u64, data: &[u8]) {
        let mut file = self.open(Options::new()).unwrap();
        file.write_at(offset, data).and_then(|()| file.commit()).unwrap();
    }

    /// The bytes of the store and of the anchor.
    fn copy(&self) -> [Vec<u8>; 2] {
        [self.path(), self.anchor_path()].map(|path| std::fs::read(path).unwrap())
    }
}

fn edit(path: PathBuf, change: impl FnOnce(&mut Vec<u8>)) {
    let mut bytes = std::fs::read(&path).unwrap();
    change(&mut bytes);
    std::fs::write(path, bytes).unwrap();
}

/// This test program again, to run only `test`, with a folder in the environment `variable`.
fn run_again(test: &str, variable: &str, folder: &std::path::Path) -> std::process::Command {
    let mut command = std::process::Command::new(std::env::current_exe().unwrap());
    command.args([test, "--exact", "--nocapture"]).env(variable, folder);
    command
}

/// Names the case if it fails.
struct Case(String);

impl Drop for Case {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("in the case of {}", self.0);
        }
    }
}
