//! `sealmem crash`.

use serde_json::Value;

use crate::{Folder, expect, ours};

const OUTCOMES: [&str; 6] =
    ["recovered", "false_alarm", "unrecoverable", "lost_write", "wrong_data", "pad_reuse"];

fn count(run: &Value, key: &str) -> u64 {
    run[key].as_u64().unwrap()
}

#[test]
fn scue_recovers_at_every_point_of_the_persistent_workloads_and_of_a_hammered_line() {
    let folder = Folder::with("hammer", "W 0x40\n".repeat(400));
    let workloads = ["array", "btree", "hash", "queue", "rbtree"]
        .map(|name| format!("workload:{name} --limit 600"));
    for source in workloads.into_iter().chain(["hammer".to_owned()]) {
        let line = format!("crash {source} --set metadata_cache.size=1KiB --json");
        let run = &folder.run(&line, 0).json()["runs"][0];
        assert_eq!((&run["scheme"], &run["recovered"]), (&"scue".into(), &run["points"]));
        assert!(count(run, "points") > 200, "{source}: {}", run["points"]);
        assert!(source != "hammer" || count(&run["phases"]["overflow"], "points") > 3 * 8);
    }
}

#[test]
fn the_outcomes_add_up_and_only_the_host_differs_between_threads() {
    let folder = Folder::new();
    let [one, two] = [1, 2].map(|jobs| {
        let line = format!("crash workload:queue --limit 300 --scheme all --points 50 --tamper --json --jobs {jobs}");
        let mut report = folder.run(&line, 1).json();
        assert!(report["host"].take()["seconds"].is_number());
        report
    });
    assert_eq!((&one, &one["schema"]), (&two, &1.into()));
    for run in one["runs"].as_array().unwrap() {
        assert_eq!(OUTCOMES.iter().map(|key| count(run, key)).sum::<u64>(), count(run, "points"));
    }
    let scue = one["runs"].as_array().unwrap().iter().find(|run| run["scheme"] == "scue").unwrap();
    assert_eq!((count(scue, "points"), &scue["first_failure"]), (50, &Value::Null));
    assert!(scue["recovery_cost"]["seconds"].as_f64().unwrap() > 1.0);
}

#[test]
fn the_first_failure_is_explained_with_a_command_that_gives_it_again() {
    let folder = Folder::with("t", "R 0\nW 0x40\nW 0x80\n");
    // Only scue has the setting, so then the command must keep that scheme.
    for (options, command) in [
        ("--size 1MiB", "crash t --scheme bmt-eager --size 1MiB --at 1"),
        (
            "--set tree.stop_loss=2",
            "crash t --scheme scue,bmt-eager --set tree.stop_loss=2 --at bmt-eager:1",
        ),
    ] {
        let text = folder.run(&format!("crash t --scheme scue,bmt-eager {options}"), 1).out;
        assert!(text.contains(&format!("\n  sealmem {command}\n")), "{text}");
        let words = text.replace('\n', " ");
        assert!(words.contains("at point 1, at record 2 of the trace"));
        assert!(words.contains("the root changes"));

        let runs = folder.run(&format!("{command} --json"), 1).json()["runs"].take();
        assert_eq!((runs.as_array().unwrap().len(), count(&runs[0], "false_alarm")), (1, 1));
        assert_eq!(runs[0]["first_failure"]["command"], format!("sealmem {command}"));
    }
}

#[test]
fn a_file_name_is_quoted_for_the_shell() {
    let folder = Folder::with("it's $1", "W 0\n");
    let text = expect(folder.command("crash --scheme sgx").arg("it's $1"), 1).out;
    assert!(text.contains(r"sealmem crash 'it'\''s $1' --scheme sgx --at 0"), "{text}");
}

#[test]
fn tampering_says_which_check_caught_it() {
    let text = Folder::with("t", "W 0\nW 0x1000\nW 0\n").run("crash t --tamper", 0).out;
    let table: Vec<Vec<_>> = text
        .lines()
        .skip_while(|line| !line.starts_with("tampering"))
        .take(4)
        .map(|line| line.split_whitespace().collect())
        .collect();
    assert_eq!(
        table[0].join(" "),
        "tampering attempts by leaf MAC by data MAC by root harmless MISSED"
    );
    for (row, (attack, column)) in
        table[1..].iter().zip([("roll-forward", 3), ("roll-back", 5), ("both", 3)])
    {
        assert_eq!((row[1], row[2]), (attack, row[column]));
    }
}

#[test]
fn a_run_that_fails_with_no_crash_fails_the_sweep() {
    let folder = Folder::with("t", "W 0\n".repeat(5));
    let run = &folder.run("crash t --set counters.format=mono:8x2 --json", 1).json()["runs"][0];
    assert_eq!((&run["halt"]["record"], &run["recovered"]), (&4.into(), &run["points"]));
    assert!(run["halt"]["explanation"].as_str().unwrap().contains("exhausted"));
}

#[test]
fn bad_usage_is_refused_with_the_remedy() {
    let folder = Folder::with("t", "W 0\n");
    for (options, code, parts) in [
        ("--points 0", 2, &["at least 1"][..]),
        ("--points 0.0k", 2, &["at least 1"]),
        ("--points some", 2, &["write all, or a count"]),
        ("--at x", 2, &["write it like 120"]),
        ("--at 99", 2, &["--at", "the points 0 to"]),
        ("--at 1.999", 2, &["has 1.1 to 1."]),
        ("--at sgx:1", 2, &["add it to --scheme"]),
        ("--dump d", 2, &["--at"]),
        ("--max-memory 64MiB --set metadata_cache.size=256MiB", 3, &["after 0 requests"]),
        ("--max-memory 1KiB", 3, &["--max-memory"]),
    ] {
        folder.run(&format!("crash t {options}"), code).is_error_with(parts);
    }
    assert!(Folder::with("t", "R 0\n").run("crash t", 0).err.contains("no write reaches memory"));
}

#[test]
fn the_manual_shows_what_its_first_command_prints() {
    let manual = std::fs::read_to_string(ours("docs/crashes.md")).unwrap();
    let command = manual.lines().find_map(|line| line.strip_prefix("sealmem ")).unwrap();
    let report = Folder::new().run(command, 1).out;
    assert!(manual.contains(&format!("```text\n{}\n```", report.split("\n\n").nth(1).unwrap())));
}
