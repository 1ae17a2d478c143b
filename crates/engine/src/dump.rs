//! Saving a memory's store and trusted state for other tools.

use std::fs;
use std::io::{self, BufWriter, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};

use integrity_tree::SideBand;
use mee_core::Lfsr56;
use serde_json::json;
use tempfile::NamedTempFile;

use crate::{LINE_BYTES, Line, LineAddr, SecureMemory, SparseStore};

/// The version of the dump format, in `chip.json`.
const VERSION: u32 = 1;
const MEMORY_FILE: &str = "memory.hex";
const SIDE_BAND_FILE: &str = "sideband.hex";
const CHIP_FILE: &str = "chip.json";

/// A folder that is ready for a dump: `memory.hex`, the store as Verilog's `$readmemh` reads it;
/// `sideband.hex`, if the scheme has a side band; and `chip.json`, the configuration, the root and **the keys**.
///
/// Opening it is a step of its own so that a long run can find out first that it could not save.
#[derive(Debug)]
pub struct DumpDir {
    path: PathBuf,
    may_replace: bool,
}

/// Why a dump could not be written.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum DumpError {
    /// The dump would replace a file.
    #[error("{} already exists", .0.display())]
    Exists(PathBuf),
    /// Something else has the folder's name.
    #[error("{} is not a folder; a dump needs one, so choose another name", .0.display())]
    NotAFolder(PathBuf),
    /// The file system refused.
    #[error("cannot write {}", path.display())]
    Io {
        /// The file or folder.
        path: PathBuf,
        /// The system's error.
        source: io::Error,
    },
}

impl DumpDir {
    /// Makes the folder if need be, and checks that it can be written and holds no dump.
    ///
    /// # Errors
    /// If it cannot be written, or has a file of a dump.
    pub fn create(path: impl Into<PathBuf>) -> Result<Self, DumpError> {
        let dir = Self { may_replace: false, ..Self::replace(path)? };
        let mut files =
            [MEMORY_FILE, SIDE_BAND_FILE, CHIP_FILE].map(|name| dir.path.join(name)).into_iter();
        match files.find(|file| file.symlink_metadata().is_ok()) {
            Some(file) => Err(DumpError::Exists(file)),
            None => Ok(dir),
        }
    }

    /// As [`create`](Self::create), but a dump that is there will be replaced.
    ///
    /// # Errors
    /// If the folder cannot be written.
    pub fn replace(path: impl Into<PathBuf>) -> Result<Self, DumpError> {
        let path = path.into();
        if path.exists() && !path.is_dir() {
            return Err(DumpError::NotAFolder(path));
        }
        fs::create_dir_all(&path)
            .and_then(|()| NamedTempFile::new_in(&path))
            .map_err(failed(&path))?;
        Ok(Self { path, may_replace: true })
    }

    /// The folder.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Saves `memory` as it is. [`flush`](SecureMemory::flush) it first, or the dump will lack
    /// what only the metadata cache has. No file appears until all are complete, and only
    /// their owner can read them.
    ///
    /// # Errors
    /// If a file cannot be written.
    pub fn write<O>(&self, memory: &SecureMemory<SparseStore, O>) -> Result<(), DumpError> {
        let lines = memory.store().lines().filter(|(at, _)| !is_side_band(memory, *at));
        let lines = lines.map(|(at, line)| (at.number(), *line.as_bytes()));
        let store = self.stage(MEMORY_FILE, |out| write_hex(lines, out))?;
        let stage_words =
            |_| self.stage(SIDE_BAND_FILE, |out| write_hex(side_band_words(memory), out));
        let words = side_band(memory).map(stage_words).transpose()?;
        let chip = self.stage(CHIP_FILE, |out| {
            serde_json::to_writer_pretty(&mut *out, &chip_state(memory))?;
            writeln!(out)
        })?;
        // An earlier dump's side band must not pass for this one's.
        let stale = self.path.join(SIDE_BAND_FILE);
        if self.may_replace && words.is_none() && stale.exists() {
            fs::remove_file(&stale).map_err(failed(&stale))?;
        }
        for (file, path) in [Some(store), words, Some(chip)].into_iter().flatten() {
            let saved =
                if self.may_replace { file.persist(&path) } else { file.persist_noclobber(&path) };
            saved.map_err(|error| failed(&path)(error.error))?;
        }
        Ok(())
    }

