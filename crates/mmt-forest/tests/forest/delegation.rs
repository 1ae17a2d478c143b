//! Transfers over an honest network.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use mmt_forest::attest::Measurement;
use mmt_forest::{
    Channel, Error, ForestConfig, GlobalAddress, Options, Outcome, Refusal, RootState,
};
use sealmem_engine::{Direction, Event, Role};

use crate::{TEST_TIMEOUT, TREE, World, anywhere, connect, filled, kept, pass, small, text};

type Log = Arc<Mutex<Vec<(GlobalAddress, Event)>>>;

fn watched(log: &Log) -> ForestConfig {
    let log = log.clone();
    small().watch(move |tree, event| log.lock().unwrap().push((tree, event)))
}

#[test]
fn every_channel_carries_objects_of_any_size_both_ways_and_in_order() {
    let world = World::new();
    let alice = world.enclave(small());
    let bob = world.enclave(small());
    let sizes = [0, 1, 63, 4096, TREE - 1, TREE, TREE + 1, 5 * TREE + 77];
    for channel in Channel::ALL {
        let (near, far) = connect(&alice, &bob, &Options::new().channel(*channel));
        let start = |end| {
            Vec::from_iter((0..).zip(sizes).map(|(label, size)| {
                mmt_forest::Connection::send(end, filled(end, &text(label, size)), label)
            }))
        };
        let moves = [start(&near), start(&far)];
        for end in [&near, &far] {
            for (label, size) in (0..).zip(sizes) {
                let message = end.receive_within(TEST_TIMEOUT).unwrap();
                assert!(message.label() == label);
                assert!(message.object().to_vec().unwrap() == text(label, size));
                message.into_writable().unwrap().write(0, &text(9, size)).unwrap();
            }
        }
        for moving in moves.into_iter().flatten() {
            moving.wait().into_result().unwrap();
        }
        drop(near);
        assert!(matches!(far.receive_within(TEST_TIMEOUT), Err(Error::Closed)));
        assert!(matches!(kept(far.send(filled(&far, b"late"), 0).wait()).1, Error::Closed));
    }
    assert_eq!(
        [&alice, &bob].map(|enclave| enclave.monitor().forest().free_bytes()),
        [128 * TREE; 2]
    );
}

#[test]
fn only_written_pages_travel_in_trees_of_each_depth() {
    let world = World::new();
    for (levels, other_nodes) in [(2, 1), (3, 17), (4, 529)] {
        let [alice, bob] = [(); 2].map(|()| world.enclave(ForestConfig::new().levels(levels)));
        let links = connect(&alice, &bob, &Options::new());
        let size = alice.monitor().forest().tree_bytes();
        let mut object = alice.allocate(size).unwrap();
        object.write(4090, b"two pages").and_then(|()| object.write(size - 3, b"end")).unwrap();
        let content = pass(object, &links).to_vec().unwrap();
        assert!(content[4090..].starts_with(b"two pages"));
        assert!(content.ends_with(b"\0end"));
        assert_eq!(content.iter().filter(|byte| **byte != 0).count(), 12);

        let body = 3 * (4096 + 512 + 64) + other_nodes * 64;
        let offer = size / 4096 / 8 + 120;
        assert!((body..body + offer).contains(&links.0.stats().sent_bytes));
    }
}

#[test]
fn a_tree_goes_round_three_nodes_with_writes_at_each_and_repeats_no_nonce() {
    let world = World::new();
    let log = Log::default();
    let nodes = [(); 3].map(|()| world.enclave(watched(&log)));
    let links = [0, 1, 2].map(|at| connect(&nodes[at], &nodes[(at + 1) % 3], &Options::new()));
    let mut expected = text(0, 2 * TREE);
    let mut object = filled(&links[0].0, &expected);
    let trees = object.trees();
    for (stop, link) in (1..7).zip(links.iter().cycle()) {
        object = pass(object, link);
        // Two stops together overflow a minor.
        for round in 0..40 {
            let at = TREE as usize - 100;
            let new = text(stop + round, 300);
            object.write(at as u64, &new).unwrap();
            expected[at..][..300].copy_from_slice(&new);
        }
        assert!(object.to_vec().unwrap() == expected);
        assert!(object.trees() == trees);
    }
    let log = log.lock().unwrap();
    let mut ledger = HashSet::new();
    for (tree, event) in &*log {
        if let Event::Pad { direction: Direction::Write, nonce }
        | Event::Tag { direction: Direction::Write, nonce, .. } = event
        {
            let is_pad = matches!(event, Event::Pad { .. });
            assert!(ledger.insert((tree, nonce, is_pad)), "{tree} repeats {nonce:?}");
        }
    }
    assert!(ledger.len() > 2 * (2048 + 6 * 40 * 6));
    assert!(log.iter().any(|entry| matches!(entry.1, Event::Overflow { .. })));
}

