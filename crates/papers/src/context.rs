//! What the experiments share: their traces, their scale, and replaying.

use std::fmt;
use std::io::Cursor;
use std::path::PathBuf;

use rayon::prelude::*;
use sealmem_replay::{Replay, Report, Run, Settings};
use sealmem_trace::{Chunk, Clock, Kind, Level, Pattern, Sharing, Trace};

use crate::Error;
use crate::results::Results;

const SORT: &[u8] = include_bytes!("sort.lackey.xz");
/// The most accesses that one core plays, so that a folder of long traces still ends.
const MOST_ACCESSES: u64 = 5_000_000;
/// The most accesses of a quick replay, on all its cores together.
const MOST_ACCESSES_WHEN_QUICK: u64 = 20_000;

/// The context that experiments run in: their traces, their scale, and when to stop.
pub struct Context {
    /// The user's own traces.
    pub(super) traces: Vec<Load>,
    is_quick: bool,
    warnings: Vec<String>,
    should_stop: Box<dyn Fn() -> bool + Send + Sync>,
    pub(super) worker_command: Option<(PathBuf, Vec<String>)>,
}

/// A machine on which the first half of each trace warms the caches, and the second is measured.
#[derive(Clone, Debug)]
pub(super) struct WarmSetup {
    /// Such as `machine=sgx scheme=none,sgx`.
    pub(super) keys: String,
    /// Further keys for a CPU-level trace. A memory-level one has been through caches already.
    pub(super) private_caches: &'static str,
    /// Each core runs a copy of the trace, as a process of its own.
    pub(super) cores: u64,
    /// The most that each core plays of a CPU-level trace, warm-up included.
    pub(super) most_cpu_accesses: u64,
    /// The same for a memory-level trace.
    pub(super) most_memory_accesses: u64,
}

impl WarmSetup {
    pub(super) fn one_core(keys: &str) -> Self {
        Self {
            keys: keys.to_owned(),
            private_caches: "",
            cores: 1,
            most_cpu_accesses: MOST_ACCESSES,
            most_memory_accesses: MOST_ACCESSES,
        }
    }

    /// The same set-up with more keys, which override its own.
    pub(super) fn with(&self, keys: &str) -> Self {
        Self { keys: format!("{} {keys}", self.keys), ..self.clone() }
    }
}

/// What an experiment replays.
#[derive(Clone, Debug)]
pub(super) enum Load {
    File(PathBuf),
    Workload(Pattern),
    /// The recorded run of `sort`.
    Sort,
    Text(String),
}

impl Load {
    pub(super) fn name(&self) -> String {
        match self {
            Self::File(path) => path.file_name().unwrap_or_default().to_string_lossy().into_owned(),
            Self::Workload(pattern) => pattern.to_string(),
            Self::Sort => "sort".to_owned(),
            Self::Text(_) => "a few requests".to_owned(),
        }
    }

    pub(super) fn open(&self, settings: &Settings) -> Result<Trace, Error> {
        Ok(match self {
            Self::File(path) => Trace::open(path, None)?,
            Self::Workload(pattern) => settings.workload(*pattern)?,
            Self::Sort => Trace::from_reader("sort", SORT, None)?,
            Self::Text(text) => Trace::from_reader("requests", Cursor::new(text.clone()), None)?,
        })
    }
}

impl Context {
    /// `traces` run beside or in place of our own workloads. If `is_quick`, the workloads are so small
    /// that the figures mean little.
    ///
    /// # Errors
    /// If a trace cannot be opened or counts no instructions. It is refused now, not minutes in.
    pub fn new(traces: &[PathBuf], is_quick: bool) -> Result<Self, Error> {
        let mut warnings = Vec::new();
        for path in traces {
            if path.exists() && !path.is_file() {
                return Err(Error::Input(format!(
                    "{}: --traces takes files, each of which is read many times; for a folder write DIR/*",
                    path.display()
                )));
            }
            let mut trace = Trace::open(path, None)?;
            let mut first = Chunk::new();
            trace.fill(&mut first)?;
            let has_fetches = trace.level() == Level::Cpu
                && first.accesses().iter().any(|access| access.kind() == Kind::Fetch);
            if trace.clock() != Clock::InstructionGaps && !has_fetches {
                let remedy =
                    "give one that does, such as Ramulator's CPU traces, ChampSim's or lackey's";
                return Err(Error::Input(format!(
                    "{}: it counts no instructions, so it has no time to compare; {remedy}",
                    path.display()
                )));
            }
            for warning in trace.warnings() {
                warnings.push(format!("{}: {warning}", path.display()));
            }
        }
        Ok(Self {
            traces: traces.iter().cloned().map(Load::File).collect(),
            is_quick,
            warnings,
            should_stop: Box::new(|| false),
            worker_command: None,
        })
    }