    fn stage(
        &self,
        name: &str,
        write: impl FnOnce(&mut BufWriter<&fs::File>) -> io::Result<()>,
    ) -> Result<(NamedTempFile, PathBuf), DumpError> {
        let path = self.path.join(name);
        let staged = NamedTempFile::new_in(&self.path).and_then(|file| {
            let mut out = BufWriter::with_capacity(1 << 20, file.as_file());
            write(&mut out)?;
            out.into_inner()?.sync_all()?;
            Ok(file)
        });
        Ok((staged.map_err(failed(&path))?, path))
    }
}

fn failed(path: &Path) -> impl FnOnce(io::Error) -> DumpError {
    move |source| DumpError::Io { path: path.to_owned(), source }
}

/// The words of `memory`'s side band, each with the number of the line that it travels with.
fn side_band_words<O>(
    memory: &SecureMemory<SparseStore, O>,
) -> impl Iterator<Item = (u64, [u8; 8])> {
    let holders = memory.store().lines().filter(|(at, _)| is_side_band(memory, *at));
    holders
        .filter_map(|(at, line)| Some((side_band(memory)?.0.first_covered_by(at)?, line)))
        .flat_map(|(first, line)| {
            let words = (first.number()..).zip(line.words()).filter(|(_, word)| *word != 0);
            words.map(|(number, word)| (number, word.to_le_bytes()))
        })
}

fn side_band<S, O>(memory: &SecureMemory<S, O>) -> Option<&(SideBand, Range<u64>)> {
    memory.layout().metadata()?.side_band.as_ref()
}

fn is_side_band<S, O>(memory: &SecureMemory<S, O>, line: LineAddr) -> bool {
    side_band(memory).is_some_and(|(_, holders)| holders.contains(&line.number()))
}

/// Each word is little-endian bytes, and is written most significant digit first.
fn write_hex<const BYTES: usize>(
    words: impl Iterator<Item = (u64, [u8; BYTES])>,
    out: &mut impl Write,
) -> io::Result<()> {
    let (mut next, mut text) = (None, vec![b'\n'; 2 * BYTES + 1]);
    for (number, mut word) in words {
        if next != Some(number) {
            writeln!(out, "@{number:x}")?;
        }
        next = Some(number + 1);
        word.reverse();
        hex::encode_to_slice(word, &mut text[..2 * BYTES]).map_err(io::Error::other)?;
        out.write_all(&text)?;
    }
    Ok(())
}

fn chip_state<S, O>(memory: &SecureMemory<S, O>) -> serde_json::Value {
    let (keys, root) = memory.datapath.as_ref().map_or_else(Default::default, |datapath| {
        let keys = json!({
            "k_enc_bytes": hex::encode(datapath.keys.expose_encryption_key()),
            "k_mac_bytes": hex::encode(datapath.keys.expose_mask_key()),
            "k_hash_bytes": hex::encode(datapath.keys.expose_hash_key()),
        });
        let mut root: Vec<Line> = memory.root().copied().collect();
        // Only Table 1 has a root with nodes to spare.
        let unused = Line::from_words([Lfsr56::INIT.value(); 8]);
        root.resize((memory.layout().root_bytes() as usize).div_ceil(LINE_BYTES), unused);
        (keys, root)
    });
    let mut state = json!({
        "version": VERSION,
        "config": memory.config(),
        "region_bytes": memory.layout().region_bytes(),
        "keys": keys,
        "root_bytes": hex::encode(bytemuck::cast_slice::<_, u8>(&root)),
    });
    if let Some(counters) = memory.bus.recovery_root() {
        state["recovery_root"] = json!(counters);
    }
    state
}
