use std::io::{Read, Seek};

use super::*;
use crate::TempFolder;

type Start = fn(&Path) -> StagedFile;

/// As this file system allows, and as on one with no unnamed files.
const BOTH_WAYS: [Start; 2] = [
    |path| StagedFile::owner_only(path).unwrap(),
    |path| StagedFile::named(path.parent().unwrap().into(), path.into(), OWNER_ONLY_MODE).unwrap(),
];

fn staged(start: Start, path: &Path, text: &str) -> StagedFile {
    let mut file = start(path);
    file.write_all(text.as_bytes()).unwrap();
    file
}

fn entries(folder: &TempFolder) -> usize {
    fs::read_dir(folder.path()).unwrap().count()
}

#[test]
fn the_old_file_stays_until_the_new_one_is_published() {
    for start in BOTH_WAYS {
        let folder = TempFolder::new().unwrap();
        let path = folder.path().join("file");
        fs::write(&path, "old").unwrap();

        drop(staged(start, &path, "dropped"));
        let new = staged(start, &path, "new");
        assert_eq!(fs::read(&path).unwrap(), b"old");
        new.replace().unwrap();
        assert_eq!(fs::read(&path).unwrap(), b"new");
        assert_eq!(entries(&folder), 1);
    }
}

#[test]
fn only_the_first_of_two_creates_the_file_and_keeps_it_open() {
    for start in BOTH_WAYS {
        let folder = TempFolder::new().unwrap();
        let path = folder.path().join("file");
        let first = staged(start, &path, "first");
        let second = staged(start, &path, "second");

        let mut file = first.create_new().unwrap();
        assert_eq!(second.create_new().unwrap_err().kind(), ErrorKind::AlreadyExists);
        file.write_all(b" and more").unwrap();
        assert_eq!(fs::read(&path).unwrap(), b"first and more");
        file.rewind().unwrap();
        assert_eq!(file.read_to_end(&mut Vec::new()).unwrap(), 14);
        assert_eq!(entries(&folder), 1);
    }
}

#[test]
fn an_impossible_name_is_refused_at_the_start() {
    let folder = TempFolder::new().unwrap();
    for name in [".", "new/", "missing/file", &"long".repeat(100)] {
        assert!(StagedFile::new(folder.path().join(name)).is_err(), "{name}");
    }
}

#[cfg(unix)]
#[test]
fn permissions_are_inherited_unless_the_file_is_private() {
    use std::os::unix::fs::PermissionsExt;

    let folder = TempFolder::new().unwrap();
    let path = folder.path().join("file");
    let mode = |path: &Path| path.metadata().unwrap().permissions().mode() & 0o777;
    let plain = folder.path().join("plain");
    fs::write(&plain, "").unwrap();
    StagedFile::new(&path).unwrap().replace().unwrap();
    assert_eq!(mode(&path), mode(&plain));

    for start in BOTH_WAYS {
        fs::set_permissions(&path, fs::Permissions::from_mode(0o640)).unwrap();
        StagedFile::new(&path).unwrap().replace().unwrap();
        assert_eq!(mode(&path), 0o640);
        start(&path).replace().unwrap();
        assert_eq!(mode(&path), 0o600);
    }
}
