//! The adversary has copied the file after every write, and puts back what it likes.

use rand::rngs::ChaCha8Rng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use sealmem_store::{Error, Options};

use crate::machine::{Fault, Machine};
use crate::{PAGE, TOP_AT, block_at, content, reader};

const SIZE: usize = 48 * PAGE;

/// A store after several commits and lost attempts, its content, and every copy of its file.
fn history() -> (Machine, Vec<u8>, Vec<Vec<u8>>) {
    let machine = Machine::with_store(SIZE);
    let mut latest = vec![0; SIZE];
    machine.hardware().copies = Some(Vec::new());
    for (byte, pages) in (1..).zip([0..2, 0..2, 1..40, 1..40, 0..3, 0..3, 42..44]) {
        let range = pages.start * PAGE..pages.end * PAGE;
        let mut file = machine.open(&Options::new().cache_bytes(16 * PAGE as u64)).unwrap();
        file.write_at(range.start as u64, &vec![byte; range.len()]).unwrap();
        if byte % 2 == 0 {
            // Another writer takes over, so this version is written and never committed.
            let rival = machine.fork();
            rival.open(&Options::new()).unwrap();
            machine.hardware().anchor = rival.hardware().anchor.clone();
            assert!(matches!(file.commit(), Err(Error::Superseded)));
        } else {
            file.commit().unwrap();
            latest[range].fill(byte);
        }
    }
    let copies = machine.hardware().copies.take().unwrap();
    (machine, latest, copies)
}

/// Whether `file` gave the latest data. A page that does not must be refused, by readers and writers.
fn is_accepted(machine: &Machine, file: &[u8], latest: &[u8]) -> bool {
    let verdicts = [reader(), Options::new()].map(|options| {
        let machine = machine.with_file(file);
        let open = match machine.open(&options) {
            Ok(open) => open,
            Err(error) => {
                assert!(error.is_violation(), "{error}");
                assert!(machine.hardware().file == file, "a refusal changed the file");
                return false;
            }
        };
        let is_intact = open.find_damage().unwrap().iter().all(|damage| damage.data.is_empty());
        drop(open);
        let mut open = machine.open(&reader());
        let pages = (0..).step_by(PAGE).zip(latest.chunks(PAGE));
        let refused = pages.filter(|(offset, expected)| {
            let mut page = [1; PAGE];
            let Err(error) = open.as_ref().unwrap().read_at(*offset, &mut page) else {
                assert!(page == *expected, "wrong data at {offset}");
                return false;
            };
            assert!(error.is_violation(), "{error}");
            assert!(page == [0; PAGE], "{error}");
            open = machine.open(&reader());
            true
        });
        assert_eq!(refused.count() == 0, is_intact, "verify and read disagree");
        is_intact
    });
    verdicts == [true; 2]
}

#[test]
fn every_earlier_copy_is_refused_or_gives_the_latest_data() {
    let (machine, latest, copies) = history();
    let accepted = copies.iter().filter(|copy| is_accepted(&machine, copy, &latest)).count();
    assert!(accepted > 2, "{accepted} of {}", copies.len());
    assert!(copies.len() > 5 * accepted, "{accepted} of {}", copies.len());
}

#[test]
fn so_is_each_old_block_in_the_latest_file() {
    let (machine, latest, copies) = history();
    let newest = copies.last().unwrap();
    let mut tried = std::collections::BTreeSet::new();
    for copy in &copies {
        let blocks = copy.chunks(PAGE).zip(newest.chunks(PAGE));
        for (at, (old, new)) in (0..).step_by(PAGE).zip(blocks).skip(TOP_AT / PAGE) {
            if old != new && tried.insert((at, old)) {
                let mut mixed = newest.clone();
                mixed[at..at + PAGE].copy_from_slice(old);
                // The last writer has discarded every slot that is not in use.
                let is_in_use = new != [0; PAGE];
                assert_eq!(
                    is_accepted(&machine, &mixed, &latest),
                    !is_in_use,
                    "block {}",
                    at / PAGE
                );
            }
        }
    }
    assert!(tried.len() > 80, "{}", tried.len());
}

#[test]
fn so_is_any_mix_of_runs_from_any_copies() {
    let (machine, latest, copies) = history();
    let mut random = ChaCha8Rng::seed_from_u64(1);
    let mut verdicts = [0, 0];
    for _ in 0..300 {
        let mut mixed = copies[copies.len() - 1 - random.random_range(0..10)].clone();
        for _ in 0..random.random_range(1..4) {
            let donor = copies.choose(&mut random).unwrap();
            let unit = [64, PAGE][random.random_range(0..2)];
            let start = random.random_range(0..donor.len() / unit) * unit;
            let end = donor.len().min(start + (unit << random.random_range(0..8)));
            mixed.resize(mixed.len().max(end), 0);
            mixed[start..end].copy_from_slice(&donor[start..end]);
        }
        verdicts[usize::from(is_accepted(&machine, &mixed, &latest))] += 1;
    }
    assert!(verdicts[0] > 50, "{verdicts:?}");
    assert!(verdicts[1] > 50, "{verdicts:?}");
}

#[test]
fn a_lost_attempt_cannot_pass_for_the_commit_of_the_same_number() {
    let machine = Machine::with_store(SIZE);
    let attempt = |machine: &Machine, byte| {
        let mut file = machine.open(&Options::new()).unwrap();
        file.write_at(0, &[byte; PAGE]).and_then(|()| file.commit())
    };
    let undisturbed = machine.fork();
    attempt(&undisturbed, 1).unwrap();
    let at_anchor = undisturbed.restart().iter().rposition(|call| *call == "replace").unwrap();
    machine.inject_fault(at_anchor, Fault::Death);
    assert!(matches!(attempt(&machine, 1), Err(Error::InDoubt { .. })));
    let lost = machine.hardware().file.clone();
    assert!(lost.len() > block_at(0), "it has no data");

    let other = Machine::holding(&lost, &undisturbed.hardware().anchor.clone().unwrap());
    let refusal = other.open(&Options::new());
    assert!(matches!(refusal, Err(Error::OlderFile { file: 0, anchor: 1, .. })), "{refusal:?}");
}

#[test]
fn of_two_writers_on_two_copies_with_one_anchor_only_the_later_can_commit() {
    let anchor = Machine::with_store(SIZE);
    let mut files = [anchor.fork(), anchor.fork()].map(|disk| {
        Options::new().cache_bytes(0).open_on(disk, &crate::key(), anchor.clone()).unwrap()
    });
    for (file, byte) in files.iter_mut().zip(1..) {
        file.write_at(0, &[byte; SIZE]).unwrap();
    }
    assert!(matches!(files[0].commit(), Err(Error::Superseded)));
    files[1].commit().unwrap();
}

#[test]
fn a_block_that_is_put_back_within_a_transaction_is_refused() {
    let machine = Machine::with_store(SIZE);
    let mut file = machine.open(&Options::new().cache_bytes(0)).unwrap();
    file.write_at(0, &[1; SIZE]).unwrap();
    let earlier = machine.hardware().file[block_at(0)..][..PAGE].to_vec();
    file.write_at(0, &[2; SIZE]).unwrap();
    machine.hardware().file[block_at(0)..][..PAGE].copy_from_slice(&earlier);
    assert!(matches!(content(&file), Err(Error::Altered { offset: Some(0), .. })));
}
