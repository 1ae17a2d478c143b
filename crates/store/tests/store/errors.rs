//! Each mistake has an error of its own, and changes neither file.

use std::io::{self, ErrorKind};
use std::sync::Barrier;
use std::{fs, thread};

use sealmem_store::{Anchor, Error, FileAnchor, Key, Options, SealedFile};

use crate::{Files, PAGE, block_at, content, edit, key, reader};

const SIZE: usize = 40 * PAGE;

fn full_store() -> Files {
    Files::with(SIZE as u64, &[1; SIZE])
}

/// What a reader and a writer are both told.
#[track_caller]
fn refusal(files: &Files) -> Error {
    let before = files.copy();
    let [read, written] =
        [reader(), Options::new()].map(|options| files.open(options).unwrap_err());
    assert_eq!(read.to_string(), written.to_string());
    assert!(files.copy() == before);
    written
}

#[test]
fn a_wrong_key() {
    let files = full_store();
    let before = files.copy();
    let wrong = Key::generate().unwrap();
    assert!(matches!(SealedFile::open(files.path(), &wrong, files.anchor()), Err(Error::WrongKey)));
    assert!(files.copy() == before);
}

#[test]
fn an_older_file_and_an_older_anchor() {
    let files = full_store();
    let [old_file, old_anchor] = files.copy();
    files.commit(0, b"new");
    let [new_file, _] = files.copy();
    fs::write(files.path(), old_file).unwrap();
    assert!(matches!(refusal(&files), Error::OlderFile { file: 1, anchor: 2, .. }));
    fs::write(files.path(), new_file).unwrap();
    fs::write(files.anchor_path(), old_anchor).unwrap();
    assert!(matches!(refusal(&files), Error::StaleAnchor { file: 2, anchor: 1, .. }));
}

#[test]
fn another_files_anchor() {
    let files = full_store();
    let other = full_store();
    fs::copy(other.anchor_path(), files.anchor_path()).unwrap();
    assert!(matches!(refusal(&files), Error::ForeignAnchor));
    let data = |files: &Files| files.copy()[0][block_at(0)..][..16].to_vec();
    assert_ne!(data(&files), data(&other), "two files share their pads");

    let path = other.0.path().join("s");
    let anchor = other.0.path().join("a");
    SealedFile::create(path, 1, &Key::generate().unwrap(), FileAnchor::new(&anchor)).unwrap();
    fs::copy(anchor, files.anchor_path()).unwrap();
    assert!(matches!(refusal(&files), Error::ForeignAnchor));
}

#[test]
fn a_newer_format() {
    for path in [Files::path, Files::anchor_path] {
        let files = full_store();
        // Under this anchor's id, another version could only be damage.
        edit(files.path(), |bytes| bytes.truncate(PAGE));
        edit(path(&files), |bytes| {
            bytes[12] = 3;
            bytes[16] = !bytes[16];
        });
        assert!(matches!(refusal(&files), Error::NewerFormat { version: 3, .. }));
    }
}

#[test]
fn what_is_no_store_or_no_anchor() {
    let files = full_store();
    for junk in [&b""[..], b"some notes", &[0; 3 * PAGE]] {
        fs::write(files.path(), junk).unwrap();
        assert!(matches!(refusal(&files), Error::NotAStore));
    }
    edit(files.anchor_path(), |bytes| bytes[40] ^= 1);
    assert!(matches!(refusal(&files), Error::BadAnchor));
    fs::write(files.anchor_path(), b"").unwrap();
    assert!(matches!(refusal(&files), Error::BadAnchor));
    fs::remove_file(files.anchor_path()).unwrap();
    assert!(matches!(files.open(reader()), Err(Error::NoAnchor)));
}

#[test]
fn a_second_writer() {
    let files = full_store();
    let readers = [files.open(reader()).unwrap(), files.open(reader()).unwrap()];
    assert!(matches!(files.open(Options::new()), Err(Error::Busy)));
    drop(readers);
    let mut first = files.open(Options::new()).unwrap();
    assert!(matches!(refusal(&files), Error::Busy));
    first.write_at(0, b"first").and_then(|()| first.commit()).unwrap();

    // A copy has a lock of its own, so only the anchor can part these two.
    let copy = files.0.path().join("copy");
    fs::copy(files.path(), &copy).unwrap();
    let second = SealedFile::open(&copy, &key(), files.anchor()).unwrap();
    assert!(matches!(
        first.write_at(0, b"lost").and_then(|()| first.commit()),
        Err(Error::Superseded)
    ));
    assert!(content(&second).unwrap().starts_with(b"first"));
}

