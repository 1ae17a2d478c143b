//! Telling one build of a program from another, since a scheme's code shows in nothing else.

use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::Path;
use std::sync::OnceLock;

use sha2::{Digest, Sha256};

use super::Error;

/// A hash of the running program's file.
pub(super) fn of_this_program() -> Result<String, Error> {
    static ID: OnceLock<String> = OnceLock::new();
    if let Some(id) = ID.get() {
        return Ok(id.clone());
    }
    // This link stays with the running file when a rebuild puts another at its path.
    let path = if cfg!(target_os = "linux") {
        Ok("/proc/self/exe".into())
    } else {
        std::env::current_exe()
    };
    let id = build_id_of(&path.map_err(Error::UnknownBuild)?)?;
    Ok(ID.get_or_init(|| id).clone())
}

/// The [name of the build](crate::Sweep::build_id) whose code is in `file`. It is for a library that another program
/// loads, as Python does.
///
/// # Errors
/// If the file cannot be read.
pub fn build_id_of(file: &Path) -> Result<String, Error> {
    hash_file(file).map_err(Error::UnknownBuild)
}

fn hash_file(path: &Path) -> io::Result<String> {
    let mut file = BufReader::with_capacity(1 << 20, File::open(path)?);
    let mut hash = Sha256::new();
    loop {
        let block = file.fill_buf()?;
        if block.is_empty() {
            return Ok(hex::encode(&hash.finalize()[..8]));
        }
        hash.update(block);
        let length = block.len();
        file.consume(length);
    }
}
