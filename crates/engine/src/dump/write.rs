//! Writing a dump, so that it appears whole or not at all.

use std::fs;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use sealmem_files::{LockFile, OutputFolder, StagedFile, sync_folder, uninterrupted};

use super::chip_file::{self, Ends};
use super::{CHIP_FILE, DumpError, MEMORY_FILE, SIDE_BAND_FILE, words};
use crate::{LineAddr, PoweredOff};

/// It is in the folder only while a dump is being published.
const LOCK_FILE: &str = ".sealmem-dump.lock";

/// A folder that is ready for a dump: `memory.hex`, the store as Verilog's `$readmemh` reads it;
/// `sideband.hex`, if the scheme has a side band; and `chip.json`, the configuration, the registers and **the keys**.
///
/// Opening it is a step of its own so that a long run can find out first that it could not save.
///
/// ```
/// use sealmem_engine::{Config, DumpDir, PoweredOff, Scheme, SecureMemory};
///
/// let folder = tempfile::tempdir()?;
/// let mut memory = SecureMemory::new(Config::new(Scheme::named("scue").unwrap(), 1 << 30))?;
/// memory.write(0, b"kept")?;
/// DumpDir::create(folder.path())?.write(&memory.crash())?;
///
/// let (mut memory, _cost) = PoweredOff::load(folder.path())?.recover()?;
/// let mut text = [0; 4];
/// memory.read(0, &mut text)?;
/// assert_eq!(&text, b"kept");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct DumpDir {
    folder: OutputFolder,
    may_replace: bool,
}

/// A complete file of the dump, and the name that it is to get.
struct Staged {
    file: StagedFile,
    path: PathBuf,
}

impl DumpDir {
    /// Makes the folder if need be, and checks that it can be written and holds no dump.
    ///
    /// # Errors
    /// If it cannot be written, or has a file of a dump.
    pub fn create(path: impl Into<PathBuf>) -> Result<Self, DumpError> {
        let mut dir = Self::replace(path)?;
        dir.may_replace = false;
        dir.check_vacant().map(|()| dir)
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
        let folder = OutputFolder::create(&path).map_err(failed(&path))?;
        Ok(Self { folder, may_replace: true })
    }

    /// The folder.
    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    /// The files that a dump there may have.
    pub fn files(&self) -> impl Iterator<Item = PathBuf> {
        [MEMORY_FILE, SIDE_BAND_FILE, CHIP_FILE].into_iter().map(|name| self.path().join(name))
    }

    /// Saves `machine`. No file appears until all are complete, and only their owner can read them.
    /// `chip.json` goes first and comes last, so a folder that has it holds one whole dump. Writers of one
    /// folder take turns.
    ///
    /// # Errors
    /// If a file cannot be written.
    pub fn write(&self, machine: &PoweredOff) -> Result<(), DumpError> {
        let chip = machine.chip();
        let layout = machine.chip().layout();
        // Every dump of a crash then ends alike, so that an older file is not taken for a cut one.
        let last = (!chip.is_flushed()).then(|| layout.last_line().number());
        let is_holder = |at: LineAddr| layout.holds_side_band(at);
        let mut staged = Vec::new();
        let mut ends = Ends::default();

        let lines = machine.store().lines().filter(|(at, _)| !is_holder(*at));
        let lines = lines.map(|(at, line)| (at.number(), *line.as_bytes()));
        ends.memory = self.stage(MEMORY_FILE, &mut staged, |out| words::write(lines, last, out))?;
        if let Some(side_band) = layout.side_band() {
            // A scheme's own regions come last, and have no words.
            let last = last.filter(|_| layout.manifest().regions.is_empty());
            let holders = machine.store().lines().filter(|(at, _)| is_holder(*at));
            let all = holders
                .filter_map(|(at, line)| Some((side_band.first_covered_by(at)?, line)))
                .flat_map(|(first, line)| (first.number()..).zip(line.words()))
                .filter(|(_, word)| *word != 0)
                .map(|(number, word)| (number, word.to_le_bytes()));
            ends.side_band =
                self.stage(SIDE_BAND_FILE, &mut staged, |out| words::write(all, last, out))?;
        }
        self.stage(CHIP_FILE, &mut staged, |out| {
            serde_json::to_writer_pretty(&mut *out, &chip_file::describe(chip, ends))?;
            writeln!(out)
        })?;
        uninterrupted(|| self.publish(staged))
    }

    fn stage<T>(
        &self,
        name: &str,
        staged: &mut Vec<Staged>,
        write: impl FnOnce(&mut BufWriter<&fs::File>) -> io::Result<T>,
    ) -> Result<T, DumpError> {
        let path = self.path().join(name);
        let written = StagedFile::owner_only(&path).and_then(|file| {
            let mut out = BufWriter::with_capacity(1 << 20, file.as_file());
            let result = write(&mut out)?;
            // The slow part is done now, so that publishing is brief.
            out.into_inner()?.sync_all()?;
            Ok((file, result))
        });
        let (file, result) = written.map_err(failed(&path))?;
        staged.push(Staged { file, path });
        Ok(result)
    }

    fn publish(&self, staged: Vec<Staged>) -> Result<(), DumpError> {
        let _lock = self.lock()?;
        if self.may_replace {
            // No file of an earlier dump may pass for this one's, even after a power cut.
            for stale in [CHIP_FILE, SIDE_BAND_FILE].map(|name| self.path().join(name)) {
                match fs::remove_file(&stale) {
                    Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                    removed => removed.map_err(failed(&stale))?,
                }
            }
            // A disk that fails here also fails below, where it is reported.
            let _ = sync_folder(self.path());
        } else {
            self.check_vacant()?;
        }
        for Staged { file, path } in staged {
            let published = if self.may_replace { file.replace() } else { file.create_new() };
            published.map_err(failed(&path))?;
        }
        Ok(())
    }

    /// `None` on a file system with no locks, where refusing would lose the dump of a finished run.
    fn lock(&self) -> Result<Option<LockFile>, DumpError> {
        let path = self.path().join(LOCK_FILE);
        match LockFile::acquire_transient(&path) {
            Err(error) if error.kind() == io::ErrorKind::Unsupported => {
                let _ = fs::remove_file(&path);
                Ok(None)
            }
            locked => locked.map(Some).map_err(failed(&path)),
        }
    }

    fn check_vacant(&self) -> Result<(), DumpError> {
        match self.files().find(|file| file.symlink_metadata().is_ok()) {
            Some(file) => Err(DumpError::Exists(file)),
            None => Ok(()),
        }
    }
}

fn failed(path: &Path) -> impl FnOnce(io::Error) -> DumpError {
    move |source| DumpError::Io { path: path.to_owned(), source }
}
