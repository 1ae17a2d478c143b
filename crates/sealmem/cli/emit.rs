//! `replay --emit`: each scheme's bus traffic, as a trace for a simulator of memory.

use std::path::{Path, PathBuf};

use indicatif::HumanCount;
use sealmem::trace::{self, Access, Clock, ErrorKind, Format, Writer};
use sealmem::{Config, LINE_BYTES, Size};

use crate::cli::destination::{self, Conflict, Destination, Kind, Staged};
use crate::cli::failure::Failure;
use crate::cli::output;

/// Each simulator's name, and the format that it reads. The format's own name is taken too.
const SIMULATORS: &[(&str, Format)] = &[
    ("ramulator", Format::RamulatorDram),
    ("ramulator2", Format::Ramulator2LoadStore),
    ("dramsim3", Format::Dramsim3),
    ("nvmain", Format::Nvmain),
    ("csv", Format::Csv),
    ("sealmem", Format::Sealmem),
];

/// What one `--emit` asks for.
#[derive(Clone, Debug)]
pub(crate) struct Emit {
    format: Format,
    path: PathBuf,
}

/// One scheme's traffic on its way to one file.
pub(crate) struct Export {
    scheme: usize,
    path: PathBuf,
    /// Until the reader of a named pipe has gone away, which is no failure.
    writer: Option<Writer<Staged>>,
    conflict: Conflict,
    /// It waits for the end, so that the replay is not lost with the file.
    failure: Option<Failure>,
    lines: u64,
    highest: u64,
    last_cycle: u64,
    format: Format,
}

pub(crate) fn parse(text: &str) -> Result<Emit, &'static str> {
    const USAGE: &str = "write FORMAT:FILE, where FORMAT is ramulator, ramulator2, dramsim3, nvmain, csv or sealmem";
    let (name, path) = text.split_once(':').filter(|(_, path)| !path.is_empty()).ok_or(USAGE)?;
    let is_named = |(simulator, format): &&(&str, Format)| {
        simulator.eq_ignore_ascii_case(name) || Format::named(name) == Some(*format)
    };
    Ok(Emit { format: SIMULATORS.iter().find(is_named).ok_or(USAGE)?.1, path: path.into() })
}

/// One for each of `wanted` and each of `configs`. Their files are added to `taken`, and must not be there yet.
pub(crate) fn start(
    wanted: &[Emit],
    force: bool,
    configs: &[Config],
    taken: &mut Vec<PathBuf>,
) -> Result<Vec<Export>, Failure> {
    let mut exports = Vec::new();
    for emit in wanted {
        destination::check_name(&emit.path, &[])?;
        for (scheme, config) in configs.iter().enumerate() {
            let path = if configs.len() == 1 {
                emit.path.clone()
            } else {
                with_scheme(&emit.path, config.scheme.name())
            };
            // Like a report, the traffic of any replay may replace that of another.
            let kind = Kind::Trace { format: emit.format, origin: Some("traffic".to_owned()) };
            let destination = Destination { name: path.clone(), kind, force };
            destination.check(taken)?;
            taken.push(path.clone());
            let file = Staged::create(&destination)?;
            let conflict = file.conflict();
            let writer =
                Writer::new(&path.to_string_lossy(), file, emit.format).with_clock(Clock::Cycles);
            exports.push(Export {
                scheme,
                path,
                writer: Some(writer),
                conflict,
                failure: None,
                lines: 0,
                highest: 0,
                last_cycle: 0,
                format: emit.format,
            });
        }
    }
    Ok(exports)
}

/// `bus.trace.gz` becomes `bus.hmt.trace.gz`.
fn with_scheme(path: &Path, scheme: &str) -> PathBuf {
    let (whole, prefix) = (
        path.file_name().unwrap_or_default().to_string_lossy(),
        path.file_prefix().unwrap_or_default().to_string_lossy(),
    );
    path.with_file_name(format!(
        "{prefix}.{scheme}{}",
        whole.strip_prefix(&*prefix).unwrap_or_default()
    ))
}

fn unless_closed<T>(written: Result<T, trace::Error>) -> Result<Option<T>, Failure> {
    match written {
        Err(error) if error.kind() == ErrorKind::ClosedPipe => Ok(None),
        written => written.map(Some).map_err(Failure::trouble),
    }
}

impl Export {
    /// `traffic` has every scheme's.
    pub(crate) fn add(&mut self, traffic: &[Vec<Access>]) {
        for access in &traffic[self.scheme] {
            let Some(writer) = &mut self.writer else { break };
            match unless_closed(writer.write(access, None)) {
                Ok(Some(())) => {}
                ended => (self.writer, self.failure) = (None, ended.err()),
            }
            (self.lines, self.highest) = (self.lines + 1, self.highest.max(access.address()));
            self.last_cycle = access.time();
        }
    }

    /// Fails once it is known that the file may not be replaced, since the replay would have to be repeated.
    pub(crate) fn check(&self) -> Result<(), Failure> {
        self.conflict.check()
    }

    pub(crate) fn finish(self, is_complete: bool) -> Result<(), Failure> {
        let finished = match self.failure {
            Some(failure) => Err(failure),
            None => self.writer.map_or(Ok(None), |writer| unless_closed(writer.finish())),
        };
        self.conflict.check()?;
        let Some((file, _)) = finished? else {
            output::remark(
                "warning",
                format_args!("the reader of {} closed it before its end", self.path.display()),
            );
            return Ok(());
        };
        file.commit(is_complete)?;
        let partial = if is_complete { "" } else { ", of a replay that was STOPPED" };
        let reach = Size(self.highest.saturating_add(LINE_BYTES as u64));
        let more = match self.format {
            Format::Dramsim3 => format!(
                ". Run DRAMsim3 well past cycle {}, with `unified_queue = True` under [system]: its separate queues can \
                 deadlock when a line is read and then written",
                self.last_cycle
            ),
            _ => String::new(),
        };
        let (path, lines) = (self.path.display(), HumanCount(self.lines));
        output::remark(
            "note",
            format_args!(
                "{path} has {lines} requests{partial}; a simulator needs {reach:#} of memory for none of them to alias{more}"
            ),
        );
        Ok(())
    }
}
