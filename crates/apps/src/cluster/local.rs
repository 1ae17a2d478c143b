//! A job on this host, with a process for each mapper and each reducer.

use std::net::SocketAddr;
use std::time::Instant;

use mmt_forest::attest::transport::Settings;
use serde::{Deserialize, Serialize};

use super::mesh::{Mesh, MeshListener};
use super::step_runner::{Share, StepRunner, WorkerReport};
use super::{Run, dataflow};
use crate::parent::Parent;
use crate::worker_pool::{ANY_PORT, NodeConfig, WorkerPool, WorkerRole};
use crate::{Error, Workers};

/// The job digest of local workers. Their authority admits nobody else, so they need not tell jobs apart.
const ONLY_JOB: [u8; 32] = [0; 32];

/// A worker's first order.
#[derive(Serialize, Deserialize)]
pub(crate) struct Part {
    site: NodeConfig,
    share: Share,
}

/// Runs each share in a process of its own, and returns the parts of the answer.
pub(super) fn run(
    workers: &Workers,
    shares: Vec<Share>,
    levels: u8,
) -> Result<Run<Vec<Vec<u8>>>, Error> {
    let mut pool = WorkerPool::start(workers, WorkerRole::Job, shares.len(), levels)?;
    let site = pool.site.clone();
    let addresses: Vec<SocketAddr> =
        pool.ask_each(shares.into_iter().map(|share| Part { site: site.clone(), share }))?;
    pool.ask_all::<()>(&addresses)?;

    let started = Instant::now();
    let done: Vec<WorkerReport> = pool.ask_all(&())?;
    Ok(Run {
        time: started.elapsed(),
        transfer_time: done.iter().map(|report| report.transfer_time).max().unwrap_or_default(),
        messages: done.iter().map(|report| report.messages).sum(),
        bytes: done.iter().map(|report| report.bytes).sum(),
        answer: done.into_iter().filter_map(|report| report.answer).collect(),
    })
}

impl Part {
    pub(crate) fn run(self, parent: &Parent) -> Result<(), Error> {
        let Share { index, plan, .. } = self.share;
        let enclave = self.site.join()?;
        let mesh_listener = MeshListener::open(
            enclave.monitor().node(),
            ANY_PORT,
            index,
            ONLY_JOB,
            Settings::default(),
        )?;
        parent.reply(&mesh_listener.address())?;
        let Mesh { links, connections } =
            mesh_listener.connect_all(&enclave, plan, &parent.order::<Vec<_>>()?)?;
        parent.reply(&())?;

        parent.order::<()>()?;
        let runner = dataflow::run(StepRunner::new(self.share, connections), index, links)?;
        parent.reply(&runner.done)?;
        // The others may still need its connections.
        parent.order()
    }
}
