//! Presets, resets and the generated suite.

use sealmem_golden::{Goal, Suite};

use super::*;

const ADDRESS: u64 = 0x4_1240;

fn preset(level: u8, counter: u64) -> Request {
    Request::Preset { address: ADDRESS, level, counter }
}

fn outcome_of(model: &mut Model, request: &Request) -> StepOutcome {
    model.step(request).unwrap().outcome()
}

#[test]
fn a_preset_sets_one_counter_and_keeps_all_data_through_a_crash() {
    let mut presets = 0;
    for config in every_config() {
        let name = config.scheme.name().to_owned();
        let survives_crashes = config.scheme.claims().contains(&Property::Crash);
        let mut model = Model::new(config, keys()).unwrap();
        let written = [(ADDRESS, 1), (ADDRESS + 64, 2), (ADDRESS + 4096, 3)];
        for (address, byte) in written {
            model.step(&write(address, byte)).unwrap();
        }
        assert!(model.step(&preset(0, 0x1234)).is_err(), "{name} is not flushed");
        model.step(&Request::Flush).unwrap();
        for level in 0..8 {
            let Ok(record) = model.step(&preset(level, 0x1234)) else { continue };
            let counter = record.find("op=counter").unwrap().next().unwrap();
            assert_eq!(counter.number("level").unwrap(), Some(level.into()), "{name}");
            assert_eq!(counter.number("new").unwrap(), Some(0x1234), "{name}");
            presets += 1;
        }
        model.step(&write(ADDRESS + 128, 4)).unwrap();
        if survives_crashes {
            model.step(&Request::Crash).unwrap();
            assert_eq!(outcome_of(&mut model, &Request::Recover), StepOutcome::Ok, "{name}");
        }
        for (address, byte) in written.into_iter().chain([(ADDRESS + 128, 4), (ADDRESS + 192, 0)]) {
            let record = model.step(&read(address)).unwrap();
            assert_eq!(record.response(), Some(&[byte; 64][..]), "{name}");
        }
    }
    assert!(presets > 40, "{presets}");
}

#[test]
fn a_preset_reaches_exhaustion_and_a_reset_starts_again() {
    let mut model = memory("sgx");
    model.step(&preset(0, 0xc0_0006_0000_0000)).unwrap();
    assert_eq!(outcome_of(&mut model, &write(ADDRESS, 1)), StepOutcome::Exhausted);
    assert_eq!(outcome_of(&mut model, &read(ADDRESS)), StepOutcome::Locked);

    model.step(&Request::Reset).unwrap();
    let again = model.step(&write(ADDRESS, 1)).unwrap();
    let first = memory("sgx").step(&write(ADDRESS, 1)).unwrap();
    let stored = |record: &Record| {
        let store = record.find("op=transfer direction=write").unwrap().next().unwrap();
        store.bytes("line_bytes").unwrap().unwrap().to_vec()
    };
    assert_eq!(stored(&again), stored(&first));
}

#[test]
fn a_preset_that_cannot_be_is_refused_and_changes_nothing() {
    let mut model = memory("bmt-lazy");
    model.step(&preset(0, 500)).unwrap();
    // Back, too wide for a nonce, and on a level of hashes.
    for refused in [preset(0, 499), preset(0, 1 << 56), preset(1, 600)] {
        let error = model.step(&refused).unwrap_err().to_string();
        assert!(error.contains("cannot be set"), "{error}");
    }
    let record = model.step(&write(ADDRESS, 1)).unwrap();
    let counter = record.find("op=counter").unwrap().next().unwrap();
    assert_eq!(counter.number("new").unwrap(), Some(501));
    assert!(memory("scue").step(&preset(0, 5)).is_err());
}

#[test]
fn the_suite_reaches_every_goal_and_only_its_attacks_fail() {
    // Its first attacks are enough to show that; the examples in RTL play all of them.
    for config in every_config() {
        let name = config.scheme.name().to_owned();
        let mut model = Model::new(config, keys()).unwrap();
        let mut suite = Suite::new(&model).unwrap();
        let mut attacks = 0;
        while attacks < 70
            && let Some(record) = suite.step(&mut model).unwrap()
        {
            attacks += usize::from(record.fields().name("request").unwrap() == Some("poke"));
            let is_expected =
                attacks > 0 || matches!(record.outcome(), StepOutcome::Ok | StepOutcome::Exhausted);
            assert!(is_expected, "{name}: {:?}", record.explanation());
        }
        let is_excused = |goal: &Goal| match goal {
            // A design with no presets would need billions of writes, and `synergy` corrects one flip.
            Goal::Exhaustion | Goal::Overflow(_) => !model.has_presets() || name == "morphable",
            Goal::Violation => name == "synergy",
            _ => false,
        };
        let missed = Vec::from_iter(model.unreached().iter().filter(|goal| !is_excused(goal)));
        assert!(missed.is_empty(), "{name}: {missed:?}");
    }
}

#[test]
fn every_scheme_runs_with_no_cache() {
    for mut config in every_config() {
        config.cache = CacheConfig::new(0, 8).unwrap();
        let name = config.scheme.name().to_owned();
        let mut model = Model::new(config, keys()).unwrap();
        for byte in 1..4 {
            model.step(&write(ADDRESS, byte)).unwrap();
            let record = model.step(&read(ADDRESS)).unwrap();
            assert_eq!(record.response(), Some(&[byte; 64][..]), "{name}");
            let is_deferred =
                model.layout().manifest().needs_queue || model.layout().manifest().has_epochs;
            let hits = record.find("op=lookup level=0 hit=true").unwrap().count();
            assert!(hits == 0 || is_deferred || name == "merkle", "{name}");
        }
    }
}
