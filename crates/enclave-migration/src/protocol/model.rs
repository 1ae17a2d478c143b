//! An enclave tries twice to migrate, by each method, with two destinations waiting, while stateright tries every order of events.
//! The state machines and the pages' cipher are the real ones.
//!
//! The network keeps every message for ever, and may hand any to anybody at any time, or never. That is also every crash, lost
//! link and time-out. It cannot forge who sent a status, or read a key that is for another instance. The heap is one page, whose
//! content is the number of writes to it. Under the methods that move roots that number is its counter too, so a fork repeats a pad.

use std::collections::BTreeSet;

use stateright::{Checker, HasDiscoveries, Model, Property};

use super::Status;
use super::instance::{self, Instance};
use super::rule::{BROKEN, Rule};
use super::source::{Action, Ending, Event, Source};
use crate::Method;
use crate::keys::{Sealer, Secret, TAG_BYTES};

const ATTEMPTS: u8 = 2;
/// The source writes once before each attempt's pause, and once after the last has failed.
const MAX_WRITES: u8 = ATTEMPTS + 1;

#[derive(Clone, Copy, Debug)]
struct World {
    method: Method,
    broken: Option<Rule>,
    /// Every attempt has the same key and id.
    reuses_key: bool,
}

/// Each but a page has its attempt, and then its instance.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Packet {
    Status(u8, usize, Status),
    PageKey(u8, usize),
    /// With the counter in the root.
    Metadata(u8, usize, u8),
    Key(u8, usize),
    SealedPage([u8; 1], [u8; TAG_BYTES]),
    /// Ciphertext as it lay in memory. It verifies only under the root that has its counter.
    RawPage(u8),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Destination {
    attempt: u8,
    instance: Instance,
    root: Option<u8>,
    /// The counter of the page that came early.
    early: Option<u8>,
    page: Option<u8>,
    has_run: bool,
    has_written: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct WorldState {
    source: Source<usize>,
    attempt: u8,
    is_running: bool,
    /// It waits for a safe point.
    is_pausing: bool,
    has_handed_over: bool,
    writes: u8,
    destinations: [Option<Destination>; 2],
    network: BTreeSet<Packet>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Move {
    Write,
    AtSource(Event<usize>),
    ReachSafePoint,
    TryAgain,
    Spawn(usize),
    Deliver(Packet, usize),
    GiveUp(usize),
    WriteAt(usize),
}

impl World {
    fn sealer(self, attempt: u8) -> Sealer {
        let seed = if self.reuses_key { 0 } else { attempt };
        Secret([seed; 32].into()).for_pages().unwrap().sealer([seed; 16]).unwrap()
    }

    fn page(self, state: &WorldState) -> Packet {
        if self.method.moves_roots() {
            return Packet::RawPage(state.writes);
        }
        let mut content = [state.writes];
        let tag = self.sealer(state.attempt).seal(0, &mut content).unwrap();
        Packet::SealedPage(content, tag)
    }

    /// Does what the source's driver does with each action.
    fn at_source(self, state: &mut WorldState, event: Event<usize>) {
        let action = state.source.on(event);
        let attempt = state.attempt;
        let bound = state.source.instance().unwrap_or_default();
        let to = if let Event::Status(from, _) = event { from } else { bound };
        let sent = match action {
            Action::Nothing | Action::Ignore => None,
            Action::SendRound => {
                state.source.on(Event::RoundSent(1));
                Some(self.page(state))
            }
            Action::Pause => {
                state.is_pausing = true;
                None
            }
            Action::SendPageKey => Some(Packet::PageKey(attempt, to)),
            Action::SendMetadata => Some(Packet::Metadata(attempt, to, state.writes)),
            Action::SendKey => Some(Packet::Key(attempt, to)),
            Action::SendPages => Some(self.page(state)),
            Action::HandOver => {
                state.has_handed_over = true;
                (event == Event::Wanted).then(|| self.page(state))
            }
            Action::End(ending) => {
                state.is_pausing = false;
                state.is_running = ending == Ending::Stayed;
                None
            }
        };
        state.network.extend(sent);
    }

    fn deliver(self, destination: &mut Destination, own: usize, packet: Packet) -> Option<()> {
        let takes_pages =
            matches!(destination.instance.status(), Status::Filling | Status::Running);
        let event = match packet {
            _ if packet == Packet::PageKey(destination.attempt, own) => instance::Event::PageKey,
            _ if packet == Packet::Key(destination.attempt, own) => instance::Event::Key,
            Packet::Metadata(attempt, to, root) if (attempt, to) == (destination.attempt, own) => {
                destination.root = Some(root);
                instance::Event::Metadata
            }
            Packet::SealedPage(mut content, tag) if takes_pages => {
                self.sealer(destination.attempt).open(0, &mut content, tag).ok()?;
                destination.page.get_or_insert(content[0]);
                instance::Event::AllPages
            }
            Packet::RawPage(counter) if takes_pages && destination.root == Some(counter) => {
                destination.page.get_or_insert(counter);
                instance::Event::AllPages
            }
            Packet::RawPage(counter) => {
                destination.early = Some(counter);
                instance::Event::Early
            }
            _ => return None,
        };
        destination.instance = destination.instance.on(event)?;
        destination.has_run |= event == instance::Event::Key;
        if event == instance::Event::Key && destination.early == destination.root {
            destination.page = destination.early;
        }
        Some(())
    }
}

impl WorldState {
    fn destinations(&self) -> impl Iterator<Item = &Destination> {
        self.destinations.iter().flatten()
    }

    /// Each destination says its status whenever that changes.
    fn announce(&mut self, own: usize) {
        let destination = self.destinations[own].as_ref();
        self.network.extend(destination.map(|destination| {
            Packet::Status(destination.attempt, own, destination.instance.status())
        }));
    }
}

impl Model for World {
    type State = WorldState;
    type Action = Move;

    fn init_states(&self) -> Vec<WorldState> {
        vec![WorldState {
            source: Source::new(self.method, 1),
            attempt: 0,
            is_running: true,
            is_pausing: false,
            has_handed_over: false,
            writes: 0,
            destinations: [None, None],
            network: BTreeSet::new(),
        }]
    }

    fn actions(&self, state: &WorldState, moves: &mut Vec<Move>) {
        moves.extend([
            Move::Write,
            Move::ReachSafePoint,
            Move::TryAgain,
            Move::AtSource(Event::Cancel),
            Move::AtSource(Event::GiveUp),
        ]);
        moves.extend(
            (0..2).flat_map(|own| [Move::Spawn(own), Move::GiveUp(own), Move::WriteAt(own)]),
        );
        for &packet in &state.network {
            let Packet::Status(attempt, from, status) = packet else {
                moves.extend((0..2).map(|to| Move::Deliver(packet, to)));
                continue;
            };
            if attempt == state.attempt {
                moves.push(Move::AtSource(Event::Status(from, status)));
                // Only the node that the source is bound to gets links.
                let wants = matches!(status, Status::Filling | Status::Running)
                    && state.source.instance() == Some(from);
                moves.extend(wants.then_some(Move::AtSource(Event::Wanted)));
            }
        }
    }

    fn next_state(&self, before: &WorldState, step: Move) -> Option<WorldState> {
        BROKEN.set(self.broken);
        let mut state = before.clone();
        let has_stayed = state.source.ending() == Some(Ending::Stayed);
        match step {
            Move::Write
                if state.is_running && state.writes <= state.attempt + u8::from(has_stayed) =>
            {
                state.writes = MAX_WRITES.min(state.writes + 1);
            }
            Move::ReachSafePoint if state.is_pausing => {
                state.is_pausing = false;
                state.is_running = false;
                self.at_source(&mut state, Event::AtSafePoint);
            }
            Move::TryAgain if has_stayed && state.attempt + 1 < ATTEMPTS => {
                state.source = Source::new(self.method, 1);
                state.attempt += 1;
            }
            Move::AtSource(event) => self.at_source(&mut state, event),
            Move::Spawn(own) if state.destinations[own].is_none() => {
                state.destinations[own] = Some(Destination {
                    attempt: state.attempt,
                    instance: Instance::spawn(self.method),
                    root: None,
                    early: None,
                    page: None,
                    has_run: false,
                    has_written: false,
                });
                state.announce(own);
            }
            Move::Deliver(packet, to) => {
                self.deliver(state.destinations[to].as_mut()?, to, packet)?;
                state.announce(to);
            }
            Move::GiveUp(own) => {
                let destination = state.destinations[own].as_mut()?;
                destination.instance = destination.instance.on(instance::Event::GiveUp)?;
                state.announce(own);
            }
            Move::WriteAt(own) => {
                let destination = state.destinations[own].as_mut()?;
                destination.has_written = destination.has_run && destination.page.is_some();
            }
            _ => {}
        }
        (state != *before).then_some(state)
    }

    fn properties(&self) -> Vec<Property<Self>> {
        let mut properties = vec![
            Property::always("one place", |_, state: &WorldState| {
                state.destinations().filter(|destination| destination.has_run).count()
                    + usize::from(state.is_running)
                    <= 1
            }),
            Property::always("no pad repeats", |world: &Self, state: &WorldState| {
                let written = state
                    .destinations()
                    .filter(|destination| destination.has_written && world.method.moves_roots());
                let mut counters = BTreeSet::from_iter(1..=state.writes);
                written
                    .filter_map(|destination| destination.page)
                    .all(|page| counters.insert(page + 1))
            }),
            Property::always("fresh", |_, state: &WorldState| {
                state
                    .destinations()
                    .filter(|destination| destination.has_run)
                    .all(|destination| destination.page.is_none_or(|page| page == state.writes))
            }),
            Property::always("wiped last", |_, state: &WorldState| {
                state.source.ending() != Some(Ending::Moved)
                    || state
                        .destinations()
                        .any(|destination| destination.has_run && destination.page.is_some())
            }),
            Property::always("a way back until it has run", |_, state: &WorldState| {
                !state.has_handed_over
                    || state.destinations().any(|destination| destination.has_run)
            }),
        ];
        if self.broken.is_none() && !self.reuses_key {
            properties.push(Property::sometimes(
                "moved after its key came back",
                |_, state: &WorldState| {
                    state.source.ending() == Some(Ending::Moved)
                        && state.attempt == 1
                        && state.network.contains(&Packet::Key(0, 0))
                },
            ));
        }
        properties
    }
}

fn is_violated(world: World, property: &'static str) -> bool {
    let checker = world.checker().finish_when(HasDiscoveries::AnyOf([property].into()));
    checker.spawn_bfs().join().discovery(property).is_some()
}

#[test]
fn under_each_method_an_enclave_runs_in_one_place_with_its_latest_page() {
    for &method in Method::ALL {
        let checker = World { method, broken: None, reuses_key: false }
            .checker()
            .threads(2)
            .spawn_bfs()
            .join();
        checker.assert_properties();
        println!("{} states under {method}", checker.unique_state_count());
    }
}

#[test]
fn each_rule_is_needed_under_each_method() {
    for &method in Method::ALL {
        let fork = if method.moves_roots() { "no pad repeats" } else { "one place" };
        for (rule, property) in [
            (Rule::OneInstance, "one place"),
            (Rule::MarkedBeforeSending, "one place"),
            (Rule::NoCancelAfterRelease, "one place"),
            (Rule::GivingUpIsInDoubt, "one place"),
            (Rule::HeapIsKeptUntilItRuns, "a way back until it has run"),
            (Rule::WipedLast, "wiped last"),
            (Rule::PausedBeforeSealing, "one place"),
            (Rule::NoRefusalAfterRunning, "one place"),
            (Rule::NoRunningAfterRefusal, fork),
        ] {
            // Stop-and-copy has every page before it runs, so an early wipe loses nothing.
            let is_needed = (rule, method) != (Rule::WipedLast, Method::StopAndCopy);
            let world = World { method, broken: Some(rule), reuses_key: false };
            assert_eq!(is_violated(world, property), is_needed, "{world:?}");
        }
    }
}

/// Only stop-and-copy sends sealed pages in an attempt that can still be called off.
#[test]
fn a_stale_page_is_installed_unless_each_attempt_has_a_new_key() {
    assert!(is_violated(
        World { method: Method::StopAndCopy, broken: None, reuses_key: true },
        "fresh"
    ));
}
