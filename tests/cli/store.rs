//! `sealmem store`.

use std::io::Write;
use std::process::Stdio;

use serde_json::json;

use crate::{BINARY, Folder, Printed, expect};

/// Where the first block of data is first written.
const DATA_AT: usize = 10 * 4096;
const PAIR: &str = "vault --anchor anchor";
const KEY: [u8; 32] = *b"thirty-two bytes, none a secret\xff";

/// A store of 1 MiB, with `hello` committed at offset 5000.
fn with_store() -> Folder {
    let folder = Folder::with("key", KEY);
    store(&folder, "create --size 1MiB", "", 0);
    store(&folder, "write --at 5000", "hello", 0);
    folder
}

#[track_caller]
fn store(folder: &Folder, line: &str, input: impl Into<Vec<u8>>, exit_code: i32) -> Printed {
    let mut command = folder.command(&format!("store {line} {PAIR} --key-file key"));
    expect(command.write_stdin(input), exit_code)
}

#[track_caller]
fn hello(folder: &Folder, exit_code: i32) -> Printed {
    store(folder, "read --at 5000 --len 5", "", exit_code)
}

fn bytes(folder: &Folder, name: &str) -> Vec<u8> {
    std::fs::read(folder.path(name)).unwrap()
}

#[test]
fn what_is_written_is_read_back_and_is_not_in_the_file() {
    let folder = with_store();
    let text = "attack at dawn. ".repeat(40_000);
    store(&folder, "write --at 100001 --cache 64KiB", &*text, 0);
    let all = store(&folder, "read", "", 0).out;
    assert_eq!((all.len(), &all[4999..5006]), (1 << 20, "\0hello\0"));
    assert!(all[100_001..].trim_end_matches('\0') == text);
    assert!(!bytes(&folder, "vault").windows(6).any(|window| window == b"attack"));
    assert!(bytes(&folder, "anchor").len() <= 128);

    assert!(store(&folder, "verify", "", 0).out.contains("intact"));
    let info = store(&folder, "info --json", "", 0).json();
    let facts = ["schema", "size_bytes", "commits", "format_version"].map(|key| &info[key]);
    assert_eq!(json!(facts), json!([1, 1 << 20, 2, 2]));
    assert!(store(&folder, "info", "", 0).out.contains(info["id"].as_str().unwrap()));
}

#[test]
fn input_of_the_wrong_length_is_not_written_at_all() {
    let folder = with_store();
    store(&folder, "write --at 512GiB", "x", 2).is_error_with(&["vault", "at most 512 GiB"]);
    store(&folder, "read --at 1MiB --len 1", "", 2).is_error_with(&["vault", "--len"]);
    store(&folder, "write --at 5000 --len 6", "short", 2).is_error_with(&["5 bytes and not 6"]);
    assert_eq!(hello(&folder, 0).out, "hello");
}

#[test]
fn write_takes_a_file_and_the_store_grows_and_shrinks() {
    let folder = with_store();
    let write = |input: &str, exit_code| {
        folder.run(&format!("store write vault {input} --anchor anchor --key-file key"), exit_code)
    };
    write("missing.tar --at 0 --truncate", 2).is_error_with(&["missing.tar"]);
    write("vault --at 0", 2).is_error_with(&["the store itself"]);
    store(&folder, "write --at 0 --truncate", "", 2).is_error_with(&["producer", "--len"]);
    assert_eq!(hello(&folder, 0).out, "hello");

    folder.write("notes", "some notes");
    write("notes --at 2MiB", 0);
    assert_eq!(store(&folder, "read --at 2MiB", "", 0).out, "some notes");
    write("notes --at 0 --truncate", 0);
    assert_eq!(store(&folder, "read", "", 0).out, "some notes");
    store(&folder, "resize --size 4", "", 0);
    store(&folder, "resize --size 6", "", 0);
    assert_eq!(store(&folder, "read", "", 0).out, "some\0\0");
    assert!(bytes(&folder, "vault").len() < 1 << 20);
}

#[test]
fn two_stores_from_one_backup_share_no_pad() {
    let original = with_store();
    let restored = Folder::with("key", KEY);
    for name in ["vault", "anchor"] {
        restored.write(name, bytes(&original, name));
    }
    store(&original, "write --at 0", [b'a'; 4096], 0);
    store(&restored, "write --at 0", [b'b'; 4096], 0);
    let files = [&original, &restored].map(|folder| bytes(folder, "vault"));
    let difference = Vec::from_iter(files[0].iter().zip(&files[1]).map(|(a, b)| a ^ b));
    assert!(!difference.windows(16).any(|run| run == [b'a' ^ b'b'; 16]));
}

