//! The flags that several commands share, and those of the commands on traces and schemes.

use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, Subcommand, value_parser};
use sealmem::Size;
use sealmem::oracle::Oracle;
use sealmem::oracle::crash::Point;
use sealmem::trace::{Columns, Format, Syntax};

use crate::cli::destination::ForceArgs;
use crate::cli::emit::{self, Emit};
use crate::cli::page::PageArgs;
use crate::cli::values::{FormatParser, assignment, budget, count, count_or_all, some_points};

#[derive(Debug, Args)]
pub(crate) struct SourceArgs {
    /// A trace file (gzip, xz, zstd and bzip2 too), a folder of DynamoRIO's, - for standard input, or workload:NAME, where NAME is
    /// sequential, random, stride, zipf, rst, array, btree, hash, queue, rbtree, stream, fir, iir,
    /// binary-search, bfs, pagerank or kv. Several are the cores of one machine
    #[arg(value_name = "SOURCE", required = true)]
    pub(crate) sources: Vec<PathBuf>,
    /// The cores run the threads of one program, and share their addresses
    #[arg(long)]
    pub(crate) shared: bool,
    /// The trace's format, from `sealmem trace formats` [default: detected]
    #[arg(long, value_name = "F", value_parser = FormatParser, hide_possible_values = true)]
    pub(crate) format: Option<Format>,
    /// What each column of a home-made line holds, as in time:ns,_,op,address:hex
    ///
    /// A column is op, address, size, time, delay (time since the line before), gap (instructions since
    /// the line before) or _ (anything), and ... stands for any more. An op may name its words, as in
    /// op:0=read:1=write. An address may be :hex or :dec, and count a :line, a :page or the like of
    /// :32B. A time is in cycles of the core, unless it has a unit like :ns or a clock like :800MHz.
    #[arg(long, value_name = "LIST", conflicts_with = "format")]
    pub(crate) columns: Option<Columns>,
}

impl SourceArgs {
    pub(crate) fn syntax(&self) -> Syntax {
        self.columns.clone().map_or(self.format.into(), Syntax::from)
    }
}

#[derive(Debug, Args)]
#[command(allow_negative_numbers = true)]
pub(crate) struct ReplayArgs {
    #[command(flatten)]
    pub(crate) source: SourceArgs,
    /// Schemes or groups from `sealmem schemes`, separated by commas, or all [default: sgx]
    #[arg(long, value_name = "S")]
    pub(crate) scheme: Vec<String>,
    #[command(flatten)]
    pub(crate) machine: MachineArgs,
    /// Print JSON
    #[arg(long, conflicts_with = "csv")]
    pub(crate) json: bool,
    /// Print CSV, a row for each scheme
    #[arg(long)]
    pub(crate) csv: bool,
    /// Count --warmup and --limit for each core. One that gets there goes on loading the memory,
    /// uncounted, and a trace that ends starts again
    #[arg(long)]
    pub(crate) per_core: bool,
    /// Also cut the power after the last request, and time each scheme's recovery
    #[arg(long)]
    pub(crate) recovery: bool,
    /// Also write each scheme's slowdown, traffic and latency over time, as CSV
    #[arg(long, value_name = "FILE")]
    pub(crate) series: Option<PathBuf>,
    #[command(flatten)]
    pub(crate) page: PageArgs,
    /// Write the bus traffic, data and metadata, as ramulator, ramulator2, dramsim3, nvmain, csv or
    /// sealmem; with several schemes, in a file for each. Give the simulator's clock like
    /// dramsim3@800MHz:FILE if it is not the usual one
    #[arg(long, value_name = "FORMAT:FILE", value_parser = emit::parse)]
    pub(crate) emit: Vec<Emit>,
    #[command(flatten)]
    pub(crate) dump: DumpArgs,
}

