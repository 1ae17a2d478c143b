//! `sealmem crash --at --dump` and `sealmem recover`, with the files edited in between.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::Folder;
use crate::dump::words_of_hex;

/// Six writes to one line, of which the fourth stores its leaf, and one far away.
fn with_dumps(scheme: &str) -> Folder {
    let writes: String = (1..=6).map(|byte| format!("W 0x40 1 0{byte}\n")).collect();
    let folder = Folder::with("t", format!("W 0x80000 1 ff\n{writes}"));
    for (name, point) in [("old", 3), ("new", 7)] {
        folder.run(&format!("crash t --scheme {scheme} --size 1MiB --at {point} --dump {name}"), 0);
    }
    folder
}

fn first_byte(report: &Value) -> &str {
    &report["contents"]["reads"][0]["plaintext_bytes"].as_str().unwrap()[..2]
}

#[test]
fn another_process_recovers_what_was_acknowledged() {
    for scheme in ["scue", "bmt-persist"] {
        let folder = with_dumps(scheme);
        let [old, new] = ["old", "new"]
            .map(|dump| folder.run(&format!("recover {dump} --read 0x41 --json"), 0).json());
        assert_eq!(
            (first_byte(&old), first_byte(&new), &new["outcome"]),
            ("02", "06", &"recovered".into())
        );
        assert!(new["contents"]["lines"] == 2);
        assert!(new["contents"]["sha256"] != old["contents"]["sha256"]);
        assert!(folder.run("recover new", 0).out.contains("recovered, with data in 2 lines"));
    }
}

#[test]
fn any_older_line_pasted_back_is_refused_or_harmless() {
    for (scheme, expected) in
        [("scue", ["data_mac", "leaf_mac"]), ("bmt-persist", ["read", "root"])]
    {
        let folder = with_dumps(scheme);
        let text = folder.read("new/memory.hex");
        let mut checks = Vec::new();
        let truth = folder.run("recover new --json", 0).json()["contents"].take();
        let old: BTreeMap<_, [u8; 64]> = words_of_hex(&folder.read("old/memory.hex"));
        for (number, now) in words_of_hex::<64>(&text) {
            let mut word = old.get(&number).copied().unwrap_or([0; 64]);
            if word == now {
                continue;
            }
            word.reverse();
            folder.write("new/memory.hex", format!("{text}@{number:x}\n{}\n", hex::encode(word)));
            let output = folder.command("recover new --json").output().unwrap();
            let report: Value = serde_json::from_slice(&output.stdout).unwrap();
            match output.status.code() {
                Some(0) => assert_eq!(report["contents"], truth),
                code => assert_eq!((code, &report["contents"]), (Some(1), &Value::Null)),
            }
            checks.extend(report["failure"]["check"].as_str().map(str::to_owned));
        }
        assert!(checks.iter().any(|check| expected.contains(&&**check)), "{checks:?}");
    }
}

#[test]
fn a_whole_older_memory_is_refused_by_the_root_and_not_taken_for_a_cut_file() {
    let folder = with_dumps("scue");
    for file in ["memory.hex", "sideband.hex"] {
        folder.write(&format!("new/{file}"), folder.read(&format!("old/{file}")));
    }
    let text = folder.run("recover new", 1).out.replace('\n', " ");
    assert!(text.contains("root counter 0 is 6, but the leaves beneath it add up to 2"), "{text}");
}

#[test]
fn a_dump_from_inside_a_recovery_recovers_too() {
    let folder = with_dumps("scue");
    folder.run("crash t --size 1MiB --at 7.1 --dump inside", 0);
    assert_ne!(folder.read("inside/memory.hex"), folder.read("new/memory.hex"));
    assert_eq!(first_byte(&folder.run("recover inside --read 0x40 --json", 0).json()), "06");
}

#[test]
fn every_scheme_recovers_the_same_contents_from_a_flushed_dump_and_some_none_from_a_crash() {
    let folder = Folder::new();
    folder.run("replay workload:zipf --limit 300 --machine fpga --scheme all --dump d", 0);
    let contents =
        |name: &str| folder.run(&format!("recover d/{name} --json"), 0).json()["contents"].take();
    let plain = contents("none");
    assert!(plain["lines"].as_u64().unwrap() > 50);
    sealmem::Scheme::all().iter().for_each(|scheme| assert_eq!(contents(scheme.name()), plain));

    folder.run("crash workload:zipf --limit 300 --scheme sgx --at 9 --dump off", 1);
    assert_eq!(folder.run("recover off --json", 1).json()["outcome"], "unrecoverable");
}

#[test]
fn a_recovery_that_has_lost_writes_is_refused() {
    let folder = with_dumps("scue");
    assert_eq!(folder.run("recover new", 0).err, "");
    folder.run(
        "crash t --set tree.policy=lazy --set metadata_cache.write_through=true --at 3 --dump lazy",
        1,
    );
    assert_eq!(folder.run("recover lazy --json", 1).json()["failure"]["check"], "read");
}

#[test]
fn a_scheme_that_was_changed_is_not_passed_off_under_its_name() {
    let folder = Folder::new();
    let replay = "replay workload:random --limit 100 --scheme scue";
    folder.run(&format!("{replay} --dump plain"), 0);
    folder.run(&format!("{replay} --set tree.policy=lazy --dump lazy"), 0);
    assert!(!folder.run("recover plain", 0).out.contains("changed"));
    assert!(folder.run("recover lazy", 0).out.contains("tree.policy=lazy"));

    let crash = "crash workload:queue --limit 20 --scheme scue,bmt-persist --set tree.stop_loss=2";
    assert!(folder.run(crash, 0).out.contains(" is changed by tree.stop_loss=2"));
}

