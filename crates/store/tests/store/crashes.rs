//! Every call of a writer, and then of its recovery, is struck in turn.

use std::ops::Range;

use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};
use sealmem_store::{Error, Options};

use crate::machine::{Fault, Machine};
use crate::{PAGE, content, reader};

const SIZE: usize = 72 * PAGE;

/// Each is some ranges, and the byte that fills each. The second outgrows the cache and one batch of
/// the journal, and goes back to blocks that are already in it.
const COMMITS: [&[(Range<usize>, u8)]; 4] = [
    &[(64..PAGE + 128, 1), (40 * PAGE..41 * PAGE, 2)],
    &[(0..70 * PAGE, 3), (128..192, 4), (PAGE..2 * PAGE, 5)],
    &[(0..64, 6)],
    &[(0..128, 7), (71 * PAGE..71 * PAGE + 64, 8)],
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
    let writes = COMMITS[..commits as usize].iter().copied().flatten();
    writes.for_each(|(range, byte)| all[range.clone()].fill(*byte));
    all
}

/// Makes the commits until one fails, and gives the numbers at which the store may now be.
fn play(machine: &Machine) -> Range<u64> {
    let Ok(mut file) = machine.open(&writer()) else { return 0..1 };
    for (made, writes) in (0..).zip(COMMITS) {
        let write = |(range, byte): &(Range<usize>, u8)| {
            file.write_at(range.start as u64, &vec![*byte; range.len()])
        };
        if let Err(error) = writes.iter().try_for_each(write).and_then(|()| file.commit()) {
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
        let mut file = machine.open(options).unwrap();
        assert!(allowed.contains(&file.commits()), "at {}", file.commits());
        assert!(content(&mut file).unwrap() == expected(file.commits()));
        file
    };
    look(&reader()).verify().unwrap();
    let commits = look(&writer()).commits();
    machine.cut_power(random);
    let (mut file, mut all) = (look(&writer()), expected(commits));
    assert_eq!(file.commits(), commits);

    for (range, byte) in COMMITS.get(commits as usize).copied().unwrap_or_default() {
        let range = range.start..range.end.min(range.start + 2 * PAGE);
        all[range.clone()].fill(byte + 100);
        file.write_at(range.start as u64, &all[range]).unwrap();
    }
    file.commit().unwrap();
    machine.restart();
    machine.strike(0, Fault::Death);
    drop(file);
    machine.cut_power(random);
    assert!(content(&mut machine.open(&reader()).unwrap()).unwrap() == all);
    assert_eq!(machine.hardware().ledger.repeats, 0);
    commits
}

/// The calls that can change anything. To die in another is to die before the next of these.
fn changes(calls: &[&str]) -> Vec<usize> {
    (0..calls.len())
        .filter(|at| ["write", "sync", "set_size", "replace"].contains(&calls[*at]))
        .collect()
}

/// Names the case if it fails.
struct Case(String);

impl Drop for Case {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("in the case of {}", self.0);
        }
    }
}

/// A new store and the calls of an undisturbed writer.
fn start() -> (Machine, Vec<&'static str>) {
    let (start, machine) = (Machine::with_store(SIZE), Machine::with_store(SIZE));
    assert_eq!(play(&machine).start, COMMITS.len() as u64);
    assert!(machine.hardware().ledger.pads() > 70 * PAGE / 64);
    (start, machine.restart())
}

#[test]
fn a_power_cut_at_any_step_leaves_the_last_commit_or_the_one_in_flight() {
    let ((start, calls), mut in_flight) = (start(), [0, 0]);
    for call in changes(&calls) {
        let struck = start.fork();
        struck.strike(call, Fault::Death);
        let allowed = play(&struck);
        for seed in 0..8 * seeds().end {
            let _case = Case(format!("call {call}, a {}, seed {seed}", calls[call]));
            let (machine, mut random) =
                (struck.fork(), ChaCha8Rng::seed_from_u64(seed << 16 | call as u64));
            machine.cut_power(&mut random);
            let commits = check(&machine, &allowed, &mut random);
            if calls[call] == "replace" && allowed.end - allowed.start == 2 {
                in_flight[(commits - allowed.start) as usize] += 1;
            }
        }
    }
    assert!(in_flight[0] > 0 && in_flight[1] > 0, "{in_flight:?}");
}

