//! The commands and their flags.

use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, Parser, Subcommand};
use sealmem::Scheme;
use sealmem::trace::Format;

/// Secure memory that you can run: memory encryption and integrity trees with real cryptography.
#[derive(Debug, Parser)]
#[command(
    name = "sealmem",
    version,
    max_term_width = 100,
    after_help = "\
Exit codes: 0 all held, 1 a violation or a failed check, 2 bad usage or input, 3 other trouble.
SEALMEM_BACKEND forces the cryptography's back end: portable, aesni, vaes or armv8."
)]
pub(crate) struct Cli {
    #[command(subcommand)]
    pub(crate) command: Command,
}

#[derive(Debug, Subcommand)]
pub(crate) enum Command {
    /// Run a trace through secure memory, check every read and report the cost
    Replay(Box<ReplayArgs>),
    /// Count or convert a trace
    #[command(subcommand)]
    Trace(TraceCommand),
    /// List the schemes, or describe one
    Schemes(SchemesArgs),
    /// Compare the machines, key by key
    Machines,
    /// List the keys that --set and --config take
    Settings,
    /// Write or check known answers for the primitives and the trees
    #[command(subcommand)]
    Vectors(VectorsCommand),
}

#[derive(Debug, Args)]
pub(crate) struct SourceArgs {
    /// A trace file (gzip, xz, zstd and bzip2 too), - for standard input, or workload:NAME, where NAME is
    /// sequential, random, stride, zipf, rst, array, btree, hash, queue, rbtree, stream, fir, iir or
    /// binary-search
    pub(crate) source: PathBuf,
    /// The trace's format, from `sealmem trace formats` [default: detected]
    #[arg(long, value_name = "F", value_parser = format(), ignore_case = true, hide_possible_values = true)]
    pub(crate) format: Option<Format>,
}

#[derive(Debug, Args)]
#[command(
    allow_negative_numbers = true,
    after_help = "\
Examples:
  sealmem replay 403.gcc.gz --scheme all
  sealmem replay workload:btree --machine pcm --scheme sit-eager,scue --set tree.stop_loss=8
  sealmem replay workload:zipf --machine sgx --set metadata_cache.size=16KiB --json
  valgrind --tool=lackey --trace-mem=yes --log-fd=3 ./app 3>&1 >/dev/null | sealmem replay -"
)]
pub(crate) struct ReplayArgs {
    #[command(flatten)]
    pub(crate) source: SourceArgs,
    /// Schemes from `sealmem schemes`, separated by commas, or all [default: sgx]
    #[arg(long, value_name = "S")]
    pub(crate) scheme: Vec<String>,
    /// ddr4, sgx, pcm, fpga, fpga-small or mmt; `sealmem machines` compares them [default: ddr4]
    #[arg(long, value_name = "M")]
    pub(crate) machine: Option<String>,
    /// The bytes of protected data, such as 1GiB [default: the machine's]
    #[arg(long, value_name = "N")]
    pub(crate) size: Option<String>,
    /// A TOML file of settings, which flags override
    #[arg(long, value_name = "FILE")]
    pub(crate) config: Option<PathBuf>,
    /// Override one setting; `sealmem settings` lists them
    #[arg(long, value_name = "KEY=VALUE", value_parser = assignment)]
    pub(crate) set: Vec<(String, String)>,
    /// The CPU's last-level cache [default: for a CPU-level trace the machine's, 8MiB on ddr4;
    /// otherwise off]
    #[arg(long, value_name = "SIZE|off")]
    pub(crate) llc: Option<String>,
    /// How pages get frames [default: auto]
    #[arg(long, value_name = "auto|identity|first-touch")]
    pub(crate) map: Option<String>,
    /// Accesses to play before counting starts, such as 500k; or instructions, such as 500ki
    #[arg(long, value_name = "N")]
    pub(crate) warmup: Option<String>,
    /// The most to play after the warm-up: accesses, such as 10M, or instructions, such as 10Mi
    #[arg(long, value_name = "N")]
    pub(crate) limit: Option<String>,
    /// Whether to model time, which changes no other figure [default: on]
    #[arg(long, value_name = "on|off")]
    pub(crate) timing: Option<String>,
    /// Fixes the keys, the data written and the workloads [default: 0]
    #[arg(long, value_name = "N")]
    pub(crate) seed: Option<String>,
    /// Threads to use; results do not depend on it [default: all cores]
    #[arg(long, value_name = "N")]
    pub(crate) jobs: Option<String>,
    /// The budget of host memory [default: three quarters of what is free]
    #[arg(long, value_name = "SIZE")]
    pub(crate) max_memory: Option<String>,
    /// Print JSON
    #[arg(long, conflicts_with = "csv")]
    pub(crate) json: bool,
    /// Print CSV, a row for each scheme
    #[arg(long)]
    pub(crate) csv: bool,
    /// Save the final memory, root and keys; with several schemes, in a folder for each
    #[arg(long, value_name = "DIR")]
    pub(crate) dump: Option<PathBuf>,
    /// Replace a dump that is there
    #[arg(long, requires = "dump")]
    pub(crate) force: bool,
}

