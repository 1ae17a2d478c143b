//! A scheme inside another simulator, which keeps the time.

mod step;

use sealmem_engine::{
    Config, Direction, Error, Graph, LINE_BYTES, LineAddr, SecureMemory, SparseStore,
};

pub use self::step::{Step, StepKind};
use crate::counts::Counts;
use crate::{Run, Settings};

/// The security engine of a memory controller, for a simulator such as gem5 or Ramulator: the host.
///
/// The host submits each request that leaves its last cache, and gets the [`Step`]s that serving it takes.
/// It starts a step when all that the step waits for have ended, and decides how long each lasts. It supplies no data.
///
/// ```
/// use sealmem_replay::engine::{Direction, Scheme};
/// use sealmem_replay::{SecurityEngine, Settings, StepKind};
///
/// let mut settings = Settings::new();
/// settings.set("machine", "sgx")?;
/// let mut engine = SecurityEngine::new(settings.config(&Scheme::sgx())?)?;
///
/// // With a cold cache, a read fetches its data, its MAC and four nodes of the tree.
/// let steps = engine.submit(Direction::Read, 0x1000)?;
/// assert_eq!(steps.iter().filter(|step| step.kind == StepKind::Read).count(), 6);
/// assert_eq!(engine.counters().traffic.tree_reads, 4);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct SecurityEngine {
    memory: SecureMemory<SparseStore, (Counts, Graph)>,
}

impl SecurityEngine {
    /// An engine whose caches are empty, over a memory that was never written.
    ///
    /// # Errors
    /// If `config` cannot work.
    pub fn new(config: Config) -> Result<Self, Error> {
        // Nothing here is secret, and fixed keys make every run the same.
        let builder = SecureMemory::builder(config).keys(Settings::new().seeded_keys());
        Ok(Self { memory: builder.observer((Counts::default(), Graph::new())).build()? })
    }

    /// Serves a request for the line that holds `address`, and returns its steps. The first is the
    /// [`Request`](StepKind::Request), one is the [`Answer`](StepKind::Answer), and each comes after all that it waits for.
    ///
    /// # Errors
    /// If the memory does not serve that address, which changes nothing, or if a counter is exhausted, which locks the engine.
    pub fn submit(&mut self, direction: Direction, address: u64) -> Result<Vec<Step>, Error> {
        let address = LineAddr::containing(address).address();
        let mut data = [0; LINE_BYTES];
        let served = match direction {
            Direction::Read => self.memory.read(address, &mut data),
            Direction::Write => self.memory.write(address, &data),
        };
        self.take_steps(served)
    }

    /// Says that the program waits until its earlier writes are persistent, and returns the steps that this adds. Only a scheme that
    /// gathers writes into epochs has any. The fence ends when every earlier write has its answer and every
    /// [`EpochEnd`](StepKind::EpochEnd) has ended.
    ///
    /// # Errors
    /// If the engine is locked, or becomes so.
    pub fn fence(&mut self) -> Result<Vec<Step>, Error> {
        let served = self.memory.fence();
        self.take_steps(served)
    }

    /// The figures that a replay gives, apart from those that need time, since the last [reset](Self::reset_counters).
    /// A failure is the error of its call and not one of these, and `changes` is empty, since the engine has no settings.
    pub fn counters(&self) -> Run {
        Run::new(&self.memory, &self.memory.observer().0, 0)
    }

    /// One whole number among the [counters](Self::counters), by its path in their JSON, such as
    /// `traffic.tree_reads` or `levels.0.cache.misses`.
    pub fn counter(&self, path: &str) -> Option<u64> {
        let pointer = format!("/{}", path.replace('.', "/"));
        serde_json::json!(self.counters()).pointer(&pointer)?.as_u64()
    }

    /// Ends a warm-up: the counters return to zero, and the caches and the memory stay as they are.
    pub fn reset_counters(&mut self) {
        self.memory.observer_mut().0 = Counts::default();
    }

    /// Those of a request that failed are dropped, so that they do not pass for the next one's.
    fn take_steps(&mut self, served: Result<(), Error>) -> Result<Vec<Step>, Error> {
        let graph = self.memory.observer_mut().1.take();
        served.map(|()| Step::all_of(graph))
    }
}
