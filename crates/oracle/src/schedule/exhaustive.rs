//! Every schedule of a few requests on the smallest machine, with one attack anywhere in it.

use rustc_hash::FxHashSet;

use super::run::{Run, ending};
use super::{Action, Scheduler};
use crate::{Counterexample, Error, Tally};

/// The limits of the search. More requests, or more levels under the root, give too many states.
const MAX_REQUESTS: u8 = 3;
const MAX_LEVELS: u8 = 4;

/// The actions before the search. They give `victim` an old state to go back to, and leave the
/// `far` leaf both in memory and dirty in the cache.
fn warm_up(victim: u64, far: u64) -> [Action; 8] {
    use Action::{Finish, Flush, Snapshot, Update};
    [Update(victim), Update(far), Flush, Snapshot, Update(victim), Flush, Update(far), Finish]
}

/// A state that has been reached, the way there, and what may still happen.
#[derive(Clone)]
struct Branch {
    run: Run,
    actions: Vec<Action>,
    requests_left: u8,
    may_attack: bool,
}

impl Branch {
    /// Plays `actions`. If one breaks a property, it gives all that led there.
    fn after(&self, actions: &[Action]) -> Result<Self, Vec<Action>> {
        let mut next = self.clone();
        for action in actions {
            next.actions.push(*action);
            if next.run.act(*action).is_err() {
                return Err(next.actions);
            }
        }
        Ok(next)
    }
}

impl Scheduler<'_> {
    /// Tries every order of the steps of any so many `requests` for three leaves, unless `should_stop` says so first.
    /// It takes at most three, and none if settings make the tree taller than four levels. It gives the first
    /// counterexample, which may be of `correct`.
    ///
    /// # Errors
    /// If a counterexample cannot be played again.
    pub fn try_all(
        &mut self,
        requests: u8,
        should_stop: impl Fn() -> bool,
    ) -> Result<Option<Counterexample>, Error> {
        let failed = self.explore(requests, should_stop).err();
        failed.map(|actions| self.smallest.counterexample(actions)).transpose()
    }

    fn explore(&mut self, requests: u8, should_stop: impl Fn() -> bool) -> Result<(), Vec<Action>> {
        let run = self.smallest.start.clone();
        let levels = run.geometry().root_level();
        let leaf_count = run.geometry().leaves();
        if levels > MAX_LEVELS {
            return Ok(());
        }
        let leaves @ [victim, _sibling, far] = [0, 1 % leaf_count, leaf_count / 2];
        let requests_left = requests.min(MAX_REQUESTS);
        let blank = Branch { run, actions: Vec::new(), requests_left, may_attack: true };
        let mut start = blank.after(&warm_up(victim, far))?;
        start.run.tally = Tally::default();

        let mut open = vec![start];
        let mut seen = FxHashSet::default();
        while let Some(branch) = open.pop().filter(|_| !should_stop()) {
            if !seen.insert((branch.run.fingerprint(), branch.may_attack)) {
                continue;
            }
            let controller = &branch.run.controller;
            if controller.is_locked() || controller.is_idle() && branch.requests_left == 0 {
                self.count(&branch.after(&ending(&leaves))?.run);
                continue;
            }
            for step in controller.possible_steps() {
                open.push(branch.after(&[Action::Step(step)])?);
            }
            if let Some(requests_left) = branch.requests_left.checked_sub(1) {
                for request in
                    leaves.into_iter().flat_map(|leaf| [Action::Verify(leaf), Action::Update(leaf)])
                {
                    let next = branch.after(&[request])?;
                    // A full queue takes no request.
                    if next.run.requests() > branch.run.requests() {
                        open.push(Branch { requests_left, ..next });
                    }
                }
            }
            if branch.may_attack {
                let attacks =
                    (0..levels).map(|top| branch.run.attack(self.property, [victim, far], top, 0));
                for attack in attacks.filter(|attack| !attack.is_empty()) {
                    open.push(Branch { may_attack: false, ..branch.after(&attack)? });
                }
            }
        }
        Ok(())
    }
}
