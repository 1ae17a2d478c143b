//! What a run never reached, and what a scoreboard may be told to ignore.

use sealmem_golden::{Goal, Ignored, Scoreboard};

use super::*;

#[test]
fn a_goal_is_unreached_until_a_step_reaches_it() {
    let config = Config::new(Scheme::named("bmt-lazy").unwrap(), 8 << 20);
    let mut model = Model::new(config, keys()).unwrap();
    let mut reached_by = |request: Request| {
        let before = model.unreached().to_vec();
        model.step(&request).unwrap();
        Vec::from_iter(before.into_iter().filter(|goal| !model.unreached().contains(goal)))
    };
    assert_eq!(reached_by(read(0)), [0, 1, 2, 3].map(Goal::Miss));
    assert!(reached_by(write(0, 1)).starts_with(&[Goal::Hit(0), Goal::Store(0)]));
    assert_eq!(reached_by(Request::Write { address: 0, data: vec![1] }), [Goal::PartialWrite]);
    // The 128th write is the first to overflow seven bits.
    for byte in 3..128 {
        assert_eq!(reached_by(write(0, byte)), []);
    }
    assert_eq!(reached_by(write(0, 0)), [Goal::Overflow(0)]);

    flip_a_bit(&mut model, LineAddr::containing(0));
    assert!(model.unreached().ends_with(&[Goal::Exhaustion, Goal::Violation]));
    model.step(&read(0)).unwrap();
    assert!(model.unreached().ends_with(&[Goal::Exhaustion]));
    assert_eq!(memory("xts").unreached(), [Goal::PartialWrite]);
}

#[test]
fn a_scoreboard_ignores_only_what_it_is_told_to() {
    let mut model = memory("sgx");
    model.step(&write(0, 1)).unwrap();
    let [blank, written] = [64, 0].map(|address| model.step(&read(address)).unwrap());
    flip_a_bit(&mut model, LineAddr::containing(0));
    let failed = model.step(&read(0)).unwrap();

    for (ignored, expected) in
        [(Ignored::BlankReads, [true, false, false]), (Ignored::FailedData, [false, false, true])]
    {
        let mut scoreboard = Scoreboard::new();
        scoreboard.ignore(ignored);
        let accepts_ones = [&blank, &written, &failed].map(|record| {
            scoreboard.expect(0, record);
            scoreboard.check_response(0, record.outcome(), &[0xff; 64]).is_ok()
        });
        assert_eq!(accepts_ones, expected, "{ignored:?}");
        scoreboard.expect(0, &failed);
        assert!(scoreboard.check_response(0, StepOutcome::Ok, &[0; 64]).is_err());
    }
}
