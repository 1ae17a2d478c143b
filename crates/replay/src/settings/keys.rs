//! The keys of a replay: each one's name, what it means, and how it is read.

use sealmem_engine::parse::{between, boolean, count, fraction, one_of, positive, real, size};
use sealmem_engine::{Controller, LINE_BYTES, Purpose, Scheme};
use sealmem_settings::MemoryKey;
use sealmem_timing::{ControllerKind, DeviceKind};
use sealmem_trace::Mapping;

use super::{Length, Llc, Settings};
use crate::{KeyInfo, Machine, SettingError};

/// Reads a key's value into the settings.
type Read = fn(&mut Settings, &str) -> Result<(), String>;

/// One of the [`Settings`] that is not a scheme's own. [`Settings::keys`] lists those too.
#[derive(Clone, Copy, Debug)]
pub struct Key {
    name: &'static str,
    default: &'static str,
    meaning: &'static str,
    /// `None` for a key of the [memory](Settings::memory).
    read: Option<Read>,
}

/// A row of the table: `name [default] meaning:` and then `field = reader`, or a `Read`.
macro_rules! key {
    ($name:literal [$default:literal] $meaning:literal: $($field:ident).+ = $read:expr) => {
        key!($name [$default] $meaning: |settings, value| {
            settings.$($field).+ = $read(value)?.into();
            Ok(())
        })
    };
    ($name:literal [$default:literal] $meaning:literal: $read:expr) => {
        Key { name: $name, default: $default, meaning: $meaning, read: Some($read) }
    };
}

/// What is run, and how.
const RUN_KEYS: &[Key] = &[
    key!("scheme" ["sgx"] "The schemes or their groups, separated by commas, or all": schemes),
    key!("machine" ["ddr4"]
        "The preset, from `sealmem machines`": machine),
    key!("seed" ["0"] "Fixes the keys, the data written and the workloads": seed = count::<u64>),
    key!("warmup" ["0"]
        "Accesses to play before counting starts; instructions if it ends in i": warmup = length),
    key!("limit" ["none"] "The most to play after the warm-up, likewise": limit = limit),
    key!("per_core" ["false"]
        "Whether those two are each core's; a core that gets there goes on, uncounted": is_per_core = boolean),
    key!("map" ["auto"] "How pages get frames: auto, identity, first-touch or random": mapping = mapping),
    key!("timing" ["on"] "Whether time, energy and wear are modelled": is_timed = boolean),
    key!("series" ["0"] "The most points of a time series; 0 for none": series_points = points),
    key!("recovery" ["false"]
        "Whether to cut the power after the last request, and time the recovery": times_recovery = boolean),
    key!("jobs" ["all cores"] "Threads to use; results do not depend on it": jobs = positive::<usize>),
    key!("max_memory" ["3/4 of free"] "The budget of host memory": max_memory_bytes = size),
];

