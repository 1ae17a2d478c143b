//! With no adversary and no fault, a store is an array of bytes.

use std::io::{ErrorKind, Read, Seek, SeekFrom, Write};

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use sealmem_store::Options;

use crate::machine::Machine;
use crate::{Files, PAGE, content, reader};

const SIZE: usize = 200 * PAGE + 17;

#[derive(Clone, Debug)]
enum Step {
    /// An offset and a length.
    Write(usize, usize),
    Read(usize, usize),
    Resize(usize),
    Commit,
    Verify,
    Reopen(usize),
}

fn step() -> impl Strategy<Value = Step> {
    let offset = || prop_oneof![0..SIZE, (0..300usize).prop_map(|page| page * PAGE), 0..2 * PAGE];
    let length = || prop_oneof![0..200usize, Just(PAGE), 0..3 * PAGE, 0..SIZE];
    prop_oneof![
        5 => (offset(), length()).prop_map(|(at, length)| Step::Write(at, length)),
        4 => (offset(), length()).prop_map(|(at, length)| Step::Read(at, length)),
        2 => offset().prop_map(Step::Resize),
        2 => Just(Step::Commit),
        1 => Just(Step::Verify),
        1 => (0..24usize).prop_map(|bits| Step::Reopen(1 << bits)),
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
        let mut committed = vec![0; SIZE];
let mut written = vec![0; SIZE];
let mut salt = 0u8;
        for step in steps {
            match step {
                Step::Write(at, length) => {
                    salt = salt.wrapping_add(1);
                    let data = Vec::from_iter((at..at + length).map(|at| (at % 251) as u8 ^ salt));
                    file.write_at(at as u64, &data).unwrap();
                    if length > 0 {
                        written.resize(written.len().max(at + length), 0);
                        written[at..at + length].copy_from_slice(&data);
                    }
                }
                Step::Read(at, length) => {
                    let at = at.min(written.len());
                    let mut read = vec![9; length.min(written.len() - at)];
                    file.read_at(at as u64, &mut read).unwrap();
                    prop_assert!(written[at..].starts_with(&read));
                }
                Step::Resize(size) => {
                    file.set_size(size as u64).unwrap();
                    written.resize(size, 0);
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
        prop_assert!(content(&file).unwrap() == written);
        prop_assert!(content(&machine.open(&reader()).unwrap()).unwrap() == committed);
    }
}

#[test]
fn it_is_a_stream_that_grows_and_whose_flush_does_not_commit() {
    let files = Files::with(10, b"0123456789");
    let mut file = files.open(Options::new()).unwrap();
    let mut text = String::new();
    assert_eq!(file.seek(SeekFrom::End(-4)).unwrap(), 6);
    file.write_all(b"abcde").unwrap();
    file.seek(SeekFrom::Current(-7)).unwrap();
    file.read_to_string(&mut text).unwrap();
    assert_eq!(text, "45abcde");
    assert_eq!(file.seek(SeekFrom::Current(-12)).unwrap_err().kind(), ErrorKind::InvalidInput);
    file.seek(SeekFrom::Start(u64::MAX)).unwrap();
    assert_eq!(file.read(&mut [0; 4]).unwrap(), 0);
    file.flush().unwrap();
    drop(file);
    assert_eq!(content(&files.open(reader()).unwrap()).unwrap(), b"0123456789");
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

    let size = 512 << 30;
    let mut last = [0; 5];
    let files = Files::with(size, b"first");
    files.commit(size - 4, b"last");
    let file = files.open(reader()).unwrap();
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
fn threads_read_through_one_handle_at_once() {
    let data = Vec::from_iter((0..SIZE).map(|at| (at % 251) as u8));
    let files = Files::with(0, &data);
    let file = files.open(reader().cache_bytes(0)).unwrap();
    std::thread::scope(|scope| {
        for stride in [1000, 4096, 7777, 20_000] {
            let file = &file;
            let data = &data;
            scope.spawn(move || {
                for (offset, expected) in (0..).step_by(stride).zip(data.chunks(stride)) {
                    let mut read = vec![0; expected.len()];
                    file.read_at(offset, &mut read).unwrap();
                    assert!(read == expected);
                }
            });
        }
    });
}
