//! Becoming an attested node, and starting others.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use sealmem::attest::{self, Machine, MachineId, Measurement, Node};
use sealmem::papers::network::apps::Workers;

use crate::cli::failure::Failure;
use crate::cli::network::values::address;
use crate::cli::program::{self, WORKER_ARGUMENTS};
use crate::cli::values::duration;

pub(crate) const AUTHORITY: &str = "127.0.0.1:7400";
pub(crate) const FOLDER: &str = "sealmem-authority";

#[derive(Debug, Args)]
pub(crate) struct NodeArgs {
    /// Where the authority listens
    #[arg(long, value_name = "HOST:PORT", default_value = AUTHORITY, value_parser = address)]
    pub(crate) authority: SocketAddr,
    /// This machine's key, from that authority
    #[arg(long, value_name = "FILE", default_value = format!("{FOLDER}/machine.json"))]
    pub(crate) machine_file: PathBuf,
    /// The name whose SHA-256 this node reports as its measurement, and expects of its peer
    #[arg(long, value_name = "NAME", default_value = "sealmem")]
    pub(crate) software: String,
    /// Take only a peer on the machine with this id, which `forest machine --id` prints; it may be repeated
    #[arg(long, value_name = "ID")]
    pub(crate) peer_machine: Vec<MachineId>,
    /// How long a link may be silent before it counts as lost
    #[arg(long, value_name = "TIME", default_value = "10s", value_parser = duration)]
    pub(crate) timeout: Duration,
    /// How long to try again after the link is lost
    #[arg(long, value_name = "TIME", default_value = "30s", value_parser = duration)]
    pub(crate) patience: Duration,
}

impl NodeArgs {
    pub(crate) fn enrol(&self) -> Result<Node, Failure> {
        let node = Node::enrol(
            &Machine::load(&self.machine_file)?,
            Measurement::of(&self.software),
            self.authority,
        );
        node.map_err(|error| match error {
            attest::Error::Connect { .. } => Failure::trouble(format!(
                "{error}; start `sealmem forest authority`, or give --authority its address"
            )),
            _ => Failure::from(error).within(format_args!("cannot attest to {}", self.authority)),
        })
    }
}

pub(crate) fn workers() -> Result<Workers, Failure> {
    Ok(Workers::new(program::file()?, WORKER_ARGUMENTS))
}
