//! The oracle on the built-in schemes, and the rules by which it judges a script.

use proptest::test_runner::{Config, RngSeed, TestRunner};
use sealmem_engine::{Line, LineAddr, Scheme, Store};
use sealmem_oracle::script::{Script, Story};
use sealmem_oracle::{Alarm, BlackBox, Oracle, Place, Property, Subject, Verdict, Wire, strategy};

fn subject(name: &str) -> Subject {
    Scheme::named(name).unwrap().into()
}

fn play(name: &str, steps: &str) -> Story {
    let script: Script =
        format!("#sealmem-script 1\n{}", steps.replace(';', "\n")).parse().unwrap();
    script.play(&subject(name)).unwrap()
}

#[test]
fn each_scheme_holds_what_it_claims_and_each_baseline_no_more() {
    use Property::{Replay, Splice, Spoof};
    let oracle = Oracle::new().cases(150).depth(2);
    for scheme in Scheme::all().into_iter().filter(|scheme| scheme.weakness().is_none()) {
        let report = oracle.check(&scheme.into()).unwrap();
        for finding in report.findings() {
            let must_break = [Spoof, Splice, Replay].contains(&finding.property);
            if finding.is_claimed {
                assert_eq!(finding.verdict, Verdict::Holds, "{report}");
            } else if must_break {
                assert_eq!(finding.verdict, Verdict::Broken, "{report}");
            }
        }
    }
}

#[test]
fn hmt_as_published_is_replayed_in_a_few_steps_that_the_sound_form_survives() {
    for seed in 0..20 {
        let oracle = Oracle::new().cases(300).seed(seed);
        let finding = oracle.check_only(&subject("hmt-paper"), Property::Replay).unwrap();
        let script = finding.counterexample.unwrap().script;
        assert!(script.len() <= 12, "{script}");
        let story = script.play(&subject("hmt")).unwrap();
        assert!(story.broken.is_empty(), "{story}");
        assert!(story.tally.caught > 0, "{story}");
    }
}

#[test]
fn the_exhaustive_search_alone_finds_a_short_attack_and_counts_its_sequences() {
    let oracle = Oracle::new().cases(0);
    let replay = oracle.check_only(&subject("mac-only"), Property::Replay).unwrap();
    assert_eq!((replay.verdict, replay.effort.cases), (Verdict::Broken, 0));
    let honest = oracle.check_only(&subject("sgx"), Property::Correct).unwrap().effort;
    assert_eq!((honest.alphabet, honest.depth, honest.sequences), (6, 3, 6 + 36 + 216));
}

#[test]
fn a_part_of_a_line_that_waits_in_a_batch_lands_on_whatever_the_crash_left() {
    let script: Script =
        "#sealmem-script 2\nwrite 0\nwrite 8 bytes 8 batched\ncrash\nread 0".parse().unwrap();
    let story = script.play(&subject("plp")).unwrap();
    assert!(story.broken.is_empty(), "{story}");
}

/// The overflow fetches the line of MACs again and stores it, with whatever it then holds.
#[test]
fn an_old_mac_that_the_adversary_put_on_the_bus_is_no_leak() {
    for fetches in 0..6 {
        let text = format!(
            "#sealmem-script 2\ncounters.minor_bits = 2\nwrite 0 times 3\n\
             snapshot 1\nrestore 0 mac from 1 after {fetches}\nwrite 0 same"
        );
        let story = text.parse::<Script>().unwrap().play(&subject("vault")).unwrap();
        assert!(story.broken.is_empty(), "{story}");
    }
}

