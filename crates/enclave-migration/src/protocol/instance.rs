//! One instance at a destination, with a type for each state that it can leave.

use super::Status;
use super::rule::Rule;
use crate::Method;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Instance {
    Spawned(Spawned),
    Filling(Filling),
    Filled(Filled),
    Ready(Ready),
    Running(Running),
    Done,
    Refused,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Event {
    /// Pages of a round of pre-copy, or its end.
    Early,
    PageKey,
    /// Every page has been verified.
    AllPages,
    Metadata,
    Key,
    /// The user closes the destination, the patience has run out, or something has failed for good.
    GiveUp,
}

/// It has nothing that could run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Spawned(Method);

/// It takes stop-and-copy's pages.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Filling;

/// The instance has all of stop-and-copy's pages, and waits for the metadata.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Filled;

/// It waits for the key, which the source may have released.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Ready;

/// The enclave runs, and fetches what it lacks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Running;

impl Instance {
    pub(crate) fn spawn(method: Method) -> Self {
        Self::Spawned(Spawned(method))
    }

    /// The state after `event`, or `None` if the event is not allowed in this state.
    pub(crate) fn on(self, event: Event) -> Option<Self> {
        match self {
            Self::Spawned(state) => state.on(event),
            Self::Filling(state) => state.on(event),
            Self::Filled(state) => state.on(event),
            Self::Ready(state) => state.on(event),
            Self::Running(state) => state.on(event),
            Self::Refused if !Rule::NoRunningAfterRefusal.holds() => Ready.on(event),
            Self::Done | Self::Refused => None,
        }
    }

    pub(crate) fn status(self) -> Status {
        match self {
            Self::Spawned(_) => Status::Spawned,
            Self::Filling(_) => Status::Filling,
            Self::Filled(_) => Status::Filled,
            Self::Ready(_) => Status::Ready,
            Self::Running(_) => Status::Running,
            Self::Done => Status::Done,
            Self::Refused => Status::Refused,
        }
    }
}

impl Spawned {
    fn on(self, event: Event) -> Option<Instance> {
        match (event, self.0) {
            (Event::Early, Method::PreCopy) => Some(Instance::Spawned(self)),
            (Event::PageKey, Method::StopAndCopy) => Some(Instance::Filling(Filling)),
            (Event::Metadata, method) if method != Method::StopAndCopy => {
                Some(Instance::Ready(Ready))
            }
            (Event::GiveUp, _) => Some(Instance::Refused),
            _ => None,
        }
    }
}

impl Filling {
    fn on(self, event: Event) -> Option<Instance> {
        match event {
            Event::AllPages => Some(Instance::Filled(Filled)),
            Event::GiveUp => Some(Instance::Refused),
            _ => None,
        }
    }
}

impl Filled {
    fn on(self, event: Event) -> Option<Instance> {
        match event {
            Event::Metadata => Some(Instance::Ready(Ready)),
            Event::GiveUp => Some(Instance::Refused),
            _ => None,
        }
    }
}

impl Ready {
    fn on(self, event: Event) -> Option<Instance> {
        match event {
            Event::Key => Some(Instance::Running(Running)),
            Event::GiveUp => Some(Instance::Refused),
            _ => None,
        }
    }
}

impl Running {
    fn on(self, event: Event) -> Option<Instance> {
        match event {
            Event::AllPages => Some(Instance::Done),
            Event::GiveUp if !Rule::NoRefusalAfterRunning.holds() => Some(Instance::Refused),
            _ => None,
        }
    }
}
