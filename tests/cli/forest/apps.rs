//! `forest run` and `forest bench`.

use serde_json::{Value, json};

use crate::Folder;

const CHANNELS: [&str; 3] = ["plain", "secure", "delegation"];

fn column(rows: &Value, key: &str) -> Value {
    rows.as_array().unwrap().iter().map(|row| row[key].clone()).collect()
}

#[test]
fn words_are_counted_alike_over_each_channel_by_any_number_of_workers() {
    let folder = Folder::with("text", "To be, or not to be:\r\nthat is the question. To sleep");
    for (mappers, reducers) in [(1, 1), (3, 2), (1, 4)] {
        let line = format!("forest run wordcount text -m {mappers} -r {reducers} --top 3 --json");
        let report = folder.run(&line, 0).json();
        assert_eq!(column(&report["top"], "word"), json!(["to", "be", "is"]));
        assert_eq!(column(&report["top"], "count"), json!([3, 2, 1]));
        assert_eq!(column(&report["runs"], "channel"), json!(CHANNELS));
        assert_eq!(column(&report["runs"], "result_matches"), json!([true, true, true]));
        assert_eq!(report["runs"][2]["messages"], mappers * reducers);
    }
}

#[test]
fn ranks_solve_the_equations_over_each_channel() {
    let folder = Folder::with("edges", "# from, to\na b\nc,b\nb\ta\n");
    let report = folder.run("forest run pagerank edges -m 2 -r 3 --iterations 99 --json", 0).json();
    assert_eq!(column(&report["runs"], "result_matches"), json!([true, true, true]));
    assert_eq!(column(&report["top"], "vertex"), json!(["b", "a", "c"]));
    // c = 0.05, a = 0.05 + 0.85 b, and they add up to 1.
    let b = report["top"][0]["rank"].as_f64().unwrap();
    assert!((b - 0.9 / 1.85).abs() < 1e-6, "{b}");
}

#[test]
fn the_built_in_inputs_need_no_file() {
    for job in ["wordcount", "pagerank --iterations 2"] {
        let printed = Folder::new().run(&format!("forest run {job} --channel delegation"), 0);
        assert!(printed.out.trim_end().ends_with("yes"), "{}", printed.out);
    }
}

#[test]
fn bad_input_is_named_with_its_line() {
    for (edges, cause) in [
        ("1 2\n3\n", "a source and a target"),
        ("1 2\n3 4 0.5\n", "weight"),
        ("1,2\n2,,0.5\n", "empty"),
        ("1 2\n4 #todo\n", "comment"),
        ("1 2\n\"a b\" c\n", "only a source and a target"),
    ] {
        let printed = Folder::with("edges", edges).run("forest run pagerank edges", 2);
        printed.is_error_with(&["edges", "line 2", cause]);
    }
    let folder = Folder::with("text", b"one\ntw\xf6\n");
    folder.run("forest run wordcount text", 2).is_error_with(&["text", "line 2", "UTF-8"]);
    folder.run("forest run wordcount -m 0", 2).is_error_with(&["--mappers", "1..=16"]);
    folder.run("forest bench --sizes 2GiB", 2).is_error_with(&["1GiB"]);
}

#[test]
fn the_benchmark_has_a_row_for_each_size_and_channel() {
    let line = "forest bench --sizes 2MiB,2KiB --rounds 1 --delay 1ms --json";
    let rows = &Folder::new().run(line, 0).json()["rows"];
    assert_eq!(column(rows, "channel"), json!([CHANNELS, CHANNELS].concat()));
    assert_eq!(column(rows, "bytes"), json!([[2 << 10; 3], [2 << 20; 3]].concat()));
    assert!(rows.as_array().unwrap().iter().all(|row| row["seconds"].as_f64() > Some(0.0)));

    let overhead = |row: usize| rows[row]["sent_bytes"].as_u64().unwrap() - (2 << 20);
    assert!(overhead(3) < 100);
    assert!((296_000..296_300).contains(&overhead(5)));
    let is_timed = |row: usize, phase: &str| rows[row]["phases"][phase].as_f64() > Some(0.0);
    assert!(is_timed(5, "verify"));
    assert!(!is_timed(5, "memory_read"));
    assert!(is_timed(4, "memory_read"));
}

#[test]
#[cfg(target_os = "linux")]
fn an_input_that_the_host_has_no_room_for_is_refused() {
    let folder = Folder::with("big", "word ".repeat(8 << 20));
    let mut command = assert_cmd::Command::new("sh");
    let script = "ulimit -v 1000000; exec \"$0\" forest run wordcount big";
    command.current_dir(folder.path("")).args(["-c", script, crate::BINARY]);
    crate::expect(&mut command, 3).is_error_with(&["big", "free memory", "use a part"]);
}
