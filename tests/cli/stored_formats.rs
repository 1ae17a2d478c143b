//! A file of each version of each format that users keep. These fixtures never change.

use serde_json::{Value, json};

use crate::dump::Dump;
use crate::forest::Site;
use crate::{Folder, expect, ours, store_format};

fn fixture(name: &str) -> String {
    std::fs::read_to_string(ours("tests/fixtures").join(name)).unwrap()
}

/// Later releases may add keys, but must keep each that `old` has.
#[track_caller]
fn assert_keeps(new: &Value, old: &Value) {
    match old {
        Value::Object(fields) => fields.iter().for_each(|(key, old)| assert_keeps(&new[key], old)),
        _ => assert_eq!(new, old),
    }
}

#[track_caller]
fn assert_same_dump(folder: &Folder, name: &str, hex_files: &[&str]) {
    let pair = |file| [folder.read(&format!("d/{file}")), fixture(&format!("{name}/{file}"))];
    hex_files.iter().map(|file| pair(*file)).for_each(|[new, old]| assert_eq!(new, old));
    let [new, old] = pair("chip.json").map(|text| serde_json::from_str(&text).unwrap());
    assert_keeps(&new, &old);
}

#[test]
fn a_dump_of_version_1_may_have_a_side_band() {
    let folder = Folder::with("trace", fixture("trace-1.sealmem"));
    folder.run("replay trace --scheme scue --size 2MiB --dump d", 0);
    assert_same_dump(&folder, "dump-1-side-band", &["memory.hex", "sideband.hex"]);
    folder.run("replay trace --dump d --force", 0);
    assert!(!folder.path("d/sideband.hex").exists());
}

#[test]
fn a_trace_and_a_configuration_of_version_1_give_the_dump_of_version_1() {
    let folder = Folder::with("trace", fixture("trace-1.sealmem"));
    std::fs::write(folder.path("config"), fixture("config-1.toml")).unwrap();
    let report = folder.run("replay trace --config config --dump d --json", 0).json();
    let warmup = json!({ "accesses": 1 });
    let limit = json!({ "accesses": 1000 });
    let setup =
        json!({ "machine": "sgx", "seed": 7, "map": "identity", "warmup": warmup, "limit": limit });
    assert_keeps(&report["setup"], &setup);
    assert_same_dump(&folder, "dump-1", &["memory.hex"]);
    let dump = Dump::parse(&fixture("dump-1/memory.hex"), &fixture("dump-1/chip.json"));
    assert_eq!(dump.read(0x1000).unwrap()[..7], *b"sealmem");
}

#[test]
fn a_sweep_of_version_1_merges_as_it_did_and_its_plan_does_it_again() {
    let folder = Folder::new();
    for part in ["", "results", "results/runs", "results/traces"] {
        std::fs::create_dir_all(folder.path(part)).unwrap();
        let files = std::fs::read_dir(ours("tests/fixtures/sweep-1").join(part)).unwrap().flatten();
        for file in files.filter(|file| file.path().is_file()) {
            std::fs::copy(file.path(), folder.path(part).join(file.file_name())).unwrap();
        }
    }
    let new = folder.run("sweep merge results --json", 0).json();
    let old = serde_json::from_str::<Value>(&folder.read("merged.json")).unwrap();
    for key in ["means", "runs"] {
        old[key]
            .as_array()
            .unwrap()
            .iter()
            .enumerate()
            .for_each(|(at, old)| assert_keeps(&new[key][at], old));
    }
    assert!(
        folder
            .run("sweep run plan.toml --out results", 0)
            .out
            .contains("4 of those because the program was rebuilt")
    );
}

#[test]
fn vectors_of_version_1_are_emitted_and_pass() {
    let folder = Folder::new();
    let text = fixture("vectors-1.json");
    let mut old: Value = serde_json::from_str(&text).unwrap();
    // Each new scheme adds cases here. The old ones are checked below.
    old.as_object_mut().unwrap().remove("memory").unwrap();
    // This sentence names the page of the manual that has the rules.
    old["convention"].as_object_mut().unwrap().remove("rules").unwrap();
    assert_keeps(&folder.run("vectors emit", 0).json(), &old);
    expect(folder.command("vectors check -").write_stdin(text), 0);
}

