//! The parameters of the timing model.

use sealmem_engine::{Controller, Family, Mac, Parts, Scheme, TreeHash};
use serde::{Serialize, Serializer};

/// The machine that time is modelled on. It serialises with the keys that set it.
#[derive(Clone, Debug, Serialize)]
pub struct TimingModel {
    pub(crate) core: CoreModel,
    pub(crate) device: DeviceModel,
    pub(crate) crypto: CryptoModel,
    pub(crate) controller: ControllerModel,
    pub(crate) write_queue: QueueModel,
}

impl TimingModel {
    /// It cannot run until a machine has given every value.
    pub(crate) fn unset() -> Self {
        Self {
            core: CoreModel::default(),
            device: DeviceModel::default(),
            crypto: CryptoModel::default(),
            controller: ControllerModel::default(),
            write_queue: QueueModel::default(),
        }
    }
}

#[derive(Clone, Debug, Default, Serialize)]
pub(crate) struct CoreModel {
    pub(crate) ghz: f64,
    pub(crate) width: u64,
    pub(crate) window: u64,
    pub(crate) outstanding: u64,
    pub(crate) cycles_per_stamp: f64,
}

#[derive(Clone, Debug, Default, Serialize)]
pub(crate) struct DeviceModel {
    pub(crate) kind: DeviceKind,
    pub(crate) banks: u64,
    pub(crate) row: u64,
    pub(crate) activate_ns: f64,
    pub(crate) read_ns: f64,
    pub(crate) write_ns: f64,
    pub(crate) recovery_ns: f64,
    pub(crate) burst_ns: f64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum DeviceKind {
    /// After a write, a bank recovers only before it opens another row.
    #[default]
    Dram,
    /// It recovers after every write, before it does anything.
    Pcm,
}

#[derive(Clone, Debug, Default, Serialize)]
pub(crate) struct CryptoModel {
    pub(crate) aes_cycles: u64,
    pub(crate) aes_units: u64,
    pub(crate) hash_cycles: u64,
    pub(crate) hash_units: u64,
}

#[derive(Clone, Debug, Default, Serialize)]
pub(crate) struct ControllerModel {
    pub(crate) kind: ControllerKind,
    pub(crate) hash_units: u64,
    pub(crate) ids: u64,
    pub(crate) buffers: u64,
    pub(crate) backlog: u64,
}

/// Which controller a machine gives its schemes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ControllerKind {
    /// This one, to all of them.
    Same(Controller),
    /// To each, [that of its paper](Scheme::paper_controller).
    Paper,
}

impl ControllerKind {
    /// Its name in settings.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Same(controller) => controller.name(),
            Self::Paper => "paper",
        }
    }

    /// The controller that `scheme` gets.
    pub(crate) fn of(self, scheme: &Scheme) -> Controller {
        match self {
            Self::Same(controller) => controller,
            Self::Paper => scheme.paper_controller(),
        }
    }
}

impl Default for ControllerKind {
    fn default() -> Self {
        Self::Same(Controller::Overlapped)
    }
}

impl Serialize for ControllerKind {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}

#[derive(Clone, Debug, Default, Serialize)]
pub(crate) struct QueueModel {
    pub(crate) tag_cycles: u64,
}

impl TimingModel {
    /// The nearest whole number of the core's cycles.
    pub(crate) fn cycles(&self, nanoseconds: f64) -> u64 {
        (nanoseconds * self.core.ghz).round() as u64
    }

    /// The latency of a data line's tag, and how many units compute them.
    pub(super) fn data_tag_units(&self, parts: Option<&Parts>) -> (u64, u64) {
        match parts.and_then(|parts| parts.mac) {
            Some(Mac::HmacSha256) => (self.crypto.hash_cycles, self.crypto.hash_units),
            _ => (self.crypto.aes_cycles, self.crypto.aes_units),
        }
    }

    /// The latency of a node's hash or tag.
    pub(super) fn tree_hash_cycles(&self, parts: Option<&Parts>) -> u64 {
        match parts.map(|parts| &parts.family) {
            Some(Family::Hashes(TreeHash::Polyval)) => self.crypto.aes_cycles,
            Some(Family::Hashes(_)) => self.crypto.hash_cycles,
            _ => self.data_tag_units(parts).0,
        }
    }
}
