//! The engine for other simulators.

use std::collections::BTreeSet;

use sealmem_replay::engine::{Direction, Error, Role, Scheme};
use sealmem_replay::{Replay, SecurityEngine, Settings, Step, StepKind};
use sealmem_trace::Trace;

use crate::arithmetic::with_keys;

fn settings() -> Settings {
    with_keys(Settings::new(), "memory.size=64MiB metadata_cache.size=4KiB map=identity")
}

fn engine(name: &str) -> SecurityEngine {
    SecurityEngine::new(settings().config(&Scheme::named(name).unwrap()).unwrap()).unwrap()
}

fn of_kind(steps: &[Step], kind: StepKind) -> impl Iterator<Item = &Step> {
    steps.iter().filter(move |step| step.kind == kind)
}

/// Reads and writes of lines that are far apart, and often of one line, whose counter overflows.
fn requests() -> impl Iterator<Item = (Direction, u64)> {
    (0..900u64).map(|index| match index % 3 {
        0 => (Direction::Write, 0x40),
        1 => (Direction::Write, index * 70_016),
        _ => (Direction::Read, index / 2 * 70_016),
    })
}

#[test]
fn every_scheme_gives_the_steps_that_a_replay_counts() {
    let letter = |direction| if direction == Direction::Read { 'R' } else { 'W' };
    let text: String = requests()
        .map(|(direction, address)| format!("{} {address:#x}\n", letter(direction)))
        .collect();
    let trace = Trace::from_reader("requests", std::io::Cursor::new(text), None).unwrap();
    let report = Replay::new(trace, &with_keys(settings(), "scheme=all")).unwrap().run().unwrap();
    assert!(report.runs.iter().any(|run| run.overflows > 0));

    for run in report.runs {
        let mut engine = SecurityEngine::new(run.config.clone()).unwrap();
        let mut steps = Vec::new();
        for (direction, address) in requests() {
            let own = engine.submit(direction, address).unwrap();
            assert_eq!((own[0].kind, own[0].address), (StepKind::Request, Some(address)));
            assert_eq!(of_kind(&own, StepKind::Answer).count(), 1);
            steps.extend(own);
        }
        for (id, step) in (1..).zip(&steps) {
            assert!(step.id == id);
            assert!(step.waits_for.iter().all(|earlier| (1..id).contains(earlier)));
        }
        let count = |kind| of_kind(&steps, kind).count() as u64;
        let name = &run.scheme;
        assert_eq!(engine.counters().traffic, run.traffic, "{name}");
        assert_eq!(count(StepKind::Read), run.traffic.reads(), "{name}");
        assert_eq!(count(StepKind::Write), run.traffic.writes(), "{name}");
        assert_eq!(count(StepKind::Cipher), run.pads, "{name}");
        let hashes = count(StepKind::Mac) + count(StepKind::Hash);
        assert_eq!(hashes, run.data_tags + run.tree_hashes, "{name}");
    }
}

#[test]
fn a_read_waits_for_a_check_that_an_earlier_request_began() {
    let mut engine = engine("bmt-eager");
    let mut steps = engine.submit(Direction::Read, 0).unwrap();
    let checks = Vec::from_iter(of_kind(&steps, StepKind::Hash).map(|step| step.id));
    let second = engine.submit(Direction::Read, 0x40).unwrap();
    assert_eq!(of_kind(&second, StepKind::Hash).count(), 0);

    let mut needed = BTreeSet::from_iter(of_kind(&second, StepKind::Answer).map(|step| step.id));
    steps.extend(second);
    for step in steps.iter().rev() {
        if needed.contains(&step.id) {
            needed.extend(&step.waits_for);
        }
    }
    assert!(!checks.is_empty());
    assert!(checks.iter().all(|id| needed.contains(id)));
}

#[test]
fn the_answer_waits_for_the_data_and_not_for_what_is_written_back() {
    let mut engine = engine("bmt-lazy");
    let steps =
        requests().map(|(direction, address)| (direction, engine.submit(direction, address)));
    let reads = steps.filter(|(direction, _)| *direction == Direction::Read);
    let steps: Vec<_> = reads.flat_map(|(_, steps)| steps.unwrap()).collect();

    let mut data = of_kind(&steps, StepKind::Read).filter(|step| step.role == Some(Role::Data));
    assert!(data.all(|step| step.is_critical));
    assert!(of_kind(&steps, StepKind::Write).any(|step| !step.is_critical));
}

#[test]
fn a_fence_ends_an_epoch() {
    for (name, epochs) in [("plp", 1), ("sgx", 0)] {
        let mut engine = engine(name);
        engine.fence().unwrap();
        engine.submit(Direction::Write, 0).unwrap();
        assert_eq!(of_kind(&engine.fence().unwrap(), StepKind::EpochEnd).count(), epochs, "{name}");
    }
}

#[test]
fn a_reset_clears_the_counters_and_keeps_the_cache_warm() {
    let mut engine = engine("sgx");
    engine.submit(Direction::Read, 0x1234).unwrap();
    assert_eq!(engine.counter("levels.0.cache.misses"), Some(1));
    engine.reset_counters();

    assert!(matches!(engine.submit(Direction::Read, 1 << 40), Err(Error::OutOfRange { .. })));
    engine.submit(Direction::Read, 0x1200).unwrap();
    let counters = ["reads", "levels.0.cache.hits", "traffic.tree_reads", "traffic", "nothing"];
    assert_eq!(counters.map(|name| engine.counter(name)), [Some(1), Some(1), Some(0), None, None]);
}

#[test]
fn addresses_start_at_the_base_and_others_may_pass_through() {
    let settings = with_keys(settings(), "memory.base=1GiB memory.pass_through=true");
    let mut engine = SecurityEngine::new(settings.config(&Scheme::sgx()).unwrap()).unwrap();
    let mut reads = |address| {
        let steps = engine.submit(Direction::Read, address).unwrap();
        assert_eq!(of_kind(&steps, StepKind::Answer).count(), 1);
        Vec::from_iter(of_kind(&steps, StepKind::Read).filter_map(|step| step.address))
    };
    assert_eq!(reads(0x40), [0x40]);
    let protected = reads(1 << 30);
    assert!(protected.len() > 2);
    assert!(protected.iter().all(|address| *address >= 1 << 30));
}
