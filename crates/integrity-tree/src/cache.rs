//! The tree's trusted state: the root and the contents of the metadata caches.

mod anchors;
mod config;
mod directory;
mod sets;
mod trusted;

use std::collections::VecDeque;
use std::hash::{Hash, Hasher};

use mee_core::Line;

pub use self::anchors::Anchor;
use self::anchors::Pinned;
pub use self::config::{CacheConfig, Caches, Replacement};
use self::directory::Directory;
use self::sets::Way;
pub use self::trusted::Trusted;
use crate::codec::node::{NodeStamps, Verified};
use crate::design::geometry::LevelTable;
use crate::{Codec, Design, Error, Fetched, Position};

const NO_SLOT: u32 = u32::MAX;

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

#[derive(Clone, Copy, Debug)]
struct Slot {
    content: Line,
    resident: Resident,
    stamps: NodeStamps,
}

impl Slot {
    fn new(handle: Trusted, position: Position, content: Line) -> Self {
        Self { content, resident: Resident::new(handle, position), stamps: NodeStamps::default() }
    }
}

/// What a policy that [watches the cache](crate::Policy::watches_cache) has yet to hear.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Notice {
    Filled(Trusted),
    Dirtied(Trusted),
}

/// Nodes sit in slots that do not move while they are cached. The root's come first.
#[derive(Debug)]
pub(crate) struct NodeCache {
    pub(crate) directory: Directory,
    slots: Vec<Slot>,
    /// A free slot keeps the next one in place of its node's index. The last keeps [`NO_SLOT`].
    first_free: u32,
    root_slots: usize,
    /// The nodes of the walk in progress, by level, until they are verified.
    pub(crate) fetched: Box<[Fetched; LevelTable::LEVELS]>,
    /// Room for the ancestors that an update changes in memory.
    pub(crate) carried: Vec<Verified>,
    /// The node of each step that the policy has put off, oldest first.
    pub(crate) deferred: VecDeque<Trusted>,
    /// Whether a request may have left something to do after it.
    pub(crate) has_work_left: bool,
    pinned: Vec<Pinned>,
    /// Whether the policy wants `notices`, which are oldest first.
    pub(crate) is_watched: bool,
    pub(crate) notices: VecDeque<Notice>,
}

impl NodeCache {
    pub(crate) fn new(codec: &Codec, is_watched: bool) -> Self {
        let level = codec.levels().root_level();
        let positions =
            (0..codec.levels().level(level).nodes()).map(|index| Position { level, index });
        let blank = codec.layer(level).blank;
        let slots: Vec<_> = positions.map(|at| Slot::new(Self::root(at), at, blank)).collect();
        Self {
            directory: Directory::new(&codec.design.caches, codec.design.fast_paths),
            root_slots: slots.len(),
            slots,
            first_free: NO_SLOT,
            fetched: Box::new([Fetched::default(); LevelTable::LEVELS]),
            carried: Vec::new(),
            deferred: VecDeque::new(),
            has_work_left: false,
            pinned: Vec::new(),
            is_watched,
            notices: VecDeque::new(),
        }
    }

    /// The node of the root at `position`.
    #[inline(always)]
    pub(crate) fn root(position: Position) -> Trusted {
        Trusted(Way::outside_the_cache(position.index as u32))
    }

    pub(crate) fn root_lines(&self) -> impl Iterator<Item = &Line> {
        self.slots[..self.root_slots].iter().map(|slot| &slot.content)
    }

    pub(crate) fn set_root(&mut self, nodes: &[Line]) {
        let slots = self.slots[..self.root_slots].iter_mut();
        slots.zip(nodes).for_each(|(slot, node)| slot.content = *node);
    }

    #[inline(always)]
    pub(crate) fn touch(&mut self, level: u8, number: u64) -> Option<Trusted> {
        self.directory.touch(level, number).map(Trusted)
    }

    pub(crate) fn peek(&mut self, level: u8, number: u64) -> Option<Trusted> {
        self.find_pinned(number).or_else(|| self.directory.peek(level, number).map(Trusted))
    }

    #[inline(always)]
    pub(crate) fn install(&mut self, position: Position, number: u64, content: &Line) -> Trusted {
        let node = self.take_slot(position, number, content);
        self.directory.insert(position.level, number, node.0);
        self.has_work_left = true;
        if self.is_watched {
            self.notify(Notice::Filled(node));
        }
        node
    }

    #[cold]
    fn notify(&mut self, notice: Notice) {
        self.notices.push_back(notice);
        self.has_work_left = true;
    }

    #[inline(always)]
    fn take_slot(&mut self, position: Position, number: u64, content: &Line) -> Trusted {
        let node;
        match self.slots.get_mut(self.first_free as usize) {
            Some(slot) => {
                node = Trusted(Way::new(number, self.first_free));
                self.first_free = slot.resident.index as u32;
                slot.content = *content;
                slot.resident = Resident::new(node, position);
            }
            None => {
                std::hint::cold_path();
                node = Trusted(Way::new(number, self.slots.len() as u32));
                self.slots.push(Slot::new(node, position, *content));
            }
        }
        node
    }

