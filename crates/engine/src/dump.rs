//! Saving a memory's store and trusted state for other tools.

use std::fs;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use mee_core::Lfsr56;
use serde_json::json;
use tempfile::NamedTempFile;

use crate::{LINE_BYTES, Line, SecureMemory, SparseStore};

/// The version of the dump format, in `chip.json`.
const VERSION: u32 = 1;
const MEMORY_FILE: &str = "memory.hex";
const CHIP_FILE: &str = "chip.json";

/// A folder that is ready for a dump: `memory.hex`, the store as Verilog's `$readmemh` reads it,
/// and `chip.json`, the configuration, the root and **the keys**.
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
    /// If it cannot be written, or has a file of either name.
    pub fn create(path: impl Into<PathBuf>) -> Result<Self, DumpError> {
        let dir = Self { may_replace: false, ..Self::replace(path)? };
        let mut files = [MEMORY_FILE, CHIP_FILE].map(|name| dir.path.join(name)).into_iter();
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
    /// what only the metadata cache has. Neither file appears until both are complete, and only
    /// their owner can read them.
    ///
    /// # Errors
    /// If a file cannot be written.
    pub fn write<O>(&self, memory: &SecureMemory<SparseStore, O>) -> Result<(), DumpError> {
        let store = self.stage(MEMORY_FILE, |out| write_hex(memory.store(), out))?;
        let chip = self.stage(CHIP_FILE, |out| {
            serde_json::to_writer_pretty(&mut *out, &chip_state(memory))?;
            writeln!(out)
        })?;
        for (file, path) in [store, chip] {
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

fn write_hex(store: &SparseStore, out: &mut impl Write) -> io::Result<()> {
    let mut next = None;
    let mut text = [b'\n'; 2 * LINE_BYTES + 1];
    for (address, line) in store.lines() {
        if next != Some(address) {
            writeln!(out, "@{:x}", address.number())?;
        }
        next = Some(address.plus(1));
        let mut high_first = *line.as_bytes();
        high_first.reverse();
        hex::encode_to_slice(high_first, &mut text[..2 * LINE_BYTES]).map_err(io::Error::other)?;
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
        let mut root: Vec<Line> = datapath.tree.root().copied().collect();
        let unused = Line::from_words([Lfsr56::INIT.value(); 8]);
        root.resize(memory.layout().root_bytes() as usize / LINE_BYTES, unused);
        (keys, root)
    });
    json!({
        "version": VERSION,
        "config": memory.config(),
        "region_bytes": memory.layout().region_bytes(),
        "keys": keys,
        "root_bytes": hex::encode(bytemuck::cast_slice::<_, u8>(&root)),
    })
}