#[test]
fn dumps_of_version_1_recover() {
    for name in ["dump-1", "dump-1-side-band", "dump-1-crash"] {
        let mut command = Folder::new().command("recover --json --read 0x1000");
        command.current_dir(ours("tests/fixtures")).arg(name);
        let report = expect(&mut command, 0).json();
        let line = report["contents"]["reads"][0]["plaintext_bytes"].as_str().unwrap();
        assert!(line.starts_with(&hex::encode("sealmem")), "{name}");
        assert_eq!(report["recovery_cost"]["reencrypted_lines"] != 0, name == "dump-1-crash");
    }
}

/// Each holds the same 23 lines. Those of the persistent schemes were taken at a crash.
#[test]
fn a_dump_of_each_later_scheme_recovers() {
    const CONTENTS: &str = "83542964568543eec4e475ff960659cbbb88ee66a29fe44064a7d3e2d5e4476d";
    for name in ["xts", "sc64", "morphable", "synergy", "osiris", "triad", "plp", "bmf", "star"] {
        let mut command = Folder::new().command("recover --json");
        command.current_dir(ours("tests/fixtures/dumps-by-scheme")).arg(name);
        let report = expect(&mut command, 0).json();
        assert_eq!([&report["scheme"], &report["contents"]["sha256"]], [name, CONTENTS]);
    }
}

#[test]
fn a_script_of_version_3_plays_and_its_replay_is_caught() {
    let folder = Folder::with("s", fixture("script-3.script"));
    let report = &folder.run("script s --json", 0).json()["runs"][0];
    assert_eq!([&report["tally"]["took_effect"], &report["tally"]["caught"]], [2, 2]);
}

#[test]
fn a_script_of_version_1_plays() {
    let folder = Folder::with("s", fixture("script-1.script"));
    let report = &folder.run("script s --json", 1).json()["runs"][0];
    assert_eq!(
        (&report["broken"], report["steps"].as_array().unwrap().len()),
        (&json!(["rollback"]), 15)
    );
    folder.run("script s --scheme scue", 0);
}

#[test]
fn an_authority_of_version_1_goes_on_with_its_machine_its_ids_and_its_allow_list() {
    let folder = Folder::with("in", "text");
    std::fs::create_dir(folder.path("sealmem-authority")).unwrap();
    for file in ["authority.json", "machine.json", "allowed.txt"] {
        folder.write(&format!("sealmem-authority/{file}"), fixture(&format!("authority-1/{file}")));
    }
    let site = Site::within(folder, "");
    assert!(site.pass("in --software other", "out --software other").out.contains("to node 3"));
    assert_eq!(site.folder.read("out"), "text");
}

#[test]
fn stores_of_each_version_open_and_go_on_even_if_cut_in_a_commit_or_an_upgrade() {
    let with_text = |at: usize, text: &str| {
        let mut content = vec![0; 72 * 4096];
        content[280_000..][..7].copy_from_slice(b"sealmem");
        content[at..][..text.len()].copy_from_slice(text.as_bytes());
        content
    };
    for (prefix, key, commits, content) in [
        ("store-1/", "store-1/key", 71, with_text(4095, "70")),
        ("store-1/cut-", "store-1/key", 2, with_text(0, &"journal.".repeat(512 * 64))),
        ("store-2/staged-", "store-1/key", 71, with_text(4095, "70")),
        ("store-2/", "store-2/key", 3, store_format::content()),
    ] {
        let folder = Folder::with("key", fixture(key));
        for name in ["store", "anchor"] {
            std::fs::copy(ours(&format!("tests/fixtures/{prefix}{name}")), folder.path(name))
                .unwrap();
        }
        let command =
            |verb| folder.command(&format!("store {verb} store --anchor anchor --key-file key"));
        assert!(expect(&mut command("read"), 0).out.as_bytes() == content);
        expect(command("write --at 0").write_stdin("!"), 0);
        assert!(expect(&mut command("read --at 1"), 0).out.as_bytes() == &content[1..]);
        let report = expect(&mut command("verify --json"), 0).json();
        assert_eq!(report["commits"], commits + 1);
        assert_eq!(report["format_version"], 2);
    }
}
