//! Doing the runs of a plan that are not done yet.

use std::any::Any;
use std::io;
use std::panic::{self, AssertUnwindSafe};
use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use rayon::ThreadPoolBuilder;
use sealmem_replay::{Replay, Report};
use serde_json::json;

use super::folder::{Folder, SavedRun};
use super::manifest::{Job, Manifest};
use super::snapshot::Snapshot;
use super::{Error, Plan, Shard, build_id};

/// A [`Plan`] and the folder for its results.
///
/// A result is kept until its trace's content, one of its settings, its scheme or the
/// [build](Self::build_id) of the program changes. A scheme's parts, declaration and policy are compared
/// as `Debug` prints them. A run that failed is tried again. Any number of processes may share the folder.
#[derive(Clone, Debug)]
#[must_use]
pub struct Sweep<'a> {
    plan: &'a Plan,
    folder: Folder,
    shard: Shard,
    jobs: usize,
    max_memory_bytes: u64,
    build: Option<String>,
}

/// How far a sweep has come.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Progress {
    /// The runs that are kept, done or failed.
    pub settled: usize,
    /// All runs of its shard.
    pub runs: usize,
}

/// What came of a sweep's shard.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Tally {
    /// All of its runs. Those that are not counted below were stopped.
    pub runs: usize,
    /// Those that were done now.
    pub done: usize,
    /// How many of them replaced a result whose trace, scheme or build had changed.
    pub redone: usize,
    /// How many of those another [build](Sweep::build_id) had made.
    pub from_other_builds: usize,
    /// Those whose results were there already.
    pub kept: usize,
    /// How many of the results, done or kept, have a violation or a mismatch.
    pub violated: usize,
    /// Results of the folder's last plan that this one has no use for. They stay, but are not merged.
    pub set_aside: usize,
    /// Those that gave no result, in the order of the plan.
    pub failed: Vec<Failed>,
}

/// A run that gave no result.
#[derive(Debug)]
#[non_exhaustive]
pub struct Failed {
    /// Why, in words.
    pub reason: String,
    /// Whether the trace or a setting is at fault, and not the host.
    pub is_bad_input: bool,
    order: usize,
}

impl<'a> Sweep<'a> {
    /// All of `plan`, with the threads and the budget of host memory that its settings give.
    pub fn new(plan: &'a Plan, folder: &Path) -> Self {
        Self {
            plan,
            folder: Folder(folder.to_owned()),
            shard: Shard::ALL,
            jobs: plan.settings.jobs(),
            max_memory_bytes: plan.settings.max_memory_bytes(),
            build: None,
        }
    }

    /// Only this part of it.
    pub fn shard(self, shard: Shard) -> Self {
        Self { shard, ..self }
    }

    /// So many runs at once.
    pub fn jobs(self, jobs: usize) -> Self {
        Self { jobs: jobs.max(1), ..self }
    }

    /// The budget of host memory, of which each of those gets an equal share.
    pub fn max_memory_bytes(self, max_memory_bytes: u64) -> Self {
        Self { max_memory_bytes, ..self }
    }

    /// Names the code that gives the results. Those of any other name are done again, and are not merged.
    ///
    /// The default is a hash of the running program's file. Give a name of your own if a scheme's code is
    /// loaded from elsewhere, or to keep results across builds that you know to agree.
    pub fn build_id(self, build: &str) -> Self {
        Self { build: Some(build.to_owned()), ..self }
    }

    /// Does what is left to do.
    ///
    /// # Errors
    /// If the folder cannot be used. What was saved before stays.
    pub fn run(&self) -> Result<Tally, Error> {
        self.run_while(|_| true)
    }

    /// As [`run`](Self::run), but asks `goes_on` every few milliseconds, and stops if it says no.
    ///
    /// # Errors
    /// As for [`run`](Self::run).
    pub fn run_while(&self, goes_on: impl Fn(Progress) -> bool + Sync) -> Result<Tally, Error> {
        let build = match &self.build {
            Some(build) => build.clone(),
            None => build_id::of_this_program()?,
        };
        let manifest = Manifest { build: Some(build.clone()), ..self.plan.manifest.clone() };
        let set_aside = self.folder.prepare(&manifest)?;
        let own_jobs = || manifest.jobs().filter(|job| self.shard.has(manifest.index_of(*job)));
        let runs = own_jobs().count();
        let settled = AtomicUsize::new(0);
        let is_over = AtomicBool::new(false);
        let may_go_on = || {
            if !goes_on(Progress { settled: settled.load(Relaxed), runs }) {
                is_over.store(true, Relaxed);
            }
            !is_over.load(Relaxed)
        };
        let threads = self.jobs.min(runs).max(1);
        let workers = Workers {
            plan: self.plan,
            folder: &self.folder,
            manifest: &manifest,
            build,
            max_memory_bytes: self.max_memory_bytes / threads as u64,
            snapshots: self.plan.inputs.iter().map(|_| OnceLock::new()).collect(),
            tally: Mutex::new(Tally { runs, set_aside, ..Tally::default() }),
            may_go_on: &may_go_on,
        };
        let queue = Mutex::new(own_jobs());
        let next_job = || lock(&queue).next();
        let work = || {
            while may_go_on()
                && let Some(job) = next_job()
            {
                workers.run_if_needed(job).inspect_err(|_| is_over.store(true, Relaxed))?;
                settled.fetch_add(1, Relaxed);
            }
            Ok(())
        };
        let pool = ThreadPoolBuilder::new().num_threads(threads).build();
        let pool = pool.map_err(|error| Error::Host(io::Error::other(error)))?;
        pool.broadcast(|_| work()).into_iter().collect::<Result<(), Error>>()?;
        let mut tally = workers.tally.into_inner().unwrap_or_else(PoisonError::into_inner);
        tally.failed.sort_by_key(|failed| failed.order);
        Ok(tally)
    }
}

