//! HMT's dataflow controller: a hash tree with many requests in flight, which moves one explicit step at a time.
//!
//! ```
//! use std::collections::BTreeMap;
//!
//! use integrity_tree::dataflow::{Capacity, Controller, Request, Algorithm, Updates};
//! use integrity_tree::{Ancestors, Bus, CacheConfig, Caches, Design, Family, Geometry};
//! use mee_core::{Backend, Keys, Line, LineAddr, Mac, Suite, TreeHash};
//!
//! let geometry = Geometry::new(512, &[8, 8, 8], LineAddr::containing(0x10_0000))?;
//! let mut design = Design::new(geometry, "split:64x7".parse()?, Family::Hashes(TreeHash::HmacSha256));
//! design.caches = Caches::split(CacheConfig::new(1024, 2)?, &design.geometry)?;
//! let suite = Suite::new(&Keys::from_bytes([1; 16], [2; 16], [3; 64]), Mac::HmacSha256, Backend::fastest())?;
//! let algorithm = Algorithm::new(Updates::Carried(Ancestors::Checked));
//! let mut controller = Controller::new(design, suite, algorithm, Capacity::default())?;
//! let mut bus = Bus::new(BTreeMap::new(), ());
//!
//! let block = Line::from_words([7; 8]);
//! assert!(controller.submit(1, Request::Update { leaf: 40, block })?);
//! assert!(controller.submit(2, Request::Verify { leaf: 40 })?);
//! while let Some(step) = controller.possible_steps().first() {
//!     controller.step(&mut bus, *step)?;
//! }
//! let answers = Vec::from_iter(std::iter::from_fn(|| controller.take_answer()));
//! assert_eq!((answers[1].id, answers[1].block), (2, Some(block)));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! Its events name the steps that they wait for, so a driver that keeps time can take each step when that is due.
//!
//! Each level has a stage, which alone reads and writes that level's nodes. A stage uses a node that it has fetched at
//! once, from its speculative buffer, and sends the node as it came to the stage above to be checked. Four rules make
//! every order of steps safe, and each [`Race`] breaks one:
//!
//! 1. A node leaves its buffer only when its hash has matched and its parent is trusted. Only then is it answered from.
//! 2. A change goes to the copy on chip if there is one, and makes it dirty.
//! 3. A stage does nothing else while its write-back engine holds a node, so it never fetches a stale copy.
//! 4. A stage takes carried changes before checks, so a parent has heard of its child before that is checked again.

mod cache;
mod counter_stage;
mod race;
mod stage;
mod tree_stage;
mod verifier;

use std::collections::VecDeque;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use mee_core::{Line, Suite};

use self::counter_stage::{Pending, Submitted};
pub use self::race::Race;
use self::stage::Stage;
use crate::{
    Ancestors, Bus, Caches, Codec, Design, DesignError, Error, Family, Lazy, Observer, Position,
    Replacement, Stamp, Store,
};

/// How a change to a node reaches the root.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Updates {
    /// As in HMT: when the node is stored, its hash is carried to the first ancestor on chip, and nothing is fetched into
    /// a buffer.
    Carried(Ancestors),
    /// As in HERMES: an update is answered once its path is on chip, and each level is then hashed up to the root.
    Eager,
}

/// How a [policy](crate::Policy::dataflow) runs in the controller.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Algorithm {
    /// How changes climb.
    pub updates: Updates,
    /// A flaw to plant, which makes the controller **unsound**. It is for testing a checker.
    pub race: Option<Race>,
}

impl Algorithm {
    /// With no race.
    pub fn new(updates: Updates) -> Self {
        Self { updates, race: None }
    }
}

/// How much the controller can hold. Each is at least 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Capacity {
    /// The entries of the ID table, one for each request that waits for its leaf to be verified.
    pub ids: usize,
    /// The entries of each stage's speculative buffer.
    pub buffers: usize,
    /// The messages that may wait for a stage before the one below it stalls.
    pub queue: usize,
}

impl Default for Capacity {
    fn default() -> Self {
        Self { ids: 16, buffers: 8, queue: 16 }
    }
}

/// What the controller is asked, of one counter block.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Request {
    /// Gives the block.
    Verify {
        /// Its index among the leaves.
        leaf: u64,
    },
    /// Replaces the block, and does not fetch the old one. It is what a counter cache sends after a write.
    Update {
        /// Its index among the leaves.
        leaf: u64,
        /// What it is to hold.
        block: Line,
    },
}

impl Request {
    /// The leaf that it is for.
    pub fn leaf(&self) -> u64 {
        let (Self::Verify { leaf } | Self::Update { leaf, .. }) = self;
        *leaf
    }
}

/// The end of a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Answer {
    /// What it was submitted with.
    pub id: u64,
    /// The verified block, unless it was an update.
    pub block: Option<Line>,
    /// For an update that had to climb, the last hash that its answer waits for.
    pub after: Stamp,
}

