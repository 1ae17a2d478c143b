//! The list of commands.

use std::path::PathBuf;

use clap::builder::PossibleValuesParser;
use clap::{CommandFactory, Parser, Subcommand};
use clap_complete::Shell;

use crate::cli::args::{
    CheckArgs, CrashArgs, ListArgs, RecoverArgs, ReplayArgs, SchemesArgs, ScriptArgs, TraceCommand,
    VectorsCommand,
};
use crate::cli::catalogue::Catalogue;
use crate::cli::compare::CompareArgs;
use crate::cli::destination::ForceArgs;
use crate::cli::reproduce::ReproduceArgs;
use crate::cli::steps::StepsArgs;
use crate::cli::store::StoreCommand;
use crate::cli::sweep::SweepCommand;
use crate::cli::{examples, output};

const WITHOUT_NETWORK: &str = "\
This program was built without sealmem's feature `network`, which `forest`, `migrate` and the papers
mmt and constmig of `reproduce` need.";

/// The tree of commands, under this program's name and with its schemes.
pub(crate) fn command(catalogue: &Catalogue) -> clap::Command {
    let schemes = catalogue.all().iter().map(|scheme| scheme.name().to_owned());
    let groups = catalogue.groups().map(|(purpose, _)| purpose.name().to_owned());
    let names = PossibleValuesParser::new(schemes.chain(groups));
    let command = Cli::command().name(output::program());
    let mut command = command.mut_subcommand("schemes", |schemes| {
        schemes.mut_arg("name", |argument| argument.value_parser(names))
    });
    if !cfg!(feature = "network") {
        let help = command.get_after_help().map(ToString::to_string).unwrap_or_default();
        command = command.after_help(format!("{help}\n{WITHOUT_NETWORK}"));
    }
    examples::add(command, "")
}

/// Secure memory that you can run: memory encryption and integrity trees with real cryptography.
#[derive(Debug, Parser)]
#[command(
    version,
    max_term_width = 100,
    after_help = "\
Exit codes: 0 all held, 1 a violation or a failed check, 2 bad usage or input, 3 other trouble,
130 stopped by Ctrl-C, SIGTERM or SIGHUP.
SEALMEM_BACKEND forces the cryptography's back end: portable, aesni, vaes256, vaes or armv8."
)]
pub(crate) struct Cli {
    #[command(subcommand)]
    pub(crate) command: Command,
}

#[derive(Debug, Subcommand)]
pub(crate) enum Command {
    /// Run a trace through secure memory, check every read and report the cost
    Replay(Box<ReplayArgs>),
    /// Cross traces, schemes and settings, on all cores or on a cluster
    #[command(subcommand)]
    Sweep(SweepCommand),
    /// Cut the power at every point of a trace, recover, and say what survived
    Crash(Box<CrashArgs>),
    /// Recover a machine from a dump, and verify all that it holds
    Recover(RecoverArgs),
    /// Attack the schemes, and print which properties hold
    Check(CheckArgs),
    /// Put each scheme's cost, recovery time and checked properties in one table
    Compare(Box<CompareArgs>),
    /// Play a script of requests, attacks and crashes, such as a counterexample
    Script(ScriptArgs),
    /// Log every transfer and intermediate value of each request, for a test bench
    Steps(Box<StepsArgs>),
    /// Run the experiments of the papers, and print their figures beside ours
    Reproduce(ReproduceArgs),
    /// Keep data in an encrypted file that survives a crash and cannot be rolled back
    #[command(subcommand)]
    Store(StoreCommand),
    #[cfg(feature = "network")]
    #[command(flatten)]
    Network(super::network::NetworkCommand),
    /// Count or convert a trace
    #[command(subcommand)]
    Trace(TraceCommand),
    /// List the schemes, or describe one
    Schemes(SchemesArgs),
    /// Compare the machines, key by key
    Machines(ListArgs),
    /// List the keys that --set and --config take
    Settings(ListArgs),
    /// Write or check known answers for the primitives and the trees
    #[command(subcommand)]
    Vectors(VectorsCommand),
    /// Print a script that completes commands and flags in a shell
    Completions {
        /// The shell
        shell: Shell,
    },
    /// Write a manual page for each command
    Man {
        /// The folder for them
        #[arg(long, value_name = "DIR")]
        out: PathBuf,
        #[command(flatten)]
        force: ForceArgs,
    },
}
