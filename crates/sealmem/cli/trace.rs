//! `sealmem trace`.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

use flate2::Compression;
use flate2::write::GzEncoder;
use indicatif::HumanCount;
use sealmem::Size;
use sealmem::replay::Settings;
use sealmem::trace::{ErrorKind, Format, Stats, Trace, Writer};
use serde_json::json;

use crate::args::{SourceArgs, TraceCommand, WorkloadArgs};
use crate::failure::{Failure, Outcome, Status};
use crate::interrupt::{self, Stoppable};
use crate::{output, source};

pub(crate) fn run(command: &TraceCommand) -> Outcome {
    match command {
        TraceCommand::Stats { source, workload, json } => {
            stats(source, &settings(workload, source)?, *json)
        }
        TraceCommand::Convert { source, workload, to, output } => {
            let output = output.as_deref().filter(|path| *path != "-");
            convert(source, &settings(workload, source)?, *to, output)
        }
        TraceCommand::Formats => {
            let formats = Format::ALL.iter();
            let rows =
                formats.map(|it| [it.to_string(), it.level().to_string(), it.shape().into()]);
            let header = ["format", "level", "record"].map(String::from);
            output::print(output::columns([header].into_iter().chain(rows)))
        }
    }?;
    Ok(Status::Held)
}

fn settings(args: &WorkloadArgs, source: &SourceArgs) -> Result<Settings, Failure> {
    if !args.set.is_empty() && !source::is_workload(source) {
        return Err(Failure::bad_input("here --set shapes only a workload; leave it out"));
    }
    let mut settings = Settings::new();
    for (key, value) in &args.set {
        settings.set(key, value)?;
    }
    Ok(settings)
}

fn stats(args: &SourceArgs, settings: &Settings, as_json: bool) -> Result<(), Failure> {
    let source::Source { mut trace, progress, .. } = source::open(args, settings)?;
    let stats = Stats::of(&mut trace)?;
    progress.finish_and_clear();
    output::warn_of(trace.warnings());
    let format = trace.format().map_or("generated", Format::name);
    if as_json {
        let mut object = json!({ "schema": 1, "format": format });
        for (key, value) in json!(stats).as_object().into_iter().flatten() {
            object[key] = value.clone();
        }
        object["notes"] = json!(trace.assumptions());
        return output::print_json(&object);
    }
    let count = |count| HumanCount(count).to_string();
    let lines =
        |lines| format!("{} ({:#})", count(lines), Size(lines * sealmem::LINE_BYTES as u64));
    let address = |it: Option<u64>| it.map_or_else(|| "-".to_owned(), |it| format!("{it:#x}"));
    let rows = [
        ("format", format!("{format} ({})", trace.level())),
        ("records", count(stats.records)),
        ("reads", count(stats.reads)),
        ("writes", count(stats.writes)),
        ("instruction fetches", count(stats.ifetches)),
        ("other", count(stats.other)),
        ("distinct lines", lines(stats.distinct_lines)),
        ("  with those straddled", lines(stats.distinct_lines_spanned)),
        ("lowest address", address(stats.min_addr)),
        ("highest address", address(stats.max_addr)),
    ];
    let notes: String = trace.assumptions().iter().map(|note| output::bullet(note)).collect();
    output::print(output::columns(rows.map(|(name, value)| [name.to_owned(), value])) + &notes)
}

fn convert(
    args: &SourceArgs,
    settings: &Settings,
    format: Format,
    path: Option<&Path>,
) -> Result<(), Failure> {
    path.map_or(Ok(()), |path| check_output(path, &args.source))?;
    interrupt::catch()?;
    let source::Source { mut trace, progress, .. } = source::open(args, settings)?;
    let losses = match path {
        Some(path) => write_file(path, format, &mut trace)?,
        None => {
            progress.finish_and_clear();
            copy("standard output", io::stdout().lock(), format, &mut trace)?
        }
    };
    progress.finish_and_clear();
    output::warn_of(trace.warnings());
    output::warn_of(&losses);
    trace.assumptions().iter().for_each(|note| output::remark("note", note));
    Ok(())
}

fn check_output(path: &Path, source: &Path) -> Result<(), Failure> {
    let problem = if path.canonicalize().is_ok_and(|it| source.canonicalize().ok() == Some(it)) {
        "this is the input; write to another file"
    } else if path.extension().is_some_and(|it| ["xz", "zst", "bz2"].iter().any(|end| it == *end)) {
        "only .gz is compressed here; leave out -o and pipe the output to your compressor"
    } else {
        return Ok(());
    };
    Err(Failure::bad_input(format!("{}: {problem}", path.display())))
}

/// A regular file appears whole or not at all.
fn write_file(path: &Path, format: Format, trace: &mut Trace) -> Result<Vec<String>, Failure> {
    let name = path.display().to_string();
    let failed = |error: io::Error| Failure::trouble(format!("{name}: cannot write it: {error}"));
    let mut write_to = |file: &File| {
        if path.extension().is_none_or(|extension| extension != "gz") {
            return copy(&name, file, format, trace);
        }
        let mut encoder = GzEncoder::new(file, Compression::default());
        let losses = copy(&name, &mut encoder, format, trace)?;
        encoder.finish().map(|_| losses).map_err(failed)
    };
    // A link, a device or a named pipe must stay what it is.
    let path = &path.canonicalize().unwrap_or_else(|_| path.to_owned());
    if path.symlink_metadata().is_ok_and(|about| !about.is_file()) {
        return write_to(&File::create(path).map_err(failed)?);
    }
    let folder = path.parent().unwrap_or(path);
    let staged = output::stage_in(folder).map_err(failed)?;
    let losses = write_to(staged.as_file())?;
    staged.as_file().sync_all().map_err(failed)?;
    staged.persist(path).map(|_| losses).map_err(|error| failed(error.error))
}

fn copy(
    name: &str,
    out: impl Write,
    format: Format,
    trace: &mut Trace,
) -> Result<Vec<String>, Failure> {
    match Writer::new(name, Stoppable(out), format).copy(trace) {
        Err(error) if error.kind() == ErrorKind::ClosedPipe => Ok(Vec::new()),
        result => Ok(result?),
    }
}
