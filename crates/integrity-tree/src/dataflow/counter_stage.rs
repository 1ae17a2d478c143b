//! The stage of the leaves, which takes requests and answers them.

use super::cache::Node;
use super::stage::{Task, Trust, WriteBack};
use super::{Answer, Controller, Effect, Found, Race, Request, Updates};
use crate::{Bus, Error, Observer, Position, Stamp, Store};

/// A request that the stage has yet to take.
#[derive(Clone, Copy, Debug, Hash)]
pub(super) struct Submitted {
    /// Its number among all requests. Ids are the caller's, and may repeat.
    pub(super) ticket: u64,
    pub(super) id: u64,
    pub(super) request: Request,
}

/// A request whose answer is held back.
#[derive(Clone, Copy, Debug, Hash)]
pub(super) struct Pending {
    ticket: u64,
    leaf: u64,
    answer: Answer,
    /// Whether its leaf is still speculative. It then has an entry of the ID table.
    awaits_leaf: bool,
    /// Whether it is an update that has yet to climb as far as its answer needs.
    awaits_tree: bool,
}

impl Controller {
    pub(super) fn can_take_request(&self) -> bool {
        let Some(next) = self.submitted.front() else { return false };
        let leaf = Position { level: 0, index: next.request.leaf() };
        let ids_in_use = self.pending.iter().filter(|pending| pending.awaits_leaf).count();
        self.find(leaf) == Some(Found::Cache)
            || ids_in_use < self.capacity.ids && self.can_bring(leaf)
    }

    /// Serves the next request from the leaf on chip, trusted or not. Only its answer waits for the verification.
    pub(super) fn take_request(
        &mut self,
        bus: &mut Bus<impl Store, impl Observer>,
    ) -> Result<Option<Effect>, Error> {
        let Some(Submitted { ticket, id, request }) = self.submitted.pop_front() else {
            return Ok(None);
        };
        let leaf = Position { level: 0, index: request.leaf() };
        let found = match request {
            Request::Update { block: content, .. } if self.find(leaf).is_none() => {
                let node = Node { position: leaf, content, is_dirty: true, known: Stamp::START };
                self.buffer(bus, node, Trust::Verified);
                Found::Given
            }
            _ => self.bring(bus, leaf)?,
        };
        let is_trusted =
            found == Found::Cache || found == Found::Buffer && self.has(Race::AnswersFromBuffer);
        let mut pending = Pending {
            ticket,
            leaf: leaf.index,
            answer: Answer { id, block: None, after: Stamp::START },
            awaits_leaf: !is_trusted,
            awaits_tree: false,
        };
        match request {
            Request::Verify { .. } => pending.answer.block = Some(self.content(leaf).0),
            Request::Update { block, .. } => {
                self.change(leaf, block, Stamp::START);
                if self.algorithm.updates == Updates::Eager {
                    self.send_up(leaf, Task::Gather(ticket), Stamp::START);
                    self.send_up(leaf, Task::Link(block), Stamp::START);
                }
                pending.awaits_tree =
                    self.algorithm.updates == Updates::Eager || self.design().write_through;
            }
        }
        self.pending.push(pending);
        if found == Found::Cache {
            self.write_through(leaf);
        }
        Ok(Some(Effect::Took(id, found)))
    }

    /// Hands a trusted `leaf` to the write-back engine, if it has changed and the cache writes through.
    pub(super) fn write_through(&mut self, leaf: Position) {
        if !self.design().write_through {
            return;
        }
        let Some(node) = self.node(leaf).filter(|node| node.is_dirty) else { return };
        node.is_dirty = false;
        let node = *node;
        let waiting = self.pending.iter().filter(|pending| pending.leaf == leaf.index);
        let updates = waiting.map(|pending| pending.ticket).collect();
        self.stage_mut(0).write_backs.push_back(WriteBack { node, updates });
    }

    pub(super) fn note_leaf_trusted(&mut self, leaf: u64) {
        for pending in self.pending.iter_mut().filter(|pending| pending.leaf == leaf) {
            pending.awaits_leaf = false;
        }
    }

    pub(super) fn note_climbed(&mut self, tickets: &[u64], after: Stamp) {
        for pending in self.pending.iter_mut().filter(|pending| tickets.contains(&pending.ticket)) {
            pending.awaits_tree = false;
            pending.answer.after = after;
        }
    }

    pub(super) fn release_answers(&mut self) {
        let ready =
            self.pending.extract_if(.., |pending| !pending.awaits_leaf && !pending.awaits_tree);
        self.answers.extend(ready.map(|pending| pending.answer));
    }
}
