//! What each policy costs on a tiny trace, worked out by hand.

use crate::common::{Memory, memory, transfers, tree_costs};
use sealmem_engine::{CacheConfig, Config, Event, Role, Scheme};

const PAGE: u64 = 4096;

fn of_two_mib(name: &str) -> Memory {
    memory(Config::new(Scheme::named(name).unwrap(), 2 << 20))
}

/// 2 MiB has 512 leaves under 64 L1 nodes, 8 L2 nodes and the root. The caches hold two leaves, one L1
/// node and one L2 node. The trace writes page `a` twice, and then reads `b` and `c`, which share their
/// ancestors with each other and none with `a`.
///
/// Every 8-ary scheme reads and checks 3 nodes for `a`, 3 for `b` and the leaf of `c`: 7 in all. The
/// read of `b` evicts L2(a) and then L1(a), and the read of `c` evicts the leaf of `a`.
#[test]
fn each_policy_moves_and_hashes_exactly_what_it_must() {
    for (name, expected) in [
        // Each write makes 3 hashes or tags and stores its leaf. L1(a) and L2(a) leave dirty.
        ("bmt-eager", [7, 2 + 2, 7, 2 * 3]),
        ("sit-eager", [7, 2 + 2, 7, 2 * 3]),
        ("hermes", [7, 2 + 2, 7, 2 * 3]),
        // The same, since two writes prune no root.
        ("bmf", [7, 2 + 2, 7, 2 * 3]),
        // Two writes do not reach the stop-loss, so the leaf is stored only as it leaves.
        ("osiris", [7, 3, 7, 2 * 3]),
        // Each write stores all three, which leave clean.
        ("triad", [7, 2 * 3, 7, 2 * 3]),
        // The epoch is still open when the leaf must leave. It is hashed into L1(a), which comes back with L2(a).
        ("plp", [7 + 2, 1, 7 + 2, 1]),
        // Each write stores L1(a) too, so only L2(a) leaves dirty.
        ("bmt-persist", [7, 2 * 2 + 1, 7, 2 * 3]),
        // Each write binds and stores its leaf. L2(a) leaves clean, and must come back for L1(a).
        ("bmt-lazy", [7 + 1, 2 + 1, 7 + 1, 2 + 1]),
        ("sit-lazy", [7 + 1, 2 + 1, 7 + 1, 2 + 1]),
        // Only the leaf is dirty. As it leaves, L1(a) and L2(a) are read, changed and written where
        // they are, at 3 new hashes. The sound form checks both first.
        ("hmt", [7 + 2, 3, 7 + 2, 3]),
        ("hmt-paper", [7 + 2, 3, 7, 3]),
        // All three are dirty and are tagged as they leave. L1(a) has to fetch L2(a) again for its
        // counter, and the leaf L1(a).
        ("sit-lc", [7 + 2, 3, 7 + 2, 3]),
        // Both steps wait until the leaf must leave, and the first fetches L1(a) and L2(a), which stay.
        // The leaf is tagged under its own sum.
        ("scue", [7 + 2, 1, 7 + 2, 1]),
        // 16 L1 nodes under one top node: 3 reads for `a`, 2 for `b`, 1 for `c`, and L1(a) again.
        ("mmt", [3 + 2 + 1 + 1, 1, 7, 1]),
        // The same 16 under the root.
        ("vault", [2 + 2 + 1 + 1, 1, 6, 1]),
        // The same with 8 L1 nodes.
        ("sc64", [2 + 2 + 1 + 1, 1, 6, 1]),
        // A leaf covers two pages, so `b` and `c` share one, and all three share an L1 node. Nothing leaves.
        ("morphable", [2 + 1, 0, 3, 0]),
        // 4096 version lines under L0, L1, L2 and the root, and `b` is under another L2 node: 4 reads
        // for `a` and 4 for `b`. `c` has its own L0 node, so 2. Then `a` needs its 3 ancestors again.
        ("sgx", [4 + 4 + 2 + 3, 1, 13, 1]),
        ("synergy", [4 + 4 + 2 + 3, 1, 13, 1]),
        ("star", [4 + 4 + 2 + 3, 1, 13, 1]),
        // Three counter blocks come, and one goes back.
        ("encrypt-only", [3, 1, 0, 0]),
        ("mac-only", [3, 1, 0, 0]),
        ("xts", [0; 4]),
    ] {
        let scheme =
            Scheme::named(name).unwrap().variant(name, |parts| parts.has_cache_per_level = true);
        let mut config = Config::new(scheme, 2 << 20);
        config.cache = CacheConfig::new(128, 2).unwrap();
        config.cache_split = Some(vec![128, 64, 64, 64]);
        let mut memory = memory(config);
        (0..2).for_each(|_| memory.write(0, &[1; 64]).unwrap());
        (64..66).for_each(|page| memory.read(page * PAGE, &mut [0; 64]).unwrap());

        assert_eq!(tree_costs(memory.observer()), expected, "{name}");
        assert_eq!(transfers(memory.observer(), Role::Data), [2, 2], "{name}");
        // Each request reads its line of tags, and each write puts it back.
        let tags = if ["encrypt-only", "xts", "synergy"].contains(&name) { [0, 0] } else { [4, 2] };
        assert_eq!(transfers(memory.observer(), Role::Mac), tags, "{name}");
    }
}

