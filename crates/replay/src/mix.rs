//! Several cores, each with a clock of its own.
//!
//! The core that could issue first goes next, and that depends on how long its memory took. So each scheme
//! has its own [`Interleaving`] of the cores, and with it its own caches and page map. The traces are
//! read once, by a [`Splitter`] that they all share.

mod core;
mod interleaving;
mod splitter;

use std::iter;
use std::ops::Range;

use sealmem_engine::Config;
use sealmem_timing::Timer;
use sealmem_trace::Trace;

use self::core::Quota;
use self::interleaving::{Interleaving, Stop};
use self::splitter::Splitter;
use crate::access_filter::AccessFilter;
use crate::final_check::{Ending, FinalCheck};
use crate::order::Order;
use crate::report::{Baseline, BaselineCore};
use crate::runners::Runners;
use crate::timers::Timers;
use crate::trace_reader::TraceReader;
use crate::{Error, Settings};

#[derive(Debug)]
pub(crate) struct Mix {
    splitter: Splitter,
    /// One for each runner.
    schemes: Vec<Interleaving>,
    /// All cores on a memory with no protection.
    together: Unprotected,
    /// Each core alone on one.
    alone: Vec<Unprotected>,
    /// Whether a core whose trace ends starts it again, so that none of it can be forgotten.
    repeats: bool,
}

#[derive(Debug)]
struct Unprotected {
    interleaving: Interleaving,
    timer: Timer,
}

impl Mix {
    pub(crate) fn new(
        trace: Trace,
        settings: &Settings,
        configs: &[Config],
        timers: &Timers,
    ) -> Result<Self, Error> {
        let cores = trace.core_count();
        let reader = TraceReader::new(trace, settings)?;
        let limit = settings.limit.filter(|_| settings.is_per_core);
        let quota = limit.map(|limit| Quota { warmup: settings.warmup, limit });
        let interleaving = |cores: Range<usize>| -> Result<_, Error> {
            let filter = AccessFilter::new(&reader.trace, cores.clone(), settings, configs)?;
            Ok(Interleaving::new(cores, filter, &reader.clock, quota))
        };
        let unprotected = |cores: Range<usize>| -> Result<_, Error> {
            let timer = timers.unprotected(configs, cores.len());
            Ok(Unprotected { interleaving: interleaving(cores)?, timer })
        };
        Ok(Self {
            schemes: configs.iter().map(|_| interleaving(0..cores)).collect::<Result<_, _>>()?,
            together: unprotected(0..cores)?,
            alone: (0..cores).map(|core| unprotected(core..core + 1)).collect::<Result<_, _>>()?,
            splitter: Splitter::new(reader),
            repeats: quota.is_some(),
        })
    }

    /// The interleavings of all cores.
    fn mixes(&self) -> impl Iterator<Item = &Interleaving> {
        self.schemes.iter().chain([&self.together.interleaving])
    }

    fn all(&self) -> impl Iterator<Item = &Interleaving> {
        self.mixes().chain(self.alone.iter().map(|alone| &alone.interleaving))
    }

    /// Lets each interleaving play on in what has been read, and says whether all are done.
    fn play(&mut self, runners: &mut Runners) -> Result<bool, Error> {
        let requests = runners.requests_per_round();
        let spools = &self.splitter.cores;
        let schemes = self.schemes.iter_mut().zip(&mut runners.all);
        runners.threads.each_beside(
            schemes,
            |(interleaving, runner)| interleaving.play(*runner, spools, requests),
            || {
                for Unprotected { interleaving, timer } in
                    iter::once(&mut self.together).chain(&mut self.alone)
                {
                    interleaving.play(timer, spools, requests);
                }
            },
        );
        runners.check_runners(&self.splitter.reader)?;
        let unprotected =
            iter::once(&mut self.together).chain(&mut self.alone).map(|run| &mut run.interleaving);
        // Most failures come to every interleaving, and one report of them is enough.
        let failures: Vec<_> =
            unprotected.chain(&mut self.schemes).filter_map(Interleaving::take_failure).collect();
        if let Some(failure) = failures.into_iter().next() {
            return Err(failure.explain(&self.splitter.reader));
        }
        if !self.repeats {
            for core in 0..self.splitter.cores.len() {
                let needed =
                    self.all().filter_map(|interleaving| interleaving.next_chunk_of(core)).min();
                self.splitter.cores[core].spool.forget_before(needed.unwrap_or(u64::MAX));
            }
        }
        Ok(self.all().all(|interleaving| interleaving.stop == Stop::Done))
    }

    /// The cores whose next accesses are waited for. A core alone could run far ahead of the mixes, so
    /// it makes do with what is read for them until they are done.
    fn wanted_cores(&self) -> Vec<usize> {
        let mut wanted: Vec<_> = if self.mixes().all(|mix| mix.stop == Stop::Done) {
            self.all().filter_map(Interleaving::waits_for).collect()
        } else {
            self.mixes().filter_map(Interleaving::waits_for).collect()
        };
        wanted.sort_unstable();
        wanted.dedup();
        wanted
    }

    fn host_bytes(&self) -> u64 {
        let filters: u64 = self.all().map(|interleaving| interleaving.filter.host_bytes()).sum();
        filters + self.splitter.host_bytes()
    }
}

impl Order for Mix {
    fn step(&mut self, runners: &mut Runners) -> Result<bool, Error> {
        for core in self.wanted_cores() {
            self.splitter.read_more(core)?;
        }
        let is_done = self.play(runners)?;
        runners.check_budget(&self.splitter.reader, self.host_bytes())?;
        Ok(!is_done)
    }

    fn catch_up(&mut self, runners: &mut Runners) -> Result<Vec<Baseline>, Error> {
        self.splitter.stop();
        let mut is_caught_up = self.all().all(|interleaving| interleaving.stop == Stop::Done);
        while !is_caught_up
            && runners.check_budget(&self.splitter.reader, self.host_bytes()).is_ok()
        {
            is_caught_up = self.play(runners)?;
        }
        let together = &self.together;
        let baseline = |scheme: &Interleaving| {
            // Runs that have come to different places have no cycles to compare with.
            let are_alike = is_caught_up && scheme.measured().eq(together.interleaving.measured());
            let cycles = |run: &Unprotected| if are_alike { run.timer.cycles() } else { 0 };
            let core = |(measured, alone)| BaselineCore { measured, cycles_alone: cycles(alone) };
            Baseline {
                cycles: cycles(together),
                cores: scheme.measured().zip(&self.alone).map(core).collect(),
                samples: if are_alike { together.timer.samples() } else { Vec::new() },
            }
        };
        Ok(self.schemes.iter().map(baseline).collect())
    }

    fn check(&mut self, runners: &mut Runners, is_complete: bool) -> Result<Ending, Error> {
        let mut first_ending = None;
        for scheme in 0..self.schemes.len() {
            let other_bytes = self.host_bytes() - self.schemes[scheme].filter.host_bytes();
            let reader = &self.splitter.reader;
            let schemes = scheme..scheme + 1;
            let check = FinalCheck { runners, schemes, reader, other_bytes, is_complete };
            let ending = check.run(&mut self.schemes[scheme].filter)?;
            first_ending.get_or_insert(ending);
        }
        Ok(first_ending.unwrap_or_default())
    }

    fn reader(&self) -> &TraceReader {
        &self.splitter.reader
    }

    /// That of the first scheme.
    fn filter(&self) -> &AccessFilter {
        &self.schemes.first().unwrap_or(&self.together.interleaving).filter
    }
}
