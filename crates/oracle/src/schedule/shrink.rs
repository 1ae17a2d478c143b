//! Making a schedule that fails as short as it can be.

use super::{Action, Machine, Schedule, play};
use crate::script::Script;
use crate::{Counterexample, Error, Property};

impl Machine {
    /// Shrinks `actions`, which break a property. If they fail without their attacks too, those go first.
    pub(super) fn counterexample(&self, mut actions: Vec<Action>) -> Result<Counterexample, Error> {
        let honest = Vec::from_iter(actions.iter().copied().filter(|action| !action.is_attack()));
        if self.broken_by(&honest).is_some() {
            actions = honest;
        }
        let property = self.broken_by(&actions);
        let still_fails = |shorter: &Vec<Action>| self.broken_by(shorter) == property;
        loop {
            actions = without_stretches(actions, still_fails);
            let Some(shorter) = without_each_pair(&actions).find(still_fails) else { break };
            actions = shorter;
        }
        let schedule = Schedule { capacity: self.capacity, actions };
        let story = play(&self.harness, &schedule)?;
        let scheme = Some(self.harness.name.clone());
        let setup = self.harness.setup.clone();
        let script = Script { scheme, setup, steps: Vec::new(), schedule: Some(schedule) };
        Ok(Counterexample { script, story })
    }

    fn broken_by(&self, actions: &[Action]) -> Option<Property> {
        let mut run = self.start.clone();
        actions.iter().find_map(|action| Some(run.act(*action).err()?.property))
    }
}

/// Drops each stretch that it can, longest first, or else has the controller finish in its place.
fn without_stretches(
    mut actions: Vec<Action>,
    still_fails: impl Fn(&Vec<Action>) -> bool,
) -> Vec<Action> {
    let mut width = actions.len();
    while width > 0 {
        let mut start = 0;
        while start + width <= actions.len() {
            let before = &actions[..start];
            let after = &actions[start + width..];
            let replacements: [&[Action]; 2] = [&[], &[Action::Finish]];
            let mut shorter =
                replacements.into_iter().take(width).map(|middle| [before, middle, after].concat());
            match shorter.find(&still_fails) {
                Some(shorter) => actions = shorter,
                None => start += width.div_ceil(8),
            }
        }
        width = if width > 8 { width / 2 } else { width - 1 };
    }
    actions
}

fn without_each_pair(actions: &[Action]) -> impl Iterator<Item = Vec<Action>> {
    let pairs = (0..actions.len()).flat_map(|second| (0..second).map(move |first| (first, second)));
    pairs.map(|(first, second)| {
        [&actions[..first], &actions[first + 1..second], &actions[second + 1..]].concat()
    })
}
