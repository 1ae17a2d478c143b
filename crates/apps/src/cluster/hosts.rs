//! A job on several hosts, each of which runs one process that is a mapper and a reducer.

use std::net::SocketAddr;
use std::time::{Duration, Instant};

use mmt_forest::attest::Node;
use mmt_forest::attest::transport::Settings;
use ring::digest::{Context, SHA256};

use super::mesh::{Mesh, MeshListener};
use super::step_runner::{Share, StepRunner, WorkerReport};
use super::{Run, dataflow};
use crate::{Error, pipe, worker_pool};

/// This process's place among those of a job.
#[derive(Clone, Debug)]
pub struct Hosts {
    /// This process's node. It can run one job.
    pub node: Node,
    /// Where each process is called, from 1 to [`MOST`](Self::MOST) of them. It is the same list on every host.
    pub addresses: Vec<SocketAddr>,
    /// This one's place in that list.
    pub process: usize,
    /// Where it listens, if that is not its address in the list.
    pub listen: Option<SocketAddr>,
    /// The settings of its links. The patience is also how long it waits for each of the others to start.
    pub settings: Settings<mmt_forest::Error>,
}

impl Hosts {
    /// The most hosts of a job. Each needs two sockets and five threads for every other.
    pub const MOST: usize = 64;

    /// The shortest timeout of a link. A busy worker pings so seldom that a shorter one would cut its links.
    pub const LEAST_TIMEOUT: Duration = Duration::from_secs(4);

    pub(super) fn check(&self) -> Result<(), Error> {
        let count = self.addresses.len();
        let process = self.process;
        let problem = if !(1..=Self::MOST).contains(&count) {
            format!("a job has 1 to {} hosts, not {count}", Self::MOST)
        } else if process >= count {
            format!(
                "the processes of {count} hosts are numbered from 0 to {}, so none is {process}",
                count - 1
            )
        } else {
            return Ok(());
        };
        Err(Error::Setting(problem))
    }

    /// Takes its own of the `shares`, and gives the parts of the answer.
    pub(super) fn run(
        &self,
        mut shares: Vec<Share>,
        levels: u8,
    ) -> Result<Run<Vec<Vec<u8>>>, Error> {
        let job = digest(&shares, levels)?;
        let share = shares.swap_remove(self.process);
        drop(shares);

        let enclave = worker_pool::launch(self.node.clone(), levels)?;
        let address = self.listen.unwrap_or(self.addresses[self.process]);
        let mesh_listener =
            MeshListener::open(&self.node, address, self.process, job, self.settings.clone())?;
        let Mesh { links, connections } =
            mesh_listener.connect_all(&enclave, share.plan, &self.addresses)?;

        let started = Instant::now();
        let mut runner = dataflow::run(StepRunner::new(share, connections), self.process, links)?;
        let answer = runner.exchange_answers()?;
        let WorkerReport { transfer_time, messages, bytes, .. } = runner.done;
        Ok(Run { answer, time: started.elapsed(), transfer_time, messages, bytes })
    }
}

fn digest(shares: &[Share], levels: u8) -> Result<[u8; 32], Error> {
    let mut context = Context::new(&SHA256);
    context.update(&[levels]);
    for share in shares {
        context.update(&pipe::encode(share)?);
    }
    let digest = context.finish();
    Ok(std::array::from_fn(|at| digest.as_ref()[at]))
}
