//! The tree's trusted state: the root and the contents of the metadata caches.

use std::collections::VecDeque;

use mee_core::Line;

use crate::directory::Directory;
use crate::geometry::Position;
use crate::node::{Fetched, Stamps, Verified};
use crate::rules::Rules;
use crate::sets::Way;
use crate::{Caches, Error, Geometry};

/// A node that is on chip: part of the root, or one that was verified and is still cached.
///
/// Nothing is evicted during a request, so it is good at least until the request is
/// [acknowledged](crate::Policy::acknowledged). Once its node has left, using it is an error.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Trusted(Way);

impl Trusted {
    #[inline(always)]
    fn slot(self) -> usize {
        self.0.slot() as usize
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Resident {
    handle: Trusted,
    index: u64,
    /// The tag of its present content, if it [`is_sealed`](Self::is_sealed).
    pub(crate) tag: u64,
    /// How many deferred steps name it.
    pub(crate) deferred: u32,
    level: u8,
    /// Whether memory's copy is stale.
    pub(crate) dirty: bool,
    pub(crate) is_sealed: bool,
}

impl Resident {
    #[inline(always)]
    fn new(handle: Trusted, Position { level, index }: Position) -> Self {
        Self { handle, index, tag: 0, deferred: 0, level, dirty: false, is_sealed: false }
    }

    #[inline(always)]
    pub(crate) fn position(&self) -> Position {
        Position { level: self.level, index: self.index }
    }
}

/// Nodes sit in slots that do not move while they are cached. The root's come first.
#[derive(Debug)]
pub(crate) struct Chip {
    pub(crate) directory: Directory,
    contents: Vec<Line>,
    residents: Vec<Resident>,
    /// Empty unless the observer schedules.
    stamps: Vec<Stamps>,
    free_slots: Vec<u32>,
    root_slots: usize,
    /// The nodes of the walk in progress, by level, until they are verified.
    pub(crate) fetched: Box<[Fetched; Geometry::MAX_LEVELS]>,
    /// Room for the ancestors that an update changes in memory.
    pub(crate) carried: Vec<Verified>,
    /// The node of each step that the policy has put off, oldest first.
    pub(crate) deferred: VecDeque<Trusted>,
    /// Whether a request may have left something to do after it.
    pub(crate) is_unsettled: bool,
}

impl Chip {
    pub(crate) fn new(rules: &Rules) -> Self {
        let (geometry, level) = (rules.geometry(), rules.geometry().root_level());
        let positions = (0..geometry.root().nodes()).map(|index| Position { level, index });
        let residents: Vec<_> =
            positions.map(|position| Resident::new(Self::root(position), position)).collect();
        Self {
            directory: Directory::new(&rules.design.caches),
            contents: vec![rules.layer(level).blank; residents.len()],
            root_slots: residents.len(),
            residents,
            stamps: Vec::new(),
            free_slots: Vec::new(),
            fetched: Box::new([Fetched::default(); Geometry::MAX_LEVELS]),
            carried: Vec::new(),
            deferred: VecDeque::new(),
            is_unsettled: false,
        }
    }

    /// The node of the root at `position`.
    #[inline(always)]
    pub(crate) fn root(position: Position) -> Trusted {
        Trusted(Way::outside_the_cache(position.index as u32))
    }

    pub(crate) fn root_lines(&self) -> &[Line] {
        &self.contents[..self.root_slots]
    }

    #[inline(always)]
    pub(crate) fn touch(&mut self, level: u8, number: u64) -> Option<Trusted> {
        self.directory.touch(level, number).map(Trusted)
    }

    pub(crate) fn peek(&mut self, level: u8, number: u64) -> Option<Trusted> {
        self.directory.peek(level, number).map(Trusted)
    }

    #[inline(always)]
    pub(crate) fn install(&mut self, position: Position, number: u64, content: &Line) -> Trusted {
        let slot = self.free_slots.pop().unwrap_or_else(|| self.add_slot());
        let node = Trusted(Way::new(number, slot));
        self.contents[node.slot()] = *content;
        self.residents[node.slot()] = Resident::new(node, position);
        self.directory.insert(position.level, number, node.0);
        self.is_unsettled = true;
        node
    }

    #[cold]
    fn add_slot(&mut self) -> u32 {
        self.contents.push(Line::ZERO);
        self.residents.push(Resident::new(Trusted(Way::EMPTY), Position::default()));
        self.residents.len() as u32 - 1
    }

    /// Refuses a handle that a policy kept until its node had left, where it could do harm.
    #[inline(always)]
    pub(crate) fn checked(&self, node: Trusted) -> Result<Position, Error> {
        match self.residents.get(node.slot()) {
            Some(resident) if resident.handle == node => Ok(resident.position()),
            _ => Err(Error::Policy("used a node that is no longer on chip")),
        }
    }

    #[inline(always)]
    pub(crate) fn resident(&self, node: Trusted) -> &Resident {
        &self.residents[node.slot()]
    }

    #[inline(always)]
    pub(crate) fn resident_mut(&mut self, node: Trusted) -> &mut Resident {
        &mut self.residents[node.slot()]
    }

    #[inline(always)]
    pub(crate) fn content(&self, node: Trusted) -> &Line {
        &self.contents[node.slot()]
    }

    /// The content of `node`, which becomes dirty and loses its tag.
    #[inline(always)]
    pub(crate) fn change(&mut self, node: Trusted) -> &mut Line {
        let resident = self.resident_mut(node);
        (resident.dirty, resident.is_sealed) = (true, false);
        &mut self.contents[node.slot()]
    }

    #[inline(always)]
    pub(crate) fn stamps(&self, node: Trusted) -> Stamps {
        self.stamps.get(node.slot()).copied().unwrap_or_default()
    }

    #[inline(always)]
    pub(crate) fn stamps_mut(&mut self, node: Trusted) -> &mut Stamps {
        if self.stamps.len() <= node.slot() {
            self.stamps.resize(self.residents.len(), Stamps::default());
        }
        &mut self.stamps[node.slot()]
    }

    /// The cached nodes that memory does not have yet.
    pub(crate) fn dirty_nodes(&self) -> impl Iterator<Item = (Position, Trusted)> {
        let dirty = self.residents[self.root_slots..].iter().filter(|resident| resident.dirty);
        dirty.map(|resident| (resident.position(), resident.handle))
    }

    #[inline(always)]
    pub(crate) fn victim(&self) -> Option<Trusted> {
        self.directory.victim().map(Trusted)
    }

    /// Frees the slot of `victim`, which must be clean and still the next to go.
    #[inline(always)]
    pub(crate) fn drop_victim(&mut self, victim: Trusted) {
        self.directory.remove_victim();
        self.resident_mut(victim).handle = Trusted(Way::EMPTY);
        self.free_slots.push(victim.0.slot());
    }

    /// Forgets everything but the root.
    pub(crate) fn empty_caches(&mut self, caches: &Caches) {
        self.directory = Directory::new(caches);
        self.contents.truncate(self.root_slots);
        self.residents.truncate(self.root_slots);
        self.free_slots.clear();
    }
}
