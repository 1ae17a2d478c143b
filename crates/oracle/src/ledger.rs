//! Which nonce has crossed the bus with which content.

use std::hash::{BuildHasher, Hash, Hasher};

use rustc_hash::{FxBuildHasher, FxHashMap};
use sealmem_engine::{Direction, Event, Line, LineAddr, Nonce, Persist};

/// A line that has left the chip under a nonce. Its content is known by a hash.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Exposure {
    pub(crate) nonce: Nonce,
    content: u64,
}

impl Exposure {
    pub(crate) fn new(nonce: Nonce, line: &Line) -> Self {
        Self { nonce, content: FxBuildHasher.hash_one(line) }
    }
}

/// Pairs each line that commits with the nonce that last sealed it. A line that never commits has not
/// left the chip, so its nonce is still free after a crash. A scheme's own cipher names no nonce, and is
/// left to the eavesdropper.
#[derive(Debug, Default)]
pub(crate) struct BusMonitor {
    sealed: FxHashMap<LineAddr, Nonce>,
    /// The nonces that were sent in the group that has not committed yet.
    sent: Vec<Nonce>,
}

impl BusMonitor {
    /// Whether [`observe`](Self::observe) would do anything.
    #[inline(always)]
    pub(crate) fn observes(event: Event) -> bool {
        use Event::{Pad, Tag, Transfer};
        matches!(event, Pad { direction, .. } | Tag { direction, .. } | Transfer { direction, .. } if direction == Direction::Write)
    }

    #[inline(always)]
    pub(crate) fn observe(&mut self, event: Event) {
        match event {
            Event::Pad { direction: Direction::Write, nonce }
            | Event::Tag { direction: Direction::Write, nonce, .. } => {
                self.sealed.insert(nonce.line(), nonce);
            }
            Event::Transfer { direction: Direction::Write, line, .. } => {
                self.sent.extend(self.sealed.get(&line));
            }
            _ => {}
        }
    }

    /// Calls `exposed` with each sealed line that `change` commits.
    pub(crate) fn persist(&mut self, change: &Persist, mut exposed: impl FnMut(Exposure)) {
        let (Persist::Commit(_) | Persist::Queue(_)) = change else { return };
        let mut lines = committed_lines(change).iter();
        for nonce in self.sent.drain(..) {
            let line = lines.find(|(address, _)| *address == nonce.line());
            debug_assert!(line.is_some(), "each transfer is in its group, in order");
            if let Some((_, line)) = line {
                exposed(Exposure::new(nonce, line));
            }
        }
    }
}

/// The lines that `change` commits.
pub(crate) fn committed_lines(change: &Persist) -> &[(LineAddr, Line)] {
    match change {
        Persist::Commit(group) | Persist::Queue(group) => &group.lines,
        _ => &[],
    }
}

/// The first content of each nonce, and when it came.
#[derive(Debug, Default)]
pub(crate) struct Ledger(FxHashMap<Nonce, (u64, usize)>);

impl Ledger {
    /// Adds `exposure` as of `time`, and says whether its nonce had another content.
    pub(crate) fn add(&mut self, exposure: Exposure, time: usize) -> bool {
        self.0.entry(exposure.nonce).or_insert((exposure.content, time)).0 != exposure.content
    }

    pub(crate) fn hash_state(&self, hasher: &mut impl Hasher) {
        let mut all: Vec<_> =
            self.0.iter().map(|(nonce, first)| (nonce.line(), nonce.counter(), first.0)).collect();
        all.sort_unstable();
        all.hash(hasher);
    }

    /// Whether the nonce had another content by `time`.
    pub(crate) fn clashes(&self, exposure: Exposure, time: usize) -> bool {
        let first = self.0.get(&exposure.nonce);
        first.is_some_and(|(content, when)| *when <= time && *content != exposure.content)
    }
}
