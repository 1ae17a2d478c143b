//! Saving a machine that is off, and loading it again.

mod chip_file;
mod read;
mod words;
mod write;

use std::io;
use std::path::{Path, PathBuf};

pub use self::write::DumpDir;

const MEMORY_FILE: &str = "memory.hex";
const SIDE_BAND_FILE: &str = "sideband.hex";
const CHIP_FILE: &str = "chip.json";

/// Why a dump could not be written or read.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum DumpError {
    /// The dump would replace a file.
    #[error("{} already exists", .0.display())]
    Exists(PathBuf),
    /// Something else has the folder's name.
    #[error("{} is not a folder; a dump needs one, so choose another name", .0.display())]
    NotAFolder(PathBuf),
    /// The file system refused a write.
    #[error("cannot write {}", path.display())]
    #[non_exhaustive]
    Io {
        /// The file or folder.
        path: PathBuf,
        /// The system's error.
        source: io::Error,
    },
    /// A file is missing, damaged, cut off, or of a newer version.
    #[error("{}{}: {problem}", path.display(), line.map(|line| format!(", line {line}")).unwrap_or_default())]
    #[non_exhaustive]
    Unreadable {
        /// The file.
        path: PathBuf,
        /// The line of it, from 1, if one is at fault.
        line: Option<u64>,
        /// The cause and the remedy.
        problem: String,
    },
    /// The store would take more of the host's memory than it may.
    #[error("{} needs more than the budget of {:#} of host memory", path.display(), crate::Size(*max_memory_bytes))]
    #[non_exhaustive]
    Budget {
        /// The file that was being read.
        path: PathBuf,
        /// The budget.
        max_memory_bytes: u64,
    },
}

/// What is wrong with a file, before it is known which.
struct BadLine {
    line: Option<u64>,
    problem: String,
}

impl BadLine {
    fn new(line: impl Into<Option<u64>>, problem: impl ToString) -> Self {
        Self { line: line.into(), problem: problem.to_string() }
    }

    fn of(self, path: &Path) -> DumpError {
        DumpError::Unreadable { path: path.to_owned(), line: self.line, problem: self.problem }
    }
}