#[test]
fn verify_tells_a_reader_that_a_copy_has_moved_on() {
    let files = full_store();
    let stale = files.open(reader()).unwrap();
    let copy = files.0.path().join("copy");
    fs::copy(files.path(), &copy).unwrap();
    let mut writer = SealedFile::open(&copy, &key(), files.anchor()).unwrap();
    stale.verify().unwrap();
    writer.write_at(0, b"new").and_then(|()| writer.commit()).unwrap();
    assert!(matches!(stale.verify(), Err(Error::Superseded)));
}

#[test]
fn of_several_callers_that_replace_a_file_anchor_only_one_wins() {
    let folder = tempfile::tempdir().unwrap();
    let anchor = FileAnchor::new(folder.path().join("anchor"));
    let start = Barrier::new(4);
    for round in 0..40 {
        let expected = anchor.clone().load().unwrap();
        let race = |caller| {
            start.wait();
            anchor.clone().replace(expected.as_deref(), &[round, caller])
        };
        let wins = thread::scope(|scope| {
            [0, 1, 2, 3]
                .map(|caller| scope.spawn(move || race(caller)))
                .map(|thread| thread.join().unwrap().unwrap())
        });
        let winners: Vec<_> = (0..4).filter(|caller| wins[usize::from(*caller)]).collect();
        assert_eq!(anchor.clone().load().unwrap().unwrap()[1..], winners);
    }
}

#[test]
fn creating_replaces_nothing_and_leaves_nothing_if_it_fails() {
    let files = full_store();
    let before = files.copy();
    let fresh = |name| files.0.path().join(name);
    let error =
        SealedFile::create(files.path(), 1, &key(), FileAnchor::new(fresh("a"))).unwrap_err();
    assert_eq!(io::Error::from(error).kind(), ErrorKind::AlreadyExists);
    let create =
        |size, anchor| SealedFile::create(fresh("s"), size, &key(), FileAnchor::new(anchor));
    assert!(matches!(create(1, files.anchor_path()), Err(Error::AnchorTaken)));
    assert!(matches!(create(1, fresh("no/folder")), Err(Error::Anchor(_))));
    let constant = SealedFile::create(fresh("s"), 1, &Key::from_bytes([0; 32]), files.anchor());
    assert!(matches!(constant, Err(Error::ConstantKey)));
    assert!(matches!(create((512 << 30) + 1, fresh("a")), Err(Error::Size { .. })));
    assert!(files.copy() == before);
    assert_eq!(fs::read_dir(files.0.path()).unwrap().count(), 2);
}

#[test]
fn a_bad_range_or_a_write_by_a_reader_does_not_lock_the_handle() {
    let files = Files::with(100, b"x");
    let mut file = files.open(reader()).unwrap();
    for offset in [99, 101, u64::MAX] {
        assert!(matches!(
            file.read_at(offset, &mut [0; 2]),
            Err(Error::OutOfRange { size: 100, .. })
        ));
    }
    assert!(matches!(file.write_at(0, b"y"), Err(Error::ReadOnly)));
    assert_eq!(content(&file).unwrap()[0], b'x');
    drop(file);

    let mut file = files.open(Options::new()).unwrap();
    for offset in [512 << 30, u64::MAX] {
        assert!(matches!(file.write_at(offset, b"y"), Err(Error::Size { .. })));
    }
    assert_eq!(content(&file).unwrap().len(), 100);
}

#[test]
fn keys_are_raw_or_hex_and_are_never_shown() {
    let digits = "0aB1".repeat(16);
    for text in [
        digits.clone(),
        format!("\u{feff} {digits}\r\n"),
        format!("{}\n{}\n", &digits[..60], &digits[60..]),
    ] {
        assert_eq!(Key::parse(text.as_bytes()).unwrap().expose()[..3], [0x0a, 0xb1, 0x0a]);
    }
    let raw = *b"\n\xff, and nothing is trimmed off \n";
    assert_eq!(Key::parse(&raw).unwrap().expose(), &raw);
    assert!(Key::parse(b"a password that has 32 letters.\n").is_err());
    for bad in [&digits[..62], &format!("{digits}00"), &format!("0x{digits}"), "", &"z".repeat(33)]
    {
        assert!(!Key::parse(bad.as_bytes()).unwrap_err().to_string().contains("0aB1"));
    }
    assert_eq!(format!("{:?}", key()), "Key { .. }");
}
