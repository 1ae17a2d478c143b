//! Every value in a record is the engine's own, under every scheme.

use std::collections::{BTreeMap, BTreeSet};

use mee_core::{Wiring, reference};
use sealmem_engine::{Direction, Event, Role, SecureMemory};

use super::*;

#[test]
fn operations_are_the_events_of_an_engine_that_nobody_probes() {
    let way = |direction| if direction == Direction::Read { "read" } else { "write" };
    let level = |role| if let Role::Tree(level) = role { Some(u64::from(level)) } else { None };
    let of_event = |event: Event| match event {
        Event::Transfer { direction, role, line } => {
            Some(("transfer", way(direction), level(role), line.address()))
        }
        Event::Pad { direction, nonce } => Some(("pad", way(direction), None, nonce.counter())),
        Event::Tag { direction, role, nonce } => {
            Some(("tag", way(direction), level(role), nonce.counter()))
        }
        Event::Hash { direction, level } => Some(("hash", way(direction), Some(level.into()), 0)),
        Event::Lookup { level, hit } => Some(("lookup", "", Some(level.into()), hit.into())),
        Event::Eviction { level, dirty } => {
            Some(("eviction", "", Some(level.into()), dirty.into()))
        }
        Event::Overflow { level } => Some(("counter", "", Some(level.into()), 1)),
        Event::Cipher { direction } => Some(("cipher", way(direction), None, 0)),
        Event::Mac { direction } => Some(("mac", way(direction), None, 0)),
        Event::Done => Some(("done", "", None, 0)),
        Event::Background => Some(("background", "", None, 0)),
        _ => None,
    };
    let of_operation = |operation: &Fields| {
        let kind = operation.name("op").unwrap()?;
        let value = match kind {
            "transfer" => operation.number("address").unwrap(),
            "pad" | "tag" => operation.number("counter").unwrap(),
            "lookup" => operation.number("hit").unwrap(),
            "eviction" => operation.number("dirty").unwrap(),
            "counter" => Some(operation.number("overflow").unwrap().filter(|flag| *flag == 1)?),
            "hash" | "cipher" | "mac" | "done" | "background" => None,
            _ => return None,
        };
        Some((
            kind,
            operation.name("direction").ok().flatten().unwrap_or(""),
            operation.number("level").ok().flatten(),
            value.unwrap_or(0),
        ))
    };
    let mut kinds = BTreeSet::new();
    for config in every_config() {
        let builder = SecureMemory::builder(config.clone()).keys(keys());
        let mut engine = builder.observer(Vec::new()).build().unwrap();
        let mut model = Model::new(config.clone(), keys()).unwrap();
        for request in workload() {
            let record = model.step(&request).unwrap();
            match request {
                Request::Write { address, data } => engine.write(address, &data).unwrap(),
                Request::Read { address, length } => {
                    let mut data = vec![0; length];
                    engine.read(address, &mut data).unwrap();
                    assert_eq!(record.response(), Some(&data[..]));
                }
                _ => unreachable!(),
            }
            let events: Vec<_> = engine.observer_mut().drain(..).filter_map(of_event).collect();
            let operations: Vec<_> = record.operations().iter().filter_map(of_operation).collect();
            assert_eq!(operations, events, "{}", config.scheme.name());
            kinds.extend(events.iter().map(|event| event.0));
        }
        assert!(engine.root().eq(model.root()));
        for (line, content) in engine.store().lines() {
            let side_band =
                model.layout().side_band().filter(|_| model.layout().holds_side_band(line));
            match side_band.and_then(|band| band.first_covered_by(line)) {
                Some(first) => assert!((0..).zip(content.words()).all(|(index, word)| {
                    model.peek_side_band(first.plus(index)).unwrap_or(0) == word
                })),
                None => assert_eq!(model.peek(line).unwrap(), *content),
            }
        }
    }
    assert_eq!(kinds.len(), 11, "the workload reached only {kinds:?}");
}

#[test]
fn transfers_alone_account_for_memory_after_every_step() {
    let mut forwarded = 0;
    let mut side_words = 0;
    for config in every_config() {
        let name = config.scheme.name();
        let mut stored = BTreeMap::new();
        let mut latest = BTreeMap::new();
        run(&config, |model, record| {
            let mut touched = Vec::new();
            for operation in
                record.operations().iter().filter(|operation| operation.get("side_band").is_ok())
            {
                let line = address_of(operation);
                let word = operation.number("side_band").unwrap();
                let carried = (line_of(operation, "line_bytes"), word.unwrap_or(0));
                if has(operation, "direction", Value::Name("read")) {
                    let is_queued = operation.number("queued").unwrap() == Some(1);
                    let source = if is_queued { &latest } else { &stored };
                    assert_eq!(carried, source.get(&line).copied().unwrap_or_default(), "{name}");
                    forwarded += usize::from(is_queued);
                } else if operation.name("op").unwrap() == Some("transfer") {
                    latest.insert(line, carried);
                }
                if reaches_memory(operation) {
                    stored.insert(line, carried);
                }
                side_words += usize::from(word.is_some());
                touched.push(line);
            }
            for line in touched {
                let held = (model.peek(line).unwrap(), model.peek_side_band(line).unwrap_or(0));
                assert_eq!(held, stored.get(&line).copied().unwrap_or_default(), "{name} {line}");
            }
        });
        assert_eq!(stored, latest, "{name} left writes in its queue");
    }
    assert!(forwarded > 0);
    assert!(side_words > 0);
}

