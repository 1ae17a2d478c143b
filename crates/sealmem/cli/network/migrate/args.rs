//! The flags of `sealmem migrate`.

use std::net::SocketAddr;
use std::time::Duration;

use clap::{Args, Subcommand, value_parser};
use sealmem::Size;
use sealmem::migration::{Method, Tracker};
use sealmem::papers::network::apps::{Recipe, Workload};

use crate::cli::network::node::NodeArgs;
use crate::cli::network::values::{address, bits_per_second};
use crate::cli::page::PageArgs;
use crate::cli::values::{duration, one_of};

const DESTINATION: &str = "127.0.0.1:7402";
const HEAP: &str = "256MiB";

#[derive(Debug, Subcommand)]
pub(crate) enum MigrateCommand {
    /// Start a workload in an enclave, and send it away while it runs
    Source(SourceArgs),
    /// Take one enclave, and run it to its end or send it on
    Destination(DestinationArgs),
    /// Time each method between two processes
    Bench(BenchArgs),
}

#[derive(Debug, Args)]
pub(crate) struct WorkloadArgs {
    /// What the enclave runs
    #[arg(long, value_name = "W", default_value = "kv", value_parser = one_of(Workload::ALL, Workload::name))]
    pub(crate) workload: Workload,
    /// Commit only so much of the heap up front, and the rest on demand [default: all]
    #[arg(long, value_name = "SIZE")]
    pub(crate) commit: Option<Size>,
}

#[derive(Debug, Args)]
pub(crate) struct SourceArgs {
    #[command(flatten)]
    pub(crate) workload: WorkloadArgs,
    /// The data that it writes before it starts, from 1MiB to 64GiB
    #[arg(long, value_name = "SIZE", default_value = HEAP)]
    pub(crate) heap: Size,
    /// How the heap travels
    #[arg(long, value_name = "M", default_value = "root-handoff", value_parser = one_of(Method::ALL, Method::name))]
    pub(crate) method: Method,
    /// The most rounds of pre-copy
    #[arg(long, value_name = "N", default_value_t = 4)]
    pub(crate) copy_rounds: u32,
    /// The operations that it makes in all, here and there
    #[arg(long, value_name = "N", default_value_t = 500_000)]
    pub(crate) operations: u64,
    /// Start to migrate after so many of them
    #[arg(long, value_name = "N", default_value_t = 1000)]
    pub(crate) after: u64,
    /// Where the destination listens
    #[arg(long, value_name = "HOST:PORT", default_value = DESTINATION, value_parser = address)]
    pub(crate) to: SocketAddr,
    #[command(flatten)]
    pub(crate) node: NodeArgs,
}

#[derive(Debug, Args)]
pub(crate) struct DestinationArgs {
    /// Where to listen; port 0 takes any that is free
    #[arg(long, value_name = "HOST:PORT", default_value = DESTINATION, value_parser = address)]
    pub(crate) listen: SocketAddr,
    /// How missing pages are noticed; fault is userfaultfd, for post-copy, and keeps the heap in plaintext
    #[arg(long, value_name = "T", default_value = "access", value_parser = one_of(Tracker::ALL, Tracker::name))]
    pub(crate) tracker: Tracker,
    /// Run the workload again with no migration, and compare the results
    #[arg(long)]
    pub(crate) check: bool,
    /// Send the enclave on to the destination there, as soon as it is whole
    #[arg(long, value_name = "HOST:PORT", conflicts_with = "check", value_parser = address)]
    pub(crate) to: Option<SocketAddr>,
    /// How it travels on [default: as it came]
    #[arg(long, value_name = "M", requires = "to", value_parser = one_of(Method::ALL, Method::name))]
    pub(crate) method: Option<Method>,
    #[command(flatten)]
    pub(crate) node: NodeArgs,
}

#[derive(Debug, Args)]
pub(crate) struct BenchArgs {
    #[command(flatten)]
    pub(crate) workload: WorkloadArgs,
    /// The heaps to move, separated by commas
    #[arg(long, value_name = "LIST", value_delimiter = ',', default_value = HEAP)]
    pub(crate) heap: Vec<Size>,
    /// The methods, separated by commas [default: all]
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = one_of(Method::ALL, Method::name))]
    pub(crate) method: Vec<Method>,
    /// The trackers, each with the methods to which it applies
    #[arg(long, value_name = "LIST", value_delimiter = ',', default_value = "access", value_parser = one_of(Tracker::ALL, Tracker::name))]
    pub(crate) tracker: Vec<Tracker>,
    /// A cap on the link, such as 1Gbit
    #[arg(long, value_name = "RATE", value_parser = bits_per_second)]
    pub(crate) bandwidth: Option<u64>,
    /// The link's delay each way, such as 100us or 10ms
    #[arg(long, value_name = "TIME", default_value = "0s", value_parser = duration)]
    pub(crate) delay: Duration,
    /// Migrations to time for each row
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = value_parser!(u16).range(1..))]
    pub(crate) rounds: u16,
    /// Print JSON
    #[arg(long)]
    pub(crate) json: bool,
    #[command(flatten)]
    pub(crate) page: PageArgs,
}

impl WorkloadArgs {
    pub(super) fn recipe(&self, heap: Size) -> Recipe {
        let recipe = Recipe::new(self.workload, heap.0);
        self.commit.map_or(recipe, |bytes| recipe.committed_bytes(bytes.0))
    }
}