#[test]
fn the_sender_of_a_delegation_makes_no_cipher_call_on_data() {
    let world = World::new();
    let calls = [Channel::Delegation, Channel::Secure].map(|channel| {
        let log = Log::default();
        let alice = world.enclave(watched(&log));
        let bob = world.enclave(small());
        let links = connect(&alice, &bob, &Options::new().channel(channel));
        let object = filled(&links.0, &text(0, TREE));
        log.lock().unwrap().clear();
        pass(object, &links);
        let log = log.lock().unwrap();
        log.iter()
            .filter(|entry| {
                matches!(entry.1, Event::Pad { .. } | Event::Tag { role: Role::Data, .. })
            })
            .count()
    });
    assert_eq!(calls, [0, 2 * 1024]);
}

#[test]
fn a_copy_is_read_only_for_ever_and_can_be_forwarded_or_duplicated() {
    let world = World::new();
    let [alice, bob, carol] = [(); 3].map(|()| world.enclave(small()));
    let first = connect(&alice, &bob, &Options::new());
    let second = connect(&bob, &carol, &Options::new());
    let mut original = filled(&first.0, b"first draft");
    let copies = [0, 1].map(|label| first.0.send_copy(&original, label));
    for copying in copies {
        copying.wait().unwrap();
    }
    original.write(0, b"final").unwrap();

    let copy = first.1.receive().unwrap().into_writable().unwrap_err();
    second.0.send_copy(&copy, 0).wait().unwrap();
    let forwarded = second.1.receive().unwrap().into_writable().unwrap_err();
    assert_eq!(
        [copy.state(), forwarded.state(), original.state()],
        [RootState::ReadOnly, RootState::ReadOnly, RootState::Valid]
    );
    assert_eq!(
        (forwarded.to_vec().unwrap(), forwarded.trees()),
        (b"first draft".to_vec(), original.trees())
    );

    let mut own = carol.duplicate(&forwarded).unwrap();
    own.write(0, b"third").and_then(|()| original.rekey()).unwrap();
    assert_eq!(
        [own.to_vec().unwrap(), original.to_vec().unwrap()],
        [b"third draft", b"final draft"]
    );
    assert!(own.trees() != forwarded.trees());
    assert!(original.trees() != forwarded.trees());
}

#[test]
fn a_receiver_with_no_room_refuses_that_transfer_and_takes_the_next() {
    let world = World::new();
    let alice = world.enclave(small());
    let bob = world.enclave(small().pool_bytes(2 * TREE));
    for channel in Channel::ALL {
        let links = connect(&alice, &bob, &Options::new().channel(*channel));
        let held = pass(filled(&links.0, b"x"), &links);
        let (object, error) = kept(links.0.send(filled(&links.0, &text(1, 2 * TREE)), 0).wait());
        assert!(matches!(error, Error::Refused(Refusal::NoRoom)));
        drop(held);
        assert!(pass(object, &links).to_vec().unwrap() == text(1, 2 * TREE));
        assert!(links.0.stats().reconnections == 0);
    }
}

#[test]
fn ends_that_do_not_fit_are_told_why_and_secure_memory_never_takes_the_plain_channel() {
    let world = World::new();
    let alice = world.enclave(small());
    let bob = world.enclave(small());
    let deep = world.enclave(ForestConfig::new());
    let listener = bob.listen(anywhere(), Options::new()).unwrap();
    let plain = Options::new().channel(Channel::Plain);
    let refusal = |from: &mmt_forest::Enclave, options| {
        from.connect(listener.address(), options).unwrap_err().to_string()
    };
    assert!(refusal(&alice, plain.clone()).contains("uses the delegation channel, not plain"));
    assert!(refusal(&deep, Options::new()).contains("trees of 2 levels, not 3"));
    assert!(listener.accept_within(Duration::ZERO).is_err());
    assert!(
        refusal(&alice, Options::new().peer_enclave(Measurement::of("other")))
            .contains("runs another enclave")
    );

    let links = connect(&alice, &bob, &plain);
    assert!(matches!(
        kept(links.0.send(alice.allocate(1).unwrap(), 0).wait()).1,
        Error::WrongMemory(_)
    ));
}

