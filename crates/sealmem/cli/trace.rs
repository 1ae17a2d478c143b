//! `sealmem trace`.

use std::io::{self, IsTerminal, Write};

use indicatif::HumanCount;
use sealmem::Size;
use sealmem::replay::Settings;
use sealmem::trace::{Cache, ErrorKind, Format, Stats, Trace, Writer};
use serde_json::json;

use crate::cli::args::{SourceArgs, TraceCommand, WorkloadArgs};
use crate::cli::destination::{Destination, Kind, Staged};
use crate::cli::failure::{CommandResult, Failure, Status};
use crate::cli::{output, source};

/// The ways of the cache of `--llc`, as on the default machine.
const LLC_WAYS: u64 = 16;

pub(crate) fn run(command: &TraceCommand) -> CommandResult {
    match command {
        TraceCommand::Stats { source, workload, json } => {
            stats(source, &settings(workload, source)?, *json)
        }
        TraceCommand::Convert { source, workload, to, llc, output, force } => {
            let destination = output.clone().filter(|name| name != "-").map(|name| Destination {
                name,
                kind: Kind::Trace { format: *to, origin: origin(source, *llc) },
                force: force.force,
            });
            convert(source, &settings(workload, source)?, *to, *llc, destination.as_ref())
        }
        TraceCommand::Formats => {
            let formats = Format::ALL.iter();
            let rows = formats.map(|format| {
                [format.to_string(), format.level().to_string(), format.shape().into()]
            });
            let header = ["format", "level", "record"].map(String::from);
            output::print(output::columns([header].into_iter().chain(rows)))
        }
    }?;
    Ok(Status::Passed)
}

fn settings(args: &WorkloadArgs, source: &SourceArgs) -> Result<Settings, Failure> {
    if !args.set.is_empty() && !source::has_workload(source) {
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
    let format = trace.format_name();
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
    let address = |bound: Option<u64>| {
        bound.map_or_else(|| "-".to_owned(), |address| format!("{address:#x}"))
    };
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
    llc: Option<Size>,
    destination: Option<&Destination>,
) -> Result<(), Failure> {
    if let Some(destination) = destination {
        destination.check(&args.sources)?;
    } else if format.is_binary() && io::stdout().is_terminal() {
        return Err(Failure::bad_input(format!("{format} is not text; give -o FILE, or pipe it")));
    }
    let cache = llc.map(|size| Cache::new(size.0, LLC_WAYS)).transpose();
    let cache = cache.map_err(|error| Failure::bad_input(error).within("--llc"))?;
    let source::Source { mut trace, progress, .. } = source::open(args, settings)?;
    if let Some(cache) = cache {
        trace = trace.behind(cache)?;
    }
    let losses = match destination {
        Some(destination) => write_file(destination, format, &mut trace)?,
        None => {
            progress.finish_and_clear();
            copy("standard output", io::stdout().lock(), format, &mut trace)?
        }
    };
    progress.finish_and_clear();
    output::warn_of(trace.warnings());
    output::warn_of(&losses);
    for note in trace.assumptions() {
        output::remark("note", note);
    }
    Ok(())
}

/// What a conversion is made from. It may replace only one of the same sources, since the original of another
/// may be gone. What came through a pipe may never come again, and has no origin.
fn origin(args: &SourceArgs, llc: Option<Size>) -> Option<String> {
    let mut origin = String::from("conversion of");
    for source in &args.sources {
        if !source::is_repeatable(source) {
            return None;
        }
        // A workload has no path.
        let name = source.canonicalize().unwrap_or_else(|_| source.clone());
        origin = format!("{origin} {}", output::quoted_path(&name));
    }
    if let Some(size) = llc {
        origin = format!("{origin} behind {size}");
    }
    Some(origin)
}

fn write_file(
    destination: &Destination,
    format: Format,
    trace: &mut Trace,
) -> Result<Vec<String>, Failure> {
    let mut file = Staged::create(destination)?;
    let copied = copy(&destination.name.to_string_lossy(), &mut file, format, trace);
    file.conflict().check()?;
    let losses = copied?;
    file.commit(true)?;
    Ok(losses)
}

fn copy(
    name: &str,
    out: impl Write,
    format: Format,
    trace: &mut Trace,
) -> Result<Vec<String>, Failure> {
    match Writer::new(name, out, format).copy(trace) {
        Err(error) if error.kind() == ErrorKind::ClosedPipe => Ok(Vec::new()),
        result => Ok(result?),
    }
}
