//! The name that a user gives for an output, and the rules on what it may replace.
//!
//! An output never replaces an input. Without `--force` it replaces only an empty file or one of its own
//! [`Kind`]. The partial output of a command that was stopped replaces only an empty file.

mod kind;
mod mark;
mod staged;

use std::fs::{self, Metadata};
use std::path::{self, Path, PathBuf};

use clap::Args;
use sealmem_files::OutputFolder;

pub(crate) use self::kind::Kind;
use self::kind::Replacement;
pub(crate) use self::staged::{Conflict, Staged};
use crate::cli::failure::Failure;

/// The most symbolic links to follow, which is Linux's limit.
const MOST_LINKS: usize = 40;

#[derive(Debug, Args)]
pub(crate) struct ForceArgs {
    /// Let an output replace a dump, or a file that is not of its own kind; never an input
    #[arg(long)]
    pub(crate) force: bool,
}

/// Where one output is to go. It is compressed if its name ends in `.gz`.
#[derive(Clone, Debug)]
pub(crate) struct Destination {
    pub(crate) name: PathBuf,
    pub(crate) kind: Kind,
    pub(crate) force: bool,
}

impl Destination {
    /// Fails now if the output could not be written, so that a long run does not end with nowhere to write.
    /// `others` are the command's inputs and its other outputs.
    pub(crate) fn check(&self, others: &[PathBuf]) -> Result<(), Failure> {
        check_name(&self.name, others)?;
        if self.is_stream() {
            // Opening a named pipe would wait for its reader, and closing it would end that reader.
            return self.check_not_a_disk();
        }
        Staged::create(self).map(drop)
    }

    /// Whether it is a pipe or a device, which is written in place and must stay what it is.
    fn is_stream(&self) -> bool {
        // `/dev/fd/3` may also be a file that has no name to replace.
        self.name
            .metadata()
            .is_ok_and(|metadata| !metadata.is_file() || self.name.canonicalize().is_err())
    }

    fn is_compressed(&self) -> bool {
        self.name.extension().is_some_and(|extension| extension == "gz")
    }

    /// Whether there is a file that would be lost.
    fn is_occupied(&self) -> bool {
        self.name.metadata().is_ok_and(|metadata| metadata.is_file() && metadata.len() > 0)
    }

    /// Whether what is there now may be replaced.
    fn replacement(&self) -> Replacement {
        if self.force || !self.is_occupied() {
            return Replacement::Allowed;
        }
        self.kind.replacement(&self.name, self.is_compressed())
    }

    fn check_not_a_disk(&self) -> Result<(), Failure> {
        #[cfg(unix)]
        if let Ok(metadata) = self.name.metadata()
            && std::os::unix::fs::FileTypeExt::is_block_device(&metadata.file_type())
            && !self.force
        {
            return Err(self.refusal());
        }
        Ok(())
    }

    fn refusal(&self) -> Failure {
        Failure::bad_input(format!(
            "{}: this file is not {}, and would be lost; choose another name, or pass --force",
            self.name.display(),
            self.kind.description()
        ))
    }
}

/// Makes the folder that `flag` names, so that a long run does not end with nowhere to write. It goes again unless it
/// is kept.
pub(crate) fn folder(path: &Path, flag: &str) -> Result<OutputFolder, Failure> {
    if path.exists() && !path.is_dir() {
        return Err(Failure::bad_input(format!(
            "{} is not a folder; give {flag} another name",
            path.display()
        )));
    }
    OutputFolder::create(path).map_err(|error| Failure::cannot_write(path, &error))
}

/// Refuses the names that not even `--force` allows.
pub(crate) fn check_name(name: &Path, others: &[PathBuf]) -> Result<(), Failure> {
    check_distinct(name, others)?;
    let metadata = name.metadata().ok();
    let promises_compression =
        name.extension().is_some_and(|end| end == "xz" || end == "zst" || end == "bz2");
    let problem = if metadata.as_ref().is_some_and(is_standard_stream) {
        "this is the command's own standard input or output; write to another file, or to a named pipe"
    } else if promises_compression {
        "only .gz is compressed here; write to a pipe, and from that to your compressor"
    } else if name.is_dir() || name == "-" {
        "this is not a file; give the name of one"
    } else if metadata
        .is_some_and(|metadata| metadata.is_file() && metadata.permissions().readonly())
    {
        "this file is read-only; write to another, or remove it"
    } else {
        return Ok(());
    };
    Err(Failure::bad_input(format!("{}: {problem}", name.display())))
}

/// Refuses a `name` that is one of `others`, by any path or link.
pub(crate) fn check_distinct(name: &Path, others: &[PathBuf]) -> Result<(), Failure> {
    let path = resolved(name);
    let own_identity = name.metadata().ok().as_ref().and_then(identity);
    for other in others {
        let is_hard_link = own_identity.is_some()
            && own_identity == other.metadata().ok().as_ref().and_then(identity);
        if is_hard_link || resolved(other) == path {
            return Err(Failure::bad_input(format!(
                "{}: this is the input, or another output; write to another file",
                name.display()
            )));
        }
    }
    Ok(())
}

/// The file that `name` leads to, which need not exist yet. It is the one to replace, so that a link stays one.
fn resolved(name: &Path) -> PathBuf {
    if let Ok(path) = name.canonicalize() {
        return path;
    }
    let mut path = path::absolute(name).unwrap_or_else(|_| name.to_owned());
    for _ in 0..MOST_LINKS {
        let Ok(target) = fs::read_link(&path) else { break };
        path = path.with_file_name(target);
    }
    let folder = path.parent().and_then(|folder| folder.canonicalize().ok());
    // A name that ends in a slash must keep it, so that it is refused.
    let names_a_folder = path.to_string_lossy().ends_with(path::is_separator);
    match (folder, path.file_name()) {
        (Some(folder), Some(file_name)) if !names_a_folder => folder.join(file_name),
        _ => path,
    }
}

/// The device and the inode. A terminal or `/dev/null` has none here, since it can be shared.
#[cfg(unix)]
fn identity(metadata: &Metadata) -> Option<(u64, u64)> {
    use std::os::unix::fs::{FileTypeExt, MetadataExt};

    (!metadata.file_type().is_char_device()).then(|| (metadata.dev(), metadata.ino()))
}

#[cfg(not(unix))]
fn identity(_metadata: &Metadata) -> Option<(u64, u64)> {
    None
}

#[cfg(unix)]
fn is_standard_stream(metadata: &Metadata) -> bool {
    use std::io;
    use std::os::fd::{AsFd, BorrowedFd};

    let Some(own_identity) = identity(metadata) else { return false };
    let is_same = |stream: BorrowedFd| {
        let metadata = stream.try_clone_to_owned().and_then(|copy| fs::File::from(copy).metadata());
        metadata.is_ok_and(|metadata| identity(&metadata) == Some(own_identity))
    };
    is_same(io::stdin().as_fd()) || is_same(io::stdout().as_fd())
}

#[cfg(not(unix))]
fn is_standard_stream(_metadata: &Metadata) -> bool {
    false
}
