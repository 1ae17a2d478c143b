//! The orders among operations that `docs/hardware.md` promises.

use std::collections::{BTreeMap, VecDeque};

use super::*;

/// Each record of every memory, and of every tree alone.
fn each_record(mut check: impl FnMut(&Config, &Record)) {
    for config in every_config() {
        run(&config, |_, record| check(&config, record));
        let Ok(mut tree) = Model::tree(config.clone(), keys()) else { continue };
        for step in 0..100 {
            let leaf = step * step % 23 * 43;
            let mut block = Line::ZERO;
            block.set_word(0, step);
            let update = Request::Update { leaf, block };
            let requests = [Request::Advance { counter: leaf * 64 }, Request::Verify { leaf }];
            let is_hashed = matches!(config.scheme.parts().unwrap().family, Family::Hashes(_));
            for request in requests.into_iter().chain(is_hashed.then_some(update)) {
                check(&config, &tree.step(&request).unwrap());
            }
        }
    }
}

fn first(record: &Record, query: &str) -> Option<usize> {
    record.position(query, 0).unwrap()
}

fn request_of(record: &Record) -> &'static str {
    record.fields().name("request").unwrap().unwrap()
}

#[test]
fn done_comes_once_after_the_requested_line_and_the_root_comes_last() {
    each_record(|config, record| {
        let name = config.scheme.name();
        let request = request_of(record);
        let is_answered = ["read", "write", "verify", "update", "advance"].contains(&request);
        assert_eq!(record.find("op=done").unwrap().count(), usize::from(is_answered), "{name}");
        if let "read" | "write" = request {
            let line = format!("direction={request} address={}", address_of(record.fields()));
            let done = first(record, "op=done").unwrap();
            assert!(first(record, &format!("op=transfer {line}")).unwrap() < done, "{name}");
            for kind in ["pad", "tag", "cipher", "mac"] {
                assert!(first(record, &format!("op={kind} {line}")) < Some(done), "{name}");
            }
        }
        let roots: Vec<_> = record.find("op=root").unwrap().collect();
        assert!(record.operations().iter().rev().zip(roots.iter().rev()).all(|(a, b)| a == *b));
        assert!(roots.is_sorted_by_key(|root| root.number("index").unwrap()));
    });
}

#[test]
fn a_line_is_fetched_before_it_is_checked() {
    let mut checks = 0;
    each_record(|config, record| {
        let mut fetched = Vec::new();
        for operation in record.find("direction=read").unwrap() {
            if has(operation, "op", Value::Name("transfer")) {
                fetched.push(address_of(operation));
            } else {
                assert!(
                    fetched.contains(&address_of(operation)),
                    "{} {operation:?}",
                    config.scheme.name()
                );
                checks += 1;
            }
        }
    });
    assert!(checks > 0);
}

#[test]
fn a_line_is_sealed_before_it_is_written_and_drains_in_turn() {
    let mut drains = 0;
    for config in every_config().iter().filter(|config| config.scheme.parts().is_some()) {
        let name = config.scheme.name();
        let parts = config.scheme.parts().unwrap();
        let mut padded = BTreeMap::new();
        let mut tagged = BTreeMap::new();
        let mut queue = VecDeque::new();
        run(config, |_, record| {
            for operation in record
                .operations()
                .iter()
                .filter(|operation| !has(operation, "direction", Value::Name("read")))
            {
                match operation.name("op").unwrap().unwrap() {
                    "pad" => {
                        _ = padded
                            .insert(address_of(operation), line_of(operation, "ciphertext_bytes"))
                    }
                    "tag" => {
                        _ = tagged.insert(address_of(operation), line_of(operation, "line_bytes"))
                    }
                    "transfer" => {
                        let line = address_of(operation);
                        let content = line_of(operation, "line_bytes");
                        let role = operation.name("role").unwrap().unwrap();
                        if role == "data" {
                            assert_eq!(padded.remove(&line), Some(content), "{name}");
                            assert_eq!(tagged.remove(&line), parts.mac.map(|_| content), "{name}");
                        } else if role == "tree" && matches!(parts.family, Family::Counters(_)) {
                            // The rest of the line may hold the tag.
                            let counters =
                                |node: Line| (0..7).map(move |word| node.bits(word * 64, 56));
                            assert!(counters(tagged[&line]).eq(counters(content)), "{name}");
                        }
                        queue.extend(
                            has(operation, "queued", Value::Flag(true)).then_some((line, content)),
                        );
                    }
                    "drain" => {
                        let drained = (address_of(operation), line_of(operation, "line_bytes"));
                        assert_eq!(queue.pop_front(), Some(drained), "{name}");
                        drains += 1;
                    }
                    _ => {}
                }
            }
        });
    }
    assert!(drains > 0);
}

#[test]
fn a_request_to_a_counter_tree_first_climbs_until_it_hits() {
    let mut climbed = 0;
    each_record(|config, record| {
        let is_counted =
            config.scheme.parts().is_some_and(|parts| matches!(parts.family, Family::Counters(_)));
        if !is_counted || !["read", "write"].contains(&request_of(record)) {
            return;
        }
        let path = config.layout().unwrap().locate(address_of(record.fields()).address());
        let stored = path.iter().filter(|location| !location.on_chip && !location.in_side_band);
        let mut lookups = record.find("op=lookup").unwrap();
        for node in stored.filter(|location| location.role != sealmem_engine::Role::Mac) {
            let lookup = lookups.next().unwrap();
            assert_eq!(address_of(lookup), node.line, "{}", config.scheme.name());
            if has(lookup, "hit", Value::Flag(true)) {
                break;
            }
            climbed += 1;
        }
    });
    assert!(climbed > 0);
}
