//! `sealmem sweep`.

mod figures;
#[cfg(target_os = "linux")]
mod growth;
mod staleness;

use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{fs, thread};

use serde_json::Value;

use crate::{BINARY, Folder, expect, ours};

const PLAN: &str = r#"
traces = ["traces", { path = "workload:zipf", weight = 6 }]
schemes = ["none", "hmt", "scue"]

[settings]
limit = "40k"
tree.stop_loss = 8

[vary]
metadata_cache.size = ["2KiB", "8KiB", "32KiB"]
"#;

fn laid_out() -> Folder {
    let folder = Folder::with("plan", PLAN);
    fs::create_dir(folder.path("traces")).unwrap();
    folder.run("trace convert workload:random --set limit=20k --to dramsim3 -o traces/a.gz", 0);
    folder.write("traces/b", "W 0x40\nR 0x40\nR 0x100000\n");
    folder
}

fn saved(folder: &Folder, out: &str) -> usize {
    let files = fs::read_dir(folder.path(out).join("runs")).into_iter().flatten().flatten();
    files
        .filter(|file| file.path().extension().is_some_and(|extension| extension == "json"))
        .count()
}

#[test]
fn killed_and_resumed_or_in_shards_it_merges_as_one_whole_run_does() {
    let folder = laid_out();
    assert!(folder.run("sweep run plan --out whole", 0).out.starts_with("27 runs: 27 done."));
    let merged = |out: &str| {
        ["--json", "--csv", ""]
            .map(|format| folder.run(&format!("sweep merge {out} {format}"), 0).out)
    };
    let whole = merged("whole");

    let mut command = Command::new(BINARY);
    command.current_dir(folder.path("")).args("sweep run plan --out killed --jobs 1".split(' '));
    let mut child = command.stdout(Stdio::null()).spawn().unwrap();
    let started = Instant::now();
    while saved(&folder, "killed") < 5 && started.elapsed() < Duration::from_secs(120) {
        thread::sleep(Duration::from_millis(1));
    }
    child.kill().and_then(|()| child.wait()).unwrap();
    let before = saved(&folder, "killed");
    assert_eq!(
        folder.run("sweep merge killed --json", 1).json()["missing"].as_array().unwrap().len(),
        27 - before
    );
    let resumed = folder.run("sweep run plan --out killed", 0).out;
    assert!(resumed.contains(&format!("{} done, {before} kept", 27 - before)), "{resumed}");
    assert_eq!(merged("killed"), whole);

    for (shard, out) in [("0/3", "shards"), ("1/3", "shards"), ("2/3", "apart")] {
        assert!(
            folder
                .run(&format!("sweep run plan --out {out} --shard {shard}"), 0)
                .out
                .starts_with("9 runs: 9 done.")
        );
    }
    assert!(
        folder
            .run("sweep merge shards", 1)
            .out
            .contains("MISSING: scue on traces/a.gz, metadata_cache.size=2KiB")
    );
    assert_eq!(merged("shards apart"), whole);
    assert!(
        folder.run("sweep run plan --out shards --shard 3/3", 0).out.contains("0 done, 9 kept")
    );
}

#[test]
fn a_result_is_a_replays_and_a_mean_is_weighted_and_geometric() {
    let folder = laid_out();
    folder.write("plan", PLAN.replace("40k", "2k"));
    folder.run("sweep run plan --out out", 0);
    let merged = folder.run("sweep merge out --baseline hmt --json", 0).json();
    let cycles = |source: &str| {
        let runs = &folder.run(&format!("replay {source} --scheme hmt,scue --limit 2k --set tree.stop_loss=8 --set metadata_cache.size=8KiB --json"), 0).json()["runs"];
        [0, 1].map(|run| runs[run]["timing"]["cycles"].as_f64().unwrap())
    };
    let [a, b, zipf] = ["traces/a.gz", "traces/b", "workload:zipf"].map(cycles);
    assert_eq!(merged["runs"][5]["timing"]["cycles"], a[1]);
    let expected = (a[1] / a[0] * b[1] / b[0] * (zipf[1] / zipf[0]).powi(6)).powf(1.0 / 8.0);
    assert!((merged["means"][5]["relative"]["cycles"].as_f64().unwrap() - expected).abs() < 1e-12);
}

