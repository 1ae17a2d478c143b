//! Running every scheme within the host's threads and memory.

use std::io;
use std::ops::Range;
use std::time::Instant;

use rayon::{ThreadPool, ThreadPoolBuilder};

use sealmem_engine::{Backend, Config, PAGE_BYTES};
use sealmem_timing::Timer;

use crate::pipeline::Pipeline;
use crate::request_batch::{BatchRing, RequestBatch};
use crate::runner::SchemeRunner;
use crate::timers::Timers;
use crate::trace_reader::TraceReader;
use crate::{Error, Host, Settings};

/// A batch should stay in the host's nearer caches. Its length does not depend on the threads, since a run that fails
/// has figures up to the end of one.
const MOST_REQUESTS: usize = 1024;
/// The threads wait for each other only at the end of a round, and the caller can stop only then. A round of one scheme
/// has up to so many batches. With more schemes it has fewer, so that it takes about as long.
const MOST_BATCHES: usize = 64;
const FEWEST_BATCHES: usize = 4;
/// With several threads, a memory may be so many batches ahead of its timer and its checks.
const BATCHES_AHEAD: usize = 4;
/// And the trace may be read so far ahead of the slowest scheme.
const BATCHES_READ_AHEAD: usize = 8;
/// Each scheme has a memory, a timer and checks to run, and the trace and the baseline's timer are two more stages.
const STAGES_PER_SCHEME: usize = 3;
/// The shortest batch, which is used when the budget of host memory is nearly spent.
const FEWEST_REQUESTS: usize = 16;
/// What one write may add to a store: new pages for its data, its tag and its counter, and a page table.
const BYTES_PER_REQUEST: u64 = 4 * PAGE_BYTES;

#[derive(Debug)]
pub(crate) struct Runners {
    pub(crate) all: Vec<SchemeRunner>,
    pub(crate) threads: Threads,
    batches: BatchRing,
    batches_per_round: usize,
    max_memory_bytes: u64,
    /// What the metadata caches may come to take of that.
    cache_bytes: u64,
    /// What was left of the budget when it was last checked.
    spare_bytes: u64,
    pub(crate) backend: Backend,
}

/// The threads beside the caller's, or `None` if all work stays on the caller's.
#[derive(Debug)]
pub(crate) struct Threads(Option<ThreadPool>);

impl Threads {
    /// Does `job` on each of `items`, and `other_work` beside them.
    pub(crate) fn each_beside<I: Send>(
        &self,
        items: impl Iterator<Item = I>,
        job: impl Fn(&mut I) + Sync,
        mut other_work: impl FnMut() + Send,
    ) {
        let job = &job;
        let mut pipeline = Pipeline::new(1);
        for mut item in items {
            pipeline.stage(&[], move |_| job(&mut item));
        }
        pipeline.stage(&[], |_| other_work());
        pipeline.run(self.0.as_ref());
    }
}

impl Runners {
    pub(crate) fn new(
        settings: &Settings,
        configs: Vec<Config>,
        timers: Option<&Timers>,
    ) -> Result<Self, Error> {
        // The reference memory has a store too.
        let max_memory_bytes = settings.max_memory_bytes_for(configs.len() + 1);
        let cache_bytes = configs.iter().map(host_bytes_of_caches).sum();
        if cache_bytes > max_memory_bytes {
            return Err(Error::Budget { max_memory_bytes, accesses: 0 });
        }
        let jobs = settings.jobs().min(STAGES_PER_SCHEME * configs.len() + 2);
        let (ahead, read_ahead) =
            if jobs > 1 { (BATCHES_AHEAD, BATCHES_READ_AHEAD) } else { (1, 1) };
        let is_tapped = timers.is_some_and(|timers| timers.tap.is_some());
        // A tap holds the transfers of a round until the caller takes them.
        let batches_per_round =
            if is_tapped { 1 } else { (MOST_BATCHES / configs.len().max(1)).max(FEWEST_BATCHES) };
        let runners = configs.into_iter().map(|config| {
            let timer = timers.map(|timers| timers.of_scheme(&config));
            SchemeRunner::new(
                config,
                settings.seeded_keys(),
                timer,
                is_tapped,
                settings.times_recovery,
                ahead,
            )
        });
        let all = runners.collect::<Result<Vec<_>, _>>()?;
        let pool = (jobs > 1).then(|| ThreadPoolBuilder::new().num_threads(jobs - 1).build());
        let pool = pool.transpose().map_err(|error| Error::Host(io::Error::other(error)))?;
        let backend = Backend::chosen().map_err(sealmem_engine::Error::from)?;
        let spare_bytes = max_memory_bytes - cache_bytes;
        Ok(Self {
            all,
            threads: Threads(pool),
            batches: BatchRing::new(read_ahead),
            batches_per_round,
            max_memory_bytes,
            cache_bytes,
            spare_bytes,
            backend,
        })
    }

