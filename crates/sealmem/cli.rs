//! The whole command line as one function, so that a program of your own can give it more schemes.
//!
//! ```no_run
//! use sealmem::{Mac, Scheme};
//!
//! fn main() -> std::process::ExitCode {
//!     let scue = Scheme::named("scue").unwrap();
//!     sealmem::cli::run([scue.variant("scue-polyval", |parts| parts.mac = Some(Mac::Polyval))])
//! }
//! ```
//!
//! `forest`, `migrate` and the MMT and ConstMig experiments of `reproduce` are there only with the feature `network`.
//!
//! Unlike the rest of the library, it prints, and it takes over SIGINT, SIGTERM, SIGHUP and rayon's global threads.

mod args;
mod catalogue;
mod check;
mod command;
mod compare;
mod crash;
mod destination;
mod dumps;
mod emit;
mod examples;
mod exit;
mod failure;
mod interrupt;
mod labels;
mod lists;
mod manual;
#[cfg(feature = "network")]
mod network;
mod output;
mod page;
mod program;
mod progress;
mod quoting;
mod recover;
mod recovery_text;
mod replay;
mod reproduce;
mod schemes;
mod script;
mod setup;
mod source;
mod steps;
mod store;
mod sweep;
mod trace;
mod values;
mod vectors;

use std::process::ExitCode;

use clap::FromArgMatches;
use sealmem::Scheme;

use self::catalogue::Catalogue;
use self::command::{Cli, Command};
use self::failure::{CommandResult, Status};
pub use self::program::Script;

/// Runs the command that this process was started with, and gives its exit code. Call it once, from `main`.
///
/// `schemes` join the built-in ones wherever a scheme can be named, and are among `all`. One that has
/// the name of a built-in scheme replaces it.
#[must_use]
pub fn run(schemes: impl IntoIterator<Item = Scheme>) -> ExitCode {
    ExitCode::from(exit_code(schemes.into_iter().collect()))
}

/// As [`run`], for the command that `script` was started with, and the built-in schemes.
#[must_use]
pub fn run_script(script: Script) -> u8 {
    program::set(script);
    exit_code(Vec::new())
}

fn exit_code(schemes: Vec<Scheme>) -> u8 {
    interrupt::install();
    parse_and_dispatch(schemes).unwrap_or_else(exit::report_failure) as u8
}

fn parse_and_dispatch(schemes: Vec<Scheme>) -> CommandResult {
    let catalogue = Catalogue::with(schemes)?;
    let matches = command::command(&catalogue).try_get_matches_from(program::arguments());
    match matches.and_then(|matches| Cli::from_arg_matches(&matches)) {
        Ok(cli) => dispatch(cli.command, &catalogue),
        Err(usage) => {
            output::print_usage(&usage);
            Ok(if usage.use_stderr() { Status::BadInput } else { Status::Passed })
        }
    }
}

fn dispatch(command: Command, catalogue: &Catalogue) -> CommandResult {
    match command {
        Command::Replay(args) => replay::run(&args, catalogue),
        Command::Sweep(command) => sweep::run(&command, catalogue),
        Command::Crash(args) => crash::run(&args, catalogue),
        Command::Recover(args) => recover::run(&args, catalogue),
        Command::Check(args) => check::run(&args, catalogue),
        Command::Compare(args) => compare::run(&args, catalogue),
        Command::Script(args) => script::run(&args, catalogue),
        Command::Steps(args) => steps::run(&args, catalogue),
        Command::Reproduce(args) => reproduce::run(&args),
        Command::Store(command) => store::run(&command),
        #[cfg(feature = "network")]
        Command::Network(command) => network::run(&command),
        Command::Trace(command) => trace::run(&command),
        Command::Schemes(args) => schemes::run(&args, catalogue),
        Command::Machines(args) => lists::machines(&args),
        Command::Settings(args) => lists::settings(&args, catalogue),
        Command::Vectors(command) => vectors::run(&command),
        Command::Completions { shell } => manual::completions(shell, catalogue),
        Command::Man { out, force } => manual::pages(&out, force.force, catalogue),
    }
}
