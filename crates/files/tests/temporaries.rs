//! Removing every temporary affects the whole process, so it is tested in a process of its own.

use std::fs;
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use sealmem_files::{
    LockFile, OutputFolder, StagedFile, TempFolder, remove_temporaries, uninterrupted,
};

#[test]
fn all_that_is_unfinished_is_removed_once_uninterrupted_work_is_done() {
    let home = tempfile::tempdir().unwrap();
    let scratch = TempFolder::new().unwrap();
    fs::write(scratch.path().join("key"), "secret").unwrap();
    let unused = OutputFolder::create(home.path().join("unused/inner")).unwrap();
    let _unfinished = StagedFile::new(unused.path().join("file")).unwrap();
    let _lock = LockFile::acquire_transient(unused.path().join("lock")).unwrap();
    let used = OutputFolder::create(home.path().join("used")).unwrap();
    let finished = StagedFile::new(used.path().join("file")).unwrap();

    let (started, has_started) = mpsc::channel();
    let publisher = thread::spawn(move || {
        uninterrupted(|| {
            started.send(()).unwrap();
            thread::sleep(Duration::from_millis(100));
            finished.replace().unwrap();
        });
    });
    has_started.recv().unwrap();
    let halted = remove_temporaries();

    assert!(!scratch.path().exists());
    assert!(!home.path().join("unused").exists());
    assert!(used.path().join("file").exists());
    drop(halted);
    publisher.join().unwrap();
}