#[test]
fn keygen_makes_a_private_key_and_replaces_nothing() {
    let folder = Folder::new();
    folder.run("store keygen key", 0);
    let key = folder.read("key");
    folder.run("store keygen key", 2).is_error_with(&["key", "another name"]);
    assert_eq!(folder.read("key"), key);
    #[cfg(unix)]
    assert_eq!(
        std::os::unix::fs::MetadataExt::mode(&folder.path("key").metadata().unwrap()) & 0o777,
        0o600
    );
    assert_eq!(store(&folder, "create", "", 0).err, "");

    // As `xxd -p` writes it.
    folder.write("key", format!("{}\n{}", &key[..60], &key[60..]));
    store(&folder, "verify", "", 0);
}

#[test]
fn a_constant_key_is_refused() {
    for key in [vec![0; 32], vec![b'f'; 64]] {
        let folder = Folder::with("key", key);
        store(&folder, "create --size 1MiB", "", 2).is_error_with(&["no secret", "keygen"]);
        assert!(!folder.path("vault").exists());
    }
}

#[test]
fn copy_makes_a_backup_or_changes_the_key() {
    let folder = with_store();
    folder.run("store keygen new.key", 0);
    let copy = "store copy vault new --anchor anchor --to-anchor new.anchor --key-file key";
    folder.run(&format!("{copy} --to-key-file new.key"), 0);
    let read = "store read new --at 5000 --len 5 --anchor new.anchor --key-file";
    assert_eq!(folder.run(&format!("{read} new.key"), 0).out, "hello");
    folder.run(&format!("{read} key"), 2).is_error_with(&["wrong key"]);
    folder.run(copy, 2).is_error_with(&["new", "the file exists"]);
}

#[test]
fn verify_lists_all_damage_and_copy_salvages_the_rest() {
    let folder = Folder::with("key", KEY);
    store(&folder, "create --size 1MiB", "", 0);
    store(&folder, "write --at 0", vec![b'x'; 40 * 4096], 0);
    let mut file = bytes(&folder, "vault");
    for block in [2, 10, 11, 30] {
        file[DATA_AT + block * 4096] ^= 1;
    }
    folder.write("vault", file);

    let listed = store(&folder, "verify", "", 1);
    assert!(listed.out.contains("8192 bytes at offset 40960"), "{}", listed.out);
    assert!(listed.err.contains("3 places"), "{}", listed.err);
    let report = store(&folder, "verify --json", "", 1).json();
    let ranges =
        report["damage"].as_array().unwrap().iter().map(|part| [&part["offset"], &part["length"]]);
    assert_eq!(json!(Vec::from_iter(ranges)), json!([[8192, 4096], [40960, 8192], [122880, 4096]]));

    let copy = "store copy vault new --anchor anchor --to-anchor new.anchor --key-file key";
    folder.run(copy, 1).is_error_with(&["vault", "--salvage"]);
    assert_eq!(folder.run(&format!("{copy} --salvage"), 1).out, listed.out);
    let saved = folder.run("store read new --anchor new.anchor --key-file key", 0).out;
    assert_eq!(saved.matches('x').count(), 36 * 4096);
}

#[test]
fn a_killed_create_leaves_a_store_that_opens_or_can_be_created_again() {
    for delay in 0..40 {
        let folder = Folder::with("key", KEY);
        let mut creator = std::process::Command::new(BINARY)
            .args(format!("store create {PAIR} --key-file key --size 1MiB").split(' '))
            .current_dir(folder.path(""))
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        // The moments that matter come just after the file appears.
        while !folder.path("vault").exists() {
            assert!(creator.try_wait().unwrap().is_none_or(|status| status.success()));
        }
        std::thread::sleep(std::time::Duration::from_micros(delay * 50));
        creator.kill().and_then(|()| creator.wait()).unwrap();
        if !folder.path("anchor").exists() {
            store(&folder, "create --size 1MiB", "", 0);
        }
        store(&folder, "write --at 0", "hello", 0);
    }
}

/// As on NFS, where a lock needs a descriptor that can write, and on SMB, where it bars all others.
#[test]
fn the_anchor_itself_is_never_locked() {
    let folder = with_store();
    let anchor = std::fs::File::open(folder.path("anchor")).unwrap();
    anchor.lock().unwrap();
    let mut write = folder.command(&format!("store write {PAIR} --key-file key --at 0"));
    expect(write.write_stdin("hello").timeout(std::time::Duration::from_secs(60)), 0);
}

