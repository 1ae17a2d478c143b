//! The flags of `sealmem sweep`.

use std::path::PathBuf;

use clap::{Args, Subcommand, value_parser};
use sealmem::Size;
use sealmem::replay::sweep::Shard;

use crate::cli::page::PageArgs;

#[derive(Debug, Subcommand)]
pub(crate) enum SweepCommand {
    /// Print a plan to start from
    Example,
    /// Do the runs of a plan that are not done yet, and save each as it ends
    Run(RunArgs),
    /// Join the results, name any that are missing, and give geometric means
    Merge(MergeArgs),
    /// Print a batch script that runs a plan as a Slurm job array
    Slurm(SlurmArgs),
}

#[derive(Debug, Args)]
pub(crate) struct PlanArgs {
    /// A TOML file of traces, schemes and settings; `sealmem sweep example` prints one
    pub(crate) plan: PathBuf,
    /// The folder for the results, which shards may share
    #[arg(long, value_name = "DIR")]
    pub(crate) out: PathBuf,
}

#[derive(Debug, Args)]
pub(crate) struct RunArgs {
    #[command(flatten)]
    pub(crate) plan: PlanArgs,
    /// Only part I of N; count from 0 or from 1, since 0/N is N/N
    #[arg(long, value_name = "I/N")]
    pub(crate) shard: Option<Shard>,
    /// Runs at once; results do not depend on it [default: all cores]
    #[arg(long, value_name = "N")]
    pub(crate) jobs: Option<String>,
    /// The budget of host memory, which those share equally [default: three quarters of what is free]
    #[arg(long, value_name = "SIZE")]
    pub(crate) max_memory: Option<Size>,
    /// Names this build; results of any other name are done again [default: a hash of the program's file]
    #[arg(long, value_name = "NAME")]
    pub(crate) build_id: Option<String>,
}

#[derive(Debug, Args)]
pub(crate) struct MergeArgs {
    /// The folder of results, or one for each shard
    #[arg(value_name = "DIR", required = true)]
    pub(crate) folders: Vec<PathBuf>,
    /// The scheme that the others are measured against [default: the plan's]
    #[arg(long, value_name = "S")]
    pub(crate) baseline: Option<String>,
    /// Print JSON
    #[arg(long, conflicts_with = "csv")]
    pub(crate) json: bool,
    /// Print CSV, a row for each run
    #[arg(long)]
    pub(crate) csv: bool,
    #[command(flatten)]
    pub(crate) page: PageArgs,
}

#[derive(Debug, Args)]
pub(crate) struct SlurmArgs {
    #[command(flatten)]
    pub(crate) plan: PlanArgs,
    /// The tasks of the array [default: one for each run, up to 100]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    pub(crate) shards: Option<u32>,
    /// The cluster's MaxArraySize; the runs are dealt out to fewer tasks than this
    #[arg(long, value_name = "N", default_value_t = 1001, value_parser = value_parser!(u32).range(2..))]
    pub(crate) max_array_size: u32,
}
