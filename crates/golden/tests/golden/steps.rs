//! Outcomes, power, the tree alone, and requests that are refused.

use super::*;

fn outcome(model: &mut Model, request: Request) -> StepOutcome {
    model.step(&request).unwrap().outcome()
}

fn fault(record: &Record) -> (StepOutcome, Option<u64>, Option<u64>) {
    let fields = record.fields();
    (
        record.outcome(),
        fields.number("fault_level").unwrap(),
        fields.number("fault_address").unwrap(),
    )
}

#[test]
fn a_violation_names_the_line_shows_both_tags_and_locks() {
    for scheme in ["sgx", "vault", "sit-lazy"] {
        let mut model = memory(scheme);
        for request in [write(0x80, 1), Request::Flush] {
            model.step(&request).unwrap();
        }
        let leaf = model.layout().locate(0x80)[1].line;
        match model.peek_side_band(leaf) {
            Ok(word) => model.poke_side_band(leaf, word ^ 1).unwrap(),
            Err(_) => flip_a_bit(&mut model, leaf),
        }
        let record = model.step(&read(0x80)).unwrap();
        assert_eq!(fault(&record), (StepOutcome::Violation, Some(0), Some(leaf.address())));
        let last = record.operations().last().unwrap();
        assert_ne!(last.number("tag").unwrap().unwrap(), last.number("stored").unwrap().unwrap());
        assert_eq!(record.response(), None);
        assert_eq!(record.position("op=done", 0).unwrap(), None);
        assert_eq!(outcome(&mut model, read(0)), StepOutcome::Locked);
        assert_eq!(outcome(&mut model, Request::ShutDown), StepOutcome::Locked);
        assert_eq!(outcome(&mut model, Request::Recover), StepOutcome::Locked);
    }
}

#[test]
fn a_memory_that_may_have_lost_counters_is_locked_against_writes_alone() {
    let mut model = memory("sit-lazy");
    for request in [write(0, 1), Request::Crash, Request::Recover] {
        assert_eq!(outcome(&mut model, request), StepOutcome::Ok);
    }
    let refused = model.step(&write(0, 2)).unwrap();
    assert_eq!(refused.outcome(), StepOutcome::Locked);
    assert_eq!(refused.operations().len(), 0);
    assert_eq!(outcome(&mut model, read(0x1000)), StepOutcome::Ok);
    assert_eq!(outcome(&mut model, read(0)), StepOutcome::Violation);
}

#[test]
fn a_full_counter_is_exhausted() {
    let narrow =
        Scheme::sgx().variant("narrow", |parts| parts.counters = "mono:8x2".parse().unwrap());
    let mut memory = Model::new(small(narrow.clone()), keys()).unwrap();
    let mut tree = Model::tree(small(narrow), keys()).unwrap();
    for expected in [
        StepOutcome::Ok,
        StepOutcome::Ok,
        StepOutcome::Ok,
        StepOutcome::Exhausted,
        StepOutcome::Locked,
    ] {
        assert_eq!(outcome(&mut memory, write(0, 1)), expected);
        assert_eq!(outcome(&mut tree, Request::Advance { counter: 0 }), expected);
    }
}

#[test]
fn a_crash_drains_the_queue_and_recovery_checks_memory() {
    for is_tampered in [false, true] {
        let mut model = memory("scue");
        let line = LineAddr::containing(0x80);
        model.step(&write(0x80, 7)).unwrap();
        assert_eq!(model.peek(line).unwrap(), Line::ZERO);
        let crash = model.step(&Request::Crash).unwrap();
        assert_eq!(
            model.peek(line).unwrap(),
            line_of(crash.find("op=drain").unwrap().next().unwrap(), "line_bytes")
        );
        if is_tampered {
            flip_a_bit(&mut model, line);
            let refused = model.step(&Request::Recover).unwrap();
            // Its leaf was never stored, so the line passes as never written and the root objects.
            assert_eq!(fault(&refused), (StepOutcome::Violation, Some(4), None));
        } else {
            assert_eq!(outcome(&mut model, Request::Recover), StepOutcome::Ok);
            assert_eq!(model.step(&read(0x80)).unwrap().response(), Some(&[7; 64][..]));
        }
    }
    let mut model = memory("sgx");
    model.step(&Request::Crash).unwrap();
    assert_eq!(outcome(&mut model, Request::Recover), StepOutcome::Unrecoverable);
}

