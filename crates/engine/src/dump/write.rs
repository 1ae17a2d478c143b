//! Writing a dump, so that it appears whole or not at all.

use std::fs;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use super::chip_file::{self, Ends};
use super::{CHIP_FILE, DumpError, MEMORY_FILE, SIDE_BAND_FILE, words};
use crate::{LineAddr, PoweredOff};

/// A folder that is ready for a dump: `memory.hex`, the store as Verilog's `$readmemh` reads it;
/// `sideband.hex`, if the scheme has a side band; and `chip.json`, the configuration, the root and **the keys**.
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
    path: PathBuf,
    may_replace: bool,
    /// Whether the folder was made for this, and so goes again if no dump comes.
    is_ours: bool,
}

/// A complete file under a temporary name, and the name that it is to get.
struct Staged(NamedTempFile, PathBuf);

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
        let is_ours = !path.exists();
        fs::create_dir_all(&path)
            .and_then(|()| NamedTempFile::new_in(&path))
            .map_err(failed(&path))?;
        Ok(Self { path, may_replace: true, is_ours })
    }

    /// The folder.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Saves `machine`. No file appears until all are complete, and only their owner can read them.
    /// `chip.json` goes first and comes last, so a folder that has it holds one whole dump.
    ///
    /// # Errors
    /// If a file cannot be written.
    pub fn write(&self, machine: &PoweredOff) -> Result<(), DumpError> {
        let (chip, layout) = (machine.chip(), machine.chip().layout());
        // Every dump of a crash then ends alike, so that an older file is not taken for a cut one.
        let last = (!chip.is_flushed()).then(|| layout.last_line().number());
        let side_band = layout.metadata().and_then(|metadata| metadata.side_band.as_ref());
        let is_holder = |at: LineAddr| side_band.is_some_and(|it| it.1.contains(&at.number()));
        let (mut staged, mut ends) = (Vec::new(), Ends::default());

        let lines = machine.store().lines().filter(|(at, _)| !is_holder(*at));
        let lines = lines.map(|(at, line)| (at.number(), *line.as_bytes()));
        ends.memory = self.stage(MEMORY_FILE, &mut staged, |out| words::write(lines, last, out))?;
        if let Some((side_band, _)) = side_band {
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
        self.publish(staged)
    }

    fn stage<T>(
        &self,
        name: &str,
        staged: &mut Vec<Staged>,
        write: impl FnOnce(&mut BufWriter<&fs::File>) -> io::Result<T>,
    ) -> Result<T, DumpError> {
        let path = self.path.join(name);
        let written = NamedTempFile::new_in(&self.path).and_then(|file| {
            let mut out = BufWriter::with_capacity(1 << 20, file.as_file());
            let result = write(&mut out)?;
            out.into_inner()?.sync_all()?;
            Ok((file, result))
        });
        let (file, result) = written.map_err(failed(&path))?;
        staged.push(Staged(file, path));
        Ok(result)
    }

    fn publish(&self, staged: Vec<Staged>) -> Result<(), DumpError> {
        if self.may_replace {
            // No file of an earlier dump may pass for this one's.
            for stale in [CHIP_FILE, SIDE_BAND_FILE].map(|name| self.path.join(name)) {
                match fs::remove_file(&stale) {
                    Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                    removed => removed.map_err(failed(&stale))?,
                }
            }
        } else {
            self.check_vacant()?;
        }
        for Staged(file, path) in staged {
            self.sync();
            let saved =
                if self.may_replace { file.persist(&path) } else { file.persist_noclobber(&path) };
            saved.map_err(|error| failed(&path)(error.error))?;
        }
        self.sync();
        Ok(())
    }

    /// Keeps the folder's changes in order through a power cut, where the system can.
    fn sync(&self) {
        let _ = fs::File::open(&self.path).and_then(|folder| folder.sync_all());
    }

    fn check_vacant(&self) -> Result<(), DumpError> {
        let files = [MEMORY_FILE, SIDE_BAND_FILE, CHIP_FILE].map(|name| self.path.join(name));
        let found = files.into_iter().find(|file| file.symlink_metadata().is_ok());
        found.map_or(Ok(()), |file| Err(DumpError::Exists(file)))
    }
}

impl Drop for DumpDir {
    fn drop(&mut self) {
        if self.is_ours {
            // This fails, as it should, unless the folder is empty.
            let _ = fs::remove_dir(&self.path);
        }
    }
}

fn failed(path: &Path) -> impl FnOnce(io::Error) -> DumpError {
    move |source| DumpError::Io { path: path.to_owned(), source }
}
