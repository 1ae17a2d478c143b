//! `sealmem forest send` and `receive`.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::time::Instant;

use indicatif::{HumanBytes, ProgressBar, ProgressStyle};
use sealmem::attest::{self, Measurement};
use sealmem::forest::{self, Enclave, ForestConfig, Monitor, Options};
use sealmem::papers::network::apps;
use sealmem::papers::network::apps::stream;
use sealmem_files::StagedFile;

use super::args::{ReceiveArgs, SendArgs, TreeArgs};
use crate::cli::failure::{CommandResult, Failure, Status};
use crate::cli::interrupt::Stoppable;
use crate::cli::network::node::NodeArgs;
use crate::cli::{destination, output};

/// The name of the enclave that both ends run. Its number is the version of how a stream is cut
/// into parts.
const ENCLAVE: &str = "sealmem file 1";

pub(super) fn send(args: &SendArgs) -> CommandResult {
    let name = args.file.display();
    let input: Box<dyn Read> = match File::open(&args.file) {
        _ if args.file == Path::new("-") => Box::new(io::stdin()),
        Ok(_) if args.file.is_dir() => {
            return Err(Failure::bad_input(format!("{name} is a folder; send an archive of it")));
        }
        file => Box::new(
            file.map_err(|error| Failure::bad_input(format!("cannot read {name}: {error}")))?,
        ),
    };
    let (enclave, options) = join(&args.node, &args.trees)?;
    let connection = enclave.connect(args.to, options).map_err(|error| match error {
        forest::Error::Link(attest::Error::Connect { .. }) => Failure::trouble(format!(
            "{error}; start `sealmem forest receive`, or give --to its address"
        )),
        _ => error.into(),
    })?;
    let started = Instant::now();
    let progress = progress();
    let peer = connection.peer().identity();
    let bytes = stream::send(&connection, Stoppable(input), |bytes| progress.inc(bytes)).map_err(
        |error| match error {
            apps::Error::Io(error) => Failure::trouble(format!("cannot read {name}: {error}")),
            _ => Failure::from(error)
                .within(format_args!("{peer} did not say that it has stored {name}")),
        },
    )?;
    progress.finish_and_clear();
    output::print(format_args!(
        "sent {} to {peer} in {}\n",
        HumanBytes(bytes),
        output::time(started.elapsed())
    ))?;
    Ok(Status::Passed)
}

pub(super) fn receive(args: &ReceiveArgs) -> CommandResult {
    let name = args.file.display();
    let is_piped = args.file == Path::new("-");
    if !is_piped {
        // A long wait must not end with nowhere to write.
        stage(args)?;
    }
    let (enclave, options) = join(&args.node, &args.trees)?;
    let listener = enclave.listen(args.listen, options)?;
    output::remark("note", format_args!("listening on {}", listener.address()));
    let connection = listener.accept()?;
    drop(listener);

    let started = Instant::now();
    let progress = progress();
    let peer = connection.peer().identity();
    let count = |bytes| progress.inc(bytes);
    let publish = |staged: StagedFile| {
        let published = if args.force { staged.replace() } else { staged.create_new() };
        published.map(drop)
    };
    let received = if is_piped {
        stream::receive(&connection, io::stdout(), count, |_| Ok(()))
    } else {
        stream::receive(&connection, stage(args)?, count, publish)
    };
    progress.finish_and_clear();
    match received {
        Ok(bytes) => {
            let summary = format!(
                "received {} from {peer} in {}",
                HumanBytes(bytes),
                output::time(started.elapsed())
            );
            if is_piped { output::remark("note", summary) } else { output::print(summary + "\n")? }
        }
        Err(apps::Error::Io(error)) if error.kind() == io::ErrorKind::BrokenPipe => {}
        Err(apps::Error::Io(error)) => {
            return Err(Failure::trouble(format!("cannot write {name}: {error}")));
        }
        Err(error) if is_piped => {
            return Err(Failure::from(error).within("the output is cut short"));
        }
        Err(error) => {
            return Err(Failure::from(error).within(format_args!("{name} was not written")));
        }
    }
    Ok(Status::Passed)
}

fn join(args: &NodeArgs, trees: &TreeArgs) -> Result<(Enclave, Options), Failure> {
    let monitor = Monitor::new(args.enrol()?, ForestConfig::new().levels(trees.levels))?;
    let options = args.peer_machine.iter().copied().fold(Options::new(), Options::peer_machine);
    let options = options
        .timeout(args.timeout)
        .patience(args.patience)
        .on_trouble(|error| output::remark("warning", error));
    Ok((monitor.launch(Measurement::of(ENCLAVE)), options))
}

fn stage(args: &ReceiveArgs) -> Result<StagedFile, Failure> {
    destination::check_distinct(&args.file, std::slice::from_ref(&args.node.machine_file))?;
    let name = args.file.display();
    match args.file.symlink_metadata() {
        Ok(found) if !found.is_file() => {
            return Err(Failure::bad_input(format!(
                "{name} is not a plain file; choose another name, or - and a pipe"
            )));
        }
        Ok(_) if !args.force => {
            return Err(Failure::bad_input(format!(
                "{name} exists; choose another name, or pass --force"
            )));
        }
        Err(error) if error.kind() == io::ErrorKind::InvalidFilename => {
            return Err(Failure::bad_input(format!("{name}: {error}; choose another name")));
        }
        _ if args.file.as_os_str().as_encoded_bytes().ends_with(b"/") => {
            return Err(Failure::bad_input(format!("{name} names a folder; give a file's name")));
        }
        _ => {}
    }
    // It came encrypted, so only its owner may read it.
    StagedFile::owner_only(&args.file).map_err(|error| Failure::cannot_write(&args.file, &error))
}

fn progress() -> ProgressBar {
    let style = ProgressStyle::with_template("{bytes} at {bytes_per_sec}");
    ProgressBar::no_length().with_style(style.unwrap_or_else(|_| ProgressStyle::default_spinner()))
}
