//! A controller, its memory and its adversary, judged after every action.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use sealmem_engine::integrity_tree::dataflow::{Capacity, Controller, Effect, Request};
use sealmem_engine::integrity_tree::{self, Geometry, Position};
use sealmem_engine::mee_core::Suite;
use sealmem_engine::{Backend, Bus, Direction, Event, Line, LineAddr, Mac};

use super::Action;
use super::history::{self, History, Misread};
use crate::machine::Harness;
use crate::{Error, Property, Tally};

type Memory = BTreeMap<LineAddr, Line>;

#[derive(Clone, Debug)]
pub(super) struct Run {
    pub(super) controller: Controller,
    memory: Memory,
    snapshot: Memory,
    /// The lines that an attack changed and that have not crossed the bus since, each with the kind of that attack
    /// and what the line should hold.
    altered: BTreeMap<LineAddr, (Property, Line)>,
    /// The strongest kind of attack whose line was fetched.
    took_effect: Option<Property>,
    history: History,
    pub(super) tally: Tally,
    /// What came of the last action.
    pub(super) notes: Vec<Note>,
}

#[derive(Clone, Debug)]
pub(super) enum Note {
    Submitted(u64),
    Did(Effect),
    Altered,
    FetchedAltered,
    /// A request was answered. If it was no update, it gave the block of that one.
    Answered {
        id: u64,
        gave: Option<u64>,
    },
    Alarm(String),
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Failure {
    pub(super) property: Property,
    pub(super) fault: Fault,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Fault {
    FalseAlarm,
    Deadlock,
    Misread { id: u64, misread: Misread },
}

impl Run {
    pub(super) fn new(harness: &Harness, capacity: Capacity) -> Result<Self, Error> {
        let algorithm = harness.manifest().and_then(|manifest| manifest.policy()?.dataflow());
        let design = harness.layout().and_then(|layout| layout.design());
        let (Some(algorithm), Some(design), Some(keys)) = (algorithm, design, harness.keys())
        else {
            let name = &harness.name;
            return Err(Error::Setup(format!(
                "{name} has no dataflow controller; try hmt or hermes"
            )));
        };
        let refused = |error: &dyn std::error::Error| Error::Setup(error.to_string());
        // A hash tree makes no tags, so the MAC plays no part.
        let suite = Suite::new(keys, Mac::HmacSha256, Backend::fastest());
        let suite = suite.map_err(|error| refused(&error))?;
        Ok(Self {
            controller: Controller::new(design.clone(), suite, algorithm, capacity)
                .map_err(|error| refused(&error))?,
            memory: Memory::new(),
            snapshot: Memory::new(),
            altered: BTreeMap::new(),
            took_effect: None,
            history: History::default(),
            tally: Tally::default(),
            notes: Vec::new(),
        })
    }

    pub(super) fn geometry(&self) -> &Geometry {
        &self.controller.design().geometry
    }

    /// Does `action`, whose nodes must be in memory. A locked controller does nothing more.
    pub(super) fn act(&mut self, action: Action) -> Result<(), Failure> {
        self.notes.clear();
        if self.controller.is_locked() {
            return Ok(());
        }
        let id = self.history.next_id();
        match action {
            Action::Verify(leaf) => self.submit(id, Request::Verify { leaf }),
            Action::Update(leaf) => {
                self.submit(id, Request::Update { leaf, block: history::block(id) })
            }
            Action::Step(step) => self.drive(|controller, bus| controller.step(bus, step))?,
            Action::Finish => {
                self.drive(|controller, bus| controller.finish(bus).map(|()| None))?
            }
            Action::Flush => self.drive(|controller, bus| controller.flush(bus).map(|()| None))?,
            Action::Snapshot => self.snapshot.clone_from(&self.memory),
            Action::Flip { node, bit } => {
                let mut content = self.stored(&self.memory, node);
                let bit = usize::from(bit);
                content.as_bytes_mut()[bit / 8] ^= 1 << (bit % 8);
                self.alter(node, content, Property::Spoof);
            }
            Action::Splice { node, from } => {
                let content = self.stored(&self.memory, Position { index: from, ..node });
                self.alter(node, content, Property::Splice);
            }
            Action::Restore(node) => {
                self.alter(node, self.stored(&self.snapshot, node), Property::Replay)
            }
        }
        Ok(())
    }

    /// An attack of the kind that `property` is about, on the path of `leaf` at level `top`. A replay or a splice takes
    /// all the levels below too, and a splice takes them from the path of `other`, unless that would be a replay.
    pub(super) fn attack(
        &self,
        property: Property,
        [leaf, other]: [u64; 2],
        top: u8,
        bit: u16,
    ) -> Vec<Action> {
        let above = |index, level| self.geometry().ancestor(Position { level: 0, index }, level);
        let is_written = |level: &u8| self.stored(&self.memory, above(other, *level)) != Line::ZERO;
        let splice =
            |level| Action::Splice { node: above(leaf, level), from: above(other, level).index };
        match property {
            Property::Spoof => vec![Action::Flip { node: above(leaf, top), bit }],
            Property::Splice => (0..=top).filter(is_written).map(splice).collect(),
            Property::Replay => {
                (0..=top).map(|level| Action::Restore(above(leaf, level))).collect()
            }
            _ => Vec::new(),
        }
    }

    /// The line of `node`, and what memory holds there.
    pub(super) fn in_memory(&self, node: Position) -> (LineAddr, Line) {
        (self.geometry().line_of(node), self.stored(&self.memory, node))
    }

    /// How many requests the controller has taken into its queue.
    pub(super) fn requests(&self) -> u64 {
        self.history.next_id() - 1
    }

    /// A hash of all that decides what will happen, and how that will be judged.
    pub(super) fn fingerprint(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        self.controller.hash_state(&mut hasher);
        (&self.memory, &self.snapshot, &self.altered, self.took_effect, &self.history)
            .hash(&mut hasher);
        hasher.finish()
    }

    fn submit(&mut self, id: u64, request: Request) {
        if matches!(self.controller.submit(id, request), Ok(true)) {
            self.history.start(request);
            self.tally.operations += 1;
            self.notes.push(Note::Submitted(id));
        }
    }

    /// Lets the controller `work` on the memory, and judges what comes of it.
    fn drive(
        &mut self,
        work: impl FnOnce(
            &mut Controller,
            &mut Bus<Memory, Vec<Event>>,
        ) -> Result<Option<Effect>, integrity_tree::Error>,
    ) -> Result<(), Failure> {
        let mut bus = Bus::new(std::mem::take(&mut self.memory), Vec::new());
        let result = work(&mut self.controller, &mut bus);
        let (memory, events) = bus.into_parts();
        self.memory = memory;
        if let Ok(Some(effect)) = result {
            self.notes.push(Note::Did(effect));
        }
        for event in events {
            self.follow(event);
        }
        self.judge_answers()?;

        if let Err(alarm) = result {
            self.notes.push(Note::Alarm(alarm.to_string()));
            self.tally.caught = self.tally.took_effect;
            return if self.took_effect.is_some() {
                Ok(())
            } else {
                Err(self.failure(Fault::FalseAlarm))
            };
        }
        let has_work = !self.controller.is_idle() || self.history.has_unanswered();
        if has_work && self.controller.possible_steps().is_empty() {
            return Err(self.failure(Fault::Deadlock));
        }
        Ok(())
    }

    fn follow(&mut self, event: Event) {
        if let Event::Transfer { direction, line, .. } = event
            && let Some((kind, _)) = self.altered.remove(&line)
            && direction == Direction::Read
        {
            self.took_effect = self.took_effect.max(Some(kind));
            self.tally.took_effect += 1;
            self.notes.push(Note::FetchedAltered);
        }
    }

    fn judge_answers(&mut self) -> Result<(), Failure> {
        while let Some(answer) = self.controller.take_answer() {
            let id = answer.id;
            let update = self.history.finish(answer);
            let update = update.map_err(|misread| self.failure(Fault::Misread { id, misread }))?;
            self.tally.reads += u64::from(answer.block.is_some());
            self.notes.push(Note::Answered { id, gave: answer.block.map(|_| update) });
        }
        Ok(())
    }

    fn failure(&self, fault: Fault) -> Failure {
        Failure { property: self.took_effect.unwrap_or(Property::Correct), fault }
    }

    fn stored(&self, memory: &Memory, node: Position) -> Line {
        memory.get(&self.geometry().line_of(node)).copied().unwrap_or_default()
    }

    fn alter(&mut self, node: Position, content: Line, kind: Property) {
        self.tally.attacks += 1;
        let stored = self.stored(&self.memory, node);
        if content == stored {
            return;
        }
        // Every node was once blank.
        let kind = if content == Line::ZERO { Property::Replay } else { kind };
        let line = self.geometry().line_of(node);
        self.memory.insert(line, content);
        let genuine = self.altered.remove(&line).map_or(stored, |(_, genuine)| genuine);
        if content != genuine {
            self.altered.insert(line, (kind, genuine));
        }
        self.notes.push(Note::Altered);
    }
}

/// Reads each of `leaves` back, and again from memory alone.
pub(super) fn ending(leaves: &[u64]) -> Vec<Action> {
    let reads = || leaves.iter().flat_map(|leaf| [Action::Verify(*leaf), Action::Finish]);
    [Action::Finish].into_iter().chain(reads()).chain([Action::Flush]).chain(reads()).collect()
}