#[derive(Debug, Args)]
#[command(
    allow_negative_numbers = true,
    mut_arg("dump", |dump| dump.requires("at").help("Save the machine as the cut at --at leaves it, unflushed; with several schemes, in a folder for each"))
)]
pub(crate) struct CrashArgs {
    #[command(flatten)]
    pub(crate) source: SourceArgs,
    /// Schemes or groups from `sealmem schemes`, separated by commas, or all [default: scue]
    #[arg(long, value_name = "S")]
    pub(crate) scheme: Vec<String>,
    /// Every point, or a sample chosen by the seed
    #[arg(long, value_name = "all|N", default_value = "all", value_parser = some_points)]
    pub(crate) points: u64,
    /// How often to cut the power again inside the recovery from each point [default: once, at the
    /// sample of points that also take the long way]
    #[arg(long, value_name = "all|N", value_parser = count_or_all)]
    pub(crate) recovery_cuts: Option<u64>,
    /// Only this point, from 0, like 120; or 120.7 for a second cut inside its recovery
    #[arg(long, value_name = "[S:]POINT", value_parser = at, conflicts_with_all = ["points", "recovery_cuts"])]
    pub(crate) at: Option<At>,
    /// Recover and read back everything at every point, and not just what has changed since the last
    #[arg(long)]
    pub(crate) long_way: bool,
    /// Also attack memory while the power is off, and say what caught it
    #[arg(long)]
    pub(crate) tamper: bool,
    #[command(flatten)]
    pub(crate) machine: MachineArgs,
    /// Print JSON
    #[arg(long, conflicts_with = "csv")]
    pub(crate) json: bool,
    /// Print CSV, with a row for each scheme
    #[arg(long)]
    pub(crate) csv: bool,
    #[command(flatten)]
    pub(crate) page: PageArgs,
    #[command(flatten)]
    pub(crate) dump: DumpArgs,
}

/// A point, of every scheme or of one.
#[derive(Clone, Debug)]
pub(crate) struct At {
    pub(crate) scheme: Option<String>,
    pub(crate) point: Point,
}

#[derive(Debug, Args)]
#[command(after_help = "The dump is only read, so an edit can be undone and tried again.")]
pub(crate) struct RecoverArgs {
    /// The folder that `crash --at --dump` or `replay --dump` wrote
    #[arg(value_name = "DIR")]
    pub(crate) folder: PathBuf,
    /// Print the plaintext of the line that holds this address, lowest byte first
    #[arg(long, value_name = "ADDRESS", value_delimiter = ',')]
    pub(crate) read: Vec<Size>,
    /// The machine whose timing gives the modelled time; all else is the dump's own
    #[arg(long, value_name = "M", default_value = "ddr4")]
    pub(crate) machine: String,
    /// Threads to use; results do not depend on it [default: all cores]
    #[arg(long, value_name = "N")]
    pub(crate) jobs: Option<String>,
    /// The budget of host memory [default: three quarters of what is free]
    #[arg(long, value_name = "SIZE")]
    pub(crate) max_memory: Option<String>,
    /// Print JSON
    #[arg(long)]
    pub(crate) json: bool,
}

#[derive(Debug, Args)]
pub(crate) struct CheckArgs {
    /// Schemes or groups from `sealmem schemes`, separated by commas, or all [default: all that are not marked unsound]
    #[arg(long, value_name = "S")]
    pub(crate) scheme: Vec<String>,
    #[command(flatten)]
    pub(crate) settings: SettingArgs,
    /// Random runs for each property of each scheme [default: 3000, or as many as --time allows]
    #[arg(long, value_name = "N", value_parser = count)]
    pub(crate) cases: Option<u64>,
    /// Search for this long, like 30s or 5m; the schemes share it evenly
    #[arg(long, value_name = "TIME", value_parser = budget)]
    pub(crate) time: Option<Duration>,
    /// Also explore every state of a tiny machine, which proves the claims for that size; it takes half of any --time
    #[arg(long)]
    pub(crate) prove: bool,
    /// Also try every sequence of up to this many steps; each more takes ten times as long
    #[arg(long, value_name = "N", default_value_t = Oracle::DEPTH, value_parser = value_parser!(u8).range(..=12))]
    pub(crate) depth: u8,
    /// Fixes the keys and the runs
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub(crate) seed: u64,
    /// Save each counterexample as a script; no other file is replaced
    #[arg(long, value_name = "DIR")]
    pub(crate) save: Option<PathBuf>,
    /// Threads to use; results do not depend on it [default: all cores]
    #[arg(long, value_name = "N")]
    pub(crate) jobs: Option<String>,
    /// Print JSON
    #[arg(long, conflicts_with = "csv")]
    pub(crate) json: bool,
    /// Print CSV, with a row for each property of each scheme
    #[arg(long)]
    pub(crate) csv: bool,
    #[command(flatten)]
    pub(crate) page: PageArgs,
}

#[derive(Debug, Args)]
pub(crate) struct ScriptArgs {
    /// The script, or - for standard input
    pub(crate) file: PathBuf,
    /// Schemes or groups to play it on, separated by commas, or all [default: the one that it names]
    #[arg(long, value_name = "S")]
    pub(crate) scheme: Vec<String>,
    #[command(flatten)]
    pub(crate) settings: SettingArgs,
    /// Print JSON
    #[arg(long)]
    pub(crate) json: bool,
}

