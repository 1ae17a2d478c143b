//! The benchmark's two processes.

use std::thread;
use std::time::{Duration, Instant};

use enclave_migration::{Destination, Method, Options, Tracker};
use serde::{Deserialize, Serialize};

use super::timeline::{Timeline, now};
use crate::parent::Parent;
use crate::worker_pool::{ANY_PORT, NodeConfig};
use crate::{App, Error, Recipe};

/// The workload runs for this long before the migration and after it, which shows its full speed. A longer migration needs
/// that more exactly.
fn margin(recipe: Recipe) -> Duration {
    Duration::from_millis(100) + Duration::from_nanos(recipe.heap_bytes.min(2 << 30) / 2)
}

#[derive(Serialize, Deserialize)]
pub(crate) enum End {
    Source(NodeConfig, Recipe, #[serde(with = "crate::listed")] Method),
    Destination(NodeConfig, #[serde(with = "crate::listed")] Tracker, u64),
}

#[derive(Serialize, Deserialize)]
pub(super) enum EndReport {
    Departed(Departed),
    Arrived(Arrived),
}

#[derive(Serialize, Deserialize)]
pub(super) struct Departed {
    pub(super) timeline: Timeline,
    pub(super) began: Duration,
    pub(super) total_time: Duration,
    pub(super) sent_bytes: u64,
    pub(super) copy_rounds: u32,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Arrived {
    pub(super) timeline: Timeline,
    /// When it had every page.
    pub(super) whole: Duration,
    pub(super) network_faults: u64,
    pub(super) stalled: Duration,
    pub(super) operations: u64,
    pub(super) result: u64,
}

impl End {
    pub(crate) fn run(self, parent: &Parent) -> Result<(), Error> {
        parent.reply(&match self {
            Self::Source(site, recipe, method) => {
                EndReport::Departed(depart(parent, &site, recipe, method)?)
            }
            Self::Destination(site, tracker, least) => {
                EndReport::Arrived(arrive(parent, &site, tracker, least)?)
            }
        })
    }
}

fn depart(
    parent: &Parent,
    site: &NodeConfig,
    recipe: Recipe,
    method: Method,
) -> Result<Departed, Error> {
    let node = site.enrol()?;
    let app = App::launch(recipe)?;
    parent.reply(&None::<()>)?;
    let address = parent.order()?;
    let working = app.clone();
    let work = thread::Builder::new().name("workload".into()).spawn(move || {
        let mut timeline = Timeline::default();
        loop {
            match timeline.step(&working) {
                Err(enclave_migration::Error::Migrated) => return Ok(timeline),
                stepped => stepped?,
            }
        }
    })?;
    thread::sleep(margin(recipe));
    let began = now();
    let started = Instant::now();
    let stats = app.0.migrate(&node, address, method, Options::new())?.wait().into_result()?;
    let total_time = started.elapsed();
    let timeline = work.join().unwrap_or(Err(Error::Unexpected("no timeline")))?;
    Ok(Departed {
        timeline,
        began,
        total_time,
        sent_bytes: stats.sent_bytes,
        copy_rounds: stats.copy_rounds,
    })
}

fn arrive(
    parent: &Parent,
    site: &NodeConfig,
    tracker: Tracker,
    least_operations: u64,
) -> Result<Arrived, Error> {
    let destination = Destination::listen(
        &site.enrol()?,
        ANY_PORT,
        App::measurement(),
        Options::new().tracker(tracker),
    )?;
    parent.reply(&Some(destination.address()))?;
    let (enclave, arrival) = destination.accept()?;
    let app = App(enclave);
    let mut timeline = Timeline::default();
    timeline.step(&app)?;
    while !arrival.has_ended() {
        timeline.step(&app)?;
    }
    let stats = arrival.wait()?;
    let whole = now();
    let (recipe, operations) = app.progress()?;
    for _ in operations..least_operations {
        timeline.step(&app)?;
    }
    let ended = Instant::now();
    loop {
        timeline.step(&app)?;
        if ended.elapsed() >= margin(recipe) {
            break;
        }
    }
    Ok(Arrived {
        timeline,
        whole,
        network_faults: stats.network_faults,
        stalled: stats.stalled,
        operations: app.progress()?.1,
        result: app.result()?,
    })
}
