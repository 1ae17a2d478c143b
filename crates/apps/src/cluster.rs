//! Mappers and reducers, on this host or on several.

mod dataflow;
mod hosts;
pub(crate) mod local;
mod mesh;
mod plan;
mod step_runner;
mod stream;

use std::time::Duration;

use mmt_forest::Channel;
use serde::de::DeserializeOwned;

pub use self::hosts::Hosts;
use self::plan::Plan;
use self::step_runner::Share;
use crate::page_rank::{self, Gatherer, Scatterer};
use crate::program::Program;
use crate::word_count::{self, Counter, Counts};
use crate::{Error, Graph, Workers, pipe};

const MAX_WORKERS_PER_ROLE: usize = 16;

/// Mappers and reducers. Each process is an attested node and a `timely` worker, and each mapper has a connection to each
/// reducer.
#[derive(Clone, Debug)]
#[must_use]
pub struct Cluster {
    placement: Placement,
    mappers: usize,
    reducers: usize,
    channel: Channel,
    levels: u8,
}

#[derive(Clone, Debug)]
enum Placement {
    Local(Workers),
    Hosts(Hosts),
}

/// What came of a job. On several hosts, all but the answer is of this process alone.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Run<T> {
    /// The answer.
    pub answer: T,
    /// From when every worker was connected until the last had answered.
    pub time: Duration,
    /// The longest that any one worker spent filling, sending and reading messages.
    pub transfer_time: Duration,
    /// How many messages went between workers.
    pub messages: u64,
    /// The total size of those messages.
    pub bytes: u64,
}

impl Cluster {
    /// Two mappers and two reducers, each a process on this host, which delegate trees of 3 levels.
    pub fn new(workers: Workers) -> Self {
        Self {
            placement: Placement::Local(workers),
            mappers: 2,
            reducers: 2,
            channel: Channel::Delegation,
            levels: 3,
        }
    }

    /// A mapper and a reducer on each of `hosts`. Every one must be given the same job, and takes its share of the input.
    pub fn on_hosts(hosts: Hosts) -> Self {
        let count = hosts.addresses.len();
        Self {
            placement: Placement::Hosts(hosts),
            mappers: count,
            reducers: count,
            channel: Channel::Delegation,
            levels: 3,
        }
    }

    /// Sets the number of mappers, from 1 to 16.
    pub fn mappers(self, mappers: usize) -> Self {
        Self { mappers, ..self }
    }

    /// Sets the number of reducers, from 1 to 16.
    pub fn reducers(self, reducers: usize) -> Self {
        Self { reducers, ..self }
    }

    /// How their messages travel.
    pub fn channel(self, channel: Channel) -> Self {
        Self { channel, ..self }
    }

    /// Sets the levels of each tree: 2, 3 or 4.
    pub fn levels(self, levels: u8) -> Self {
        Self { levels, ..self }
    }

    /// Counts the [words](word_count) of `text`.
    ///
    /// # Errors
    /// If a setting is impossible, or a worker fails.
    pub fn word_count(&self, text: &str) -> Result<Run<Counts>, Error> {
        self.check()?;
        let counters = Counter::split(text, self.mappers)
            .into_iter()
            .chain((0..self.reducers).map(|_| Counter::default()));
        self.run(counters.map(Program::Count), 1, word_count::ordered)
    }

    /// Gives the [rank](page_rank) of each vertex, in the order of [`Graph::names`].
    ///
    /// # Errors
    /// As for [`word_count`](Self::word_count), and if there are no iterations.
    pub fn page_rank(&self, graph: &Graph, iterations: u32) -> Result<Run<Vec<f64>>, Error> {
        self.check()?;
        if iterations == 0 {
            return Err(Error::Setting("PageRank takes at least 1 iteration".to_owned()));
        }
        let gatherers = (0..self.reducers)
            .map(|index| Program::Gather(Gatherer::new(graph, self.reducers, index)));
        let programs = Scatterer::split(graph, self.mappers)
            .into_iter()
            .map(Program::Scatter)
            .chain(gatherers);
        self.run(programs, iterations, page_rank::collect)
    }

    fn check(&self) -> Result<(), Error> {
        if let Placement::Hosts(hosts) = &self.placement {
            let has_one_of_each = [self.mappers, self.reducers] == [hosts.addresses.len(); 2];
            if !has_one_of_each {
                return Err(Error::Setting("each host has one mapper and one reducer".to_owned()));
            }
            return hosts.check();
        }
        match [self.mappers, self.reducers]
            .into_iter()
            .find(|count| !(1..=MAX_WORKERS_PER_ROLE).contains(count))
        {
            Some(count) => Err(Error::Setting(format!(
                "there are 1 to {MAX_WORKERS_PER_ROLE} mappers and reducers, not {count}"
            ))),
            None => Ok(()),
        }
    }

    /// Runs a job. `programs` yields the mappers' programs and then the reducers'.
    fn run<E: DeserializeOwned, T>(
        &self,
        mut programs: impl Iterator<Item = Program>,
        rounds: u32,
        join: impl FnOnce(Vec<E>) -> T,
    ) -> Result<Run<T>, Error> {
        let Self { mappers, reducers, channel, .. } = *self;
        let workers = if matches!(self.placement, Placement::Local(_)) {
            mappers + reducers
        } else {
            mappers
        };
        let plan = Plan { workers, mappers, reducers, channel, steps: 2 * u64::from(rounds) };
        let mut shares =
            Vec::from_iter((0..workers).map(|index| Share { plan, index, programs: [None, None] }));
        for role in 0..2 {
            for index in plan.workers_at(role) {
                shares[index].programs[role as usize] = programs.next();
            }
        }
        let Run { answer: parts, time, transfer_time, messages, bytes } = match &self.placement {
            Placement::Local(workers) => local::run(workers, shares, self.levels)?,
            Placement::Hosts(hosts) => hosts.run(shares, self.levels)?,
        };
        let parts =
            parts.iter().map(|part| pipe::decode::<Vec<E>>(part)).collect::<Result<Vec<_>, _>>()?;
        Ok(Run {
            answer: join(parts.into_iter().flatten().collect()),
            time,
            transfer_time,
            messages,
            bytes,
        })
    }
}