#[test]
fn scue_counts_as_its_queue_drains_and_shows_that_root_only_with_the_power_off() {
    let mut model = memory("scue");
    let counts = |record: Record| record.find("op=count").unwrap().count();
    assert_eq!(counts(model.step(&write(0x80, 7)).unwrap()), 0);
    assert_eq!(counts(model.step(&Request::Crash).unwrap()), 1);
    assert_eq!(model.root()[0].bits(0, 56), 1);
}

#[test]
fn a_tree_alone_stores_what_it_does_under_a_memory() {
    for config in every_config().into_iter().filter(|config| config.scheme.name() != "merkle") {
        let Ok(mut tree) = Model::tree(config.clone(), keys()) else {
            assert_eq!(config.layout().unwrap().root_bytes(), 0);
            continue;
        };
        let mut whole = Model::new(config, keys()).unwrap();
        let mut nodes = Vec::new();
        for address in (0..300).map(|step| step * step % 3 * (step % 29) * 0x2_1040) {
            whole.step(&write(address, 1)).unwrap();
            assert_eq!(
                outcome(&mut tree, Request::Advance { counter: address / 64 }),
                StepOutcome::Ok
            );
            nodes.extend(
                whole
                    .layout()
                    .locate(address)
                    .into_iter()
                    .skip(1)
                    .filter(|location| !location.in_side_band && !location.on_chip),
            );
        }
        whole.step(&Request::Flush).unwrap();
        tree.step(&Request::Flush).unwrap();
        assert_eq!(tree.root(), whole.root());
        assert!(
            nodes
                .iter()
                .all(|node| tree.peek(node.line).unwrap() == whole.peek(node.line).unwrap())
        );
    }
}

#[test]
fn a_tree_alone_gives_back_an_update_and_catches_its_replay() {
    for scheme in ["bmt-eager", "bmt-lazy", "hermes", "hmt"] {
        let mut tree = Model::tree(named(scheme), keys()).unwrap();
        let mut earlier = Line::ZERO;
        let leaf = tree.layout().geometry().unwrap().stored_levels()[0].placement().line(9);
        for byte in [1, 2] {
            earlier = tree.peek(leaf).unwrap();
            tree.step(&Request::Update { leaf: 9, block: Line::from([byte; 64]) }).unwrap();
            tree.step(&Request::Flush).unwrap();
            let record = tree.step(&Request::Verify { leaf: 9 }).unwrap();
            assert_eq!(
                (record.response(), address_of(record.fields())),
                (Some(&[byte; 64][..]), leaf)
            );
        }
        tree.step(&Request::Flush).unwrap();
        tree.poke(leaf, &earlier).unwrap();
        let record = tree.step(&Request::Verify { leaf: 9 }).unwrap();
        assert_eq!(fault(&record), (StepOutcome::Violation, Some(0), Some(leaf.address())));
        let last = record.operations().last().unwrap();
        assert_ne!(
            last.bytes("hash_bytes").unwrap().unwrap(),
            last.bytes("stored_bytes").unwrap().unwrap()
        );
    }
}

#[test]
fn a_refused_request_says_why_and_takes_no_number() {
    let mut off = memory("scue");
    let tree = || Model::tree(named("sgx"), keys()).unwrap();
    off.step(&Request::Crash).unwrap();
    assert!(off.step(&read(0)).unwrap_err().to_string().contains("recover first"));
    assert_eq!(off.step(&Request::Recover).unwrap().number(), 1);
    for (mut model, request, reason) in [
        (memory("sgx"), read(8 << 20), "do not lie within the data"),
        (memory("sgx"), read(u64::MAX), "1 to 1 bytes, not 64"),
        (memory("sgx"), Request::Read { address: 0, length: usize::MAX }, "1 to 64 bytes"),
        (memory("sgx"), Request::Write { address: 0, data: Vec::new() }, "not 0"),
        (memory("sgx"), Request::Recover, "the power is on"),
        (memory("sgx"), Request::Verify { leaf: 0 }, "for a tree alone"),
        (tree(), read(0), "not `read`"),
        (tree(), Request::Verify { leaf: u64::MAX }, "beyond the 16384"),
        (tree(), Request::Advance { counter: u64::MAX }, "beyond the 131072"),
        (tree(), Request::Update { leaf: 0, block: Line::ZERO }, "can only advance"),
    ] {
        let error = model.step(&request).unwrap_err().to_string();
        assert!(error.contains(reason), "{error}");
        let next = model.step(&Request::Flush).unwrap();
        assert_eq!(
            (next.number(), next.outcome(), next.operations()),
            (0, StepOutcome::Ok, &[][..])
        );
    }
}
