//! The parameters of the timing model.

use sealmem_engine::{Config, Controller, Family, Mac, TreeHash};
use serde::{Serialize, Serializer};

/// The machine that time is modelled on. It serialises with the keys that set it.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct TimingModel {
    /// The core that issues the requests.
    pub core: CoreModel,
    /// The memory device.
    pub device: DeviceModel,
    /// The units for pads, tags and hashes.
    pub crypto: CryptoModel,
    /// The hardware that walks the tree.
    pub controller: ControllerModel,
    /// The write queue.
    pub write_queue: QueueModel,
    /// The energy of each operation.
    pub energy: EnergyModel,
}

impl TimingModel {
    /// A model whose values are all zero, for a machine to fill in. A [`Timer`](crate::Timer) takes a
    /// count of zero units or banks as one.
    pub fn unset() -> Self {
        Self {
            core: CoreModel::default(),
            device: DeviceModel::default(),
            crypto: CryptoModel::default(),
            controller: ControllerModel::default(),
            write_queue: QueueModel::default(),
            energy: EnergyModel::default(),
        }
    }
}

/// A core that runs at the pace of its trace until memory holds it up.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct CoreModel {
    /// Its clock.
    pub ghz: f64,
    /// The instructions that it runs in a cycle.
    pub width: u64,
    /// The instructions that it can run past a read that is not answered. Zero is no limit.
    pub window: u64,
    /// The requests that each core may have in flight at once.
    pub outstanding: u64,
    /// The cycles in one unit of a trace's time stamps.
    pub cycles_per_stamp: f64,
    /// Whether it uses a read's data once that is decrypted, and before it is verified.
    pub speculative: bool,
}

/// The memory and its controller. Times are in nanoseconds, under their names in JEDEC's standards.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct DeviceModel {
    /// Its technology.
    pub kind: DeviceKind,
    /// Its channels, each with a bus and queues of its own: a power of two.
    pub channels: u64,
    /// The ranks of a channel: a power of two.
    pub ranks: u64,
    /// The bank groups of a rank: a power of two.
    pub bank_groups: u64,
    /// The banks of a channel, in all its ranks: a power of two.
    pub banks: u64,
    /// The bytes of a row: a power of two.
    pub row: u64,
    /// The reads that can wait in a channel.
    pub read_queue: u64,
    /// Closing a row and opening another: tRP and tRCD together.
    pub activate_ns: f64,
    /// From a read's command to its data: CL.
    pub read_ns: f64,
    /// From a write's command to its data: CWL.
    pub write_ns: f64,
    /// From a write's data until its row can close: tWR.
    pub recovery_ns: f64,
    /// One line crossing the bus.
    pub burst_ns: f64,
    /// Between two reads in one bank group.
    pub ccd_l_ns: f64,
    /// Between two writes in one bank group.
    pub ccd_l_wr_ns: f64,
    /// From opening a row until it can close.
    pub ras_ns: f64,
    /// From a read's command until its row can close.
    pub rtp_ns: f64,
    /// From a write's data to a read in another bank group.
    pub wtr_s_ns: f64,
    /// From a write's data to a read in the same bank group.
    pub wtr_l_ns: f64,
    /// The bus's rest when another rank takes it, or a write follows a read.
    pub rtrs_ns: f64,
    /// Between two activations in a rank.
    pub rrd_ns: f64,
    /// A rank opens at most four rows in this time.
    pub faw_ns: f64,
    /// A refresh.
    pub rfc_ns: f64,
    /// From one refresh to the next. Zero is no refresh.
    pub refi_ns: f64,
    /// What a link between the engine and the memory adds to a round trip.
    pub link_ns: f64,
    /// One line crossing that link, which carries both directions at once.
    pub link_burst_ns: f64,
    /// The writes that a cell survives. Zero is no limit.
    pub endurance: u64,
}

/// The technology of a memory device.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum DeviceKind {
    /// Half of the time to change rows is the precharge, and it is refreshed.
    #[default]
    Dram,
    /// It needs no precharge and no refresh.
    Pcm,
}

