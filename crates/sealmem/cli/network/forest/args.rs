//! The flags of `sealmem forest`.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, Subcommand, value_parser};
use sealmem::Size;
use sealmem::attest::MachineId;
use sealmem::forest::Channel;

use crate::cli::network::node::{AUTHORITY, FOLDER, NodeArgs};
use crate::cli::network::values::{address, bits_per_second};
use crate::cli::page::PageArgs;
use crate::cli::values::{duration, one_of};

const RECEIVER: &str = "127.0.0.1:7401";

#[derive(Debug, Subcommand)]
pub(crate) enum ForestCommand {
    /// Admit and number nodes, until it is stopped
    Authority(AuthorityArgs),
    /// Make another emulated machine for an authority
    Machine(MachineArgs),
    /// Stop a machine from enrolling, and nodes that enrol from now on from linking with it
    Revoke(RevokeArgs),
    /// Put a file in secure memory, and delegate it to a receiver
    Send(SendArgs),
    /// Take one file from a sender
    Receive(ReceiveArgs),
    /// Run WordCount or PageRank across processes, on this host or on several
    #[command(subcommand)]
    Run(RunCommand),
    /// Time plain TCP, the secure channel and delegation between two processes
    Bench(BenchArgs),
    /// What run and bench start
    #[command(hide = true)]
    Worker,
}

#[derive(Debug, Args)]
pub(crate) struct AuthorityArgs {
    /// Its keys, its allow-list and a first machine, which it makes if they are missing
    #[arg(long, value_name = "DIR", default_value = FOLDER)]
    pub(crate) dir: PathBuf,
    /// Where to listen; port 0 takes any that is free
    #[arg(long, value_name = "HOST:PORT", default_value = AUTHORITY, value_parser = address)]
    pub(crate) listen: SocketAddr,
    /// Add the software of this name to the allow-list, for good; at first it has only sealmem
    #[arg(long, value_name = "NAME")]
    pub(crate) allow: Vec<String>,
}

#[derive(Debug, Args)]
pub(crate) struct MachineArgs {
    /// The new file, to take to another host
    pub(crate) file: PathBuf,
    /// Make none, and print the id of the machine in that file
    #[arg(long)]
    pub(crate) id: bool,
    /// The authority's folder
    #[arg(long, value_name = "DIR", default_value = FOLDER)]
    pub(crate) dir: PathBuf,
}

#[derive(Debug, Args)]
pub(crate) struct RevokeArgs {
    /// The machine's id, from `forest machine` or the authority's log
    pub(crate) id: MachineId,
    /// The authority's folder
    #[arg(long, value_name = "DIR", default_value = FOLDER)]
    pub(crate) dir: PathBuf,
}

#[derive(Debug, Args)]
pub(crate) struct TreeArgs {
    /// 2, 3 or 4, for trees of 64KiB, 2MiB or 64MiB
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = value_parser!(u8).range(2..=4))]
    pub(crate) levels: u8,
}

#[derive(Debug, Args)]
pub(crate) struct SendArgs {
    /// The file, which is only read, or - for standard input
    pub(crate) file: PathBuf,
    /// Where the receiver listens
    #[arg(long, value_name = "HOST:PORT", default_value = RECEIVER, value_parser = address)]
    pub(crate) to: SocketAddr,
    #[command(flatten)]
    pub(crate) node: NodeArgs,
    #[command(flatten)]
    pub(crate) trees: TreeArgs,
}

#[derive(Debug, Args)]
pub(crate) struct ReceiveArgs {
    /// The new file, which appears only when all of it has come, or - for standard output
    pub(crate) file: PathBuf,
    /// Where to listen; port 0 takes any that is free
    #[arg(long, value_name = "HOST:PORT", default_value = RECEIVER, value_parser = address)]
    pub(crate) listen: SocketAddr,
    /// Replace the file if it exists
    #[arg(long)]
    pub(crate) force: bool,
    #[command(flatten)]
    pub(crate) node: NodeArgs,
    #[command(flatten)]
    pub(crate) trees: TreeArgs,
}

