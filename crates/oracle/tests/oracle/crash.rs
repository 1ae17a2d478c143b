//! The sweep on the built-in schemes.

use std::num::NonZero;

use integrity_tree::{Change, Durability, Error as TreeError, Nodes, Policy, Trusted};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use rand::SeedableRng;
use sealmem_engine::{
    Batch, CacheConfig, Config, Counters, Family, Keys, Mac, Property, Scheme, SecureMemory,
    TagSite, Update,
};
use sealmem_oracle::Error;
use sealmem_oracle::crash::{Attack, CrashOutcome, Options, Phase, Point, Points, Run, Sweep};

const SIZE: u64 = 2 << 20;

/// Minors of three bits and a cache of eight lines.
pub(crate) fn cramped(name: &str) -> Config {
    let mut config = Config::new(Scheme::named(name).unwrap(), SIZE);
    if let Some(Counters::Split(split)) = config.scheme.parts_mut().map(|parts| &mut parts.counters)
    {
        *split = split.with_minor_bits(3).unwrap();
    }
    config.cache = CacheConfig::new(512, 2).unwrap();
    config
}

/// A hot line, part of a line, two lines at once, and pages all over the tree.
pub(crate) fn requests(rounds: u8) -> Batch {
    let mut requests = Batch::new();
    for round in 1..=rounds {
        requests.write(0x40, &[round; 64]);
        requests.write(u64::from(round % 7) * 0x4_1000 + 60, &[round; 9]);
        requests.read(u64::from(round % 5) * 0x6_1000, 64);
    }
    requests
}

pub(crate) fn sweep(config: Config, requests: &Batch, choose: impl FnOnce(&mut Options)) -> Run {
    let mut options = Options::default();
    choose(&mut options);
    Sweep::new(config, requests, options).unwrap().run().unwrap()
}

#[test]
fn the_papers_table_2_comes_out_of_the_sweep() {
    let run = |name| sweep(cramped(name), &requests(20), |_| {});
    for name in ["scue", "bmt-persist"] {
        let run = run(name);
        assert!(run.recovery_cuts[CrashOutcome::Recovered] > 0);
        assert!(run.passed(), "{:?}", run.first_failure);
        assert!(run.complete, "{:?}", run.first_failure);
        for phase in [Phase::Write, Phase::Overflow, Phase::Eviction] {
            assert!(run.phases[&phase][CrashOutcome::Recovered] > 0, "{name} has no {phase:?}");
        }
    }
    // An eager BMT fails just once for each write, between its root and its leaf.
    let eager = run("bmt-eager").outcomes;
    assert_eq!((eager[CrashOutcome::FalseAlarm], eager.failed()), (60, 60));
    for name in ["bmt-lazy", "sit-lazy", "sit-eager"] {
        let run = run(name);
        assert_eq!(run.phases[&Phase::Write][CrashOutcome::Recovered], 0, "{name}");
        assert!(run.phases[&Phase::Flush][CrashOutcome::Recovered] > 0, "{name}");
    }
    assert!(run("sit-lazy").outcomes[CrashOutcome::LostWrite] > 0);
}

#[test]
fn a_scheme_claims_to_survive_a_crash_if_and_only_if_it_does() {
    for scheme in Scheme::all().iter().filter(|scheme| scheme.parts().is_some()) {
        let config = cramped(scheme.name());
        let recovery = config.layout().unwrap().recovery().cloned();
        let run = sweep(config, &requests(10), |options| options.tamper = true);
        assert_eq!(run.passed(), scheme.claims().contains(&Property::Crash), "{}", scheme.name());
        assert_eq!(run.passed(), recovery.as_ref().is_some_and(|recovery| recovery.is_consistent));
        let expected = if recovery.is_some() { 0 } else { run.outcomes.points() };
        assert_eq!(run.outcomes[CrashOutcome::Unrecoverable], expected);
        assert!(run.halt.is_none());
        assert!(run.tampering.iter().all(|tally| tally.missed == 0));
    }
}

#[test]
fn the_papers_table_1_comes_out_of_the_attacks() {
    let config = Config::new(Scheme::named("scue").unwrap(), SIZE);
    let run = sweep(config, &requests(20), |options| options.tamper = true);
    let expected = [
        (Attack::RollForward, "leaf_mac"),
        (Attack::Rollback, "root"),
        (Attack::BackAndForward, "leaf_mac"),
    ];
    for (tally, (attack, check)) in run.tampering.iter().zip(expected) {
        assert_eq!(tally.attack, attack);
        assert!(tally.attempts > 100);
        assert_eq!(tally.caught[check], tally.attempts);
    }
}

