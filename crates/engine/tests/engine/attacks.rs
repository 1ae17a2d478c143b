//! The adversary owns the store.

use std::io;

use crate::common::{Image, Memory, keys, memory, pair_written_twice, seeded, sgx};
use mee_core::{Cipher, Lfsr56, Nonce, Tag};
use proptest::prelude::*;
use sealmem_engine::{Batch, Error, Line, LineAddr, Role, SecureMemory, Store, Violation};

const VICTIM: u64 = 0x12_3440;
/// Shares no line of any level with the victim.
const STRANGER: u64 = VICTIM + (48 << 20);

fn written_twice(levels: u8) -> (Memory, Image) {
    let mut config = sgx(16);
    config.levels = Some(levels);
    pair_written_twice(config, [VICTIM, STRANGER])
}

/// The lines in the store that a read of `address` depends on, from the data upwards.
fn stored_path(memory: &Memory, address: u64) -> Vec<(Role, LineAddr)> {
    let metadata = memory.layout().locate(address).into_iter().filter(|at| !at.on_chip);
    [(Role::Data, LineAddr::containing(address))]
        .into_iter()
        .chain(metadata.map(|at| (at.role, at.line)))
        .collect()
}

/// Checks that reading the victim names `line`, returns no byte, and locks the memory.
fn assert_caught(memory: &mut Memory, (role, line): (Role, LineAddr)) {
    // A bad tag and bad data cannot be told apart.
    let blamed =
        if role == Role::Mac { (Role::Data, LineAddr::containing(VICTIM)) } else { (role, line) };
    let mut buffer = [0xee; 64];
    match memory.read(VICTIM, &mut buffer) {
        Err(Error::Integrity(Violation { address, role, line, .. })) => {
            assert_eq!((address, (role, line)), (Some(VICTIM), blamed));
        }
        other => panic!("an attack on {role} gave {other:?}"),
    }
    assert_eq!(buffer, [0; 64]);
    assert!(matches!(memory.read(STRANGER, &mut buffer), Err(Error::Locked)));
}

fn flip(memory: &mut Memory, line: LineAddr, bit: usize) {
    memory.store_mut().get_mut(&line).unwrap().as_bytes_mut()[bit / 8] ^= 1 << (bit % 8);
}

#[test]
fn every_bit_that_carries_something_is_caught_at_every_level_and_no_other_matters() {
    for levels in [4, 6] {
        let (memory, _) = written_twice(levels);
        let tag_field = memory.layout().locate(VICTIM)[0].field;
        let path = stored_path(&memory, VICTIM);
        assert_eq!(path.len(), 2 + usize::from(levels));
        for ((role, line), bit) in
            path.into_iter().flat_map(|at| (0..512).map(move |bit| (at, bit)))
        {
            let (mut memory, _) = written_twice(levels);
            flip(&mut memory, line, bit);
            let carries_something = match role {
                Role::Data => true,
                Role::Mac => bit / 64 == tag_field && bit % 64 < 56,
                _ => bit % 64 != 63,
            };
            if carries_something {
                assert_caught(&mut memory, (role, line));
            } else {
                let mut buffer = [0; 64];
                memory.write(VICTIM, &[3]).unwrap();
                memory.flush().unwrap();
                memory.read(VICTIM, &mut buffer).unwrap();
                assert_eq!(buffer[..2], [3, 2]);
            }
        }
    }
}

#[test]
fn a_spliced_line_is_caught_at_every_level_alone_or_with_all_below_it() {
    for levels in [4, 6] {
        for (top, with_all_below) in
            (0..2 + usize::from(levels)).flat_map(|top| [(top, false), (top, true)])
        {
            let (mut memory, _) = written_twice(levels);
            let ours = stored_path(&memory, VICTIM);
            let theirs = stored_path(&memory, STRANGER);
            for i in if with_all_below { 0 } else { top }..=top {
                let stolen = memory.store()[&theirs[i].1];
                memory.store_mut().insert(ours[i].1, stolen);
            }
            assert_caught(&mut memory, ours[top]);
        }
    }
}

#[test]
fn a_replayed_line_is_caught_at_every_level_alone_or_with_all_below_it() {
    for levels in [4, 6] {
        for (top, with_all_below) in
            (0..2 + usize::from(levels)).flat_map(|top| [(top, false), (top, true)])
        {
            let (mut memory, earlier) = written_twice(levels);
            let path = stored_path(&memory, VICTIM);
            for (_, line) in &path[if with_all_below { 0 } else { top }..=top] {
                memory.store_mut().insert(*line, earlier[line]);
            }
            assert_caught(&mut memory, path[top]);
        }
    }
}

#[test]
fn a_write_verifies_the_counters_before_it_changes_anything() {
    // The paper's Remark 3: tagging a replayed version line afresh would make the replay valid.
    let (mut memory, earlier) = written_twice(4);
    for (_, line) in &stored_path(&memory, VICTIM)[..3] {
        memory.store_mut().insert(*line, earlier[line]);
    }
    let before = memory.store().clone();
    let error = memory.write(VICTIM + 64, &[9; 64]).unwrap_err();
    assert_eq!(
        error.to_string(),
        "integrity violation at address 0x123480: the version line (tree level 0) at 0x6048d40 does not verify"
    );
    assert_eq!(*memory.store(), before);
}

#[test]
fn a_write_verifies_the_old_data_if_it_is_partial_or_asked_to() {
    for (length, verify_old_data, caught) in
        [(63, false, true), (64, true, true), (64, false, false)]
    {
        let mut config = sgx(16);
        config.verify_old_data = verify_old_data;
        let mut memory = memory(config);
        memory.write(VICTIM, &[1; 64]).unwrap();
        flip(&mut memory, LineAddr::containing(VICTIM), 511);
        let result = memory.write(VICTIM, &vec![2; length]);
        assert_eq!(matches!(result, Err(Error::Integrity(_))), caught);
    }
}