#[derive(Debug, Subcommand)]
pub(crate) enum RunCommand {
    /// Count the words of a text in UTF-8
    Wordcount(RunArgs),
    /// Rank the vertices of an edge list, with a source and a target on each line
    Pagerank {
        /// Rounds of gather, apply and scatter
        #[arg(long, value_name = "N", default_value_t = 20, value_parser = value_parser!(u32).range(1..))]
        iterations: u32,
        #[command(flatten)]
        run: RunArgs,
    },
}

#[derive(Debug, Args)]
pub(crate) struct RunArgs {
    /// The input, or - for standard input [default: a built-in one]
    pub(crate) file: Option<PathBuf>,
    /// Mapper processes, up to 16
    #[arg(short, long, value_name = "M", default_value_t = 2, value_parser = value_parser!(u8).range(1..=16))]
    pub(crate) mappers: u8,
    /// Reducer processes, up to 16
    #[arg(short, long, value_name = "R", default_value_t = 2, value_parser = value_parser!(u8).range(1..=16))]
    pub(crate) reducers: u8,
    /// The channels to run it over, separated by commas [default: each in turn, or with --hosts delegation]
    #[arg(long, value_name = "C", value_delimiter = ',', value_parser = one_of(Channel::ALL, Channel::name))]
    pub(crate) channel: Vec<Channel>,
    /// How many of the commonest words or highest ranks to print
    #[arg(long, value_name = "N|all", default_value = "10", value_parser = crate::cli::values::count_or_all)]
    pub(crate) top: u64,
    #[command(flatten)]
    pub(crate) trees: TreeArgs,
    /// Print JSON
    #[arg(long)]
    pub(crate) json: bool,
    #[command(flatten, next_help_heading = "On several hosts")]
    pub(crate) hosts: HostsArgs,
}

#[derive(Debug, Args)]
pub(crate) struct HostsArgs {
    /// A file with HOST:PORT on a line for each process. Each is a mapper and a reducer, and takes its share of the same input
    #[arg(long, value_name = "FILE", requires = "process", conflicts_with_all = ["mappers", "reducers"])]
    pub(crate) hosts: Option<PathBuf>,
    /// Which of those this process is, from 0
    #[arg(long, value_name = "N", requires = "hosts")]
    pub(crate) process: Option<usize>,
    /// Where to listen [default: this process's line of that file]
    #[arg(long, value_name = "HOST:PORT", requires = "hosts", value_parser = address)]
    pub(crate) listen: Option<SocketAddr>,
    #[command(flatten)]
    pub(crate) node: NodeArgs,
}

#[derive(Debug, Args)]
pub(crate) struct BenchArgs {
    /// The objects to send, separated by commas, each up to 1GiB [default: ten from 2KiB to 128MiB]
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    pub(crate) sizes: Vec<Size>,
    /// The link's delay each way, such as 100us or 10ms
    #[arg(long, value_name = "TIME", default_value = "0s", value_parser = duration)]
    pub(crate) delay: Duration,
    /// For the modelled times: the link's speed [default: 88Gbit, as the MMT paper measured of its own]
    #[arg(long, value_name = "RATE", value_parser = bits_per_second)]
    pub(crate) link: Option<u64>,
    /// For the modelled times: the speed of AES-GCM [default: 17.6Gbit, as that paper measured]
    #[arg(long, value_name = "RATE", value_parser = bits_per_second)]
    pub(crate) cipher: Option<u64>,
    /// Transfers to time for each size and channel [default: 15, or up to 301 where they are quick]
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(1..))]
    pub(crate) rounds: Option<u16>,
    #[command(flatten)]
    pub(crate) trees: TreeArgs,
    /// Print JSON
    #[arg(long)]
    pub(crate) json: bool,
    #[command(flatten)]
    pub(crate) page: PageArgs,
}
