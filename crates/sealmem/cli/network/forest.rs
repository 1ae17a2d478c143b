//! `sealmem forest`.

mod args;
mod authority;
mod bench;
mod file;
mod hosts;
mod page;
mod run;

use std::io;

use sealmem::Backend;
use sealmem::papers::network::apps;

pub(crate) use self::args::ForestCommand;
use crate::cli::failure::{CommandResult, Status};

pub(crate) fn run(command: &ForestCommand) -> CommandResult {
    let backend = Backend::chosen()?;
    match command {
        ForestCommand::Authority(args) => authority::serve(args),
        ForestCommand::Machine(args) => authority::manufacture(args),
        ForestCommand::Revoke(args) => authority::revoke(args),
        ForestCommand::Send(args) => file::send(args),
        ForestCommand::Receive(args) => file::receive(args),
        ForestCommand::Run(command) => run::run(command, backend),
        ForestCommand::Bench(args) => bench::run(args, backend),
        ForestCommand::Worker => {
            Ok(apps::serve(io::stdin(), io::stdout()).map(|()| Status::Passed)?)
        }
    }
}
