//! How a migration is set up.

use std::fmt;
use std::time::Duration;

use crate::Error;
use crate::attest::transport::{LONGEST, Settings, TroubleHandler};
use crate::attest::{MachineId, Measurement};

/// How the heap travels. The source chooses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Method {
    /// Every page is sealed and sent while the enclave is paused, in a pipeline as in MigSGX.
    StopAndCopy,
    /// ConstMig: the enclave resumes at once, and sealed pages follow or are fetched.
    PostCopy,
    /// The heap's roots move, the enclave resumes, and the ciphertext follows as it is.
    RootHandoff,
    /// Root handoff, after rounds that send the ciphertext of changed pages while the enclave runs.
    PreCopy,
}

/// How the destination learns that a page is needed before it has come. The destination chooses.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Tracker {
    /// Each access checks its range, and fetches all of it that is missing in one request.
    #[default]
    Access,
    /// The kernel reports each missing page through userfaultfd. It is for [`Method::PostCopy`] on Linux.
    ///
    /// **It is a stand-in**: the heap is then [plain](crate::Config::plain), outside the emulated engine.
    Fault,
}

/// The settings of one end of a migration.
#[derive(Clone)]
#[must_use]
pub struct Options {
    pub(crate) link: Settings<Error>,
    pub(crate) copy_rounds: u32,
    pub(crate) max_pause: Option<Duration>,
    pub(crate) tracker: Tracker,
    pub(crate) max_heap_bytes: u64,
    pub(crate) prefetches: bool,
}

impl Method {
    /// Every method.
    pub const ALL: &[Self] = &[Self::StopAndCopy, Self::PostCopy, Self::RootHandoff, Self::PreCopy];

    /// Its name in reports.
    pub const fn name(self) -> &'static str {
        match self {
            Self::StopAndCopy => "stop-and-copy",
            Self::PostCopy => "post-copy",
            Self::RootHandoff => "root-handoff",
            Self::PreCopy => "pre-copy",
        }
    }

    pub(crate) fn moves_roots(self) -> bool {
        matches!(self, Self::RootHandoff | Self::PreCopy)
    }
}

impl Tracker {
    /// Every tracker.
    pub const ALL: &[Self] = &[Self::Access, Self::Fault];

    /// Its name in reports.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Access => "access",
            Self::Fault => "fault",
        }
    }

    /// Whether it works with `method`.
    pub fn applies_to(self, method: Method) -> bool {
        self == Self::Access || method == Method::PostCopy
    }
}

impl Options {
    /// The defaults.
    pub fn new() -> Self {
        Self {
            link: Settings::default(),
            copy_rounds: 4,
            max_pause: None,
            tracker: Tracker::Access,
            max_heap_bytes: u64::MAX,
            prefetches: true,
        }
    }

    /// A link that is silent for this long is given up, and made again. The default is 10 seconds, and the
    /// least a quarter of one.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.link.timeout = timeout.clamp(Duration::from_millis(250), LONGEST);
        self
    }

    /// How long to try for links that make progress. The default is 30 seconds.
    pub fn patience(mut self, patience: Duration) -> Self {
        self.link.patience = patience.min(LONGEST);
        self
    }

    /// At the source: the most rounds of [`Method::PreCopy`]. The default is 4.
    pub fn copy_rounds(self, copy_rounds: u32) -> Self {
        Self { copy_rounds, ..self }
    }

    /// At the source: it [cancels](crate::Departure::cancel) if the key has not left so long after the pause
    /// began. By default it cancels when nothing of the enclave has travelled for 10 seconds of the pause.
    pub fn max_pause(self, longest: Duration) -> Self {
        Self { max_pause: Some(longest.min(LONGEST)), ..self }
    }

    /// At the source: the software that the destination's node must have attested to. The default is that of the
    /// source's own node.
    pub fn destination_node(mut self, measurement: Measurement) -> Self {
        self.link.peer_software = Some(measurement);
        self
    }

    /// At the destination: the software that the source's node must have attested to. The default is its own node's.
    pub fn source_node(self, measurement: Measurement) -> Self {
        self.destination_node(measurement)
    }

    /// Takes only a peer on this machine, or on another that is pinned likewise. By default it takes any.
    pub fn peer_machine(mut self, machine: MachineId) -> Self {
        self.link.peer_machines.push(machine);
        self
    }

    /// At the destination: whether a fault also fetches the rest of the 256 KiB around its pages. By default it does.
    pub fn prefetch(self, prefetches: bool) -> Self {
        Self { prefetches, ..self }
    }

    /// At the destination: its tracker. It refuses a method to which that does not apply.
    pub fn tracker(self, tracker: Tracker) -> Self {
        Self { tracker, ..self }
    }

    /// At the destination: it refuses an enclave whose heap could grow larger than this. By default it takes any.
    pub fn max_heap_bytes(self, max_heap_bytes: u64) -> Self {
        Self { max_heap_bytes, ..self }
    }

    /// Tells `report` of each link that is lost, and each caller that is turned away. It has a thread of its own, so if it blocks or panics that ends only
    /// that report.
    pub fn on_trouble(mut self, report: impl Fn(&Error) + Send + Sync + 'static) -> Self {
        self.link.on_trouble = Some(TroubleHandler::new(report));
        self
    }
}

impl Default for Options {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Display for Method {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl fmt::Display for Tracker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl fmt::Debug for Options {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Options")
            .field("link", &self.link)
            .field("tracker", &self.tracker)
            .finish_non_exhaustive()
    }
}
