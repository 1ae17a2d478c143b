//! Every call of a writer, and then of its recovery, is struck in turn.

use std::ops::Range;

use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};
use sealmem_store::{Error, Options};

use self::Change::{Fill, Resize};
use crate::machine::{Fault, Machine, changes, failures};
use crate::{Case, PAGE, content, reader};

const SIZE: usize = 40 * PAGE;

enum Change {
    /// A range, and the byte that fills it.
    Fill(Range<usize>, u8),
    Resize(usize),
}

/// The second outgrows the cache, and goes back to blocks that have left it. The third shrinks the store
/// and writes where it had data. The fourth grows it to a second leaf, and the fifth gives that back.
const COMMITS: [&[Change]; 5] = [
    &[Fill(64..PAGE + 128, 1), Fill(30 * PAGE..31 * PAGE, 2)],
    &[Fill(0..36 * PAGE, 3), Fill(128..192, 4), Fill(PAGE..2 * PAGE, 5)],
    &[Resize(0), Fill(0..64, 6), Fill(2 * PAGE..3 * PAGE, 7)],
    &[Fill(0..128, 8), Fill(129 * PAGE..129 * PAGE + 64, 9)],
    &[Resize(2 * PAGE + 64)],
];

/// `SEALMEM_SEEDS` asks for a longer search.
fn seeds() -> Range<u64> {
    0..std::env::var("SEALMEM_SEEDS").map_or(1, |count| count.parse().unwrap())
}

fn writer() -> Options {
    Options::new().cache_bytes(16 * PAGE as u64)
}

fn expected(commits: u64) -> Vec<u8> {
    let mut all = vec![0; SIZE];
    for change in COMMITS[..commits as usize].iter().copied().flatten() {
        match change {
            Fill(range, byte) => {
                all.resize(all.len().max(range.end), 0);
                all[range.clone()].fill(*byte);
            }
            Resize(size) => all.resize(*size, 0),
        }
    }
    all
}

/// Makes the commits until one fails, and gives the numbers at which the store may now be.
fn run_commits(machine: &Machine) -> Range<u64> {
    let Ok(mut file) = machine.open(&writer()) else { return 0..1 };
    for (made, changes) in (0..).zip(COMMITS) {
        let apply = |change: &Change| match change {
            Fill(range, byte) => file.write_at(range.start as u64, &vec![*byte; range.len()]),
            Resize(size) => file.set_size(*size as u64),
        };
        if let Err(error) = changes.iter().try_for_each(apply).and_then(|()| file.commit()) {
            assert!(!error.is_violation(), "{error}");
            assert!(matches!(file.commit(), Err(Error::Locked)));
            return made..made + if matches!(error, Error::InDoubt { .. }) { 2 } else { 1 };
        }
    }
    COMMITS.len() as u64..COMMITS.len() as u64 + 1
}

/// Checks that the store is whole at an `allowed` commit, and stays there. Then it writes other data
/// where the lost commit did, which repeats a pad if that commit's ever got out.
fn check(machine: &Machine, allowed: &Range<u64>, random: &mut ChaCha8Rng) -> u64 {
    let look = |options: &Options| {
        let file = machine.open(options).unwrap();
        assert!(allowed.contains(&file.commits()), "at {}", file.commits());
        assert!(content(&file).unwrap() == expected(file.commits()));
        file
    };
    look(&reader()).verify().unwrap();
    let commits = look(&writer()).commits();
    machine.cut_power(random);
    let mut file = look(&writer());
    let mut all = expected(commits);
    assert_eq!(file.commits(), commits);

    all[..2 * PAGE].fill(100);
    file.write_at(0, &all[..2 * PAGE]).unwrap();
    file.commit().unwrap();
    machine.restart();
    machine.inject_fault(0, Fault::Death);
    drop(file);
    machine.cut_power(random);
    assert!(content(&machine.open(&reader()).unwrap()).unwrap() == all);
    assert_eq!(machine.hardware().ledger.repeats, 0);
    commits
}

/// A new store and the calls of an undisturbed writer.
fn start() -> (Machine, Vec<&'static str>) {
    let start = Machine::with_store(SIZE);
    let machine = Machine::with_store(SIZE);
    assert_eq!(run_commits(&machine).start, COMMITS.len() as u64);
    assert!(machine.hardware().ledger.pads() > 40);
    (start, machine.restart())
}

#[test]
fn a_power_cut_at_any_step_leaves_the_last_commit_or_the_one_in_flight() {
    let (start, calls) = start();
    let mut in_flight = [0, 0];
    for call in changes(&calls) {
        let struck = start.fork();
        struck.inject_fault(call, Fault::Death);
        let allowed = run_commits(&struck);
        for seed in 0..8 * seeds().end {
            let _case = Case(format!("call {call}, a {}, seed {seed}", calls[call]));
            let machine = struck.fork();
            let mut random = ChaCha8Rng::seed_from_u64(seed << 16 | call as u64);
            machine.cut_power(&mut random);
            let commits = check(&machine, &allowed, &mut random);
            if calls[call] == "replace" && allowed.end - allowed.start == 2 {
                in_flight[(commits - allowed.start) as usize] += 1;
            }
        }
    }
    assert!(in_flight[0] > 0, "{in_flight:?}");
    assert!(in_flight[1] > 0, "{in_flight:?}");
}

