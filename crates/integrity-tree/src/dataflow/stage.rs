//! What each level's stage holds, and how it finds a node.

use std::collections::VecDeque;

use mee_core::Line;

use super::cache::{Cache, Node};
use super::{Controller, Found, Race};
use crate::{Bus, CacheConfig, Error, Observer, Position, Stamp, Store};

#[derive(Clone, Debug, Hash)]
pub(super) struct Stage {
    pub(super) cache: Cache,
    /// The speculative buffer, oldest first.
    pub(super) buffer: Vec<Buffered>,
    /// What the write-back engine has yet to store.
    pub(super) write_backs: VecDeque<WriteBack>,
    /// The messages from the stage below.
    pub(super) carries: VecDeque<Carry>,
    pub(super) walks: VecDeque<Walk>,
}

#[derive(Clone, Copy, Debug, Hash)]
pub(super) struct Buffered {
    pub(super) node: Node,
    pub(super) trust: Trust,
    /// The step that compares it with its parent.
    pub(super) checked: Stamp,
}

/// How far the verification of a buffered node has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Trust {
    /// The stage above has yet to check it.
    Unchecked,
    /// It matches a parent that is still speculative.
    Matched,
    /// It matches a trusted parent.
    Verified,
}

#[derive(Clone, Debug, Hash)]
pub(super) struct WriteBack {
    pub(super) node: Node,
    /// The tickets of the updates that are answered once the tree has this change.
    pub(super) updates: Vec<u64>,
}

/// A change to `child`, which has been stored, on its way to the first ancestor on chip.
#[derive(Clone, Debug, Hash)]
pub(super) struct Carry {
    pub(super) child: Position,
    /// What memory held for it, unless it was trusted.
    pub(super) unverified: Option<Line>,
    pub(super) content: Line,
    pub(super) updates: Vec<u64>,
    /// The steps after which its old content and its new are there.
    pub(super) arrived: Stamp,
    pub(super) ready: Stamp,
}

/// A message that needs the parent of `child` on chip.
#[derive(Clone, Copy, Debug, Hash)]
pub(super) struct Walk {
    pub(super) child: Position,
    pub(super) task: Task,
    /// The step after which what the task needs of the child is there.
    pub(super) ready: Stamp,
}

#[derive(Clone, Copy, Debug, Hash)]
pub(super) enum Task {
    /// Check the child, which came from memory with this content.
    Check(Line),
    /// Bring the rest of the path on chip, and then answer the update with this ticket.
    Gather(u64),
    /// Hash this content of the child into the parent, and go on to the root.
    Link(Line),
}

impl Stage {
    pub(super) fn new(cache: CacheConfig) -> Self {
        Self {
            cache: Cache::new(cache),
            buffer: Vec::new(),
            write_backs: VecDeque::new(),
            carries: VecDeque::new(),
            walks: VecDeque::new(),
        }
    }

    /// How many messages wait for it.
    pub(super) fn waiting(&self) -> usize {
        self.carries.len() + self.walks.len()
    }

    pub(super) fn is_idle(&self) -> bool {
        self.waiting() == 0 && self.buffer.is_empty() && self.write_backs.is_empty()
    }

    /// The place in the buffer of its oldest verified node.
    pub(super) fn next_to_promote(&self) -> Option<usize> {
        self.buffer.iter().position(|entry| entry.trust == Trust::Verified)
    }

    pub(super) fn buffered(&mut self, position: Position) -> Option<&mut Buffered> {
        self.buffer.iter_mut().find(|entry| entry.node.position == position)
    }
}

impl Controller {
    /// Where the node at `position` is, if it is on chip.
    pub(super) fn find(&self, position: Position) -> Option<Found> {
        let stage = self.stage(position.level);
        if position.level == self.root_level() {
            Some(Found::Root)
        } else if stage.cache.peek(&self.design().geometry, position).is_some() {
            Some(Found::Cache)
        } else if stage.buffer.iter().any(|entry| entry.node.position == position) {
            Some(Found::Buffer)
        } else {
            None
        }
    }

    /// Whether the node at `position` is on chip, or its buffer has room for it.
    pub(super) fn can_bring(&self, position: Position) -> bool {
        self.find(position).is_some()
            || self.stage(position.level).buffer.len() < self.capacity.buffers
            || self.has(Race::EvictsUnverified)
    }

    /// Fetches the node at `position` into its buffer and has it checked, unless it is on chip.
    pub(super) fn bring(
        &mut self,
        bus: &mut Bus<impl Store, impl Observer>,
        position: Position,
    ) -> Result<Found, Error> {
        if let Some(found) = self.find(position) {
            return Ok(found);
        }
        let (content, arrived) = self.read(bus, position)?;
        let node = Node { position, content, is_dirty: false, known: arrived };
        self.buffer(bus, node, Trust::Unchecked);
        self.send_up(position, Task::Check(content), arrived);
        Ok(Found::Fetched)
    }

    pub(super) fn buffer(
        &mut self,
        bus: &mut Bus<impl Store, impl Observer>,
        node: Node,
        trust: Trust,
    ) {
        let level = node.position.level;
        // Only under `Race::EvictsUnverified` does a stage get here with a full buffer.
        if self.stage(level).buffer.len() >= self.capacity.buffers {
            let oldest = self.stage_mut(level).buffer.remove(0);
            self.evict(bus, oldest.node);
        }
        self.stage_mut(level).buffer.push(Buffered { node, trust, checked: Stamp::START });
    }

    /// What memory holds for the node at `position`, and the step of its arrival. Nothing has verified it.
    pub(super) fn read(
        &self,
        bus: &mut Bus<impl Store, impl Observer>,
        position: Position,
    ) -> Result<(Line, Stamp), Error> {
        let fetched = self.codec.fetch(bus, position)?;
        Ok((self.codec.unverified(&fetched), fetched.arrived))
    }

    pub(super) fn send_up(&mut self, child: Position, task: Task, ready: Stamp) {
        self.stage_mut(child.level + 1).walks.push_back(Walk { child, task, ready });
    }

    /// The content of the node at `position`, which is on chip, and the step after which that is known.
    pub(super) fn content(&mut self, position: Position) -> (Line, Stamp) {
        if position.level == self.root_level() {
            return (self.root[position.index as usize], Stamp::START);
        }
        self.node(position).map(|node| (node.content, node.known)).unwrap_or_default()
    }

    /// Changes the node at `position`, which is on chip, where it is. The new `content` is `known` after that step.
    pub(super) fn change(&mut self, position: Position, content: Line, known: Stamp) {
        let stays_clean =
            self.has(Race::BufferStaysClean) && self.find(position) == Some(Found::Buffer);
        if position.level == self.root_level() {
            self.root[position.index as usize] = content;
        } else if let Some(node) = self.node(position) {
            node.content = content;
            node.known = known;
            node.is_dirty |= !stays_clean;
        }
    }

    /// The node at `position` in its stage's cache or buffer.
    pub(super) fn node(&mut self, position: Position) -> Option<&mut Node> {
        let Stage { cache, buffer, .. } = &mut self.stages[usize::from(position.level)];
        let mut buffered = buffer.iter_mut().map(|entry| &mut entry.node);
        let cached = cache.look_up(&self.codec.design.geometry, position);
        cached.or_else(|| buffered.find(|node| node.position == position))
    }
}
