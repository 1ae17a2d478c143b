//! The memory that a large sweep takes.

use std::fs;

use serde_json::Value;

use crate::Folder;

const RUNS: usize = 3000;

#[test]
fn a_merge_does_not_hold_its_runs_in_memory() {
    let seeds: Vec<_> = (0..RUNS).collect();
    let plan = format!("traces = ['trace']\nschemes = ['sgx']\nvary.seed = {seeds:?}");
    let folder = Folder::with("plan", plan);
    folder.write("trace", "W 0x40\nR 0x40\n");
    // Only the first run is done, and its file stands in for the others.
    folder.run(&format!("sweep run plan --out out --shard 0/{RUNS}"), 0);
    let manifest: Value = serde_json::from_str(&folder.read("out/sweep.json")).unwrap();
    let file = |run: usize| {
        folder.path(&format!("out/runs/{}.json", manifest["runs"][run].as_str().unwrap()))
    };
    for run in 1..RUNS {
        fs::hard_link(file(0), file(run)).unwrap();
    }

    // The runs would take over 100 MiB together.
    let merge =
        |options: &str| folder.run_capped("-d 24000", &format!("sweep merge out {options}"), 0);
    assert!(merge("--html page.html").out.starts_with("3000 of 3000 runs"));
    assert_eq!(merge("--csv").out.lines().count(), RUNS + 1);
    assert_eq!(merge("--json").out.matches(r#""trace": "trace""#).count(), RUNS);
}

#[test]
fn a_plan_that_is_too_long_for_the_host_is_refused() {
    let seeds = "1,".repeat(1_000_000);
    let folder =
        Folder::with("plan", format!("traces = ['a']\nschemes = 'all'\nvary.seed = [{seeds}]"));
    folder.run_capped("-d 50000", "sweep run plan --out out", 2).is_error_with(&["so long a file"]);
}