    /// Experiments poll `should_stop`, and fail soon after it is true.
    pub fn stop_when(self, should_stop: impl Fn() -> bool + Send + Sync + 'static) -> Self {
        Self { should_stop: Box::new(should_stop), ..self }
    }

    /// The MMT and ConstMig experiments start `program` as their workers. Given
    /// `arguments`, it must call `network::apps::serve` on its standard input and output.
    pub fn worker_command(
        self,
        program: PathBuf,
        arguments: impl IntoIterator<Item = impl Into<String>>,
    ) -> Self {
        let arguments = arguments.into_iter().map(Into::into).collect();
        Self { worker_command: Some((program, arguments)), ..self }
    }

    /// What was odd about the traces.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    pub(super) fn is_interrupted(&self) -> bool {
        (self.should_stop)()
    }

    pub(super) fn stop_if_interrupted(&self) -> Result<(), Error> {
        if self.is_interrupted() { Err(Error::Interrupted) } else { Ok(()) }
    }

    /// Chooses between a value for the full experiment and one for the quick one.
    pub(super) fn scale<T>(&self, full: T, quick: T) -> T {
        if self.is_quick { quick } else { full }
    }

    /// `keys` is like `machine=sgx scheme=none,sgx`.
    pub(super) fn settings(keys: &str) -> Result<Settings, Error> {
        let mut settings = Settings::new();
        for (key, value) in keys.split_whitespace().filter_map(|pair| pair.split_once('=')) {
            settings.set(key, value)?;
        }
        Ok(settings)
    }

    /// Replays `load` on one core, and gives a run for each scheme.
    pub(super) fn replay(&self, load: &Load, keys: &str) -> Result<Vec<Run>, Error> {
        let mut settings = Self::settings(keys)?;
        if self.is_quick {
            settings.set("limit", MOST_ACCESSES_WHEN_QUICK.to_string())?;
        }
        self.play(load, load.open(&settings)?, &settings)
    }

    /// Replays `load` after a warm-up, and gives a run for each scheme.
    pub(super) fn replay_warm(&self, load: &Load, setup: &WarmSetup) -> Result<Vec<Run>, Error> {
        let mut trace = load.open(&Self::settings(&setup.keys)?)?;
        let is_cpu_level = trace.level() == Level::Cpu;
        let caches = if is_cpu_level { setup.private_caches } else { "" };
        let most = if is_cpu_level { setup.most_cpu_accesses } else { setup.most_memory_accesses };
        let most = self.scale(most, MOST_ACCESSES_WHEN_QUICK / setup.cores);
        let accesses = self.count_accesses(&mut trace, most)?;
        let warmup = accesses / 2;
        let limit = (accesses - warmup).max(1);
        let per_core = setup.cores > 1;
        let keys =
            format!("{} {caches} warmup={warmup} limit={limit} per_core={per_core}", setup.keys);

        let mut copies = Vec::new();
        for core in 0..setup.cores {
            // Copies of a built-in program each get their own random keys.
            copies.push(load.open(&Self::settings(&format!("{keys} seed={core}"))?)?);
        }
        self.play(load, Trace::from_cores(copies, Sharing::Processes)?, &Self::settings(&keys)?)
    }

    /// Replays each of `loads` after a warm-up, on all of the host's threads.
    pub(super) fn replay_each(&self, loads: &[Load], setup: &WarmSetup) -> Result<Results, Error> {
        let setup = setup.with("jobs=1");
        let runs = loads.par_iter().with_max_len(1).map(|load| self.replay_warm(load, &setup));
        Ok(Results {
            names: loads.iter().map(Load::name).collect(),
            runs: runs.collect::<Result<_, _>>()?,
        })
    }

    /// How many accesses `trace` has, or `most` if it has more.
    fn count_accesses(&self, trace: &mut Trace, most: u64) -> Result<u64, Error> {
        let mut chunk = Chunk::new();
        let mut count = 0;
        while count < most && trace.fill(&mut chunk)? {
            self.stop_if_interrupted()?;
            let accesses = chunk.accesses().iter().filter(|access| access.kind().moves_data());
            count += accesses.count() as u64;
        }
        Ok(count.min(most))
    }

    /// Any alarm or wrong read fails the experiment.
    fn play(&self, load: &Load, trace: Trace, settings: &Settings) -> Result<Vec<Run>, Error> {
        let mut replay = Replay::new(trace, settings)?;
        while replay.step()? {
            self.stop_if_interrupted()?;
        }
        let Report { runs, .. } = replay.finish()?;
        for run in &runs {
            if let Some(failure) = &run.failure {
                let problem = format!("{} on {}: {failure}", run.scheme, load.name());
                return Err(Error::CheckFailed(problem));
            }
        }
        Ok(runs)
    }
}

impl fmt::Debug for Context {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Context")
            .field("traces", &self.traces)
            .field("is_quick", &self.is_quick)
            .field("worker_command", &self.worker_command)
            .finish_non_exhaustive()
    }
}
