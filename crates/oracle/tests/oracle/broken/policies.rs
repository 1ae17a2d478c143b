//! Flawed policies on our own engine, for the rules that need SCUE's nodes.

use integrity_tree::{Change, Durability, Error, Nodes, Policy, Trusted};
use sealmem_engine::{Scheme, Shortcut, Update};
use sealmem_oracle::{Property, Subject};

use super::{assert_caught, assert_sound};

const SHORTCUT: Shortcut = Shortcut::new(4, 8);

#[derive(Clone, Copy, Debug, PartialEq)]
enum Flaw {
    None,
    OneRoot,
    EvictsLeafWithPendingStep,
}

/// SCUE's policy with a list of its own for the steps that wait.
#[derive(Clone, Debug)]
struct Variant {
    flaw: Flaw,
    pending: Vec<Trusted>,
}

impl Variant {
    fn subject(flaw: Flaw) -> Subject {
        let update = Update::new("variant", Self { flaw, pending: Vec::new() });
        Scheme::named("scue").unwrap().variant("variant", |parts| parts.update = update).into()
    }

    fn link(
        tree: &mut dyn Nodes,
        leaf: Trusted,
        is_due: impl Fn(bool) -> bool,
    ) -> Result<(), Error> {
        tree.climb(leaf, &mut |tree, child, parent| {
            if is_due(tree.is_root(parent)?) { tree.link(child, parent) } else { Ok(()) }
        })
    }
}

impl Policy for Variant {
    fn leaf_changed(&mut self, tree: &mut dyn Nodes, change: Change) -> Result<(), Error> {
        if self.flaw == Flaw::OneRoot {
            Self::link(tree, change.leaf, |is_root| is_root)?;
        }
        self.pending.push(change.leaf);
        { SHORTCUT }.leaf_changed(tree, change)
    }

    fn acknowledged(&mut self, tree: &mut dyn Nodes, change: Change) -> Result<(), Error> {
        { SHORTCUT }.acknowledged(tree, change)
    }

    fn background(&mut self, tree: &mut dyn Nodes, leaf: Trusted) -> Result<(), Error> {
        // The tree runs a step out of turn only to evict its leaf.
        let is_early = self.pending.len() <= SHORTCUT.max_deferred();
        self.pending.pop();
        match self.flaw {
            Flaw::EvictsLeafWithPendingStep if is_early => Ok(()),
            flaw => Self::link(tree, leaf, |is_root| !is_root || flaw != Flaw::OneRoot),
        }
    }

    fn write_back(&mut self, tree: &mut dyn Nodes, node: Trusted) -> Result<(), Error> {
        { SHORTCUT }.write_back(tree, node)
    }

    fn durability(&self) -> Durability {
        SHORTCUT.durability()
    }

    fn max_deferred(&self) -> usize {
        SHORTCUT.max_deferred()
    }

    fn needs_queue(&self) -> bool {
        true
    }
}

#[test]
fn it_is_sound_with_no_flaw() {
    assert_sound(&Variant::subject(Flaw::None));
}

#[test]
fn each_flaw_is_caught() {
    let flaws =
        [(Flaw::OneRoot, Property::Correct), (Flaw::EvictsLeafWithPendingStep, Property::Correct)];
    assert_caught(&flaws, Variant::subject);
}
