//! Several traces as the cores of one machine.

use crate::Folder;

#[test]
fn cores_run_side_by_side_on_pages_of_their_own_unless_they_share() {
    let folder = Folder::with("a", "399999 R 0x40 0x0\n0 W 0x40\n");
    folder.write("b", "199999 R 0x40 0x0\n");
    let apart = folder.run("replay a b --scheme none --json", 0).json();
    assert!(apart["trace"]["cores"] == 2);
    assert!(apart["pages"]["used"] == 2);
    assert!(apart["measured_instructions"] == 600_001);
    // The longer core's instructions, four in a cycle, and not the sum of both.
    assert!((100_000..101_000).contains(&apart["runs"][0]["timing"]["cycles"].as_u64().unwrap()));
    assert_eq!(folder.run("replay a b --shared --json", 0).json()["pages"]["used"], 1);
    folder.run("replay a b --map identity", 2).is_error_with(&["b, line 1"]);
    folder.run("replay a workload:zipf", 2).is_error_with(&["Cores must agree"]);
}

#[test]
fn gem5s_ticks_are_picoseconds_unless_the_settings_say_otherwise() {
    let folder = Folder::with("t", "r,64,64,0\nr,128,64,1000000000\n");
    let cycles = |options| {
        folder.run(&format!("replay t --scheme none --json {options}"), 0).json()["runs"][0]["timing"]["cycles"].as_u64().unwrap()
    };
    assert_eq!(
        [cycles("") / 1000, cycles("--set core.cycles_per_stamp=1") / 1000],
        [3000, 1_000_000]
    );
}

#[test]
fn a_long_and_light_core_does_not_hide_what_protection_costs_another() {
    let heavy: String = (0..500).map(|line| format!("3 R {:#x} 0x0\n", line * 4096)).collect();
    let folder = Folder::with("heavy", heavy);
    folder.write("light", "9999999 R 0x40 0x0\n");
    let printed = folder.run("replay heavy light --scheme none,sgx", 0);
    assert!(printed.out.contains("slowdown  weighted speedup"));
    assert!(printed.err.contains("core 1 runs over twice as long"));

    folder.write(
        "plan.toml",
        "version = 1\ntraces = [{ cores = ['heavy', 'light'] }]\nschemes = ['none', 'sgx']\n",
    );
    folder.run("sweep run plan.toml --out results", 0);
    let relative =
        folder.run("sweep merge results --json", 0).json()["means"][1]["relative"].take();
    assert!(relative["cycles"].as_f64().unwrap() < 1.01);
    assert!(relative["weighted_speedup"].as_f64().unwrap() < 0.8);
}
