//! The user's settings, and those of a script.

use std::collections::BTreeSet;

use proptest::strategy::{Strategy, ValueTree};
use proptest::test_runner::TestRunner;
use sealmem_engine::Scheme;
use sealmem_oracle::script::Script;
use sealmem_oracle::{MemorySettings, Oracle, Property, Subject, strategy};

fn subject(name: &str, keys: &[(&str, &str)]) -> Subject {
    let mut settings = MemorySettings::default();
    for (key, value) in keys {
        settings.set(key, value).unwrap();
    }
    Subject::with_settings(Scheme::named(name).unwrap(), &settings)
}

fn script(version: u32, lines: &str) -> Script {
    format!("#sealmem-script {version}\n{}", lines.replace(';', "\n")).parse().unwrap()
}

/// The first lines of a script, up to its steps, for each of the machines that a strategy draws.
fn headers(subject: &Subject) -> BTreeSet<String> {
    let scripts = strategy::scripts(subject, Property::Correct).unwrap();
    let mut runner = TestRunner::deterministic();
    let mut header = |_| {
        let text = scripts.new_tree(&mut runner).unwrap().current().to_string();
        text.split_once("\n\n").unwrap().0.to_owned()
    };
    (0..60).map(&mut header).collect()
}

fn count_with(headers: &BTreeSet<String>, line: &str) -> usize {
    headers.iter().filter(|header| header.lines().any(|own| own == line)).count()
}

#[test]
fn each_kind_of_key_and_step_is_written_as_it_is_read() {
    for lines in [
        "counters.minor_bits = 2; tree.minor_bits = 2; flip 0 mac bit 0",
        "counters.minor_bits = 2",
        "write_queue.entries = 1; write_queue.node_entries = 2",
        "mac.cache = 512B",
        "fence",
        "flip 0 mac,region0 bit 0",
        "restore region0 blank",
        "write 0 zeros",
        "write 0x41 bytes 3 times 2 value 7 batched; read 0 bytes 4096",
        "advance 0 level1 times 2; restore 0 level0 word 7 back 1",
        "observer = off",
        "eavesdrop = on",
        "skip = level1 bits 2 to 55",
    ] {
        let script = script(2, lines);
        assert_eq!(script.to_string().parse(), Ok(script));
    }
}

#[test]
fn in_version_1_two_keys_each_set_a_second() {
    let short = "counters.minor_bits = 2; write_queue.entries = 0";
    let long = format!("{short}; tree.minor_bits = 2; write_queue.node_entries = 0");
    assert_eq!(script(1, short), script(2, &long));
    assert_ne!(script(1, short), script(2, short));
}

#[test]
fn the_stored_scripts_read_and_write_as_they_did() {
    let first = include_str!("../../../../tests/fixtures/script-1.script");
    let written = first.parse::<Script>().unwrap().to_string();
    assert_eq!(written.parse::<Script>(), first.parse());
    // It is written as version 2, which spells out the two keys that version 1 implies.
    let implied = ["tree.minor_bits", "write_queue.node_entries"];
    let others = written.lines().filter(|line| !implied.iter().any(|key| line.starts_with(key)));
    assert_eq!(Vec::from_iter(others.skip(1)), Vec::from_iter(first.lines().skip(1)));

    let second = include_str!("../../../../tests/fixtures/script-2.script");
    let script: Script = second.parse().unwrap();
    assert_eq!(script.to_string(), second);
    let story = script.play(&subject("amnt", &[])).unwrap();
    assert_eq!((story.broken, story.tally.reads, story.tally.caught), (vec![], 1, 1));
}

#[test]
fn a_stress_value_is_on_most_machines_unless_the_user_sets_its_key() {
    let stressed = headers(&subject("amnt", &[]));
    let count = count_with(&stressed, "amnt.interval = 2");
    assert!((stressed.len() / 2..stressed.len()).contains(&count), "{stressed:?}");

    let chosen = headers(&subject("amnt", &[("amnt.interval", "32")]));
    assert_eq!(count_with(&chosen, "amnt.interval = 32"), chosen.len());
    assert!(count_with(&chosen, "amnt.level = 2") > 0);

    let mut scheme = Scheme::named("amnt").unwrap();
    scheme.set("amnt.interval", 32).unwrap();
    assert_eq!(headers(&scheme.into()), chosen);
}

#[test]
fn the_users_keys_hold_on_every_machine_which_grows_if_they_need_it() {
    let wide = headers(&subject("sgx", &[("metadata_cache.ways", "16")]));
    assert_eq!(count_with(&wide, "metadata_cache.ways = 16"), wide.len());

    let deep = headers(&subject("amnt", &[("amnt.level", "4")]));
    assert_eq!(count_with(&deep, "amnt.level = 4"), deep.len());
    assert_eq!(count_with(&deep, "memory.size = 2MiB"), 0);
}

#[test]
fn claims_follow_the_settings_which_a_counterexample_keeps() {
    let lazy = subject("amnt", &[("tree.policy", "lazy")]);
    assert_eq!(lazy.claims(), Property::VOLATILE);
    let through =
        subject("amnt", &[("tree.policy", "lazy"), ("metadata_cache.write_through", "on")]);
    let finding = Oracle::new().cases(20).check_only(&through, Property::Crash).unwrap();
    assert!(!finding.is_claimed);

    let saved: Script = finding.counterexample.unwrap().script.to_string().parse().unwrap();
    let story = saved.play(&subject("amnt", &[])).unwrap();
    assert_eq!(story.broken, [Property::Crash]);
    assert_eq!(story.claims, Property::VOLATILE);

    // The user's keys hold over the script's.
    let story = saved.play(&subject("amnt", &[("tree.policy", "amnt")])).unwrap();
    assert_eq!(story.broken, []);
    assert_eq!(story.claims, Property::ALL);
}

#[test]
fn a_script_can_set_a_key_that_only_its_subject_declares() {
    let scheme = Scheme::new("mine", |setup| {
        if setup.flag("mine.boasts", false, "Whether it claims anything")? {
            setup.claim(&[Property::Spoof]);
        }
        Ok(())
    });
    let script = script(2, "mine.boasts = true");
    assert_eq!(script.play(&scheme.into()).unwrap().claims, [Property::Spoof]);
    let error = script.play(&subject("sgx", &[])).unwrap_err().to_string();
    assert!(error.starts_with("line 2: there is no key `mine.boasts`"), "{error}");
}

#[test]
fn a_value_that_cannot_work_is_an_error_that_names_its_key() {
    for (key, value) in [("amnt.threshold", "101"), ("memory.base", "1GiB"), ("memory.size", "100")]
    {
        let error = Oracle::new().check(&subject("amnt", &[(key, value)])).unwrap_err().to_string();
        assert!(error.starts_with(key), "{error}");
    }
    let error = "#sealmem-script 2\nmac.cache = big".parse::<Script>().unwrap_err().to_string();
    assert!(error.starts_with("line 2: mac.cache: "), "{error}");
}
