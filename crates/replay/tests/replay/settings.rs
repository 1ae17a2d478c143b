//! Settings from presets, files and keys.

use sealmem_engine::Config;
use sealmem_replay::{Machine, SettingError, Settings};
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
    let config = &configs[0];
    assert_eq!((config.size_bytes, config.base, config.cache.bytes()), (96 << 20, 32 << 30, 4096));
    assert_eq!(
        (config.scheme.name(), config.levels, config.verify_old_data),
        ("sgx", Some(6), true)
    );
}

/// `keys` is assignments with spaces between them.
fn configs(keys: &str) -> Result<Vec<Config>, SettingError> {
    let mut settings = Settings::new();
    for (key, value) in keys.split_whitespace().map(|key| key.split_once('=').unwrap()) {
        settings.set(key, value)?;
    }
    settings.configs()
}

#[test]
fn every_machine_runs_every_scheme_within_one_budget() {
    for machine in Machine::ALL {
        let mut settings = Settings::new();
        settings.set("scheme", "all").unwrap();
        machine.values().for_each(|(key, value)| _ = settings.set(key, value).unwrap());
        for keys in ["", "size=16GiB", "size=4KiB"] {
            let keys = format!(
                "scheme=all machine={} {}",
                machine.name(),
                keys.replace("size", "memory.size")
            );
            for config in configs(&keys).unwrap() {
                let used =
                    config.layout().unwrap().design().map_or(0, |design| design.caches.bytes());
                assert!(used <= config.cache.bytes(), "{keys}: {}", config.scheme.name());
            }
        }
    }
    let split = |keys| json!(configs(keys).unwrap()[0])["metadata_cache"]["split"].clone();
    assert_eq!(split("scheme=hmt machine=fpga"), json!([32768, 32768, 4096, 4096, 128]));
    assert_eq!(split("scheme=hmt machine=fpga-small"), json!([0, 1024, 448]));
    assert_eq!(
        split("scheme=hmt machine=fpga-small metadata_cache.split=64,128,192"),
        json!([64, 128, 192])
    );
}

#[test]
fn a_key_changes_each_scheme_that_has_its_part_and_no_other() {
    let keys = "scheme=none,sgx,hmt,mmt counters.minor_bits=3 tree.hash=sha1 tree.minor_bits=9";
    let configs = configs(keys).unwrap();
    let all = |pointer| -> Vec<_> {
        configs.iter().map(|config| json!(config).pointer(pointer).cloned()).collect()
    };
    assert_eq!(json!(all("/counters/format")), json!([null, "lfsr", "split:64x3", "sparse:64x3"]));
    assert_eq!(json!(all("/tree/counters/0")), json!([null, "lfsr", null, "sparse:32x9"]));
    let is_weak: Vec<_> = configs.iter().map(|config| config.scheme.weakness().is_some()).collect();
    assert_eq!(is_weak, [false, false, true, false]);
}

#[test]
fn an_unsound_or_meaningless_combination_is_refused_with_the_reason() {
    for (keys, reason) in [
        ("scheme=scue mac.function=carter-wegman", "repeated nonce"),
        ("scheme=scue counters.format=split:64x7", "rolled back"),
        ("scheme=scue tree.counters=split:8x8", "sum of its child"),
        ("scheme=scue tree.kind=hash", "needs a counter tree"),
        ("scheme=sgx tree.policy=hmt", "needs a hash tree"),
        ("scheme=hmt tree.policy=hmt-paper", "known to be unsound"),
        ("scheme=hmt tree.kind=none", "mac-only"),
        ("scheme=hmt mac.function=none", "encrypt-only"),
        ("scheme=mac-only mac.function=carter-wegman", "forge"),
        ("scheme=vault mac.placement=tree", "hash tree"),
        ("scheme=hmt tree.arity=9", "could be replayed"),
        ("scheme=sit-lc counters.format=lfsr", "stop-loss"),
        ("scheme=mac-only tree.levels=5", "means nothing to mac-only"),
        ("scheme=scue controller.buffers=1", "means nothing to scue"),
        ("scheme=scue controller.kind=serial controller.ids=1", "means nothing to scue"),
        ("scheme=sit-lc mac.function=carter-wegman", "repeated nonce"),
        ("scheme=hmt tree.arity=1", "at least 2"),
        ("scheme=sit-lazy tree.arity=9", "holds 8 counters"),
        ("scheme=hmt counters.minor_bits=8", "1 to 7 bits"),
        ("scheme=hmt metadata_cache.split=1KiB,1KiB", "give as many sizes"),
        ("scheme=hmt metadata_cache.size=1KiB metadata_cache.split=1KiB,64", "adds up to"),
        ("scheme=mmt tree.levels=1", "at least 2 levels"),
        ("scheme=mmt tree.levels=2 memory.size=512GiB", "add levels"),
        ("scheme=sgx,mmt tree.hash=sha1", "means nothing to sgx or mmt"),
        ("scheme=hmt write_queue.pre_update=false", "means nothing to hmt"),
        ("device.banks=24", "try 16"),
        ("core.ghz=0", "from 0.001 to 100"),
    ] {
        assert_says(configs(keys).unwrap_err(), &[reason]);
    }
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
        ("memory.size = '17TiB'", "at most 16TiB"),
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

#[test]
fn a_scheme_that_is_added_replaces_the_chosen_one_of_its_name() {
    let mut settings = Settings::new();
    settings.add_scheme(
        sealmem_engine::Scheme::sgx().variant("sgx", |parts| parts.write_through = true),
    );
    assert!(settings.configs().unwrap()[0].scheme.parts().unwrap().write_through);
}

#[test]
fn a_policys_own_stop_loss_that_recovery_could_not_search_is_refused() {
    for stop_loss in [0, 1 << 40] {
        let scue = sealmem_engine::Scheme::named("scue").unwrap();
        let mut settings = Settings::new();
        let policy = sealmem_engine::Shortcut::new(stop_loss, 4);
        let update = sealmem_engine::Update::new("mine", policy);
        settings.add_scheme(scue.variant("mine", |parts| parts.update = update));
        let error = settings.set("scheme", "mine").unwrap().check().unwrap_err();
        assert!(error.to_string().contains("stop-loss must be from 1 to 4096"), "{error}");
    }
}
