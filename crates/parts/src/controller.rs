//! The kinds of hardware that walk a tree.

/// The hardware that walks a tree. It belongs to the machine.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Controller {
    /// Several walks at a time, which share one pool of hash units.
    Overlapped,
    /// One walk at a time, with its missing ancestors fetched together.
    Serial,
    /// HMT's: a stage for each level, each with hash units of its own. It runs only a policy that has a
    /// [dataflow form](integrity_tree::Policy::dataflow).
    Dataflow,
}

impl Controller {
    /// Every controller.
    pub const ALL: &[Self] = &[Self::Overlapped, Self::Serial, Self::Dataflow];

    /// Its name in settings.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Overlapped => "overlapped",
            Self::Serial => "serial",
            Self::Dataflow => "dataflow",
        }
    }
}