/// The machine around the memory, and the workloads.
const MACHINE_KEYS: &[Key] = &[
    key!("write_queue.tag_cycles" ["machine's"]
        "The stall for a tag that was not prepared": model.write_queue.tag_cycles = cycles),
    key!("controller.kind" ["machine's"]
        "What walks a tree: overlapped, serial, dataflow, or paper for each scheme's paper's":
        model.controller.kind = controller),
    key!("controller.hash_units" ["machine's"]
        "Its hash units; for dataflow, those of each stage": model.controller.hash_units = units),
    key!("controller.ids" ["machine's"] "Unless it is serial: the walks in flight at once": model.controller.ids = units),
    key!("controller.buffers" ["machine's"]
        "For dataflow: entries of each stage's speculative buffer": model.controller.buffers = units),
    key!("controller.backlog" ["machine's"]
        "Unless it is serial: the answered requests that may still have work in it": model.controller.backlog = units),
    key!("controller.prefetch" ["machine's"]
        "For serial: whether a job also reads the ancestors that are cached": model.controller.prefetch = boolean),
    key!("crypto.aes_cycles" ["machine's"]
        "The latency of a pad, a block cipher, or a Carter-Wegman or POLYVAL tag": model.crypto.aes_cycles = cycles),
    key!("crypto.aes_units" ["machine's"]
        "The units for pads, and as many for such tags of data": model.crypto.aes_units = units),
    key!("crypto.hash_cycles" ["machine's"]
        "The latency of an HMAC, a SHA hash or a scheme's own MAC": model.crypto.hash_cycles = cycles),
    key!("crypto.hash_units" ["machine's"] "The units for such MACs of data": model.crypto.hash_units = units),
    key!("device.kind" ["machine's"]
        "dram, or pcm, which has no precharge and no refresh": model.device.kind = device),
    key!("device.channels" ["machine's"]
        "Its channels: a power of two": model.device.channels = channels),
    key!("device.ranks" ["machine's"]
        "The ranks of a channel: a power of two": model.device.ranks = banks),
    key!("device.bank_groups" ["machine's"]
        "The bank groups of a rank: a power of two": model.device.bank_groups = banks),
    key!("device.banks" ["machine's"]
        "The banks of a channel, in all its ranks: a power of two": model.device.banks = banks),
    key!("device.row" ["machine's"]
        "The bytes of a row: a power of two": model.device.row = row),
    key!("device.read_queue" ["machine's"]
        "The reads that can wait in a channel": model.device.read_queue = units),
    key!("device.activate_ns" ["machine's"]
        "Closing a row and opening another: tRP and tRCD": model.device.activate_ns = nanoseconds),
    key!("device.read_ns" ["machine's"]
        "CL: from a read's command to its data": model.device.read_ns = nanoseconds),
    key!("device.write_ns" ["machine's"]
        "CWL: the same for a write": model.device.write_ns = nanoseconds),
    key!("device.recovery_ns" ["machine's"]
        "tWR: from a write's data until its row can close": model.device.recovery_ns = nanoseconds),
    key!("device.burst_ns" ["machine's"]
        "A line's time on the bus": model.device.burst_ns = nanoseconds),
    key!("device.ccd_l_ns" ["machine's"]
        "tCCD_L: between two reads in one bank group": model.device.ccd_l_ns = nanoseconds),
    key!("device.ccd_l_wr_ns" ["machine's"]
        "The same for writes": model.device.ccd_l_wr_ns = nanoseconds),
    key!("device.ras_ns" ["machine's"]
        "tRAS: from opening a row until it can close": model.device.ras_ns = nanoseconds),
    key!("device.rtp_ns" ["machine's"]
        "tRTP: from a read until its row can close": model.device.rtp_ns = nanoseconds),
    key!("device.wtr_s_ns" ["machine's"]
        "tWTR_S: from a write's data to a read": model.device.wtr_s_ns = nanoseconds),
    key!("device.wtr_l_ns" ["machine's"]
        "tWTR_L: the same in one bank": model.device.wtr_l_ns = nanoseconds),
    key!("device.rtrs_ns" ["machine's"]
        "The bus's rest when ranks change, or a write follows a read": model.device.rtrs_ns = nanoseconds),
    key!("device.rrd_ns" ["machine's"]
        "tRRD: between two activations in a rank": model.device.rrd_ns = nanoseconds),
    key!("device.faw_ns" ["machine's"]
        "tFAW: a rank opens at most four rows in this time": model.device.faw_ns = nanoseconds),
    key!("device.rfc_ns" ["machine's"]
        "tRFC: a refresh": model.device.rfc_ns = nanoseconds),
    key!("device.refi_ns" ["machine's"]
        "tREFI: from one refresh to the next; 0 for none": model.device.refi_ns = nanoseconds),
    key!("device.link_ns" ["machine's"]
        "What a link to the memory adds to a round trip": model.device.link_ns = nanoseconds),
    key!("device.link_burst_ns" ["machine's"]
        "A line's time on that link, in each direction": model.device.link_burst_ns = nanoseconds),
    key!("device.endurance" ["machine's"]
        "The writes that a cell survives; 0 for no limit": model.device.endurance = count::<u64>),
    key!("energy.activate_nj" ["machine's"]
        "Opening a row and closing it": model.energy.activate_nj = energy),
    key!("energy.read_nj" ["machine's"]
        "Reading a line from an open row": model.energy.read_nj = energy),
    key!("energy.write_nj" ["machine's"]
        "Writing a line": model.energy.write_nj = energy),
    key!("energy.background_mw" ["machine's"]
        "A rank's standby and refresh": model.energy.background_mw = energy),
    key!("energy.aes_nj" ["machine's"]
        "A block of AES": model.energy.aes_nj = energy),
    key!("energy.hash_nj" ["machine's"]
        "An HMAC, a SHA hash or a scheme's own MAC": model.energy.hash_nj = energy),
    key!("energy.cache_nj" ["machine's"]
        "A lookup in a cache of metadata": model.energy.cache_nj = energy),
    key!("core.ghz" ["machine's"] "The clock in whose cycles all times are": model.core.ghz = real(0.001..=100.0)),
    key!("core.width" ["machine's"] "Instructions in a cycle": model.core.width = units),
    key!("core.window" ["machine's"]
        "Instructions that it runs past an unanswered read": model.core.window = between(1..=1 << 20)),
    key!("core.outstanding" ["machine's"] "The requests that each core has in flight at once": model.core.outstanding = units),
    key!("core.speculative" ["false"]
        "Whether a core uses data before it is verified": model.core.speculative = boolean),
    key!("core.cycles_per_stamp" ["machine's"]
        "Cycles in a unit of the trace's time stamps": model.core.cycles_per_stamp = real(0.0..=1e6)),
    key!("l1.size" ["off"] "A cache for each core, or off": l1.bytes = size_or_off),
    key!("l1.ways" ["8"] "Its associativity": l1.ways = positive::<u64>),
    key!("l2.size" ["off"] "A second cache for each core, or off": l2.bytes = size_or_off),
    key!("l2.ways" ["8"] "Its associativity": l2.ways = positive::<u64>),
    key!("llc.size" ["auto"] "The cache that all cores share: a size, off, or auto": llc = llc),
    key!("llc.auto_size" ["machine's"] "What auto gives a CPU-level trace": llc_auto_bytes = size),
    key!("llc.ways" ["machine's"] "Its associativity": llc_ways = positive::<u64>),
    key!("workload.accesses" ["by limit"]
        "The length of a workload, warm-up included": workload.accesses = positive::<u64>),
    key!("workload.footprint" ["by workload"]
        "The bytes that it ranges over": footprint_bytes = size),
    key!("workload.read_fraction" ["0.7"]
        "The chance that an access of a pattern, or a request of kv, is a read": workload.read_fraction = fraction),
    key!("workload.stride" ["4KiB"] "The step of stride and rst": workload.stride_bytes = size),
    key!("workload.zipf_exponent" ["0.99"] "The skew of zipf and kv": workload.zipf_exponent = fraction),
    key!("workload.prefill" ["false"]
        "Write every line first, uncounted, so that no read is blank": workload.prefill = boolean),
];

