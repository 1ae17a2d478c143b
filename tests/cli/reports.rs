//! A report keeps every key and column that version 1 had. Its figures may change.

use serde_json::Value;

use crate::{Folder, ours};

/// Each fixture, and the command that printed it. Its lists are cut to two items.
const REPORTS: &[(&str, &str)] = &[
    ("stats.json", "trace stats trace-1.sealmem --json"),
    ("replay.json", "replay trace-1.sealmem --scheme scue --size 2MiB --llc 4KiB --json"),
    ("replay.csv", "replay trace-1.sealmem --scheme scue --size 2MiB --csv"),
    ("crash.json", "crash trace-1.sealmem --scheme scue,bmt-lazy --size 2MiB --tamper --json"),
    ("crash-failed.json", "crash workload:queue --limit 200 --scheme bmt-lazy --json"),
    (
        "store-info.json",
        "store info store-1/store --anchor store-1/anchor --key-file store-1/key --json",
    ),
    ("reproduce.json", "reproduce mee --quick --json"),
    ("schemes-scue.json", "schemes scue --json"),
    ("recover.json", "recover dump-1-crash --read 0x1000 --json"),
    ("check.json", "check --scheme hmt-paper --cases 300 --json"),
    ("script.json", "script script-1.script --json"),
    ("schemes.json", "schemes sgx --json"),
    ("merge.json", "sweep merge sweep-1/results --json"),
    ("merge.csv", "sweep merge sweep-1/results --csv"),
    ("forest-run.json", "forest run wordcount trace-1.sealmem --json"),
    ("forest-bench.json", "forest bench --sizes 2KiB --rounds 1 --json"),
    ("migrate-bench.json", "migrate bench --heap 2MiB --method post-copy --rounds 1 --json"),
];

#[track_caller]
fn assert_has_shape(new: &Value, old: &Value, path: &str) {
    match (new, old) {
        (_, Value::Null) => {}
        (Value::Object(new), Value::Object(old)) => old.iter().for_each(|(key, old)| {
            let path = format!("{path}.{key}");
            assert_has_shape(new.get(key).expect(&path), old, &path);
        }),
        (Value::Array(new), Value::Array(old)) => {
            assert!(new.len() >= old.len(), "{path}");
            new.iter().zip(old).for_each(|(new, old)| assert_has_shape(new, old, path));
        }
        _ => assert_eq!(std::mem::discriminant(new), std::mem::discriminant(old), "{path}"),
    }
}

#[test]
fn reports_keep_the_keys_and_columns_of_version_1() {
    for (name, line) in REPORTS {
        let mut command = Folder::new().command(line);
        let output = command.current_dir(ours("tests/fixtures")).output().unwrap();
        assert!(matches!(output.status.code(), Some(0 | 1)), "{line}: {output:?}");
        let new = String::from_utf8(output.stdout).unwrap();
        let old = std::fs::read_to_string(ours("tests/fixtures/reports-1").join(name)).unwrap();
        if name.ends_with(".json") {
            let [new, old] = [new, old].map(|text| serde_json::from_str(&text).unwrap());
            assert_has_shape(&new, &old, name);
        } else {
            let [new, old] = [&new, &old].map(|table| table.lines().next().unwrap().split(','));
            old.for_each(|column| {
                assert!(new.clone().any(|heading| heading == column), "{name}: {column}")
            });
        }
    }
}
