//! `replay`, `schemes` and `settings`.

mod comparison;

use std::process::Stdio;

use sealmem::{Backend, Scheme};
use serde_json::json;

use crate::{BINARY, Folder, expect, ours};

#[test]
fn the_readme_shows_what_its_first_command_prints() {
    let readme = std::fs::read_to_string(ours("README.md")).unwrap();
    let line = readme
        .lines()
        .find_map(|line| line.strip_prefix("cargo run --release --bin sealmem -- "))
        .unwrap();
    let printed = expect(Folder::new().command(line).current_dir(ours(".")), 0);
    let shown = readme.split("```text\n").nth(1).unwrap().split("```").next().unwrap();
    assert!(shown.lines().count() > 5);
    for line in shown.lines().filter(|line| !line.starts_with("host")) {
        assert!(
            printed.out.lines().any(|real| real == line),
            "`{line}` is not in:\n{}",
            printed.out
        );
    }
}

#[test]
fn json_has_the_keys_that_scripts_rely_on() {
    let folder = Folder::with("t", "0x40 W\n0x80 W\n0x40 R");
    let report = folder.run("replay t --machine sgx --timing off --json", 0).json();
    assert_eq!(report["schema"], 1);
    let trace = ["format", "records", "reads", "writes"].map(|key| report["trace"][key].clone());
    assert_eq!(json!(trace), json!(["ramulator-dram", 3, 1, 2]));
    assert!(report["host"]["backend"].is_string());
    assert!(report["host"]["seconds"].is_f64());
    let run = &report["runs"][0];
    let keys = ["scheme", "reads", "writes", "violations", "mismatches", "timing", "traffic"];
    assert_eq!(
        json!(keys.map(|key| run.get(key).unwrap())),
        json!(["sgx", 1, 2, 0, 0, null, {
            "data_reads": 1, "data_writes": 2, "mac_reads": 3, "mac_writes": 2,
            "tree_reads": 4, "tree_writes": 0, "region_reads": 0, "region_writes": 0,
        }])
    );
    let timing = &folder.run("replay t --json", 0).json()["runs"][0]["timing"];
    assert!(
        ["cycles", "mean_read_latency", "mean_write_latency"]
            .iter()
            .all(|key| timing[key].as_f64() > Some(0.0))
    );
    assert_eq!(run["config"]["memory"]["size"], 96 << 20);
    assert!(report["notes"].to_string().contains("dirty lines were flushed (1 of metadata)"));
}

#[test]
fn every_back_end_gives_the_same_report_and_the_same_memory() {
    let folder = Folder::new();
    let results = Backend::available().map(|backend| {
        let line = format!("replay workload:zipf --scheme all --limit 3k --size 1MiB --set metadata_cache.size=1KiB --json --dump {backend}");
        let mut report = expect(folder.command(&line).env(Backend::VARIABLE, backend.name()), 0).json();
        assert_eq!(report["host"].take()["backend"], backend.name());
        let dump = |scheme: &Scheme| ["memory.hex", "chip.json"].map(|file| folder.read(&format!("{backend}/{}/{file}", scheme.name())));
        (report, Scheme::all().iter().map(dump).collect::<Vec<_>>())
    });
    let results: Vec<_> = results.collect();
    assert!(results.iter().all(|result| *result == results[0]));
    let unknown = expect(folder.command("replay workload:zipf").env(Backend::VARIABLE, "gpu"), 2);
    unknown.is_error_with(&["SEALMEM_BACKEND", "portable"]);
}

#[test]
fn set_overrides_flags_which_override_the_file() {
    let folder = Folder::with("c.toml", "seed = 1\nlimit = 10\nwarmup = 5\n");
    let line = "replay workload:stride --set seed=3 --seed 2 --limit 20 --config c.toml --json";
    let report = folder.run(line, 0).json();
    let setup = ["seed", "limit", "warmup"].map(|key| report["setup"][key].clone());
    assert_eq!(
        (json!(setup), &report["trace"]["records"]),
        (json!([3, { "accesses": 20 }, { "accesses": 5 }]), &json!(25))
    );
}

