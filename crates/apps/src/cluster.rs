//! Mappers and reducers, each in a process of its own.

mod dataflow;
pub(crate) mod part;

use std::time::{Duration, Instant};

use mmt_forest::Channel;
use serde::de::DeserializeOwned;

use self::part::Part;
use self::part::{Addresses, Done, Plan};
use crate::crew::{Crew, Duty};
use crate::page_rank::{self, Gatherer, Scatterer};
use crate::program::Program;
use crate::word_count::{self, Counter, Counts};
use crate::{Error, Graph, Workers, pipe};

const MOST_OF_A_KIND: usize = 16;

/// Mappers and reducers on this host. Each is a process, an attested node and a `timely` worker, and each
/// mapper has a connection to each reducer.
#[derive(Clone, Debug)]
#[must_use]
pub struct Cluster {
    workers: Workers,
    mappers: usize,
    reducers: usize,
    channel: Channel,
    levels: u8,
}

/// What came of a job.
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
    /// What they held.
    pub bytes: u64,
}

impl Cluster {
    /// Two mappers and two reducers, which delegate trees of 3 levels.
    pub fn new(workers: Workers) -> Self {
        Self { workers, mappers: 2, reducers: 2, channel: Channel::Delegation, levels: 3 }
    }

    /// From 1 to 16.
    pub fn mappers(self, mappers: usize) -> Self {
        Self { mappers, ..self }
    }

    /// From 1 to 16.
    pub fn reducers(self, reducers: usize) -> Self {
        Self { reducers, ..self }
    }

    /// How their messages travel.
    pub fn channel(self, channel: Channel) -> Self {
        Self { channel, ..self }
    }

    /// Of each tree: 2, 3 or 4.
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
        match [self.mappers, self.reducers]
            .into_iter()
            .find(|count| !(1..=MOST_OF_A_KIND).contains(count))
        {
            Some(count) => Err(Error::Setting(format!(
                "there are 1 to {MOST_OF_A_KIND} mappers and reducers, not {count}"
            ))),
            None => Ok(()),
        }
    }

    fn run<E: DeserializeOwned, T>(
        &self,
        programs: impl Iterator<Item = Program>,
        rounds: u32,
        join: impl FnOnce(Vec<E>) -> T,
    ) -> Result<Run<T>, Error> {
        let Self { mappers, reducers, channel, .. } = *self;
        let mut crew = Crew::start(&self.workers, Duty::Job, mappers + reducers, self.levels)?;
        let plan = Plan { mappers, reducers, channel, steps: 2 * u64::from(rounds) };
        let site = crew.site.clone();
        let part = |(index, program)| Part { site: site.clone(), plan, index, program };
        let addresses: Vec<Addresses> = crew.ask_each(programs.enumerate().map(part))?;
        crew.ask_all::<()>(&addresses)?;

        let started = Instant::now();
        let done: Vec<Done> = crew.ask_all(&())?;
        let time = started.elapsed();
        let answers = done[mappers..]
            .iter()
            .map(|it| pipe::decode::<Vec<E>>(&it.answer))
            .collect::<Result<Vec<_>, _>>()?;
        Ok(Run {
            answer: join(answers.into_iter().flatten().collect()),
            time,
            transfer_time: done.iter().map(|it| it.transfer_time).max().unwrap_or_default(),
            messages: done.iter().map(|it| it.messages).sum(),
            bytes: done.iter().map(|it| it.bytes).sum(),
        })
    }
}
