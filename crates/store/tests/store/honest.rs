//! With no adversary and no fault, a store is an array of bytes.

use std::io::{ErrorKind, Read, Seek, SeekFrom, Write};

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use sealmem_store::{Options, SealedFile};

use crate::machine::Machine;
use crate::{Files, PAGE, content, reader};

const SIZE: usize = 200 * PAGE + 17;

#[derive(Clone, Debug)]
enum Step {
    /// An offset, a length, and how often, so that counters overflow.
    Write(usize, usize, u8),
    Read(usize, usize),
    Commit,
    Verify,
    Reopen(usize),
}

fn step() -> impl Strategy<Value = Step> {
    let offset = || prop_oneof![0..SIZE, (0..200usize).prop_map(|page| page * PAGE), 0..2 * PAGE];
    let length = || prop_oneof![0..200usize, Just(PAGE), 0..3 * PAGE, 0..SIZE];
    prop_oneof![
        4 => (offset(), length()).prop_map(|(at, length)| Step::Write(at, length, 1)),
        1 => (offset(), 0..2 * PAGE).prop_map(|(at, length)| Step::Write(at, length, 70)),
        4 => (offset(), length()).prop_map(|(at, length)| Step::Read(at, length)),
        2 => Just(Step::Commit),
        1 => Just(Step::Verify),
        1 => (0..22usize).prop_map(|bits| Step::Reopen(1 << bits)),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 100,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn with_any_cache_it_keeps_what_was_committed_and_shows_what_was_written(
        steps in prop::collection::vec(step(), 0..40),
    ) {
        let machine = Machine::with_store(SIZE);
        let mut file = machine.open(&Options::new().cache_bytes(0)).unwrap();
        let (mut committed, mut written, mut salt) = (vec![0; SIZE], vec![0; SIZE], 0u8);
        for step in steps {
            match step {
                Step::Write(at, length, times) => for _ in 0..times {
                    let range = at..SIZE.min(at + length);
                    salt = salt.wrapping_add(1);
                    range.clone().for_each(|at| written[at] = (at % 251) as u8 ^ salt);
                    file.write_at(at as u64, &written[range]).unwrap();
                },
                Step::Read(at, length) => {
                    let mut read = vec![9; length.min(SIZE - at)];
                    file.read_at(at as u64, &mut read).unwrap();
                    prop_assert!(written[at..].starts_with(&read));
                }
                Step::Commit => {
                    file.commit().unwrap();
                    committed.clone_from(&written);
                }
                Step::Verify => file.verify().unwrap(),
                Step::Reopen(cache_bytes) => {
                    drop(file);
                    file = machine.open(&Options::new().cache_bytes(cache_bytes as u64)).unwrap();
                    written.clone_from(&committed);
                }
            }
        }
        prop_assert!(content(&mut file).unwrap() == written);
        prop_assert!(content(&mut machine.open(&reader()).unwrap()).unwrap() == committed);
    }
}

#[test]
fn it_is_a_stream_of_fixed_length_whose_flush_does_not_commit() {
    let files = Files::with(10, b"0123456789");
    let (mut file, mut text) = (files.open(Options::new()).unwrap(), String::new());
    assert_eq!(file.seek(SeekFrom::End(-4)).unwrap(), 6);
    assert_eq!(file.write_all(b"abcde").unwrap_err().kind(), ErrorKind::WriteZero);
    file.seek(SeekFrom::Current(-6)).unwrap();
    file.read_to_string(&mut text).unwrap();
    assert_eq!(text, "45abcd");
    assert_eq!(file.seek(SeekFrom::Current(-11)).unwrap_err().kind(), ErrorKind::InvalidInput);
    file.seek(SeekFrom::Start(u64::MAX)).unwrap();
    assert_eq!(file.read(&mut [0; 4]).unwrap(), 0);
    file.flush().unwrap();
    drop(file);
    assert_eq!(content(&mut files.open(reader()).unwrap()).unwrap(), b"0123456789");
}

#[test]
fn a_counter_above_the_leaves_can_overflow() {
    let machine = Machine::with_store(40 * PAGE);
    let mut file = machine.open(&Options::new()).unwrap();
    file.write_at(0, &[1; 40 * PAGE]).unwrap();
    // Each commit advances a 12-bit counter on every level.
    for round in 0..4100u32 {
        file.write_at(0, &round.to_le_bytes()).and_then(|()| file.commit()).unwrap();
    }
    let all = content(&mut machine.open(&reader()).unwrap()).unwrap();
    assert!(all[..4] == 4099u32.to_le_bytes() && all[4..].iter().all(|byte| *byte == 1));
}

#[test]
fn opening_makes_the_same_calls_for_any_size() {
    let [small, large] = [1, 8 << 20].map(|size| {
        let machine = Machine::with_store(size);
        let mut file = machine.open(&Options::new()).unwrap();
        file.write_at(0, &vec![1; size]).and_then(|()| file.commit()).unwrap();
        drop(file);
        machine.restart();
        machine.open(&Options::new()).unwrap();
        machine.restart()
    });
    assert_eq!(small, large);
}

#[cfg(target_os = "linux")]
#[test]
fn the_largest_store_is_sparse() {
    use std::os::unix::fs::MetadataExt;

    let (size, mut last) = (512 << 30, [0; 5]);
    let files = Files::with(size, b"first");
    files.commit(size - 4, b"last");
    let mut file = files.open(reader()).unwrap();
    file.verify().and_then(|()| file.read_at(size - 5, &mut last)).unwrap();
    assert_eq!(&last, b"\0last");
    assert!(files.path().metadata().unwrap().blocks() * 512 < 1 << 20);
}

#[cfg(unix)]
#[test]
fn an_anchor_behind_a_link_stays_where_it_is() {
    let files = Files::with(10, b"a");
    let real = files.0.path().join("real");
    std::fs::rename(files.anchor_path(), &real).unwrap();
    std::os::unix::fs::symlink(&real, files.anchor_path()).unwrap();
    files.commit(0, b"b");
    assert!(files.anchor_path().is_symlink());
    assert_eq!(files.open(reader()).unwrap().commits(), 2);
}

#[test]
fn a_store_can_move_to_another_thread() {
    let files = Files::with(1, b"a");
    let mut file: SealedFile = files.open(reader()).unwrap();
    assert_eq!(std::thread::spawn(move || content(&mut file)).join().unwrap().unwrap(), b"a");
}

#[test]
fn a_transaction_takes_no_room_in_place_until_it_is_committed() {
    let machine = crate::machine::Machine::with_store(300 * PAGE);
    let mut file = machine.open(&Options::new().cache_bytes(0)).unwrap();
    file.write_at(0, &vec![1; 300 * PAGE]).unwrap();
    assert!(machine.hardware().reserved.is_empty());
    file.commit().unwrap();
    assert!(machine.hardware().reserved.len() > 300);
}
