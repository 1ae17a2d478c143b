//! The rules that keep an enclave in one place, and alive. The model breaks each in turn, and must notice.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Rule {
    /// The source listens only to the instance that it is bound to.
    OneInstance,
    /// The key counts as released before it is sent.
    MarkedBeforeSending,
    /// A source whose key has left cannot cancel.
    NoCancelAfterRelease,
    /// A source whose key has left does not run again when its patience runs out.
    GivingUpIsInDoubt,
    /// The source keeps its heap until it hears that the destination runs, so that a refusal finds it whole.
    HeapIsKeptUntilItRuns,
    /// The source is wiped only when the destination has every page.
    WipedLast,
    /// Nothing is sealed while the enclave runs.
    PausedBeforeSealing,
    /// An instance that has run never refuses.
    NoRefusalAfterRunning,
    /// An instance that has refused never runs.
    NoRunningAfterRefusal,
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
