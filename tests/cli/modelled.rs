//! Where the time went, energy, wear, recovery and the time series, in each of a replay's outputs.

use crate::{Folder, ours};

const PCM: &str = "replay workload:hash --limit 3000 --machine pcm --scheme none,sit-lazy,scue";

#[test]
fn each_figure_is_in_the_table_the_json_the_csv_and_the_charts() {
    let folder = Folder::new();
    let table = folder.run(&format!("{PCM} --recovery --html page.html"), 0).out;
    for heading in ["time spent on", "energy and wear", "lifetime", "recovery"] {
        assert!(table.contains(heading), "{heading}");
    }
    let page = folder.read("page.html");
    for chart in
        ["Where the time went", "Slowdown over time", "Energy", "Wear", "Lifetime", "Recovery time"]
    {
        assert!(page.contains(&format!("aria-label=\"{chart}\"")), "{chart}");
    }

    let json = folder.run(&format!("{PCM} --recovery --json"), 0).json();
    let scue = &json["runs"][2];
    let csv = folder.run(&format!("{PCM} --recovery --csv"), 0).out;
    let lines: Vec<_> = csv.lines().collect();
    for (column, pointer) in [
        ("cycles_macs", "/timing/breakdown/macs"),
        ("joules_writes", "/energy/writes"),
        ("max_line_writes", "/wear/most_written/0/writes"),
        ("lifetime_seconds", "/wear/lifetime_seconds"),
        ("recovery_seconds", "/recovery_seconds"),
        ("weighted_speedup", "/timing/weighted_speedup"),
    ] {
        // From the right, since a cell further left has commas.
        let place = lines[0].rsplit(',').position(|name| name == column).unwrap();
        let cell: f64 = lines[3].rsplit(',').nth(place).unwrap().parse().unwrap();
        assert!(cell > 0.0, "{column}");
        assert_eq!(Some(cell), scue.pointer(pointer).unwrap().as_f64(), "{column}");
    }
    assert!(json["runs"][1]["recovery_seconds"].is_null());
}

#[test]
fn a_series_replaces_only_a_series_and_needs_timing() {
    let folder = Folder::with("notes.csv", "mine\n");
    folder.run(&format!("{PCM} --series notes.csv"), 2).is_error_with(&["--force"]);
    assert_eq!(folder.read("notes.csv"), "mine\n");
    for _ in 0..2 {
        folder.run(&format!("{PCM} --series series.csv --set series=4"), 0);
    }
    let series = folder.read("series.csv");
    assert!(series.starts_with("scheme,requests,cycles,slowdown,"));
    assert!((3..=4).contains(&series.lines().filter(|line| line.starts_with("scue,")).count()));
    folder
        .run(&format!("{PCM} --series series.csv --timing off"), 2)
        .is_error_with(&["--timing off"]);
}

#[test]
fn a_sweep_compares_energy_and_recovery() {
    let plan = "version = 1\ntraces = ['workload:hash']\nschemes = ['none', 'scue']\n\
                [settings]\nlimit = 2000\nrecovery = true\n[vary]\nmemory.size = ['1GiB', '4GiB']\n";
    let folder = Folder::with("plan.toml", plan);
    folder.run("sweep run plan.toml --out results", 0);
    assert!(folder.run("sweep merge results --html page.html", 0).out.contains("worst recovery"));
    assert!(folder.read("page.html").contains("aria-label=\"Recovery time by memory.size\""));
    let merged = folder.run("sweep merge results --json", 0).json();
    let [small, large] =
        [1, 3].map(|row| merged["means"][row]["worst_recovery_seconds"].as_f64().unwrap());
    assert!((large / small - 4.0).abs() < 0.01);
    assert!(merged["means"][1]["relative"]["energy"].as_f64().unwrap() > 1.0);
}

#[test]
fn a_trace_that_was_converted_behind_a_cache_replays_as_it_would_through_one() {
    let folder = Folder::new();
    std::fs::copy(ours("examples/sort.lackey.xz"), folder.path("sort.xz")).unwrap();
    folder.run("trace convert sort.xz --llc 32KiB --to ramulator-cpu -o misses", 0);
    let [direct, converted] = ["sort.xz --llc 32KiB", "misses"]
        .map(|source| folder.run(&format!("replay {source} --json"), 0).json()["runs"][0].take());
    assert_eq!(converted["traffic"], direct["traffic"]);
    let cycles = |run: &serde_json::Value| run["timing"]["cycles"].as_f64().unwrap();
    assert!((cycles(&converted) / cycles(&direct) - 1.0).abs() < 0.01);
    folder.run("trace convert sort.xz --llc 1000000 --to csv", 2).is_error_with(&["--llc", "try"]);
}

#[test]
fn the_first_example_is_warm_and_does_not_depend_on_the_memorys_size() {
    let folder = Folder::new();
    std::fs::copy(ours("examples/gnugo.trace.xz"), folder.path("gnugo.xz")).unwrap();
    let [small, large] = ["32MiB", "256MiB"].map(|size| {
        let command = "replay gnugo.xz --machine sgx --warmup 40Mi --scheme sgx,vault,scue --json";
        folder.run(&format!("{command} --size {size}"), 0).json()
    });
    assert_eq!(small["warnings"], serde_json::json!([]));
    for run in 0..3 {
        let [small, large] = [&small, &large]
            .map(|report| report["runs"][run]["timing"]["slowdown"].as_f64().unwrap());
        assert!((small / large - 1.0).abs() < 0.02, "{small} and {large}");
    }
}
