//! A file that a command writes, which appears whole or not at all.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use flate2::Compression;
use flate2::write::GzEncoder;
use sealmem::replay::stage_in;
use tempfile::{NamedTempFile, TempPath};

use crate::cli::failure::Failure;

/// It is compressed if its name ends in `.gz`. Dropped before its [commit](Self::commit), it leaves nothing.
pub(crate) struct Staged {
    name: PathBuf,
    sink: Sink,
    /// Where it is, and where it will be; unless it is a device or a named pipe, which must stay what it is.
    moving: Option<(TempPath, PathBuf)>,
}

enum Sink {
    Plain(File),
    Gzip(Box<GzEncoder<File>>),
}

impl Staged {
    /// Refuses a `name` that would replace one of the command's `others`, or promises another compression.
    pub(crate) fn check(name: &Path, others: &[PathBuf]) -> Result<(), Failure> {
        let problem = if others.iter().any(|other| resolved(other) == resolved(name)) {
            "this is the input, or another output; write to another file"
        } else if is_standard_stream(name) {
            "this is the command's own standard input or output; write to another file, or to a named pipe"
        } else if name
            .extension()
            .is_some_and(|it| ["xz", "zst", "bz2"].iter().any(|end| it == *end))
        {
            "only .gz is compressed here; write to a pipe, and from that to your compressor"
        } else if name.is_dir() || name == "-" {
            "this is not a file; give the name of one"
        } else if name.metadata().is_ok_and(|it| it.is_file() && it.permissions().readonly()) {
            "this file is read-only; write to another, or remove it"
        } else {
            return Ok(());
        };
        Err(Failure::bad_input(format!("{}: {problem}", name.display())))
    }

    /// Fails now if [`create`](Self::create) would, so that a long run does not end with nowhere to write.
    pub(crate) fn probe(name: &Path) -> Result<(), Failure> {
        if is_special(&resolved(name)) { Ok(()) } else { Self::create(name).map(drop) }
    }

    pub(crate) fn create(name: &Path) -> Result<Self, Failure> {
        let path = resolved(name);
        let opened = match is_special(&path) {
            true => File::create(&path).map(|file| (file, None)),
            false => stage_in(path.parent().unwrap_or(&path))
                .map(NamedTempFile::into_parts)
                .map(|(file, at)| (file, Some((at, path)))),
        };
        let (file, moving) = opened.map_err(|error| Failure::cannot_write(name, &error))?;
        let sink = match name.extension().is_some_and(|extension| extension == "gz") {
            true => Sink::Gzip(GzEncoder::new(file, Compression::default()).into()),
            false => Sink::Plain(file),
        };
        Ok(Self { name: name.to_owned(), sink, moving })
    }

    pub(crate) fn commit(self) -> Result<(), Failure> {
        let finish = || {
            let file = match self.sink {
                Sink::Plain(file) => file,
                Sink::Gzip(encoder) => encoder.finish()?,
            };
            let Some((at, path)) = self.moving else { return Ok(()) };
            path.metadata().map_or(Ok(()), |old| file.set_permissions(old.permissions()))?;
            file.sync_all().and_then(|()| Ok(at.persist(path)?))
        };
        finish().map_err(|error| Failure::cannot_write(&self.name, &error))
    }
}

impl Write for Staged {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match &mut self.sink {
            Sink::Plain(file) => file.write(bytes),
            Sink::Gzip(encoder) => encoder.write(bytes),
        }
    }

    /// The commit does it.
    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// With links followed, so that a link stays one.
fn resolved(path: &Path) -> PathBuf {
    let in_its_folder = || {
        let whole = std::path::absolute(path).ok()?;
        Some(whole.parent()?.canonicalize().ok()?.join(whole.file_name()?))
    };
    path.canonicalize().ok().or_else(in_its_folder).unwrap_or_else(|| path.to_owned())
}

/// A terminal or `/dev/null` can be shared.
#[cfg(unix)]
fn is_standard_stream(path: &Path) -> bool {
    use std::os::fd::AsFd;
    use std::os::unix::fs::{FileTypeExt, MetadataExt};
    let identity = |about: std::fs::Metadata| {
        (!about.file_type().is_char_device()).then(|| (about.dev(), about.ino()))
    };
    let own = path.metadata().ok().and_then(identity);
    let streams =
        [io::stdin().as_fd().try_clone_to_owned(), io::stdout().as_fd().try_clone_to_owned()];
    own.is_some()
        && streams.into_iter().any(|stream| {
            stream.and_then(|it| File::from(it).metadata()).ok().and_then(identity) == own
        })
}

#[cfg(not(unix))]
fn is_standard_stream(_: &Path) -> bool {
    false
}

fn is_special(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|about| !about.is_file())
}