#[derive(Debug, Args)]
pub(crate) struct SettingArgs {
    /// A TOML file of settings, which flags override
    #[arg(long, value_name = "FILE")]
    pub(crate) config: Option<PathBuf>,
    /// Override one setting; `sealmem settings` lists them
    #[arg(long, value_name = "KEY=VALUE", value_parser = assignment)]
    pub(crate) set: Vec<(String, String)>,
}

#[derive(Debug, Args)]
pub(crate) struct MachineArgs {
    /// ddr4, ddr5, cxl, pcm, ramulator, sgx, mmt, fpga or fpga-small; `sealmem machines` compares them [default: ddr4]
    #[arg(long, value_name = "M")]
    pub(crate) machine: Option<String>,
    /// The bytes of protected data, such as 1GiB [default: the machine's]
    #[arg(long, value_name = "N")]
    pub(crate) size: Option<String>,
    #[command(flatten)]
    pub(crate) settings: SettingArgs,
    /// The CPU's last-level cache [default: for a CPU-level trace the machine's, 8MiB on ddr4;
    /// otherwise off]
    #[arg(long, value_name = "SIZE|off")]
    pub(crate) llc: Option<String>,
    /// How pages get frames [default: auto]
    #[arg(long, value_name = "auto|identity|first-touch|random")]
    pub(crate) map: Option<String>,
    /// Accesses to play before counting starts, such as 500k; or instructions, such as 500ki
    #[arg(long, value_name = "N")]
    pub(crate) warmup: Option<String>,
    /// The most to play after the warm-up: accesses, such as 10M, or instructions, such as 10Mi
    #[arg(long, value_name = "N")]
    pub(crate) limit: Option<String>,
    /// Whether to model time, energy and wear [default: on]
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
}

impl MachineArgs {
    /// Each flag that was given and stands for a setting, with that key and its value.
    pub(crate) fn flags(&self) -> impl Iterator<Item = (&'static str, &'static str, &str)> {
        let all = [
            ("--machine", "machine", &self.machine),
            ("--size", "memory.size", &self.size),
            ("--llc", "llc.size", &self.llc),
            ("--map", "map", &self.map),
            ("--warmup", "warmup", &self.warmup),
            ("--limit", "limit", &self.limit),
            ("--timing", "timing", &self.timing),
            ("--seed", "seed", &self.seed),
            ("--jobs", "jobs", &self.jobs),
            ("--max-memory", "max_memory", &self.max_memory),
        ];
        all.into_iter().filter_map(|(flag, key, value)| Some((flag, key, value.as_deref()?)))
    }
}

#[derive(Debug, Args)]
pub(crate) struct DumpArgs {
    /// Save the memory, root and keys; with several schemes, in a folder for each
    #[arg(long, value_name = "DIR")]
    pub(crate) dump: Option<PathBuf>,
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
    Convert {
        #[command(flatten)]
        source: SourceArgs,
        #[command(flatten)]
        workload: WorkloadArgs,
        /// The format to write
        #[arg(long, value_name = "F", value_parser = FormatParser)]
        to: Format,
        /// Keep only the misses and write-backs of a last-level cache of this size, with 16 ways
        #[arg(long, value_name = "SIZE")]
        llc: Option<Size>,
        /// The file to write, compressed if it ends in .gz [default: standard output]
        #[arg(short, long, value_name = "FILE")]
        output: Option<PathBuf>,
        #[command(flatten)]
        force: ForceArgs,
    },
    /// List the formats
    Formats,
}

#[derive(Debug, Args)]
pub(crate) struct ListArgs {
    /// Print JSON
    #[arg(long)]
    pub(crate) json: bool,
}

#[derive(Debug, Args)]
pub(crate) struct SchemesArgs {
    /// The scheme or the group to describe, with its settings, layout and security bounds
    #[arg(ignore_case = true)]
    pub(crate) name: Option<String>,
    #[command(flatten)]
    pub(crate) settings: SettingArgs,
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

fn at(text: &str) -> Result<At, sealmem::oracle::Error> {
    let (scheme, point) =
        text.split_once(':').map_or((None, text), |(name, point)| (Some(name), point));
    Ok(At { scheme: scheme.map(str::to_owned), point: point.parse()? })
}
