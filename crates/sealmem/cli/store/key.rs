//! The key, from a file or the environment. Arguments are not secret, so it is never one.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Write};
use std::path::Path;

use sealmem::store::Key;
use sealmem_files::StagedFile;
use zeroize::Zeroizing;

use crate::cli::failure::Failure;
use crate::cli::output;

pub(super) const VARIABLE: &str = "SEALMEM_KEY";
/// Far more than a key and any white space around it.
const MAX_FILE_BYTES: usize = 1024;

/// Writes a new key in hex. It never replaces a file, since that may be the only key of a store.
pub(super) fn generate(path: &Path) -> Result<(), Failure> {
    let digits = Zeroizing::new(hex::encode(Key::generate()?.expose()));
    let write = || -> io::Result<File> {
        let mut file = StagedFile::owner_only(path)?;
        writeln!(file, "{}", *digits)?;
        file.create_new()
    };
    write().map(drop).map_err(|error| match error.kind() {
        ErrorKind::AlreadyExists => {
            Failure::bad_input("the file exists, and may be a key; choose another name")
                .within(path.display())
        }
        _ => Failure::cannot_write(path, &error),
    })
}

/// As [`load`], with advice that would destroy or comes too late for a store that exists.
pub(super) fn load_for_new_store(file: Option<&Path>) -> Result<Key, Failure> {
    let key = load(file).map_err(|failure| {
        Failure::bad_input(failure.message + ". `store keygen new.key` makes a key")
    })?;
    if let Some(path) = file.filter(|path| can_others_read(path)) {
        let name = output::quoted_path(path);
        output::remark("warning", format!("other users can read the key; run `chmod 600 {name}`"));
    }
    Ok(key)
}

#[cfg(unix)]
fn can_others_read(path: &Path) -> bool {
    use std::os::unix::fs::MetadataExt;

    path.metadata().is_ok_and(|metadata| metadata.is_file() && metadata.mode() & 0o004 != 0)
}

#[cfg(not(unix))]
fn can_others_read(_: &Path) -> bool {
    false
}

pub(super) fn load(file: Option<&Path>) -> Result<Key, Failure> {
    file.map_or_else(from_environment, |path| {
        from_file(path).map_err(|failure| failure.within(path.display()))
    })
}

fn from_file(path: &Path) -> Result<Key, Failure> {
    let mut content = Zeroizing::new(Vec::with_capacity(2 * MAX_FILE_BYTES));
    File::open(path)
        .and_then(|file| file.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut content))
        .map_err(|error| {
            Failure::bad_input(format!("cannot read the key: {error}; check --key-file"))
        })?;
    let key = match content.len() {
        ..=MAX_FILE_BYTES => Key::parse(&content).map_err(|error| error.to_string()),
        _ => Err("it is far too long".to_owned()),
    };
    key.map_err(|flaw| {
        Failure::bad_input(format!(
            "not a key: {flaw}; a key file is 32 raw bytes with no newline, or 64 hex digits"
        ))
    })
}

fn from_environment() -> Result<Key, Failure> {
    let text = std::env::var_os(VARIABLE).ok_or_else(|| {
        Failure::bad_input(format!(
            "there is no key; pass --key-file FILE, or put 64 hex digits in {VARIABLE}"
        ))
    })?;
    Key::from_hex(Zeroizing::new(text.into_encoded_bytes())).map_err(|flaw| {
        Failure::bad_input(format!("{VARIABLE}: not a key: {flaw}; set it to 64 hex digits"))
    })
}
