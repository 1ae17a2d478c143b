//! The dataflow controller under the schedules that the oracle picks.

use integrity_tree::dataflow::{Algorithm, Race};
use integrity_tree::{Error, Nodes, Policy, Trusted};
use sealmem_engine::{Hmt, Scheme, Update};
use sealmem_oracle::schedule::Scheduler;
use sealmem_oracle::script::Script;
use sealmem_oracle::{Counterexample, MemorySettings, Oracle, Property, Subject, Verdict};

/// HMT, which is sound while it serves one request at a time.
#[derive(Clone, Copy, Debug)]
struct Racing(Race);

impl Policy for Racing {
    fn write_back(&mut self, tree: &mut dyn Nodes, node: Trusted) -> Result<(), Error> {
        { Hmt::SOUND }.write_back(tree, node)
    }

    fn dataflow(&self) -> Option<Algorithm> {
        let mut algorithm = Hmt::SOUND.dataflow()?;
        algorithm.race = Some(self.0);
        Some(algorithm)
    }
}

fn subject(name: &str) -> Subject {
    Scheme::named(name).unwrap().into()
}

fn racing(race: Race) -> Subject {
    let hmt = Scheme::named("hmt").unwrap();
    hmt.variant("racing", |parts| parts.update = Update::new("racing", Racing(race))).into()
}

fn search(
    subject: &Subject,
    property: Property,
    seed: u64,
    schedules: u64,
) -> Option<Counterexample> {
    Scheduler::new(subject, property, seed).unwrap().try_random(schedules).unwrap()
}

fn keeps_every_claim(schedules: u64) {
    for name in ["hmt", "hermes"] {
        for &property in Scheduler::PROPERTIES {
            let subject = subject(name);
            let mut scheduler = Scheduler::new(&subject, property, 0).unwrap();
            let found = scheduler.try_all(2, || false).unwrap();
            let exhaustive = scheduler.interleavings();
            if let Some(found) = found.or_else(|| scheduler.try_random(schedules).unwrap()) {
                panic!("{name} breaks {property}: {:?}{}", found.script, found.story);
            }
            let tally = scheduler.tally();
            println!(
                "{name} {property}: {exhaustive} of every order, {schedules} at random, {tally:?}"
            );
            assert!(exhaustive > 30);
            assert!(tally.reads > schedules);
            assert_eq!(tally.caught > schedules / 10, property != Property::Correct);
        }
    }
}

#[test]
fn the_sound_controllers_keep_every_claim() {
    keeps_every_claim(250);
}

#[test]
#[ignore = "it takes minutes"]
fn the_sound_controllers_keep_every_claim_over_a_million_schedules() {
    keeps_every_claim(250_000);
}

#[test]
fn each_planted_race_is_caught_with_a_short_story_that_the_sound_controller_survives() {
    for &race in Race::ALL {
        let property = match race {
            Race::TrustsSpeculativeParent | Race::AnswersFromBuffer => Property::Replay,
            _ => Property::Correct,
        };
        for seed in 0..5 {
            let found = search(&racing(race), property, seed, Oracle::CASES);
            let found = found.unwrap_or_else(|| panic!("{race:?} is missed under seed {seed}"));
            println!("{race:?}\n{}", found.story);
            assert!(found.script.len() <= 20, "{race:?}: {}", found.story);

            let script: Script = found.script.to_string().parse().unwrap();
            assert_eq!(script.play(&racing(race)).unwrap().broken, [property], "{race:?}");
            assert_eq!(script.play(&subject("hmt")).unwrap().broken, [], "{race:?}");
        }
    }
}

#[test]
fn the_exhaustive_search_alone_finds_a_speculative_parent_that_is_trusted() {
    let subject = racing(Race::TrustsSpeculativeParent);
    let mut scheduler = Scheduler::new(&subject, Property::Replay, 0).unwrap();
    assert_eq!(scheduler.try_all(1, || false).unwrap().unwrap().story.broken, [Property::Replay]);
}

#[test]
fn hmt_as_published_is_replayed_in_the_controller_too() {
    let found = search(&subject("hmt-paper"), Property::Replay, 0, Oracle::CASES).unwrap();
    assert_eq!(found.story.broken, [Property::Replay]);
}

#[test]
fn a_check_tries_schedules_only_where_there_is_a_controller() {
    let oracle = Oracle::new().cases(300).depth(2);
    let check = |subject| oracle.check_only(&subject, Property::Correct).unwrap();
    assert_eq!(check(subject("bmt-lazy")).effort.interleavings, 0);
    assert!(check(subject("hermes")).effort.interleavings > 300);
    let finding = check(racing(Race::WriteBackWaits));
    assert_eq!(finding.verdict, Verdict::Broken);
    assert!(finding.counterexample.unwrap().script.to_string().contains("controller = dataflow"));
}

#[test]
fn settings_that_change_the_trees_height_do_not_turn_the_search_off() {
    for (key, value) in [
        ("counters.format", "mono:8x56"),
        ("mac.placement", "tree"),
        ("tree.arity", "2"),
        ("memory.size", "4KiB"),
        ("memory.size", "16GiB"),
        ("metadata_cache.all_dirty", "true"),
        ("metadata_cache.replacement", "fifo"),
    ] {
        let mut settings = MemorySettings::default();
        settings.set(key, value).unwrap();
        let subject = Subject::with_settings(Scheme::named("hmt").unwrap(), &settings);
        let mut scheduler = Scheduler::new(&subject, Property::Replay, 0).expect(key);
        assert!(scheduler.try_all(1, || false).unwrap().is_none(), "{key}");
        assert!(scheduler.try_random(40).unwrap().is_none(), "{key}");
        assert!(scheduler.tally().caught > 0, "{key}");
    }
}

#[test]
fn a_schedule_that_makes_no_sense_is_refused_with_the_remedy() {
    let play = |name, text: &str| {
        let script = format!("#sealmem-script 3\n{text}").parse::<Script>();
        let script = script.map_err(|error| error.to_string())?;
        script.play(&subject(name)).map(drop).map_err(|error| error.to_string())
    };
    for (name, text, remedy) in [
        (
            "hmt",
            "controller = dataflow\nwrite 0",
            "line 3: this is no step of the dataflow controller",
        ),
        ("hmt", "controller = dataflow\nverify 512", "no leaf 512"),
        ("hmt", "controller = dataflow\nrestore level200 0", "no node 0 of level 200"),
        ("hmt", "controller = dataflow\ndataflow.ids = 0", "line 3: dataflow.ids"),
        ("hmt", "dataflow.ids = 1", "`controller = dataflow`"),
        ("hmt", "controller = dataflow\nwork level4", "levels 0 to 3"),
        ("hmt", "controller = dataflow\nflip level0 0 bit 512", "below 512"),
        ("sgx", "controller = dataflow", "try hmt or hermes"),
    ] {
        let error = play(name, text).unwrap_err();
        assert!(error.contains(remedy), "{error}");
    }
    play("hmt", "controller = dataflow\nwork level3\npromote level3").unwrap();
}
