//! The threads of one recording, interleaved as DynamoRIO's own tools do it.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::path::{Path, PathBuf};

use super::{Pause, Reader};
use crate::binary::Records;
use crate::source::Source;
use crate::unpack::Stream;
use crate::{Chunk, Error};

/// The files of a DynamoRIO recording's threads, in order, if `folder` is one or is its `trace` folder.
/// It is empty for any other folder.
pub fn thread_files(folder: &Path) -> Vec<PathBuf> {
    let is_thread = |path: &PathBuf| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        name.starts_with("drmemtrace.")
            && name.split('.').any(|part| matches!(part, "trace" | "memtrace"))
            && path.is_file()
    };
    let threads_in = |folder: &Path| -> Vec<PathBuf> {
        let entries = folder.read_dir().into_iter().flatten().flatten();
        entries.map(|entry| entry.path()).filter(is_thread).collect()
    };
    let mut files = threads_in(folder);
    if files.is_empty() {
        files = threads_in(&folder.join("trace"));
    }
    files.sort();
    files
}

/// Interleaves the threads of a recording. One runs until its next timestamp, and then the one with
/// the earliest goes on.
pub(crate) struct Threads {
    /// Each thread's reader, with the name of its file.
    all: Vec<(String, Reader)>,
    /// Those that have not ended, by the time of their next accesses.
    waiting: BinaryHeap<Reverse<(u64, usize)>>,
    has_accesses: bool,
}

impl Threads {
    pub(crate) fn new(streams: Vec<(String, Stream)>) -> Self {
        let waiting = (0..streams.len()).map(|index| Reverse((0, index))).collect();
        let all =
            streams.into_iter().map(|(name, stream)| (name, Reader::new(Records::new(stream))));
        Self { all: all.collect(), waiting, has_accesses: false }
    }
}

impl Source for Threads {
    fn fill(&mut self, chunk: &mut Chunk) -> Result<(), Error> {
        while let Some(Reverse((time, index))) = self.waiting.pop() {
            let (name, reader) = &mut self.all[index];
            match reader.fill(chunk).map_err(|error| error.in_file(name))? {
                Pause::Timestamp(next) => self.waiting.push(Reverse((next, index))),
                Pause::End => {}
                Pause::ChunkIsFull => {
                    self.waiting.push(Reverse((time, index)));
                    break;
                }
            }
        }
        self.has_accesses |= !chunk.accesses.is_empty();
        if self.has_accesses { Ok(()) } else { Err(Error::empty()) }
    }
}