#[test]
fn an_attack_counts_only_if_it_changed_a_line_that_was_fetched() {
    let counts = |steps| {
        let tally = play("sgx", &format!("write 0; write 0x8000; {steps}; read 0")).tally;
        [tally.attacks, tally.took_effect, tally.caught]
    };
    assert_eq!(counts("flush; flip 0 level0 bit 0"), [1, 1, 1]);
    // It changes nothing; it is never read; the node is cached; the memory writes over it.
    for steps in [
        "restore 0 data back 0",
        "flip 0x8000 data bit 0",
        "read 0; flip 0 level0 bit 0",
        "flip 0 data bit 0; write 0",
    ] {
        assert_eq!(counts(steps), [1, 0, 0], "{steps}");
    }
    // The MEE leaves that bit out of its tags.
    assert_eq!(counts("flush; flip 0 level0 bit 63"), [1, 1, 0]);
}

#[test]
fn tampering_that_recreates_an_earlier_state_is_a_replay_however_it_is_done() {
    for (steps, property) in [
        ("write 0; write 0x40; splice 0 data from 0x40", Property::Splice),
        ("write 0; splice 0 data from 0x40", Property::Replay),
        ("write 0; flip 0 data bit 9", Property::Spoof),
        ("write 0; crash; flip 0 data bit 9", Property::Rollback),
    ] {
        assert_eq!(play("none", &format!("{steps}; read 0")).broken, [property], "{steps}");
    }
    // With its one counter back at zero, the leaf is blank again.
    assert_eq!(
        play("encrypt-only", "write 0; flush; flip 0 level0 bit 64; read 0").broken,
        [Property::Replay]
    );
}

#[test]
fn an_attack_can_come_between_two_fetches_of_one_request() {
    // A cold read fetches the leaf and two nodes, then the data, and last its MAC.
    let caught = |fetches| {
        play("hmt", &format!("write 0; flush; flip 0 data bit 0 after {fetches}; read 0"))
            .tally
            .caught
    };
    assert_eq!([0, 3, 4, 9].map(caught), [1, 1, 0, 0]);
}

#[test]
fn an_attack_that_waits_is_judged_by_what_it_changes_when_it_lands() {
    let steps = "write 0; flush; write 0; flush; restore 0 data,mac,level0 back 1; \
                 splice 0 data,mac,level0 from 0 after 0; restore 0 data,mac,level0 back 0; read 0";
    let story = play("mac-only", steps);
    assert!(story.broken.is_empty(), "{story}");
    assert_eq!(story.tally.reads, 1, "{story}");
}

#[test]
fn an_attack_is_not_blamed_for_what_happens_without_it() {
    let story = play("none", "write 0; write 0x40; crash; flip 0 data bit 0; read 0");
    assert_eq!(story.broken, [Property::Rollback]);
    // The write is lost in the crash. That the adversary also flips a bit of its line changes nothing.
    let story = play("sit-lazy", "write 0; crash; flip 0 level1 bit 0; read 0");
    assert_eq!(
        (&story.broken[..], story.tally.took_effect),
        (&[Property::Crash][..], 1),
        "{story}"
    );
}

#[test]
fn a_memory_that_refuses_everything_or_is_never_tested_does_not_pass() {
    struct Sulky(Alarm);

    impl BlackBox for Sulky {
        fn read(&mut self, _: LineAddr) -> Result<Line, Alarm> {
            Err(self.0.clone())
        }

        fn write(&mut self, _: LineAddr, _: &Line) -> Result<(), Alarm> {
            Err(self.0.clone())
        }

        fn locate(&self, _: LineAddr) -> Vec<Place> {
            Vec::new()
        }
    }
    for alarm in [Alarm::Exhausted, Alarm::NoRecovery, Alarm::Store] {
        let sulky = Subject::black_box("sulky", 4096, move |_| Sulky(alarm.clone()));
        let report = Oracle::new().cases(10).check(&sulky).unwrap();
        assert_eq!(report[Property::Correct].verdict, Verdict::Broken, "{report}");
    }
    let report = Oracle::new().cases(0).depth(0).check(&subject("scue")).unwrap();
    assert!(!report.passed());
    assert!(report.findings().iter().all(|finding| finding.verdict == Verdict::NotApplicable));
}

