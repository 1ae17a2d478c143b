//! Every key: its name, what it means, and how it is read.

use sealmem_engine::Scheme;
use sealmem_trace::Mapping;

use super::value::{boolean, count, fraction, nearest, one_of, positive, size};
use super::{Llc, SettingError, Settings};
use crate::Machine;

type Apply = fn(&mut Settings, &str) -> Result<(), String>;

/// One of the [`Settings`].
#[derive(Clone, Copy, Debug)]
pub struct Key {
    name: &'static str,
    default: &'static str,
    meaning: &'static str,
    pub(super) apply: Apply,
}

/// A row of the table: `name [default] meaning: field = reader`.
macro_rules! key {
    ($name:literal [$default:literal] $meaning:literal: $($field:ident).+ = $read:expr) => {
        Key {
            name: $name,
            default: $default,
            meaning: $meaning,
            apply: |settings, value| {
                settings.$($field).+ = $read(value)?.into();
                Ok(())
            },
        }
    };
}

impl Key {
    /// Every key.
    pub const ALL: &[Self] = &[
        key!("scheme" ["sgx"] "The schemes, separated by commas, or all": schemes = schemes),
        key!("machine" ["ddr4"] "The preset of sizes: ddr4 or sgx": machine = machine),
        key!("seed" ["0"] "Fixes the keys, the data written and the workloads": seed = count::<u64>),
        key!("warmup" ["0"] "Accesses that are played before counting starts": warmup = count::<u64>),
        key!("limit" ["none"] "The most accesses to play after the warm-up": limit = positive::<u64>),
        key!("map" ["auto"] "How pages get frames: auto, identity or first-touch": mapping = mapping),
        key!("jobs" ["all cores"] "Threads to use; results do not depend on it": jobs = positive::<usize>),
        key!("max_memory" ["3/4 of free"] "The budget of host memory": budget_bytes = size),
        key!("memory.size" ["machine's"] "Bytes of protected data, up to 512GiB": memory_bytes = size),
        key!("memory.base" ["0"] "The address of the region, aligned to its size": base = size),
        key!("memory.pass_through" ["false"]
            "With map=identity, serve addresses outside the region unprotected": pass_through = boolean),
        key!("metadata_cache.size" ["machine's"]
            "Bytes of cache for the tree's nodes": metadata_cache_bytes = size),
        key!("metadata_cache.ways" ["8"] "Its associativity": metadata_cache_ways = positive::<u32>),
        key!("tree.levels" ["by size"]
            "Levels above the versions, counting the on-chip root": levels = positive::<u8>),
        key!("tree.verify_old_data" ["false"]
            "Verify the old data before a write of a whole line too": verify_old_data = boolean),
        key!("llc.size" ["auto"]
            "The CPU cache: a size, off, or auto (8MiB for a CPU-level trace)": llc = llc),
        key!("llc.ways" ["16"] "Its associativity": llc_ways = positive::<u64>),
        key!("workload.accesses" ["1M, or limit"]
            "The length of a workload, warm-up included": workload_accesses = positive::<u64>),
        key!("workload.footprint" ["up to 128MiB"]
            "The bytes that it ranges over; sequential takes all the memory": footprint_bytes = size),
        key!("workload.read_fraction" ["0.7"]
            "The chance that an access is a read": workload.read_fraction = fraction),
        key!("workload.stride" ["4KiB"] "The step of workload:stride": workload.stride_bytes = size),
        key!("workload.zipf_exponent" ["0.99"]
            "The skew of workload:zipf": workload.zipf_exponent = fraction),
        key!("workload.prefill" ["false"]
            "Write every line first, uncounted, so that no read is blank": workload.prefill = boolean),
    ];

    pub(super) fn named(name: &str) -> Result<Self, SettingError> {
        Self::ALL.iter().copied().find(|key| key.name == name).ok_or_else(|| {
            let hint = match nearest(name, Self::ALL.iter().map(Self::name)) {
                Some(key) => format!("did you mean `{key}`? "),
                None => String::new(),
            };
            let name = name.escape_debug();
            SettingError(format!("there is no key `{name}`; {hint}`sealmem settings` lists them"))
        })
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

fn schemes(list: &str) -> Result<Vec<Scheme>, String> {
    let mut schemes: Vec<Scheme> = Vec::new();
    for name in list.split(',').map(str::trim) {
        let named = match name {
            "all" => Scheme::ALL.to_vec(),
            _ => vec![one_of(name, Scheme::ALL, Scheme::name)?],
        };
        for scheme in named {
            if schemes.iter().all(|listed| listed.name() != scheme.name()) {
                schemes.push(scheme);
            }
        }
    }
    Ok(schemes)
}

fn machine(name: &str) -> Result<Machine, String> {
    one_of(name, Machine::ALL, Machine::name)
}

fn mapping(name: &str) -> Result<Mapping, String> {
    one_of(name, Mapping::ALL, |mapping| mapping.name())
}

fn llc(value: &str) -> Result<Llc, String> {
    Ok(match value {
        "auto" => Llc::Auto,
        "off" | "0" => Llc::Off,
        _ => Llc::Bytes(size(value).map_err(|problem| problem + ", or say off")?),
    })
}