#[test]
fn so_does_a_kill_or_a_cut_and_then_another_at_any_step_of_recovery() {
    let (start, calls) = start();
    let mut tidyings = 0;
    for (seed, call) in
        seeds().flat_map(|seed| changes(&calls).into_iter().map(move |call| (seed, call)))
    {
        let struck = start.fork();
        struck.inject_fault(call, Fault::Death);
        let allowed = run_commits(&struck);
        let mut random = ChaCha8Rng::seed_from_u64(seed << 16 | call as u64);
        // A kill at the anchor leaves it readable and not durable, which is the hardest case.
        let is_cut = calls[call] != "replace" && random.random();
        if is_cut {
            struck.cut_power(&mut random)
        } else {
            drop(struck.restart())
        }

        let undisturbed = struck.fork();
        undisturbed.open(&writer()).unwrap();
        let recovery = undisturbed.restart();
        tidyings += usize::from(recovery.contains(&"discard"));
        for second in changes(&recovery) {
            let _case = Case(format!("calls {call} and {second}, seed {seed}"));
            let machine = struck.fork();
            machine.inject_fault(second, Fault::Death);
            drop(machine.open(&writer()));
            machine.cut_power(&mut random);
            check(&machine, &allowed, &mut random);
        }
    }
    assert!(tidyings > 10, "{tidyings}");
}

#[test]
fn so_does_the_failure_of_any_call() {
    let (start, calls) = start();
    for (seed, call) in seeds().flat_map(|seed| (0..calls.len()).map(move |call| (seed, call))) {
        for fault in failures(calls[call]) {
            let _case = Case(format!("{fault:?} at call {call}, a {}, seed {seed}", calls[call]));
            let machine = start.fork();
            machine.inject_fault(call, *fault);
            let allowed = run_commits(&machine);
            // Only housekeeping may fail unnoticed.
            assert!(
                allowed.start < COMMITS.len() as u64 || !["sync", "replace"].contains(&calls[call])
            );
            machine.restart();
            check(&machine, &allowed, &mut ChaCha8Rng::seed_from_u64(seed << 16 | call as u64));
        }
    }
}

#[test]
fn so_does_the_failure_of_any_call_of_a_recovery() {
    let (struck, calls) = start();
    let second_commit = (0..calls.len()).filter(|at| calls[*at] == "replace").nth(2).unwrap();
    struck.inject_fault(second_commit + 1, Fault::Death);
    assert_eq!(run_commits(&struck), 2..3);
    struck.restart();
    let undisturbed = struck.fork();
    let file = undisturbed.open(&writer()).unwrap();
    for call in 0..undisturbed.restart().len() {
        let machine = struck.fork();
        let _case = Case(format!("call {call}"));
        machine.inject_fault(call, Fault::Error);
        if let Err(error) = machine.open(&writer()) {
            assert!(!error.is_violation(), "{error}");
            assert_ne!(machine.hardware().calls[call], "discard", "only space was at stake");
        }
        machine.restart();
        check(&machine, &(2..3), &mut ChaCha8Rng::seed_from_u64(call as u64));
    }
    drop(file);
}

#[test]
fn a_store_whose_creation_is_killed_can_be_opened_or_created_again() {
    let undisturbed = Machine::default();
    undisturbed.create(SIZE).unwrap();
    let mut outcomes = [0, 0];
    for call in 0..undisturbed.restart().len() {
        let _case = Case(format!("call {call}"));
        let machine = Machine::default();
        machine.inject_fault(call, Fault::Death);
        drop(machine.create(SIZE));
        machine.restart();
        let has_anchor = machine.hardware().anchor.is_some();
        if !has_anchor {
            machine.create(SIZE).unwrap();
        }
        outcomes[usize::from(has_anchor)] += 1;
        check(&machine, &(0..1), &mut ChaCha8Rng::seed_from_u64(call as u64));
    }
    assert!(!outcomes.contains(&0), "{outcomes:?}");
}

#[test]
fn the_anchor_is_written_once_for_a_writer_and_once_for_a_commit_with_changes() {
    let (machine, calls) = start();
    assert_eq!(calls.iter().filter(|call| **call == "replace").count(), 1 + COMMITS.len());

    let mut file = machine.open(&writer()).unwrap();
    machine.restart();
    file.write_at(0, &[]).and_then(|()| file.commit()).unwrap();
    machine.open(&reader()).unwrap().verify().unwrap();
    assert!(changes(&machine.restart()).is_empty());
}
