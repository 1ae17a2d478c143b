//! `replay --emit`: each scheme's bus traffic, as a trace for a simulator of memory.

use std::path::{Path, PathBuf};

use indicatif::HumanCount;
use sealmem::replay::Transfer;
use sealmem::trace::{self, ErrorKind, Format, Rate, STEP_COLUMNS, Writer};
use sealmem::{Config, LINE_BYTES, Role, Size};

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
    /// The clock of its time stamps. With none they are cycles of the core.
    rate: Option<Rate>,
    path: PathBuf,
}

/// One scheme's traffic on its way to one file.
pub(crate) struct Export {
    scheme: usize,
    path: PathBuf,
    /// The writer. It is `None` after a failure, or once the reader of a named pipe has gone, which
    /// is no failure.
    writer: Option<Writer<Staged>>,
    conflict: Conflict,
    /// A failure to write. It is reported at the end, so that the replay is not lost with the file.
    failure: Option<Failure>,
    lines: u64,
    highest: u64,
    format: Format,
    rate: Option<Rate>,
}

pub(crate) fn parse(text: &str) -> Result<Emit, String> {
    const USAGE: &str = "write FORMAT:FILE, where FORMAT is ramulator, ramulator2, dramsim3, nvmain, csv or sealmem";
    let (name, path) = text.split_once(':').filter(|(_, path)| !path.is_empty()).ok_or(USAGE)?;
    let (name, rate) = match name.split_once('@') {
        Some((name, rate)) => {
            (name, Some(rate.parse::<Rate>().map_err(|error| error.to_string())?))
        }
        None => (name, None),
    };
    let is_named = |(simulator, format): &&(&str, Format)| {
        simulator.eq_ignore_ascii_case(name) || Format::named(name) == Some(*format)
    };
    let format = SIMULATORS.iter().find(is_named).ok_or(USAGE)?.1;
    if rate.is_some() && format.rate().is_none() && format != Format::Csv {
        return Err(format!("{name} has no clock to choose; leave out the @"));
    }
    Ok(Emit { format, rate: rate.or(format.rate()), path: path.into() })
}

/// One for each of `wanted` and each of `configs`. Their files are added to `taken`, and must not be there yet.
pub(crate) fn start(
    wanted: &[Emit],
    force: bool,
    is_repeatable: bool,
    core_clock: Rate,
    configs: &[Config],
    taken: &mut Vec<PathBuf>,
) -> Result<Vec<Export>, Failure> {
    let mut exports = Vec::new();
    // Like a report, the traffic of any replay may replace that of another, unless that came from a pipe.
    let origin = is_repeatable.then(|| "traffic".to_owned());
    for emit in wanted {
        destination::check_name(&emit.path, &[])?;
        for (scheme, config) in configs.iter().enumerate() {
            let path = if configs.len() == 1 {
                emit.path.clone()
            } else {
                with_scheme(&emit.path, config.scheme.name())
            };
            let kind = Kind::Trace { format: emit.format, origin: origin.clone() };
            let destination = Destination { name: path.clone(), kind, force };
            destination.check(taken)?;
            taken.push(path.clone());
            let file = Staged::create(&destination)?;
            let conflict = file.conflict();
            let mut writer = Writer::new(&path.to_string_lossy(), file, emit.format)
                .with_cycles_of(core_clock)
                .with_step_columns();
            if let Some(rate) = emit.rate {
                writer = writer.with_rate(rate);
            }
            exports.push(Export {
                scheme,
                path,
                writer: Some(writer),
                conflict,
                failure: None,
                lines: 0,
                highest: 0,
                format: emit.format,
                rate: emit.rate,
            });
        }
    }
    Ok(exports)
}

/// `bus.trace.gz` becomes `bus.hmt.trace.gz`.
fn with_scheme(path: &Path, scheme: &str) -> PathBuf {
    let whole = path.file_name().unwrap_or_default().to_string_lossy();
    let prefix = path.file_prefix().unwrap_or_default().to_string_lossy();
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

/// The cells of `transfer` for [`STEP_COLUMNS`].
fn step_cells(Transfer { access, step, .. }: &Transfer) -> [String; STEP_COLUMNS.len()] {
    let kind = if access.kind() == trace::Kind::Write { "write" } else { "read" };
    let (role, level) = match step.role {
        Role::Data => ("data", String::new()),
        Role::Mac => ("mac", String::new()),
        Role::Tree(level) => ("tree", level.to_string()),
        _ => ("region", String::new()),
    };
    let waits_for = Vec::from_iter(step.waits_for.iter().map(u64::to_string)).join(" ");
    [
        step.id.to_string(),
        step.request.to_string(),
        kind.into(),
        role.into(),
        level,
        waits_for,
        step.is_critical.to_string(),
    ]
}

impl Export {
    /// Writes this scheme's part of `traffic`, which has every scheme's transfers.
    pub(crate) fn add(&mut self, traffic: &[Vec<Transfer>]) {
        for transfer in &traffic[self.scheme] {
            let Some(writer) = &mut self.writer else { break };
            let access = &transfer.access;
            let written = match self.format {
                Format::Csv => writer.write_step(access, step_cells(transfer)),
                // The time of a write to NVMain's cells depends on its bits. No other simulator looks at them.
                Format::Nvmain => writer.write(access, Some(transfer.step.content.as_bytes())),
                _ => writer.write(access, None),
            };
            match unless_closed(written) {
                Ok(Some(())) => {}
                ended => {
                    self.writer = None;
                    self.failure = ended.err();
                }
            }
            self.lines += 1;
            self.highest = self.highest.max(access.address());
        }
    }

    /// Fails once it is known that the file may not be replaced, since the replay would have to be repeated.
    pub(crate) fn check(&self) -> Result<(), Failure> {
        self.conflict.check()
    }

    /// What the user must know to get a right answer from the simulator.
    fn advice(&self) -> String {
        let last_stamp = self.writer.as_ref().map_or(0, Writer::last_stamp);
        match (self.format, self.rate) {
            (Format::Dramsim3, Some(rate)) => format!(
                ". Its cycles are of a memory clock of {rate} (--emit dramsim3@CLOCK:FILE). Run DRAMsim3 well past \
                 cycle {last_stamp}, with `unified_queue = True` under [system]: its separate queues can deadlock \
                 when a line is read and then written"
            ),
            (Format::Nvmain, Some(rate)) => {
                format!(". Set NVMain's CPUFreq to {rate}, the clock of its cycles (--emit nvmain@CLOCK:FILE)")
            }
            (Format::RamulatorDram | Format::Ramulator2LoadStore, _) => {
                ". It has no times, so Ramulator sends it as fast as it can: that measures bandwidth, and not the \
                 slowdown of a program"
                    .to_owned()
            }
            _ => String::new(),
        }
    }

    pub(crate) fn finish(self, is_complete: bool) -> Result<(), Failure> {
        let advice = self.advice();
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
        let path = self.path.display();
        let lines = HumanCount(self.lines);
        output::remark(
            "note",
            format_args!(
                "{path} has {lines} requests{partial}; a simulator needs {reach:#} of memory for none of them to alias{advice}"
            ),
        );
        Ok(())
    }
}