#[test]
fn csv_has_a_row_for_each_scheme_and_a_pipe_is_read() {
    let printed =
        expect(Folder::new().command("replay - --scheme none,sgx --csv").write_stdin("LD 64\n"), 0);
    let rows: Vec<Vec<_>> = printed.out.lines().map(|row| row.split(',').collect()).collect();
    let column = rows[0].iter().position(|name| *name == "mac_reads").unwrap();
    assert_eq!(
        rows[1..].iter().map(|row| (row[0], row[column])).collect::<Vec<_>>(),
        [("none", "0"), ("sgx", "1")]
    );
}

#[test]
fn each_kind_of_failure_has_its_exit_code_and_remedy() {
    let folder = Folder::with("t", "0x1000 W\n0x40001000 R\n");
    for (line, code, parts) in [
        ("replay missing", 2, ["missing", "workload:NAME"]),
        ("replay .", 2, ["folder", "SOURCE"]),
        ("replay workload:rand", 2, ["`rand`", "workload:random"]),
        ("replay t --scheme sxg", 2, ["scheme", "did you mean `sgx`"]),
        ("replay t --set tree.level=6", 2, ["tree.level", "`tree.levels`"]),
        ("replay t --set tree.levels", 2, ["KEY=VALUE", "write it like"]),
        ("replay t --size 17TiB", 2, ["memory.size", "16TiB"]),
        ("replay t --config missing.toml", 2, ["missing.toml", "cannot read"]),
        ("replay t --size 1GiB --map identity", 2, ["t, line 2", "--map auto"]),
        ("replay t --format ramulator2-simpleo3", 2, ["t, line 1", "--format ramulator-dram"]),
        ("replay t --format ramulator", 2, ["--format", "ramulator-"]),
        ("replay t --json --csv", 2, ["--json", "--csv"]),
        (
            "replay t --max-memory 1GiB --set metadata_cache.size=256MiB",
            3,
            ["after 0 accesses", "smaller caches"],
        ),
        ("replay workload:random --max-memory 8MiB", 3, ["the figures so far", "--max-memory"]),
        ("replay t --dump t/inside", 3, ["cannot write", "inside"]),
    ] {
        folder.run(line, code).is_error_with(&parts);
    }
}

#[test]
fn a_closed_pipe_is_no_error() {
    for line in
        ["replay workload:zipf --limit 9", "trace convert workload:random --to csv", "vectors emit"]
    {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let mut command = std::process::Command::new(BINARY);
        let output =
            command.args(line.split(' ')).stdout(writer).stderr(Stdio::piped()).output().unwrap();
        assert_eq!(output.status.code(), Some(0), "{line}: {}", output.stderr.escape_ascii());
    }
}

#[test]
fn schemes_shows_the_papers_bounds_and_layout() {
    let text = Folder::new().run("schemes sgx", 0).out;
    for part in ["2^-13", "8.5 years", "2.3 million years", "7fc0000  192 KiB"] {
        assert!(text.contains(part), "no `{part}` in {text}");
    }
    let all = Folder::new().run("schemes --json", 0).json();
    let sgx = Scheme::all().iter().position(|scheme| scheme.name() == "sgx").unwrap();
    assert_eq!(
        (&all["schemes"][0]["bounds"], &all["schemes"][sgx]["bounds"]["tag_bits"]),
        (&json!(null), &json!(56))
    );
}

#[test]
fn the_manual_has_every_setting_machine_and_scheme() {
    let page = |name| std::fs::read_to_string(ours("docs").join(name)).unwrap();
    for command in ["settings", "machines"] {
        assert!(page("settings.md").contains(&Folder::new().run(command, 0).out), "{command}");
    }
    for scheme in Scheme::all() {
        assert!(page("schemes.md").contains(&format!("| `{}` |", scheme.name())));
        let text = Folder::new().run(&format!("schemes {}", scheme.name()), 0).out;
        assert_eq!(text.contains("UNSOUND"), scheme.name() == "hmt-paper");
    }
}