    /// How many requests a round may have. The budget is checked between rounds, so they get shorter as it runs out.
    pub(crate) fn requests_per_round(&self) -> usize {
        let stores = self.all.len() as u64 + 1;
        let affordable = self.spare_bytes / (stores * BYTES_PER_REQUEST);
        affordable.clamp(FEWEST_REQUESTS as u64, (self.batches_per_round * MOST_REQUESTS) as u64)
            as usize
    }

    /// Plays one round on the runners of `schemes`, and on any `baseline`. `fill` replaces a batch with about so many
    /// requests, and says whether more may follow in this round.
    pub(crate) fn play_round(
        &mut self,
        schemes: Range<usize>,
        baseline: Option<&mut Timer>,
        mut fill: impl FnMut(&mut RequestBatch, usize) -> bool + Send,
    ) {
        let requests = self.requests_per_round();
        let per_batch = requests.min(MOST_REQUESTS);
        let batches = &self.batches;
        let backend = self.backend;
        let mut pipeline = Pipeline::new(requests / per_batch);
        let source = pipeline.source(|number| fill(&mut batches.get_mut(number), per_batch));
        if let Some(timer) = baseline {
            let stage = pipeline.stage(&[source], move |number| {
                backend.run(
                    #[inline(always)]
                    || batches.get(number).play_unprotected(timer),
                );
            });
            pipeline.share_buffers(source, stage, batches.len());
        }
        for runner in &mut self.all[schemes] {
            runner.add_stages(&mut pipeline, source, batches);
        }
        pipeline.run(self.threads.0.as_ref());
        self.all.iter_mut().for_each(SchemeRunner::stop_if_failed);
    }

    /// Fails if a runner has, for a reason that is not its scheme's.
    pub(crate) fn check_runners(&mut self, reader: &TraceReader) -> Result<(), Error> {
        match self.all.iter_mut().find_map(|runner| runner.take_error()) {
            Some((moment, error @ sealmem_engine::Error::OutOfRange { .. })) => {
                let problem = format!(
                    "{moment}, {error}, nor clear of the metadata after it; use --map auto, or move \
                     memory.base"
                );
                return Err(Error::Unplayable { place: reader.trace.name().to_owned(), problem });
            }
            Some((_, sealmem_engine::Error::Store { source, .. })) => {
                return Err(Error::Host(source));
            }
            Some((_, error)) => return Err(error.into()),
            None => {}
        }
        Ok(())
    }

    /// Fails if the runners and `other_bytes` together pass the budget of host memory.
    pub(crate) fn check_budget(
        &mut self,
        reader: &TraceReader,
        other_bytes: u64,
    ) -> Result<(), Error> {
        let stores: u64 = self.all.iter().map(SchemeRunner::host_bytes).sum();
        let used_bytes = self.cache_bytes + stores + other_bytes;
        self.spare_bytes = self.max_memory_bytes.saturating_sub(used_bytes);
        if used_bytes > self.max_memory_bytes {
            return Err(Error::Budget {
                max_memory_bytes: self.max_memory_bytes,
                accesses: reader.used.accesses,
            });
        }
        Ok(())
    }

    pub(crate) fn host(&self, started: Instant) -> Host {
        Host { backend: self.backend.name(), seconds: started.elapsed().as_secs_f64() }
    }
}

/// A cached node takes three lines of the host's, in a list that doubles, and every way takes a word or two.
fn host_bytes_of_caches(config: &Config) -> u64 {
    let Ok(layout) = config.layout() else { return 0 };
    let mac_cache_bytes =
        if layout.has_mac_lines() { 2 * config.mac_cache_bytes.min(layout.mac_bytes()) } else { 0 };
    let Some(design) = layout.design() else { return mac_cache_bytes };
    let nodes = design.geometry.stored_levels().iter().map(|level| level.bytes()).sum();
    6 * design.caches.bytes().min(nodes) + design.caches.bytes() / 4 + mac_cache_bytes
}
