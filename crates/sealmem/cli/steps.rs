//! `sealmem steps`: the golden model's record of each request, as JSON Lines.

use std::io::{self, BufWriter, Write};
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use clap::Args;
use sealmem::golden::{self, Model, Record, Request, Suite};
use sealmem::oracle::Subject;
use sealmem::oracle::script::{Script, Stimulus};
use sealmem::replay::{Requests, Settings};
use sealmem::{Config, Keys, stimulus};

use crate::cli::args::{MachineArgs, SourceArgs};
use crate::cli::catalogue::Catalogue;
use crate::cli::destination::{Destination, ForceArgs, Kind, Staged};
use crate::cli::failure::{CommandResult, Failure, Status};
use crate::cli::source::{self, Source};
use crate::cli::{exit, interrupt, output, script, setup};

/// The flags that mean something only to a trace.
const FOR_TRACES: [&str; 8] =
    ["sources", "shared", "format", "columns", "llc", "map", "warmup", "limit"];

#[derive(Debug, Args)]
#[command(
    allow_negative_numbers = true,
    mut_arg("sources", |sources| sources.required(false).required_unless_present_any(["script", "suite"]))
)]
pub(crate) struct StepsArgs {
    #[command(flatten)]
    source: SourceArgs,
    /// In place of a trace, a script of the oracle's, on its own small machine unless settings say otherwise
    #[arg(long, value_name = "FILE", conflicts_with_all = FOR_TRACES, conflicts_with_all = ["suite", "machine", "seed"])]
    script: Option<PathBuf>,
    /// In place of a trace, a suite that is made for this configuration: honest requests, counters at their limits, and attacks
    #[arg(long, conflicts_with_all = FOR_TRACES)]
    suite: bool,
    /// One scheme from `sealmem schemes` [default: a script's own, or sgx]
    #[arg(long, value_name = "S")]
    scheme: Option<String>,
    /// Test keys in hex: 16 bytes of k_enc, 16 of k_mac and 64 of k_hash [default: the seed's, which it prints]
    #[arg(long, value_name = "FILE")]
    keys: Option<PathBuf>,
    #[command(flatten)]
    machine: MachineArgs,
    /// The file to write, compressed if it ends in .gz [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    force: ForceArgs,
}

/// What the model is stepped through.
enum Input<'a> {
    Trace(Box<Requests>, Config, Keys),
    Suite(Config, Keys),
    /// With the name of its file.
    Script(&'a str, Stimulus<'a>),
}

pub(crate) fn run(args: &StepsArgs, catalogue: &Catalogue) -> CommandResult {
    let script = args.script.as_deref().map(script::read).transpose()?;
    let usual_scheme = script.as_ref().and_then(|(_, script)| catalogue.find(script.scheme()?));
    let usual_scheme = usual_scheme.map_or("sgx", |scheme| scheme.name());
    let settings = setup::settings(catalogue, usual_scheme, args.scheme.as_slice(), &args.machine)?;
    let Ok([config]) = <[_; 1]>::try_from(settings.configs()?) else {
        return Err(Failure::bad_input("a log is of one scheme; give --scheme just one"));
    };
    if let Some(weakness) = config.scheme.weakness() {
        output::remark("warning", format_args!("{}: {weakness}", config.scheme.name()));
    }
    let name = args.output.clone().filter(|name| name != "-");
    let destination =
        name.map(|name| Destination { name, kind: Kind::Log, force: args.force.force });
    if let Some(destination) = &destination {
        let mut inputs = setup::inputs(&args.source, &args.machine);
        inputs.extend(args.keys.iter().chain(&args.script).cloned());
        destination.check(&inputs)?;
    }
    let input = open(args, script.as_ref(), &settings, config, catalogue)?;
    if args.keys.is_none() {
        print_keys(match &input {
            Input::Trace(.., keys) | Input::Suite(_, keys) => keys,
            Input::Script(_, stimulus) => stimulus.keys(),
        });
    }

    let mut outcome = Ok(Status::Passed);
    let write = |out: &mut dyn Write| {
        let mut log = Log { out: BufWriter::with_capacity(64 << 10, out), written: Ok(()) };
        outcome = log.fill(input);
        log.written.and_then(|()| log.out.flush())
    };
    let Some(destination) = destination else {
        interrupt::stop_gracefully();
        output::print_with(write)?;
        return outcome;
    };
    let mut file = Staged::create(&destination)?;
    interrupt::stop_gracefully();
    write(&mut file).map_err(|error| Failure::cannot_write(&destination.name, &error))?;
    // A log that ends at a violation is whole.
    let is_complete = matches!(outcome, Ok(Status::Passed | Status::CheckFailed));
    let committed = file.commit(is_complete);
    if committed.is_ok() && !is_complete {
        let name = destination.name.display();
        output::remark("warning", format_args!("{name} was STOPPED before its end"));
    }
    Ok(exit::conclude(outcome.unwrap_or_else(exit::report_failure), [committed]))
}

