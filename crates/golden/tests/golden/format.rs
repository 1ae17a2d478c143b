//! Version 1 of the JSON Lines, which the files in `tests/fixtures` pin.

use std::collections::BTreeSet;

use serde_json::Value;

use super::*;

/// Short runs that have every kind of request and of operation that needs no declaration.
fn log() -> String {
    let tiny = |scheme| {
        let mut config = Config::new(Scheme::named(scheme).unwrap(), 64 << 10);
        config.cache = CacheConfig::new(128, 2).unwrap();
        config.levels = Some(2);
        config
    };
    let mut log = Vec::new();
    let mut play = |model: &mut Model, requests: &[Request]| {
        for request in requests {
            model.step(request).unwrap().write_json_line(&mut log).unwrap();
        }
    };
    let mut sgx = Model::new(tiny("sgx"), keys()).unwrap();
    play(&mut sgx, &[write(0x40, 0xa5), Request::Read { address: 0x44, length: 4 }]);
    flip_a_bit(&mut sgx, LineAddr::containing(0x40));
    play(&mut sgx, &[read(0x40), Request::ShutDown]);

    let requests = [write(0, 1), read(0x1000), Request::Crash, Request::Recover];
    play(&mut Model::new(tiny("scue"), keys()).unwrap(), &requests);

    let update = Request::Update { leaf: 9, block: Line::from([3; 64]) };
    let requests =
        [update, Request::Flush, Request::Verify { leaf: 9 }, Request::Advance { counter: 1 }];
    play(&mut Model::tree(tiny("bmt-eager"), keys()).unwrap(), &requests);
    String::from_utf8(log).unwrap()
}

/// The other kinds: those of a scheme's own cipher, MAC, regions and registers, and a fence.
fn declared_log() -> String {
    let mut log = Vec::new();
    for (config, requests) in [
        (named("tdx"), [write(0x40, 0xa5), read(0x40), read(0x80)]),
        (declared::logger(), [write(0x40, 0xa5), Request::Fence, Request::Crash]),
    ] {
        let mut model = Model::new(config, keys()).unwrap();
        for request in requests {
            model.step(&request).unwrap().write_json_line(&mut log).unwrap();
        }
    }
    String::from_utf8(log).unwrap()
}

#[test]
fn version_1_is_written_as_it_always_was() {
    let log = log() + &declared_log();
    let pinned = concat!(
        include_str!("../fixtures/records-v1.jsonl"),
        include_str!("../fixtures/records-v1-declared.jsonl")
    );
    for (written, pinned) in log.lines().zip(pinned.lines()) {
        assert_eq!(written, pinned);
    }
    assert_eq!(log.len(), pinned.len());

    let records: Vec<Value> =
        pinned.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let operations = records.iter().flat_map(|record| record["operations"].as_array().unwrap());
    let kinds: BTreeSet<_> =
        operations.map(|operation| operation["op"].as_str().unwrap()).collect();
    let requests: BTreeSet<_> =
        records.iter().map(|record| record["request"].as_str().unwrap()).collect();
    let refusal =
        memory("sgx").step(&Request::Flush).unwrap().position("op=?", 0).unwrap_err().to_string();
    let known = refusal.split_once("it takes ").unwrap().1.split(", ").collect();
    assert_eq!((requests.len(), kinds), (10, known));
}