#[test]
fn with_no_tree_a_rollback_is_missed_and_the_failure_says_so() {
    let mut config = cramped("mac-only");
    config.scheme.parts_mut().unwrap().write_through = true;
    let run = sweep(config, &requests(10), |options| options.tamper = true);
    assert_eq!(run.outcomes.failed(), 0);
    assert!(run.tampering[1].missed > 0);
    let failure = run.first_failure.unwrap();
    assert!(failure.tampered);
    assert!(failure.explanation.contains("an adversary puts back an earlier state"));
}

#[test]
fn a_counter_that_is_behind_and_unchecked_gives_wrong_data() {
    /// It stores a leaf only with a line's first write, whatever it says.
    #[derive(Clone, Debug)]
    struct Boastful;

    impl Policy for Boastful {
        fn leaf_changed(&mut self, tree: &mut dyn Nodes, change: Change) -> Result<(), TreeError> {
            if change.minor == 1 { tree.store(change.leaf) } else { Ok(()) }
        }

        fn write_back(&mut self, tree: &mut dyn Nodes, node: Trusted) -> Result<(), TreeError> {
            tree.store(node)
        }

        fn durability(&self) -> Durability {
            let mut durability = Durability::default();
            durability.persisted_levels = 1;
            durability
        }
    }
    let mut config = cramped("encrypt-only");
    config.scheme.parts_mut().unwrap().update = Update::new("boastful", Boastful);
    assert_eq!(
        sweep(config, &requests(3), |_| {}).first_failure.unwrap().outcome,
        CrashOutcome::WrongData
    );
}

#[test]
fn a_seed_fixes_the_sample_whatever_the_threads_and_its_failure_comes_again_alone() {
    let run = |seed, jobs, points| {
        sweep(cramped("bmt-eager"), &requests(20), |options| {
            options.seed = seed;
            options.jobs = NonZero::new(jobs);
            options.points = points;
        })
    };
    let [one, three, other] =
        [(1, 1), (1, 3), (2, 1)].map(|(seed, jobs)| run(seed, jobs, Points::Sample(40)));
    assert_eq!(format!("{one:?}"), format!("{three:?}"));
    assert_eq!(one.outcomes.points(), 40);
    assert!(one.phases != other.phases);

    let failure = one.first_failure.unwrap();
    let alone = run(1, 1, Points::One(failure.point));
    assert_eq!(
        (alone.outcomes.points(), alone.first_failure.unwrap().explanation),
        (1, failure.explanation)
    );
}

#[test]
fn the_points_are_numbered_from_zero_and_each_recovery_can_be_cut_everywhere() {
    let run = |points| {
        sweep(cramped("scue"), &requests(3), |options| {
            options.points = points;
            options.recovery_cuts = Some(u64::MAX);
        })
    };
    let all = run(Points::All);
    let more = run(Points::Sample(1 << 40));
    assert_eq!([all.outcomes.points(), more.outcomes.points()], [all.changes + 1; 2]);
    // A written page has a leaf and two ancestors, each of which commits and drains.
    assert!(all.passed());
    assert!(all.recovery_cuts.points() > 6 * all.changes);
}

#[test]
fn a_warm_up_has_no_points_and_a_sweep_can_be_stopped() {
    let mut options = Options::default();
    options.warmup_requests = 3;
    options.jobs = NonZero::new(1);
    let sweep = Sweep::new(Config::new(Scheme::none(), SIZE), &requests(3), options).unwrap();
    assert_eq!((sweep.points(), sweep.run().unwrap().changes), (7, 9));
    let stopped = sweep.run_while(|progress| progress.done < 2).unwrap();
    assert_eq!((stopped.complete, stopped.outcomes.points()), (false, 2));
}

#[test]
fn a_point_that_the_run_lacks_and_a_spent_budget_are_errors() {
    let sweep = Sweep::new(cramped("scue"), &requests(1), Options::default()).unwrap();
    for (point, advice) in
        [("999", "has the points 0 to"), ("1.999", "has 1.1 to 1."), ("0.1", "changes nothing")]
    {
        let error = sweep.machine_at(point.parse().unwrap()).unwrap_err().to_string();
        assert!(error.contains(advice), "{error}");
    }
    let mut options = Options::default();
    options.max_memory_bytes = 100 << 10;
    assert!(matches!(
        Sweep::new(cramped("scue"), &requests(200), options),
        Err(Error::Budget { .. })
    ));
}

