//! Who may write a tree: the decisions of delegation, with no sockets, clocks or bytes.
//!
//! A sender gets write access back only if its roots never left, or if the very receiver that they were for
//! has refused them for good. So a crash may lose a tree, but cannot fork one. Each `from` is the attested peer
//! of the link that a message came on.

#[cfg(test)]
mod model;
mod rule;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use self::rule::Rule;

/// The most verdicts kept for one sender. Forgetting an older one can leave its move in doubt, but cannot fork it.
const MAX_VERDICTS: usize = 1 << 16;

/// The state of a tree's root. All the trees of one object change state together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum RootState {
    /// It has no key, and its memory is normal memory again.
    Invalid,
    /// It can be read and written.
    Valid,
    /// A transfer of it is open, or in doubt. It can only be read.
    Sending,
    /// Its closure is arriving.
    Waiting,
    /// It is a copy, or a move of it stayed in doubt. It can never be written again.
    ReadOnly,
}

/// Why a receiver refused a transfer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, thiserror::Error)]
#[non_exhaustive]
pub enum Refusal {
    /// Its closure was altered on the way, or in the sender's memory.
    #[error("its closure does not verify")]
    BadClosure,
    /// The buffer pool or the root storage is full.
    #[error("there is no room for it")]
    NoRoom,
    /// The link failed before all of it had come.
    #[error("the link failed while it was on its way")]
    Interrupted,
    /// The connection was closed, or its enclave destroyed.
    #[error("nobody is left to take it")]
    Closed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Mode {
    Move,
    Copy,
}

/// Identifies a transfer. A party is one boot of a node, so an id outlasts a link but not a crash.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct TransferId<P> {
    pub(crate) sender: P,
    pub(crate) receiver: P,
    pub(crate) number: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) enum Verdict {
    Committed,
    Aborted(#[serde(with = "WireRefusal")] Refusal),
    Unknown,
}

/// The encoding of a [`Refusal`], which is no part of the API.
#[derive(Serialize, Deserialize)]
#[serde(remote = "Refusal")]
enum WireRefusal {
    BadClosure,
    NoRoom,
    Interrupted,
    Closed,
}

/// How a transfer ended for its sender.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum TransferOutcome {
    Delivered,
    Cancelled,
    Refused(Refusal),
    Unknown,
}

/// One party's memory of its transfers. It never reaches a disk, which could be rolled back.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Ledger<P> {
    own: P,
    next_number: u64,
    open: BTreeMap<u64, Open<P>>,
    verdicts: BTreeMap<P, PeerVerdicts>,
    most_verdicts: usize,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Open<P> {
    receiver: P,
    mode: Mode,
    has_left: bool,
}

/// What a receiver has decided of one sender's transfers.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
struct PeerVerdicts {
    /// The sender waits for no transfer below this number, so those are forgotten and never accepted.
    settled_below: u64,
    decided: BTreeMap<u64, Verdict>,
}

impl Mode {
    /// The state of the receiver's roots, once it has committed.
    pub(crate) fn on_arrival(self) -> RootState {
        match self {
            Self::Copy if Rule::CopyIsReadOnly.holds() => RootState::ReadOnly,
            _ => RootState::Valid,
        }
    }

    /// The state of the sender's roots, which were in the state `before`.
    pub(crate) fn after(self, outcome: TransferOutcome, before: RootState) -> RootState {
        match (self, outcome) {
            (Self::Move, TransferOutcome::Delivered) if Rule::DeliveredIsErased.holds() => {
                RootState::Invalid
            }
            (Self::Move, TransferOutcome::Unknown)
                if before == RootState::Valid && Rule::DoubtIsReadOnly.holds() =>
            {
                RootState::ReadOnly
            }
            _ => before,
        }
    }
}

impl TransferOutcome {
    pub(crate) fn may_hide_a_forgery(self) -> bool {
        matches!(self, Self::Unknown | Self::Refused(Refusal::BadClosure | Refusal::Interrupted))
    }
}

impl<P: Copy + Ord> Ledger<P> {
    pub(crate) fn new(own: P) -> Self {
        Self {
            own,
            next_number: 0,
            open: BTreeMap::new(),
            verdicts: BTreeMap::new(),
            most_verdicts: MAX_VERDICTS,
        }
    }

    pub(crate) fn begin(&mut self, receiver: P, mode: Mode) -> TransferId<P> {
        let number = self.next_number;
        self.next_number += 1;
        self.open.insert(number, Open { receiver, mode, has_left: false });
        TransferId { sender: self.own, receiver, number }
    }

    /// Marks a transfer as sent, before its roots go to `peer`. Returns the lowest number that is open with that
    /// receiver, or `None` if the roots must not go.
    pub(crate) fn depart(&mut self, id: TransferId<P>, peer: P) -> Option<u64> {
        if peer != id.receiver && Rule::RootsGoToTheReceiver.holds() {
            return None;
        }
        self.find(id).filter(|open| !open.has_left)?.has_left = true;
        let lowest = self.open.iter().find(|(_, open)| open.receiver == id.receiver)?.0;
        Some(if Rule::OpenIsNeverForgotten.holds() { *lowest } else { id.number })
    }

    pub(crate) fn has_left(&mut self, id: TransferId<P>) -> bool {
        self.find(id).is_some_and(|open| open.has_left)
    }

