//! Where an enclave may run: the decisions of a migration, with no sockets, clocks or bytes.
//!
//! The source binds itself to the first instance that answers, and marks the key as released before it sends it.
//! Until then it can cancel, and afterwards it never runs again. The destination leads by saying its status, on
//! each new link too, so any message can be lost.

#[cfg(test)]
mod model;

use serde::{Deserialize, Serialize};

/// The state of a destination's instance.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Status {
    #[default]
    Spawned,
    /// It has the metadata buffer, and lacks only the key.
    Ready,
    Running,
    /// It has verified every page.
    Done,
}

/// What the source is to do about a status.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Step {
    /// Take the next step towards sending the metadata buffer.
    Prepare,
    SendKey,
    /// The key has arrived, so it need not be kept.
    Serve,
    Wipe,
    /// It is a stranger's, or out of turn.
    Ignore,
}

/// One attempt, at the source. `I` names an instance.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Source<I> {
    instance: Option<I>,
    phase: Phase,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Phase {
    Running,
    Paused,
    Released,
    Cancelled,
}

impl Status {
    /// Each says whether it was due.
    pub(crate) fn take_metadata(&mut self) -> bool {
        self.advance(Self::Spawned, Self::Ready)
    }

    pub(crate) fn take_key(&mut self) -> bool {
        self.advance(Self::Ready, Self::Running)
    }

    pub(crate) fn finish(&mut self) -> bool {
        self.advance(Self::Running, Self::Done)
    }

    fn advance(&mut self, from: Self, to: Self) -> bool {
        (*self == from).then(|| *self = to).is_some()
    }
}

impl<I: Copy + Eq> Source<I> {
    pub(crate) fn new() -> Self {
        Self { instance: None, phase: Phase::Running }
    }

    pub(crate) fn instance(&self) -> Option<I> {
        self.instance
    }

    pub(crate) fn is_cancelled(&self) -> bool {
        self.phase == Phase::Cancelled
    }

    /// Every thread is at a safe point.
    pub(crate) fn pause(&mut self) {
        if self.phase == Phase::Running {
            self.phase = Phase::Paused;
        }
    }

    /// Says whether the enclave may go on here.
    pub(crate) fn cancel(&mut self) -> bool {
        if self.phase != Phase::Released {
            self.phase = Phase::Cancelled;
        }
        self.is_cancelled()
    }

    pub(crate) fn hear(&mut self, from: I, status: Status) -> Step {
        if *self.instance.get_or_insert(from) != from {
            return Step::Ignore;
        }
        match (self.phase, status) {
            (Phase::Running | Phase::Paused, Status::Spawned) => Step::Prepare,
            (Phase::Paused | Phase::Released, Status::Ready) => {
                self.phase = Phase::Released;
                Step::SendKey
            }
            (Phase::Released, Status::Running) => Step::Serve,
            (Phase::Released, Status::Done) => Step::Wipe,
            _ => Step::Ignore,
        }
    }
}
