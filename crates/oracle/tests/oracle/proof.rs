//! Exploring every state of the tiny machines.

use std::time::Duration;

use sealmem_engine::{Scheme, Update};
use sealmem_oracle::proof::{Proof, ProofOutcome, prove};
use sealmem_oracle::script::Script;
use sealmem_oracle::{Property, Subject};

fn named(name: &str) -> Subject {
    Scheme::named(name).unwrap().into()
}

#[track_caller]
fn assert_broken(subject: &Subject, expected: Property) {
    let Proof { outcome: ProofOutcome::Broken(property, example), .. } =
        prove(subject, None).unwrap()
    else {
        panic!("{subject:?} was not broken");
    };
    assert_eq!(property, expected, "{}", example.story);
    let saved: Script = example.script.to_string().parse().unwrap();
    assert!(saved.play(subject).unwrap().broken.contains(&property), "{saved}");
}

#[test]
fn sound_trees_of_both_kinds_are_proved_and_one_through_crashes() {
    for name in ["hmt", "vault", "bmt-persist"] {
        let proof = prove(&named(name), None).unwrap();
        assert!(matches!(proof.outcome, ProofOutcome::Proved), "{name}: {proof}");
        assert!(proof.properties.contains(&Property::Replay), "{name}");
        assert_eq!(proof.properties.contains(&Property::Rollback), name == "bmt-persist");
    }
}

#[test]
fn hmt_as_published_is_broken() {
    assert_broken(&named("hmt-paper"), Property::Replay);
}

#[test]
fn a_root_that_does_not_commit_with_its_leaf_is_broken_by_a_cut_inside_a_write() {
    let eager = Scheme::named("bmt-persist")
        .unwrap()
        .variant("eager", |parts| parts.update = Update::eager());
    assert_broken(&eager.into(), Property::Crash);
}

#[test]
fn what_cannot_be_explored_to_its_end_is_not_proved() {
    assert!(matches!(prove(&named("tdx"), None).unwrap().outcome, ProofOutcome::Impossible(_)));
    assert!(matches!(
        prove(&named("hmt"), Some(Duration::ZERO)).unwrap().outcome,
        ProofOutcome::Unfinished
    ));
}
