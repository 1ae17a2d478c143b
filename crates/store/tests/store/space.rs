//! A store takes the space that its data needs, and gives back the rest.

#![cfg(target_os = "linux")]

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use sealmem_store::{FileAnchor, Options, SealedFile};

use crate::{Files, PAGE, content, key, reader};

const SIZE: usize = 1024 * PAGE;

/// Checks that the file takes `data_bytes` of the disk, and little more.
#[track_caller]
fn assert_takes(path: &Path, data_bytes: usize) {
    let taken = path.metadata().unwrap().blocks() as usize * 512;
    assert!(taken < data_bytes + 40 * PAGE, "{taken}");
}

#[test]
fn the_space_of_blocks_that_were_replaced_is_given_back_at_the_close() {
    let files = Files::with(0, &[1; SIZE]);
    files.commit(PAGE as u64, &[2; SIZE - PAGE]);
    assert_takes(&files.path(), SIZE);
}

#[test]
fn so_is_that_of_what_was_never_committed() {
    let files = Files::with(1 << 30, &[1; PAGE]);
    let mut file = files.open(Options::new().cache_bytes(0)).unwrap();
    for offset in [0, 200 << 20, 9 << 30] {
        file.write_at(offset, &[2; SIZE]).unwrap();
    }
    drop(file);
    assert_takes(&files.path(), PAGE);
}

#[test]
fn the_next_writer_gives_back_what_a_killed_one_left() {
    let files = Files::with(1 << 30, &[1; PAGE]);
    let disk = std::fs::File::options().read(true).write(true).open(files.path()).unwrap();
    let mut killed = Options::new().cache_bytes(0).open_on(disk, &key(), files.anchor()).unwrap();
    killed.write_at(200 << 20, &[2; SIZE]).unwrap();
    std::mem::forget(killed);
    assert!(files.path().metadata().unwrap().blocks() as usize * 512 > SIZE);
    let _writer = files.open(Options::new()).unwrap();
    assert_takes(&files.path(), PAGE);
}

#[test]
fn a_commit_that_shrinks_the_store_shrinks_the_file() {
    let files = Files::with(0, &[1; SIZE]);
    let mut file = files.open(Options::new()).unwrap();
    file.set_size(SIZE as u64 / 8 + 1).and_then(|()| file.commit()).unwrap();
    assert_takes(&files.path(), SIZE / 8);
    assert!(files.path().metadata().unwrap().len() < SIZE as u64 / 2);

    file.set_size(SIZE as u64).unwrap();
    let all = content(&file).unwrap();
    assert_eq!(all.iter().position(|byte| *byte != 1), Some(SIZE / 8 + 1));
    assert_eq!(all.iter().rposition(|byte| *byte != 0), Some(SIZE / 8));
}

#[test]
fn a_copy_skips_what_is_blank() {
    let files = Files::with(512 << 30, b"first");
    files.commit((512 << 30) - 4, b"last");
    let path = files.0.path().join("copy");
    let anchor = FileAnchor::new(files.0.path().join("copy-anchor"));
    files.open(reader()).unwrap().copy_to(&path, &key(), anchor.clone()).unwrap();
    assert_takes(&path, 2 * PAGE);
    let mut last = [0; 5];
    SealedFile::open(path, &key(), anchor).unwrap().read_at((512 << 30) - 5, &mut last).unwrap();
    assert_eq!(&last, b"\0last");
}