#[test]
fn a_dump_replaces_nothing_unasked() {
    let folder = with_dumps("scue");
    let before = folder.read("new/memory.hex");
    folder.run("crash t --at 999 --dump unused", 2);
    assert!(!folder.path("unused").exists());
    folder.write("new/notes.txt", "mine");
    folder.run("crash t --at 1 --dump new", 2).is_error_with(&["already exists", "--force"]);
    assert_eq!(folder.read("new/memory.hex"), before);
    folder.run("crash t --at 1 --dump new --force", 0);
    assert!(folder.read("new/memory.hex") != before);
    assert!(folder.read("new/notes.txt") == "mine");
    assert_eq!(std::fs::read_dir(folder.path("new")).unwrap().count(), 4);
}

#[test]
fn a_file_as_an_editor_saves_it_is_read_the_same() {
    let folder = with_dumps("scue");
    let truth = folder.run("recover new --json", 0).json()["contents"].take();
    let edited = folder.read("new/memory.hex").to_uppercase().replace('\n', " // a note\r\n\r\n");
    folder.write("new/memory.hex", format!("\u{feff}{}", edited.replace("00", "0_0").trim_end()));
    folder.write(
        "new/chip.json",
        format!("\u{feff}{}", folder.read("new/chip.json").replace('\n', "\r\n")),
    );
    assert_eq!(folder.run("recover new --json", 0).json()["contents"], truth);
}

#[test]
fn a_damaged_cut_off_or_newer_dump_is_an_error_that_names_the_place() {
    type Edit = fn(&str) -> String;
    let cases: &[(&str, Edit, &[&str])] = &[
        ("memory.hex", |text| text[..100].into(), &["line 2", "128 hex digits", "cut off"]),
        ("memory.hex", |text| text.split_inclusive('\n').take(4).collect(), &["line 4", "cut off"]),
        ("memory.hex", |_| String::new(), &["cut off"]),
        (
            "memory.hex",
            |text| text.replacen("@1", "@0x1", 1),
            &["line 1", "`x` is not a hex digit"],
        ),
        (
            "memory.hex",
            |text| text.replacen("@1", "@ffffffffffffffff", 1),
            &["line 2", "divided by 64"],
        ),
        ("memory.hex", |text| text.replacen("@1", "@", 1), &["line 1", "needs a line number"]),
        ("memory.hex", |_| "0".repeat(1 << 20), &["line 1", "longer than 64 KiB"]),
        ("sideband.hex", |text| text[..text.len() - 5].into(), &["16 hex digits"]),
        ("chip.json", |text| text[..text.len() / 2].into(), &["line", "cut off"]),
        (
            "chip.json",
            |text| text.replace("\"version\": 1", "\"version\": 3"),
            &["line 2", "newer sealmem"],
        ),
        (
            "chip.json",
            |text| text.replace("\"reencryption\"", "\"other\""),
            &["missing field `reencryption`"],
        ),
        (
            "chip.json",
            |text| text.replace("\"root_bytes\": \"", "\"root_bytes\": \"00"),
            &["64 bytes, not 65"],
        ),
        (
            "chip.json",
            |text| text.replace("\"k_enc_bytes\": \"", "\"k_enc_bytes\": \"g"),
            &["line", "damaged"],
        ),
        (
            "chip.json",
            |text| text.replace("1048576", "2097152"),
            &["region_bytes", "the configuration gives"],
        ),
        ("chip.json", |text| text.replace("\"scue\"", "\"mine\""), &["`mine`", "scue"]),
        (
            "chip.json",
            |text| text.replace("\"stop_loss\": 4", "\"stop_loss\": 9999999999"),
            &["1 to 4096"],
        ),
        (
            "chip.json",
            |text| text.replace("\"stop_loss\"", "\"new\": 1, \"stop_loss\""),
            &["tree.new is unknown"],
        ),
        (
            "chip.json",
            |text| {
                let record = format!(
                    r#"{{"leaf": 0, "slot": 99, "old_leaf_bytes": "{}"}}"#,
                    "ff".repeat(64)
                );
                text.replace("\"reencryption\": null", &format!("\"reencryption\": {record}"))
            },
            &["no overflow in this tree"],
        ),
    ];
    let folder = with_dumps("scue");
    for (file, edit, parts) in cases {
        let name = format!("new/{file}");
        let text = folder.read(&format!("new/{file}"));
        folder.write(&name, edit(&text));
        folder.run("recover new", 2).is_error_with(&[&[*file], *parts].concat());
        folder.write(&name, text);
    }
    folder.run("recover new --max-memory 4KiB", 3).is_error_with(&["--max-memory"]);
    folder.run("recover new --read 1MiB", 2).is_error_with(&["0x0 to 0xfffff"]);
    std::fs::remove_file(folder.path("new/sideband.hex")).unwrap();
    folder.run("recover new", 2).is_error_with(&["sideband.hex", "cannot read"]);
    folder.run("recover nowhere", 2).is_error_with(&["chip.json", "a dump is a folder"]);
}

#[test]
fn only_a_root_that_can_be_behind_its_writes_brings_a_warning_of_rollback() {
    let folder = Folder::with("t", "W 0\n");
    for (scheme, is_warned) in [("hermes", true), ("bmt-eager", false)] {
        folder.run(&format!("crash t --scheme {scheme} --size 1MiB --at 2 --dump {scheme}"), 0);
        let warnings = folder.run(&format!("recover {scheme}"), 0).err;
        assert_eq!(warnings.contains("put back an older memory"), is_warned, "{scheme}");
    }
}
