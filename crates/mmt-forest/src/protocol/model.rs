//! Nodes pass trees around, with real [`Ledger`]s, while stateright tries every order of events.
//!
//! The network keeps every message for ever, and may hand any to any node at any time, or never. That is loss,
//! duplication, reordering and replay at once, and more than a link's sequence numbers would let through.

use std::collections::BTreeSet;

use stateright::{Checker, Model, Property};

use super::rule::{BROKEN, Rule};
use super::{Ledger, MAX_VERDICTS, Mode, Refusal, RootState, TransferId, TransferOutcome, Verdict};

/// A node, and its incarnation.
type Party = (u8, u8);
type Id = TransferId<Party>;

/// The bounds of one search. Node 0 has all the trees at first.
#[derive(Clone, Copy, Debug)]
struct World {
    nodes: usize,
    trees: u8,
    transfers: u8,
    crashes: u8,
    most_verdicts: usize,
    /// The last node also asks about transfers that are not its own, and answers for them.
    has_liar: bool,
    broken: Option<Rule>,
}

/// One tree goes through three nodes, which crash.
const FORWARDING: World = World {
    nodes: 3,
    trees: 1,
    transfers: 2,
    crashes: 2,
    most_verdicts: MAX_VERDICTS,
    has_liar: false,
    broken: None,
};
/// Two transfers are open at once.
const TWO_TREES: World = World { trees: 2, crashes: 0, ..FORWARDING };
const FORGETFUL: World = World { nodes: 2, crashes: 1, most_verdicts: 1, ..TWO_TREES };
const LYING: World = World { transfers: 1, crashes: 1, has_liar: true, ..FORWARDING };

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Packet {
    Offer {
        id: Id,
        tree: u8,
        mode: Mode,
        settled_below: u64,
        to: Party,
    },
    /// Each of these has the party that sealed it.
    Query(Party, Id),
    Answer(Party, Id, Verdict),
}