const KEY_COUNT: usize = RUN_KEYS.len() + MemoryKey::ALL.len() + MACHINE_KEYS.len();

/// The three tables, one after another.
const fn all_keys() -> [Key; KEY_COUNT] {
    let mut all = [RUN_KEYS[0]; KEY_COUNT];
    let (run, rest) = all.split_at_mut(RUN_KEYS.len());
    let (memory, machine) = rest.split_at_mut(MemoryKey::ALL.len());
    run.copy_from_slice(RUN_KEYS);
    machine.copy_from_slice(MACHINE_KEYS);
    let mut index = 0;
    while index < memory.len() {
        let key = &MemoryKey::ALL[index];
        memory[index] = Key {
            name: key.name(),
            default: key.default_value(),
            meaning: key.meaning(),
            read: None,
        };
        index += 1;
    }
    all
}

impl Key {
    /// Every key that is not a scheme's own.
    pub const ALL: &[Self] = &all_keys();

    /// The one of those that has that name.
    ///
    /// # Errors
    /// If there is none. It suggests the nearest.
    pub fn named(name: &str) -> Result<Self, SettingError> {
        let unknown = || SettingError::unknown_key(name, Self::ALL.iter().map(Self::name));
        Self::find(name).copied().ok_or_else(unknown)
    }

    pub(super) fn find(name: &str) -> Option<&'static Self> {
        Self::ALL.iter().find(|key| key.name == name)
    }

    /// How the key `name` is read, unless the memory's settings read it.
    pub(super) fn reader_of(name: &str) -> Option<Read> {
        Self::find(name)?.read
    }

    /// Its name, such as `metadata_cache.size`.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// Its default, for people.
    pub fn default_value(&self) -> &'static str {
        self.default
    }

    /// What it sets, in a line.
    pub fn meaning(&self) -> &'static str {
        self.meaning
    }
}

impl From<&Key> for KeyInfo {
    fn from(key: &Key) -> Self {
        Self::new(key.name, key.default, key.meaning)
    }
}