    /// Ends a transfer that has not left.
    pub(crate) fn cancel(&mut self, id: TransferId<P>) -> Option<TransferOutcome> {
        if self.find(id)?.has_left && Rule::NoCancelAfterLeaving.holds() {
            return None;
        }
        self.open.remove(&id.number);
        Some(TransferOutcome::Cancelled)
    }

    /// Handles a failed link. A move that has left stays open and in doubt, and must be queried.
    pub(crate) fn lose_link(&mut self, id: TransferId<P>) -> Option<TransferOutcome> {
        let open = self.find(id)?;
        if open.has_left && open.mode == Mode::Move && Rule::MoveOutlastsItsLink.holds() {
            return None;
        }
        self.give_up(id)
    }

    /// Ends a transfer because the patience has run out.
    pub(crate) fn give_up(&mut self, id: TransferId<P>) -> Option<TransferOutcome> {
        let has_left = self.find(id)?.has_left;
        self.open.remove(&id.number);
        Some(if has_left && Rule::GivingUpIsInDoubt.holds() {
            TransferOutcome::Unknown
        } else {
            TransferOutcome::Cancelled
        })
    }

    /// Handles an answer. Only the receiver can commit or abort; any other peer can only say that it does not know.
    pub(crate) fn on_answer(
        &mut self,
        from: P,
        id: TransferId<P>,
        verdict: Verdict,
    ) -> Option<TransferOutcome> {
        self.find(id).filter(|open| open.has_left)?;
        let outcome = match verdict {
            Verdict::Unknown => TransferOutcome::Unknown,
            _ if from != id.receiver && Rule::OnlyTheReceiverDecides.holds() => return None,
            Verdict::Committed => TransferOutcome::Delivered,
            Verdict::Aborted(reason) => TransferOutcome::Refused(reason),
        };
        self.open.remove(&id.number);
        Some(outcome)
    }

    /// Handles an offer, and returns its verdict if that is decided already.
    pub(crate) fn offered(
        &mut self,
        from: P,
        id: TransferId<P>,
        settled_below: u64,
    ) -> Option<Verdict> {
        let verdicts = self.verdicts.entry(from).or_default();
        verdicts.settled_below = verdicts.settled_below.max(settled_below);
        verdicts.decided = verdicts.decided.split_off(&verdicts.settled_below);
        self.verdict(from, id)
    }

    /// Records what came of a closure, unless its transfer has been decided meanwhile. Gives the answer, and
    /// whether to install it.
    pub(crate) fn decide(
        &mut self,
        from: P,
        id: TransferId<P>,
        closure: Result<(), Refusal>,
    ) -> (Verdict, bool) {
        if let Some(verdict) = self.verdict(from, id) {
            return (verdict, false);
        }
        let verdict = closure.map_or_else(Verdict::Aborted, |()| Verdict::Committed);
        let verdicts = self.verdicts.entry(from).or_default();
        verdicts.decided.insert(id.number, verdict);
        if verdicts.decided.len() > self.most_verdicts
            && let Some((oldest, _)) = verdicts.decided.pop_first()
            && Rule::DroppedIsNeverTaken.holds()
        {
            verdicts.settled_below = oldest + 1;
        }
        (verdict, closure.is_ok())
    }

    /// Answers a query. An undecided transfer is aborted first, since its closure may yet come.
    pub(crate) fn queried(&mut self, from: P, id: TransferId<P>) -> Verdict {
        if !Rule::QueryIsRecorded.holds() {
            return self.verdict(from, id).unwrap_or(Verdict::Aborted(Refusal::Interrupted));
        }
        self.decide(from, id, Err(Refusal::Interrupted)).0
    }

    /// The verdict so far, if any. An id for an earlier boot is unknown, since that boot may have passed the tree on.
    fn verdict(&self, from: P, id: TransferId<P>) -> Option<Verdict> {
        let verdicts = self.verdicts.get(&from);
        let is_forgotten = verdicts.is_some_and(|verdicts| id.number < verdicts.settled_below);
        if id.receiver != self.own && Rule::IdNamesTheReceiver.holds()
            || id.sender != from && Rule::IdNamesTheSender.holds()
            || is_forgotten && Rule::ForgottenIsNeverTaken.holds()
        {
            return Some(Verdict::Unknown);
        }
        verdicts?.decided.get(&id.number).copied().filter(|_| Rule::DecidedOnce.holds())
    }

    fn find(&mut self, id: TransferId<P>) -> Option<&mut Open<P>> {
        self.open
            .get_mut(&id.number)
            .filter(|open| (id.sender, id.receiver) == (self.own, open.receiver))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_of_queries_is_forgotten_and_what_was_forgotten_is_never_taken() {
        let mut ledger = Ledger::new(1);
        let id = |number| TransferId { sender: 0, receiver: 1, number };
        assert_eq!(ledger.decide(0, id(0), Ok(())), (Verdict::Committed, true));
        for number in 1..2 * MAX_VERDICTS as u64 {
            let _ = ledger.queried(0, id(number));
        }
        assert_eq!(ledger.verdicts[&0].decided.len(), MAX_VERDICTS);
        assert_eq!(
            [0, 1].map(|number| ledger.decide(0, id(number), Ok(()))),
            [(Verdict::Unknown, false); 2]
        );
    }
}
