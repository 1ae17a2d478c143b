//! The short way through a crash point, against the long one.

use std::num::NonZero;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use integrity_tree::Eager;
use sealmem_engine::{Batch, Config, LineAddr, Recovering, Scheme, Update};
use sealmem_oracle::crash::{Options, Phase, Sweep};

use crate::crash::{cramped, requests, sweep};

#[test]
fn every_scheme_gets_the_same_report_both_ways_with_and_without_attacks() {
    for scheme in Scheme::all() {
        let [short, long] = [false, true].map(|long_way| {
            let mut run = sweep(cramped(scheme.name()), &requests(9), |options| {
                options.long_way = long_way;
                options.tamper = true;
            });
            let first = run.first_failure.take().map(|failure| (failure.point, failure.outcome));
            assert_eq!(run.long_way == run.outcomes.points(), long_way);
            run.long_way = 0;
            format!("{first:?} {run:?}")
        });
        assert_eq!(short, long, "{}", scheme.name());
    }
}

/// An eager hash tree whose leaves commit with each write, under the recovery `recover`.
fn recovering(recover: impl Fn(&mut dyn Recovering) + Clone + Send + Sync + 'static) -> Config {
    let update = Update::declaring("own", move |setup, _, _| {
        let recover = recover.clone();
        setup.recovery("own", "hash up from the leaves", move |memory| {
            recover(memory);
            let leaves = memory.stored(0, 0..u64::MAX)?;
            memory.rebuild_to_root(leaves)
        });
        Ok(Eager::persisting(1))
    });
    Config::new(
        Scheme::named("bmt-persist").unwrap().variant("own", |parts| parts.update = update),
        2 << 20,
    )
}

#[test]
fn points_that_leave_the_same_state_share_one_recovery() {
    let count = Arc::new(AtomicU64::new(0));
    let counted = count.clone();
    let mut scue = Scheme::named("scue").unwrap();
    scue.parts_mut().unwrap().update = Update::declaring("counted", move |setup, _, _| {
        let count = counted.clone();
        setup.recovery("sums", "sum the leaves", move |memory| {
            count.fetch_add(1, Ordering::Relaxed);
            let mut leaves = memory.leaves_under_own_sums()?;
            memory.search_counters(&mut leaves)?;
            memory.rebuild_to_root(leaves)
        });
        Ok(sealmem_engine::Shortcut::new(4, 8))
    });
    let mut writes = Batch::new();
    for page in 1..=6 {
        writes.write(u64::from(page) << 12, &[page; 64]);
    }
    let run = sweep(Config::new(scue, 2 << 20), &writes, |options| {
        options.jobs = NonZero::new(1);
        options.recovery_cuts = Some(0);
    });
    assert!(run.passed(), "{run:?}");
    let drains = run.phases[&Phase::Drain].points();
    assert!(drains > run.outcomes.points() / 2);
    // The second pass starts afresh, in the middle of a drain.
    let short_way = count.load(Ordering::Relaxed) - run.long_way;
    assert!(short_way <= run.outcomes.points() - drains + 1, "{short_way} in {run:?}");
}

#[test]
fn a_recovery_that_the_two_ways_see_differently_fails_the_sweep() {
    assert!(sweep(recovering(|_| {}), &requests(20), |_| {}).passed());

    // Each recovery reads one line more than the last, so no two cost the same.
    let count = Arc::new(AtomicU64::new(0));
    let fickle = recovering(move |memory| {
        for _ in 0..count.fetch_add(1, Ordering::Relaxed) {
            memory.read_data(LineAddr::default()).unwrap();
        }
    });
    let run = sweep(fickle, &requests(20), |_| {});
    assert!(run.long_way > 0);
    assert_eq!(run.disagreements.len() as u64, run.long_way);
    assert!(!run.passed());
}

#[test]
fn a_sweep_that_is_stopped_early_has_been_through_every_phase_of_the_whole_run() {
    let mut options = Options::default();
    options.jobs = NonZero::new(1);
    let sweep = Sweep::new(cramped("scue"), &requests(250), options).unwrap();
    let run = sweep.run_while(|progress| progress.done < 200).unwrap();
    assert!(sweep.points() > 20 * run.outcomes.points());
    for phase in Phase::ALL.iter().filter(|phase| **phase != Phase::Fence) {
        assert!(run.phases[phase].points() > 0, "{phase:?}");
    }
    assert!(run.stretches.chunks(5).all(|part| part.iter().any(|stretch| stretch.points() > 0)));
}
