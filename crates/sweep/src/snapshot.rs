//! Hashing a trace, and making sure that each run reads the very bytes that were hashed.
//!
//! The sweep reads a trace once in full, and keeps a hash for each block. A run checks each block before
//! it plays it. So a trace that changes midway gives an error, and a run that stops at its limit need not
//! read the rest.

use std::fs::File;
use std::io::{self, Cursor, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use sealmem_replay::{Error, Settings};
use sealmem_trace::{Sharing, Syntax, Trace, thread_files};
use sha2::{Digest, Sha256};

use super::input::{Core, Input};

const BLOCK_BYTES: usize = 1 << 20;

type Hash = [u8; 32];

/// The hashes of a trace as it was when the sweep first read it.
#[derive(Debug)]
pub(super) struct Snapshot<'a> {
    input: &'a Input,
    /// A hash of all that decides its accesses, but for the settings. File times are not used,
    /// since a copy can keep them.
    pub(super) digest: String,
    /// For each core, its files.
    files: Vec<Vec<HashedFile>>,
    /// Set by the first reader that finds other bytes.
    has_changed: Arc<AtomicBool>,
}

#[derive(Debug)]
struct HashedFile {
    path: PathBuf,
    /// For each block, the hash of the file up to that block's end.
    hashes: Arc<[Hash]>,
}

impl<'a> Snapshot<'a> {
    /// Reads all of `input`. Gives `None` if it was told to stop.
    pub(super) fn take(
        input: &'a Input,
        may_go_on: impl Fn() -> bool,
    ) -> Result<Option<Self>, Error> {
        let mut digest = Sha256::new_with_prefix(match &input.syntax {
            Syntax::Format(format) => format.to_string(),
            Syntax::Columns(columns) => columns.to_string(),
            _ => String::new(),
        });
        digest.update([u8::from(input.sharing == Sharing::Threads)]);
        let mut files = Vec::new();
        for core in &input.cores {
            let paths = match core {
                Core::Workload(pattern) => {
                    digest.update(Sha256::digest(pattern.name()));
                    Vec::new()
                }
                Core::File(path, _) => Some(thread_files(path))
                    .filter(|threads| !threads.is_empty())
                    .unwrap_or_else(|| vec![path.clone()]),
            };
            let mut own = Vec::new();
            for path in paths {
                let Some(hashes) = hashes_of(&path, &may_go_on)? else { return Ok(None) };
                digest.update(hashes.last().copied().unwrap_or_default());
                own.push(HashedFile { path, hashes });
            }
            files.push(own);
        }
        let digest = hex::encode(digest.finalize());
        Ok(Some(Self { input, digest, files, has_changed: Arc::default() }))
    }

    /// The trace, which fails at the first block that differs from the snapshot.
    pub(super) fn open(&self, settings: &Settings) -> Result<Trace, Error> {
        self.check_unchanged()?;
        let mut traces = Vec::new();
        for (core, files) in self.input.cores.iter().zip(&self.files) {
            let syntax = self.input.syntax.clone();
            traces.push(match (core, &files[..]) {
                (Core::Workload(pattern), _) => settings.workload(*pattern)?,
                (Core::File(path, name), [file]) if file.path == *path => {
                    Trace::from_reader(name, self.reader(file)?, syntax)?
                }
                (Core::File(_, name), threads) => {
                    let named = |file: &HashedFile| {
                        Ok((file.path.display().to_string(), self.reader(file)?))
                    };
                    let threads = threads.iter().map(named).collect::<Result<_, Error>>()?;
                    Trace::from_threads(name, threads, syntax)?
                }
            });
        }
        Ok(Trace::from_cores(traces, self.input.sharing)?)
    }

    fn reader(&self, file: &HashedFile) -> Result<CheckedReader, Error> {
        Ok(CheckedReader {
            blocks: Blocks::open(&file.path)?,
            expected: file.hashes.clone(),
            checked: 0,
            has_changed: self.has_changed.clone(),
        })
    }

    /// Fails if any run has found other bytes.
    pub(super) fn check_unchanged(&self) -> Result<(), Error> {
        if self.has_changed.load(Relaxed) {
            return Err(Error::Unplayable {
                place: self.input.name.clone(),
                problem: "it changed while the sweep ran; run the sweep again once it is whole"
                    .to_owned(),
            });
        }
        Ok(())
    }
}

/// Hashes the file at `path`, block by block. It gives `None` if it was told to stop.
fn hashes_of(path: &Path, may_go_on: impl Fn() -> bool) -> Result<Option<Arc<[Hash]>>, Error> {
    let mut blocks = Blocks::open(path)?;
    let mut hashes = Vec::new();
    while let Some(hash) = blocks.advance().map_err(unreadable(path))? {
        hashes.push(hash);
        if !may_go_on() {
            return Ok(None);
        }
    }
    Ok(Some(hashes.into()))
}

/// A file that is read and hashed a block at a time. The last block is short, and may be empty.
struct Blocks {
    file: File,
    hash: Sha256,
    current: Cursor<Vec<u8>>,
    has_ended: bool,
}

impl Blocks {
    fn open(path: &Path) -> Result<Self, Error> {
        // Opening a named pipe would wait, and its content would be gone after the first run.
        if !path.metadata().map_err(unreadable(path))?.is_file() {
            return Err(unreadable(path)(io::Error::other("it is not a plain file")));
        }
        let file = File::open(path).map_err(unreadable(path))?;
        // DRAMSys says only by the extension that its cycles are relative.
        let hash = Sha256::new_with_prefix(path.extension().unwrap_or_default().as_encoded_bytes());
        Ok(Self { file, hash, current: Cursor::default(), has_ended: false })
    }

    /// Reads the next block, if there is one, and gives the hash of the file up to its end.
    fn advance(&mut self) -> io::Result<Option<Hash>> {
        if self.has_ended {
            return Ok(None);
        }
        self.current.set_position(0);
        let block = self.current.get_mut();
        block.clear();
        (&self.file).take(BLOCK_BYTES as u64).read_to_end(block)?;
        self.has_ended = block.len() < BLOCK_BYTES;
        self.hash.update(&block);
        Ok(Some(self.hash.clone().finalize().into()))
    }
}

/// A reader that hands out only blocks that match a snapshot.
struct CheckedReader {
    blocks: Blocks,
    expected: Arc<[Hash]>,
    /// How many blocks it has read.
    checked: usize,
    has_changed: Arc<AtomicBool>,
}

impl Read for CheckedReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let current = &self.blocks.current;
        let is_used_up = current.position() == current.get_ref().len() as u64;
        if is_used_up && let Some(hash) = self.blocks.advance()? {
            if self.expected.get(self.checked) != Some(&hash) {
                self.has_changed.store(true, Relaxed);
            }
            self.checked += 1;
        }
        if self.has_changed.load(Relaxed) {
            return Err(io::Error::other("the file has changed"));
        }
        self.blocks.current.read(buffer)
    }
}

fn unreadable(path: &Path) -> impl FnOnce(io::Error) -> Error {
    move |error| Error::Unplayable {
        place: path.display().to_string(),
        problem: format!(
            "cannot read it: {error}; a plan's paths start from the plan's own folder"
        ),
    }
}