fn open<'a>(
    args: &StepsArgs,
    script: Option<&'a (String, Script)>,
    settings: &Settings,
    config: Config,
    catalogue: &Catalogue,
) -> Result<Input<'a>, Failure> {
    let keys = args.keys.as_deref().map(read_keys).transpose()?;
    if let Some((name, script)) = script {
        if args.scheme.is_none()
            && args.machine.settings.config.is_none()
            && script.scheme().is_some()
        {
            script::own_scheme(name, script, catalogue)?;
        }
        let subject = Subject::with_settings(settings.schemes()[0].clone(), settings.memory());
        let stimulus = Stimulus::new(script, &subject, keys);
        let stimulus = stimulus.map_err(|error| Failure::bad_input(format!("{name}: {error}")))?;
        return Ok(Input::Script(name, stimulus));
    }
    let keys = keys.unwrap_or_else(|| settings.seeded_keys());
    if args.suite {
        return Ok(Input::Suite(config, keys));
    }
    let Source { trace, progress, .. } = source::open(&args.source, settings)?;
    let requests = Requests::collect(trace, settings)?;
    progress.finish_and_clear();
    output::warn_of(requests.warnings());
    for note in requests.notes() {
        output::remark("note", note);
    }
    Ok(Input::Trace(requests.into(), config, keys))
}

fn print_keys(keys: &Keys) {
    let [k_enc, k_mac, k_hash] =
        [&keys.expose_encryption_key()[..], keys.expose_mask_key(), keys.expose_hash_key()]
            .map(hex::encode);
    output::remark(
        "note",
        format_args!("the seed's k_enc, k_mac and k_hash are {k_enc} {k_mac} {k_hash}"),
    );
}

struct Log<'a> {
    out: BufWriter<&'a mut dyn Write>,
    written: io::Result<()>,
}

impl Log<'_> {
    /// Writes the records of `input`, and says what they never reached. Only in a trace is a violation a failed check.
    fn fill(&mut self, input: Input<'_>) -> CommandResult {
        let mut has_passed = true;
        let model = match input {
            Input::Trace(requests, config, keys) => {
                let mut model = Model::new(config, keys).map_err(Failure::bad_input)?;
                let requests = Request::all_in(requests.batch(), model.layout().manifest());
                for request in requests.chain([Request::Flush]) {
                    let record = model.step(&request).map_err(Failure::bad_input)?;
                    if let Some(why) = record.explanation() {
                        output::remark("error", why);
                    }
                    has_passed = record.outcome() == golden::StepOutcome::Ok;
                    if self.add(&record).is_break() || !has_passed {
                        break;
                    }
                }
                model
            }
            Input::Suite(config, keys) => {
                let mut model = Model::new(config, keys).map_err(Failure::bad_input)?;
                let mut suite = Suite::new(&model).map_err(Failure::bad_input)?;
                while let Some(record) = suite.step(&mut model).map_err(Failure::bad_input)?
                    && self.add(&record).is_continue()
                {}
                model
            }
            Input::Script(name, stimulus) => stimulus::record(&stimulus, |record| self.add(record))
                .map_err(|error| Failure::bad_input(format!("{name}: {error}")))?,
        };
        if self.written.is_ok() && !model.unreached().is_empty() {
            let goals = Vec::from_iter(model.unreached().iter().map(ToString::to_string));
            output::remark("note", format_args!("these steps never reach {}", goals.join("; ")));
        }
        Ok(Status::of(has_passed, !interrupt::happened()))
    }

    fn add(&mut self, record: &Record) -> ControlFlow<()> {
        self.written = record.write_json_line(&mut self.out);
        if self.written.is_err() || interrupt::happened() {
            ControlFlow::Break(())
        } else {
            ControlFlow::Continue(())
        }
    }
}

fn read_keys(path: &Path) -> Result<Keys, Failure> {
    let (name, text) = source::read_text(path)?;
    let digits: String = text.split_whitespace().collect();
    let split = |bytes: Vec<u8>| {
        let (k_enc, rest) = bytes.split_first_chunk()?;
        let (k_mac, k_hash) = rest.split_first_chunk()?;
        Some(Keys::from_bytes(*k_enc, *k_mac, k_hash.try_into().ok()?))
    };
    let remedy = "write k_enc, k_mac and k_hash as 32, 32 and 128 hex digits, lowest byte first";
    hex::decode(digits).ok().and_then(split).ok_or_else(|| {
        Failure::bad_input(format!("{name}: these are not the three keys; {remedy}"))
    })
}
