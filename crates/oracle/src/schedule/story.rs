//! A schedule, told step by step or turned into stimulus.

use std::collections::BTreeMap;

use sealmem_engine::integrity_tree::Position;
use sealmem_engine::integrity_tree::dataflow::{Effect, Found, Step};

use super::history::{self, Misread};
use super::run::{Fault, Note, Run};
use super::{Action, Schedule};
use crate::Error;
use crate::machine::Harness;
use crate::script::{self, Scene, Story};

pub(crate) fn play(harness: &Harness, schedule: &Schedule) -> Result<Story, Error> {
    let mut run = Run::new(harness, schedule.capacity)?;
    let mut scenes = Vec::new();
    let mut broken = Vec::new();
    for action in &schedule.actions {
        check_fits(&run, action)?;
        let failure = run.act(*action).err();
        let mut sentences = Vec::from_iter(run.notes.iter().map(sentence));
        sentences.dedup();
        sentences.extend(failure.map(|failure| format!("BROKEN: {}.", describe(failure.fault))));
        let outcome = if sentences.is_empty() {
            quiet(*action, &run).to_owned()
        } else {
            sentences.join(" ")
        };
        scenes.push(Scene { step: action.to_string(), outcome });
        if let Some(failure) = failure {
            broken.push(failure.property);
            break;
        }
    }
    Ok(Story {
        scheme: harness.name.clone(),
        mark: harness.mark,
        broken,
        steps: scenes,
        tally: run.tally,
        claims: harness.claims.clone(),
    })
}

/// The requests and the attacks of `schedule`, without the controller's own steps. A request stands where it was answered.
/// An attack comes before the requests in flight if one of them fetches what it altered, and otherwise after them.
pub(crate) fn stimulus(
    harness: &Harness,
    schedule: &Schedule,
) -> Result<Vec<script::Action>, Error> {
    let mut run = Run::new(harness, schedule.capacity)?;
    let mut actions = Vec::new();
    let mut in_flight = BTreeMap::new();
    let mut unfetched_attacks = Vec::new();
    for action in &schedule.actions {
        check_fits(&run, action)?;
        let failure = run.act(*action).err();
        for note in &run.notes {
            match (note, *action) {
                (Note::Submitted(id), Action::Verify(leaf)) => {
                    in_flight.insert(*id, script::Action::Verify(leaf));
                }
                (Note::Submitted(id), Action::Update(leaf)) => {
                    in_flight.insert(*id, script::Action::Update(leaf, history::block(*id)));
                }
                (
                    Note::Altered,
                    Action::Flip { node, .. } | Action::Splice { node, .. } | Action::Restore(node),
                ) => {
                    let (line, content) = run.in_memory(node);
                    unfetched_attacks.push(script::Action::Alter(line, content));
                }
                (Note::FetchedAltered, _) => actions.append(&mut unfetched_attacks),
                (Note::Answered { id, .. }, _) => actions.extend(in_flight.remove(id)),
                _ => {}
            }
        }
        if failure.is_some() || run.controller.is_locked() {
            break;
        }
        if in_flight.is_empty() {
            actions.append(&mut unfetched_attacks);
        }
        if matches!(action, Action::Flush) {
            actions.push(script::Action::Flush);
        }
    }
    actions.extend(in_flight.into_values().chain(unfetched_attacks));
    Ok(actions)
}

/// Refuses an action that names a node or a level which the tree lacks.
fn check_fits(run: &Run, action: &Action) -> Result<(), Error> {
    let geometry = run.geometry();
    let is_absent = |node: &Position| node.level >= geometry.root_level() || !geometry.has(*node);
    if let Some(node) = action.nodes().into_iter().find(is_absent) {
        let node = name(node);
        let leaves = geometry.leaves();
        return Err(Error::Setup(format!(
            "`{action}`: memory has no {node} in a tree of {leaves} leaves; raise memory.size"
        )));
    }
    if let Action::Step(Step::Work(level) | Step::Promote(level) | Step::WriteBack(level)) = *action
        && level > geometry.root_level()
    {
        let last = geometry.root_level();
        return Err(Error::Setup(format!("`{action}`: this tree has the levels 0 to {last}")));
    }
    Ok(())
}

