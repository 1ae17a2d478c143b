//! `replay --emit`.

use std::collections::HashSet;

use serde_json::Value;

use crate::Folder;

fn lines(run: &Value, way: &str) -> u64 {
    ["data", "mac", "tree"]
        .map(|role| run["traffic"][format!("{role}_{way}")].as_u64().unwrap())
        .iter()
        .sum()
}

#[test]
fn each_file_has_just_the_traffic_that_is_reported_and_changes_no_figure() {
    let folder = Folder::new();
    for timing in ["on", "off"] {
        let replay = format!(
            "replay workload:btree --scheme sgx,hmt,scue --warmup 3k --limit 20k --llc 4KiB --timing {timing} --json"
        );
        let emit = "--emit ramulator:r1.trace --emit ramulator2:r2 --emit dramsim3:d.trace.gz --emit nvmain:n.nvt";
        let runs = folder.run(&format!("{replay} {emit}"), 0).json()["runs"].take();
        assert_eq!(runs, folder.run(&replay, 0).json()["runs"]);
        for run in runs.as_array().unwrap() {
            for (file, format) in [
                ("r1.*.trace", "ramulator-dram"),
                ("r2.*", "ramulator2-loadstore"),
                ("d.*.trace.gz", "dramsim3"),
                ("n.*.nvt", "nvmain"),
            ] {
                let stats = folder
                    .run(
                        &format!(
                            "trace stats --json {}",
                            file.replace('*', run["scheme"].as_str().unwrap())
                        ),
                        0,
                    )
                    .json();
                assert!(stats["format"] == format, "{stats}");
                assert!(stats["reads"] == lines(run, "reads"), "{stats}");
                assert!(stats["writes"] == lines(run, "writes"), "{stats}");
            }
        }
    }
}

#[test]
fn a_read_brings_its_tag_and_its_path_at_once_and_a_write_follows_what_it_waits_for() {
    // The file has the clock that the trace had, whatever the core's.
    let folder = Folder::with("t", "0x0 READ 100\n0x40 READ 175\n");
    folder.run("replay t --machine sgx --emit dramsim3:bus", 0);
    let text = folder.read("bus");
    let mut lines = Vec::from_iter(text.lines());
    lines[..6].sort_unstable();
    lines[6..8].sort_unstable();
    let cold = ["0x0", "0x6000000", "0x6000040", "0x7e00000", "0x7fc0000", "0x7ff8000"]
        .map(|address| format!("{address} READ 0"));
    assert!(lines[..6] == cold, "{text}");
    assert!(lines[6..8] == ["0x40 READ 75", "0x6000000 READ 75"], "{text}");

    folder.write("t", "op,address,cycle\nW,0x0,100\nW,0x8000,101\n");
    let records = |options: &str| {
        folder.run(&format!("replay t --machine sgx --emit csv:bus {options}"), 0);
        let record = |line: &str| {
            (line.starts_with('W'), line.split(',').nth(4).unwrap().parse::<u64>().unwrap())
        };
        Vec::from_iter(folder.read("bus").lines().skip(1).map(record))
    };
    // The second request's first read goes out while the first one's are under way.
    let modelled = records("");
    assert!(modelled.is_sorted_by_key(|row| row.1), "{modelled:?}");
    assert!(modelled[5].1 == 1, "{modelled:?}");
    assert!(modelled.iter().all(|(is_write, cycle)| !is_write || *cycle > 100));
    assert!(records("--timing off").iter().all(|(_, cycle)| *cycle <= 1));
}

#[test]
fn csv_says_what_each_line_is_for_and_waits_for() {
    let folder = Folder::with("t", "op,address,cycle\nR,0x0,0\nW,0x40,1\nW,0x80,9000\n");
    folder.run("replay t --machine sgx --map identity --emit csv:bus", 0);
    let text = folder.read("bus");
    let (header, rows) = text.split_once('\n').unwrap();
    assert_eq!(header, "op,address,size,data,cycle,id,request,kind,role,level,waits_for,critical");
    let rows = Vec::from_iter(rows.lines().map(|row| Vec::from_iter(row.split(','))));
    let cold = Vec::from_iter(rows[..6].iter().map(|row| row[7..].join(",")));
    let roles = ["tree,0", "tree,1", "tree,2", "tree,3", "data,", "mac,"];
    assert_eq!(cold, roles.map(|role| format!("read,{role},,true")));

    // A write's pad needs its counter verified. The first write comes while the read's nodes are still on their way.
    let waits_of = |address: &str| {
        let write = rows.iter().find(|row| row[0] == "W" && row[1] == address).unwrap();
        let awaited = |row: &&Vec<&str>| write[10].split(' ').any(|id| id == row[5]);
        rows.iter().filter(awaited).filter(|row| row[8] == "tree").count()
    };
    assert_eq!([waits_of("0x40"), waits_of("0x80")], [4, 0]);
    assert_eq!(folder.run("replay bus --scheme none", 0).err, "");
}

