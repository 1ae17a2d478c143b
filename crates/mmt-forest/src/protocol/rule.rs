//! The rules that keep a tree from having two writers. The model breaks each in turn, and must notice.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Rule {
    /// Roots go only to the receiver that their transfer names.
    RootsGoToTheReceiver,
    /// A transfer whose roots have left cannot be cancelled.
    NoCancelAfterLeaving,
    /// A move whose roots have left outlasts its link.
    MoveOutlastsItsLink,
    /// Giving up on roots that have left does not give write access back.
    GivingUpIsInDoubt,
    /// Only the receiver can commit or abort.
    OnlyTheReceiverDecides,
    /// A transfer is decided once.
    DecidedOnce,
    /// The answer to a query is recorded, since the closure may yet come.
    QueryIsRecorded,
    /// A party does not decide a transfer for another, such as its own earlier boot.
    IdNamesTheReceiver,
    /// A party does not decide a transfer that comes from a peer other than the sender that it names.
    IdNamesTheSender,
    /// A verdict that the sender no longer waits for is forgotten, and that transfer is never taken.
    ForgottenIsNeverTaken,
    /// A transfer whose verdict was forgotten for want of room is never taken.
    DroppedIsNeverTaken,
    /// The sender lets the receiver forget only what lies below all its open transfers.
    OpenIsNeverForgotten,
    /// A copy arrives read-only.
    CopyIsReadOnly,
    /// The sender of a move that was delivered erases its keys.
    DeliveredIsErased,
    /// A move that stays in doubt leaves its tree read-only.
    DoubtIsReadOnly,
}

#[cfg(test)]
thread_local!(pub(super) static BROKEN: std::cell::Cell<Option<Rule>> = const { std::cell::Cell::new(None) });

impl Rule {
    /// Whether the rule is enforced. Only the model checker ever turns one off.
    pub(super) fn holds(self) -> bool {
        #[cfg(test)]
        return BROKEN.get() != Some(self);
        #[cfg(not(test))]
        true
    }
}