#[test]
fn a_subtree_is_put_back_with_all_that_is_under_it_and_nothing_else() {
    let stale = |line| {
        let steps = "write 0; write 0x40; write 0x1000; flush; snapshot 1; write 0; write 0x40; write 0x1000; flush";
        !play("mac-only", &format!("{steps}; restore 0 subtree 0 from 1; read {line}"))
            .broken
            .is_empty()
    };
    assert_eq!([0, 0x40, 0x1000].map(stale), [true, true, false]);
}

#[test]
fn a_write_that_is_cut_off_may_be_old_or_new_and_one_that_returned_must_be_new() {
    let outcome = |changes| {
        play("bmt-persist", &format!("write 0; crash after {changes}; write 0; read 0")).steps[3]
            .outcome
            .clone()
    };
    assert!(outcome(0).contains("data of write 1, which is right"));
    assert!(outcome(1).contains("data of write 2, which is right"));
    assert_eq!(play("sit-lazy", "write 0; crash; read 0").broken, [Property::Crash]);
    assert_eq!(play("bmt-eager", "crash after 1; write 0; recover").broken, [Property::Crash]);
    assert_eq!(play("sgx", "write 0; crash; read 0; read 0").steps.len(), 3);
}

#[test]
fn a_repeated_pad_is_found_though_every_read_is_right() {
    let story = play("mac-only", "write 0; flush; restore 0 level0 blank; write 0; read 0");
    assert_eq!((story.broken, story.tally.reads), (vec![Property::PadUnique], 1));
}

#[test]
fn a_black_box_with_no_nonces_and_no_recovery_is_not_judged_on_them() {
    struct Plain(Wire);

    impl BlackBox for Plain {
        fn read(&mut self, line: LineAddr) -> Result<Line, Alarm> {
            let mut content = Line::ZERO;
            Ok(self.0.read(line, &mut content).map(|()| content)?)
        }

        fn write(&mut self, line: LineAddr, content: &Line) -> Result<(), Alarm> {
            Ok(self.0.write(line, content)?)
        }

        fn locate(&self, _: LineAddr) -> Vec<Place> {
            Vec::new()
        }
    }
    use Verdict::{Broken, Holds, NotApplicable as Na};
    let oracle = Oracle::new().cases(50);
    for size in [0, 64, 4096] {
        let report = oracle.check(&Subject::black_box("plain", size, Plain)).unwrap();
        let verdicts: Vec<_> = report.findings().iter().map(|finding| finding.verdict).collect();
        assert_eq!(
            verdicts,
            [
                Holds,
                Broken,
                if size > 64 { Broken } else { Na },
                Broken,
                Na,
                Na,
                Na,
                Broken,
                Broken
            ]
        );
        assert!(!report.passed());
    }
    let boastful = Subject::black_box("plain", 4096, Plain).claiming(&[Property::Crash]);
    assert_eq!(oracle.check(&boastful).unwrap()[Property::Crash].verdict, Broken);
}

#[test]
fn every_script_of_the_strategies_comes_back_from_its_text() {
    for property in Property::ALL {
        let config =
            Config { rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..Config::default() };
        let scripts = strategy::scripts(&subject("scue"), *property).unwrap();
        let comes_back = |script: Script| {
            proptest::prop_assert_eq!(script.to_string().parse(), Ok(script));
            Ok(())
        };
        TestRunner::new(config).run(&scripts, comes_back).unwrap();
    }
}

#[test]
fn a_forged_counter_that_is_too_wide_for_a_nonce_is_an_attack_and_no_misuse() {
    let steps = "write 0; flush; flip 0 level0 bit 63; read 0x40";
    let story = play("mac-only", steps).to_string();
    assert!(story.contains("integrity violation"), "{story}");
    assert_eq!(play("encrypt-only", steps).broken, [Property::Spoof]);
}
