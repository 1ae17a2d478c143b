//! `sealmem steps`.

use std::ops::ControlFlow;

use sealmem::golden::StepOutcome;
use sealmem::oracle::script::Stimulus;
use sealmem::oracle::strategy::proptest::strategy::{Strategy, ValueTree};
use sealmem::oracle::strategy::proptest::test_runner::TestRunner;
use sealmem::oracle::{Subject, strategy};
use sealmem::{Scheme, stimulus};
use serde_json::Value;

use crate::Folder;

#[test]
fn the_log_has_a_record_for_each_request_and_writes_what_a_replay_dumps() {
    let folder = Folder::with("t", format!("W 0x40 64 {}\nR 0x7e 4\n", "ab".repeat(64)));
    let printed = folder.run("steps t --machine sgx --seed 3", 0);
    let records = Vec::from_iter(
        printed.out.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()),
    );
    assert_eq!(
        Vec::from_iter(records.iter().map(|record| &record["request"])),
        ["write", "read", "read", "flush"]
    );
    assert_eq!([&records[1]["response_bytes"], &records[2]["response_bytes"]], ["abab", "0000"]);

    let pad = records[0]["operations"]
        .as_array()
        .unwrap()
        .iter()
        .find(|step| step["op"] == "pad")
        .unwrap();
    let mut line = hex::decode(pad["ciphertext_bytes"].as_str().unwrap()).unwrap();
    line.reverse();
    folder.run("replay t --machine sgx --seed 3 --dump d", 0);
    assert!(folder.read("d/memory.hex").contains(&hex::encode(line)));

    folder.write(
        "keys",
        printed.err.lines().find_map(|line| line.split_once("k_hash are ")).unwrap().1,
    );
    folder.run("steps t --machine sgx --keys keys -o log", 0);
    assert_eq!(folder.read("log"), printed.out);
    folder.run("steps t --keys t", 2).is_error_with(&["t: these are not the three keys"]);
    folder.run("steps t --scheme sgx,hmt", 2).is_error_with(&["one scheme"]);
}

fn records_of(log: &str) -> Vec<Value> {
    log.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn column<'a>(records: &'a [Value], field: &str) -> Vec<&'a str> {
    records.iter().map(|record| record[field].as_str().unwrap()).collect()
}

#[test]
fn a_script_becomes_records_at_the_base_and_in_the_format_of_a_preset() {
    let folder = Folder::with(
        "s",
        "#sealmem-script 1\nwrite 0x40\nflip 0x40 data bit 500\nread 0x40\nread 0\n",
    );
    folder.write("mpe.toml", include_str!("../../examples/openmpe.toml"));
    let printed = folder.run("steps --script s --config mpe.toml", 0);
    let records = records_of(&printed.out);
    assert_eq!(column(&records, "request"), ["write", "poke", "read"]);
    assert_eq!(column(&records, "outcome"), ["ok", "ok", "violation"]);
    assert_eq!(column(&records, "address"), ["0x40000040"; 3]);
    let operations = records[0]["operations"].as_array().unwrap().iter();
    let stores = Vec::from_iter(
        operations.filter(|step| step["op"] == "transfer" && step["direction"] == "write").cloned(),
    );
    let mut addresses = column(&stores, "address");
    addresses.sort_unstable();
    // These are from OpenMPE's Tree.scala.
    assert_eq!(
        addresses,
        ["0x40000040", "0x46000000", "0x46c00000", "0x47e00000", "0x47fc0000", "0x47ff8000"]
    );
    assert!(
        printed.err.contains("never reach a write of part of a line; an exhausted counter"),
        "{}",
        printed.err
    );

    folder.run("steps --script s --suite", 2);
    folder.run("steps s --suite", 2);
    folder.write("s", "#sealmem-script 2\nskip = level0 bits 2 to 55\nwrite 0\n");
    folder.run("steps --script s", 2).is_error_with(&["s: `skip`"]);
}

#[test]
fn a_preset_of_another_design_keeps_its_claims_and_its_dump_opens() {
    let folder = Folder::with("mpe.toml", include_str!("../../examples/openmpe.toml"));
    folder.run(
        "check --config mpe.toml --set memory.base=0 --set memory.size=256KiB --cases 20 --depth 2",
        0,
    );
    folder.run("replay workload:random --limit 200 --config mpe.toml --dump d", 0);
    folder.run("recover d", 0);
    folder
        .run("steps --suite --scheme hmt --set mac.packing=row", 2)
        .is_error_with(&["mac.packing"]);
    folder
        .run("steps --suite --set mac.packing=row --set mac.function=polyval", 2)
        .is_error_with(&["56 bits"]);
}

#[test]
fn the_suite_and_a_schedule_become_records() {
    let folder = Folder::with("s", include_str!("../../examples/replay-in-flight.script"));
    let records = records_of(&folder.run("steps --script s", 0).out);
    assert!(column(&records, "request").contains(&"poke"));
    assert_eq!(column(&records, "outcome").last(), Some(&"violation"));

    let printed = folder.run("steps --suite --scheme tdx", 0);
    let records = records_of(&printed.out);
    assert!(column(&records, "request").contains(&"poke_side_band"));
    assert!(!printed.err.contains("never reach"), "{}", printed.err);
}

/// The oracle judges its own run of a script. The records come from another engine, which has only been poked.
#[test]
fn the_records_of_a_random_script_end_in_an_alarm_just_when_the_oracles_run_does() {
    let mut runner = TestRunner::deterministic();
    let mut alarms = 0;
    let mut cuts = 0;
    let mut played = 0;
    for name in ["sgx", "tdx", "mmt", "scue", "plp", "amnt", "star"] {
        let subject = Subject::from(Scheme::named(name).unwrap());
        for &property in subject.claims() {
            let scripts = strategy::scripts(&subject, property).unwrap();
            for _ in 0..12 {
                let script = scripts.new_tree(&mut runner).unwrap().current();
                let Ok(stimulus) = Stimulus::new(&script, &subject, None) else { continue };
                let mut last = StepOutcome::Ok;
                let recorded = stimulus::record(&stimulus, |record| {
                    cuts += u32::from(record.fields().name("request").unwrap() == Some("preset"));
                    last = record.outcome();
                    ControlFlow::Continue(())
                });
                if let Err(error) = recorded {
                    assert!(
                        error.to_string().contains("between two fetches"),
                        "{error} {script:?}"
                    );
                    continue;
                }
                let was_caught = script.play(&subject).unwrap().tally.caught > 0;
                assert_eq!(last == StepOutcome::Violation, was_caught, "{name} {script:?}");
                alarms += u32::from(was_caught);
                played += 1;
            }
        }
    }
    assert!(alarms > 50, "{alarms}");
    assert!(cuts > 20, "{cuts}");
    assert!(played > 500, "{played}");
}

#[test]
fn an_attack_on_the_controller_comes_before_the_request_that_fetches_it() {
    let start =
        "#sealmem-script 3\nscheme = hmt\ncontroller = dataflow\nupdate 0\nflush\nverify 0\n";
    for (steps, last) in [
        ("flip level0 0 bit 1\nfinish\n", [["poke", "ok"], ["verify", "violation"]]),
        ("finish\nflip level0 0 bit 1\n", [["verify", "ok"], ["poke", "ok"]]),
    ] {
        let printed = Folder::with("s", format!("{start}{steps}")).run("steps --script s", 0);
        let records = printed.out.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
        let found = records.map(|record| [record["request"].clone(), record["outcome"].clone()]);
        assert_eq!(Vec::from_iter(found.skip(2).take(2)), last);
    }
}