#[test]
fn the_journal_leads_to_the_same_machine_as_a_real_crash() {
    let mut requests = Batch::new();
    for step in 0..40 {
        requests.write(u64::from(step % 4) * 0x4_1000, &[step; 64]);
    }
    // A real crash ends any epoch.
    requests.fence();
    for scheme in Scheme::all() {
        let mut config = cramped(scheme.name());
        config.queue.data_entries = 3;
        config.queue.node_entries = 2;
        let mut generator = rand::rngs::ChaCha20Rng::seed_from_u64(0);
        let Ok(keys) = Keys::generate(|bytes| rand::TryRng::try_fill_bytes(&mut generator, bytes));
        let mut memory = SecureMemory::builder(config.clone()).keys(keys).build().unwrap();
        memory.execute(&requests, &mut Vec::new()).unwrap();
        let real = memory.crash();

        // With every request as warm-up, the first point is the one after the last of them.
        let mut options = Options::default();
        options.warmup_requests = requests.len();
        let sweep = Sweep::new(config, &requests, options).unwrap();
        let point = Point::after(sweep.run().unwrap().changes + 1 - sweep.points());
        let folded = sweep.machine_at(point).unwrap();
        assert_eq!(real.chip().root(), folded.chip().root(), "{}", scheme.name());
        assert!(real.store().lines().eq(folded.store().lines()), "{}", scheme.name());
    }
}

/// The two sound designs, with a random choice for each part that they allow.
fn sound_designs() -> impl Strategy<Value = Config> {
    let leaves =
        select(vec!["summed:64x2", "summed:64x7", "summed:20x3", "summed:100x2", "mono:16x32"]);
    let parts = (leaves, select(TagSite::ALL), 1..6u64, 0..9u16, 1..5u8, any::<[bool; 3]>());
    let sizes = (1..8u64, 0..5u16, 0..3u16, 0..2u64);
    (select(vec!["scue", "bmt-persist"]), parts, sizes).prop_map(|(name, choices, sizes)| {
        let (leaves, tags, stop_loss, deferred, levels, [through, polyval, counter_tree]) = choices;
        let mut config = Config::new(Scheme::named(name).unwrap(), SIZE);
        let parts = config.scheme.parts_mut().unwrap();
        parts.counters = leaves.parse().unwrap();
        parts.write_through = through;
        parts.stop_loss = stop_loss;
        parts.max_deferred = deferred;
        parts.persisted_levels = levels;
        parts.mac = Some(if polyval { Mac::Polyval } else { Mac::HmacSha256 });
        if name == "bmt-persist" && counter_tree {
            // A counter tree can do without sums if it stores every level.
            parts.family = Family::Counters(vec!["split:8x2".parse().unwrap()]);
            parts.persisted_levels = u8::MAX;
        }
        if tags != TagSite::Tree || matches!(parts.family, Family::Hashes(_)) {
            parts.tags = tags;
        }
        config.cache = CacheConfig::new(128 * sizes.0, 2).unwrap();
        config.queue.data_entries = sizes.1;
        config.queue.node_entries = sizes.2;
        config.base = sizes.3 << 33;
        config
    })
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 48,
        rng_seed: RngSeed::Fixed(4),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn sound_designs_survive_every_cut_and_every_attack(
        config in sound_designs(),
        steps in prop::collection::vec((select(vec![0, 64, 4032, 4096, 0x4_1000, SIZE - 64]), 0..4u8), 24),
    ) {
        let mut requests = Batch::new();
        for (number, (offset, action)) in (1..).zip(steps) {
            match action {
                0 => _ = requests.read(config.base + offset, 64),
                _ => requests.write(config.base + offset, &[number; 64][..usize::from(action) * 21]),
            }
        }
        let run = sweep(config, &requests, |options| (options.tamper, options.recovery_cuts) = (true, Some(2)));
        prop_assert!(run.passed(), "{:?} {:?} {:?}", run.first_failure, run.halt, run.disagreements);
    }
}

#[test]
fn a_lost_write_of_zeros_reads_back_right_and_is_found_by_its_pad() {
    let mut requests = Batch::new();
    requests.write(0, &[0; 64]);
    for byte in 1..40 {
        requests.write(0x8_0000, &[byte; 64]);
    }
    // These push out the ancestor of the second line, which tells the root, before that of the first.
    for page in 1..40 {
        requests.read(page * 0x8000 % 0x8_0000, 1);
        requests.read(0x1000 * (page % 7 + 1), 1);
    }
    let mut config = Config::new(Scheme::named("sit-lazy").unwrap(), 1 << 20);
    config.levels = Some(2);
    config.cache = CacheConfig::new(512, 8).unwrap();
    let evictions = sweep(config, &requests, |_| {}).phases[&Phase::Eviction];
    assert_eq!((evictions.points(), evictions[CrashOutcome::PadReuse]), (2, 1));
}
