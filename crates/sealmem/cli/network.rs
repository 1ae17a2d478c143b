//! The commands that need the feature `network`.

mod failure;
mod forest;
mod migrate;
mod node;
mod values;

use clap::Subcommand;

use self::forest::ForestCommand;
use self::migrate::MigrateCommand;
use crate::cli::failure::CommandResult;

#[derive(Debug, Subcommand)]
pub(crate) enum NetworkCommand {
    /// Hand secure memory to another process, with Migratable Merkle Trees
    #[command(subcommand)]
    Forest(ForestCommand),
    /// Move a running enclave to another process, with a pause of milliseconds
    #[command(subcommand)]
    Migrate(MigrateCommand),
}

pub(crate) fn run(command: &NetworkCommand) -> CommandResult {
    match command {
        NetworkCommand::Forest(command) => forest::run(command),
        NetworkCommand::Migrate(command) => migrate::run(command),
    }
}
