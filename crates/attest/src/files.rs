//! Small versioned files that only their owner can read, and that are replaced whole or not at all.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

use sealmem_files::StagedFile;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use zeroize::Zeroizing;

use crate::Error;

pub(crate) const VERSION: u32 = 1;
const MAX_BYTES: u64 = 1 << 20;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Existing {
    Keep,
    Replace,
}

/// Reads a small text file. `remedy` is added to any error, and says where a good file comes from.
pub(crate) fn read(path: &Path, remedy: &str) -> Result<Zeroizing<String>, Error> {
    let text = File::open(path).and_then(|file| sealmem_files::read_text(file, MAX_BYTES));
    text.map(Zeroizing::new).map_err(|error| Error::BadFile {
        path: path.into(),
        problem: format!("{error}; {remedy}"),
    })
}

pub(crate) fn read_json<T: DeserializeOwned>(path: &Path, remedy: &str) -> Result<T, Error> {
    parse_json(&read(path, remedy)?, remedy)
        .map_err(|problem| Error::BadFile { path: path.into(), problem })
}

pub(crate) fn parse_json<T: DeserializeOwned>(text: &str, remedy: &str) -> Result<T, String> {
    #[derive(Deserialize)]
    struct Versioned {
        version: u32,
    }
    let malformed = |error| format!("{error}; {remedy}");
    match serde_json::from_str::<Versioned>(text).map_err(malformed)?.version {
        VERSION => serde_json::from_str(text).map_err(malformed),
        other => Err(format!(
            "this release reads version {VERSION}, not {other}; use the sealmem that wrote it"
        )),
    }
}

pub(crate) fn write_json(
    path: &Path,
    value: &impl Serialize,
    existing: Existing,
) -> Result<(), Error> {
    let mut text = Zeroizing::new(
        serde_json::to_vec_pretty(value).map_err(|error| unwritable(path, error.into()))?,
    );
    text.push(b'\n');
    write(path, &text, existing)
}

/// Writes a file atomically. It is durable when this returns.
pub(crate) fn write(path: &Path, bytes: &[u8], existing: Existing) -> Result<(), Error> {
    let write = || {
        let mut staged = StagedFile::owner_only(path)?;
        staged.write_all(bytes)?;
        match existing {
            Existing::Keep => staged.create_new(),
            Existing::Replace => staged.replace(),
        }
    };
    write().map(drop).map_err(|problem| unwritable(path, problem))
}

pub(crate) fn unwritable(path: &Path, problem: io::Error) -> Error {
    Error::Unwritable { path: path.into(), problem }
}
