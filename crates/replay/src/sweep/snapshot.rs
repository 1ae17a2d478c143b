//! Hashing a trace, and making sure that each run reads the very bytes that were hashed.
//!
//! The sweep reads a trace once in full, and keeps a hash for each block. A run checks each block before
//! it plays it. So a trace that changes midway gives an error, and a run that stops at its limit need not
//! read the rest.

use std::fs::File;
use std::io::{self, Cursor, Read};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use sealmem_trace::{Format, Sharing, Trace};
use sha2::{Digest, Sha256};

use super::input::{Core, Input};
use crate::{Error, Settings};

const BLOCK_BYTES: usize = 1 << 20;

type Hash = [u8; 32];

/// The hashes of a trace as it was when the sweep first read it.
#[derive(Debug)]
pub(super) struct Snapshot<'a> {
    input: &'a Input,
    /// Of all that decides its accesses, but for the settings. Times of files are not trusted, since a
    /// copy can keep them.
    pub(super) digest: String,
    /// For each core, the hash of its file up to the end of each block.
    hashes: Vec<Arc<[Hash]>>,
    /// Set by the first reader that finds other bytes.
    has_changed: Arc<AtomicBool>,
}

impl<'a> Snapshot<'a> {
    /// Reads all of `input`. Gives `None` if it was told to stop.
    pub(super) fn take(
        input: &'a Input,
        may_go_on: impl Fn() -> bool,
    ) -> Result<Option<Self>, Error> {
        let mut digest = Sha256::new_with_prefix(input.format.map_or("", Format::name));
        digest.update([u8::from(input.sharing == Sharing::Threads)]);
        let mut hashes = Vec::new();
        for core in &input.cores {
            let mut own: Vec<Hash> = Vec::new();
            match core {
                Core::Workload(pattern) => own.push(Sha256::digest(pattern.name()).into()),
                Core::File(path, _) => {
                    let mut blocks = Blocks::open(path)?;
                    while let Some(hash) = blocks.advance().map_err(unreadable(path))? {
                        own.push(hash);
                        if !may_go_on() {
                            return Ok(None);
                        }
                    }
                }
            }
            if let Some(whole) = own.last() {
                digest.update(whole);
            }
            hashes.push(own.into());
        }
        let digest = hex::encode(digest.finalize());
        Ok(Some(Self { input, digest, hashes, has_changed: Arc::default() }))
    }

    /// The trace, which fails at the first block that differs from the snapshot.
    pub(super) fn open(&self, settings: &Settings) -> Result<Trace, Error> {
        self.check_unchanged()?;
        let mut traces = Vec::new();
        for (core, hashes) in self.input.cores.iter().zip(&self.hashes) {
            traces.push(match core {
                Core::Workload(pattern) => settings.workload(*pattern)?,
                Core::File(path, name) => {
                    let reader = CheckedReader {
                        blocks: Blocks::open(path)?,
                        expected: hashes.clone(),
                        checked: 0,
                        has_changed: self.has_changed.clone(),
                    };
                    Trace::from_reader(name, reader, self.input.format)?
                }
            });
        }
        Ok(Trace::from_cores(traces, self.input.sharing)?)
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
