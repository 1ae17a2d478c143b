//! The tree on its own, against a plain table of counters.

#![cfg(test)]

use std::collections::{BTreeMap, HashSet};

use integrity_tree::{
    Bus, CacheConfig, Direction, Error, Event, Geometry, Lazy, Nodes, Policy, Tree, Trusted,
};
use mee_core::{Cipher, Keys, Lfsr56, Line, LineAddr};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

/// Five levels, with a partly filled node on each.
const LINES: u64 = 4099;

type TestBus = Bus<BTreeMap<LineAddr, Line>, Vec<Event>>;

fn tree(sets: u64, ways: u32, policy: impl Policy + 'static) -> (Tree, TestBus) {
    let geometry = Geometry::packed(LINES, LineAddr::containing(1 << 30)).unwrap();
    let cache = CacheConfig::new(sets * u64::from(ways) * 64, ways).unwrap();
    let cipher = Cipher::new(&Keys::from_bytes([1; 16], [2; 16], [3; 64]));
    (Tree::new(geometry, cache, cipher, Box::new(policy)), Bus::new(BTreeMap::new(), Vec::new()))
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(56),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn tiny_caches_keep_every_counter_and_repeat_no_nonce(
        sets in 1..4u64, ways in 1..4u32,
        steps in prop::collection::vec((prop_oneof![0..LINES, 0..80u64, LINES - 9..LINES], 0..20u8), 150..250),
    ) {
        let (mut tree, mut bus) = tree(sets, ways, Lazy);
        let mut expected = vec![Lfsr56::INIT; LINES as usize];
        for (index, action) in steps {
            let counter = &mut expected[index as usize];
            let entry = tree.entry(&mut bus, index)?;
            prop_assert_eq!(entry.counter(), *counter);
            match action {
                0 => tree.flush(&mut bus)?,
                1..10 => {
                    *counter = counter.successor().unwrap();
                    prop_assert_eq!(entry.advance(&mut bus)?, *counter);
                }
                _ => {}
            }
        }

        let mut nonces = HashSet::new();
        for event in bus.observer() {
            if let Event::Tag { direction: Direction::Write, nonce, .. } = event {
                prop_assert!(nonces.insert(*nonce), "{:?} was used twice", nonce);
            }
        }
        for level in 0..2 {
            let eviction = Event::Eviction { level, dirty: true };
            prop_assert!(bus.observer().contains(&eviction), "level {} was never evicted dirty", level);
        }
    }
}

#[test]
fn a_line_beyond_the_tree_is_refused_without_locking_it() {
    let (mut tree, mut bus) = tree(1, 1, Lazy);
    assert!(matches!(tree.entry(&mut bus, LINES), Err(Error::Uncovered { .. })));
    assert_eq!(tree.entry(&mut bus, LINES - 1).unwrap().counter(), Lfsr56::INIT);
}

#[test]
fn a_mismatch_locks_the_tree_even_after_memory_is_put_right() {
    let (mut tree, mut bus) = tree(4, 4, Lazy);
    tree.entry(&mut bus, 0).unwrap().advance(&mut bus).unwrap();
    tree.flush(&mut bus).unwrap();
    let honest = std::mem::take(bus.store_mut());
    assert!(matches!(tree.entry(&mut bus, 0), Err(Error::Mismatch { .. })));
    *bus.store_mut() = honest;
    assert!(matches!(tree.entry(&mut bus, 0), Err(Error::Locked)));
    assert!(matches!(tree.flush(&mut bus), Err(Error::Locked)));
}

#[derive(Debug)]
struct Custom(fn(&mut dyn Nodes, Trusted) -> Result<(), Error>);

impl Policy for Custom {
    fn write_back(&mut self, tree: &mut dyn Nodes, node: Trusted) -> Result<(), Error> {
        self.0(tree, node)
    }
}

#[test]
fn a_policy_that_breaks_the_rules_gets_an_error_and_not_a_panic() {
    let forgets = Custom(|_, _| Ok(()));
    let is_its_own_parent = Custom(|tree, node| tree.link(node, node));
    let climbs_for_ever = Custom(|tree, mut node| {
        loop {
            node = tree.parent(node)?;
        }
    });
    for policy in [forgets, is_its_own_parent, climbs_for_ever] {
        let (mut tree, mut bus) = tree(4, 4, policy);
        tree.entry(&mut bus, 0).unwrap().advance(&mut bus).unwrap();
        assert!(matches!(tree.flush(&mut bus), Err(Error::Policy(_))));
    }
}

#[test]
fn a_commit_is_its_three_steps() {
    let stepwise = Custom(|tree, node| {
        let parent = tree.parent(node)?;
        tree.link(node, parent)?;
        tree.store(node, parent)
    });
    let [at_once, by_steps] =
        [tree(2, 2, Lazy), tree(2, 2, stepwise)].map(|(mut tree, mut bus)| {
            for step in 0..500 {
                tree.entry(&mut bus, step * step % LINES).unwrap().advance(&mut bus).unwrap();
            }
            bus.into_parts()
        });
    assert!(at_once.1.contains(&Event::Eviction { level: 1, dirty: true }));
    assert_eq!(at_once, by_steps);
}
