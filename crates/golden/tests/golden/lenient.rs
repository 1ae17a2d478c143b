//! A design that goes on after a violation, and one that serves concurrent requests in another order.

use sealmem_golden::{Error, Scoreboard};

use super::*;

#[test]
fn a_model_that_goes_on_drops_the_request_and_serves_the_next() {
    for scheme in ["sgx", "bmt-eager", "hmt", "tdx", "scue"] {
        let mut model = memory(scheme);
        model.go_on_after_violations();
        model.step(&write(0, 1)).unwrap();
        model.step(&Request::Flush).unwrap();
        let path = model.layout().locate(0);
        let metadata = path.iter().filter(|place| !place.on_chip && !place.in_side_band);
        for line in metadata.map(|place| place.line).chain([LineAddr::containing(0)]) {
            let genuine = model.peek(line).unwrap();
            model.poke(line, &Line::from_words(genuine.words().map(|word| word ^ 4))).unwrap();
            for request in [read(0), Request::Write { address: 0, data: vec![2] }] {
                assert_eq!(
                    model.step(&request).unwrap().outcome(),
                    StepOutcome::Violation,
                    "{scheme}"
                );
            }
            model.poke(line, &genuine).unwrap();
            assert_eq!(model.step(&read(0)).unwrap().response(), Some(&[1; 64][..]), "{scheme}");
            model.step(&Request::Flush).unwrap();
        }
    }
}

#[test]
fn a_violation_after_a_change_still_locks() {
    let mut model = memory("bmt-eager");
    model.go_on_after_violations();
    model.step(&write(0, 1)).unwrap();
    model.step(&Request::Flush).unwrap();
    // Only a tree alone updates a leaf that it has not verified, so it meets the bad parent afterwards.
    let mut tree = Model::tree(named("bmt-eager"), keys()).unwrap();
    tree.go_on_after_violations();
    let update = Request::Update { leaf: 0, block: Line::from([1; 64]) };
    tree.step(&update).unwrap();
    flip_a_bit(&mut tree, model.layout().locate(0)[2].line);
    assert_eq!(tree.step(&update).unwrap().outcome(), StepOutcome::Violation);
    assert_eq!(tree.step(&Request::Verify { leaf: 0 }).unwrap().outcome(), StepOutcome::Locked);
}

/// Accepts `requests` together under their `ids`. A second model, as the design, serves them in `order`.
fn check_order(
    scheme: &str,
    requests: &[Request],
    ids: &[u64],
    order: &[usize],
) -> Result<(), Error> {
    let mut model = memory(scheme);
    let mut design = memory(scheme);
    let mut scoreboard = Scoreboard::new();
    scoreboard.accept_any_order(&mut model)?;
    for (request, id) in requests.iter().zip(ids) {
        scoreboard.expect(*id, &model.step(request)?);
    }
    let mut records =
        Vec::from_iter(order.iter().map(|place| (*place, design.step(&requests[*place]).unwrap())));
    records.push((requests.len(), design.step(&Request::Flush)?));
    for (_, record) in &records {
        for store in record.find("op=transfer direction=write")? {
            let line = LineAddr::containing(store.number("address")?.unwrap());
            scoreboard.observe_write(line, &design.peek(line)?);
        }
    }
    // The answers come in the order of the requests, so they tell nothing of the design's.
    records.sort_by_key(|(place, _)| *place);
    for ((_, record), id) in records.iter().zip(ids) {
        scoreboard.check_response(*id, record.outcome(), record.response().unwrap_or_default())?;
    }
    model.step(&Request::Flush)?;
    scoreboard.follow_order(&mut model)?;
    scoreboard.check_flushed(&model)?;
    design.root().iter().enumerate().try_for_each(|(index, node)| model.check_root(index, node))
}