#[test]
fn so_does_a_kill_or_a_cut_and_then_another_at_any_step_of_recovery() {
    let ((start, calls), mut replays) = (start(), 0);
    for (seed, call) in
        seeds().flat_map(|seed| changes(&calls).into_iter().map(move |it| (seed, it)))
    {
        let struck = start.fork();
        struck.strike(call, Fault::Death);
        let (allowed, mut random) =
            (play(&struck), ChaCha8Rng::seed_from_u64(seed << 16 | call as u64));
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
        replays += usize::from(recovery.contains(&"write"));
        for second in changes(&recovery) {
            let _case = Case(format!("calls {call} and {second}, seed {seed}"));
            let machine = struck.fork();
            machine.strike(second, Fault::Death);
            drop(machine.open(&writer()));
            machine.cut_power(&mut random);
            check(&machine, &allowed, &mut random);
        }
    }
    assert!(replays > 10, "{replays}");
}

#[test]
fn so_does_the_failure_of_any_call() {
    let (start, calls) = start();
    for (seed, call) in seeds().flat_map(|seed| (0..calls.len()).map(move |call| (seed, call))) {
        let faults: &[_] = match calls[call] {
            "replace" => &[Fault::Error, Fault::Full, Fault::Late],
            "write" | "sync" | "reserve" => &[Fault::Error, Fault::Full],
            _ => &[Fault::Error],
        };
        for fault in faults {
            let _case = Case(format!("{fault:?} at call {call}, a {}, seed {seed}", calls[call]));
            let machine = start.fork();
            machine.strike(call, *fault);
            let allowed = play(&machine);
            // Only the last call, which tidies up, may fail unnoticed.
            assert!(allowed.start < COMMITS.len() as u64 || call == calls.len() - 1);
            machine.restart();
            check(&machine, &allowed, &mut ChaCha8Rng::seed_from_u64(seed << 16 | call as u64));
        }
    }
}

#[test]
fn so_does_the_failure_of_any_call_of_a_recovery() {
    let (struck, calls) = start();
    let commits = (0..calls.len()).filter(|at| calls[*at] == "replace");
    struck.strike(commits.clone().nth(2).unwrap() + 3, Fault::Death);
    let allowed = play(&struck);
    assert_eq!(allowed, 1..3);
    struck.restart();
    let undisturbed = struck.fork();
    let file = undisturbed.open(&writer()).unwrap();
    for call in 0..undisturbed.restart().len() {
        let (machine, _case) = (struck.fork(), Case(format!("call {call}")));
        machine.strike(call, Fault::Error);
        assert!(!machine.open(&writer()).unwrap_err().is_violation());
        machine.restart();
        check(&machine, &(2..3), &mut ChaCha8Rng::seed_from_u64(call as u64));
    }
    drop(file);
}

#[test]
fn a_store_whose_creation_is_cut_has_no_anchor_or_is_whole() {
    let undisturbed = Machine::default();
    undisturbed.create(SIZE).unwrap();
    let mut whole = 0;
    for (call, seed) in
        (0..undisturbed.restart().len()).flat_map(|call| (0..8).map(move |it| (call, it)))
    {
        let (machine, mut random) = (Machine::default(), ChaCha8Rng::seed_from_u64(seed));
        machine.strike(call, Fault::Death);
        drop(machine.create(SIZE));
        machine.cut_power(&mut random);
        if !matches!(machine.open(&reader()), Err(Error::NoAnchor)) {
            whole += 1 + check(&machine, &(0..1), &mut random);
        }
    }
    assert!(whole > 8);
}

#[test]
fn the_ledger_sees_a_repeat_if_the_anchor_is_rolled_back_too() {
    let machine = Machine::with_store(SIZE);
    let (file, anchor) = {
        let it = machine.hardware();
        (it.file.clone(), it.anchor.clone())
    };
    let commit = |machine: &Machine, byte| {
        let mut file = machine.open(&writer()).unwrap();
        file.write_at(0, &[byte; 128]).and_then(|()| file.commit()).unwrap();
    };
    commit(&machine, 1);
    let machine = machine.with_file(&file);
    machine.hardware().anchor = anchor;
    commit(&machine, 2);
    assert_eq!(machine.hardware().ledger.repeats, 2);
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
