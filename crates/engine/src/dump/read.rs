//! Reading a dump back into a machine.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::Path;

use super::words::Reader;
use super::{BadLine, CHIP_FILE, DumpError, MEMORY_FILE, SIDE_BAND_FILE, chip_file};
use crate::{Chip, LINE_BYTES, Line, LineAddr, PoweredOff, Scheme, SparseStore};

/// Twice what the largest root takes in hex.
const MAX_CHIP_BYTES: u64 = 16 << 20;

impl PoweredOff {
    /// The machine that a [dump](crate::DumpDir) in `folder` holds, under a built-in scheme with any
    /// built-in parts. Its files may have been edited, which is for recovery to find.
    ///
    /// # Errors
    /// If a file is missing, malformed or cut off, or the dump is of a newer version.
    pub fn load(folder: impl AsRef<Path>) -> Result<Self, DumpError> {
        Self::load_with(folder, &Scheme::all(), u64::MAX)
    }

    /// As [`load`](Self::load), for a dump of one of `schemes`, which may be the caller's own, and
    /// within `max_memory_bytes` of host memory.
    ///
    /// # Errors
    /// As for [`load`](Self::load), and if the budget is spent.
    pub fn load_with(
        folder: impl AsRef<Path>,
        schemes: &[Scheme],
        max_memory_bytes: u64,
    ) -> Result<Self, DumpError> {
        let folder = folder.as_ref();
        let mut text = Vec::new();
        let path = folder.join(CHIP_FILE);
        let count = open(&path)?.take(MAX_CHIP_BYTES + 1).read_to_end(&mut text);
        if count.map_err(|error| unreadable(&path, &error))? as u64 > MAX_CHIP_BYTES {
            return Err(BadLine::new(None, "it is over 16 MiB, which no dump's is").of(&path));
        }
        let (chip, ends) =
            chip_file::parse(&text, schemes).map_err(|bad_line| bad_line.of(&path))?;

        let mut loader =
            Loader { folder, chip: &chip, store: SparseStore::new(), max_memory_bytes };
        loader.read::<LINE_BYTES>(MEMORY_FILE, ends.memory, |store, at, word| {
            store.get_mut(at).map(|line| *line = Line::from(word))
        })?;
        if let Some(side_band) = chip.layout().side_band() {
            loader.read::<8>(SIDE_BAND_FILE, ends.side_band, |store, at, word| {
                let (holder, index) = side_band.locate(at);
                store.get_mut(holder).map(|line| line.set_word(index, u64::from_le_bytes(word)))
            })?;
        }
        let store = loader.store;
        Ok(Self { chip, store })
    }
}

struct Loader<'a> {
    folder: &'a Path,
    chip: &'a Chip,
    store: SparseStore,
    max_memory_bytes: u64,
}

impl Loader<'_> {
    /// Calls `put` with each word of the file `name`, which must reach the word `end`.
    fn read<const BYTES: usize>(
        &mut self,
        name: &str,
        end: Option<u64>,
        put: impl Fn(&mut SparseStore, LineAddr, [u8; BYTES]) -> io::Result<()>,
    ) -> Result<(), DumpError> {
        let path = self.folder.join(name);
        let mut reached = None;
        let mut reader = Reader::new(BufReader::with_capacity(1 << 20, open(&path)?));
        let layout = self.chip.layout();
        let first = LineAddr::containing(*layout.data().start());
        let last = layout.last_line();
        let may_pass = name == MEMORY_FILE && self.chip.config().pass_through;
        while let Some((number, word)) =
            reader.next_word().map_err(|bad_line| bad_line.of(&path))?
        {
            let at = LineAddr::from_number(number);
            let passes_through = may_pass && layout.avoids_metadata(at.address(), LINE_BYTES);
            let is_inside = (first..=last).contains(&at) && !layout.holds_side_band(at);
            let has_no_word = name == SIDE_BAND_FILE && layout.region_at(at).is_some();
            if at.number() != number || has_no_word || !(is_inside || passes_through) {
                let problem = format!(
                    "this word is for line @{number:x}, and the memory has @{:x} to @{:x}; a line's \
                     number is its address divided by 64",
                    first.number(),
                    last.number()
                );
                return Err(BadLine::new(reader.line, problem).of(&path));
            }
            if put(&mut self.store, at, word).is_err()
                || self.store.host_bytes() > self.max_memory_bytes
            {
                return Err(DumpError::Budget { path, max_memory_bytes: self.max_memory_bytes });
            }
            reached = reached.max(Some(number));
        }
        end.filter(|_| reached < end).map_or(Ok(()), |end| {
            let problem = format!(
                "it is cut off, or from another dump: {CHIP_FILE} says that it goes on to the word @{end:x}; copy it again, \
                 or to erase that word write zeros in its place"
            );
            Err(BadLine::new(reader.line.saturating_sub(1).max(1), problem).of(&path))
        })
    }
}

fn open(path: &Path) -> Result<impl Read + use<>, DumpError> {
    File::open(path).map(sealmem_files::decode_text).map_err(|error| unreadable(path, &error))
}

fn unreadable(path: &Path, error: &io::Error) -> DumpError {
    let problem = format!(
        "cannot read it: {error}; a dump is a folder with {CHIP_FILE}, {MEMORY_FILE} and, if its \
         scheme has a side band, {SIDE_BAND_FILE}"
    );
    BadLine::new(None, problem).of(path)
}