#[test]
fn an_unlike_enclave_is_refused_unless_it_is_asked_for() {
    let world = World::new();
    let stranger = Measurement::of("stranger");
    let alice = world.enclave(small());
    let bob = mmt_forest::Monitor::new(world.node(), small()).unwrap().launch(stranger);
    let any = || Options::new().any_peer_enclave();

    let listener = bob.listen(anywhere(), any()).unwrap();
    let refused = alice.connect(listener.address(), Options::new());
    assert!(matches!(refused, Err(Error::WrongEnclave(found)) if found == stranger));
    for options in [any(), Options::new().peer_enclave(stranger)] {
        assert_eq!(alice.connect(listener.address(), options).unwrap().peer_enclave(), stranger);
    }

    let (troubles, heard) = std::sync::mpsc::channel();
    let report = move |error: &Error| _ = troubles.send(error.to_string());
    let listener = alice.listen(anywhere(), Options::new().on_trouble(report)).unwrap();
    let _caller = bob.connect(listener.address(), any());
    assert!(heard.recv_timeout(Duration::from_secs(60)).unwrap().contains("runs another enclave"));
    assert!(listener.accept_within(Duration::ZERO).is_err());
}

#[test]
fn an_idle_link_outlasts_its_timeout() {
    let world = World::new();
    let alice = world.enclave(small());
    let bob = world.enclave(small());
    let links = connect(
        &alice,
        &bob,
        &Options::new().timeout(Duration::from_secs(1)).patience(Duration::ZERO),
    );
    assert!(matches!(links.1.receive_within(Duration::from_millis(1500)), Err(Error::TimedOut)));
    pass(filled(&links.0, b"x"), &links);
}

#[test]
fn an_object_that_is_revoked_while_it_is_queued_never_leaves() {
    let world = World::new();
    let [alice, bob] = [(); 2].map(|()| world.enclave(ForestConfig::new()));
    let listener = bob.listen(anywhere(), Options::new()).unwrap();
    let from = alice.connect(listener.address(), Options::new()).unwrap();
    // The sockets have room for only a part of the first, until the connection is accepted.
    let mut first = from.send(filled(&from, &vec![1; 48 << 20]), 0);
    let moving = from.send(filled(&from, b"recalled"), 1);
    alice.monitor().revoke(moving.object().id()).unwrap();
    assert!(!first.ends_within(Duration::from_millis(10)));

    let to = listener.accept().unwrap();
    assert!(first.ends_within(TEST_TIMEOUT));
    assert!(matches!(first.wait(), Outcome::Moved));
    assert!(matches!(kept(moving.wait()).1, Error::Cancelled));
    assert!(to.receive().unwrap().label() == 0);
    assert!(to.receive_within(Duration::ZERO).is_err());
}

#[test]
fn small_objects_share_a_granule_and_travel_in_small_trees() {
    let world = World::new();
    let one_granule = || ForestConfig::new().pool_bytes(2 << 20);
    let alice = world.enclave(one_granule());
    let bob = world.enclave(one_granule());
    let links = connect(&alice, &bob, &Options::new());
    let mut arrived =
        Vec::from_iter((0..31).map(|seed| pass(filled(&links.0, &text(seed, TREE)), &links)));
    assert!(matches!(bob.allocate(1), Err(Error::PoolFull { .. })));
    assert!(links.0.stats().sent_bytes < 31 * (TREE + 9_280 + 200));

    arrived.pop();
    arrived[0].rekey().unwrap();
    assert!((0..).zip(&arrived).all(|(seed, object)| object.to_vec().unwrap() == text(seed, TREE)));
    // Each has its own data, and its own part of the meta-zone.
    let forest = bob.monitor().forest();
    let [data, other] = [3, 7].map(|at| arrived[at].physical_address(0).unwrap());
    for address in [data, forest.metadata_of(other).unwrap().start] {
        forest.probe(address, |line| line.as_bytes_mut()[0] ^= 1).unwrap();
    }
    assert!((0..30).filter(|at| arrived[*at].to_vec().is_err()).eq([3, 7]));

    drop(arrived);
    bob.allocate(2 << 20).unwrap();
}

#[test]
fn nothing_moves_to_a_connection_that_nobody_has_accepted() {
    let world = World::new();
    let alice = world.enclave(small());
    let bob = world.enclave(small());
    for is_accepted in [true, false] {
        let listener = bob.listen(anywhere(), Options::new()).unwrap();
        let from = alice.connect(listener.address(), Options::new()).unwrap();
        let moving = from.send(filled(&from, b"early"), 0);
        std::thread::sleep(Duration::from_millis(100));
        assert_eq!(moving.object().state(), RootState::Sending);
        let to = if is_accepted { Some(listener.accept().unwrap()) } else { None };
        drop(listener);
        match (moving.wait(), to) {
            (Outcome::Moved, Some(to)) => assert_eq!(to.receive().unwrap().object().len(), 5),
            (outcome, to) => {
                assert!(to.is_none());
                assert!(kept(outcome).0.to_vec().unwrap() == b"early");
            }
        }
    }
}
