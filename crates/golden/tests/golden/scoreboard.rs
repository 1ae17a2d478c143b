//! The scoreboard passes right designs, and names what is wrong with others.

use sealmem_golden::{Error, Scoreboard};

use super::*;

fn observe(scoreboard: &mut Scoreboard, record: &Record) {
    for operation in record.operations().iter().filter(|operation| reaches_memory(operation)) {
        scoreboard.observe_write(address_of(operation), &line_of(operation, "line_bytes"));
        if let Some(word) = operation.number("side_band").unwrap() {
            scoreboard.observe_side_band(address_of(operation), word);
        }
    }
}

/// A flushed model, and a scoreboard that has seen the writes of another made from `design`.
fn after_the_workload(config: Config, design: Config) -> (Model, Scoreboard) {
    let [mut model, mut design] =
        [config, design].map(|config| Model::new(config, keys()).unwrap());
    let mut scoreboard = Scoreboard::new();
    let mut answers = Vec::new();
    for (id, request) in (0..).zip(workload().into_iter().chain([Request::Flush])) {
        scoreboard.expect(id, &model.step(&request).unwrap());
        let answer = design.step(&request).unwrap();
        observe(&mut scoreboard, &answer);
        answers.push(answer);
    }
    for answer in answers.iter().rev() {
        let data = answer.response().unwrap_or_default();
        scoreboard.check_response(answer.number(), answer.outcome(), data).unwrap();
    }
    for (index, node) in design.root().iter().enumerate() {
        model.check_root(index, node).unwrap();
    }
    (model, scoreboard)
}

#[test]
fn a_right_design_passes_though_its_transfers_differ() {
    let twins = every_config().into_iter().map(|config| (config.clone(), config));
    let rivals =
        ["bmt-lazy", "bmt-persist", "hermes", "hmt"].map(|name| (named("bmt-eager"), named(name)));
    let roomy =
        ["sit-eager", "scue"].map(|name| (Config::new(named(name).scheme, 8 << 20), named(name)));
    for (config, design) in twins.chain(rivals).chain(roomy) {
        let (model, scoreboard) = after_the_workload(config, design);
        scoreboard.check_flushed(&model).unwrap();
    }
}

#[test]
fn a_wrong_bit_in_memory_is_named_by_level_and_field() {
    for (scheme, location, bit, level, field) in [
        ("bmt-lazy", 0, 130, None, "memory.word[2]"),
        ("bmt-lazy", 1, 64 + 2 * 7, Some(0), "memory.counter[2]"),
        ("bmt-lazy", 3, 200, Some(2), "memory.hash[3]"),
        ("sgx", 2, 64 + 56, Some(1), "memory.tag"),
        ("sgx", 1, 63, Some(0), "memory.word[0]"),
        ("sgx", 0, 63, None, "memory.word[0]"),
        ("vault", 2, 511, Some(1), "memory.tag"),
    ] {
        let (model, mut scoreboard) = after_the_workload(named(scheme), named(scheme));
        let line = model.layout().locate(0x80)[location].line;
        let mut wrong = model.peek(line).unwrap();
        wrong.set_bits(bit, 1, !wrong.bits(bit, 1));
        scoreboard.observe_write(line, &wrong);
        let Err(Error::Mismatch(found)) = scoreboard.check_flushed(&model) else {
            panic!("{field}")
        };
        let place = (found.record, found.address, found.level, &*found.field);
        assert_eq!(place, (Some(260), Some(line.address()), level, field));
    }
}

#[test]
fn each_other_fault_is_named() {
    let (mut model, clean) = after_the_workload(named("scue"), named("scue"));
    let leaf = model.layout().locate(0x80)[1].line;
    let root = model.root()[0];
    let record = model.step(&Request::Read { address: 0x80, length: 2 }).unwrap();
    assert!(clean.check_flushed(&model).unwrap_err().to_string().contains("flush the model first"));
    model.step(&Request::Flush).unwrap();
    let fails = |check: &dyn Fn(&mut Scoreboard) -> Result<(), Error>, text: &str| {
        let mut scoreboard = clean.clone();
        scoreboard.expect(7, &record);
        let error = check(&mut scoreboard).unwrap_err().to_string();
        assert!(error.contains(text), "{error}");
    };
    let answered = |scoreboard: &mut Scoreboard| {
        scoreboard.check_response(7, StepOutcome::Ok, &[129, 129]).unwrap()
    };
    fails(
        &|scoreboard| scoreboard.check_response(7, StepOutcome::Ok, &[129, 0]),
        "record 261 at address 0x80: response_bytes: expected 8181, actual 8100 (first in byte 1)",
    );
    fails(
        &|scoreboard| scoreboard.check_response(7, StepOutcome::Violation, &[]),
        "outcome: expected ok, actual violation",
    );
    fails(
        &|scoreboard| scoreboard.check_response(8, StepOutcome::Ok, &[]),
        "response_id: expected null, actual 8",
    );
    fails(&|scoreboard| scoreboard.check_flushed(&model), "outcome: expected ok, actual null");
    let expected =
        format!("on level 4: root.counter[0]: expected {:#x}, actual null", root.bits(0, 56));
    fails(&|_| model.check_root(0, &Line::ZERO), &expected);
    fails(&|_| model.check_root(1, &root), "no node 1");
    fails(
        &|scoreboard| {
            answered(scoreboard);
            scoreboard.observe_side_band(leaf, 5);
            scoreboard.check_flushed(&model)
        },
        "on level 0: memory.side_band",
    );
    fails(
        &|scoreboard| {
            answered(scoreboard);
            scoreboard.observe_write(LineAddr::containing(1 << 40), &Line::from([1; 64]));
            scoreboard.check_flushed(&model)
        },
        "at address 0x10000000000: memory.word[0]: expected 0x0",
    );
}

