//! `forest authority`, `machine`, `send` and `receive`.

use std::fs;
use std::io::Write;

use super::{Site, background, content};
use crate::Folder;

#[test]
fn a_file_of_any_size_arrives_whole_in_trees_of_each_depth() {
    let site = Site::new();
    // The last is more parts than may be on their way at once.
    for (bytes, levels) in [(0, 3), (1, 4), (200_001, 2), (8 << 20, 3), ((40 << 20) + 7, 3)] {
        site.folder.write("in", content(bytes));
        site.pass(&format!("in --levels {levels}"), &format!("out --force --levels {levels}"));
        assert!(fs::read(site.folder.path("out")).unwrap() == content(bytes), "{bytes}");
    }
}

#[test]
fn a_pipe_can_be_at_each_end() {
    let site = Site::new();
    let (receiver, address) = site.receiver("-");
    let mut sender = site.sender("-", address);
    sender.0.stdin.take().unwrap().write_all(b"attack at dawn").unwrap();
    assert!(sender.finish(0).out.starts_with("sent 14 B to node 1"));
    assert_eq!(receiver.finish(0).out, "attack at dawn");
}

#[test]
fn a_receiver_turns_away_those_that_do_not_fit_and_waits_for_one_that_does() {
    let site = Site::within(Folder::with("in", "text"), "--allow other");
    let other = Site::new();
    let (receiver, address) = site.receiver("out");
    site.sender("in --software evil", address).finish(1).is_error_with(&["allow-list"]);
    site.sender("in --levels 2", address).finish(2).is_error_with(&["3 levels, not 2"]);
    other.sender("-", address).finish(1).is_error_with(&["same authority"]);
    fs::copy(other.folder.path("sealmem-authority/machine.json"), site.folder.path("alien"))
        .unwrap();
    site.sender("in --machine-file alien", address).finish(1).is_error_with(&["did not make"]);

    site.sender("in --software other", address).finish(2).is_error_with(&["other software"]);

    site.folder.run("forest machine second.json", 0);
    site.sender("in --machine-file second.json", address).finish(0);
    let warnings = receiver.finish(0).err;
    assert!(
        ["2 levels", "same authority"].iter().all(|cause| warnings.contains(cause)),
        "{warnings}"
    );
    assert_eq!(site.folder.read("out"), "text");
}

#[test]
fn no_file_is_replaced_unasked_and_a_bad_one_is_named() {
    let site = Site::within(Folder::with("mine", "{\n  \"version\": 1,\n"), "");
    let refused = |line: &str, exit_code, parts: &[&str]| {
        let line = format!("forest {line}").replace("HERE", &site.authority.to_string());
        background(&site.folder, &line).finish(exit_code).is_error_with(parts);
    };
    refused("receive mine --authority HERE", 2, &["mine exists", "--force"]);
    refused("receive nowhere/out --authority HERE", 3, &["nowhere"]);
    refused("machine mine", 2, &["mine exists"]);
    refused("send missing --authority HERE", 2, &["cannot read missing"]);
    refused("send mine --machine-file mine --authority HERE", 2, &["mine", "line 3"]);
    refused("authority --listen 127.0.0.1:0", 2, &["another authority"]);
    assert_eq!(site.folder.read("mine"), "{\n  \"version\": 1,\n");
}

#[test]
fn the_flag_that_is_recommended_for_a_new_machine_is_one_that_a_node_takes() {
    let site = Site::within(Folder::with("in", "text"), "");
    let advice = site.folder.run("forest machine far.json", 0).out;
    let flag = &advice[advice.find("--").unwrap()..];
    site.pass(&format!("in {flag}"), "out");

    let manual = fs::read_to_string(crate::ours("docs/migration.md")).unwrap();
    assert!(manual.contains("`--machine-file`"));
}

/// NFS locks only a descriptor that can write, and Windows none that can only append.
#[test]
#[cfg(target_os = "linux")]
fn the_authoritys_lock_file_is_open_for_reading_and_writing() {
    use std::os::unix::fs::PermissionsExt;

    let folder = Folder::new();
    let mut authority = background(&folder, "forest authority --listen 127.0.0.1:0");
    super::announced(authority.0.stdout.as_mut().unwrap());
    let descriptors = fs::read_dir(format!("/proc/{}/fd", authority.0.id())).unwrap();
    let lock = descriptors
        .map(|entry| entry.unwrap().path())
        .find(|link| link.read_link().is_ok_and(|file| file.ends_with("authority.lock")));
    // The mode of a descriptor's link says how it was opened.
    let mode = lock.unwrap().symlink_metadata().unwrap().permissions().mode();
    assert_eq!(mode & 0o600, 0o600);
}
