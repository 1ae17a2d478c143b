//! A clock for HMT's [real controller](Controller), which takes each of its steps as soon as that is due.

use std::collections::{BTreeMap, VecDeque};

use sealmem_engine::integrity_tree::dataflow::{
    Answer, Capacity, Controller, Effect, Request, Step,
};
use sealmem_engine::integrity_tree::{Geometry, Position};
use sealmem_engine::mee_core::Suite;
use sealmem_engine::{
    Backend, Bus, Config, Direction, Event, Family, Keys, Line, LineAddr, Mac, Observer, Role,
    Stamp, TagSite, TreeHash,
};

use crate::TimingModel;
use crate::device::Device;
use crate::model::Unit;
use crate::resource::ResourcePool;

/// What a node takes of the host's memory, with its share of the map.
const HOST_BYTES_PER_NODE: u64 = 160;

/// The controller, with a tree of its own. Its stamps are cycles.
#[derive(Debug)]
pub(crate) struct ClockedController {
    controller: Controller,
    memory: BTreeMap<LineAddr, Line>,
    /// The requests that its queue has had no room for.
    outside: VecDeque<(u64, Request)>,
    /// One for each level, and one for the root.
    stages: Vec<StageClock>,
    hash_cycles: u64,
    /// When it took its latest step.
    now: u64,
}

#[derive(Clone, Debug)]
struct StageClock {
    /// They hash the nodes of the level below, in the order of the stage's messages.
    units: ResourcePool,
    /// The hashes that the stage has started or queued. With too many it takes no message.
    unfinished: ResourcePool,
    /// When the memory's write queue has taken the stage's last node.
    stored_at: u64,
}

/// The controller that `config` would have, with an empty tree. It is `None` unless the scheme's policy has a dataflow
/// form, its caches suit that, and each request needs just the counter block of its line.
pub(super) fn controller_of(config: &Config, capacity: Capacity) -> Option<Controller> {
    let layout = config.layout().ok()?;
    let manifest = layout.manifest();
    let has_macs_in_tree = layout.macs().is_some_and(|macs| macs.site() == TagSite::Tree);
    if has_macs_in_tree || manifest.has_own_protection() || manifest.watches_fences {
        return None;
    }
    let algorithm = manifest.policy()?.dataflow()?;
    let mut design = layout.design()?.clone();
    // No step depends on the keys, the format of a leaf or the hash function, so it has those that cost the host least.
    design.counters = "split:64x7".parse().ok()?;
    if matches!(design.family, Family::Hashes(_)) {
        design.family = Family::Hashes(TreeHash::Polyval);
    }
    let keys = Keys::from_bytes([1; 16], [2; 16], [3; 64]);
    let suite = Suite::new(&keys, Mac::Polyval, Backend::fastest()).ok()?;
    Controller::new(design, suite, algorithm, capacity).ok()
}

impl ClockedController {
    pub(crate) fn new(model: &TimingModel, config: &Config) -> Option<Self> {
        let sizes = &model.controller;
        let [ids, buffers, queue] =
            [sizes.ids, sizes.buffers, sizes.backlog].map(|count| count.max(1) as usize);
        let controller = controller_of(config, Capacity { ids, buffers, queue })?;
        let stage = StageClock {
            units: ResourcePool::new(sizes.hash_units),
            unfinished: ResourcePool::new(sizes.backlog),
            stored_at: 0,
        };
        Some(Self {
            stages: vec![stage; usize::from(controller.design().geometry.root_level()) + 1],
            controller,
            memory: BTreeMap::new(),
            outside: VecDeque::new(),
            hash_cycles: model.latency(Unit::of_tree(config)),
            now: 0,
        })
    }

    pub(crate) fn now(&self) -> u64 {
        self.now
    }

    /// Hands it `request` at `cycle`. It must have taken every step that is due before then.
    pub(crate) fn submit(&mut self, cycle: u64, id: u64, request: Request) {
        self.now = self.now.max(cycle);
        self.outside.push_back((id, request));
        self.fill_queue();
    }

    /// The step that is due first, and when. Of several, that nearest the root goes first.
    pub(crate) fn next_step(&self) -> Option<(u64, Step)> {
        let levels = (0..self.stages.len() as u8).rev();
        let steps = levels
            .flat_map(|level| [Step::WriteBack(level), Step::Promote(level), Step::Work(level)]);
        let possible = steps.filter(|step| self.controller.is_possible(*step));
        possible.map(|step| (self.due(step).max(self.now), step)).min_by_key(|(cycle, _)| *cycle)
    }

    /// Takes what [`next_step`](Self::next_step) gave. Its transfers go to `device`.
    pub(crate) fn take(&mut self, cycle: u64, step: Step, device: &mut Device) -> Option<Effect> {
        self.now = cycle;
        let clock =
            Clock { now: cycle, hash_cycles: self.hash_cycles, stages: &mut self.stages, device };
        let taken = self.controller.step(&mut Bus::new(&mut self.memory, clock), step);
        // Nothing else writes its memory, so only a planted race could raise an alarm.
        debug_assert!(taken.is_ok(), "{taken:?}");
        self.fill_queue();
        taken.ok().flatten()
    }

    pub(crate) fn take_answer(&mut self) -> Option<Answer> {
        self.controller.take_answer()
    }

    /// When `leaf`'s ancestor on `level` is there, or 0 if it is not on chip.
    pub(crate) fn arrival(&self, leaf: u64, level: u8) -> u64 {
        let node = self.geometry().ancestor(Position { level: 0, index: leaf }, level);
        self.controller.known(node).unwrap_or_default().0
    }

    pub(crate) fn geometry(&self) -> &Geometry {
        &self.controller.design().geometry
    }

    pub(crate) fn host_bytes(&self) -> u64 {
        self.memory.len() as u64 * HOST_BYTES_PER_NODE
    }

    fn due(&self, step: Step) -> u64 {
        match step {
            Step::Work(level) => self.stages[usize::from(level)].unfinished.free_at(),
            Step::Promote(level) => {
                self.controller.promotion_waits_for(level).unwrap_or_default().0
            }
            Step::WriteBack(level) => self.stages[usize::from(level)].stored_at,
        }
    }

    fn fill_queue(&mut self) {
        while let Some(&(id, request)) = self.outside.front()
            && matches!(self.controller.submit(id, request), Ok(true))
        {
            self.outside.pop_front();
        }
    }
}

/// Times the events of one step.
struct Clock<'a> {
    now: u64,
    hash_cycles: u64,
    stages: &'a mut [StageClock],
    device: &'a mut Device,
}

impl Observer for Clock<'_> {
    const SCHEDULES: bool = true;

    fn observe(&mut self, event: Event) {
        self.schedule(event, &[]);
    }

    fn schedule(&mut self, event: Event, after: &[Stamp]) -> Stamp {
        let inputs_ready = after.iter().fold(0, |latest, stamp| stamp.0.max(latest));
        let ready = inputs_ready.max(self.now);
        Stamp(match event {
            Event::Transfer { direction: Direction::Read, line, .. } => {
                self.device.read(line, self.now, ready)
            }
            Event::Transfer { role: Role::Tree(level), line, .. } => {
                let queued = self.device.write(true, line, self.now, ready);
                if queued > ready {
                    self.stages[usize::from(level)].stored_at = queued;
                }
                queued
            }
            Event::Hash { level, .. } => {
                let stage = &mut self.stages[usize::from(level) + 1];
                let done = ready.max(stage.units.free_at()) + self.hash_cycles;
                stage.units.hold_until(done);
                stage.unfinished.hold_until(done);
                done
            }
            _ => inputs_ready,
        })
    }
}
