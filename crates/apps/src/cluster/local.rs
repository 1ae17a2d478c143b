//! A job on this host, with a process for each mapper and each reducer.

use std::net::SocketAddr;
use std::time::Instant;

use mmt_forest::attest::transport::Settings;
use serde::{Deserialize, Serialize};

use super::mesh::{Lobby, Mesh};
use super::player::{Done, Player, Share};
use super::{Run, dataflow};
use crate::crew::{ANY_PORT, Crew, Duty, Site};
use crate::parent::Parent;
use crate::{Error, Workers};

/// Their authority admits nobody else, so they need not tell one job from another.
const ONLY_JOB: [u8; 32] = [0; 32];

/// A worker's first order.
#[derive(Serialize, Deserialize)]
pub(crate) struct Part {
    site: Site,
    share: Share,
}

/// Gives the parts of the answer.
pub(super) fn run(
    workers: &Workers,
    shares: Vec<Share>,
    levels: u8,
) -> Result<Run<Vec<Vec<u8>>>, Error> {
    let mut crew = Crew::start(workers, Duty::Job, shares.len(), levels)?;
    let site = crew.site.clone();
    let addresses: Vec<SocketAddr> =
        crew.ask_each(shares.into_iter().map(|share| Part { site: site.clone(), share }))?;
    crew.ask_all::<()>(&addresses)?;

    let started = Instant::now();
    let done: Vec<Done> = crew.ask_all(&())?;
    Ok(Run {
        time: started.elapsed(),
        transfer_time: done.iter().map(|it| it.transfer_time).max().unwrap_or_default(),
        messages: done.iter().map(|it| it.messages).sum(),
        bytes: done.iter().map(|it| it.bytes).sum(),
        answer: done.into_iter().filter_map(|it| it.answer).collect(),
    })
}

impl Part {
    pub(crate) fn run(self, parent: &Parent) -> Result<(), Error> {
        let Share { index, plan, .. } = self.share;
        let enclave = self.site.join()?;
        let lobby =
            Lobby::open(enclave.monitor().node(), ANY_PORT, index, ONLY_JOB, Settings::default())?;
        parent.reply(&lobby.address())?;
        let Mesh { links, connections } = lobby.meet(&enclave, plan, &parent.order::<Vec<_>>()?)?;
        parent.reply(&())?;

        parent.order::<()>()?;
        let player = dataflow::run(Player::new(self.share, connections), index, links)?;
        parent.reply(&player.done)?;
        // The others may still need its connections.
        parent.order()
    }
}