/// What each operation takes, in nanojoules.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct EnergyModel {
    /// Opening a row and closing it again.
    pub activate_nj: f64,
    /// Reading a line from an open row.
    pub read_nj: f64,
    /// Writing a line.
    pub write_nj: f64,
    /// The milliwatts that a rank takes at all times, refresh included.
    pub background_mw: f64,
    /// One block of AES. A line takes four, and a Carter-Wegman or POLYVAL tag one.
    pub aes_nj: f64,
    /// An HMAC, a SHA hash or a scheme's own MAC.
    pub hash_nj: f64,
    /// A lookup in the metadata cache.
    pub cache_nj: f64,
}

/// The pipelined units for cryptography.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct CryptoModel {
    /// The latency of a pad, of a line in a scheme's own cipher, or of a Carter-Wegman or POLYVAL tag.
    pub aes_cycles: u64,
    /// The units for pads. There are as many again for such tags of data.
    pub aes_units: u64,
    /// The latency of an HMAC, a SHA hash or a scheme's own MAC.
    pub hash_cycles: u64,
    /// The units for HMACs of data, or for a scheme's own MACs.
    pub hash_units: u64,
}

/// The hardware that walks the tree.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct ControllerModel {
    /// Which controller each scheme gets.
    pub kind: ControllerKind,
    /// Its hash units; in a dataflow controller, those of each stage.
    pub hash_units: u64,
    /// The walks in flight at once, unless it is serial.
    pub ids: u64,
    /// The entries of each stage's speculative buffer, in a dataflow controller.
    pub buffers: u64,
    /// The answered requests that may still have work in it, unless it is serial.
    pub backlog: u64,
    /// Whether a serial controller reads all of a job's ancestors at its start, and drops those that are cached.
    pub prefetch: bool,
}

/// Which controller a machine gives its schemes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ControllerKind {
    /// This one, to all of them.
    Same(Controller),
    /// To each, [that of its paper](sealmem_engine::Scheme::paper_controller).
    Paper,
}

impl ControllerKind {
    /// Its name in settings.
    pub fn name(self) -> &'static str {
        match self {
            Self::Same(controller) => controller.name(),
            Self::Paper => "paper",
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

/// The write queue's delays. Its sizes belong to the memory's configuration.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct QueueModel {
    /// The stall for a tag that was not prepared.
    pub tag_cycles: u64,
}

impl TimingModel {
    /// The seconds in so many of the core's cycles.
    pub fn seconds(&self, cycles: u64) -> f64 {
        cycles as f64 / self.core.ghz / 1e9
    }

    /// The latency of one operation of `unit`.
    pub(crate) fn latency(&self, unit: Unit) -> u64 {
        match unit {
            Unit::Aes => self.crypto.aes_cycles,
            Unit::Hash => self.crypto.hash_cycles,
        }
    }

    /// How many of `unit` there are for data lines.
    pub(crate) fn units(&self, unit: Unit) -> u64 {
        match unit {
            Unit::Aes => self.crypto.aes_units,
            Unit::Hash => self.crypto.hash_units,
        }
    }
}

/// A kind of unit for cryptography.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Unit {
    Aes,
    Hash,
}

impl Unit {
    /// What computes a data line's tag. A scheme's own MAC counts as a hash.
    pub(crate) fn of_data_tags(config: &Config) -> Self {
        match config.scheme.parts().and_then(|parts| parts.mac) {
            Some(Mac::HmacSha256) | None => Self::Hash,
            _ => Self::Aes,
        }
    }

    /// What computes a node's hash or tag.
    pub(crate) fn of_tree(config: &Config) -> Self {
        match config.scheme.parts().map(|parts| &parts.family) {
            Some(Family::Hashes(TreeHash::Polyval)) => Self::Aes,
            Some(Family::Hashes(_)) => Self::Hash,
            _ => Self::of_data_tags(config),
        }
    }
}