fn schemes(settings: &mut Settings, names: &str) -> Result<(), String> {
    let mut schemes: Vec<Scheme> = Vec::new();
    for name in names.split(',').map(str::trim) {
        for scheme in schemes_named(name, &settings.catalogue)? {
            if schemes.iter().all(|listed| listed.name() != scheme.name()) {
                schemes.push(scheme);
            }
        }
    }
    settings.schemes = schemes;
    Ok(())
}

/// The scheme of that `name`, or else all those of the group.
fn schemes_named(name: &str, catalogue: &[Scheme]) -> Result<Vec<Scheme>, String> {
    let mut choices = Vec::from_iter(catalogue.iter().map(|scheme| (scheme.name(), vec![scheme])));
    for purpose in Purpose::ALL {
        let group = Vec::from_iter(catalogue.iter().filter(|scheme| scheme.purpose() == *purpose));
        if !group.is_empty() {
            choices.push((purpose.name(), group));
        }
    }
    choices.push(("all", catalogue.iter().collect()));
    let (_, chosen) = one_of(name, &choices, |(name, _)| name)?;
    Ok(chosen.into_iter().cloned().collect())
}

fn machine(settings: &mut Settings, name: &str) -> Result<(), String> {
    settings.use_machine(one_of(name, Machine::ALL, |machine| machine.name())?)
}

/// A count of accesses, or of instructions if it ends in that word or the start of it: `10Mi`.
fn length(text: &str) -> Result<Length, String> {
    let lower = text.to_ascii_lowercase();
    match lower.find('i').map(|at| lower.split_at(at)) {
        Some((number, word))
            if "instructions".starts_with(word)
                || ["insts", "instrs", "insn", "insns"].contains(&word) =>
        {
            count(number.trim_end_matches([' ', '-'])).map(Length::Instructions)
        }
        _ => count(text)
            .map(Length::Accesses)
            .map_err(|problem| problem + ", or 10Mi for instructions"),
    }
}

fn limit(text: &str) -> Result<Length, String> {
    match length(text)? {
        Length::Accesses(0) | Length::Instructions(0) => Err("it must be at least 1".to_owned()),
        length => Ok(length),
    }
}

fn device(name: &str) -> Result<DeviceKind, String> {
    let kinds = [("dram", DeviceKind::Dram), ("pcm", DeviceKind::Pcm)];
    one_of(name, &kinds, |(name, _)| name).map(|(_, kind)| kind)
}

fn controller(name: &str) -> Result<ControllerKind, String> {
    let mut kinds: Vec<_> = Controller::ALL.iter().copied().map(ControllerKind::Same).collect();
    kinds.push(ControllerKind::Paper);
    one_of(name, &kinds, |kind| kind.name())
}

fn units(text: &str) -> Result<u64, String> {
    between(1..=4096)(text)
}

fn cycles(text: &str) -> Result<u64, String> {
    between(0..=1_000_000)(text)
}

fn nanoseconds(text: &str) -> Result<f64, String> {
    real(0.0..=1e5)(text)
}

fn energy(text: &str) -> Result<f64, String> {
    real(0.0..=1e6)(text)
}

fn points(text: &str) -> Result<usize, String> {
    between(0..=100_000)(text).map(|points: u64| points as usize)
}

fn channels(text: &str) -> Result<u64, String> {
    power_of_two(between(1..=1024)(text)?, 1)
}

fn banks(text: &str) -> Result<u64, String> {
    power_of_two(units(text)?, 1)
}

fn row(text: &str) -> Result<u64, String> {
    power_of_two(size(text)?, LINE_BYTES as u64)
}

fn power_of_two(value: u64, least: u64) -> Result<u64, String> {
    match 1 << value.max(least).ilog2() {
        nearest if nearest == value => Ok(value),
        nearest => {
            Err(format!("it is a power of two from {least}, which {value} is not; try {nearest}"))
        }
    }
}

fn mapping(name: &str) -> Result<Mapping, String> {
    one_of(name, Mapping::ALL, |mapping| mapping.name())
}

fn llc(value: &str) -> Result<Llc, String> {
    Ok(match value {
        "auto" => Llc::Auto,
        "off" | "0" => Llc::Off,
        _ => Llc::Bytes(size_or_off(value)?),
    })
}

fn size_or_off(value: &str) -> Result<u64, String> {
    if value == "off" { Ok(0) } else { size(value).map_err(|problem| problem + ", or say off") }
}
