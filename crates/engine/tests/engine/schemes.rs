//! Every scheme, and every sound mix of parts, against a plain map and against an adversary.

use std::collections::{BTreeMap, HashMap};

use crate::common::{Image, Memory, memory, pair_written_twice, seeded};
use proptest::prelude::*;
use proptest::sample::select;
use sealmem_engine::{
    CacheConfig, Config, Counters, Direction, DumpDir, Error, Event, Family, LineAddr, Location,
    Mac, PoweredOff, Property, Replacement, Role, Scheme, SecureMemory, TagSite, TreeHash,
    policies,
};

const SIZE: u64 = 24 << 20;

fn with_two_bit_minors(counters: &mut Counters) {
    if let Counters::Split(split) = counters {
        *split = split.with_minor_bits(2).unwrap();
    }
}

/// Minors of two bits on every level, and a cache of `lines` in two ways.
fn cramped(scheme: &Scheme, lines: u64, replacement: Replacement) -> Config {
    let scheme = scheme.variant(scheme.name(), |parts| {
        with_two_bit_minors(&mut parts.counters);
        if let Family::Counters(above) = &mut parts.family {
            above.iter_mut().for_each(with_two_bit_minors);
        }
    });
    let mut config = Config::new(scheme, SIZE);
    config.cache = CacheConfig::new(lines * 64, 2).unwrap().with_replacement(replacement);
    config.queue.data_entries = 3;
    config.queue.node_entries = 2;
    config
}

/// An address, a length, and what to do: mostly a few hot lines, with others all over the tree.
type Step = (u64, usize, u8);

fn steps() -> impl Strategy<Value = Vec<Step>> {
    let hot = select(vec![0, 64, 4096 - 64, 4096, 128 << 10, SIZE - 128]);
    let address = prop_oneof![hot, (0..24u64).prop_map(|mebibytes| mebibytes << 20), 0..SIZE - 128];
    prop::collection::vec((address, prop_oneof![Just(64), 1..128usize], 0..100u8), 400)
}

/// Plays `steps` beside a plain map, then reads back all that was written. Checks that no nonce
/// sealed two things.
fn play(memory: &mut Memory, steps: &[Step]) -> Result<(), TestCaseError> {
    let mut plain = BTreeMap::new();
    let read_back = [(0, 0, 0)].into_iter().chain(steps.iter().map(|step| (step.0, step.1, 99)));
    for (number, (address, length, action)) in steps.iter().copied().chain(read_back).enumerate() {
        let mut bytes: Vec<_> = (0..length).map(|at| (number + at) as u8).collect();
        match action {
            0 => memory.flush()?,
            1..70 => {
                memory.write(address, &bytes)?;
                plain.extend((address..).zip(bytes));
            }
            _ => {
                memory.read(address, &mut bytes)?;
                let expected = (address..).take(length).map(|at| *plain.get(&at).unwrap_or(&0));
                prop_assert_eq!(bytes, expected.collect::<Vec<_>>());
            }
        }
    }
    let mut uses = HashMap::new();
    for event in memory.observer() {
        if let Event::Pad { direction: Direction::Write, nonce }
        | Event::Tag { direction: Direction::Write, nonce, role: Role::Tree(_) } = event
        {
            *uses.entry(*nonce).or_insert(0) += 1;
        }
    }
    prop_assert!(uses.values().all(|count| *count == 1), "a nonce was used twice");
    Ok(())
}

/// A random choice for every part. Most are refused.
fn mixes() -> impl Strategy<Value = Config> {
    let formats = |names: &[&str]| {
        select(names.iter().map(|name| name.parse().unwrap()).collect::<Vec<Counters>>())
    };
    let leaves = formats(&[
        "lfsr",
        "mono:16x32",
        "split:48x2",
        "summed:64x7",
        "summed:128x2",
        "sparse:20x2+40",
    ]);
    let above = formats(&["lfsr", "mono:8x56", "mono:8x64", "split:12x2", "sparse:8x3"]);
    let family = prop_oneof![
        prop::collection::vec(above, 1..3).prop_map(Family::Counters),
        select(TreeHash::ALL).prop_map(Family::Hashes),
        Just(Family::None),
    ];
    let arities = prop::collection::vec(2..9u64, 0..3);
    let parts =
        (leaves, family, arities, select(Mac::ALL), select(TagSite::ALL), select(policies()));
    (select(vec!["sgx", "bmt-lazy", "scue", "mmt", "mac-only"]), parts, any::<[bool; 3]>())
        .prop_map(|(base, (counters, family, arities, mac, tags, update), flags)| {
            let scheme = Scheme::named(base).unwrap().variant("mix", |parts| {
                parts.counters = counters;
                parts.family = family;
                parts.arities = arities;
                parts.mac = Some(mac);
                parts.tags = tags;
                parts.update = update;
                [parts.write_through, parts.has_cache_per_level, _] = flags;
            });
            let mut config = Config::new(scheme, SIZE);
            config.cache = CacheConfig::new(24 * 64, 2).unwrap();
            config.verify_old_data = flags[2];
            config
        })
}