/// What to say of an action that left no note.
fn quiet(action: Action, run: &Run) -> &'static str {
    match action {
        _ if run.controller.is_locked() => "The controller is locked.",
        Action::Verify(_) | Action::Update(_) => "The queue is full, and does not take it.",
        Action::Step(_) => "That step is not possible now.",
        Action::Finish => "The controller finishes all its work.",
        Action::Flush => "All cached nodes go to memory.",
        Action::Snapshot => "The adversary notes all that is in memory.",
        Action::Flip { .. } | Action::Splice { .. } | Action::Restore(_) => "That changes nothing.",
    }
}

fn sentence(note: &Note) -> String {
    match note {
        Note::Submitted(id) => format!("This is request {id}."),
        Note::Did(effect) => describe_effect(*effect),
        Note::Altered => "The adversary changes that node in memory.".to_owned(),
        Note::FetchedAltered => "The controller fetches what the adversary altered.".to_owned(),
        Note::Answered { id, gave: None } => format!("Request {id} is answered."),
        Note::Answered { id, gave: Some(update) } => {
            format!("Request {id} gets {}.", block(*update))
        }
        Note::Alarm(alarm) => format!("The controller raises an alarm: {alarm}."),
    }
}

fn describe_effect(effect: Effect) -> String {
    match effect {
        Effect::Took(id, found) => format!("It takes request {id}, whose leaf {}.", place(found)),
        Effect::Checked(node, found) => {
            format!("It checks {} against its parent, which {}.", name(node), place(found))
        }
        Effect::Linked(node, found) => {
            format!("It hashes {} into its parent, which {}.", name(node), place(found))
        }
        Effect::Gathered(node, found) => format!("The parent of {} {}.", name(node), place(found)),
        Effect::Promoted(node, None) => format!("It caches {}.", name(node)),
        Effect::Promoted(node, Some(victim)) if victim == node => {
            format!("It trusts {}, which has no cache to stay in.", name(node))
        }
        Effect::Promoted(node, Some(victim)) => {
            format!("It caches {}, and evicts {}.", name(node), name(victim))
        }
        Effect::Stored(node) => format!("It stores {}.", name(node)),
        _ => "It moves.".to_owned(),
    }
}

fn describe(fault: Fault) -> String {
    match fault {
        Fault::FalseAlarm => "no attack has taken effect".to_owned(),
        Fault::Deadlock => "work is left and no step is possible, which is a deadlock".to_owned(),
        Fault::Misread { id, misread: Misread::Unasked } => {
            format!("request {id} is answered, and was not waiting")
        }
        Fault::Misread { id, misread: Misread::Foreign } => {
            format!("with no alarm request {id} gets a block that nobody wrote there")
        }
        Fault::Misread { id, misread: Misread::OutOfOrder { found, other } } => format!(
            "with no alarm request {id} ends with {}, and no order of the requests fits both that and {}",
            block(found),
            block(other)
        ),
    }
}

fn place(found: Found) -> &'static str {
    match found {
        Found::Root => "is the root",
        Found::Cache => "is cached",
        Found::Buffer => "is in the speculative buffer",
        Found::Fetched => "it fetches into the speculative buffer",
        Found::Given => "it puts in the buffer with no fetch",
        _ => "it changes in memory",
    }
}

fn name(Position { level, index }: Position) -> String {
    if level == 0 { format!("leaf {index}") } else { format!("node {index} of level {level}") }
}

fn block(update: u64) -> String {
    if update == 0 { "a blank block".to_owned() } else { format!("the block of request {update}") }
}
