//! Whether the answers so far are linearizable: each request must seem to happen at one moment before its answer.
//!
//! Each leaf is a register, and each update has a block of its own. So a block and the reads that gave it must have a
//! stretch of time to themselves, and it is enough that no two of those must each come before the other. That is the test
//! of Gibbons and Korach, "Testing Shared Memories".

use std::collections::BTreeMap;

use sealmem_engine::Line;
use sealmem_engine::integrity_tree::dataflow::{Answer, Request};

#[derive(Clone, Debug, Default, Hash)]
pub(super) struct History {
    /// It ticks at each request and each answer.
    clock: u64,
    /// How many requests there have been. Each has its number as its id, from 1.
    requests: u64,
    /// The leaf and the start of each that has no answer.
    unanswered: BTreeMap<u64, (u64, u64)>,
    /// By leaf, and then by the update that wrote the block, or 0 for the blank one.
    zones: BTreeMap<(u64, u64), Zone>,
}

/// The requests that wrote or gave one block.
#[derive(Clone, Copy, Debug, Default, Hash)]
struct Zone {
    first_answer: u64,
    last_start: u64,
}

/// Why an answer cannot be right.
#[derive(Clone, Copy, Debug)]
pub(super) enum Misread {
    /// No such request waits for one.
    Unasked,
    /// It gave a block that no update of its leaf had, or none at all.
    Foreign,
    /// It gave the block of update `found`, and no order of the requests fits that and the block of update `other`.
    OutOfOrder { found: u64, other: u64 },
}

impl History {
    /// The id that the next request will have.
    pub(super) fn next_id(&self) -> u64 {
        self.requests + 1
    }

    pub(super) fn has_unanswered(&self) -> bool {
        !self.unanswered.is_empty()
    }

    pub(super) fn start(&mut self, request: Request) {
        self.clock += 1;
        self.requests += 1;
        let leaf = request.leaf();
        self.unanswered.insert(self.requests, (leaf, self.clock));
        self.zones.entry((leaf, 0)).or_default();
        if let Request::Update { .. } = request {
            let zone = Zone { first_answer: u64::MAX, last_start: self.clock };
            self.zones.insert((leaf, self.requests), zone);
        }
    }

    /// Records `answer`, and gives the update whose block the request wrote or read.
    pub(super) fn finish(&mut self, answer: Answer) -> Result<u64, Misread> {
        self.clock += 1;
        let (leaf, start) = self.unanswered.remove(&answer.id).ok_or(Misread::Unasked)?;
        let is_update = self.zones.contains_key(&(leaf, answer.id));
        let found = match answer.block {
            None if is_update => answer.id,
            Some(given) if !is_update && given == block(given.word(0)) => given.word(0),
            _ => return Err(Misread::Foreign),
        };
        let zone = self.zones.get_mut(&(leaf, found)).ok_or(Misread::Foreign)?;
        zone.first_answer = zone.first_answer.min(self.clock);
        zone.last_start = zone.last_start.max(start);
        let zone = *zone;
        for (&(_, other), rival) in self.zones.range((leaf, 0)..=(leaf, u64::MAX)).rev() {
            if other != found && zone.must_precede(rival) && rival.must_precede(&zone) {
                return Err(Misread::OutOfOrder { found, other });
            }
        }
        Ok(found)
    }
}

impl Zone {
    fn must_precede(&self, other: &Self) -> bool {
        self.first_answer < other.last_start
    }
}

/// The block of the update with this `id`. That of 0 is blank.
pub(super) fn block(id: u64) -> Line {
    Line::from_words([id; 8])
}
