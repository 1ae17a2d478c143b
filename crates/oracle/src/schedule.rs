//! Judges the [dataflow controller](sealmem_engine::integrity_tree::dataflow) by choosing its schedule.
//!
//! ```
//! use sealmem_engine::Scheme;
//! use sealmem_oracle::Property;
//! use sealmem_oracle::schedule::Scheduler;
//!
//! let subject = Scheme::named("hmt").unwrap().into();
//! let mut scheduler = Scheduler::new(&subject, Property::Replay, 0).unwrap();
//! assert!(scheduler.try_random(100)?.is_none());
//! assert_eq!(scheduler.interleavings(), 100);
//! # Ok::<(), sealmem_oracle::Error>(())
//! ```
//!
//! The adversary acts between any two steps. The answers must be linearizable, an alarm needs an attack, and some step
//! must be possible while work is left. [`Oracle::check`](crate::Oracle::check) does all this for a scheme that has such a
//! controller.

mod action;
mod exhaustive;
mod history;
mod random;
mod run;
mod shrink;
mod story;

use sealmem_engine::integrity_tree::Geometry;
use sealmem_engine::integrity_tree::dataflow::Capacity;
use sealmem_engine::{PAGE_BYTES, Size};

pub(crate) use self::action::Action;
use self::run::Run;
pub(crate) use self::story::{play, stimulus};
use crate::machine::Harness;
use crate::rng::SeededRng;
use crate::setup::{CACHE_WAYS, MEMORY_SIZE, Setup};
use crate::{Property, Subject, Tally};

/// What a script for the controller has in place of a memory's steps.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Schedule {
    pub(crate) capacity: Capacity,
    pub(crate) actions: Vec<Action>,
}

/// The search of schedules for one property of one subject.
pub struct Scheduler<'a> {
    subject: &'a Subject,
    property: Property,
    rng: SeededRng,
    /// Eight leaves in a binary tree, with a line of cache for each level.
    smallest: Machine,
    /// The machine of the latest random schedules.
    latest: Machine,
    interleavings: u64,
    random_runs: u64,
    tally: Tally,
}

/// One set-up of the subject, with its controller as it starts.
#[derive(Clone)]
struct Machine {
    harness: Harness,
    capacity: Capacity,
    start: Run,
}

impl<'a> Scheduler<'a> {
    /// The properties that a controller can break.
    pub const PROPERTIES: &'static [Property] =
        &[Property::Correct, Property::Spoof, Property::Splice, Property::Replay];

    /// `None` if `subject` cannot run in the controller, or `property` is not among [`PROPERTIES`](Self::PROPERTIES).
    pub fn new(subject: &'a Subject, property: Property, seed: u64) -> Option<Self> {
        if !Self::PROPERTIES.contains(&property) {
            return None;
        }
        let capacity = Capacity { ids: 2, buffers: 2, queue: 2 };
        // With fewer than 64 counters in a leaf, eight leaves cover fewer pages.
        let machines =
            [1, 2, 4, 8].map(|pages| Machine::new(subject, tree(pages, 2, seed), &[1], capacity));
        let machines = machines.into_iter().flatten();
        let smallest =
            machines.min_by_key(|machine| machine.start.geometry().leaves().abs_diff(8))?;
        // Its sequence is apart from those of the other searches.
        let rng = SeededRng::new(seed, !(property as u64));
        let latest = smallest.clone();
        let tally = Tally::default();
        Some(Self {
            subject,
            property,
            rng,
            smallest,
            latest,
            interleavings: 0,
            random_runs: 0,
            tally,
        })
    }

    /// Why no schedule can be tried, if `subject` has a dataflow controller and its settings do not suit that.
    pub fn obstacle(subject: &Subject) -> Option<String> {
        let harness = Harness::new(subject, &Setup::default()).ok()?;
        harness.manifest()?.policy()?.dataflow()?;
        if Scheduler::new(subject, Property::Correct, 0).is_some() {
            return None;
        }
        let refusal = Run::new(&harness, Capacity::default()).err().map(|error| error.to_string());
        Some(refusal.unwrap_or_else(|| "no small tree fits these settings".to_owned()))
    }

    /// How many schedules it has played to their end. Those of [`try_all`](Self::try_all) that end alike count once.
    pub fn interleavings(&self) -> u64 {
        self.interleavings
    }

    /// What those did.
    pub fn tally(&self) -> Tally {
        self.tally
    }

    fn count(&mut self, run: &Run) {
        self.interleavings += 1;
        self.tally += run.tally;
    }
}

impl std::fmt::Debug for Scheduler<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Scheduler").field("property", &self.property).finish_non_exhaustive()
    }
}

fn tree(pages: u64, arity: u64, seed: u64) -> Setup {
    let mut setup = Setup::default();
    setup.seed = seed;
    setup.set(MEMORY_SIZE, Size(pages * PAGE_BYTES));
    setup.set(CACHE_WAYS, 1);
    setup.set("tree.arity", arity);
    setup
}

impl Machine {
    /// A machine whose caches have `lines` lines each, from the leaves up. The last number serves
    /// all higher levels.
    fn new(subject: &Subject, mut setup: Setup, lines: &[u64], capacity: Capacity) -> Option<Self> {
        let mut with_caches = |levels: usize| {
            let sizes =
                (0..levels).map(|level| Size(64 * lines[level.min(lines.len() - 1)]).to_string());
            setup.set("metadata_cache.split", Vec::from_iter(sizes).join(","));
            Harness::new(subject, &setup).ok()
        };
        // The subject's settings may make the tree any height, and a script should list no more caches than it has.
        let levels = with_caches(Geometry::MAX_LEVELS)?.layout()?.geometry()?.root_level();
        let harness = with_caches(levels.into())?;
        let start = Run::new(&harness, capacity).ok()?;
        Some(Self { harness, capacity, start })
    }
}
