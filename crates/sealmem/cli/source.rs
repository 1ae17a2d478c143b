//! Opening what a command reads: a file, standard input or a workload.

use std::fs::File;
use std::io::{self, IsTerminal, Read};
use std::path::Path;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use sealmem::replay::Settings;
use sealmem::trace::{Pattern, Trace};

use crate::args::SourceArgs;
use crate::failure::Failure;
use crate::interrupt::Pipe;
use crate::output;

const WORKLOAD_PREFIX: &str = "workload:";
const REDRAW: Duration = Duration::from_millis(100);
const MAX_TEXT_BYTES: u64 = 64 << 20;

pub(crate) struct Source {
    pub(crate) trace: Trace,
    /// On a terminal, follows the bytes read until it is dropped. A workload has to move it itself.
    pub(crate) progress: ProgressBar,
    pub(crate) is_pipe: bool,
}

pub(crate) fn is_workload(args: &SourceArgs) -> bool {
    args.source.to_string_lossy().starts_with(WORKLOAD_PREFIX)
}

pub(crate) fn open(args: &SourceArgs, settings: &Settings) -> Result<Source, Failure> {
    let name = args.source.display().to_string();
    if let Some(pattern) = name.strip_prefix(WORKLOAD_PREFIX) {
        return workload(pattern, args, settings);
    }
    if name == "-" {
        if io::stdin().is_terminal() {
            output::remark("note", "reading the trace from the keyboard; Ctrl-D ends it");
        }
        return pipe("standard input", io::stdin(), args);
    }
    let refuse = |cause: &dyn std::fmt::Display| {
        let remedy = "SOURCE is a trace file, - for standard input, or workload:NAME";
        Failure::bad_input(format!("{name}: cannot open it: {cause}. {remedy}"))
    };
    let file = File::open(&args.source).map_err(|error| refuse(&error))?;
    match file.metadata().map_err(|error| refuse(&error))? {
        about if about.is_dir() => Err(refuse(&"it is a folder")),
        about if about.is_file() => {
            let progress = progress(Some(about.len()));
            let trace = Trace::from_reader(&name, progress.wrap_read(file), args.format)?;
            Ok(Source { trace, progress, is_pipe: false })
        }
        _ => pipe(&name, file, args),
    }
}

fn pipe(
    name: &str,
    pipe: impl Read + Send + 'static,
    args: &SourceArgs,
) -> Result<Source, Failure> {
    let pipe = Pipe::new(pipe).map_err(|error| Failure::trouble(format!("{name}: {error}")))?;
    let trace = Trace::from_reader(name, pipe, args.format)?;
    Ok(Source { trace, progress: progress(None), is_pipe: true })
}

fn workload(name: &str, args: &SourceArgs, settings: &Settings) -> Result<Source, Failure> {
    let Some(pattern) = Pattern::ALL.iter().find(|pattern| pattern.name() == name) else {
        let names: Vec<_> =
            Pattern::ALL.iter().map(|it| format!("{WORKLOAD_PREFIX}{it}")).collect();
        let names = names.join(", ");
        return Err(Failure::bad_input(format!(
            "there is no workload `{name}`; there are {names}"
        )));
    };
    if args.format.is_some() {
        return Err(Failure::bad_input("a workload has no format; leave out --format"));
    }
    Ok(Source { trace: settings.workload(*pattern)?, progress: progress(None), is_pipe: false })
}

pub(crate) fn progress(length: Option<u64>) -> ProgressBar {
    let bar = ProgressBar::no_length().with_finish(ProgressFinish::AndClear);
    set_length(&bar, length);
    if !bar.is_hidden() {
        bar.enable_steady_tick(REDRAW);
    }
    bar
}

/// Makes `progress` a bar if there is a length, and a spinner if not.
pub(crate) fn set_length(progress: &ProgressBar, length: Option<u64>) {
    let template = match length {
        Some(_) => "{bar:30} {percent:>3}%, {eta} left  {msg}",
        None => "{spinner} {elapsed}  {msg}",
    };
    length.into_iter().for_each(|length| progress.set_length(length));
    ProgressStyle::with_template(template).into_iter().for_each(|style| progress.set_style(style));
}

/// A small text file, or standard input for `-`, and what errors should call it.
pub(crate) fn read_text(path: &Path) -> Result<(String, String), Failure> {
    read_text_within(path, MAX_TEXT_BYTES)
}

pub(crate) fn read_text_within(path: &Path, most_bytes: u64) -> Result<(String, String), Failure> {
    let is_stdin = path == "-";
    let name = if is_stdin { "standard input".to_owned() } else { path.display().to_string() };
    let mut bytes = Vec::new();
    let mut read = |from: &mut dyn Read| from.take(most_bytes + 1).read_to_end(&mut bytes);
    let problem = match is_stdin {
        true => read(&mut io::stdin()),
        false => File::open(path).and_then(|mut file| read(&mut file)),
    };
    let problem = match (problem, String::from_utf8(bytes)) {
        (Err(error), _) => format!("cannot read it: {error}"),
        (Ok(count), _) if count as u64 > most_bytes => {
            format!("it is over the limit of {} MiB", most_bytes >> 20)
        }
        (Ok(_), Ok(text)) => return Ok((name, text)),
        (Ok(_), Err(error)) => {
            let line = error.as_bytes()[..error.utf8_error().valid_up_to()]
                .split(|byte| *byte == b'\n')
                .count();
            format!("line {line} is not UTF-8 text; decompress it, or save it as UTF-8")
        }
    };
    Err(Failure::bad_input(format!("{name}: {problem}")))
}