#[test]
fn any_order_of_concurrent_requests_is_accepted_unless_they_share_an_id() {
    let requests =
        [write(0, 1), read(0), Request::Write { address: 4, data: vec![2; 8] }, write(0, 3)];
    let orders = (0..256).map(|code: usize| [0, 2, 4, 6].map(|shift| code >> shift & 3));
    let orders = orders.filter(|order| (0..4).all(|place| order.contains(&place)));
    for order in orders {
        for scheme in ["bmt-eager", "merkle", "xts"] {
            check_order(scheme, &requests, &[0, 1, 2, 3], &order).unwrap();
        }
    }
    let error = check_order("bmt-eager", &requests, &[0, 0, 2, 2], &[0, 1, 3, 2]).unwrap_err();
    assert!(error.to_string().contains("memory.word"), "{error}");
    let error = check_order("bmt-eager", &requests[..2], &[0, 0], &[1, 0]).unwrap_err();
    assert!(error.to_string().contains("response_bytes"), "{error}");
}

#[test]
fn a_read_that_shows_an_order_binds_later_answers_to_it() {
    let mut model = memory("sgx");
    let mut scoreboard = Scoreboard::new();
    scoreboard.accept_any_order(&mut model).unwrap();
    for (id, byte) in [(0, 1), (1, 2)] {
        scoreboard.expect(id, &model.step(&write(0, byte)).unwrap());
    }
    for id in [0, 1] {
        scoreboard.check_response(id, StepOutcome::Ok, &[]).unwrap();
    }
    let accepted = [0, 1, 2, 1].map(|byte| {
        scoreboard.expect(0, &model.step(&read(0)).unwrap());
        scoreboard.check_response(0, StepOutcome::Ok, &[byte; 64]).is_ok()
    });
    assert_eq!(accepted, [false, true, false, true]);
    assert!(scoreboard.accept_any_order(&mut model).is_err());
}

/// Accepts `requests` together, each under an id of its own, and answers each as the model did.
fn answer_as_the_model(scoreboard: &mut Scoreboard, model: &mut Model, requests: &[Request]) {
    let records = Vec::from_iter(requests.iter().map(|request| model.step(request).unwrap()));
    for (id, record) in (0..).zip(&records) {
        scoreboard.expect(id, record);
    }
    for (id, record) in (0..).zip(&records) {
        let data = record.response().unwrap_or_default();
        scoreboard.check_response(id, record.outcome(), data).unwrap();
    }
}

#[test]
fn any_order_follows_an_advance_and_a_reset() {
    let mut tree = Model::tree(named("sgx"), keys()).unwrap();
    let mut scoreboard = Scoreboard::new();
    scoreboard.accept_any_order(&mut tree).unwrap();
    let verify = Request::Verify { leaf: 0 };
    let requests = [verify.clone(), Request::Advance { counter: 0 }, verify];
    answer_as_the_model(&mut scoreboard, &mut tree, &requests);

    let mut model = memory("sgx");
    let mut scoreboard = Scoreboard::new();
    scoreboard.accept_any_order(&mut model).unwrap();
    answer_as_the_model(&mut scoreboard, &mut model, &[write(0, 1)]);
    answer_as_the_model(&mut scoreboard, &mut model, &[Request::Reset]);
    let part = Request::Write { address: 0, data: vec![2; 8] };
    answer_as_the_model(&mut scoreboard, &mut model, &[part, read(0)]);
}

#[test]
fn a_blank_read_is_ignored_in_a_scheme_with_no_counters_and_written_zeros_are_not() {
    let mut model = memory("tdx");
    let mut scoreboard = Scoreboard::new();
    scoreboard.ignore(sealmem_golden::Ignored::BlankReads);
    answer_as_the_model(&mut scoreboard, &mut model, &[write(64, 0)]);
    let accepted = [0, 64].map(|address| {
        scoreboard.expect(0, &model.step(&read(address)).unwrap());
        scoreboard.check_response(0, StepOutcome::Ok, &[7; 64]).is_ok()
    });
    assert_eq!(accepted, [true, false]);
}