/// One move of one part of the controller, on a level from 0 for the leaves.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Step {
    /// The stage takes its next request, or its next message from below. The root has a stage too.
    Work(u8),
    /// The verifier moves a node whose chain has verified from the stage's buffer into its cache.
    Promote(u8),
    /// The stage's write-back engine stores a node.
    WriteBack(u8),
}

/// Where a stage found the node that it needed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Found {
    /// It is the root.
    Root,
    /// In the cache.
    Cache,
    /// In the speculative buffer, and not yet trusted.
    Buffer,
    /// In memory, and it is now in the buffer.
    Fetched,
    /// In memory, where it was changed and left.
    Memory,
    /// Nowhere: an update brought it, so it is in the buffer and needs no check.
    Given,
}

/// What a [`Step`] did.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Effect {
    /// It took the request with this id, and found its leaf.
    Took(u64, Found),
    /// This node matched its parent, which it found.
    Checked(Position, Found),
    /// It put the hash of this node in its parent, which it found.
    Linked(Position, Found),
    /// It made sure that the parent of this node is on chip.
    Gathered(Position, Found),
    /// This node became trusted, and pushed that one out of the cache.
    Promoted(Position, Option<Position>),
    /// It stored this node.
    Stored(Position),
}

/// The controller. It keeps no time: whoever drives it picks each [`Step`] from those that are possible.
///
/// Its stored bytes are those of a [`Tree`](crate::Tree) of the same design. It needs a memory that starts as zeros: a
/// stage uses a node before it knows whether that was ever written, so anything else there is an alarm.
#[derive(Clone, Debug)]
pub struct Controller {
    codec: Arc<Codec>,
    algorithm: Algorithm,
    capacity: Capacity,
    submitted: VecDeque<Submitted>,
    /// How many requests there have been, which gives each a ticket of its own.
    tickets: u64,
    pending: Vec<Pending>,
    answers: VecDeque<Answer>,
    /// One for each level. That of the root uses only its queues.
    stages: Vec<Stage>,
    root: Vec<Line>,
    is_locked: bool,
}

impl Controller {
    /// A controller of an empty tree.
    ///
    /// # Errors
    /// Unless `design` is a hash tree whose blank leaves are zeros, with an LRU or FIFO cache for each level.
    pub fn new(
        design: Design,
        suite: Suite,
        algorithm: Algorithm,
        capacity: Capacity,
    ) -> Result<Self, DesignError> {
        design.check(suite.mac(), &Lazy::new())?;
        if let Some(need) = unmet_need(&design, capacity) {
            return Err(DesignError(format!("the dataflow controller needs {need}")));
        }
        let levels = 0..=design.geometry.root_level();
        Ok(Self {
            stages: levels.map(|level| Stage::new(*design.caches.of_level(level))).collect(),
            root: vec![Line::ZERO; design.geometry.root().nodes() as usize],
            codec: Arc::new(Codec::new(design, suite, &Lazy::new())),
            algorithm,
            capacity,
            submitted: VecDeque::new(),
            tickets: 0,
            pending: Vec::new(),
            answers: VecDeque::new(),
            is_locked: false,
        })
    }

    /// Queues `request`, unless the queue is full, and says whether it did. Its answer will have `id`.
    ///
    /// # Errors
    /// If there is no such leaf, or the controller is locked.
    pub fn submit(&mut self, id: u64, request: Request) -> Result<bool, Error> {
        let index = request.leaf();
        let count = self.design().geometry.leaves();
        if self.is_locked {
            return Err(Error::Locked);
        } else if index >= count {
            return Err(Error::Uncovered { index, count });
        } else if self.submitted.len() >= self.capacity.queue {
            return Ok(false);
        }
        self.tickets += 1;
        self.submitted.push_back(Submitted { ticket: self.tickets, id, request });
        Ok(true)
    }

    /// The oldest answer that has not been taken. Answers need not come in the order of their requests.
    pub fn take_answer(&mut self) -> Option<Answer> {
        self.answers.pop_front()
    }

    /// Whether `step` can be taken now.
    pub fn is_possible(&self, step: Step) -> bool {
        let (Step::Work(level) | Step::Promote(level) | Step::WriteBack(level)) = step;
        let Some(stage) = self.stages.get(usize::from(level)) else { return false };
        let above = self.stages.get(usize::from(level) + 1);
        let has_room_above = above.is_none_or(|above| above.waiting() < self.capacity.queue);
        let yields = !stage.write_backs.is_empty() && !self.has(Race::WriteBackWaits);
        match step {
            _ if self.is_locked => false,
            Step::WriteBack(_) => has_room_above && !stage.write_backs.is_empty(),
            _ if yields => false,
            Step::Promote(_) => stage.next_to_promote().is_some(),
            Step::Work(0) => has_room_above && self.can_take_request(),
            Step::Work(_) => has_room_above && self.can_take_message(level),
        }
    }

