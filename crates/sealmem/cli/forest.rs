//! `sealmem forest`.

mod args;
mod authority;
mod bench;
mod file;
mod run;

use std::time::Duration;
use std::{env, io};

use sealmem::Backend;
use sealmem::apps::{self, Workers};

pub(crate) use self::args::ForestCommand;
use crate::failure::{Failure, Outcome, Status};

pub(crate) fn run(command: &ForestCommand) -> Outcome {
    let backend = Backend::from_env()?.unwrap_or_else(Backend::fastest);
    match command {
        ForestCommand::Authority(args) => authority::serve(args),
        ForestCommand::Machine(args) => authority::manufacture(args),
        ForestCommand::Send(args) => file::send(args),
        ForestCommand::Receive(args) => file::receive(args),
        ForestCommand::Run(command) => run::run(command, backend),
        ForestCommand::Bench(args) => bench::run(args, backend),
        ForestCommand::Worker => Ok(apps::serve(io::stdin(), io::stdout()).map(|()| Status::Held)?),
    }
}

fn workers() -> Result<Workers, Failure> {
    let program = env::current_exe()
        .map_err(|error| Failure::trouble(format!("cannot find this program's file: {error}")))?;
    Ok(Workers::new(program, ["forest", "worker"]))
}

/// To three figures.
fn time(duration: Duration) -> String {
    let (value, unit) = match duration.as_secs_f64() {
        seconds @ 0.9995.. => (seconds, "s"),
        seconds @ 0.000_999_5.. => (seconds * 1e3, "ms"),
        seconds => (seconds * 1e6, "us"),
    };
    format!("{value:.*} {unit}", usize::from(value < 99.95) + usize::from(value < 9.995))
}