#[test]
fn what_was_never_written_reads_as_zeros_whatever_memory_holds() {
    let mut memory = memory(sgx(1));
    for (_, line) in stored_path(&memory, VICTIM) {
        memory.store_mut().insert(line, Line::from([0xa5; 64]));
    }
    let mut buffer = [0xee; 64];
    memory.read(VICTIM, &mut buffer).unwrap();
    assert_eq!(buffer, [0; 64]);
    memory.write(VICTIM + 63, &[1]).unwrap();
    memory.read(VICTIM, &mut buffer).unwrap();
    assert_eq!(buffer[..63], [0; 63]);
}

#[test]
fn a_forged_never_written_mark_is_not_believed() {
    let (mut memory, _) = written_twice(4);
    let version = stored_path(&memory, VICTIM)[2];
    memory.store_mut().insert(version.1, Line::from_words([Lfsr56::INIT.value(); 8]));
    assert_caught(&mut memory, version);
}

#[test]
fn an_exhausted_counter_locks_before_a_pad_repeats() {
    // No test can count that far, so this one uses the keys to plant the last counter.
    let (mut memory, _) = written_twice(4);
    let [_, version, parent, ..] = memory.layout().locate(VICTIM)[..] else { panic!() };
    let (mut counters, _) = Tag::unpack(&memory.store()[&version.line]);
    counters.set_word(version.field, Lfsr56::LAST.value());
    let nonce = Nonce::new(
        version.line,
        Lfsr56::from_word(memory.store()[&parent.line].word(parent.field)),
    );
    let planted = Cipher::new(&keys()).tag(nonce, &counters).pack(&counters);
    memory.store_mut().insert(version.line, planted);

    let before = memory.store().clone();
    assert!(matches!(memory.write(VICTIM, &[3; 64]), Err(Error::Exhausted { level: 0, .. })));
    assert!(memory.is_locked());
    assert!(*memory.store() == before);
}

#[test]
fn only_a_reset_unlocks_and_it_changes_the_keys() {
    let (mut memory, first_write) = written_twice(4);
    let line = LineAddr::containing(VICTIM);
    flip(&mut memory, line, 0);
    assert_caught(&mut memory, (Role::Data, line));
    flip(&mut memory, line, 0);
    assert!(matches!(memory.write(0, &[]), Err(Error::Locked)));
    assert!(matches!(memory.flush(), Err(Error::Locked)));
    assert!(matches!(
        memory.execute(&Batch::new(), &mut Vec::new()).unwrap_err().error,
        Error::Locked
    ));

    memory.reset().unwrap();
    let mut buffer = [0xee; 64];
    memory.read(VICTIM, &mut buffer).unwrap();
    assert_eq!(buffer, [0; 64]);
    memory.write(VICTIM, &[1; 64]).unwrap();
    assert_ne!(memory.store()[&line], first_write[&line]);
}

/// Fails one call.
struct Failing {
    image: Image,
    calls_left: i32,
}

impl Failing {
    fn call(&mut self) -> io::Result<&mut Image> {
        self.calls_left -= 1;
        if self.calls_left == -1 { Err(io::Error::other("injected")) } else { Ok(&mut self.image) }
    }
}

impl Store for Failing {
    fn read(&mut self, address: LineAddr, line: &mut Line) -> io::Result<()> {
        self.call()?.read(address, line)
    }

    fn write(&mut self, address: LineAddr, line: &Line) -> io::Result<()> {
        self.call()?.write(address, line)
    }
}

#[test]
fn a_failure_of_the_store_at_any_call_locks_the_memory() {
    for calls_left in 0.. {
        let store = Failing { image: Image::new(), calls_left };
        let mut memory = SecureMemory::builder(sgx(1)).store(store).build().unwrap();
        let result = memory
            .write(VICTIM, &[1; 70])
            .and_then(|()| memory.read(VICTIM, &mut [0; 70]))
            .and_then(|()| memory.flush());
        if result.is_ok() {
            return assert!(calls_left > 20);
        }
        assert!(matches!(result, Err(Error::Store { .. })));
        assert!(memory.is_locked());
    }
}

proptest! {
    #![proptest_config(seeded(256))]

    #[test]
    fn a_batch_stops_at_the_first_bad_line_and_returns_only_what_came_before(
        bad in 0..20u64, depth in 0..3usize, also_later: bool,
    ) {
        let address = |i: u64| i * 4096;
        let mut memory = memory(sgx(64));
        let mut batch = Batch::new();
        for i in 0..21 {
            memory.write(address(i), &[i as u8 + 1; 64])?;
            batch.read(address(i), 64);
        }
        batch.write(STRANGER, &[1; 64]);
        memory.flush()?;
        let line = stored_path(&memory, address(bad))[[0, 2, 3][depth]].1;
        flip(&mut memory, line, 5);
        if also_later {
            let version = stored_path(&memory, address(bad + 1))[2].1;
            flip(&mut memory, version, 5);
        }

        let before = memory.store().clone();
        let mut output = Vec::new();
        let failure = memory.execute(&batch, &mut output).unwrap_err();
        prop_assert_eq!(failure.index as u64, bad);
        prop_assert!(matches!(failure.error, Error::Integrity(found) if found.line == line), "{:?}", failure);
        prop_assert_eq!(output, (0..bad).flat_map(|i| [i as u8 + 1; 64]).collect::<Vec<_>>());
        prop_assert!(*memory.store() == before);
        prop_assert!(memory.is_locked());
    }
}
