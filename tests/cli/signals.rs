//! SIGINT, SIGTERM and SIGHUP.

use std::io::{BufRead, BufReader, Read, Write};
use std::process::Command;
use std::thread::sleep;
use std::time::{Duration, Instant};

use crate::forest::{LONGEST, Running, Site, background};
use crate::{BINARY, Folder};

pub(crate) const SIGNALS: [&str; 3] = ["INT", "TERM", "HUP"];

/// Runs a script of the shell in which `$0` is the process's id.
fn shell(process: &Running, script: &str) {
    let status = Command::new("sh").args(["-c", script]).arg(process.0.id().to_string()).status();
    assert!(status.unwrap().success());
}

pub(crate) fn send(process: &Running, signal: &str) {
    shell(process, &format!("kill -{signal} $0"));
}

/// Gives it far more of a trace than a pipe holds, so that it is at work. The pipe stays open.
fn feed(mut process: Running) -> Running {
    let trace = "0x40 W\n0x80 R\n".repeat(300_000);
    process.0.stdin.as_mut().unwrap().write_all(trace.as_bytes()).unwrap();
    process
}

fn wait_until(is_done: impl Fn() -> bool) {
    let started = Instant::now();
    while !is_done() {
        assert!(started.elapsed() < LONGEST);
        sleep(Duration::from_millis(1));
    }
}

#[test]
fn after_any_signal_a_replay_reports_what_it_played() {
    for signal in SIGNALS {
        let folder = Folder::new();
        let replay = feed(background(&folder, "replay - --json"));
        send(&replay, signal);
        let report = replay.finish(130).json();
        assert_eq!(report["complete"], false);
        assert!(report["trace"]["writes"].as_u64() > Some(100_000));
        assert_eq!(report["trace"]["writes"], report["runs"][0]["writes"]);
    }
}

#[test]
fn a_command_with_nothing_to_report_ends_at_any_signal_and_leaves_nothing() {
    for line in ["trace convert - --to csv -o out", "crash - --at 1 --dump d", "trace stats -"] {
        for signal in SIGNALS {
            let folder = Folder::new();
            let process = feed(background(&folder, line));
            send(&process, signal);
            assert_eq!(process.finish(130).out, "");
            assert!(folder.names().is_empty(), "{line}, {signal}");
        }
    }
}

#[test]
fn a_repeat_within_a_second_is_the_same_signal_and_a_later_one_ends_the_command() {
    let folder = Folder::with("t", "W 0x40\n".repeat(20_000));
    let mut replay =
        background(&folder, "replay t --emit csv:bus --emit nvmain:/dev/stderr --dump d");
    // Nobody reads the rest of this traffic, so the replay cannot stop in order.
    replay.0.stderr.as_mut().unwrap().read_exact(&mut [0]).unwrap();
    shell(&replay, "kill -INT $0; sleep 0.05; kill -INT $0");
    sleep(Duration::from_millis(1500));
    assert!(replay.0.try_wait().unwrap().is_none());

    send(&replay, "TERM");
    replay.finish(130);
    assert_eq!(folder.names(), ["t"]);
}

#[test]
fn a_hangup_is_ignored_under_nohup() {
    let mut nohup = Command::new("nohup");
    let mut replay = feed(Running::start(nohup.args([BINARY, "replay", "-", "--json"])));
    send(&replay, "HUP");
    replay = feed(replay);
    drop(replay.0.stdin.take());
    assert_eq!(replay.finish(0).json()["complete"], true);
}

#[test]
fn a_stopped_log_does_not_replace_a_whole_one() {
    let folder = Folder::new();
    folder.run("steps workload:random --limit 10 -o log", 0);
    let whole = folder.read("log");
    for signal in SIGNALS {
        let mut steps = background(&folder, "steps workload:random --limit 100k -o log");
        // It names the keys just before its first step.
        let mut notes = BufReader::new(steps.0.stderr.as_mut().unwrap()).lines();
        assert!(notes.any(|note| note.unwrap().contains("k_enc")));
        sleep(Duration::from_millis(100));
        send(&steps, signal);
        steps.finish(130);
        assert!(folder.read("log") == whole, "{signal}");
    }
    assert_eq!(folder.names(), ["log"]);
}

#[test]
fn a_stopped_replay_writes_its_outputs_only_where_they_replace_nothing() {
    let folder = Folder::new();
    let line = "replay - --emit csv:bus --html page --dump d --force";
    let stop = || {
        let replay = feed(background(&folder, line));
        send(&replay, "INT");
        replay.finish(130)
    };
    let outputs = || ["bus", "page", "d/memory.hex"].map(|name| folder.read(name));
    stop();
    let partial = outputs();

    crate::expect(folder.command(line).write_stdin("0x1000 W\n"), 0);
    let whole = outputs();
    assert!(whole != partial);
    assert_eq!(stop().err.matches("is left as it was").count(), 3);
    assert!(outputs() == whole);
}

#[test]
fn a_receiver_leaves_no_decrypted_data() {
    let site = Site::new();
    for signal in SIGNALS {
        let (receiver, address) = site.receiver("out");
        let mut sender = site.sender("-", address);
        // That is more than a sender takes before its receiver has stored some.
        sender.0.stdin.as_mut().unwrap().write_all(&vec![7; 48 << 20]).unwrap();
        send(&receiver, signal);
        receiver.finish(130);
        assert_eq!(site.folder.names(), ["sealmem-authority"], "{signal}");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_job_leaves_neither_its_throwaway_keys_nor_its_workers() {
    for signal in SIGNALS {
        let folder = Folder::new();
        let path = folder.path("").canonicalize().unwrap();
        let mut command = Command::new(BINARY);
        command.args("forest run pagerank -m 4 -r 4 --iterations 200".split(' '));
        let job = Running::start(command.current_dir(&path).env("TMPDIR", &path));
        wait_until(|| !folder.names().is_empty());
        send(&job, signal);
        job.finish(130);
        assert!(folder.names().is_empty(), "{signal}");

        let works_there = |process: std::io::Result<std::fs::DirEntry>| {
            process
                .and_then(|entry| entry.path().join("cwd").read_link())
                .is_ok_and(|cwd| cwd == path)
        };
        wait_until(|| !std::fs::read_dir("/proc").unwrap().any(works_there));
    }
}