#[test]
fn pads_join_the_plaintext_to_the_ciphertext_on_the_bus() {
    for config in every_config().iter().filter(|config| config.scheme.parts().is_some()) {
        let mut plain = BTreeMap::new();
        let mut blanks = 0;
        run(config, |_, record| {
            let on_bus = record
                .find("op=transfer")
                .unwrap()
                .filter(|operation| operation.name("role").unwrap() == Some("data"));
            for (pad, transfer) in record.find("op=pad").unwrap().zip(on_bus) {
                let line = address_of(pad);
                let ciphertext = line_of(pad, "ciphertext_bytes");
                assert_eq!(
                    (line, ciphertext),
                    (address_of(transfer), line_of(transfer, "line_bytes"))
                );
                let Some(counter) = pad.number("counter").unwrap() else {
                    assert!(pad.bytes("pad_bytes").unwrap().is_none());
                    assert!(!plain.contains_key(&line));
                    blanks += 1;
                    continue;
                };
                let [key_stream, plaintext] =
                    ["pad_bytes", "plaintext_bytes"].map(|field| line_of(pad, field));
                for index in 0..8 {
                    assert_eq!(
                        key_stream.word(index) ^ plaintext.word(index),
                        ciphertext.word(index)
                    );
                }
                let block = u128::from(line.number()) << 58 | 3 << 56 | u128::from(counter);
                assert_eq!(pad.bytes("nonce_bytes").unwrap().unwrap()[48..], block.to_le_bytes());
                let before = plain.insert(line, plaintext);
                assert!(
                    pad.name("direction").unwrap() == Some("write") || before == Some(plaintext)
                );
            }
            let fields = record.fields();
            if let Some(bytes) = fields.bytes("data_bytes").unwrap().or(record.response()) {
                let line = plain.get(&address_of(fields)).copied().unwrap_or_default();
                assert!(
                    line.as_bytes()[fields.number("address").unwrap().unwrap() as usize % 64..]
                        .starts_with(bytes)
                );
            }
        });
        assert!(blanks > 0);
        assert!(plain.len() > 8);
    }
}

#[test]
fn tags_and_hashes_that_are_checked_are_those_that_were_stored() {
    for config in every_config() {
        let name = config.scheme.name();
        let mut made = BTreeMap::new();
        let mut checks = 0;
        run(&config, |_, record| {
            for (kind, value, stored) in
                [("tag", "tag", "stored"), ("hash", "hash_bytes", "stored_bytes")]
            {
                for operation in record.find(&format!("op={kind}")).unwrap() {
                    let inputs = (
                        address_of(operation),
                        operation.number("counter").ok().flatten(),
                        line_of(operation, "line_bytes").words(),
                    );
                    let value = operation.get(value).unwrap();
                    if operation.name("direction").unwrap() == Some("write") {
                        made.insert(inputs, value.clone());
                    } else if *value != Value::Absent {
                        assert_eq!(
                            (value, Some(value)),
                            (operation.get(stored).unwrap(), made.get(&inputs)),
                            "{name}"
                        );
                        checks += 1;
                    }
                }
            }
        });
        let has_tags = config.scheme.parts().is_some_and(|parts| parts.mac.is_some());
        assert_eq!(checks > 0, has_tags, "{name}");
    }
}

#[test]
fn carter_wegman_values_are_those_of_the_plain_reference() {
    let mut tags = 0;
    run(&named("sgx"), |_, record| {
        for operation in record
            .find("op=tag")
            .unwrap()
            .filter(|operation| operation.number("counter").unwrap().is_some())
        {
            let x = address_of(operation).number();
            let y = operation.number("counter").unwrap().unwrap();
            let line = line_of(operation, "line_bytes");
            assert_eq!(operation.number("hash").unwrap(), Some(reference::hash(&keys(), &line)));
            let tag = reference::tag(&keys(), Wiring::default(), x, y, &line);
            assert_eq!(operation.number("tag").unwrap(), Some(tag));
            tags += 1;
        }
    });
    assert!(tags > 1000);
}

#[test]
fn counters_and_the_root_can_be_followed_from_records() {
    for config in every_config() {
        let mut root = Model::new(config.clone(), keys()).unwrap().root().to_vec();
        let mut counters = BTreeMap::new();
        let mut counted = 0;
        run(&config, |model, record| {
            for node in record.find("op=root").unwrap() {
                root[node.number("index").unwrap().unwrap() as usize] = line_of(node, "line_bytes");
            }
            assert_eq!(root, model.root());
            counted += record.find("op=count").unwrap().count();
            let Some(advanced) = record.find("op=counter").unwrap().next() else { return };
            if record.fields().name("request").unwrap() == Some("write") {
                let address = record.fields().number("address").unwrap().unwrap();
                let leaf = model
                    .layout()
                    .locate(address)
                    .into_iter()
                    .rfind(|location| location.role == Role::Tree(0) && !location.in_side_band);
                let slot = advanced.number("slot").unwrap().unwrap() as usize;
                assert_eq!(
                    leaf.map(|location| (location.line, location.field)),
                    Some((address_of(advanced), slot))
                );
                assert_eq!(advanced.number("old").unwrap(), counters.get(&(address / 64)).copied());
                let sealed = record
                    .find("op=pad")
                    .unwrap()
                    .filter(|operation| operation.name("direction").unwrap() == Some("write"));
                counters.extend(sealed.map(|operation| {
                    (address_of(operation).number(), operation.number("counter").unwrap().unwrap())
                }));
                assert_eq!(advanced.number("new").unwrap(), Some(counters[&(address / 64)]));
            }
        });
        assert_eq!(counted > 0, config.used_queue().is_some());
    }
}
