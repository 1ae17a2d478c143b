//! Opening what a command reads: a file, standard input or a workload.

use std::fs::File;
use std::io::{self, ErrorKind, IsTerminal, Read};
use std::path::{Path, PathBuf};

use indicatif::ProgressBar;
use sealmem::replay::Settings;
use sealmem::trace::{Pattern, Sharing, Syntax, Trace, thread_files};

use crate::cli::args::SourceArgs;
use crate::cli::failure::Failure;
use crate::cli::interrupt::{Pipe, Stoppable};
use crate::cli::{output, progress};

const MAX_TEXT_BYTES: u64 = 64 << 20;

pub(crate) struct Source {
    pub(crate) trace: Trace,
    /// On a terminal, follows the bytes read until it is dropped. A workload has to move it itself.
    pub(crate) progress: ProgressBar,
    pub(crate) is_pipe: bool,
}

pub(crate) fn has_workload(args: &SourceArgs) -> bool {
    args.sources.iter().any(|source| Pattern::of_source(&source.to_string_lossy()).is_some())
}

/// Whether `source` will be there to read again, as a pipe will not.
pub(crate) fn is_repeatable(source: &Path) -> bool {
    Pattern::of_source(&source.to_string_lossy()).is_some()
        || source != "-" && (source.is_file() || source.is_dir())
}

pub(crate) fn open(args: &SourceArgs, settings: &Settings) -> Result<Source, Failure> {
    if args.sources.iter().filter(|source| **source == *"-").count() > 1 {
        return Err(Failure::bad_input(
            "standard input can be only one of the cores; name files or named pipes",
        ));
    } else if args.shared && args.sources.len() == 1 {
        return Err(Failure::bad_input("--shared is for several traces; leave it out"));
    }
    let progress = progress::start(None);
    let mut is_pipe = false;
    let mut file_bytes = Some(0);
    let mut open_one = |path: &PathBuf| {
        let name = path.display().to_string();
        if let Some(pattern) = Pattern::of_source(&name) {
            file_bytes = None;
            return workload(pattern.map_err(Failure::bad_input)?, args, settings);
        }
        if !thread_files(path).is_empty() {
            file_bytes = None;
            return Ok(Trace::open(path, args.syntax())?);
        }
        let (name, reader, bytes) = reader(name, path)?;
        is_pipe = is_pipe || bytes.is_none();
        file_bytes = file_bytes.zip(bytes).map(|(sum, more)| sum + more);
        Ok(Trace::from_reader(&name, progress.wrap_read(reader), args.syntax())?)
    };
    let traces = args.sources.iter().map(&mut open_one).collect::<Result<_, _>>()?;
    progress::set_length(&progress, file_bytes);
    let trace =
        Trace::from_cores(traces, if args.shared { Sharing::Threads } else { Sharing::Processes })?;
    Ok(Source { trace, progress, is_pipe: is_pipe && args.sources.len() == 1 })
}

/// What to call it, its bytes, and how many there are unless it is a pipe.
type Opened = (String, Box<dyn Read + Send>, Option<u64>);

fn reader(name: String, path: &Path) -> Result<Opened, Failure> {
    if name == "-" {
        if io::stdin().is_terminal() {
            output::remark("note", "reading the trace from the keyboard; Ctrl-D ends it");
        }
        return pipe("standard input".to_owned(), io::stdin());
    }
    let refuse = |cause: &dyn std::fmt::Display| {
        let remedy = "SOURCE is a trace file, - for standard input, or workload:NAME";
        Failure::bad_input(format!("{name}: cannot open it: {cause}. {remedy}"))
    };
    let file = File::open(path).map_err(|error| refuse(&error))?;
    match file.metadata().map_err(|error| refuse(&error))? {
        metadata if metadata.is_dir() => {
            Err(refuse(&"it is a folder, which `sealmem sweep` can take"))
        }
        metadata if metadata.is_file() => Ok((name, Box::new(file), Some(metadata.len()))),
        _ => pipe(name, file),
    }
}

fn pipe(name: String, pipe: impl Read + Send + 'static) -> Result<Opened, Failure> {
    let pipe = Pipe::new(pipe).map_err(|error| Failure::trouble(format!("{name}: {error}")))?;
    Ok((name, Box::new(pipe), None))
}

fn workload(pattern: Pattern, args: &SourceArgs, settings: &Settings) -> Result<Trace, Failure> {
    if args.syntax() != Syntax::Detected && args.sources.len() == 1 {
        return Err(Failure::bad_input(
            "a workload has no format; leave out --format and --columns",
        ));
    }
    Ok(settings.workload(pattern)?)
}

/// A small text file, or standard input for `-`, and what errors should call it.
pub(crate) fn read_text(path: &Path) -> Result<(String, String), Failure> {
    read_text_within(path, MAX_TEXT_BYTES, || {
        Failure::bad_input(format!("it is over the limit of {} MiB", MAX_TEXT_BYTES >> 20))
    })
}

/// The same, with another limit.
pub(crate) fn read_text_within(
    path: &Path,
    most_bytes: u64,
    too_long: impl FnOnce() -> Failure,
) -> Result<(String, String), Failure> {
    let is_stdin = path == "-";
    let name = if is_stdin { "standard input".to_owned() } else { path.display().to_string() };
    let read = |from: &mut dyn Read| sealmem_files::read_text(Stoppable(from), most_bytes);
    let text = if is_stdin {
        read(&mut io::stdin())
    } else {
        File::open(path).and_then(|mut file| read(&mut file))
    };
    match text {
        Ok(text) => Ok((name, text)),
        Err(error) => Err(match error.kind() {
            ErrorKind::FileTooLarge => too_long(),
            ErrorKind::InvalidData => Failure::bad_input(error),
            _ => Failure::bad_input(format!("cannot read it: {error}")),
        }
        .within(name)),
    }
}
