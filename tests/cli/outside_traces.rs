//! Real traces from other tools, which are not ours to commit.
//!
//! These tests need `SEALMEM_TRACES` to name a folder with a subfolder for each format, and an
//! `expected.json` that maps each file's path to the counts of an independent reader.

use std::path::PathBuf;

use sealmem::Backend;
use sealmem::trace::Format;
use serde_json::{Map, Value};

use crate::{Folder, Printed, expect};

fn root() -> PathBuf {
    std::env::var_os("SEALMEM_TRACES").expect("SEALMEM_TRACES names the traces' folder").into()
}

#[track_caller]
fn run(line: &str, trace: &str, exit_code: i32) -> Printed {
    expect(Folder::new().command(line).arg(root().join(trace)), exit_code)
}

/// Each trace, its format, and its counts.
fn traces() -> Vec<(String, Format, Value)> {
    let text = std::fs::read_to_string(root().join("expected.json")).unwrap();
    let all: Map<String, Value> = serde_json::from_str(&text).unwrap();
    assert!(!all.is_empty());
    let format_of = |path: &str| Format::named(path.split('/').next().unwrap()).unwrap();
    all.into_iter().map(|(path, counts)| (path.clone(), format_of(&path), counts)).collect()
}

#[test]
#[ignore = "needs SEALMEM_TRACES"]
fn each_trace_is_counted_rightly() {
    for (path, format, counts) in traces() {
        let stats = run("trace stats --json", &path, 0).json();
        let detected =
            if format == Format::Ramulator2SimpleO3 { Format::RamulatorCpu } else { format };
        assert_eq!(stats["format"], detected.name(), "{path}");
        // That reader counts Dinero's miscellaneous reads as `other`, and leaves out their lines.
        if matches!(format, Format::DineroDin | Format::DineroXdin) {
            let reads = |it: &Value| it["reads"].as_u64().unwrap() + it["other"].as_u64().unwrap();
            let totals = |it: &Value| (reads(it), it["writes"].clone(), it["ifetches"].clone());
            assert_eq!(totals(&stats), totals(&counts), "{path}");
            continue;
        }
        for (key, count) in counts.as_object().unwrap() {
            assert_eq!(stats[key], *count, "{key} of {path}");
        }
    }
}

#[test]
#[ignore = "needs SEALMEM_TRACES"]
fn each_trace_replays_with_no_violation_and_no_mismatch_alike_on_any_threads_and_back_end() {
    // Each kind of cipher, MAC and tree is among these.
    const SOME: &str = "sgx,hmt,scue,synergy,tdx";
    for (path, _, counts) in traces() {
        // With no cache, every fetch of a long CPU-level trace would reach the schemes.
        for (schemes, options) in [
            ("all", ""),
            (SOME, "--llc off --limit 20k"),
            (SOME, "--llc 64KiB --machine sgx --size 384MiB"),
        ] {
            let replay = |jobs: &str, backend: &str| {
                let mut command = Folder::new()
                    .command(&format!("replay --scheme {schemes} --json --jobs {jobs} {options}"));
                command.current_dir(root()).arg(&path).env(Backend::VARIABLE, backend);
                let mut report = expect(&mut command, 0).json();
                report["host"].take();
                report
            };
            let report = replay("2", "");
            if options.contains("--limit") {
                assert_eq!(report, replay("1", "portable"), "{path}");
            }
            assert!(
                options.contains("--limit") || report["trace"]["writes"] == counts["writes"],
                "{path}"
            );
            for run in report["runs"].as_array().unwrap() {
                assert!(run["violations"] == 0, "{path} {options}");
                assert!(run["mismatches"] == 0, "{path} {options}");
            }
        }
    }
}

#[test]
#[ignore = "needs SEALMEM_TRACES"]
fn lookalikes_are_read_rightly_or_refused_with_their_cause() {
    for (file, format, records, max_addr) in [
        ("op_hexaddr.trace", "sealmem", 1900, None),
        ("gap_op_decimal.trace", "usimm-decimal", 906, None),
        ("pin_with_tid.out", "pinatrace", 618, None),
        ("rtsim_three_fields.nvt", "nvmain", 11, Some(0x4000)),
    ] {
        let stats = run("trace stats --json", &format!("lookalikes/{file}"), 0).json();
        assert!(stats["format"] == format, "{stats}");
        assert!(stats["records"] == records, "{stats}");
        assert!(max_addr.is_none_or(|address| stats["max_addr"] == address), "{stats}");
    }
    run("trace stats", "lookalikes/lfs_pointer.stl", 2).is_error_with(&["git lfs pull"]);
}

#[test]
#[ignore = "needs SEALMEM_TRACES"]
fn scue_recovers_at_a_sample_of_points_of_each_trace() {
    let options =
        "--llc 4KiB --limit 5k --points 40 --set metadata_cache.size=2KiB --tamper --json";
    let points = traces().into_iter().map(|(path, ..)| {
        let report = run(&format!("crash --scheme scue,bmt-persist {options}"), &path, 0).json();
        report["runs"][0]["recovered"].as_u64().unwrap()
    });
    assert!(points.sum::<u64>() > 500);
}
