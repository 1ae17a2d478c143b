//! `sealmem store`.

use std::io::Write;
use std::process::Stdio;

use serde_json::json;

use crate::{BINARY, Folder, Printed, expect};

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
    let (folder, text) = (with_store(), "attack at dawn. ".repeat(40_000));
    store(&folder, "write --at 100001 --cache 64KiB", &*text, 0);
    let all = store(&folder, "read", "", 0).out;
    assert_eq!((all.len(), &all[4999..5006]), (1 << 20, "\0hello\0"));
    assert!(all[100_001..].trim_end_matches('\0') == text);
    assert!(!bytes(&folder, "vault").windows(6).any(|it| it == b"attack"));
    assert!(bytes(&folder, "anchor").len() <= 128);

    assert!(store(&folder, "verify", "", 0).out.contains("intact"));
    let info = store(&folder, "info --json", "", 0).json();
    let facts = ["schema", "size_bytes", "commits", "format_version"].map(|key| &info[key]);
    assert_eq!(json!(facts), json!([1, 1 << 20, 2, 1]));
    assert!(store(&folder, "info", "", 0).out.contains(info["id"].as_str().unwrap()));
}

#[test]
fn input_that_does_not_fit_is_not_written_at_all() {
    let folder = with_store();
    store(&folder, "write --at 1", vec![b'x'; 1 << 20], 2)
        .is_error_with(&["vault", "does not fit"]);
    store(&folder, "read --at 1MiB --len 1", "", 2).is_error_with(&["vault", "--len"]);
    store(&folder, "write --at 5000 --len 6", "short", 2).is_error_with(&["5 bytes and not 6"]);
    assert_eq!(hello(&folder, 0).out, "hello");
    store(&folder, "write --at 0 --len 1MiB", vec![b'x'; 1 << 20], 0);
}

#[test]
fn the_key_is_raw_or_hex_in_a_file_or_hex_in_the_environment() {
    let (folder, digits) = (with_store(), hex::encode_upper(KEY));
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
    assert!(!hello(&folder, 2).err.contains("urandom"), "that would overwrite the only key");
    folder.write("key", [200; 32]);
    hello(&folder, 2).is_error_with(&["vault with key: wrong key"]);
}

#[test]
fn each_attack_is_named_and_exits_with_1() {
    let (folder, stranger) = (with_store(), with_store());
    let [old, old_anchor] = ["vault", "anchor"].map(|name| bytes(&folder, name));
    store(&folder, "write --at 5000", "later", 0);
    let mut altered = bytes(&folder, "vault");
    altered[8192 + 5001] ^= 1;
    for (name, content, message) in [
        ("vault", old, "older file"),
        ("vault", altered, "altered data at offset 4992"),
        ("anchor", bytes(&stranger, "anchor"), "another file's anchor"),
        ("anchor", old_anchor, "stale anchor"),
    ] {
        let genuine = bytes(&folder, name);
        folder.write(name, &content);
        store(&folder, "verify", "", 1).is_error_with(&["vault", message]);
        hello(&folder, 1).is_error_with(&["vault"]);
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
    // In blocks of 512 bytes: room for the store, and not for a journal of its size.
    let script = format!("ulimit -f 2600; exec \"$0\" store write {PAIR} --key-file key --at 0");
    let mut command = assert_cmd::Command::new("sh");
    command.current_dir(folder.path("")).args(["-c", &script, BINARY]);
    expect(command.write_stdin(vec![1; 1 << 20]), 3).is_error_with(&["vault", "disk is full"]);
    assert_eq!(hello(&folder, 0).out, "hello");
    store(&folder, "verify", "", 0);
}

#[test]
fn a_host_that_has_no_threads_to_give_still_verifies() {
    let folder = with_store();
    let mut command = folder.command(&format!("store verify {PAIR} --key-file key"));
    // No thread can have such a stack.
    let printed = expect(command.env("RUST_MIN_STACK", (1u64 << 60).to_string()), 0);
    assert_eq!(printed.out, store(&folder, "verify", "", 0).out);
}
