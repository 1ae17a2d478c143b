//! The golden model, as a test bench uses it.

#![allow(clippy::unwrap_used, clippy::panic, reason = "helpers of tests")]

mod back_door;
mod coverage;
mod declared;
mod format;
mod lenient;
mod order;
mod query;
mod scoreboard;
mod steps;
mod stimulus;
mod values;

use sealmem_engine::TreeHash;
use sealmem_engine::{
    CacheConfig, Config, Family, Keys, Line, LineAddr, Mac, Property, Scheme, TagSite,
};
use sealmem_golden::{Fields, Model, Record, Request, StepOutcome, Value};

fn keys() -> Keys {
    Keys::from_bytes([1; 16], [2; 16], std::array::from_fn(|i| (i as u8).wrapping_mul(73) ^ 0x5c))
}

/// 8 MiB under a cache and a queue so small that most requests evict and drain.
fn small(scheme: Scheme) -> Config {
    let mut config = Config::new(scheme, 8 << 20);
    config.cache = CacheConfig::new(1024, 2).unwrap();
    config.queue.data_entries = 3;
    config
}

fn named(scheme: &str) -> Config {
    small(Scheme::named(scheme).unwrap())
}

fn memory(scheme: &str) -> Model {
    Model::new(named(scheme), keys()).unwrap()
}

/// `tdx` with three MACs of 160 bits in a line.
fn wide_macs() -> Config {
    let mut config = named("tdx");
    config.scheme.set("mac.placement", "lines").unwrap().set("tdx.mac_bits", 160).unwrap();
    config
}

/// Every scheme, and the parts that none has by default.
fn every_config() -> Vec<Config> {
    let variant = |scheme, change: fn(&mut _)| {
        small(Scheme::named(scheme).unwrap().variant(&format!("{scheme}-variant"), change))
    };
    let mut all: Vec<_> = Scheme::all().into_iter().map(small).collect();
    all.extend([
        variant("scue", |parts| parts.tags = TagSite::SideBand),
        variant("sgx", |parts| (parts.tags, parts.mac) = (TagSite::SideBand, Some(Mac::Polyval))),
        variant("hmt", |parts| {
            parts.family = Family::Hashes(TreeHash::Sha1);
            parts.arities = vec![2, 4];
        }),
        wide_macs(),
    ]);
    let mut cached_macs = named("bmt-persist");
    cached_macs.mac_cache_bytes = 512;
    all.push(cached_macs);
    all
}

fn write(address: u64, byte: u8) -> Request {
    Request::Write { address, data: vec![byte; 64] }
}

fn read(address: u64) -> Request {
    Request::Read { address, length: 64 }
}

/// Whole and partial accesses to scattered lines, and enough writes to one that a minor overflows.
fn workload() -> Vec<Request> {
    let mut all = Vec::new();
    for round in 0..130u64 {
        let address = round * round % 23 * 0x5_1040;
        all.push(write(0x80, round as u8));
        all.push(match round % 4 {
            0 => write(address, !round as u8),
            1 => Request::Write { address: address + 5, data: vec![round as u8; 9] },
            2 => Request::Read { address: address + 60, length: 4 },
            _ => read(address),
        });
    }
    all
}

/// The workload, a crash and a recovery if the scheme survives them, and the workload again.
fn run(config: &Config, mut check: impl FnMut(&Model, &Record)) {
    let mut model = Model::new(config.clone(), keys()).unwrap();
    let survives = config.scheme.claims().contains(&Property::Crash);
    let cut = [if survives { Request::Crash } else { Request::ShutDown }, Request::Recover];
    let requests = workload().into_iter().chain(cut).chain(workload().into_iter().take(40));
    for (number, request) in (0..).zip(requests.chain([Request::Flush])) {
        let record = model.step(&request).unwrap();
        assert_eq!((record.number(), record.outcome()), (number, StepOutcome::Ok));
        check(&model, &record);
    }
}

fn address_of(operation: &Fields) -> LineAddr {
    LineAddr::containing(operation.number("address").unwrap().unwrap())
}

fn line_of(operation: &Fields, name: &str) -> Line {
    <[u8; 64]>::try_from(operation.bytes(name).unwrap().unwrap()).unwrap().into()
}

/// For operations of mixed kinds, of which only some have the field.
fn has(operation: &Fields, name: &str, value: Value) -> bool {
    operation.get(name).is_ok_and(|found| *found == value)
}

/// Whether the line reaches memory with this operation.
fn reaches_memory(operation: &Fields) -> bool {
    let is_write = has(operation, "direction", Value::Name("write"));
    operation.name("op").unwrap() == Some("drain")
        || is_write && has(operation, "queued", Value::Flag(false))
}

fn flip_a_bit(model: &mut Model, line: LineAddr) {
    let mut content = model.peek(line).unwrap();
    content.as_bytes_mut()[0] ^= 1;
    model.poke(line, &content).unwrap();
}