proptest! {
    #![proptest_config(seeded(16))]

    #[test]
    fn each_scheme_is_a_plain_map_through_overflows_and_evictions(
        steps in steps(), sets in 3..6u64, replacement in select(Replacement::ALL),
    ) {
        for scheme in Scheme::all() {
            let mut memory = memory(cramped(&scheme, 2 * sets, replacement));
            play(&mut memory, &steps)?;
            let Some(parts) = scheme.parts() else { continue };
            let name = scheme.name();
            let events = memory.observer();
            let evicted_dirty = events.iter().any(|event| matches!(event, Event::Eviction { dirty: true, .. }));
            // AMNT has dirty nodes only in a subtree that has become hot.
            prop_assert!(evicted_dirty || name == "amnt", "{} evicted nothing dirty", name);
            for level in 0..2 {
                let counters = if level == 0 { Some(&parts.counters) } else { parts.family.counters(1) };
                let overflowed = events.contains(&Event::Overflow { level });
                prop_assert_eq!(overflowed, matches!(counters, Some(Counters::Split(_))), "{}", name);
            }
        }
    }
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn any_mix_of_parts_that_is_accepted_is_a_plain_map(
        config in mixes().prop_filter("refused", |config| config.layout().is_ok()), steps in steps(),
    ) {
        play(&mut memory(config), &steps[..150])?;
    }

    #[test]
    fn any_mix_of_parts_that_is_accepted_comes_back_from_a_dump(
        config in mixes().prop_filter("refused", |config| config.layout().is_ok()),
    ) {
        // The dump has no more than the shape from the scheme that it names.
        let mut plain = Scheme::sgx().variant("mix", |_| {});
        plain.parts_mut().unwrap().shape = config.scheme.parts().unwrap().shape;
        let known = if matches!(config.scheme.parts().unwrap().family, Family::None) { config.scheme.clone() } else { plain };
        let folder = tempfile::tempdir()?;
        let mut memory = SecureMemory::new(config)?;
        memory.write(SIZE - 70, b"two lines")?;
        DumpDir::create(folder.path())?.write(&memory.shut_down())?;

        let mut memory = PoweredOff::load_with(folder.path(), &[known], u64::MAX)?.recover()?.0;
        let mut text = [0; 9];
        memory.read(SIZE - 70, &mut text)?;
        prop_assert_eq!(&text, b"two lines");
    }
}

const VICTIM: u64 = 0x12_3440;
/// Under another counter or hash of the root, in the same place.
const STRANGER: u64 = VICTIM + (16 << 20);

fn written_twice(config: Config) -> (Memory, Image) {
    pair_written_twice(config, [VICTIM, STRANGER])
}

/// Each line of the store that a read depends on, with a bit that matters in it.
fn stored_path(memory: &Memory, address: u64) -> Vec<(LineAddr, usize)> {
    let has_parity = memory.layout().design().is_some_and(|design| design.node_code.is_some());
    let is_parity = |at: &Location| has_parity && at.in_side_band && at.role != Role::Mac;
    let metadata =
        memory.layout().locate(address).into_iter().filter(|at| !at.on_chip && !is_parity(at));
    let metadata = metadata.map(|at| {
        let is_tag = at.in_side_band || at.role == Role::Mac;
        (at.line, if is_tag { at.field * 64 } else { 1 })
    });
    [(LineAddr::containing(address), 1)].into_iter().chain(metadata).collect()
}

