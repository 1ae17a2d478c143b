//! Damage is found, listed, and kept from spreading.

use std::io::{ErrorKind, Read};
use std::ops::Range;

use sealmem_store::{Error, FileAnchor, Options, SealedFile};

use crate::machine::Machine;
use crate::{Files, PAGE, TOP_AT, block_at, content, edit, key, leaf_at, reader};

const SIZE: usize = 300 * PAGE + 100;

/// A full store with a bit flipped at each of these bytes of its file.
fn damaged(flips: &[usize]) -> Files {
    let files = Files::with(0, &[1; SIZE]);
    for flip in flips {
        edit(files.path(), |bytes| bytes[*flip] ^= 1);
    }
    files
}

fn ranges(file: &SealedFile) -> Vec<Range<usize>> {
    let damage = file.find_damage().unwrap();
    damage.iter().map(|part| part.data.start as usize..part.data.end as usize).collect()
}

#[test]
fn altered_data_is_found_at_its_offset_and_locks_the_handle() {
    for (file_at, data_at) in [(block_at(5), 5 * PAGE), (leaf_at(1), 128 * PAGE), (TOP_AT, 0)] {
        let files = damaged(&[file_at + 200]);
        let open = || files.open(reader()).unwrap();
        for error in [open().verify().unwrap_err(), content(&open()).unwrap_err()] {
            let Error::Altered { offset, file_offset, .. } = error else { panic!("{error}") };
            assert_eq!((offset, file_offset), (Some(data_at as u64), file_at as u64));
        }
        let mut file = open();
        file.read_at(0, &mut vec![0; data_at]).unwrap();
        let error = file.read_to_end(&mut Vec::new()).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidData);
        assert!(matches!(error.downcast(), Ok(Error::Altered { .. })));
        assert!(matches!(file.read_at(0, &mut [0]), Err(Error::Locked)));
    }
}

#[test]
fn verify_reads_the_disk_again() {
    for flipped in [20, TOP_AT, leaf_at(0), block_at(0)] {
        let files = damaged(&[]);
        let file = files.open(reader()).unwrap();
        file.read_at(0, &mut [0]).unwrap();
        edit(files.path(), |bytes| bytes[flipped] ^= 1);
        assert!(matches!(file.verify(), Err(Error::Altered { .. })), "{flipped}");
    }
}

#[test]
fn all_damage_is_listed_and_the_rest_can_be_saved() {
    let files = damaged(&[3, block_at(3), block_at(4), block_at(9), leaf_at(1), block_at(300)]);
    let lost = [3 * PAGE..5 * PAGE, 9 * PAGE..10 * PAGE, 128 * PAGE..256 * PAGE, 300 * PAGE..SIZE];
    let file = files.open(reader()).unwrap();
    let listed = ranges(&file);
    assert_eq!(listed[0], 0..0, "the header");
    assert_eq!(listed[1..], lost);

    let path = files.0.path().join("saved");
    let anchor = FileAnchor::new(files.0.path().join("saved-anchor"));
    assert!(matches!(file.copy_to(&path, &key(), anchor.clone()), Err(Error::Altered { .. })));
    assert_eq!(std::fs::read_dir(files.0.path()).unwrap().count(), 2);

    assert_eq!(
        file.salvage_to(&path, &key(), anchor.clone()).unwrap(),
        file.find_damage().unwrap()[1..]
    );
    let mut expected = vec![1; SIZE];
    for range in lost {
        expected[range].fill(0);
    }
    assert!(content(&SealedFile::open(path, &key(), anchor).unwrap()).unwrap() == expected);
}

#[test]
fn the_rest_can_be_written_and_a_damaged_block_can_be_written_over() {
    let files = damaged(&[3, block_at(3), leaf_at(1), block_at(300)]);
    let mut file = files.open(Options::new()).unwrap();
    for round in 0..70 {
        for neighbour in [3 * PAGE - 1, 4 * PAGE, 256 * PAGE] {
            file.write_at(neighbour as u64, &[round]).unwrap();
        }
        file.commit().unwrap();
    }
    file.write_at(3 * PAGE as u64, &[2; PAGE]).unwrap();
    file.write_at(300 * PAGE as u64, &[2; 100]).unwrap();
    file.commit().unwrap();
    assert_eq!(ranges(&file), vec![128 * PAGE..256 * PAGE; 1]);

    // The leaf's other blocks must not turn into zeros.
    let beneath_leaf = file.write_at(128 * PAGE as u64, &[2; PAGE]).and_then(|()| file.commit());
    assert!(matches!(beneath_leaf, Err(Error::Altered { .. })));
    drop(file);

    let mut file = files.open(Options::new()).unwrap();
    file.set_size(128 * PAGE as u64).and_then(|()| file.commit()).unwrap();
    file.verify().unwrap();
}

#[test]
fn a_file_that_is_cut_short_loses_only_its_end() {
    let files = damaged(&[]);
    edit(files.path(), |bytes| bytes.truncate(block_at(200) + 7));
    assert_eq!(ranges(&files.open(reader()).unwrap()), vec![200 * PAGE..SIZE; 1]);
}

#[test]
fn a_damaged_status_costs_nothing() {
    let files = damaged(&[PAGE + 3]);
    files.commit(0, &[1]);
    assert!(content(&files.open(reader()).unwrap()).unwrap() == [1; SIZE]);
}

#[test]
fn a_damaged_node_goes_when_all_beneath_it_is_cut_off_and_written_again() {
    for node in [TOP_AT, leaf_at(0)] {
        let files = damaged(&[node]);
        let mut file = files.open(Options::new().cache_bytes(0)).unwrap();
        file.set_size(0).unwrap();
        file.write_at(0, &[2; SIZE]).and_then(|()| file.commit()).unwrap();
        file.verify().unwrap();
        assert!(content(&file).unwrap() == [2; SIZE]);
    }
}

#[cfg(unix)]
#[test]
fn a_bad_sector_is_damage_to_its_own_block() {
    let [file, anchor] = damaged(&[]).copy();
    let machine = Machine::holding(&file, &anchor);
    machine.hardware().bad_sectors = vec![block_at(7) + 512, leaf_at(1)];
    let lost = ranges(&machine.open(&reader()).unwrap());
    assert_eq!(lost, [7 * PAGE..8 * PAGE, 128 * PAGE..256 * PAGE]);
}
