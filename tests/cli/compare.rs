//! `sealmem compare`, and the groups of schemes.

use sealmem::Scheme;
use serde_json::Value;

use crate::{Folder, ours};

const SMALL: &str = "workload:zipf --limit 2k --llc off --size 16MiB --cases 30";

fn names(report: &Value) -> Vec<&str> {
    report["runs"].as_array().unwrap().iter().map(|run| run["scheme"].as_str().unwrap()).collect()
}

#[test]
fn it_has_the_costs_of_a_replay_and_the_verdicts_of_the_oracle() {
    let folder = Folder::new();
    let report = folder.run(&format!("compare {SMALL} --scheme tdx,osiris --json"), 0).json();
    let replay = "replay workload:zipf --limit 2k --llc off --size 16MiB --scheme tdx,osiris --recovery --json";
    let replayed = folder.run(replay, 0).json();
    for (run, (group, replay)) in
        [("counterless", "broken"), ("persistent", "holds")].iter().enumerate()
    {
        let compared = &report["runs"][run];
        assert_eq!([&compared["group"], &compared["properties"]["replay"]], [group, replay]);
        for key in ["traffic", "timing", "recovery_seconds"] {
            assert_eq!(compared[key], replayed["runs"][run][key], "{key}");
        }
    }
}

#[test]
fn a_claim_that_fails_is_in_capitals_and_the_heading_says_what_was_run() {
    let line = format!("compare {SMALL} --scheme star --set star.restore_to=memory --markdown");
    let printed = Folder::new().run(&line, 1).out;
    assert!(printed.starts_with("    trace    workload:zipf"), "{printed}");
    assert!(printed.contains("| star (UNSOUND"), "{printed}");
    assert!(printed.contains("| NO |"), "{printed}");
    Folder::new().run(&format!("compare {SMALL} --timing off"), 2).is_error_with(&["timing model"]);
}

#[test]
fn a_group_stands_for_its_schemes_and_the_manual_lists_them() {
    let line = "replay workload:zipf --limit 100 --scheme sgx,counterless,tdx --json";
    assert_eq!(names(&Folder::new().run(line, 0).json()), ["sgx", "xts", "tdx"]);

    let [groups, comparison] = ["docs/schemes.md", "docs/comparison.md"]
        .map(|page| std::fs::read_to_string(ours(page)).unwrap());
    for scheme in Scheme::all() {
        let name = scheme.name();
        let group = format!("| `{}` |", scheme.purpose().name());
        let row = groups.lines().find(|line| line.starts_with(&group)).unwrap();
        assert!(row.contains(&format!("`{name}`")), "{name}");
        assert_eq!(
            comparison.contains(&format!("| {name} |")),
            scheme.weakness().is_none(),
            "{name}"
        );
    }
}

#[test]
fn each_persistent_scheme_recovers_at_every_point_of_each_persistent_program() {
    for program in ["array", "queue", "hash", "btree", "rbtree"] {
        let line = format!("crash workload:{program} --limit 500 --scheme persistent --json");
        let report = Folder::new().run(&line, 0).json();
        assert_eq!(names(&report).len(), 8);
        for run in report["runs"].as_array().unwrap() {
            assert!(run["points"].as_u64() > Some(20), "{program}: {run}");
            assert_eq!(run["recovered"], run["points"]);
        }
    }
}

#[test]
fn a_crash_that_wipes_a_volatile_region_says_so() {
    let folder = Folder::new();
    let line = "crash workload:random --limit 40 --size 2MiB --scheme triad";
    assert!(!folder.run(line, 0).out.contains("wipes"));
    let line = format!("{line} --set triad.persistent_percent=25");
    let notes = folder.run(&format!("{line} --json"), 0).json()["notes"].to_string();
    assert!(notes.contains("wipes the volatile data at 0x80000 to 0x1fffff"), "{notes}");
    folder.run(&format!("{line} --at 5 --dump dump"), 0);
    assert!(folder.run("recover dump", 0).err.contains("wiped the volatile data at 0x80000"));
}
