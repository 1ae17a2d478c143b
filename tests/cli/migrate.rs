//! `sealmem migrate`, with each end a process of its own.

#[cfg(unix)]
mod chaos;

use std::net::SocketAddr;

use serde_json::{Value, json};

use crate::Folder;
use crate::forest::{Running, Site, announced, background};

const METHODS: [&str; 4] = ["stop-and-copy", "post-copy", "root-handoff", "pre-copy"];

fn destination(site: &Site, flags: &str) -> (Running, SocketAddr) {
    let line =
        format!("migrate destination --listen 127.0.0.1:0 --authority {} {flags}", site.authority);
    let mut process = background(&site.folder, &line);
    let address = announced(process.0.stderr.as_mut().unwrap());
    (process, address)
}

fn source(site: &Site, to: SocketAddr, flags: &str) -> Running {
    background(
        &site.folder,
        &format!("migrate source --to {to} --authority {} {flags}", site.authority),
    )
}

#[test]
fn every_workload_under_every_method_and_tracker_has_the_result_of_an_unmigrated_run() {
    let (trackers, count) =
        if cfg!(target_os = "linux") { ("access,fault", 5) } else { ("access", 4) };
    for workload in ["bfs", "btree", "hashjoin", "kv", "crypto", "pagerank", "svm"] {
        let line = format!(
            "migrate bench --workload {workload} --heap 9MiB --tracker {trackers} --rounds 1 --json"
        );
        let report = Folder::new().run(&line, 0).json();
        let rows = report["rows"].as_array().unwrap();
        let column = |key: &str| {
            Value::from_iter(
                rows.iter().filter(|row| row["tracker"] == "access").map(|row| row[key].clone()),
            )
        };
        assert_eq!((column("method"), rows.len()), (json!(METHODS), count));
        for row in rows {
            assert_eq!(
                (&row["result_matches"], &row["heap_bytes"]),
                (&json!(true), &json!(9 << 20))
            );
            assert!(row["sent_bytes"].as_u64() > Some(8 << 20));
            assert!(row["downtime_seconds"].as_f64() > Some(0.0));
            assert!(row["longest_gap_seconds"].as_f64() >= row["downtime_seconds"].as_f64());
            assert!(row["lost_work_seconds"].is_f64());
            assert!(
                row["throughput"]["operations"]
                    .as_array()
                    .unwrap()
                    .iter()
                    .any(|count| count.as_u64() > Some(0))
            );
        }
    }
}

#[test]
fn the_benchmark_draws_its_throughput_and_runs_over_a_shaped_link() {
    let line = "migrate bench --heap 1MiB,2MiB --method post-copy --commit 0 --bandwidth 1Gbit --delay 1ms --rounds 1";
    let printed = Folder::new().run(line, 0).out;
    assert_eq!(
        (printed.matches(" yes\n").count(), printed.matches('█').count() >= 2),
        (2, true),
        "{printed}"
    );
}

#[test]
fn two_commands_move_a_workload_and_the_result_is_the_same_by_each_method() {
    let site = Site::new();
    let results = METHODS.map(|method| {
        let (destination, address) = destination(&site, "--check");
        let flags = format!(
            "--method {method} --workload hashjoin --heap 4MiB --operations 9000 --after 10"
        );
        assert!(source(&site, address, &flags).finish(0).out.contains("wiped here"));
        let printed = destination.finish(0).out;
        assert!(
            printed
                .ends_with("after 9,000 operations\na run with no migration has the same result\n"),
            "{printed}"
        );
        printed.lines().nth(2).unwrap().to_owned()
    });
    assert!(results.iter().all(|result| *result == results[0]));
}

#[test]
#[cfg(unix)]
fn a_source_that_is_interrupted_finishes_its_workload() {
    let site = Site::new();
    for signal in crate::signals::SIGNALS {
        let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let running = source(&site, silent.local_addr().unwrap(), "--heap 1MiB --operations 1100");
        let _call = silent.accept().unwrap();
        crate::signals::send(&running, signal);
        let printed = running.finish(130);
        assert!(printed.out.ends_with("after 1,100 operations\n"), "{}", printed.out);
        assert!(
            printed.err.contains("did not leave: the migration was cancelled"),
            "{}",
            printed.err
        );
        assert_eq!(printed.err.matches("error:").count(), 1, "{}", printed.err);
    }
}

#[test]
fn mistakes_are_named() {
    let site = Site::new();
    let (running, address) = destination(&site, "--tracker fault");
    let refused = |flags: &str, exit_code, cause| {
        let printed = source(&site, address, &format!("--heap 1MiB --operations 10 {flags}"))
            .finish(exit_code);
        assert!(printed.out.starts_with("result"), "{}", printed.err);
        assert!(printed.err.contains(cause), "{}", printed.err);
    };
    refused("", 3, "is for post-copy");
    let other = site.folder.run("forest machine other.json", 0).out;
    let id = site.folder.run("forest machine --id other.json", 0).out;
    assert!(other.contains(id.trim()));
    refused(&format!("--peer-machine {id}"), 1, "not one that was pinned");
    site.folder.run(&format!("forest revoke {id}"), 0);
    source(&site, address, "--machine-file other.json").finish(1).is_error_with(&["revoked"]);
    drop(running);
    site.folder.run("migrate bench --heap 500TiB", 3).is_error_with(&["memory for a --heap"]);
    for (line, cause) in [
        ("bench --heap 4KiB", "1MiB to 64GiB"),
        ("bench --tracker fault --method pre-copy", "for post-copy"),
        ("bench --bandwidth 0Mbit", "at least 1Mbit"),
        ("bench --bandwidth 10MBps", "bits a second"),
    ] {
        assert!(site.folder.run(&format!("migrate {line}"), 2).err.contains(cause), "{line}");
    }
}
