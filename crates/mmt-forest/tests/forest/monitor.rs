//! Physical memory, its limits, and who owns it.

use mmt_forest::attest::Measurement;
use mmt_forest::{Error, ForestConfig, MemoryKind, Monitor, Options, RootState};

use crate::{TREE, World, connect, kept, small, text};

#[test]
fn trees_of_each_depth_have_the_papers_sizes() {
    let world = World::new();
    for (levels, data, metadata) in
        [(2, 64 << 10, 9_280), (3, 2 << 20, 296_000), (4, 64 << 20, 9_471_040)]
    {
        let enclave = world.enclave(ForestConfig::new().levels(levels));
        let forest = enclave.monitor().forest();
        assert_eq!((forest.tree_bytes(), forest.metadata_of(0).unwrap().count()), (data, metadata));
    }
}

#[test]
fn the_host_may_use_only_normal_memory_and_the_bus_shows_only_ciphertext() {
    let enclave = World::new().enclave(small());
    let forest = enclave.monitor().forest();
    let mut object = enclave.allocate(100).unwrap();
    object.write(0, &text(0, 100)).unwrap();
    let secure = object.physical_address(0).unwrap();
    let normal = 3 * TREE - 5;
    let meta = forest.metadata_of(secure).unwrap().start;
    let kinds = [normal, secure, meta, u64::MAX].map(|address| forest.kind_at(address));
    assert_eq!(
        kinds,
        [Some(MemoryKind::Normal), Some(MemoryKind::Secure), Some(MemoryKind::MetaZone), None]
    );

    let mut found = [0; 10];
    forest.write(normal, b"over a gap").and_then(|()| forest.read(normal, &mut found)).unwrap();
    assert_eq!(&found, b"over a gap");
    for address in [secure, meta, 256 * TREE - 1] {
        assert!(matches!(forest.read(address, &mut found), Err(Error::Denied { .. })));
        assert!(matches!(forest.write(address, &found), Err(Error::Denied { .. })));
    }
    assert!(matches!(forest.read(u64::MAX, &mut found), Err(Error::OutOfRange { .. })));
    assert!(forest.probe(secure, |line| !line.as_bytes().starts_with(b"SECRET")).unwrap());

    forest.probe(meta, |line| line.as_bytes_mut()[0] ^= 1).unwrap();
    assert!(matches!(object.read(0, &mut found), Err(Error::Engine(_))));
    assert!(found == [0; 10]);
    drop(object);
    assert_eq!(forest.kind_at(secure), Some(MemoryKind::Normal));
}

#[test]
fn a_granule_that_is_used_again_is_blank_under_a_new_address() {
    let enclave = World::new().enclave(small());
    let mut first = enclave.allocate(TREE).unwrap();
    first.write(0, &text(0, TREE)).unwrap();
    let place = first.physical_address(0);
    let trees = first.trees();
    drop(first);
    let second = enclave.allocate(TREE).unwrap();
    assert!(second.physical_address(0) == place);
    assert!(second.trees() != trees);
    assert!(second.to_vec().unwrap().iter().all(|byte| *byte == 0));
    assert!(matches!(second.read(TREE - 1, &mut [0; 2]), Err(Error::OutOfRange { .. })));
}

#[test]
fn what_travels_of_a_granule_that_is_used_again_has_nothing_of_its_earlier_tenant() {
    let enclave = World::new().enclave(ForestConfig::new());
    let forest = enclave.monitor().forest();
    let bytes = 2 << 20;
    let mut first = enclave.allocate(bytes).unwrap();
    first.write(0, &text(0, bytes)).unwrap();
    let metadata = forest.metadata_of(first.physical_address(0).unwrap()).unwrap();
    // The MACs of the first page but for its first eight lines, and the 17 nodes above the leaves.
    let lines =
        (metadata.start + 64..metadata.start + 512).chain(metadata.end - 17 * 64..metadata.end);
    let used_lines = || {
        let is_used =
            |address: &u64| forest.probe(*address, |line| line.words() != [0; 8]).unwrap();
        lines.clone().step_by(64).filter(is_used).count()
    };
    assert!(used_lines() > 7);

    drop(first);
    let mut second = enclave.allocate(bytes).unwrap();
    second.write(0, b"x").unwrap();
    assert_eq!(used_lines(), 0);
}

#[test]
fn a_full_pool_or_root_storage_refuses_and_takes_nothing() {
    let world = World::new();
    let enclave = world.enclave(small().pool_bytes(4 * TREE).roots(3));
    let held = enclave.allocate(2 * TREE).unwrap();
    let refusal = |bytes| enclave.allocate(bytes).unwrap_err().to_string();
    assert!(refusal(2 * TREE + 1).contains("pool has 128KiB free and 192KiB is needed"));
    assert!(refusal(2 * TREE).contains("room for 1 more roots and 2 are needed"));
    assert!(refusal(u64::MAX).contains("pool"));
    drop(held);
    enclave.allocate(3 * TREE).unwrap();

    for (config, part) in [
        (small().levels(5), "2, 3 or 4"),
        (small().pool_bytes(TREE + 1), "try 64KiB"),
        (small().memory_bytes(0), "try 64KiB"),
    ] {
        assert!(Monitor::new(world.node(), config).unwrap_err().to_string().contains(part));
    }
    assert!(Monitor::new(enclave.monitor().node().clone(), small()).is_err());
}

#[test]
fn an_object_has_one_owner_and_ends_with_it_or_when_it_is_revoked() {
    let world = World::new();
    let first = world.enclave(small());
    let far = world.enclave(small());
    let monitor = first.monitor().clone();
    let links = connect(&first, &far, &Options::new());
    let second = monitor.launch(Measurement::of("second"));
    let free = monitor.forest().free_bytes();
    let [given, mut revoked, orphan] = [(); 3].map(|()| first.allocate(1).unwrap());

    assert!(first.assign(&given, &far).is_err());
    first.assign(&given, &second).unwrap();
    assert!(matches!(first.assign(&given, &first), Err(Error::NotOwner)));
    let (mut given, error) = kept(links.0.send(given, 0).wait());
    assert!(matches!(error, Error::NotOwner));

    monitor.revoke(revoked.id()).unwrap();
    assert!(matches!(revoked.write(0, b"x"), Err(Error::Revoked)));
    assert!(monitor.revoke(revoked.id()).is_err());
    drop(first);
    assert!(orphan.state() == RootState::Invalid);
    assert!(orphan.to_vec().is_err());
    assert!(links.0.allocate(1).is_err());
    assert!(links.1.send(far.allocate(1).unwrap(), 0).wait().into_result().is_err());
    given.write(0, b"x").unwrap();
    assert_eq!(
        (monitor.enclaves(), monitor.forest().free_bytes()),
        (vec![Measurement::of("second")], free - TREE)
    );
}

#[test]
fn a_monitor_under_another_authority_is_not_taken_for_one_with_the_same_node_id() {
    let [ours, theirs] = [(); 2].map(|()| World::new().enclave(small()));
    let [our_id, their_id] =
        [&ours, &theirs].map(|enclave| enclave.monitor().node().identity().node_id());
    assert_eq!(our_id, their_id);
    let mut objects = [&ours, &theirs].map(|enclave| enclave.allocate(1).unwrap());

    assert!(matches!(ours.assign(&objects[0], &theirs), Err(Error::Config(_))));
    assert!(matches!(theirs.monitor().revoke(objects[0].id()), Err(Error::Revoked)));
    for object in objects.iter_mut() {
        object.write(0, b"x").unwrap();
    }
}
