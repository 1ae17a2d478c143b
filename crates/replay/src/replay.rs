//! A replay from its start to its report.

use std::time::Instant;

use sealmem_engine::{Config, PoweredOff, SparseStore};
use sealmem_timing::{Tap, TapClock, Transfer};
use sealmem_trace::{Access, Trace};

use crate::lockstep::Lockstep;
use crate::mix::Mix;
use crate::order::Order;
use crate::report::Baseline;
use crate::runner::SchemeRunner;
use crate::runners::Runners;
use crate::timers::Timers;
use crate::{Error, Report, Settings, Setup, notes};

/// A trace on its way through one memory for each scheme.
///
/// [`run`](Self::run) plays it all. To show progress, stop early or tamper on the way, call
/// [`step`](Self::step) and then [`finish`](Self::finish):
///
/// ```
/// use sealmem_engine::LineAddr;
/// use sealmem_replay::{Replay, Settings};
/// use sealmem_trace::Pattern;
///
/// let mut settings = Settings::new();
/// settings.set("scheme", "none,sgx")?.set("workload.read_fraction", 0)?.set("limit", 100)?;
/// let mut replay = Replay::new(settings.workload(Pattern::Sequential)?, &settings)?;
/// while replay.step()? {}
///
/// for store in replay.stores_mut() {
///     store.get_mut(LineAddr::containing(0x40))?.as_bytes_mut()[0] ^= 1;
/// }
/// let report = replay.finish()?;
/// assert_eq!((report.runs[0].mismatches, report.runs[0].violations), (1, 0));
/// assert_eq!((report.runs[1].mismatches, report.runs[1].violations), (0, 1));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct Replay {
    setup: Setup,
    order: Box<dyn Order>,
    runners: Runners,
    progress: Progress,
    started: Instant,
}

#[derive(Debug)]
enum Progress {
    Playing,
    AllPlayed,
    Finished(Box<Report>),
}

impl Replay {
    /// Makes the memories. It takes the same time for any size.
    ///
    /// # Errors
    /// If the settings cannot work, or the back end that was asked for cannot run here.
    pub fn new(trace: Trace, settings: &Settings) -> Result<Self, Error> {
        Self::of_configs(trace, settings, settings.configs()?, false)
    }

    /// As [`new`](Self::new), but keeps each scheme's bus traffic until it is [taken](Self::take_traffic).
    ///
    /// ```
    /// use sealmem_replay::{Replay, Settings};
    /// use sealmem_trace::Trace;
    ///
    /// let trace = Trace::from_reader("example", &b"W 0x40\nR 0x40\n"[..], None)?;
    /// let mut replay = Replay::keeping_traffic(trace, &Settings::new())?;
    /// while replay.step()? {}
    /// let reported = replay.finish()?.runs[0].traffic.total();
    /// assert_eq!(replay.take_traffic()[0].len() as u64, reported);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// As for [`new`](Self::new).
    pub fn keeping_traffic(trace: Trace, settings: &Settings) -> Result<Self, Error> {
        Self::of_configs(trace, settings, settings.configs()?, true)
    }

    /// As [`new`](Self::new), but for one of the [`configs`](Settings::configs) of `settings` alone.
    ///
    /// # Errors
    /// As for [`new`](Self::new).
    pub fn of_config(trace: Trace, settings: &Settings, config: Config) -> Result<Self, Error> {
        Self::of_configs(trace, settings, vec![config], false)
    }

    fn of_configs(
        trace: Trace,
        settings: &Settings,
        configs: Vec<Config>,
        is_tapped: bool,
    ) -> Result<Self, Error> {
        let started = Instant::now();
        let model = settings.model_for(&trace);
        let setup = Setup::of(settings, &model);
        let clock = if settings.is_timed { TapClock::Modelled } else { TapClock::Unstalled };
        // A tap needs a timer even if time is not modelled.
        let timers = (settings.is_timed || is_tapped)
            .then(|| Timers::new(&trace, settings, model, is_tapped.then_some(clock)));
        let order: Box<dyn Order> = match &timers {
            Some(timers) if timers.cores > 1 => {
                Box::new(Mix::new(trace, settings, &configs, timers)?)
            }
            _ => Box::new(Lockstep::new(trace, settings, &configs, timers.as_ref())?),
        };
        let runners = Runners::new(settings, configs, timers.as_ref())?;
        Ok(Self { setup, order, runners, progress: Progress::Playing, started })
    }

    /// Plays the whole trace and reports.
    ///
    /// # Errors
    /// As for [`step`](Self::step) and [`finish`](Self::finish).
    pub fn run(mut self) -> Result<Report, Error> {
        while self.step()? {}
        self.finish()
    }

