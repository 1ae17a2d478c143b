//! A small memory whose store can be copied and whose events are kept.

use std::collections::BTreeMap;

use proptest::test_runner::{Config as ProptestConfig, RngSeed};
use sealmem_engine::{
    CacheConfig, Config, Direction, Event, Keys, Line, LineAddr, Observer, Persist, Role, Scheme,
    SecureMemory,
};

pub(crate) type Image = BTreeMap<LineAddr, Line>;
pub(crate) type Memory = SecureMemory<Image, Vec<Event>>;

pub(crate) fn keys() -> Keys {
    Keys::from_bytes([1; 16], [2; 16], std::array::from_fn(|i| (i as u8).wrapping_mul(73) ^ 0x5c))
}

/// The paper's 128 MiB region, with a cache of `lines` in one set.
pub(crate) fn sgx(lines: u32) -> Config {
    let mut config = Config::new(Scheme::sgx(), 96 << 20);
    config.cache = CacheConfig::new(64 * u64::from(lines), lines).unwrap();
    config
}

pub(crate) fn memory(config: Config) -> Memory {
    SecureMemory::builder(config)
        .store(Image::new())
        .observer(Vec::new())
        .keys(keys())
        .build()
        .unwrap()
}

/// A flushed memory in which both addresses were written twice, and the store between the writes.
/// They get the same data and counters, so only the address tells them apart.
pub(crate) fn pair_written_twice(config: Config, pair: [u64; 2]) -> (Memory, Image) {
    let mut memory = memory(config);
    let mut earlier = Image::new();
    for byte in [1, 2] {
        earlier = memory.store().clone();
        for address in pair {
            memory.write(address, &[byte; 64]).unwrap();
        }
        memory.flush().unwrap();
    }
    (memory, earlier)
}

pub(crate) fn seeded(cases: u32) -> ProptestConfig {
    ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(128),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

/// Nodes read, nodes written, hashes or tags of nodes checked, and those made.
pub(crate) fn tree_costs(events: &[Event]) -> [usize; 4] {
    let mut costs = [0; 4];
    for event in events {
        let (first, direction) = match *event {
            Event::Transfer { direction, role: Role::Tree(_), .. } => (0, direction),
            Event::Tag { direction, role: Role::Tree(_), .. } | Event::Hash { direction, .. } => {
                (2, direction)
            }
            _ => continue,
        };
        costs[first + usize::from(direction == Direction::Write)] += 1;
    }
    costs
}

/// The lines of one role that were read, and those that were written.
pub(crate) fn transfers(events: &[Event], wanted: Role) -> [usize; 2] {
    [Direction::Read, Direction::Write].map(|way| {
        let is_it = |event: &&Event| matches!(**event, Event::Transfer { direction, role, .. } if (direction, role) == (way, wanted));
        events.iter().filter(is_it).count()
    })
}

/// Keeps each persistent change.
#[derive(Default)]
pub(crate) struct Journal(pub(crate) Vec<Persist>);

impl Observer for Journal {
    const JOURNALS: bool = true;

    fn observe(&mut self, _: Event) {}

    fn persist(&mut self, change: &Persist) {
        self.0.push(change.clone());
    }
}