#[derive(Debug, Args)]
pub(crate) struct WorkloadArgs {
    /// Shape a workload, such as workload.accesses=10k or seed=7
    #[arg(long, value_name = "KEY=VALUE", value_parser = assignment)]
    pub(crate) set: Vec<(String, String)>,
}

#[derive(Debug, Subcommand)]
pub(crate) enum TraceCommand {
    /// Count a trace's records, accesses and lines
    Stats {
        #[command(flatten)]
        source: SourceArgs,
        #[command(flatten)]
        workload: WorkloadArgs,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Write a trace in another format, and say what that format cannot hold
    #[command(after_help = "Example:\n  sealmem trace convert app.lackey --to csv -o app.csv.gz")]
    Convert {
        #[command(flatten)]
        source: SourceArgs,
        #[command(flatten)]
        workload: WorkloadArgs,
        /// The format to write
        #[arg(long, value_name = "F", value_parser = format(), ignore_case = true)]
        to: Format,
        /// The file to write, compressed if it ends in .gz [default: standard output]
        #[arg(short, long, value_name = "FILE")]
        output: Option<PathBuf>,
    },
    /// List the formats
    Formats,
}

#[derive(Debug, Args)]
pub(crate) struct SchemesArgs {
    /// The scheme to describe, with its layout and security bounds
    #[arg(value_parser = scheme(), ignore_case = true)]
    pub(crate) name: Option<Scheme>,
    /// Print JSON
    #[arg(long)]
    pub(crate) json: bool,
}

#[derive(Debug, Subcommand)]
pub(crate) enum VectorsCommand {
    /// Print a file of vectors
    Emit {
        /// Fixes the keys and the random cases
        #[arg(long, value_name = "N", default_value_t = 0)]
        seed: u64,
    },
    /// Compute a file's answers on every back end, or the one that SEALMEM_BACKEND names
    Check {
        /// The file, or - for standard input
        file: PathBuf,
    },
}

fn format() -> impl TypedValueParser<Value = Format> {
    let names = PossibleValuesParser::new(Format::ALL.iter().map(|format| format.name()));
    names.try_map(|name| Format::named(&name).ok_or("no such format"))
}

fn scheme() -> impl TypedValueParser<Value = Scheme> {
    let names =
        PossibleValuesParser::new(Scheme::all().iter().map(|scheme| scheme.name().to_owned()));
    names.try_map(|name| Scheme::named(&name).ok_or("no such scheme"))
}

fn assignment(text: &str) -> Result<(String, String), &'static str> {
    let (key, value) = text.split_once('=').ok_or("write it like metadata_cache.size=32KiB")?;
    Ok((key.trim().to_owned(), value.to_owned()))
}