    /// Plays up to 65,536 requests, and says whether there may be more.
    ///
    /// # Errors
    /// If the trace cannot be read or does not fit the memory, or the host's memory runs out.
    /// [`finish`](Self::finish) can still report on what came before a fault of the trace, or before the
    /// budget of memory was spent.
    pub fn step(&mut self) -> Result<bool, Error> {
        if matches!(self.progress, Progress::Playing) && !self.order.step(&mut self.runners)? {
            self.progress = Progress::AllPlayed;
        }
        Ok(matches!(self.progress, Progress::Playing))
    }

    /// Ends the replay where it is. Outside the figures, it flushes every cache and reads back all
    /// that was written. A second call gives the same report.
    ///
    /// # Errors
    /// If the trace had no access to play, or the host's memory runs out.
    pub fn finish(&mut self) -> Result<Report, Error> {
        if let Progress::Finished(report) = &self.progress {
            return Ok(Report::clone(report));
        }
        let is_complete = matches!(self.progress, Progress::AllPlayed);
        if is_complete {
            self.order.reader().check_not_empty()?;
        }
        let baselines = self.order.catch_up(&mut self.runners)?;
        let measured = baselines.first().map(Baseline::measured).unwrap_or_default();
        let mut runs = Vec::new();
        for (runner, baseline) in self.runners.all.iter_mut().zip(&baselines) {
            runs.push(runner.measure(baseline, self.setup.timing.as_ref()));
        }
        self.runners.all.iter_mut().filter_map(SchemeRunner::tap_mut).for_each(Tap::close);

        let filter = self.order.filter();
        let llc = filter.llc_use();
        let private_caches = filter.private_cache_use();
        let unprotected_lines = filter.counts.unprotected_lines;
        let ending = self.order.check(&mut self.runners, is_complete)?;
        for (runner, run) in self.runners.all.iter().zip(&mut runs) {
            runner.report_checks(run);
        }

        let reader = self.order.reader();
        let mut report = Report {
            schema: Report::SCHEMA,
            complete: is_complete,
            trace: reader.used.clone(),
            setup: self.setup.clone(),
            differences: Default::default(),
            measured_accesses: measured.accesses,
            measured_instructions: (reader.clock.instructions > 0).then_some(measured.instructions),
            llc: llc.map(|llc| llc.ending(ending.dirty_lines)),
            private_caches,
            pages: self.order.filter().pages(),
            unprotected_lines,
            lines_read_back: ending.lines_read_back,
            notes: Vec::new(),
            warnings: Vec::new(),
            host: self.runners.host(self.started),
            runs,
        };
        report.compare_runs();
        notes::add(&mut report, reader);
        self.progress = Progress::Finished(Box::new(report.clone()));
        Ok(report)
    }

    /// For each scheme, the lines that have crossed its bus since the last call, if they are
    /// [kept](Self::keeping_traffic). Call it after each [`step`](Self::step) and after
    /// [`finish`](Self::finish).
    ///
    /// They are those that the report counts, data and metadata, in the order of their times. A time is
    /// the cycle of the core, from the first measured request, at which the model hands the line to memory.
    /// With timing off it is that at which the request arrived, with no stall.
    pub fn take_traffic(&mut self) -> Vec<Vec<Access>> {
        let accesses = |all: Vec<Transfer>| all.iter().map(|transfer| transfer.access).collect();
        self.take_transfers().into_iter().map(accesses).collect()
    }

    /// As [`take_traffic`](Self::take_traffic), with what each line holds and waits for.
    pub fn take_transfers(&mut self) -> Vec<Vec<Transfer>> {
        self.runners
            .all
            .iter_mut()
            .map(|runner| runner.tap_mut().map(Tap::take).unwrap_or_default())
            .collect()
    }

    /// How many accesses have been read from the trace.
    pub fn accesses(&self) -> u64 {
        self.order.reader().used.accesses
    }

    /// How many it will read in all, if that is known.
    pub fn total_accesses(&self) -> Option<u64> {
        self.order.reader().total_accesses()
    }

    /// The untrusted store of each scheme, as an adversary has it.
    pub fn stores_mut(&mut self) -> impl Iterator<Item = &mut SparseStore> {
        self.runners.all.iter_mut().map(SchemeRunner::store_mut)
    }

    /// Flushes each scheme's memory and cuts its power, so that it can be [dumped](sealmem_engine::DumpDir).
    pub fn shut_down(self) -> impl Iterator<Item = PoweredOff> {
        self.runners.all.into_iter().map(SchemeRunner::shut_down)
    }
}
