//! `sealmem migrate`.

mod args;
mod bench;
mod destination;
mod page;
mod source;

use indicatif::{HumanCount, ProgressBar};
use sealmem::migration::{Error, Options, Stats};
use sealmem::papers::network::apps::App;
use sealmem::{Backend, PAGE_BYTES, Size};

pub(crate) use self::args::MigrateCommand;
use crate::cli::failure::{CommandResult, Failure};
use crate::cli::network::node::NodeArgs;
use crate::cli::output;
use crate::cli::progress;

pub(crate) fn run(command: &MigrateCommand) -> CommandResult {
    let backend = Backend::chosen()?;
    match command {
        MigrateCommand::Source(args) => source::run(args),
        MigrateCommand::Destination(args) => destination::run(args),
        MigrateCommand::Bench(args) => bench::run(args, backend),
    }
}

fn options(node: &NodeArgs) -> Options {
    let options = node.peer_machine.iter().copied().fold(Options::new(), Options::peer_machine);
    options
        .timeout(node.timeout)
        .patience(node.patience)
        .on_trouble(|error| output::remark("warning", error))
}

/// The largest heap of which `copies` fit this host's budget, each with its MACs and nodes.
fn max_heap_bytes(copies: u64) -> u64 {
    let bytes = sealmem::replay::Settings::new().max_memory_bytes() / copies / 8 * 7;
    bytes - bytes % (1 << 20)
}

fn check_room(heap: Size, copies: u64) -> Result<(), Failure> {
    let most = Size(max_heap_bytes(copies));
    if heap.0 <= most.0 {
        Ok(())
    } else {
        Err(Failure::trouble(format!("this host has memory for a --heap of {most}, not {heap}")))
    }
}

/// Runs the workload to its end, and gives the line that has its result.
fn finish(app: &App) -> Result<String, Error> {
    while app.step()? {}
    Ok(format!("result {:016x} after {} operations", app.result()?, HumanCount(app.progress()?.1)))
}

fn show(progress: &ProgressBar, stats: Stats) {
    let bytes = stats.pages * PAGE_BYTES;
    if bytes > 0 && progress.length() != Some(bytes) {
        progress::set_length(progress, Some(bytes));
    }
    progress.set_position(stats.pages_done * PAGE_BYTES);
}