/// 512 counter blocks and then 4096 lines of tags are the leaves, under 576, 72, 9 and 2 nodes. The
/// counter block's path has 5 nodes and the tags' joins it at the fifth. Each is hashed to the root.
#[test]
fn a_merkle_write_updates_two_paths_and_moves_no_line_of_macs() {
    let mut memory = of_two_mib("merkle");
    memory.write(0, &[1; 64]).unwrap();
    assert_eq!(tree_costs(memory.observer()), [5 + 4, 0, 5 + 4, 2 * 5]);
    assert_eq!(transfers(memory.observer(), Role::Mac), [0, 0]);
}

/// The 128th write to a line overflows its 7 bits, and the 64th its 6. Each of the 63 other lines is
/// read and written, with their 8 lines of tags. MMT leaves out those that were never written.
#[test]
fn an_overflow_seals_its_page_again() {
    for (name, writes, others, tag_lines) in
        [("bmt-lazy", 128, 63, 8), ("scue", 128, 63, 8), ("mmt", 64, 1, 1)]
    {
        let mut memory = of_two_mib(name);
        memory.write(PAGE - 64, &[1; 64]).unwrap();
        for _ in 0..writes {
            assert!(!memory.observer().contains(&Event::Overflow { level: 0 }));
            memory.observer_mut().clear();
            memory.write(0, &[2; 64]).unwrap();
        }
        assert_eq!(transfers(memory.observer(), Role::Data), [others, 1 + others], "{name}");
        assert_eq!(transfers(memory.observer(), Role::Mac), [1 + tag_lines; 2], "{name}");
    }
}

/// Writes a line, and gives the events up to its commit and those after.
fn around_commit(memory: &mut Memory, address: u64) -> (Vec<Event>, Vec<Event>) {
    memory.observer_mut().clear();
    memory.write(address, &[1; 64]).unwrap();
    let done = memory.observer().iter().position(|event| *event == Event::Done).unwrap();
    (memory.observer()[..done].to_vec(), memory.observer()[done..].to_vec())
}

#[test]
fn a_scue_write_to_a_cached_leaf_reads_no_node_and_computes_one_mac_before_it_commits() {
    let scheme = Scheme::named("scue").unwrap().variant("scue", |parts| {
        parts.has_cache_per_level = true;
        parts.max_deferred = 0;
    });
    // Only leaves are cached, so each background step has to fetch all 7 ancestors of 16 GiB.
    let mut config = Config::new(scheme, 16 << 30);
    config.cache_split = Some([vec![512], vec![0; 7]].concat());
    let mut memory = memory(config);
    let macs =
        |events: &[Event]| events.iter().filter(|event| matches!(event, Event::Tag { .. })).count();

    // A missed leaf is verified from the root down before anything is encrypted.
    let (critical, _) = around_commit(&mut memory, 0);
    let verified: Vec<_> = (0..8).rev().map(|level| Event::Verified { level }).collect();
    let before_pad = critical.iter().take_while(|event| !matches!(event, Event::Pad { .. }));
    assert!(before_pad.filter(|event| matches!(event, Event::Verified { .. })).eq(&verified));

    for _ in 2..4 {
        let (critical, later) = around_commit(&mut memory, 0);
        assert_eq!((tree_costs(&critical), macs(&critical)), ([0; 4], 1));
        assert_eq!(tree_costs(&later), [7, 7, 7, 7]);
    }
    // The fourth write is the stop-loss, which tags and stores the leaf and still reads nothing.
    let (critical, _) = around_commit(&mut memory, 0);
    assert_eq!((tree_costs(&critical), macs(&critical)), ([0, 1, 0, 1], 2));
}

#[test]
fn hermes_hashes_after_it_answers_and_an_eager_tree_before() {
    for (name, hashes) in [("hermes", [0, 3]), ("bmt-eager", [3, 0])] {
        let (critical, later) = around_commit(&mut of_two_mib(name), 0);
        assert_eq!([critical, later].map(|events| tree_costs(&events)[3]), hashes, "{name}");
    }
}