    /// Refuses a handle that a policy kept until its node had left, where it could do harm.
    #[inline(always)]
    pub(crate) fn checked(&self, node: Trusted) -> Result<Position, Error> {
        match self.slots.get(node.slot()) {
            Some(Slot { resident, .. }) if resident.handle == node => Ok(resident.position()),
            _ => Err(Error::Misuse("used a node that is no longer on chip")),
        }
    }

    #[inline(always)]
    pub(crate) fn resident(&self, node: Trusted) -> &Resident {
        &self.slots[node.slot()].resident
    }

    #[inline(always)]
    pub(crate) fn resident_mut(&mut self, node: Trusted) -> &mut Resident {
        &mut self.slots[node.slot()].resident
    }

    #[inline(always)]
    pub(crate) fn content(&self, node: Trusted) -> &Line {
        &self.slots[node.slot()].content
    }

    /// The content of `node`, which becomes dirty and loses its tag.
    #[inline(always)]
    pub(crate) fn change(&mut self, node: Trusted) -> &mut Line {
        if self.is_watched && !self.resident(node).dirty && node.slot() >= self.root_slots {
            self.notify(Notice::Dirtied(node));
        }
        let resident = self.resident_mut(node);
        resident.dirty = true;
        resident.is_sealed = false;
        &mut self.slots[node.slot()].content
    }

    #[inline(always)]
    pub(crate) fn stamps(&self, node: Trusted) -> NodeStamps {
        self.slots[node.slot()].stamps
    }

    #[inline(always)]
    pub(crate) fn stamps_mut(&mut self, node: Trusted) -> &mut NodeStamps {
        &mut self.slots[node.slot()].stamps
    }

    /// The cached nodes that memory does not have yet.
    pub(crate) fn dirty_nodes(&self) -> impl Iterator<Item = (Position, Trusted)> {
        let dirty = self.slots[self.root_slots..]
            .iter()
            .map(|slot| &slot.resident)
            .filter(|node| node.dirty);
        dirty.map(|resident| (resident.position(), resident.handle))
    }

    /// The same, by level and then by index.
    pub(crate) fn sorted_dirty_nodes(&self) -> Vec<(Position, Trusted)> {
        let mut dirty: Vec<_> = self.dirty_nodes().collect();
        dirty.sort_unstable_by_key(|(position, _)| *position);
        dirty
    }

    /// Every node on chip but the root and the anchored ones.
    pub(crate) fn cached_nodes(&self) -> Vec<Trusted> {
        let nodes = self.slots.iter().map(|slot| slot.resident.handle);
        nodes.filter(|node| *node != Trusted::NONE && self.slot_in_cache(*node).is_some()).collect()
    }

    /// The slot of `node`, counting from the first after the root's, unless it is anchored.
    pub(crate) fn slot_in_cache(&self, node: Trusted) -> Option<usize> {
        node.slot().checked_sub(self.root_slots).filter(|_| self.anchor_of(node).is_none())
    }

    #[inline(always)]
    pub(crate) fn victim(&self) -> Option<Trusted> {
        self.directory.victim().map(Trusted)
    }

    /// Frees the slot of `victim`, which must be clean and still the next to go.
    #[inline(always)]
    pub(crate) fn drop_victim(&mut self, victim: Trusted) {
        self.directory.remove_victim();
        let next_free = std::mem::replace(&mut self.first_free, victim.0.slot());
        let resident = self.resident_mut(victim);
        resident.handle = Trusted::NONE;
        resident.index = next_free.into();
    }

    /// Nodes are known by their positions, and only if it is asked `with_slots` by where they happen to sit.
    pub(crate) fn hash_state(&self, with_slots: bool, hasher: &mut impl Hasher) {
        let describe = |node: Trusted| {
            let Slot { content, resident, .. } =
                self.slots.get(node.slot()).filter(|_| node != Trusted::NONE)?;
            let tag = resident.is_sealed.then_some(resident.tag);
            Some((
                resident.position(),
                content,
                resident.dirty,
                tag,
                with_slots.then(|| node.slot()),
            ))
        };
        self.root_lines().for_each(|node| node.hash(hasher));
        for (ways, random) in self.directory.in_order() {
            (ways.into_iter().map(|way| describe(Trusted(way))).collect::<Vec<_>>(), random)
                .hash(hasher);
        }
        self.deferred.iter().map(|node| describe(*node)).collect::<Vec<_>>().hash(hasher);
        self.pinned
            .iter()
            .map(|pinned| (pinned.anchor, describe(pinned.node)))
            .collect::<Vec<_>>()
            .hash(hasher);
        if with_slots {
            let free = self.slots.iter().filter(|slot| slot.resident.handle == Trusted::NONE);
            (self.first_free, free.map(|slot| slot.resident.index).collect::<Vec<_>>())
                .hash(hasher);
        }
    }

    /// Forgets everything but the root.
    pub(crate) fn empty_caches(&mut self, design: &Design) {
        self.directory = Directory::new(&design.caches, design.fast_paths);
        self.pinned.clear();
        self.slots.truncate(self.root_slots);
        self.first_free = NO_SLOT;
    }
}