    /// Every step that can be taken now, from the root down.
    pub fn possible_steps(&self) -> Vec<Step> {
        let levels = (0..=self.root_level()).rev();
        let steps = levels
            .flat_map(|level| [Step::WriteBack(level), Step::Promote(level), Step::Work(level)]);
        steps.filter(|step| self.is_possible(*step)).collect()
    }

    /// The check that must have ended before the verifier of `level` [promotes](Step::Promote) its next node. All other
    /// steps only start work, and need not wait for their inputs.
    pub fn promotion_waits_for(&self, level: u8) -> Option<Stamp> {
        let stage = self.stages.get(usize::from(level))?;
        Some(stage.buffer[stage.next_to_promote()?].checked)
    }

    /// The step after which the content of `node` is known, if that is in a cache or a buffer.
    pub fn known(&self, node: Position) -> Option<Stamp> {
        let stage = self.stages.get(usize::from(node.level))?;
        let mut buffered = stage.buffer.iter().map(|entry| &entry.node);
        let cached = stage.cache.peek(&self.design().geometry, node);
        Some(cached.or_else(|| buffered.find(|other| other.position == node))?.known)
    }

    /// Takes `step`, if it is possible, and says what it did.
    ///
    /// # Errors
    /// If a node does not verify, or the store fails. The controller is then locked, and answers nothing more.
    pub fn step(
        &mut self,
        bus: &mut Bus<impl Store, impl Observer>,
        step: Step,
    ) -> Result<Option<Effect>, Error> {
        if self.is_locked {
            return Err(Error::Locked);
        } else if !self.is_possible(step) {
            return Ok(None);
        }
        let effect = match step {
            Step::Work(0) => self.take_request(bus),
            Step::Work(level) => self.take_message(bus, level),
            Step::Promote(level) => Ok(self.promote(bus, level)),
            Step::WriteBack(level) => self.write_back(bus, level),
        };
        self.is_locked = effect.is_err();
        if !self.is_locked {
            self.release_answers();
        }
        effect
    }

    /// Takes the first possible step until there is none.
    ///
    /// # Errors
    /// As for [`step`](Self::step).
    pub fn finish(&mut self, bus: &mut Bus<impl Store, impl Observer>) -> Result<(), Error> {
        while let Some(step) = self.possible_steps().first() {
            self.step(bus, *step)?;
        }
        if self.is_locked { Err(Error::Locked) } else { Ok(()) }
    }

    /// Finishes every request, stores every dirty node, and empties the caches.
    ///
    /// # Errors
    /// As for [`step`](Self::step).
    pub fn flush(&mut self, bus: &mut Bus<impl Store, impl Observer>) -> Result<(), Error> {
        self.finish(bus)?;
        for level in 0..self.root_level() {
            for node in self.stage_mut(level).cache.take_all() {
                self.evict(bus, node);
            }
            self.finish(bus)?;
        }
        Ok(())
    }

    /// Whether it has no work left. If it has some and no step is possible, it is locked or has deadlocked.
    pub fn is_idle(&self) -> bool {
        self.submitted.is_empty()
            && self.pending.is_empty()
            && self.stages.iter().all(Stage::is_idle)
    }

    /// Whether an error has locked it.
    pub fn is_locked(&self) -> bool {
        self.is_locked
    }

    /// What it is made of.
    pub fn design(&self) -> &Design {
        &self.codec.design
    }

    /// The nodes of the root.
    pub fn root(&self) -> &[Line] {
        &self.root
    }

    /// Feeds `hasher` all that decides what it will do next.
    pub fn hash_state(&self, hasher: &mut impl Hasher) {
        (&self.submitted, &self.pending, &self.answers, &self.stages, &self.root).hash(hasher);
        (self.tickets, self.is_locked).hash(hasher);
    }

    fn has(&self, race: Race) -> bool {
        self.algorithm.race == Some(race)
    }

    fn root_level(&self) -> u8 {
        self.design().geometry.root_level()
    }

    fn parent_of(&self, node: Position) -> Position {
        self.design().geometry.ancestor(node, node.level + 1)
    }

    fn stage(&self, level: u8) -> &Stage {
        &self.stages[usize::from(level)]
    }

    fn stage_mut(&mut self, level: u8) -> &mut Stage {
        &mut self.stages[usize::from(level)]
    }
}

fn unmet_need(design: &Design, capacity: Capacity) -> Option<&'static str> {
    let is_random = |cache: &crate::CacheConfig| cache.replacement() == Replacement::Random;
    if !matches!(design.family, Family::Hashes(_)) {
        Some("a hash tree")
    } else if design.counters.format().blank() != Line::ZERO {
        Some("counters that start as zeros, such as split:64x7")
    } else if !matches!(design.caches, Caches::PerLevel(_)) {
        Some("a cache for each level")
    } else if design.caches.all().iter().any(is_random) {
        Some("lru or fifo replacement")
    } else if capacity.ids.min(capacity.buffers).min(capacity.queue) == 0 {
        Some("at least one entry in its ID table, its buffers and its queues")
    } else {
        None
    }
}