#[test]
fn answers_that_share_an_id_come_in_order() {
    let mut model = memory("sgx");
    let mut scoreboard = Scoreboard::new();
    for request in [read(0), write(0, 1), read(0)] {
        scoreboard.expect(0, &model.step(&request).unwrap());
    }
    assert!(scoreboard.clone().check_response(0, StepOutcome::Ok, &[1; 64]).is_err());
    assert!(matches!(scoreboard.check_response(0, StepOutcome::Ok, &[0; 8]), Err(Error::Usage(_))));
    for data in [&[0; 64][..], &[], &[1; 64]] {
        scoreboard.check_response(0, StepOutcome::Ok, data).unwrap();
    }
    assert!(scoreboard.check_response(0, StepOutcome::Ok, &[1; 64]).is_err());
}

#[test]
fn a_lock_step_check_names_the_operation_and_the_field() {
    let mut model = memory("sgx");
    model.step(&Request::Flush).unwrap();
    let record = model.step(&write(0x40, 1)).unwrap();
    let counter = record.find("op=counter").unwrap().next().unwrap();
    counter.check("slot", Value::Word(1)).unwrap();
    counter.check("overflow", Value::Word(0)).unwrap();
    counter.check("old", Value::Absent).unwrap();
    let message = |field| counter.check(field, Value::Count(3)).unwrap_err().to_string();
    let place = "mismatch in record 1 at address 0xc00040 on level 0";
    assert_eq!(message("new"), format!("{place}: counter.new: expected 0x2, actual 0x3"));
    assert!(message("nwe").contains("there are op, level, address, slot, old, new, overflow"));
}

#[test]
fn a_slip_in_a_check_is_no_mismatch() {
    let record = memory("bmt-eager").step(&write(0x40, 1)).unwrap();
    let first = |query| record.find(query).unwrap().next().unwrap();
    let counter = first("op=counter");
    let hash = first("op=hash direction=write");
    for slip in [
        hash.check("hash_bytes", Value::Word(1)),
        hash.check("hash_bytes", Value::Bytes(vec![0; 64])),
        hash.check("direction", Value::Word(1)),
        counter.check("old", Value::Bytes(vec![0; 8])),
    ] {
        assert!(matches!(slip, Err(Error::Usage(_))), "{slip:?}");
    }
    assert!(matches!(counter.check("old", Value::Word(0)), Err(Error::Absent(_))));
}

#[test]
fn a_failed_request_releases_nothing_and_must_still_be_answered() {
    let tree = Model::tree(named("bmt-eager"), keys()).unwrap();
    for (mut model, change, fetch) in [
        (memory("sgx"), write(0, 1), read(0)),
        (tree, Request::Advance { counter: 0 }, Request::Verify { leaf: 0 }),
    ] {
        let line = address_of(model.step(&change).unwrap().fields());
        model.step(&Request::Flush).unwrap();
        flip_a_bit(&mut model, line);
        for outcome in [StepOutcome::Violation, StepOutcome::Locked] {
            let mut scoreboard = Scoreboard::new();
            scoreboard.expect(0, &model.step(&fetch).unwrap());
            let leak = scoreboard.clone().check_response(0, outcome, &[0, 1]).unwrap_err();
            assert!(leak.to_string().contains("response_bytes: expected 0000, actual 0001"));
            assert!(matches!(scoreboard.check_answered(), Err(Error::Mismatch(_))));
            scoreboard.clone().check_response(0, outcome, &[]).unwrap();
            scoreboard.check_response(0, outcome, &[0; 64]).unwrap();
            scoreboard.check_answered().unwrap();
            let refusal = scoreboard.check_flushed(&model).unwrap_err().to_string();
            assert!(refusal.contains("`violation` the model cannot be flushed"), "{refusal}");
        }
    }
}
