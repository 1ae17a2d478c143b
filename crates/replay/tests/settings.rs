//! Settings from presets, files and keys.

#![cfg(test)]

use sealmem_replay::{SettingError, Settings};
use serde_json::json;

fn from_file(text: &str) -> Result<Settings, SettingError> {
    let mut settings = Settings::new();
    settings.read_toml("my.toml", text)?.check().map(|()| settings)
}

#[track_caller]
fn assert_says(error: SettingError, parts: &[&str]) {
    let message = error.to_string();
    parts.iter().for_each(|part| assert!(message.contains(part), "no `{part}` in: {message}"));
}

#[test]
fn a_value_holds_over_the_machine_whichever_comes_first() {
    let text = "\u{feff}scheme = ['sgx', 'none', 'sgx']\r\nmemory.base = 0x8_0000_0000\r\n\
                [metadata_cache]\r\nsize = '4K'\r\n[tree]\r\nlevels = 5\r\nverify_old_data = true\r\n";
    let configs = from_file(text)
        .unwrap()
        .set("machine", "SGX")
        .unwrap()
        .set("tree.levels", 6)
        .unwrap()
        .configs()
        .unwrap();
    assert_eq!(configs.len(), 2);
    assert_eq!(
        json!(configs[0]),
        json!({
            "scheme": "sgx",
            "memory": { "size": 96 << 20, "base": 32u64 << 30, "pass_through": false },
            "metadata_cache": { "size": 4096, "ways": 8 },
            "tree": { "levels": 6, "verify_old_data": true },
        })
    );
}

#[test]
fn an_unknown_key_suggests_the_one_that_was_meant() {
    for (typed, meant) in [
        ("metadata_cache.sise", "metadata_cache.size"),
        ("metadata-cache.ways", "metadata_cache.ways"),
        ("cache.size", "metadata_cache.size"),
        ("levels", "tree.levels"),
        ("size", "memory.size"),
        ("llc", "llc.size"),
        ("Seed", "seed"),
        ("schemes", "scheme"),
        ("read_fraction", "workload.read_fraction"),
    ] {
        assert_says(
            Settings::new().set(typed, 1).unwrap_err(),
            &[&format!("did you mean `{meant}`")],
        );
    }
}

#[test]
fn a_bad_value_in_a_file_is_named_by_its_line_with_one_that_would_work() {
    for (entry, remedy) in [
        ("scheme = 'sxg'", "did you mean `sgx`"),
        ("map = 'first_touch'", "did you mean `first-touch`"),
        ("memory.size = 5000", "try 8KiB"),
        ("memory.size = '1TiB'", "at most 512GiB"),
        ("memory.size = 64KiB", "in quotes"),
        ("memory.base = 4096", "try 0x0"),
        ("metadata_cache.size = 1000", "try 1024"),
        ("metadata_cache.ways = 0", "at least 1"),
        ("tree.levels = 30", "levels, not 30"),
        ("tree.levels = 300", "too many"),
        ("llc.size = 'big'", "or say off"),
        ("llc.size = 5000", "try 4096"),
        ("limit = -1", "500k"),
        ("workload.read_fraction = 70", "from 0 to 1"),
        ("workload.footprint = 100", "try 64"),
        ("tree.level = 4", "`tree.levels`"),
        ("version = 2", "reads version 1"),
    ] {
        assert_says(
            from_file(&format!("# mine\nseed = 1\n{entry}\n")).unwrap_err(),
            &["my.toml, line 3", remedy],
        );
    }
}

#[test]
fn a_value_that_overrides_the_file_is_not_blamed_on_it() {
    let error = from_file("memory.size = '1GiB'")
        .unwrap()
        .set("memory.size", 5)
        .unwrap()
        .check()
        .unwrap_err();
    assert!(error.to_string().starts_with("memory.size: "), "{error}");
}
