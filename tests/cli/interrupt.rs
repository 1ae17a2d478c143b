//! Ctrl-C.

use std::io::Write;
use std::process::{Child, Command, Output, Stdio};

use serde_json::Value;

use crate::{BINARY, Folder};

/// Runs a command on a pipe that stays open, and interrupts it once it has taken much of its input.
fn interrupt(folder: &Folder, line: &str) -> Output {
    let mut command = Command::new(BINARY);
    command.current_dir(folder.path("")).args(line.split(' '));
    let mut child: Child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut pipe = child.stdin.take().unwrap();
    pipe.write_all("0x40 W\n0x80 R\n".repeat(300_000).as_bytes()).unwrap();
    let kill = Command::new("sh").arg("-c").arg(format!("kill -INT {}", child.id())).status();
    assert!(kill.unwrap().success());
    child.wait_with_output().unwrap()
}

#[test]
fn an_interrupted_replay_reports_what_it_played() {
    let output = interrupt(&Folder::new(), "replay - --json");
    let report: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!((output.status.code(), report["complete"].as_bool()), (Some(130), Some(false)));
    assert!(report["trace"]["writes"].as_u64() > Some(100_000));
    assert_eq!(report["trace"]["writes"], report["runs"][0]["writes"]);
}

#[test]
fn an_interrupted_conversion_leaves_no_file() {
    let folder = Folder::new();
    assert_eq!(interrupt(&folder, "trace convert - --to csv -o out").status.code(), Some(130));
    assert_eq!(std::fs::read_dir(folder.path("")).unwrap().count(), 0);
}
