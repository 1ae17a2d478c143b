//! Two stores that go on from one copy share no pad, and neither accepts a block of the other's.

use sealmem_store::{Error, FileAnchor, Key, Options, SealedFile};

use crate::ledger::Ledger;
use crate::machine::Machine;
use crate::{Files, PAGE, TOP_AT, content, key, reader};

const SIZE: usize = 20 * PAGE;

/// Checks two files, with their anchors, in which the same blocks were last written.
fn assert_apart(stores: [[Vec<u8>; 2]; 2]) {
    let [[file, anchor], [other, _]] = &stores;
    let mut ledger = Ledger::default();
    ledger.see(&file[TOP_AT..]);
    ledger.see(&other[TOP_AT..]);
    assert_eq!(ledger.repeats, 0);

    let verify = |file: &[u8]| Machine::holding(file, anchor).open(&reader())?.verify();
    verify(file).unwrap();
    assert!(verify(other).unwrap_err().is_violation());
    let mut swaps = 0;
    for at in (TOP_AT..file.len()).step_by(PAGE) {
        let block = at..at + PAGE;
        if file[block.clone()] != other[block.clone()] {
            let mut mixed = file.clone();
            mixed[block.clone()].copy_from_slice(&other[block]);
            assert!(matches!(verify(&mixed), Err(Error::Altered { .. })), "block {}", at / PAGE);
            swaps += 1;
        }
    }
    // Every block of data, and a node on each level.
    assert_eq!(swaps, SIZE / PAGE + 4);
}

#[test]
fn a_restored_backup_is_apart_from_its_original_even_if_both_get_the_same_data() {
    for bytes in [[1, 2], [3, 3]] {
        let original = Files::with(0, &[9; SIZE]);
        let restored = Files::with(0, &[]);
        let [file, anchor] = original.copy();
        std::fs::write(restored.path(), file).unwrap();
        std::fs::write(restored.anchor_path(), anchor).unwrap();
        original.commit(0, &[bytes[0]; SIZE]);
        restored.commit(0, &[bytes[1]; SIZE]);
        assert_apart([original.copy(), restored.copy()]);
        assert_apart([restored.copy(), original.copy()]);
    }
}

#[test]
fn a_copy_has_the_last_commit_under_its_own_key_and_anchor() {
    let files = Files::with(0, &[9; SIZE]);
    let mut file = files.open(Options::new()).unwrap();
    file.write_at(SIZE as u64 - 1, b"never committed").unwrap();
    let path = files.0.path().join("copy");
    let anchor = FileAnchor::new(files.0.path().join("copy-anchor"));
    let new_key = Key::generate().unwrap();
    assert!(matches!(file.copy_to(&path, &new_key, files.anchor()), Err(Error::AnchorTaken)));
    assert!(matches!(file.copy_to(files.path(), &new_key, anchor.clone()), Err(Error::Io(_))));
    file.copy_to(&path, &new_key, anchor.clone()).unwrap();

    assert!(matches!(SealedFile::open(&path, &key(), anchor.clone()), Err(Error::WrongKey)));
    let copy = SealedFile::open(&path, &new_key, anchor).unwrap();
    assert!(content(&copy).unwrap() == [9; SIZE]);
    assert_ne!(copy.id(), file.id());
}

#[cfg(unix)]
#[allow(unsafe_code, reason = "there is no safe fork")]
mod forks {
    use std::path::{Path, PathBuf};

    use super::*;

    /// It makes a test the process that forks, which then has no other test's threads or locks.
    const FOLDER: &str = "SEALMEM_FORK_FOLDER";

    /// In the test itself this runs it again, and gives nothing. In that process it gives the folder.
    fn in_own_process(test: &str, folder: &Path) -> Option<PathBuf> {
        if let Some(folder) = std::env::var_os(FOLDER) {
            return Some(folder.into());
        }
        let output = crate::run_again(&format!("copies::forks::{test}"), FOLDER, folder).output();
        let output = output.unwrap();
        assert!(output.status.success(), "{output:?}");
        None
    }

    /// Runs `work` in a child, and waits for it to succeed.
    fn in_child(work: impl FnOnce()) {
        let mut status = 0;
        // SAFETY: the only other thread is the harness's, which is waiting and holds no lock that `work` needs.
        unsafe {
            match libc::fork() {
                0 => {
                    let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(work));
                    libc::_exit(outcome.is_err().into());
                }
                child => assert_eq!(libc::waitpid(child, &raw mut status, 0), child),
            }
        }
        assert_eq!(status, 0);
    }

    /// The disk and the anchor are in memory, so this is also a snapshot of a virtual machine.
    #[test]
    fn both_sides_of_a_fork_in_mid_transaction_are_apart() {
        let folder = tempfile::tempdir().unwrap();
        let test = "both_sides_of_a_fork_in_mid_transaction_are_apart";
        let Some(folder) = in_own_process(test, folder.path()) else {
            let read = |name: String| std::fs::read(folder.path().join(name)).unwrap();
            return assert_apart(
                [1, 2].map(|side| [read(format!("{side}")), read(format!("{side}a"))]),
            );
        };
        let machine = Machine::with_store(SIZE);
        let mut file = machine.open(&Options::new().cache_bytes(0)).unwrap();
        file.write_at(0, &[9; SIZE]).unwrap();
        let mut go_on = |side: u8| {
            file.write_at(0, &[side; SIZE]).and_then(|()| file.commit()).unwrap();
            let hardware = machine.hardware();
            assert_eq!(hardware.ledger.repeats, 0);
            std::fs::write(folder.join(format!("{side}")), &hardware.file).unwrap();
            std::fs::write(folder.join(format!("{side}a")), hardware.anchor.as_ref().unwrap())
                .unwrap();
        };
        in_child(|| go_on(1));
        go_on(2);
    }

    #[test]
    fn of_two_sides_that_share_a_file_the_first_to_write_keeps_it() {
        let files = Files::with(0, &[9; SIZE]);
        let test = "of_two_sides_that_share_a_file_the_first_to_write_keeps_it";
        let Some(folder) = in_own_process(test, files.0.path()) else {
            return assert!(content(&files.open(reader()).unwrap()).unwrap() == [1; SIZE]);
        };
        let anchor = FileAnchor::new(folder.join("anchor"));
        let mut file = SealedFile::open(folder.join("store"), &key(), anchor).unwrap();
        file.write_at(0, &[8; SIZE]).and_then(|()| file.commit()).unwrap();
        // A child that only drops its handle has not written.
        let mut file = Some(file);
        in_child(|| drop(file.take()));
        let mut file = file.unwrap();
        let mut commit = |byte| file.write_at(0, &[byte; SIZE]).and_then(|()| file.commit());
        in_child(|| commit(1).unwrap());
        assert!(matches!(commit(2), Err(Error::Superseded)));
    }
}
