//! The dataflow controller beside the tree that serves one request at a time.

use std::collections::BTreeMap;

use integrity_tree::dataflow::{Capacity, Controller, Request, Step};
use integrity_tree::{Bus, CacheConfig, Caches, Design, Error};
use mee_core::{Backend, Keys, Line, Mac, Suite};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use sealmem_parts::Dimensions;
use sealmem_schemes::Scheme;

use crate::common::{self, TestBus};

fn both(name: &str, change: impl Fn(&mut Design)) -> (Controller, (integrity_tree::Tree, TestBus)) {
    let layout = Scheme::named(name).unwrap().layout(&Dimensions::new(2 << 20)).unwrap();
    let mut design = layout.design().unwrap().clone();
    let policy = layout.manifest().policy().unwrap();
    change(&mut design);
    let keys = Keys::from_bytes([1; 16], [2; 16], [3; 64]);
    let suite = Suite::new(&keys, Mac::HmacSha256, Backend::fastest()).unwrap();
    let algorithm = policy.dataflow().unwrap();
    let controller =
        Controller::new(design.clone(), suite, algorithm, Capacity::default()).unwrap();
    (controller, common::tree(design, Mac::HmacSha256, policy))
}

fn request() -> impl Strategy<Value = Request> {
    let leaf = prop_oneof![0..4u64, 0..512u64];
    (leaf, any::<Option<u8>>()).prop_map(|(leaf, byte)| match byte {
        Some(byte) => Request::Update { leaf, block: Line::from([byte % 4; 64]) },
        None => Request::Verify { leaf },
    })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 60, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn with_one_request_in_flight_it_gives_the_trees_answers_memory_and_root(
        name in prop::sample::select(&["hmt", "hmt-paper", "hermes"][..]),
        lines in [0..4u64, 0..4u64, 0..4u64],
        write_through: bool,
        requests in prop::collection::vec(request(), 80),
    ) {
        let (mut controller, (mut tree, mut tree_bus)) = both(name, |design| {
            design.caches = Caches::sized(CacheConfig::new(64, 1).unwrap(), &lines.map(|lines| 64 * lines)).unwrap();
            design.write_through = write_through;
        });
        let mut bus = Bus::new(BTreeMap::new(), ());
        for (id, request) in (0..).zip(requests) {
            let mut visit = tree.visit(&mut tree_bus)?;
            let expected = match request {
                Request::Verify { leaf } => visit.leaf(leaf).map(|leaf| Some(*visit.content(leaf)))?,
                Request::Update { leaf, block } => visit.update(leaf, &block).map(|()| None)?,
            };
            visit.finish()?;
            prop_assert!(controller.submit(id, request)?);
            controller.finish(&mut bus)?;
            prop_assert_eq!(controller.take_answer().map(|answer| (answer.id, answer.block)), Some((id, expected)));
        }
        tree.flush(&mut tree_bus)?;
        controller.flush(&mut bus)?;
        prop_assert_eq!(bus.store(), tree_bus.store());
        prop_assert!(tree.root().eq(controller.root()));
    }
}

#[test]
fn a_hit_passes_a_miss_whose_answer_waits_for_its_whole_chain() {
    let (mut controller, _) = both("hmt", |_| {});
    let mut bus = Bus::new(BTreeMap::new(), ());
    controller.submit(0, Request::Verify { leaf: 0 }).unwrap();
    controller.finish(&mut bus).unwrap();
    controller.take_answer().unwrap();

    controller.submit(1, Request::Verify { leaf: 511 }).unwrap();
    controller.submit(2, Request::Verify { leaf: 0 }).unwrap();
    let works = [0, 0, 1, 2, 3].map(Step::Work);
    let answers = works.into_iter().chain([2, 1, 0].map(Step::Promote)).map(|step| {
        controller.step(&mut bus, step).unwrap().unwrap();
        controller.take_answer().map(|answer| answer.id)
    });
    assert_eq!(Vec::from_iter(answers), [None, Some(2), None, None, None, None, None, Some(1)]);
}

#[test]
fn an_alarm_locks_it_and_releases_nothing() {
    let (mut controller, _) = both("hermes", |_| {});
    let mut bus = Bus::new(BTreeMap::new(), ());
    let (leaf, _) = controller.design().geometry.path(7).next().unwrap();
    bus.store_mut().insert(leaf, Line::from([1; 64]));
    controller.submit(0, Request::Verify { leaf: 7 }).unwrap();
    assert!(
        matches!(controller.finish(&mut bus), Err(Error::Mismatch { line, .. }) if line == leaf)
    );
    assert_eq!(controller.take_answer(), None);
    assert!(matches!(controller.submit(1, Request::Verify { leaf: 0 }), Err(Error::Locked)));
}