#[test]
fn no_example_pipes_a_producer_over_a_store() {
    for command in ["store", "store write"] {
        let help = Folder::new().run(&format!("{command} --help"), 0).out;
        assert!(help.contains("sealmem store write"));
        assert!(!help.contains("| sealmem store write"));
    }
}

#[test]
fn the_key_is_raw_or_hex_in_a_file_or_hex_in_the_environment() {
    let folder = with_store();
    let digits = hex::encode_upper(KEY);
    let verify = || folder.command(&format!("store verify {PAIR}"));
    expect(verify().env("SEALMEM_KEY", &digits), 0);
    expect(verify().env_remove("SEALMEM_KEY"), 2).is_error_with(&["--key-file", "SEALMEM_KEY"]);
    let short = expect(verify().env("SEALMEM_KEY", &digits[2..]), 2);
    short.is_error_with(&["SEALMEM_KEY", "62 hex digits"]);
    assert!(!short.err.contains(&digits[2..10]));
    expect(verify().args(["--key", &digits]), 2);

    folder.write("key", format!("{digits}\r\n"));
    hello(&folder, 0);
    folder.write("key", "correct horse");
    hello(&folder, 2).is_error_with(&["key: not a key"]);
    assert!(!hello(&folder, 2).err.contains("keygen"), "a new key would not open it");
    folder.write("key", [200; 32]);
    hello(&folder, 2).is_error_with(&["vault with key: wrong key"]);
}

#[test]
fn each_attack_is_named_and_exits_with_1() {
    let folder = with_store();
    let stranger = with_store();
    let [old, old_anchor] = ["vault", "anchor"].map(|name| bytes(&folder, name));
    store(&folder, "write --at 5000", "later", 0);
    let mut altered = bytes(&folder, "vault");
    altered[DATA_AT + 128 * 4096 + 5001] ^= 1;
    for (name, content, message) in [
        ("vault", old, "older file"),
        ("vault", altered, "altered data"),
        ("anchor", bytes(&stranger, "anchor"), "another file's anchor"),
        ("anchor", old_anchor, "stale anchor"),
    ] {
        let genuine = bytes(&folder, name);
        folder.write(name, &content);
        assert!(store(&folder, "verify", "", 1).err.contains(message));
        hello(&folder, 1).is_error_with(&["vault", message]);
        assert!(bytes(&folder, name) == content);
        folder.write(name, genuine);
        assert_eq!(hello(&folder, 0).out, "later");
    }
}

#[test]
fn creating_replaces_neither_a_store_nor_an_anchor() {
    let folder = with_store();
    store(&folder, "create --size 1MiB", "", 2).is_error_with(&["vault", "another name"]);
    let other = "store create other --size 1MiB --key-file key --anchor";
    folder.run(&format!("{other} anchor"), 2).is_error_with(&["anchor already exists"]);
    folder.run(&format!("{other} other"), 2);
    assert!(!folder.path("other").exists());
    assert_eq!(hello(&folder, 0).out, "hello");
}

#[test]
fn a_writer_keeps_others_out_and_leaves_nothing_of_its_input_if_it_is_killed() {
    let folder = with_store();
    let mut writer = std::process::Command::new(BINARY)
        .args(format!("store write {PAIR} --key-file key --at 0 --cache 0").split(' '))
        .current_dir(folder.path(""))
        .stdin(Stdio::piped())
        .spawn()
        .unwrap();
    // No pipe holds this much, so the writer has the store by the time that it is taken.
    writer.stdin.as_mut().unwrap().write_all(&vec![1; 1 << 20]).unwrap();
    store(&folder, "write --at 0", "", 3).is_error_with(&["vault", "in use"]);
    writer.kill().and_then(|()| writer.wait()).unwrap();
    assert_eq!(hello(&folder, 0).out, "hello");
}

#[cfg(unix)]
#[test]
fn a_full_disk_leaves_the_last_commit() {
    let folder = with_store();
    // In blocks of 512 bytes: room for half of the store.
    let script = format!("ulimit -f 2000; exec \"$0\" store write {PAIR} --key-file key --at 0");
    let mut command = assert_cmd::Command::new("sh");
    command.current_dir(folder.path("")).args(["-c", &script, BINARY]);
    expect(command.write_stdin(vec![1; 1 << 20]), 3).is_error_with(&["vault", "disk is full"]);
    assert_eq!(hello(&folder, 0).out, "hello");
    store(&folder, "verify", "", 0);
}