/// One node's copy of a tree.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Held {
    tree: u8,
    root: RootState,
    transfer: Option<(Id, Mode)>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Node {
    ledger: Ledger<Party>,
    held: Vec<Held>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct WorldState {
    nodes: Vec<Node>,
    network: BTreeSet<Packet>,
    transfers: u8,
    crashes: u8,
    has_given_up: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Action {
    Begin { node: usize, held: usize, to: usize, mode: Mode },
    Depart(Id),
    Cancel(Id),
    LoseLink(Id),
    GiveUp(Id),
    Deliver(Packet, usize, Result<(), Refusal>),
    Crash(usize),
}

impl Node {
    fn finish_transfer(
        &mut self,
        id: Id,
        event: impl FnOnce(&mut Ledger<Party>, Id) -> Option<TransferOutcome>,
    ) {
        let Some(outcome) = event(&mut self.ledger, id) else { return };
        for held in &mut self.held {
            if let Some((_, mode)) = held.transfer.take_if(|transfer| transfer.0 == id) {
                held.root = mode.after(outcome, held.root);
            }
        }
        self.held.retain(|held| held.root != RootState::Invalid);
    }
}

impl WorldState {
    fn all_held(&self) -> impl Iterator<Item = &Held> {
        self.nodes.iter().flat_map(|node| &node.held)
    }

    fn open(&self) -> Vec<Id> {
        self.all_held().filter_map(|held| Some(held.transfer?.0)).collect()
    }

    fn writers(&self, tree: u8) -> usize {
        self.all_held()
            .filter(|held| **held == Held { tree, root: RootState::Valid, transfer: None })
            .count()
    }

    fn sender(&mut self, id: Id) -> &mut Node {
        &mut self.nodes[usize::from(id.sender.0)]
    }

    /// Gives the answer, if the packet asks for one.
    fn deliver(
        &mut self,
        packet: Packet,
        to: usize,
        closure: Result<(), Refusal>,
    ) -> Option<Packet> {
        let node = &mut self.nodes[to];
        let (id, verdict) = match packet {
            Packet::Answer(from, id, verdict) => {
                node.finish_transfer(id, |ledger, id| ledger.on_answer(from, id, verdict));
                return None;
            }
            Packet::Query(from, id) => (id, node.ledger.queried(from, id)),
            Packet::Offer { id, tree, mode, settled_below, .. } => {
                node.ledger.offered(id.sender, id, settled_below);
                let (verdict, installs) = node.ledger.decide(id.sender, id, closure);
                if installs {
                    node.held.push(Held { tree, root: mode.on_arrival(), transfer: None });
                }
                (id, verdict)
            }
        };
        Some(Packet::Answer(node.ledger.own, id, verdict))
    }

    /// Each link is lost once, and is then made again for good.
    fn healed(&self) -> Self {
        let mut state = self.clone();
        for id in self.open() {
            state.sender(id).finish_transfer(id, Ledger::lose_link);
            let answer = state.deliver(Packet::Query(id.sender, id), id.receiver.0.into(), Ok(()));
            state.deliver(answer.unwrap(), id.sender.0.into(), Ok(()));
        }
        state
    }
}

impl World {
    fn boot(&self, party: Party) -> Node {
        Node {
            ledger: Ledger { most_verdicts: self.most_verdicts, ..Ledger::new(party) },
            held: Vec::new(),
        }
    }

    fn beginnings(&self, node: usize, held: &[Held]) -> Vec<Action> {
        let mut actions = Vec::new();
        for (place, held) in held.iter().enumerate().filter(|(_, held)| held.transfer.is_none()) {
            for to in (0..self.nodes).filter(|to| *to != node) {
                let modes = [Mode::Copy]
                    .into_iter()
                    .chain((held.root == RootState::Valid).then_some(Mode::Move));
                actions.extend(modes.map(|mode| Action::Begin { node, held: place, to, mode }));
            }
        }
        actions
    }

    fn deliveries(&self, packet: Packet) -> Vec<Action> {
        match packet {
            Packet::Offer { to, .. } => [Ok(()), Err(Refusal::BadClosure)]
                .map(|closure| Action::Deliver(packet, to.0.into(), closure))
                .into(),
            // A sender that dials again may reach the wrong node.
            Packet::Query(from, _) => {
                let others = (0..self.nodes).filter(|to| *to != usize::from(from.0));
                others.map(|to| Action::Deliver(packet, to, Ok(()))).collect()
            }
            Packet::Answer(_, id, _) => vec![Action::Deliver(packet, id.sender.0.into(), Ok(()))],
        }
    }
}

impl Model for World {
    type State = WorldState;
    type Action = Action;

    fn init_states(&self) -> Vec<WorldState> {
        let mut nodes = Vec::from_iter((0..self.nodes).map(|node| self.boot((node as u8, 0))));
        nodes[0].held.extend((0..self.trees).map(|tree| Held {
            tree,
            root: RootState::Valid,
            transfer: None,
        }));
        vec![WorldState {
            nodes,
            network: BTreeSet::new(),
            transfers: 0,
            crashes: 0,
            has_given_up: false,
        }]
    }

    fn actions(&self, state: &WorldState, actions: &mut Vec<Action>) {
        for (node, Node { held, .. }) in state.nodes.iter().enumerate() {
            if state.transfers < self.transfers {
                actions.extend(self.beginnings(node, held));
            }
            if state.crashes < self.crashes {
                actions.push(Action::Crash(node));
            }
        }
        let liar = state.nodes[self.nodes - 1].ledger.own;
        for id in state.open() {
            actions.extend([
                Action::Depart(id),
                Action::Cancel(id),
                Action::LoseLink(id),
                Action::GiveUp(id),
            ]);
            if self.has_liar && liar.0 != id.receiver.0 {
                actions.extend(self.deliveries(Packet::Query(liar, id)));
                actions.extend(self.deliveries(Packet::Answer(
                    liar,
                    id,
                    Verdict::Aborted(Refusal::NoRoom),
                )));
            }
        }
        actions.extend(state.network.iter().flat_map(|packet| self.deliveries(*packet)));
    }

    fn next_state(&self, before: &WorldState, action: Action) -> Option<WorldState> {
        BROKEN.set(self.broken);
        let mut state = before.clone();
        match action {
            Action::Begin { node, held, to, mode } => {
                let receiver = state.nodes[to].ledger.own;
                let node = &mut state.nodes[node];
                node.held[held].transfer = Some((node.ledger.begin(receiver, mode), mode));
                state.transfers += 1;
            }
            Action::Depart(id) => {
                let to = state.nodes[usize::from(id.receiver.0)].ledger.own;
                let settled_below = state.sender(id).ledger.depart(id, to)?;
                let held = before
                    .all_held()
                    .find(|held| held.transfer.is_some_and(|transfer| transfer.0 == id))?;
                state.network.insert(Packet::Offer {
                    id,
                    tree: held.tree,
                    mode: held.transfer?.1,
                    settled_below,
                    to,
                });
            }
            Action::Cancel(id) => state.sender(id).finish_transfer(id, Ledger::cancel),
            Action::LoseLink(id) => {
                state.sender(id).finish_transfer(id, Ledger::lose_link);
                let is_in_doubt = state.open().contains(&id);
                if is_in_doubt {
                    state.network.insert(Packet::Query(id.sender, id));
                }
            }
            Action::GiveUp(id) => {
                state.sender(id).finish_transfer(id, Ledger::give_up);
                state.has_given_up = true;
            }
            Action::Deliver(packet, to, closure) => {
                // To believe a stranger's "unknown" is to give up.
                let is_stranger =
                    matches!(packet, Packet::Answer(from, id, _) if from != id.receiver);
                let answer = state.deliver(packet, to, closure);
                state.has_given_up |= is_stranger && state.nodes != before.nodes;
                state.network.extend(answer);
            }
            Action::Crash(node) => {
                state.nodes[node] = self.boot((node as u8, state.nodes[node].ledger.own.1 + 1));
                state.crashes += 1;
            }
        }
        (state != *before).then_some(state)
    }

    fn properties(&self) -> Vec<Property<Self>> {
        let mut properties = vec![
            Property::always("one writer", |world: &Self, state: &WorldState| {
                (0..world.trees).all(|tree| state.writers(tree) <= 1)
            }),
            Property::always("keys reach only their receiver", |_, state: &WorldState| {
                !state.network.iter().any(
                    |packet| matches!(packet, Packet::Offer { id, to, .. } if id.receiver != *to),
                )
            }),
            Property::always("settles", |world: &Self, state: &WorldState| {
                BROKEN.set(world.broken);
                let healed = state.healed();
                // This network lets the sender hear an answer that was meant for the liar.
                let may_lose = state.crashes > 0
                    || state.has_given_up
                    || world.has_liar
                    || world.most_verdicts == 1;
                healed.open().is_empty()
                    && (may_lose || (0..world.trees).all(|tree| healed.writers(tree) > 0))
            }),
        ];
        if self.broken.is_none() {
            properties.push(Property::sometimes(
                "all have moved",
                |world: &Self, state: &WorldState| {
                    state.nodes[0].held.is_empty()
                        && (0..world.trees).all(|tree| state.writers(tree) == 1)
                },
            ));
        }
        properties
    }
}

fn assert_holds(world: World) {
    let checker = world.checker().threads(2).spawn_dfs().join();
    checker.assert_properties();
    println!("{} states in {world:?}", checker.unique_state_count());
}

#[test]
fn there_are_never_two_writable_copies_and_every_transfer_settles() {
    [FORWARDING, TWO_TREES, FORGETFUL, LYING].into_iter().for_each(assert_holds);
}

#[test]
#[ignore = "it takes minutes"]
fn three_transfers_never_make_two_writable_copies_and_all_settle() {
    assert_holds(World { transfers: 3, crashes: 1, ..FORWARDING });
}

#[test]
fn each_rule_is_needed() {
    let one_transfer = World { has_liar: false, ..LYING };
    let two_open = World { nodes: 2, ..TWO_TREES };
    for (rule, world, property) in [
        (Rule::RootsGoToTheReceiver, one_transfer, "keys reach only their receiver"),
        (Rule::NoCancelAfterLeaving, one_transfer, "one writer"),
        (Rule::MoveOutlastsItsLink, one_transfer, "settles"),
        (Rule::GivingUpIsInDoubt, one_transfer, "one writer"),
        (Rule::OnlyTheReceiverDecides, LYING, "one writer"),
        (Rule::DecidedOnce, one_transfer, "one writer"),
        (Rule::QueryIsRecorded, one_transfer, "one writer"),
        (Rule::IdNamesTheReceiver, FORWARDING, "one writer"),
        (Rule::IdNamesTheSender, LYING, "one writer"),
        (Rule::ForgottenIsNeverTaken, two_open, "one writer"),
        (Rule::DroppedIsNeverTaken, FORGETFUL, "one writer"),
        (Rule::OpenIsNeverForgotten, two_open, "settles"),
        (Rule::CopyIsReadOnly, one_transfer, "one writer"),
        (Rule::DeliveredIsErased, one_transfer, "one writer"),
        (Rule::DoubtIsReadOnly, one_transfer, "one writer"),
    ] {
        let found = stateright::HasDiscoveries::AnyOf([property].into());
        let checker =
            World { broken: Some(rule), ..world }.checker().finish_when(found).spawn_bfs().join();
        assert!(checker.discovery(property).is_some(), "{rule:?}");
    }
}
