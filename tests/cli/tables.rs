//! Every table can be had as data, with the figures that the other forms give.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::Folder;

fn rows(text: &str) -> Vec<BTreeMap<String, String>> {
    csv::Reader::from_reader(text.as_bytes()).deserialize().map(Result::unwrap).collect()
}

/// A value of JSON as a cell has it.
fn cell(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

#[test]
fn crash_has_a_row_for_each_scheme_and_a_formula_in_a_name_stays_text() {
    let folder = Folder::with("=a,b.trace", "W 0x40\nW 0x1000\nR 0x40\n");
    let command = "crash =a,b.trace --scheme scue,bmt-lazy --size 2MiB --tamper";
    let json = folder.run(&format!("{command} --json"), 1).json();
    let rows = rows(&folder.run(&format!("{command} --csv"), 1).out);

    assert_eq!(Vec::from_iter(rows.iter().map(|row| &*row["passed"])), ["true", "false"]);
    for (row, run) in rows.iter().zip(json["runs"].as_array().unwrap()) {
        assert_eq!(row["source"], "'=a,b.trace");
        for name in ["scheme", "points", "recovered"] {
            assert_eq!(row[name], cell(&run[name]), "{name}");
        }
        assert_eq!(row["recovery_reads"], cell(&run["recovery_cost"]["reads"]));
        assert_eq!(row["first_failed_point"], cell(&run["first_failure"]["point"]));
    }
    let count = |name: &str| rows[0][name].parse::<u64>().unwrap();
    assert!(count("attacks_caught") > 0);
    assert_eq!(count("attacks"), count("attacks_caught") + count("attacks_harmless"));
}

#[test]
fn check_has_a_row_for_each_property_of_each_scheme() {
    let folder = Folder::new();
    let command = "check --scheme none,mac-only --cases 20 --depth 1 --save found";
    let json = folder.run(&format!("{command} --json"), 0).json();
    let rows = rows(&folder.run(&format!("{command} --csv"), 0).out);

    let runs = json["runs"].as_array().unwrap();
    assert_eq!(rows.len(), 2 * runs[0]["properties"].as_object().unwrap().len());
    for row in &rows {
        let run = runs.iter().find(|run| run["scheme"] == *row["scheme"]).unwrap();
        let property = &row["property"];
        assert_eq!(row["verdict"], cell(&run["properties"][property]));
        assert_eq!(row["attacks"], cell(&run["effort"][property]["attacks"]));
        assert_eq!(row["counterexample"], cell(&run["counterexamples"][property]));
    }
    let replay = rows.iter().find(|row| row["scheme"] == "mac-only" && row["property"] == "replay");
    let cells = ["claimed", "verdict", "passed"].map(|name| &*replay.unwrap()[name]);
    assert_eq!(cells, ["false", "broken", "true"]);
    assert!(rows.iter().all(|row| row["proof"].is_empty()));
}

#[test]
fn the_lists_of_settings_and_machines_are_json_too() {
    let folder = Folder::new();
    let settings = folder.run("settings --json", 0).json();
    let keys = settings["settings"].as_array().unwrap().iter().map(|setting| cell(&setting["key"]));
    let table = folder.run("settings", 0).out;
    let first_words = table.lines().skip(1).map(|line| line.split(' ').next().unwrap());
    assert_eq!(Vec::from_iter(keys), Vec::from_iter(first_words));

    let machines = folder.run("machines --json", 0).json();
    let sgx =
        machines["machines"].as_array().unwrap().iter().find(|machine| machine["name"] == "sgx");
    assert_eq!(sgx.unwrap()["settings"]["memory.size"], "96MiB");
}