#[test]
fn every_wait_is_for_an_earlier_row_and_exporting_changes_no_time() {
    let folder = Folder::new();
    for (sources, machine) in [("workload:zipf workload:random", "ddr4"), ("workload:zipf", "fpga")]
    {
        let line = format!(
            "replay {sources} --machine {machine} --scheme hmt,scue,plp --warmup 500 --limit 3k --csv \
             --set metadata_cache.size=8KiB"
        );
        assert_eq!(folder.run(&format!("{line} --emit csv:bus"), 0).out, folder.run(&line, 0).out);
        for scheme in ["hmt", "scue", "plp"] {
            let text = folder.read(&format!("bus.{scheme}"));
            let rows =
                Vec::from_iter(text.lines().skip(1).map(|row| Vec::from_iter(row.split(','))));
            let number = |cell: &str| cell.parse::<u64>().unwrap();
            let ids = HashSet::<u64>::from_iter(rows.iter().map(|row| number(row[5])));
            assert_eq!(ids.len(), rows.len());
            for row in &rows {
                let mut awaited = row[10].split_whitespace().map(number);
                assert!(awaited.all(|id| id < number(row[5]) && ids.contains(&id)), "{row:?}");
            }
            assert!(rows.iter().any(|row| !row[10].is_empty()), "{scheme}");
        }
    }
}

#[test]
fn nvmain_gets_the_ciphertext_that_memory_holds() {
    let folder = Folder::with("t", format!("#sealmem 1\nW 0x40 64 {}\n", "00".repeat(64)));
    let note = folder.run("replay t --map identity --emit nvmain@1GHz:bus --dump dump", 0).err;
    assert!(note.contains("CPUFreq to 1000 MHz"), "{note}");
    let stored = crate::dump::words_of_hex::<64>(&folder.read("dump/memory.hex"))[&1];
    assert!(stored != [0; 64]);
    assert!(folder.read("bus").contains(&format!("W 0x40 {}", hex::encode(stored))));
}

#[test]
fn a_file_with_no_times_is_said_to_measure_bandwidth_and_has_no_clock() {
    let folder = Folder::with("t", "R 0x40\n");
    assert!(folder.run("replay t --emit ramulator:bus", 0).err.contains("measures bandwidth"));
    folder.run("replay t --emit ramulator@1GHz:bus", 2).is_error_with(&["no clock"]);
}

#[test]
fn the_traffic_of_a_pipe_is_not_replaced_unasked() {
    let folder = Folder::with("t", "W 0x1000\n");
    crate::expect(folder.command("replay - --emit csv:bus").write_stdin("R 0x40\n"), 0);
    let traffic = folder.read("bus");
    assert!(folder.run("replay t --emit csv:bus", 2).err.contains("--force"));
    assert_eq!(folder.read("bus"), traffic);
}

#[test]
fn a_bad_target_is_refused_first_and_a_failed_replay_leaves_no_file() {
    let folder = Folder::with("t", "R 0x40\n".repeat(100_000) + "oops\n");
    folder.run("replay t --emit lackey:x", 2).is_error_with(&["FORMAT:FILE", "dramsim3"]);
    folder.run("replay t --emit nvmain:t", 2).is_error_with(&["this is the input"]);
    folder.run("replay t --emit nvmain:x --html x", 2).is_error_with(&["another output"]);
    folder.run("replay t --emit nvmain:./x --emit csv:x", 2).is_error_with(&["another output"]);
    #[cfg(unix)]
    folder.run("replay t --emit csv:/dev/stdout", 2).is_error_with(&["standard input or output"]);
    folder.run("replay t --emit nvmain:nowhere/x", 3).is_error_with(&["nowhere/x"]);
    folder.run("replay t --emit nvmain:x", 2).is_error_with(&["line 100001"]);
    assert_eq!(std::fs::read_dir(folder.path("")).unwrap().count(), 1);
}
