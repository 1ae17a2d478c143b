//! An output on its way to its destination.

use std::cell::Cell;
use std::fs::File;
use std::io::{self, Read, Write};
use std::rc::Rc;

use flate2::Compression;
use flate2::write::GzEncoder;
use sealmem_files::StagedFile;

use super::{Destination, Replacement, mark, resolved};
use crate::cli::failure::Failure;

/// An output that is being written. It appears whole at its [commit](Self::commit), and leaves
/// nothing if it is dropped before that.
pub(crate) struct Staged {
    conflict: Conflict,
    encoder: Encoder,
}

/// Tells whether a write failed because the output differs from a file that it may only repeat.
#[derive(Clone)]
pub(crate) struct Conflict {
    destination: Destination,
    has_differed: Rc<Cell<bool>>,
}

enum Encoder {
    Plain(Sink),
    Gzip(Box<GzEncoder<Sink>>),
}

/// Where the encoded bytes go.
enum Sink {
    /// A pipe or a device.
    Stream(File),
    File(StagedFile),
    /// The bytes are only compared with the file that is there, which may be somebody's own.
    Comparison {
        old: File,
        has_differed: Rc<Cell<bool>>,
    },
}

impl Staged {
    /// Starts an output whose destination has been [checked](Destination::check).
    pub(crate) fn create(destination: &Destination) -> Result<Self, Failure> {
        let name = &destination.name;
        let has_differed = Rc::new(Cell::new(false));
        let sink = if destination.is_stream() {
            File::create(name).map(Sink::Stream)
        } else {
            match destination.replacement() {
                Replacement::Allowed => StagedFile::new(resolved(name)).map(Sink::File),
                Replacement::OnlyIfIdentical => File::open(name)
                    .map(|old| Sink::Comparison { old, has_differed: has_differed.clone() }),
                Replacement::Refused => return Err(destination.refusal()),
            }
        };
        let sink = sink.map_err(|error| Failure::cannot_write(name, &error))?;
        let encoder = if destination.is_compressed() {
            Encoder::Gzip(Box::new(GzEncoder::new(sink, Compression::default())))
        } else {
            Encoder::Plain(sink)
        };
        Ok(Self { conflict: Conflict { destination: destination.clone(), has_differed }, encoder })
    }

    /// Writes a whole output at once.
    pub(crate) fn write_whole(
        destination: &Destination,
        bytes: &[u8],
        is_complete: bool,
    ) -> Result<(), Failure> {
        let mut file = Self::create(destination)?;
        file.write_all(bytes).map_err(|error| Failure::cannot_write(&destination.name, &error))?;
        file.commit(is_complete)
    }

    /// A handle that shows a conflict later, for when this is given to a writer whose errors hide
    /// their cause.
    pub(crate) fn conflict(&self) -> Conflict {
        self.conflict.clone()
    }

    /// Publishes it. One that is not complete, because its command was stopped, replaces no earlier output.
    pub(crate) fn commit(self, is_complete: bool) -> Result<(), Failure> {
        let Self { conflict, encoder } = self;
        let destination = &conflict.destination;
        if !is_complete && !destination.is_stream() && destination.is_occupied() {
            return Err(Failure::kept(&destination.name));
        }
        let finished = match encoder {
            Encoder::Plain(sink) => Ok(sink),
            Encoder::Gzip(encoder) => encoder.finish(),
        };
        conflict.check()?;
        let cannot_write = |error| Failure::cannot_write(&destination.name, &error);
        match finished.map_err(cannot_write)? {
            Sink::Stream(_) => Ok(()),
            Sink::Comparison { mut old, .. } => {
                let is_longer = old.read(&mut [0]).map_err(cannot_write)? > 0;
                if is_longer {
                    return Err(destination.refusal());
                }
                // It is as good as written, and `make` should see that. A colleague's file keeps its time.
                let _ = old.set_modified(std::time::SystemTime::now());
                Ok(())
            }
            Sink::File(file) => {
                // Another file may have taken the name during a long run.
                if destination.replacement() != Replacement::Allowed {
                    return Err(destination.refusal());
                }
                if let Some(origin) = destination.kind.mark() {
                    // With no mark, the next run only needs --force.
                    let _ = mark::put(file.as_file(), origin);
                }
                file.replace().map(drop).map_err(cannot_write)
            }
        }
    }
}

impl Conflict {
    /// Fails if the output has differed so far.
    pub(crate) fn check(&self) -> Result<(), Failure> {
        if self.has_differed.get() { Err(self.destination.refusal()) } else { Ok(()) }
    }
}

impl Write for Staged {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match &mut self.encoder {
            Encoder::Plain(sink) => sink.write(bytes),
            Encoder::Gzip(encoder) => encoder.write(bytes),
        }
    }

    /// Does nothing, since the commit flushes.
    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Write for Sink {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match self {
            Self::Stream(file) => file.write(bytes),
            Self::File(file) => file.write(bytes),
            Self::Comparison { old, has_differed } => {
                let mut held = Vec::with_capacity(bytes.len());
                old.take(bytes.len() as u64).read_to_end(&mut held)?;
                if held != bytes {
                    has_differed.set(true);
                    return Err(io::ErrorKind::AlreadyExists.into());
                }
                Ok(bytes.len())
            }
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