/// A trace's hashes, unless the sweep was stopped first; or why it cannot be read.
type TakenSnapshot<'a> = Result<Option<Snapshot<'a>>, String>;

/// What the threads of one call share.
struct Workers<'a> {
    plan: &'a Plan,
    folder: &'a Folder,
    manifest: &'a Manifest,
    build: String,
    /// Each thread's share of the budget of host memory.
    max_memory_bytes: u64,
    snapshots: Vec<OnceLock<TakenSnapshot<'a>>>,
    tally: Mutex<Tally>,
    may_go_on: &'a (dyn Fn() -> bool + Sync),
}

impl<'a> Workers<'a> {
    /// Keeps the result of `job` if it is current, and otherwise saves a new one or the reason for none.
    fn run_if_needed(&self, job: Job) -> Result<(), Error> {
        let snapshot = match self.snapshot(job.trace)? {
            Ok(Some(snapshot)) => snapshot,
            Ok(None) => return Ok(()),
            Err(reason) => return self.fail(job, reason.clone(), true),
        };
        let id = self.manifest.id_of(job);
        let earlier = self.folder.run(&id)?;
        if let Some(kept) = &earlier
            && kept.why_stale(self.manifest, job, Some(&snapshot.digest)).is_none()
        {
            let mut tally = lock(&self.tally);
            tally.kept += 1;
            tally.violated += usize::from(kept.failure().is_some());
            return Ok(());
        }
        // A scheme may be the caller's own code. All that a panic can leave half changed is dropped here.
        let played = panic::catch_unwind(AssertUnwindSafe(|| {
            let played = self.play(job, snapshot);
            // This cause comes first, since a parser may blame a changed file's content.
            snapshot.check_unchanged()?;
            played
        }));
        let report = match played {
            Ok(Ok(Some(report))) => report,
            Ok(Ok(None)) => return Ok(()),
            Ok(Err(error)) => return self.fail(job, explain(&error), is_bad_input(&error)),
            Err(panic) => return self.fail(job, explain_panic(&*panic), false),
        };
        let saved = SavedRun {
            digest: snapshot.digest.clone(),
            build: self.build.clone(),
            design: self.manifest.designs.get(job.scheme).cloned(),
            row: report.row(&report.runs[0], report.runs[0].levels.len()),
            report: json!(report),
        };
        self.folder.save_run(&id, &saved)?;
        let mut tally = lock(&self.tally);
        tally.done += 1;
        tally.violated += usize::from(!report.passed());
        if let Some(earlier) = earlier {
            tally.redone += 1;
            tally.from_other_builds += usize::from(earlier.build != self.build);
        }
        Ok(())
    }

    fn fail(&self, job: Job, reason: String, is_bad_input: bool) -> Result<(), Error> {
        self.folder.save_error(&self.manifest.id_of(job), &reason)?;
        let order = self.manifest.index_of(job);
        lock(&self.tally).failed.push(Failed { reason, is_bad_input, order });
        Ok(())
    }

    /// The snapshot of a trace. The first thread to ask reads the trace, and saves its digest in
    /// the folder. If the trace cannot be read, as on a node with a bad mount, earlier results stay
    /// valid.
    fn snapshot(&self, trace: usize) -> Result<&TakenSnapshot<'a>, Error> {
        let input = &self.plan.inputs[trace];
        let mut saved = Ok(());
        let snapshot = self.snapshots[trace].get_or_init(|| {
            let taken = Snapshot::take(input, self.may_go_on).map_err(|error| error.to_string());
            if let Ok(Some(snapshot)) = &taken {
                saved = self.folder.save_digest(&input.name, &snapshot.digest);
            }
            taken
        });
        saved.map(|()| snapshot)
    }

    /// Replays `job`. It gives `None` if the sweep was stopped.
    fn play(
        &self,
        job: Job,
        snapshot: &Snapshot<'_>,
    ) -> Result<Option<Report>, sealmem_replay::Error> {
        let (mut settings, config) = self.plan.resolve(job)?;
        settings.set("jobs", 1)?.set("max_memory", self.max_memory_bytes)?;
        let trace = snapshot.open(&settings)?;
        let mut replay = Replay::of_config(trace, &settings, config)?;
        while replay.step()? {
            if !(self.may_go_on)() {
                return Ok(None);
            }
        }
        replay.finish().map(Some)
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn explain(error: &sealmem_replay::Error) -> String {
    match error {
        sealmem_replay::Error::Budget { max_memory_bytes, .. } => format!(
            "a run needs more than its share of host memory, {:#}; raise --max-memory, or use fewer --jobs",
            sealmem_engine::Size(*max_memory_bytes)
        ),
        _ => error.to_string(),
    }
}

fn explain_panic(panic: &(dyn Any + Send)) -> String {
    let formatted = panic.downcast_ref::<String>().map(String::as_str);
    let message = formatted.or(panic.downcast_ref::<&str>().copied());
    format!("the run panicked: {}", message.unwrap_or("it gave no message"))
}

/// Whether the trace or a setting is at fault, and not the host.
fn is_bad_input(error: &sealmem_replay::Error) -> bool {
    match error {
        sealmem_replay::Error::Trace(error) => error.kind() != sealmem_trace::ErrorKind::Io,
        sealmem_replay::Error::Setting(_) | sealmem_replay::Error::Unplayable { .. } => true,
        _ => false,
    }
}