#[test]
fn each_scheme_catches_the_attacks_that_it_claims_and_no_baseline_catches_more() {
    for scheme in Scheme::all() {
        let fresh = || written_twice(Config::new(scheme.clone(), 32 << 20));
        let ours = stored_path(&fresh().0, VICTIM);
        let theirs = stored_path(&fresh().0, STRANGER);
        let is_caught = |attack: &dyn Fn(&mut Image, &Image)| {
            let (mut memory, earlier) = fresh();
            attack(memory.store_mut(), &earlier);
            matches!(memory.read(VICTIM, &mut [0; 64]), Err(Error::Integrity(_)))
        };
        let each = || 0..ours.len();
        let spoof = each().all(|at| {
            let (line, bit) = ours[at];
            is_caught(&|store, _| {
                let bytes = store.get_mut(&line).unwrap().as_bytes_mut();
                bytes[bit / 8] ^= 1 << (bit % 8);
                // Synergy corrects what one chip gives, so another's word changes too.
                if scheme.name() == "synergy" {
                    store.get_mut(&ours[if at == 1 { 0 } else { at }].0).unwrap().as_bytes_mut()
                        [8] ^= 2;
                }
            })
        });
        let splice = each().all(|top| {
            is_caught(&|store, _| {
                (0..=top).for_each(|at| _ = store.insert(ours[at].0, store[&theirs[at].0]))
            })
        });
        let replay = each().all(|top| {
            is_caught(&|store, earlier| {
                store.extend(ours[..=top].iter().map(|(at, _)| (*at, earlier[at])))
            })
        });
        let claimed = [Property::Spoof, Property::Splice, Property::Replay]
            .map(|property| scheme.claims().contains(&property));
        assert_eq!([spoof, splice, replay], claimed, "{}", scheme.name());
    }
}

#[test]
fn hmt_as_published_accepts_a_replay_that_hmt_catches() {
    let [published, sound] = ["hmt-paper", "hmt"].map(|name| {
        let mut config = Config::new(Scheme::named(name).unwrap(), 32 << 20);
        config.cache_split = Some(vec![128, 64, 64, 64, 64]);
        config.cache = CacheConfig::new(128, 2).unwrap();
        let (mut memory, earlier) = written_twice(config);
        // The neighbour's leaf stays dirty in the cache, and its ancestors leave.
        memory.write(VICTIM + 4096, &[9; 64])?;
        memory.read(STRANGER, &mut [0; 64])?;
        for (line, _) in &stored_path(&memory, VICTIM)[..4] {
            memory.store_mut().insert(*line, earlier[line]);
        }
        // Writing the neighbour back hashes the old parent into the root.
        memory.flush()?;
        let mut line = [0; 64];
        memory.read(VICTIM, &mut line).map(|()| line)
    });
    assert_eq!(published.unwrap(), [1; 64]);
    assert!(matches!(sound, Err(Error::Integrity(_))));
}

#[test]
fn an_overflow_verifies_what_it_seals_again() {
    // A replayed line of the same page, and a replayed leaf under the same parent.
    for (name, neighbour, lines) in
        [("scue", 64, 2), ("mmt", 64, 2), ("vault", 4096, 3), ("mmt", 4096, 3)]
    {
        let config = cramped(&Scheme::named(name).unwrap(), 64, Replacement::Lru);
        let (mut memory, earlier) = written_twice(config);
        for (line, _) in &stored_path(&memory, VICTIM)[..lines] {
            memory.store_mut().insert(*line, earlier[line]);
        }
        let mut hammer =
            || memory.write(VICTIM + neighbour, &[7; 64]).and_then(|()| memory.flush());
        assert!(matches!([(); 3].map(|()| hammer()), [Ok(()), Ok(()), Ok(())]), "{name}");
        assert!(matches!(hammer(), Err(Error::Integrity(_))), "{name}");
    }
}

#[test]
fn without_a_tree_a_store_of_zeros_is_blank_in_any_format() {
    let scheme =
        Scheme::named("mac-only").unwrap().variant("lfsr", |parts| parts.counters = Counters::Lfsr);
    play(&mut memory(Config::new(scheme, SIZE)), &[(0, 64, 99), (60, 8, 1), (0, 0, 0)]).unwrap();
}

#[test]
fn without_a_tree_a_line_is_blank_only_if_its_data_and_tag_are_too() {
    let (mut memory, _) = written_twice(Config::new(Scheme::named("mac-only").unwrap(), 32 << 20));
    let (counters, _) = stored_path(&memory, VICTIM)[2];
    memory.store_mut().remove(&counters);
    assert!(matches!(memory.read(VICTIM, &mut [0; 64]), Err(Error::Integrity(_))));
}