#[test]
fn only_what_has_changed_or_is_damaged_is_run_again() {
    let folder = laid_out();
    let plan = PLAN.replace("40k", "500");
    let run = |options: &str| folder.run(&format!("sweep run plan --out out {options}"), 0).out;
    folder.write("plan", &plan);
    run("");
    folder
        .write("plan", plan.replace("\"32KiB\"", "\"64KiB\"").replace("weight = 6", "weight = 2"));
    assert!(run("").contains("9 done, 18 kept"));
    folder.write("plan", plan.replace("stop_loss = 8", "stop_loss = 2"));
    assert!(run("").contains("27 done."));
    folder.write("plan", &plan);
    assert!(run("").contains("0 done, 27 kept"));

    // The same length and the same time, but another content.
    let time = fs::metadata(folder.path("traces/b")).unwrap().modified().unwrap();
    folder.write("traces/b", "W 0x80\nR 0x40\nR 0x100000\n");
    fs::File::open(folder.path("traces/b")).unwrap().set_modified(time).unwrap();
    assert!(run("--shard 1/3").contains("3 done, 3 of those because a trace"));
    assert!(folder.run("sweep merge out", 1).out.contains("its trace has changed"));
    assert!(run("").contains("6 done"));

    let manifest: Value = serde_json::from_str(&folder.read("out/sweep.json")).unwrap();
    let first = format!("out/runs/{}.json", manifest["runs"][0].as_str().unwrap());
    folder.write(&first, &folder.read(&first)[..100]);
    assert!(run("").contains("1 done, 26 kept"));
    folder.write(&first, r#"{"version": 3}"#);
    folder.run("sweep run plan --out out", 2).is_error_with(&["not 3; a newer one may"]);
}

#[test]
fn a_bad_trace_fails_only_its_own_runs_and_is_left_out_of_the_means() {
    let folder =
        Folder::with("plan", "traces = ['bad', 'absent', 'good']\nschemes = ['none', 'sgx']");
    folder.write("bad", "R 0x40\nR what\n");
    folder.write("good", "R 0x40\nW 0x40\n");
    let run = folder.run("sweep run plan --out out", 2);
    assert!(run.out.contains("2 done, 4 failed"));
    assert!(run.err.contains("bad, line 2"));
    assert!(run.err.contains("absent"));
    let merged = folder.run("sweep merge out --json", 1).json();
    assert!(merged["missing"][0]["reason"].as_str().unwrap().contains("bad, line 2"));
    // Of `good` alone: nine lines for its cold read and three for its write, over two.
    assert_eq!(merged["means"][1]["relative"]["traffic"], 6.0);
    assert!(merged["notes"][1].as_str().unwrap().contains("LEAVE OUT 2 of the 3 traces"));
    ["bad", "absent"].into_iter().for_each(|name| folder.write(name, "R 0x80\n"));
    assert!(folder.run("sweep run plan --out out", 0).out.contains("4 done, 2 kept"));
}

#[test]
fn a_name_changes_no_figure_and_a_trace_out_of_reach_or_a_tight_budget_costs_no_result() {
    let folder = Folder::with(
        "plan",
        "traces = ['t.rstl', { path = 't.rstl', name = 'other' }]\nschemes = ['none']",
    );
    folder.write("t.rstl", "900: read 0x40\n900: read 0x80\n900: write 0x80\n");
    folder.run("sweep run plan --out out --max-memory 1", 3);
    folder.run("sweep run plan --out out", 0);
    let merged = folder.run("sweep merge out --json", 0).json();
    assert_eq!(merged["runs"][0]["timing"], merged["runs"][1]["timing"]);

    // The error is saved as it would be by a process that began before the results were there.
    fs::remove_file(folder.path("t.rstl")).unwrap();
    folder.run("sweep run plan --out out", 2);
    assert_eq!(fs::read_dir(folder.path("out/errors")).unwrap().count(), 2);
    assert_eq!(folder.run("sweep merge out --json", 0).json(), merged);
}

#[test]
fn a_bad_plan_is_refused_by_its_line_before_anything_runs() {
    let start = "traces = ['workload:zipf']\nschemes = ['sgx']\n";
    for (plan, parts) in [
        (format!("{start}limit = 5"), ["line 3", "[settings]"]),
        (format!("{start}baseline = 'hmt'"), ["line 3", "not in `schemes`"]),
        (format!("{start}[vary]\nseed = [1,\n'x']"), ["line 5", "not a count"]),
        (format!("{start}[vary]\nseed = 1"), ["line 4", "a list"]),
        (format!("{start}[vary]\nsead = [1]"), ["line 4", "did you mean `seed`"]),
        (format!("{start}settings.seed = 1\nvary.seed = [2]"), ["line 4", "twice"]),
        (format!("{start}vary.tree.stop_loss = [2]"), ["line 3", "means nothing to sgx"]),
        (format!("{start}vary.jobs = [1, 2]"), ["line 3", "changes no result"]),
        (format!("version = 2\n{start}"), ["line 1", "newer"]),
        ("schemes = 'all'\ntraces = ['*.xz']".to_owned(), ["line 2", "matches no file"]),
        ("schemes = 'all'\ntraces = ['a', 'a']".to_owned(), ["line 2", "twice"]),
        (
            "schemes = 'all'\ntraces = [{ path = 'a', weight = 0 }]".to_owned(),
            ["line 2", "above 0"],
        ),
        (
            "schemes = 'all'\ntraces = [{ path = 'a', benchmark = true }]".to_owned(),
            ["line 2", "a name in quotes"],
        ),
        ("schemes = ['sgx']".to_owned(), ["plan", "no `traces`"]),
    ] {
        let folder = Folder::with("plan", plan);
        folder.run("sweep run plan --out out", 2).is_error_with(&parts);
        assert!(!folder.path("out").exists());
    }
    Folder::new().run("sweep merge .", 2).is_error_with(&["sweep.json", "sweep run"]);
}

#[cfg(unix)]
#[test]
fn the_tasks_of_the_batch_script_do_the_example_plan_between_them() {
    let folder = Folder::new();
    folder.write("it's.toml", folder.run("sweep example", 0).out.replace("500k", "2k"));
    let script = folder.run("sweep slurm it's.toml --out $out --shards 2", 0).out;
    assert!(script.contains("#SBATCH --array=1-2\n"));
    let run = |task| {
        let mut shell = assert_cmd::Command::new("sh");
        shell
            .current_dir("/")
            .env("SLURM_ARRAY_TASK_ID", task)
            .write_stdin(&*script)
            .assert()
            .success();
    };
    thread::scope(|scope| _ = ["1", "2"].map(|task| scope.spawn(move || run(task))));
    assert_eq!(
        folder.run("sweep merge $out --json", 0).json()["runs"].as_array().unwrap().len(),
        60
    );
}

#[test]
fn a_batch_script_keeps_within_slurms_largest_array() {
    let seeds: Vec<_> = (0..1500).collect();
    let plan = format!("traces = ['workload:zipf']\nschemes = ['none']\nvary.seed = {seeds:?}");
    let folder = Folder::with("plan", plan);
    let printed = folder.run("sweep slurm plan --out out --shards 1200", 0);
    assert!(printed.out.contains("#SBATCH --array=1-1000\n"));
    assert!(printed.out.contains("$SLURM_ARRAY_TASK_ID/1000"));
    assert!(printed.err.contains("--max-array-size"));

    let raised = folder.run("sweep slurm plan --out out --shards 1200 --max-array-size 1201", 0);
    assert!(raised.out.contains("#SBATCH --array=1-1200\n"));
    assert_eq!(raised.err, "");
}

#[test]
fn a_sweep_of_version_2_merges_as_it_did() {
    let fixture = ours("tests/fixtures/sweep-2");
    let mut merge = Folder::new().command("sweep merge results --json");
    let merged = expect(merge.current_dir(&fixture), 0).json();
    let stored = fs::read_to_string(fixture.join("merged.json")).unwrap();
    let stored: Value = serde_json::from_str(&stored).unwrap();
    for list in ["means", "benchmarks", "runs"] {
        let ratios = |merge: &Value| -> Vec<Value> {
            merge[list].as_array().unwrap().iter().map(|item| item["relative"].clone()).collect()
        };
        let mut expected = ratios(&stored);
        for relative in &mut expected {
            // Those runs have neither figure.
            relative["energy"] = Value::Null;
            relative["weighted_speedup"] = Value::Null;
        }
        assert_eq!(ratios(&merged), expected, "{list}");
    }
}
